//! The hazards that wait states cure: a wait state is any instruction between two others, or a count of `s_nop`.

use smallvec::SmallVec;
use wavelift_mc::target::Hazards;
use wavelift_mc::{Flags, Format, Inst, Operand, Reg, Target, op};

use super::kinds::{Kind, Kinds};
use crate::emit::flow::{Flow, State};
use crate::emit::operands::{EXEC, any_overlap, control, is_vector, one, overlap};
use crate::emit::program::{Edit, Program};

/// The most wait states of one `s_nop`.
const MAX_NOP: u8 = 8;

#[derive(Clone, Copy)]
enum Gap {
    Fixed(u8),
    /// The passes of the first instruction, an MFMA, plus this.
    Passes(i8),
}

/// An instruction of a `first` kind and a later one of a `second` kind need a gap if they conflict.
struct Rule {
    on: Hazards,
    first: Kind,
    second: Kind,
    gap: Gap,
    conflict: fn(&Inst, &Inst) -> bool,
}

macro_rules! rules {
    ($($on:ident: $($first:ident)|+ => $($second:ident)|+, $gap:expr, $conflict:expr;)*) => {
        &[$(Rule {
            on: Hazards::$on,
            first: Kind::empty()$(.union(Kind::$first))+,
            second: Kind::empty()$(.union(Kind::$second))+,
            gap: { use Gap::*; $gap },
            conflict: $conflict,
        }),*]
    };
}

static RULES: &[Rule] = rules! {
    GCN:                VALU_TO_SCALAR   => VMEM,             Fixed(5),   |a, b| feeds_scalar(a, b) || writes_exec(a);
    GCN:                VALU_TO_SCALAR   => LANE,             Fixed(4),   |a, b| any_overlap(&a.dst, &b.src[1..2]);
    GCN:                VALU_TO_SCALAR   => DIV_FMAS,         Fixed(4),   |a, b| any_overlap(&a.dst, &b.src[3..]);
    GCN:                VALU_TO_SCALAR   => DPP,              Fixed(5),   |a, _| writes_exec(a);
    GCN:                VALU | VMEM | DS => DPP,              Fixed(2),   touches_vector_result;
    GCN:                SETREG           => SETREG | GETREG,  Fixed(2),   |a, b| (a.mods.imm ^ b.mods.imm) & 0x3f == 0;
    GCN:                SALU             => READS_M0,         Fixed(1),   |a, _| overlap(a.dst[0], one(Reg::M0));
    SCALAR_LOAD_SOURCE: VALU_TO_SCALAR   => SMEM,             Fixed(4),   feeds;
    SCALAR_LOAD_SOURCE: SALU             => SCALAR_BUFFER,    Fixed(4),   feeds;
    WIDE_STORE:         WIDE_STORE       => VALU | MFMA,      Fixed(1),   |a, b| overwrites_data(a, b) && !has_soffset(a);
    SLOW_WIDE_STORE:    WIDE_STORE       => VALU | MFMA,      Fixed(2),   overwrites_data;
    NO_FORWARDING:      TRANSCENDENTAL   => VALU,             Fixed(1),   |a, b| feeds(a, b) && !is_transcendental(b);
    NO_FORWARDING:      PARTIAL          => VALU,             Fixed(1),   touches_vector_result;
    NO_FORWARDING:      VALU_TO_SCALAR   => VALU,             Fixed(2),   feeds_scalar;
    NO_FORWARDING:      VALU             => LANE,             Fixed(1),   |a, b| is_vector(b.src[0]) && feeds(a, b);
    NO_FORWARDING:      VALU_TO_SCALAR   => LANE,             Fixed(4),   |a, _| writes_exec(a);
    MATRIX:             DOT              => ANY,              Fixed(3),   |a, b| touches_vector_result(a, b) && !chains(a, b);
    MATRIX:             VALU             => MFMA,             Fixed(2),   feeds;
    MATRIX:             VALU_TO_SCALAR   => MFMA,             Fixed(4),   |a, _| writes_exec(a);
    MATRIX:             MFMA             => VALU | VMEM | DS, Passes(3),  touches_vector_result;
    MATRIX:             MFMA             => MFMA,             Passes(3),  |a, b| any_overlap(&a.dst, &b.src[..2]);
    MATRIX:             MFMA             => MFMA,             Passes(1),  |a, b| feeds(a, b) && !chains_matrices(a, b);
    MATRIX:             MFMA             => VALU | VMEM | DS, Passes(-1), |a, b| any_overlap(&a.src[2..], &b.dst);
    MATRIX:             MFMA_F64         => VMEM | DS,        Passes(10), feeds;
    MATRIX:             MFMA_F64         => VMEM | DS | DOUBLE, Fixed(2), |_, _| true;
    ATOMIC_DENORM_MODE: ATOMIC           => DENORM_MODE,      Fixed(3),   |_, _| true;
};

/// Whether `second` reads a result of `first`.
fn feeds(first: &Inst, second: &Inst) -> bool {
    any_overlap(&first.dst, &second.src)
}

