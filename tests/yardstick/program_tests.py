"""Runs OpenCL tests in the format of piglit's program tester, which carry their own expected values."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tools
from corpus import Arg, clang
from process import Failed

DTYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4",
          "long": "i8", "ulong": "u8", "half": "f2", "float": "f4", "double": "f8"}
ARG = re.compile(r"(\d+)\s+(buffer\s+)?([a-z]+)(\d*)(?:\[(\d+)\])?\s+(.*?)(?:\s+tolerance\s+(\S+)(\s+ulp)?)?", re.S)
EXCLUDED = {line.split("#")[0].strip() for line in Path(__file__).with_name("excluded.txt").read_text().splitlines()}

Section = list[tuple[str, str]]


@dataclass
class Values:
    position: int
    is_buffer: bool
    is_null: bool
    data: np.ndarray  # One row per element; a 3-vector's row has a fourth, unused lane.
    lanes: int
    tolerance: float
    in_ulps: bool


def number(word: str, dtype: np.dtype) -> np.generic:
    if dtype.kind == "f":
        return dtype.type(float.fromhex(word) if "0x" in word.lower() else float(word))
    return np.uint64(int(word, 16 if "0x" in word.lower() else 10) % 2**64).astype(dtype)


def parse_values(text: str) -> Values:
    position, buffer, name, lanes, count, words, tolerance, ulps = ARG.fullmatch(text).groups()
    dtype, lanes, count = np.dtype(DTYPES[name]), int(lanes or 1), int(count or 1)
    numbers = [number(word, dtype) for word in words.split() if word not in ("repeat", "random", "NULL")]
    data = np.zeros((count, 4 if lanes == 3 else lanes), dtype)
    if numbers:
        data[:, :lanes] = np.resize(np.array(numbers, dtype), (count, lanes))
    return Values(int(position), bool(buffer), words == "NULL", data, lanes,
                  float(number(tolerance or "0", np.dtype("f8"))), bool(ulps))


def sections(header: str) -> list[Section]:
    """The [config] section, then each [test]."""
    text = re.sub(r"\\[ \t]*\n", " ", re.sub(r"#.*", "", header))
    return [re.findall(r"^\s*(\w+)\s*:\s*(.*?)\s*$", part, re.M)
            for part in re.split(r"^\s*\[(?:config|test)\]", text, flags=re.M)[1:]]


def mismatch(want: Values, got: np.ndarray) -> str | None:
    got, data = got.view(want.data.dtype).reshape(want.data.shape)[:, :want.lanes], want.data[:, :want.lanes]
    same = (got == data) | (got != got) & (data != data)
    if want.tolerance:
        unit = np.abs(np.spacing(data)) if want.in_ulps else 1
        same |= np.abs(got.astype("f8") - data.astype("f8")) <= want.tolerance * unit
    at = int(np.argmin(same))
    return None if same.all() else f"arg {want.position}[{at}] is {got.flat[at]}, not {data.flat[at]}"


def run_test(code_object: Path, ir: str, test: Section) -> None:
    keys = dict(test)
    inputs, outputs = ([parse_values(text) for key, text in test if key == kind] for kind in ("arg_in", "arg_out"))
    signature = re.split(r"%\d+, ", re.search(rf"amdgpu_kernel void @{keys['kernel_name']}\((.*)", ir)[1])
    args: dict[int, Arg] = {v.position: np.zeros(v.data.size, v.data.dtype) for v in outputs}
    for v in inputs:
        args[v.position] = (f"bytes:{v.data.tobytes().hex()}" if not v.is_buffer
                            else f"local:{v.data.nbytes}" if "addrspace(3)" in signature[v.position]
                            else v.data.ravel())

    def size(key: str, default: str) -> str:
        return ",".join(keys.get(key, default).split()[:int(keys.get("dimensions", 1))])

    buffers, _ = tools.launch(code_object, keys["kernel_name"], [args[i] for i in sorted(args)],
                              "--grid", size("global_size", "1 1 1"), "--block", size("local_size", "1 1 1"),
                              "--offset", size("global_offset", "0 0 0"))
    for want in outputs:
        if wrong := mismatch(want, buffers[want.position]):
            raise Failed(wrong)


def run_file(path: Path, mcpu: str, level: str) -> Iterator[tuple[str, str | None]]:
    source = path.read_text(errors="replace")
    config, *tests = sections(source.split("!*/")[0]) or [[]]
    keys = dict(config)
    if "program_source_file" in keys:
        source = path.with_name(keys["program_source_file"]).read_text()
    flags = keys.get("build_options", "").split() + ["-cl-std=CL2.0"] * (keys.get("clc_version_min") == "20")
    named = {f"{path.stem}:{i}": config + test for i, test in enumerate(tests) if f"{path.stem}:{i}" not in EXCLUDED}
    if not named:
        return
    try:
        ir = clang(source, sorted({dict(test)["kernel_name"] for test in named.values()}), mcpu, f"-O{level}", *flags)
        tools.llc_compile(ir, mcpu)
    except Failed:
        print(f"{mcpu} {path.stem} skipped: LLVM itself refuses it for this target")
        return
    if re.search(r"^declare .*@(?!llvm\.)", ir.read_text(), re.M):
        print(f"{mcpu} {path.stem} skipped: it needs a built-in that libclc lacks")
        return
    try:
        code_object = tools.wavelift_compile(ir, mcpu)
    except Failed as error:
        yield from ((name, str(error)) for name in named)
        return
    for name, test in named.items():
        try:
            run_test(code_object, ir.read_text(), test)
            yield name, None
        except Failed as error:
            yield name, str(error)


def run_folder(folder: Path, only: list[str], mcpu: str, level: str) -> Iterator[tuple[str, str | None]]:
    """Each test's name, with what went wrong or None."""
    np.seterr(all="ignore")
    for path in sorted(folder.rglob("*")):
        if (path.suffix in (".cl", ".program_test") and path.stem not in EXCLUDED
                and (not only or any(map(path.match, only)))):
            yield from run_file(path, mcpu, level)
