//! Statements: control flow, calls, stores, atomics and barriers.

use naga::{AtomicFunction, Barrier, Handle, ScalarKind, Statement, SwitchCase, SwitchValue};
use wavelift_ir::{AtomicOp, Block, Exit, IntCond, Op, Ordering, Scope, Spaces, Type, Value};

use super::{Expression, Frame, Item, Result, Translator};

impl<'a> Translator<'a> {
    /// Emits a copy of a function's body.
    pub fn body(&mut self, frame: Frame<'a>) -> Result<()> {
        let function = frame.function;
        let caller = std::mem::replace(&mut self.frame, frame);
        self.frame.items = vec![None; function.expressions.len()];
        self.work += function.expressions.len() / 8;
        for (handle, variable) in function.local_variables.iter() {
            self.locate(function.local_variables.get_span(handle));
            let shape = self.named_shape(variable.ty)?;
            let (place, initial) = (self.slot(shape)?, variable.init.map(|value| self.item(value)).transpose()?);
            if initial.is_some() || self.is_guarded {
                self.store(place, shape, initial)?;
            }
            self.frame.variables.push(place);
        }
        self.block(&function.body)?;
        self.frame = caller;
        Ok(())
    }

    fn block(&mut self, block: &'a naga::Block) -> Result<()> {
        self.nested(|this| {
            for (statement, &span) in block.span_iter() {
                if this.out.block.is_none() {
                    break;
                }
                this.locate(span);
                this.statement(statement)?;
            }
            Ok(())
        })
    }

    fn jump(&mut self, target: Block) {
        self.out.end(Exit::Jump, &[(target, &[])]);
    }

    /// Falls into a block, and goes on there.
    fn enter(&mut self, block: Block) {
        self.jump(block);
        self.out.block = block.into();
    }

    /// The statements that hold others. The rest stand apart, to keep this recursion's frames small.
    fn statement(&mut self, statement: &'a Statement) -> Result<()> {
        match statement {
            Statement::Block(block) => self.block(block),
            Statement::If { condition, accept, reject } => self.branch(*condition, [accept, reject]),
            Statement::Switch { selector, cases } => self.switch(*selector, cases),
            Statement::Loop { body, continuing, break_if } => self.repeat(body, continuing, *break_if),
            Statement::Call { function, arguments, result } => self.call(*function, arguments, *result),
            _ => self.simple_statement(statement),
        }
    }

    #[inline(never)]
    fn simple_statement(&mut self, statement: &Statement) -> Result<()> {
        match *statement {
            Statement::Emit(ref range) => {
                for expression in range.clone() {
                    self.locate(self.frame.function.expressions.get_span(expression));
                    self.frame.items[expression.index()] = Some(self.evaluate(expression)?);
                }
            }
            Statement::Store { pointer, value } => {
                let (place, item) = (self.place(pointer)?, self.item(value)?);
                self.store(place, self.shape_of(pointer)?, Some(item))?;
            }
            Statement::Break if let Some(target) = self.frame.after_break => self.jump(target),
            Statement::Continue if let Some(target) = self.frame.after_continue => self.jump(target),
            Statement::Return { value } => {
                if let Some((value, place)) = value.zip(self.frame.result) {
                    let item = self.item(value)?;
                    self.store(place, self.shape_of(value)?, Some(item))?;
                }
                match self.frame.after_return {
                    Some(target) => self.jump(target),
                    None => self.out.end(Exit::Return(Default::default()), &[]),
                }
            }
            Statement::ControlBarrier(Barrier::SUB_GROUP) | Statement::MemoryBarrier(Barrier::SUB_GROUP) => {
                self.fence(Ordering::AcqRel, Scope::Wave, Spaces::all());
            }
            Statement::ControlBarrier(barrier) => self.barrier(spaces(barrier)),
            // naga drops the scope, so this takes the widest that SPIR-V could have asked for.
            Statement::MemoryBarrier(barrier) => self.fence(Ordering::AcqRel, Scope::Device, spaces(barrier)),
            Statement::WorkGroupUniformLoad { pointer, result } => {
                let place = self.place(pointer)?;
                self.barrier(Spaces::LOCAL);
                self.frame.items[result.index()] = Some(self.load(place, self.shape_of(pointer)?)?);
                self.barrier(Spaces::LOCAL);
            }
            Statement::Atomic { pointer, fun, value, result } => self.atomic(pointer, fun, value, result)?,
            _ => return self.unsupported(statement),
        }
        Ok(())
    }

    /// An error that names a statement or an expression as naga does.
    pub fn unsupported<T>(&self, what: &dyn std::fmt::Debug) -> Result<T> {
        let name: String = format!("{what:?}").chars().take_while(char::is_ascii_alphanumeric).collect();
        self.fail(format!("the operation {name} is not supported"))
    }

