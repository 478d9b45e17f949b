"""Makes Triton's AMD back end compile through Wavelift.

Call `enable()`, or run `python -m wavelift.triton SCRIPT [ARG...]` or `python -m wavelift.triton -m MODULE [ARG...]`.
"""

import hashlib
import os
import re
import runpy
import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from typing import Any

import triton

from . import _native
from ._plugin import fall_back, try_compile

__all__ = ["disable", "enable"]

_Metadata = dict[str, Any]
_Stage = Callable[[Any, _Metadata], Any]
_Handler = Callable[["_Stages", Any], None]

_lowering: ContextVar["_Stages | None"] = ContextVar("lowering", default=None)
"""The compile whose `llir` stage is running. Triton compiles on several threads."""


def enable() -> None:
    """From now on, Triton compiles for AMD GPUs through Wavelift. A hook that is already set keeps being called.

    A kernel that Wavelift does not support goes to LLVM with a `FallbackWarning`. Any other error is raised.

    Raises:
        RuntimeError: This version of Triton lacks a hook.
    """
    _require(hasattr(getattr(triton, "knobs", None), "runtime"), "it has no `knobs.runtime`")
    from triton.backends.amd import compiler as amd

    hook, runtime = "add_stages_inspection_hook", triton.knobs.runtime
    _require(_mentions(amd.HIPBackend.add_stages, hook), f"its AMD back end does not call `{hook}`")
    _require(_mentions(triton.compile, hook), f"its cache does not ask `{hook}` for a key")
    _require(hasattr(amd.llvm, "optimize_module"), "it has no `llvm.optimize_module`")
    _intercept(amd.llvm, "optimize_module", _Stages.put_off)
    # MLIR's clean-ups of the lowered code take a tenth of a compile, and Wavelift's own passes do the same.
    # Only the first is worth its time: it shrinks the input of all that follows.
    _intercept(amd.passes.common, "add_canonicalizer", _Stages.first_only)
    _intercept(amd.passes.common, "add_cse", _Stages.drop)
    _intercept(amd.passes.common, "add_symbol_dce", _Stages.drop)
    # This one seldom has work, but MLIR verifies the module after every pass, and here the module is at its largest.
    if hasattr(amd.amd.passes.ttgpuir, "add_warp_specialize_to_llvm"):
        _intercept(amd.amd.passes.ttgpuir, "add_warp_specialize_to_llvm", _Stages.if_specialized)
    if not isinstance(runtime.add_stages_inspection_hook, _Hook):
        runtime.add_stages_inspection_hook = _Hook(runtime.add_stages_inspection_hook)


def disable() -> None:
    """From now on, Triton compiles with its own LLVM again."""
    runtime = triton.knobs.runtime
    if isinstance(runtime.add_stages_inspection_hook, _Hook):
        runtime.add_stages_inspection_hook = runtime.add_stages_inspection_hook.previous


def _mentions(function: Any, name: str) -> bool:
    return name in function.__code__.co_names


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise RuntimeError(f"Wavelift cannot plug into Triton {triton.__version__}: {otherwise}. Use Triton 3.8 or 3.9")


def _intercept(owner: Any, name: str, handle: _Handler) -> None:
    """Within our `llir` stage, calls of this function of Triton's go to `handle`. Other calls are made as before."""
    function = getattr(owner, name)
    if getattr(function, "func", None) is not _intercepted:
        setattr(owner, name, partial(_intercepted, function, handle))


def _intercepted(function: Callable[..., None], handle: _Handler, *args: Any, **options: Any) -> None:
    call = partial(function, *args, **options)
    if stages := _lowering.get():
        handle(stages, call)
    else:
        call()


@cache
def _fingerprint() -> str:
    """Tells builds apart, which the version does not: every install from git between two releases has the same."""
    return hashlib.sha256(Path(_native.__file__).read_bytes() + Path(__file__).read_bytes()).hexdigest()


