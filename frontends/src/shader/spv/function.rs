//! Functions: their blocks, phis and calls.

use std::ops::Range;

use spirv::Op as Spv;
use wavelift_ir::{Block, Edge, Exit};

use super::types::TypeData;
use super::{Declaration, Decoder, Function, Id, Instruction, Note, Phi, Result, position};
use crate::emitter::Values;
use crate::shader::lower::{Item, Lvalue};

/// A function whose body is being lowered.
struct Frame<'f> {
    /// Those that no parameter has taken yet.
    arguments: &'f [Item],
    labels: Range<u32>,
    /// Added to a label's number, it gives its block's. The first label has no block of its own.
    block_offset: u32,
    phis: Range<u32>,
    next_phi: u32,
    /// The id of the block that has started and not ended.
    block: Option<u32>,
}

impl<'a> Decoder<'a> {
    /// Lowers a function's body, from the current block on.
    pub fn function(&mut self, id: u32, arguments: &[Item]) -> Result<()> {
        let Declaration::Function(number) = self.declaration(id) else { return self.is_not(id, "a function") };
        let Function { words, labels, phis, is_active } = self.t.functions[number as usize].clone();
        if is_active {
            return self.low.invalid("this call is recursive");
        }
        self.t.functions[number as usize].is_active = true;
        self.low.add_work(words.len() / 8)?;
        let outer = self.t.shadowed.len();
        let block_offset = (self.low.out.body.blocks.len() as u32).wrapping_sub(labels.start + 1);
        labels.clone().skip(1).for_each(|_| _ = self.low.out.body.add_block());
        for phi in &mut self.t.phis[phis.start as usize..phis.end as usize] {
            (phi.argument, phi.lvalue, self.t.labels[phi.label as usize].given) = (None, None, (0, 0));
        }
        let mut frame = Frame { arguments, labels, block_offset, next_phi: phis.start, phis, block: None };
        let mut at = self.instruction(words.start)?.end();
        // Calls are made from here, to keep this recursion's frames small.
        while let Some(call) = self.lower_until_call(&mut frame, at..words.end)? {
            self.call(call.operands)?;
            at = call.end();
        }
        self.low.locate(position(words.end));
        if frame.block.is_some() || frame.labels.is_empty() {
            return self.low.invalid("this function has no blocks, or its last does not end");
        }
        self.t.shadowed.drain(outer..).rev().for_each(|(id, item)| self.t.ids[id].item = item);
        self.t.functions[number as usize].is_active = false;
        Ok(())
    }

    fn call(&mut self, operands: &'a [u32]) -> Result<()> {
        let ([ty, id, callee], arguments) = self.leading(operands)?;
        let arguments = self.items(arguments)?;
        let result = match self.type_data(ty)? {
            TypeData::Void => None,
            _ => Some(self.layout(ty)?),
        };
        let mut call = self.low.start_call(callee, &arguments, result)?;
        if let Some(parameters) = self.low.start_callee(&call, "function")? {
            self.function(callee, &parameters)?;
            self.low.finish_callee(&call)?;
        }
        self.low.finish_call(&mut call)?.map_or(Ok(()), |item| self.define(ty, id, item))
    }

    fn define(&mut self, ty: u32, id: u32, mut item: Item) -> Result<()> {
        self.check_type(item, ty)?;
        if matches!(item, Item::Pointer(_)) && self.t.ids[Id(id)].decorations.is_volatile {
            item = self.low.lvalue(item).map(|lvalue| self.low.pointer(lvalue.volatile()))?;
        }
        let role = self.t.ids[Id(ty)].role;
        let entry = self.new_entry(id)?;
        (entry.ty, entry.role) = (ty, role);
        self.bind(id, item);
        Ok(())
    }

