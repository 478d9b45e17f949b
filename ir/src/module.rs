//! A module: kernels, the functions that they call, and their data.

use bitflags::bitflags;
use cranelift_entity::{PrimaryMap, entity_impl};
use smol_str::SmolStr;

use crate::eval::FloatMode;
use crate::{AddressSpace, Body, Op, Position, SlotData, SourceMap, Type};

/// A function of a module.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Func(u32);
entity_impl!(Func, "func");

/// A variable of a module.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Global(u32);
entity_impl!(Global, "global");

/// A piece of inline assembly.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Asm(u32);
entity_impl!(Asm, "asm");

/// The types of the results of a call through a pointer.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Returns(u32);
entity_impl!(Returns, "returns");

/// Functions and their data: what is compiled to one code object.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The kernels, and the functions that they call.
    pub functions: PrimaryMap<Func, Function>,
    /// The variables outside any function.
    pub globals: PrimaryMap<Global, GlobalData>,
    /// The inline assembly that instructions name.
    pub asms: PrimaryMap<Asm, AsmData>,
    /// What the calls through pointers give.
    pub returns: PrimaryMap<Returns, Vec<Type>>,
    /// The processor that the source names, if any.
    pub processor: Option<String>,
    /// The lanes in a wave that the source asks for, if it does.
    pub wave_size: Option<u32>,
    /// The code is right only for that processor and wave size, so it cannot be compiled for others.
    pub fixed_target: bool,
    /// Whether the source asks for XNACK to be on or off, if it does.
    pub xnack: Option<bool>,
    /// The same for SRAM ECC.
    pub sramecc: Option<bool>,
    /// The formats by which the runtime decodes OpenCL's `printf` buffer, each as `amdhsa.printf` has it.
    pub printf_formats: Vec<String>,
    /// The values that a shader's constants were given. They only inform the host.
    pub specializations: Vec<Specialization>,
    /// The code comes straight from a front end, so it is optimised even if it shows no sign of that.
    pub unoptimised: bool,
    /// The source lines that its positions stand for.
    #[doc(hidden)]
    pub source_map: SourceMap,
    /// Emptied bodies, kept for their allocations.
    spare_bodies: Vec<Body>,
}

impl Module {
    /// Empties the module and keeps its larger allocations.
    pub fn clear(&mut self) {
        for function in self.functions.values_mut().rev() {
            function.body.clear();
            self.spare_bodies.push(std::mem::take(&mut function.body));
        }
        self.functions.clear();
        self.globals.clear();
        self.asms.clear();
        self.returns.clear();
        self.printf_formats.clear();
        self.specializations.clear();
        (self.processor, self.wave_size, self.unoptimised) = (None, None, false);
        (self.xnack, self.sramecc, self.fixed_target) = (None, None, false);
        self.source_map = SourceMap::default();
    }

    /// Adds a source file, for debug information and errors to name. Byte N of it has the position that is returned,
    /// plus N. That of the first file is 0.
    pub fn add_source(&mut self, path: &str, text: &str) -> Position {
        self.source_map.add_text(path, text)
    }

    /// The types that [`Op::Result`] picks from, if the operation is a call or assembly of this module.
    #[doc(hidden)]
    pub fn results_of(&self, op: Op) -> Option<&[Type]> {
        match op {
            Op::Call(func) => Some(&self.functions.get(func)?.results),
            Op::CallIndirect(returns) => Some(self.returns.get(returns)?),
            Op::Asm(asm) => Some(&self.asms.get(asm)?.results),
            _ => None,
        }
    }

    /// Adds a function that has no parameters, results or blocks yet.
    #[doc(hidden)]
    pub fn add_function(&mut self, name: impl Into<String>) -> Func {
        let body = self.spare_bodies.pop().unwrap_or_default();
        self.functions.push(Function { name: name.into(), body, ..Function::default() })
    }
}

/// A kernel, a function for others to call, or the declaration of one.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Function {
    /// Names need to differ only where the host or another module can see them.
    pub name: String,
    /// Whether other modules see it. The host always sees a kernel.
    pub linkage: Linkage,
    /// What its author promises that a call does.
    pub effects: Effects,
    /// Whether its author wants it inlined.
    pub inlining: Inlining,
    /// Present if the host can launch the function.
    pub kernel: Option<Kernel>,
    /// The types that it returns.
    pub results: Vec<Type>,
    /// Its parameters are those of the entry block. A declaration has only that block, which is `Unreachable`.
    #[doc(hidden)]
    pub body: Body,
    /// Where it starts.
    pub position: Position,
}

