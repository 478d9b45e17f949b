//! One backward walk that tells the assignment where values die, how many are live, and where each should be born.
//!
//! Values that should share a register (arguments and their parameter, a tied source and its result) form a *web*. A
//! web may in turn want a certain register, or a place in the tuple of a later instruction. These are only wishes:
//! nothing checks that the members of a web are never live together.
//!
//! Time is a *position*: a block has one for its parameters, one for each instruction and one for its edges.

use cranelift_entity::EntityRef;
use wavelift_mc::Reg;
use wavelift_mir::{Block, Class, Edge, Function, Inst, Op, Operand, Operands, VReg};

use crate::counts::Counts;
use crate::demands::{Demands, Traits};
use crate::liveness::Liveness;
use crate::regset::CLASSES;
use crate::{AllocError, reset};

/// A position after all others.
pub const NEVER: u32 = u32::MAX;

/// A dword of a source slot that has several.
#[derive(Clone, Copy)]
pub struct TuplePlace {
    start: u32,
    /// The position of the instruction.
    pub time: u32,
    /// Zero for no place at all.
    pub len: u8,
    pub offset: u8,
    loop_depth: u8,
}

impl TuplePlace {
    const NONE: TuplePlace = TuplePlace { start: 0, time: 0, len: 0, offset: 0, loop_depth: 0 };

    /// Takes the other place if missing it would cost more.
    #[inline]
    fn consider(&mut self, other: TuplePlace) {
        if (other.loop_depth, other.len) > (self.loop_depth, self.len) {
            *self = other;
        }
    }

    #[inline]
    pub fn members(self) -> Operands {
        Operands { start: self.start, len: self.len.into() }
    }
}

#[derive(Clone, Copy)]
pub struct Web {
    pub first_def: u32,
    /// The last position at which a member is live. During the walk it leaves out the member that holds the web.
    pub end: u32,
    pub tuple: TuplePlace,
    /// The register that it wants, or that its first member got.
    pub reg: Option<Reg>,
}

#[derive(Clone, Copy)]
struct Value {
    /// The value that holds this one's web, plus one; zero if it is alone in its own.
    leader: u32,
    /// The last position at which it is live.
    end: u32,
    /// The position at which the next member of its web is defined.
    next_def: u32,
    /// At the point that the walk has reached.
    is_live: bool,
    /// During the walk: the last edge that had it as an argument or a parameter.
    edge: u32,
    /// Whether an instruction would be shorter if this were in VCC.
    likes_vcc: bool,
    class: Class,
    web: Web,
}

impl Value {
    /// The index of the record that holds its web, given the value that this one is for.
    #[inline]
    fn leader_or(&self, own: VReg) -> usize {
        (self.leader as usize).checked_sub(1).unwrap_or(own.index())
    }

    /// Returns whether it was dead until now.
    #[inline(always)]
    fn make_live(&mut self, now: u32) -> bool {
        self.end = self.end.max(now);
        !std::mem::replace(&mut self.is_live, true)
    }
}

const UNSEEN: Value = Value {
    leader: 0,
    end: 0,
    next_def: NEVER,
    is_live: false,
    edge: 0,
    likes_vcc: false,
    class: Class::Scalar,
    web: Web { first_def: NEVER, end: 0, tuple: TuplePlace::NONE, reg: None },
};

#[derive(Clone, Copy, Default)]
pub struct BlockFacts {
    /// The position of the parameters.
    pub start: u32,
    /// The position of the edges.
    pub end: u32,
    /// The most values of each class that need registers at once.
    pub pressure: [u32; 2],
}

#[derive(Default)]
pub struct Hints {
    values: Vec<Value>,
    /// For each operand in the pool: whether it is a value's last use, or a definition that nothing uses.
    pub dies: Vec<bool>,
    /// By position.
    pub demands: Vec<Demands>,
    pub blocks: Vec<BlockFacts>,
    /// The values that are moves of constants, last first.
    pub constants: Vec<(VReg, u32)>,
    /// The highest pressure of any block.
    pub pressure: [u32; 2],
}

