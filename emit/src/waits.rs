//! Inserts the waits for memory, as late as possible and with exact counts.
//!
//! Accesses on one counter finish in order, so a result is there once no more are in flight than were issued after it.
//! Scalar loads and, on some targets, FLAT accesses break that order: while one is in flight, only zero will do.

use wavelift_mc::target::{CounterScheme, Hazards, Work};
use wavelift_mc::{CachePolicy, Flags, Operand, Reg, Target, Waitcnt, op};

use crate::flow::{Flow, State, find_loop_ends};
use crate::item::{Footprint, Item};
use crate::kinds::Kind;
use crate::operands::{any_overlap, build, one, with_immediate};
use crate::program::{Edit, Exit, Program};
use wavelift_mir::Drain;

/// How many instructions of a loop are searched for what it would wait for on every round.
const LOOP_LOOKAHEAD: usize = 256;
/// Of the accesses on one counter, only this many stay in flight from block to block if more results are pending, so
/// that the states of a deep nest stay small.
const MAX_CARRIED: usize = 32;
/// An asynchronous load is waited for when more marks than this follow it, so that a loop's states come to rest.
const MAX_MARKS: u8 = 16;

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

bitflags::bitflags! {
    /// Kinds of access. The first five are those of a [`Drain`].
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    struct Access: u8 {
        const LOAD = Drain::VECTOR_LOADS.bits();
        const STORE = Drain::VECTOR_STORES.bits();
        const LDS = Drain::LDS.bits();
        const SCALAR = Drain::SCALAR_LOADS.bits();
        const ASYNC = Drain::ASYNC_LOADS.bits();
        const FLAT = 1 << 6;
        /// A load into LDS that is not asynchronous.
        const TO_LDS = 1 << 7;
    }
}

/// Registers that an access in flight will write or, on [`Counter::StoreData`], read. One with no registers is the
/// latest access of its kind on its counter.
#[derive(Clone, Copy, Debug)]
struct Pending {
    registers: Operand,
    footprint: Footprint,
    latest: Access,
    counter: Counter,
    /// For [`Access::ASYNC`], how many marks have come since. Each count has a latest access of its own.
    marks: u8,
    /// The counter's [`InFlight::issued`] just after the access.
    number: i32,
    /// An estimate of the [`InFlight::clock`] when it is done.
    done_at: i32,
}

impl Pending {
    /// Whether the later of the two makes the other needless.
    fn is_like(&self, other: &Pending) -> bool {
        self.footprint == other.footprint
            && (self.latest, self.counter, self.marks) == (other.latest, other.counter, other.marks)
            && self.registers == other.registers
    }

    fn is_among(&self, operands: &[Operand], footprint: Footprint) -> bool {
        self.footprint.meets(footprint) && any_overlap(&[self.registers], operands)
    }
}

#[derive(Debug, Default)]
struct InFlight {
    pending: Vec<Pending>,
    /// These two sum `pending` up.
    footprint: Footprint,
    accesses: Access,
    issued: [i32; COUNTERS],
    /// Counts issue slots.
    clock: i32,
}

impl State for InFlight {
    fn clear(&mut self) {
        self.pending.clear();
        (self.footprint, self.accesses, self.issued, self.clock) = Default::default();
    }

    fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    fn merge(&mut self, other: &InFlight) -> bool {
        let (known, mut changed) = (self.pending.len(), false);
        if known == 0 {
            self.pending.extend_from_slice(&other.pending);
            (self.footprint, self.accesses, self.issued, self.clock) =
                (other.footprint, other.accesses, other.issued, other.clock);
            return !other.is_empty();
        }
        for (position, theirs) in other.pending.iter().enumerate() {
            let number = self.issued[theirs.counter as usize] - other.later(theirs) as i32;
            let done_at = self.clock + theirs.done_at - other.clock;
            // Both lists tend to have one order.
            let (before, after) = self.pending[..known].split_at_mut(position.min(known));
            if let Some(ours) = after.iter_mut().chain(before).find(|ours| ours.is_like(theirs)) {
                changed |= number > ours.number;
                (ours.number, ours.done_at) = (ours.number.max(number), ours.done_at.max(done_at));
            } else {
                self.pending.push(Pending { number, done_at, ..*theirs });
                changed = true;
            }
        }
        self.footprint |= other.footprint;
        self.accesses |= other.accesses;
        changed
    }
}

