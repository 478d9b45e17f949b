//! The verifier. It is the only guard between a front end and the passes, which trust a module that it accepts.
//!
//! Recursion, and whatever only some targets lack, are refused later.

mod data;
mod types;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use self::types::is_value_type;
use crate::cfg::Cfg;
use crate::{Block, Body, Error, Exit, Module, Op, Position, Type, Value};

/// Returns an error at a position unless a condition holds.
macro_rules! require {
    ($condition:expr, $position:expr, $($message:tt)*) => {
        if !$condition {
            return Err(crate::Error::new($position, format!($($message)*)));
        }
    };
}
use require;

/// Checks that a module is well formed. To check many, keep a [`Verifier`].
pub fn verify(module: &Module) -> Result<(), Error> {
    Verifier::default().module(module)
}

/// The verifier, and the memory that it reuses.
#[derive(Default)]
pub struct Verifier {
    cfg: Cfg,
    /// For each value, the block in which the walk has met it.
    homes: Vec<u32>,
}

const UNSEEN: u32 = u32::MAX;
/// The home of a constant that has been checked.
const ANYWHERE: u32 = u32::MAX - 1;

impl Verifier {
    /// Checks a whole module, unreachable blocks included.
    pub fn module(&mut self, module: &Module) -> Result<(), Error> {
        data::check_module(module)?;
        for function in module.functions.values() {
            let check = |verifier: &mut Verifier| {
                verifier.body(module, &function.body, &function.results)?;
                verifier.unreachable_blocks(module, &function.body, &function.results)?;
                data::check_signature(function)
            };
            check(self).map_err(|error| {
                let position = if error.position == Position::UNKNOWN { function.position } else { error.position };
                Error::new(position, format!("in @{:.80}: {}", function.name.escape_debug(), error.message))
            })?;
        }
        Ok(())
    }

    /// Checks the reachable code of one body, such as the output of a pass. `results` are the types that it returns.
    pub fn body(&mut self, module: &Module, body: &Body, results: &[Type]) -> Result<(), Error> {
        require!(!body.blocks.is_empty(), Position::UNKNOWN, "the function has no blocks");
        data::check_slots(body)?;
        for (block, data) in body.blocks.iter() {
            for target in body.successors(block) {
                require!(body.blocks.is_valid(target), data.position, "{target} does not exist");
                require!(target != Block::ENTRY, data.position, "no edge may lead to the entry block");
            }
        }
        self.cfg.compute(body);
        self.homes.clear();
        self.homes.resize(body.insts.len(), UNSEEN);
        let mut walk = Walk { module, body, results, cfg: &self.cfg, homes: &mut self.homes, block: Block::ENTRY };
        for &block in self.cfg.order() {
            walk.block = block;
            walk.params()?;
            for &value in body.insts(block) {
                walk.instruction(value)?;
                walk.define(value)?;
            }
            walk.exit()?;
        }
        Ok(())
    }

    /// Follows [`Verifier::body`]. Code that never runs may use any value that is defined somewhere.
    fn unreachable_blocks(&mut self, module: &Module, body: &Body, results: &[Type]) -> Result<(), Error> {
        if self.cfg.order().len() == body.blocks.len() {
            return Ok(());
        }
        let mut walk = Walk { module, body, results, cfg: &self.cfg, homes: &mut self.homes, block: Block::ENTRY };
        let blocks = || body.blocks.keys().filter(|&block| !self.cfg.is_reachable(block));
        for block in blocks() {
            walk.block = block;
            walk.params()?;
            body.insts(block).iter().try_for_each(|&value| walk.define(value))?;
        }
        for block in blocks() {
            walk.block = block;
            body.insts(block).iter().try_for_each(|&value| walk.instruction(value))?;
            walk.exit()?;
        }
        Ok(())
    }
}

struct Walk<'a> {
    module: &'a Module,
    body: &'a Body,
    results: &'a [Type],
    cfg: &'a Cfg,
    homes: &'a mut [u32],
    block: Block,
}

