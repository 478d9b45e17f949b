//! Encodes a program. Branches start short; those that cannot be are changed, and the program is encoded again.

use wavelift_mc::object::{Code, Reference, RelocationKind};
use wavelift_mc::target::Hazards;
use wavelift_mc::{EncodeError, Encoding, Inst, Opcode, Operand, Packer, Reg, encode_dual, op};
use wavelift_mir as mir;

use crate::EmitError;
use crate::hazards::{MEMORY_SOURCES, SALU_RESULTS, wait_for_alu};
use crate::item::{Hint, Item};
use crate::kinds::Kind;
use crate::lower::read_pc;
use crate::operands::{build, control, one, with_constant, with_immediate, without_unlisted};
use crate::program::{Program, spare_pair, text};

/// The offset that [`Hazards::BRANCH_OFFSET`] forbids.
const FAULTY_OFFSET: i64 = 0x3f;
/// Once a branch is out of range, those with offsets past this grow with it, so that few rounds are needed.
const NEARLY_OUT_OF_RANGE: i64 = 28_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    Short,
    /// Short, with an `s_nop` after it.
    Padded,
    /// Adds to the program counter. Clobbers SCC, which is dead between blocks.
    Long,
}

/// A branch whose offset is still to be filled in.
#[derive(Clone, Copy, Debug)]
struct Fixup {
    to: usize,
    /// The position from which the offset counts.
    origin: usize,
    /// Where the offset goes.
    field: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Encoder {
    code: Code,
    block_starts: Vec<usize>,
    /// These two have an item for each branch instruction.
    forms: Vec<Form>,
    fixups: Vec<Fixup>,
    spare_pair: Option<Reg>,
    /// The value of the last `s_getpc_b64`.
    pc_read_at: usize,
    /// Whether each instruction is checked.
    is_careful: bool,
    /// If present, it gets offsets in the code, each with the source position of what starts there.
    pub positions: Option<Vec<(u32, u32)>>,
}

impl Encoder {
    pub fn run(&mut self, program: &Program, is_careful: bool) -> Result<&Code, EmitError> {
        self.is_careful = is_careful;
        self.forms.clear();
        self.spare_pair = program.spare_pair;
        loop {
            self.encode_blocks(program)?;
            if !self.change_forms(program) {
                self.fill_offsets();
                return Ok(&self.code);
            }
        }
    }

    fn encode_blocks(&mut self, program: &Program) -> Result<(), EmitError> {
        self.code.bytes.clear();
        self.code.references.clear();
        self.code.registers = program.registers;
        self.block_starts.clear();
        self.fixups.clear();
        self.positions.iter_mut().for_each(Vec::clear);
        let packer = Packer::new(program.target);
        let needs_care = if self.is_careful { Kind::ANY } else { Kind::SPECIAL };
        for (index, block) in program.blocks.iter().enumerate() {
            self.block_starts.push(self.code.bytes.len());
            // Where the code starts that has no position yet.
            let mut start = self.code.bytes.len();
            for (position, item) in program.items_of(index) {
                if let Some((opcode, immediate)) = item.hint.map(Hint::parts) {
                    packer.pack_control(opcode, immediate, &mut self.code.bytes);
                }
                if item.is(needs_care) {
                    self.push_special(&program.items[position..], program)?;
                } else if let Err(error) = packer.pack(item, &mut self.code.bytes) {
                    return Err(refusal(&program.items[position..], program, error));
                }
                if let Some(positions) = &mut self.positions
                    && item.source != mir::Inst::NO_POSITION
                    && start < self.code.bytes.len()
                {
                    // The first also covers the blocks before it, which have only set things up.
                    positions.push((if positions.is_empty() { 0 } else { start as u32 }, item.source));
                    start = self.code.bytes.len();
                }
            }
            for (opcode, to) in block.exit.branches(index + 1) {
                self.push_branch(opcode, to, program)?;
            }
            if program.ends_wave(index) {
                packer.pack_control(op::S_ENDPGM, 0, &mut self.code.bytes);
            }
        }
        Ok(())
    }

    fn push(&mut self, inst: &Inst, program: &Program) -> Result<(), EmitError> {
        let checked = if self.is_careful { inst.check(program.target) } else { Ok(()) };
        let packed = checked.and_then(|()| Packer::new(program.target).pack(inst, &mut self.code.bytes));
        packed.map_err(|error| refusal(&[Item::new(*inst)], program, error))
    }

    /// Encodes the first of these instructions, or the pair that it starts.
    fn push_special(&mut self, items: &[Item], program: &Program) -> Result<(), EmitError> {
        let item = &items[0];
        match item.encoding {
            Encoding::DualX if self.is_careful => {
                let encoded = encode_dual(item, &items[1], program.target, &mut self.code.bytes);
                return encoded.map_err(|error| refusal(items, program, error));
            }
            Encoding::DualX => Packer::new(program.target).pack_dual(item, &items[1], &mut self.code.bytes),
            Encoding::DualY => {}
            Encoding::Native | Encoding::Vop3 => return self.push_single(item, program),
        }
        Ok(())
    }

