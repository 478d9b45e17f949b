//! The wait counters. An access takes effect at once, but its registers are poisoned until a wait covers it.

use wavelift_mc::{Family, Flags};

use crate::error::{Checked, Rule};
use crate::instruction::Instruction;
use crate::registers::{RegSet, reg_name};

/// Before gfx10 stores count on `Load`, and before gfx12 scalar memory counts on `Lds`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    Load,
    Store,
    Lds,
    Scalar,
    Export,
}

const COUNTERS: usize = 5;

/// More than any wait can leave outstanding.
const HISTORY: usize = 64;

/// Accesses are numbered from 1 on each counter.
struct Queue {
    issued: u64,
    retired: u64,
    /// The last access that may finish out of turn. While it is outstanding, only a count of 0 proves anything.
    unordered: u64,
    /// The cycle by which each recent access, and all before it, are done.
    done: [u64; HISTORY],
}

/// Registers that an access has not finished with.
struct Pending {
    regs: RegSet,
    /// The access's number on each counter, or 0.
    tickets: [u64; COUNTERS],
    /// The counter on which a later load of the same registers is sure to finish later.
    ordered_on: Option<Counter>,
    /// A store has yet to read the registers, so others may read them too.
    readable: bool,
    /// For a D16 load, whether it writes the high half.
    half: Option<bool>,
    pc: u64,
}

/// How an access is counted.
#[derive(Clone, Copy)]
pub struct Issued {
    pub counter: Counter,
    /// A flat access that reaches LDS counts there too.
    pub also_lds: bool,
    pub in_order: bool,
    /// The cycle at which it is done.
    pub done: u64,
}

pub struct Waits {
    family: Family,
    queues: [Queue; COUNTERS],
    pending: Vec<Pending>,
    /// The registers of all pending accesses.
    busy: RegSet,
}

impl Waits {
    pub fn new(family: Family) -> Waits {
        let queues = std::array::from_fn(|_| Queue { issued: 0, retired: 0, unordered: 0, done: [0; HISTORY] });
        Waits { family, queues, pending: Vec::new(), busy: RegSet::EMPTY }
    }

    /// Forgets all, for a new wave.
    pub fn reset(&mut self) {
        for queue in &mut self.queues {
            // The rest of the history is written before it is read.
            (queue.issued, queue.retired, queue.unordered, queue.done[0]) = (0, 0, 0, 0);
        }
        self.pending.clear();
        self.busy = RegSet::EMPTY;
    }

    fn index(&self, counter: Counter) -> usize {
        (match counter {
            Counter::Store if self.family < Family::Gfx10_1 => Counter::Load,
            Counter::Scalar if self.family < Family::Gfx12 => Counter::Lds,
            _ => counter,
        }) as usize
    }

    /// The number that the next access on a counter will have.
    pub fn next_ticket(&self, counter: Counter) -> u64 {
        self.queues[self.index(counter)].issued + 1
    }

    /// The number of the last access that a wait has covered.
    pub fn retired(&self, counter: Counter) -> u64 {
        self.queues[self.index(counter)].retired
    }

    /// Whether a scalar load may be outstanding.
    pub fn scalar_in_flight(&self) -> bool {
        self.busy.scalar_bits() != 0
    }

    fn count(&mut self, counter: Counter, issued: Issued) -> u64 {
        let queue = &mut self.queues[self.index(counter)];
        let done = queue.done[queue.issued as usize % HISTORY].max(issued.done);
        queue.issued += 1;
        queue.done[queue.issued as usize % HISTORY] = done;
        if !issued.in_order {
            queue.unordered = queue.issued;
        }
        queue.issued
    }

    /// Counts an access, and poisons the registers that it loads.
    pub fn issue(&mut self, instruction: &Instruction, issued: Issued) -> Checked {
        let mut tickets = [0; COUNTERS];
        tickets[self.index(issued.counter)] = self.count(issued.counter, issued);
        if issued.also_lds {
            tickets[Counter::Lds as usize] = self.count(Counter::Lds, issued);
        }
        let overtaking = self.family >= Family::Gfx12 && issued.counter == Counter::Load;
        let ordered_on = Some(issued.counter).filter(|_| issued.in_order && !issued.also_lds && !overtaking);
        let half = instruction.is(Flags::TIED_NOT_READ).then(|| instruction.name.ends_with("_hi"));
        if instruction.writes.meets(&self.busy) {
            // Vector loads into the two halves of a register may finish in either order.
            let is_other_half = |pending: &Pending| {
                let is_vector_load = pending.tickets[Counter::Lds as usize] == 0 && !issued.also_lds;
                overtaking && is_vector_load && half.is_some_and(|high| pending.half == Some(!high))
            };
            let out_of_turn = |pending: &Pending| ordered_on.is_none() || pending.ordered_on != ordered_on;
            self.conflict(instruction.writes, "overwritten", |pending| {
                out_of_turn(pending) && !is_other_half(pending)
            })?;
            self.pending.retain(|pending| pending.regs != instruction.writes || is_other_half(pending));
        }
        self.hold(Pending { regs: instruction.writes, tickets, ordered_on, readable: false, half, pc: instruction.pc });
        if self.family == Family::Gfx6 && instruction.format.is_vmem() && !instruction.is(Flags::LOAD) {
            let (regs, mut tickets) = (instruction.source(1) - instruction.writes, [0; COUNTERS]);
            tickets[Counter::Export as usize] = self.count(Counter::Export, Issued { done: 0, ..issued });
            self.pending.retain(|pending| !pending.readable || pending.regs != regs);
            self.hold(Pending { regs, tickets, ordered_on: None, readable: true, half: None, pc: instruction.pc });
            // The counter has three bits, and a store stalls until there is room in it.
            self.wait(Counter::Export, 7);
        }
        Ok(())
    }

