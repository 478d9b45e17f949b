//! Which inputs and memory a kernel uses, and which of its loads no store can clobber. One walk finds both.

use cranelift_entity::SecondaryMap;
use wavelift_ir::intrinsic::Behaviour;
use wavelift_ir::{
    Access, AddressSpace, Body, Builtin, Global, Hints, Op, Ordering, Scope, Slot, Spaces, Value, WaveOp, Width,
};
use wavelift_mc::Target;
use wavelift_opt::{AliasAnalysis, Objects};

use crate::legalize::argument_number;
use crate::{Input, Summary};

/// When a store may overwrite what a load reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Clobber {
    #[default]
    Before,
    /// No store comes before the load, but one may come after.
    After,
    Never,
}

#[derive(Clone, Copy, Default)]
struct ValueUsage {
    /// Of a load.
    clobber: Clobber,
    /// Of the pointer of an access: see [`Objects::number`].
    object: u8,
    is_deferred: bool,
}

/// What a kernel needs from the hardware and the runtime.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    pub local_ids: [bool; 3],
    pub group_ids: [bool; 3],
    pub dispatch_id: bool,
    pub dispatch_ptr: bool,
    pub queue_ptr: bool,
    /// The kernel arguments are read through their pointer, and so anywhere.
    pub any_kernarg: bool,
    /// So are the implicit ones, through theirs.
    pub any_implicit_arg: bool,
    pub trap: bool,
    pub sets_mode: bool,
    pub local_memory: bool,
    pub flat_memory: bool,
    /// Only of a function: where the kernel's own LDS ends, and a bit for each dword of the implicit arguments.
    pub lds_size: bool,
    pub implicit_dwords: u64,
}

impl Needs {
    pub fn add(&mut self, other: Needs) {
        for axis in 0..3 {
            self.local_ids[axis] |= other.local_ids[axis];
            self.group_ids[axis] |= other.group_ids[axis];
        }
        self.dispatch_id |= other.dispatch_id;
        self.dispatch_ptr |= other.dispatch_ptr;
        self.queue_ptr |= other.queue_ptr;
        self.any_kernarg |= other.any_kernarg;
        self.any_implicit_arg |= other.any_implicit_arg;
        self.trap |= other.trap;
        self.flat_memory |= other.flat_memory;
        self.lds_size |= other.lds_size;
        self.implicit_dwords |= other.implicit_dwords;
    }

    /// Whether a uniform input is among them.
    pub fn has(&self, builtin: Builtin, target: Target) -> bool {
        match builtin {
            Builtin::GroupId(axis) => self.group_ids[axis as usize],
            Builtin::DispatchId => self.dispatch_id,
            Builtin::DispatchPtr => self.dispatch_ptr,
            Builtin::QueuePtr => self.queue_ptr || self.trap && target.trap_handler_takes_queue(),
            Builtin::KernargPtr => self.any_kernarg,
            Builtin::ImplicitArgPtr => self.any_implicit_arg || self.implicit_dwords != 0,
            Builtin::StaticLdsSize => self.lds_size,
            _ => false,
        }
    }
}

#[derive(Default)]
pub struct Usage {
    /// With those of the callees.
    pub needs: Needs,
    /// All that it calls.
    pub callees: Summary,
    /// The calls, in the order of the code.
    pub calls: Vec<Value>,
    pub grows_frame: bool,
    /// The dwords that `Kernarg` instructions read, sorted.
    pub kernarg_dwords: Vec<u32>,
    /// With repeats.
    pub globals: Vec<Global>,
    pub slots: Vec<Slot>,
    /// The operations that take a buffer resource, in the order of the code.
    pub buffer_accesses: Vec<Value>,
    /// The read-modify-write operations through pointers, in the same order.
    pub atomics: Vec<Value>,
    /// The reductions and scans, and the shuffles that are not one instruction, in the same order.
    pub collectives: Vec<Value>,
    values: SecondaryMap<Value, ValueUsage>,
    /// Each load of global memory, with what it reads and the objects written before it.
    loads: Vec<(Value, Objects, Objects)>,
    written: Objects,
    /// Another wave's stores may have been made visible.
    synchronised: bool,
}

