//! The hazards that wait states cure: a wait state is any instruction between two others, or a count of `s_nop`.

use smallvec::SmallVec;
use wavelift_mc::target::Hazards;
use wavelift_mc::{Format, Operand, Reg, Target, op};

use crate::flow::{Flow, State};
use crate::item::{Footprint, Item};
use crate::kinds::Kind;
use crate::operands::{accumulator, any_overlap, is_vector, multiplied, one, overlap};
use crate::program::{Edit, Program};

/// The most wait states of one `s_nop`.
const MAX_NOP: u8 = 8;
/// The widest gaps of any rule: one that is fixed, and one after an MFMA.
const REACH: i32 = 5;
const MATRIX_REACH: i32 = 26;

#[derive(Clone, Copy)]
enum Gap {
    Fixed(u8),
    /// The passes of the first instruction, an MFMA, plus this.
    Passes(i8),
    /// Its latency, plus this.
    Latency(u8),
}

/// An instruction of a `first` kind and a later one of a `second` kind need a gap if they conflict.
struct Rule {
    on: Hazards,
    first: Kind,
    second: Kind,
    gap: Gap,
    conflict: fn(&Item, &Item) -> bool,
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
    GCN:                VALU_TO_SCALAR   => VMEM,             Fixed(5),   |a, b| feeds_scalar(a, b) || a.writes_exec();
    GCN:                VALU_TO_SCALAR   => LANE,             Fixed(4),   |a, b| any_overlap(&a.dst, &b.src[1..2]);
    GCN:                VALU_TO_SCALAR   => DIV_FMAS,         Fixed(4),   |a, b| any_overlap(&a.dst, &b.src[3..]);
    GCN:                VALU_TO_SCALAR   => DPP,              Fixed(5),   |a, _| a.writes_exec();
    GCN:                VALU | VMEM | DS => DPP,              Fixed(2),   touches_vector_result;
    GCN:                SETREG           => SETREG | GETREG,  Fixed(2),   |a, b| (a.mods.imm ^ b.mods.imm) & 0x3f == 0;
    GCN:                SALU             => READS_M0,         Fixed(1),   |a, _| overlap(a.dst[0], one(Reg::M0));
    SCALAR_LOAD_SOURCE: VALU_TO_SCALAR   => SMEM,             Fixed(4),   feeds;
    SCALAR_LOAD_SOURCE: SALU             => SCALAR_BUFFER,    Fixed(4),   feeds;
    WIDE_STORE:         WIDE_STORE       => VALU | MFMA,      Fixed(1),   |a, b| overwrites_data(a, b) && !has_soffset(a);
    SLOW_WIDE_STORE:    WIDE_STORE       => VALU | MFMA,      Fixed(2),   overwrites_data;
    NO_FORWARDING:      TRANSCENDENTAL   => VALU,             Fixed(1),   |a, b| feeds(a, b) && !b.is(Kind::TRANSCENDENTAL);
    NO_FORWARDING:      PARTIAL          => VALU,             Fixed(1),   touches_vector_result;
    NO_FORWARDING:      VALU_TO_SCALAR   => VALU,             Fixed(2),   feeds_scalar;
    NO_FORWARDING:      VALU             => LANE,             Fixed(1),   |a, b| is_vector(b.src[0]) && feeds(a, b);
    NO_FORWARDING:      VALU_TO_SCALAR   => LANE,             Fixed(4),   |a, _| a.writes_exec();
    MATRIX:             DOT              => ANY,              Fixed(3),   |a, b| touches_vector_result(a, b) && !chains(a, b);
    MATRIX:             VALU             => MFMA,             Fixed(2),   feeds;
    MATRIX:             VALU_TO_SCALAR   => MFMA,             Fixed(4),   |a, _| a.writes_exec();
    MATRIX:             MFMA             => VALU | VMEM | DS, Latency(3), touches_vector_result;
    MATRIX:             MFMA             => MFMA,             Latency(3), |a, b| any_overlap(&a.dst, &multiplied(b));
    MATRIX:             MFMA             => MFMA,             Latency(1), |a, b| feeds(a, b) && !chains_matrices(a, b);
    MATRIX:             MFMA             => VALU | VMEM | DS, Passes(-1), |a, b| any_overlap(&[accumulator(a)], &b.dst);
    MATRIX:             MFMA_F64         => VMEM | DS,        Passes(10), feeds;
    MATRIX:             MFMA_F64         => VMEM | DS | DOUBLE, Fixed(2), |_, _| true;
    AGPR_MOVES:         VALU             => AGPR_WRITE,       Fixed(2),   feeds;
    AGPR_MOVES:         VALU_TO_SCALAR   => AGPR_WRITE,       Fixed(4),   |a, _| a.writes_exec();
    AGPR_MOVES:         AGPR_WRITE       => AGPR_READ | MFMA, Fixed(3),   |a, b| any_overlap(&a.dst, &b.src[..2]);
    AGPR_MOVES:         AGPR_READ        => VMEM | DS,        Fixed(2),   feeds;
    // Only needed if a VALU wrote a source of the access just before the move, but a rule sees two instructions.
    AGPR_MOVES:         AGPR_READ | AGPR_WRITE => VMEM | DS,  Fixed(1),   |_, _| true;
    LANE_SWAP:          VALU             => LANE_SWAP,        Fixed(2),   feeds;
    LANE_SWAP:          VALU_TO_SCALAR   => LANE_SWAP,        Fixed(4),   |a, _| a.writes_exec();
    ATOMIC_DENORM_MODE: ATOMIC           => DENORM_MODE,      Fixed(3),   |_, _| true;
};