impl Function {
    /// What passes may know of the function besides its body.
    #[doc(hidden)]
    pub fn signature(&self) -> Signature<'_> {
        let kernel = self.kernel.as_ref();
        Signature {
            host_args: kernel.map(|kernel| &kernel.args[..]),
            results: &self.results,
            effects: self.effects,
            float_mode: kernel.map(Kernel::float_mode).unwrap_or_default(),
        }
    }
}

/// What passes may know of a function besides its body, whether or not it is a kernel.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Signature<'a> {
    /// If the host is the caller, what it promises about each argument.
    pub host_args: Option<&'a [KernelArg]>,
    /// The types that it returns.
    pub results: &'a [Type],
    /// What a call does.
    pub effects: Effects,
    /// How its arithmetic treats denormals, as long as it is not inlined.
    pub float_mode: FloatMode,
}

/// How a function relates to other modules.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Linkage {
    /// Only this module sees it.
    #[default]
    Internal,
    /// Other modules may import it by name.
    Exported,
    /// A declaration: another module defines it.
    Imported,
}

/// Whether calls of a function should be replaced by its body.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Inlining {
    /// Unless the code would grow too much.
    #[default]
    Auto,
    /// Even if it grows much.
    Always,
    /// Only where the target could not make the call.
    Never,
}

/// A summary of what a call does to memory, apart from the callee's own slots.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effects {
    /// It may read, write and synchronise.
    #[default]
    Any,
    /// It may only read, and not atomically.
    ReadOnly,
    /// It neither reads nor writes.
    None,
}

/// What a kernel has that other functions lack. The functions that it calls take its float mode.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    /// One for each parameter of the entry block.
    pub args: Vec<KernelArg>,
    /// The only shape of work-group that it is launched with, if there is one.
    pub group_size: Option<[u32; 3]>,
    /// The most work-items in a group.
    pub max_group_size: u32,
    /// A hint: use few enough VGPRs for this many waves to share a SIMD. Zero asks for nothing.
    pub min_waves: u32,
    /// A hint: use no more VGPRs than this. Zero asks for nothing.
    pub max_vgprs: u32,
    /// The grid is a whole number of groups.
    pub whole_groups: bool,
    /// Arithmetic treats `f32` denormals as zero.
    pub flush_f32_denormals: bool,
    /// The same for `f16` and `f64`.
    pub flush_f16_f64_denormals: bool,
    /// Before gfx12: signalling NaNs need not be quieted, and the output modifiers of inline assembly work.
    pub no_ieee_mode: bool,
    /// Before gfx12: the clamp modifier keeps a NaN, and does not make it zero.
    pub no_dx10_clamp: bool,
    /// Those whose pointers it promises not to read, even where it reads the implicit arguments at unknown offsets.
    pub unused_services: Services,
    /// Who launches it, and when.
    pub role: Role,
    /// The major and minor version of OpenCL C, if that is its language. Like the two hints, it only informs the host.
    pub opencl_version: Option<[u32; 2]>,
    /// OpenCL's `work_group_size_hint`.
    pub group_size_hint: Option<[u32; 3]>,
    /// OpenCL's `vec_type_hint`, or empty.
    pub vector_type_hint: String,
}

/// Who launches a kernel, and when.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// The program, by name.
    #[default]
    Normal,
    /// The runtime, on one work-item, when it loads the code object.
    Init,
    /// The same when it unloads it.
    Fini,
}

bitflags! {
    /// What a runtime sets up for a kernel, and passes a pointer to among the implicit arguments.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Services: u8 {
        /// The buffer for calls to the host.
        const HOSTCALL = 1;
        /// The state of a barrier across devices.
        const MULTIGRID_SYNC = 1 << 1;
        /// The heap of `malloc`.
        const HEAP = 1 << 2;
        /// The queue for kernels that kernels launch.
        const DEFAULT_QUEUE = 1 << 3;
        /// What such a kernel does when it ends.
        const COMPLETION_ACTION = 1 << 4;
    }

    /// How the source language qualifies an argument. They only inform the host.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Qualifiers: u8 {
        /// `const`.
        const CONST = 1;
        /// `restrict`.
        const RESTRICT = 1 << 1;
        /// `volatile`.
        const VOLATILE = 1 << 2;
    }
}