    fn lower_until_call(&mut self, frame: &mut Frame, mut words: Range<usize>) -> Result<Option<Instruction<'a>>> {
        while !words.is_empty() {
            let instruction @ Instruction { op, operands, at } = self.instruction(words.start)?;
            words.start = instruction.end();
            self.low.locate(position(at));
            match op {
                Spv::Nop | Spv::Line | Spv::NoLine => {}
                Spv::ExtInst | Spv::ExtInstWithForwardRefsKHR if self.is_non_semantic(operands) => {}
                Spv::FunctionParameter => self.parameter(frame, operands)?,
                Spv::Label => self.start_block(frame, self.exactly::<1>(operands)?[0])?,
                _ if frame.block.is_none() => return self.low.invalid("this instruction is in no block"),
                Spv::SelectionMerge => {}
                Spv::LoopMerge => self.note_loop(frame, self.leading::<1>(operands)?.0[0]),
                Spv::CooperativeMatrixStoreKHR => self.store_matrix(operands)?,
                Spv::FunctionCall => return Ok(Some(instruction)),
                Spv::Branch
                | Spv::BranchConditional
                | Spv::Switch
                | Spv::Return
                | Spv::ReturnValue
                | Spv::Unreachable => self.end_block(frame, instruction)?,
                Spv::Phi => self.phi(frame, operands)?,
                Spv::Variable => {
                    let ([ty, id], rest) = self.leading(operands)?;
                    self.local_variable(ty, id, rest).and_then(|item| self.define(ty, id, item))?;
                }
                Spv::Store | Spv::CopyMemory | Spv::AtomicStore | Spv::ControlBarrier | Spv::MemoryBarrier => {
                    self.effect(op, operands)?;
                }
                _ => {
                    let [ty, id, ref rest @ ..] = *operands else { return self.unsupported(op) };
                    let decorations = self.t.ids[Id(id)].decorations;
                    self.low.floats.may_contract = decorations.may_contract;
                    let item = match decorations.rounding {
                        None => self.operation(op, ty, rest)?,
                        Some(rounding) => self.rounded(op, ty, rest, rounding)?,
                    };
                    self.define(ty, id, item)?;
                }
            }
        }
        Ok(None)
    }

    fn start_block(&mut self, frame: &mut Frame, id: u32) -> Result<()> {
        let Declaration::Label(number) = self.declaration(id) else { unreachable!("the scan declared every label") };
        if frame.block.replace(id).is_some() {
            return self.low.invalid("the block before this one does not end");
        } else if !frame.arguments.is_empty() {
            return self.low.invalid("this function is given more arguments than it has parameters");
        } else if number > frame.labels.start {
            self.low.enter(Block::from_u32(frame.block_offset.wrapping_add(number)));
        }
        Ok(())
    }

    fn parameter(&mut self, frame: &mut Frame, operands: &[u32]) -> Result<()> {
        let [ty, id] = self.exactly(operands)?;
        match frame.arguments.split_off_first() {
            Some(&item) => self.define(ty, id, item),
            None => self.low.invalid("no argument is given for this parameter"),
        }
    }

    /// The scan has checked the operands.
    fn phi(&mut self, frame: &mut Frame, operands: &[u32]) -> Result<()> {
        let Some((block, _)) = frame.block.and_then(|id| self.label(frame, id)) else {
            return self.low.invalid("the first block of a function cannot have a phi");
        };
        let item = match self.layout(operands[0])?.ty() {
            Some(ty) => Item::Value(self.low.out.body.add_param(block, ty)),
            None => self.phi_variable(frame.next_phi).and_then(|lvalue| self.low.load(lvalue))?,
        };
        frame.next_phi += 1;
        self.define(operands[0], operands[1], item)
    }

    fn phi_variable(&mut self, number: u32) -> Result<Lvalue> {
        let Phi { ty, lvalue, .. } = self.t.phis[number as usize];
        let lvalue = lvalue.map_or_else(|| self.low.local(self.layout(ty)?), Ok)?;
        Ok(*self.t.phis[number as usize].lvalue.insert(lvalue))
    }

    /// Serves the phis of all of a block's successors. A variable is read only at the start of its own block.
    fn give_phi_operands(&mut self, frame: &Frame, block: u32) -> Result<()> {
        for Note { at, phi, .. } in self.notes(block).collect::<smallvec::SmallVec<[_; 8]>>() {
            self.low.add_work(usize::from(phi.is_none()))?;
            let Some(phi) = phi.filter(|phi| frame.phis.contains(phi)) else { continue };
            let (Phi { ty, label, .. }, item) = (self.t.phis[phi as usize], self.item(self.words[at as usize])?);
            self.check_type(item, ty)?;
            match item {
                Item::Value(value) => self.t.phis[phi as usize].argument = Some(value),
                _ => self.phi_variable(phi).and_then(|lvalue| self.low.store(lvalue, item))?,
            }
            let given = &mut self.t.labels[label as usize].given;
            *given = (block, if given.0 == block { given.1 + 1 } else { 1 });
        }
        Ok(())
    }

    /// Structured control flow is not checked, so what is not a loop is ignored.
    fn note_loop(&mut self, frame: &Frame, merge: u32) {
        if let [Some((header, _)), Some((after, _))] = [frame.block.unwrap_or(0), merge].map(|id| self.label(frame, id))
        {
            self.low.note_loop(header, after);
        }
    }

    /// The block and the number of a label of this function, other than its first.
    fn label(&self, frame: &Frame, id: u32) -> Option<(Block, u32)> {
        let Declaration::Label(number) = self.declaration(id) else { return None };
        let is_own = number > frame.labels.start && number < frame.labels.end;
        is_own.then(|| (Block::from_u32(frame.block_offset.wrapping_add(number)), number))
    }

    /// The target and the arguments of an edge from a block.
    fn edge(&mut self, frame: &Frame, block: u32, id: u32) -> Result<Edge> {
        let Some((target, number)) = self.label(frame, id) else {
            return self.is_not(id, "a block of this function, other than its first");
        };
        let data = self.t.labels[number as usize];
        if data.phis > 0 && data.given != (block, data.phis) {
            return self.low.invalid(format!("each phi of %{id} needs one value from this block"));
        }
        self.low.add_work(data.phis as usize)?;
        let phis = &self.t.phis[data.first_phi as usize..][..data.phis as usize];
        let args: Values = phis.iter().filter_map(|phi| phi.argument).collect();
        Ok(Edge { target, args: self.low.out.body.new_list(&args) })
    }

    fn end_block(&mut self, frame: &mut Frame, Instruction { op, operands, .. }: Instruction<'a>) -> Result<()> {
        let block = frame.block.take().unwrap_or_default();
        self.give_phi_operands(frame, block)?;
        let mut edges = smallvec::SmallVec::<[Edge; 2]>::new();
        let exit = match (op, operands) {
            (Spv::Branch, &[target]) => {
                edges.push(self.edge(frame, block, target)?);
                Exit::Jump
            }
            (Spv::BranchConditional, &([condition, yes, no] | [condition, yes, no, _, _])) => {
                edges.extend([self.edge(frame, block, yes)?, self.edge(frame, block, no)?]);
                Exit::Branch(self.value(condition)?)
            }
            (Spv::Switch, &[selector, default, ref cases @ ..]) => {
                let selector = self.value(selector)?;
                edges.push(self.edge(frame, block, default)?);
                let (ty, mut constants) = (self.low.out.body.ty(selector), Values::new());
                for case in cases.chunks(ty.dwords() as usize + 1) {
                    let (&target, number) = case.split_last().expect("no chunk is empty");
                    constants.push(self.number(ty, number).map(|bits| self.low.out.body.constant(ty, bits))?);
                    edges.push(self.edge(frame, block, target)?);
                }
                Exit::Switch(selector, self.low.out.body.new_list(&constants))
            }
            (Spv::Return, []) => return self.low.ret(None),
            (Spv::ReturnValue, &[value]) => return self.item(value).and_then(|item| self.low.ret(Some(item))),
            (Spv::Unreachable, []) => Exit::Unreachable,
            _ => return self.wrong_operand_count(),
        };
        if let Some(last) = self.low.out.block.expand() {
            self.low.out.end(exit, &[]);
            self.low.out.body[last].edges = edges;
        }
        Ok(())
    }
}
