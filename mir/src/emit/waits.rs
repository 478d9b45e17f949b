//! Inserts the waits for memory, as late as possible and with exact counts.
//!
//! Accesses on one counter finish in order, so a result is there once no more are in flight than were issued after it.
//! Scalar loads and, on some targets, FLAT accesses break that order: while one is in flight, only zero will do.

use wavelift_mc::target::{CounterScheme, Hazards};
use wavelift_mc::{CachePolicy, Flags, Format, Inst, Operand, Reg, Target, Waitcnt, op};

use super::flow::{Flow, State};
use super::operands::{RegSet, any_overlap, build, control, one, overlap, with_immediate};
use super::program::{Edit, Program, marked_drain, may_reach_lds};
use crate::Drain;

/// How many instructions of a loop are searched for what it would wait for on every round.
const LOOP_LOOKAHEAD: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Counter {
    Load,
    Store,
    Lds,
    Scalar,
    /// `expcnt`: stores that have yet to read their data.
    StoreData,
}

const COUNTERS: usize = 5;
const NO_WAIT: u32 = u32::MAX;

/// For each counter, the most accesses that may stay in flight.
type Wait = [u32; COUNTERS];

/// The kinds of access. The latest of each is pending on a register number that no register has.
#[derive(Clone, Copy)]
enum Access {
    Load = 200,
    Store,
    Lds,
    Scalar,
    Flat,
}

impl Access {
    fn latest(self) -> Operand {
        one(Reg(self as u16))
    }
}

/// Registers that an access in flight will write or, on [`Counter::StoreData`], read.
#[derive(Clone, Copy, Debug)]
struct Pending {
    registers: Operand,
    counter: Counter,
    /// The counter's [`InFlight::issued`] just after the access.
    number: i32,
    /// An estimate of the [`InFlight::clock`] when it is done.
    done_at: i32,
}

#[derive(Debug, Default)]
struct InFlight {
    pending: Vec<Pending>,
    /// All registers of `pending`.
    registers: RegSet,
    issued: [i32; COUNTERS],
    /// Counts issue slots.
    clock: i32,
}

impl State for InFlight {
    fn clear(&mut self) {
        self.pending.clear();
        (self.registers, self.issued, self.clock) = Default::default();
    }

    fn merge(&mut self, other: &InFlight) -> bool {
        let (known, mut changed) = (self.pending.len(), false);
        for (place, theirs) in other.pending.iter().enumerate() {
            let number = self.issued[theirs.counter as usize] - other.later(theirs) as i32;
            let done_at = self.clock + theirs.done_at - other.clock;
            // Both lists tend to have one order.
            let (before, after) = self.pending[..known].split_at_mut(place.min(known));
            let is_same = |ours: &&mut Pending| ours.registers == theirs.registers && ours.counter == theirs.counter;
            if let Some(ours) = after.iter_mut().chain(before).find(is_same) {
                changed |= number > ours.number;
                (ours.number, ours.done_at) = (ours.number.max(number), ours.done_at.max(done_at));
            } else {
                self.pending.push(Pending { number, done_at, ..*theirs });
                self.registers.insert(theirs.registers);
                changed = true;
            }
        }
        changed
    }
}

impl InFlight {
    /// How many accesses were issued on its counter after this one.
    fn later(&self, pending: &Pending) -> u32 {
        (self.issued[pending.counter as usize] - pending.number) as u32
    }

    fn has(&self, access: Access) -> bool {
        self.registers.touches(access.latest())
    }

    fn add(&mut self, registers: Operand, counter: Counter, latency: i32) {
        let new = Pending { registers, counter, number: self.issued[counter as usize], done_at: self.clock + latency };
        if self.registers.touches(registers)
            && let Some(old) = self.pending.iter_mut().find(|old| old.registers == registers && old.counter == counter)
        {
            *old = new;
        } else if registers != Operand::None {
            self.pending.push(new);
            self.registers.insert(registers);
        }
    }

    /// Tightens `wait` to cover each pending access that `is_needed` picks.
    fn require(&self, wait: &mut Wait, is_needed: impl Fn(&Pending) -> bool) {
        for pending in self.pending.iter().filter(|pending| is_needed(pending)) {
            let count = &mut wait[pending.counter as usize];
            *count = self.later(pending).min(*count);
        }
    }

