//! Follows each memory access until a wait covers it. No use of its registers and no fence for it may come first.

use smallvec::SmallVec;
use wavelift_mc::target::{CounterScheme, Hazards};
use wavelift_mc::{CachePolicy, Flags, Format, Inst, Operand, Target, Waitcnt, op};

use super::{CheckError, Checked, Code, Snapshot, Step, format};
use crate::item::Item;
use crate::kinds::Kind;
use crate::operands::any_overlap;
use crate::program::Program;
use wavelift_mir::Drain;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Counter {
    Load,
    Store,
    Lds,
    Scalar,
    Export,
}

/// An access as one counter sees it.
#[derive(Clone, Copy, PartialEq)]
struct Event {
    counter: Counter,
    /// It finishes after the earlier events of its counter that are in order too.
    in_order: bool,
    /// The fences that wait for it.
    fences: Drain,
}

fn events(item: &Item, target: Target) -> SmallVec<[Event; 2]> {
    let (scheme, hazards) = (target.counter_scheme(), target.hazards());
    let stores = if scheme == CounterScheme::Combined { Counter::Load } else { Counter::Store };
    let mut events = SmallVec::new();
    let mut add = |counter, in_order, fences| events.push(Event { counter, in_order, fences });
    if format(item) == Format::Smem || matches!(item.opcode, op::S_SENDMSG_RTN_B32 | op::S_SENDMSG_RTN_B64) {
        add(if scheme == CounterScheme::Split { Counter::Scalar } else { Counter::Lds }, false, Drain::SCALAR_LOADS);
    } else if format(item) == Format::Ds {
        add(Counter::Lds, true, Drain::LDS);
    } else if matches!(item.opcode, op::BUFFER_WBL2 | op::GLOBAL_WB | op::GLOBAL_WBINV) {
        add(stores, true, Drain::VECTOR_STORES);
    } else if format(item).is_vmem() && item.opcode.is(Flags::LOAD | Flags::STORE | Flags::ATOMIC) {
        let writes = item.opcode.is(Flags::STORE | Flags::ATOMIC);
        let loads = !writes || item.dst[0] != Operand::None;
        let mut fences = Drain::empty();
        fences.set(Drain::VECTOR_LOADS, loads);
        fences.set(Drain::VECTOR_STORES, writes);
        fences.set(Drain::LDS, item.is(Kind::TO_LDS));
        // Only selection knows which flat addresses are never in LDS.
        let is_generic = item.is(Kind::MAY_REACH_LDS);
        let in_order = !(is_generic && hazards.contains(Hazards::UNORDERED_FLAT));
        add(if loads { Counter::Load } else { stores }, in_order, fences);
        if is_generic {
            add(Counter::Lds, false, Drain::LDS);
        }
        if writes && hazards.contains(Hazards::LATE_STORE_DATA) {
            add(Counter::Export, true, Drain::empty());
        }
    }
    events
}

/// How many events an instruction leaves outstanding on a counter, if it waits for that counter.
pub(super) fn count(inst: &Inst, counter: Counter, target: Target) -> Option<u32> {
    let immediate = inst.mods.imm as u16;
    let [high, low] = immediate.to_be_bytes();
    let (counts, limits) = (Waitcnt::unpack(immediate, target), Waitcnt::limits(target));
    let (count, no_wait) = match (inst.opcode, counter) {
        (op::S_WAITCNT, Counter::Load) => (counts.vm, limits.vm),
        (op::S_WAITCNT, Counter::Lds) => (counts.lgkm, limits.lgkm),
        (op::S_WAITCNT, Counter::Export) => (counts.exp, limits.exp),
        (op::S_WAIT_LOADCNT_DSCNT, Counter::Load) | (op::S_WAIT_STORECNT_DSCNT, Counter::Store) => (high, 63),
        (op::S_WAIT_LOADCNT, Counter::Load)
        | (op::S_WAITCNT_VSCNT | op::S_WAIT_STORECNT, Counter::Store)
        | (op::S_WAIT_DSCNT | op::S_WAIT_LOADCNT_DSCNT | op::S_WAIT_STORECNT_DSCNT, Counter::Lds) => (low, 63),
        (op::S_WAIT_KMCNT, Counter::Scalar) => (low, 31),
        _ => return None,
    };
    (count < no_wait).then_some(count.into())
}

/// The accesses that must be done before an instruction.
fn fences(item: &Item, target: Target) -> Drain {
    let is_system_store = item.opcode.is(Flags::STORE) && item.mods.cache.contains(CachePolicy::SCOPE_SYS);
    if item.is(Kind::DRAIN) {
        Drain::from_bits_retain(item.mods.imm as u8)
    } else if matches!(item.opcode, op::S_SWAPPC_B64 | op::S_SETPC_B64)
        || item.opcode == op::S_BARRIER && target.hazards().contains(Hazards::BARRIER_DRAINS)
        || is_system_store && target.hazards().contains(Hazards::SYSTEM_STORE_DRAINS)
    {
        Drain::all()
    } else {
        Drain::empty()
    }
}

