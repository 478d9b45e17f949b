//! The code of a kernel. Each instruction is decoded and checked once, when a wave first reaches it.

use std::cell::OnceCell;

use wavelift_mc::object::{Field, LoadedKernel, Segment};
use wavelift_mc::{Decoded, Family, Flags, Format, Inst, ModifierFlags, Operand, Reg, Target, op};

use crate::abi::entry;
use crate::check::operands::{Declared, check_pair};
use crate::check::{HazardFacts, check_errata, pair_erratum, unpadded_erratum};
use crate::control::Control;
use crate::cycles;
use crate::error::{Checked, Error, Rule, unsupported};
use crate::instruction::Instruction;
use crate::memory::CacheControl;
use crate::memory::scalar::ScalarLoad;
use crate::memory::vector::VectorAccess;
use crate::scalar::ScalarOp;
use crate::vector::Part;
use crate::vector::cross_lane::CrossLane;
use crate::vector::lower::lower;
use crate::vector::matrix::Matrix;
use crate::vector::repack::Repack;
use crate::wave::Wave;

const MSG_INTERRUPT: i32 = 1;

/// An instruction, ready to execute.
pub struct Step {
    pub instruction: Instruction,
    pub action: Action,
    pub hazards: HazardFacts,
    pub size: u64,
    pub cost: cycles::Cost,
    /// Whether the count of instructions includes it.
    pub counted: bool,
}

pub enum Action {
    Vector(Vec<Part>),
    Scalar(ScalarOp),
    Control(Control),
    Access(VectorAccess),
    /// `ds_append` or `ds_consume`.
    CountLanes,
    ScalarLoad(ScalarLoad),
    CrossLane(CrossLane),
    Matrix(Matrix),
    Repack(Repack),
    Cache(CacheControl),
    /// `s_sendmsg` with `MSG_INTERRUPT`.
    Interrupt,
    /// An operation of the global wave sync.
    Gws,
    /// A move whose registers depend on M0.
    Indexed,
}

impl Action {
    fn new(instruction: &Instruction, ieee: bool, wgp_mode: bool) -> Checked<Action> {
        let Instruction { name, format, .. } = *instruction;
        let accesses = instruction.is(Flags::LOAD | Flags::STORE | Flags::ATOMIC);
        Ok(if name == "s_sendmsg" && instruction.inst.mods.imm == MSG_INTERRUPT {
            Action::Interrupt
        } else if name.starts_with("ds_gws_") {
            Action::Gws
        } else if let Some(control) = Control::new(instruction) {
            Action::Control(control)
        } else if name.contains("_movrel") {
            Action::Indexed
        } else if instruction.is(Flags::CROSS_LANE) {
            Action::CrossLane(CrossLane::new(instruction)?)
        } else if instruction.is(Flags::WMMA | Flags::MFMA) {
            Action::Matrix(Matrix::new(instruction)?)
        } else if format == Format::Smem || name.starts_with("s_sendmsg_rtn") {
            Action::ScalarLoad(ScalarLoad::new(instruction)?)
        } else if format.is_vmem() && !accesses {
            Action::Cache(CacheControl::new(instruction))
        } else if matches!(name, "ds_append" | "ds_consume") && !instruction.has(ModifierFlags::GDS) {
            Action::CountLanes
        } else if format.is_vmem() || format == Format::Ds {
            Action::Access(VectorAccess::new(instruction, wgp_mode)?)
        } else if let Some(scalar) = ScalarOp::new(instruction).filter(|_| format.is_salu()) {
            Action::Scalar(scalar)
        } else if let Some(repack) = Repack::new(instruction) {
            Action::Repack(repack?)
        } else if format.is_valu() || name.contains("_f") {
            Action::Vector(lower(instruction, ieee)?)
        } else {
            return Err(unsupported("this instruction"));
        })
    }
}

