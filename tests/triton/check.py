"""Runs the kernels that emit_ir.py wrote, against NumPy: check.py gfx1100 DIR [--cycles]

--cycles also runs the code that Triton's own LLVM made, and prints our cycles over its. WAVELIFT names the binary.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

WAVELIFT = os.environ.get("WAVELIFT", "target/release/wavelift")
# Enough for any of the three, on any target.
DYNAMIC_LDS = 32768
Arg = np.ndarray | int


def cases() -> dict[str, tuple[tuple[int, int], list[Arg], int, np.ndarray]]:
    """Each kernel's groups, arguments, the position of its output, and what that should be."""
    rng = np.random.default_rng(1)
    x, y = rng.uniform(-1, 1, (2, 3008)).astype("f4")
    rows = rng.uniform(-4, 4, (3, 784)).astype("f4")
    powers = np.exp(rows - rows.max(1, keepdims=True))
    a, b = rng.uniform(-1, 1, (128, 96)).astype("f2"), rng.uniform(-1, 1, (96, 128)).astype("f2")
    return {
        "add": ((3, 1), [x, y, np.zeros_like(x), x.size], 2, x + y),
        "softmax": ((3, 1), [rows, np.zeros_like(rows), 784], 1, powers / powers.sum(1, keepdims=True)),
        "matmul": ((2, 2), [a, b, np.zeros((128, 128), "f4"), 96, 128], 2, a.astype("f4") @ b.astype("f4")),
    }


def run(program: list[str], items: int, groups: tuple[int, int], args: list[Arg], out: int) -> tuple[np.ndarray, int]:
    """The output and the cycles."""
    with tempfile.TemporaryDirectory() as folder:
        command = [WAVELIFT, "run", *program, "--grid", f"{groups[0] * items},{groups[1]}", "--block", f"{items},1",
                   "--lds", str(DYNAMIC_LDS), "--out-dir", folder, "--stats", f"{folder}/stats.json"]
        for position, arg in enumerate([*args, np.zeros(1), np.zeros(1)]):
            if isinstance(arg, np.ndarray):
                np.save(f"{folder}/in{position}.npy", arg)
            command += ["--arg", f"i32:{arg}" if isinstance(arg, int) else f"{folder}/in{position}.npy"]
        subprocess.run(command, check=True)
        return np.load(f"{folder}/arg{out}.npy"), json.loads(Path(folder, "stats.json").read_text())["cycles"]


def main(mcpu: str, folder: Path, compare: bool) -> None:
    items = 256 if mcpu.startswith("gfx9") else 128
    for name, (groups, args, out, expected) in cases().items():
        ours, theirs = [f"{folder}/{name}.ll", "--mcpu", mcpu, "--deny-warnings"], [f"{folder}/{name}.llvm.hsaco"]
        cycles = []
        for program in [ours, theirs] if compare else [ours]:
            result, count = run(program, items, groups, args, out)
            np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-4, err_msg=program[0])
            cycles.append(count)
        print(f"{mcpu} {name:8} right" + (f"; cycles {cycles[0] / cycles[1]:.2f} of LLVM's" if compare else ""))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), "--cycles" in sys.argv[3:])
