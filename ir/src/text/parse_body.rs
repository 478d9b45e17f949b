//! Reads one function of a `.wir` file.
//!
//! A value exists from its first mention. Labels and constants are settled at the end, when all types are known.

use cranelift_entity::{EntityRef, PrimaryMap};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::attributes::{self, Reader};
use super::lexer::{Cursor, Lexeme, Token};
use super::literal::{implied_type, is_literal, named_type, parse_literal};
use super::names::{NATURAL, op_named, scalar_named};
use crate::*;

/// Where a constant is, which gives it a type.
#[derive(Clone, Copy)]
enum Place {
    Typed(Type),
    Arg(Value, usize),
    EdgeArg { block: Block, edge: usize, index: usize },
    Case(Value),
    Unknown,
}

type Values = SmallVec<[Value; 8]>;

pub(super) struct BodyParser<'a> {
    pub cursor: Cursor<'a>,
    /// The instructions that name a function or a variable.
    pub symbols: Vec<(Lexeme<'a>, Value)>,
    values: HashMap<&'a str, Value>,
    slots: HashMap<&'a str, Slot>,
    labels: HashMap<&'a str, Block>,
    /// Values that were used before they were defined.
    early_uses: Vec<(Lexeme<'a>, Value)>,
    /// The label of each edge, in the order of the blocks.
    targets: Vec<Lexeme<'a>>,
    literals: Vec<(Lexeme<'a>, Value, Place)>,
    accesses: Vec<Value>,
}

impl<'a> BodyParser<'a> {
    pub fn new(cursor: Cursor<'a>) -> BodyParser<'a> {
        BodyParser {
            cursor,
            symbols: Vec::new(),
            values: HashMap::with_capacity(200),
            slots: HashMap::new(),
            labels: HashMap::new(),
            early_uses: Vec::new(),
            targets: Vec::new(),
            literals: Vec::with_capacity(64),
            accesses: Vec::new(),
        }
    }

    pub fn signature(&mut self, function: &mut Function) -> Result<(), Error> {
        // Not `clear`, whose time is that of the largest function so far.
        if self.values.capacity() > 1024 {
            (self.values, self.slots, self.labels) = Default::default();
        }
        self.values.clear();
        self.slots.clear();
        self.labels.clear();
        function.body.add_block();
        self.cursor.expect(Token::LeftParen, "`(`")?;
        self.params(&mut function.body, Block::ENTRY, function.kernel.as_mut())?;
        function.results = self.cursor.result_types()?;
        Ok(())
    }

    fn params(&mut self, body: &mut Body, block: Block, mut kernel: Option<&mut Kernel>) -> Result<(), Error> {
        while self.cursor.more(body[block].params.is_empty(), Token::RightParen)? {
            let name = self.cursor.expect(Token::Value, "a parameter, such as `%x: i32`")?;
            let value = self.define(body, name, block)?;
            self.cursor.expect(Token::Colon, "`:` and a type")?;
            body[value].ty = self.cursor.ty()?;
            body.blocks[block].params.push(value, &mut body.lists);
            if let Some(kernel) = &mut kernel {
                let mut arg = KernelArg::default();
                Reader::read(&mut self.cursor, |v| attributes::kernel_arg(v, &mut arg, &name.text[1..]))?;
                kernel.args.push(arg);
            }
        }
        Ok(())
    }

    pub fn body(&mut self, function: &mut Function, asms: &mut PrimaryMap<Asm, AsmData>) -> Result<(), Error> {
        let Function { body, results, .. } = function;
        let mut block = Block::ENTRY;
        body[block].position = self.cursor.expect(Token::LeftBrace, "`{`")?.position;
        while !self.cursor.eat(Token::RightBrace) {
            let first = self.cursor.advance();
            body.position = first.position;
            let is_open = matches!(body[block].exit, Exit::Open);
            if first.token == Token::Word && matches!(self.cursor.next.token, Token::Colon | Token::LeftParen) {
                let names_entry = is_open && self.labels.is_empty() && body[block].insts.is_empty();
                if is_open && !names_entry {
                    return Err(first.error("the block before this label does not end; add `jump`, `return` or such"));
                }
                block = if names_entry { Block::ENTRY } else { body.add_block() };
                self.label(body, first, block)?;
                continue;
            }
            match first.token {
                Token::Word if first.text == "slot" => self.slot(body)?,
                Token::Word | Token::Value if !is_open => return Err(first.expected("a label after a block's end")),
                Token::Word if self.exit(body, first, block, results)? => {}
                Token::Word | Token::Value => self.instruction(body, first, block, asms)?,
                _ => return Err(first.expected("an instruction, a label or `}`")),
            }
            if !self.cursor.at_line_end() {
                return Err(self.cursor.next.expected("the end of the line"));
            }
        }
        body.position = Position::UNKNOWN;
        self.settle(body)
    }

    fn label(&mut self, body: &mut Body, name: Lexeme<'a>, block: Block) -> Result<(), Error> {
        if self.labels.insert(name.text, block).is_some() {
            return Err(name.error(format!("the label `{}` is defined twice", name.text)));
        }
        body[block].position = name.position;
        if block != Block::ENTRY && self.cursor.eat(Token::LeftParen) {
            self.params(body, block, None)?;
        }
        self.cursor.expect(Token::Colon, "`:`").map(drop)
    }

    fn slot(&mut self, body: &mut Body) -> Result<(), Error> {
        let name = self.cursor.expect(Token::Slot, "a name that starts with `$`")?;
        let (mut size, mut align) = (0, 0);
        Reader::read(&mut self.cursor, |v| attributes::storage(v, &mut size, &mut align))?;
        match self.slots.insert(name.text, body.slots.push(SlotData { size, align })) {
            None => Ok(()),
            Some(_) => Err(name.error(format!("{} is defined twice", name.text))),
        }
    }

    /// The value of a name, which is a parameter of no block until it is defined.
    fn value(&mut self, body: &mut Body, name: Lexeme<'a>) -> Value {
        *self.values.entry(name.text).or_insert_with(|| placeholder(body))
    }

    fn define(&mut self, body: &mut Body, name: Lexeme<'a>, block: Block) -> Result<Value, Error> {
        let value = self.value(body, name);
        if body[value].block.is_some() {
            return Err(name.error(format!("{} is defined twice", name.text)));
        }
        (body[value].block, body[value].position) = (block.into(), name.position);
        Ok(value)
    }

    fn operand(&mut self, body: &mut Body, mut place: Place) -> Result<Value, Error> {
        if self.cursor.at(Token::Value) {
            let name = self.cursor.advance();
            let value = self.value(body, name);
            if body[value].block.is_none() {
                self.early_uses.push((name, value));
            }
            return Ok(value);
        }
        if self.cursor.at(Token::Less) || self.cursor.at(Token::Word) && scalar_named(self.cursor.next.text).is_some() {
            place = Place::Typed(self.cursor.ty()?);
        }
        let literal = self.cursor.advance();
        if !is_literal(&literal) {
            return Err(literal.expected("a value, such as `%x`, `1` or `f32 1.5`"));
        }
        let value = body.undef(Type::VOID);
        self.literals.push((literal, value, place));
        Ok(value)
    }

    /// Operands up to the end of the line or the attributes.
    fn operands(&mut self, body: &mut Body, place: impl Fn(usize) -> Place) -> Result<ValueList, Error> {
        let mut values = Values::new();
        let mut more = !self.cursor.at(Token::LeftBracket) && !self.cursor.at_line_end();
        while more {
            values.push(self.operand(body, place(values.len()))?);
            more = self.cursor.eat(Token::Comma);
        }
        Ok(body.new_list(&values))
    }

    /// Operands in parentheses, if there are any.
    fn arguments(&mut self, body: &mut Body, place: impl Fn(usize) -> Place) -> Result<ValueList, Error> {
        let mut values = Values::new();
        let present = self.cursor.eat(Token::LeftParen);
        while present && self.cursor.more(values.is_empty(), Token::RightParen)? {
            values.push(self.operand(body, place(values.len()))?);
        }
        Ok(body.new_list(&values))
    }

    /// The values before an `=`, with their types.
    fn definitions(&mut self, body: &mut Body, mut name: Lexeme<'a>, block: Block) -> Result<Values, Error> {
        let mut values = Values::new();
        loop {
            let value = self.define(body, name, block)?;
            values.push(value);
            if self.cursor.eat(Token::Colon) {
                body[value].ty = self.cursor.ty()?;
            }
            if !self.cursor.eat(Token::Comma) {
                return self.cursor.expect(Token::Equals, "`=`").map(|_| values);
            }
            name = self.cursor.expect(Token::Value, "a name that starts with `%`")?;
        }
    }

    fn instruction(
        &mut self,
        body: &mut Body,
        first: Lexeme<'a>,
        block: Block,
        asms: &mut PrimaryMap<Asm, AsmData>,
    ) -> Result<(), Error> {
        let (mut results, mnemonic) = match first.token {
            Token::Value => (self.definitions(body, first, block)?, self.cursor.expect(Token::Word, "an operation")?),
            _ => (Values::new(), first),
        };
        let is_call = matches!(mnemonic.text, "call" | "asm");
        let value = match results[..] {
            [value] if is_call == (body.ty(value) == Type::VOID) => results.swap_remove(0),
            [_] if !is_call => return Err(first.error(format!("give the value a type, as in `{}: i32`", first.text))),
            [_, _, ..] if !is_call => return Err(first.error("only `call` and `asm` have several results")),
            _ => placeholder(body),
        };
        let (mut op, args) = match mnemonic.text {
            "address" => (self.address(value)?, ValueList::new()),
            "call" => {
                self.symbols.push((self.cursor.expect(Token::Symbol, "the name of a function")?, value));
                (Op::Call(Func::new(0)), self.arguments(body, |_| Place::Unknown)?)
            }
            "asm" => {
                let text = self.cursor.expect(Token::String, "assembly text in quotes")?.unquoted()?;
                let constraints = self.cursor.expect(Token::String, "constraints in quotes")?.unquoted()?;
                let args = self.arguments(body, |_| Place::Unknown)?;
                let types = results.iter().map(|&result| body.ty(result)).collect();
                let results = if results.is_empty() { self.cursor.result_types()? } else { types };
                (Op::Asm(asms.push(AsmData { text, constraints, results })), args)
            }
            name => {
                let op = op_named(name).ok_or_else(|| mnemonic.error(format!("unknown operation `{name:.40}`")))?;
                (op, self.operands(body, |index| Place::Arg(value, index))?)
            }
        };
        let mut flags = Flags::empty();
        if self.cursor.at(Token::LeftBracket) {
            Reader::read(&mut self.cursor, |v| attributes::instruction(v, &mut op, &mut flags, NATURAL))?;
        }
        if matches!(op, Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) if access.align_log2 == NATURAL) {
            self.accesses.push(value);
        }
        body[value] = Inst { op, args: Args::from_list(args, &mut body.lists), flags, ..body[value] };
        body.place(block, value);
        for (index, &result) in results.iter().enumerate() {
            body[result].op = Op::Result(index.try_into().map_err(|_| first.error("too many results"))?);
            body.set_args(result, &[value]);
            body.place(block, result);
        }
        Ok(())
    }

    fn address(&mut self, value: Value) -> Result<Op, Error> {
        let name = self.cursor.advance();
        match (name.token, self.slots.get(name.text)) {
            (Token::Symbol, _) => self.symbols.push((name, value)),
            (Token::Slot, Some(&slot)) => return Ok(Op::SlotAddr(slot)),
            (Token::Slot, None) => return Err(name.error(format!("{} is not defined before this line", name.text))),
            _ => return Err(name.expected("`@variable` or `$slot`")),
        }
        Ok(Op::GlobalAddr(Global::new(0)))
    }

    /// Ends the block, if the keyword is one that does.
    fn exit(&mut self, body: &mut Body, keyword: Lexeme, block: Block, results: &[Type]) -> Result<bool, Error> {
        body[block].exit = match keyword.text {
            "jump" => self.edge(body, block).map(|()| Exit::Jump)?,
            "branch" => {
                let condition = self.operand(body, Place::Typed(Type::I1))?;
                for _ in 0..2 {
                    self.cursor.expect(Token::Comma, "`,` and a label")?;
                    self.edge(body, block)?;
                }
                Exit::Branch(condition)
            }
            "switch" => {
                let selector = self.operand(body, Place::Unknown)?;
                self.cursor.expect(Token::Comma, "`,` and the default label")?;
                self.edge(body, block)?;
                let mut cases = Values::new();
                while self.cursor.eat(Token::Comma) {
                    cases.push(self.operand(body, Place::Case(selector))?);
                    self.cursor.expect(Token::Arrow, "`->` and a label")?;
                    self.edge(body, block)?;
                }
                Exit::Switch(selector, body.new_list(&cases))
            }
            "return" => Exit::Return(
                self.operands(body, |index| results.get(index).map_or(Place::Unknown, |&t| Place::Typed(t)))?,
            ),
            "unreachable" => Exit::Unreachable,
            _ => return Ok(false),
        };
        body[block].position = keyword.position;
        Ok(true)
    }

    fn edge(&mut self, body: &mut Body, block: Block) -> Result<(), Error> {
        self.targets.push(self.cursor.expect(Token::Word, "a label")?);
        let edge = body[block].edges.len();
        let args = self.arguments(body, |index| Place::EdgeArg { block, edge, index })?;
        body[block].edges.push(Edge { target: block, args });
        Ok(())
    }

    fn settle(&mut self, body: &mut Body) -> Result<(), Error> {
        if let Some((name, _)) = self.early_uses.drain(..).find(|&(_, value)| body[value].block.is_none()) {
            return Err(name.error(format!("{} is not defined", name.text)));
        }
        for (edge, label) in body.blocks.values_mut().flat_map(|block| &mut block.edges).zip(self.targets.drain(..)) {
            let target = self.labels.get(label.text);
            edge.target = *target.ok_or_else(|| label.error(format!("the label `{}` is not defined", label.text)))?;
        }
        for (literal, value, place) in self.literals.drain(..) {
            let ty = type_at(body, place)
                .filter(|&ty| ty != Type::VOID)
                .ok_or_else(|| literal.error(format!("give this constant a type, as in `i32 {:.40}`", literal.text)))?;
            (body[value].op, body[value].ty) = (parse_literal(&literal, ty)?, ty);
        }
        for value in self.accesses.drain(..) {
            let natural = attributes::natural_alignment(body, value);
            if let Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) = &mut body[value].op {
                access.align_log2 = natural;
            }
        }
        Ok(())
    }
}

fn placeholder(body: &mut Body) -> Value {
    body.create(Op::Param, Type::VOID, Flags::empty(), &[])
}

fn type_at(body: &Body, place: Place) -> Option<Type> {
    match place {
        Place::Typed(ty) => Some(ty),
        Place::Arg(user, index) => {
            implied_type(body[user].op, body.ty(user), index, |other| named_type(body, *body.args(user).get(other)?))
        }
        Place::EdgeArg { block, edge, index } => {
            body.params(body[block].edges[edge].target).get(index).map(|&param| body.ty(param))
        }
        Place::Case(selector) => Some(body.ty(selector)),
        Place::Unknown => None,
    }
}
