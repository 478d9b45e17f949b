//! Where the live values and the parameters are on entry to a block.
//!
//! Values stay where the first predecessor left them, and the other edges adapt.

use std::ops::Range;

use cranelift_entity::EntityRef;
use wavelift_mir::{Block, Class, Operand, Operands, VReg};

use super::{Assigner, Place, State, Value};
use crate::AllocError;
use crate::regset::{RegSet, index_of, reg_at};

impl Assigner<'_> {
    pub(super) fn enter(&mut self, class: Class) -> Result<(), AllocError> {
        let links = &self.function.blocks[self.block][class];
        let (params, is_join) = (links.params, links.preds.len() > 1);
        let is_header = links.preds.iter().any(|&pred| pred >= self.block);
        let count = self.liveness.count(self.block, class);
        let latest = self.find_arrivals(class);
        let Some(&first) = self.state.arrivals.first() else {
            if !self.function.blocks[self.block][class].succs.is_empty() {
                self.state.files[class as usize].taken = RegSet::EMPTY;
                self.state.previous[class as usize] = Some(self.block);
            }
            let undefined = self.liveness.live_in(self.block, class).next();
            return undefined.map_or(Ok(()), |value| Err(AllocError::Undefined(value)));
        };
        self.state.files[class as usize].start_block();
        let previous = self.state.previous[class as usize].replace(self.block);
        let places = |start: usize| &self.state.places[start..start + count];
        match (previous, latest) {
            (Some(previous), Some(latest)) if latest == first || places(latest) == places(first) => {
                self.carry_on_from(previous, class);
            }
            _ => self.restore(class, first, is_join),
        }
        if !is_join && params.len == 0 {
            return Ok(());
        }

        if is_header && self.state.uses.is_ready {
            self.enter_crowded_loop(class, params);
        }
        self.place_params(class, params, count, is_header);
        if is_header {
            self.reload_for_loop(class);
        }
        let State { values, places, blocks, uses, last_list, .. } = self.state;
        let start = places.len();
        if uses.is_ready {
            self.liveness.gather(self.block, class, places, |value| values[value.index()].place);
        } else {
            places.extend_from_within(first..first + count);
        }
        places.extend(self.function[params].iter().map(|&param| place_of(values, param)));
        let borders = &mut blocks[self.block.index()];
        borders.entry[class as usize] = Some(share(places, start, &mut last_list[class as usize]));
        borders.live_in[class as usize] = count as u32;
        Ok(())
    }

    /// Lists where the places of the edges from earlier blocks start. Returns that of the block just left, if it is one.
    fn find_arrivals(&mut self, class: Class) -> Option<usize> {
        self.state.arrivals.clear();
        let mut latest = None;
        for &pred in self.function.blocks[self.block][class].preds.iter().filter(|&&pred| pred < self.block) {
            let edges = self.function.blocks[pred][class].succs.iter();
            for (edge, &start) in edges.zip(&self.state.blocks[pred.index()].exits[class as usize]) {
                if edge.target == self.block {
                    self.state.arrivals.push(start as usize);
                    if self.state.previous[class as usize] == Some(pred) {
                        latest = Some(start as usize);
                    }
                }
            }
        }
        latest
    }

    /// Keeps the state that the previous block ended in, but for the values that only its edges needed.
    fn carry_on_from(&mut self, previous: Block, class: Class) {
        for edge in &self.function.blocks[previous][class].succs {
            let mut release = |value: VReg| {
                if let Some(reg) = self.state.values[value.index()].place.reg() {
                    self.state.files[class as usize].taken.remove(index_of(reg));
                }
            };
            if edge.target != self.block {
                self.liveness.difference(edge.target, Some(self.block), class).for_each(&mut release);
            }
            let args = self.function[edge.args].iter().filter_map(|arg| arg.vreg());
            args.filter(|&arg| !self.liveness.is_live_in(self.block, class, arg)).for_each(release);
        }
    }

    /// Puts the live values where the edge whose places start at `first` has them.
    fn restore(&mut self, class: Class, first: usize, is_join: bool) {
        let State { values, places, arrivals, files, .. } = self.state;
        let file = &mut files[class as usize];
        file.taken = RegSet::EMPTY;
        for (offset, value) in self.liveness.live_in(self.block, class).enumerate() {
            let mut place = places[first + offset];
            if place.is_stored() && is_join && place.reg().is_some() {
                // Spare the other edges a reload, or else a store.
                let mut others = arrivals[1..].iter().map(|start| places[start + offset]);
                if others.clone().any(|other| other.reg().is_none()) {
                    place.set_reg(None);
                } else {
                    place.set_stored(others.all(Place::is_stored));
                }
            }
            values[value.index()].place = place;
            if let Some(reg) = place.reg() {
                file.take(index_of(reg), value);
            }
        }
    }

    /// Lets a value enter without a register. The edges will store it.
    fn enter_spilled(&mut self, value: VReg) {
        self.state.values[value.index()].place.set_reg(None);
        self.enter_stored(value);
    }

    fn enter_stored(&mut self, value: VReg) {
        if self.state.values[value.index()].constant.is_none() {
            self.state.values[value.index()].place.set_stored(true);
            self.slot_for(value);
        }
    }

    /// Spills before a loop what it has no room for, and lists what should be reloaded for it.
    fn enter_crowded_loop(&mut self, class: Class, params: Operands) {
        let last = self.state.loops.last().map_or(self.block, |current| current.last);
        let mut entering = std::mem::take(&mut self.state.entering);
        let live_params = params.range().filter(|&at| !self.hints.dies[at]);
        let live_params = live_params.filter_map(|at| self.function.operands[at].vreg());
        entering.extend(self.liveness.live_in(self.block, class).chain(live_params).map(|value| (0, value)));
        let (kept, spills_inside) = self.rank_for_loop(class, last, &mut entering);
        for (_, value) in entering.drain(kept.min(entering.len())..) {
            if let Some(home) = self.home(class, value) {
                self.state.files[class as usize].taken.remove(home);
            }
            self.enter_spilled(value);
        }
        entering.retain(|&(_, value)| self.liveness.def_block(value) != self.block);
        if spills_inside {
            // One store before the loop saves one in every round.
            entering.iter().for_each(|&(_, value)| self.enter_stored(value));
        }
        self.state.entering = entering;
    }

    fn reload_for_loop(&mut self, class: Class) {
        for index in 0..self.state.entering.len() {
            let (distance, value) = self.state.entering[index];
            if self.is_used_in_loop(distance)
                && self.state.values[value.index()].place.reg().is_none()
                && let Some(index) = self.lowest_free(class, 1, 0, &RegSet::EMPTY)
            {
                self.set_home(class, index, value);
            }
        }
        self.state.entering.clear();
    }

    fn is_used_in_loop(&self, distance: u32) -> bool {
        self.state.loops.last().is_some_and(|current| distance <= current.end - current.start)
    }

    /// `skip` is the number of places on each edge before those of its arguments.
    fn place_params(&mut self, class: Class, params: Operands, skip: usize, is_header: bool) {
        for (offset, at) in (skip..).zip(params.range()) {
            let Some(param) = self.unplaced_param(at) else { continue };
            let free = self.file(class).usable - self.file(class).taken;
            let arguments = self.state.arrivals.iter().map(|start| self.state.places[start + offset]);
            let is_spilled = arguments.clone().all(|place| place.reg().is_none() && place.is_stored());
            // The register of the web is the one that the most arguments were born in.
            let wanted = self.hints.web(param).reg;
            let mut registers = arguments.filter_map(Place::reg).filter(|&reg| free.contains(index_of(reg)));
            match registers.clone().find(|&reg| Some(reg) == wanted).or(registers.next()).map(index_of) {
                Some(index) if !is_header || self.suits_tuple(class, param, index) => self.bind(class, index, param),
                Some(_) => self.hints.web_mut(param).reg = None,
                None if is_spilled && !is_header => self.enter_spilled(param),
                None => {}
            }
        }
        for at in params.range() {
            let Some(param) = self.unplaced_param(at) else { continue };
            match self.choose(class, Operands { start: at as u32, len: 1 }, &RegSet::EMPTY, None) {
                Some(index) => self.bind(class, index, param),
                None => self.enter_spilled(param),
            }
        }
    }

    fn unplaced_param(&self, at: usize) -> Option<VReg> {
        let is_unplaced =
            |param: &VReg| !self.hints.dies[at] && self.state.values[param.index()].place == Place::NOWHERE;
        self.function.operands[at].vreg().filter(is_unplaced)
    }

    /// Whether a register agrees with those of the other members of a value's tuple.
    fn suits_tuple(&self, class: Class, value: VReg, index: usize) -> bool {
        let tuple = self.hints.web(value).tuple;
        let Some(base) = index.checked_sub(tuple.offset.into()) else { return false };
        let mut members = self.function[tuple.members()].iter().zip(base..);
        self.is_aligned(class, base, tuple.len.into())
            && members.all(|(member, index)| {
                member.vreg().and_then(|member| self.planned(class, member)).is_none_or(|planned| planned == index)
            })
    }

    fn bind(&mut self, class: Class, index: usize, param: VReg) {
        self.hints.web_mut(param).reg = Some(reg_at(class, index));
        self.give_birth(class, index, param);
    }

    /// Notes where everything that each edge of a block carries is.
    pub(super) fn leave(&mut self, block: Block, class: Class) {
        let State { values, places, blocks, last_list, .. } = self.state;
        let exits = &mut blocks[block.index()].exits[class as usize];
        for (edge, exit) in self.function.blocks[block][class].succs.iter().zip(exits) {
            let start = places.len();
            self.liveness.gather(edge.target, class, places, |value| values[value.index()].place);
            for &arg in &self.function[edge.args] {
                places.push(place_of(values, arg));
            }
            *exit = share(places, start, &mut last_list[class as usize]);
        }
    }
}

/// Where the list at the end of `places` is kept. It is dropped if the last list that was kept begins with it, as is
/// usual in deep nests, where little changes from block to block.
fn share(places: &mut Vec<Place>, start: usize, last: &mut Range<usize>) -> u32 {
    if places[last.clone()].starts_with(&places[start..]) {
        places.truncate(start);
    } else {
        *last = start..places.len();
    }
    last.start as u32
}

#[inline]
fn place_of(values: &[Value], operand: Operand) -> Place {
    operand.vreg().map_or(Place::NOWHERE, |value| values[value.index()].place)
}
