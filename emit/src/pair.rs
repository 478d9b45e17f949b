//! Makes VOPD pairs of independent vector operations whose registers allow it.
//!
//! The later operation moves up to its partner, or else the earlier one moves down to meet it, past other arithmetic
//! only. Waits are in place by now, so no result of a load is needed any sooner.

use wavelift_mc::target::Hazards;
use wavelift_mc::{Encoding, Inst, Operand, Target, can_pair};

use crate::item::{Footprint, Item};
use crate::kinds::Kind;
use crate::operands::{any_overlap, is_vector};
use crate::program::Program;

/// How far ahead a partner is sought.
const WINDOW: usize = 16;
/// For how many instructions a result is not ready. No operation moves that near to its source or its user.
const UNFINISHED: usize = 4;
/// Operations with a VOPD number from this on can only be the second half.
const FIRST_Y_ONLY: u8 = 16;
/// For how many instructions a DPP result is kept from pairs. It needs 26 wait states, and pairing can halve the
/// distance and move instructions out of it at both ends.
const DPP_REACH: usize = 2 * (26 + WINDOW) + WINDOW;

pub(crate) fn pair(program: &mut Program) {
    if !program.target.has_dual_issue() {
        return;
    }
    if program.kinds.intersects(Kind::DPP | Kind::CALL) && program.target.hazards().contains(Hazards::PAIR_AFTER_DPP) {
        exclude_readers_of_dpp(program);
    }
    for block in &program.blocks {
        let items = &mut program.items[block.items.clone()];
        for first in 0..items.len() {
            // When an operation moves down, the next takes its place.
            while items[first].is(Kind::PAIRABLE) && pair_with_later(items, first, program.target) {}
        }
    }
}

/// Keeps out of pairs whatever may read a recent DPP result. At the start of a block, any may be recent.
fn exclude_readers_of_dpp(program: &mut Program) {
    let results = program.items.iter().filter(|item| item.is(Kind::DPP));
    // Another function may have left one anywhere.
    let unseen = if program.kinds.contains(Kind::CALL) { Footprint::VECTORS } else { Footprint::EMPTY };
    let all = results.fold(unseen, |all, item| all | item.writes);
    for block in &program.blocks {
        let (mut recent, mut remaining) = (all, DPP_REACH);
        for item in &mut program.items[block.items.clone()] {
            if item.is(Kind::DPP) {
                (recent, remaining) = (recent | item.writes, DPP_REACH);
            } else if item.is(Kind::CALL) {
                (recent, remaining) = (unseen, DPP_REACH);
            } else if remaining == 0 {
                recent = Footprint::EMPTY;
            } else {
                remaining -= 1;
                item.kind.set(Kind::PAIRABLE, item.is(Kind::PAIRABLE) && !item.reads.meets(recent));
            }
        }
    }
}

/// Pairs the instruction at `first` with a later one, and returns whether one fitted.
fn pair_with_later(items: &mut [Item], first: usize, target: Target) -> bool {
    // The first instruction that this one cannot pass, as far as is known.
    let mut limit = first + 1;
    for second in first + 1..items.len().min(first + 1 + WINDOW) {
        let (own, item) = (&items[first], &items[second]);
        if item.is(Kind::PAIRABLE) && is_odd(own.dst[0]) != is_odd(item.dst[0]) && !own.feeds(item) {
            // The halves of an earlier pair stay together.
            let lowest = limit - usize::from(items[limit].encoding == Encoding::DualY);
            let suits = |&place: &usize| {
                items[place..second].iter().rev().all(|between| are_independent(between, item))
                    && !would_stall(items, [first, second], place)
            };
            if let Some(place) = [first + 1, lowest].into_iter().find(suits)
                && join(&mut items[first..=second], place - first, target)
            {
                return true;
            }
        }
        let item = &items[second];
        if !item.is(Kind::PURE) || item.writes_exec() {
            break;
        }
        if limit == second && are_independent(&items[first], item) {
            limit += 1;
        }
    }
    false
}

/// Whether meeting just before `place` brings the later operation too near a source, or the earlier too near a user.
fn would_stall(items: &[Item], [first, second]: [usize; 2], place: usize) -> bool {
    let mut before = items[..place].iter().rev().take(UNFINISHED + 1);
    let mut after = items[place..].iter().take(UNFINISHED);
    place != second && before.any(|earlier| earlier.is(Kind::VALU) && earlier.feeds(&items[second]))
        || place != first + 1 && after.any(|later| items[first].feeds(later))
}

fn is_odd(operand: Operand) -> bool {
    matches!(operand, Operand::Reg(reg, _) if reg.0 % 2 == 1)
}

fn are_independent(a: &Item, b: &Item) -> bool {
    !(a.feeds(b) || b.feeds(a) || a.writes.meets(b.writes) && any_overlap(&a.dst, &b.dst))
}

fn commuted(inst: &Inst) -> Option<Inst> {
    let opcode = inst.opcode.commuted().filter(|opcode| opcode.info().dual.is_some() && is_vector(inst.src[0]))?;
    Some(Inst { opcode, src: [inst.src[1], inst.src[0], inst.src[2], inst.src[3]], ..*inst })
}

/// Whether two instructions encode as a pair, and work as one.
fn is_safe_pair(x: &Inst, y: &Inst, target: Target) -> bool {
    let shares_parity =
        |slot: usize| is_vector(x.src[slot]) && is_vector(y.src[slot]) && is_odd(x.src[slot]) == is_odd(y.src[slot]);
    can_pair(x, y, target)
        && !((shares_parity(0) || shares_parity(1)) && target.hazards().contains(Hazards::PAIR_SOURCE_PARITY))
}

/// Makes X and Y of the first instruction and the last, with sources exchanged if their banks need it. They go just
/// before the instruction at `place`.
fn join(items: &mut [Item], place: usize, target: Target) -> bool {
    let second = items.len() - 1;
    let can_be_x = |position: usize| items[position].opcode.info().dual < Some(FIRST_Y_ONLY);
    let (x, y) = if can_be_x(0) { (0, second) } else { (second, 0) };
    // Y is not sure to read a source before X has overwritten it.
    if !can_be_x(x) || items[x].feeds(&items[y]) {
        return false;
    } else if is_safe_pair(&items[x], &items[y], target) {
    } else if let Some(inst) = commuted(&items[y]).filter(|y| is_safe_pair(&items[x], y, target)) {
        items[y].inst = inst;
    } else if let Some(inst) = commuted(&items[x]).filter(|x| is_safe_pair(x, &items[y], target)) {
        items[x].inst = inst;
    } else {
        return false;
    }
    for (position, encoding) in [(x, Encoding::DualX), (y, Encoding::DualY)] {
        items[position].inst.encoding = encoding;
        items[position].kind = (items[position].kind - Kind::PAIRABLE) | Kind::SPECIAL;
    }
    let halves = [items[x], items[y]];
    items.copy_within(1..place, 0);
    items.copy_within(place..second, place + 1);
    items[place - 1..=place].copy_from_slice(&halves);
    true
}
