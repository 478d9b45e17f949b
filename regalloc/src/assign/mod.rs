//! Register assignment, in one walk over the blocks in the order of their numbers.
//!
//! In SSA form a value can take any register that is free at its definition, so the work lies in choosing one that
//! saves moves later, guided by the affinities in [`crate::ranges`]. A live range may be split or spilled at any
//! instruction, and moves on the edges reconcile the blocks afterwards. Then all operands are physical, and no
//! parameter or pseudo-instruction of SSA form is left.

mod agprs;
mod allocations;
mod calls;
mod choose;
mod edges;
mod entry;
mod file;
mod inst;
mod loops;
mod results;
mod slots;
mod sources;
mod spill;
mod tiles;

use cranelift_entity::EntityRef;
use wavelift_mc::{Reg, Target};
use wavelift_mir::{Block, Class, Function, Inst, Operand, Operands, VReg};

use self::allocations::{Allocation, Allocations, Moment};
use self::file::RegFile;
use crate::limits::Limits;
use crate::liveness::Liveness;
use crate::moves::{Loc, Mover, SpillArea};
use crate::ranges::LiveRanges;
use crate::regset::{CLASSES, RegSet, index_of, reg_at};
use crate::{AllocError, reset};

/// With more live VGPRs than this, the file is kept in [`tiles`].
const CROWDED: u32 = 64;

/// The moments, by class, at which the walk entered a block and left it.
#[derive(Clone, Copy, Default)]
struct BlockState {
    /// `None` if the block simply carries on from its only predecessor.
    entry: [Option<Moment>; 2],
    exit: [Moment; 2],
    /// The registers that values had at the end.
    taken: [RegSet; 2],
    leave: Option<edges::Leave>,
}

#[derive(Clone, Copy)]
struct Loop {
    header: Block,
    last: Block,
    /// The first and the last position.
    start: u32,
    end: u32,
}

/// The new instructions up to `end` go before an old one, or in its place.
#[derive(Clone, Copy)]
struct Edit {
    index: usize,
    end: usize,
    removes: bool,
}

/// The state of the walk. Its memory is reused between functions.
#[derive(Default)]
pub struct State {
    files: [RegFile; 2],
    allocations: Allocations,
    /// For each value, its bits if it is a constant. Empty until spilling begins.
    constants: Vec<Option<u32>>,
    blocks: Vec<BlockState>,
    /// The last block of each graph that the walk has entered.
    previous: [Option<Block>; 2],
    /// The loops around the current block, innermost last.
    loops: Vec<Loop>,
    /// The instructions that the current block gains, and where they go.
    out: Vec<Inst>,
    edits: Vec<Edit>,
    /// A buffer for [`State::apply_edits`].
    edited: Vec<Inst>,
    mover: Mover,
    edges: edges::Edges,
    uses: spill::Uses,
    slots: slots::Slots,
    agprs: agprs::Agprs,
    calls: calls::Calls,

    /// The first instruction of the block that [`Assigner::reload_ahead`] has not seen.
    reloaded_up_to: usize,
    /// The result of the last operation that is still without a partner for dual issue.
    unpaired: Option<Reg>,
    has_dual_issue: bool,
    /// See [`Assigner::find_co_sources`]. Empty without dual issue.
    co_sources: Vec<Option<VReg>>,
    /// Whether a file's `just_read` has members.
    has_just_read: bool,
    /// On entry to a block: the edges from earlier blocks, each with the moment at which it was left.
    arrivals: Vec<(Moment, Operands)>,
    /// The result of [`Assigner::list_moved`].
    moved: Vec<VReg>,
    /// On entry to a loop: the values that it keeps in registers.
    entering: Vec<loops::Entering>,

    /// While sources are gathered: the registers that they come from.
    sources: [RegSet; 2],
    /// While sources are gathered: those that die.
    dying: Vec<VReg>,
    /// The values that have lost their registers to the current instruction.
    evicted: Vec<VReg>,
    /// Where values were before the current instruction's moves. A value's first entry counts.
    origins: Vec<(VReg, Loc)>,
}

pub struct Assigner<'a> {
    function: &'a mut Function,
    target: &'a Target,
    liveness: &'a Liveness,
    ranges: &'a mut LiveRanges,
    state: &'a mut State,
    block: Block,
    /// The block's instructions, which are out of the function while they get their registers.
    insts: &'a [Inst],
    now: u32,
}

