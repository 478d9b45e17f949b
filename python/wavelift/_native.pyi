from collections.abc import Sequence
from typing import Any

VERSION: str

class Failure(Exception): ...

class Library: ...

def library(source: bytes, file: str | None, language: str | None) -> Library: ...
def compile(
    source: bytes,
    file: str | None,
    language: str | None,
    target: str | None,
    wave64: bool,
    kernels: Sequence[str],
    libraries: Sequence[Library],
    jobs: int,
    constants: Sequence[tuple[str, str]],
    robust_buffer_access: bool,
    debug_info: bool,
) -> bytes: ...
def assemble(source: bytes, target: str | None, wave64: bool) -> bytes: ...
def disassemble(code: bytes, encodings: bool) -> str: ...
def describe(code: bytes) -> tuple[str, list[dict[str, Any]]]: ...
def targets() -> list[str]: ...
def run(
    code: bytes,
    launch: tuple[str, Sequence[int], Sequence[int], int, int | None, bool, int | None, int | None],
    args: Sequence[bytes | bytearray | int],
    device: int | None,
) -> tuple[tuple[tuple[int | None, int | None, int | None, float | None], list[str]], list[bytes]]: ...
def main(args: Sequence[str], binary: str) -> int: ...