    fn retire(&mut self, wait: &Wait) {
        let InFlight { pending, registers, issued, clock } = self;
        *registers = RegSet::default();
        pending.retain(|pending| {
            let counter = pending.counter as usize;
            let stays = ((issued[counter] - pending.number) as u32) < wait[counter];
            if stays {
                registers.insert(pending.registers);
            } else {
                *clock = pending.done_at.max(*clock);
            }
            stays
        });
    }
}

/// What the pass needs to know of a target.
struct Counters {
    target: Target,
    scheme: CounterScheme,
    hazards: Hazards,
    /// The counters of stores and of scalar memory.
    store: Counter,
    scalar: Counter,
    /// In issue slots.
    vector_latency: i32,
    lds_latency: i32,
    scalar_latency: i32,
}

impl Counters {
    fn new(target: Target) -> Counters {
        let scheme = target.counter_scheme();
        let slots = |cycles: u32| (cycles / target.issue_cycles()) as i32;
        Counters {
            target,
            scheme,
            hazards: target.hazards(),
            store: if scheme == CounterScheme::Combined { Counter::Load } else { Counter::Store },
            scalar: if scheme == CounterScheme::Split { Counter::Scalar } else { Counter::Lds },
            vector_latency: slots(320),
            lds_latency: slots(64),
            scalar_latency: slots(40),
        }
    }

    fn walk(&self, program: &Program, block: usize, state: &mut InFlight, edits: &mut Vec<Edit>) {
        // A fence and the instruction after it share one wait.
        let mut wait = [NO_WAIT; COUNTERS];
        let mut must_wait = false;
        for (place, inst) in program.insts_of(block) {
            let format = inst.opcode.info().format;
            let is_alu = format.is_valu() || format.is_salu();
            if !is_alu && let Some(kinds) = marked_drain(inst) {
                require_drain(kinds, state, &mut wait);
                must_wait = true;
                edits.push(Edit::Remove(place));
                continue;
            }
            if !state.pending.is_empty() {
                if !is_alu && self.drains(inst) {
                    state.require(&mut wait, |_| true);
                    must_wait = true;
                } else if state.registers.touches_any(&inst.src) || state.registers.touches_any(&inst.dst) {
                    self.require_operands(inst, state, &mut wait);
                    must_wait = true;
                }
            }
            if std::mem::take(&mut must_wait) {
                self.insert(std::mem::replace(&mut wait, [NO_WAIT; COUNTERS]), place, state, edits);
            }
            state.clock += 1;
            if !is_alu || inst.opcode.is(Flags::SIDE_EFFECT) {
                self.issue(inst, format, state);
            }
        }
        if must_wait {
            self.insert(wait, program.blocks[block].insts.end, state, edits);
        }
    }

    /// Whether nothing may be in flight at this instruction.
    fn drains(&self, inst: &Inst) -> bool {
        inst.opcode == op::S_BARRIER && self.hazards.contains(Hazards::BARRIER_DRAINS)
            || self.hazards.contains(Hazards::SYSTEM_STORE_DRAINS)
                && inst.opcode.is(Flags::STORE)
                && inst.mods.cache.contains(CachePolicy::SCOPE_SYS)
    }

    fn require_operands(&self, inst: &Inst, state: &InFlight, wait: &mut Wait) {
        let info = inst.opcode.info();
        let mut sources = inst.src;
        if let Some(tied) = info.tied.filter(|_| info.flags.contains(Flags::TIED_NOT_READ)) {
            sources[usize::from(tied)] = Operand::None;
        }
        let follows_loads = info.format.is_vmem()
            && !may_reach_lds(inst)
            && !state.has(Access::Flat)
            && !self.hazards.contains(Hazards::UNORDERED_LOAD_WRITES);
        state.require(wait, |pending| {
            let is_in = |operands| any_overlap(&[pending.registers], operands);
            match pending.counter {
                Counter::StoreData => is_in(&inst.dst),
                Counter::Load if follows_loads => is_in(&sources),
                _ => is_in(&sources) || is_in(&inst.dst),
            }
        });
    }