pub fn assign(
    function: &mut Function,
    limits: &Limits,
    liveness: &Liveness,
    ranges: &mut LiveRanges,
    state: &mut State,
) -> Result<(), AllocError> {
    let (target, block) = (&limits.target, Block::new(0));
    Assigner { function, target, liveness, ranges, state, block, insts: &[], now: 0 }.start(limits);
    for block in function.blocks.keys() {
        let (mut insts, now) = (std::mem::take(&mut function.blocks[block].insts), ranges.blocks[block.index()].start);
        let assigned = Assigner { function, target, liveness, ranges, state, block, insts: &insts, now }.assign_block();
        state.apply_edits(&mut insts);
        function.blocks[block].insts = insts;
        assigned?;
    }
    let mut assigner = Assigner { function, target, liveness, ranges, state, block, insts: &[], now: 0 };
    assigner.resolve_edges();
    for data in assigner.function.blocks.values_mut() {
        for links in &mut data.links {
            links.params = Operands::default();
            links.succs.iter_mut().for_each(|edge| edge.args = Operands::default());
        }
    }
    assigner.place_slots(limits)
}

impl State {
    fn apply_edits(&mut self, insts: &mut Vec<Inst>) {
        let first = self.edits.first().map_or(insts.len(), |edit| edit.index);
        let (mut old, mut new) = (first, 0);
        for Edit { index, end, removes } in self.edits.drain(..) {
            self.edited.extend_from_slice(&insts[old..index]);
            self.edited.extend_from_slice(&self.out[new..end]);
            (old, new) = (index + usize::from(removes), end);
        }
        self.edited.extend_from_slice(&insts[old..]);
        insts.truncate(first);
        insts.append(&mut self.edited);
        self.out.clear();
    }
}

