//! Infers where flat pointers point, so that their accesses need no flat instructions.
//!
//! A flat pointer gets the set of memories that it may point into. One that comes from outside (an argument, a load,
//! an integer) points to global memory, or to any memory whose flat addresses the kernel lets out of sight. A pointer
//! with one memory is computed in that address space, and is cast to flat only for the uses that need it.
//!
//! Local and private pointers have 32 bits. An offset that does not promise to stay in its object may take a flat
//! pointer where those cannot follow. Such a pointer is computed in both widths, and only accesses use the narrow one.

use bitflags::bitflags;
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityList, ListPool, SecondaryMap};

use super::edit::Aliases;
use super::promote::Gather;
use wavelift_ir::cfg::Cfg;
use wavelift_ir::{AddressSpace, Block, Body, Flags, Inst, IntCond, Op, Scalar, Signature, Type, Value};

const FLAT: Type = Type::ptr(AddressSpace::Flat);

bitflags! {
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    struct Targets: u8 {
        const GLOBAL = 1;
        const CONSTANT = 1 << 1;
        const LOCAL = 1 << 2;
        const PRIVATE = 1 << 3;
        /// Whatever a pointer that was out of sight may point to.
        const UNSEEN = 1 << 4;
        /// Anywhere, on its way to one of the others: it has an offset that may leave its object.
        const OUT_OF_BOUNDS = 1 << 5;
    }
}

