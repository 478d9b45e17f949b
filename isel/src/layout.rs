//! Where the LDS variables and stack slots of a kernel or a function lie.

use std::cmp::Reverse;

use cranelift_entity::SecondaryMap;
use wavelift_ir::{AddressSpace, Error, Func, Global, GlobalData, Module, Slot, SlotData};
use wavelift_mir::Convention;

use crate::legalize::placed_align;
use crate::usage::Usage;
use crate::{Callees, Input};

#[derive(Default)]
pub struct Layout {
    pub lds_offsets: SecondaryMap<Global, u32>,
    pub slot_offsets: SecondaryMap<Slot, u32>,
    pub lds_size: u32,
    pub frame_size: u32,
}

impl Layout {
    /// Fails if the target has too little of either memory. Sorts the lists in `usage`.
    pub fn compute(&mut self, input: Input<'_>, usage: &mut Usage) -> Result<(), Error> {
        let (globals, slots, target) = (&input.module.globals, &input.legal.body.slots, input.target);
        // So that neighbouring accesses can merge into wide ones.
        let align = |it: Global| placed_align(&globals[it]);
        usage.globals.retain(|&global| globals[global].space == AddressSpace::Local);
        let shared_end = self.take_shared(input, &mut usage.globals);
        // The most aligned go first, which needs no padding, and dynamic LDS last.
        tiny_sort::unstable::sort_by_key(&mut usage.globals[..], |&it| (globals[it].size == 0, Reverse(align(it)), it));
        usage.globals.dedup();
        tiny_sort::unstable::sort_by_key(&mut usage.slots[..], |&slot| (Reverse(slots[slot].align), slot));
        usage.slots.dedup();

        let lds = lay_out(&usage.globals, shared_end, &mut self.lds_offsets, |it| (globals[it].size, align(it)));
        let frame = lay_out(&usage.slots, 0, &mut self.slot_offsets, |it| {
            let slack = slack(slots[it], input.legal.is_callee);
            (slots[it].size + slack, slots[it].align - slack)
        });
        let within = |needed: u64, limit: u32, memory: &str, culprits: &str| {
            u32::try_from(needed).ok().filter(|&needed| needed <= limit).ok_or_else(|| {
                let message =
                    format!("needs {needed} bytes of {memory} but {target} allows {limit}; shrink the {culprits}");
                Error::limit(input.position, message)
            })
        };
        self.lds_size = within(lds, target.max_lds_bytes(), "LDS", "local arrays")?;
        self.frame_size = within(frame.next_multiple_of(4), target.max_scratch_bytes(), "scratch", "private arrays")?;
        Ok(())
    }

    /// Places the variables that are shared with callees and takes them out of `own`. Gives where they end.
    fn take_shared(&mut self, Input { module, callees, func, legal, .. }: Input<'_>, own: &mut Vec<Global>) -> u64 {
        if legal.is_callee {
            own.drain(..).for_each(|global| self.lds_offsets[global] = callees.lds_offsets[global]);
            return 0;
        }
        let (first, mut end) = (callees.locals.partition_point(|&(kernel, _)| kernel < func), 0);
        own.retain(|&global| callees.locals[first..].binary_search(&(func, global)).is_err());
        for &(_, global) in callees.locals[first..].iter().take_while(|&&(kernel, _)| kernel == func) {
            self.lds_offsets[global] = callees.lds_offsets[global];
            end = end.max(u64::from(callees.lds_offsets[global]) + u64::from(module.globals[global].size));
            own.extend(is_dynamic(&module.globals[global]).then_some(global));
        }
        end
    }
}

impl Callees {
    /// Gives each variable in LDS that a function uses the lowest place that is free in all kernels that reach it. The
    /// graph must be that of these kernels.
    pub fn place_locals(&mut self, module: &Module, kernels: &[Func]) {
        self.lds_offsets.clear();
        self.locals.clear();
        if self.graph.routines().is_empty() {
            return;
        }
        self.locals = self.graph.shared_locals(module, kernels);
        let mut ends = SecondaryMap::<Func, u32>::new();
        let mut by_variable: Vec<_> = self.locals.iter().map(|&(kernel, global)| (global, kernel)).collect();
        tiny_sort::unstable::sort(&mut by_variable[..]);
        for users in by_variable.chunk_by(|a, b| a.0 == b.0) {
            let (global, data) = (users[0].0, &module.globals[users[0].0]);
            if !is_dynamic(data) {
                let free = users.iter().map(|&(_, kernel)| ends[kernel]).fold(0, u32::max);
                self.lds_offsets[global] = free.next_multiple_of(placed_align(data));
                users.iter().for_each(|&(_, kernel)| ends[kernel] = self.lds_offsets[global] + data.size);
            }
        }
        tiny_sort::unstable::sort(&mut self.locals[..]);
    }
}

/// Whether a variable is the LDS that follows all others, whose size the launch gives.
pub fn is_dynamic(data: &GlobalData) -> bool {
    data.space == AddressSpace::Local && data.size == 0
}

/// The bytes by which a slot may have to be moved up, because it is more aligned than a callee's frame.
pub fn slack(slot: SlotData, is_callee: bool) -> u32 {
    if is_callee { slot.align.saturating_sub(Convention::FRAME_ALIGN) } else { 0 }
}

/// Lays things of a size and an alignment out in order from `start` on, and gives where they end.
fn lay_out<K: cranelift_entity::EntityRef>(
    things: &[K],
    start: u64,
    offsets: &mut SecondaryMap<K, u32>,
    shape: impl Fn(K) -> (u32, u32),
) -> u64 {
    things.iter().fold(start, |end, &thing| {
        let (size, align) = shape(thing);
        let start = end.next_multiple_of(align.into());
        offsets[thing] = start as u32;
        start + u64::from(size)
    })
}
