//! Limits on operands that an encoding does not enforce.

use std::cell::Cell;

use wavelift_mc::object::LoadedKernel;
use wavelift_mc::{Family, Flags, Operand, Reg};

use crate::error::{Checked, Rule};
use crate::instruction::{Instruction, vector_reg};
use crate::registers::reg_name;

/// The registers that a kernel's descriptor declares.
#[derive(Clone)]
pub struct Declared {
    pub vgprs: u32,
    pub agprs: u32,
    sgprs: Option<u32>,
    /// The numbered SGPRs that the code has used so far, and the room after them for its special registers.
    used: Cell<(u32, u32)>,
}

impl Declared {
    pub fn new(kernel: &LoadedKernel) -> Declared {
        let (descriptor, target) = (&kernel.descriptor, &kernel.target);
        let total = descriptor.vector_registers(target);
        let vgprs = descriptor.agpr_start(target).unwrap_or(total).min(total).min(256);
        let agprs = match target.family() {
            Family::Gfx90a | Family::Gfx942 => (total - vgprs).min(256),
            // gfx908 has a second file, and gives a wave as much of it as of the first.
            _ if target.has_agprs() => vgprs,
            _ => 0,
        };
        Declared { vgprs, agprs, sgprs: descriptor.scalar_registers(target), used: Cell::new((0, 0)) }
    }

    pub fn check(&self, instruction: &Instruction) -> Checked {
        let (family, inst) = (instruction.family(), &instruction.inst);
        let second_scale = inst.scales().map(|[_, second]| Operand::Reg(second, 1));
        for &operand in inst.dst.iter().chain(&inst.src).chain(&second_scale) {
            let Operand::Reg(first, count) = operand else { continue };
            let (count, end) = (u32::from(count), u32::from(first.index()) + u32::from(count));
            let alignment = match count {
                _ if count < 2 || !first.is_sgpr() && !first.is_vector() => 1,
                _ if instruction.name == "ds_read_b96_tr_b6" => 1,
                _ if first.is_vector() => 1 + u16::from(matches!(family, Family::Gfx90a | Family::Gfx942)),
                2 => 2,
                _ => 4,
            };
            if first.index() % alignment != 0 {
                return Err(Rule::Operand
                    .broken(format_args!("the tuple at {} must be aligned to {alignment}", reg_name(first))));
            }
            if first.is_vector() {
                let (file, declared) = if first.is_agpr() { ("AGPRs", self.agprs) } else { ("VGPRs", self.vgprs) };
                Rule::Operand.require(
                    end <= declared,
                    format_args!("this needs {end} {file}, but the descriptor declares {declared}"),
                )?;
            } else if let Some(declared) = self.sgprs {
                self.check_scalar(first, end, family, declared)?;
            }
        }
        check_constant_bus(instruction)
    }

    fn check_scalar(&self, first: Reg, end: u32, family: Family, declared: u32) -> Checked {
        let (mut numbered, mut extra) = self.used.get();
        match Reg(first.0 & !1) {
            _ if first.is_sgpr() => numbered = numbered.max(end),
            Reg::VCC => extra = extra.max(2),
            Reg::FLAT_SCRATCH => extra = if family < Family::Gfx8 { 4 } else { 6 },
            _ => {}
        }
        self.used.set((numbered, extra));
        let message = format_args!(
            "the code needs {numbered} SGPRs and {extra} for VCC and flat scratch, but the descriptor declares {declared}"
        );
        Rule::Operand.require(numbered + extra <= declared, message)
    }
}

fn check_constant_bus(instruction: &Instruction) -> Checked {
    let Instruction { inst, name, format, .. } = *instruction;
    // A lane select in M0 has a path of its own.
    let counted = |operand: &Operand| match *operand {
        Operand::Reg(Reg::M0, _) if name == "v_writelane_b32" => false,
        Operand::Reg(reg, _) => !reg.is_vector() && reg != Reg::NULL,
        _ => *operand == Operand::Literal,
    };
    let sources = &inst.src;
    let distinct = (0..4).filter(|&slot| counted(&sources[slot]) && !sources[..slot].contains(&sources[slot])).count();
    let wide_shift = instruction.is(Flags::QUARTER_RATE) && name.contains("rev_");
    let limit = if instruction.family() < Family::Gfx10_1 || wide_shift { 1 } else { 2 };
    let message = format_args!("{distinct} scalar sources are more than the {limit} that the constant bus carries");
    Rule::Operand.require(!format.is_valu() || distinct <= limit, message)
}

/// The two halves of a VOPD pair must use different banks of registers.
pub fn check_pair(x: &Instruction, y: &Instruction) -> Checked {
    Rule::Operand.require(x.target.wave_size() == 32, "VOPD needs wave32")?;
    for (slot, banks) in [(0, 4), (1, 4), (2, 2)] {
        if let (Some(a), Some(b)) = (vector_reg(x.inst.src[slot]), vector_reg(y.inst.src[slot])) {
            // On gfx12 a second move has a port of its own, and one read of a register serves both halves.
            let exempt = x.family() >= Family::Gfx12 && (a == b || x.name == "v_mov_b32" && y.name == x.name);
            if a.0 % banks == b.0 % banks && !exempt {
                return Err(Rule::Operand.broken(format_args!(
                    "{} and {} are in the same bank",
                    reg_name(a),
                    reg_name(b)
                )));
            }
        }
    }
    Ok(())
}