    fn hold(&mut self, pending: Pending) {
        if !pending.regs.is_empty() {
            self.busy = self.busy | pending.regs;
            self.pending.push(pending);
        }
    }

    /// Waits until `count` accesses at most are outstanding, and returns the cycle at which that holds.
    pub fn wait(&mut self, counter: Counter, count: u32) -> u64 {
        let queue = &mut self.queues[self.index(counter)];
        let covered = queue.issued.saturating_sub(count.into());
        if covered <= queue.retired {
            return 0;
        }
        let done = queue.done[covered as usize % HISTORY];
        if count == 0 || queue.unordered <= queue.retired {
            queue.retired = covered;
            let queues = &self.queues;
            self.pending
                .retain(|pending| pending.tickets.iter().zip(queues).any(|(&ticket, queue)| ticket > queue.retired));
            self.busy = self.pending.iter().fold(RegSet::EMPTY, |busy, pending| busy | pending.regs);
        }
        done
    }

    /// Fails if an instruction touches a poisoned register. What a load overwrites is judged when it issues.
    #[inline(always)]
    pub fn check(&self, instruction: &Instruction, loads: bool) -> Checked {
        if self.pending.is_empty() {
            return Ok(());
        }
        if instruction.reads.meets(&self.busy) {
            self.conflict(instruction.reads, "read", |pending| !pending.readable)?;
        }
        if !loads && instruction.writes.meets(&self.busy) {
            self.conflict(instruction.writes, "overwritten", |_| true)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn conflict(&self, regs: RegSet, verb: &str, matters: impl Fn(&Pending) -> bool) -> Checked {
        for pending in self.pending.iter().filter(|pending| pending.regs.meets(&regs) && matters(pending)) {
            if let Some(reg) = (pending.regs & regs).iter().next() {
                let access = if pending.readable { "the store that reads it (expcnt)" } else { "its load" };
                let message = format!("{} is {verb} before {access} has been waited for", reg_name(reg));
                return Err(Rule::Wait.broken(message).after(pending.pc));
            }
        }
        Ok(())
    }
}

/// How many accesses a wait leaves outstanding on each counter that it names.
pub fn wait_counts(instruction: &Instruction) -> Vec<(Counter, u32)> {
    use Counter::*;
    let (imm, family) = (instruction.inst.mods.imm as u32, instruction.family());
    // A field of all ones asks for no wait.
    let field = |counter, shift: u32, bits: u32| {
        Some((counter, imm >> shift & ((1 << bits) - 1))).filter(|&(_, count)| count != (1 << bits) - 1)
    };
    let split_loads = Some((Load, imm & 15 | imm >> 10 & 0x30)).filter(|&(_, count)| count != 63);
    let fields = match instruction.name {
        "s_waitcnt" if family < Family::Gfx9 => vec![field(Load, 0, 4), field(Export, 4, 3), field(Lds, 8, 4)],
        "s_waitcnt" if family < Family::Gfx10_1 => vec![split_loads, field(Lds, 8, 4)],
        "s_waitcnt" if family < Family::Gfx11 => vec![split_loads, field(Lds, 8, 6)],
        "s_waitcnt" if family < Family::Gfx12 => vec![field(Load, 10, 6), field(Lds, 4, 6)],
        "s_waitcnt" | "s_wait_idle" => [Load, Store, Lds, Scalar].map(|counter| Some((counter, 0))).to_vec(),
        "s_waitcnt_vmcnt" | "s_wait_loadcnt" => vec![field(Load, 0, 6)],
        "s_waitcnt_vscnt" | "s_wait_storecnt" => vec![field(Store, 0, 6)],
        "s_waitcnt_lgkmcnt" | "s_wait_dscnt" => vec![field(Lds, 0, 6)],
        "s_wait_kmcnt" => vec![field(Scalar, 0, 5)],
        "s_wait_loadcnt_dscnt" => vec![field(Load, 8, 6), field(Lds, 0, 6)],
        "s_wait_storecnt_dscnt" => vec![field(Store, 8, 6), field(Lds, 0, 6)],
        _ => Vec::new(),
    };
    fields.into_iter().flatten().collect()
}
