//! Live ranges, register pressure and [affinities](affinity), all found in one backward walk after scheduling.
//!
//! Time is a *position*: a block has one for its parameters, one for each instruction and one for its edges. Of a live
//! range, the assignment needs only the last position and the operands at which the value dies.

mod affinity;

use std::hint::cold_path;

use cranelift_entity::EntityRef;
use wavelift_mir::{Block, Class, Edge, Function, Inst, Op, Operand, Operands, VReg};

pub use self::affinity::TupleAffinity;
use self::affinity::{NO_AFFINITY, VCC_AFFINITY, Web};
use crate::constraints::{Constraints, Traits};
use crate::counts::Counts;
use crate::liveness::Liveness;
use crate::regset::CLASSES;
use crate::{AllocError, reset};

/// A position after all others.
const NEVER: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Value {
    /// The last position at which it is live.
    end: u32,
    web: u32,
    /// With a web of its own, the position at which the next member is defined. Until then, its own position.
    def: u32,
    class: Class,
    /// At the point that the walk has reached.
    is_live: bool,
    /// [`Traits::PREFERS_VCC_RESULT`], if a user would be shorter with this in VCC.
    as_result: Traits,
}

impl Value {
    /// Returns whether it was dead until now.
    fn make_live(&mut self, now: u32) -> bool {
        self.end = self.end.max(now);
        !std::mem::replace(&mut self.is_live, true)
    }

    /// Notes the definition, and returns whether nothing uses the value.
    fn define(&mut self, webs: &mut [Web], now: u32) -> bool {
        self.def =
            if self.web > VCC_AFFINITY { std::mem::replace(&mut webs[self.web as usize].first_def, now) } else { now };
        let is_dead = !std::mem::take(&mut self.is_live);
        if is_dead {
            self.end = now;
        }
        is_dead
    }
}

#[derive(Clone, Copy, Default)]
pub struct BlockSpan {
    /// The position of the parameters.
    pub start: u32,
    /// The position of the edges.
    pub end: u32,
    /// The most values of each class that need registers at once.
    pub pressure: [u32; 2],
}

#[derive(Default)]
pub struct LiveRanges {
    values: Vec<Value>,
    webs: Vec<Web>,
    /// During the walk: for each value, the last edge that had it as an argument or a parameter.
    edges: Vec<u32>,
    /// For each operand in the pool: whether it is a value's last use, or a definition that nothing uses.
    pub dies: Vec<bool>,
    /// By position.
    pub constraints: Vec<Constraints>,
    pub blocks: Vec<BlockSpan>,
    /// The values that are moves of constants, last first.
    pub constants: Vec<(VReg, u32)>,
    /// The highest pressure of any block.
    pub pressure: [u32; 2],
    /// The most VGPRs that any source has.
    pub widest: u8,
}

impl LiveRanges {
    pub fn compute(&mut self, function: &Function, liveness: &Liveness) -> Result<(), AllocError> {
        self.values.clear();
        let unseen =
            |&class| Value { end: 0, web: NO_AFFINITY, def: NEVER, class, is_live: false, as_result: Traits::empty() };
        self.values.extend(function.classes.values().map(unseen));
        self.webs.clear();
        self.webs.extend(Web::COMMON);
        self.edges.clear();
        self.constants.clear();
        reset(&mut self.dies, function.operands.len(), false);
        reset(&mut self.blocks, function.blocks.len(), BlockSpan::default());
        (self.pressure, self.widest) = ([0; 2], 0);
        let now: u32 = function.blocks.values().map(|data| data.insts.len() as u32 + 2).sum();
        self.constraints.resize(now as usize + 1, Constraints::default());
        let mut walk = Walk {
            ranges: self,
            function,
            liveness,
            now,
            previous: [None; 2],
            loop_depth: 0,
            edges: 0,
            live: Counts::ZERO,
            next_vcc_def: NEVER,
        };
        for block in function.blocks.keys().rev() {
            walk.block(block);
        }
        let undefined = (walk.live != Counts::ZERO).then(|| self.values.iter().position(|value| value.is_live));
        undefined.flatten().map_or(Ok(()), |value| Err(AllocError::Undefined(VReg::new(value))))
    }

    pub fn class(&self, value: VReg) -> Class {
        self.values[value.index()].class
    }

    /// The last position at which a value is live.
    pub fn end(&self, value: VReg) -> u32 {
        self.values[value.index()].end
    }
}

struct Walk<'a> {
    ranges: &'a mut LiveRanges,
    function: &'a Function,
    liveness: &'a Liveness,
    now: u32,
    /// The last block of each graph that the walk has passed. What is live on entry to it is marked live.
    previous: [Option<Block>; 2],
    loop_depth: u8,
    edges: u32,
    live: Counts,
    /// The position of the next definition that is meant for VCC.
    next_vcc_def: u32,
}

