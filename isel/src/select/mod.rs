//! Instruction selection: one walk over legal IR, in the order in which the wave runs it.
//!
//! A pattern picks the scalar or the vector unit by where its operands are. It may look through the instructions that
//! made them; those are selected all the same, and dropped afterwards if nothing else needs them.

mod address;
mod asm;
mod atomic;
mod boolean;
mod bytes;
mod call;
mod carry;
mod control;
mod division;
mod edges;
mod emit;
mod extension;
mod float;
mod hints;
mod inputs;
mod int;
mod int64;
mod intrinsic;
mod machine_value;
mod matrix;
mod memory;
mod mode;
mod moves;
mod multiply_add;
mod packed;
mod sync;
mod tags;
mod valu;
mod wave;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use smallvec::SmallVec;
use wavelift_ir::cfg::Cfg;
use wavelift_ir::{Block, Body, Error, Flags, Kernel, Op, Position, Type, Value};
use wavelift_mc::Target;
use wavelift_mir::{self as mir, Operands};
use wavelift_opt::fold::Known;

use self::machine_value::{MachineValue, Part, Parts, are_scalar};
use crate::Input;
use crate::abi::Abi;
use crate::divergence::{Divergence, Uniformity};
use crate::layout::Layout;
use crate::reconvergence::Reconvergence;
use crate::usage::Usage;

/// What the analyses found.
#[derive(Default)]
pub struct Analyses {
    pub usage: Usage,
    pub layout: Layout,
    pub divergence: Divergence,
    pub reconvergence: Reconvergence,
}

/// The memory that selection reuses.
#[derive(Default)]
pub struct State {
    /// Where each value is, if it has one or two dwords and is the same wherever it is used. Most are.
    vals: Vec<MachineValue>,
    /// Where each other value is, as a run of `parts`.
    homes: SecondaryMap<Value, Operands>,
    /// The value in VGPRs (an `i1` as 0 or 1), for lanes that read it after leaving a divergent loop.
    lane_copies: SecondaryMap<Value, Operands>,
    parts: Vec<Part>,
    /// The values whose instruction has another one fused into it.
    fused: EntitySet<Value>,
    /// Those of the current block, in the order of their registers.
    offers: Vec<extension::Offer>,
    assembled: asm::Assembled,
    inputs: inputs::Inputs,
    saved: call::Saved,
    moves: moves::Moves,
    control: control::Control,
    edges: edges::Edges,
}

struct Selection<'a> {
    body: &'a Body,
    cfg: &'a Cfg,
    input: Input<'a>,
    kernel: &'a Kernel,
    target: Target,
    analyses: &'a Analyses,
    state: &'a mut State,
    func: &'a mut mir::Function,
    block: Block,
    /// The machine block that instructions go to.
    current: mir::Block,
    /// Given to each new instruction.
    position: Position,
    /// The uniform `i1` that SCC holds.
    scc: Option<Value>,
    /// The second result of the latest vector instruction.
    carry: MachineValue,
    /// A scalar load may be reading memory that a later store writes.
    has_racing_scalar_load: bool,
    /// The machine block that has waited for all such loads so far.
    drained_block: Option<mir::Block>,
    /// The block and the addends of the latest part that addresses may share, and their sum.
    last_shared_sum: Option<((mir::Block, MachineValue, MachineValue), MachineValue)>,
    /// Two bytes have been multiplied, so that an addition may end a dot product.
    has_byte_product: bool,
    /// The 16-bit loads since the last instruction with a side effect, which may safely be repeated.
    fresh_loads: SmallVec<[Value; 8]>,
}

pub fn select(
    input: Input<'_>,
    analyses: &Analyses,
    abi: &Abi,
    state: &mut State,
    func: &mut mir::Function,
) -> Result<(), Error> {
    state.homes.clear();
    state.homes.resize(input.legal.body.insts.len());
    state.vals.clear();
    state.vals.resize(input.legal.body.insts.len(), MachineValue::NONE);
    state.lane_copies.clear();
    state.parts.clear();
    state.fused.clear();
    state.offers.clear();
    state.assembled.clear();
    state.moves.clear();
    state.control.clear();
    state.edges.clear(input.legal.body.blocks.len());
    let mut selection = Selection {
        body: &input.legal.body,
        cfg: input.cfg,
        input,
        kernel: input.kernel,
        target: input.target,
        analyses,
        state,
        func,
        block: Block::ENTRY,
        current: mir::Block::from_u32(0),
        position: Position::UNKNOWN,
        scc: None,
        carry: MachineValue::NONE,
        has_racing_scalar_load: false,
        drained_block: None,
        last_shared_sum: None,
        has_byte_product: false,
        fresh_loads: SmallVec::new(),
    };
    for &block in input.cfg.order() {
        selection.position = Position::UNKNOWN;
        selection.enter(block);
        if block == Block::ENTRY {
            selection.receive_inputs(abi);
        }
        for &value in selection.body.insts(block) {
            selection.select(value)?;
        }
        // What DPP reads depends on EXEC.
        selection.state.offers.clear();
        selection.position = selection.body[block].position;
        selection.leave();
    }
    Ok(())
}

