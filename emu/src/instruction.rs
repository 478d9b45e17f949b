//! A decoded instruction with the registers that it touches.

use wavelift_mc::{Extension, Family, Flags, Format, Inst, ModifierFlags, Operand, Reg, Target};

use crate::error::{Checked, Rule};
use crate::registers::RegSet;

#[derive(Clone, Copy)]
pub struct Instruction {
    /// Of a VOPD pair, the first half.
    pub inst: Inst,
    /// The operation's name in the table, which is the same on every target.
    pub name: &'static str,
    pub format: Format,
    pub target: Target,
    pub pc: u64,
    /// Without EXEC, where that is only the mask of a vector instruction. These two cover both halves of a pair.
    pub reads: RegSet,
    pub writes: RegSet,
}

impl Instruction {
    pub fn new(inst: Inst, target: Target, pc: u64) -> Instruction {
        let info = inst.opcode.info();
        let has = |flag| inst.opcode.is(flag);
        let mask = |reg| RegSet::tuple(reg, (target.wave_size() / 32) as u8);
        let mut sources = inst.src;
        if let Some(slot) = info.tied.filter(|_| has(Flags::TIED_NOT_READ)) {
            sources[usize::from(slot)] = Operand::None;
        }
        let bounded_by_m0 = info.format == Format::Ds && target.family() < Family::Gfx9 && !has(Flags::CROSS_LANE);
        let is_swap = info.name().starts_with("v_swap") || inst.opcode.swaps_lanes();
        let reads = RegSet::of(&sources)
            | RegSet::of(&inst.dst).when(is_swap)
            | inst.scales().map_or(RegSet::EMPTY, |[_, second]| RegSet::tuple(second, 1))
            | RegSet::tuple(Reg::M0, 1)
                .when(has(Flags::READS_M0) || bounded_by_m0 || inst.mods.flags.contains(ModifierFlags::LDS))
            | mask(Reg::VCC).when(has(Flags::READS_VCC))
            | mask(Reg::EXEC).when(has(Flags::READS_EXEC));
        let writes = RegSet::of(&inst.dst)
            | RegSet::of(&inst.src).when(is_swap)
            | RegSet::tuple(Reg::M0, 1).when(has(Flags::WRITES_M0))
            | mask(Reg::EXEC).when(has(Flags::WRITES_EXEC));
        Instruction { inst, name: info.name(), format: info.format, target, pc, reads, writes }
    }

    pub fn family(&self) -> Family {
        self.target.family()
    }

    /// Generic code must keep the rules of each processor that it runs on.
    pub fn may_run_on_gfx950(&self) -> bool {
        matches!(self.target.name(), "gfx950" | "gfx9-4-generic")
    }

    pub fn is(&self, flags: Flags) -> bool {
        self.inst.opcode.is(flags)
    }

    pub fn has(&self, modifier: ModifierFlags) -> bool {
        self.inst.mods.flags.contains(modifier)
    }

    /// Whether it loads straight into LDS.
    pub fn loads_to_lds(&self) -> bool {
        self.is(Flags::LOAD) && (self.has(ModifierFlags::LDS) || self.name.contains("_load_lds_"))
    }

    /// Whether it runs in each lane that EXEC enables.
    pub fn is_vector(&self) -> bool {
        self.format.is_valu() || self.format.is_vmem() || self.format == Format::Ds
    }

    /// How DPP moves the first source between lanes, if it does.
    pub fn dpp(&self) -> Option<Extension> {
        Some(self.inst.mods.extension).filter(|it| matches!(it, Extension::Dpp { .. } | Extension::Dpp8 { .. }))
    }

    /// The registers of one source.
    pub fn source(&self, slot: usize) -> RegSet {
        RegSet::of(&self.inst.src[slot..=slot])
    }
}

/// The first register of an operand that is in vector registers.
pub fn vector_reg(operand: Operand) -> Option<Reg> {
    match operand {
        Operand::Reg(reg, _) if reg.is_vector() => Some(reg),
        _ => None,
    }
}

/// The same, where nothing else will do.
pub fn required_vector(operand: Operand) -> Checked<Reg> {
    vector_reg(operand).ok_or_else(|| Rule::Operand.broken("this operand must be a vector register"))
}

/// The number of registers in an operand.
pub fn dwords(operand: Operand) -> usize {
    if let Operand::Reg(_, count) = operand { count.into() } else { 0 }
}
