"""Compiles a file through the C API: compile.py LIBRARY SOURCE TARGET OUT.hsaco"""

import ctypes
import sys
from pathlib import Path


class CompileError(Exception):
    """The source is malformed, or asks for what the target cannot do."""


class Compiler:
    def __init__(self, library: str) -> None:
        self.api = api = ctypes.CDLL(library)
        pointer, text, size = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t
        for function, result, arguments in (
            (api.wavelift_compiler_new, pointer, []),
            (api.wavelift_compiler_free, None, [pointer]),
            (api.wavelift_compile, pointer, [pointer, text, size, text, text]),
            (api.wavelift_result_error, text, [pointer]),
            (api.wavelift_result_bytes, pointer, [pointer, pointer]),
            (api.wavelift_result_free, None, [pointer]),
        ):
            function.restype, function.argtypes = result, arguments  # type: ignore[assignment]
        self.handle = api.wavelift_compiler_new()

    def compile(self, source: bytes, language: str, target: str) -> bytes:
        result = self.api.wavelift_compile(self.handle, source, len(source), language.encode(), target.encode())
        try:
            if error := self.api.wavelift_result_error(result):
                raise CompileError(error.decode())
            size = ctypes.c_size_t()
            start = self.api.wavelift_result_bytes(result, ctypes.byref(size))
            return ctypes.string_at(start, size.value)
        finally:
            self.api.wavelift_result_free(result)

    def close(self) -> None:
        self.api.wavelift_compiler_free(self.handle)


def main(library: str, source: str, target: str, output: str) -> None:
    compiler, path = Compiler(library), Path(source)
    try:
        Path(output).write_bytes(compiler.compile(path.read_bytes(), path.suffix[1:], target))
    except CompileError as error:
        sys.exit(f"{source}: {error}")
    finally:
        compiler.close()


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])