    /// Notes the access that an instruction starts, if any.
    fn issue(&self, inst: &Inst, format: Format, state: &mut InFlight) {
        let mut start = |counter: Counter, latency, registers: &[Operand]| {
            state.issued[counter as usize] += 1;
            registers.iter().for_each(|&registers| state.add(registers, counter, latency));
        };
        let result = inst.dst[0];
        let is_message = matches!(inst.opcode, op::S_SENDMSG | op::S_SENDMSG_RTN_B32 | op::S_SENDMSG_RTN_B64);
        if format == Format::Smem || is_message {
            start(self.scalar, self.scalar_latency, &[result, Access::Scalar.latest()]);
        } else if format == Format::Ds {
            start(Counter::Lds, self.lds_latency, &[result, Access::Lds.latest()]);
        } else if matches!(inst.opcode, op::BUFFER_WBL2 | op::GLOBAL_WB | op::GLOBAL_WBINV) {
            // A fence waits for the write-back, but no count relies on it.
            state.add(Access::Store.latest(), self.store, self.vector_latency);
        } else if format.is_vmem() && inst.opcode.is(Flags::LOAD | Flags::STORE | Flags::ATOMIC) {
            let flat = if may_reach_lds(inst) { Access::Flat.latest() } else { Operand::None };
            let writes = inst.opcode.is(Flags::STORE | Flags::ATOMIC);
            if !writes || result != Operand::None {
                let store = if writes { Access::Store.latest() } else { Operand::None };
                start(Counter::Load, self.vector_latency, &[result, Access::Load.latest(), store, flat]);
            } else {
                start(self.store, self.vector_latency, &[Access::Store.latest(), flat]);
            }
            if may_reach_lds(inst) {
                start(Counter::Lds, self.vector_latency, &[result, Access::Lds.latest(), flat]);
            }
            if writes && self.hazards.contains(Hazards::LATE_STORE_DATA) {
                start(Counter::StoreData, 0, &[inst.src[1]]);
            }
        }
    }

    /// Whether the accesses in flight on a counter may finish in any order.
    fn is_unordered(&self, counter: Counter, state: &InFlight) -> bool {
        let flat_counts = counter == Counter::Lds || self.hazards.contains(Hazards::UNORDERED_FLAT);
        counter == self.scalar && state.has(Access::Scalar)
            || flat_counts
                && state.has(Access::Flat)
                && state
                    .pending
                    .iter()
                    .any(|other| other.counter == counter && other.registers == Access::Flat.latest())
    }

    /// Also waits for the results that are there by the end of `wait`, which is free and saves a later wait.
    fn widen(&self, wait: &mut Wait, state: &InFlight) {
        let needed = *wait;
        let covered = state.pending.iter().filter(|pending| state.later(pending) >= needed[pending.counter as usize]);
        let end = covered.map(|pending| pending.done_at).fold(state.clock, i32::max) + 1;
        let is_waited = |counter: Counter| needed[counter as usize] != NO_WAIT;
        let shares_instruction = is_waited(Counter::Load) || is_waited(Counter::Lds) || is_waited(Counter::StoreData);
        let is_late = |counter| state.pending.iter().any(|other| other.counter == counter && other.done_at > end);
        state.require(wait, |pending| {
            pending.done_at <= end
                && (is_waited(pending.counter)
                    || shares_instruction && matches!(pending.counter, Counter::Load | Counter::Lds))
                && !overlap(pending.registers, Operand::Reg(Reg(Access::Load as u16), 5))
                && !(self.is_unordered(pending.counter, state) && is_late(pending.counter))
        });
    }

