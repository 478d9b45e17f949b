//! Control flow, as labels and edges to them.
//!
//! Structured code is full of labels that need no block. One that only a jump reaches continues the block of that
//! jump, and one that does nothing but jump hands its edges on.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, entity_impl};
use wavelift_ir::{Block, Edge, Exit, ValueList};

use super::Lowering;

/// Labels that are made one after another have consecutive numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(u32);
entity_impl!(Label);

#[derive(Clone, Copy, PartialEq, Eq)]
struct Pending(u32);
entity_impl!(Pending);

/// An edge whose target has no block yet.
#[derive(Clone, Copy)]
struct PendingData {
    source: Block,
    number: u32,
    next: PackedOption<Pending>,
}

/// A list of pending edges.
#[derive(Clone, Copy)]
struct Edges {
    first: Pending,
    last: Pending,
    /// Of the variables, if all the edges bring the same.
    version: Option<u32>,
}

#[derive(Clone, Copy, Default)]
struct LabelData {
    /// Set for a label that is entered before all its edges are made.
    block: PackedOption<Block>,
    edges: Option<Edges>,
}

#[derive(Default)]
pub(super) struct Flow {
    labels: PrimaryMap<Label, LabelData>,
    pending: PrimaryMap<Pending, PendingData>,
    /// The block last entered, with all its edges, which are still pending because it may turn out empty.
    fresh: Option<(Block, Option<Edges>)>,
    /// A block that did turn out empty.
    spare: Option<Block>,
}

impl Flow {
    pub fn clear(&mut self) {
        self.labels.clear();
        self.pending.clear();
        (self.fresh, self.spare) = (None, None);
    }
}

impl Lowering {
    pub fn label(&mut self) -> Label {
        self.flow.labels.push(LabelData::default())
    }

    /// Goes on at a label that no later edge leads to. The current block must have ended.
    pub fn enter(&mut self, label: Label) {
        let edges = self.flow.labels[label].edges;
        if edges.and_then(|edges| edges.version) != Some(self.variables.version) {
            self.variables.forget();
        } else if let Some(source) = edges.and_then(|edges| self.only_jump(edges)) {
            self.out.block = source.into();
            return;
        }
        let block = self.new_block();
        (self.out.block, self.flow.fresh) = (block.into(), Some((block, edges)));
    }

    /// Goes on at a label that later edges may lead to. The current block must have ended.
    pub fn enter_loop(&mut self, label: Label) {
        self.variables.forget();
        let header = self.new_block();
        match self.flow.labels[label].edges {
            Some(edges) if self.only_jump(edges).is_none() => {
                let preheader = self.new_block();
                self.bind(edges, preheader);
                self.out.body.end(preheader, Exit::Jump, &[(header, &[])]);
            }
            Some(edges) => self.bind(edges, header),
            None => {}
        }
        (self.flow.labels[label].block, self.out.block) = (header.into(), header.into());
    }

    pub fn jump(&mut self, target: Label) {
        if let Some((block, edges)) = self.flow.fresh
            && self.out.block == block.into()
            && self.out.body[block].insts.is_empty()
            && !self.variables.any_written()
            // A latch that gathers edges stays.
            && (self.flow.labels[target].block.is_none() || edges.is_none_or(|edges| edges.first == edges.last))
        {
            (self.flow.fresh, self.flow.spare, self.out.block) = (None, Some(block), None.into());
            return edges.into_iter().for_each(|edges| self.lead_to(edges, target));
        }
        self.end(Exit::Jump, &[target]);
    }

    /// Ends the current block, if there is one, with an edge to each target.
    pub fn end(&mut self, exit: Exit, targets: &[Label]) {
        let Some(source) = self.out.block.take() else { return };
        if let Some((block, Some(edges))) = self.flow.fresh.take() {
            self.bind(edges, block);
        }
        self.variables.end_block(source);
        let position = self.out.body.position;
        let data = &mut self.out.body[source];
        (data.exit, data.position) = (exit, position);
        data.edges.clear();
        for (number, &target) in (0..).zip(targets) {
            self.out.body[source].edges.push(Edge { target: source, args: ValueList::new() });
            let edge = self.flow.pending.push(PendingData { source, number, next: None.into() });
            self.lead_to(Edges { first: edge, last: edge, version: Some(self.variables.version) }, target);
        }
    }

    /// A block that was made but never needed must still end.
    pub(super) fn end_spare_block(&mut self) {
        if let Some(block) = self.flow.spare.take() {
            self.out.body[block].exit = Exit::Unreachable;
        }
    }

    fn new_block(&mut self) -> Block {
        self.flow.spare.take().unwrap_or_else(|| self.out.body.add_block())
    }

    /// The source of the edges, if they are one jump.
    fn only_jump(&self, edges: Edges) -> Option<Block> {
        let source = self.flow.pending[edges.first].source;
        (edges.first == edges.last && matches!(self.out.body[source].exit, Exit::Jump)).then_some(source)
    }

    fn lead_to(&mut self, edges: Edges, target: Label) {
        let label = &mut self.flow.labels[target];
        match (label.block.expand(), &mut label.edges) {
            (Some(block), _) => self.bind(edges, block),
            (None, None) => label.edges = Some(edges),
            (None, Some(earlier)) => {
                self.flow.pending[earlier.last].next = edges.first.into();
                (earlier.last, earlier.version) = (edges.last, earlier.version.filter(|&it| Some(it) == edges.version));
            }
        }
    }

    fn bind(&mut self, edges: Edges, target: Block) {
        let mut next = Some(edges.first);
        while let Some(edge) = next.map(|edge| self.flow.pending[edge]) {
            self.out.body[edge.source].edges[edge.number as usize].target = target;
            next = edge.next.expand();
        }
    }
}
