"""Code objects: making, reading and running them."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from types import MappingProxyType, ModuleType
from typing import NamedTuple, SupportsIndex

from . import _native
from .errors import EmulatorWarning, _exception

Source = str | bytes | bytearray | memoryview | os.PathLike[str]
Shape = SupportsIndex | Sequence[SupportsIndex]


@dataclass(frozen=True)
class Argument:
    """An argument that the caller gives to a kernel."""

    name: str
    """Empty if it has none."""
    kind: str
    """As in the metadata: `by_value`, `global_buffer`, `dynamic_shared_pointer` and so on."""
    offset: int
    """Bytes from the start of the kernarg segment."""
    size: int
    """In bytes."""
    binding: tuple[int, int] | None = None
    """For a shader's buffer, its descriptor set and its binding."""
    size_of: tuple[int, int] | None = None
    """For the size in bytes of such a buffer, the same two numbers."""


@dataclass(frozen=True)
class Constant:
    """A specialisation constant of SPIR-V or an override of WGSL, with the value that the code has built in."""

    id: int | None
    name: str
    """Empty if it has none."""
    type_name: str
    """Such as `bool`, `u32` or `f16`."""
    value: bool | int | float


def _constant(id: int | None, name: str, type_name: str, value: str) -> Constant:
    if type_name == "bool":
        return Constant(id, name, type_name, value == "true")
    return Constant(id, name, type_name, int(value) if type_name.startswith(("i", "u")) else float(value))


@dataclass(frozen=True, repr=False)
class Kernel:
    """A kernel's arguments and the resources that it takes. Sizes are in bytes."""

    name: str
    arguments: tuple[Argument, ...]
    """Without the hidden ones, which the runtime fills in."""
    sgprs: int
    vgprs: int
    """With the AGPRs."""
    agprs: int
    sgpr_spills: int
    vgpr_spills: int
    lds_size: int
    """For each work-group, without dynamic LDS."""
    scratch_size: int
    """For each work-item."""
    has_dynamic_stack: bool
    """Recursion or `alloca` may take more than `scratch_size`, so the launch must add to it."""
    wave_size: int
    max_group_size: int
    required_group_size: tuple[int, int, int] | None
    """The only block that it may be launched with."""
    occupancy: int
    """The waves that each SIMD can hold, given the registers and `lds_size`."""
    constants: tuple[Constant, ...]
    """Those of its shader that can be set."""

    def __repr__(self) -> str:
        arguments = ", ".join(argument.name or argument.kind for argument in self.arguments)
        stack = " and a dynamic stack" if self.has_dynamic_stack else ""
        return (
            f"<Kernel {self.name}({arguments}): {self.sgprs} SGPRs, {self.vgprs} VGPRs, {self.lds_size} bytes of LDS, "
            f"{self.scratch_size} bytes of scratch{stack}, occupancy {self.occupancy}>"
        )


@dataclass(frozen=True)
class Local:
    """An argument of `Code.run`: a pointer to `size` bytes of LDS in each work-group."""

    size: int


class Report(NamedTuple):
    """What a run measured: the counts on the emulator, the time on a device. The rest is None."""

    instructions: int | None
    """The wave instructions executed, other than waits, nops and hints."""
    cycles: int | None
    """The sum of all waves' cycles in a simple model, which serves to compare code, not to predict time."""
    waves: int | None
    seconds: float | None
    """The kernel's own time, without loading and copying."""


class Code:
    """A code object, from `compile`, `assemble` or `load`. `bytes(code)` is what `hipModuleLoadData` takes."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    @cached_property
    def _contents(self) -> tuple[str, Mapping[str, Kernel]]:
        try:
            target, kernels = _native.describe(self._data)
        except _native.Failure as failure:
            raise _exception(failure) from None
        for fields in kernels:
            fields["arguments"] = tuple(Argument(**argument) for argument in fields["arguments"])
            fields["constants"] = tuple(_constant(**constant) for constant in fields["constants"])
        return target, MappingProxyType({fields["name"]: Kernel(**fields) for fields in kernels})

    @property
    def target(self) -> str:
        """The GPU that it is for, such as `gfx1100` or `gfx90a:xnack-`."""
        return self._contents[0]

    @property
    def kernels(self) -> Mapping[str, Kernel]:
        """The kernels, by name."""
        return self._contents[1]

    def assembly(self, *, encodings: bool = False) -> str:
        """The whole object as text that `assemble` takes back. `encodings` adds each instruction's bytes."""
        try:
            return _native.disassemble(self._data, encodings)
        except _native.Failure as failure:
            raise _exception(failure) from None

    def run(
        self,
        kernel: str,
        grid: Shape,
        block: Shape,
        *args: object,
        device: int | None = None,
        lds: int = 0,
        stack: int | None = None,
        cooperative: bool = False,
        seed: int | None = None,
        step_limit: int | None = None,
    ) -> Report:
        """Runs a kernel on the emulator or a GPU. Arrays change in place, and only if the run succeeds.

        Args:
            kernel: Its name.
            grid: The work-items in all, along one to three axes.
            block: The work-items in each work-group.
            args: For a pointer, a C-contiguous array or None. For a value, a NumPy scalar or `bytes`. For a pointer
                to LDS, a `Local`.
            device: The index of a GPU to launch on, through HIP. There, nothing keeps a kernel within its arrays.
            lds: Bytes of dynamic LDS for each work-group.
            stack: Bytes that each work-item gets beyond `scratch_size`, if the kernel `has_dynamic_stack`. The default
                is 16 KiB.
            cooperative: Keep all work-groups resident together.
            seed: On the emulator, shuffle the order of work-groups and waves.
            step_limit: On the emulator, stop after this many instructions in which no work-group has ended.

        Raises:
            LaunchError: The name, the sizes or the arguments do not suit the kernel.
            FaultError: The kernel did something that is wrong on a GPU.
            DeviceError: HIP or the device is missing, or a call of HIP failed.
        """
        binding = _binding()
        values, arrays = binding.pack(args, self._contents[1].get(kernel))
        launch = (kernel, binding.axes(grid), binding.axes(block), lds, stack, cooperative, seed, step_limit)
        try:
            (figures, findings), results = _native.run(self._data, launch, values, device)
        except _native.Failure as failure:
            raise _exception(failure) from None
        for finding in findings:
            warnings.warn(finding, EmulatorWarning, stacklevel=2)
        binding.write_back(arrays, values, results)
        return Report(*figures)

    def __bytes__(self) -> bytes:
        return self._data

    def __eq__(self, other: object) -> bool:
        return self._data == other._data if isinstance(other, Code) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._data)

    def __reduce__(self) -> tuple[type["Code"], tuple[bytes]]:
        return Code, (self._data,)

    def __repr__(self) -> str:
        return f"<Code for {self.target}, {len(self._data)} bytes: {', '.join(self.kernels) or 'no kernels'}>"


