//! Finds the slots that can be promoted, and cuts them into pieces that every access covers whole.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};

use super::chains::{Chain, Chains};
use super::indexed::{MAX_SELECTS, MAX_SELECTS_PER_ACCESS, possible_offsets};
use wavelift_ir::cfg::Cfg;
use wavelift_ir::{Access, AddressSpace, Block, Body, Op, Slot, Type, Value, Width};

/// Some bytes of a slot that become one variable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Piece(u32);
entity_impl!(Piece);

pub(super) struct PieceData {
    pub start: u32,
    size: u32,
    /// Void if nothing reaches the piece.
    pub ty: Type,
    /// Whether `ty` is that of an access of just this piece.
    is_typed: bool,
    /// The blocks that store to it.
    pub stores: Chain,
    /// Whether some block loads it before storing to it.
    pub is_live_in: bool,
    /// A block with a store that dominates every other access.
    pub scope: PackedOption<Block>,
}

#[derive(Clone, Copy, Default)]
struct Address {
    slot: PackedOption<Slot>,
    offset: u32,
    /// The offset is known only at run time.
    is_indexed: bool,
}

#[derive(Clone, Copy, Default)]
struct SlotState {
    is_used: bool,
    /// It stays in memory.
    escapes: bool,
    /// The selects that it would take to do without its accesses at run-time offsets.
    selects: u32,
    /// The bytes of the latest access.
    last_range: (u32, u32),
    first_piece: u32,
    end_piece: u32,
}

#[derive(Clone, Copy)]
struct SlotAccess {
    slot: Slot,
    start: u32,
    ty: Type,
    is_store: bool,
    block: Block,
}

#[derive(Default)]
pub(super) struct Pieces {
    pub pieces: PrimaryMap<Piece, PieceData>,
    pub store_lists: Chains,
    /// Whether the address of a slot was stored in a slot.
    pub address_was_stored: bool,
    /// Whether a slot that is used stays in memory.
    pub some_stay: bool,
    /// Accesses at run-time offsets, to small slots that nothing else keeps in memory.
    pub indexed: Vec<(Value, Slot)>,
    addresses: SecondaryMap<Value, Address>,
    slots: SecondaryMap<Slot, SlotState>,
    /// In preorder of the dominator tree.
    accesses: Vec<SlotAccess>,
    cuts: Vec<(Slot, u32)>,
}

impl Pieces {
    /// Returns whether any slot can be promoted.
    pub fn find(&mut self, body: &Body, cfg: &Cfg) -> bool {
        self.addresses.clear();
        self.addresses.resize(body.insts.len());
        self.slots.clear();
        self.slots.resize(body.slots.len());
        self.accesses.clear();
        self.cuts.clear();
        self.indexed.clear();
        self.address_was_stored = false;
        for &block in cfg.preorder() {
            body.insts(block).iter().for_each(|&value| self.visit(body, value));
            self.escape(body.exit_args(block));
            body[block].edges.iter().for_each(|edge| self.escape(body.list(edge.args)));
        }
        self.indexed.retain(|&(_, slot)| !self.slots[slot].escapes && self.slots[slot].selects <= MAX_SELECTS);
        self.slots.values_mut().for_each(|state| state.escapes |= state.selects > 0);
        self.cut();
        self.describe(cfg);
        self.some_stay = self.slots.values().any(|state| state.escapes);
        self.slots.values().any(|state| state.is_used && !state.escapes)
    }

    /// The slot and the block of each access at a known offset.
    pub fn direct_accesses(&self) -> impl Iterator<Item = (Slot, Block)> {
        self.accesses.iter().map(|access| (access.slot, access.block))
    }

    /// The slot and offset that a value points to, if that slot is promoted.
    pub fn promoted_address(&self, value: Value) -> Option<(Slot, u32)> {
        let Address { slot, offset, .. } = self.addresses[value];
        slot.expand().filter(|&slot| !self.slots[slot].escapes).map(|slot| (slot, offset))
    }

    /// A slot's only piece, if it has this type.
    pub fn whole(&self, slot: Slot, ty: Type) -> Option<Piece> {
        let SlotState { first_piece, end_piece, .. } = self.slots[slot];
        Some(Piece(first_piece)).filter(|&piece| end_piece == first_piece + 1 && self.pieces[piece].ty == ty)
    }

    /// The pieces that make up an access.
    pub fn within(&self, slot: Slot, start: u32, size: u32) -> impl Iterator<Item = Piece> + use<> {
        let SlotState { first_piece, end_piece, .. } = self.slots[slot];
        let pieces = &self.pieces.as_values_slice()[first_piece as usize..end_piece as usize];
        let place = |offset| first_piece as usize + pieces.partition_point(|piece| piece.start < offset);
        let places = if pieces.len() == 1 {
            first_piece as usize..end_piece as usize
        } else {
            place(start)..place(start + size)
        };
        places.map(Piece::new)
    }

