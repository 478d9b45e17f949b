//! A convenient way for a front end to make functions.

mod calls;
mod control;
mod instructions;
#[cfg(test)]
mod tests;

use self::control::Open;
use crate::*;

/// A value, or a number that becomes a constant of the type that the operation needs.
#[derive(Clone, Copy, Debug)]
pub enum Operand {
    /// A value of the function.
    Value(Value),
    /// An integer, which must fit an integer type, or is rounded to a float type.
    Int(i128),
    /// A number that is rounded to a float type.
    Float(f64),
}

macro_rules! operand_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Operand {
            fn from(source: $source) -> Operand {
                Operand::$variant(source.into())
            }
        }
    )*};
}
operand_from!(Value => Value, bool => Int, i32 => Int, u32 => Int, i64 => Int, u64 => Int, f32 => Float, f64 => Float);

/// A mutable variable of one work-item. The compiler turns it into SSA values.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    address: Value,
    ty: Type,
}

/// Adds one function to a module.
///
/// Misuse never panics. What the builder sees itself is an error from [`Builder::finish`], and the rest, such as
/// operands of the wrong type, is an error when the module is [verified](crate::verify) or compiled.
///
/// ```
/// use wavelift_ir::{AddressSpace, Axis, Builder, Module, Op, Type};
///
/// // out[i] = the sum of x[0..i]
/// let mut module = Module::default();
/// let mut b = Builder::kernel(&mut module, "prefix_sums");
/// let x = b.param("x", Type::ptr(AddressSpace::Global));
/// let out = b.param("out", Type::ptr(AddressSpace::Global));
/// let i = b.global_id(Axis::X);
/// let sum = b.variable(Type::F32, 0.0);
/// let j = b.begin_for(0, i);
/// let (so_far, next) = (b.get(sum), b.load_element(Type::F32, x, j));
/// let total = b.binary(Op::FAdd, so_far, next);
/// b.set(sum, total);
/// b.end();
/// let sum = b.get(sum);
/// b.store_element(out, i, sum);
/// b.finish()?;
/// wavelift_ir::verify(&module)?;
/// # Ok::<(), wavelift_ir::Error>(())
/// ```
#[must_use = "the function is not complete until `finish` is called"]
pub struct Builder<'m> {
    module: &'m mut Module,
    func: Func,
    /// None after an exit, until something follows it.
    block: Option<Block>,
    open: Vec<Open>,
    error: Option<Error>,
}

/// Functions and what they declare.
impl<'m> Builder<'m> {
    /// Starts a function that the host can launch.
    pub fn kernel(module: &'m mut Module, name: impl Into<String>) -> Builder<'m> {
        let builder = Builder::function(module, name, &[]);
        builder.module.functions[builder.func].kernel = Some(Kernel::default());
        builder
    }

    /// Starts a function for others to call.
    pub fn function(module: &'m mut Module, name: impl Into<String>, results: &[Type]) -> Builder<'m> {
        let func = module.add_function(name);
        module.functions[func].results = results.to_vec();
        let block = Some(module.functions[func].body.add_block());
        Builder { module, func, block, open: Vec::new(), error: None }
    }

    /// Completes the function. One that has no results returns at its end.
    pub fn finish(mut self) -> Result<Func, Error> {
        if !self.open.is_empty() {
            self.misuse("an `if` or a loop has no `end`");
        }
        let block = self.block;
        match block {
            Some(_) if self.module.functions[self.func].results.is_empty() => self.ret(&[]),
            Some(block) if self.is_reachable(block) => {
                self.misuse("the function can end without returning its results")
            }
            Some(_) => self.exit(Exit::Unreachable, &[]),
            None => {}
        }
        let Some(error) = self.error.clone() else { return Ok(self.func) };
        // So that the verifier refuses it too.
        self.body()[Block::ENTRY].exit = Exit::Open;
        Err(error)
    }

    /// Instead of [`Builder::finish`], for a function that has only parameters: another module defines it.
    pub fn declare(mut self) -> Result<Func, Error> {
        self.module.functions[self.func].linkage = Linkage::Imported;
        self.exit(Exit::Unreachable, &[]);
        self.finish()
    }

    /// Lets other modules import the function.
    pub fn export(&mut self) {
        self.module.functions[self.func].linkage = Linkage::Exported;
    }

    /// Promises that a call does no more than this to memory.
    pub fn set_effects(&mut self, effects: Effects) {
        self.module.functions[self.func].effects = effects;
    }

    /// Adds the next parameter. A kernel's metadata shows the name.
    pub fn param(&mut self, name: &str, ty: Type) -> Value {
        if let Some(kernel) = self.attributes() {
            kernel.args.push(KernelArg { name: name.into(), ..KernelArg::default() });
        }
        self.body().add_param(Block::ENTRY, ty)
    }

    /// The attributes of a kernel and of its parameters so far. `None` for another function.
    pub fn attributes(&mut self) -> Option<&mut Kernel> {
        self.module.functions[self.func].kernel.as_mut()
    }

    /// Sets the position of what follows, for errors and, with [`Module::add_source`], for debug information.
    pub fn set_position(&mut self, position: Position) {
        self.body().position = position;
    }

    /// Adds a variable to the module, such as an array in local memory or a constant table.
    pub fn add_global(&mut self, data: GlobalData) -> Global {
        self.module.globals.push(data)
    }

    /// A pointer to a variable of the module.
    pub fn address_of(&mut self, global: Global) -> Value {
        let ty = self.module.globals.get(global).map_or(Type::VOID, |data| Type::ptr(data.space));
        self.emit(Op::GlobalAddr(global), ty, &[])
    }

    /// A pointer to private memory that lasts for the call.
    pub fn private_memory(&mut self, size: u32, align: u32) -> Value {
        let slot = self.body().slots.push(SlotData { size, align });
        let address = self.body().create(Op::SlotAddr(slot), Type::ptr(AddressSpace::Private), Flags::empty(), &[]);
        self.body().place(Block::ENTRY, address);
        address
    }

    /// Declares a variable, with its first value.
    pub fn variable(&mut self, ty: Type, initial: impl Into<Operand>) -> Variable {
        let variable = Variable { address: self.private_memory(ty.bytes(), ty.natural_align(false)), ty };
        self.set(variable, initial);
        variable
    }

    /// The value that a variable has here.
    pub fn get(&mut self, variable: Variable) -> Value {
        self.load(variable.ty, variable.address)
    }

    /// Gives a variable a new value of its type.
    pub fn set(&mut self, variable: Variable, value: impl Into<Operand>) {
        let value = self.value(variable.ty, value);
        self.store(variable.address, value);
    }

    fn body(&mut self) -> &mut Body {
        &mut self.module.functions[self.func].body
    }

    fn is_reachable(&mut self, block: Block) -> bool {
        let mut cfg = cfg::Cfg::default();
        cfg.compute(self.body());
        cfg.is_reachable(block)
    }

    fn misuse(&mut self, message: impl Into<Box<str>>) {
        let position = self.body().position;
        self.error.get_or_insert_with(|| Error::new(position, message));
    }
}
