"""A small, fast compiler back end for AMD GPUs.

    code = wavelift.compile(Path("saxpy.ll"), "gfx1100")
    code.run("saxpy", 64, 64, np.float32(2), x, y, np.uint32(64))

`wavelift.triton.enable()` and `wavelift.tinygrad.enable()` make those frameworks compile through Wavelift.
"""

import importlib
from types import ModuleType

from . import _native
from ._code import (
    Argument,
    Code,
    Constant,
    Kernel,
    Library,
    Local,
    Report,
    assemble,
    compile,
    disassemble,
    load,
    targets,
)
from .errors import (
    DeviceError,
    EmulatorWarning,
    Error,
    FallbackWarning,
    FaultError,
    InternalError,
    InvalidError,
    LaunchError,
    LimitError,
    UnsupportedError,
)

__version__ = _native.VERSION
__all__ = [
    "Argument",
    "Code",
    "Constant",
    "DeviceError",
    "EmulatorWarning",
    "Error",
    "FallbackWarning",
    "FaultError",
    "InternalError",
    "InvalidError",
    "Kernel",
    "LaunchError",
    "Library",
    "LimitError",
    "Local",
    "Report",
    "UnsupportedError",
    "assemble",
    "compile",
    "disassemble",
    "load",
    "targets",
]


def __getattr__(name: str) -> ModuleType:
    """Imports a plug-in, and so its framework, only when it is asked for."""
    if name in ("tinygrad", "triton"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
