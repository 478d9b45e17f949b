//! Merges the loads, and the stores, of a block that reach neighbouring dwords into wider ones. Legal IR stays legal.
//!
//! Accesses through one base gather in a group for as long as nothing that they would have to pass may touch their
//! memory. A merged load takes the place of its first part, and a merged store that of its last.

use smallvec::SmallVec;
use wavelift_ir::passes::{Extent, Memory, Objects};
use wavelift_ir::{Access, AddressSpace, Block, Body, Flags, Inst, Op, Type, Value, Width};
use wavelift_mc::Target;
use wavelift_mc::target::{AccessLimits, Memory as Path};

use crate::legalize::Legal;

/// The most groups that are open at once, and the most accesses in one.
const MAX_OPEN: usize = 12;
const MAX_MEMBERS: u32 = 64;

#[derive(Clone, Copy)]
struct Member {
    group: u32,
    extent: Extent,
    value: Value,
    /// In its block.
    place: u32,
}

#[derive(Clone, Copy)]
struct Group {
    number: u32,
    /// Any member's, without its alignment.
    op: Op,
    objects: Objects,
    members: u32,
    /// For stores, the span of the members. For loads, the span of what has been stored through their base since the
    /// first. Either may be empty.
    written: Extent,
}

/// The pass, and the memory that it reuses.
#[derive(Default)]
pub struct Merger {
    /// The block's instructions that are not pure, with their places.
    accesses: Vec<(u32, Value, Option<Extent>)>,
    open: Vec<Group>,
    members: Vec<Member>,
    /// New instructions, each with the place that it goes before.
    added: Vec<(u32, Value)>,
    /// The places of the stores that were merged.
    removed: Vec<u32>,
    insts: Vec<Value>,
}

impl Merger {
    /// Takes a tidy body. Returns whether it changed, in which case it has dead values and its uses need counting.
    pub fn run(&mut self, legal: &mut Legal, memory: &Memory, target: Target) -> bool {
        let mut changed = false;
        for &block in memory.cfg.order() {
            if !(self.find_accesses(&legal.body, memory, block) && self.form_groups(&legal.body, memory)) {
                continue;
            }
            let mut members = std::mem::take(&mut self.members);
            members.sort_unstable_by_key(|member| (member.group, member.extent.start, member.place));
            for run in members.chunk_by(|a, b| a.group == b.group && a.extent.end == b.extent.start) {
                self.merge_run(legal, run, target);
            }
            self.members = members;
            if !self.added.is_empty() {
                self.rebuild(&mut legal.body, block);
                changed = true;
            }
        }
        changed
    }

    /// Returns whether any has an offset, without which no two are neighbours.
    fn find_accesses(&mut self, body: &Body, memory: &Memory, block: Block) -> bool {
        self.accesses.clear();
        let mut any = false;
        for (place, &value) in (0..).zip(body.insts(block)) {
            let extent = match body[value].op {
                // The selector merges these.
                Op::Load(_) if memory.is_always_readable(body, body.args(value)[0]) => continue,
                Op::Load(_) | Op::Store(_) => Extent::of(body, value),
                op if op.is_pure() => continue,
                _ => None,
            };
            any |= extent.is_some_and(|extent| extent.start != 0);
            self.accesses.push((place, value, extent));
        }
        any
    }

    /// Returns whether any group has several members.
    fn form_groups(&mut self, body: &Body, memory: &Memory) -> bool {
        self.open.clear();
        self.members.clear();
        let mut any = false;
        for number in 0..self.accesses.len() {
            let (place, value, extent) = self.accesses[number];
            let (read, written) = (memory.read(body, value), memory.written(body, value));
            self.close_groups(extent, read, written);
            let (Some(extent), Some(op)) = (extent, mergeable(body[value].op)) else { continue };
            let is_store = matches!(op, Op::Store(_));
            let found = self.open.iter().position(|group| group.op == op && group.written.base == extent.base);
            let mut group = match found.map(|found| self.open.remove(found)) {
                Some(group) if group.members < MAX_MEMBERS && (is_store || group.written.is_apart_from(extent)) => {
                    group
                }
                _ => Group {
                    number: place,
                    op,
                    objects: if is_store { written } else { read },
                    members: 0,
                    written: Extent { start: i64::MAX, end: i64::MIN, ..extent },
                },
            };
            if is_store {
                group.written = span(group.written, extent);
            }
            group.members += 1;
            any |= group.members > 1;
            if self.open.len() == MAX_OPEN {
                self.open.remove(0);
            }
            self.open.push(group);
            self.members.push(Member { group: group.number, extent, value, place });
        }
        any
    }