impl InFlight {
    /// How many accesses were issued on its counter after this one.
    fn later(&self, pending: &Pending) -> u32 {
        (self.issued[pending.counter as usize] - pending.number) as u32
    }

    /// Counts an access.
    fn start(&mut self, counter: Counter, latency: i32, registers: Operand, kinds: Access) {
        self.issued[counter as usize] += 1;
        if matches!(registers, Operand::Reg(..)) {
            self.add(counter, latency, registers, Access::empty());
        }
        let mut kinds = kinds.bits();
        while kinds != 0 {
            self.add(counter, latency, Operand::None, Access::from_bits_retain(kinds & kinds.wrapping_neg()));
            kinds &= kinds - 1;
        }
    }

    fn add(&mut self, counter: Counter, latency: i32, registers: Operand, latest: Access) {
        let (number, footprint) = (self.issued[counter as usize], Footprint::of(&[registers]));
        let new = Pending { registers, footprint, latest, counter, marks: 0, number, done_at: self.clock + latency };
        if (self.footprint.meets(footprint) || self.accesses.intersects(latest))
            && let Some(old) = self.pending.iter_mut().find(|old| old.is_like(&new))
        {
            *old = new;
        } else {
            self.pending.push(new);
            self.footprint |= footprint;
            self.accesses |= latest;
        }
    }

    /// Tightens `wait` to cover each pending access that `is_needed` picks.
    fn require(&self, wait: &mut Wait, is_needed: impl Fn(&Pending) -> bool) {
        for pending in &self.pending {
            if is_needed(pending) {
                let count = &mut wait[pending.counter as usize];
                *count = self.later(pending).min(*count);
            }
        }
    }

    /// Tightens `wait` for a fence, a mark or a wait for marks.
    fn require_drain(&mut self, wait: &mut Wait, drain: &Item) {
        let [kinds, mut left, ..] = drain.mods.imm.to_le_bytes();
        let mut kinds = Access::from_bits_retain(kinds);
        if kinds.bits() == Drain::ASYNC_MARK.bits() {
            let loads = self.pending.iter_mut().filter(|pending| pending.latest == Access::ASYNC);
            loads.for_each(|load| load.marks = load.marks.saturating_add(1));
            (kinds, left) = (Access::ASYNC, MAX_MARKS);
        }
        self.require(wait, |it| it.latest.intersects(kinds) && (it.latest != Access::ASYNC || it.marks > left));
    }

    fn retire(&mut self, wait: &Wait) {
        let InFlight { pending, issued, clock, .. } = self;
        let (mut footprint, mut accesses) = Default::default();
        pending.retain(|pending| {
            let counter = pending.counter as usize;
            let stays = ((issued[counter] - pending.number) as u32) < wait[counter];
            if stays {
                footprint |= pending.footprint;
                accesses |= pending.latest;
            } else {
                *clock = pending.done_at.max(*clock);
            }
            stays
        });
        (self.footprint, self.accesses) = (footprint, accesses);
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
        let slots = |work| i32::from(target.latencies().of(work));
        Counters {
            target,
            scheme,
            hazards: target.hazards(),
            store: if scheme == CounterScheme::Combined { Counter::Load } else { Counter::Store },
            scalar: if scheme == CounterScheme::Split { Counter::Scalar } else { Counter::Lds },
            vector_latency: slots(Work::VectorMemory),
            lds_latency: slots(Work::Lds),
            scalar_latency: slots(Work::ScalarMemory),
        }
    }

