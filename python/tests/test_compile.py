import pickle
import re
import struct
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import wavelift

# `main` does nothing: OpCapability, OpMemoryModel, OpEntryPoint, OpExecutionMode, two types and the function.
SPIRV_WORDS = [
    *(0x07230203, 0x10000, 0, 5, 0, 0x20011, 1, 0x3000E, 0, 1, 0x5000F, 5, 1, 0x6E69616D, 0, 0x60010, 1, 17, 1, 1, 1),
    *(0x20013, 2, 0x30021, 3, 2, 0x50036, 2, 1, 0, 3, 0x200F8, 4, 0x100FD, 0x10038),
]
LLVM = "define amdgpu_kernel void @main() {\n  ret void\n}\n"
WGSL = "@compute @workgroup_size(1) fn main() {}"
WIR = "kernel @main() {\n    return\n}\n"


@pytest.mark.parametrize(
    "source",
    [
        WIR,
        "; define\n\n" + WIR,
        LLVM,
        "\ufeff; kernel\r\n" + LLVM,
        "@a.b = addrspace(1) global i32 0\n" + LLVM,
        '@"a b" = addrspace(1) global i32 0\n' + LLVM,
        WGSL,
        "// define\n" + WGSL,
        "const n = 1;\n" + WGSL,
        WGSL.encode(),
        bytearray(struct.pack(f"<{len(SPIRV_WORDS)}I", *SPIRV_WORDS)),
    ],
)
def test_the_language_is_recognised(source: str | bytes) -> None:
    assert list(wavelift.compile(source, "gfx1100").kernels) == ["main"]


def test_a_stated_language_wins_over_the_extension(tmp_path: Path) -> None:
    (path := tmp_path / "k.wir").write_text(LLVM)
    assert wavelift.compile(path, "gfx900", language="ll") == wavelift.compile(LLVM, "gfx900")
    with pytest.raises(wavelift.InvalidError, match=r"k\.wir:1:1: "):
        wavelift.compile(path, "gfx900")
    with pytest.raises(wavelift.InvalidError, match="no language `c`, only wir, ll"):
        wavelift.compile(path, "gfx900", language="c")


def test_kernels_are_described(saxpy: wavelift.Code) -> None:
    kernel = saxpy.kernels["saxpy"]
    assert kernel.arguments[1] == wavelift.Argument("x", "global_buffer", 8, 8)
    assert (kernel.wave_size, kernel.required_group_size, kernel.occupancy) == (32, (64, 1, 1), 16)
    assert f".vgpr_count: {kernel.vgprs}" in re.sub(" +", " ", saxpy.assembly())
    assert repr(saxpy) == f"<Code for gfx1100, {len(bytes(saxpy))} bytes: saxpy>"
    assert repr(kernel).startswith("<Kernel saxpy(a, x, y, n): ")


def test_a_shader_takes_constants_and_tells_its_bindings() -> None:
    source = """
        @id(3) override lanes: u32; override gain = 1.0; override is_on = false;
        @group(1) @binding(4) var<storage, read_write> v: array<f32>;
        @compute @workgroup_size(lanes) fn main() { if is_on { v[0] = gain; } }"""
    kernel = wavelift.compile(source, "gfx1100", constants={3: 8, "gain": 2.5, "is_on": True}).kernels["main"]
    assert kernel.required_group_size == (8, 1, 1)
    assert {it.name: (it.id, it.value) for it in kernel.constants} == {
        "lanes": (3, 8),
        "gain": (None, 2.5),
        "is_on": (None, True),
    }
    assert [(it.binding, it.size_of) for it in kernel.arguments] == [((1, 4), None), (None, (1, 4))]
    with pytest.raises(wavelift.InvalidError, match="`lanes` has no default"):
        wavelift.compile(source, "gfx1100")


def test_options_last_for_one_call() -> None:
    source = 'processor "gfx1030"\n' + WIR + WIR.replace("main", "other")
    code = wavelift.compile(source, kernels=["other"], wave64=True, jobs=2)
    assert (code.target, {it.name: it.wave_size for it in code.kernels.values()}) == ("gfx1030", {"other": 64})
    assert {it.name: it.wave_size for it in wavelift.compile(source).kernels.values()} == {"main": 32, "other": 32}


def test_objects_survive_text_files_and_pickling(saxpy: wavelift.Code, tmp_path: Path) -> None:
    (path := tmp_path / "saxpy.hsaco").write_bytes(bytes(saxpy))
    assert wavelift.load(path) == pickle.loads(pickle.dumps(saxpy)) == saxpy
    assert wavelift.assemble(wavelift.disassemble(path)).kernels == saxpy.kernels
    assert "0x00,0x00,0xb0,0xbf" in saxpy.assembly(encodings=True)
    for broken in b"", b"text", bytes(saxpy)[:100]:
        with pytest.raises(wavelift.InvalidError):
            wavelift.load(broken)