const HANDLED: Hazards = {
    let (mut all, mut index) = (Hazards::empty(), 0);
    while index < RULES.len() {
        all = all.union(RULES[index].on);
        index += 1;
    }
    all
};

/// Whether `second` reads a result of `first`.
fn feeds(first: &Item, second: &Item) -> bool {
    first.feeds(second)
}

fn feeds_scalar(first: &Item, second: &Item) -> bool {
    first.writes.meets(second.reads)
        && first.dst.iter().any(|&result| !is_vector(result) && any_overlap(&[result], &second.src))
}

fn touches_vector_result(first: &Item, second: &Item) -> bool {
    let is_touched = |result| any_overlap(&[result], &second.src) || any_overlap(&[result], &second.dst);
    first.writes.meets(second.touches()) && first.dst.into_iter().any(|result| is_vector(result) && is_touched(result))
}

fn overwrites_data(store: &Item, second: &Item) -> bool {
    store.reads.meets(second.writes) && any_overlap(&store.src[1..2], &second.dst)
}

fn has_soffset(store: &Item) -> bool {
    store.opcode.info().format == Format::Mubuf && matches!(store.src[3], Operand::Reg(..))
}

/// Whether the same operation takes the result as its accumulator, and as nothing else.
fn chains(first: &Item, second: &Item) -> bool {
    first.opcode == second.opcode
        && first.dst[0] == accumulator(second)
        && !any_overlap(&first.dst, &multiplied(second))
}

/// The 4x4 shapes are too quick to forward their own accumulator.
fn chains_matrices(first: &Item, second: &Item) -> bool {
    chains(first, second) && !first.opcode.info().name().contains("_4x4x")
}

impl Rule {
    fn gap(&self, first: &Item, target: Target) -> u8 {
        match self.gap {
            Gap::Fixed(states) => states,
            Gap::Passes(more) => target.matrix_passes(first).saturating_add_signed(more),
            Gap::Latency(more) => target.matrix_latency(first) + more,
        }
    }
}

/// An instruction that may still be too near for some rule.
#[derive(Clone, Copy, Debug)]
struct Near {
    position: usize,
    /// The [`Recent::clock`] just after it, on the path with the fewest wait states since.
    at: i32,
    /// The wait states after which no rule applies.
    reach: i32,
}

#[derive(Debug, Default)]
pub(crate) struct Recent {
    list: Vec<Near>,
    /// Counts wait states. It is zero between blocks.
    clock: i32,
    /// The clock at which all of `list` is out of reach, at the latest.
    horizon: i32,
}

impl State for Recent {
    fn clear(&mut self) {
        self.list.clear();
    }

    fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    fn merge(&mut self, other: &Recent) -> bool {
        let mut changed = false;
        for theirs in &other.list {
            match self.list.binary_search_by_key(&theirs.position, |ours| ours.position) {
                Ok(index) if self.list[index].at >= theirs.at => continue,
                Ok(index) => self.list[index] = *theirs,
                Err(index) => self.list.insert(index, *theirs),
            }
            changed = true;
        }
        changed
    }
}

impl Recent {
    fn forget_distant(&mut self) {
        self.list.retain(|near| self.clock - near.at < near.reach);
    }