impl<'a> Selection<'a> {
    #[inline(always)]
    fn select(&mut self, value: Value) -> Result<(), Error> {
        let body = self.body;
        let (op, args) = body.view(value);
        let ty = body.ty(value);
        self.position = body[value].position;
        if !self.fresh_loads.is_empty() && op.has_effect() {
            self.fresh_loads.clear();
        }
        let result = match (op, args) {
            (Op::Vector, _) => {
                let mut parts = Parts::new();
                args.iter().for_each(|&lane| parts.push(self.get(lane).part()));
                self.define_tuple(value, &parts);
                return Ok(());
            }
            (Op::PtrAdd, _) if self.analyses.usage.is_deferred(value) => return Ok(()),
            // A register is never poison, so `Freeze` is a copy that no pattern looks through.
            (Op::Freeze | Op::Pin, &[from]) if ty == Type::I1 => self.mask(from),
            (Op::Bitcast | Op::Freeze | Op::Pin, &[from]) if !ty.is_vector() => self.get(from),
            (Op::Bitcast, &[from]) => {
                self.define_tuple(value, &self.parts(from));
                return Ok(());
            }
            (Op::Extract, &[vector, index]) if let Some(high) = self.high_product(vector, index) => high,
            (Op::Extract, &[vector, index]) => {
                let index = body.as_const(index).expect("legal IR has constant lane numbers");
                let lane =
                    |parts: &[Part]| parts.get(index as usize).copied().map_or(MachineValue::ZERO, MachineValue::one);
                if self.state.homes[vector].len > 0 { lane(self.home(vector)) } else { lane(&self.parts(vector)) }
            }
            (Op::Builtin(builtin), _) => self.builtin(builtin),
            (Op::Kernarg(offset), _) => self.kernarg(offset, ty.dwords() as usize),
            (Op::GlobalAddr(global), _) => self.global_address(global),
            (Op::FuncAddr(func), _) => self.function_address(func),
            (Op::SlotAddr(slot), _) => self.slot_address(slot),
            (Op::GrowFrame, &[bytes]) => self.grow_frame(bytes),
            (Op::CallDwords, _) => {
                self.call(value);
                return Ok(());
            }
            (Op::Load(_) | Op::Store(_) | Op::BufferLoad(_) | Op::BufferStore(_), _) => return self.transfer(value),
            (Op::LoadToLocal(_) | Op::LoadTransposed(_), _) => return self.transfer(value),
            (Op::AsyncMark | Op::AsyncWait(_), _) => self.synchronise(op),
            (Op::Atomic(..) | Op::BufferAtomic(..), _) => self.atomic(value)?,
            (Op::Fence(..) | Op::Barrier | Op::BarrierSignal | Op::BarrierWait | Op::Trap, _) => self.synchronise(op),
            (Op::GetMode(field), _) => self.get_mode(field),
            (Op::SetMode(field), &[bits]) => self.set_mode(field, self.get(bits)),
            (Op::Wave(wave_op), _) => self.wave(value, wave_op)?,
            (Op::Matrix(matrix), _) => return self.matrix(value, matrix),
            (Op::Intrinsic(intrinsic), _) => {
                self.intrinsic(value, intrinsic);
                return Ok(());
            }
            (Op::Asm(asm), _) => {
                self.state.offers.clear();
                return self.inline_asm(value, asm);
            }
            (Op::Result(index), &[call]) => {
                self.asm_result(value, call, index);
                return Ok(());
            }
            (Op::Dot(dot), _) => self.dot(value, dot)?,
            _ if ty == Type::I1 => match self.boolean(value) {
                Some(mask) => mask,
                None => return Ok(()),
            },
            (Op::Select, &[condition, a, b]) => self.choose(condition, a, b),
            _ => self.arithmetic(value, ty).ok_or_else(|| self.unsupported(value))?,
        };
        self.define(value, result);
        Ok(())
    }

    /// `None` if the target has no instruction for it.
    #[inline(always)]
    fn arithmetic(&mut self, value: Value, ty: Type) -> Option<MachineValue> {
        match self.body[value].op {
            _ if ty.is_vector() => self.packed(value),
            Op::FToU | Op::FToS | Op::FrexpExponent => self.float(value),
            _ if ty.is_float() => self.float(value),
            _ if ty.bits() == 64 => self.int64(value),
            _ => self.int(value),
        }
    }