impl Targets {
    fn of(space: Option<AddressSpace>) -> Targets {
        match space {
            Some(AddressSpace::Global) => Targets::GLOBAL,
            Some(AddressSpace::Constant) => Targets::CONSTANT,
            Some(AddressSpace::Local) => Targets::LOCAL,
            Some(AddressSpace::Private) => Targets::PRIVATE,
            Some(AddressSpace::Flat) | None => Targets::UNSEEN,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Pointer {
    targets: Targets,
    /// The pointers that are computed from this one.
    derived: EntityList<Value>,
    /// The same pointer in its own address space.
    twin: PackedOption<Value>,
}

/// The pass, and the memory that it reuses.
#[derive(Default)]
pub struct SpaceInference {
    pointers: SecondaryMap<Value, Pointer>,
    lists: ListPool<Value>,
    pending: Vec<Value>,
    /// The pointers that go out of sight.
    escaping: Vec<Value>,
    unseen: Targets,
    aliases: Aliases,
    insts: Vec<Value>,
}

impl SpaceInference {
    /// Rewrites the body of a function. The graph does not change.
    pub fn run(&mut self, body: &mut Body, cfg: &Cfg, signature: Signature) {
        // The host has only global pointers to pass. A caller or a callee may have let any memory out of sight.
        self.unseen = if signature.host_args.is_some() {
            Targets::GLOBAL
        } else {
            Targets::GLOBAL | Targets::LOCAL | Targets::PRIVATE
        };
        body.erase_unreachable(cfg);
        self.connect(body, cfg);
        self.propagate();
        self.aliases.clear();
        for &block in cfg.order() {
            self.add_twin_params(body, block);
        }
        for &block in cfg.order() {
            self.rewrite_block(body, block);
        }
    }

    fn connect(&mut self, body: &Body, cfg: &Cfg) {
        self.pointers.clear();
        self.pointers.resize(body.insts.len());
        self.lists.clear();
        for &param in body.params(Block::ENTRY).iter().filter(|&&param| body.ty(param) == FLAT) {
            self.seed(param, self.unseen);
        }
        for &block in cfg.order() {
            body.insts(block).iter().for_each(|&value| self.connect_inst(body, value));
            for edge in &body[block].edges {
                for (&param, &arg) in body.params(edge.target).iter().zip(body.list(edge.args)) {
                    if body.ty(param) == FLAT {
                        self.derive(body, param, arg);
                    }
                }
            }
        }
    }

    fn connect_inst(&mut self, body: &Body, value: Value) {
        let ty = body.ty(value);
        let (op, args) = body.view(value);
        let is_flat = |arg: &&Value| body.ty(**arg) == FLAT;
        match op {
            Op::SpaceCast if ty.scalar == Scalar::Ptr(AddressSpace::Flat) && body.ty(args[0]) != ty => {
                let targets = Targets::of(body.ty(args[0]).space());
                if ty.is_vector() { self.unseen |= targets } else { self.seed(value, targets) }
            }
            Op::PtrAdd | Op::Select | Op::SpaceCast | Op::Bitcast | Op::Freeze
                if ty == FLAT && args.iter().any(|arg| is_flat(&arg)) =>
            {
                args.iter().filter(is_flat).for_each(|&arg| self.derive(body, value, arg));
                if op == Op::PtrAdd && !body[value].flags.contains(Flags::NSW) {
                    self.seed(value, Targets::OUT_OF_BOUNDS);
                }
            }
            Op::ICmp(_) | Op::IsInSpace(_) => {}
            // Code is not accessed, and a call knows its callee only by the address as it is.
            Op::FuncAddr(_) if ty == FLAT => self.seed(value, Targets::GLOBAL | Targets::LOCAL),
            _ => {
                if let Op::Call(_) | Op::CallIndirect(_) = op {
                    self.unseen |= Targets::LOCAL | Targets::PRIVATE;
                }
                let is_access = matches!(op, Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::SpaceCast);
                self.escaping.extend(args[usize::from(is_access)..].iter().filter(is_flat));
                if ty == FLAT {
                    // What the host wrote cannot point into a work-group's memory.
                    let from_host =
                        matches!(op, Op::Load(_)) && body.ty(args[0]).space() == Some(AddressSpace::Constant);
                    self.seed(value, if from_host { Targets::GLOBAL } else { Targets::UNSEEN });
                }
            }
        }
    }

    fn seed(&mut self, value: Value, targets: Targets) {
        let known = &mut self.pointers[value].targets;
        if !known.contains(targets) {
            *known |= targets;
            self.pending.push(value);
        }
    }

    fn derive(&mut self, body: &Body, value: Value, from: Value) {
        match body[from].op {
            // Null is null in every space, but an offset from it is an address like any other number.
            Op::Const(0) if body[value].op != Op::PtrAdd => {}
            Op::Const(_) => self.seed(value, Targets::UNSEEN),
            Op::Undef => {}
            _ => _ = self.pointers[from].derived.push(value, &mut self.lists),
        }
    }

    fn propagate(&mut self) {
        while let Some(value) = self.pending.pop() {
            let Pointer { targets, derived, .. } = self.pointers[value];
            for place in 0..derived.len(&self.lists) {
                self.seed(derived.as_slice(&self.lists)[place], targets);
            }
        }
        self.unseen.extend(self.escaping.drain(..).map(|value| self.pointers[value].targets));
    }

    /// The type of a flat pointer's twin, if it points into one memory.
    fn twin_type(&self, value: Value) -> Option<Type> {
        let mut targets = self.pointers[value].targets;
        if targets.contains(Targets::UNSEEN) {
            targets = (targets | self.unseen) - Targets::UNSEEN;
        }
        targets -= Targets::OUT_OF_BOUNDS;
        let space = match targets {
            Targets::CONSTANT => AddressSpace::Constant,
            Targets::LOCAL => AddressSpace::Local,
            Targets::PRIVATE => AddressSpace::Private,
            _ if targets - Targets::CONSTANT == Targets::GLOBAL => AddressSpace::Global,
            _ => return None,
        };
        Some(Type::ptr(space))
    }

    /// The type of a flat pointer's twin, if the flat pointer cannot be had back from that.
    fn lossy_twin_type(&self, value: Value) -> Option<Type> {
        self.twin_type(value)
            .filter(|ty| ty.bits() == 32 && self.pointers[value].targets.contains(Targets::OUT_OF_BOUNDS))
    }

    /// A pointer's twin, if it can stand for it in any use.
    fn exact_twin(&self, value: Value) -> Option<Value> {
        self.pointers[value].twin.expand().filter(|_| self.lossy_twin_type(value).is_none())
    }

    /// Adds a parameter for each twin that cannot replace its own.
    fn add_twin_params(&mut self, body: &mut Body, block: Block) {
        for place in 0..body.params(block).len() {
            let param = body.params(block)[place];
            if let Some(ty) = self.lossy_twin_type(param) {
                self.pointers[param].twin = body.add_param(block, ty).into();
            }
        }
    }

    fn rewrite_block(&mut self, body: &mut Body, block: Block) {
        let mut insts = std::mem::take(&mut self.insts);
        insts.clear();
        let mut out = Gather { body, block, insts: &mut insts };
        for place in 0..out.body.params(block).len() {
            let param = out.body.params(block)[place];
            let Some(ty) = self.twin_type(param).filter(|_| self.pointers[param].twin.is_none()) else { continue };
            if block == Block::ENTRY {
                self.pointers[param].twin = out.emit(Op::SpaceCast, ty, Flags::empty(), &[param]).into();
            } else {
                let twin = out.body.insts.push(Inst { ty, ..out.body[param] });
                out.body.blocks[block].params.as_mut_slice(&mut out.body.lists)[place] = twin;
                self.redefine(&mut out, param, twin);
            }
        }
        for place in 0..out.body.insts(block).len() {
            let value = out.body.insts(block)[place];
            out.body.position = out.body[value].position;
            self.aliases.apply_to_args(out.body, value);
            self.rewrite_inst(&mut out, value);
        }
        self.aliases.apply_to_exit(out.body, block);
        for number in 0..out.body[block].edges.len() {
            let mut edge = out.body[block].edges[number];
            for place in 0..out.body.list(edge.args).len() {
                let (param, arg) = (out.body.params(edge.target)[place], out.body.list(edge.args)[place]);
                let ty = self.twin_type(param).unwrap_or(out.body.ty(param));
                let twin = self.cast(&mut out, arg, ty);
                if self.lossy_twin_type(param).is_some() {
                    edge.args.push(twin, &mut out.body.lists);
                } else {
                    edge.args.as_mut_slice(&mut out.body.lists)[place] = twin;
                }
            }
            out.body[block].edges[number] = edge;
        }
        body.set_insts(block, &insts);
        self.insts = insts;
    }

    fn rewrite_inst(&mut self, out: &mut Gather, value: Value) {
        let Inst { op, ty, mut flags, .. } = out.body[value];
        let twin_of = |pointer: Value| self.pointers[pointer].twin.expand();
        let twin = match (op, out.body.args(value), self.twin_type(value)) {
            (Op::SpaceCast, &[pointer], Some(ty)) => self.cast(out, pointer, ty),
            (Op::PtrAdd, &[base, mut bytes], Some(ty)) => {
                let base = self.cast(out, base, ty);
                if ty.bits() == 32 {
                    // Outside an object, the low half may wrap where the whole does not.
                    if !flags.contains(Flags::NSW) {
                        flags = Flags::empty();
                    }
                    bytes = match out.body.as_const(bytes) {
                        Some(bits) => out.body.constant(Type::I32, bits),
                        None => out.emit(Op::Trunc, Type::I32, Flags::empty(), &[bytes]),
                    };
                }
                out.emit(op, ty, flags, &[base, bytes])
            }
            (Op::Select, &[condition, a, b], Some(ty)) => {
                let args = [condition, self.cast(out, a, ty), self.cast(out, b, ty)];
                out.emit(op, ty, flags, &args)
            }
            (Op::Freeze, &[pointer], Some(ty)) if self.lossy_twin_type(value).is_none() => {
                let pointer = self.cast(out, pointer, ty);
                out.emit(op, ty, flags, &[pointer])
            }
            (Op::SpaceCast, &[pointer], None) if twin_of(pointer).is_some_and(|twin| out.body.ty(twin) == ty) => {
                return self.aliases.replace(value, self.pointers[pointer].twin.unwrap());
            }
            (Op::IsInSpace(space), &[pointer], _) if let Some(twin) = self.exact_twin(pointer) => {
                let ty = out.body.ty(twin);
                let answer = if ty.space() == Some(space) {
                    let null = out.body.constant(ty, space.null());
                    out.emit(Op::ICmp(IntCond::Ne), Type::I1, Flags::empty(), &[twin, null])
                } else {
                    out.body.constant(Type::I1, 0)
                };
                return self.aliases.replace(value, answer);
            }
            (.., twin_type) => {
                self.use_twins(out, value);
                out.insts.push(value);
                if let Some(ty) = twin_type {
                    self.pointers[value].twin = self.cast_result(out, value, ty).into();
                }
                return;
            }
        };
        if self.lossy_twin_type(value).is_some() {
            out.insts.push(value);
            self.pointers[value].twin = twin.into();
        } else {
            self.redefine(out, value, twin);
        }
    }

    /// Gives an access or a comparison its pointers in their own space.
    fn use_twins(&self, out: &mut Gather, value: Value) {
        let exact_type = |pointer: Value| self.exact_twin(pointer).map(|twin| out.body.ty(twin));
        let is_null = |pointer| out.body.as_const(pointer) == Some(0);
        let (op, args) = out.body.view(value);
        let is_equality = matches!(op, Op::ICmp(IntCond::Eq | IntCond::Ne));
        let (count, ty) = match (op, args) {
            (Op::Load(_) | Op::Store(_) | Op::Atomic(..), &[pointer, ..]) => (1, self.twin_type(pointer)),
            (_, &[a, b]) if is_equality && is_null(b) => (2, exact_type(a)),
            // The sign of a flat address is that of its aperture.
            (Op::ICmp(cond), &[a, b]) if exact_type(a) == exact_type(b) => {
                (2, exact_type(a).filter(|ty| ty.bits() == 64 || !cond.is_signed()))
            }
            _ => return,
        };
        let Some(ty) = ty else { return };
        for place in 0..count {
            let mut twin = self.cast(out, out.body.args(value)[place], ty);
            if matches!(op, Op::ICmp(_)) && !is_equality && ty.bits() == 32 {
                // Null is the lowest flat pointer but the highest narrow one, until this wraps it round.
                let one = out.body.constant(Type::I32, 1);
                twin = out.emit(Op::PtrAdd, ty, Flags::empty(), &[twin, one]);
            }
            out.body.args_mut(value)[place] = twin;
        }
    }

    /// The twin of a pointer that comes from outside, or that is a copy of another.
    fn cast_result(&self, out: &mut Gather, value: Value, ty: Type) -> Value {
        match out.body.view(value) {
            (Op::Bitcast, &[pointer]) if out.body.ty(pointer) == FLAT => self.cast(out, pointer, ty),
            _ => self.cast(out, value, ty),
        }
    }

    /// A pointer in the space of `ty`, which it is known to point into.
    fn cast(&self, out: &mut Gather, pointer: Value, ty: Type) -> Value {
        if out.body.ty(pointer) == ty {
            return pointer;
        }
        match self.pointers[pointer].twin.expand().unwrap_or(pointer) {
            twin if out.body.ty(twin) == ty => twin,
            _ if matches!(out.body[pointer].op, Op::Undef) => out.body.undef(ty),
            twin => out.emit(Op::SpaceCast, ty, Flags::empty(), &[twin]),
        }
    }

    /// Makes a flat pointer a cast of its twin.
    fn redefine(&mut self, out: &mut Gather, value: Value, twin: Value) {
        out.body.set_args(value, &[twin]);
        let inst = &mut out.body[value];
        (inst.op, inst.flags) = (Op::SpaceCast, Flags::empty());
        out.insts.push(value);
        self.pointers[value].twin = twin.into();
    }
}
