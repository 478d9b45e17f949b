//! The hazards of gfx10 and later, which last until some instruction ends them, however far away it is.

use wavelift_mc::target::Hazards;
use wavelift_mc::{Encoding, Flags, Format, Inst, Operand, Reg, Target, ValueType, Waitcnt, op};
use wavelift_mir::Convention;

use crate::flow::{Flow, State};
use crate::item::{Footprint, Item};
use crate::kinds::Kind;
use crate::operands::{build, one, scalar_bits};
use crate::program::{Edit, Program};
use crate::waits::wait_for_stores;

// The fields of `s_waitcnt_depctr`.
/// `sa_sdst`
pub(crate) const SALU_RESULTS: u16 = 1;
/// `va_vcc`
pub(super) const VALU_VCC: u16 = 1 << 1;
/// `vm_vsrc`
pub(crate) const MEMORY_SOURCES: u16 = 7 << 2;
/// `va_sdst`
pub(super) const VALU_SCALAR_RESULTS: u16 = 7 << 9;
/// `va_vdst`
const VALU_RESULTS: u16 = 15 << 12;

pub(super) const VCC_BITS: u128 = 3 << Reg::VCC.0;
const EXEC_BITS: u128 = 3 << Reg::EXEC.0;
/// The SGPRs, VCC and the trap temporaries.
pub(super) const SGPR_BITS: u128 = (1 << Reg::M0.0) - 1;

/// The VALU operations after which a transcendental result is safe, as it is after two more transcendentals.
const TRANSCENDENTAL_REACH: u8 = 6;
/// The VALU operations after a change of EXEC within which forwarding can be partial.
const FORWARDING_REACH: u8 = 8;

const HANDLED: Hazards = Hazards::LATE_SCALAR_READ
    .union(Hazards::LDS_BRANCH_VMEM)
    .union(Hazards::CMPX_PERMLANE)
    .union(Hazards::TRANSCENDENTAL_USE)
    .union(Hazards::PARTIAL_FORWARDING)
    .union(Hazards::MASK_WRITE)
    .union(Hazards::WMMA_SOURCE);

