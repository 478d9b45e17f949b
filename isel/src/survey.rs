//! One walk that finds what a kernel needs from its surroundings, and which of its loads nothing can overwrite.

use cranelift_entity::{EntitySet, SecondaryMap};
use wavelift_ir::cfg::Cfg;
use wavelift_ir::{
    Access, AddressSpace, Body, Builtin, Global, Hints, Kernel, Op, Ordering, Scope, Slot, Spaces, Value, Width,
};

use crate::Input;
use crate::legalize::Legal;

/// Memory that an access may touch: accesses to two different known objects never overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Object(pub u8);

impl Object {
    const UNKNOWN: Object = Object(0);
    const LOCAL: Object = Object(1);
    const PRIVATE: Object = Object(2);
    /// All global memory that no `no_alias` argument reaches.
    const SHARED: Object = Object(3);
    const FIRST_ARG: usize = 4;

    /// The objects that it may be, a bit for each.
    fn set(self) -> u64 {
        if self == Object::UNKNOWN { u64::MAX } else { 1 << self.0 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Stability {
    #[default]
    Changing,
    /// No store comes before the load, but one may come after.
    SoFar,
    Constant,
}

#[derive(Default)]
pub struct Survey {
    pub local_ids: [bool; 3],
    pub group_ids: [bool; 3],
    pub dispatch_id: bool,
    pub dispatch_ptr: bool,
    pub queue_ptr: bool,
    pub kernarg_ptr: bool,
    /// The dwords of the kernel arguments that are read at a constant offset, sorted.
    pub kernarg_dwords: Vec<u32>,
    /// The kernel arguments are also read in some other way.
    pub kernargs_escape: bool,
    pub traps: bool,
    pub reaches_local: bool,
    pub reaches_flat: bool,
    /// With repeats.
    pub globals: Vec<Global>,
    pub slots: Vec<Slot>,
    /// Pointers with a constant offset whose one use is an access beside them, which can usually add it for free.
    pub left_to_access: EntitySet<Value>,
    /// The uses of constant pointers into the kernel arguments that no load or further constant accounts for.
    other_kernarg_uses: u32,
    /// What each pointer into global memory points into.
    objects: SecondaryMap<Value, Object>,
    stability: SecondaryMap<Value, Stability>,
    /// Each load of global memory, with what it reads and the objects written before it.
    loads: Vec<(Value, Object, u64)>,
    written: u64,
    read_only: u64,
    /// Another wave's stores may have been made visible.
    synchronised: bool,
}

impl Survey {
    pub fn compute(&mut self, input: Input<'_>) {
        let Input { legal, cfg, .. } = input;
        self.clear();
        let body = &legal.body;
        self.objects.resize(body.insts.len());
        self.stability.resize(body.insts.len());
        let (mut nest_end, mut nest_loads) = (0, 0);
        for &block in cfg.order() {
            let index = cfg.index(block);
            if index >= nest_end {
                nest_end = cfg.loop_of(block).map_or(index + 1, |nest| cfg[nest].end);
                nest_loads = self.loads.len();
            }
            for (position, &param) in body.params(block).iter().enumerate() {
                if body.ty(param).space().is_some() {
                    self.objects[param] = self.merged_object(body, cfg, param, position);
                }
            }
            for &value in body.insts(block) {
                if body[value].ty.space().is_some() || !is_arithmetic(body[value].op) {
                    self.visit(&input, value);
                }
            }
            if index + 1 == nest_end && cfg.loop_of(block).is_some() {
                let written = self.written_so_far();
                self.loads[nest_loads..].iter_mut().for_each(|(.., before)| *before = written);
            }
        }
        self.settle_loads();
        self.kernargs_escape = self.other_kernarg_uses > 0;
        self.kernarg_dwords.sort_unstable();
        self.kernarg_dwords.dedup();
    }

    /// Whether the scalar cache, which sees no store of this dispatch, gives a load the right value.
    pub fn may_load_as_scalar(&self, load: Value) -> bool {
        self.stability[load] != Stability::Changing
    }

    /// Whether no store of this kernel touches what a load reads.
    pub fn is_invariant(&self, load: Value, access: Access) -> bool {
        self.stability[load] == Stability::Constant || access.hints.contains(Hints::INVARIANT)
    }

    fn clear(&mut self) {
        let mut old = std::mem::take(self);
        old.kernarg_dwords.clear();
        old.globals.clear();
        old.slots.clear();
        old.objects.clear();
        old.stability.clear();
        old.loads.clear();
        old.left_to_access.clear();
        let Survey { kernarg_dwords, globals, slots, objects, stability, loads, left_to_access, .. } = old;
        *self =
            Survey { kernarg_dwords, globals, slots, objects, stability, loads, left_to_access, ..Survey::default() };
    }

    #[inline(never)]
    fn visit(&mut self, &Input { legal, kernel, uses, .. }: &Input<'_>, value: Value) {
        let body = &legal.body;
        let (op, args) = body.view(value);
        if let (Op::Load(_) | Op::Store(_), &[pointer, ..]) = (op, args)
            && let (Op::PtrAdd, &[_, offset]) = body.view(pointer)
            && uses[pointer] == 1
            && body[pointer].block == body[value].block
            && body.as_const(offset).is_some()
        {
            self.left_to_access.insert(pointer);
        }
        match (op, args) {
            (Op::Builtin(Builtin::KernargPtr), _) => {
                self.kernarg_ptr = true;
                self.other_kernarg_uses += uses[value];
            }
            (Op::Builtin(builtin), _) => self.need(builtin),
            (Op::GlobalAddr(global), _) => {
                self.globals.push(global);
                self.objects[value] = Object::SHARED;
            }
            (Op::Trap, _) => self.traps = true,
            (Op::SlotAddr(slot), _) => self.slots.push(slot),
            (Op::Load(access), &[pointer]) => match kernarg_offset(body, value) {
                Some(offset) => self.read_kernarg(legal, kernel, value, offset),
                None => self.load(body, value, access, pointer),
            },
            (Op::Store(access) | Op::Atomic(_, access), &[pointer, ..]) => {
                let object = self.touch(body, pointer);
                self.written |= object.set();
                self.synchronise(access.ordering, access.scope);
            }
            (Op::BufferStore(_) | Op::BufferAtomic(..), _) => self.written = u64::MAX,
            (Op::Asm(_), _) => (self.written, self.reaches_local) = (u64::MAX, true),
            (Op::Fence(ordering, scope, spaces), _) if spaces.contains(Spaces::GLOBAL) => {
                self.synchronise(ordering, scope);
            }
            (Op::PtrAdd, &[base, _]) => {
                self.objects[value] = self.objects[base];
                if kernarg_constant(body, value).is_some() {
                    self.other_kernarg_uses = self.other_kernarg_uses + uses[value] - 1;
                }
            }
            (Op::Bitcast | Op::SpaceCast, &[from]) if body.ty(from).space().is_some() => {
                self.objects[value] = self.objects[from];
            }
            (Op::Select, &[_, a, b]) if self.objects[a] == self.objects[b] => self.objects[value] = self.objects[a],
            _ => {}
        }
    }

    fn need(&mut self, builtin: Builtin) {
        match builtin {
            Builtin::LocalId(axis) => self.local_ids[axis as usize] = true,
            Builtin::GroupId(axis) => self.group_ids[axis as usize] = true,
            Builtin::DispatchId => self.dispatch_id = true,
            Builtin::DispatchPtr => self.dispatch_ptr = true,
            Builtin::QueuePtr => self.queue_ptr = true,
            _ => {}
        }
    }

    fn read_kernarg(&mut self, legal: &Legal, kernel: &Kernel, load: Value, offset: u32) {
        let ty = legal.body.ty(load);
        self.other_kernarg_uses -= 1;
        (offset / 4..offset / 4 + ty.dwords()).for_each(|dword| self.kernarg_dwords.push(dword));
        self.stability[load] = Stability::Constant;
        if ty.space().is_some()
            && let Ok(index) = legal.args.binary_search_by_key(&offset, |arg| arg.offset)
        {
            let (arg, number) = (&kernel.args[index], Object::FIRST_ARG + index);
            let is_own = arg.no_alias && arg.in_place.is_none() && number < u64::BITS as usize;
            self.objects[load] = if is_own { Object(number as u8) } else { Object::SHARED };
            if is_own && arg.read_only {
                self.read_only |= self.objects[load].set();
            }
        }
    }

    fn load(&mut self, body: &Body, load: Value, access: Access, pointer: Value) {
        self.touch(body, pointer);
        let fits_smem = access.is_plain() && access.align() >= 4 && access.width == Width::Whole;
        match body.ty(pointer).space() {
            Some(AddressSpace::Constant) if fits_smem => self.stability[load] = Stability::Constant,
            Some(AddressSpace::Global) if fits_smem && access.hints.contains(Hints::INVARIANT) => {
                self.stability[load] = Stability::Constant;
            }
            Some(AddressSpace::Global) if fits_smem => {
                self.loads.push((load, self.objects[pointer], self.written_so_far()));
            }
            _ => {}
        }
        self.synchronise(access.ordering, access.scope);
    }

    fn touch(&mut self, body: &Body, pointer: Value) -> Object {
        let space = body.ty(pointer).space();
        self.reaches_local |= space == Some(AddressSpace::Local);
        self.reaches_flat |= space == Some(AddressSpace::Flat);
        self.object(body, pointer)
    }

    /// What a pointer points into.
    pub fn object(&self, body: &Body, pointer: Value) -> Object {
        match body.ty(pointer).space() {
            Some(AddressSpace::Local) => Object::LOCAL,
            Some(AddressSpace::Private) => Object::PRIVATE,
            Some(AddressSpace::Flat) => Object::UNKNOWN,
            _ => self.objects[pointer],
        }
    }

    fn synchronise(&mut self, ordering: Ordering, scope: Scope) {
        if ordering.acquires() {
            self.synchronised = true;
            // Beyond the work-group, the writer may be another kernel or the host.
            if scope > Scope::WorkGroup {
                self.written = u64::MAX;
            }
        }
    }

    /// What may have been written before this point. After an acquire that includes stores further on in the code,
    /// which other waves may have run, so all counts until `settle_loads` knows which those are.
    fn written_so_far(&self) -> u64 {
        if self.synchronised { u64::MAX } else { self.written }
    }

    fn settle_loads(&mut self) {
        for &(load, object, before) in &self.loads {
            let object = object.set() & !(Object::LOCAL.set() | Object::PRIVATE.set());
            let written = self.written & !self.read_only & object;
            self.stability[load] = match (written, written & before) {
                (0, _) => Stability::Constant,
                (_, 0) => Stability::SoFar,
                _ => Stability::Changing,
            };
        }
    }

    /// What a block's parameter points into, if all its arguments agree or are itself with an offset.
    fn merged_object(&self, body: &Body, cfg: &Cfg, param: Value, position: usize) -> Object {
        let block = body[param].block.expect("a parameter has a block");
        let edges = cfg.preds(block).iter().flat_map(|&pred| &body[pred].edges).filter(|edge| edge.target == block);
        let mut objects = edges.filter_map(|edge| {
            let mut root = body.list(edge.args)[position];
            while let (Op::PtrAdd, &[base, _]) = body.view(root)
                && self.objects[root] == Object::UNKNOWN
            {
                root = base;
            }
            (root != param).then(|| self.objects[root])
        });
        let first = objects.next().unwrap_or_default();
        if objects.all(|other| other == first) { first } else { Object::UNKNOWN }
    }
}

fn is_arithmetic(op: Op) -> bool {
    op.is_pure() && !matches!(op, Op::Builtin(_))
}

/// The offset of a pointer into the kernel arguments, if it is constant.
#[inline]
fn kernarg_constant(body: &Body, pointer: Value) -> Option<u32> {
    let (base, offset) = match body.view(pointer) {
        (Op::PtrAdd, &[base, offset]) => (base, u32::try_from(body.as_const(offset)?).ok().filter(|&it| it < 1 << 24)?),
        _ => (pointer, 0),
    };
    matches!(body[base].op, Op::Builtin(Builtin::KernargPtr)).then_some(offset)
}

/// The offset that a load reads, if it reads whole dwords of the kernel arguments.
pub fn kernarg_offset(body: &Body, load: Value) -> Option<u32> {
    match body.view(load) {
        (Op::Load(access), &[pointer]) if access.is_plain() && access.width == Width::Whole => {
            kernarg_constant(body, pointer).filter(|offset| offset % 4 == 0)
        }
        _ => None,
    }
}
