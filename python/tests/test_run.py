import array
import signal
from pathlib import Path

import numpy as np
import pytest

import wavelift

TWO, FOUR = np.float32(2), np.uint32(4)


def floats(count: int = 4) -> np.ndarray:
    return np.arange(count, dtype=np.float32)


def read_only(values: np.ndarray) -> np.ndarray:
    values.flags.writeable = False
    return values


def test_arrays_change_in_place(saxpy: wavelift.Code) -> None:
    whole = floats(8)
    report = saxpy.run("saxpy", (64, 1), [np.int64(64), 1], TWO, read_only(floats()), whole[2:6].reshape(2, 2), FOUR)
    assert whole.tolist() == [0, 1, 2, 5, 8, 11, 6, 7]
    assert report.waves == 2 and report.instructions > 0


def test_other_buffers_and_values(saxpy: wavelift.Code) -> None:
    y = array.array("f", [1] * 4)
    saxpy.run("saxpy", 64, 64, TWO.tobytes(), bytearray(floats().tobytes()), y, FOUR)
    assert list(y) == [1, 3, 5, 7]
    single = np.array(1, np.float32)
    saxpy.run("saxpy", 64, 64, TWO, single.copy(), single, np.uint32(1))
    assert single == 3
    saxpy.run("saxpy", 64, 64, TWO, None, floats(0), np.uint32(0))


@pytest.mark.parametrize(
    ("args", "kind", "message"),
    [
        ((TWO, floats(8)[::2], floats(), FOUR), wavelift.LaunchError, "1 is not C-contiguous"),
        ((TWO, floats(), floats().reshape(2, 2).T, FOUR), wavelift.LaunchError, "2 is not C-contiguous"),
        ((TWO, floats(), read_only(floats()), FOUR), wavelift.LaunchError, "2, which is read-only"),
        ((TWO, floats().astype(">f4"), floats(), FOUR), wavelift.LaunchError, "dtype >f4"),
        ((TWO, floats().astype(object), floats(), FOUR), wavelift.LaunchError, "dtype object"),
        ((TWO, *[floats()] * 2, FOUR), wavelift.LaunchError, "1 and 2 overlap"),
        ((np.float64(2), floats(), floats(), FOUR), wavelift.LaunchError, "argument 0 .* 8-byte value"),
        ((floats(1), floats(), floats(), FOUR), wavelift.LaunchError, "0 is passed by value"),
        ((TWO, floats(), floats()), wavelift.LaunchError, "takes 4 argument"),
        ((2.0, floats(), floats(), FOUR), TypeError, "0 has no width"),
        ((TWO, [1.0] * 4, floats(), FOUR), TypeError, "1 is a list"),
        ((TWO, floats(3), floats(), FOUR), wavelift.FaultError, "argument 1"),
    ],
)
def test_what_could_be_misread_is_refused(saxpy: wavelift.Code, args: tuple, kind: type, message: str) -> None:
    before = np.copy(args[2])
    with pytest.raises(kind, match=message):
        saxpy.run("saxpy", 64, 64, *args)
    assert np.array_equal(args[2], before)


@pytest.mark.parametrize(
    ("kernel", "grid", "block"),
    [("what", 64, 64), ("saxpy", 0, 64), ("saxpy", -1, 64), ("saxpy", 64, 32), ("saxpy", (64, 1, 1, 1), 64),
     ("saxpy", (), ())],
)
def test_wrong_launches(saxpy: wavelift.Code, kernel: str, grid: object, block: object) -> None:
    with pytest.raises(wavelift.LaunchError):
        saxpy.run(kernel, grid, block, TWO, floats(), floats(), FOUR)


def test_local_memory_and_races() -> None:
    source = """kernel @k(%tile: ptr.local, %out: ptr.global) {
        %id: i32 = local_id.x
        store %tile, %id [volatile]
        %seen: i32 = load %tile [volatile]
        store %out, %seen
        return
    }"""
    code, out = wavelift.compile(source, "gfx900"), np.ones(1, np.int32)
    code.run("k", 1, 1, wavelift.Local(4), out)
    assert out[0] == 0
    with pytest.warns(wavelift.EmulatorWarning):
        code.run("k", 128, 128, wavelift.Local(4), out)


def test_a_signal_ends_a_long_run(saxpy: wavelift.Code) -> None:
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            saxpy.run("saxpy", 2**31, 64, TWO, None, None, np.uint32(0))
    finally:
        signal.signal(signal.SIGALRM, previous)


def test_a_dynamic_stack(root: Path) -> None:
    code, sums = wavelift.compile(root / "tests/bitcode/calls.ll", "gfx1100"), np.zeros(64, np.uint32)
    assert code.kernels["recursion"].has_dynamic_stack and not code.kernels["many_arguments"].has_dynamic_stack
    code.run("recursion", 64, 64, sums)
    assert sums.tolist() == np.arange(64).cumsum().tolist()
    with pytest.raises(wavelift.FaultError, match="stack overflow"):
        code.run("recursion", 64, 64, sums, stack=64)
    with pytest.raises(wavelift.LaunchError, match="1048576 bytes of stack"):
        code.run("recursion", 64, 64, sums, stack=1 << 20)
