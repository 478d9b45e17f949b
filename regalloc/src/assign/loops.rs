//! What is done on entry to a loop, so that little has to move inside it.
//!
//! If the loop needs more registers than there are, those that it does not use are spilled first. After them come the
//! values that are cheapest to fetch in each iteration, the *visitors*. The others are its *residents*: they should
//! keep their registers all the way round.

use std::cmp::Reverse;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavelift_mir::{Class, Operands, VReg};

use super::spill::OUTSIDE_LOOP;
use super::{Assigner, Loop};
use crate::regset::{FILE_SIZE, RegSet, reg_at};

/// A value that is live on entry to a loop. The order is that of their claims to a register.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entering {
    claim: Claim,
    distance: u32,
    value: VReg,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    /// With what it would cost as a visitor.
    Used(Reverse<i32>),
    Unused,
    InAgprs,
}

impl Assigner<'_> {
    /// Spills before a loop what it has no room for, and lists what should be reloaded for it.
    pub(super) fn spill_before_loop(&mut self, class: Class, params: Operands) {
        let Some(&current) = self.state.loops.last() else { return };
        let mut entering = std::mem::take(&mut self.state.entering);
        let live_params = params.range().filter(|&at| !self.ranges.dies[at]);
        let live_params = live_params.filter_map(|at| self.function.operands[at].vreg());
        let values = self.liveness.live_in(self.block, class).chain(live_params);
        entering.extend(values.map(|value| Entering { claim: Claim::Unused, distance: 0, value }));
        for it in &mut entering {
            self.state.uses.visits_until[self.ranges.web_number(it.value)] = 0;
            it.distance = self.positions_to_use(it.value);
            it.claim = match () {
                _ if self.belongs_in_agprs(it.value) => Claim::InAgprs,
                _ if it.distance >= OUTSIDE_LOOP => Claim::Unused,
                _ => Claim::Used(Reverse(self.cost_of_visits(it.value, current))),
            };
        }
        tiny_sort::unstable::sort(&mut entering[..]);
        let kept = self.count_residents(class, current, &entering);
        let has_visitors = entering.get(kept).is_some_and(|it| it.claim < Claim::Unused);
        for Entering { value, distance, .. } in entering.drain(kept..) {
            if let Some(home) = self.home(class, value) {
                self.state.files[class as usize].taken.remove(home);
            }
            if distance < OUTSIDE_LOOP {
                self.state.uses.visits_until[self.ranges.web_number(value)] = current.end;
            }
            self.enter_spilled(class, value);
        }
        entering.retain(|it| it.claim < Claim::Unused && self.liveness.def_block(it.value) != self.block);
        let blocks = &self.function.blocks.values().as_slice()[self.block.index()..=current.last.index()];
        if has_visitors && blocks.iter().all(|block| block.loop_depth == blocks[0].loop_depth) {
            // A resident may have to make way after all. One store before the loop saves one in every iteration.
            // Beside the work of an inner loop that is too little to be worth the scratch.
            entering.iter().for_each(|it| self.enter_stored(class, it.value));
        }
        self.state.entering = entering;
    }

    /// Roughly, the quarters of an instruction that a value would cost in each iteration as a visitor.
    fn cost_of_visits(&mut self, value: VReg, current: Loop) -> i32 {
        let visits = self.state.uses.count_visits(value, self.now, current.end).max(1);
        let fetch = match () {
            _ if self.constant(value).is_some() => 2,
            _ if self.is_tiled(value) => 1,
            _ => 4,
        };
        // A parameter is stored too, and the later members of its web are not counted.
        let is_param = self.liveness.def_block(value) == self.block;
        fetch * (visits + 3 * i32::from(is_param))
    }

    /// How many of the sorted values that enter a loop get registers.
    fn count_residents(&self, class: Class, current: Loop, entering: &[Entering]) -> usize {
        let blocks = &self.ranges.blocks[self.block.index()..=current.last.index()];
        let pressure = blocks.iter().map(|span| span.pressure[class as usize]).max().unwrap_or(0) as usize;
        let registers = self.file(class).usable.len();
        let used = entering.partition_point(|it| it.claim < Claim::Unused);
        let room = (entering.len() + registers).saturating_sub(pressure);
        // Tuples need a little more room than the pressure shows, but that is no reason to have visitors.
        let mut kept = if room >= used {
            room.saturating_sub(registers / 32).max(used)
        } else {
            room.saturating_sub(registers / 64)
        };
        if class == Class::Vector && self.state.agprs.are_operands {
            // The pressure counts the values that will be defined in AGPRs.
            kept = kept.max(used).min(entering.partition_point(|it| it.claim != Claim::InAgprs));
        }
        kept = kept.min(registers).min(entering.len());
        let tuple = |index: usize| {
            entering.get(index).filter(|it| self.is_tiled(it.value)).map(|it| self.ranges.web(it.value).tuple.members())
        };
        while kept > 0 && tuple(kept).is_some() && tuple(kept) == tuple(kept - 1) {
            kept -= 1;
        }
        kept
    }

    /// Gives registers to the residents that have none, tuples first, and makes each one prefer its register.
    pub(super) fn reload_for_loop(&mut self, class: Class) {
        let mut entering = std::mem::take(&mut self.state.entering);
        for it in &entering {
            self.ranges.web_mut(it.value).reg = self.state.allocations.of(it.value).reg();
        }
        entering.retain(|it| self.state.allocations.of(it.value).reg().is_none());
        tiny_sort::stable::sort_by_key(&mut entering[..], |it| u8::MAX - self.ranges.web(it.value).tuple.len);
        for Entering { value, .. } in entering.drain(..) {
            let tuple = self.ranges.web(value).tuple;
            let in_tuple = self.choose_in_tuple(class, tuple, tuple.offset.into(), 1, self.file(class).taken);
            if let Some(index) = in_tuple.or_else(|| self.lowest_free(class, 1, 0, &RegSet::EMPTY)) {
                self.set_home(class, index, value);
                self.ranges.web_mut(value).reg = Some(reg_at(class, index));
            }
        }
        self.state.entering = entering;
    }

    /// Moves single values out of the emptiest tiles and into the holes of the fullest, to leave whole tiles free.
    pub(super) fn compact(&mut self, class: Class) {
        let file = self.file(class);
        let tile = |first: usize| RegSet::range(first..first + file.tile);
        let is_single = |index: usize| file.usable.contains(index) && self.ranges.web(file.owner(index)).tuple.len == 0;
        let mut partial = SmallVec::<[(bool, usize, RegSet); 64]>::new();
        for registers in (0..FILE_SIZE).step_by(file.tile).map(tile) {
            let taken = registers & file.taken;
            if (1..file.tile).contains(&taken.len()) {
                partial.push((!taken.iter().all(is_single), taken.len(), registers));
            }
        }
        tiny_sort::stable::sort_by_key(&mut partial[..], |&(is_pinned, count, _)| (is_pinned, count));
        for (number, &(is_pinned, _, registers)) in partial.iter().enumerate() {
            let file = self.file(class);
            let holes = |&(_, _, registers): &(bool, usize, RegSet)| ((registers & file.preferred) - file.taken).iter();
            let leaving = registers & file.taken;
            let found: SmallVec<[usize; 16]> =
                partial[number + 1..].iter().rev().flat_map(holes).take(leaving.len()).collect();
            if is_pinned || found.len() < leaving.len() {
                break;
            }
            for (from, to) in leaving.iter().zip(found) {
                let value = self.file(class).owner(from);
                self.state.files[class as usize].taken.remove(from);
                self.set_home(class, to, value);
                if self.liveness.def_block(value) == self.block {
                    self.bind(class, to, value);
                }
            }
        }
    }
}
