//! Calls, pointers to functions, and the stack.

use super::{Builder, Operand, Variable};
use crate::*;

/// Variable arguments lie one after the other, each at a multiple of this, as LLVM has them.
const ARGUMENT_ALIGN: u32 = 4;

/// Calls.
impl<'m> Builder<'m> {
    /// Gives a body to a function that was only [declared](Builder::declare), so that functions can call each other.
    /// Returns its parameters too.
    pub fn define(module: &'m mut Module, func: Func) -> (Builder<'m>, Vec<Value>) {
        let is_declared = |it: &&mut Function| it.linkage == Linkage::Imported && !it.body.blocks.is_empty();
        let Some(function) = module.functions.get_mut(func).filter(is_declared) else {
            let mut builder = Builder::function(module, "", &[]);
            builder.misuse("only a function that is declared can be defined");
            return (builder, Vec::new());
        };
        (function.linkage, function.body[Block::ENTRY].exit) = (Linkage::Internal, Exit::Open);
        let params = function.body.params(Block::ENTRY).to_vec();
        (Builder { module, func, block: Some(Block::ENTRY), open: Vec::new(), error: None }, params)
    }

    /// The function that is being built, by which it can call itself.
    pub fn id(&self) -> Func {
        self.func
    }

    /// Says whether calls of the function should be inlined.
    pub fn set_inlining(&mut self, inlining: Inlining) {
        self.module.functions[self.func].inlining = inlining;
    }

    /// Calls a function of the module, and gives its results.
    pub fn call(&mut self, callee: Func, args: &[Value]) -> Vec<Value> {
        self.emit_call(Op::Call(callee), args)
    }

    /// A flat pointer to a function of the module.
    pub fn function_address(&mut self, func: Func) -> Value {
        self.emit(Op::FuncAddr(func), Type::ptr(AddressSpace::Flat), &[])
    }

    /// Calls the function that a pointer names, which must give results of these types.
    pub fn call_indirect(&mut self, pointer: Value, args: &[Value], results: &[Type]) -> Vec<Value> {
        let returns = self.module.returns.push(results.to_vec());
        self.emit_call(Op::CallIndirect(returns), &[&[pointer], args].concat())
    }

    fn emit_call(&mut self, op: Op, args: &[Value]) -> Vec<Value> {
        let call = self.emit(op, Type::VOID, args);
        let types = self.module.results_of(op).unwrap_or_default().to_vec();
        (0..=u16::MAX).zip(types).map(|(index, ty)| self.emit(Op::Result(index), ty, &[call])).collect()
    }

    /// A pointer to new private memory, of an `i32` number of bytes. It lasts until the function returns, or until an
    /// [`Op::StackRestore`].
    pub fn alloca(&mut self, bytes: impl Into<Operand>, align: u32) -> Value {
        if !align.is_power_of_two() {
            self.misuse("an alignment is a power of two");
        }
        let bytes = self.value(Type::I32, bytes);
        self.emit(Op::Alloca(align.trailing_zeros() as u8), Type::ptr(AddressSpace::Private), &[bytes])
    }

    /// Puts variable arguments in private memory. The pointer to them is passed like any other argument; a function
    /// from LLVM takes it last, as a flat pointer.
    pub fn pack_arguments(&mut self, args: &[Value]) -> Value {
        let size = args.iter().map(|&arg| argument_size(self.ty(arg))).fold(0, u32::saturating_add);
        let start = self.private_memory(size, ARGUMENT_ALIGN);
        args.iter().fold(start, |at, &arg| {
            self.emit(Op::Store(Access::aligned(ARGUMENT_ALIGN)), Type::VOID, &[at, arg]);
            self.element(Type::I8, at, argument_size(self.ty(arg)))
        });
        start
    }

    /// Takes the next of some [variable arguments](Builder::pack_arguments), and steps the pointer in `list` past it.
    pub fn next_argument(&mut self, list: Variable, ty: Type) -> Value {
        let at = self.get(list);
        let next = self.element(Type::I8, at, argument_size(ty));
        self.set(list, next);
        self.emit(Op::Load(Access::aligned(ARGUMENT_ALIGN)), ty, &[at])
    }
}

fn argument_size(ty: Type) -> u32 {
    ty.bytes().next_power_of_two().max(ARGUMENT_ALIGN)
}
