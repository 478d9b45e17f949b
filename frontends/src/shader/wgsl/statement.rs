//! Statements: control flow, calls, stores, atomics and barriers.

use naga::{AtomicFunction, Barrier, Handle, ScalarKind, Statement, SwitchCase, SwitchValue};
use wavelift_ir::{AtomicOp, Block, Exit, IntCond, Ordering, Scope, Spaces};

use super::table::written_locals;
use super::{Expression, Frame, Result, Translator};
use crate::shader::lower::{Item, Lvalue};

impl<'a> Translator<'a> {
    /// Lowers the body of the frame's function.
    pub fn body(&mut self) -> Result<()> {
        let function = self.frame.function;
        self.low.add_work(function.expressions.len() / 8 + function.local_variables.len())?;
        let mut written = None;
        for (handle, variable) in function.local_variables.iter() {
            self.locate(function.local_variables.get_span(handle));
            let (layout, initial) = (self.layout(variable.ty)?, variable.init.map(|it| self.item(it)).transpose()?);
            let mut is_written =
                || written.get_or_insert_with(|| written_locals(function, self.frame.info))[handle.index()];
            let lvalue = match initial.filter(|&item| self.is_table(item, layout) && !is_written()) {
                Some(item) => self.low.table(item, layout)?,
                None => self.low.local(layout).and_then(|lvalue| self.initialise(lvalue, initial))?,
            };
            self.frame.variables.push(self.low.pointer(lvalue));
        }
        self.block(&function.body)?;
        // naga has checked that a function with a result does not run off its end.
        if function.result.is_none() { self.low.ret(None) } else { Ok(()) }
    }

    /// A variable with no initial value starts as zero.
    pub fn initialise(&mut self, lvalue: Lvalue, initial: Option<Item>) -> Result<Lvalue> {
        let initial = initial.unwrap_or_else(|| self.low.zero(lvalue.layout));
        self.low.store(lvalue, initial).map(|()| lvalue)
    }

    fn block(&mut self, block: &'a naga::Block) -> Result<()> {
        self.first_statements(block, block.len())
    }

    fn first_statements(&mut self, block: &'a naga::Block, count: usize) -> Result<()> {
        self.nested(|this| {
            for (statement, &span) in block.span_iter().take(count) {
                if this.low.out.block.is_none() {
                    break;
                }
                this.locate(span);
                this.statement(statement)?;
            }
            Ok(())
        })
    }

    /// Only compound statements are handled here, to keep this recursion's frames small.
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

    fn simple_statement(&mut self, statement: &Statement) -> Result<()> {
        match *statement {
            Statement::Emit(ref range) => {
                for expression in range.clone() {
                    self.locate(self.frame.function.expressions.get_span(expression));
                    self.frame.items[expression.index()] = Some(self.evaluate(expression)?);
                }
            }
            Statement::Store { pointer, value } => {
                let (lvalue, item) = (self.lvalue(pointer)?, self.item(value)?);
                self.low.store(lvalue, item)?;
            }
            Statement::Break if let Some(target) = self.frame.after_break => self.low.jump(target),
            Statement::Continue if let Some(target) = self.frame.after_continue => self.low.jump(target),
            Statement::Return { value } => {
                let result = value.map(|value| self.item(value)).transpose()?;
                self.low.ret(result)?;
            }
            Statement::ControlBarrier(Barrier::SUB_GROUP) => self.low.wave_barrier(),
            Statement::ControlBarrier(barrier) => self.low.barrier(Scope::WorkGroup, spaces(barrier)),
            Statement::MemoryBarrier(barrier) => self.low.fence(Ordering::AcqRel, Scope::Device, spaces(barrier)),
            Statement::WorkGroupUniformLoad { pointer, result } => {
                let lvalue = self.lvalue(pointer)?;
                self.low.barrier(Scope::WorkGroup, Spaces::LOCAL);
                self.frame.items[result.index()] = Some(self.low.load(lvalue)?);
                self.low.barrier(Scope::WorkGroup, Spaces::LOCAL);
            }
            Statement::Atomic { pointer, fun, value, result } => self.atomic(pointer, fun, value, result)?,
            Statement::SubgroupBallot { result, predicate } => {
                self.frame.items[result.index()] = Some(Item::Value(self.ballot(predicate)?));
            }
            Statement::SubgroupGather { mode, argument, result } => {
                self.frame.items[result.index()] = Some(Item::Value(self.gather(mode, argument)?));
            }
            Statement::SubgroupCollectiveOperation { op, collective_op, argument, result } => {
                self.frame.items[result.index()] = Some(Item::Value(self.collective(op, collective_op, argument)?));
            }
            _ => return self.unsupported(statement),
        }
        Ok(())
    }

