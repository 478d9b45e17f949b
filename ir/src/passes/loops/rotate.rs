//! Rotation: a loop that tests at its top becomes a test before it and a loop that tests at its bottom, which saves a
//! branch each round and lets its first block's loads be hoisted.
//!
//! The header is copied into the preheader, and the original is left to the latch. First, each block that the header
//! immediately dominates gets parameters for the header's values, so that nothing else depends on which of the two ran.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use super::ends;
use crate::cfg::{Cfg, Loop};
use crate::passes::edit::Copier;
use crate::{Block, Body, Exit, Op, Value, ValueList};

/// The longest header that is copied.
const MAX_INSTS: usize = 32;
/// The most edges that may have to carry its values.
const MAX_EDGES: usize = 8;

#[derive(Clone, Copy, Default)]
struct Header {
    is_rotated: bool,
    /// Into the blocks that it immediately dominates.
    edges: usize,
    /// The one of those that the walk is below.
    child: PackedOption<Block>,
}

/// The pass, and the memory that it reuses.
#[derive(Default)]
pub struct Rotator {
    headers: SecondaryMap<Block, Header>,
    /// For each value of a header, how far from the end of a child's parameters its stand-in is.
    places: SecondaryMap<Value, u32>,
    values: Vec<Value>,
    copier: Copier,
}

impl Rotator {
    /// Takes a tidy body, and leaves it untidy if it returns true.
    pub fn run(&mut self, body: &mut Body, cfg: &Cfg) -> bool {
        self.headers.clear();
        for &block in &cfg.order()[1..] {
            self.headers[cfg.idom(block).unwrap_or(block)].edges += cfg.preds(block).len();
        }
        let mut any = false;
        for id in cfg.loops() {
            let header = &mut self.headers[cfg[id].header];
            header.is_rotated = header.edges <= MAX_EDGES && tests_at_top(body, cfg, id);
            if header.is_rotated {
                step_in_latch(body, cfg, id);
                any = true;
            }
        }
        if !any {
            return false;
        }
        cfg.order().iter().for_each(|&block| self.add_stand_ins(body, cfg, block));
        cfg.preorder().iter().for_each(|&block| self.use_stand_ins(body, cfg, block));
        for id in cfg.loops().filter(|&id| self.headers[cfg[id].header].is_rotated) {
            let (header, (preheader, _)) = (cfg[id].header, ends(cfg, id));
            for (&param, &arg) in body.params(header).iter().zip(body.list(body[preheader].edges[0].args)) {
                self.copier.set(param, arg);
            }
            self.copier.copy_block(body, header, preheader);
            self.copier.clear();
        }
        true
    }

    fn rotated_parent(&self, cfg: &Cfg, block: Block) -> Option<Block> {
        cfg.idom(block).filter(|&parent| self.headers[parent].is_rotated)
    }

    fn add_stand_ins(&mut self, body: &mut Body, cfg: &Cfg, block: Block) {
        let Some(header) = self.rotated_parent(cfg, block) else { return };
        self.values.clear();
        self.values.extend(body.params(header).iter().chain(body.insts(header)));
        for (&value, from_end) in self.values.iter().zip((1..=self.values.len() as u32).rev()) {
            self.places[value] = from_end;
            body.add_param(block, body.ty(value));
        }
        for &pred in cfg.preds(block) {
            for edge in body.blocks[pred].edges.iter_mut().filter(|edge| edge.target == block) {
                edge.args.extend(self.values.iter().copied(), &mut body.lists);
            }
        }
    }

    fn use_stand_ins(&mut self, body: &mut Body, cfg: &Cfg, block: Block) {
        if let Some(header) = self.rotated_parent(cfg, block) {
            self.headers[header].child = block.into();
        }
        let stand_in = |body: &Body, value: Value| match body[value].block.expand() {
            Some(home) if home != block && self.headers[home].is_rotated => {
                let params = body.params(self.headers[home].child.unwrap());
                params[params.len() - self.places[value] as usize]
            }
            _ => value,
        };
        let rewrite = |body: &mut Body, mut list: ValueList| {
            for place in 0..body.list(list).len() {
                let value = stand_in(body, body.list(list)[place]);
                list.as_mut_slice(&mut body.lists)[place] = value;
            }
        };
        for place in 0..body.insts(block).len() {
            let value = body.insts(block)[place];
            for index in 0..body.args(value).len() {
                body.args_mut(value)[index] = stand_in(body, body.args(value)[index]);
            }
        }
        for edge in 0..body[block].edges.len() {
            rewrite(body, body[block].edges[edge].args);
        }
        match body[block].exit {
            Exit::Branch(condition) => body[block].exit = Exit::Branch(stand_in(body, condition)),
            Exit::Return(values) => rewrite(body, values),
            _ => {}
        }
    }
}

/// Repeats in the latch each step of a counter that the header takes. Otherwise the rotated loop would carry the counter
/// and its next value as two parameters, with nothing to show that they are a constant apart.
fn step_in_latch(body: &mut Body, cfg: &Cfg, id: Loop) {
    let (header, (_, latch)) = (cfg[id].header, ends(cfg, id));
    let mut args = body[latch].edges[0].args;
    for place in 0..body.params(header).len() {
        let (param, next) = (body.params(header)[place], body.list(args)[place]);
        if let (op @ (Op::Add | Op::PtrAdd), &[from, step]) = body.view(next)
            && from == param
            && body[next].block == header.into()
            && body[step].block != header.into()
        {
            body.position = body[next].position;
            let again = body.append(latch, op, body.ty(next), body[next].flags, &[from, step]);
            args.as_mut_slice(&mut body.lists)[place] = again;
        }
    }
}

fn tests_at_top(body: &Body, cfg: &Cfg, id: Loop) -> bool {
    let (header, (_, latch)) = (cfg[id].header, ends(cfg, id));
    let can_copy = |&value: &Value| match body[value].op {
        Op::Load(access) => access.is_plain(),
        op => op.is_pure(),
    };
    matches!(body[latch].exit, Exit::Jump)
        && body.successors(header).any(|target| !cfg.contains(id, target))
        && body.insts(header).len() <= MAX_INSTS
        && body.insts(header).iter().all(can_copy)
}
