//! The lowering to IR that WGSL and SPIR-V share: values, memory, calls and built-in functions.
//!
//! Variables become stack slots, which the middle end promotes to SSA values. A pointer is an
//! [`Lvalue`], whose layout and address space are known while reading.
//!
//! The input may be ill-typed. Nothing here panics on that: it is an error, or it makes IR that the verifier refuses.

mod aggregate;
mod bits;
mod bounds;
mod call;
mod convergence;
mod cooperative;
mod floats;
mod integer_dot;
mod kernel;
mod layout;
mod linear;
mod math;
mod memory;
mod physical;
mod subgroup;
mod sync;

use hashbrown::HashMap;
use smallvec::SmallVec;
use wavelift_ir::{Block, Error, Exit, Func, Global, Module, Position, Value};

use self::aggregate::Aggregate;
pub use self::cooperative::MatrixUnit;
#[cfg(feature = "spirv")]
pub use self::cooperative::{Role, SIDE, Signs, Tile};
pub use self::floats::FloatControls;
#[cfg(feature = "spirv")]
pub use self::floats::Widths;
pub use self::kernel::{Buffer, Order};
pub use self::layout::{Layout, Member};
pub use self::memory::Lvalue;
pub use self::subgroup::Source;
use super::Result;
use crate::emitter::Emitter;

/// How deep statements, calls, types and constants may nest, all together.
const MAX_DEPTH: u32 = 200;
/// The most IR values that a module may become, before inlining.
const MAX_VALUES: usize = 1 << 22;

/// The lowered form of an expression.
#[derive(Clone, Copy)]
pub enum Item {
    /// A scalar or a vector.
    Value(Value),
    /// A matrix, an array or a structure, by its number in [`Lowering::aggregates`].
    Aggregate(u32),
    /// By its number in [`Lowering::lvalues`].
    Pointer(u32),
}

/// The module being made, and the memory that is reused for it.
#[derive(Default)]
pub struct Lowering {
    pub module: Module,
    pub out: Emitter,
    /// Of the current kernel.
    pub floats: FloatControls,
    /// Accesses are kept within their buffers, as [`bounds`] describes.
    pub is_robust: bool,
    /// The target's name and its unit, if it is known and has one.
    pub matrix_unit: Option<(&'static str, MatrixUnit)>,
    /// Of all structures, and the elements of all arrays.
    members: Vec<Member>,
    depth: u32,
    /// What counts against [`MAX_VALUES`] beside the current function's values.
    work: usize,
    /// Constant data by its bytes, so that functions share a table.
    tables: HashMap<Vec<u8>, Global>,

    kernel: kernel::Interface,
    frame: call::Frame,
    /// The functions that wait for a callee to be lowered, the kernel first.
    callers: Vec<(call::Frame, Emitter)>,
    /// The functions lowered for the current kernel, with the roots that they take as extra parameters.
    callees: HashMap<call::Signature, (Func, Vec<memory::Root>)>,
    lvalues: Vec<Lvalue>,
    aggregates: Vec<Aggregate>,
    /// The members of aggregates.
    parts: Vec<Item>,
}

impl Lowering {
    pub(super) fn start_module(&mut self) {
        self.module.clear();
        self.module.unoptimised = true;
        self.members.clear();
        self.tables.clear();
        self.callers.clear();
        self.out.body.clear();
        (self.depth, self.work, self.is_robust) = (0, 0, false);
    }

    #[cold]
    pub fn invalid<T>(&self, message: impl Into<Box<str>>) -> Result<T> {
        Err(Error::new(self.out.body.position, message))
    }

    #[cold]
    pub fn unsupported<T>(&self, message: impl Into<Box<str>>) -> Result<T> {
        Err(Error::unsupported(self.out.body.position, message))
    }

    #[cold]
    pub fn over_limit<T>(&self, message: impl Into<Box<str>>) -> Result<T> {
        Err(Error::limit(self.out.body.position, message))
    }

    pub fn locate(&mut self, position: Position) {
        self.out.body.position = position;
    }

    /// Counts work that makes no values, and checks the module's size.
    pub fn add_work(&mut self, work: usize) -> Result<()> {
        self.work += work;
        if self.work + self.out.body.insts.len() > MAX_VALUES {
            return self.over_limit(format!("the shader grows past the limit of {MAX_VALUES} values"));
        }
        Ok(())
    }

    /// Counts one more level of recursion, until [`Lowering::ascend`].
    pub fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        self.check_depth(self.depth)?;
        self.add_work(1)
    }

    pub fn ascend(&mut self) {
        self.depth -= 1;
    }

    pub fn check_depth(&self, depth: u32) -> Result<()> {
        if depth > MAX_DEPTH {
            return self.over_limit(format!("statements, calls and types may nest at most {MAX_DEPTH} deep"));
        }
        Ok(())
    }

    fn nested<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.descend()?;
        let result = lower(self);
        self.ascend();
        result
    }

    /// Emits into the entry block, which dominates every use.
    fn at_entry<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        let current = std::mem::replace(&mut self.out.block, Block::ENTRY.into());
        let result = emit(self);
        self.out.block = current;
        result
    }

    /// Ends the current block, if there is one, with an edge to each target.
    pub fn end(&mut self, exit: Exit, targets: &[Block]) {
        self.out.end(exit, &targets.iter().map(|&target| (target, &[][..])).collect::<SmallVec<[_; 2]>>());
    }

    pub fn jump(&mut self, target: Block) {
        self.end(Exit::Jump, &[target]);
    }

    /// Continues in a block. The current one, if it has not ended, falls through to it.
    pub fn enter(&mut self, block: Block) {
        self.jump(block);
        self.out.block = block.into();
    }

    pub fn value(&self, item: Item) -> Result<Value> {
        match item {
            Item::Value(value) => Ok(value),
            _ => self.unsupported("this operation is supported only on scalars and vectors"),
        }
    }

    pub fn lvalue(&self, item: Item) -> Result<Lvalue> {
        match item {
            Item::Pointer(number) => Ok(self.lvalues[number as usize]),
            _ => self.invalid("this operation needs a pointer"),
        }
    }

    pub fn pointer(&mut self, lvalue: Lvalue) -> Item {
        self.lvalues.push(lvalue);
        Item::Pointer(self.lvalues.len() as u32 - 1)
    }
}