impl Hints {
    pub fn compute(&mut self, function: &Function, liveness: &Liveness) -> Result<(), AllocError> {
        self.values.clear();
        self.values.extend(function.classes.values().map(|&class| Value { class, ..UNSEEN }));
        self.constants.clear();
        reset(&mut self.dies, function.operands.len(), false);
        reset(&mut self.blocks, function.blocks.len(), BlockFacts::default());
        self.pressure = [0; 2];
        let now: u32 = function.blocks.values().map(|data| data.insts.len() as u32 + 2).sum();
        self.demands.resize(now as usize + 1, Demands::default());
        let mut walk = Walk {
            hints: self,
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

    #[inline]
    fn leader(&self, value: VReg) -> usize {
        self.values[value.index()].leader_or(value)
    }

    /// A number below that of the values, which is the same for all members of a web.
    #[inline]
    pub fn web_number(&self, value: VReg) -> usize {
        self.leader(value)
    }

    #[inline]
    pub fn web(&self, value: VReg) -> &Web {
        let entry = &self.values[value.index()];
        if entry.leader == 0 { &entry.web } else { &self.values[entry.leader as usize - 1].web }
    }

    #[inline]
    pub fn web_mut(&mut self, value: VReg) -> &mut Web {
        let leader = self.leader(value);
        &mut self.values[leader].web
    }

    #[inline(always)]
    pub fn class(&self, value: VReg) -> Class {
        self.values[value.index()].class
    }

    /// The last position at which a value is live.
    #[inline]
    pub fn end(&self, value: VReg) -> u32 {
        self.values[value.index()].end
    }

    /// Lets a value's web settle on `reg` if it has no register yet. Returns the web's register, and the position at
    /// which its next member is defined, or [`NEVER`].
    #[inline(always)]
    pub fn note_birth(&mut self, value: VReg, reg: Reg) -> (Reg, u32) {
        let entry = &mut self.values[value.index()];
        let next_def = entry.next_def;
        let web = if entry.leader == 0 { &mut entry.web } else { self.web_mut(value) };
        (*web.reg.get_or_insert(reg), next_def)
    }

    fn is_alone(&self, value: VReg) -> bool {
        self.values[value.index()].leader == 0
    }

    /// Moves `value` into the web of `host`.
    fn join(&mut self, value: VReg, host: VReg) {
        let (own, end, leader) = (*self.web(value), self.values[self.leader(value)].end, self.leader(host));
        self.values[value.index()].leader = leader as u32 + 1;
        self.values[host.index()].leader = leader as u32 + 1;
        let web = &mut self.values[leader].web;
        web.first_def = web.first_def.min(own.first_def);
        web.end = web.end.max(own.end).max(end);
        web.reg = web.reg.or(own.reg);
        web.tuple.consider(own.tuple);
    }
}

struct Walk<'a> {
    hints: &'a mut Hints,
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
            for index in data[class].params.range() {
                if let Some(param) = self.function.operands[index].vreg() {
                    let (is_dead, _) = define(&mut self.hints.values, param, self.now);
                    self.hints.dies[index] = is_dead;
                    self.live -= Counts::one_if(class, !is_dead);
                }
            }
        }
        self.hints.blocks[block.index()] = BlockFacts { start: self.now, end, pressure };
        self.hints.pressure = [0, 1].map(|class| self.hints.pressure[class].max(pressure[class]));
        self.now -= 1;
    }

    /// Marks what is live at the end of a block. That differs little from what the walk has just left.
    fn end_of_block(&mut self, block: Block, class: Class) {
        let succs = &self.function.blocks[block][class].succs;
        let mut marked = self.previous[class as usize].replace(block);
        let first = succs.first().map(|edge| edge.target);
        if let Some(previous) = marked.filter(|&previous| Some(previous) != first) {
            for value in self.liveness.difference(previous, first, class) {
                self.hints.values[value.index()].is_live = false;
                self.live -= Counts::one(class);
            }
        }
        for edge in succs {
            if marked != Some(edge.target) {
                for value in self.liveness.difference(edge.target, marked, class) {
                    self.live += Counts::one_if(class, self.hints.values[value.index()].make_live(self.now));
                }
            }
            marked = Some(edge.target);
        }
        for edge in succs.iter().filter(|edge| edge.args.len != 0) {
            self.arguments(block, class, edge);
        }
    }

    fn arguments(&mut self, from: Block, class: Class, edge: &Edge) {
        self.edges += 1;
        let params = &self.function[self.function.blocks[edge.target][class].params];
        for param in params.iter().filter_map(|param| param.vreg()) {
            self.hints.values[param.index()].edge = self.edges;
        }
        for (arg, param) in self.function[edge.args].iter().zip(params) {
            let (Some(arg), Some(param)) = (arg.vreg(), param.vreg()) else { continue };
            let entry = &mut self.hints.values[arg.index()];
            self.live += Counts::one_if(class, entry.make_live(self.now));
            // An argument that is already on the edge will be live beside this parameter.
            if std::mem::replace(&mut entry.edge, self.edges) == self.edges
                || self.liveness.is_live_in(edge.target, class, arg)
            {
                continue;
            }
            if self.hints.is_alone(arg) {
                self.hints.join(arg, param);
            } else if self.hints.is_alone(param) || edge.target <= from {
                self.hints.join(param, arg);
            }
        }
    }

    /// Goes back over the instructions of a block, and returns the highest pressure.
    #[inline(never)]
    fn insts(&mut self, insts: &[Inst]) -> [u32; 2] {
        let (mut live, mut pressure) = (self.live, [0; 2]);
        for inst in insts.iter().rev() {
            self.now -= 1;
            let (now, mut traits) = (self.now, Traits::of(inst));
            let (defs, uses) = inst.split(&self.function.operands);
            let Hints { values, dies, .. } = &mut *self.hints;
            let (values, dies) = (&mut values[..], &mut dies[inst.start as usize..][..defs.len() + uses.len()]);
            let (dead_defs, dead_uses) = dies.split_at_mut(defs.len());
            let mut defined = Counts::ZERO;
            let mut define = |value, dies: &mut bool| {
                let class;
                (*dies, class) = define(values, value, now);
                defined += Counts::one(class);
                live += Counts::one_if(class, *dies);
                Traits::DEAD_RESULTS.when(*dies)
            };
            if let [Operand::Virt(value)] = *defs {
                traits |= define(value, &mut dead_defs[0]) | Traits::ONE_RESULT;
            } else {
                for (&operand, dies) in defs.iter().zip(dead_defs) {
                    traits |= Traits::IRREGULAR.when(matches!(operand, Operand::Fixed(..) | Operand::Undef));
                    traits |= operand.vreg().map_or(Traits::empty(), |value| define(value, dies));
                }
            }
            live.raise(&mut pressure);
            live -= defined;
            for (&operand, dies) in uses.iter().zip(dead_uses) {
                if let Operand::Virt(value) = operand {
                    let entry = &mut values[value.index()];
                    *dies = entry.make_live(now);
                    live += Counts::one_if(entry.class, *dies);
                } else if !matches!(operand, Operand::Phys(_) | Operand::Imm(_)) {
                    traits |= Traits::IRREGULAR;
                    live += use_irregular(values, operand, dies, now);
                }
            }
            let mut demands = Demands { tied: None, traits };
            let ties = Traits::MAY_TIE | Traits::LIKES_TIED_0 | Traits::LIKES_TIED_2;
            if defined.get()[Class::Scalar as usize] != 0 {
                self.offer_vcc(inst, demands);
            }
            if demands.is(ties | Traits::EARLY_CLOBBER | Traits::MOVE | Traits::LIKES_VCC_SOURCE) {
                self.note_wishes(inst, &mut demands);
                if demands.is(Traits::EARLY_CLOBBER) && !(demands.is(Traits::MATRIX) && demands.tied == Some(2)) {
                    (live + defined).raise(&mut pressure);
                }
            }
            if demands.is(Traits::TUPLES) {
                inst.tuples().for_each(|source| self.note_tuple(source));
            }
            self.hints.demands[now as usize] = demands;
        }
        live.raise(&mut pressure);
        self.live = live;
        pressure.map(i32::cast_unsigned)
    }

    #[inline(never)]
    fn note_wishes(&mut self, inst: &Inst, demands: &mut Demands) {
        if demands.is(Traits::MAY_TIE) {
            demands.tied = inst.tied_source();
            demands.traits.set(Traits::MAY_TIE, demands.tied.is_some());
        }
        if demands.is(Traits::MOVE)
            && let (&[Operand::Virt(value)], &[Operand::Imm(bits)]) = inst.split(&self.function.operands)
            && inst.mods.is_empty()
        {
            self.hints.constants.push((value, bits));
        }
        // A matrix product may replace its whole accumulator, and overlap nothing else.
        if demands.traits.contains(Traits::EARLY_CLOBBER | Traits::MATRIX) {
            let accumulator = &self.hints.dies[inst.src(2).range()];
            if accumulator.len() == inst.dst(0).len as usize && !accumulator.contains(&false) {
                demands.tied = Some(2);
            }
        }
        if let Some(source) = demands.best_tied() {
            self.share_register(inst.src(source.into()), inst.dst(0));
        }
        if demands.is(Traits::LIKES_VCC_SOURCE)
            && let Some(mask) = self.function[inst.src(2)].first().and_then(|operand| operand.vreg())
        {
            self.hints.values[mask.index()].likes_vcc = true;
        }
    }

    /// Puts sources that die into the webs of the results that replace them.
    fn share_register(&mut self, sources: Operands, results: Operands) {
        let operands = &self.function.operands;
        for (source_index, result_index) in sources.range().zip(results.range()) {
            if let (Some(source), Some(result)) = (operands[source_index].vreg(), operands[result_index].vreg())
                && self.hints.dies[source_index]
                && self.hints.is_alone(source)
                && self.hints.class(source) == self.hints.class(result)
            {
                self.hints.join(source, result);
            }
        }
    }

    #[inline(always)]
    fn note_tuple(&mut self, members: Operands) {
        let len = members.len as u8;
        for (offset, member) in (0..len).zip(&self.function[members]) {
            if let Operand::Virt(value) = *member {
                let place =
                    TuplePlace { start: members.start, time: self.now, len, offset, loop_depth: self.loop_depth };
                self.hints.web_mut(value).tuple.consider(place);
            }
        }
    }

    /// Gives VCC to a lane mask that dies before the next one that has it. Going backwards, that serves the most.
    #[inline(always)]
    fn offer_vcc(&mut self, inst: &Inst, demands: Demands) {
        let mask = &self.function[inst.dst(usize::from(inst.dst(1).len != 0))];
        let Some(value) = mask.first().and_then(|operand| operand.vreg()) else { return };
        let entry = &self.hints.values[value.index()];
        if mask[0] == Operand::Fixed(value, Reg::VCC) || self.hints.web(value).reg == Some(Reg::VCC) {
            self.next_vcc_def = self.now;
        } else if (entry.likes_vcc || demands.is(Traits::LIKES_VCC_RESULT))
            && entry.end <= self.next_vcc_def
            && self.hints.is_alone(value)
            && mask.len() <= 2
            && inst.op != Op::Inputs
        {
            self.hints.web_mut(value).reg = Some(Reg::VCC);
            self.next_vcc_def = self.now;
        }
    }
}

/// Notes a definition. Returns whether nothing uses the value, and its class.
#[inline(always)]
fn define(values: &mut [Value], value: VReg, now: u32) -> (bool, Class) {
    let entry = &mut values[value.index()];
    let (is_dead, class) = (entry.make_live(now), entry.class);
    entry.is_live = false;
    entry.web.end = entry.web.end.max(entry.end);
    if entry.leader == 0 {
        entry.web.first_def = now;
    } else {
        let leader = entry.leader_or(value);
        values[value.index()].next_def = std::mem::replace(&mut values[leader].web.first_def, now);
    }
    (is_dead, class)
}

/// Notes a source that is fixed or undefined, and returns what it adds to the counts of live values.
#[inline(never)]
fn use_irregular(values: &mut [Value], operand: Operand, dies: &mut bool, now: u32) -> Counts {
    let Operand::Fixed(value, reg) = operand else { return Counts::ZERO };
    values[values[value.index()].leader_or(value)].web.reg = Some(reg);
    let entry = &mut values[value.index()];
    *dies = entry.make_live(now);
    Counts::one_if(entry.class, *dies)
}
