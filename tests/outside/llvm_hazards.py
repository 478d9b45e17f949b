#!/usr/bin/env python3
"""Holds Wavelift's waits and hazard padding against LLVM's own passes.

Each input is compiled to assembly, translated to LLVM's machine IR with its waits and nops kept, and given to the
passes that insert them. Whatever they add or tighten is a finding. A `.s` input is taken as it is. Each function is
checked alone, so what must hold across a call is left to the emulator.

    llvm_hazards.py --mcpu gfx803,gfx1100 kernel.ll ...

`{mcpu}` in a path stands for the target. `--mutate` tests the check: it drops the waits and nops, and expects findings.
Needs llvm-mc-22 and llc-22; `WAVELIFT` names the compiler.
"""

import argparse
import functools
import glob
import operator
import os
import re
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

COMPILER = os.environ.get("WAVELIFT", "target/release/wavelift")
TRIPLE = "amdgcn-amd-amdhsa"
PASSES = "si-insert-waitcnts,post-RA-hazard-rec,amdgpu-wait-sgpr-hazards"
HEADER = """--- |
  define amdgpu_kernel void @k() #0 { ret void }
  attributes #0 = { "amdgpu-flat-work-group-size"="1,64" }
...
---
name: k
machineFunctionInfo: { isEntryFunction: true }
body: |
"""
ENCODING_SUFFIX = re.compile(r"(_(si|ci|vi|gfx\d+[a-z]?))+$")
# Where the name of an encoding is not that of the operation that LLVM's passes know.
RENAMES = [
    (r"^V_(ADD|SUB|SUBREV)_NC_(U32|U16|I32|I16)", r"V_\1_\2"),
    (r"^V_ADD_CO_CI_U32|^V_ADDC_CO_U32", "V_ADDC_U32"),
    (r"^V_SUB_CO_CI_U32|^V_SUBB_CO_U32", "V_SUBB_U32"),
    (r"^V_SUBREV_CO_CI_U32|^V_SUBBREV_CO_U32", "V_SUBBREV_U32"),
    (r"^V_MAD_CO_", "V_MAD_"),
    (r"^S_WAIT_ALU", "S_WAITCNT_DEPCTR"),
]
# These change only speed, so the code must be right without them.
HINTS = re.compile(r"s_(clause|delay_alu|code_end|set_inst_prefetch_distance|inst_prefetch)\b")
PADDING = re.compile(r"s_(nop|wait)")
INSTRUCTION = re.compile(r"^\s*(?:.* = )?(?:[a-z-]+ )*([A-Z]\w+)(.*)$")


class Failure(Exception):
    """A tool refused its input."""


@dataclass
class Instruction:
    opcode: str
    operands: list[str]
    text: str


@dataclass
class Opcodes:
    """What llc's errors have taught about the opcodes of one target."""

    flat_is_global: bool
    unknown: set[str] = field(default_factory=set)
    implicit: dict[str, list[str]] = field(default_factory=dict)

    def name(self, encoding: str) -> str:
        stripped = ENCODING_SUFFIX.sub("", encoding)
        renamed = stripped
        if re.match(r"V_(ADD|SUB|SUBREV)_(I32_.*gfx6|U32_.*_vi)", encoding):
            renamed = re.sub(r"_[IU]32", "_CO_U32", renamed)
        if re.match(r"V_CMPX_.*_gfx1\d", encoding):
            renamed = re.sub(r"_(e32|e64|sdwa)", r"_nosdst_\1", renamed)
        for pattern, replacement in RENAMES:
            renamed = re.sub(pattern, replacement, renamed)
        names = [renamed, stripped, f"{renamed}_e64", encoding]
        return next((name for name in names if name not in self.unknown), encoding)


def run(*command: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)


def output(*command: str, stdin: str = "") -> str:
    done = run(*command, stdin=stdin)
    if done.returncode:
        raise Failure(done.stderr[:2000])
    return done.stdout


def functions(assembly: str) -> list[list[str]]:
    """The labels and instructions of each function that comes before the first descriptor."""
    text = re.split(r"\.section\s+\.rodata", assembly)[0]
    code = re.compile(r"\.L\w+:|(s|v|ds|buffer|flat|global|scratch)_\w+( |$)")
    bodies = ([line.split(";")[0].strip() for line in body.splitlines()] for body in text.split("@function"))
    kept = ([line for line in body if code.match(line) and not HINTS.match(line)] for body in bodies)
    return [lines for lines in kept if lines]


