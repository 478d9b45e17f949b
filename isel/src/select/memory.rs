//! Loads and stores.

use wavelift_ir::{Access, AddressSpace, Error, Hints, LocalLoad, Op, Ordering, Scope, Value, Width};
use wavelift_mc::op::*;
use wavelift_mc::target::Transfer;
use wavelift_mc::{CachePolicy, ModifierFlags, Reg};
use wavelift_mir::{self as mir, Class, Drain, InstFlags};

use super::address::{Address, Policy, Unit};
use super::{MachineValue, Part, Selection, are_scalar};
use crate::memory_opcodes::{HIGH_HALF_STORES, LDS_LOADS, LOADS, SCALAR_LOADS, STORES, transposing_load};

impl Selection<'_> {
    pub(super) fn transfer(&mut self, value: Value) -> Result<(), Error> {
        match self.body.view(value) {
            (Op::Load(access), &[pointer]) => self.load(value, access, pointer),
            (Op::Store(access), &[pointer, data]) => {
                self.before_access(access, pointer, Transfer::Store);
                let (at, policy) = (self.address(pointer, 0), self.policy(access, pointer, Transfer::Store));
                self.store_to(at, access.width, data, policy);
                self.after_access(access, pointer, Transfer::Store);
            }
            (Op::BufferLoad(access), _) => {
                let dwords = self.body.ty(value).dwords() as usize;
                let (at, parts) = (self.buffer_address(value, access), self.new_parts(Class::Vector, dwords));
                self.load_from(at, access.width, &parts, self.buffer_policy(access, Transfer::Load));
                self.define_tuple(value, &parts);
            }
            (Op::BufferStore(access), &[.., data]) => {
                let at = self.buffer_address(value, access);
                self.protect_scalar_loads();
                self.store_to(at, access.width, data, self.buffer_policy(access, Transfer::Store));
            }
            (Op::LoadToLocal(load), &[source, .., destination]) => self.load_to_lds(value, load, source, destination),
            (Op::LoadTransposed(bits), &[pointer]) => {
                let (space, dwords) = (self.body.ty(pointer).space(), self.body.ty(value).dwords());
                let opcode =
                    transposing_load(self.target, space, bits, dwords).ok_or_else(|| self.unsupported(value))?;
                let (at, parts) = (self.address(pointer, 0), self.new_parts(Class::Vector, dwords as usize));
                self.access(opcode, at, &parts, [&[], &[]], Policy::default());
                self.define_tuple(value, &parts);
            }
            _ => return Err(self.unsupported(value)),
        }
        Ok(())
    }

    /// M0 holds the destination. The instruction adds its immediate offset to both addresses.
    fn load_to_lds(&mut self, value: Value, load: LocalLoad, source: Value, destination: Value) {
        let (base, offset) = self.short_base(destination, 0xffff, false);
        let at = if self.body.ty(source).is_vector() {
            self.buffer_address_within(value, load.source, offset.min(*self.target.buffer_offsets().end()))
        } else {
            self.global_segment_address(source, 0, 0..=offset.min(*self.target.global_offsets().end()))
        };
        let (base, m0) = (self.first_lane(base), MachineValue::physical(Reg::M0, 1));
        match (base.as_const(), (offset - at.offset) as u32) {
            (Some(base), rest) => self.salu_to(S_MOV_B32, m0, &[MachineValue::imm(rest.wrapping_add(base as u32))]),
            (None, 0)
                if offset == 0
                    && let (Op::PtrAdd, &[a, b]) = self.foldable(destination)
                    && are_scalar(&[self.get(a), self.get(b)]) =>
            {
                self.salu_to(S_ADD_I32, m0, &[self.get(a), self.get(b)]);
            }
            (None, 0) => self.salu_to(S_MOV_B32, m0, &[base]),
            (None, rest) => self.salu_to(S_ADD_I32, m0, &[base, MachineValue::imm(rest)]),
        }
        let flags = InstFlags::ORDERED | if load.is_async { InstFlags::ASYNC } else { InstFlags::TO_LDS };
        self.last().flags = flags;
        let mut policy = self.buffer_policy(load.source, Transfer::Load);
        policy.flags |= flags;
        let &(_, buffer, global, named) = LDS_LOADS.iter().find(|row| row.0 == load.bytes).expect("a verified size");
        let is_named = at.unit == Unit::Global && self.target.has(named);
        let opcode = if at.unit != Unit::Global {
            buffer
        } else if is_named {
            named
        } else {
            global
        };
        self.access(opcode, at, &[], [&[], &[]], policy);
        self.last().mods.flags.set(ModifierFlags::LDS, !is_named);
    }

    fn load(&mut self, value: Value, access: Access, pointer: Value) {
        if matches!(access.width, Width::U16 | Width::S16) {
            self.fresh_loads.push(value);
        }
        let dwords = self.body.ty(value).dwords() as usize;
        let mut policy = self.policy(access, pointer, Transfer::Load);
        let is_invariant = self.analyses.usage.is_invariant(value, access) && access.is_plain();
        policy.flags.set(InstFlags::INVARIANT, is_invariant);
        if self.analyses.usage.may_load_as_scalar(value) && self.is_scalar_pointer(pointer) {
            if !is_invariant {
                (self.has_racing_scalar_load, self.drained_block) = (true, None);
            }
            let (parts, mut done) = (self.new_parts(Class::Scalar, dwords), 0);
            while done < dwords {
                let count = 1 << (dwords - done).min(self.widest_scalar_load() as usize).ilog2();
                let at = self.scalar_address(pointer, 4 * done as i64);
                self.scalar_load(&parts[done..done + count], at, 1 << access.align_log2, policy);
                done += count;
            }
            return self.define_tuple(value, &parts);
        }
        self.before_access(access, pointer, Transfer::Load);
        let parts = self.new_parts(Class::Vector, dwords);
        for (extra, piece) in (0..).step_by(16).zip(parts.chunks(4)) {
            let at = self.address(pointer, extra);
            self.load_from(at, access.width, piece, policy);
        }
        self.after_access(access, pointer, Transfer::Load);
        self.define_tuple(value, &parts);
    }

    /// `(load << 16) | low` as one load into the high half of `low`, if the 16-bit private load has only just run.
    pub(super) fn load_high_half(&mut self, shifted: Value, low: Value) -> Option<MachineValue> {
        let (Op::Shl, &[load, amount]) = self.foldable(shifted) else { return None };
        let (Op::Load(access), &[pointer]) = self.foldable(load) else { return None };
        let fits = matches!(access.width, Width::U16 | Width::S16)
            && access.is_plain()
            && self.body.ty(pointer).space() == Some(AddressSpace::Private)
            && self.body.as_const(amount) == Some(16)
            && self.unsigned_bits(low) <= 16
            && self.fresh_loads.iter().rev().take(8).any(|&fresh| fresh == load)
            && self.target.has(SCRATCH_LOAD_SHORT_D16_HI)
            && !self.target.sramecc().may_be_on();
        fits.then(|| {
            let (at, low, result) =
                (self.address(pointer, 0), self.in_vgprs(self.get(low)), self.new_val(Class::Vector, 1));
            self.access(
                SCRATCH_LOAD_SHORT_D16_HI,
                at,
                &[result.part()],
                [&[low.part()], &[]],
                self.policy(access, pointer, Transfer::Load),
            );
            self.last().position = self.body[load].position.0;
            result
        })
    }

    /// In dwords. The result must fit on one side of the address, wherever that is, so a small budget limits it.
    pub(super) fn widest_scalar_load(&self) -> u32 {
        (self.input.sgpr_budget / 2).saturating_sub(4).clamp(2, 16)
    }

    /// Loads a power of two of dwords from an address that is a multiple of `align` bytes.
    pub(super) fn scalar_load(
        &mut self,
        dst: &[Part],
        at: (MachineValue, MachineValue, i32),
        align: u32,
        mut policy: Policy,
    ) {
        let (base, index, offset) = at;
        // A load that straddles two pages can fault after it has written a part, and XNACK then replays it.
        let may_straddle = dst.len() > 1 && align < 4 * dst.len() as u32;
        policy.flags.set(InstFlags::EARLY_CLOBBER, may_straddle && self.target.xnack().may_be_on());
        let opcode = SCALAR_LOADS[dst.len().ilog2() as usize];
        let states_zero = offset == 0 && !index.is_empty() && self.target.has_two_scalar_index_forms();
        let inst = self.push_with(mir::Op::Real(opcode), |this| {
            let loaded = this.slot(dst);
            [loaded, loaded, loaded, this.slot(base), this.slot(index), this.slot(MachineValue::NONE)]
        });
        (inst.mods.imm, inst.flags, inst.object) = (offset, policy.flags, policy.object);
        inst.mods.flags.set(ModifierFlags::ZERO_OFFSET, states_zero);
    }

    fn load_from(&mut self, at: Address, width: Width, dst: &[Part], policy: Policy) {
        let row = match width {
            Width::U8 => 0,
            Width::S8 => 1,
            Width::U16 => 2,
            Width::S16 => 3,
            Width::Whole => 3 + dst.len(),
        };
        self.access(at.unit.pick(LOADS[row]), at, dst, [&[], &[]], policy);
    }

    fn store_to(&mut self, at: Address, width: Width, data: Value, policy: Policy) {
        let (data, opcodes) = match width {
            Width::U8 | Width::S8 => (data, STORES[0]),
            Width::U16 | Width::S16 => match self.half_of(data) {
                (word, false) => (word, STORES[1]),
                (word, true) if self.target.has(DS_WRITE_B16_D16_HI) => (word, HIGH_HALF_STORES),
                _ => (data, STORES[1]),
            },
            Width::Whole => (data, STORES[1 + self.body.ty(data).dwords() as usize]),
        };
        let mut data = self.parts(data);
        self.data_to_vgprs(&mut data);
        self.access(at.unit.pick(opcodes), at, &[], [&data, &[]], policy);
    }

    pub(super) fn policy(&self, access: Access, pointer: Value, transfer: Transfer) -> Policy {
        let cache = match self.body.ty(pointer).space() {
            Some(AddressSpace::Local) => CachePolicy::empty(),
            _ if access.ordering != Ordering::NotAtomic || matches!(transfer, Transfer::Atomic { .. }) => {
                self.target.atomic_policy(transfer, self.coherence(access.scope))
            }
            _ => self.hinted_policy(access.hints, transfer),
        };
        let flags = if access.is_plain() { InstFlags::empty() } else { InstFlags::ORDERED };
        Policy { cache, flags, object: self.analyses.usage.object(pointer) }
    }

    pub(super) fn buffer_policy(&self, access: wavelift_ir::BufferAccess, transfer: Transfer) -> Policy {
        let given = CachePolicy::from_bits_truncate(access.cache_policy) & self.target.buffer_policy_bits(transfer);
        let implied = if access.scope != Scope::WorkItem || matches!(transfer, Transfer::Atomic { .. }) {
            self.target.atomic_policy(transfer, self.coherence(access.scope))
        } else {
            self.hinted_policy(access.hints, transfer)
        };
        let flags = if access.is_plain() { InstFlags::empty() } else { InstFlags::ORDERED };
        Policy { cache: given | implied, flags, object: 0 }
    }

    fn hinted_policy(&self, hints: Hints, transfer: Transfer) -> CachePolicy {
        match () {
            _ if hints.contains(Hints::VOLATILE) => self.target.volatile_policy(transfer),
            _ if hints.contains(Hints::NONTEMPORAL) => self.target.nontemporal_policy(transfer),
            _ => CachePolicy::empty(),
        }
    }

    /// Nothing else keeps a store behind a scalar load of the same memory.
    pub(super) fn protect_scalar_loads(&mut self) {
        if self.has_racing_scalar_load && self.drained_block.replace(self.current) != Some(self.current) {
            self.drain(Drain::SCALAR_LOADS);
        }
    }
}