    fn walk(&self, program: &Program, block: usize, state: &mut InFlight, edits: &mut Vec<Edit>) {
        // A fence and the instruction after it share one wait.
        let mut wait = [NO_WAIT; COUNTERS];
        let mut must_wait = false;
        let range = program.blocks[block].items.clone();
        let (items, mut next) = (&program.items[..range.end], range.start);
        loop {
            if !must_wait {
                let skipped = count_unaffected(&items[next..], state.footprint);
                (next, state.clock) = (next + skipped, state.clock + skipped as i32);
            }
            let (position, Some(item)) = (next, items.get(next)) else { break };
            next += 1;
            if item.is(Kind::DRAIN) {
                state.require_drain(&mut wait, item);
                must_wait = true;
                edits.push(Edit::Remove(position));
                continue;
            }
            if self.drains(item) {
                state.require(&mut wait, |_| true);
                must_wait = true;
            } else if state.footprint.meets(item.touches()) {
                self.require_operands(item, state, &mut wait);
                must_wait = true;
            }
            if state.accesses.contains(Access::TO_LDS) && item.is(Kind::DS | Kind::MAY_REACH_LDS) {
                state.require(&mut wait, |pending| pending.latest == Access::TO_LDS);
                must_wait = true;
            }
            if std::mem::take(&mut must_wait) {
                self.insert(std::mem::replace(&mut wait, [NO_WAIT; COUNTERS]), position, state, edits);
            }
            state.clock += 1;
            if !item.is(Kind::PURE) {
                self.issue(item, state);
            }
        }
        if state.pending.len() > MAX_CARRIED + MAX_CARRIED / 2 && program.blocks[block].exit != Exit::End {
            state.require(&mut wait, |pending| state.later(pending) >= MAX_CARRIED as u32);
            must_wait = true;
        }
        if must_wait {
            self.insert(wait, program.blocks[block].items.end, state, edits);
        }
    }

    /// Whether nothing may be in flight at this instruction.
    fn drains(&self, item: &Item) -> bool {
        item.is(Kind::CALL)
            || item.opcode == op::S_BARRIER && self.hazards.contains(Hazards::BARRIER_DRAINS)
            || self.hazards.contains(Hazards::SYSTEM_STORE_DRAINS)
                && item.mods.cache.contains(CachePolicy::SCOPE_SYS)
                && item.opcode.is(Flags::STORE)
    }

    fn require_operands(&self, item: &Item, state: &InFlight, wait: &mut Wait) {
        let (mut sources, mut follows_loads) = (item.src, false);
        if !item.is(Kind::ALU) {
            let info = item.opcode.info();
            if let Some(tied) = info.tied.filter(|_| info.flags.contains(Flags::TIED_NOT_READ)) {
                sources[usize::from(tied)] = Operand::None;
            }
            follows_loads = item.is(Kind::VMEM)
                && !item.is(Kind::MAY_REACH_LDS)
                && !state.accesses.contains(Access::FLAT)
                && !self.hazards.contains(Hazards::UNORDERED_LOAD_WRITES);
        }
        state.require(wait, |pending| {
            let is_overwritten = || pending.is_among(&item.dst, item.writes);
            pending.footprint.meets(item.touches())
                && match pending.counter {
                    Counter::StoreData => is_overwritten(),
                    Counter::Load if follows_loads => pending.is_among(&sources, item.reads),
                    _ => pending.is_among(&sources, item.reads) || is_overwritten(),
                }
        });
    }