@cache
def _binding() -> ModuleType:
    """Imported late, because NumPy takes far longer to import than a kernel does to compile."""
    from . import _arguments

    return _arguments


def _read(source: Source) -> tuple[bytes, str | None]:
    """A source's bytes, and its file if it has one."""
    if isinstance(source, str):
        return source.encode(), None
    if isinstance(source, (bytes, bytearray, memoryview)):
        return bytes(source), None
    if isinstance(source, os.PathLike):
        return Path(source).read_bytes(), os.fsencode(source).decode(errors="replace")
    raise TypeError(f"expected text, bytes or a Path, not {type(source).__name__}")


class Library:
    """Functions and variables for `compile` to link with. It is read once, and gives only what kernels use."""

    def __init__(self, source: Source, *, language: str | None = None) -> None:
        data, file = _read(source)
        try:
            self._native = _native.library(data, file, language)
        except _native.Failure as failure:
            raise _exception(failure, data, file) from None


def compile(
    source: Source,
    target: str | None = None,
    *,
    language: str | None = None,
    kernels: Sequence[str] = (),
    link: Sequence[Library] = (),
    wave64: bool = False,
    jobs: int = 1,
    constants: Mapping[int, float] | Mapping[str, float] | Mapping[int | str, float] = MappingProxyType({}),
    robust_buffer_access: bool = True,
    debug_info: bool = False,
) -> Code:
    """Compiles kernels to a code object, without holding the GIL.

    Args:
        source: Text, bytes or a `Path`. A string is never taken for a file's name.
        target: The GPU, such as `gfx1100` or `gfx90a:xnack-`. By default, the one that the source names.
        language: `wir`, `ll`, `bc`, `wgsl` or `spv`. By default, what the extension or the source's first word says.
        kernels: Compile only these.
        link: Where to find what the source uses and does not define.
        wave64: Use waves of 64 lanes on a GPU that also has waves of 32.
        jobs: The most threads for the kernels of this source.
        constants: Values for a shader's specialisation constants or overrides, by id or by name.
        robust_buffer_access: In SPIR-V, a load outside a buffer gives zero and a store there does nothing.
        debug_info: Keep source lines in the object, as `-g` does, for faults and profilers to name.

    Raises:
        Error: `InvalidError`, `UnsupportedError`, `LimitError` or `InternalError`, with the place in the source.
    """
    data, file = _read(source)
    if not all(isinstance(library, Library) for library in link):
        raise TypeError("`link` takes a list of `wavelift.Library`")
    libraries = [library._native for library in link]
    shader = [(str(key), str(value).lower()) for key, value in constants.items()], robust_buffer_access
    try:
        return Code(
            _native.compile(data, file, language, target, wave64, kernels, libraries, jobs, *shader, debug_info)
        )
    except _native.Failure as failure:
        error = _exception(failure, data, file)
    if isinstance(source, str) and os.path.isfile(source):
        error.message += "; to compile the file of this name, pass a Path"
    raise error


def assemble(source: Source, target: str | None = None, *, wave64: bool = False) -> Code:
    """Assembles text in LLVM's syntax. Without a `target`, it must start with `.amdgcn_target`.

    `wave64` assumes waves of 64 lanes, outside kernels that state their own size. `.include` is an error.
    """
    data, file = _read(source)
    try:
        return Code(_native.assemble(data, target, wave64))
    except _native.Failure as failure:
        raise _exception(failure, data, file) from None


def load(source: bytes | bytearray | memoryview | os.PathLike[str]) -> Code:
    """Reads a linked code object, whichever compiler made it."""
    if isinstance(source, str):
        raise TypeError("expected bytes or a Path, not str")
    code = Code(_read(source)[0])
    code.kernels  # Refuses a malformed object now.
    return code


def disassemble(source: bytes | bytearray | memoryview | os.PathLike[str], *, encodings: bool = False) -> str:
    """Short for `load(source).assembly()`."""
    return load(source).assembly(encodings=encodings)


def targets() -> list[str]:
    """The GPUs that can be compiled for."""
    return _native.targets()
