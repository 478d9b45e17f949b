"""What the plug-ins share."""

import warnings

from ._code import Code, compile
from .errors import FallbackWarning, LimitError, UnsupportedError


def fall_back(reason: str) -> None:
    warnings.warn(f"Wavelift leaves a kernel to LLVM: {reason}", FallbackWarning, stacklevel=2)


def try_compile(ir: str, target: str) -> Code | None:
    """Compiles LLVM IR, or warns and returns None if it is beyond Wavelift. Any other error is raised.

    The object has source lines if the IR has them, as it would with LLVM.
    """
    try:
        return compile(ir, target, language="ll", debug_info="!DILocation(" in ir)
    except (UnsupportedError, LimitError) as error:
        # Without its line, so that Python shows one warning for all the variants that an autotuner tries.
        fall_back(error.message)
        return None
