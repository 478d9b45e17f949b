//! A function's blocks: their instructions, phis and terminators.

use smallvec::SmallVec;
use wavelift_ir::{Block, Edge, Exit, Op, Value, ValueList};

use super::operand::Local;
use super::parts::Parts;
use super::unread::Unread;
use super::{Entity, Lowering};
use crate::emitter::Values;
use crate::llvm::records::{Instruction, Opcode, Source, Use};
use crate::llvm::types::Ty;
use crate::llvm::{Result, fail};

/// One operand of a phi.
#[derive(Clone, Copy)]
struct Incoming {
    from: Block,
    to: Block,
    /// Which phi of its block.
    phi: u32,
    parts: Parts,
    source: Use,
    is_used: bool,
}

/// What waits for the end of the function.
#[derive(Default)]
pub struct Flow {
    incoming: Vec<Incoming>,
    /// Each block of the input, and the IR block that ends as it does. They differ if an instruction became a loop.
    ends: Vec<(Block, Block)>,
    /// The address of each slot that an `alloca` after the first block has become.
    pub late_allocas: Vec<Value>,
}

impl Lowering<'_> {
    pub fn blocks(&mut self, instructions: &[Instruction]) -> Result<()> {
        self.tables.flow.incoming.clear();
        self.tables.flow.ends.clear();
        self.tables.flow.late_allocas.clear();
        // `phis` counts those of the block, until something else comes.
        let (records, mut block, mut phis) = (self.records, Block::ENTRY, None);
        let mut unread = None;
        for (index, inst) in instructions.iter().enumerate() {
            let (uses, first) = (inst.operands.of(&records.operands), self.out.body.insts.next_key());
            self.out.body.position = inst.position;
            let result = match (&inst.opcode, &inst.result) {
                // The parameters may have emitted code, and moved on from the entry block.
                (Opcode::Label, &Some(local)) if index == 0 => {
                    self.tables.locals[local as usize] = Local::Block(Block::ENTRY);
                    continue;
                }
                (Opcode::Label, &Some(local)) => {
                    block = self.block(&Use { value: Source::Local(local), ty: Ty::VOID, position: inst.position })?;
                    (self.out.block, phis) = (block.into(), Some(0));
                    continue;
                }
                (Opcode::Phi, _) if let Some(count) = &mut phis => {
                    *count += 1;
                    Some(self.phi(inst.ty, uses, block, *count)?)
                }
                (Opcode::Store, _)
                    if let [Use { value: Source::Symbol(symbol), .. }, pointer] = uses
                        && let Entity::Function(_) = self.tables.entities[*symbol as usize]
                        && unread
                            .get_or_insert_with(|| Unread::find(records, instructions))
                            .slot(pointer)
                            .is_some() =>
                {
                    continue;
                }
                (opcode @ (Opcode::Br | Opcode::Switch | Opcode::Ret | Opcode::Unreachable), _) => {
                    self.tables.flow.ends.extend(self.out.block.expand().map(|last| (block, last)));
                    self.terminator(opcode, uses).map(|()| None)?
                }
                _ => {
                    phis = None;
                    self.instruction(inst, uses)?
                }
            };
            if !inst.attachments.is_empty() {
                self.instruction_metadata(inst.attachments.of(&records.attachments), first);
            }
            if let (Some(local), Some(parts)) = (inst.result, result) {
                self.define(local, parts, first)?;
            }
            self.check_size()?;
        }
        self.pass_phi_operands()?;
        self.repeat_late_allocas();
        Ok(())
    }

    #[inline(always)]
    fn instruction(&mut self, inst: &Instruction, uses: &[Use]) -> Result<Option<Parts>> {
        Ok(Some(match (&inst.opcode, uses) {
            (Opcode::Load, [pointer]) => self.load(inst, pointer)?,
            (Opcode::Store, [value, pointer]) => return self.store(inst, value, pointer).map(|()| None),
            (&Opcode::Call { callee, .. }, _) => return self.call(inst, uses, callee),
            (Opcode::VaArg, [list]) => self.next_argument(inst.ty, list)?,
            (&Opcode::Alloca(pointer), _) => self.alloca(inst, pointer, uses)?,
            (&Opcode::AtomicRmw(op), [pointer, value]) => self.atomic_rmw(inst, op, pointer, value)?,
            (&Opcode::CmpXchg(on_failure), [pointer, old, new]) => {
                self.cmpxchg(inst, on_failure, [pointer, old, new])?
            }
            (Opcode::Fence, []) => {
                self.fence(inst.memory);
                return Ok(None);
            }
            (Opcode::Phi, _) => return self.invalid("a phi must start a block other than the first"),
            _ => self.expression(inst, uses)?,
        }))
    }

    /// An instruction that only computes a value, or a constant expression.
    #[inline(always)]
    pub fn expression(&mut self, inst: &Instruction, uses: &[Use]) -> Result<Parts> {
        match (&inst.opcode, uses) {
            (&Opcode::Arithmetic(op), [a, b]) if self.types.is_like(a.ty, b.ty) => {
                self.lanewise_uses(op, inst.flags, a.ty, uses)
            }
            (&Opcode::Cast(op), [_]) if !matches!(op, Op::SpaceCast) => {
                self.lanewise_uses(op, inst.flags, inst.ty, uses)
            }
            (&Opcode::GetElementPtr { nusw }, [base, indices @ ..]) => self.element_address(inst, nusw, base, indices),
            _ => self.other_expression(inst, uses),
        }
    }

    #[inline(never)]
    fn other_expression(&mut self, inst: &Instruction, uses: &[Use]) -> Result<Parts> {
        let (flags, ty) = (inst.flags, inst.ty);
        match (&inst.opcode, uses) {
            (Opcode::ExtractValue, [whole, path @ ..]) => self.extract_value(whole, path),
            (Opcode::InsertValue, [whole, new, path @ ..]) => self.insert_value(whole, new, path),
            (Opcode::ShuffleVector, [a, b, mask]) => self.shuffle(a, b, mask),
            (opcode, [a]) => {
                let a = self.operand(a)?;
                match *opcode {
                    Opcode::Cast(Op::SpaceCast) => self.space_cast(a, ty),
                    Opcode::Arithmetic(op @ Op::FNeg) => self.lanewise(op, flags, a.ty, &[a]),
                    Opcode::Bitcast => self.reinterpret(a, ty),
                    Opcode::PtrToInt => self.pointer_cast(a, ty, false),
                    Opcode::IntToPtr => self.pointer_cast(a, ty, true),
                    Opcode::Freeze => Ok(self.freeze(a)),
                    _ => self.wrong_operands(),
                }
            }
            (opcode, [a, b]) => {
                let pair @ [a, b] = [self.operand(a)?, self.operand(b)?];
                match *opcode {
                    Opcode::ExtractElement => self.extract_element(a, b),
                    _ if !self.types.is_like(a.ty, b.ty) => self.wrong_operands(),
                    Opcode::Compare(op) if matches!(a.ty, Ty::Pointer(_) | Ty::Pointers(..)) => {
                        self.compare_as_integers(op, pair)
                    }
                    Opcode::Compare(op) => Ok(self.comparison(op, flags, a, b)?.parts),
                    _ => self.wrong_operands(),
                }
            }
            (opcode, [a, b, c]) => {
                let (a, b, c) = (self.operand(a)?, self.operand(b)?, self.operand(c)?);
                match opcode {
                    Opcode::Select => self.select(flags, a, b, c),
                    Opcode::InsertElement => self.insert_element(a, b, c),
                    _ => self.wrong_operands(),
                }
            }
            _ => self.wrong_operands(),
        }
    }

    fn wrong_operands<T>(&self) -> Result<T> {
        self.invalid("this instruction does not take these operands")
    }

    fn terminator(&mut self, opcode: &Opcode, uses: &[Use]) -> Result<()> {
        let mut edges = SmallVec::<[(Block, &[Value]); 16]>::new();
        let exit = match (opcode, uses) {
            (Opcode::Br, [target]) => {
                edges.push((self.block(target)?, &[]));
                Exit::Jump
            }
            (Opcode::Br, [condition, then, otherwise]) => {
                let condition = self.single_operand(condition)?;
                edges.push((self.block(then)?, &[]));
                edges.push((self.block(otherwise)?, &[]));
                Exit::Branch(condition)
            }
            (Opcode::Switch, [value, default, rest @ ..]) => {
                let (value, mut cases) = (self.single_operand(value)?, ValueList::new());
                edges.push((self.block(default)?, &[]));
                for [case, target] in rest.as_chunks().0 {
                    let case = self.single_operand(case)?;
                    cases.push(case, &mut self.out.body.lists);
                    edges.push((self.block(target)?, &[]));
                }
                Exit::Switch(value, cases)
            }
            (Opcode::Ret, []) => Exit::Return(ValueList::new()),
            (Opcode::Ret, [value]) => {
                let values: Values = self.operand(value).map(|operand| self.out.values(operand.parts))?;
                Exit::Return(self.out.body.new_list(&values))
            }
            (Opcode::Unreachable, []) => Exit::Unreachable,
            _ => return self.wrong_operands(),
        };
        self.out.end(exit, &edges);
        Ok(())
    }

    fn phi(&mut self, ty: Ty, uses: &[Use], to: Block, phi: u32) -> Result<Parts> {
        // The instructions that a constant becomes belong in the block that it comes from.
        self.out.block = None.into();
        for [source, from] in uses.as_chunks().0 {
            let first = self.out.body.insts.next_key();
            let (parts, from) = (self.operand(source)?.parts, self.block(from)?);
            self.out.place_between(first, self.out.body.insts.next_key(), from);
            self.tables.flow.incoming.push(Incoming { from, to, phi, parts, source: *source, is_used: false });
            self.check_size()?;
        }
        self.out.block = to.into();
        self.each_leaf(ty, |out, leaf| out.body.add_param(to, leaf.ty))
    }

    /// Gives each edge the operands that the phis of its target list for it.
    fn pass_phi_operands(&mut self) -> Result<()> {
        let Flow { incoming, ends, .. } = &mut self.tables.flow;
        let key = |operand: &Incoming| (operand.from, operand.to, operand.phi);
        tiny_sort::unstable::sort_by_key(incoming, |operand| (key(operand), operand.source.position.0));
        let differ = |pair: &&[Incoming]| !self.records.is_same(&pair[0].source, &pair[1].source);
        if let Some(pair) = incoming.windows(2).filter(|pair| key(&pair[0]) == key(&pair[1])).find(differ) {
            fail!(pair[1].source.position, "this phi has two different values for one block");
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
                    return Err(crate::llvm::too_large(self.out.body[last].position));
                }
                self.out.body[last].edges[index].args = self.out.body.new_list(&args);
            }
        }
        match incoming.iter().find(|operand| !operand.is_used && !self.out.body.params(operand.to).is_empty()) {
            Some(stray) => fail!(stray.source.position, "the block of this value does not branch to the phi"),
            None => Ok(()),
        }
    }
}