/// An `s_waitcnt_depctr` that waits until these fields are zero.
pub(crate) fn wait_for_alu(fields: u16) -> Item {
    const NO_WAIT: u16 = 0xff9f;
    Item::control(op::S_WAITCNT_DEPCTR, NO_WAIT & !fields)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Vgprs([u64; 4]);

impl Vgprs {
    /// Each VGPR of an operand, as a word of the set and a bit.
    fn bits(operand: Operand) -> impl Iterator<Item = (usize, u64)> {
        let numbers = match operand {
            Operand::Reg(first, count) if first.is_vector() => first.index()..first.index() + u16::from(count),
            _ => 0..0,
        };
        numbers.map(|number| (usize::from(number / 64 % 4), 1 << (number % 64)))
    }

    fn of(operand: Operand) -> Vgprs {
        let mut set = Vgprs::default();
        Vgprs::bits(operand).for_each(|(word, bit)| set.0[word] |= bit);
        set
    }

    fn touches(&self, operands: &[Operand]) -> bool {
        operands.iter().any(|&operand| Vgprs::bits(operand).any(|(word, bit)| self.0[word] & bit != 0))
    }

    fn union(self, other: Vgprs) -> Vgprs {
        Vgprs(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

/// VGPRs that stay unsafe for some more VALU operations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Fading {
    vgprs: Vgprs,
    /// At least that of `vgprs`.
    footprint: Footprint,
    remaining: u8,
}

impl Fading {
    fn result_of(item: &Item, remaining: u8) -> Fading {
        Fading { vgprs: Vgprs::of(item.dst[0]), footprint: item.writes, remaining }
    }

    /// Whether any is among the first `sources` of an instruction.
    fn feeds(&self, item: &Item, sources: usize) -> bool {
        self.remaining > 0 && self.footprint.meets(item.reads) && self.vgprs.touches(&item.src[..sources])
    }

    fn fade(&mut self) {
        match self.remaining {
            0 => {}
            1 => *self = Fading::default(),
            _ => self.remaining -= 1,
        }
    }

    fn union(self, other: Fading) -> Fading {
        Fading {
            vgprs: self.vgprs.union(other.vgprs),
            footprint: self.footprint | other.footprint,
            remaining: self.remaining.max(other.remaining),
        }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    struct Seen: u8 {
        const LDS = 1;
        const VMEM = 1 << 1;
        const LDS_THEN_BRANCH = 1 << 2;
        const VMEM_THEN_BRANCH = 1 << 3;
        const CMPX = 1 << 4;
    }
}

/// The first halves of hazards that nothing has ended yet. Scalar registers are a bit each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Open {
    seen: Seen,
    read_by_vector_memory: u128,
    read_by_scalar_memory: u128,
    /// As lane masks.
    read_by_valu: u128,
    /// The results of the last two transcendentals, latest first.
    transcendentals: [Fading; 2],
    /// The results of the last three VALU operations, latest first.
    latest_results: [Vgprs; 3],
    before_exec_change: Fading,
    after_exec_change: Vgprs,
    wmma_result: Fading,
}

impl State for Open {
    fn clear(&mut self) {
        *self = Open::default();
    }

    fn is_empty(&self) -> bool {
        self.is_quiet() && *self == Open::default()
    }

    fn merge(&mut self, other: &Open) -> bool {
        let merged = Open {
            seen: self.seen | other.seen,
            read_by_vector_memory: self.read_by_vector_memory | other.read_by_vector_memory,
            read_by_scalar_memory: self.read_by_scalar_memory | other.read_by_scalar_memory,
            read_by_valu: self.read_by_valu | other.read_by_valu,
            transcendentals: [0, 1].map(|age| self.transcendentals[age].union(other.transcendentals[age])),
            latest_results: [0, 1, 2].map(|age| self.latest_results[age].union(other.latest_results[age])),
            before_exec_change: self.before_exec_change.union(other.before_exec_change),
            after_exec_change: self.after_exec_change.union(other.after_exec_change),
            wmma_result: self.wmma_result.union(other.wmma_result),
        };
        std::mem::replace(self, merged) != merged
    }
}

/// The instruction at hand, and what must go before and after it.
struct Step<'a> {
    inst: &'a Item,
    format: Format,
    flags: Flags,
    /// Fields of `s_waitcnt_depctr`.
    wait_before: u16,
    wait_after: u16,
    separator: Option<Inst>,
}

impl Step<'_> {
    fn scalar_results(&self) -> u128 {
        scalar_bits(&self.inst.dst) | if self.flags.contains(Flags::WRITES_EXEC) { EXEC_BITS } else { 0 }
    }

    fn is_vector_memory(&self) -> bool {
        self.format.is_vmem() || self.format == Format::Ds
    }

    /// Whether a VALU operation ends here. A pair issues as one.
    fn ends_valu(&self) -> bool {
        self.format.is_valu() && self.inst.encoding != Encoding::DualX
    }
}

/// The wait that makes writes of these scalar registers by the VALU safe.
pub(super) fn valu_writes_wait(registers: u128) -> u16 {
    (if registers & VCC_BITS != 0 { VALU_VCC } else { 0 })
        | (if registers & !VCC_BITS != 0 { VALU_SCALAR_RESULTS } else { 0 })
}

impl Open {
    /// All that another function may have left open. Its accesses to memory are done.
    fn unknown(hazards: Hazards, target: Target) -> Open {
        let (vgprs, reserved) = (Vgprs([u64::MAX; 4]), Convention::of(target).reserved_sgprs());
        let fading = |hazard, remaining| match hazards.contains(hazard) {
            true => Fading { vgprs, footprint: Footprint::VECTORS, remaining },
            false => Fading::default(),
        };
        Open {
            seen: Seen::all(),
            read_by_vector_memory: !(1 << Reg::NULL.0),
            read_by_scalar_memory: 0,
            // The registers of the convention are never masks.
            read_by_valu: SGPR_BITS >> reserved << reserved,
            transcendentals: [fading(Hazards::TRANSCENDENTAL_USE, TRANSCENDENTAL_REACH); 2],
            latest_results: [vgprs; 3],
            before_exec_change: fading(Hazards::PARTIAL_FORWARDING, FORWARDING_REACH),
            after_exec_change: vgprs,
            wmma_result: fading(Hazards::WMMA_SOURCE, 1),
        }
    }

    fn late_scalar_read(&mut self, step: &mut Step, target: Target) {
        let inst = step.inst;
        if step.format.is_valu() {
            self.read_by_vector_memory = 0;
            if step.scalar_results() & self.read_by_scalar_memory != 0 {
                step.separator = Some(build(op::S_MOV_B32, one(Reg::NULL), &[Operand::Inline(128)]));
                self.read_by_scalar_memory = 0;
            }
            // Nearly every other instruction reads EXEC.
            if step.scalar_results() & EXEC_BITS != 0 {
                step.wait_before |= SALU_RESULTS;
            }
        } else if step.is_vector_memory() {
            let reads_m0 =
                step.flags.contains(Flags::READS_M0) || inst.mods.flags.contains(wavelift_mc::ModifierFlags::LDS);
            let m0 = if reads_m0 { 1 << Reg::M0.0 } else { 0 };
            self.read_by_vector_memory |= scalar_bits(&inst.src) & !(1 << Reg::NULL.0) | EXEC_BITS | m0;
        } else if inst.opcode == op::S_WAITCNT {
            if Waitcnt::unpack(inst.mods.imm as u16, target).lgkm == 0 {
                self.read_by_scalar_memory = 0;
            }
        } else {
            if step.scalar_results() & self.read_by_vector_memory != 0 {
                step.wait_before |= MEMORY_SOURCES;
                self.read_by_vector_memory = 0;
            }
            if step.format == Format::Smem {
                self.read_by_scalar_memory |= scalar_bits(&inst.src);
            }
        }
    }

    fn lds_branch_vmem(&mut self, step: &mut Step) {
        let (this, conflict) = match step.format {
            Format::Ds => (Seen::LDS, Seen::VMEM_THEN_BRANCH),
            Format::Mubuf | Format::Global | Format::Scratch => (Seen::VMEM, Seen::LDS_THEN_BRANCH),
            _ if step.inst.opcode == op::S_WAITCNT_VSCNT && step.inst.mods.imm == 0 => (Seen::empty(), Seen::empty()),
            _ => return,
        };
        if self.seen.intersects(conflict) {
            step.separator = Some(wait_for_stores(0).inst);
            self.seen &= Seen::CMPX;
        }
        // An access that no branch has followed yet stays open until a wait.
        self.seen &= if this.is_empty() { Seen::CMPX } else { Seen::CMPX | Seen::LDS | Seen::VMEM };
        self.seen |= this;
    }

    fn branch(&mut self) {
        for (access, then) in [(Seen::LDS, Seen::LDS_THEN_BRANCH), (Seen::VMEM, Seen::VMEM_THEN_BRANCH)] {
            if self.seen.contains(access) {
                self.seen = (self.seen - access) | then;
            }
        }
    }

    /// The hazards between one VALU operation and the very next.
    fn adjacent_valu(&mut self, step: &mut Step) {
        let inst = step.inst;
        if self.wmma_result.remaining > 0 {
            if step.flags.contains(Flags::WMMA) && self.wmma_result.feeds(inst, inst.opcode.accumulator_source()) {
                step.separator = Some(Inst::new(op::V_NOP));
            }
            self.wmma_result = Fading::default();
        }
        if step.flags.contains(Flags::WMMA) {
            self.wmma_result = Fading::result_of(inst, 1);
        }
        if self.seen.contains(Seen::CMPX) && inst.opcode != op::V_NOP {
            let is_lane_access =
                matches!(inst.opcode, op::V_READLANE_B32 | op::V_WRITELANE_B32 | op::V_READFIRSTLANE_B32);
            if step.flags.contains(Flags::CROSS_LANE) && !is_lane_access {
                step.separator = Some(build(op::V_MOV_B32, inst.src[0], &inst.src[..1]));
            }
            self.seen -= Seen::CMPX;
        }
        if step.flags.contains(Flags::WRITES_EXEC) || matches!(inst.dst[0], Operand::Reg(Reg::EXEC, _)) {
            self.seen |= Seen::CMPX;
        }
    }

    /// Every VALU result has been written.
    fn settle(&mut self) {
        self.transcendentals = Default::default();
        self.settle_forwarding();
    }

    fn settle_forwarding(&mut self) {
        (self.latest_results, self.before_exec_change, self.after_exec_change) = Default::default();
    }

    fn transcendental_use(&mut self, step: &mut Step) {
        if self.transcendentals.iter().any(|results| results.feeds(step.inst, 4)) {
            step.wait_before |= VALU_RESULTS;
            self.settle();
        }
        if step.ends_valu() {
            self.transcendentals.iter_mut().for_each(Fading::fade);
        }
        if step.flags.contains(Flags::TRANSCENDENTAL) {
            let latest = Fading::result_of(step.inst, TRANSCENDENTAL_REACH);
            self.transcendentals = [latest, self.transcendentals[0]];
        }
    }

    fn partial_forwarding(&mut self, step: &mut Step) {
        let inst = step.inst;
        if step.format.is_salu() && step.scalar_results() & EXEC_BITS != 0 {
            let vgprs = self.latest_results.into_iter().fold(self.before_exec_change.vgprs, Vgprs::union);
            self.before_exec_change = Fading { vgprs, footprint: Footprint::VECTORS, remaining: FORWARDING_REACH };
        } else if step.format.is_valu() {
            if self.before_exec_change.feeds(inst, 4) && self.after_exec_change.touches(&inst.src) {
                step.wait_before |= VALU_RESULTS;
                // The instruction's own transcendental result is noted already, and comes after the wait.
                self.settle_forwarding();
            }
            let result = Vgprs::of(inst.dst[0]).union(Vgprs::of(inst.dst[1]));
            self.latest_results = [result, self.latest_results[0], self.latest_results[1]];
            self.before_exec_change.fade();
            let is_near = self.before_exec_change.remaining > 0;
            self.after_exec_change = if is_near { self.after_exec_change.union(result) } else { Vgprs::default() };
        }
    }

    fn mask_write(&mut self, step: &mut Step) {
        if step.format.is_valu() {
            let info = step.inst.opcode.info();
            for (&source, _) in step.inst.src.iter().zip(&info.src).filter(|(_, kind)| kind.value == ValueType::Mask) {
                self.read_by_valu |= scalar_bits(&[source]) & SGPR_BITS;
            }
        }
        let written = step.scalar_results() & self.read_by_valu;
        if written != 0 && step.format.is_salu() {
            step.wait_after |= SALU_RESULTS;
        } else if written != 0 && step.format.is_valu() {
            step.wait_after |= valu_writes_wait(written);
        }
    }

    /// Whether nothing is open that the next few VALU operations could complete or end.
    fn is_quiet(&self) -> bool {
        let remaining = self.transcendentals[0].remaining | self.transcendentals[1].remaining;
        remaining | self.wmma_result.remaining == 0 && !self.seen.contains(Seen::CMPX)
    }

    fn take_step(&mut self, step: &mut Step, hazards: Hazards, target: Target) {
        if step.format.is_valu() {
            self.adjacent_valu(step);
            if hazards.contains(Hazards::TRANSCENDENTAL_USE) {
                self.transcendental_use(step);
            }
        } else if step.is_vector_memory() {
            self.settle();
        }
        if hazards.contains(Hazards::LATE_SCALAR_READ) {
            self.late_scalar_read(step, target);
        }
        if hazards.contains(Hazards::LDS_BRANCH_VMEM) {
            self.lds_branch_vmem(step);
        }
        if hazards.contains(Hazards::PARTIAL_FORWARDING) {
            self.partial_forwarding(step);
        }
        if hazards.contains(Hazards::MASK_WRITE) {
            self.mask_write(step);
        }
    }
}

pub(super) fn resolve(program: &mut Program, flow: &mut Flow<Open>) {
    let (target, hazards) = (program.target, program.target.hazards());
    let handled = hazards & HANDLED;
    // These hazards start only at a few kinds of operation.
    let rare = Hazards::TRANSCENDENTAL_USE | Hazards::WMMA_SOURCE | Hazards::CMPX_PERMLANE;
    let mut starts = if rare.contains(handled) { Kind::ADJACENT | Kind::CALL } else { Kind::ANY };
    starts.set(Kind::TRANSCENDENTAL, hazards.contains(Hazards::TRANSCENDENTAL_USE));
    if handled.is_empty() || rare.contains(handled) && !program.kinds.intersects(starts) {
        return;
    }
    flow.run(program, |program, block, open, edits| {
        if program.is_entered_from_caller(block) {
            *open = Open::unknown(hazards, target);
        }
        let mut is_quiet = open.is_quiet();
        for (position, inst) in program.items_of(block) {
            if is_quiet && !inst.is(starts) && !inst.writes_exec() {
                continue;
            }
            let info = inst.opcode.info();
            let mut step =
                Step { inst, format: info.format, flags: info.flags, wait_before: 0, wait_after: 0, separator: None };
            open.take_step(&mut step, hazards, target);
            if inst.is(Kind::CALL) {
                *open = Open::unknown(hazards, target);
            }
            is_quiet = open.is_quiet();
            if let Some(separator) = step.separator {
                edits.push(Edit::InsertBefore(program.start_of_issue(position), Item::new(separator)));
            }
            for (fields, position) in
                [(step.wait_before, program.start_of_issue(position)), (step.wait_after, position + 1)]
            {
                if fields != 0 {
                    edits.push(Edit::InsertBefore(position, wait_for_alu(fields)));
                }
            }
        }
        if program.ends_in_branch(block) {
            open.branch();
        }
    });
}
