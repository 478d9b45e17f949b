"""The assembler and disassembler against llvm-mc, on instructions drawn at random.

Random words are decoded by llvm-mc; the lines that it then assembles again are the cases. It cannot
decode gfx6 or gfx7, so those take the lines of later targets that it accepts for them.
"""

import json
import random
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import tools
from corpus import cached
from process import attempt

# Image, export, interpolation and typed-buffer instructions belong to graphics.
GRAPHICS = re.compile(r"image_|tbuffer_|exp |export |v_interp|lds_\w+_load|ds_(param|direct)_load")
# llvm-mc encodes these although the hardware lacks them.
UNREAL = {"gfx6": re.compile(r"buffer_\w+_dwordx3"), "gfx101": re.compile(r"flat_.* offset:")}
ENCODED = re.compile(r"^\s*(\S.*?)\s*; encoding: \[([0-9a-fx,]+)\]$", re.M)
FORMAT_PREFIXES = ("0 0111111 0111110 10 1011 101111101 101111110 101111111 11 110000 110001 110010 11001100 "
                   "110100 110100 110100111 110101 110101 110110 110110 110111 110111 111000 111011 111101").split()
SDWA_AND_DPP = (0xF9, 0xFA, 0xE9, 0xEA)

Case = tuple[str, str]


class Outcome(NamedTuple):
    direction: str
    count: int
    missed: list[Case]
    wrong: list[Case]  # Those of the missed whose text came with other bytes.


def llvm_mc(mcpu: str, text: str, *flags: str) -> list[Case]:
    done = attempt("llvm-mc-22", f"-triple={tools.TRIPLE}", f"-mcpu={mcpu}", "-show-encoding", *flags, stdin=text)
    return ENCODED.findall(done.stdout)


def random_instruction(rng: random.Random) -> str:
    """Three words: any format and opcode, with sparse operand bits so that many are valid."""
    def sparse() -> int:
        bits = rng.getrandbits(32)
        for _ in range(rng.randrange(4)):
            bits &= rng.getrandbits(32)
        return bits

    prefix = rng.choice(FORMAT_PREFIXES)
    opcode = rng.choice([0xFFFF0000, 0xFFFF0000, 0xFE00FF00, 0xFE01FE00, 0xFFFFC000])
    first = (rng.getrandbits(32) & opcode | sparse() & ~opcode) & 0xFFFFFFFF >> len(prefix)
    first |= int(prefix.ljust(32, "0"), 2)
    if first < 1 << 31 and rng.random() < 0.3:
        first = first & ~0x1FF | rng.choice(SDWA_AND_DPP)
    second = sparse() & rng.choice([0xFFFFFFFF, 0xE003FFFF, 0xFF0000FF, 0xFFFF, 0xFF, 0])
    second |= rng.choice([0, 0, 0, 0x7F0000, 0x7C0000, 0x7D0000, 0x100, 0x20100, 0x1C020100])
    if prefix == "111011" and rng.random() < 0.5:  # A gfx12 flat access has no scalar base.
        first = first & ~0x3003FFF | 0x7C
    if prefix == "11001100" and rng.random() < 0.3:  # A WMMA takes three vector sources.
        first, second = first & 0xFF1F00FF | 0x404000, second & 0x3FDFEFF | 0x1C020100
    return "[" + ",".join(map(hex, struct.pack("<3I", first, second, sparse()))) + "]"


def decodable(mcpu: str) -> bool:
    return not re.fullmatch(r"gfx[67]\d\d", mcpu)


def candidate_lines(mcpu: str, rng: random.Random) -> list[str]:
    if not decodable(mcpu):
        lines = candidate_lines("gfx803", rng)
        lines += [line.replace("vcc_lo", "vcc") for line in candidate_lines("gfx1010", rng)]
        return lines + [re.sub(r", off, (s\S+ \S+)", rf", v[{i % 250}:{i % 250 + 1}], \1 addr64", line)
                        for i, line in enumerate(lines) if line.startswith("buffer_")]
    batches = ("\n".join(random_instruction(rng) for _ in range(2000)) for _ in range(80))
    return [line for batch in batches for line, _ in llvm_mc(mcpu, batch, "-disassemble")]


def cases(mcpu: str, seed: int) -> list[Case]:
    """Up to eight lines for each mnemonic, with their bytes."""
    path = cached(".json", Path(__file__).read_text(), mcpu, str(seed))
    if not path.exists():
        by_mnemonic: dict[tuple[str, bool], list[Case]] = {}
        lines = [line for line in candidate_lines(mcpu, random.Random(seed))
                 if not GRAPHICS.match(line) and "/*" not in line and line != "v_illegal"
                 and not any(mcpu.startswith(family) and unreal.match(line) for family, unreal in UNREAL.items())]
        once = dict.fromkeys(llvm_mc(mcpu, "\n".join(lines)))
        stable = set(llvm_mc(mcpu, "\n".join(line for line, _ in once)))
        if decodable(mcpu):
            stable &= set(llvm_mc(mcpu, "\n".join(f"[{code}]" for _, code in once), "-disassemble"))
        for case in once:
            if case in stable:
                by_mnemonic.setdefault((case[0].split()[0], "addr64" in case[0]), []).append(case)
        path.write_text(json.dumps([case for group in by_mnemonic.values() for case in group[:8]]))
    return [tuple(case) for case in json.loads(path.read_text())]


def compare(mcpu: str, seed: int) -> Iterator[Outcome]:
    wanted = cases(mcpu, seed)
    for command, column in ((["asm"], 0), (["disasm", "--hex"], 1)):
        done = attempt(tools.WAVELIFT, *command, "--mcpu", mcpu, "--show-encoding", "-",
                       stdin="\n".join(case[column] for case in wanted))
        got = set(ENCODED.findall(done.stdout))
        missed = [case for case in wanted if case not in got]
        printed = {line for line, _ in got}
        yield Outcome(command[0], len(wanted), missed, [case for case in missed if case[0] in printed])
