//! Which work-group runs when.
//!
//! One runs to its end before the next starts, unless it waits for others: a wave of it sleeps, or queues at the global
//! wave sync. It then stays resident, another starts, and those that are resident take turns.

use std::collections::VecDeque;

use crate::abi::Dispatch;
use crate::error::{Finding, Rule};
use crate::launch::Launch;
use crate::machine::Machine;
use crate::memory::{Caches, Lds};
use crate::wave::{Barrier, Status, Wave};

/// The instructions that a wave executes before the next has a turn, so that one which spins starves no other.
const TURN: u64 = 10_000;

/// The size of an instruction of the global wave sync.
const GWS_BYTES: u64 = 8;

/// A resident work-group. While it runs, its LDS and caches are exchanged with those of the machine.
pub struct Group {
    id: [u32; 3],
    /// Room for the largest group.
    waves: Vec<Wave>,
    /// The waves that have not ended, in the order of their turns.
    live: Vec<usize>,
    lds: Lds,
    caches: Caches,
}

impl Group {
    fn waiting_wave(&self) -> Option<&Wave> {
        let mut live = self.live.iter().map(|&index| &self.waves[index]);
        live.find(|wave| matches!(wave.status, Status::Sleeping | Status::AtGws { .. }))
    }
}

/// Which work-group starts at each turn. With a seed it steps round them by a prime, which needs no table.
fn start_order(launch: &Launch, total: u64) -> impl Fn(u64) -> u64 + use<> {
    const PRIME: u128 = (1 << 61) - 1;
    let (start, stride) = launch.seed.map_or((0, 1), |seed| (fastrand::Rng::with_seed(seed).u64(..total), PRIME));
    move |turn| ((u128::from(start) + u128::from(turn) * stride) % u128::from(total)) as u64
}

impl Machine<'_> {
    /// Runs every work-group to its end.
    pub fn run(&mut self, dispatch: &Dispatch) -> Result<(), Box<Finding>> {
        let (total, capacity) = (dispatch.groups(), dispatch.resident_groups() as usize);
        let order = start_order(self.launch, total);
        let (mut resident, mut spare) = (VecDeque::<Group>::new(), None);
        // `idle` counts the groups in a row that could do nothing.
        let (mut started, mut done, mut idle, mut is_waiting) = (0, 0, 0, false);
        let mut may_fork = self.prepare_threads(total);
        while done < total {
            let may_start = started < total && resident.len() < capacity;
            let mut group = match resident.pop_front_if(|_| !(may_start && (is_waiting || self.launch.cooperative))) {
                Some(group) => group,
                None => {
                    started += 1;
                    self.start(dispatch, order(started - 1), spare.take())
                }
            };
            let steps_left = self.steps_left;
            self.run_group(&mut group, self.launch.cooperative || !resident.is_empty())?;
            let steps = steps_left - self.steps_left;
            idle = if steps == 0 { idle + 1 } else { 0 };
            is_waiting = group.waiting_wave().is_some();
            if let Some(wave) = group.waiting_wave().filter(|_| idle > resident.len() && !may_start) {
                let message = format!("this wait never ends: all {} resident work-groups wait", resident.len() + 1);
                return Err(Box::new(self.locate(*Rule::Deadlock.broken(message), wave.pc - GWS_BYTES, wave)));
            } else if group.live.is_empty() {
                (done, self.steps_left, spare) = (done + 1, self.launch.step_limit, Some(group));
                self.observer.progress(done, total);
            } else {
                resident.push_back(group);
            }
            if std::mem::take(&mut may_fork) {
                if done == 1 && self.finish_on_threads(dispatch, steps) {
                    break;
                }
                self.memory.global.track_uses(false);
            }
        }
        Ok(())
    }

    /// Runs the work-group with an index, and returns its memory for the next. It gives up at a fault, or where the
    /// group may depend on another.
    pub fn run_alone(&mut self, dispatch: &Dispatch, index: u64, spare: Option<Group>) -> Option<Group> {
        let mut group = self.start(dispatch, index, spare);
        self.steps_left = self.launch.step_limit;
        while !group.live.is_empty() {
            self.run_group(&mut group, true).ok()?;
            if self.memory.is_ordered || group.waiting_wave().is_some() {
                return None;
            }
        }
        Some(group)
    }

    /// A work-group in its initial state, in the memory of one that has ended if there is one.
    fn start(&mut self, dispatch: &Dispatch, index: u64, spare: Option<Group>) -> Group {
        let [x, y, _] = dispatch.group_counts().map(u64::from);
        let id = [index % x, index / x % y, index / x / y].map(|id| id as u32);
        if self.launch.seed.is_none() {
            // A group's junk must not depend on which ran before it on its thread.
            self.random.seed(index);
        }
        let new = || (dispatch.waves(&self.program.declared), Lds::new(dispatch.lds_size as usize));
        let (mut waves, mut lds) = spare.map_or_else(new, |group| (group.waves, group.lds));
        let count = dispatch.start(id, &mut waves, &mut self.random).len();
        lds.reset(count, &mut self.random);
        self.report.waves += count as u64;
        Group { id, waves, live: (0..count).collect(), lds, caches: self.memory.coherence.new_group(count) }
    }

    /// Runs a work-group until it ends or waits for others. If it `shares` the machine, each wave has only one turn.
    fn run_group(&mut self, group: &mut Group, shares: bool) -> Result<(), Box<Finding>> {
        self.group = group.id;
        self.exchange(group);
        loop {
            self.round(group)?;
            if shares || group.live.is_empty() || group.waiting_wave().is_some() {
                self.exchange(group);
                return Ok(());
            }
        }
    }

    fn exchange(&mut self, group: &mut Group) {
        std::mem::swap(&mut self.memory.lds, &mut group.lds);
        self.memory.coherence.exchange(&mut group.caches);
    }

    /// Gives each wave a turn.
    fn round(&mut self, Group { waves, live, .. }: &mut Group) -> Result<(), Box<Finding>> {
        if self.launch.seed.is_some() {
            self.random.shuffle(live);
        }
        for &index in &*live {
            let turn = if self.launch.seed.is_some() { 1 << self.random.u32(..10) } else { TURN };
            self.take_turn(&mut waves[index], turn)?;
            if waves[index].status == Status::Ended {
                self.report.cycles += waves[index].cycles;
            }
        }
        live.retain(|&index| waves[index].status != Status::Ended);
        if live.iter().all(|&index| waves[index].barrier == Barrier::Signalled) {
            live.iter().for_each(|&index| waves[index].barrier = Barrier::Complete);
            self.memory.lds.complete_barrier();
        }
        Ok(())
    }
}