impl Walk<'_> {
    fn block(&mut self, block: Block) {
        let data = &self.function.blocks[block];
        let end = self.now;
        self.loop_depth = data.loop_depth.min(u8::MAX.into()) as u8;
        for class in CLASSES {
            if !data[class].succs.is_empty() || !data[class].preds.is_empty() || block.index() == 0 {
                self.end_of_block(block, class);
            }
        }
        let pressure = self.insts(&data.insts);
        self.now -= 1;
        for class in CLASSES {
            if data[class].params.len != 0 {
                self.params(class, data[class].params);
            }
        }
        self.ranges.blocks[block.index()] = BlockSpan { start: self.now, end, pressure };
        self.ranges.pressure = [0, 1].map(|class| self.ranges.pressure[class].max(pressure[class]));
        self.now -= 1;
    }

    fn params(&mut self, class: Class, params: Operands) {
        for index in params.range() {
            if let Some(param) = self.function.operands[index].vreg() {
                let is_dead = self.ranges.values[param.index()].define(&mut self.ranges.webs, self.now);
                self.ranges.dies[index] = is_dead;
                self.live -= Counts::one_if(class, !is_dead);
            }
        }
    }

    /// Marks what is live at the end of a block. It starts from the previous live set, which is usually much the same.
    fn end_of_block(&mut self, block: Block, class: Class) {
        let succs = &self.function.blocks[block][class].succs;
        let mut marked = self.previous[class as usize].replace(block);
        let first = succs.first().map(|edge| edge.target);
        if let Some(previous) = marked.filter(|&previous| Some(previous) != first) {
            for value in self.liveness.difference(previous, first, class) {
                self.ranges.values[value.index()].is_live = false;
                self.live -= Counts::one(class);
            }
        }
        for edge in succs {
            if marked != Some(edge.target) {
                for value in self.liveness.difference(edge.target, marked, class) {
                    self.live += Counts::one_if(class, self.ranges.values[value.index()].make_live(self.now));
                }
            }
            marked = Some(edge.target);
        }
        for edge in succs {
            if edge.args.len != 0 {
                self.arguments(block, class, edge);
            }
        }
    }

    fn arguments(&mut self, from: Block, class: Class, edge: &Edge) {
        self.edges += 1;
        self.ranges.edges.resize(self.ranges.values.len(), 0);
        let params = &self.function[self.function.blocks[edge.target][class].params];
        for operand in params {
            let Some(param) = operand.vreg() else { continue };
            self.ranges.edges[param.index()] = self.edges;
        }
        for (arg, param) in self.function[edge.args].iter().zip(params) {
            let (Some(arg), Some(param)) = (arg.vreg(), param.vreg()) else { continue };
            let entry = &mut self.ranges.values[arg.index()];
            self.live += Counts::one_if(class, entry.make_live(self.now));
            // An argument that is already on the edge interferes with this parameter.
            if std::mem::replace(&mut self.ranges.edges[arg.index()], self.edges) == self.edges
                || self.liveness.is_live_in(edge.target, class, arg)
            {
                continue;
            }
            self.ranges.coalesce(arg, param, edge.target <= from);
        }
    }

    /// Goes back over the instructions of a block, and returns the highest pressure.
    fn insts(&mut self, insts: &[Inst]) -> [u32; 2] {
        let (operands, mut live, mut pressure) = (&self.function.operands[..], self.live, Counts::ZERO);
        for inst in insts.iter().rev() {
            self.now -= 1;
            let (now, mut traits) = (self.now, Traits::of(inst));
            let LiveRanges { values, webs, dies, .. } = &mut *self.ranges;
            let all = inst.all().range();
            let mut dwords = operands[all.clone()].iter().zip(&mut dies[all]);
            let (mut defined, mut unused) = (Counts::ZERO, Counts::ZERO);
            for _ in 0..inst.defs().len {
                let Some((&operand, dies)) = dwords.next() else { break };
                if !matches!(operand, Operand::Virt(_) | Operand::Phys(_)) {
                    cold_path();
                    traits |= Traits::IRREGULAR;
                }
                let Some(value) = operand.vreg() else { continue };
                let entry = &mut values[value.index()];
                defined += Counts::one(entry.class);
                traits |= entry.as_result;
                if entry.define(webs, now) {
                    (*dies, unused) = (true, unused + Counts::one(entry.class));
                    traits |= Traits::DEAD_RESULTS;
                }
            }
            live += unused;
            live.raise(&mut pressure);
            live -= defined;
            for (&operand, dies) in dwords {
                if matches!(operand, Operand::Fixed(..) | Operand::Undef) {
                    cold_path();
                    traits |= Traits::IRREGULAR;
                }
                let Some(value) = operand.vreg() else { continue };
                let entry = &mut values[value.index()];
                *dies = entry.make_live(now);
                live += Counts::one_if(entry.class, *dies);
            }
            let mut constraints = Constraints { tied: None, traits };
            let ties = Traits::MAY_TIE | Traits::PREFERS_TIED_0 | Traits::PREFERS_TIED_2;
            if constraints.is(Traits::IRREGULAR) {
                self.note_fixed(inst);
            }
            if traits.contains(Traits::PREFERS_VCC_RESULT | Traits::DEAD_RESULTS)
                && !constraints.is(Traits::IRREGULAR)
                && inst.dst(0).len == 1
                && unused == Counts::new([inst.dst(1).len as i32, 0])
            {
                constraints.traits |= Traits::UNUSED_CARRY;
                self.next_vcc_def = now;
            } else if defined.get()[Class::Scalar as usize] != 0
                && constraints.is(Traits::PREFERS_VCC_RESULT | Traits::IRREGULAR)
            {
                self.offer_vcc(inst, constraints);
            }
            if constraints.is(ties | Traits::EARLY_CLOBBER | Traits::MOVE | Traits::PREFERS_VCC_SOURCE) {
                constraints = self.note_affinities(inst, constraints);
                if constraints.is(Traits::EARLY_CLOBBER)
                    && !(constraints.is(Traits::MATRIX) && constraints.tied.is_some())
                {
                    (live + defined).raise(&mut pressure);
                }
            }
            if inst.tuples().next().is_some() {
                constraints.traits |= Traits::TUPLES;
                self.note_tuples(inst);
            }
            if inst.dst(0).len > 1 && !matches!(inst.op, Op::Inputs | Op::Call(_)) {
                self.note_wide_result(inst.dst(0));
            }
            self.ranges.constraints[now as usize] = constraints;
        }
        live.raise(&mut pressure);
        self.live = live;
        pressure.get().map(i32::cast_unsigned)
    }
}