impl Usage {
    pub fn compute(&mut self, input: Input<'_>) {
        let Input { module, signature, kernel, legal, cfg, .. } = input;
        let body = &legal.body;
        let param_number = &|body: &Body, value| argument_number(&legal.args, kernel, body, value);
        let memory = AliasAnalysis { module, signature, cfg, param_number };
        self.clear(body);
        if legal.is_callee {
            self.meet_other_code(input);
        }
        let (mut nest_end, mut nest_loads) = (0, 0);
        for (index, &block) in (0..).zip(cfg.order()) {
            if index >= nest_end {
                nest_end = cfg.loop_of(block).map_or(index + 1, |nest| cfg[nest].end);
                nest_loads = self.loads.len();
            }
            for &value in body.insts(block) {
                if !body[value].op.is_pure() || body[value].args.is_empty() {
                    self.visit(&input, &memory, value);
                }
            }
            if index + 1 == nest_end && cfg.loop_of(block).is_some() {
                let written = self.written_so_far();
                self.loads[nest_loads..].iter_mut().for_each(|(.., before)| *before = written);
            }
        }
        self.classify_loads();
        tiny_sort::unstable::sort(&mut self.kernarg_dwords[..]);
        self.kernarg_dwords.dedup();
        if legal.is_callee {
            self.needs.implicit_dwords |= self.kernarg_dwords.iter().fold(0, |all, &it| all | 1u64.unbounded_shl(it));
            self.needs.lds_size |=
                self.globals.iter().any(|&global| crate::layout::is_dynamic(&module.globals[global]));
        }
    }

    /// A caller or a callee may have done anything.
    fn meet_other_code(&mut self, input: Input<'_>) {
        self.written = Objects::ALL;
        self.needs.sets_mode |= input.callees.graph.changed_mode() != 0;
    }

    /// Whether the scalar cache, which sees no store of this dispatch, gives a load the right value.
    pub fn may_load_as_scalar(&self, load: Value) -> bool {
        self.values[load].clobber != Clobber::Before
    }

    /// Whether no store of this kernel touches what a load reads.
    pub fn is_invariant(&self, load: Value, access: Access) -> bool {
        self.values[load].clobber == Clobber::Never || access.hints.contains(Hints::INVARIANT)
    }

    /// For the pointer of an access: accesses with different non-zero numbers never overlap.
    pub fn object(&self, pointer: Value) -> u8 {
        self.values[pointer].object
    }

    /// Whether a pointer has a constant offset, and its one use is an access in its block, which may fold that in.
    pub fn is_deferred(&self, pointer: Value) -> bool {
        self.values[pointer].is_deferred
    }

    fn clear(&mut self, body: &Body) {
        self.kernarg_dwords.clear();
        self.globals.clear();
        self.slots.clear();
        self.buffer_accesses.clear();
        self.atomics.clear();
        self.collectives.clear();
        self.calls.clear();
        (self.callees, self.grows_frame) = Default::default();
        self.values.clear();
        self.values.resize(body.insts.len());
        self.loads.clear();
        (self.needs, self.written, self.synchronised) = Default::default();
    }

