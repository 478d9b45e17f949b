//! Loads, stores and atomics, through pointers and through buffer resources.

use smallvec::smallvec;

use super::control::Item;
use super::memory::{Bytes, Object, aperture, from_bytes, to_bytes};
use super::poison::is_poison;
use super::{Datum, Lanes, Machine};
use crate::eval::{eval, mask, sign_extend};
use crate::{Access, AddressSpace, AtomicOp, BufferAccess, Inst, LocalLoad, Op, Type, Width};

/// Where an access starts, and how many of its bytes are in range. The others read as zero and are not written.
struct Location {
    space: AddressSpace,
    address: u64,
    limit: u64,
    width: Width,
}

fn check_address(poison: &[&[u64]]) -> Result<(), String> {
    if is_poison(poison) { Err("has a poison address".into()) } else { Ok(()) }
}

impl Machine<'_> {
    /// The object that holds some bytes, and their address within its own memory.
    pub(super) fn object<'m>(
        &'m mut self,
        item: &'m mut Item,
        space: AddressSpace,
        address: u64,
        size: usize,
    ) -> Option<(&'m mut Object, u64)> {
        let is_in = |small| space == small || space == AddressSpace::Flat && address >> 32 == aperture(small);
        let (memory, address) = match () {
            _ if is_in(AddressSpace::Local) => (&mut self.local, address & mask(32)),
            _ if is_in(AddressSpace::Private) => (&mut item.private, address & mask(32)),
            _ => (&mut self.global, address),
        };
        Some((memory.find(address, size)?, address))
    }

    pub(super) fn access(
        &mut self,
        item: &mut Item,
        inst: &Inst,
        access: Access,
        types: &[Type],
        args: &[&[u64]],
        poison: &[&[u64]],
    ) -> Result<Datum, String> {
        check_address(&poison[..1])?;
        let (space, address) = (types[0].space().unwrap_or(AddressSpace::Flat), args[0][0]);
        if !address.is_multiple_of(access.align().into()) {
            return Err(format!("promises an alignment of {}, but the address is {address:#x}", access.align()));
        }
        let place = Location { space, address, limit: u64::MAX, width: access.width };
        self.transfer(item, inst, place, &types[1..], &args[1..], &poison[1..])
    }

    pub(super) fn buffer_access(
        &mut self,
        item: &mut Item,
        inst: &Inst,
        access: BufferAccess,
        types: &[Type],
        args: &[&[u64]],
        poison: &[&[u64]],
    ) -> Result<Datum, String> {
        let (resource, offset, data) = (args[0], args[1][0], 3 + usize::from(access.structured));
        check_address(&poison[..data])?;
        let (base, stride, records) =
            ((resource[1] & 0xffff) << 32 | resource[0], resource[1] >> 16 & 0x3fff, resource[2]);
        if access.structured && stride == 0 {
            return Err("is structured, but its resource has no stride".into());
        }
        let (index, limit) = match access.structured {
            true => (args[3][0], if args[3][0] < records { u64::MAX } else { 0 }),
            false => (0, records.saturating_sub(offset)),
        };
        let address = base + index * stride + offset + args[2][0];
        let place = Location { space: AddressSpace::Global, address, limit, width: access.width };
        self.transfer(item, inst, place, &types[data..], &args[data..], &poison[data..])
    }

    /// Is done at once, even if it is asynchronous.
    pub(super) fn load_to_local(
        &mut self,
        item: &mut Item,
        lane: usize,
        inst: &Inst,
        load: LocalLoad,
        args: &[&[u64]],
        poison: &[&[u64]],
    ) -> Result<Datum, String> {
        check_address(poison)?;
        let width = match load.bytes {
            1 => Width::U8,
            2 => Width::U16,
            _ => Width::Whole,
        };
        let (ty, last) = (Type::I32.by(load.bytes.div_ceil(4)), args.len() - 1);
        let read = Inst { op: Op::Load(Access::aligned(1)), ty, ..*inst };
        let data = if last == 1 {
            let place = Location { space: AddressSpace::Global, address: args[0][0], limit: u64::MAX, width };
            self.transfer(item, &read, place, &[], &[], &[])?
        } else {
            let access = BufferAccess { width, ..load.source };
            self.buffer_access(item, &read, access, &[Type::I32; 4][..last], &args[..last], &poison[..last])?
        };
        let address = args[last][0] + lane as u64 * u64::from(load.stride());
        let place = Location { space: AddressSpace::Local, address, limit: u64::MAX, width: Width::Whole };
        self.transfer(item, inst, place, &[ty], &[&data.bits], &[&data.poison])
    }

    fn transfer(
        &mut self,
        item: &mut Item,
        inst: &Inst,
        Location { space, address, limit, width }: Location,
        types: &[Type],
        data: &[&[u64]],
        data_poison: &[&[u64]],
    ) -> Result<Datum, String> {
        let (ty, id) = (width.in_memory(types.first().copied().unwrap_or(inst.ty)), item.id);
        let size = (ty.bytes() as u64).min(limit) as usize;
        let stray = |what| format!("of work-item {id:?} {what}: {size} bytes at {} address {address:#x}", space.name());
        let mut bytes: Bytes = smallvec![0; ty.bytes() as usize];
        let mut poison = bytes.clone();
        if size > 0 {
            let (object, at) =
                self.object(item, space, address, size).ok_or_else(|| stray("is outside every object"))?;
            bytes[..size].copy_from_slice(object.at(at, size));
            poison[..size].copy_from_slice(object.poison_at(at, size));
        }
        let mut old = from_bytes(ty, &bytes);
        let new = match inst.op {
            Op::Load(_) | Op::BufferLoad(_) => {
                let mut loaded = Datum { bits: old, poison: from_bytes(ty, &poison) };
                if matches!(width, Width::S8 | Width::S16) {
                    for lanes in [&mut loaded.bits, &mut loaded.poison] {
                        lanes[0] = sign_extend(lanes[0], ty.bits()) as u64 & mask(32);
                    }
                }
                return Ok(loaded);
            }
            Op::Atomic(kind, _) | Op::BufferAtomic(kind, _) => self.updated(kind, ty, &old, data).into(),
            _ => {
                old = smallvec![0];
                Datum { bits: data[0].into(), poison: data_poison[0].into() }
            }
        };
        if size > 0 {
            let object = self.object(item, space, address, size).filter(|(object, _)| object.is_writable);
            let (object, at) = object.ok_or_else(|| stray("writes to constant memory"))?;
            object.at(at, size).copy_from_slice(&to_bytes(ty, &new.bits)[..size]);
            object.poison_at(at, size).copy_from_slice(&to_bytes(ty, &new.poison)[..size]);
        }
        Ok(old.into())
    }

    fn updated(&mut self, kind: AtomicOp, ty: Type, old: &[u64], data: &[&[u64]]) -> Lanes {
        use AtomicOp::*;
        let (before, operand) = (old[0], data[0][0]);
        let op = match kind {
            Swap => return data[0].into(),
            CompareSwap => return if old == data[1] { data[0] } else { old }.into(),
            Nand => return smallvec![!(before & operand)],
            IncWrap => return smallvec![if before >= operand { 0 } else { before + 1 }],
            DecWrap => return smallvec![if before == 0 || before > operand { operand } else { before - 1 }],
            USubCond => return smallvec![before.checked_sub(operand).unwrap_or(before)],
            _ => kind.operation().expect("the others are above"),
        };
        let lane = |(&old, &operand)| {
            let new = eval(op, ty, &[ty], &[old, operand], self.mode).expect("the operation is defined everywhere");
            self.any_nan(ty, new)
        };
        old.iter().zip(data[0]).map(lane).collect()
    }
}
