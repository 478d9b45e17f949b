"""A kernel that calls each of LLVM's intrinsics, made from LLVM's own definitions."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from typing import Any

from process import output

INCLUDE = "/usr/include/llvm-22"
SCALARS = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double", "MetadataVT": "metadata"}
FLOATS = ["float", "half", "double"]
CHOICES = {"iAny": ["i32", "i64"], "fAny": FLOATS, "vAny": ["<4 x i32>"], "pAny": ["ptr addrspace(1)"], "Any": ["i32"]}


def vectors(*texts: str) -> list[list[str]]:
    return [[re.sub(r"^(\d+)x(\w+)", r"<\1 x \2>", ty) for ty in text.split()] for text in texts]


# The overloaded types, where those of CHOICES make no valid call. The first pattern that matches counts.
OVERLOADS = {
    "amdgcn.wmma.f32.*8": vectors("8xfloat 2xi32"),
    "amdgcn.wmma.f32.*.f16": vectors("8xfloat 16xhalf", "8xfloat 8xhalf"),
    "amdgcn.wmma.f32.*.bf16": vectors("8xfloat 16xi16", "8xfloat 8xi16"),
    "amdgcn.wmma.f16.*": vectors("16xhalf 16xhalf", "8xhalf 8xhalf"),
    "amdgcn.wmma.bf16.*": vectors("16xi16 16xi16", "8xi16 8xi16"),
    "amdgcn.wmma.i32.*": vectors("8xi32 4xi32", "8xi32 2xi32", "8xi32 i32"),
    "amdgcn.swmmac.f32.*8": vectors("8xfloat 2xi32 4xi32 i16"),
    "amdgcn.swmmac.f32.*.f16": vectors("8xfloat 8xhalf 16xhalf i16"),
    "amdgcn.swmmac.f32.*.bf16": vectors("8xfloat 8xi16 16xi16 i16"),
    "amdgcn.swmmac.f16.*": vectors("8xhalf 8xhalf 16xhalf i16"),
    "amdgcn.swmmac.bf16.*": vectors("8xi16 8xi16 16xi16 i16"),
    "amdgcn.swmmac.*x32.iu4": vectors("8xi32 i32 2xi32 i16"),
    "amdgcn.swmmac.i32.*": vectors("8xi32 2xi32 4xi32 i16", "8xi32 2xi32 4xi32 i32"),
    "amdgcn.mfma.scale.*": vectors("8xi32 8xi32"),
    "amdgcn.*.tr6.b96": vectors("3xi32"),
    "amdgcn.*.tr16.b64": vectors("4xi16"),
    "amdgcn.*.tr*.b64": vectors("2xi32"),
    "amdgcn.*.tr*.b128": vectors("8xi16"),
    "amdgcn.make.buffer.rsrc": [["ptr addrspace(8)", "ptr addrspace(1)"]],
    "amdgcn.addrspacecast.nonnull": [["ptr", "ptr addrspace(3)"]],
    "amdgcn.ds.append": [["ptr addrspace(3)"]],
    "amdgcn.ds.consume": [["ptr addrspace(3)"]],
    "amdgcn.flat.atomic.*": [["float", "ptr", "float"]],
    "amdgcn.global.atomic.f*": [["float", "ptr addrspace(1)", "float"]],
    "amdgcn.wave.reduce.f*": vectors("float"),
    "amdgcn.wave.reduce.*": vectors("i32", "i64"),
    "amdgcn.bitop3": vectors("i32", "i16"),
    "amdgcn.class": vectors(*FLOATS),
    "amdgcn.frexp.exp": vectors("i32 float", "i16 half", "i32 double"),
    "amdgcn.[su]bfe": vectors("i32"),
    "amdgcn.sffbh": vectors("i32"),
    "amdgcn.mov.dpp*": vectors("i32"),
    "amdgcn.*.format": vectors("4xfloat"),
    "amdgcn.*.tbuffer.*": vectors("4xfloat"),
    "ldexp": vectors("float i32", "half i32", "double i32"),
    "frexp": vectors("float i32", "half i32", "double i32"),
    "convert.*.fp16": vectors("float", "double"),
    "amdgcn.div.[fs][mc]a*": vectors("float", "double"),
    "powi": vectors("float i32"),
    "fptrunc.round": vectors("half float"),
    "ptrmask": [["ptr addrspace(1)", "i64"]],
    "stack*": [["ptr addrspace(5)"]],
    "vector.reduce.f*": vectors("4xfloat"),
    "vector.extract": vectors("2xi32 4xi32"),
    "vector.insert": vectors("4xi32 2xi32"),
    "vector.partial.reduce.add": vectors("2xi32 8xi32"),
    "vector.partial.reduce.fadd": vectors("2xfloat 4xfloat"),
    **{f"vector.*interleave{count}": vectors(f"{2 * count}xi32") for count in range(2, 9)},
    "get.active.lane.mask": vectors("4xi1 i32"),
    "experimental.cttz.elts": vectors("i32 4xi1"),
    "experimental.constrained.fpext": vectors("double float"),
    "experimental.constrained.fptrunc": vectors("float double"),
}
# The constant arguments, where zeros are invalid or would test little.
IMMEDIATES = {
    "amdgcn.bitop3": [[0xca], [0x96], [0x1b]],
    "amdgcn.mov.dpp8": [[0o12345670]],
    "amdgcn.div.scale": [[0], [1]],
    "amdgcn.s.setreg": [[2049]],
    "amdgcn.icmp": [[34]],
    "amdgcn.fcmp": [[4]],
    "amdgcn.s.barrier.*": [[-1]],
    "amdgcn.s.get.barrier.state": [[-1]],
    "amdgcn.*.lds": [[4, 0, 0]],
    "*.fix*": [[0], [5], [31]],
    "is.fpclass": [[0x2a3]],
    "vector.extract": [[2]],
    "vector.insert": [[2]],
    "vector.splice.*": [[1]],
}


def setting(table: dict[str, list[Any]], name: str) -> list[Any] | None:
    return next((value for pattern, value in table.items() if fnmatch(name, pattern)), None)


@dataclass
class Call:
    """One call of an intrinsic. An argument has a constant, or else None."""

    name: str
    results: list[str]
    args: list[tuple[str, str | None]]
    is_pure: bool

    def variables(self) -> list[str]:
        return [ty for ty, constant in self.args if constant is None]

    def computes(self) -> bool:
        """Whether it makes numbers from numbers alone."""
        types = self.results + self.variables()
        return self.is_pure and bool(self.results) and bool(self.variables()) and not any("ptr" in ty for ty in types)

    def kernel(self) -> str:
        """It takes a buffer for each result and variable argument. If it computes, each lane has its own part."""
        lines = ["%id = call i32 @llvm.amdgcn.workitem.id.x()" if self.computes() else "%id = add i32 0, 0"]
        count = len(self.results) + len(self.variables())
        lines += [f"%at{i} = getelementptr [32 x i32], ptr addrspace(1) %p{i}, i32 %id" for i in range(count)]
        args, buffer = [], len(self.results)
        for ty, constant in self.args:
            if constant is None:
                lines += [f"%x{buffer} = load {stored(ty)}, ptr addrspace(1) %at{buffer}"]
                lines += [f"%b{buffer} = trunc {stored(ty)} %x{buffer} to {ty}"] * (stored(ty) != ty)
                constant, buffer = f"%{'b' if stored(ty) != ty else 'x'}{buffer}", buffer + 1
            args.append(f"{ty} {constant}")
        result = f"{{{', '.join(self.results)}}}" if len(self.results) > 1 else "".join(self.results) or "void"
        lines += [f"{'%y = ' if self.results else ''}call {result} @llvm.{self.name}({', '.join(args)})"]
        for i, ty in enumerate(self.results):
            value = f"%y{i}" if len(self.results) > 1 else "%y"
            lines += [f"%y{i} = extractvalue {result} %y, {i}"] * (len(self.results) > 1)
            if stored(ty) != ty:
                lines, value = [*lines, f"%w{i} = zext {ty} {value} to {stored(ty)}"], f"%w{i}"
            lines += [f"store {stored(ty)} {value}, ptr addrspace(1) %at{i}"]
        params = ", ".join(f"ptr addrspace(1) %p{i}" for i in range(count))
        body = "\n".join(lines)
        header = 'target triple = "amdgcn-amd-amdhsa"\n'
        if self.name == "va_start":
            # A kernel cannot take variable arguments.
            header += f"define void @f({params}, ...) {{\n{body}\nret void\n}}\n"
            body = f"call void (ptr addrspace(1), ...) @f({params}, i32 1)"
        return f"{header}define amdgpu_kernel void @k({params}) {{\n{body}\nret void\n}}\n"


def stored(ty: str) -> str:
    return re.sub(r"\bi1\b", "i8", ty)


def shape(ty: str) -> tuple[int, str]:
    found = re.fullmatch(r"<(\d+) x (.*)>", ty)
    return (int(found[1]), found[2]) if found else (1, ty)


def vector(lanes: int, lane: str) -> str:
    return f"<{lanes} x {lane}>" if lanes > 1 else lane


def spell(record: dict[str, Any], overloads: list[str], unused: Iterator[str]) -> str:
    """A type of a definition. `unused` gives those of the overloads that no earlier type has taken."""
    classes, name = record["!superclasses"], record["VT"]["def"]
    if record["isAny"]:
        return next(unused, "i32")
    if "LLVMMatchType" in classes:
        lanes, lane = shape(overloads[min(record["Number"], len(overloads) - 1)])
        if "LLVMVectorOfAnyPointersToElt" in classes:
            return vector(lanes, "ptr addrspace(1)")
        if "LLVMOneNthElementsVectorType" in classes:
            return vector(lanes // record["Sig"][-1], lane)
        if "LLVMScalarOrSameVectorWidth" in classes:
            return vector(lanes, "i1" if record["Sig"][-1] == 1 else "i32")
        return lane if "LLVMVectorElementType" in classes else vector(lanes, lane)
    if "LLVMQualPointerType" in classes:
        return f"ptr addrspace({record['Sig'][1] if len(record['Sig']) > 1 else 0})"
    found = re.fullmatch(r"v(\d+)(\w+)", name)
    return vector(int(found[1]), SCALARS.get(found[2], found[2])) if found else SCALARS.get(name, name)


def metadata(name: str, count: int) -> list[str]:
    if name.endswith("_register"):
        return ['!{!"exec_lo"}']
    first = '!"olt"' if "fcmp" in name else '!"round.towardzero"' if name == "fptrunc.round" else '!"round.tonearest"'
    if "constrained" in name:
        return [first, '!"fpexcept.ignore"'][-count:]
    return [first if "round" in name else "!{}"] * count


def calls() -> dict[str, list[Call]]:
    """The calls to try for each intrinsic that is AMDGPU's or every target's, by its name without `llvm.`."""
    records = json.loads(output("llvm-tblgen-22", "--dump-json", f"-I{INCLUDE}", f"{INCLUDE}/llvm/IR/Intrinsics.td"))
    found: dict[str, list[Call]] = {}
    for key in records["!instanceof"]["Intrinsic"]:
        record = records[key]
        if record["TargetPrefix"] not in ("", "amdgcn"):
            continue
        name = record["LLVMName"].removeprefix("llvm.") or key.removeprefix("int_").replace("_", ".")
        results, params, properties = (
            [records[it["def"]] for it in record[field]] for field in ("RetTypes", "ParamTypes", "IntrProperties"))
        params = [it for it in params if it["VT"]["def"] != "isVoid"]
        fixed = [it["ArgNo"] - 1 for it in properties if "ImmArg" in it["!superclasses"]]
        traits = {it["!name"] for it in properties}
        is_pure = "IntrNoMem" in traits and "IntrHasSideEffects" not in traits and "buffer" not in name
        kinds = [CHOICES[it["VT"]["def"]] for it in results + params if it["isAny"] and it["VT"]["def"] in CHOICES]
        choices = [[kind[min(i, len(kind) - 1)] for kind in kinds] for i in range(max(map(len, kinds), default=1))]
        found[name] = []
        for overloads in setting(OVERLOADS, name) or choices:
            unused = iter(overloads)
            types = [spell(it, overloads or ["i32"], unused) for it in results + params]
            for numbers in setting(IMMEDIATES, name) or [[]]:
                constants = dict(zip(sorted(fixed), map(str, numbers + [0] * len(fixed)), strict=False))
                notes = [i for i, ty in enumerate(types[len(results):]) if ty == "metadata"]
                constants |= zip(notes, metadata(name, len(notes)), strict=False)
                args = [(ty, constants.get(i)) for i, ty in enumerate(types[len(results):])]
                found[name].append(Call(name, types[:len(results)], args, is_pure))
    return found
