from collections.abc import Callable
from pathlib import Path

import pytest

import wavelift

ENV = {"DEV": "AMD", "PYTHONPATH": str(Path(__file__).parent), "CACHELEVEL": "0"}
GRADIENT = """
import numpy as np, tinygrad, tinygrad_device, wavelift
wavelift.tinygrad.enable()
x, w = np.random.default_rng(1).standard_normal((2, 16, 16), np.float32)
weights = tinygrad.Tensor(w)
loss = (tinygrad.Tensor(x) @ weights).relu().square().sum()
gradient, = loss.gradient(weights)
loss.realize(gradient)
np.testing.assert_allclose(loss.item(), (np.maximum(x @ w, 0) ** 2).sum(), 1e-5)
np.testing.assert_allclose(gradient.numpy(), 2 * x.T @ np.maximum(x @ w, 0), 1e-4, 1e-4)
print(tinygrad.engine.worker.worker_pool is not None)
"""


@pytest.mark.parametrize("workers", [0, 1])
def test_a_gradient(python: Callable, workers: int) -> None:
    assert python("-c", GRADIENT, PARALLEL=str(workers), **ENV).stdout == f"{workers > 0}\n"


def test_enabling_late_is_refused(python: Callable) -> None:
    script = "import tinygrad, tinygrad_device, wavelift; tinygrad.Device['AMD']; wavelift.tinygrad.enable()"
    assert "before tinygrad first uses" in python("-c", script, status=1, **ENV).stderr


def test_only_what_is_unsupported_goes_to_llvm() -> None:
    compiler = wavelift.tinygrad._Compiler("gfx1100")
    body = "%x = load fp128, ptr %p\n %y = fneg fp128 %x\n store fp128 %y, ptr %p\n ret void"
    quadruple = f"define amdgpu_kernel void @k(ptr %p) {{\n {body}\n}}\n"
    with pytest.warns(wavelift.FallbackWarning):
        assert compiler.compile(quadruple).startswith(b"\x7fELF")
    with pytest.raises(wavelift.InvalidError):
        compiler.compile("define nonsense")