    fn branch(&mut self, condition: Expression, arms: [&'a naga::Block; 2]) -> Result<()> {
        let (condition, after) = (self.value(condition)?, self.out.body.add_block());
        let starts = arms.map(|arm| if arm.is_empty() { after } else { self.out.body.add_block() });
        self.out.end(Exit::Branch(condition), &starts.map(|start| (start, &[][..])));
        for (arm, start) in arms.into_iter().zip(starts).filter(|&(_, start)| start != after) {
            self.out.block = start.into();
            self.block(arm)?;
            self.jump(after);
        }
        self.out.block = after.into();
        Ok(())
    }

    fn switch(&mut self, selector: Expression, cases: &'a [SwitchCase]) -> Result<()> {
        let (selector, after) = (self.value(selector)?, self.out.body.add_block());
        let starts: Vec<Block> = cases.iter().map(|_| self.out.body.add_block()).collect();
        let (mut edges, mut constants) = (vec![(after, &[][..])], Vec::new());
        for (case, &start) in cases.iter().zip(&starts) {
            let bits = match case.value {
                SwitchValue::I32(value) => value as u64,
                SwitchValue::U32(value) => value.into(),
                SwitchValue::Default => {
                    edges[0].0 = start;
                    continue;
                }
            };
            constants.push(self.out.constant(self.out.body.ty(selector), bits));
            edges.push((start, &[]));
        }
        let constants = self.out.body.new_list(&constants);
        self.out.end(Exit::Switch(selector, constants), &edges);
        let outer = self.frame.after_break.replace(after);
        for (case, start) in cases.iter().zip(starts) {
            self.enter(start);
            self.block(&case.body)?;
            if !case.fall_through {
                self.jump(after);
            }
        }
        self.frame.after_break = outer;
        self.enter(after);
        Ok(())
    }

    fn repeat(&mut self, body: &'a naga::Block, continuing: &'a naga::Block, until: Option<Expression>) -> Result<()> {
        let [head, latch, after] = [(); 3].map(|()| self.out.body.add_block());
        let outer = (self.frame.after_break.replace(after), self.frame.after_continue.replace(latch));
        self.enter(head);
        self.block(body)?;
        self.enter(latch);
        self.block(continuing)?;
        match until {
            Some(condition) => {
                let condition = self.value(condition)?;
                self.out.end(Exit::Branch(condition), &[(after, &[]), (head, &[])]);
            }
            None => self.jump(head),
        }
        (self.frame.after_break, self.frame.after_continue) = outer;
        self.out.block = after.into();
        Ok(())
    }

    fn call(
        &mut self,
        callee: Handle<naga::Function>,
        arguments: &[Expression],
        result: Option<Expression>,
    ) -> Result<()> {
        let mut frame = Frame::new(&self.shader.functions[callee], &self.info[callee]);
        frame.arguments = arguments.iter().map(|&argument| self.item(argument)).collect::<Result<_>>()?;
        let shape = result.map(|result| self.shape_of(result)).transpose()?;
        let (place, after) = (shape.map(|shape| self.slot(shape)).transpose()?, self.out.body.add_block());
        (frame.result, frame.after_return) = (place, Some(after));
        self.body(frame)?;
        self.enter(after);
        if let Some(((result, shape), place)) = result.zip(shape).zip(place) {
            self.frame.items[result.index()] = Some(self.held_in(place, shape));
        }
        Ok(())
    }

    fn fence(&mut self, ordering: Ordering, scope: Scope, spaces: Spaces) {
        if !spaces.is_empty() {
            self.out.typed(Op::Fence(ordering, scope, spaces), Type::VOID, &[]);
        }
    }

    pub fn barrier(&mut self, spaces: Spaces) {
        self.fence(Ordering::Release, Scope::WorkGroup, spaces);
        self.out.typed(Op::Barrier, Type::VOID, &[]);
        self.fence(Ordering::Acquire, Scope::WorkGroup, spaces);
    }

    fn atomic(
        &mut self,
        pointer: Expression,
        fun: AtomicFunction,
        value: Expression,
        result: Option<Expression>,
    ) -> Result<()> {
        let (place, lanes, value) = (self.place(pointer)?, self.lanes_of(value)?, self.value(value)?);
        let mut args: Vec<Value> = vec![place.address, value];
        let op = match (fun, lanes.scalar.kind) {
            (AtomicFunction::Add, ScalarKind::Float) => AtomicOp::FAdd,
            (AtomicFunction::Subtract, ScalarKind::Float) => AtomicOp::FSub,
            (AtomicFunction::Add, _) => AtomicOp::Add,
            (AtomicFunction::Subtract, _) => AtomicOp::Sub,
            (AtomicFunction::And, _) => AtomicOp::And,
            (AtomicFunction::InclusiveOr, _) => AtomicOp::Or,
            (AtomicFunction::ExclusiveOr, _) => AtomicOp::Xor,
            (AtomicFunction::Min, ScalarKind::Sint) => AtomicOp::SMin,
            (AtomicFunction::Max, ScalarKind::Sint) => AtomicOp::SMax,
            (AtomicFunction::Min, _) => AtomicOp::UMin,
            (AtomicFunction::Max, _) => AtomicOp::UMax,
            (AtomicFunction::Exchange { compare: None }, _) => AtomicOp::Swap,
            (AtomicFunction::Exchange { compare: Some(expected) }, _) => {
                args.push(self.value(expected)?);
                AtomicOp::CompareSwap
            }
        };
        let old = self.out.typed(Op::Atomic(op, self.atomic_access(place)), lanes.ty(), &args);
        let Some(result) = result else { return Ok(()) };
        self.frame.items[result.index()] = Some(match args[..] {
            [_, _, expected] => {
                let exchanged = self.out.compare(IntCond::Eq, old, expected);
                self.compose(self.shape_of(result)?, &[old, exchanged].map(Item::Value))?
            }
            _ => Item::Value(old),
        });
        Ok(())
    }
}

fn spaces(barrier: Barrier) -> Spaces {
    let mut spaces = Spaces::empty();
    spaces.set(Spaces::GLOBAL, barrier.contains(Barrier::STORAGE));
    spaces.set(Spaces::LOCAL, barrier.contains(Barrier::WORK_GROUP));
    spaces
}
