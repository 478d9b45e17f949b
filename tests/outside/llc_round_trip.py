#!/usr/bin/env python3
"""Holds `wavelift asm` and `wavelift disasm` against LLVM on whole files.

For each corpus kernel and target, llc's assembly goes through `wavelift asm`, and LLVM's code object through
`wavelift disasm` and `wavelift asm`. Both results must have the header, code, descriptor and metadata that llvm-mc and
ld.lld give, but for the distances between sections, and must give PoCL's results on the emulator.
"""

import argparse
import re
import sys
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "yardstick"))

import checks
import corpus
import tools
from process import Failed, output
from tally import tally

TARGETS = "gfx600,gfx700,gfx803,gfx900,gfx908,gfx90a,gfx942,gfx950,gfx1010,gfx1030,gfx1100,gfx1200"


def comparable(code_object: Path, kernel: str, relocated: list[int]) -> dict[str, object]:
    """What a loader takes from a code object, with the words at `relocated` in its code blanked."""
    code = bytearray(tools.section(code_object, ".text"))
    for offset in relocated:
        code[offset:offset + 4] = bytes(4)
    return {**checks.loaded_parts(code_object, kernel), "code": bytes(code)}


def assemble(assembly: Path) -> Path:
    code_object = tools.scratch("kernel.hsaco")
    output(tools.WAVELIFT, "asm", assembly, "-o", code_object)
    return code_object


def check(kernel: corpus.Kernel, mcpu: str, level: str) -> None:
    assembly, relocatable, disassembly = (tools.scratch(name) for name in ("kernel.s", "kernel.o", "again.s"))
    output("llc-22", "-O2", f"-mcpu={mcpu}", kernel.llvm_ir(mcpu, level), "-o", assembly)
    output("llvm-mc-22", f"-triple={tools.TRIPLE}", f"-mcpu={mcpu}", "-filetype=obj", assembly, "-o", relocatable)
    linked = tools.link(relocatable, tools.scratch("kernel.hsaco"))
    relocations = re.findall(r"^(\w+) +\w+ R_AMDGPU_\w*REL32", output("llvm-readelf-22", "-r", relocatable), re.M)
    relocated = [int(offset, 16) for offset in relocations]
    output(tools.WAVELIFT, "disasm", linked, "-o", disassembly)
    theirs = comparable(linked, kernel.name, relocated)
    for origin, source in (("llc's assembly", assembly), ("our disassembly", disassembly)):
        code_object = assemble(source)
        ours = comparable(code_object, kernel.name, relocated)
        if differing := [part for part in ours if ours[part] != theirs[part]]:
            raise Failed(f"{origin} gives another {', '.join(differing)}")
        tools.run(kernel, code_object)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", metavar="KERNEL", help="kernel names (default: all)")
    parser.add_argument("--mcpu", default=TARGETS, help="targets, with commas between")
    parser.add_argument("--clang-opt", default="2", help="Clang's optimisation level")
    options = parser.parse_args()
    kernels = corpus.load(corpus.HERE / "kernels", options.only)
    return tally((f"{mcpu} {kernel.name}", partial(check, kernel, mcpu, options.clang_opt))
                 for mcpu in options.mcpu.split(",") for kernel in kernels)


if __name__ == "__main__":
    sys.exit(main())