    fn visit(&mut self, input: &Input<'_>, memory: &AliasAnalysis, value: Value) {
        let body = &input.legal.body;
        match body[value].op {
            Op::Builtin(builtin) => self.need(builtin),
            Op::Kernarg(offset) => {
                (0..body.ty(value).dwords()).for_each(|it| self.kernarg_dwords.push(offset / 4 + it))
            }
            Op::GlobalAddr(global) => self.globals.push(global),
            Op::SlotAddr(slot) => self.slots.push(slot),
            Op::Trap => self.needs.trap = true,
            Op::Load(access) | Op::Store(access) => self.access(input, memory, value, access),
            Op::Atomic(_, access) => {
                self.atomics.push(value);
                self.access(input, memory, value, access);
            }
            Op::Wave(WaveOp::Reduce(_)) => self.collectives.push(value),
            Op::Wave(WaveOp::Shuffle) if !input.target.permutes_whole_wave() => self.collectives.push(value),
            Op::CallDwords => {
                match input.callees.summary(body, value) {
                    Some(summary) => self.callees.add(summary),
                    None => self.callees.has_dynamic_stack = true,
                }
                self.needs.add(self.callees.needs);
                self.calls.push(value);
                self.meet_other_code(*input);
            }
            Op::GrowFrame => self.grows_frame = true,
            Op::SetMode(_) => self.needs.sets_mode = true,
            Op::BufferLoad(_) => self.buffer_accesses.push(value),
            Op::LoadToLocal(_) if body.ty(body.args(value)[0]).is_vector() => self.buffer_accesses.push(value),
            Op::BufferStore(_) | Op::BufferAtomic(..) => {
                self.buffer_accesses.push(value);
                self.written = Objects::ALL;
            }
            Op::Intrinsic(intrinsic) if intrinsic.behaviour() < Behaviour::Memory => {}
            Op::Asm(_) | Op::Intrinsic(_) => (self.written, self.needs.local_memory) = (Objects::ALL, true),
            Op::Fence(ordering, scope, spaces) if spaces.contains(Spaces::GLOBAL) => self.synchronise(ordering, scope),
            _ => {}
        }
    }

    fn need(&mut self, builtin: Builtin) {
        let needs = &mut self.needs;
        match builtin {
            Builtin::LocalId(axis) => needs.local_ids[axis as usize] = true,
            Builtin::GroupId(axis) => needs.group_ids[axis as usize] = true,
            Builtin::DispatchId => needs.dispatch_id = true,
            Builtin::StaticLdsSize => needs.lds_size = true,
            Builtin::DispatchPtr => needs.dispatch_ptr = true,
            Builtin::QueuePtr => needs.queue_ptr = true,
            Builtin::KernargPtr => needs.any_kernarg = true,
            Builtin::ImplicitArgPtr => (needs.any_kernarg, needs.any_implicit_arg) = (true, true),
            _ => {}
        }
    }

    fn access(&mut self, &Input { legal, uses, .. }: &Input<'_>, memory: &AliasAnalysis, value: Value, access: Access) {
        let body = &legal.body;
        let (op, pointer) = (body[value].op, body.args(value)[0]);
        let space = body.ty(pointer).space();
        self.needs.local_memory |= space == Some(AddressSpace::Local);
        self.needs.flat_memory |= space == Some(AddressSpace::Flat);
        let (objects, is_read_only) = memory.objects(body, pointer);
        let usage = &mut self.values[pointer];
        usage.object = objects.number();
        usage.is_deferred = uses[pointer] == 1
            && !matches!(op, Op::Atomic(..))
            && body[pointer].block == body[value].block
            && matches!(body.view(pointer), (Op::PtrAdd, &[_, offset]) if body.as_const(offset).is_some());
        let fits_smem = access.is_plain()
            && access.align() >= 4
            && access.width == Width::Whole
            && matches!(space, Some(AddressSpace::Constant | AddressSpace::Global));
        match op {
            Op::Load(_) if !fits_smem => {}
            Op::Load(_) if is_read_only || access.hints.contains(Hints::INVARIANT) => {
                self.values[value].clobber = Clobber::Never;
            }
            Op::Load(_) => self.loads.push((value, objects, self.written_so_far())),
            _ => self.written |= objects,
        }
        self.synchronise(access.ordering, access.scope);
    }

    fn synchronise(&mut self, ordering: Ordering, scope: Scope) {
        if ordering.acquires() {
            self.synchronised = true;
            // Beyond the work-group, the writer may be another kernel or the host.
            if scope > Scope::WorkGroup {
                self.written = Objects::ALL;
            }
        }
    }

    /// What may have been written before this point. After an acquire that includes stores further on in the code,
    /// which other waves may have run, so all counts until `classify_loads` knows which those are.
    fn written_so_far(&self) -> Objects {
        if self.synchronised { Objects::ALL } else { self.written }
    }

    fn classify_loads(&mut self) {
        for &(load, read, before) in &self.loads {
            let changed = read & self.written;
            self.values[load].clobber = match () {
                _ if changed == Objects::NONE => Clobber::Never,
                _ if !changed.overlaps(before) => Clobber::After,
                _ => Clobber::Before,
            };
        }
    }
}
