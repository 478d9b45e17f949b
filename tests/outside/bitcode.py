#!/usr/bin/env python3
"""Holds the reader of bitcode against the reader of text: a module must give the same code object in either form.

The modules are the yardstick's kernels, as LLVM 22 writes them, and AMD's ocml and ockl as they are installed under
$ROCM. The libraries are linked with a kernel for each of their functions, once by Wavelift and once by llvm-link.
"""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "yardstick"))

import corpus
import tools
from process import Failed, output
from tally import tally

BITCODE = Path(os.environ["ROCM"]) / "lib/amdgcn/bitcode"
TYPE = r"<\d+ x \w+>|ptr(?: addrspace\(\d\))?|void|half|float|double|i\d+"
# A name, and the arguments of `wavelift compile` for the bitcode and for the text.
Case = tuple[str, list[object], list[object]]


def converted(tool: str, source: Path, suffix: str) -> Path:
    path = tools.scratch(source.stem + suffix)
    output(tool, source, "-o", path)
    return path


def yardstick_cases(mcpu: str) -> Iterator[Case]:
    for kernel in corpus.load(corpus.HERE / "kernels", []):
        for level in "02":
            text = kernel.llvm_ir(mcpu, level)
            yield f"{kernel.name} at -O{level}", [converted("llvm-as-22", text, ".bc")], [text]


def callers(library: Path) -> Iterator[str]:
    """A kernel for each function of a library. Wavelift has no images."""
    for result, name, params in re.findall(rf"^define .*?({TYPE}) @(__oc[mk]l_\w+)\((.*)\)", library.read_text(), re.M):
        if "image" not in name:
            types = re.findall(rf"(?:^|, )({TYPE})", re.sub(r"range\(.*?\)|initializes\(.*?\)\)", "", params))
            loads = "".join(f"%x{i} = load volatile {ty}, ptr addrspace(1) %p\n" for i, ty in enumerate(types))
            call = f"call {result} @{name}({', '.join(f'{ty} %x{i}' for i, ty in enumerate(types))})"
            use = call if result == "void" else f"%y = {call}\nstore {result} %y, ptr addrspace(1) %p"
            yield (f"declare {result} @{name}({', '.join(types)})\n"
                   f"define amdgpu_kernel void @k{name}(ptr addrspace(1) %p) {{\n{loads}{use}\nret void\n}}\n")


def library_cases() -> Iterator[Case]:
    bitcode = [BITCODE / "ocml.bc", BITCODE / "ockl.bc"]
    text = [converted("llvm-dis-22", library, ".ll") for library in bitcode]
    kernels, linked = tools.scratch("kernels.ll"), tools.scratch("linked.bc")
    kernels.write_text(f'target triple = "{tools.TRIPLE}"\n' + "".join(it for path in text for it in callers(path)))
    yield "the libraries", *([kernels, *(f"--link={it}" for it in form)] for form in (bitcode, text))
    # Any library turns linking on, which supplies the settings.
    settings = f"--link={BITCODE / 'oclc_finite_only_off.bc'}"
    output("llvm-link-22", "--only-needed", "--internalize", kernels, *bitcode, "-o", linked)
    yield "the libraries after llvm-link", [linked, settings], [converted("llvm-dis-22", linked, ".ll"), settings]


def compiled(arguments: list[object], mcpu: str) -> bytes:
    path = tools.scratch("kernel.hsaco")
    output(tools.WAVELIFT, "compile", *arguments, "--mcpu", mcpu, "-o", path)
    return path.read_bytes()


def check(bitcode: list[object], text: list[object], mcpu: str) -> None:
    if compiled(bitcode, mcpu) != compiled(text, mcpu):
        raise Failed("the objects differ")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mcpu", default="gfx1100")
    mcpu = parser.parse_args().mcpu
    cases = [*yardstick_cases(mcpu), *library_cases()]
    return tally((name, partial(check, bitcode, text, mcpu)) for name, bitcode, text in cases)


if __name__ == "__main__":
    sys.exit(main())
