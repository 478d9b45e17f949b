//! Ways of changing a body in place that several passes need.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use wavelift_ir::{Block, Body, Edge, Exit, Value, ValueList};

/// Values that others have replaced, and whose uses may not have been rewritten yet.
#[derive(Default)]
pub(super) struct Aliases(SecondaryMap<Value, PackedOption<Value>>);

impl Aliases {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Also makes room for many.
    pub fn clear_for(&mut self, body: &Body) {
        self.0.clear();
        self.0.resize(body.insts.len());
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, value: Value) -> bool {
        self.0[value].is_some()
    }

    pub fn replace(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        // Only unreachable code defines a value by itself.
        if new != old {
            self.0[old] = new.into();
        }
    }

    #[inline(always)]
    pub fn resolve(&mut self, value: Value) -> Value {
        if self.contains(value) { self.follow(value) } else { value }
    }

    /// Halves the chain of aliases on its way.
    fn follow(&mut self, mut value: Value) -> Value {
        while let Some(next) = self.0[value].expand() {
            let Some(after) = self.0[next].expand() else { return next };
            self.0[value] = after.into();
            value = after;
        }
        value
    }

    pub fn apply_to_list(&mut self, body: &mut Body, mut list: ValueList) {
        for value in list.as_mut_slice(&mut body.lists) {
            *value = self.resolve(*value);
        }
    }

    pub fn apply_to_args(&mut self, body: &mut Body, value: Value) {
        for arg in body.args_mut(value) {
            *arg = self.resolve(*arg);
        }
    }

    pub fn apply_to_exit(&mut self, body: &mut Body, block: Block) {
        match &mut body[block].exit {
            Exit::Branch(value) | Exit::Switch(value, _) => *value = self.resolve(*value),
            &mut Exit::Return(values) => self.apply_to_list(body, values),
            Exit::Open | Exit::Jump | Exit::Unreachable => {}
        }
        for edge in 0..body[block].edges.len() {
            self.apply_to_list(body, body[block].edges[edge].args);
        }
    }

    /// Rewrites every use, and forgets the aliases.
    pub fn apply(&mut self, body: &mut Body) {
        if self.is_empty() {
            return;
        }
        for block in body.blocks.keys() {
            for place in 0..body.insts(block).len() {
                self.apply_to_args(body, body.insts(block)[place]);
            }
            self.apply_to_exit(body, block);
        }
        self.clear();
    }
}

/// Keeps the values of a list for which `keep`, given the place and the value, is true.
pub(super) fn retain(
    list: &mut ValueList,
    pool: &mut wavelift_ir::ValuePool,
    mut keep: impl FnMut(usize, Value) -> bool,
) {
    let values = list.as_mut_slice(pool);
    let mut kept = 0;
    for place in 0..values.len() {
        let value = values[place];
        values[kept] = value;
        kept += usize::from(keep(place, value));
    }
    if kept < values.len() {
        list.truncate(kept, pool);
    }
}

/// Copies instructions within a body, giving each copy the latest copies of its operands.
#[derive(Default)]
pub(super) struct Copier {
    copies: SecondaryMap<Value, PackedOption<Value>>,
    originals: Vec<Value>,
    values: Vec<Value>,
}

impl Copier {
    pub fn clear(&mut self) {
        self.originals.drain(..).for_each(|value| self.copies[value] = None.into());
    }

    fn set(&mut self, original: Value, copy: Value) {
        if std::mem::replace(&mut self.copies[original], copy.into()).is_none() {
            self.originals.push(original);
        }
    }

    /// The latest copy of a value, or the value itself.
    pub fn translate(&self, value: Value) -> Value {
        self.copies[value].expand().unwrap_or(value)
    }

    /// Makes an edge's arguments stand for the parameters of its target.
    pub fn pass(&mut self, body: &Body, edge: Edge) {
        let mut args = std::mem::take(&mut self.values);
        args.extend(body.list(edge.args).iter().map(|&arg| self.translate(arg)));
        body.params(edge.target).iter().zip(args.drain(..)).for_each(|(&param, arg)| self.set(param, arg));
        self.values = args;
    }

    pub fn copy_params(&mut self, body: &mut Body, from: Block, to: Block) {
        for place in 0..body.params(from).len() {
            let param = body.params(from)[place];
            self.set(param, body.add_param(to, body.ty(param)));
        }
    }

    /// Appends a block's instructions to another.
    pub fn copy_insts(&mut self, body: &mut Body, from: Block, to: Block) {
        for place in 0..body.insts(from).len() {
            let original = body.insts(from)[place];
            let mut inst = body[original];
            inst.args = inst.args.deep_clone(&mut body.lists);
            inst.args.as_mut_slice(&mut body.lists).iter_mut().for_each(|arg| *arg = self.translate(*arg));
            let copy = body.insts.push(inst);
            body.place(to, copy);
            self.set(original, copy);
        }
    }

    /// Ends a block as another does, with edges to the same blocks.
    pub fn copy_exit(&mut self, body: &mut Body, from: Block, to: Block) {
        body[to].edges.clear();
        for number in 0..body[from].edges.len() {
            let Edge { target, args } = body[from].edges[number];
            let args = self.copy_list(body, args);
            body[to].edges.push(Edge { target, args });
        }
        body[to].position = body[from].position;
        body[to].exit = match body[from].exit {
            Exit::Branch(condition) => Exit::Branch(self.translate(condition)),
            Exit::Switch(value, cases) => Exit::Switch(self.translate(value), self.copy_list(body, cases)),
            Exit::Return(values) => Exit::Return(self.copy_list(body, values)),
            exit @ (Exit::Open | Exit::Jump | Exit::Unreachable) => exit,
        };
    }

    pub fn copy_list(&self, body: &mut Body, list: ValueList) -> ValueList {
        let mut copy = list.deep_clone(&mut body.lists);
        copy.as_mut_slice(&mut body.lists).iter_mut().for_each(|value| *value = self.translate(*value));
        copy
    }
}

/// An edge without arguments.
pub(super) fn bare_edge(target: Block) -> Edge {
    Edge { target, args: ValueList::new() }
}

/// Splits blocks at `values`, which are in the order of the code. `expand` takes the block so far and the place of the
/// value in `values`. It ends that block with code that stands for the value, and returns the block that follows.
pub(super) fn expand_in_order(
    body: &mut Body,
    values: &[Value],
    mut expand: impl FnMut(&mut Body, Block, usize) -> Block,
) {
    let mut done = 0;
    while let Some(&first) = values.get(done) {
        let mut block = body[first].block.unwrap();
        let (insts, position) = (body.insts(block).to_vec(), body[block].position);
        let (exit, edges) = (body[block].exit, std::mem::take(&mut body[block].edges));
        body.set_insts(block, &[]);
        for value in insts {
            if values.get(done) == Some(&value) {
                (block, done) = (expand(body, block, done), done + 1);
            } else {
                body.place(block, value);
            }
        }
        (body[block].exit, body[block].edges, body[block].position) = (exit, edges, position);
    }
}