pub struct Program<'a> {
    /// Where the image is loaded.
    pub base: u64,
    pub declared: Declared,
    pub target: Target,
    /// The segment that holds the kernel's entry, and its address once loaded.
    code: &'a [u8],
    start: u64,
    steps: Vec<OnceCell<Box<Step>>>,
    ieee: bool,
    pub wgp_mode: bool,
    /// Off only for a runtime's own kernels.
    pub checks_hazards: bool,
}

impl<'a> Program<'a> {
    pub fn new(segments: &[Segment<'a>], kernel: &LoadedKernel, base: u64) -> Result<Program<'a>, Error> {
        let mut segments = segments.iter().filter(|segment| segment.executable);
        let segment = segments
            .find(|segment| entry(kernel).wrapping_sub(segment.address) < segment.bytes.len() as u64 & !3)
            .ok_or_else(|| Error::Object(format!("`{}` does not start in executable memory", kernel.name)))?;
        Ok(Program {
            base,
            declared: Declared::new(kernel),
            target: kernel.target,
            code: segment.bytes,
            start: base + segment.address,
            steps: std::iter::repeat_with(OnceCell::new).take(segment.bytes.len() / 4).collect(),
            ieee: kernel.target.family() < Family::Gfx12 && kernel.descriptor.get(Field::IEEE_MODE) != 0,
            wgp_mode: kernel.target.family() >= Family::Gfx10_1 && kernel.descriptor.get(Field::WGP_MODE) != 0,
            checks_hazards: true,
        })
    }

    /// The same program for another thread, which decodes it anew.
    pub fn fork(&self) -> Program<'a> {
        let steps = self.steps.iter().map(|_| OnceCell::new()).collect();
        Program { steps, declared: self.declared.clone(), ..*self }
    }

    /// Whether an instruction could start at `pc`.
    pub fn holds(&self, pc: u64) -> bool {
        pc.wrapping_sub(self.start) / 4 < self.steps.len() as u64 && pc.is_multiple_of(4)
    }

    /// The step at a program counter that the program [holds](Program::holds).
    pub fn step(&self, pc: u64) -> Checked<&Step> {
        let cell = &self.steps[(pc - self.start) as usize / 4];
        match cell.get() {
            Some(step) => Ok(step),
            None => self.prepare(pc).map(|step| &**cell.get_or_init(|| Box::new(step))),
        }
    }

    fn bytes_at(&self, pc: u64) -> &[u8] {
        self.code.get(pc.wrapping_sub(self.start) as usize..).unwrap_or_default()
    }

    /// The instruction at `pc` as assembly text.
    pub fn text(&self, pc: u64) -> String {
        let bytes = self.bytes_at(pc);
        match wavelift_mc::decode(bytes, self.target) {
            Ok(decoded) => {
                let mut text = String::new();
                decoded.print(self.target, None, &mut text);
                text
            }
            Err(_) => format!(".long {:#010x}", bytes.first_chunk().map_or(0, |&word| u32::from_le_bytes(word))),
        }
    }

    #[cold]
    fn prepare(&self, pc: u64) -> Checked<Step> {
        let Decoded { inst, dual, size } = wavelift_mc::decode(self.bytes_at(pc), self.target)
            .map_err(|error| Rule::Unknown.broken(format_args!("{} cannot execute this: {error}", self.target)))?;
        let (mut instruction, mut action) = self.lower(inst, pc)?;
        let mut erratum = unpadded_erratum(&instruction, self.declared.vgprs + self.declared.agprs);
        if let Some(dual) = dual {
            let (second, second_action) = self.lower(dual, pc)?;
            check_pair(&instruction, &second)?;
            erratum = pair_erratum(&instruction, &second);
            instruction.reads = instruction.reads | second.reads;
            instruction.writes = instruction.writes | second.writes;
            if let (Action::Vector(parts), Action::Vector(more)) = (&mut action, second_action) {
                parts.extend(more);
            }
        }
        Ok(Step {
            hazards: HazardFacts::new(&instruction, erratum),
            size: size as u64,
            cost: cycles::Cost::of(&instruction),
            counted: !cycles::is_padding(&instruction),
            instruction,
            action,
        })
    }

    fn lower(&self, inst: Inst, pc: u64) -> Checked<(Instruction, Action)> {
        let instruction = Instruction::new(inst, self.target, pc);
        self.declared.check(&instruction)?;
        if self.checks_hazards {
            check_errata(&instruction, self.declared.vgprs + self.declared.agprs)?;
        }
        Ok((instruction, Action::new(&instruction, self.ieee, self.wgp_mode)?))
    }

    /// What a `movrel`, or a VALU instruction after `s_set_gpr_idx_on`, does with the present value of M0.
    #[cold]
    pub fn indexed(&self, instruction: &Instruction, wave: &Wave) -> Checked<(Instruction, Action)> {
        let (mut inst, m0) = (instruction.inst, wave.scalar(Reg::M0));
        // What is added to each source, and to the result.
        let distances = match instruction.name.split_once("_movrel").map(|(_, form)| form) {
            Some("sd_2_b32") => [m0 & 0x3ff, 0, 0, m0 >> 16 & 0x3ff],
            Some("sd_b32") => [m0, 0, 0, m0],
            Some(form) if form.starts_with('s') => [m0, 0, 0, 0],
            Some(_) => [0, 0, 0, m0],
            None => [0, 1, 2, 3].map(|operand| (wave.indexed_operands >> operand & 1) * (m0 & 0xff)),
        };
        if instruction.name.contains("_movrel") {
            let scalar = if instruction.name.ends_with("64") { op::S_MOV_B64 } else { op::S_MOV_B32 };
            inst.opcode = if instruction.format.is_valu() { op::V_MOV_B32 } else { scalar };
        }
        for (operand, distance) in inst.src[..3].iter_mut().chain(&mut inst.dst).zip(distances) {
            if let Operand::Reg(reg, count) = operand
                && distance > 0
                && reg.is_vector() == instruction.format.is_valu()
            {
                let end = u64::from(reg.index()) + u64::from(*count) + u64::from(distance);
                let exists = end <= if reg.is_vector() { 256 } else { Reg::VCC.0.into() };
                Rule::Operand.require(exists, format_args!("the index in M0, {distance}, is beyond the registers"))?;
                *reg = reg.plus(distance as u16);
            }
        }
        self.lower(inst, instruction.pc)
    }
}

#[cfg(test)]
mod tests {
    use wavelift_mc::{Accepts, Opcode, OperandType};

