//! The call graph: which calls are inlined, which functions get code of their own, and in what order.
//!
//! A function is inlined at all of its calls or at none. One walk in depth decides that from the leaves up, and finds
//! the cycles (Tarjan, 1972). A call through a pointer is taken to reach every function whose address is taken.

use std::ops::Range;

use bitflags::bitflags;
use cranelift_entity::{EntityRef, SecondaryMap};
use wavelift_ir::{AddressSpace, Body, Error, Exit, Func, Global, Inlining, Kernel, Linkage, Module, Op, Position};

use crate::facts::has_flat_pointers;

/// Sizes count instructions, constants, blocks and edges, after inlining. A function of this size is always worth
/// inlining, and a larger one as long as its copies add no more than [`MAX_GROWTH`] and no pointer needs its own code.
const SMALL: u64 = 2_000;
const MAX_GROWTH: u64 = 50_000;
/// The same for a function that never returns, and so runs at most once.
const SMALL_IF_COLD: u64 = 200;
/// All copies together may add this much, plus so many times the size of the source.
const BUDGET: u64 = 2_000_000;
const BUDGET_FACTOR: u64 = 32;

bitflags! {
    /// What a function has, apart from its callees.
    #[derive(Clone, Copy, Default)]
    pub struct Traits: u8 {
        /// Calls of any kind, or addresses of functions.
        const CALLS = 1;
        /// `SetMode`.
        const SETS_MODE = 1 << 1;
        /// Operations on the stack.
        const STACK = 1 << 2;
    }
}

impl Traits {
    fn of(op: Op) -> Traits {
        match op {
            Op::Call(_) | Op::CallIndirect(_) | Op::CallDwords | Op::FuncAddr(_) => Traits::CALLS,
            Op::SetMode(_) => Traits::SETS_MODE,
            Op::Alloca(_) | Op::StackSave | Op::StackRestore | Op::GrowFrame => Traits::STACK,
            _ => Traits::empty(),
        }
    }

    /// Those of the instructions that are in the blocks of a body.
    pub fn of_placed(body: &Body) -> Traits {
        placed(body).fold(Traits::empty(), |all, (op, _)| all | Traits::of(op))
    }
}

/// What decides about inlining, besides the functions themselves.
#[derive(Clone, Copy)]
pub struct Policy {
    /// Otherwise every call that can be is a real one.
    pub inlines: bool,
    /// Whether the target can access memory through a flat pointer. Only inlining finds out where one points.
    pub has_flat_addressing: bool,
}

/// A function that is compiled by itself, for the kernels of one float mode.
#[derive(Clone, Copy)]
pub struct Routine {
    /// Its source.
    pub func: Func,
    /// Its group: functions that reach each other share one, and callees have earlier ones than their other callers.
    pub group: usize,
    mode: u8,
    max_group_size: u32,
}

impl Routine {
    /// What holds of all the kernels that it runs in.
    pub fn kernel(self) -> Kernel {
        let [flush_f32_denormals, flush_f16_f64_denormals, no_ieee_mode, no_dx10_clamp] =
            [0, 1, 2, 3].map(|bit| self.mode >> bit & 1 != 0);
        let max_group_size = self.max_group_size;
        Kernel {
            max_group_size,
            flush_f32_denormals,
            flush_f16_f64_denormals,
            no_ieee_mode,
            no_dx10_clamp,
            ..Kernel::default()
        }
    }
}

fn mode_of(kernel: &Kernel) -> u8 {
    let bits = [kernel.flush_f32_denormals, kernel.flush_f16_f64_denormals, kernel.no_ieee_mode, kernel.no_dx10_clamp];
    bits.into_iter().rev().fold(0, |mode, bit| mode << 1 | u8::from(bit))
}

/// What a function inherits from those that reach it.
#[derive(Clone, Copy, Default)]
struct Context {
    /// A bit for the float mode of each kernel.
    modes: u16,
    max_group_size: u32,
    /// Its code is in some routine, if only by inlining.
    is_in_routine: bool,
}

impl Context {
    fn add(&mut self, other: Context) {
        self.modes |= other.modes;
        self.max_group_size = self.max_group_size.max(other.max_group_size);
        self.is_in_routine |= other.is_in_routine;
    }
}

#[derive(Clone, Default)]
struct Node {
    traits: Traits,
    is_reached: bool,
    has_address: bool,
    /// Its calls stay calls.
    is_called: bool,
    /// How many calls name it.
    sites: u64,
    /// Its run of `edges`, with one for each call.
    edges: Range<usize>,
    size: u64,
    /// Its number in the order of the walk, from 1, and the lowest of an open node that it reaches.
    number: u32,
    lowest: u32,
    is_on_path: bool,
    group: Option<usize>,
    context: Context,
    first_routine: usize,
}

