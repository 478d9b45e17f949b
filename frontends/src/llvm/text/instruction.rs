//! What follows the opcode of an instruction or a constant expression. Operands go to the end of `Records::operands`.

use wavelift_ir::{AddressSpace, Flags, Op, Ordering, Type};

use super::Parser;
use super::keywords::{FLAGS, FLOAT_CONDITIONS, INT_CONDITIONS, ORDERINGS, Syntax};
use crate::llvm::records::{
    Callee, Instruction, Memory, Opcode, Source, Use, atomic_op, fixed_arguments, scope_named,
    variable_argument_by_value,
};
use crate::llvm::types::Ty;
use crate::llvm::{Result, unsupported};

impl Parser<'_> {
    /// Fills in the record of an instruction. A constant expression has parentheses round its operands, and this takes
    /// the opening one.
    #[inline(always)]
    pub fn instruction(&mut self, syntax: Syntax, inst: &mut Instruction) -> Result<()> {
        inst.opcode = match syntax {
            Syntax::Binary(op) => {
                (inst.opcode, inst.flags) = (Opcode::Arithmetic(*op), self.flags());
                return self.operand_pair();
            }
            Syntax::Compare { is_float } => {
                inst.flags = self.flags();
                let op =
                    if is_float { self.text.keyword(&FLOAT_CONDITIONS) } else { self.text.keyword(&INT_CONDITIONS) };
                let op = op.ok_or_else(|| self.text.expected("a comparison, such as `ult`"))?;
                self.operand_pair()?;
                Opcode::Compare(*op)
            }
            Syntax::Cast(opcode) => {
                (inst.opcode, inst.flags) = (*opcode, self.flags());
                self.operands(1)?;
                self.text.expect_word("to")?;
                return self.ty().map(|ty| inst.ty = ty);
            }
            Syntax::Operands(opcode, count) => {
                (inst.opcode, inst.flags) = (*opcode, self.flags());
                return self.operands(count);
            }
            Syntax::Indexed(opcode, count) => {
                self.operands(count)?;
                while self.text.eat_comma_before_operand() {
                    let (position, value) = (self.text.position(), Source::Bits(self.text.number()?));
                    self.out.operands.push(Use { value, ty: Ty::Single(Type::I64), position });
                }
                *opcode
            }
            Syntax::GetElementPtr => self.element_pointer(inst)?,
            Syntax::Load => self.load_or_store(inst, true).map(|()| Opcode::Load)?,
            Syntax::Store => self.load_or_store(inst, false).map(|()| Opcode::Store)?,
            Syntax::Alloca => self.alloca(inst)?,
            Syntax::AtomicRmw => self.atomic_rmw(&mut inst.memory)?,
            Syntax::CmpXchg => self.cmpxchg(&mut inst.memory)?,
            Syntax::Fence => self.atomicity(&mut inst.memory).map(|()| Opcode::Fence)?,
            Syntax::Tail => return self.text.expect_word("call").and_then(|()| self.call(inst)),
            Syntax::Call => return self.call(inst),
            Syntax::VaArg => {
                self.operand()?;
                self.text.expect(b',')?;
                inst.ty = self.ty()?;
                Opcode::VaArg
            }
            Syntax::Phi => self.phi(inst).map(|()| Opcode::Phi)?,
            Syntax::Br => self.branch().map(|()| Opcode::Br)?,
            Syntax::Switch => self.switch().map(|()| Opcode::Switch)?,
            Syntax::Ret => match self.result_ty()? {
                Ty::VOID => Opcode::Ret,
                ty => self.value(ty).map(|()| Opcode::Ret)?,
            },
            Syntax::Unreachable => Opcode::Unreachable,
        };
        Ok(())
    }

    #[inline(always)]
    fn flags(&mut self) -> Flags {
        let mut flags = Flags::empty();
        while self.text.window().is_some_and(|&start| FLAGS.may_start(start))
            && let Some(&flag) = self.flag()
        {
            flags |= flag;
        }
        flags
    }

    #[inline(never)]
    fn flag(&mut self) -> Option<&'static Flags> {
        self.text.keyword(&FLAGS)
    }

    #[inline(always)]
    fn open_expression(&mut self) -> Result<()> {
        if self.depth > 0 { self.text.expect(b'(') } else { Ok(()) }
    }

    /// Operands that each have a type, with commas between them.
    #[inline(always)]
    fn operands(&mut self, count: u8) -> Result<()> {
        self.open_expression()?;
        self.operand()?;
        for _ in 1..count {
            self.next_operand()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn next_operand(&mut self) -> Result<()> {
        self.text.expect(b',')?;
        self.operand()
    }

    /// `type a, b`, where a constant expression repeats the type.
    #[inline(always)]
    fn operand_pair(&mut self) -> Result<()> {
        self.operands(1)?;
        self.text.expect(b',')?;
        match self.out.operands.last() {
            Some(first) if self.depth == 0 => self.value(first.ty),
            _ => self.operand(),
        }
    }

    fn element_pointer(&mut self, inst: &mut Instruction) -> Result<Opcode> {
        let mut nusw = false;
        loop {
            if !matches!(self.text.window(), Some([b'i', b'n'] | [b'n', _])) {
                break;
            } else if self.text.eat_word("inbounds") {
                inst.flags |= Flags::NSW;
            } else if self.text.eat_word("nuw") {
                inst.flags |= Flags::NUW;
            } else if self.text.eat_word("nusw") {
                nusw = true;
            } else if self.text.at_word("inrange") {
                self.text.skip_word_with_arguments("inrange")?;
            } else {
                break;
            }
        }
        self.open_expression()?;
        inst.ty = self.ty()?;
        self.next_operand()?;
        while self.text.eat_comma_before_operand() {
            self.operand()?;
        }
        Ok(Opcode::GetElementPtr { nusw })
    }

    fn load_or_store(&mut self, inst: &mut Instruction, is_load: bool) -> Result<()> {
        let is_atomic = self.text.eat_word("atomic");
        inst.memory.is_volatile = self.text.eat_word("volatile");
        inst.ty = self.ty()?;
        if !is_load {
            self.value(inst.ty)?;
        }
        self.next_operand()?;
        if is_atomic {
            self.atomicity(&mut inst.memory)?;
        }
        self.optional_alignment(&mut inst.memory)
    }

    #[inline(always)]
    fn optional_alignment(&mut self, memory: &mut Memory) -> Result<()> {
        if self.text.eat_comma_before_operand() {
            self.text.expect_word("align")?;
            memory.align_log2 = Some(self.text.alignment()?.trailing_zeros() as u8);
        }
        Ok(())
    }

    /// A scope, if it is not the system's, and an ordering.
    fn atomicity(&mut self, memory: &mut Memory) -> Result<()> {
        if self.text.eat_word("syncscope") {
            self.text.expect(b'(')?;
            let name = self.text.string()?;
            self.text.expect(b')')?;
            memory.scope = scope_named(name.of(self.text.source), name.position())?;
        }
        self.ordering().map(|ordering| memory.ordering = ordering)
    }

    fn ordering(&mut self) -> Result<Ordering> {
        let ordering = self.text.keyword(&ORDERINGS).copied();
        ordering.ok_or_else(|| self.text.expected("an ordering, such as `monotonic` or `seq_cst`"))
    }

    fn atomic_rmw(&mut self, memory: &mut Memory) -> Result<Opcode> {
        memory.is_volatile = self.text.eat_word("volatile");
        let (position, name) = (self.text.position(), self.text.word());
        let Some(op) = atomic_op(name) else {
            unsupported!(position, "the atomic operation `{name:.40}` is not supported");
        };
        self.operands(2)?;
        self.atomicity(memory)?;
        self.optional_alignment(memory).map(|()| Opcode::AtomicRmw(op))
    }

    fn cmpxchg(&mut self, memory: &mut Memory) -> Result<Opcode> {
        self.text.eat_word("weak");
        memory.is_volatile = self.text.eat_word("volatile");
        self.operands(3)?;
        self.atomicity(memory)?;
        let on_failure = self.ordering()?;
        self.optional_alignment(memory).map(|()| Opcode::CmpXchg(on_failure))
    }

    fn alloca(&mut self, inst: &mut Instruction) -> Result<Opcode> {
        let mut pointer = Type::ptr(AddressSpace::Flat);
        inst.ty = self.ty()?;
        while self.text.eat_comma_before_operand() {
            if self.text.eat_word("align") {
                inst.memory.align_log2 = Some(self.text.alignment()?.trailing_zeros() as u8);
            } else if self.text.at_word("addrspace") {
                pointer = self.pointer_ty()?;
            } else {
                self.operand()?;
            }
        }
        Ok(Opcode::Alloca(pointer))
    }

    fn call(&mut self, inst: &mut Instruction) -> Result<()> {
        inst.flags = self.flags();
        self.calling_convention()?;
        self.param_attributes()?;
        let is_global = self.text.peek() == b'a' && self.address_space()? == 1;
        inst.ty = self.result_ty()?;
        let fixed = if self.text.eat(b'(') { self.parameter_types()? } else { None };
        let callee = self.callee(if is_global { AddressSpace::Global } else { AddressSpace::Flat })?;
        let (first, mut aligns_log2) = (self.out.operands.len(), [0; 2]);
        self.text.expect(b'(')?;
        self.list(b')', |parser| {
            if parser.spaced_operand().is_none()
                && let Some(align) =
                    parser.argument(fixed.is_some_and(|fixed| parser.out.operands.len() - first >= fixed.into()))?
                && let Some(slot) = aligns_log2.get_mut(parser.out.operands.len() - 1 - first)
            {
                *slot = align.trailing_zeros() as u8;
            }
            Ok(())
        })?;
        if let (Callee::Symbol(symbol), &[Use { value: Source::Opaque, position, .. }]) =
            (callee, &self.out.operands[first..])
            && self.out.string(self.out.symbols[symbol as usize].name).starts_with("llvm.read_")
        {
            self.out.operands[first].value = Source::Register(self.detour(position, Self::register_name)?);
        }
        if !matches!(self.text.peek(), b'%' | b',') {
            self.function_attributes(None)?;
        }
        let has_bundles = self.text.peek() == b'[';
        if has_bundles {
            self.text.skip_brackets()?;
        }
        inst.opcode = Opcode::Call { callee, aligns_log2, has_bundles, fixed };
        Ok(())
    }

    /// Skips the types of a callee's parameters. If it takes variable arguments, returns how many come before those.
    fn parameter_types(&mut self) -> Result<Option<u16>> {
        let (mut count, mut fixed) = (0, None);
        self.list(b')', |parser| {
            if parser.text.eat_word("...") {
                fixed = fixed_arguments(count, parser.text.position())?;
                return Ok(());
            }
            count += 1;
            parser.text.skip_list_item()
        })?;
        Ok(fixed)
    }

    fn callee(&mut self, space: AddressSpace) -> Result<Callee> {
        if self.text.peek() == b'@' {
            let name = self.symbol_name()?;
            return self.reach(name).map(Callee::Symbol);
        } else if !self.text.eat_word("asm") {
            return self.value(Ty::Single(Type::ptr(space))).map(|()| Callee::Pointer);
        }
        // All assembly is taken to have side effects.
        self.text.eat_word("sideeffect");
        self.text.eat_word("alignstack");
        let text = self.text.string()?;
        self.text.expect(b',')?;
        let constraints = self.text.string()?;
        Ok(Callee::Asm { text: self.add_string(text)?, constraints: self.add_string(constraints)? })
    }

    /// Returns the alignment that its attributes promise.
    #[inline(never)]
    fn argument(&mut self, is_variable: bool) -> Result<Option<u32>> {
        if self.text.at_word("metadata") || self.text.at_word("token") {
            let (position, mut value) = (self.text.position(), Source::Opaque);
            if self.text.eat_word("metadata") && self.text.starts_with("!\"") {
                self.text.skip(1);
                let text = self.text.string()?;
                value = Source::Text(self.add_string(text)?);
            }
            self.out.operands.push(Use { value, ty: Ty::VOID, position });
            return self.text.skip_list_item().map(|()| None);
        }
        let ty = self.ty()?;
        let found = if self.text.peek() == b'%' { Default::default() } else { self.param_attributes()? };
        if is_variable && found.by_value.is_some() {
            return variable_argument_by_value(self.text.position());
        }
        self.value(ty).map(|()| found.align)
    }

    fn phi(&mut self, inst: &mut Instruction) -> Result<()> {
        self.flags();
        inst.ty = self.ty()?;
        while self.text.eat(b'[') {
            self.value(inst.ty)?;
            self.text.expect(b',')?;
            self.block()?;
            self.text.expect(b']')?;
            if !self.text.eat_comma_before_operand() {
                break;
            }
        }
        Ok(())
    }

    /// `%block`
    fn block(&mut self) -> Result<()> {
        self.spaced_value(Ty::VOID).map_or_else(|| self.local(Ty::VOID), Ok)
    }

    /// `, label %block`
    fn next_label(&mut self) -> Result<()> {
        self.text.expect(b',')?;
        self.text.expect_word("label")?;
        self.block()
    }

    fn branch(&mut self) -> Result<()> {
        if self.text.eat_word("label") {
            return self.block();
        }
        self.operand()?;
        self.next_label()?;
        self.next_label()
    }

    fn switch(&mut self) -> Result<()> {
        self.operand()?;
        self.next_label()?;
        self.text.expect(b'[')?;
        while !self.text.eat(b']') {
            self.nested(Self::operand)?;
            self.next_label()?;
        }
        Ok(())
    }
}

/// Whether an opcode may also start a constant expression.
pub fn is_constant_expression(syntax: Syntax) -> bool {
    use Op::*;
    matches!(
        syntax,
        Syntax::GetElementPtr
            | Syntax::Compare { is_float: false }
            | Syntax::Operands(Opcode::Select, _)
            | Syntax::Binary(Add | Sub | Mul | Shl | LShr | AShr | And | Or | Xor)
            | Syntax::Cast(Opcode::Bitcast | Opcode::PtrToInt | Opcode::IntToPtr)
            | Syntax::Cast(Opcode::Cast(Trunc | ZExt | SExt | SpaceCast))
    )
}