    fn push_single(&mut self, item: &Item, program: &Program) -> Result<(), EmitError> {
        if let Some((symbol, addend)) = program.reference(item) {
            self.push(&with_immediate(item.inst, 0), program)?;
            let offset = self.code.bytes.len() - 4;
            let is_low = item.opcode == op::S_ADD_U32;
            let kind = if is_low { RelocationKind::RelativeLow } else { RelocationKind::RelativeHigh };
            let addend = i64::from(addend) + (offset - self.pc_read_at) as i64;
            self.code.references.push(Reference { offset: offset as u32, kind, symbol, addend });
            return Ok(());
        }
        match (item.opcode, item.src[0]) {
            (op::S_GETPC_B64, _) => self.pc_read_at = self.code.bytes.len() + 4,
            (op::V_LSHLREV_B64 | op::V_LSHRREV_B64 | op::V_ASHRREV_I64, Operand::Reg(amount, _))
                if amount.is_vector()
                    && amount.index() % 8 == 7
                    && program.target.hazards().contains(Hazards::SHIFT_AMOUNT) =>
            {
                self.code.registers.include_tuple(amount.plus(1), 1);
            }
            _ => {}
        }
        self.push(&without_unlisted(item), program)
    }

    fn push_branch(&mut self, opcode: Opcode, to: usize, program: &Program) -> Result<(), EmitError> {
        if self.forms.len() == self.fixups.len() {
            self.forms.push(Form::Short);
        }
        let form = self.forms[self.fixups.len()];
        let start = self.code.bytes.len();
        if form != Form::Long {
            Packer::new(program.target).pack_control(opcode, 0, &mut self.code.bytes);
            self.fixups.push(Fixup { to, origin: start + 4, field: start });
            return if form == Form::Padded { self.push(&control(op::S_NOP, 0), program) } else { Ok(()) };
        }

        let skip = match opcode {
            op::S_CBRANCH_SCC0 => Some(op::S_CBRANCH_SCC1),
            op::S_CBRANCH_SCC1 => Some(op::S_CBRANCH_SCC0),
            op::S_CBRANCH_EXECZ => Some(op::S_CBRANCH_EXECNZ),
            op::S_CBRANCH_EXECNZ => Some(op::S_CBRANCH_EXECZ),
            _ => None,
        };
        // The spare pair may have been a spill's base or a temporary of the allocator.
        let hazards = program.target.hazards();
        let before = hazards.contains(Hazards::LATE_SCALAR_READ).then(|| wait_for_alu(MEMORY_SOURCES).inst);
        let between =
            hazards.intersects(Hazards::SGPR_READ | Hazards::MASK_WRITE).then(|| wait_for_alu(SALU_RESULTS).inst);
        let pair = self.spare_pair.expect("a spare pair is chosen when a branch becomes long");
        self.code.registers.include_tuple(pair, 2);
        for inst in skip.map(Inst::new).into_iter().chain(before) {
            self.push(&inst, program)?;
        }
        let origin = self.code.bytes.len() + 4;
        let sign = if to < self.block_starts.len() { u32::MAX } else { 0 };
        let additions = [
            build(op::S_ADD_U32, one(pair), &[one(pair), Operand::Literal]),
            with_constant(op::S_ADDC_U32, pair.plus(1), Some(pair.plus(1)), sign, program.target),
        ];
        for inst in read_pc(pair, program.target).chain(additions) {
            self.push(&inst, program)?;
            if inst.opcode == op::S_ADD_U32 {
                self.fixups.push(Fixup { to, origin, field: self.code.bytes.len() - 4 });
            } else if let Some(wait) = between {
                self.push(&wait, program)?;
            }
        }
        self.push(&build(op::S_SETPC_B64, Operand::None, &[Operand::Reg(pair, 2)]), program)?;
        if skip.is_some() {
            self.code.bytes[start] = ((self.code.bytes.len() - start) / 4 - 1) as u8;
        }
        Ok(())
    }

    fn distance(&self, fixup: &Fixup) -> i64 {
        self.block_starts[fixup.to] as i64 - fixup.origin as i64
    }

    /// Changes the form of each branch that cannot stay as it is, and returns whether there was one.
    fn change_forms(&mut self, program: &Program) -> bool {
        let mut short = self.fixups.iter().zip(&self.forms).filter(|(_, form)| **form != Form::Long);
        let must_grow = short.any(|(fixup, _)| i16::try_from(self.distance(fixup) / 4).is_err());
        let has_faulty_offset = program.target.hazards().contains(Hazards::BRANCH_OFFSET);
        let mut changed = must_grow;
        for branch in 0..self.fixups.len() {
            let offset = self.distance(&self.fixups[branch]) / 4;
            if must_grow && offset.abs() > NEARLY_OUT_OF_RANGE {
                self.forms[branch] = Form::Long;
                self.spare_pair.get_or_insert(spare_pair(self.code.registers.sgprs, program));
            } else if has_faulty_offset && offset == FAULTY_OFFSET && self.forms[branch] != Form::Long {
                self.forms[branch] = Form::Padded;
                changed = true;
            }
        }
        changed
    }

    fn fill_offsets(&mut self) {
        for (fixup, &form) in self.fixups.iter().zip(&self.forms) {
            let distance = self.distance(fixup);
            let mut patch =
                |position: usize, bytes: &[u8]| self.code.bytes[position..][..bytes.len()].copy_from_slice(bytes);
            if form == Form::Long {
                patch(fixup.field, &(distance as i32).to_le_bytes());
            } else {
                patch(fixup.field, &((distance / 4) as i16).to_le_bytes());
            }
        }
    }
}

#[cold]
fn refusal(items: &[Item], program: &Program, error: EncodeError) -> EmitError {
    EmitError { instruction: text(items, program.target), reason: error.to_string() }
}
