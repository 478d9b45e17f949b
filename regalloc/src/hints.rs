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

use crate::demands::{Demands, Traits};
use crate::liveness::Liveness;
use crate::regset::CLASSES;
use crate::reset;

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
    /// The last position at which a member is live.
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
    web: Web,
}

impl Value {
    /// The index of the record that holds its web, given the value that this one is for.
    #[inline]
    fn leader_or(&self, own: VReg) -> usize {
        (self.leader as usize).checked_sub(1).unwrap_or(own.index())
    }

    /// Returns whether it was dead until now. If it already shares a web, that ends later.
    #[inline(always)]
    fn make_live(&mut self, now: u32) -> bool {
        let was_dead = !self.is_live;
        if was_dead {
            self.is_live = true;
            self.end = self.end.max(now);
            self.web.end = self.web.end.max(now);
        }
        was_dead
    }
}

const UNSEEN: Value = Value {
    leader: 0,
    end: 0,
    next_def: NEVER,
    is_live: false,
    edge: 0,
    likes_vcc: false,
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
    /// The highest pressure of any block.
    pub pressure: [u32; 2],
}

impl Hints {
    pub fn compute(&mut self, function: &Function, liveness: &Liveness) {
        reset(&mut self.values, function.classes.len(), UNSEEN);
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
            live: 0,
            next_vcc_def: NEVER,
        };
        for block in function.blocks.keys().rev() {
            walk.block(block);
        }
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
        let (own, leader) = (*self.web(value), self.leader(host));
        self.values[value.index()].leader = leader as u32 + 1;
        self.values[host.index()].leader = leader as u32 + 1;
        let web = &mut self.values[leader].web;
        web.first_def = web.first_def.min(own.first_def);
        web.end = web.end.max(own.end);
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
    /// How many values are live: see [`counts`].
    live: u64,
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
        let mut pressure = counts(self.live);
        for inst in data.insts.iter().rev() {
            self.now -= 1;
            self.inst(inst, &mut pressure);
        }
        raise(&mut pressure, counts(self.live));
        self.now -= 1;
        for class in CLASSES {
            for index in data[class].params.range() {
                if let Some(param) = self.function.operands[index].vreg() {
                    let is_dead = define(&mut self.hints.values, param, self.now);
                    self.hints.dies[index] = is_dead;
                    self.live -= u64::from(!is_dead) * one_of(class);
                }
            }
        }
        self.hints.blocks[block.index()] = BlockFacts { start: self.now, end, pressure };
        raise(&mut self.hints.pressure, pressure);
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
                self.live -= one_of(class);
            }
        }
        for edge in succs {
            if marked != Some(edge.target) {
                for value in self.liveness.difference(edge.target, marked, class) {
                    self.live += u64::from(self.hints.values[value.index()].make_live(self.now)) * one_of(class);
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
            self.live += u64::from(entry.make_live(self.now)) * one_of(class);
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

    #[inline]
    fn inst(&mut self, inst: &Inst, pressure: &mut [u32; 2]) {
        let mut demands = Demands::of(inst);
        let (now, classes) = (self.now, &self.function.classes);
        let all = inst.defs().range().start..inst.uses().range().end;
        let (values, dies) = (&mut self.hints.values[..], &mut self.hints.dies[all.clone()]);
        let mut operands = self.function.operands[all].iter().zip(dies);
        let (mut live, mut defined) = (self.live, 0);
        for (&operand, dies) in operands.by_ref().take(inst.defs().len as usize) {
            if matches!(operand, Operand::Fixed(..) | Operand::Undef) {
                demands.traits |= Traits::IRREGULAR;
            }
            let Some(value) = operand.vreg() else { continue };
            let one = one_of(classes[value]);
            defined += one;
            if define(values, value, now) {
                *dies = true;
                demands.traits |= Traits::DEAD_RESULTS;
                live += one;
            }
        }
        raise(pressure, counts(live));
        live -= defined;
        for (&operand, dies) in operands {
            let value = match operand {
                Operand::Virt(value) => value,
                Operand::Fixed(value, reg) => {
                    demands.traits |= Traits::IRREGULAR;
                    values[values[value.index()].leader_or(value)].web.reg = Some(reg);
                    value
                }
                Operand::Undef => {
                    demands.traits |= Traits::IRREGULAR;
                    continue;
                }
                Operand::Phys(_) | Operand::Imm(_) => continue,
            };
            if values[value.index()].make_live(now) {
                *dies = true;
                live += one_of(classes[value]);
            }
        }
        self.live = live;
        if demands.is(Traits::EARLY_CLOBBER) {
            // A matrix product may replace its whole accumulator, and overlap nothing else.
            let accumulator = &self.hints.dies[inst.src(2).range()];
            if demands.is(Traits::MATRIX)
                && accumulator.len() == inst.dst(0).len as usize
                && !accumulator.contains(&false)
            {
                demands.tied = Some(2);
            } else {
                raise(pressure, counts(live + defined));
            }
        }
        self.hints.demands[now as usize] = demands;
        if counts(defined)[Class::Scalar as usize] != 0 {
            self.offer_vcc(inst, demands);
        }
        if let Some(source) = demands.best_tied() {
            self.share_register(inst.src(source.into()), inst.dst(0));
        }
        if demands.is(Traits::LIKES_VCC_SOURCE)
            && let Some(mask) = self.function[inst.src(2)].first().and_then(|operand| operand.vreg())
        {
            self.hints.values[mask.index()].likes_vcc = true;
        }
        if demands.is(Traits::TUPLES) {
            for source in (0..4).map(|source| inst.src(source)).filter(|source| source.len > 1) {
                self.note_tuple(source);
            }
        }
    }

    /// Puts sources that die into the webs of the results that replace them.
    fn share_register(&mut self, sources: Operands, results: Operands) {
        let Function { operands, classes, .. } = self.function;
        for (source_index, result_index) in sources.range().zip(results.range()) {
            if let (Some(source), Some(result)) = (operands[source_index].vreg(), operands[result_index].vreg())
                && self.hints.dies[source_index]
                && self.hints.is_alone(source)
                && classes[source] == classes[result]
            {
                self.hints.join(source, result);
            }
        }
    }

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

/// Notes a definition, and returns whether nothing uses the value.
#[inline(always)]
fn define(values: &mut [Value], value: VReg, now: u32) -> bool {
    let entry = &mut values[value.index()];
    let is_dead = entry.make_live(now);
    entry.is_live = false;
    if entry.leader == 0 {
        entry.web.first_def = now;
    } else {
        let leader = entry.leader_or(value);
        values[value.index()].next_def = std::mem::replace(&mut values[leader].web.first_def, now);
    }
    is_dead
}

/// The counts of both classes, which share a word so that they can stay in a register.
#[inline]
fn counts(both: u64) -> [u32; 2] {
    [both as u32, (both >> 32) as u32]
}

#[inline]
fn one_of(class: Class) -> u64 {
    1 << (32 * class as u32)
}

#[inline]
fn raise(most: &mut [u32; 2], counts: [u32; 2]) {
    *most = [most[0].max(counts[0]), most[1].max(counts[1])];
}
