#!/usr/bin/env python3
"""Holds source lines against LLVM's, on the yardstick's kernels and on a few with a mistake.

Each kernel is compiled by clang with -g, at -O2 and at -O0, which leaves the inlining to Wavelift. Its code must be the
same with and without -g, bitcode must give the object that text gives, and llvm-dwarfdump must find no fault.

The two compilers order, merge and unroll differently, so accesses cannot be paired one to one. A load, store or atomic
agrees if the other compiler has one of that kind with the same line and the same inlined calls. Nine in ten must, both
of Wavelift's and of llc's.
"""

import argparse
import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "yardstick"))

import corpus
import tools
from process import Failed, attempt, output
from tally import tally

# The kind of an access, and its file and line followed by those of the calls that it is inlined at.
Access = tuple[str, tuple[tuple[str, int], ...]]

MISTAKES = """\
static void put(global int *to, int at) {
    to[at] = at;
}
kernel void stray(global int *out) {
    int id = __builtin_amdgcn_workitem_id_x();
    out[id] = 7;
    __builtin_amdgcn_s_barrier(); // Or llc makes the stores a clause, all on the line of the first.
    put(out, id + 100);
}
static void misspelt(void) {
    __asm volatile("v_no_such_thing");
}
kernel void refused(void) {
    misspelt();
}
"""


def compiled(ir: Path, mcpu: str, *flags: str) -> Path:
    path = tools.scratch("kernel.hsaco")
    output(tools.WAVELIFT, "compile", ir, "--mcpu", mcpu, *flags, "-o", path)
    return path


def as_bitcode(ir: Path) -> Path:
    path = tools.scratch("kernel.bc")
    output("llvm-as-22", ir, "-o", path)
    return path


def accesses(code_object: Path) -> tuple[list[Access], set[Access]]:
    """Those of vector memory and LDS, and the same with the scalar loads, which may stand for them. No spill counts."""
    listing = output("llvm-objdump-22", "-d", code_object)
    pattern = r"^\t((?:global|flat|buffer|ds|s)_(?:load|read|store|write|atomic|add|inc|min|max|cmp)\w*) (.*)// (\w+):"
    found = [(name, address) for name, operands, address in re.findall(pattern, listing, re.M)
             if "s[0:3]" not in operands or not name.startswith("buffer") or "addr64" in operands
             if not name.startswith("s_") or name.startswith("s_load")]
    addresses = "".join(f"0x{address}\n" for _, address in found)
    rows = output("llvm-symbolizer-22", "--output-style=JSON", f"--obj={code_object}", stdin=addresses).splitlines()
    vector, every = [], set()
    for (name, _), row in zip(found, rows, strict=True):
        kind = "load" if re.search("_load|_read", name) else "store" if re.search("_store|_write", name) else "atomic"
        access = kind, tuple((Path(frame["FileName"]).name, frame["Line"]) for frame in json.loads(row)["Symbol"])
        every.add(access)
        vector += [] if name.startswith("s_") else [access]
    return vector, every


def check_kernel(kernel: corpus.Kernel, mcpu: str, level: str, total: Counter[str]) -> None:
    ir, optimised = (corpus.clang(kernel.source, [kernel.name], mcpu, f"-O{it}", "-g") for it in (level, "2"))
    ours = compiled(ir, mcpu, "-g")
    plain = compiled(ir, mcpu)
    if any(tools.section(ours, name) != tools.section(plain, name) for name in (".text", ".rodata", ".note")):
        raise Failed("-g changes the code")
    if compiled(as_bitcode(ir), mcpu, "-g").read_bytes() != ours.read_bytes():
        raise Failed("bitcode gives another object")
    if re.search("error:|warning:", verdict := output("llvm-dwarfdump-22", "--verify", ours)):
        raise Failed(verdict)
    if not re.search(r"^; .*<stdin>:\d+$", output("llvm-objdump-22", "-d", "-l", ours), re.M):
        raise Failed("llvm-objdump shows no line")
    (mine, all_mine), (theirs, all_theirs) = accesses(ours), accesses(tools.llc_compile(optimised, mcpu))
    total.update({"Wavelift": len(mine), "Wavelift agrees": sum(it in all_theirs for it in mine),
                  "llc": len(theirs), "llc agrees": sum(it in all_mine for it in theirs)})


def check_mistakes(mcpu: str, *flags: str) -> None:
    source, ir = tools.scratch("mistakes.cl"), tools.scratch("mistakes.ll")
    source.write_text(MISTAKES)
    output("clang-22", "-nogpulib", "-target", tools.TRIPLE, f"-mcpu={mcpu}", *flags, "-S", "-emit-llvm", source,
           "-o", ir)

    def expect(command: list[object], *lines: int) -> None:
        message = attempt(tools.WAVELIFT, *command).stderr
        shown = re.findall(rf"from {re.escape(str(source))}:(\d+):\d+, in \w+\n +(.*)", message)
        if shown != [(str(line), MISTAKES.splitlines()[line - 1].strip()) for line in lines]:
            raise Failed(f"expected the lines {lines} from {command}:\n{message}")

    # The last frame is that of the kernel proper, from which clang calls a function with its body.
    for form in ir, as_bitcode(ir):
        expect(["compile", form, "--kernel=refused", "-o", tools.scratch("none")], 11, 14, 13)
    alone = tools.scratch("stray.ll")
    output("llvm-extract-22", "--func=stray", "--recursive", "-S", ir, "-o", alone)
    for code in alone, as_bitcode(alone), compiled(alone, mcpu, "-g"), tools.llc_compile(alone, mcpu):
        expect(["run", code, "--grid=4", "--block=4", "--arg=i32[4]"], 2, 8, 4)


def check_share(total: Counter[str], name: str) -> None:
    count, agreed = total[name], total[f"{name} agrees"]
    print(f"{agreed} of {name}'s {count} accesses agree")
    if not 10 * agreed >= 9 * count > 0:
        raise Failed("fewer than nine in ten agree")


def cases(names: list[str], mcpu: str) -> Iterator[tuple[str, Callable[[], None]]]:
    for flag in "-g", "-gdwarf-4", "-gline-tables-only":
        yield f"the mistakes with {flag}", partial(check_mistakes, mcpu, "-O2", flag)
    for level in "20":
        total: Counter[str] = Counter()
        for kernel in corpus.load(corpus.HERE / "kernels", names):
            yield f"{kernel.name} at -O{level}", partial(check_kernel, kernel, mcpu, level, total)
        for name in "Wavelift", "llc":
            yield f"the accesses of {name} at -O{level}", partial(check_share, total, name)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*")
    parser.add_argument("--mcpu", default="gfx1100")
    options = parser.parse_args()
    return tally(cases(options.kernels, options.mcpu))


if __name__ == "__main__":
    sys.exit(main())