    /// Notes the access that an instruction starts, if any.
    fn issue(&self, item: &Item, state: &mut InFlight) {
        let result = item.dst[0];
        if item.is(Kind::SMEM)
            || matches!(item.opcode, op::S_SENDMSG | op::S_SENDMSGHALT | op::S_SENDMSG_RTN_B32 | op::S_SENDMSG_RTN_B64)
        {
            state.start(self.scalar, self.scalar_latency, result, Access::SCALAR);
        } else if item.is(Kind::DS) {
            state.start(Counter::Lds, self.lds_latency, result, Access::LDS);
        } else if matches!(item.opcode, op::BUFFER_WBL2 | op::GLOBAL_WB | op::GLOBAL_WBINV) {
            // A fence waits for the write-back, but no count relies on it.
            state.add(self.store, self.vector_latency, Operand::None, Access::STORE);
        } else if item.is(Kind::VMEM) && item.opcode.is(Flags::LOAD | Flags::STORE | Flags::ATOMIC) {
            let writes = item.opcode.is(Flags::STORE | Flags::ATOMIC);
            let loads = !writes || !matches!(result, Operand::None);
            let mut kinds = Access::empty();
            kinds.set(Access::LOAD, loads);
            kinds.set(Access::STORE, writes);
            kinds.set(Access::FLAT, item.is(Kind::MAY_REACH_LDS));
            kinds.set(Access::LDS | Access::TO_LDS, item.is(Kind::TO_LDS));
            kinds.set(Access::ASYNC, item.is(Kind::ASYNC));
            state.start(if loads { Counter::Load } else { self.store }, self.vector_latency, result, kinds);
            if item.is(Kind::MAY_REACH_LDS) {
                state.start(Counter::Lds, self.vector_latency, result, Access::LDS | Access::FLAT);
            }
            if writes && self.hazards.contains(Hazards::LATE_STORE_DATA) {
                state.start(Counter::StoreData, 0, item.src[1], Access::empty());
            }
        }
    }

    /// Whether the accesses in flight on a counter may finish in any order.
    fn is_unordered(&self, counter: Counter, state: &InFlight) -> bool {
        let flat_counts = counter == Counter::Lds || self.hazards.contains(Hazards::UNORDERED_FLAT);
        counter == self.scalar && state.accesses.contains(Access::SCALAR)
            || state.accesses.contains(Access::FLAT)
                && flat_counts
                && state.pending.iter().any(|other| other.counter == counter && other.latest == Access::FLAT)
    }

    /// Also waits for the results that are there by the end of `wait`, which is free and saves a later wait.
    ///
    /// Vector memory can take many times its usual latency. So a load from it counts as there only if it started soon
    /// after one that is needed, and a prefetch is never waited for before its use.
    fn widen(&self, wait: &mut Wait, state: &InFlight) {
        let needed = *wait;
        let (mut end, mut end_of_loads) = (state.clock + 1, i32::MIN);
        for pending in state.pending.iter().filter(|it| state.later(it) >= needed[it.counter as usize]) {
            end = end.max(pending.done_at + 1);
            if pending.counter == Counter::Load {
                end_of_loads = end_of_loads.max(pending.done_at + self.vector_latency / 8);
            }
        }
        let is_waited = |counter: Counter| needed[counter as usize] != NO_WAIT;
        let shares_instruction = is_waited(Counter::Load) || is_waited(Counter::StoreData);
        let is_late = |it: &Pending| it.done_at > if it.counter == Counter::Load { end.min(end_of_loads) } else { end };
        let any_is_late = |counter| state.pending.iter().any(|other| other.counter == counter && is_late(other));
        state.require(wait, |pending| {
            !is_late(pending)
                && (is_waited(pending.counter) || shares_instruction && pending.counter == Counter::Lds)
                && pending.latest.is_empty()
                && !(self.is_unordered(pending.counter, state) && any_is_late(pending.counter))
        });
    }