/// The analysis of one module. It keeps its allocations for the next.
#[derive(Default)]
pub struct CallGraph {
    /// After those of the functions comes one that stands for any callee of a pointer.
    nodes: SecondaryMap<Func, Node>,
    functions: usize,
    edges: Vec<Func>,
    /// The nodes that were reached; in the end, group by group.
    order: Vec<Func>,
    routines: Vec<Routine>,
    changed_mode: u32,
}

impl CallGraph {
    /// Analyses what some kernels and the module's variables reach.
    pub fn compute(&mut self, module: &Module, kernels: &[Func], policy: Policy) -> Result<(), Error> {
        self.nodes.clear();
        self.edges.clear();
        self.order.clear();
        self.routines.clear();
        (self.functions, self.changed_mode) = (module.functions.len(), 0);
        self.find_edges(module, kernels)?;
        if self.edges.is_empty() {
            return Ok(());
        }
        self.walk(module, kernels, policy);
        self.list_routines(module, kernels)?;
        if !self.routines.is_empty() {
            let setters = self.order.iter().filter(|&&func| self.nodes[func].traits.contains(Traits::SETS_MODE));
            let changes = setters.map(|&func| crate::pin::changes_seen_outside(&module.functions[func].body));
            self.changed_mode = changes.fold(0, |all, changed| all | changed);
        }
        Ok(())
    }

    /// Those of a function that is reached.
    pub fn traits(&self, func: Func) -> Traits {
        self.nodes[func].traits
    }

    /// Whether the calls of a function are replaced by its body.
    pub fn is_inlined(&self, func: Func) -> bool {
        !self.nodes[func].is_called
    }

    /// Whether a pointer may name a function.
    pub fn has_address(&self, func: Func) -> bool {
        self.nodes[func].has_address
    }

    /// In the order of their groups.
    pub fn routines(&self) -> &[Routine] {
        &self.routines
    }

    /// The number of the routine that a call of `func` enters, in a kernel's mode.
    pub fn routine(&self, func: Func, kernel: &Kernel) -> usize {
        self.variant(func, 1 << mode_of(kernel))
    }

    /// The number of the routine that a pointer to `func` names.
    pub fn pointee(&self, func: Func) -> usize {
        self.variant(func, self.nodes[self.any_pointee()].context.modes)
    }

    fn variant(&self, func: Func, mode: u16) -> usize {
        let node = &self.nodes[func];
        node.first_routine + (node.context.modes & (mode - 1)).count_ones() as usize
    }

    /// The [group](Routine::group) of a function or, with none, of a call through a pointer.
    pub fn group(&self, func: Option<Func>) -> usize {
        self.nodes[func.unwrap_or(self.any_pointee())].group.unwrap_or(0)
    }

    /// The bits of the float mode that may not have their initial values on entry to a routine, or after a call.
    pub fn changed_mode(&self) -> u32 {
        self.changed_mode
    }

    /// Each kernel with each variable in LDS that a routine uses for it.
    pub fn shared_locals(&self, module: &Module, kernels: &[Func]) -> Vec<(Func, Global)> {
        let (mut uses, mut pairs) = (Vec::new(), Vec::new());
        for &func in self.order.iter().filter(|&&func| self.nodes[func].context.is_in_routine) {
            for (op, _) in module.functions.get(func).into_iter().flat_map(|function| placed(&function.body)) {
                match op {
                    Op::GlobalAddr(global) if module.globals[global].space == AddressSpace::Local => {
                        uses.push((global, func))
                    }
                    _ => {}
                }
            }
        }
        tiny_sort::unstable::sort(&mut uses[..]);
        let (variables, group) = (uses.chunk_by(|a, b| a.0 == b.0).collect::<Vec<_>>(), |func| self.group(Some(func)));
        // One pass from the leaves up serves all kernels, and as many variables as a word has bits.
        for batch in variables.chunks(u64::BITS as usize) {
            let mut reached = vec![0u64; self.order.len()];
            for (bit, uses) in batch.iter().enumerate() {
                uses.iter().for_each(|&(_, func)| reached[group(func)] |= 1 << bit);
            }
            for &func in &self.order {
                self.callees(func).iter().for_each(|&callee| reached[group(func)] |= reached[group(callee)]);
            }
            for &kernel in kernels {
                let shared = batch.iter().enumerate().filter(|(bit, _)| reached[group(kernel)] >> bit & 1 != 0);
                pairs.extend(shared.map(|(_, uses)| (kernel, uses[0].0)));
            }
        }
        pairs
    }