def read_blocks(lines: list[str], flags: list[str]) -> tuple[list[list[Instruction]], dict[str, int]]:
    """The basic blocks, and the block of each label."""
    shown = output("llvm-mc-22", f"-triple={TRIPLE}", *flags, "-show-inst", stdin="\n".join(lines))
    blocks: list[list[Instruction]] = [[]]
    labels: dict[str, int] = {}
    for label, text, opcode, operands in re.findall(
        r"^(\.L\w+):|^\t(.*?)\s*; <MCInst #\d+ (\w+)((?:\s*;\s*<MCOperand .*)*)", shown, re.MULTILINE
    ):
        if blocks[-1] and (label or re.match(r"S_C?BRANCH|S_ENDPGM", blocks[-1][-1].opcode)):
            blocks.append([])
        if label:
            labels[label] = len(blocks) - 1
        else:
            blocks[-1].append(Instruction(opcode, re.findall(r"<MCOperand (.*?)>+$", operands, re.MULTILINE), text))
    return blocks, labels


def operand_text(operand: str, labels: dict[str, int]) -> str:
    kind, value = operand.split(":", 1)
    if kind == "Reg":
        return "$" + re.sub(r"_(ci|vi|gfx\w+?)(?=_|$)", "", value.lower())
    if kind == "Imm":
        return value
    return f"%bb.{labels[value]}" if value in labels else "4660"


def result_count(name: str) -> int:
    """How many of an opcode's first operands are results, if they are registers."""
    if "ATOMIC" in name:
        return int("_RTN" in name)
    if name.startswith("DS_"):
        return int(bool(re.search(r"READ|LOAD|_RTN|PERMUTE|SWIZZLE", name)))
    if re.match(r"V_DUAL|V_SWAP|V_DIV_SCALE|V_MAD_[UI]64_[UI]32|V_(ADDC|SUBB|SUBBREV|\w+_CO)_U32_e64", name):
        return 2
    none = r"V_CMPX?_\w+_e32|V_CMPX_\w+_nosdst|\w+_STORE_|S_(BIT)?CMPK?[01]?_|S_C?BRANCH|S_WAIT|S_SET|S_BARRIER"
    return int(not re.match(none, name))


def usual_implicit_operands(name: str) -> list[str]:
    """A start that saves runs of llc, which names any others."""
    return [] if name.startswith("S_") else ["implicit $exec", *["implicit $mode"] * name.startswith("V_")]


def machine_instruction(instruction: Instruction, labels: dict[str, int], opcodes: Opcodes) -> str:
    name = opcodes.name(instruction.opcode)
    operands = [operand_text(operand, labels) for operand in instruction.operands]
    count = result_count(name) if operands and operands[0].startswith("$") else 0
    implicit = opcodes.implicit.setdefault(name, usual_implicit_operands(name))
    if re.search(r"LOAD_\w+_D16|LOAD_D16", name):
        operands[-1] = operands[0]  # The assembler leaves a zero for the tied source.
    elif re.match(r"S_(MOV|CMOV|ADD|MUL|CMP)K_.*I32|S_[SG]ETREG", name):
        operands[-1] = str((int(operands[-1]) + 0x8000) % 0x10000 - 0x8000)
    elif name.startswith("BUFFER_ATOMIC"):
        operands.pop()  # It also adds a swizzle bit, which atomics lack.
    elif "_sdwa" in name and not re.search(r"_vi$", instruction.opcode):
        # From gfx9 a source may be a constant, which LLVM assembles but never selects. The other source stands in.
        first, second = count + 1, count + 3
        if second < len(operands) and operands[second].startswith("$") and not operands[first].startswith("$"):
            operands[first] = operands[second]
    text = f"{name} {', '.join(operands[count:] + implicit)}"
    if name.startswith("FLAT_") and opcodes.flat_is_global:
        access = "load store" if "ATOMIC" in name else "load" if "LOAD" in name else "store"
        text += f" :: ({access} (s32), addrspace 1)"
    return f"{', '.join(operands[:count])} = {text}" if count else text


def machine_ir(blocks: list[list[Instruction]], labels: dict[str, int], opcodes: Opcodes) -> str:
    lines = []
    for number, block in enumerate(blocks):
        lines.append(f"  bb.{number}:")
        lines += [f"    {machine_instruction(instruction, labels, opcodes)}" for instruction in block]
    return HEADER + "\n".join(lines) + "\n...\n"


def instructions(mir: str) -> list[str]:
    """Each instruction in a form that printing leaves alone: its opcode, and a wait's or a nop's count."""
    found = (INSTRUCTION.match(line) for line in mir[mir.index("body:") :].splitlines())
    return [
        match[1] + (match[2].split(", implicit")[0].rstrip() if PADDING.match(match[1].lower()) else "")
        for match in found
        if match
    ]


def rejected(errors: str) -> list[str]:
    """The opcodes whose operands are not those of their encodings."""
    lines = re.findall(r"^- instruction:(.*)", errors, re.MULTILINE)
    return [match[1] for line in lines if (match := INSTRUCTION.match(line))]