    use super::*;

    /// Parts of the names of the operations that the emulator lacks: graphics, debugging and
    /// rarities. The split barrier exists, but only for the whole work-group.
    const MISSING: &str = "rfe_ _fork _join sendmsg_rtn barrier_ alloc_vgpr subvector setvskip setkill \
        cdbg endpgm_ code_end s_scratch_ s_store_dword s_buffer_store atc_probe s_atomic s_buffer_atomic \
        screen_partition mfma_ld_scale swaprel pkaccum mullit addtid condxchg _src2_ \
        ordered_ gs_reg bvh _format_ store_lds _block";

    #[test]
    fn every_other_operation_of_the_table_has_a_meaning() {
        let mut missing = Vec::new();
        for opcode in Opcode::all() {
            let Some(target) = Target::all().filter(|target| target.has(opcode)).last() else { continue };
            let operand = |kind: OperandType| match kind.exists() {
                false => Operand::None,
                true if kind.accepts.intersects(Accepts::VGPR | Accepts::AGPR) => {
                    Operand::Reg(Reg::vgpr(0), kind.dwords_on(target))
                }
                true => Operand::Reg(Reg::sgpr(0), kind.dwords_on(target)),
            };
            let info = opcode.info();
            let inst = Inst { dst: info.dst.map(operand), src: info.src.map(operand), ..Inst::new(opcode) };
            let supported = Action::new(&Instruction::new(inst, target, 0), true, true).is_ok();
            if !supported && !MISSING.split_whitespace().any(|part| info.name().contains(part)) {
                missing.push(info.name());
            }
        }
        assert_eq!(missing.join(" "), "");
    }
}
