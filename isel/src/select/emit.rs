//! Appending instructions, and scalar ones whose operands keep the hardware's rules.

use wavelift_mc::{Flags, Opcode, Reg, inline_constant, op};
use wavelift_mir::{self as mir, Class};

use super::machine_value::Slot;
use super::{MachineValue, Part, Parts, Selection, are_scalar};

impl Selection<'_> {
    /// Appends an instruction whose slots `fill` adds to the pool, in order. `fill` returns where each ends.
    pub(super) fn push_with(&mut self, op: mir::Op, fill: impl FnOnce(&mut Self) -> [usize; 6]) -> &mut mir::Inst {
        let start = self.func.operands.len();
        let ends = fill(self);
        self.func.blocks[self.current]
            .insts
            .push_mut(mir::Inst { position: self.position.0, ..mir::Inst::new(op, start, ends) })
    }

    #[inline(always)]
    pub(super) fn slot(&mut self, dwords: impl Slot) -> usize {
        dwords.append_to(&mut self.func.operands);
        self.func.operands.len()
    }

    /// Appends an instruction. Its slots are either all [`MachineValue`]s or all tuples of [`Part`]s.
    pub(super) fn push_slots<S: Slot>(&mut self, op: mir::Op, dst: [S; 2], src: &[S]) -> &mut mir::Inst {
        if self.scc.is_some() && matches!(op, mir::Op::Real(opcode) if opcode.is(Flags::WRITES_SCC)) {
            self.scc = None;
        }
        self.push_with(op, |this| {
            let (first, second) = (this.slot(dst[0]), this.slot(dst[1]));
            let a = if let [a, ..] = *src { this.slot(a) } else { second };
            let b = if let [_, b, ..] = *src { this.slot(b) } else { a };
            let c = if let [_, _, c, ..] = *src { this.slot(c) } else { b };
            let d = if let [_, _, _, d] = *src { this.slot(d) } else { c };
            [first, second, a, b, c, d]
        })
    }

    /// Appends an instruction with at most one result.
    pub(super) fn push(&mut self, op: mir::Op, dst: MachineValue, src: &[MachineValue]) -> &mut mir::Inst {
        self.push_slots(op, [dst, MachineValue::NONE], src)
    }

    /// The instruction that was appended last.
    pub(super) fn last(&mut self) -> &mut mir::Inst {
        self.func.blocks[self.current].insts.last_mut().expect("an instruction was just appended")
    }

    pub(super) fn new_part(&mut self, class: Class) -> Part {
        Part::register(self.func.classes.push(class), class)
    }

    pub(super) fn new_val(&mut self, class: Class, dwords: usize) -> MachineValue {
        let lo = MachineValue::one(self.new_part(class));
        if dwords == 1 { lo } else { MachineValue::pair(lo, MachineValue::one(self.new_part(class))) }
    }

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

    pub(super) fn exec(&self) -> MachineValue {
        MachineValue::physical(Reg::EXEC, self.mask_dwords())
    }

    /// A scalar instruction with a new result, if it has one.
    pub(super) fn salu(&mut self, opcode: Opcode, sources: &[MachineValue]) -> MachineValue {
        let dst = match opcode.info().dst[0].dwords_on(self.target) {
            0 => MachineValue::NONE,
            dwords => self.new_val(Class::Scalar, dwords as usize),
        };
        self.salu_to(opcode, dst, sources);
        dst
    }

    pub(super) fn salu_to(&mut self, opcode: Opcode, dst: MachineValue, sources: &[MachineValue]) {
        let (mut legal, mut literal) = ([MachineValue::NONE; 2], None);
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
        self.push(mir::Op::Real(opcode), MachineValue::NONE, &[]).mods.imm = imm.into();
    }

    /// A scalar instruction if all the sources are scalar, or else a vector one.
    pub(super) fn alu(&mut self, scalar: Opcode, vector: Opcode, sources: &[MachineValue]) -> MachineValue {
        if are_scalar(sources) { self.salu(scalar, sources) } else { self.valu(vector, sources) }
    }

    pub(super) fn is_inline(&self, opcode: Opcode, index: usize, bits: u64) -> bool {
        bits <= 64 || inline_constant(bits, opcode.info().src[index].value, self.target).is_some()
    }

    pub(super) fn add(&mut self, a: MachineValue, b: MachineValue) -> MachineValue {
        match (a.as_const(), b.as_const()) {
            (Some(a), Some(b)) => MachineValue::imm((a + b) as u32),
            (Some(0), _) => b,
            (_, Some(0)) => a,
            _ if are_scalar(&[a, b]) => self.salu(op::S_ADD_I32, &[a, b]),
            _ if self.target.has(op::V_ADD_U32) => self.valu(op::V_ADD_U32, &[a, b]),
            _ => self.valu(op::V_ADD_CO_U32, &[a, b]),
        }
    }

    pub(super) fn sub(&mut self, a: MachineValue, b: MachineValue) -> MachineValue {
        let vector = if self.target.has(op::V_SUB_U32) { op::V_SUB_U32 } else { op::V_SUB_CO_U32 };
        if b.is_zero() { a } else { self.alu(op::S_SUB_I32, vector, &[a, b]) }
    }
}