    fn visit(&mut self, body: &Body, value: Value) {
        let ty = body.ty(value);
        match body.view(value) {
            (Op::SlotAddr(slot), _) => {
                self.addresses[value] = Address { slot: slot.into(), ..Address::default() };
                self.slots[slot].is_used = true;
            }
            (Op::PtrAdd, &[base, bytes]) => {
                let base = self.addresses[base];
                self.addresses[value] = match body.as_const(bytes) {
                    Some(bytes) => Address { offset: base.offset.wrapping_add(bytes as u32), ..base },
                    None => Address { is_indexed: true, ..base },
                };
            }
            (Op::SpaceCast, &[pointer]) if matches!(ty.space(), Some(AddressSpace::Flat | AddressSpace::Private)) => {
                self.addresses[value] = self.addresses[pointer];
            }
            (Op::Bitcast, &[pointer]) if body.ty(pointer) == ty => self.addresses[value] = self.addresses[pointer],
            (Op::Load(access), &[pointer]) => self.access(body, value, pointer, access, ty),
            (Op::Store(access), &[pointer, stored]) => {
                self.access(body, value, pointer, access, body.ty(stored));
                self.address_was_stored |=
                    self.addresses[stored].slot.is_some() && self.addresses[pointer].slot.is_some();
                self.escape(&[stored]);
            }
            (_, args) => self.escape(args),
        }
    }

    fn escape(&mut self, values: &[Value]) {
        for &value in values {
            if let Some(slot) = self.addresses[value].slot.expand() {
                self.slots[slot].escapes = true;
            }
        }
    }

    fn access(&mut self, body: &Body, value: Value, pointer: Value, access: Access, ty: Type) {
        let Address { slot, offset: start, is_indexed } = self.addresses[pointer];
        let Some(slot) = slot.expand() else { return };
        let (state, data) = (&mut self.slots[slot], body.slots[slot]);
        let end = if is_indexed { ty.bytes() } else { start.saturating_add(ty.bytes()) };
        let has_whole_bytes = !ty.is_vector() || ty.lane_bits().is_multiple_of(8);
        state.escapes |= !(access.is_plain() && access.width == Width::Whole && has_whole_bytes) || end > data.size;
        if is_indexed && !state.escapes {
            let selects = possible_offsets(data, access, ty).len().saturating_mul(ty.dwords() as usize);
            state.escapes = selects > MAX_SELECTS_PER_ACCESS;
            state.selects = state.selects.saturating_add(selects as u32);
            self.indexed.push((value, slot));
        } else if !state.escapes {
            let (is_store, block) = (body.ty(value) == Type::VOID, body[value].block.unwrap());
            self.accesses.push(SlotAccess { slot, start, ty, is_store, block });
            if std::mem::replace(&mut state.last_range, (start, end)) != (start, end) {
                self.cuts.extend([(slot, start), (slot, end)]);
            }
        }
    }

    fn cut(&mut self) {
        self.cuts.retain(|&(slot, _)| !self.slots[slot].escapes);
        tiny_sort::unstable::sort(&mut self.cuts[..]);
        self.cuts.dedup();
        self.pieces.clear();
        self.store_lists.clear();
        for cuts in self.cuts.chunk_by(|a, b| a.0 == b.0) {
            let state = &mut self.slots[cuts[0].0];
            state.first_piece = self.pieces.len() as u32;
            for &[(_, start), (_, end)] in cuts.array_windows() {
                self.pieces.push(PieceData {
                    start,
                    size: end - start,
                    ty: Type::VOID,
                    is_typed: false,
                    stores: Chain::default(),
                    is_live_in: false,
                    scope: None.into(),
                });
            }
            state.end_piece = self.pieces.len() as u32;
        }
    }

    /// Gives each piece its type, and notes where it is stored and loaded.
    fn describe(&mut self, cfg: &Cfg) {
        for &SlotAccess { slot, start, ty, is_store, block } in &self.accesses {
            for piece in self.within(slot, start, ty.bytes()) {
                let data = &mut self.pieces[piece];
                if data.ty == Type::VOID {
                    data.scope = is_store.then_some(block).into();
                    data.ty = type_of_size(data.size).unwrap_or(Type::VOID);
                } else if data.scope.expand().is_some_and(|scope| !cfg.dominates(scope, block)) {
                    data.scope = None.into();
                }
                if data.size == ty.bytes() && (!data.is_typed || ty != data.ty && is_better_type(ty, data.ty)) {
                    (data.ty, data.is_typed) = (ty, true);
                }
                self.slots[slot].escapes |= data.ty == Type::VOID;
                if !self.store_lists.ends_with(data.stores, block) {
                    if is_store {
                        self.store_lists.push(&mut data.stores, block);
                    } else {
                        data.is_live_in = true;
                    }
                }
            }
        }
        for state in self.slots.values().filter(|state| state.escapes) {
            (state.first_piece..state.end_piece).for_each(|piece| self.pieces[Piece(piece)].is_live_in = false);
        }
    }
}

/// Copies of memory move integers, so any other type says more about what a piece holds. No bit may be lost.
fn is_better_type(new: Type, old: Type) -> bool {
    let rank = |ty: Type| (ty.bits(), !ty.is_int(), !ty.is_vector());
    rank(new) > rank(old)
}

/// A type for a piece that is only ever a part of an access.
fn type_of_size(size: u32) -> Option<Type> {
    if size <= 8 {
        return Some(Type::int(size as u8 * 8));
    }
    let fits = |lane: &u32| size.is_multiple_of(*lane) && size / lane <= u32::from(Type::MAX_LANES);
    [4, 8, 2, 1].into_iter().find(fits).map(|lane| Type::int(lane as u8 * 8).by((size / lane) as u8))
}