    fn any_pointee(&self) -> Func {
        Func::new(self.functions)
    }

    fn callees(&self, func: Func) -> &[Func] {
        &self.edges[self.nodes[func].edges.clone()]
    }

    fn reach(&mut self, func: Func) {
        if !std::mem::replace(&mut self.nodes[func].is_reached, true) {
            self.order.push(func);
        }
    }

    fn take_address(&mut self, module: &Module, func: Func, position: Position) -> Result<(), Error> {
        let function = &module.functions[func];
        if function.linkage == Linkage::Imported {
            let message = format!("the address of `{}` is taken, but it is only declared", function.name);
            return Err(Error::unsupported(position, message));
        }
        self.nodes[func].has_address = true;
        self.reach(func);
        Ok(())
    }

    fn find_edges(&mut self, module: &Module, kernels: &[Func]) -> Result<(), Error> {
        kernels.iter().for_each(|&kernel| self.reach(kernel));
        for data in module.globals.values() {
            data.functions.iter().try_for_each(|pointer| self.take_address(module, pointer.target, data.position))?;
        }
        let mut next = 0;
        while let Some(&func) = self.order.get(next) {
            let (body, first) = (&module.functions[func].body, self.edges.len());
            // This walk is the quicker one, and most kernels need no other.
            let has_traits = body.insts.values().any(|inst| !Traits::of(inst.op).is_empty());
            (self.nodes[func].traits, next) =
                (if has_traits { Traits::of_placed(body) } else { Traits::empty() }, next + 1);
            if !self.nodes[func].traits.contains(Traits::CALLS) {
                continue;
            }
            for (op, position) in placed(body) {
                match op {
                    Op::Call(callee) => {
                        self.nodes[callee].sites += 1;
                        self.edges.push(callee);
                        self.reach(callee);
                    }
                    Op::CallIndirect(_) | Op::CallDwords => self.edges.push(self.any_pointee()),
                    Op::FuncAddr(pointee) => self.take_address(module, pointee, position)?,
                    _ => {}
                }
            }
            self.nodes[func].edges = first..self.edges.len();
        }
        let (first, any) = (self.edges.len(), self.any_pointee());
        self.edges.extend(self.order.iter().filter(|&&func| self.nodes[func].has_address));
        self.nodes[any].edges = first..self.edges.len();
        Ok(())
    }

    /// Decides about inlining, and puts `order` in groups.
    fn walk(&mut self, module: &Module, kernels: &[Func], policy: Policy) {
        let mut budget = BUDGET;
        for func in self.order.drain(..) {
            self.nodes[func].size = size_of(&module.functions[func].body);
            budget += BUDGET_FACTOR * self.nodes[func].size;
        }
        let (any, mut numbers, mut groups) = (self.any_pointee(), 0, 0);
        // The nodes that are being visited, each with the edges that it has left, and those that have no group yet.
        let (mut path, mut open) = (Vec::<(Func, Range<usize>)>::new(), Vec::new());
        for &root in [any].iter().chain(kernels) {
            let mut entered = Some(root).filter(|&root| self.nodes[root].number == 0);
            loop {
                if let Some(func) = entered.take() {
                    let node = &mut self.nodes[func];
                    numbers += 1;
                    (node.number, node.lowest, node.is_on_path) = (numbers, numbers, true);
                    path.push((func, node.edges.clone()));
                    open.push(func);
                }
                let Some((func, edges)) = path.last_mut() else { break };
                let func = *func;
                if let Some(&callee) = self.edges[edges.clone()].first() {
                    let node = &mut self.nodes[callee];
                    if node.number == 0 {
                        entered = Some(callee);
                        continue;
                    }
                    edges.start += 1;
                    // Every cycle of direct calls has such an edge, so inlining ends.
                    node.is_called |= node.is_on_path && func != any;
                    let (lowest, size) =
                        (node.group.map_or(node.lowest, |_| u32::MAX), if node.is_called { 0 } else { node.size });
                    let caller = &mut self.nodes[func];
                    (caller.lowest, caller.size) = (caller.lowest.min(lowest), caller.size + size);
                    continue;
                }
                path.pop();
                let node = &mut self.nodes[func];
                node.is_on_path = false;
                node.is_called =
                    node.is_called || func == any || node.sites > 0 && !node.inlines(module, func, policy, &mut budget);
                if node.lowest == node.number {
                    let first = open.iter().rposition(|&member| member == func).expect("it has no group yet");
                    open[first..].iter().for_each(|&member| self.nodes[member].group = Some(groups));
                    self.order.extend(open.drain(first..));
                    groups += 1;
                }
            }
        }
    }