    /// Closes the groups whose members could not pass an instruction.
    fn close_groups(&mut self, extent: Option<Extent>, read: Objects, written: Objects) {
        self.open.retain_mut(|group| {
            let holds_stores = matches!(group.op, Op::Store(_));
            if !(written.overlaps(group.objects) || (holds_stores && read.overlaps(group.objects))) {
                return true;
            }
            let Some(extent) = extent.filter(|extent| extent.base == group.written.base) else { return false };
            if !holds_stores {
                group.written = span(group.written, extent);
                return true;
            }
            let recent = self.members.iter().rev().take(4 * MAX_MEMBERS as usize);
            let apart = recent.filter(|member| member.group == group.number && member.extent.is_apart_from(extent));
            group.written.is_apart_from(extent) || apart.count() == group.members as usize
        });
    }

    /// Cuts accesses that follow one another in memory into the widest pieces that the target has.
    fn merge_run(&mut self, legal: &mut Legal, mut run: &[Member], target: Target) {
        while let [first, .., last] = run {
            let Some(limits) = limits(legal.body.ty(first.extent.base), target) else { return };
            let align = alignment(&legal.body, run);
            let mut bytes = (last.extent.end - first.extent.start) as u32;
            let count = loop {
                bytes = limits.widest(bytes, align);
                match run.iter().position(|member| member.extent.end - first.extent.start >= bytes.into()) {
                    Some(last) if last > 0 && run[last].extent.end - first.extent.start > bytes.into() => bytes -= 1,
                    last => break last.unwrap_or(0) + 1,
                }
            };
            let (piece, rest) = run.split_at(count);
            if count > 1 {
                let ty = Type::I32.by((bytes / 4) as u8);
                match legal.body[first.value].op {
                    Op::Load(access) => self.merge_loads(legal, piece, aligned(access, align), ty),
                    Op::Store(access) => self.merge_stores(&mut legal.body, piece, aligned(access, align), ty),
                    _ => unreachable!("only loads and stores join groups"),
                }
            }
            run = rest;
        }
    }

    fn merge_loads(&mut self, legal: &mut Legal, loads: &[Member], access: Access, ty: Type) {
        let body = &mut legal.body;
        let place = loads.iter().map(|load| load.place).min().unwrap_or_default();
        body.position = body[loads[0].value].position;
        let mut pointer = body.args(loads[0].value)[0];
        if pointer != loads[0].extent.base && place != loads[0].place {
            // The offset may be added only further down.
            let (Inst { op, ty, flags, .. }, args) = (body[pointer], [0, 1].map(|arg| body.args(pointer)[arg]));
            let known = legal.known[pointer];
            pointer = self.add(body, place, op, ty, &args);
            (body[pointer].flags, legal.known[pointer]) = (flags, known);
        }
        let wide = self.add(body, place, Op::Load(access), ty, &[pointer]);
        for &Member { value, extent, place, .. } in loads {
            let first = (extent.start - loads[0].extent.start) as u64 / 4;
            let ty = body.ty(value);
            let lanes = (first..).take(ty.dwords() as usize).map(|lane| body.constant(Type::I32, lane));
            let lanes: SmallVec<[Value; 16]> = lanes.collect();
            let (op, args): (Op, SmallVec<[Value; 16]>) = if ty == Type::I32 {
                (Op::Extract, [wide, lanes[0]][..].into())
            } else {
                let dwords: SmallVec<[Value; 16]> =
                    lanes.iter().map(|&lane| self.add(body, place, Op::Extract, Type::I32, &[wide, lane])).collect();
                match ty.dwords() {
                    _ if ty.is_vector() => (Op::Vector, dwords),
                    1 => (Op::Bitcast, dwords),
                    _ => (Op::Bitcast, [self.add(body, place, Op::Vector, Type::I32.by(2), &dwords)][..].into()),
                }
            };
            body[value] = Inst { op, args: body.new_list(&args), ..body[value] };
        }
    }

