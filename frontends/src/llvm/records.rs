//! What a reader hands to the lowering: LLVM's constructs as flat records, with every name resolved to an index.
//!
//! Records say what the input says, and know nothing of how it was encoded. They cover only what a root can reach.

use std::ops::Range;

use wavelift_ir::link::Binding;
use wavelift_ir::{AtomicOp, Flags, Hints, Op, Ordering, Position, Role, Scope, Type};

use super::attributes::{Attributes, ParamAttributes};
use super::types::{Ty, Types};
use super::{Result, harmless, over_limit, unsupported};

/// Consecutive entries of one of the tables of [`Records`].
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Run {
    start: u32,
    end: u32,
}

impl Run {
    pub fn new(start: usize, end: usize) -> Run {
        Run { start: start as u32, end: end as u32 }
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    pub fn indices(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn of<T>(self, table: &[T]) -> &[T] {
        &table[self.indices()]
    }
}

#[derive(Default)]
pub struct Records {
    pub types: Types,
    pub symbols: Vec<Symbol>,
    pub parameters: Vec<Parameter>,
    pub instructions: Vec<Instruction>,
    /// The operands of `instructions`.
    pub operands: Vec<Use>,
    /// Constant expressions.
    pub expressions: Vec<Instruction>,
    /// The operands of `expressions`, and the members of constants.
    pub constants: Vec<Use>,
    pub attachments: Vec<Attachment>,
    /// The items of metadata tuples.
    pub items: Vec<Item>,
    /// The named metadata, in `attachments`.
    pub named_metadata: Run,
    /// The processor that the target triple names.
    pub processor: Option<String>,
    pub strings: String,
    pub bytes: Vec<u8>,
}

impl Records {
    pub fn clear(&mut self) {
        self.types.clear();
        self.symbols.clear();
        self.parameters.clear();
        self.instructions.clear();
        self.operands.clear();
        self.expressions.clear();
        self.constants.clear();
        self.attachments.clear();
        self.items.clear();
        self.strings.clear();
        self.bytes.clear();
        (self.named_metadata, self.processor) = (Run::default(), None);
    }

    pub fn set_triple(&mut self, triple: &str, position: Position) -> Result<()> {
        let mut fields = triple.split('-');
        let (architecture, system) = (fields.next().unwrap_or_default(), fields.nth(1).unwrap_or_default());
        let version = architecture.strip_prefix("amdgpu");
        if !(matches!(architecture, "amdgcn" | "") || version.is_some()) || !matches!(system, "amdhsa" | "unknown" | "")
        {
            unsupported!(position, "this module is for `{triple:.60}`, not for `amdgcn-amd-amdhsa`");
        }
        // `amdgpu11.00` is gfx1100.
        let version = version.and_then(|version| version.split_once('.'));
        self.processor = version.map(|(major, minor)| format!("gfx{major}{minor}"));
        Ok(())
    }

    pub fn add_string(&mut self, string: &str) -> Run {
        self.strings.push_str(string);
        Run::new(self.strings.len() - string.len(), self.strings.len())
    }

    pub fn string(&self, run: Run) -> &str {
        &self.strings[run.start as usize..run.end as usize]
    }

    pub fn name(&self, symbol: u32) -> &str {
        self.string(self.symbols[symbol as usize].name)
    }

    /// Whether two uses are of one value, or of constants that are built alike.
    pub fn is_same(&self, a: &Use, b: &Use) -> bool {
        let are_same = |a: Run, b: Run| {
            let (a, b) = (a.of(&self.constants), b.of(&self.constants));
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| self.is_same(a, b))
        };
        match (a.value, b.value) {
            (Source::Members(a), Source::Members(b)) | (Source::Splat(a), Source::Splat(b)) => are_same(a, b),
            (Source::Bytes(a), Source::Bytes(b)) => a.of(&self.bytes) == b.of(&self.bytes),
            (Source::Expression(a), Source::Expression(b)) => {
                let (a, b) = (&self.expressions[a as usize], &self.expressions[b as usize]);
                a.opcode == b.opcode && self.types.is_like(a.ty, b.ty) && are_same(a.operands, b.operands)
            }
            (a, b) => a == b,
        }
    }
}

/// A function, a variable, an alias or an intrinsic.
pub struct Symbol {
    pub name: Run,
    /// Where it is defined or, if it is not, first used.
    pub position: Position,
    /// None if other modules cannot see it.
    pub binding: Option<Binding>,
    pub definition: Option<Definition>,
}

pub enum Definition {
    Function(Function),
    Variable(Variable),
    /// Its type is `void` if the input leaves it out.
    Alias(Use),
}

pub struct Function {
    pub is_kernel: bool,
    pub is_variadic: bool,
    pub result: Ty,
    pub parameters: Run,
    pub attributes: Attributes,
    pub attachments: Run,
    /// They start with an [`Opcode::Label`], and one follows each terminator but the last.
    pub instructions: Run,
    /// How many values and blocks it has. They are numbered together from zero, and each is defined once.
    pub locals: u32,
}

pub struct Parameter {
    pub ty: Ty,
    pub attributes: ParamAttributes,
    pub name: Run,
    pub local: u32,
    pub position: Position,
}

pub struct Variable {
    pub ty: Ty,
    /// The type of its address.
    pub pointer: Type,
    /// It always holds its initial value: not even the host writes it.
    pub is_constant: bool,
    pub align: Option<u32>,
    /// None if it is only declared.
    pub initializer: Option<Use>,
}

/// An operand, with the type that its user expects. That of a block is `void`.
#[derive(Clone, Copy)]
pub struct Use {
    pub value: Source,
    pub ty: Ty,
    pub position: Position,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// A value or a block of the function.
    Local(u32),
    /// A scalar constant.
    Bits(u64),
    /// A string or a wide integer, as its image in memory.
    Bytes(Run),
    /// `undef` or `poison`.
    Undef,
    Zero,
    Symbol(u32),
    /// A vector or an aggregate.
    Members(Run),
    /// A vector with one member in all its lanes.
    Splat(Run),
    Expression(u32),
    /// The name that `llvm.read_register` is given.
    Register(Run),
    /// An argument that is a string of metadata.
    Text(Run),
    /// Any other argument that is no value: metadata or a token.
    Opaque,
}

#[derive(Clone, Copy)]
pub struct Instruction {
    pub opcode: Opcode,
    pub flags: Flags,
    /// The type that is named apart from the operands: what is loaded, allocated, indexed, returned or converted to.
    pub ty: Ty,
    pub memory: Memory,
    /// The local that it defines.
    pub result: Option<u32>,
    /// In the order of LLVM's text.
    pub operands: Run,
    pub attachments: Run,
    pub position: Position,
}

impl Instruction {
    pub fn new(opcode: Opcode, position: Position) -> Instruction {
        let memory =
            Memory { align_log2: None, is_volatile: false, ordering: Ordering::NotAtomic, scope: Scope::System };
        let (flags, operands, attachments) = (Flags::empty(), Run::default(), Run::default());
        Instruction { opcode, flags, ty: Ty::VOID, memory, result: None, operands, attachments, position }
    }
}

/// How an instruction accesses memory.
#[derive(Clone, Copy)]
pub struct Memory {
    /// None stands for the alignment of the type.
    pub align_log2: Option<u8>,
    pub is_volatile: bool,
    pub ordering: Ordering,
    pub scope: Scope,
}

#[derive(Clone, Copy, PartialEq)]
#[repr(u8)] // A separate tag is quicker to match than one hidden in a field.
pub enum Opcode {
    /// The start of a block.
    Label,
    /// Arithmetic whose operands and result have one type.
    Arithmetic(Op),
    Compare(Op),
    /// A conversion that is one operation.
    Cast(Op),
    Bitcast,
    PtrToInt,
    IntToPtr,
    Select,
    Freeze,
    /// Among its flags, `NSW` stands for `inbounds`.
    GetElementPtr {
        nusw: bool,
    },
    Load,
    Store,
    /// With the type of its result.
    Alloca(Type),
    AtomicRmw(AtomicOp),
    /// With the ordering on failure.
    CmpXchg(Ordering),
    Fence,
    /// `aligns_log2` is what the attributes of the first two arguments say.
    Call {
        aligns_log2: [u8; 2],
        has_bundles: bool,
        /// If the callee takes variable arguments, how many come before those.
        fixed: Option<u16>,
        callee: Callee,
    },
    VaArg,
    ExtractElement,
    InsertElement,
    ShuffleVector,
    /// Its indices are constant operands, as are those of `InsertValue`.
    ExtractValue,
    InsertValue,
    Phi,
    Br,
    Switch,
    Ret,
    Unreachable,
}

impl Opcode {
    pub fn is_terminator(&self) -> bool {
        matches!(self, Opcode::Br | Opcode::Switch | Opcode::Ret | Opcode::Unreachable)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Callee {
    Symbol(u32),
    /// The first operand.
    Pointer,
    Asm {
        text: Run,
        constraints: Run,
    },
}

/// Metadata on an instruction, a function or the module. Only the kinds that matter have records.
#[derive(Clone, Copy)]
pub struct Attachment {
    pub kind: Kind,
    pub items: Run,
    pub position: Position,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Only its presence counts, so its items are not read.
    Hint(Hints),
    Tbaa,
    FpMath,
    Mmra,
    GroupSize,
    GroupSizeHint,
    VectorTypeHint,
    /// OpenCL's descriptions of a kernel's arguments. A base type has its `typedef`s resolved.
    ArgumentNames,
    ArgumentTypes,
    ArgumentBaseTypes,
    ArgumentQualifiers,
    OpenClVersion,
    ModuleFlags,
    PrintfFormats,
}

impl Kind {
    /// LLVM's rule is that dropping an instruction's metadata leaves a program right, so no kind is refused.
    pub fn of_instruction(name: &str) -> Option<Kind> {
        Some(match name {
            "tbaa" => Kind::Tbaa,
            "fpmath" => Kind::FpMath,
            "mmra" => Kind::Mmra,
            "invariant.load" => Kind::Hint(Hints::INVARIANT),
            "nontemporal" => Kind::Hint(Hints::NONTEMPORAL),
            "amdgpu.no.fine.grained.memory" => Kind::Hint(Hints::NO_FINE_GRAINED),
            "amdgpu.no.remote.memory" => Kind::Hint(Hints::NO_REMOTE),
            "amdgpu.ignore.denormal.mode" => Kind::Hint(Hints::MAY_FLUSH),
            _ => return None,
        })
    }

    pub fn of_symbol(name: &str, position: Position) -> Result<Option<Kind>> {
        match name {
            "reqd_work_group_size" => Ok(Some(Kind::GroupSize)),
            "work_group_size_hint" => Ok(Some(Kind::GroupSizeHint)),
            "vec_type_hint" => Ok(Some(Kind::VectorTypeHint)),
            "kernel_arg_name" => Ok(Some(Kind::ArgumentNames)),
            "kernel_arg_type" => Ok(Some(Kind::ArgumentTypes)),
            "kernel_arg_base_type" => Ok(Some(Kind::ArgumentBaseTypes)),
            "kernel_arg_type_qual" => Ok(Some(Kind::ArgumentQualifiers)),
            _ if harmless::is_symbol_attachment(name) => Ok(None),
            _ => unsupported!(position, "the metadata `!{name:.60}` is not supported"),
        }
    }

    pub fn of_module(name: &str, position: Position) -> Result<Option<Kind>> {
        match name {
            "llvm.module.flags" => Ok(Some(Kind::ModuleFlags)),
            "opencl.ocl.version" => Ok(Some(Kind::OpenClVersion)),
            "llvm.printf.fmts" => Ok(Some(Kind::PrintfFormats)),
            _ if harmless::is_named_metadata(name) => Ok(None),
            _ => unsupported!(position, "the metadata `!{name:.60}` is not supported"),
        }
    }

    /// Whether the items of the tuples that it lists are needed too.
    pub fn is_list(self) -> bool {
        matches!(self, Kind::Mmra | Kind::ModuleFlags | Kind::OpenClVersion | Kind::PrintfFormats)
    }
}

#[derive(Clone, Copy)]
pub struct Item {
    pub value: Metadata,
    pub position: Position,
}

#[derive(Clone, Copy)]
pub enum Metadata {
    Int(u64),
    Float(f32),
    String(Run),
    /// A vector, or an undefined scalar, of which only the type counts.
    Type(Ty),
    /// Its items are there only if a [list](Kind::is_list) names it. One that is written in place has no number.
    Node {
        number: Option<u32>,
        items: Run,
    },
    Other,
}

pub fn scope_named(name: &str, position: Position) -> Result<Scope> {
    // A scope that orders only one address space is taken as the stronger one that orders all.
    Ok(match name.strip_suffix("-one-as").unwrap_or(name) {
        "singlethread" => Scope::WorkItem,
        "wavefront" => Scope::Wave,
        "workgroup" => Scope::WorkGroup,
        "agent" | "cluster" => Scope::Device,
        "" | "one-as" => Scope::System,
        _ => unsupported!(position, "the scope `{name:.40}` is not supported"),
    })
}

/// The `fixed` of an [`Opcode::Call`], for a callee with so many parameters before its `...`.
pub fn fixed_arguments(count: usize, position: Position) -> Result<Option<u16>> {
    let Ok(count) = count.try_into() else { over_limit!(position, "at most 65,535 parameters may come before `...`") };
    Ok(Some(count))
}

#[cold]
pub fn variable_argument_by_value<T>(position: Position) -> Result<T> {
    unsupported!(position, "a variable argument cannot be `byval`; pass the value itself")
}

/// What launches the functions that a variable lists, if it is one of LLVM's lists of constructors and destructors.
pub fn role_of_list(name: &str) -> Option<Role> {
    match name {
        "llvm.global_ctors" => Some(Role::Init),
        "llvm.global_dtors" => Some(Role::Fini),
        _ => None,
    }
}

/// An operation as `atomicrmw` spells it.
pub fn atomic_op(name: &str) -> Option<AtomicOp> {
    Some(match name {
        "xchg" => AtomicOp::Swap,
        "add" => AtomicOp::Add,
        "sub" => AtomicOp::Sub,
        "and" => AtomicOp::And,
        "nand" => AtomicOp::Nand,
        "or" => AtomicOp::Or,
        "xor" => AtomicOp::Xor,
        "umin" => AtomicOp::UMin,
        "umax" => AtomicOp::UMax,
        "min" => AtomicOp::SMin,
        "max" => AtomicOp::SMax,
        "uinc_wrap" => AtomicOp::IncWrap,
        "udec_wrap" => AtomicOp::DecWrap,
        "usub_cond" => AtomicOp::USubCond,
        "usub_sat" => AtomicOp::USubSat,
        "fadd" => AtomicOp::FAdd,
        "fsub" => AtomicOp::FSub,
        "fmin" => AtomicOp::FMin,
        "fmax" => AtomicOp::FMax,
        "fminimum" => AtomicOp::FMinimum,
        "fmaximum" => AtomicOp::FMaximum,
        _ => return None,
    })
}
