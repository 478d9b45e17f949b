//! The hazards that wait states cure: a wait state is any instruction between two others, or a count of `s_nop`.

use wavelift_mc::target::Hazards;
use wavelift_mc::{Format, Operand, Reg, op};

use crate::flow::{Flow, State};
use crate::item::{Footprint, Item};
use crate::kinds::Kind;
use crate::operands::{accumulator, any_overlap, is_vector, multiplied, one, overlap};
use crate::program::{Edit, Program};

/// The most wait states of one `s_nop`.
const MAX_NOP: u8 = 8;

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
    chains(first, second) && first.opcode.matrix_rows() != 4
}

/// Some of the [`RULES`], a bit for each.
type RuleSet = u64;

const _: () = assert!(RULES.len() <= RuleSet::BITS as usize);

fn members(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let member = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(member)
    })
}

/// Finds the rules in which an instruction can stand on one side.
struct RuleIndex {
    kinds: Kind,
    by_kind: [RuleSet; 64],
}

impl RuleIndex {
    fn new(rules: RuleSet, side: fn(&Rule) -> Kind) -> RuleIndex {
        let mut index = RuleIndex { kinds: Kind::empty(), by_kind: [0; 64] };
        for rule in members(rules) {
            index.kinds |= side(&RULES[rule]);
            members(side(&RULES[rule]).bits()).for_each(|kind| index.by_kind[kind] |= 1 << rule);
        }
        index
    }

    fn of(&self, item: &Item) -> RuleSet {
        members((item.kind & self.kinds).bits()).fold(0, |rules, kind| rules | self.by_kind[kind])
    }
}

/// An instruction that may still be too near for some rule.
#[derive(Clone, Copy, Debug)]
struct Near {
    position: usize,
    /// Those in which it comes first.
    rules: RuleSet,
    /// The [`Recent::clock`] just after it, on the path with the fewest wait states since.
    at: i32,
    /// The wait states after which no rule applies.
    reach: i32,
    /// For an MFMA.
    passes: u8,
    latency: u8,
}

impl Near {
    fn new(program: &Program, position: usize, rules: RuleSet, at: i32) -> Near {
        let mut near = Near { position, rules, at, reach: 0, passes: 0, latency: 0 };
        let (item, target) = (&program.items[position], program.target);
        if item.is(Kind::MFMA) {
            (near.passes, near.latency) = (target.matrix_passes(item), target.matrix_latency(item));
        }
        near.reach = members(rules).fold(0, |reach, rule| reach.max(near.gap(&RULES[rule])));
        near
    }

    fn gap(&self, rule: &Rule) -> i32 {
        i32::from(match rule.gap {
            Gap::Fixed(states) => states,
            Gap::Passes(more) => self.passes.saturating_add_signed(more),
            Gap::Latency(more) => self.latency + more,
        })
    }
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
    fn make_room(&mut self, program: &Program, rules: RuleSet, position: usize, edits: &mut Vec<Edit>) {
        self.forget_distant();
        let mut missing = self.shortfall(program, rules, &program.items[position]);
        self.clock += i32::from(missing);
        while missing > 0 {
            let states = missing.min(MAX_NOP);
            edits.push(Edit::InsertBefore(position, Item::control(op::S_NOP, u16::from(states - 1))));
            missing -= states;
        }
    }

    /// `rules` are those in which `item` comes second.
    fn shortfall(&self, program: &Program, rules: RuleSet, item: &Item) -> u8 {
        let mut missing = 0;
        for near in &self.list {
            for rule in members(rules & near.rules).map(|rule| &RULES[rule]) {
                let short = near.gap(rule) - (self.clock - near.at);
                if item.is(Kind::CALL) {
                    // Anything may come next, one wait state later.
                    missing = missing.max(short - 1);
                } else if short > missing && (rule.conflict)(&program.items[near.position], item) {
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
        if item.is(Kind::CALL) {
            return true;
        } else if item.is(Kind::VALU_TO_SCALAR) {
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
    let mut rules: RuleSet = 0;
    for (number, rule) in RULES.iter().enumerate() {
        let is_present =
            hazards.contains(rule.on) && present.intersects(rule.first) && present.intersects(rule.second | Kind::CALL);
        if is_present && (rule.first != Kind::VALU_TO_SCALAR || rule.second != Kind::VMEM || valu_feeds_memory(program))
        {
            rules |= 1 << number;
        }
    }
    if rules == 0 {
        return;
    }
    let (as_first, as_second) =
        (RuleIndex::new(rules, |rule| rule.first), RuleIndex::new(rules, |rule| rule.second | Kind::CALL));
    let (firsts, seconds) = (as_first.kinds, as_second.kinds);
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
                recent.make_room(program, as_second.of(item), position, edits);
            }
            (next, recent.clock) = (position + 1, recent.clock + 1);
            if item.is(firsts) {
                let near = Near::new(program, position, as_first.of(item), recent.clock);
                recent.horizon = recent.horizon.max(near.at + near.reach);
                recent.list.push(near);
            }
        }
        recent.clock += i32::from(!recent.list.is_empty() && program.ends_in_branch(block));
        recent.forget_distant();
        let end = std::mem::take(&mut recent.clock);
        recent.list.iter_mut().for_each(|near| near.at -= end);
    });
}