/// A block's instructions with its fences back among them, each after the waits that replaced it. `None` if anything
/// but waits has been added, or anything but fences removed.
fn with_fences(old: &[Item], new: &[Item]) -> Option<Vec<Item>> {
    let is_wait = |item: &&Item| item.opcode.info().name().starts_with("s_wait");
    let (mut merged, mut new) = (Vec::new(), new.iter().peekable());
    for item in old.iter().filter(|item| item.is(Kind::DRAIN) || !is_wait(item)) {
        merged.extend(std::iter::from_fn(|| new.next_if(is_wait)));
        merged.push(if item.is(Kind::DRAIN) { *item } else { *new.next_if(|new| new.inst == item.inst)? });
    }
    merged.extend(std::iter::from_fn(|| new.next_if(is_wait)));
    new.next().is_none().then_some(merged)
}

pub(super) fn check(old: &Snapshot, new: &Program) -> Checked {
    let blocks = old.blocks.iter().zip(&new.blocks).map(|(before, after)| {
        with_fences(&old.items[before.items.clone()], &new.items[after.items.clone()])
            .filter(|_| before.exit == after.exit)
    });
    let mut blocks: Vec<_> =
        blocks.collect::<Option<_>>().ok_or_else(|| CheckError("more than waits changed".into()))?;
    let (code, target) = (Code::new(new, |block| std::mem::take(&mut blocks[block])), new.target);
    for (position, first) in code.items.iter().enumerate() {
        for event in events(first, target) {
            // `judge` sees each instruction, with its own event on the counter, while the access may be in flight.
            let follow_phases = |rule, judge: &dyn Fn(&Item, Option<Event>, &mut u16) -> Step| {
                code.follow(position, rule, |_, item, later| {
                    let count = count(item, event.counter, target).filter(|_| !item.is(Kind::DRAIN));
                    if count.is_some_and(|count| count <= later.distance) {
                        return Step::Safe;
                    }
                    let own = events(item, target).into_iter().find(|own| own.counter == event.counter);
                    later.distance += u32::from(event.in_order && own.is_some_and(|own| own.in_order));
                    judge(item, own, &mut later.phase)
                })
            };
            let follow = |rule, judge: &dyn Fn(&Item, Option<Event>) -> Step| {
                follow_phases(rule, &|item, own, _| judge(item, own))
            };
            if first.is(Kind::TO_LDS) {
                follow("LDS is accessed without a wait for a load into it", &|item, _| {
                    if item.is(Kind::DS | Kind::MAY_REACH_LDS) { Step::Wrong } else { Step::Continue }
                })?;
            } else if first.is(Kind::ASYNC) {
                follow_phases("a wait for marks leaves a load in flight", &|item, _, marks| judge_marks(item, marks))?;
            }
            // A later access that is just like this one is followed in its turn, and stands for both.
            if event.counter == Counter::Export {
                follow("a store's data is overwritten without a wait", &|item, own| match () {
                    _ if any_overlap(&first.src[1..2], &item.dst) => Step::Wrong,
                    _ if own.is_some() && item.src[1] == first.src[1] => Step::Safe,
                    _ => Step::Continue,
                })?;
                continue;
            }
            follow("a fence does not wait for an access", &|item, own| match () {
                _ if fences(item, target).intersects(event.fences) => Step::Wrong,
                _ if own == Some(event) => Step::Safe,
                _ => Step::Continue,
            })?;
            if first.dst[0] != Operand::None {
                follow("a loaded register is used without a wait", &|item, own| {
                    let writes_later = event.in_order
                        && own.is_some_and(|own| own.in_order)
                        && !target.hazards().contains(Hazards::UNORDERED_LOAD_WRITES);
                    judge_use(first.dst[0], item, writes_later)
                })?;
            }
        }
    }
    Ok(())
}

/// `marks` counts those after an asynchronous load.
fn judge_marks(item: &Item, marks: &mut u16) -> Step {
    let [kinds, left, ..] = if item.is(Kind::DRAIN) { item.mods.imm.to_le_bytes() } else { [0; 4] };
    let kinds = Drain::from_bits_retain(kinds);
    *marks += u16::from(kinds.contains(Drain::ASYNC_MARK) && *marks <= u8::MAX.into());
    if kinds.contains(Drain::ASYNC_LOADS) && *marks > left.into() { Step::Wrong } else { Step::Continue }
}

fn judge_use(loaded: Operand, inst: &Inst, writes_later: bool) -> Step {
    let mut sources = inst.src;
    if let Some(tied) = inst.opcode.info().tied.filter(|_| inst.opcode.is(Flags::TIED_NOT_READ)) {
        sources[usize::from(tied)] = Operand::None;
    }
    match () {
        _ if any_overlap(&[loaded], &sources) || !writes_later && any_overlap(&[loaded], &inst.dst) => Step::Wrong,
        _ if inst.dst[0] == loaded => Step::Safe,
        _ => Step::Continue,
    }
}
