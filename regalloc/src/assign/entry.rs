//! Where the live values and the parameters are on entry to a block.
//!
//! Values stay where the first predecessor left them, and the other edges adapt.

use cranelift_entity::EntityRef;
use wavelift_mir::{Block, Class, Operands, VReg};

use super::{Assigner, Place};
use crate::AllocError;
use crate::regset::{RegSet, index_of, reg_at};

impl Assigner<'_> {
    pub(super) fn enter(&mut self, class: Class) -> Result<(), AllocError> {
        let live_in = self.liveness.live_in(self.block, class);
        let links = &self.function.blocks[self.block][class];
        let (params, is_join) = (links.params, links.preds.len() > 1);
        let is_header = links.preds.iter().any(|&pred| pred >= self.block);
        self.state.files[class as usize].start_block();
        self.find_arrivals(class);
        let Some(&first) = self.state.arrivals.first() else {
            return live_in.first().map_or(Ok(()), |&value| Err(AllocError::Undefined(value)));
        };
        for (offset, &value) in live_in.iter().enumerate() {
            let mut place = self.state.places[first + offset];
            if self.state.uses.is_ready {
                for other in self.state.arrivals[1..].iter().map(|start| self.state.places[start + offset]) {
                    place.reg = other.reg.and(place.reg);
                    place.is_stored &= other.is_stored;
                }
            }
            self.state.values[value.index()].is_stored = place.is_stored;
            match place.reg {
                Some(reg) => self.set_home(class, index_of(reg), value),
                None => self.enter_spilled(value),
            }
        }
        if !is_join && params.len == 0 {
            return Ok(());
        }

        if is_header && self.state.uses.is_ready {
            self.enter_crowded_loop(class, live_in, params);
        }
        self.place_params(class, params, live_in.len(), is_header);
        if is_header {
            self.reload_for_loop(class);
        }
        self.state.blocks[self.block.index()].entry[class as usize] = Some(self.state.places.len() as u32);
        let values = live_in.iter().copied().map(Some).chain(self.function[params].iter().map(|param| param.vreg()));
        let places = values.map(|value| Place::of(&self.state.values, value));
        self.state.places.extend(places);
        Ok(())
    }

    /// Lists where the places of the edges from earlier blocks start.
    fn find_arrivals(&mut self, class: Class) {
        self.state.arrivals.clear();
        for &pred in self.function.blocks[self.block][class].preds.iter().filter(|&&pred| pred < self.block) {
            let edges = self.function.blocks[pred][class].succs.iter();
            for (edge, &start) in edges.zip(&self.state.blocks[pred.index()].exits[class as usize]) {
                if edge.target == self.block {
                    self.state.arrivals.push(start as usize);
                }
            }
        }
    }

    /// Lets a value enter without a register. The edges will store it.
    fn enter_spilled(&mut self, value: VReg) {
        self.state.values[value.index()].reg = None;
        self.enter_stored(value);
    }

    fn enter_stored(&mut self, value: VReg) {
        if self.state.values[value.index()].constant.is_none() {
            self.state.values[value.index()].is_stored = true;
            self.slot_for(value);
        }
    }

    /// Spills before a loop what it has no room for, and lists what should be reloaded for it.
    fn enter_crowded_loop(&mut self, class: Class, live_in: &[VReg], params: Operands) {
        let last = self.state.loops.last().map_or(self.block, |current| current.last);
        let mut entering = std::mem::take(&mut self.state.entering);
        let live_params = params.range().filter(|&at| !self.hints.dies[at]);
        let live_params = live_params.filter_map(|at| self.function.operands[at].vreg());
        entering.extend(live_in.iter().copied().chain(live_params).map(|value| (0, value)));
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
                && self.state.values[value.index()].reg.is_none()
                && let Some(index) = self.lowest_free(class, 1, 0, self.file(class).taken)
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
            let is_spilled = arguments.clone().all(|place| place.reg.is_none() && place.is_stored);
            // The register of the web is the one that the most arguments were born in.
            let wanted = self.hints.web(param).reg;
            let mut registers = arguments.filter_map(|place| place.reg).filter(|&reg| free.contains(index_of(reg)));
            match registers.clone().find(|&reg| Some(reg) == wanted).or(registers.next()).map(index_of) {
                Some(index) if !is_header || self.suits_tuple(class, param, index) => self.bind(class, index, param),
                Some(_) => self.hints.web_mut(param).reg = None,
                None if is_spilled && !is_header => self.enter_spilled(param),
                None => {}
            }
        }
        for at in params.range() {
            let Some(param) = self.unplaced_param(at) else { continue };
            match self.choose(class, Operands { start: at as u32, len: 1 }, RegSet::EMPTY) {
                Some(index) => self.bind(class, index, param),
                None => self.enter_spilled(param),
            }
        }
    }

    fn unplaced_param(&self, at: usize) -> Option<VReg> {
        self.function.operands[at].vreg().filter(|param| {
            let value = self.state.values[param.index()];
            !self.hints.dies[at] && value.reg.is_none() && !value.is_stored
        })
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
        for (number, edge) in self.function.blocks[block][class].succs.iter().enumerate() {
            self.state.blocks[block.index()].exits[class as usize][number] = self.state.places.len() as u32;
            let place = |value| Place::of(&self.state.values, value);
            let live_in = self.liveness.live_in(edge.target, class);
            self.state.places.extend(live_in.iter().map(|&value| place(Some(value))));
            self.state.places.extend(self.function[edge.args].iter().map(|arg| place(arg.vreg())));
        }
    }
}