def findings(lines: list[str], flags: list[str], opcodes: Opcodes) -> list[str]:
    blocks, labels = read_blocks(lines, flags)
    while True:
        before = machine_ir(blocks, labels, opcodes)
        done = run("llc-22", f"-mtriple={TRIPLE}", *flags, f"-run-pass={PASSES}", "-x", "mir", "-o", "-", stdin=before)
        unknown = re.search(r"unknown machine instruction name '(\w+)'", done.stderr)
        missing = re.search(r"missing implicit register operand '(.*)'\n(.*)", done.stderr)
        culprit = missing and INSTRUCTION.match(missing[2])
        if unknown and unknown[1] not in opcodes.unknown:
            opcodes.unknown.add(unknown[1])
        elif missing and culprit and missing[1] not in opcodes.implicit[culprit[1]]:
            opcodes.implicit[culprit[1]].append(missing[1])
        elif fresh := {name for name in rejected(done.stderr) if name not in opcodes.unknown}:
            opcodes.unknown |= fresh
        elif done.returncode:
            raise Failure("\n".join(re.findall(r"^(?:\*\*\*|- instr|error).*", done.stderr, re.MULTILINE)[:6]))
        else:
            break
    texts = [instruction.text for block in blocks for instruction in block]
    return additions(instructions(before), instructions(done.stdout), [t for t in texts if not PADDING.match(t)])


def gaps(listing: list[str], anchors: list[str]) -> list[list[str]]:
    """What comes before each of the anchors in a listing, and after the last."""
    found: list[list[str]] = [[]]
    for instruction in listing:
        if [instruction] == anchors[len(found) - 1 : len(found)]:
            found.append([])
        else:
            found[-1].append(instruction)
    return found


def alu_waits(gap: list[str]) -> int:
    """The bits of the fields that a gap's `s_waitcnt_depctr`s wait on."""
    masks = (~int(instruction.split()[1]) & 0xFF1F for instruction in gap if "DEPCTR" in instruction)
    return functools.reduce(operator.or_, masks, 0)


def additions(ours: list[str], theirs: list[str], texts: list[str]) -> list[str]:
    anchors = [instruction for instruction in ours if not PADDING.match(instruction.lower())]
    found = []
    # LLVM repeats an ALU wait that is already there, and may move one on to join a later one.
    moved = 0
    for our, their, text in zip(gaps(ours, anchors), gaps(theirs, anchors), [*texts, "the end"], strict=True):
        added = [one for one in (Counter(their) - Counter(our)).elements() if "DEPCTR" not in one]
        if alu_waits(their) & ~(alu_waits(our) | moved):
            added += [one for one in their if "DEPCTR" in one]
        moved = (moved | alu_waits(our)) & ~alu_waits(their)
        # Freeing the VGPRs before the end is optional.
        if added and "S_SENDMSG" not in added:
            found.append(f"{'; '.join(added)} before `{text}`")
    return found


def check(path: str, mcpu: str, arguments: argparse.Namespace, opcodes: Opcodes) -> list[str]:
    wavelift = [COMPILER, "compile", path, "--mcpu", mcpu, "--emit", "asm", "-o", "-"]
    assembly = Path(path).read_text() if path.endswith(".s") else output(*wavelift, *["--wave64"] * arguments.wave64)
    flags = [f"-mcpu={mcpu}", *["-mattr=+wavefrontsize64"] * (".amdhsa_wavefront_size32 0" in assembly)]
    whole = functions(assembly)
    if not whole:
        raise Failure("it has no code")
    bare = [[line for line in lines if not PADDING.match(line)] for lines in whole]
    found = [finding for lines in (bare if arguments.mutate else whole) for finding in findings(lines, flags, opcodes)]
    if not arguments.mutate:
        return found
    return [] if bare == whole or found else ["nothing is found with every wait and nop gone"]


def corpus_files(mcpu: str) -> list[str]:
    # Imported late: it needs clang, libclc and NumPy, and checking given files does not.
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "yardstick"))
    import corpus

    return [str(kernel.llvm_ir(mcpu)) for kernel in corpus.load(corpus.HERE / "kernels", [])]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("inputs", nargs="*", help="files or patterns (default: the yardstick's kernels)")
    parser.add_argument("--mcpu", required=True, help="targets, with commas between them")
    parser.add_argument("--wave64", action="store_true")
    parser.add_argument("--generic-flat", action="store_true", help="FLAT may reach LDS on gfx7 and gfx8 too")
    parser.add_argument("--mutate", action="store_true")
    arguments = parser.parse_args()
    passed = total = 0
    for mcpu in arguments.mcpu.split(","):
        opcodes = Opcodes(flat_is_global=mcpu.startswith(("gfx7", "gfx8")) and not arguments.generic_flat)
        for pattern in [pattern.replace("{mcpu}", mcpu) for pattern in arguments.inputs] or corpus_files(mcpu):
            for path in sorted(glob.glob(pattern)) or [pattern]:
                try:
                    found = check(path, mcpu, arguments, opcodes)
                except Failure as failure:
                    found = [f"cannot be checked: {failure}"]
                for finding in found:
                    print(f"{mcpu} {path}: {finding}", flush=True)
                passed, total = passed + (not found), total + 1
    print(f"{passed} of {total} pass")
    return int(passed < total)


if __name__ == "__main__":
    sys.exit(main())
