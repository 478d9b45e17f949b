//! Functions and calls. The middle end decides which to inline.
//!
//! A function is lowered at its first call, and again for each other kernel or each other kind of pointer argument,
//! because an access needs the address space, layout and hints of its pointer. It gets the kernel's buffers,
//! private variables and built-in values that it uses as extra parameters (lambda lifting).

use hashbrown::HashMap;
use smallvec::SmallVec;
use wavelift_ir::{Block, Exit, Func, Op, Type, Value};

use super::convergence::{SourceLoop, keep_in_loops};
use super::memory::{Address, Base, Root};
use super::{Item, Layout, Lowering, Lvalue, Result};
use crate::emitter::{Emitter, Values};

/// The state of a function that is being lowered.
#[derive(Default)]
pub(super) struct Frame {
    pub func: Option<Func>,
    /// The value here of each root that has been used.
    pub roots: HashMap<Root, Value>,
    /// The roots that have become parameters, in their order.
    pub captures: Vec<Root>,
    pub loops: Vec<SourceLoop>,
    result: Option<Layout>,
    /// The caller's memory for a result that is an aggregate.
    result_memory: Option<Lvalue>,
}

/// What a callee knows of an argument.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Parameter {
    Value(Type),
    /// With a `base`, a parameter of that type replaces the base of the address. Another replaces its computed offset,
    /// if it has one. An aggregate is passed `by_value`.
    Memory {
        lvalue: Lvalue,
        base: Option<Type>,
        by_value: bool,
    },
}

/// Calls with equal signatures share one function of the IR.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Signature {
    /// The reader's number for the function.
    callee: u32,
    parameters: SmallVec<[Parameter; 2]>,
    result: Option<Layout>,
}

/// A call between [`Lowering::start_call`] and [`Lowering::finish_call`].
pub struct Call {
    signature: Signature,
    args: Values,
    result_memory: Option<Lvalue>,
}

impl Lowering {
    /// The function being lowered. An item other than a module-scope variable is valid only in its own.
    pub fn func(&self) -> Func {
        self.frame.func.expect("a function was started")
    }

    pub(super) fn start_function(&mut self, name: String) {
        let (func, position) = (self.module.add_function(name), self.out.body.position);
        let function = &mut self.module.functions[func];
        (self.out.body, function.position) = (std::mem::take(&mut function.body), position);
        self.locate(position);
        self.out.block = self.out.body.add_block().into();
        self.frame.roots.clear();
        self.frame = Frame { func: Some(func), roots: std::mem::take(&mut self.frame.roots), ..Frame::default() };
    }

    /// A block that has not ended is one that nothing reaches.
    pub(super) fn finish_function(&mut self) -> Result<Func> {
        let (func, mut body) = (self.func(), std::mem::take(&mut self.out.body));
        for block in body.blocks.values_mut().filter(|block| matches!(block.exit, Exit::Open)) {
            block.exit = Exit::Unreachable;
        }
        self.locate(body.position);
        if self.kernel.has_convergent_operations && !self.frame.loops.is_empty() {
            keep_in_loops(&mut body, &self.frame.loops);
        }
        self.add_work(body.insts.len())?;
        self.module.functions[func].body = body;
        Ok(func)
    }

    /// Emits the arguments. The call is boxed to keep the frames of the readers' recursion small.
    pub fn start_call(&mut self, callee: u32, arguments: &[Item], result: Option<Layout>) -> Result<Box<Call>> {
        let result_memory = result.filter(|it| it.ty().is_none()).map(|it| self.local(it)).transpose()?;
        let result_pointer = result_memory.map(|lvalue| self.pointer(lvalue));
        let mut args = Values::new();
        let pass = |&item| self.pass(item, &mut args);
        let parameters = arguments.iter().chain(&result_pointer).map(pass).collect::<Result<_>>()?;
        Ok(Box::new(Call { signature: Signature { callee, parameters, result }, args, result_memory }))
    }