    /// Inserts the wait states that are missing before the instruction at `position`.
    fn make_room(&mut self, program: &Program, rules: &[&Rule], position: usize, edits: &mut Vec<Edit>) {
        self.forget_distant();
        let mut missing = self.shortfall(program, rules, &program.items[position]);
        self.clock += i32::from(missing);
        while missing > 0 {
            let states = missing.min(MAX_NOP);
            edits.push(Edit::InsertBefore(position, Item::control(op::S_NOP, u16::from(states - 1))));
            missing -= states;
        }
    }

    fn shortfall(&self, program: &Program, rules: &[&Rule], item: &Item) -> u8 {
        let mut missing = 0;
        for near in &self.list {
            let first = &program.items[near.position];
            for rule in rules {
                if !item.is(rule.second) || !first.is(rule.first) {
                    continue;
                }
                let short = i32::from(rule.gap(first, program.target)) - (self.clock - near.at);
                if short > missing && (rule.conflict)(first, item) {
                    missing = short;
                }
            }
        }
        missing as u8
    }
}

/// Whether a VALU may write EXEC, or any scalar register that vector memory reads. Every GCN kernel has the two
/// kinds of instruction, but few have this.
fn valu_feeds_memory(program: &Program) -> bool {
    let (mut written, mut read) = (Footprint::EMPTY, Footprint::EXEC);
    for item in &program.items {
        if item.is(Kind::VALU_TO_SCALAR) {
            written |= if item.is(Kind::WRITES_EXEC) { Footprint::EXEC } else { item.writes };
        } else if item.is(Kind::VMEM) {
            read |= item.reads;
        }
    }
    written.within(Footprint::SCALARS).meets(read)
}

pub(super) fn pad(program: &mut Program, flow: &mut Flow<Recent>) {
    let (hazards, present) = (program.target.hazards(), program.kinds);
    if !hazards.intersects(HANDLED) {
        return;
    }
    let mut rules = SmallVec::<[&Rule; 32]>::new();
    let (mut firsts, mut seconds) = (Kind::empty(), Kind::empty());
    for rule in RULES {
        let is_present = hazards.contains(rule.on) && present.intersects(rule.first) && present.intersects(rule.second);
        if is_present && (rule.first != Kind::VALU_TO_SCALAR || rule.second != Kind::VMEM || valu_feeds_memory(program))
        {
            rules.push(rule);
            (firsts, seconds) = (firsts | rule.first, seconds | rule.second);
        }
    }
    if rules.is_empty() {
        return;
    }
    let rules = &rules[..];
    flow.run(program, |program, block, recent, edits| {
        let range = program.blocks[block].items.clone();
        let mut next = range.start;
        recent.horizon = recent.list.iter().map(|near| near.at + near.reach).fold(0, i32::max);
        loop {
            let watched = if recent.list.is_empty() { firsts } else { firsts | seconds };
            let skipped = program.items[next..range.end].iter().take_while(|item| !item.is(watched)).count();
            let position = next + skipped;
            recent.clock += skipped as i32;
            let Some(item) = program.items[..range.end].get(position) else { break };
            if recent.clock >= recent.horizon {
                recent.list.clear();
            } else if item.is(seconds) {
                recent.make_room(program, rules, position, edits);
            }
            (next, recent.clock) = (position + 1, recent.clock + 1);
            if item.is(firsts) {
                let reach = if item.is(Kind::MFMA) { MATRIX_REACH } else { REACH };
                recent.list.push(Near { position, at: recent.clock, reach });
                recent.horizon = recent.horizon.max(recent.clock + reach);
            }
        }
        recent.clock += i32::from(!recent.list.is_empty() && program.ends_in_branch(block));
        recent.forget_distant();
        let end = std::mem::take(&mut recent.clock);
        recent.list.iter_mut().for_each(|near| near.at -= end);
    });
}

#[cfg(test)]
mod tests {
    use wavelift_mc::Opcode;

    use super::*;

    #[test]
    fn no_gap_is_beyond_reach() {
        for (rule, target) in RULES.iter().flat_map(|rule| Target::all().map(move |target| (rule, target))) {
            let firsts = Opcode::all().filter(|&opcode| target.has(opcode)).map(|opcode| Item::control(opcode, 0));
            for first in firsts.filter(|first| first.is(rule.first)) {
                let reach = if first.is(Kind::MFMA) { MATRIX_REACH } else { REACH };
                assert!(i32::from(rule.gap(&first, target)) <= reach, "{:?}", first.opcode);
            }
        }
    }
}