def test_errors_have_a_kind_and_a_place() -> None:
    with pytest.raises(wavelift.InvalidError) as caught:
        wavelift.compile('; é\r\nkernel @"é"() oops', "gfx900")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.line, error.column, error.position, str(error)) == (2, 15, 21, f"2:15: {error.message}")
    with pytest.raises(wavelift.UnsupportedError, match="gfx9999"):
        wavelift.compile(WIR, "gfx9999")
    with pytest.raises(wavelift.InvalidError, match="no target"):
        wavelift.compile(WIR)
    with pytest.raises(wavelift.InvalidError, match="pass a Path"):
        wavelift.compile(__file__, "gfx900")
    with pytest.raises(TypeError):
        wavelift.compile(7, "gfx900")


def test_source_lines() -> None:
    source = "kernel @k() {\n store ptr.global 0, i32 1\n return\n}"
    with pytest.raises(wavelift.FaultError, match="from <source>:2:2, in k\n +store ptr"):
        wavelift.compile(source, "gfx900", debug_info=True).run("k", 1, 1)
    ir = (Path(__file__).parents[2] / "tests/bitcode/lines.ll").read_text()
    with pytest.raises(wavelift.UnsupportedError, match=r"\n   from /include/put\.h:2:3$") as caught:
        wavelift.compile(ir.replace("store volatile", "landingpad"), "gfx900")
    assert caught.value.source_lines == (("/include/put.h", 2, 3),)


def test_every_failed_kernel_is_reported() -> None:
    kernel = "kernel @{}() {{\n %p: ptr.local = address @big\n store %p, i32 1 [volatile]\n return\n}}\n"
    with pytest.raises(wavelift.LimitError) as caught:
        wavelift.compile("local @big [size 100000]\n" + kernel.format("a") + kernel.format("b"), "gfx900")
    assert [error.kernel for error in (caught.value, *caught.value.others)] == ["a", "b"]


def test_assembly_errors_have_a_place() -> None:
    with pytest.raises(wavelift.InvalidError) as caught:
        wavelift.assemble("s_nop 0\n  s_what\nv_what\n", "gfx900")
    assert [(error.line, error.column) for error in (caught.value, *caught.value.others)] == [(2, 3), (3, 1)]


def test_compiling_releases_the_gil() -> None:
    source, go, seen = "".join(WIR.replace("main", f"k{i}") for i in range(500)), threading.Event(), []
    thread = threading.Thread(target=lambda: go.wait() and seen.append(True))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # The other thread now runs only if this one lets go.
    try:
        thread.start()
        go.set()
        assert any(wavelift.compile(source, "gfx900") and seen for _ in range(100))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_threads_give_the_same_bytes(root: Path, saxpy: wavelift.Code) -> None:
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(wavelift.compile, [root / "examples/saxpy.wir"] * 16, ["gfx1100"] * 16)) == {saxpy}


def test_the_command(python: Callable, root: Path, saxpy: wavelift.Code, tmp_path: Path) -> None:
    python("-m", "wavelift", "compile", root / "examples/saxpy.wir", "--mcpu", "gfx1100")
    assert (tmp_path / "saxpy.hsaco").read_bytes() == bytes(saxpy)
    assert python("-m", "wavelift", "disasm", "saxpy.hsaco").stdout == saxpy.assembly()
    assert all(target in python("-m", "wavelift", "targets").stdout for target in wavelift.targets()[:2])
    assert "cannot read" in python("-m", "wavelift", "disasm", "missing", status=1).stderr
    assert "Usage: wavelift" in python("-m", "wavelift", "--what", status=2).stderr


def test_the_readme_example(python: Callable, root: Path) -> None:
    example = re.search(r"```python\n(.*?)```", (root / "README.md").read_text(), re.DOTALL)[1]
    assert python("-c", example).stdout == "[ 1.  4.  9. 16.]\n"


def test_a_library_gives_what_the_source_lacks():
    source = "define amdgpu_kernel void @main() { call void @helper() ret void }"
    library = wavelift.Library("define void @helper() { ret void }")
    assert list(wavelift.compile(source, "gfx900", link=[library]).kernels) == ["main"]
    with pytest.raises(wavelift.UnsupportedError, match="@helper"):
        wavelift.compile(source, "gfx900")
    with pytest.raises(wavelift.InvalidError, match="defined both"):
        wavelift.compile(source, "gfx900", link=[library, library])
