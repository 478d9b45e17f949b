//! Load forwarding: a load takes the value of a dominating access to the same address, if nothing between the
//! two may write there. A scalar at a known place in constant data becomes a constant.
//!
//! Every path between two blocks stays between them in the graph's order, or in a loop that is entered between them.
//! So one list of writes, made in that order and with each loop's summed up at its header, holds all that matter.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use super::alias::{AliasAnalysis, Extent, Objects};
use super::edit::Aliases;
use super::promote::{Gather, Part};
use wavelift_ir::cfg::Loop;
use wavelift_ir::{AddressSpace, Block, Body, Module, Op, Type, Value, Width};

/// A load is not looked for further back than this many writes.
const MAX_WRITES: usize = 64;

/// The latest access through a pointer.
#[derive(Clone, Copy, Default)]
struct Latest {
    access: PackedOption<Value>,
    /// How many writes there had been.
    writes: u32,
}

/// The pass, and the memory that it reuses.
#[derive(Default)]
pub struct Forwarder {
    latest: SecondaryMap<Value, Latest>,
    writes: Vec<(Objects, Option<Extent>)>,
    written_in_loops: SecondaryMap<Loop, Objects>,
    aliases: Aliases,
    insts: Vec<Value>,
}

impl Forwarder {
    /// Takes a canonical body in which equal pointers are one value. The graph does not change.
    pub fn run(&mut self, body: &mut Body, memory: &AliasAnalysis) {
        self.latest.clear();
        self.writes.clear();
        memory.written_in_loops(body, &mut self.written_in_loops);
        for &block in memory.cfg.order() {
            self.writes.extend(memory.cfg.loop_headed_by(block).map(|id| (self.written_in_loops[id], None)));
            self.insts.clear();
            for place in 0..body.insts(block).len() {
                self.visit(body, memory, block, body.insts(block)[place]);
            }
            body.set_insts(block, &self.insts);
        }
        self.aliases.apply(body);
    }

    fn visit(&mut self, body: &mut Body, memory: &AliasAnalysis, block: Block, value: Value) {
        let (written, extent) = (memory.written(body, value), Extent::of(body, value));
        if written != Objects::NONE {
            self.writes.push((written, extent));
        }
        if let (Some(extent), Op::Load(access) | Op::Store(access)) = (extent, body[value].op)
            && access.width == Width::Whole
        {
            if let Some(bits) = constant_contents(body, memory.module, value, extent) {
                return self.aliases.replace(value, body.constant(body.ty(value), bits));
            }
            let pointer = self.aliases.resolve(body.args(value)[0]);
            if let Some(known) = self.known_contents(body, memory, value, pointer, extent) {
                let (ty, part) = (body.ty(value), Part { start: 0, value: known });
                body.position = body[value].position;
                let loaded = Gather { body, block, insts: &mut self.insts }.read(&[part], 0, ty);
                return self.aliases.replace(value, loaded);
            }
            self.latest[pointer] = Latest { access: value.into(), writes: self.writes.len() as u32 };
        }
        self.insts.push(value);
    }

    /// A value whose first bytes are what a load would give.
    fn known_contents(
        &self,
        body: &Body,
        memory: &AliasAnalysis,
        load: Value,
        pointer: Value,
        extent: Extent,
    ) -> Option<Value> {
        let Latest { access, writes } = self.latest[pointer];
        let earlier = access.expand().filter(|_| matches!(body[load].op, Op::Load(_)))?;
        let known = *body.args(earlier).get(1).unwrap_or(&earlier);
        let (from, to) = (body.ty(known), body.ty(load));
        let has_whole_bytes = |ty: Type| ty.lane_bits().is_multiple_of(8);
        let fits = from == to || (has_whole_bytes(from) && has_whole_bytes(to) && to.bytes() <= from.bytes());
        if !fits || !memory.cfg.dominates(body[earlier].block.unwrap(), body[load].block.unwrap()) {
            return None;
        }
        let (read, since) = (memory.read(body, load), &self.writes[writes as usize..]);
        let misses = |&(written, place): &(Objects, Option<Extent>)| {
            !written.overlaps(read) || place.is_some_and(|place| place.is_apart_from(extent))
        };
        (read == Objects::NONE || (since.len() <= MAX_WRITES && since.iter().all(misses))).then_some(known)
    }
}

/// The bits that a load of a number gives, if it reads data that neither the host nor the loader can change.
fn constant_contents(body: &Body, module: &Module, load: Value, extent: Extent) -> Option<u64> {
    let (Op::GlobalAddr(global), Op::Load(_)) = (body[extent.base].op, body[load].op) else { return None };
    let (data, ty) = (&module.globals[global], body.ty(load));
    let is_fixed = data.space == AddressSpace::Constant && !data.exported && data.pointer_offsets().next().is_none();
    let is_number = (ty.is_int() || ty.is_float()) && !ty.is_vector() && ty.bits().is_multiple_of(8);
    let bytes = data.bytes.get(extent.start.try_into().ok()?..extent.end as usize).filter(|_| is_fixed && is_number)?;
    Some(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
}
