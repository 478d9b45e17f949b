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

use crate::demands::Demands;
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
    /// During the walk: the block in which it is live, plus one.
    live_in: u32,
    /// During the walk: the last edge that carried it.
    edge: u32,
    /// Whether an instruction would be shorter if this were in VCC.
    likes_vcc: bool,
    web: Web,
}

const UNSEEN: Value = Value {
    leader: 0,
    end: 0,
    next_def: NEVER,
    live_in: 0,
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
        let now = function.blocks.values().map(|data| data.insts.len() as u32 + 2).sum();
        let mut walk = Walk {
            hints: self,
            function,
            liveness,
            now,
            stamp: 0,
            loop_depth: 0,
            edges: 0,
            live: [0; 2],
            next_vcc_def: NEVER,
        };
        for block in function.blocks.keys().rev() {
            walk.block(block);
        }
    }

    #[inline]
    fn leader(&self, value: VReg) -> usize {
        (self.values[value.index()].leader as usize).checked_sub(1).unwrap_or(value.index())
    }

    /// A number below that of the values, which is the same for all members of a web.
    #[inline]
    pub fn web_number(&self, value: VReg) -> usize {
        self.leader(value)
    }

    #[inline]
    pub fn web(&self, value: VReg) -> &Web {
        &self.values[self.leader(value)].web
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

    /// When the next member of a value's web is defined, or [`NEVER`].
    #[inline]
    pub fn next_def(&self, value: VReg) -> u32 {
        self.values[value.index()].next_def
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
    /// The current block's number, plus one.
    stamp: u32,
    loop_depth: u8,
    edges: u32,
    live: [u32; 2],
    /// The position of the next definition that is meant for VCC.
    next_vcc_def: u32,
}

impl Walk<'_> {
    fn block(&mut self, block: Block) {
        let data = &self.function.blocks[block];
        let end = self.now;
        self.stamp = block.as_u32() + 1;
        self.loop_depth = data.loop_depth.min(u8::MAX.into()) as u8;
        self.live = [0; 2];
        for class in CLASSES {
            for edge in &data[class].succs {
                self.edge(block, class, edge);
            }
        }
        let mut pressure = self.live;
        for inst in data.insts.iter().rev() {
            self.now -= 1;
            self.inst(inst, &mut pressure);
        }
        self.now -= 1;
        for links in &data.links {
            for index in links.params.range() {
                if let Some(param) = self.function.operands[index].vreg() {
                    self.define(param, index);
                }
            }
        }
        self.hints.blocks[block.index()] = BlockFacts { start: self.now, end, pressure };
        raise(&mut self.hints.pressure, pressure);
        self.now -= 1;
    }

    fn edge(&mut self, from: Block, class: Class, edge: &Edge) {
        self.edges += 1;
        for &value in self.liveness.live_in(edge.target, class) {
            self.make_live(value);
            self.hints.values[value.index()].edge = self.edges;
        }
        let params = &self.function[self.function.blocks[edge.target][class].params];
        for param in params.iter().filter_map(|param| param.vreg()) {
            self.hints.values[param.index()].edge = self.edges;
        }
        for (arg, param) in self.function[edge.args].iter().zip(params) {
            let (Some(arg), Some(param)) = (arg.vreg(), param.vreg()) else { continue };
            self.make_live(arg);
            // An argument that is already on the edge will be live beside this parameter.
            if std::mem::replace(&mut self.hints.values[arg.index()].edge, self.edges) == self.edges {
                continue;
            }
            if self.hints.is_alone(arg) {
                self.hints.join(arg, param);
            } else if self.hints.is_alone(param) || edge.target <= from {
                self.hints.join(param, arg);
            }
        }
    }

    /// Returns whether the value was dead until now.
    #[inline]
    fn make_live(&mut self, value: VReg) -> bool {
        let entry = &mut self.hints.values[value.index()];
        if entry.live_in == self.stamp {
            return false;
        }
        entry.live_in = self.stamp;
        entry.end = entry.end.max(self.now);
        let web = self.hints.web_mut(value);
        web.end = web.end.max(self.now);
        self.live[self.function.classes[value] as usize] += 1;
        true
    }

    /// Notes the definition at `index` in the pool. The value stays counted as live.
    #[inline]
    fn define(&mut self, value: VReg, index: usize) {
        self.hints.dies[index] = self.make_live(value);
        let next_def = std::mem::replace(&mut self.hints.web_mut(value).first_def, self.now);
        self.hints.values[value.index()].next_def = next_def;
    }

    #[inline]
    fn inst(&mut self, inst: &Inst, pressure: &mut [u32; 2]) {
        let operands = &self.function.operands;
        let demands = Demands::of(inst);
        let mut defined = [0; 2];
        for index in inst.defs().range() {
            if let Some(value) = operands[index].vreg() {
                self.define(value, index);
                defined[self.function.classes[value] as usize] += 1;
            }
        }
        if defined[Class::Scalar as usize] != 0 {
            self.offer_vcc(inst, demands);
        }
        raise(pressure, self.live);
        self.live = [self.live[0] - defined[0], self.live[1] - defined[1]];

        for index in inst.uses().range().rev() {
            let Some(value) = operands[index].vreg() else { continue };
            self.hints.dies[index] = self.make_live(value);
            if let Operand::Fixed(_, reg) = operands[index] {
                self.hints.web_mut(value).reg = Some(reg);
            }
        }
        raise(pressure, self.live);
        if demands.early_clobber {
            raise(pressure, [self.live[0] + defined[0], self.live[1] + defined[1]]);
        }

        if let Some(source) = demands.tied.or(demands.likes_tied) {
            self.share_register(inst.src(source.into()), inst.dst(0));
        }
        if let Some(source) = demands.vcc_source
            && let Some(mask) = self.function[inst.src(source.into())].first().and_then(|operand| operand.vreg())
        {
            self.hints.values[mask.index()].likes_vcc = true;
        }
        if inst.op != Op::Copy {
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
        for slot in 0..Inst::RESULT_SLOTS {
            let mask = &self.function[inst.dst(slot)];
            let Some(value) = mask.first().and_then(|operand| operand.vreg()) else { continue };
            let entry = &self.hints.values[value.index()];
            if mask[0] == Operand::Fixed(value, Reg::VCC) || self.hints.web(value).reg == Some(Reg::VCC) {
                self.next_vcc_def = self.now;
            } else if (entry.likes_vcc || demands.vcc_result == Some(slot as u8))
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
}

#[inline]
fn raise(most: &mut [u32; 2], counts: [u32; 2]) {
    *most = [most[0].max(counts[0]), most[1].max(counts[1])];
}
