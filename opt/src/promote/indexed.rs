//! Small arrays that are indexed at run time: each such access becomes one at every offset that it may have, under
//! selects. Promotion then takes the array out of memory.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::pieces::Pieces;
use super::{Gather, Promoter};
use wavelift_ir::cfg::Cfg;
use wavelift_ir::{Access, AddressSpace, Body, Flags, IntCond, Op, Slot, SlotData, Type, Value};

/// With its comparisons, this many take about as long as a load from private memory.
pub(super) const MAX_SELECTS_PER_ACCESS: usize = 32;
/// For all the accesses to a slot.
pub(super) const MAX_SELECTS: u32 = 512;
/// The bytes of the arrays that are live together, which stay in registers for long. More would cost occupancy.
const MAX_BYTES: u32 = 48 * 4;
/// Arrays up to this size are not counted: an access to one in memory would hold about as many registers.
const SMALL_BYTES: u32 = 16;

const PRIVATE: Type = Type::ptr(AddressSpace::Private);

/// Where in a slot an access that fits in it can be.
pub(super) fn possible_offsets(slot: SlotData, access: Access, ty: Type) -> impl ExactSizeIterator<Item = u32> {
    (0..slot.size - ty.bytes() + 1).step_by(access.align().min(slot.align) as usize)
}

impl Promoter {
    /// Rewrites the indexed accesses that keep slots in memory, where that pays. Returns whether it found any.
    pub fn expand_indexed(&mut self, body: &mut Body, cfg: &Cfg) -> bool {
        self.pieces.find(body, cfg);
        keep_within_budget(&mut self.pieces, body, cfg);
        self.aliases.clear();
        // They are in the order of their blocks' instructions.
        let mut accesses = self.pieces.indexed.iter().copied().peekable();
        while let Some(&(first, _)) = accesses.peek() {
            let block = body[first].block.unwrap();
            self.insts.clear();
            let mut out = Gather { body, block, insts: &mut self.insts };
            for place in 0..out.body.insts(block).len() {
                let value = out.body.insts(block)[place];
                let Some((_, slot)) = accesses.next_if(|&(access, _)| access == value) else {
                    out.insts.push(value);
                    continue;
                };
                if let Some(loaded) = expand(&mut out, value, slot) {
                    self.aliases.replace(value, loaded);
                }
            }
            body.set_insts(block, &self.insts);
        }
        self.aliases.apply(body);
        !self.pieces.indexed.is_empty()
    }
}

/// Of each group of arrays that may be live together, keeps the accesses to the smallest, which take the fewest selects.
fn keep_within_budget(pieces: &mut Pieces, body: &Body, cfg: &Cfg) {
    let counted = pieces.indexed.iter().filter(|&&(_, slot)| body.slots[slot].size > SMALL_BYTES);
    let indexed = counted.map(|&(access, slot)| (slot, body[access].block.unwrap()));
    // Where each array may be live, in the order of the blocks: between its accesses, and in the loops around them.
    let mut spans = SecondaryMap::<Slot, Option<(u32, u32)>>::new();
    indexed.clone().for_each(|(slot, _)| spans[slot] = Some((u32::MAX, 0)));
    for (slot, block) in indexed.chain(pieces.direct_accesses()) {
        let Some(&Some((start, end))) = spans.get(slot) else { continue };
        let outermost = std::iter::successors(cfg.loop_of(block), |&id| cfg[id].parent).last();
        let own =
            outermost.map_or((cfg.index(block), cfg.index(block) + 1), |id| (cfg.index(cfg[id].header), cfg[id].end));
        spans[slot] = Some((start.min(own.0), end.max(own.1)));
    }
    // Each array as the start of its span, its size and itself. The first then becomes the start of its group.
    let array = |(slot, span): (Slot, &Option<(u32, u32)>)| span.map(|(start, _)| (start, body.slots[slot].size, slot));
    let mut arrays: Vec<_> = spans.iter().filter_map(array).collect();
    tiny_sort::unstable::sort(&mut arrays[..]);
    let (mut group, mut group_end) = (0, 0);
    for (start, _, slot) in &mut arrays {
        group = if *start < group_end { group } else { *start };
        (*start, group_end) = (group, spans[*slot].map_or(group_end, |(_, end)| end.max(group_end)));
    }
    tiny_sort::unstable::sort(&mut arrays[..]);
    let mut stays = SecondaryMap::<Slot, bool>::new();
    for group in arrays.chunk_by(|a, b| a.0 == b.0) {
        let mut total = 0;
        for &(_, size, slot) in group {
            total += size;
            stays[slot] = total > MAX_BYTES;
        }
    }
    pieces.indexed.retain(|&(_, slot)| !stays[slot]);
}

/// Returns the value of a load.
fn expand(out: &mut Gather, value: Value, slot: Slot) -> Option<Value> {
    let none = Flags::empty();
    let (access, pointer, stored) = match out.body.view(value) {
        (Op::Load(access), &[pointer]) => (access, pointer, None),
        (Op::Store(access), &[pointer, stored]) => (access, pointer, Some(stored)),
        _ => unreachable!("only loads and stores are indexed"),
    };
    out.body.position = out.body[value].position;
    let ty = out.body.ty(stored.unwrap_or(value));
    let offset = offset_in_slot(out, pointer);
    let base = out.emit(Op::SlotAddr(slot), PRIVATE, none, &[]);
    let mut loaded = None;
    for possible in possible_offsets(out.body.slots[slot], access, ty) {
        let possible = out.body.constant(Type::I32, possible.into());
        let is_here = out.emit(Op::ICmp(IntCond::Eq), Type::I1, none, &[offset, possible]);
        let pointer = out.emit(Op::PtrAdd, PRIVATE, none, &[base, possible]);
        let old = out.emit(Op::Load(access), ty, none, &[pointer]);
        if let Some(stored) = stored {
            let new = out.emit(Op::Select, ty, none, &[is_here, stored, old]);
            out.emit(Op::Store(access), Type::VOID, none, &[pointer, new]);
        } else {
            loaded = Some(loaded.map_or(old, |other| out.emit(Op::Select, ty, none, &[is_here, old, other])));
        }
    }
    loaded
}

/// Sums the steps from a slot's address to a pointer.
fn offset_in_slot(out: &mut Gather, mut pointer: Value) -> Value {
    let mut steps = SmallVec::<[Value; 4]>::new();
    while let &[base, ref bytes @ ..] = out.body.args(pointer) {
        steps.extend_from_slice(bytes);
        pointer = base;
    }
    let zero = out.body.constant(Type::I32, 0);
    steps.into_iter().fold(zero, |sum, step| {
        let step = out.convert(step, Type::I32);
        out.emit(Op::Add, Type::I32, Flags::empty(), &[step, sum])
    })
}
