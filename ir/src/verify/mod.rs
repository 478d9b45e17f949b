//! The verifier. It is the only guard between a front end and the passes, which trust a module that it accepts.
//!
//! Whatever only some targets lack is refused later.

mod code;
mod data;
mod types;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use self::code::Code;
use crate::cfg::Cfg;
use crate::{Block, Body, Error, Exit, Inst, Module, Op, Position, Type, Value};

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
    seen: Vec<Seen>,
}

/// What the walk has found out about a value.
#[derive(Clone, Copy)]
struct Seen {
    /// The block that defines it.
    home: u32,
    /// The last block in which it was found fit for use.
    usable_in: u32,
    ty: Code,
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
                let message = format!("in @{:.80}: {}", function.name.escape_debug(), error.message).into();
                Error { position, message, ..error }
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
        self.seen.clear();
        self.seen.resize(body.insts.len(), Seen { home: UNSEEN, usable_in: UNSEEN, ty: Code::VOID });
        let mut walk = Walk { module, body, results, cfg: &self.cfg, seen: &mut self.seen, block: Block::ENTRY };
        for &block in self.cfg.order() {
            walk.block = block;
            walk.params()?;
            walk.instructions(true)?;
            walk.exit()?;
        }
        Ok(())
    }

    /// Follows [`Verifier::body`]. Code that never runs may use any value that is defined somewhere.
    fn unreachable_blocks(&mut self, module: &Module, body: &Body, results: &[Type]) -> Result<(), Error> {
        if self.cfg.order().len() == body.blocks.len() {
            return Ok(());
        }
        let mut walk = Walk { module, body, results, cfg: &self.cfg, seen: &mut self.seen, block: Block::ENTRY };
        let blocks = || body.blocks.keys().filter(|&block| !self.cfg.is_reachable(block));
        for block in blocks() {
            walk.block = block;
            walk.params()?;
            body.insts(block).iter().try_for_each(|&value| walk.define(value).map(drop))?;
        }
        for block in blocks() {
            walk.block = block;
            walk.instructions(false)?;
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
    seen: &'a mut [Seen],
    block: Block,
}

impl<'a> Walk<'a> {
    fn define(&mut self, value: Value) -> Result<&'a Inst, Error> {
        let inst = self.body.insts.get(value).ok_or_else(|| self.not_new(value))?;
        self.note(value, inst, Code::of(inst.ty)).map(|()| inst)
    }

    fn note(&mut self, value: Value, inst: &Inst, ty: Code) -> Result<(), Error> {
        let (seen, home) = (&mut self.seen[value.index()], self.block.as_u32());
        if inst.block != self.block.into() || seen.home != UNSEEN {
            return Err(self.not_new(value));
        }
        *seen = Seen { home, usable_in: home, ty };
        Ok(())
    }

    #[cold]
    fn not_new(&self, value: Value) -> Error {
        let block = self.block;
        Error::new(self.body[block].position, format!("{block} lists {value} twice, or a value that is not its own"))
    }

    fn params(&mut self) -> Result<(), Error> {
        for &value in self.body.params(self.block) {
            let inst = self.define(value)?;
            require!(matches!(inst.op, Op::Param) && inst.args.is_empty(), inst.position, "{value} is not a parameter");
            require!(
                self.seen[value.index()].ty.is_valid(),
                inst.position,
                "a parameter cannot be of type {}",
                inst.ty
            );
        }
        Ok(())
    }

    /// The type of a value that is used here.
    fn operand(&mut self, value: Value, position: Position) -> Result<Code, Error> {
        self.usable(value).ok_or_else(|| self.bad_operand(value, position))
    }

    #[inline(always)]
    fn usable(&mut self, value: Value) -> Option<Code> {
        match self.seen.get(value.index()) {
            Some(seen) if seen.usable_in == self.block.as_u32() => Some(seen.ty),
            _ => self.distant_operand(value),
        }
    }

    /// The type of a constant or of a value of another block, if it may be used here.
    fn distant_operand(&mut self, value: Value) -> Option<Code> {
        let seen = self.seen.get_mut(value.index())?;
        let inst = &self.body[value];
        if seen.home == ANYWHERE {
        } else if let Op::Const(_) | Op::Undef = inst.op {
            let ty = Code::of(inst.ty);
            let fits = !matches!(inst.op, Op::Const(bits) if ty.is_vector() || bits.unbounded_shr(ty.lane_bits()) != 0);
            (ty.is_valid() && fits && inst.args.is_empty()).then_some(())?;
            (seen.home, seen.ty) = (ANYWHERE, ty);
        } else {
            let reaches = |home| self.cfg.dominates(home, self.block) || !self.cfg.is_reachable(self.block);
            (seen.home != UNSEEN && reaches(Block::from_u32(seen.home))).then_some(())?;
        }
        seen.usable_in = self.block.as_u32();
        Some(seen.ty)
    }

    #[cold]
    fn bad_operand(&self, value: Value, position: Position) -> Error {
        let message = match self.body.insts.get(value) {
            None => "an operand is not a value of this function".to_owned(),
            Some(Inst { op: Op::Const(_) | Op::Undef, ty, .. }) => {
                format!("an operand is no valid constant of type {ty}")
            }
            Some(Inst { op, ty, .. }) => {
                format!("an operand (the {ty} of a `{}`) is not defined on every path to here", op.mnemonic())
            }
        };
        Error::new(position, message)
    }

    /// Checks the block's instructions and, unless that has been done, defines them.
    fn instructions(&mut self, defines: bool) -> Result<(), Error> {
        let body = self.body;
        for &value in body.insts(self.block) {
            let inst = body.insts.get(value).ok_or_else(|| self.not_new(value))?;
            let ty = Code::of(inst.ty);
            // Each count of operands gets its own copy of the rules, in which most fall away.
            let is_right = match *inst.args.as_slice(&body.lists) {
                [a] => self.keeps_rules(inst, ty, [a]),
                [a, b] => self.keeps_rules(inst, ty, [a, b]),
                [a, b, c] => self.keeps_rules(inst, ty, [a, b, c]),
                _ => false,
            };
            if !is_right {
                self.instruction(inst)?;
            }
            if defines {
                self.note(value, inst, ty)?;
            }
        }
        Ok(())
    }

    fn keeps_rules<const N: usize>(&mut self, inst: &Inst, ty: Code, args: [Value; N]) -> bool {
        let mut types = [Code::VOID; N];
        for (ty, arg) in types.iter_mut().zip(args) {
            let Some(found) = self.usable(arg) else { return false };
            *ty = found;
        }
        types::check(self.module, self.body, inst, ty, &types).is_ok()
    }

    fn instruction(&mut self, inst: &Inst) -> Result<(), Error> {
        let mut types = SmallVec::<[Code; 16]>::new();
        for &arg in inst.args.as_slice(&self.body.lists) {
            types.push(self.operand(arg, inst.position)?);
        }
        let checked = types::check(self.module, self.body, inst, Code::of(inst.ty), &types);
        checked.map_err(|rule| types::explain(self.body, inst, rule))
    }

    /// Checks that some values have the types that their receiver has.
    fn pass(&mut self, values: &[Value], types: impl ExactSizeIterator<Item = Type>, to: &str) -> Result<(), Error> {
        let (position, count) = (self.body[self.block].position, types.len());
        require!(values.len() == count, position, "{to} takes {count} value(s), but gets {}", values.len());
        for (&value, expected) in values.iter().zip(types) {
            let is_right = self.operand(value, position)? == Code::of(expected);
            require!(is_right, position, "{to} takes a value of type {expected}, but gets {}", self.body.ty(value));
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
        let ty = self.operand(selector, position).map(|_| self.body.ty(selector))?;
        require!(ty.is_int() && !ty.is_vector(), position, "a switch is on an integer, not on {ty}");
        self.pass(cases, std::iter::repeat_n(ty, cases.len()), "a case")?;
        let mut numbers: SmallVec<[u64; 16]> = cases.iter().filter_map(|&case| self.body.as_const(case)).collect();
        require!(numbers.len() == cases.len(), position, "each case of a switch is a constant");
        tiny_sort::unstable::sort(&mut numbers[..]);
        require!(numbers.windows(2).all(|pair| pair[0] != pair[1]), position, "the switch has a case twice");
        Ok(cases.len())
    }
}