impl Walk<'_> {
    #[inline]
    fn define(&mut self, value: Value) -> Result<(), Error> {
        let block = self.block;
        let is_own = self.body.insts.get(value).is_some_and(|inst| inst.block == block.into());
        let is_new = is_own && self.homes[value.index()] == UNSEEN;
        require!(is_new, self.body[block].position, "{block} lists {value} twice, or a value that is not its own");
        self.homes[value.index()] = block.as_u32();
        Ok(())
    }

    fn params(&mut self) -> Result<(), Error> {
        for &value in self.body.params(self.block) {
            self.define(value)?;
            let inst = &self.body[value];
            require!(inst.op == Op::Param && inst.args.is_empty(), inst.position, "{value} is not a parameter");
            require!(is_value_type(inst.ty), inst.position, "a parameter cannot be of type {}", inst.ty);
        }
        Ok(())
    }

    /// The type of a value that is used here.
    #[inline]
    fn operand(&mut self, value: Value, position: Position) -> Result<Type, Error> {
        match self.homes.get(value.index()) {
            Some(&home) if home == self.block.as_u32() || home == ANYWHERE => {}
            _ => self.distant_operand(value, position)?,
        }
        Ok(self.body.ty(value))
    }

    fn distant_operand(&mut self, value: Value, position: Position) -> Result<(), Error> {
        require!(self.body.insts.is_valid(value), position, "an operand is not a value of this function");
        let (inst, home) = (&self.body[value], self.homes[value.index()]);
        if let Op::Const(_) | Op::Undef = inst.op {
            let fits = |bits| !inst.ty.is_vector() && bits <= crate::eval::mask(inst.ty.bits());
            let is_valid = is_value_type(inst.ty) && self.body.as_const(value).is_none_or(fits);
            require!(is_valid && inst.args.is_empty(), position, "an operand is no valid constant of type {}", inst.ty);
            self.homes[value.index()] = ANYWHERE;
            return Ok(());
        }
        let reaches = |home| self.cfg.dominates(home, self.block) || !self.cfg.is_reachable(self.block);
        require!(
            home != UNSEEN && reaches(Block::from_u32(home)),
            position,
            "an operand (the {} of a `{}`) is not defined on every path to here",
            inst.ty,
            inst.op.mnemonic()
        );
        Ok(())
    }

    #[inline]
    fn instruction(&mut self, value: Value) -> Result<(), Error> {
        let Some(inst) = self.body.insts.get(value) else { return self.define(value) };
        let mut arg_types = SmallVec::<[Type; 16]>::new();
        for &arg in inst.args.as_slice(&self.body.lists) {
            arg_types.push(self.operand(arg, inst.position)?);
        }
        types::check(self.module, self.body, inst, &arg_types).map_err(|rule| types::explain(inst, &arg_types, rule))
    }

    /// Checks that some values have the types that their receiver has.
    fn pass(&mut self, values: &[Value], types: impl ExactSizeIterator<Item = Type>, to: &str) -> Result<(), Error> {
        let (position, count) = (self.body[self.block].position, types.len());
        require!(values.len() == count, position, "{to} takes {count} value(s), but gets {}", values.len());
        for (&value, expected) in values.iter().zip(types) {
            let ty = self.operand(value, position)?;
            require!(ty == expected, position, "{to} takes a value of type {expected}, but gets {ty}");
        }
        Ok(())
    }

    fn exit(&mut self) -> Result<(), Error> {
        let (body, block) = (self.body, self.block);
        let position = body[block].position;
        let edges = match body[block].exit {
            Exit::Open => return Err(Error::new(position, "the block does not end; add `return`, `jump` or such")),
            Exit::Jump => 1,
            Exit::Branch(condition) => self.pass(&[condition], [Type::I1].into_iter(), "a branch").map(|()| 2)?,
            Exit::Switch(selector, cases) => self.switch(selector, body.list(cases)).map(|cases| 1 + cases)?,
            Exit::Return(values) => {
                self.pass(body.list(values), self.results.iter().copied(), "the return").map(|()| 0)?
            }
            Exit::Unreachable => 0,
        };
        require!(body[block].edges.len() == edges, position, "this end of a block needs {edges} edge(s)");
        for edge in &body[block].edges {
            let type_of = |&param| body.insts.get(param).map_or(Type::VOID, |inst| inst.ty);
            self.pass(body.list(edge.args), body.params(edge.target).iter().map(type_of), "the target of an edge")?;
        }
        Ok(())
    }

    fn switch(&mut self, selector: Value, cases: &[Value]) -> Result<usize, Error> {
        let position = self.body[self.block].position;
        let ty = self.operand(selector, position)?;
        require!(ty.is_int() && !ty.is_vector(), position, "a switch is on an integer, not on {ty}");
        self.pass(cases, std::iter::repeat_n(ty, cases.len()), "a case")?;
        let mut numbers: SmallVec<[u64; 16]> = cases.iter().filter_map(|&case| self.body.as_const(case)).collect();
        require!(numbers.len() == cases.len(), position, "each case of a switch is a constant");
        numbers.sort_unstable();
        require!(numbers.windows(2).all(|pair| pair[0] != pair[1]), position, "the switch has a case twice");
        Ok(cases.len())
    }
}