class _Hook:
    """Triton calls this with no arguments for two cache keys, and with a compile's stages to have them changed."""

    def __init__(self, previous: Callable[..., Any] | None) -> None:
        self.previous = previous
        self.key = f"wavelift-{_fingerprint()}"

    def __call__(self, *args: Any) -> tuple[str, str] | None:
        if not args:
            on_disk, in_memory = self.previous() if self.previous else ("", "")
            return f"{on_disk}{self.key}", f"{in_memory}{self.key}"
        backend, stages, options = args[:3]
        if backend.target.backend == "hip":
            _require(list(stages)[-3:] == ["llir", "amdgcn", "hsaco"], f"its stages are {', '.join(stages)}")
            ours = _Stages(dict(stages), options)
            stages.update(llir=ours.llir, amdgcn=ours.amdgcn, hsaco=ours.hsaco)
        if self.previous:
            self.previous(*args)
        return None


class _Stages:
    """The last three stages of one compile. The user may override the text that passes from one to the next."""

    def __init__(self, theirs: dict[str, _Stage], options: Any) -> None:
        self.theirs, self.options = theirs, options
        self.skipped: list[Any] = []
        self.called: set[Any] = set()
        self.module: Any = None
        self.ir: str | None = None
        self.assembly: str | None = None
        self.binary = b""

    def llir(self, module: Any, metadata: _Metadata) -> str:
        self.module, token = module, _lowering.set(self)
        try:
            ir: str = self.theirs["llir"](module, metadata)
        finally:
            _lowering.reset(token)
        self.ir = ir
        return ir

    def put_off(self, call: Any) -> None:
        """Keeps the call for a kernel that goes to LLVM after all."""
        self.skipped.append(call)

    def first_only(self, call: Any) -> None:
        if call.func not in self.called:
            self.called.add(call.func)
            call()

    def if_specialized(self, call: Any) -> None:
        if "ttg.warp_specialize" in self.module.str_nodebug():
            call()

    def drop(self, call: Any) -> None:
        pass

    def amdgcn(self, ir: str, metadata: _Metadata) -> Any:
        if triton.knobs.compilation.enable_asan:
            fall_back("the address sanitiser is one of LLVM's passes")
        elif code := try_compile(_allow_fusion(ir) if self.options.enable_fp_fusion else ir, self.options.arch):
            (metadata["name"],), metadata["code_generator"] = code.kernels, "wavelift"
            self.assembly, self.binary = code.assembly(), bytes(code)
            if triton.knobs.amd.dump_amdgcn:
                print(self.assembly)
            return self.assembly
        metadata["code_generator"] = "llvm"
        return self.theirs["amdgcn"](self.optimised() if ir == self.ir and self.skipped else ir, metadata)

    def hsaco(self, assembly: str, metadata: _Metadata) -> Any:
        return self.binary if assembly == self.assembly else self.theirs["hsaco"](assembly, metadata)

    def optimised(self) -> str:
        """The IR after LLVM's optimiser, as Triton's code generator expects it."""
        for optimise in self.skipped:
            optimise()
        ir = str(self.skipped[-1].args[0])
        if self.options.arch.startswith(("gfx9", "gfx10", "gfx11")):
            return ir
        # From gfx12 two group ids share a register. Triton drops these inferred attributes, so that LLVM masks them.
        return re.sub(r' "amdgpu-no-workgroup-id-[xyz]"', "", ir)


def _allow_fusion(ir: str) -> str:
    """Triton marks operations as `contract` only inside its own code generator.

    AMD's device libraries are left as they are: their exact sums must not be fused.
    """
    functions = ir.split("\ndefine ")
    for index, text in enumerate(functions[1:], 1):
        if not text.startswith("@__oc", text.find("@")):
            functions[index] = re.sub(r" = (fadd|fsub|fmul) ", r" = \1 contract ", text)
    return "\ndefine ".join(functions)


def _main(args: list[str]) -> None:
    is_module = args[:1] == ["-m"]
    sys.argv = args[is_module:]
    if not sys.argv or sys.argv[0].startswith("-"):
        sys.exit("usage: python -m wavelift.triton (SCRIPT | -m MODULE) [ARG...]")
    enable()
    if is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    # Through the module's real name, so that the script's own `enable` or `disable` sees the same state.
    from wavelift.triton import _main as main

    main(sys.argv[1:])
