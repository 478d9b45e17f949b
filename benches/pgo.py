#!/usr/bin/env python3
"""Builds the command or the wheel with profile-guided optimisation, in target/pgo.

It trains on the yardstick's kernels and the tests' shaders, so measure the result on others. It needs clang-22, and an
llvm-profdata as new as rustc's LLVM; for the wheel, also maturin.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests/yardstick"))

import corpus  # noqa: E402

WORK = ROOT / "target/pgo"
TARGETS = ["gfx803", "gfx942", "gfx1100", "gfx1200"]


def run(*command: object, **variables: str) -> None:
    subprocess.run(list(map(str, command)), cwd=ROOT, env=os.environ | variables, check=True)


def build(product: str, flag: str) -> list[object]:
    """Returns the way to call the `wavelift` command that was built."""
    # With a target named, Cargo keeps the flag from build scripts and macros.
    options = ["--release", "--target", subprocess.check_output(["rustc", "--print", "host-tuple"], text=True).strip()]
    options += ["--target-dir", str(WORK)]
    if product == "command":
        run("cargo", "build", *options, RUSTFLAGS=flag)
        return [shutil.copy(WORK / options[2] / "release/wavelift", WORK)]
    wheels, site = WORK / "wheels", WORK / "site"
    for folder in (wheels, site):
        shutil.rmtree(folder, ignore_errors=True)
    run("maturin", "build", *options, "--out", wheels, RUSTFLAGS=flag)
    shutil.unpack_archive(next(wheels.glob("*.whl")), site, "zip")
    return ["env", f"PYTHONPATH={site}", sys.executable, "-m", "wavelift"]


def train(wavelift: list[object]) -> None:
    kernels = corpus.load(corpus.HERE / "kernels", [])
    shaders = [*ROOT.glob("frontends/tests/glsl/*.opt.spv"), *ROOT.glob("examples/*.w*")]
    for mcpu in TARGETS:
        optimised, unoptimised = ([kernel.llvm_ir(mcpu, level) for kernel in kernels] for level in "20")
        for inputs, repeats in ((optimised, 20), (unoptimised, 3), (shaders, 3)):
            run(*wavelift, "compile", *inputs, "--mcpu", mcpu, "--jobs=1", "--repeat", repeats,
                "--out-dir", WORK / "objects")
        # Only a short run: beside the emulator's counts, LLVM would take the whole compiler for cold code.
        run(*wavelift, "run", "examples/saxpy.wir", "--mcpu", mcpu, "--grid=65536", "--block=64", "--arg=f32:2",
            "--arg=f32[65536]:1", "--arg=f32[65536]:1", "--arg=u32:65536")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("product", choices=["command", "wheel"])
    parser.add_argument("--profdata", default="llvm-profdata-22")
    options = parser.parse_args()
    counts, profile = WORK / "counts", WORK / "merged.profdata"
    shutil.rmtree(counts, ignore_errors=True)
    train(build(options.product, f"-Cprofile-generate={counts}"))
    run(options.profdata, "merge", counts, "-o", profile)
    build(options.product, f"-Cprofile-use={profile}")


if __name__ == "__main__":
    main()
