//! Alias analysis: which memory an instruction may read or write.

use std::ops::{BitAnd, BitOrAssign};

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use wavelift_ir::cfg::{Cfg, Loop};
use wavelift_ir::eval::sign_extend;
use wavelift_ir::{AddressSpace, Block, Body, Builtin, Effects, Hints, Module, Op, Ordering, Signature, Value, Width};

/// How many instructions are followed back from a pointer to what it points into.
const MAX_STEPS: usize = 256;
/// How many of those may be choices of a `Select` or a parameter.
const MAX_SOURCES: usize = 32;

/// A set of objects in memory. Several objects may share a bit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Objects(u64);

impl Objects {
    /// The empty set.
    pub const NONE: Objects = Objects(0);
    /// All of memory.
    pub const ALL: Objects = Objects(u64::MAX);
    /// The first bit of each is for all that has no bit of its own.
    const GLOBAL: Objects = Objects(0xffff_ffff);
    const LOCAL: Objects = Objects(0xffff << 32);
    const PRIVATE: Objects = Objects(0xffff << 48);

    /// Whether the two may share an object.
    pub fn overlaps(self, other: Objects) -> bool {
        self.0 & other.0 != 0
    }

    /// A number such that sets with different ones do not overlap, or else 0.
    pub fn number(self) -> u8 {
        match () {
            _ if !self.overlaps(Objects(!Objects::LOCAL.0)) => 1,
            _ if !self.overlaps(Objects(!Objects::PRIVATE.0)) => 2,
            _ if self.0.is_power_of_two() => 3 + self.0.trailing_zeros() as u8,
            _ => 0,
        }
    }

    fn common(self) -> Objects {
        Objects(1 << self.0.trailing_zeros())
    }

    fn own(self, number: u32) -> Objects {
        Objects(self.common().0 << (1 + if self == Objects::GLOBAL { number % 31 } else { number % 15 }))
    }
}

impl BitAnd for Objects {
    type Output = Objects;

    fn bitand(self, other: Objects) -> Objects {
        Objects(self.0 & other.0)
    }
}

impl BitOrAssign for Objects {
    fn bitor_assign(&mut self, other: Objects) {
        self.0 |= other.0;
    }
}

/// The bytes that a load or a store reaches, from a pointer that is not a constant offset from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// The pointer that the offsets count from.
    pub base: Value,
    /// The offset of the first byte.
    pub start: i64,
    /// The offset after the last byte.
    pub end: i64,
    /// As in [`Access`](wavelift_ir::Access).
    pub field: Option<[u16; 2]>,
}

impl Extent {
    /// `None` for other instructions, and for volatile and atomic ones.
    #[inline]
    pub fn of(body: &Body, value: Value) -> Option<Extent> {
        let (Op::Load(access) | Op::Store(access)) = body[value].op else { return None };
        let args = body.args(value);
        let bytes = match access.width {
            _ if !access.is_plain() => return None,
            Width::Whole => body.ty(*args.get(1).unwrap_or(&value)).bytes(),
            Width::U8 | Width::S8 => 1,
            Width::U16 | Width::S16 => 2,
        };
        let (base, start) = match body.view(args[0]) {
            (Op::PtrAdd, &[base, offset]) if let Some(bits) = body.as_const(offset) => {
                // Offsets that are far apart as numbers may meet by wrapping.
                let start = sign_extend(bits, body.ty(offset).bits());
                if start.unsigned_abs() < 1 << 30 { (base, start) } else { (args[0], 0) }
            }
            _ => (args[0], 0),
        };
        Some(Extent { base, start, end: start + i64::from(bytes), field: access.field })
    }

    /// Whether the two are known to share no byte.
    pub fn is_apart_from(self, other: Extent) -> bool {
        let differ =
            |([record, field], [other_record, other]): ([u16; 2], [u16; 2])| record == other_record && field != other;
        (self.base == other.base && (self.end <= other.start || other.end <= self.start))
            || self.field.zip(other.field).is_some_and(differ)
    }
}

