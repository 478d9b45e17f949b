//! A function's blocks: their statements, phis and terminators.

use smallvec::SmallVec;
use wavelift_ir::{Block, Edge, Exit, Func, Position, Value, ValueList};

use super::cursor::Span;
use super::keywords::{OPCODES, Opcode};
use super::parts::Parts;
use super::types::Ty;
use super::{Parser, Result, fail, scan};
use crate::emitter::Values;

/// The most blocks after the first that may hold an `alloca`; each needs a search for a loop around it.
const MAX_ALLOCA_BLOCKS: usize = 64;

/// One operand of a phi.
#[derive(Clone, Copy)]
struct Incoming {
    from: Block,
    to: Block,
    /// Which phi of its block.
    phi: u32,
    parts: Parts,
    /// Its text, to compare with another for the same edge.
    text: Span,
    is_used: bool,
}

/// What waits for the end of the function.
#[derive(Default)]
pub struct Flow {
    incoming: Vec<Incoming>,
    /// Each block of the text, and the IR block that ends as it does. They differ if an instruction became a loop.
    ends: Vec<(Block, Block)>,
    pub late_allocas: Vec<(Block, Position)>,
}

impl Parser<'_> {
    /// From a function's opening brace up to its closing one.
    pub fn blocks(&mut self, func: Func) -> Result<()> {
        self.flow.incoming.clear();
        self.flow.ends.clear();
        self.flow.late_allocas.clear();
        self.text.expect(b'{')?;
        self.block(func, Some(Block::ENTRY))?;
        while self.text.peek() != b'}' {
            self.block(func, None)?;
        }
        self.locals.check_all_defined(self.text.source)?;
        self.pass_phi_operands()?;
        self.check_late_allocas()
    }

    pub fn at_label(&self) -> bool {
        let mut after = self.text;
        after.name().is_ok() && after.peek() == b':'
    }

    #[inline(never)]
    fn block(&mut self, func: Func, unnamed: Option<Block>) -> Result<()> {
        let position = self.text.position();
        let name = if let Some(name) = self.usual_label() {
            name
        } else if self.text.peek() != b'%' && self.at_label() {
            let name = self.bare_name()?;
            self.text.expect(b':')?;
            name
        } else {
            self.locals.implicit_name()
        };
        let block = self.define_block(name, unnamed, position)?;
        // The parameters may have emitted code, and moved on from the entry block.
        if unnamed.is_none() {
            self.out.block = block.into();
        }
        let mut phis = Some(0).filter(|_| unnamed.is_none());
        while let Some(current) = self.out.block.expand() {
            if !self.at_phi() && self.usual_statements(func, current)? {
                phis = None;
            }
            self.out.body.position = self.text.position();
            if self.usual_exit().is_none() {
                self.statement(func, block, &mut phis)?;
            } else if self.text.peek() == b',' {
                self.instruction_attachments(func, self.out.body.insts.next_key(), None)?;
            }
            if self.out.block.is_none() {
                self.flow.ends.push((block, current));
            }
        }
        Ok(())
    }

    /// Spares the fast path an attempt at what it does not take.
    fn at_phi(&self) -> bool {
        let Some([b'%', rest @ ..]) = self.text.window::<16>() else { return false };
        scan::digits(rest).is_some_and(|(_, length)| rest[length..].starts_with(b" = phi "))
    }

    /// One instruction. `phis` counts those of the block, until something else comes.
    #[inline(always)]
    fn statement(&mut self, func: Func, block: Block, phis: &mut Option<u32>) -> Result<()> {
        let first = self.out.body.insts.next_key();
        let name = match self.text.peek() {
            b'%' => Some(self.result_name()?),
            b'#' if self.text.rest().starts_with(b"#dbg_") => {
                self.text.sigil(b'#')?;
                return self.text.skip_word_with_arguments(self.text.peek_word());
            }
            _ => None,
        };
        let result = match self.text.keyword(&OPCODES) {
            Some(Opcode::Phi) if let Some(count) = phis => {
                *count += 1;
                Some(self.phi(block, *count)?)
            }
            Some(opcode) => {
                *phis = None;
                self.instruction(opcode)?
            }
            None => return self.unknown_instruction(),
        };
        let result = match (name, result) {
            (_, Some(parts)) => Some(self.define_value(name.unwrap_or(self.locals.implicit_name()), parts, first)?),
            (Some(_), None) => return self.invalid("this instruction gives no value to name"),
            (None, None) => None,
        };
        if self.text.peek() == b',' {
            self.instruction_attachments(func, first, result)?;
        }
        self.check_size()
    }

    #[inline(never)]
    fn instruction(&mut self, opcode: Opcode) -> Result<Option<Parts>> {
        Ok(Some(match opcode {
            Opcode::Binary(op) => self.binary(op)?,
            Opcode::Cast(_) | Opcode::Bitcast | Opcode::PtrToInt | Opcode::IntToPtr => self.cast(opcode)?.parts,
            Opcode::ICmp => self.compare(false)?,
            Opcode::FCmp => self.compare(true)?,
            Opcode::Select => self.select()?.parts,
            Opcode::Negate => self.negate()?,
            Opcode::Freeze => self.freeze()?,
            Opcode::Address => {
                let flags = self.address_flags()?;
                self.element_address(flags)?.parts
            }
            Opcode::Load => self.load()?,
            Opcode::Store => return self.store().map(|()| None),
            Opcode::Alloca => self.alloca()?,
            Opcode::AtomicUpdate => self.atomic_update()?,
            Opcode::CompareExchange => self.compare_exchange()?,
            Opcode::Fence => return self.fence().map(|()| None),
            Opcode::Tail => return self.text.expect_word("call").and_then(|()| self.call()),
            Opcode::Call => return self.call(),
            Opcode::ExtractElement => self.extract_element()?,
            Opcode::InsertElement => self.insert_element()?,
            Opcode::Shuffle => self.shuffle()?,
            Opcode::ExtractMember => self.extract_member()?,
            Opcode::InsertMember => self.insert_member()?,
            Opcode::Phi => return self.invalid("a phi must start a block other than the first"),
            Opcode::Branch => return self.branch().map(|()| None),
            Opcode::Switch => return self.switch().map(|()| None),
            Opcode::Return => return self.ret().map(|()| None),
            Opcode::Unreachable => {
                self.out.end(Exit::Unreachable, &[]);
                return Ok(None);
            }
        }))
    }

    #[cold]
    fn unknown_instruction<T>(&mut self) -> Result<T> {
        let (position, opcode) = (self.text.position(), self.text.peek_word());
        if self.at_label() || self.text.peek() == b'}' {
            fail!(position, "the block before this has no terminator, such as `br` or `ret`");
        } else if opcode.is_empty() {
            return Err(self.text.expected("an instruction"));
        }
        fail!(position, "the instruction `{opcode:.40}` is unknown or not supported")
    }

    fn label(&mut self) -> Result<Block> {
        self.text.expect_word("label")?;
        self.block_name()
    }

    fn next_label(&mut self) -> Result<Block> {
        self.text.expect(b',')?;
        self.label()
    }

    fn branch(&mut self) -> Result<()> {
        if self.text.at_word("label") {
            let target = self.label()?;
            self.out.end(Exit::Jump, &[(target, &[])]);
        } else {
            let (condition, then, otherwise) = (self.plain_operand()?, self.next_label()?, self.next_label()?);
            self.out.end(Exit::Branch(condition), &[(then, &[]), (otherwise, &[])]);
        }
        Ok(())
    }

    fn switch(&mut self) -> Result<()> {
        let value = self.plain_operand()?;
        let mut edges: SmallVec<[(Block, &[Value]); 16]> = smallvec::smallvec![(self.next_label()?, &[][..])];
        let mut cases = ValueList::new();
        self.text.expect(b'[')?;
        while !self.text.eat(b']') {
            let case = self.nested(Self::plain_operand)?;
            cases.push(case, &mut self.out.body.lists);
            edges.push((self.next_label()?, &[]));
        }
        self.out.end(Exit::Switch(value, cases), &edges);
        Ok(())
    }

    fn ret(&mut self) -> Result<()> {
        let values = match self.result_ty()? {
            Ty::VOID => Values::new(),
            ty => self.operand_of(ty).map(|operand| self.out.values(operand.parts))?,
        };
        let values = self.out.body.new_list(&values);
        self.out.end(Exit::Return(values), &[]);
        Ok(())
    }

    #[inline(never)]
    fn phi(&mut self, to: Block, phi: u32) -> Result<Parts> {
        self.flags();
        let ty = self.ty()?;
        // The instructions of a constant belong in the block that it comes from, which is named after it.
        self.out.block = None.into();
        while self.text.peek() == b'[' {
            let (parts, text, from) = self.usual_incoming(ty).map_or_else(|| self.incoming(ty), Ok)?;
            self.flow.incoming.push(Incoming { from, to, phi, parts, text, is_used: false });
            self.check_size()?;
            if !self.text.eat_comma_before_operand() {
                break;
            }
        }
        self.out.block = to.into();
        self.each_leaf(ty, |out, leaf| out.body.add_param(to, leaf.ty))
    }

    /// `[value, %block]`, with the text of its value.
    fn incoming(&mut self, ty: Ty) -> Result<(Parts, Span, Block)> {
        self.text.expect(b'[')?;
        let (first, start) = (self.out.body.insts.next_key(), self.text.position());
        let parts = self.value(ty)?;
        let text = Span::between(start, self.text.position());
        self.text.expect(b',')?;
        let from = self.block_name()?;
        self.text.expect(b']')?;
        self.out.place_between(first, self.out.body.insts.next_key(), from);
        Ok((parts, text, from))
    }

    /// Gives each edge the operands that the phis of its target list for it.
    fn pass_phi_operands(&mut self) -> Result<()> {
        let (Flow { incoming, ends, .. }, source) = (&mut *self.flow, self.text.source);
        let key = |operand: &Incoming| (operand.from, operand.to, operand.phi);
        incoming.sort_unstable_by_key(key);
        let differ = |pair: &&[Incoming]| pair[0].text.of(source).trim() != pair[1].text.of(source).trim();
        if let Some(pair) = incoming.windows(2).filter(|pair| key(&pair[0]) == key(&pair[1])).find(differ) {
            fail!(pair[1].text.position(), "this phi has two different values for one block");
        }
        incoming.dedup_by_key(|operand| key(operand));
        let mut args = SmallVec::<[Value; 16]>::new();
        for &(from, last) in ends.iter() {
            for index in 0..self.out.body[last].edges.len() {
                let Edge { target, .. } = self.out.body[last].edges[index];
                let params = self.out.body.params(target).len();
                if params == 0 || target == Block::ENTRY {
                    continue;
                }
                let first = incoming.partition_point(|operand| (operand.from, operand.to) < (from, target));
                args.clear();
                for operand in incoming[first..].iter_mut().take_while(|it| (it.from, it.to) == (from, target)) {
                    operand.is_used = true;
                    match operand.parts {
                        Parts::One(value) => args.push(value),
                        Parts::Many(list) => args.extend_from_slice(self.out.body.list(list)),
                    }
                }
                if args.len() != params {
                    fail!(self.out.body[last].position, "a phi in a target of this branch has no value for it");
                }
                self.out.listed_parts += args.len();
                if self.out.size() > self.values_left {
                    return Err(super::too_large(self.out.body[last].position));
                }
                self.out.body[last].edges[index].args = self.out.body.new_list(&args);
            }
        }
        match incoming.iter().find(|operand| !operand.is_used && !self.out.body.params(operand.to).is_empty()) {
            Some(stray) => fail!(stray.text.position(), "the block of this value does not branch to the phi"),
            None => Ok(()),
        }
    }

    /// An `alloca` is a fixed slot, which is only right if it runs at most once.
    fn check_late_allocas(&mut self) -> Result<()> {
        let body = &self.out.body;
        self.flow.late_allocas.dedup_by_key(|&mut (block, _)| block);
        for (count, &(block, position)) in self.flow.late_allocas.iter().enumerate() {
            if count == MAX_ALLOCA_BLOCKS {
                fail!(position, "at most {MAX_ALLOCA_BLOCKS} blocks after the first may hold an `alloca`");
            }
            let (mut is_seen, mut waiting) = (vec![false; body.blocks.len()], vec![block]);
            while let Some(next) = waiting.pop() {
                let is_new = |target: &Block| !std::mem::replace(&mut is_seen[target.as_u32() as usize], true);
                waiting.extend(body.successors(next).filter(is_new));
            }
            if is_seen[block.as_u32() as usize] {
                fail!(position, "an `alloca` in a loop is not supported; move it to the first block");
            }
        }
        Ok(())
    }
}
