//! Appending instructions whose operands keep the hardware's rules: register files, literals and the constant bus.

use wavelift_mc::{Accepts, Flags, Modifiers, Opcode, OperandType, Reg, ValueType, inline_constant, op};
use wavelift_mir::{self as mir, Class, InstFlags};

use super::val::Slot;
use super::{Part, Parts, Selection, Val, are_scalar};

impl Selection<'_> {
    /// Appends an instruction whose slots `fill` adds to the pool, in order. It gives where each ends.
    #[inline(always)]
    pub(super) fn push_with(&mut self, op: mir::Op, fill: impl FnOnce(&mut Self) -> [usize; 6]) -> &mut mir::Inst {
        let start = self.func.operands.len();
        let ends = fill(self);
        self.close(op, start, ends)
    }

    #[inline(always)]
    fn close(&mut self, op: mir::Op, start: usize, ends: [usize; 6]) -> &mut mir::Inst {
        self.place(op, start, ends.map(|end| (end - start) as u8))
    }

    #[inline(always)]
    fn place(&mut self, op: mir::Op, start: usize, ends: [u8; 6]) -> &mut mir::Inst {
        let inst = mir::Inst {
            op,
            flags: InstFlags::empty(),
            object: 0,
            start: start as u32,
            ends,
            mods: Modifiers::default(),
        };
        self.func.blocks[self.current].insts.push_mut(inst)
    }

    #[inline(always)]
    pub(super) fn slot(&mut self, dwords: impl Slot) -> usize {
        dwords.append_to(&mut self.func.operands);
        self.func.operands.len()
    }

    #[inline(always)]
    fn push_slots<S: Slot>(&mut self, op: mir::Op, dst: [S; 2], src: &[S]) -> &mut mir::Inst {
        let start = self.func.operands.len();
        let mut ends = [0; 6];
        ends[0] = self.slot(dst[0]);
        ends[1] = self.slot(dst[1]);
        for index in 0..4 {
            ends[index + 2] = if index < src.len() { self.slot(src[index]) } else { ends[index + 1] };
        }
        self.close(op, start, ends)
    }

    /// Appends an instruction with at most one result.
    #[inline(never)]
    pub(super) fn push(&mut self, op: mir::Op, dst: Val, src: &[Val]) -> &mut mir::Inst {
        self.note_scc(op);
        match *src {
            [a, b] if dst.len() == 1 && a.len() == 1 && b.len() == 1 => self.push_dwords(op, dst.part(), &[a, b]),
            [a] if dst.len() == 1 && a.len() == 1 => self.push_dwords(op, dst.part(), &[a]),
            _ => self.push_slots(op, [dst, Val::NONE], src),
        }
    }

    /// Appends an instruction with operands of any size.
    pub(super) fn push_tuples(&mut self, op: mir::Op, dst: [&[Part]; 2], src: &[&[Part]]) -> &mut mir::Inst {
        self.note_scc(op);
        self.push_slots(op, dst, src)
    }

    fn note_scc(&mut self, op: mir::Op) {
        if self.scc.is_some() && matches!(op, mir::Op::Real(opcode) if opcode.is(Flags::WRITES_SCC)) {
            self.scc = None;
        }
    }

    /// The instruction that was appended last.
    pub(super) fn last(&mut self) -> &mut mir::Inst {
        self.func.blocks[self.current].insts.last_mut().expect("an instruction was just appended")
    }

    #[inline(always)]
    pub(super) fn new_part(&mut self, class: Class) -> Part {
        Part::register(self.func.classes.push(class), class)
    }

    #[inline]
    pub(super) fn new_val(&mut self, class: Class, dwords: usize) -> Val {
        let lo = Val::one(self.new_part(class));
        if dwords == 1 { lo } else { Val::pair(lo, Val::one(self.new_part(class))) }
    }

    #[inline]
    pub(super) fn new_parts(&mut self, class: Class, dwords: usize) -> Parts {
        let mut parts = Parts::new();
        for _ in 0..dwords {
            parts.push(self.new_part(class));
        }
        parts
    }

    pub(super) fn mask_dwords(&self) -> usize {
        self.target.wave_size() as usize / 32
    }

    /// The one of two scalar operations that works on a whole lane mask.
    pub(super) fn for_mask(&self, wave32: Opcode, wave64: Opcode) -> Opcode {
        if self.mask_dwords() == 1 { wave32 } else { wave64 }
    }

    pub(super) fn exec(&self) -> Val {
        Val::physical(Reg::EXEC, self.mask_dwords())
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
                Some(bits) if (!source.is_pair() || bits < 1 << 31) && *literal.get_or_insert(bits) == bits => source,
                _ => self.in_sgprs(source),
            };
        }
        self.push(mir::Op::Real(opcode), dst, &legal[..sources.len()]);
    }

    /// An instruction that has only a 16-bit immediate.
    pub(super) fn control(&mut self, opcode: Opcode, imm: u16) {
        self.push(mir::Op::Real(opcode), Val::NONE, &[]).mods.imm = imm.into();
    }

    /// A scalar instruction if all the sources are scalar, or else a vector one.
    #[inline]
    pub(super) fn alu(&mut self, scalar: Opcode, vector: Opcode, sources: &[Val]) -> Val {
        if are_scalar(sources) { self.salu(scalar, sources) } else { self.valu(vector, sources) }
    }

    /// A vector instruction with a new result. Its second one, if it has one, is left in `carry`.
    #[inline(never)]
    pub(super) fn valu(&mut self, opcode: Opcode, sources: &[Val]) -> Val {
        let (mut is_bus_taken, mut has_pair) = (false, false);
        for (index, source) in sources.iter().enumerate() {
            let fits = match source.as_const() {
                _ if source.has_modifiers() => false,
                _ if source.is_all_vector() => true,
                Some(bits) => {
                    let is_mask = index == 2 && opcode.info().src[2].value == ValueType::Mask;
                    !is_mask && !source.is_pair() && self.is_inline(opcode, index, bits)
                }
                None if source.is_pair() && (!source.is_all_scalar() || source.is_fixed()) => false,
                None => !std::mem::replace(&mut is_bus_taken, true),
            };
            if !fits {
                return self.legalize_valu(opcode, sources, None);
            }
            has_pair |= source.is_pair();
        }
        let [first, second] = &opcode.info().dst;
        if has_pair || sources.len() > 3 || first.dwords != 1 || first.value == ValueType::Mask || second.exists() {
            return self.push_valu(opcode, sources, false);
        }
        let result = self.new_part(Class::Vector);
        self.push_dwords(mir::Op::Real(opcode), result, sources);
        Val::one(result)
    }

    /// Appends the commonest kind of instruction: a result and one to three sources, each of one dword.
    #[inline(always)]
    fn push_dwords(&mut self, op: mir::Op, dst: Part, src: &[Val]) -> &mut mir::Inst {
        let (operands, operand) = (&mut self.func.operands, |source: Val| source.part().operand());
        let start = operands.len();
        let ends = match *src {
            [a] => {
                operands.extend([dst.operand(), operand(a)]);
                [1, 1, 2, 2, 2, 2]
            }
            [a, b] => {
                operands.extend([dst.operand(), operand(a), operand(b)]);
                [1, 1, 2, 3, 3, 3]
            }
            [a, b, c] => {
                operands.extend([dst.operand(), operand(a), operand(b), operand(c)]);
                [1, 1, 2, 3, 4, 4]
            }
            _ => unreachable!("an instruction with {} sources", src.len()),
        };
        self.place(op, start, ends)
    }

    pub(super) fn modified_valu(&mut self, opcode: Opcode, sources: &[Val], mods: Modifiers) -> Val {
        self.legalize_valu(opcode, sources, Some(mods))
    }

    #[inline(never)]
    fn legalize_valu(&mut self, mut opcode: Opcode, given: &[Val], mods: Option<Modifiers>) -> Val {
        let is_plain = mods.is_none() && !given.iter().any(|source| source.has_modifiers());
        let (mut mods, mut sources) = (mods.unwrap_or_default(), [Val::NONE; 4]);
        for (index, &source) in given.iter().enumerate() {
            mods.neg |= u8::from(source.is_negated()) << index;
            mods.abs |= u8::from(source.is_absolute()) << index;
            sources[index] = source;
        }
        let sources = &mut sources[..given.len()];
        if is_plain
            && let [first, second, ..] = sources
            && first.is_vector()
            && !second.is_vector()
            && let Some(commuted) = opcode.commuted().filter(|&it| self.target.has(it))
        {
            std::mem::swap(first, second);
            opcode = commuted;
        }
        let needs_vcc = self.legalize_sources(opcode, sources, is_plain);
        let result = self.push_valu(opcode, sources, needs_vcc);
        if !is_plain {
            self.last().mods = mods;
        }
        result
    }

    #[inline(never)]
    fn push_valu(&mut self, opcode: Opcode, sources: &[Val], needs_vcc: bool) -> Val {
        let [first, second] = &opcode.info().dst;
        let (result, result_slot) = self.valu_result(first, needs_vcc);
        let carry_slot;
        (self.carry, carry_slot) = self.valu_result(second, needs_vcc);
        self.push_slots(mir::Op::Real(opcode), [result_slot, carry_slot], sources);
        result
    }

    /// New registers, and the same as the instruction names them.
    #[inline(always)]
    fn valu_result(&mut self, ty: &OperandType, needs_vcc: bool) -> (Val, Val) {
        match ty.value {
            ValueType::None => (Val::NONE, Val::NONE),
            ValueType::Mask => {
                let mask = self.new_val(Class::Scalar, self.mask_dwords());
                (mask, if needs_vcc { mask.fixed(Reg::VCC) } else { mask })
            }
            _ => {
                let result = self.new_val(Class::Vector, ty.dwords.into());
                (result, result)
            }
        }
    }

    /// A three-source instruction, if the target has it and it takes the sources as they are.
    pub(super) fn try_valu(&mut self, opcode: Opcode, sources: [Val; 3]) -> Option<Val> {
        if !self.target.has(opcode) {
            return None;
        }
        let (mut scalars, mut literals) = (0, 0);
        for (index, &source) in sources.iter().enumerate() {
            let is_literal = source.as_const().map(|bits| !self.is_inline(opcode, index, bits));
            if is_literal != Some(false) && !source.is_vector() && !sources[..index].contains(&source) {
                scalars += 1;
                literals += u32::from(is_literal.is_some());
            }
        }
        // In a loop, a literal is moved to an SGPR once, outside.
        let takes_literals = literals <= u32::from(self.target.allows_vop3_literal()) || self.is_in_loop();
        let fits = scalars <= self.target.scalar_source_limit(opcode) && takes_literals;
        fits.then(|| self.valu(opcode, &sources))
    }

    #[inline]
    pub(super) fn is_inline(&self, opcode: Opcode, index: usize, bits: u64) -> bool {
        bits <= 64 || self.is_other_inline(opcode, index, bits)
    }

    #[inline(never)]
    fn is_other_inline(&self, opcode: Opcode, index: usize, bits: u64) -> bool {
        inline_constant(bits, opcode.info().src[index].value, self.target).is_some()
    }

    /// Moves to registers the sources that do not fit. Returns whether only the short encoding, with VCC, will do.
    fn legalize_sources(&mut self, opcode: Opcode, sources: &mut [Val], is_plain: bool) -> bool {
        let types = &opcode.info().src;
        // What takes a place on the constant bus, each with where it is now.
        let (mut bus, mut taken) = ([(Val::NONE, Val::NONE); 4], 0);
        if let [_, _, .., mask] = sources
            && types[2..].iter().any(|ty| ty.value == ValueType::Mask)
        {
            *mask = self.in_sgprs(*mask);
            (bus[0], taken) = ((*mask, *mask), 1);
        }
        let (mut has_literal, mut needs_vcc) = (false, false);
        for index in 0..sources.len() {
            let (source, ty) = (sources[index], &types[index]);
            let constant = source.as_const();
            if source.is_all_vector()
                || ty.value == ValueType::Mask
                || constant.is_some_and(|bits| self.is_inline(opcode, index, bits))
            {
                continue;
            }
            let earlier = bus[..taken].iter().find(|(other, _)| *other == source.plain());
            let has_room = earlier.is_some() || taken < self.target.scalar_source_limit(opcode) as usize;
            sources[index] = if source.is_vector() || !has_room || !ty.accepts.contains(Accepts::SGPR) {
                self.in_vgprs(source)
            } else if let Some(&(_, same)) = earlier {
                // A second copy would take another place on the bus.
                same.with_modifiers_of(source)
            } else {
                // A literal is the high half of a double. Instructions differ in how they extend one to an integer.
                let is_literal =
                    |bits: u64| !source.is_pair() || ty.value.is_float() && bits as u32 == 0 && !source.has_modifiers();
                let is_short = || {
                    is_plain
                        && opcode.on(self.target).is_some_and(|variant| variant.format.is_short_valu())
                        && sources.get(1).is_none_or(|second| second.is_all_vector())
                };
                let stays = constant.is_some_and(is_literal)
                    && !has_literal
                    && (self.target.allows_vop3_literal() || index == 0 && is_short());
                has_literal |= stays;
                needs_vcc |= stays && !self.target.allows_vop3_literal();
                let legal = if stays { source } else { self.in_sgprs(source) };
                bus[taken] = (source.plain(), legal);
                taken += 1;
                legal
            };
        }
        needs_vcc
    }

    pub(super) fn add(&mut self, a: Val, b: Val) -> Val {
        match (a.as_const(), b.as_const()) {
            (Some(a), Some(b)) => Val::imm((a + b) as u32),
            (Some(0), _) => b,
            (_, Some(0)) => a,
            _ if are_scalar(&[a, b]) => self.salu(op::S_ADD_I32, &[a, b]),
            _ if self.target.has(op::V_ADD_U32) => self.valu(op::V_ADD_U32, &[a, b]),
            _ => self.valu(op::V_ADD_CO_U32, &[a, b]),
        }
    }

    pub(super) fn sub(&mut self, a: Val, b: Val) -> Val {
        let vector = if self.target.has(op::V_SUB_U32) { op::V_SUB_U32 } else { op::V_SUB_CO_U32 };
        if b.is_zero() { a } else { self.alu(op::S_SUB_I32, vector, &[a, b]) }
    }
}