impl Assigner<'_> {
    fn start(&mut self, limits: &Limits) {
        let state = &mut *self.state;
        state.allocations.start(self.function.classes.len());
        state.constants.clear();
        reset(&mut state.blocks, self.function.blocks.len(), BlockState::default());
        state.previous = [None; 2];
        state.loops.clear();
        state.out.clear();
        state.edits.clear();
        state.evicted.clear();
        state.origins.clear();
        state.sources = [RegSet::EMPTY; 2];
        state.uses.forget();
        state.agprs.are_operands = false;
        state.has_dual_issue = self.target.has_dual_issue();
        state.mover.start(SpillArea { agprs: limits.agprs, frame_start: self.function.frame.size.next_multiple_of(4) });
        let pressure = self.ranges.pressure;
        self.find_calls();
        self.find_co_sources();
        for class in CLASSES {
            let usable = limits.usable(class, pressure);
            let is_short = pressure[class as usize] as usize > usable.len();
            let is_crowded = class == Class::Vector && (is_short || pressure[class as usize] > CROWDED);
            let tile = if is_crowded && self.ranges.widest >= 4 { 1 << self.ranges.widest.min(16).ilog2() } else { 1 };
            let preferred = limits.preferred(class, pressure) + self.state.calls.clobbered[class as usize];
            let preferred = preferred.next_multiple_of(tile.min(4));
            self.state.files[class as usize].start_function(class, usable, preferred, tile);
            if is_short {
                self.prepare_spilling();
            }
            if is_short && class == Class::Vector && limits.has_agpr_operands() {
                self.prepare_agprs();
            }
        }
        self.reserve_for_call();
    }

    fn assign_block(&mut self) -> Result<(), AllocError> {
        self.state.reloaded_up_to = 0;
        self.state.unpaired = None;
        while self.state.loops.pop_if(|current| current.last < self.block).is_some() {}
        let [linear, logical] = &self.function.blocks[self.block].links;
        let last = linear.preds.iter().chain(&logical.preds).fold(None, |last, &pred| last.max(Some(pred)));
        if let Some(last) = last.filter(|&last| last >= self.block) {
            let end = self.ranges.blocks[last.index()].end;
            self.state.uses.last_loop_entry = self.now;
            self.state.loops.push(Loop { header: self.block, last, start: self.now, end });
        }
        for class in CLASSES {
            self.enter(class)?;
        }
        for inst in self.insts {
            self.now += 1;
            self.assign_inst(inst, self.ranges.constraints[self.now as usize])?;
        }
        let block = &mut self.state.blocks[self.block.index()];
        block.exit = CLASSES.map(|class| self.state.allocations.now(class));
        block.taken = self.state.files.each_ref().map(|file| file.taken);
        Ok(())
    }

    /// Makes room for the slots: in the frame, and in VGPRs above all others.
    fn place_slots(&mut self, limits: &Limits) -> Result<(), AllocError> {
        let Mover { area, slots_touched: [scalars, vectors], ref lane_operands, .. } = self.state.mover;
        if vectors > area.agprs {
            self.function.frame.size = area.frame_start + 4 * (vectors - area.agprs);
        }
        if scalars == 0 {
            return Ok(());
        }
        let operands = &self.function.operands;
        let mut is_lane = lane_operands.iter().map(|&at| at as usize).peekable();
        let others = operands.iter().enumerate().filter(|(at, _)| is_lane.next_if_eq(at).is_none());
        let ends = others.filter_map(|(_, operand)| match *operand {
            Operand::Phys(reg) if reg.is_vector() && !reg.is_agpr() => Some(reg.index() + 1),
            _ => None,
        });
        let (first, count) =
            (ends.fold(self.function.reserved_vgprs, u16::max), scalars.div_ceil(self.target.wave_size()));
        if u32::from(first) + count > limits.most_vgprs {
            return Err(AllocError::TooManyScalars(self.ranges.pressure[Class::Scalar as usize]));
        }
        let first = self.place_lanes(first, count as u16, limits.most_vgprs as u16);
        for &at in &self.state.mover.lane_operands {
            if let Operand::Phys(reg) = &mut self.function.operands[at as usize] {
                *reg = reg.plus(first);
            }
        }
        Ok(())
    }

    fn file(&self, class: Class) -> &RegFile {
        &self.state.files[class as usize]
    }

    /// The register of a value, if it is live and has one.
    fn home(&self, class: Class, value: VReg) -> Option<usize> {
        self.state.allocations.of(value).reg().map(index_of).filter(|&index| self.file(class).is_home(index, value))
    }

    fn set_home(&mut self, class: Class, index: usize, value: VReg) {
        self.state.files[class as usize].take(index, value);
        self.set_reg(class, value, Some(reg_at(class, index)));
    }

    fn set_reg(&mut self, class: Class, value: VReg, reg: Option<Reg>) {
        self.state.allocations.set(class, value, self.state.allocations.of(value).with_reg(reg));
    }

    /// The bits of a value that can be rematerialized instead of spilled.
    fn constant(&self, value: VReg) -> Option<u32> {
        *self.state.constants.get(value.index())?
    }

    /// Lists the values that may have been in different places at two moments. Returns false instead if it is quicker
    /// to look at all that are live on entry to `block`.
    fn list_moved(&mut self, class: Class, moments: [Moment; 2], block: Block) -> bool {
        let most = 4 * self.liveness.count(block, class) + 64;
        self.state.allocations.list_moved(class, moments, most, &mut self.state.moved)
    }

    /// The index of the current instruction in its block.
    fn index(&self) -> usize {
        (self.now - self.ranges.blocks[self.block.index()].start - 1) as usize
    }

    /// Puts the latest new instructions before the current one, or in its place.
    fn edit(&mut self, removes: bool) {
        self.state.edits.push(Edit { index: self.index(), end: self.state.out.len(), removes });
    }

    /// The cheapest location from which to read a value that has `allocation`.
    fn at(&self, value: VReg, allocation: Allocation) -> Option<Loc> {
        (allocation.reg().map(Loc::Reg))
            .or_else(|| self.constant(value).map(Loc::Imm))
            .or_else(|| allocation.is_stored().then(|| self.state.slots.of(self.function.classes[value], value)))
    }

    /// Where the current instruction's moves can read a value.
    fn source(&self, value: VReg) -> Loc {
        match self.state.origins.iter().find(|origin| origin.0 == value) {
            Some(&(_, origin)) => origin,
            None => self.at(value, self.state.allocations.of(value)).expect("a live value is somewhere"),
        }
    }

    fn source_register(&self, value: VReg) -> Option<usize> {
        match self.source(value) {
            Loc::Reg(reg) => Some(index_of(reg)),
            _ => None,
        }
    }

    /// Where the current instruction's moves can read an operand, unless any value will do.
    fn locate(&self, operand: Operand) -> Option<Loc> {
        match operand {
            Operand::Virt(value) | Operand::Fixed(value, _) => Some(self.source(value)),
            Operand::Phys(reg) => Some(Loc::Reg(reg)),
            Operand::Imm(bits) => Some(Loc::Imm(bits)),
            Operand::Undef => None,
        }
    }
}