fn feeds_scalar(first: &Inst, second: &Inst) -> bool {
    first.dst.iter().any(|&result| !is_vector(result) && any_overlap(&[result], &second.src))
}

fn touches_vector_result(first: &Inst, second: &Inst) -> bool {
    let is_touched = |result| any_overlap(&[result], &second.src) || any_overlap(&[result], &second.dst);
    first.dst.into_iter().any(|result| is_vector(result) && is_touched(result))
}

fn writes_exec(inst: &Inst) -> bool {
    inst.opcode.is(Flags::WRITES_EXEC) || any_overlap(&[EXEC], &inst.dst)
}

fn is_transcendental(inst: &Inst) -> bool {
    inst.opcode.is(Flags::TRANSCENDENTAL)
}

fn overwrites_data(store: &Inst, second: &Inst) -> bool {
    any_overlap(&store.src[1..2], &second.dst)
}

fn has_soffset(store: &Inst) -> bool {
    store.opcode.info().format == Format::Mubuf && matches!(store.src[3], Operand::Reg(..))
}

/// Whether the same operation takes the result as its accumulator, and as nothing else.
fn chains(first: &Inst, second: &Inst) -> bool {
    first.opcode == second.opcode && first.dst[0] == second.src[2] && !any_overlap(&first.dst, &second.src[..2])
}

/// The 4x4 shapes are too quick to forward their own accumulator.
fn chains_matrices(first: &Inst, second: &Inst) -> bool {
    chains(first, second) && !first.opcode.info().name.contains("_4x4x")
}

impl Rule {
    fn gap(&self, first: &Inst, target: Target) -> u8 {
        match self.gap {
            Gap::Fixed(states) => states,
            Gap::Passes(more) => target.matrix_passes(first.opcode).saturating_add_signed(more),
        }
    }
}

/// An instruction that is still too near for some rule.
#[derive(Clone, Copy, Debug)]
struct Near {
    place: usize,
    kind: Kind,
    /// The fewest wait states since, on any path.
    distance: u8,
    /// The distance at which no rule applies any more.
    reach: u8,
}

#[derive(Debug, Default)]
pub(in crate::emit) struct Recent(Vec<Near>);

impl State for Recent {
    fn clear(&mut self) {
        self.0.clear();
    }

    fn merge(&mut self, other: &Recent) -> bool {
        let mut changed = false;
        for theirs in &other.0 {
            match self.0.binary_search_by_key(&theirs.place, |ours| ours.place) {
                Ok(index) if self.0[index].distance <= theirs.distance => continue,
                Ok(index) => self.0[index] = *theirs,
                Err(index) => self.0.insert(index, *theirs),
            }
            changed = true;
        }
        changed
    }
}

impl Recent {
    #[inline]
    fn pass(&mut self, wait_states: u8) {
        self.0.retain_mut(|near| {
            near.distance += wait_states;
            near.distance < near.reach
        });
    }
}

pub(super) fn pad(program: &mut Program, kinds: &mut Kinds, flow: &mut Flow<Recent>) {
    let (target, hazards) = (program.target, program.target.hazards());
    if !RULES.iter().any(|rule| hazards.contains(rule.on)) {
        return;
    }
    let present = kinds.find(&program.insts);
    let applies =
        |rule: &&Rule| hazards.contains(rule.on) && present.intersects(rule.first) && present.intersects(rule.second);
    let rules: SmallVec<[&Rule; 32]> = RULES.iter().filter(applies).collect();
    if rules.is_empty() {
        return;
    }
    let firsts = rules.iter().fold(Kind::empty(), |all, rule| all | rule.first);
    let seconds = rules.iter().fold(Kind::empty(), |all, rule| all | rule.second);

    flow.run(program, |program, block, recent, edits| {
        for (place, inst) in program.insts_of(block) {
            let kind = kinds.of_inst[place];
            if !recent.0.is_empty() {
                let missing = if kind.intersects(seconds) { shortfall(program, &rules, recent, inst, kind) } else { 0 };
                for states in (1..=missing).rev().step_by(MAX_NOP.into()) {
                    edits.push(Edit::InsertBefore(place, control(op::S_NOP, u16::from(states.min(MAX_NOP) - 1))));
                }
                recent.pass(missing + 1);
            }
            if kind.intersects(firsts) {
                let gaps = rules.iter().filter(|rule| kind.intersects(rule.first)).map(|rule| rule.gap(inst, target));
                recent.0.push(Near { place, kind, distance: 0, reach: gaps.max().unwrap_or(0) });
            }
        }
        recent.pass(program.ends_in_branch(block).into());
    });
}

/// The wait states that are missing before `inst`.
fn shortfall(program: &Program, rules: &[&Rule], recent: &Recent, inst: &Inst, kind: Kind) -> u8 {
    let mut missing = 0;
    for rule in rules.iter().filter(|rule| kind.intersects(rule.second)) {
        for near in recent.0.iter().filter(|near| near.kind.intersects(rule.first)) {
            let first = &program.insts[near.place];
            let short = rule.gap(first, program.target).saturating_sub(near.distance);
            if short > missing && (rule.conflict)(first, inst) {
                missing = short;
            }
        }
    }
    missing
}