impl Kernel {
    /// The most work-items that a group can have, given both `group_size` and `max_group_size`.
    pub fn most_items(&self) -> u32 {
        self.group_size.map_or(self.max_group_size, |size| size.iter().product())
    }
}

impl Default for Kernel {
    fn default() -> Kernel {
        Kernel {
            args: Vec::new(),
            group_size: None,
            max_group_size: 1024,
            min_waves: 0,
            max_vgprs: 0,
            whole_groups: false,
            flush_f32_denormals: false,
            flush_f16_f64_denormals: false,
            no_ieee_mode: false,
            no_dx10_clamp: false,
            unused_services: Services::empty(),
            role: Role::Normal,
            opencl_version: None,
            group_size_hint: None,
            vector_type_hint: String::new(),
        }
    }
}

/// What is known of one argument of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KernelArg {
    /// May be empty.
    pub name: String,
    /// Memory that is written, and is reached through this pointer, is reached through no other.
    pub no_alias: bool,
    /// The kernel does not write through this pointer.
    pub read_only: bool,
    /// A pointer is a multiple of two to this power.
    pub align_log2: u8,
    /// The host passes these bytes, and the parameter is a constant pointer to them.
    pub in_place: Option<SlotData>,
    /// Its type in the source language, which the host can ask for. May be empty.
    pub type_name: SmolStr,
    /// The qualifiers of that type.
    pub qualifiers: Qualifiers,
    /// The descriptor set and the binding of a shader's buffer. Like `size_of`, it only informs the host.
    pub binding: Option<[u32; 2]>,
    /// The set and the binding of the buffer whose size in bytes this is.
    pub size_of: Option<[u32; 2]>,
}

/// A specialisation constant of SPIR-V or an override of WGSL, with the value that the code has built in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Specialization {
    /// Its number, if it has one.
    pub id: Option<u32>,
    /// May be empty.
    pub name: SmolStr,
    /// Such as `bool`, `u32` or `f16`.
    pub type_name: SmolStr,
    /// Such as `true`, `64` or `1.5`.
    pub value: SmolStr,
}

/// A variable in local memory, or data in global or constant memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GlobalData {
    /// Its symbol.
    pub name: String,
    /// Local, global or constant.
    pub space: AddressSpace,
    /// A local variable of size 0 is the dynamic LDS, which follows all others.
    pub size: u32,
    /// In bytes: a power of two.
    pub align: u32,
    /// The first bytes; the rest are zero. Local memory has none and starts as junk.
    pub bytes: Vec<u8>,
    /// Addresses that the loader writes over those bytes.
    pub pointers: Vec<DataPointer>,
    /// The same for the addresses of functions.
    pub functions: Vec<FunctionPointer>,
    /// The host can look it up by name.
    pub exported: bool,
    /// Where it is defined.
    pub position: Position,
}

impl GlobalData {
    /// A variable that has no initial bytes and is not exported.
    pub fn new(name: impl Into<String>, space: AddressSpace, size: u32, align: u32) -> GlobalData {
        let (name, position, (bytes, pointers, functions)) = (name.into(), Position::UNKNOWN, Default::default());
        GlobalData { name, space, size, align, bytes, pointers, functions, exported: false, position }
    }

    /// Where each address of either kind starts.
    #[doc(hidden)]
    pub fn pointer_offsets(&self) -> impl Iterator<Item = u32> {
        self.pointers.iter().map(|it| it.offset).chain(self.functions.iter().map(|it| it.offset))
    }
}

/// Eight bytes of data that hold the address of other data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataPointer {
    /// Where the bytes start in their variable.
    pub offset: u32,
    /// The variable that is pointed to.
    pub target: Global,
    /// Bytes that are added to its address.
    pub addend: i64,
}

/// Eight bytes of data that hold the address of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FunctionPointer {
    /// Where the bytes start in their variable.
    pub offset: u32,
    /// The function that is pointed to.
    pub target: Func,
}

/// Assembly text in which `$N` stands for operand N, counting outputs and then inputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AsmData {
    /// The instructions.
    pub text: String,
    /// As LLVM spells them: `=v,v,s,~{vcc}`.
    pub constraints: String,
    /// The type of each output.
    pub results: Vec<Type>,
}