    fn insert(&self, mut wait: Wait, position: usize, state: &mut InFlight, edits: &mut Vec<Edit>) {
        if wait.iter().fold(NO_WAIT, |all, count| all & count) == NO_WAIT {
            return;
        }
        self.widen(&mut wait, state);
        // All ones in a field means no wait.
        let none = Waitcnt::limits(self.target);
        let mut limit = |counter: Counter, all_ones: u8| {
            let count = &mut wait[counter as usize];
            (*count != NO_WAIT).then(|| {
                *count = if self.is_unordered(counter, state) { 0 } else { (*count).min(u32::from(all_ones) - 1) };
                *count as u8
            })
        };
        let (loads, stores, lds) =
            (limit(Counter::Load, none.vm), limit(Counter::Store, 63), limit(Counter::Lds, none.lgkm));
        let (scalar, data) = (limit(Counter::Scalar, 31), limit(Counter::StoreData, none.exp));
        state.clock += 1;
        state.retire(&wait);

        let mut push = |item| edits.push(Edit::InsertBefore(position, item));
        if self.scheme == CounterScheme::Split {
            let mut singles = [loads, stores, lds, scalar];
            for (other, opcode) in [op::S_WAIT_LOADCNT_DSCNT, op::S_WAIT_STORECNT_DSCNT].into_iter().enumerate() {
                if let (Some(high), Some(low)) = (singles[other], singles[Counter::Lds as usize]) {
                    push(Item::control(opcode, u16::from_be_bytes([high, low])));
                    (singles[other], singles[Counter::Lds as usize]) = (None, None);
                }
            }
            let opcodes = [op::S_WAIT_LOADCNT, op::S_WAIT_STORECNT, op::S_WAIT_DSCNT, op::S_WAIT_KMCNT];
            for (count, opcode) in singles.into_iter().zip(opcodes) {
                count.into_iter().for_each(|count| push(Item::control(opcode, count.into())));
            }
            return;
        }
        if loads.or(lds).or(data).is_some() {
            let counts =
                Waitcnt { vm: loads.unwrap_or(none.vm), lgkm: lds.unwrap_or(none.lgkm), exp: data.unwrap_or(none.exp) };
            push(Item::control(op::S_WAITCNT, counts.pack(self.target)));
        }
        stores.into_iter().for_each(|count| push(wait_for_stores(count)));
    }

    /// Before a loop, waits for what the loop would otherwise wait for on every round. A loop that loads too waits for
    /// earlier loads at no cost, and may start its own while they are in flight.
    fn prepare_loop(&self, body: &[Item], position: usize, state: &mut InFlight, edits: &mut Vec<Edit>) {
        let mut wait = [NO_WAIT; COUNTERS];
        // The registers for which `wait` may still have to be tightened.
        let (mut open, mut loads) = (state.footprint, false);
        for item in &body[..body.len().min(LOOP_LOOKAHEAD)] {
            let is_first_load = !loads && item.is(Kind::VMEM) && item.writes != Footprint::EMPTY;
            if !is_first_load && !open.meets(item.touches()) {
                continue;
            }
            state.require(&mut wait, |pending| match pending.counter {
                Counter::StoreData => pending.is_among(&item.dst, item.writes),
                Counter::Load if loads => false,
                _ => pending.is_among(&item.src, item.reads) || pending.is_among(&item.dst, item.writes),
            });
            loads |= is_first_load;
            let is_open =
                |it: &&Pending| state.later(it) < wait[it.counter as usize] && !(loads && it.counter == Counter::Load);
            open = state.pending.iter().filter(is_open).fold(Footprint::EMPTY, |all, it| all | it.footprint);
            if open == Footprint::EMPTY {
                break;
            }
        }
        self.insert(wait, position, state, edits);
    }
}

/// How many of these instructions come before one that may wait or be waited for.
fn count_unaffected(items: &[Item], in_flight: Footprint) -> usize {
    items.iter().position(|item| !item.is(Kind::PURE) || in_flight.meets(item.touches())).unwrap_or(items.len())
}

pub(crate) fn wait_for_stores(count: u8) -> Item {
    Item::new(with_immediate(build(op::S_WAITCNT_VSCNT, Operand::None, &[one(Reg::NULL)]), count.into()))
}

#[derive(Debug, Default)]
pub(crate) struct Inserter {
    flow: Flow<InFlight>,
    loop_ends: Vec<usize>,
}

impl Inserter {
    pub fn run(&mut self, program: &mut Program) {
        find_loop_ends(program, &mut self.loop_ends);
        let counters = Counters::new(program.target);
        self.flow.run(program, |program, block, state, edits| {
            counters.walk(program, block, state, edits);
            for to in program.blocks[block].exit.successors() {
                if to > block && self.loop_ends[to] > 0 && state.footprint != Footprint::EMPTY {
                    let end = program.blocks[self.loop_ends[to] - 1].items.end;
                    let body = &program.items[program.blocks[to].items.start..end];
                    counters.prepare_loop(body, program.blocks[block].items.end, state, edits);
                }
            }
        });
    }
}
