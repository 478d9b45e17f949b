import linecache
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompiledKernel

import wavelift


@triton.jit
def square_plus(x, y):
    i = tl.arange(0, 64)
    tl.store(y + i, tl.load(x + i) * tl.load(x + i) + tl.load(y + i))


@triton.jit
def many_values(x, y):
    i = tl.arange(0, 16384)
    values = tl.load(x + i)
    tl.store(y + i, values / tl.sum(values))


@triton.jit
def put(to):
    tl.store(to, 1.0)


@triton.jit
def one_too_far(x, y):
    i = tl.arange(0, 64)
    put(x + i)
    put(y + i + 1)


@pytest.fixture(autouse=True)
def plugged_in(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    wavelift.triton.enable()
    with warnings.catch_warnings():
        warnings.simplefilter("error", wavelift.FallbackWarning)
        yield
    wavelift.triton.disable()


def build(kernel: triton.JITFunction = square_plus, arch: str = "gfx942", **options: object) -> CompiledKernel:
    target = GPUTarget("hip", arch, 64 if arch.startswith("gfx9") else 32)
    return triton.compile(ASTSource(kernel, {"x": "*fp32", "y": "*fp32"}), target, {"num_warps": 1} | options)


def run(compiled: CompiledKernel, x: float, y: float) -> float:
    xs, ys, lanes = np.full(64, x, np.float32), np.full(64, y, np.float32), compiled.metadata.warp_size
    wavelift.load(compiled.kernel).run(compiled.name, lanes, lanes, xs, ys, None, None)
    assert np.all(ys == ys[0])
    return float(ys[0])


@pytest.mark.parametrize("arch", ["gfx942", "gfx1201"])
def test_a_kernel_goes_through_wavelift(arch: str) -> None:
    compiled = build(arch=arch)
    assert compiled.metadata.code_generator == "wavelift"
    assert compiled.asm["amdgcn"] == wavelift.disassemble(compiled.kernel)
    assert "local_unnamed_addr #" not in compiled.asm["llir"], "LLVM's optimiser adds this"
    assert run(compiled, 3, 1) == 10


def test_a_stray_store_is_reported_at_its_line() -> None:
    compiled, xs = build(one_too_far), np.zeros(64, np.float32)
    with pytest.raises(wavelift.FaultError) as caught:
        wavelift.load(compiled.kernel).run(compiled.name, 64, 64, xs, xs.copy(), None, None)
    shown = re.findall(r"from (.*):(\d+):\d+, in .*\n +(.*)", str(caught.value))
    assert [text for _, _, text in shown] == ["tl.store(to, 1.0)", "put(y + i + 1)"]
    assert all(linecache.getline(file, int(line)).strip() == text for file, line, text in shown)


def test_fusion() -> None:
    x, y = 1 + 2**-12, -1 - 2**-11
    assert [run(build(enable_fp_fusion=fuse), x, y) for fuse in (False, True)] == [0, 2**-24]


def test_denormals() -> None:
    assert [run(build(allow_flush_denorm=flush), 2**-70, 0) for flush in (False, True)] == [2**-140, 0]


def test_waves() -> None:
    def occupancy(**options: int) -> int:
        return wavelift.load(build(many_values, num_warps=4, **options).kernel).kernels["many_values"].occupancy

    assert occupancy() < 8 == occupancy(waves_per_eu=8)


def test_the_cache_tells_compilers_and_builds_apart(monkeypatch: pytest.MonkeyPatch) -> None:
    ours = build()
    assert build().hash == ours.hash
    wavelift.triton.disable()
    theirs = build()
    assert theirs.kernel != ours.kernel and run(theirs, 3, 1) == 10
    monkeypatch.setattr(wavelift.triton, "_fingerprint", lambda: "another build")
    wavelift.triton.enable()
    assert build().hash not in (ours.hash, theirs.hash)


@pytest.mark.parametrize("arch", ["gfx942", "gfx1201"])
def test_what_is_unsupported_gets_llvm_s_own_code(arch: str, monkeypatch: pytest.MonkeyPatch) -> None:
    def refuse(*args: object, **options: object) -> None:
        raise wavelift.UnsupportedError("not this one")

    monkeypatch.setattr(wavelift._plugin, "compile", refuse)
    with pytest.warns(wavelift.FallbackWarning, match="not this one") as caught:
        compiled = build(arch=arch)
        assert build(arch=arch).metadata.code_generator == "llvm"
    assert len(caught) == 1
    wavelift.triton.disable()
    assert compiled.kernel == build(arch=arch).kernel


def test_an_unknown_target_goes_to_llvm() -> None:
    with pytest.warns(wavelift.FallbackWarning, match="gfx1250"):
        assert build(arch="gfx1250").metadata.code_generator == "llvm"


def test_other_errors_are_raised() -> None:
    with pytest.raises(wavelift.InvalidError, match="work-items of a group"):
        build(llvm_fn_attrs=(("amdgpu-flat-work-group-size", "none"),))


def test_overridden_assembly_is_used(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TRITON_OVERRIDE_DIR", str(tmp_path / "override"))
    monkeypatch.setenv("TRITON_DUMP_DIR", str(tmp_path / "override"))
    with triton.knobs.compilation.scope():
        triton.knobs.compilation.dump_ir = True
        build(enable_fp_fusion=False)
    for path in tmp_path.glob("override/*/*"):
        if path.suffix != ".amdgcn":
            path.unlink()
    monkeypatch.setattr(triton.knobs.compilation, "override", True)
    assert run(build(enable_fp_fusion=True), 1 + 2**-12, -1 - 2**-11) == 0


def test_an_earlier_hook_is_kept(monkeypatch: pytest.MonkeyPatch) -> None:
    calls = []
    wavelift.triton.disable()
    monkeypatch.setattr(triton.knobs.runtime, "add_stages_inspection_hook", lambda *a: calls.append(len(a)) or "ab")
    wavelift.triton.enable()
    wavelift.triton.enable()
    assert build().metadata.code_generator == "wavelift" and calls == [0, 5]


def test_a_triton_without_the_hook_is_refused(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(triton, "compile", lambda: None)
    with pytest.raises(RuntimeError, match="cannot plug into Triton .*: its cache"):
        wavelift.triton.enable()


@pytest.mark.parametrize("how", [["script.py"], ["-m", "script"]])
def test_from_outside(python: Callable, tmp_path: Path, how: list[str]) -> None:
    script = "import sys, triton; print(__name__, sys.argv[1:], triton.knobs.runtime.add_stages_inspection_hook()[0])"
    (tmp_path / "script.py").write_text(script)
    assert python("-m", "wavelift.triton", *how, "-x").stdout.startswith("__main__ ['-x'] wavelift-")