/// Gives the number of the function's parameter that a value is, if it is one.
pub type ParamNumber<'a> = &'a dyn Fn(&Body, Value) -> Option<usize>;

/// The [`ParamNumber`] of a body that has not been legalized. Parameters after the 64th are not looked for.
pub fn entry_param_number(body: &Body, value: Value) -> Option<usize> {
    body.params(Block::ENTRY).iter().take(64).position(|&param| param == value)
}

/// Tells objects in memory apart, in a body with canonical control flow.
pub struct AliasAnalysis<'a> {
    /// Has the variables, and the effects of the functions that are called.
    pub module: &'a Module,
    /// Of the function that the body belongs to.
    pub signature: Signature<'a>,
    /// The body's graph.
    pub cfg: &'a Cfg,
    /// Finds the parameters in the body.
    pub param_number: ParamNumber<'a>,
}

impl AliasAnalysis<'_> {
    /// What an instruction may change, or let this work-item see the changes of.
    pub fn written(&self, body: &Body, value: Value) -> Objects {
        match body[value].op {
            Op::Store(access) | Op::Atomic(_, access)
                if access.ordering == Ordering::NotAtomic || access.ordering == Ordering::Relaxed =>
            {
                self.objects(body, body.args(value)[0]).0
            }
            Op::BufferStore(_) | Op::BufferAtomic(..) => Objects::GLOBAL,
            Op::Fence(..) | Op::Barrier => Objects(!Objects::PRIVATE.0),
            Op::Call(callee) if self.module.functions[callee].effects != Effects::Any => Objects::NONE,
            Op::SetMode(_) => Objects::NONE,
            Op::Intrinsic(intrinsic) if intrinsic.row().name == "sched.group.barrier" => Objects::NONE,
            op if op.has_effect() => Objects::ALL,
            _ => Objects::NONE,
        }
    }

    /// What an instruction that writes nothing may read, less what nothing writes.
    pub fn read(&self, body: &Body, value: Value) -> Objects {
        match body[value].op {
            Op::Load(access) if !access.hints.contains(Hints::INVARIANT) => {
                match self.objects(body, body.args(value)[0]) {
                    (objects, false) => objects,
                    (_, true) => Objects::NONE,
                }
            }
            Op::BufferLoad(access) if !access.hints.contains(Hints::INVARIANT) => Objects::GLOBAL,
            Op::LoadTransposed(_) => self.objects(body, body.args(value)[0]).0,
            Op::Call(callee) if self.module.functions[callee].effects == Effects::ReadOnly => Objects::ALL,
            _ => Objects::NONE,
        }
    }

    /// Whether a pointer is to data of the dispatch, which is always there and never changes.
    pub fn is_always_readable(&self, body: &Body, pointer: Value) -> bool {
        let base = match body.view(pointer) {
            (Op::PtrAdd, &[base, offset]) if body.as_const(offset).is_some() => base,
            _ => pointer,
        };
        matches!(body[base].op, Op::Builtin(Builtin::KernargPtr | Builtin::ImplicitArgPtr | Builtin::DispatchPtr))
    }

    pub(super) fn written_in_loops(&self, body: &Body, written: &mut SecondaryMap<Loop, Objects>) {
        written.clear();
        for &block in self.cfg.order().iter().rev() {
            let Some(id) = self.cfg.loop_of(block) else { continue };
            let mut objects = written[id];
            body.insts(block).iter().for_each(|&value| objects |= self.written(body, value));
            written[id] = objects;
            if let Some(parent) = self.cfg[id].parent {
                written[parent] |= objects;
            }
        }
    }

    /// What a pointer may point into, and whether that is never written.
    pub fn objects(&self, body: &Body, mut pointer: Value) -> (Objects, bool) {
        let space = match body.ty(pointer).space() {
            Some(AddressSpace::Constant) => return (Objects::GLOBAL, true),
            Some(AddressSpace::Global) => Objects::GLOBAL,
            Some(AddressSpace::Local) => Objects::LOCAL,
            Some(AddressSpace::Private) => Objects::PRIVATE,
            Some(AddressSpace::Flat) | None => return (Objects::ALL, false),
        };
        for _ in 0..MAX_STEPS {
            match body.view(pointer) {
                (Op::PtrAdd, &[base, _]) => pointer = base,
                (Op::Kernarg(_) | Op::GlobalAddr(_) | Op::SlotAddr(_), _) => {
                    return self.object_at(body, pointer, space);
                }
                _ => return self.search(body, pointer, space),
            }
        }
        (space, false)
    }

    /// As [`AliasAnalysis::objects`], through casts, choices and parameters too.
    fn search(&self, body: &Body, mut pointer: Value, space: Objects) -> (Objects, bool) {
        // The other pointers that it may come from, of which `followed` have been.
        let (mut others, mut followed) = (SmallVec::<[Value; MAX_SOURCES]>::new(), 0);
        let (mut objects, mut is_read_only) = (Objects::NONE, true);
        for _ in 0..MAX_STEPS {
            let is_known = match body.view(pointer) {
                (op @ (Op::PtrAdd | Op::SpaceCast | Op::Bitcast), &[base, ..])
                    if !matches!(op, Op::Bitcast) || space == Objects::GLOBAL && body.ty(base).space().is_some() =>
                {
                    pointer = base;
                    continue;
                }
                (Op::Select, &[_, a, b]) => add_source(&mut others, a) && add_source(&mut others, b),
                (Op::Param, _) if body[pointer].block != Block::ENTRY.into() => {
                    self.incoming(body, pointer).is_some_and(|mut args| args.all(|arg| add_source(&mut others, arg)))
                }
                _ => {
                    let (object, is_constant) = self.object_at(body, pointer, space);
                    objects |= object;
                    is_read_only &= is_constant;
                    true
                }
            };
            match others.get(followed) {
                _ if !is_known => break,
                Some(&next) => (pointer, followed) = (next, followed + 1),
                None if objects == Objects::NONE => break,
                None => return (objects, is_read_only),
            }
        }
        (space, false)
    }

    /// As [`AliasAnalysis::objects`], for a pointer that comes from no other.
    fn object_at(&self, body: &Body, root: Value, space: Objects) -> (Objects, bool) {
        let objects = match body[root].op {
            Op::SlotAddr(slot) => space.own(slot.as_u32()),
            Op::GlobalAddr(global) if space == Objects::LOCAL && self.module.globals[global].size > 0 => {
                space.own(global.as_u32())
            }
            Op::GlobalAddr(_) => space.common(),
            _ => match (self.param_number)(body, root)
                .and_then(|number| Some((number, self.signature.host_args?.get(number)?)))
            {
                Some((number, arg)) if arg.no_alias && space == Objects::GLOBAL => {
                    return (space.own(number as u32), arg.read_only);
                }
                Some(_) => space.common(),
                None => space,
            },
        };
        (objects, false)
    }

    /// What the edges pass to a parameter, unless it is slow to find.
    fn incoming<'b>(&'b self, body: &'b Body, param: Value) -> Option<impl Iterator<Item = Value> + 'b> {
        let block = body[param].block.unwrap();
        let place = body.params(block).iter().take(MAX_STEPS).position(|&other| other == param)?;
        let preds = Some(self.cfg.preds(block)).filter(|preds| preds.len() <= MAX_SOURCES)?;
        Some(preds.iter().map(move |&pred| body.list(body.edge(pred, block).args)[place]))
    }
}

/// Returns whether there is room.
fn add_source(sources: &mut SmallVec<[Value; MAX_SOURCES]>, source: Value) -> bool {
    sources.contains(&source) || (sources.len() < MAX_SOURCES).then(|| sources.push(source)).is_some()
}