    /// A chain of `else if` is followed in a loop, so that it does not count as nesting.
    fn branch(&mut self, mut condition: Expression, mut arms: [&'a naga::Block; 2]) -> Result<()> {
        let after = self.low.out.body.add_block();
        loop {
            let (holds, starts) = (self.value(condition)?, arms.map(|_| self.low.out.body.add_block()));
            self.low.end(Exit::Branch(holds), &starts);
            self.low.enter(starts[0]);
            self.block(arms[0])?;
            self.low.jump(after);
            self.low.enter(starts[1]);
            let Some((Statement::If { condition: next, accept, reject }, before)) = arms[1].split_last() else {
                self.block(arms[1])?;
                break;
            };
            self.first_statements(arms[1], before.len())?;
            if self.low.out.block.is_none() {
                break;
            }
            (condition, arms) = (*next, [accept, reject]);
        }
        self.low.enter(after);
        Ok(())
    }

    fn switch(&mut self, selector: Expression, cases: &'a [SwitchCase]) -> Result<()> {
        let (selector, after) = (self.value(selector)?, self.low.out.body.add_block());
        let starts: Vec<Block> = cases.iter().map(|_| self.low.out.body.add_block()).collect();
        let (mut targets, mut constants) = (vec![after], Vec::new());
        for (case, &start) in cases.iter().zip(&starts) {
            let bits = match case.value {
                SwitchValue::I32(value) => value as u64,
                SwitchValue::U32(value) => value.into(),
                SwitchValue::Default => {
                    targets[0] = start;
                    continue;
                }
            };
            constants.push(self.low.out.constant(self.low.out.body.ty(selector), bits));
            targets.push(start);
        }
        let constants = self.low.out.body.new_list(&constants);
        self.low.end(Exit::Switch(selector, constants), &targets);
        let outer = self.frame.after_break.replace(after);
        for (case, start) in cases.iter().zip(starts) {
            self.low.enter(start);
            self.block(&case.body)?;
            if !case.fall_through {
                self.low.jump(after);
            }
        }
        self.frame.after_break = outer;
        self.low.enter(after);
        Ok(())
    }

    fn repeat(&mut self, body: &'a naga::Block, continuing: &'a naga::Block, until: Option<Expression>) -> Result<()> {
        let [head, latch, after] = [(); 3].map(|()| self.low.out.body.add_block());
        let outer = (self.frame.after_break.replace(after), self.frame.after_continue.replace(latch));
        self.low.note_loop(head, after);
        self.low.enter(head);
        self.block(body)?;
        self.low.enter(latch);
        self.block(continuing)?;
        match until {
            Some(condition) => self.value(condition).map(|it| self.low.end(Exit::Branch(it), &[after, head]))?,
            None => self.low.jump(head),
        }
        (self.frame.after_break, self.frame.after_continue) = outer;
        self.low.enter(after);
        Ok(())
    }

    fn call(
        &mut self,
        callee: Handle<naga::Function>,
        arguments: &[Expression],
        result: Option<Expression>,
    ) -> Result<()> {
        let arguments = arguments.iter().map(|&argument| self.item(argument)).collect::<Result<Vec<_>>>()?;
        let function = &self.shader.functions[callee];
        let layout = function.result.as_ref().map(|result| self.layout(result.ty)).transpose()?;
        let mut call = self.low.start_call(callee.index() as u32, &arguments, layout)?;
        if let Some(arguments) = self.low.start_callee(&call, function.name.as_deref().unwrap_or_default())? {
            let frame = Frame { arguments, ..Frame::new(function, &self.info[callee]) };
            let caller = std::mem::replace(&mut self.frame, frame);
            self.body()?;
            self.frame = caller;
            self.low.finish_callee(&call)?;
        }
        let item = self.low.finish_call(&mut call)?;
        if let Some(result) = result {
            self.frame.items[result.index()] = item;
        }
        Ok(())
    }

    fn atomic(
        &mut self,
        pointer: Expression,
        fun: AtomicFunction,
        value: Expression,
        result: Option<Expression>,
    ) -> Result<()> {
        let (lvalue, kind, value) = (self.lvalue(pointer)?, self.scalar_of(value)?.kind, self.value(value)?);
        let mut expected = None;
        let op = match (fun, kind) {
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
            (AtomicFunction::Exchange { compare: Some(compare) }, _) => {
                expected = Some(self.value(compare)?);
                AtomicOp::CompareSwap
            }
        };
        let old = self.low.atomic(op, lvalue, Scope::Device, value, expected)?;
        let Some(result) = result else { return Ok(()) };
        self.frame.items[result.index()] = Some(match expected {
            Some(expected) => {
                let exchanged = self.low.out.compare(IntCond::Eq, old, expected);
                self.low.compose(self.layout_of(result)?, &[old, exchanged].map(Item::Value))?
            }
            None => Item::Value(old),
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