    fn list_routines(&mut self, module: &Module, kernels: &[Func]) -> Result<(), Error> {
        for &func in kernels {
            let kernel = module.functions[func].kernel.as_ref().expect("only kernels are roots");
            let max_group_size = kernel.most_items();
            self.nodes[func].context = Context { modes: 1 << mode_of(kernel), max_group_size, is_in_routine: false };
        }
        let (any, order) = (self.any_pointee(), std::mem::take(&mut self.order));
        let groups: Vec<&[Func]> = order.chunk_by(|&a, &b| self.nodes[a].group == self.nodes[b].group).collect();
        for &group in groups.iter().rev() {
            let mut context = Context::default();
            for node in group.iter().map(|&func| &self.nodes[func]) {
                context.add(Context { is_in_routine: node.context.is_in_routine || node.is_called, ..node.context });
            }
            if context.modes == 0 {
                // Only pointers that no kernel calls lead here, so any context will do.
                (context.modes, context.max_group_size) = (1, Kernel::default().max_group_size);
            }
            for &func in group {
                self.nodes[func].context = context;
                self.nodes[func].edges.clone().for_each(|edge| self.nodes[self.edges[edge]].context.add(context));
            }
        }
        for (group, &members) in groups.iter().enumerate() {
            for &func in members.iter().filter(|&&func| func != any) {
                let node = &mut self.nodes[func];
                node.first_routine = self.routines.len();
                let Context { modes, max_group_size, .. } = node.context;
                let modes = (0..16).filter(|mode| (node.is_called || node.has_address) && modes >> mode & 1 != 0);
                self.routines.extend(modes.map(|mode| Routine { func, group, mode, max_group_size }));
            }
        }
        self.order = order;
        match self.callees(any).first() {
            Some(&func) if !self.nodes[any].context.modes.is_power_of_two() => Err(Error::unsupported(
                module.functions[func].position,
                "a function has one address, so the kernels that call through pointers must have one float mode",
            )),
            _ => Ok(()),
        }
    }
}

impl Node {
    /// Whether to inline a function whose size is known. If so, its copies are taken from the budget.
    fn inlines(&self, module: &Module, func: Func, policy: Policy, budget: &mut u64) -> bool {
        let function = &module.functions[func];
        // The first copy only moves the code, unless a pointer or the host needs the original too.
        let is_moved = !self.has_address && function.kernel.is_none();
        let (body, growth) = (&function.body, (self.sites - u64::from(is_moved)).saturating_mul(self.size));
        let returns = body.blocks.values().any(|block| matches!(block.exit, Exit::Return(_)));
        let is_wanted = match function.inlining {
            // The inliner reports that it has no body.
            _ if function.linkage == Linkage::Imported => return true,
            // Its return is what frees the memory.
            _ if self.traits.contains(Traits::STACK) && placed(body).any(|(op, _)| matches!(op, Op::Alloca(_))) => {
                false
            }
            _ if !policy.has_flat_addressing && has_flat_pointers(body) => true,
            _ if !policy.inlines => false,
            Inlining::Always => true,
            Inlining::Never => false,
            _ if returns => self.size <= SMALL || !self.has_address && growth <= MAX_GROWTH,
            _ => self.size <= SMALL_IF_COLD || growth == 0,
        };
        let left = budget.checked_sub(growth).filter(|_| is_wanted);
        left.inspect(|&left| *budget = left).is_some()
    }
}

/// The instructions that are in a block. Others may name what does not exist.
fn placed(body: &Body) -> impl Iterator<Item = (Op, Position)> {
    body.blocks.keys().flat_map(|block| body.insts(block)).map(|&value| (body[value].op, body[value].position))
}

fn size_of(body: &Body) -> u64 {
    let edges = body.blocks.values().flat_map(|block| &block.edges).map(|edge| 1 + edge.args.len());
    let calls = body.insts.values().filter(|inst| matches!(inst.op, Op::Call(_)));
    let lists = edges.chain(calls.map(|call| call.args.as_slice(&body.lists).len()));
    (body.insts.len() + body.blocks.len() + body.slots.len() + lists.sum::<usize>()) as u64
}
