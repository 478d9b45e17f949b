//! Which registers a value or a tuple gets. These are heuristics: any available registers would be correct.

use wavelift_mc::Reg;
use wavelift_mir::{Class, Operand, Operands, VReg};

use super::Assigner;
use crate::moves::WIDEST_SPILL;
use crate::ranges::TupleAffinity;
use crate::regset::{FILE_SIZE, RegSet, index_of, reg_at, run_starts};

/// The cost of one move. The lower bits of a cost break ties.
pub const MOVE_COST: u32 = 1 << 24;

const EVEN_REGISTERS: u64 = 0x5555_5555_5555_5555;

/// What a run of registers is sought for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Read,
    /// A source that the instruction overwrites.
    Tied,
    Write,
}

impl Assigner<'_> {
    pub(super) fn alignment(&self, class: Class, len: usize) -> usize {
        match class {
            Class::Scalar => self.target.sgpr_alignment(len as u32) as usize,
            Class::Vector => self.target.vgpr_alignment(len as u32) as usize,
        }
    }

    pub(super) fn is_aligned(&self, class: Class, first: usize, len: usize) -> bool {
        first & (self.alignment(class, len) - 1) == 0
    }

    /// Free registers for the values of a result slot, none of them `barred`, and if possible not of the parity of
    /// `unlike`.
    pub(super) fn choose(
        &mut self,
        class: Class,
        slot: Operands,
        barred: &RegSet,
        unlike: Option<Reg>,
    ) -> Option<usize> {
        let quick = match self.function[slot] {
            [Operand::Virt(value)] => self.choose_one(class, value, barred, unlike),
            [Operand::Virt(value), _] => self
                .ranges
                .web(value)
                .reg
                .map(index_of)
                .filter(|&first| self.file(class).is_pair_available(first, barred)),
            _ => None,
        };
        quick.or_else(|| self.choose_run(class, slot, barred))
    }

    /// The register of a value's web, or else the lowest good one. `None` leaves a tuple's member to `choose_run`.
    fn choose_one(&self, class: Class, value: VReg, barred: &RegSet, unlike: Option<Reg>) -> Option<usize> {
        let (file, mut end) = (self.file(class), self.ranges.end(value));
        if self.ranges.has_affinity(value) {
            let web = self.ranges.web(value);
            if let Some(index) = web.reg.map(index_of).filter(|&index| file.is_available(index, barred)) {
                return Some(index);
            } else if web.tuple.len != 0 {
                return None;
            }
            end = self.ranges.web_end(value);
        }
        let clashing = unlike.map_or(0, |unlike| EVEN_REGISTERS << (unlike.0 % 2));
        if file.tile > 1 {
            let avoided = file.free_tiles() | *barred;
            let words = |word| file.best_word(word) & !avoided.word(word) & !clashing;
            let snug = RegSet::find_in(words, |index| !file.is_reserved(index, self.now, end));
            // The right parity is worth breaking a tile for, unless that is the last.
            if snug.is_some() || unlike.is_none() || file.free_tiles().len() < 2 * file.tile {
                return snug;
            }
        }
        let words = |word| file.best_word(word) & !barred.word(word) & !clashing;
        RegSet::find_in(words, |index| !file.is_reserved(index, self.now, end))
    }

    fn choose_run(&mut self, class: Class, slot: Operands, barred: &RegSet) -> Option<usize> {
        let len = slot.len as usize;
        let (mut end, mut in_tuple, mut refused) = (0, None, None);
        for (offset, operand) in self.function[slot].iter().enumerate() {
            let Some(value) = operand.vreg() else { continue };
            let web = self.ranges.web(value);
            if let Some(first) = web.reg.and_then(|reg| index_of(reg).checked_sub(offset))
                && refused.replace(first) != Some(first)
                && self.may_start_at(class, first, len)
                && (first..first + len).all(|index| self.file(class).is_available(index, barred))
            {
                return Some(first);
            }
            end = end.max(self.ranges.web_end(value));
            if usize::from(web.tuple.len) > len && in_tuple.is_none() {
                in_tuple = usize::from(web.tuple.offset).checked_sub(offset).map(|offset| (web.tuple, offset));
            }
        }
        let is_tiled = self.file(class).tile > 1;
        if is_tiled && self.clearable_place(class, slot, barred).is_some() {
            return None;
        }
        if let Some((tuple, offset)) = in_tuple {
            let first = self.choose_in_tuple(class, tuple, offset, len, self.file(class).taken | *barred);
            if first.is_some() || is_tiled && usize::from(tuple.len) >= WIDEST_SPILL {
                return first;
            }
        }
        self.lowest_free(class, len, end, barred)
    }

    /// Whether a tuple is aligned there, and does not run from the numbered SGPRs into VCC.
    fn may_start_at(&self, class: Class, first: usize, len: usize) -> bool {
        self.is_aligned(class, first, len) && (len <= 2 || self.file(class).usable.contains(first + len - 1))
    }

    /// The lowest run that is free and not `barred`, if possible one that is not reserved before `end`.
    pub(super) fn lowest_free(&self, class: Class, len: usize, end: u32, barred: &RegSet) -> Option<usize> {
        let (file, alignment) = (self.file(class), self.alignment(class, len));
        // Nearly always the very first run without drawbacks will do.
        let first = run_starts(file.best_word(0) & !barred.word(0), 0, len, alignment).trailing_zeros() as usize;
        if file.tile == 1 && first < 64 && (first..first + len).all(|index| !file.is_reserved(index, self.now, end)) {
            return Some(first);
        }
        self.search_free(class, len, end, barred)
    }

    fn search_free(&self, class: Class, len: usize, end: u32, barred: &RegSet) -> Option<usize> {
        let (file, alignment) = (self.file(class), self.alignment(class, len));
        let run_in = |set: RegSet, end: u32| {
            set.find_run(len, alignment, |first| {
                (first..first + len).all(|index| !file.is_reserved(index, self.now, end))
            })
        };
        let free = file.preferred - file.taken - *barred;
        let best = free - file.just_read - file.dead_loads - file.copies;
        let fit = || [best, free].into_iter().find_map(|free| self.best_fit(class, len, end, free));
        ((file.tile > 1).then(fit).flatten())
            .or_else(|| run_in(best, end))
            .or_else(|| run_in(free, end))
            .or_else(|| run_in(free, 0))
            .or_else(|| {
                // If the preferred registers are only fragmented, eviction is better than using many more. A wide
                // load may overhang them, though, since what it would evict is often still being loaded.
                let overhangs = |first: usize| len >= 4 && first <= file.preferred.len();
                run_in(file.usable - file.taken - *barred, 0).filter(|&first| free.len() < len || overhangs(first))
            })
    }

    /// Finds room for a whole tuple, of which `len` dwords from `offset` on are defined now, and reserves the rest.
    pub(super) fn choose_in_tuple(
        &mut self,
        class: Class,
        tuple: TupleAffinity,
        offset: usize,
        len: usize,
        unavailable: RegSet,
    ) -> Option<usize> {
        let file = self.file(class);
        let members = Some(&self.function[tuple.members()]).filter(|members| !members.is_empty())?;
        let (whole, part) = (self.alignment(class, members.len()), self.alignment(class, len));
        let fits = |base: usize| base & (whole - 1) == 0 && self.has_room_for(class, tuple, base);
        let free = file.preferred - unavailable;
        let best = self.best_alignment(class, members.len());
        let search = |free: RegSet| {
            free.find_run(len, part, |first| {
                first >= offset && (first - offset) & (best - 1) == 0 && fits(first - offset)
            })
        };
        let mut base = None;
        for (at, member) in members.iter().enumerate() {
            let Some(planned) = member.vreg().and_then(|member| self.planned(class, member)?.checked_sub(at)) else {
                continue;
            };
            if (planned + offset) & (part - 1) == 0 && free.contains_run(planned + offset, len) && fits(planned) {
                base = Some(planned);
                break;
            }
        }
        let snug = || (members.len() < file.tile).then(|| free - file.free_tiles() - file.just_read);
        let sets = || snug().into_iter().chain([free - file.just_read - file.dead_loads, free]);
        let base = base.or_else(|| Some(sets().find_map(search)? - offset))?;
        self.plan_tuple(class, tuple, base);
        Some(base + offset)
    }

    /// Makes the members of a tuple prefer the registers from `base` on, and reserves those.
    pub(super) fn plan_tuple(&mut self, class: Class, tuple: TupleAffinity, base: usize) {
        for (at, index) in tuple.members().range().zip(base..) {
            let Some(member) = self.function.operands[at].vreg() else { continue };
            if self.is_tiled(member) {
                self.ranges.web_mut(member).reg = None;
            }
            let time = self.arrival(member, index, tuple);
            self.ranges.web_mut(member).reg.get_or_insert(reg_at(class, index));
            if time > self.now {
                self.state.files[class as usize].reserve(index, self.now, time);
            }
        }
    }

    /// A value's register, or else the one that it has an affinity for.
    pub(super) fn planned(&self, class: Class, value: VReg) -> Option<usize> {
        self.home(class, value).or_else(|| self.ranges.web(value).reg.map(index_of))
    }

    /// When a member of a tuple would reach a register: at its definition, or by a move just before the tuple is read.
    fn arrival(&self, member: VReg, index: usize, tuple: TupleAffinity) -> u32 {
        let web = self.ranges.web(member);
        if web.reg.is_none_or(|reg| index_of(reg) == index) { web.first_def } else { tuple.time - 1 }
    }

    fn has_room_for(&self, class: Class, tuple: TupleAffinity, base: usize) -> bool {
        let mut members = self.function[tuple.members()].iter().zip(base..);
        members.all(|(&member, index)| self.will_be_free(class, index, member, tuple))
    }

    fn will_be_free(&self, class: Class, index: usize, member: Operand, tuple: TupleAffinity) -> bool {
        let file = self.file(class);
        let Some(member) = member.vreg() else { return file.preferred.contains(index) };
        if file.is_home(index, member) {
            return true;
        }
        let web = self.ranges.web(member);
        let is_planned = web.reg == Some(reg_at(class, index));
        file.preferred.contains(index)
            && (is_planned || !file.is_reserved(index, self.now, self.ranges.web_end(member)))
            && (!file.taken.contains(index)
                || self.ranges.web_number(file.owner(index)) == self.ranges.web_number(member)
                || self.ranges.web_end(file.owner(index)) <= self.arrival(member, index, tuple))
    }

    /// The run of registers that is cheapest to clear for a slot and, if it is a source, to fill.
    pub(super) fn cheapest_run(
        &mut self,
        class: Class,
        slot: Operands,
        purpose: Purpose,
        barred: RegSet,
    ) -> Option<usize> {
        let len = slot.len as usize;
        let file = self.file(class);
        let (preferred, usable) = (file.preferred - barred, file.usable - barred);
        let free = (preferred - file.taken - file.read).len();
        if free < len && preferred == usable {
            self.prepare_spilling();
        }
        // Worth a look are the runs in which a member is already in place, and the one that is cheapest to clear.
        let allowed = if free < len { usable } else { preferred };
        let nameable = self.file(class).nameable - barred;
        let mut best: Option<(u64, usize)> = None;
        for (offset, at) in slot.range().enumerate().filter(|_| purpose != Purpose::Write) {
            if let Some(index) = self.function.operands[at].vreg().and_then(|value| self.source_register(value))
                && let Some(first) = index.checked_sub(offset).filter(|&first| best.is_none_or(|best| best.1 != first))
                && self.may_start_at(class, first, len)
                && nameable.contains_run(first, len)
                && let Some(cost) = self.run_cost(class, slot, purpose, first)
                && (cost == 0 || allowed.contains_run(first, len))
            {
                if cost == 0 {
                    return Some(first);
                }
                best = Some(best.map_or((cost, first), |best| best.min((cost, first))));
            }
        }
        let read = if purpose == Purpose::Write { RegSet::EMPTY } else { self.file(class).read };
        let copied = self.run_with_copy(class, slot, allowed).filter(|_| purpose != Purpose::Write);
        let cleared = (self.easiest_to_clear(class, len, allowed - read))
            .or_else(|| self.easiest_to_clear(class, len, usable - read));
        // A resident of a loop that came back elsewhere would have to move again at its end.
        if let Some(first) = self.resident_place(class, slot).filter(|&first| (allowed - read).contains_run(first, len))
            && let Some(cost) = self.run_cost(class, slot, purpose, first)
        {
            let candidate = (cost.saturating_sub(len as u64 * u64::from(MOVE_COST) / 2), first);
            best = Some(best.map_or(candidate, |best| best.min(candidate)));
        }
        let others = [copied, cleared].into_iter().flatten();
        let others = others.filter_map(|first| Some((self.run_cost(class, slot, purpose, first)?, first)));
        others.chain(best).min().map(|(_, first)| first)
    }

    /// Where a spilled operand was on entry to the current loop, if it is a resident of that.
    fn resident_place(&self, class: Class, slot: Operands) -> Option<usize> {
        let (value, current) = (self.function[slot].first()?.vreg()?, self.state.loops.last()?);
        let web = self.ranges.web(value);
        let is_resident = web.first_def <= current.start && self.ranges.web_end(value) >= current.end;
        let is_spilled = self.state.allocations.of(value).is_stored() && self.source_register(value).is_none();
        let first = web.reg.map(index_of).filter(|&first| self.may_start_at(class, first, slot.len as usize));
        first.filter(|_| is_resident && is_spilled && !self.is_visitor(value))
    }

    /// A run in which a copy of a member of a slot is in place: from earlier code, or for another slot.
    fn run_with_copy(&self, class: Class, slot: Operands, allowed: RegSet) -> Option<usize> {
        let (file, members) = (self.file(class), &self.function[slot]);
        // A repeated slot must repeat its registers, which then count once on the constant bus.
        file.read.iter().chain(file.copies.iter()).find_map(|index| {
            let first =
                index.checked_sub(members.iter().position(|member| member.vreg() == Some(file.owner(index)))?)?;
            (self.is_aligned(class, first, members.len()) && allowed.contains_run(first, members.len()))
                .then_some(first)
        })
    }

    /// A free run if there is one, and otherwise the one whose owners are fewest and needed last.
    pub(super) fn easiest_to_clear(&mut self, class: Class, len: usize, allowed: RegSet) -> Option<usize> {
        let free = allowed - self.file(class).taken - self.state.sources[class as usize];
        let fit = (self.file(class).tile > 1).then(|| self.best_fit(class, len, self.now + 8, free)).flatten();
        if let Some(first) = fit.or_else(|| free.find_run(len, self.alignment(class, len), |_| true)) {
            return Some(first);
        }
        let (has_room, best_alignment) = (self.has_room(class, len), self.best_alignment(class, len));
        // The cost of clearing all allowed registers below each, and the start of the current stretch of them.
        let (mut totals, mut total) = ([0; FILE_SIZE], 0);
        let (mut start, mut next, mut best) = (0, 0, (u64::MAX, None));
        allowed.for_each(|index| {
            if index != next {
                start = index;
            }
            next = index + 1;
            totals[index % FILE_SIZE] = total;
            let file = self.file(class);
            if file.taken.contains(index) {
                total += u64::from(self.eviction_cost(class, file.owner(index), has_room));
            } else if file.tile > 1 && file.is_reserved(index, self.now, u32::MAX) {
                total += u64::from(MOVE_COST);
            }
            if let Some(first) = next.checked_sub(len).filter(|&first| first >= start)
                && self.is_aligned(class, first, len)
            {
                let breakage = if first & (best_alignment - 1) == 0 { 0 } else { len as u64 * u64::from(MOVE_COST) };
                let cost = total - totals[first % FILE_SIZE] + breakage;
                if cost < best.0 {
                    best = (cost, Some(first));
                }
            }
        });
        best.1
    }

    #[inline(always)]
    fn eviction_cost(&mut self, class: Class, value: VReg, has_room: bool) -> u32 {
        if self.file(class).tile > 1 {
            return self.tiled_eviction_cost(value, has_room);
        }
        2 * MOVE_COST - self.distance_to_use(value).min(MOVE_COST / 2)
    }

    fn has_room(&self, class: Class, len: usize) -> bool {
        (self.file(class).usable - self.file(class).taken).len() >= len
    }

    /// `None` if another slot of the instruction needs one of the registers for something else.
    fn run_cost(&mut self, class: Class, slot: Operands, purpose: Purpose, first: usize) -> Option<u64> {
        let (mut total, has_room) = (0, self.has_room(class, slot.len as usize));
        for (at, index) in slot.range().zip(first..) {
            let member = self.function.operands[at].vreg().filter(|_| purpose != Purpose::Write);
            if member.is_none() && purpose == Purpose::Read {
                continue;
            }
            let file = self.file(class);
            let (owner, is_taken) = (file.owner(index), file.taken.contains(index));
            let is_there = member.is_some_and(|value| {
                file.has_copy(index, value) || owner == value && is_taken || self.source_register(value) == Some(index)
            });
            if purpose != Purpose::Write && file.read.contains(index) && member != Some(owner) {
                return None;
            }
            let mut cost = 0;
            if !is_there {
                cost += if member.is_some() { MOVE_COST } else { 0 };
                cost += if self.state.sources[class as usize].contains(index) { MOVE_COST / 2 } else { 0 };
                cost += u32::from(file.is_reserved(index, self.now, self.now + 8));
            }
            if is_taken && !(is_there && purpose == Purpose::Read) {
                cost += self.eviction_cost(class, owner, has_room);
            }
            total += u64::from(cost);
        }
        Some(total)
    }
}
