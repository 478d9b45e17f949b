//! Appending instructions whose operands keep the hardware's rules: register files, literals and the constant bus.

use smallvec::SmallVec;
use wavelift_mc::{Accepts, Flags, Modifiers, Opcode, OperandType, Reg, ValueType, inline_constant, op};
use wavelift_mir::{self as mir, Class, Operand};

use super::{Parts, Selection, Val};

impl Selection<'_> {
    pub(super) fn push(&mut self, op: mir::Op, dst: &[&[Operand]], src: &[&[Operand]]) -> &mut mir::Inst {
        let inst = self.func.new_inst(op, dst, src);
        if inst.opcode().is_some_and(|opcode| opcode.info().flags.contains(Flags::WRITES_SCC)) {
            self.scc = None;
        }
        self.func.blocks[self.current].insts.push_mut(inst)
    }

    /// The instruction that was appended last.
    pub(super) fn last(&mut self) -> &mut mir::Inst {
        self.func.blocks[self.current].insts.last_mut().expect("an instruction was just appended")
    }

    #[inline]
    pub(super) fn new_part(&mut self, class: Class) -> Operand {
        Operand::Virt(self.func.classes.push(class))
    }

    #[inline]
    pub(super) fn new_val(&mut self, class: Class, dwords: usize) -> Val {
        let lo = Val::one(self.new_part(class));
        if dwords == 1 { lo } else { Val::pair(lo, Val::one(self.new_part(class))) }
    }

    pub(super) fn new_parts(&mut self, class: Class, dwords: usize) -> Parts {
        (0..dwords).map(|_| self.new_part(class)).collect()
    }

    #[inline]
    pub(super) fn is_vector_part(&self, part: Operand) -> bool {
        part.vreg().is_some_and(|reg| self.func.classes[reg] == Class::Vector)
    }

    /// Whether any of a value is in a VGPR.
    #[inline]
    pub(super) fn is_vector(&self, parts: &[Operand]) -> bool {
        parts.iter().any(|&part| self.is_vector_part(part))
    }

    pub(super) fn are_scalar(&self, vals: &[Val]) -> bool {
        !vals.iter().any(|val| self.is_vector(val))
    }

    pub(super) fn mask_dwords(&self) -> usize {
        self.target.wave_size() as usize / 32
    }

    /// The one of two scalar operations that works on a whole lane mask.
    pub(super) fn for_mask(&self, wave32: Opcode, wave64: Opcode) -> Opcode {
        if self.mask_dwords() == 1 { wave32 } else { wave64 }
    }

    /// A physical register or pair.
    pub(super) fn physical(first: Reg, dwords: usize) -> Val {
        let mut regs = (0..).map(|index| Operand::Phys(first.plus(index)));
        Val::constant(0, dwords).map(|_| regs.next().expect("the range has no end"))
    }

    pub(super) fn exec(&self) -> Val {
        Self::physical(Reg::EXEC, self.mask_dwords())
    }

    /// The same registers, which must be `first` and those after it.
    pub(super) fn fixed(val: Val, first: Reg) -> Val {
        let mut regs = (0..).map(|index| first.plus(index));
        val.map(|part| Operand::Fixed(part.vreg().expect("it is virtual"), regs.next().expect("the range has no end")))
    }

    /// A scalar instruction with a new result, if it has one.
    pub(super) fn salu(&mut self, opcode: Opcode, sources: &[Val]) -> Val {
        let dst = match opcode.info().dst[0].dwords_on(self.target) {
            0 => Val::NONE,
            dwords => self.new_val(Class::Scalar, dwords as usize),
        };
        self.salu_to(opcode, dst, sources);
        dst
    }

    pub(super) fn salu_to(&mut self, opcode: Opcode, dst: Val, sources: &[Val]) {
        let (mut legal, mut literal) = ([Val::NONE; 2], None);
        for (index, &source) in sources.iter().enumerate() {
            legal[index] = match source.as_const() {
                Some(bits) if self.is_inline(opcode, index, bits) => source,
                // Instructions differ in how they extend a literal to 64 bits.
                Some(bits) if (source.len() == 1 || bits < 1 << 31) && *literal.get_or_insert(bits) == bits => source,
                _ => self.in_sgprs(source),
            };
        }
        self.push(mir::Op::Real(opcode), &[&dst], &[&legal[0], &legal[1]]);
    }

    /// An instruction that has only a 16-bit immediate.
    pub(super) fn control(&mut self, opcode: Opcode, imm: u16) {
        self.push(mir::Op::Real(opcode), &[], &[]).mods.imm = imm.into();
    }

    /// A scalar instruction if all the sources are scalar, or else a vector one.
    pub(super) fn alu(&mut self, scalar: Opcode, vector: Opcode, sources: &[Val]) -> Val {
        if self.are_scalar(sources) { self.salu(scalar, sources) } else { self.valu(vector, sources) }
    }

    #[inline]
    pub(super) fn valu(&mut self, opcode: Opcode, sources: &[Val]) -> Val {
        self.valu_with(opcode, sources, None).0
    }

    /// A vector instruction's result and its carry, if it has one.
    pub(super) fn valu_with(&mut self, opcode: Opcode, sources: &[Val], mods: Option<Modifiers>) -> (Val, Val) {
        let (mut scalars, mut is_simple) = (0, mods.is_none());
        for (index, source) in sources.iter().enumerate() {
            match **source {
                [Operand::Imm(bits)] => is_simple &= self.is_inline(opcode, index, bits.into()),
                [part] => scalars += u32::from(!self.is_vector_part(part)),
                [lo @ Operand::Virt(_), hi @ Operand::Virt(_)]
                    if self.is_vector_part(lo) == self.is_vector_part(hi) =>
                {
                    scalars += u32::from(!self.is_vector_part(lo));
                }
                _ => is_simple = false,
            }
            is_simple &= !source.has_modifiers();
        }
        if is_simple
            && scalars <= 1
            && !(opcode.info().src[2].value == ValueType::Mask && sources[2].as_const().is_some())
        {
            return self.push_valu(opcode, sources, false);
        }
        self.legalize_valu(opcode, sources, mods)
    }

    fn legalize_valu(&mut self, mut opcode: Opcode, given: &[Val], mods: Option<Modifiers>) -> (Val, Val) {
        let is_plain = mods.is_none() && !given.iter().any(|source| source.has_modifiers());
        let (mut mods, mut sources) = (mods.unwrap_or_default(), [Val::NONE; 4]);
        for (index, &source) in given.iter().enumerate() {
            mods.neg |= u8::from(source.neg) << index;
            mods.abs |= u8::from(source.abs) << index;
            sources[index] = source;
        }
        let sources = &mut sources[..given.len()];
        if is_plain
            && let [first, second, ..] = sources
            && self.is_vector(first)
            && !self.is_vector(second)
            && let Some(commuted) = opcode.commuted().filter(|&it| self.target.has(it))
        {
            std::mem::swap(first, second);
            opcode = commuted;
        }
        let needs_vcc = self.legalize_sources(opcode, sources, is_plain);
        let results = self.push_valu(opcode, sources, needs_vcc);
        self.last().mods = mods;
        results
    }

    fn push_valu(&mut self, opcode: Opcode, sources: &[Val], needs_vcc: bool) -> (Val, Val) {
        let [first, second] = opcode.info().dst;
        let mut new = |ty: OperandType| match ty.value {
            ValueType::None => (Val::NONE, Val::NONE),
            ValueType::Mask => {
                let mask = self.new_val(Class::Scalar, self.mask_dwords());
                (mask, if needs_vcc { Self::fixed(mask, Reg::VCC) } else { mask })
            }
            _ => {
                let result = self.new_val(Class::Vector, ty.dwords.into());
                (result, result)
            }
        };
        let ((result, result_slot), (carry, carry_slot)) = (new(first), new(second));
        let source = |index: usize| sources.get(index).map_or(&[][..], |source| source);
        let src = [source(0), source(1), source(2), source(3)];
        let inst = self.func.new_inst(mir::Op::Real(opcode), &[&result_slot, &carry_slot], &src);
        self.func.blocks[self.current].insts.push(inst);
        (result, carry)
    }

    /// A three-source instruction, if the target has it and it takes the sources as they are.
    pub(super) fn try_valu(&mut self, opcode: Opcode, sources: [Val; 3]) -> Option<Val> {
        let mut scalars = 0;
        let mut literals = 0;
        for (index, &source) in sources.iter().enumerate() {
            let is_literal = source.as_const().map(|bits| !self.is_inline(opcode, index, bits));
            if is_literal != Some(false) && !self.is_vector(&source) && !sources[..index].contains(&source) {
                scalars += 1;
                literals += u32::from(is_literal.is_some());
            }
        }
        // In a loop, a literal is moved to an SGPR once, outside.
        let takes_literals = literals <= u32::from(self.target.allows_vop3_literal()) || self.is_in_loop();
        let fits = self.target.has(opcode) && scalars <= self.target.scalar_source_limit(opcode) && takes_literals;
        fits.then(|| self.valu(opcode, &sources))
    }

    #[inline]
    pub(super) fn is_inline(&self, opcode: Opcode, index: usize, bits: u64) -> bool {
        inline_constant(bits, opcode.info().src[index].value, self.target).is_some()
    }

    /// Moves to registers the sources that do not fit. Returns whether only the short encoding, with VCC, will do.
    fn legalize_sources(&mut self, opcode: Opcode, sources: &mut [Val], is_plain: bool) -> bool {
        let info = opcode.info();
        let mut bus = SmallVec::<[Val; 4]>::new();
        for (source, ty) in sources.iter_mut().zip(&info.src) {
            if ty.value == ValueType::Mask {
                *source = self.in_sgprs(*source);
                bus.push(*source);
            }
        }
        let is_short = is_plain
            && opcode.on(self.target).is_some_and(|variant| variant.format.is_short_valu())
            && sources.get(1).is_none_or(|second| second.iter().all(|&part| self.is_vector_part(part)));
        let (mut literal, mut needs_vcc) = (None, false);
        let mut moved = SmallVec::<[(Val, Val); 3]>::new();
        for (index, source) in sources.iter_mut().enumerate() {
            let ty = info.src[index];
            let constant = source.as_const();
            if ty.value == ValueType::Mask || constant.is_some_and(|bits| self.is_inline(opcode, index, bits)) {
                continue;
            }
            let is_on_bus = bus.iter().any(|other| **other == **source);
            let has_room = is_on_bus || bus.len() < self.target.scalar_source_limit(opcode) as usize;
            if self.is_vector(source) || !has_room || !ty.accepts.contains(Accepts::SGPR) {
                *source = self.in_vgprs(*source);
                continue;
            }
            if !is_on_bus {
                bus.push(*source);
            }
            let takes_literal = self.target.allows_vop3_literal() || is_short && index == 0;
            // A literal is the high half of a double. Instructions differ in how they extend one to an integer.
            let is_literal =
                |bits: u64| source.len() == 1 || ty.value.is_float() && bits as u32 == 0 && !source.has_modifiers();
            if constant.is_some_and(is_literal) && takes_literal && literal.is_none() {
                literal = constant;
                needs_vcc = !self.target.allows_vop3_literal();
            } else if constant.is_some() && constant == literal && is_on_bus {
                // The same literal again.
            } else if let Some(&(_, registers)) = moved.iter().find(|(other, _)| **other == **source) {
                // A second copy would take another place on the bus.
                *source = registers;
            } else {
                let registers = self.in_sgprs(*source);
                moved.push((std::mem::replace(source, registers), registers));
            }
        }
        needs_vcc
    }

    pub(super) fn add(&mut self, a: Val, b: Val) -> Val {
        match (a.as_const(), b.as_const()) {
            (Some(a), Some(b)) => Val::imm((a + b) as u32),
            (Some(0), _) => b,
            (_, Some(0)) => a,
            _ if self.are_scalar(&[a, b]) => self.salu(op::S_ADD_I32, &[a, b]),
            _ if self.target.has(op::V_ADD_U32) => self.valu(op::V_ADD_U32, &[a, b]),
            _ => self.valu(op::V_ADD_CO_U32, &[a, b]),
        }
    }

    pub(super) fn sub(&mut self, a: Val, b: Val) -> Val {
        let vector = if self.target.has(op::V_SUB_U32) { op::V_SUB_U32 } else { op::V_SUB_CO_U32 };
        if b.is_zero() { a } else { self.alu(op::S_SUB_I32, vector, &[a, b]) }
    }
}