    fn merge_stores(&mut self, body: &mut Body, stores: &[Member], access: Access, ty: Type) {
        let place = stores.iter().map(|store| store.place).max().unwrap_or_default();
        body.position = body[stores[0].value].position;
        let mut dwords = SmallVec::<[Value; 4]>::new();
        for store in stores {
            let mut stored = body.args(store.value)[1];
            if let (Op::Bitcast, &[bits]) = body.view(stored) {
                stored = bits;
            }
            let bits = Type::I32.by(body.ty(stored).dwords() as u8);
            if body.ty(stored) != bits {
                stored = self.add(body, place, Op::Bitcast, bits, &[stored]);
            }
            match body.view(stored) {
                _ if !bits.is_vector() => dwords.push(stored),
                (Op::Vector, lanes) => dwords.extend_from_slice(lanes),
                _ => {
                    for lane in 0..bits.lanes {
                        let lane = body.constant(Type::I32, lane.into());
                        dwords.push(self.add(body, place, Op::Extract, Type::I32, &[stored, lane]));
                    }
                }
            }
            self.removed.push(store.place);
        }
        let args = [body.args(stores[0].value)[0], self.add(body, place, Op::Vector, ty, &dwords)];
        self.add(body, place, Op::Store(access), Type::VOID, &args);
    }

    fn add(&mut self, body: &mut Body, place: u32, op: Op, ty: Type, args: &[Value]) -> Value {
        let value = body.create(op, ty, Flags::empty(), args);
        self.added.push((place, value));
        value
    }

    fn rebuild(&mut self, body: &mut Body, block: Block) {
        // Values are numbered as they are made, so each still follows its operands.
        self.added.sort_unstable();
        self.removed.sort_unstable();
        let (mut added, mut removed) = (self.added.drain(..).peekable(), self.removed.drain(..).peekable());
        self.insts.clear();
        for place in 0..body.insts(block).len() as u32 {
            while let Some((_, value)) = added.next_if(|&(before, _)| before == place) {
                body[value].block = block.into();
                self.insts.push(value);
            }
            if removed.next_if_eq(&place).is_none() {
                self.insts.push(body.insts(block)[place as usize]);
            }
        }
        body[block].insts = body.new_list(&self.insts);
        // A lane of a narrower load that is now gathered from a wide one comes straight from that.
        for &value in &self.insts {
            if let (Op::Extract, &[vector, lane]) = body.view(value)
                && let ((Op::Vector, lanes), Some(lane)) = (body.view(vector), body.as_const(lane))
                && let Some((Op::Extract, &[wide, lane])) = lanes.get(lane as usize).map(|&lane| body.view(lane))
            {
                body[value].args = body.new_list(&[wide, lane]);
            }
        }
    }
}

/// What accesses must have in common to be merged.
fn mergeable(op: Op) -> Option<Op> {
    match op {
        Op::Load(access) if access.width == Width::Whole => Some(Op::Load(aligned(access, 1))),
        Op::Store(access) if access.width == Width::Whole => Some(Op::Store(aligned(access, 1))),
        _ => None,
    }
}

fn aligned(access: Access, align: u32) -> Access {
    Access { align_log2: align.ilog2() as u8, ..access }
}

fn span(a: Extent, b: Extent) -> Extent {
    Extent { start: a.start.min(b.start), end: a.end.max(b.end), ..a }
}

/// The alignment of the first of a run, which any of its members may show.
fn alignment(body: &Body, run: &[Member]) -> u32 {
    let shown = run.iter().take(16).map(|member| match body[member.value].op {
        Op::Load(access) | Op::Store(access) => {
            u32::from(access.align_log2).min((member.extent.start - run[0].extent.start).trailing_zeros())
        }
        _ => 0,
    });
    1 << shown.max().unwrap_or(0)
}

fn limits(pointer: Type, target: Target) -> Option<AccessLimits> {
    let path = match pointer.space()? {
        AddressSpace::Global => Path::Global,
        AddressSpace::Constant => Path::Constant,
        AddressSpace::Local => Path::Local,
        // There a wider access would change the layout of private memory.
        AddressSpace::Private | AddressSpace::Flat if target.has_swizzle_elements() => return None,
        AddressSpace::Private => Path::Private,
        AddressSpace::Flat => Path::Flat,
    };
    Some(target.access_limits(path))
}