    fn insert(&self, mut wait: Wait, place: usize, state: &mut InFlight, edits: &mut Vec<Edit>) {
        if wait == [NO_WAIT; COUNTERS] {
            return;
        }
        self.widen(&mut wait, state);
        // All ones in a field means no wait.
        let none = Waitcnt::limits(self.target);
        let limits = [
            (Counter::Load, none.vm),
            (Counter::Store, 63),
            (Counter::Lds, none.lgkm),
            (Counter::Scalar, 31),
            (Counter::StoreData, none.exp),
        ];
        let [loads, stores, lds, scalar, data] = limits.map(|(counter, all_ones)| {
            let count = &mut wait[counter as usize];
            (*count != NO_WAIT).then(|| {
                *count = if self.is_unordered(counter, state) { 0 } else { (*count).min(u32::from(all_ones) - 1) };
                *count as u8
            })
        });
        state.clock += 1;
        state.retire(&wait);

        let mut push = |inst| edits.push(Edit::InsertBefore(place, inst));
        if self.scheme == CounterScheme::Split {
            let mut singles = [loads, stores, lds, scalar];
            for (other, opcode) in [op::S_WAIT_LOADCNT_DSCNT, op::S_WAIT_STORECNT_DSCNT].into_iter().enumerate() {
                if let (Some(high), Some(low)) = (singles[other], singles[Counter::Lds as usize]) {
                    push(control(opcode, u16::from_be_bytes([high, low])));
                    (singles[other], singles[Counter::Lds as usize]) = (None, None);
                }
            }
            let opcodes = [op::S_WAIT_LOADCNT, op::S_WAIT_STORECNT, op::S_WAIT_DSCNT, op::S_WAIT_KMCNT];
            for (count, opcode) in singles.into_iter().zip(opcodes) {
                count.into_iter().for_each(|count| push(control(opcode, count.into())));
            }
            return;
        }
        if loads.or(lds).or(data).is_some() {
            let counts =
                Waitcnt { vm: loads.unwrap_or(none.vm), lgkm: lds.unwrap_or(none.lgkm), exp: data.unwrap_or(none.exp) };
            push(control(op::S_WAITCNT, counts.pack(self.target)));
        }
        stores.into_iter().for_each(|count| push(wait_for_stores(count)));
    }

    /// Before a loop, waits for what the loop would otherwise wait for on every round. A loop that loads too waits for
    /// earlier loads at no cost, and may start its own while they are in flight.
    fn prepare_loop(&self, body: &[Inst], place: usize, state: &mut InFlight, edits: &mut Vec<Edit>) {
        let mut wait = [NO_WAIT; COUNTERS];
        let mut loads = false;
        for inst in &body[..body.len().min(LOOP_LOOKAHEAD)] {
            if state.registers.touches_any(&inst.src) || state.registers.touches_any(&inst.dst) {
                state.require(&mut wait, |pending| {
                    let is_in = |operands| any_overlap(&[pending.registers], operands);
                    match pending.counter {
                        Counter::StoreData => is_in(&inst.dst),
                        Counter::Load if loads => false,
                        _ => is_in(&inst.src) || is_in(&inst.dst),
                    }
                });
            }
            loads |= inst.dst[0] != Operand::None && inst.opcode.info().format.is_vmem();
        }
        self.insert(wait, place, state, edits);
    }
}

pub(super) fn wait_for_stores(count: u8) -> Inst {
    with_immediate(build(op::S_WAITCNT_VSCNT, Operand::None, &[one(Reg::NULL)]), count.into())
}

fn require_drain(kinds: Drain, state: &InFlight, wait: &mut Wait) {
    let accesses = [
        (Drain::VECTOR_LOADS, Access::Load),
        (Drain::VECTOR_STORES, Access::Store),
        (Drain::LDS, Access::Lds),
        (Drain::SCALAR_LOADS, Access::Scalar),
    ];
    for (_, access) in accesses.into_iter().filter(|&(kind, access)| kinds.contains(kind) && state.has(access)) {
        state.require(wait, |pending| pending.registers == access.latest());
    }
}

#[derive(Debug, Default)]
pub(super) struct Inserter {
    flow: Flow<InFlight>,
    /// For the first block of each loop, where the loop's instructions end. Zero for other blocks.
    loop_ends: Vec<usize>,
}

impl Inserter {
    pub fn run(&mut self, program: &mut Program) {
        self.loop_ends.clear();
        self.loop_ends.resize(program.blocks.len(), 0);
        for (index, block) in program.blocks.iter().enumerate() {
            block.exit.successors().filter(|&to| to <= index).for_each(|to| self.loop_ends[to] = block.insts.end);
        }
        let counters = Counters::new(program.target);
        self.flow.run(program, |program, block, state, edits| {
            counters.walk(program, block, state, edits);
            for to in program.blocks[block].exit.successors().filter(|&to| to > block && self.loop_ends[to] > 0) {
                if !state.pending.is_empty() {
                    let body = &program.insts[program.blocks[to].insts.start..self.loop_ends[to]];
                    counters.prepare_loop(body, program.blocks[block].insts.end, state, edits);
                }
            }
        });
    }
}
