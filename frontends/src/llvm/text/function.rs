//! The definition of a function: its header, and its body as labels and statements.

use wavelift_ir::Position;

use super::Parser;
use super::keywords::OPCODES;
use super::names::Name;
use crate::llvm::attributes::Attributes;
use crate::llvm::records::{Definition, Function, Instruction, Opcode, Parameter, Run};
use crate::llvm::types::Ty;
use crate::llvm::{Result, fail, unsupported};

impl Parser<'_> {
    /// What follows `define`, and the position of its name.
    pub fn function(&mut self) -> Result<(Position, Definition)> {
        self.own_linkage();
        let is_kernel = self.calling_convention()?;
        self.param_attributes()?;
        let (result, position) = (self.result_ty()?, self.text.position());
        self.symbol_name()?;
        self.tables.locals.start_function();

        let first = self.out.parameters.len();
        self.text.expect(b'(')?;
        let mut is_variadic = false;
        self.list(b')', |parser| {
            if is_variadic {
                return Err(parser.text.expected("no parameter after `...`"));
            }
            is_variadic = parser.text.eat_word("...");
            if is_variadic { Ok(()) } else { parser.parameter() }
        })?;
        let parameters = Run::new(first, self.out.parameters.len());

        self.linkage();
        self.address_space()?;
        let mut attributes = Attributes::default();
        self.function_attributes(Some(&mut attributes))?;
        while self.placement(&mut None)? {}
        let first = self.out.attachments.len();
        while self.text.peek() == b'!' {
            self.symbol_attachment()?;
        }
        let attachments = Run::new(first, self.out.attachments.len());
        if let word @ ("gc" | "prefix" | "prologue" | "personality") = self.text.peek_word() {
            unsupported!(self.text.position(), "a function with `{word}` is not supported");
        }

        let instructions = self.body()?;
        let locals = self.tables.locals.finish_function(self.text.source)?;
        let function =
            Function { is_kernel, is_variadic, result, parameters, attributes, attachments, instructions, locals };
        Ok((position, Definition::Function(function)))
    }

    fn parameter(&mut self) -> Result<()> {
        let position = self.text.position();
        let (ty, attributes) = (self.ty()?, self.param_attributes()?);
        let name = if self.text.sigil_if(b'%') { Some(self.bare_name()?) } else { None };
        let local = self.define_local(name, position)?;
        let name = if let Some(Name::Text(span)) = name { self.add_string(span)? } else { Run::default() };
        self.out.parameters.push(Parameter { ty, attributes, name, local, position });
        Ok(())
    }

    #[inline(never)]
    fn body(&mut self) -> Result<Run> {
        let first = self.out.instructions.len();
        self.text.expect(b'{')?;
        loop {
            self.label()?;
            while !self.statement()? {}
            self.skip_use_list_orders()?;
            if self.text.eat(b'}') {
                return Ok(Run::new(first, self.out.instructions.len()));
            }
        }
    }

    /// `uselistorder type value, { indices }` only tells LLVM in which order to keep a value's uses.
    fn skip_use_list_orders(&mut self) -> Result<()> {
        while self.text.peek() == b'u' && !self.at_label() && self.text.eat_word("uselistorder") {
            self.text.skip_list_item()?;
            self.text.expect(b',')?;
            self.text.skip_braces()?;
        }
        Ok(())
    }

    pub fn at_label(&self) -> bool {
        let mut after = self.text;
        after.name().is_ok() && after.peek() == b':'
    }

    /// The start of a block, which need not be written.
    fn label(&mut self) -> Result<()> {
        let (position, mut name) = (self.text.position(), None);
        if self.text.peek() != b'%' {
            name = self.bare_name().ok().filter(|_| self.text.eat(b':'));
            if name.is_none() {
                self.text.seek(position);
            }
        }
        let result = Some(self.define_local(name, position)?);
        self.out.instructions.push(Instruction { result, ..Instruction::new(Opcode::Label, position) });
        Ok(())
    }

    /// An instruction with its name and attachments, or a debug record. Returns whether it ends its block.
    #[inline(always)]
    fn statement(&mut self) -> Result<bool> {
        let (position, mut name) = (self.text.position(), None);
        if let Some(number) = self.spaced_result() {
            name = Some(Name::Number(number));
        } else if self.text.sigil_if(b'%') {
            name = Some(self.bare_name()?);
            self.text.expect(b'=')?;
        } else if self.text.starts_with("#dbg_") {
            self.text.skip(1);
            return self.text.skip_word_with_arguments(self.text.peek_word()).map(|()| false);
        }
        let Some(&syntax) = self.text.keyword(&OPCODES) else { return self.unknown_instruction() };
        let (mut inst, first) = (Instruction::new(Opcode::Unreachable, position), self.out.operands.len());
        self.instruction(syntax, &mut inst)?;
        inst.operands = Run::new(first, self.out.operands.len());
        let is_terminator = inst.opcode.is_terminator();
        let has_result = match inst.opcode {
            Opcode::Store | Opcode::Fence => false,
            Opcode::Call { .. } => inst.ty != Ty::VOID,
            _ => !is_terminator,
        };
        if has_result {
            inst.result = Some(self.define_local(name, position)?);
        } else if name.is_some() {
            fail!(position, "this instruction gives no value to name");
        }
        if self.text.peek() == b',' {
            inst.attachments = self.instruction_attachments()?;
        }
        self.out.instructions.push(inst);
        Ok(is_terminator)
    }

    #[cold]
    fn unknown_instruction<T>(&mut self) -> Result<T> {
        let position = self.text.position();
        match self.text.peek_word() {
            _ if self.at_label() || self.text.peek() == b'}' => {
                fail!(position, "the block before this has no terminator, such as `br` or `ret`")
            }
            "" => Err(self.text.expected("an instruction")),
            word @ ("invoke" | "callbr" | "indirectbr" | "resume" | "landingpad" | "catchswitch" | "catchpad"
            | "catchret" | "cleanuppad" | "cleanupret") => {
                unsupported!(position, "the instruction `{word}` is not supported")
            }
            word => fail!(position, "the instruction `{word:.40}` is unknown"),
        }
    }
}
