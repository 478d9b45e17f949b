"""Exceptions and warnings."""

import bisect
import linecache
import re

from ._native import Failure


class Error(Exception):
    """The base of Wavelift's exceptions. An attribute that is not known is None.

    Attributes:
        message: What is wrong, without the place.
        file: The source's path.
        line, column: The place in source text. Both start at 1, and columns count characters.
        position: The same place, or one in a binary source, in bytes from the start.
        kernel: The kernel that could not be compiled.
        source_lines: The file, line and column of the code that the source was made from, if it says, and then those of
            the calls that this was inlined at.
        others: The further errors of the same call.
    """

    message: str = ""
    file: str | None = None
    line: int | None = None
    column: int | None = None
    position: int | None = None
    kernel: str | None = None
    source_lines: tuple[tuple[str, int, int], ...] = ()
    others: tuple["Error", ...] = ()

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part is not None)
        byte = f"at byte {self.position}" if self.line is None and self.position is not None else ""
        parts = [": ".join(filter(None, (place, byte, self.message)))]
        for file, line, column in self.source_lines:
            parts.append(f"   from {file}:{line}:{column}\n        {linecache.getline(file, line).strip()}".rstrip())
        return "\n".join([*parts, *map(str, self.others)])


class InvalidError(Error):
    """The input is malformed or breaks a rule of its language. No compiler would take it."""


class UnsupportedError(Error):
    """The input may be valid, but needs something that Wavelift or the target lacks."""


class LimitError(Error):
    """The input is over a limit of Wavelift or of the target."""


class InternalError(Error):
    """A fault in Wavelift itself. Please report it."""


class LaunchError(Error):
    """The launch does not suit the kernel: its name, sizes or arguments."""


class FaultError(Error):
    """The emulator stopped at something that is wrong on a GPU, such as an access outside an array."""


class DeviceError(Error):
    """HIP or the device is missing, or a call of HIP failed."""


class EmulatorWarning(RuntimeWarning):
    """The emulator saw a race, or a hazard that LLVM does not pad either."""


class FallbackWarning(RuntimeWarning):
    """A plug-in left a kernel to LLVM."""


def _exception(failure: Failure, source: bytes = b"", file: str | None = None) -> Error:
    """The exception for what the native module reported about a source."""
    is_text = b"\0" not in source[:20]  # The headers of the binary formats all hold a zero.
    first = 3 if source.startswith(b"\xef\xbb\xbf") else 0
    line_starts = [first, *(end.end() for end in re.finditer(rb"\r\n?|\n", source))]
    errors: list[Error] = []
    for fields in failure.args[0]:
        error = globals()[fields["class"]](fields["message"])
        error.file, error.position, error.kernel = file, fields["position"], fields["kernel"]
        error.source_lines = tuple(fields["source_lines"])
        if is_text and error.position is not None:
            error.line = max(1, bisect.bisect(line_starts, error.position))
            error.column = 1 + len(source[line_starts[error.line - 1] : error.position].decode(errors="ignore"))
        errors.append(error)
    errors[0].others = tuple(errors[1:])
    return errors[0]