    fn pass(&mut self, item: Item, args: &mut Values) -> Result<Parameter> {
        let (mut lvalue, by_value) = match item {
            Item::Value(value) => {
                args.push(value);
                return Ok(Parameter::Value(self.out.body.ty(value)));
            }
            Item::Pointer(_) => (self.lvalue(item)?, false),
            Item::Aggregate(number) if let Layout::Array { .. } = self.layout_of(item)? => {
                (self.in_memory(number)?, true)
            }
            Item::Aggregate(_) => (self.local_copy(item)?, true),
        };
        if let Some((ty, Some(lane))) = lvalue.vector {
            (lvalue.address, lvalue.vector) = (self.indexed(lvalue.address, ty.lane().bytes(), lane), None);
        }
        let mut base = None;
        if let Base::Value(_) = lvalue.address.base {
            let (pointer, align_log2) = self.address_value(lvalue.address);
            args.push(pointer);
            base = Some(self.out.body.ty(pointer));
            lvalue.address = Address { base: Base::Root(Root::Undefined), offset: 0, align_log2, ..lvalue.address };
        }
        if let Some(offset) = &mut lvalue.address.computed_offset {
            args.push(std::mem::replace(offset, Value::from_u32(0)));
        }
        Ok(Parameter::Memory { lvalue, base, by_value })
    }

    /// If the callee has yet to be lowered, suspends the caller, starts the callee and returns its parameters. The
    /// reader must then lower its body and call [`Lowering::finish_callee`].
    pub fn start_callee(
        &mut self,
        Call { signature, result_memory, .. }: &Call,
        name: &str,
    ) -> Result<Option<Vec<Item>>> {
        if self.callees.contains_key(signature) {
            return Ok(None);
        }
        self.descend()?;
        let position = self.out.body.position;
        self.work += self.out.body.insts.len();
        self.callers.push((std::mem::take(&mut self.frame), std::mem::take::<Emitter>(&mut self.out)));
        self.locate(position);
        self.start_function(format!("{name}.{}", self.module.functions.len()));
        let mut items = signature.parameters.iter().map(|&it| self.receive(it)).collect::<Result<Vec<_>>>()?;
        self.frame.result = signature.result;
        self.frame.result_memory = result_memory.and_then(|_| items.pop()).map(|it| self.lvalue(it)).transpose()?;
        Ok(Some(items))
    }

    fn receive(&mut self, parameter: Parameter) -> Result<Item> {
        match parameter {
            Parameter::Value(ty) => Ok(Item::Value(self.out.body.add_param(Block::ENTRY, ty))),
            Parameter::Memory { mut lvalue, base, by_value } => {
                if let Some(ty) = base {
                    lvalue.address.base = Base::Value(self.out.body.add_param(Block::ENTRY, ty));
                }
                if let Some(offset) = &mut lvalue.address.computed_offset {
                    *offset = self.out.body.add_param(Block::ENTRY, Type::I32);
                }
                if by_value { self.value_in(lvalue) } else { Ok(self.pointer(lvalue)) }
            }
        }
    }

    /// Resumes the caller.
    pub fn finish_callee(&mut self, call: &Call) -> Result<()> {
        let func = self.finish_function()?;
        self.module.functions[func].results.extend(self.frame.result.and_then(Layout::ty));
        self.callees.insert(call.signature.clone(), (func, std::mem::take(&mut self.frame.captures)));
        (self.frame, self.out) = self.callers.pop().expect("a callee was started");
        self.work -= self.out.body.insts.len();
        self.ascend();
        Ok(())
    }

    /// Emits the call, and returns its result.
    pub fn finish_call(&mut self, call: &mut Call) -> Result<Option<Item>> {
        let (func, captures) = self.callees[&call.signature].clone();
        call.args.extend(captures.into_iter().map(|root| self.root_value(root)));
        self.add_work(call.args.len())?;
        let inst = self.out.typed(Op::Call(func), Type::VOID, &call.args);
        match call.signature.result.and_then(Layout::ty) {
            Some(ty) => Ok(Some(Item::Value(self.out.typed(Op::Result(0), ty, &[inst])))),
            None => call.result_memory.map(|lvalue| self.value_in(lvalue)).transpose(),
        }
    }

    /// Returns from the current function.
    pub fn ret(&mut self, result: Option<Item>) -> Result<()> {
        let mut values = Values::new();
        match (result, self.frame.result, self.frame.result_memory) {
            (None, None, _) => {}
            (Some(item), _, Some(lvalue)) => self.store(lvalue, item)?,
            (Some(item), Some(layout), _) if self.fits(item, layout) => values.push(self.value(item)?),
            _ => return self.invalid("this return does not match the type of the function's call"),
        }
        let values = self.out.body.new_list(&values);
        self.end(Exit::Return(values), &[]);
        Ok(())
    }
}