    /// Records where a value is, after moving it to SGPRs if the divergence analysis expects it there.
    #[inline(always)]
    fn define(&mut self, value: Value, val: MachineValue) {
        let uniformity = self.analyses.divergence.values[value];
        if uniformity.contains(Uniformity::ESCAPES) {
            return self.define_in_pool(value, &val.parts());
        }
        let is_home = uniformity.contains(Uniformity::VECTOR) || !val.is_vector();
        self.state.vals[value.index()] = if is_home { val.unmodified() } else { self.first_lane(val) };
    }

    fn define_tuple(&mut self, value: Value, parts: &[Part]) {
        if parts.len() <= 2 { self.define(value, MachineValue::of(parts)) } else { self.define_in_pool(value, parts) }
    }

    fn define_in_pool(&mut self, value: Value, parts: &[Part]) {
        let (uniformity, start) = (self.analyses.divergence.values[value], self.state.parts.len() as u32);
        for &part in parts {
            let part = if uniformity.contains(Uniformity::VECTOR) { part } else { self.scalar_part(part) };
            self.state.parts.push(part);
        }
        self.state.homes[value] = Operands { start, len: parts.len() as u32 };
        if uniformity.contains(Uniformity::ESCAPES) && self.state.lane_copies[value].len == 0 {
            let mut copy = if parts.len() <= 2 { self.lane_values(value).parts() } else { self.parts(value) };
            copy.iter_mut().for_each(|part| *part = self.new_vector_part(*part));
            self.keep_lane_copy(value, &copy);
        }
    }

    fn keep_lane_copy(&mut self, value: Value, parts: &[Part]) {
        self.state.lane_copies[value] = Operands { start: self.state.parts.len() as u32, len: parts.len() as u32 };
        self.state.parts.extend_from_slice(parts);
    }

    /// A value of one or two dwords in VGPRs, with an `i1` as 0 or 1.
    fn lane_values(&mut self, value: Value) -> MachineValue {
        match self.state.lane_copies[value] {
            Operands { len: 0, .. } if self.body.ty(value) == Type::I1 => self.mask_to_lanes(value),
            Operands { len: 0, .. } => self.get(value).map(|part| self.new_vector_part(part)),
            copy => MachineValue::of(&self.state.parts[copy.range()]),
        }
    }

    fn has_escaped(&self, value: Value) -> bool {
        self.analyses.divergence.has_escaped(self.body, self.cfg, value, self.block)
    }

    fn home(&self, value: Value) -> &[Part] {
        let homes = if self.has_escaped(value) { &self.state.lane_copies } else { &self.state.homes };
        &self.state.parts[homes[value].range()]
    }

    /// A value of one or two dwords; for an `i1`, use [`Selection::mask`].
    #[inline(always)]
    fn get(&self, value: Value) -> MachineValue {
        if let Some(&val) = self.state.vals.get(value.index()).filter(|val| !val.is_empty()) {
            return val;
        }
        let inst = &self.body[value];
        match inst.op {
            Op::Const(bits) => MachineValue::constant(bits, inst.ty.dwords() as usize),
            Op::Undef => MachineValue::constant(0, inst.ty.dwords() as usize),
            _ => MachineValue::of(self.home(value)),
        }
    }

    /// A value of any size.
    fn parts(&self, value: Value) -> Parts {
        match self.body[value].op {
            Op::Undef => Parts::from_elem(Part::imm(0), self.body.ty(value).dwords() as usize),
            _ if self.state.homes[value].len > 0 => Parts::from_slice(self.home(value)),
            _ => self.get(value).parts(),
        }
    }

    /// The instruction that made a value, for a pattern to look through. It is opaque after its divergent loop.
    fn view(&self, value: Value) -> (Op, &'a [Value]) {
        if self.has_escaped(value) { (Op::Param, &[]) } else { self.body.view(value) }
    }

    /// As [`Selection::view`], if folding the instruction into its user saves running it.
    fn foldable(&self, value: Value) -> (Op, &'a [Value]) {
        let is_ours = self.input.uses[value] == 1 && self.body[value].block == self.block.into();
        if is_ours { self.body.view(value) } else { (Op::Param, &[]) }
    }

    fn has_flag(&self, value: Value, flag: Flags) -> bool {
        self.body[value].flags.contains(flag)
    }

    fn known(&self, value: Value) -> Known {
        self.input.legal.known[value]
    }

    /// How many bits hold a value as an unsigned number.
    fn unsigned_bits(&self, value: Value) -> u32 {
        self.body.ty(value).bits() - self.known(value).leading_zeros()
    }

    /// How many bits hold a value as a signed number.
    fn signed_bits(&self, value: Value) -> u32 {
        self.body.ty(value).bits() + 1 - self.known(value).sign_bits().max(1)
    }

    #[cold]
    fn unsupported(&self, value: Value) -> Error {
        let inst = &self.body[value];
        let message = format!("{} has no instruction for `{}` on {}", self.target, inst.op.mnemonic(), inst.ty);
        Error::unsupported(inst.position, message)
    }
}
