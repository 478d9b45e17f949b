//! Reads one function of a `.wir` file.
//!
//! A value exists from its first mention. Labels and constants are settled at the end, when all types are known.

use cranelift_entity::packed_option::PackedOption;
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
enum LiteralSite {
    Typed(Type),
    Arg(Value, usize),
    EdgeArg { block: Block, edge: usize, index: usize },
    Case(Value),
    Unknown,
}

/// The tables of the module that instructions add to.
pub(super) struct Tables<'m> {
    pub asms: &'m mut PrimaryMap<Asm, AsmData>,
    pub returns: &'m mut PrimaryMap<Returns, Vec<Type>>,
}

pub(super) struct BodyParser<'a> {
    pub cursor: Cursor<'a>,
    /// The instructions that name a function or a variable.
    pub symbols: Vec<(Lexeme<'a>, Value)>,
    values: HashMap<&'a str, Value>,
    /// Instead, for names that are numbers of up to four digits.
    numbered: Vec<PackedOption<Value>>,
    slots: HashMap<&'a str, Slot>,
    labels: HashMap<&'a str, Block>,
    /// Values that were used before they were defined.
    early_uses: Vec<(Position, Value)>,
    /// The label of each edge, in the order of the blocks.
    targets: Vec<Lexeme<'a>>,
    literals: Vec<(Lexeme<'a>, Value, LiteralSite)>,
    accesses: Vec<Value>,
    /// Each is the first of its name until its types are known.
    intrinsics: Vec<(Value, Intrinsic)>,
    /// Of the current instruction or edge.
    args: SmallVec<[Value; 8]>,
    results: SmallVec<[Value; 2]>,
}

impl<'a> BodyParser<'a> {
    pub fn new(cursor: Cursor<'a>) -> BodyParser<'a> {
        BodyParser {
            cursor,
            symbols: Vec::new(),
            values: HashMap::new(),
            numbered: Vec::new(),
            slots: HashMap::new(),
            labels: HashMap::new(),
            early_uses: Vec::new(),
            targets: Vec::new(),
            literals: Vec::with_capacity(64),
            accesses: Vec::new(),
            intrinsics: Vec::new(),
            args: SmallVec::new(),
            results: SmallVec::new(),
        }
    }

    pub fn signature(&mut self, function: &mut Function) -> Result<(), Error> {
        // Not `clear`, whose time is that of the largest function so far.
        if self.values.capacity() > 1024 {
            (self.values, self.slots, self.labels) = Default::default();
        }
        self.values.clear();
        self.numbered.clear();
        self.slots.clear();
        self.labels.clear();
        function.body.add_block();
        self.cursor.expect_mark(b'(', "`(`")?;
        self.params(&mut function.body, Block::ENTRY, function.kernel.as_mut())?;
        function.results = self.cursor.result_types()?;
        Ok(())
    }

    fn params(&mut self, body: &mut Body, block: Block, mut kernel: Option<&mut Kernel>) -> Result<(), Error> {
        while self.cursor.more(body[block].params.is_empty(), b')')? {
            let value = self.new_value(body, block, "a parameter, such as `%x: i32`")?;
            self.cursor.expect_mark(b':', "`:` and a type")?;
            body[value].ty = self.cursor.ty()?;
            body.blocks[block].params.push(value, &mut body.lists);
            if let Some(kernel) = &mut kernel {
                let (mut arg, name) = (KernelArg::default(), self.cursor.token_at(body[value].position));
                Reader::read(&mut self.cursor, |v| attributes::kernel_arg(v, &mut arg, &name.text[1..]))?;
                kernel.args.push(arg);
            }
        }
        Ok(())
    }

    /// Stops at the closing brace.
    pub fn body(&mut self, function: &mut Function, tables: &mut Tables) -> Result<(), Error> {
        let Function { body, results, .. } = function;
        let mut block = Block::ENTRY;
        body[block].position = self.cursor.position();
        self.cursor.expect_mark(b'{', "`{`")?;
        while !self.cursor.at_mark(b'}') {
            body.position = self.cursor.position();
            let is_open = matches!(body[block].exit, Exit::Open);
            if !(is_open && self.canonical_instruction(body, block)?) {
                let (before, first) = (self.cursor, self.cursor.advance());
                if first.token == Token::Word && (self.cursor.at_mark(b':') || self.cursor.at_mark(b'(')) {
                    block = self.label(body, first, block)?;
                    continue;
                }
                match first.token {
                    Token::Word if first.text == "slot" => self.slot(body)?,
                    Token::Word | Token::Value if !is_open => return Err(first.expected("a label after a block's end")),
                    Token::Word if self.exit(body, first, block, results)? => {}
                    Token::Word | Token::Value => {
                        self.cursor = before;
                        self.instruction(body, block, tables)?;
                    }
                    _ => return Err(first.expected("an instruction, a label or `}`")),
                }
            }
            if !self.cursor.at_line_end() {
                return Err(self.cursor.next().expected("the end of the line"));
            }
        }
        body.position = Position::UNKNOWN;
        self.settle(body)
    }

    /// Returns the block that it starts.
    fn label(&mut self, body: &mut Body, name: Lexeme<'a>, before: Block) -> Result<Block, Error> {
        let is_open = matches!(body[before].exit, Exit::Open);
        let names_entry = is_open && self.labels.is_empty() && body[before].insts.is_empty();
        if is_open && !names_entry {
            return Err(name.error("the block before this label does not end; add `jump`, `return` or such"));
        }
        let block = if names_entry { Block::ENTRY } else { body.add_block() };
        if self.labels.insert(name.text, block).is_some() {
            return Err(name.error(format!("the label `{}` is defined twice", name.text)));
        }
        body[block].position = name.position;
        if block != Block::ENTRY && self.cursor.eat(b'(') {
            self.params(body, block, None)?;
        }
        self.cursor.expect_mark(b':', "`:`").map(|()| block)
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

    /// Takes the name that is next. Its value is a parameter of no block until it is defined.
    fn value(&mut self, body: &mut Body) -> Value {
        match self.cursor.numbered_value() {
            Some(number) => self.numbered(body, number),
            None => self.named(body),
        }
    }

    fn numbered(&mut self, body: &mut Body, number: usize) -> Value {
        if number >= self.numbered.len() {
            std::hint::cold_path();
            self.numbered.resize(2 * number + 64, None.into());
        }
        let value = self.numbered[number].expand().unwrap_or_else(|| placeholder(body));
        self.numbered[number] = value.into();
        value
    }

    fn named(&mut self, body: &mut Body) -> Value {
        *self.values.entry(self.cursor.advance().text).or_insert_with(|| placeholder(body))
    }

    /// Takes the name of a new value.
    fn new_value(&mut self, body: &mut Body, block: Block, what: &str) -> Result<Value, Error> {
        if !self.cursor.at(Token::Value) {
            return Err(self.cursor.next().expected(what));
        }
        let (position, value) = (self.cursor.position(), self.value(body));
        self.define(body, value, position, block).map(|()| value)
    }

    fn define(&self, body: &mut Body, value: Value, position: Position, block: Block) -> Result<(), Error> {
        let inst = &mut body[value];
        if inst.block.is_some() {
            let name = self.cursor.token_at(position);
            return Err(name.error(format!("{} is defined twice", name.text)));
        }
        (inst.block, inst.position) = (block.into(), position);
        Ok(())
    }

    fn operand(&mut self, body: &mut Body, place: LiteralSite) -> Result<Value, Error> {
        if !self.cursor.at(Token::Value) {
            return self.constant(body, place);
        }
        let (position, value) = (self.cursor.position(), self.value(body));
        if body[value].block.is_none() {
            self.early_uses.push((position, value));
        }
        Ok(value)
    }

    fn constant(&mut self, body: &mut Body, mut place: LiteralSite) -> Result<Value, Error> {
        if self.cursor.at_mark(b'<') || self.cursor.at(Token::Word) && scalar_named(self.cursor.next().text).is_some() {
            place = LiteralSite::Typed(self.cursor.ty()?);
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
    fn operands(&mut self, body: &mut Body, place: impl Fn(usize) -> LiteralSite) -> Result<(), Error> {
        self.args.clear();
        let mut more = !self.cursor.at_mark(b'[') && !self.cursor.at_line_end();
        while more {
            let value = self.operand(body, place(self.args.len()))?;
            self.args.push(value);
            more = self.cursor.eat(b',');
        }
        Ok(())
    }

    /// Operands in parentheses, if there are any.
    fn arguments(&mut self, body: &mut Body, place: impl Fn(usize) -> LiteralSite) -> Result<(), Error> {
        self.args.clear();
        let present = self.cursor.eat(b'(');
        while present && self.cursor.more(self.args.is_empty(), b')')? {
            let value = self.operand(body, place(self.args.len()))?;
            self.args.push(value);
        }
        Ok(())
    }

    /// The values before an `=`, with their types.
    fn definitions(&mut self, body: &mut Body, block: Block) -> Result<(), Error> {
        loop {
            let value = self.new_value(body, block, "a name that starts with `%`")?;
            self.results.push(value);
            if self.cursor.eat(b':') {
                body[value].ty = self.cursor.ty()?;
            }
            if !self.cursor.eat(b',') {
                return self.cursor.expect_mark(b'=', "`=`");
            }
        }
    }

    /// Reads an instruction that has one result and no syntax of its own, if one starts as the printer starts it.
    fn canonical_instruction(&mut self, body: &mut Body, block: Block) -> Result<bool, Error> {
        let Some((number, ty, op)) = self.cursor.canonical_start() else { return Ok(false) };
        let value = self.numbered(body, number);
        self.define(body, value, body.position, block)?;
        body[value].ty = ty;
        self.operands(body, |index| LiteralSite::Arg(value, index))?;
        self.complete(body, value, op, block).map(|()| true)
    }

    /// Reads the attributes of an instruction whose operands have been read, and places it.
    fn complete(&mut self, body: &mut Body, value: Value, op: Op, block: Block) -> Result<(), Error> {
        let (args, inst) = (Args::new(&self.args, &mut body.lists), &mut body[value]);
        (inst.op, inst.args) = (op, args);
        if self.cursor.at_mark(b'[') {
            attributes::read_instruction(&mut self.cursor, inst)?;
        }
        if let Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) = &inst.op
            && access.align_log2 == NATURAL
        {
            self.accesses.push(value);
        }
        body.place(block, value);
        Ok(())
    }

    fn instruction(&mut self, body: &mut Body, block: Block, tables: &mut Tables) -> Result<(), Error> {
        let first = self.cursor.next();
        self.results.clear();
        if first.token == Token::Value {
            self.definitions(body, block)?;
        }
        let mnemonic = self.cursor.expect(Token::Word, "an operation")?;
        let intrinsic = mnemonic.text.strip_prefix(Intrinsic::PREFIX).and_then(Intrinsic::named);
        let is_call = matches!(mnemonic.text, "call" | "asm") || intrinsic.is_some_and(|it| it.row().has_halves);
        let value = match self.results[..] {
            [value] if is_call == (body.ty(value) == Type::VOID) => self.results.swap_remove(0),
            [_] if !is_call => return Err(first.error(format!("give the value a type, as in `{}: i32`", first.text))),
            [_, _, ..] if !is_call => return Err(first.error("only `call` and `asm` have several results")),
            _ => placeholder(body),
        };
        let op = match mnemonic.text {
            "address" => self.address(value)?,
            "call" if !self.cursor.at(Token::Symbol) => {
                let pointer = self.operand(body, LiteralSite::Unknown)?;
                self.arguments(body, |_| LiteralSite::Unknown)?;
                self.args.insert(0, pointer);
                Op::CallIndirect(tables.returns.push(self.result_types(body)?))
            }
            "call" => {
                self.symbols.push((self.cursor.advance(), value));
                self.arguments(body, |_| LiteralSite::Unknown)?;
                Op::Call(Func::new(0))
            }
            "asm" => {
                let text = self.cursor.expect(Token::String, "assembly text in quotes")?.unquoted()?.into();
                let constraints = self.cursor.expect(Token::String, "constraints in quotes")?.unquoted()?.into();
                self.arguments(body, |_| LiteralSite::Unknown)?;
                Op::Asm(tables.asms.push(AsmData { text, constraints, results: self.result_types(body)? }))
            }
            _ if let Some(intrinsic) = intrinsic => {
                self.operands(body, |_| LiteralSite::Unknown)?;
                self.intrinsics.push((value, intrinsic));
                Op::Intrinsic(intrinsic)
            }
            name => {
                let op = op_named(name.as_bytes())
                    .ok_or_else(|| mnemonic.error(format!("unknown operation `{name:.40}`")))?;
                self.operands(body, |index| LiteralSite::Arg(value, index))?;
                op
            }
        };
        self.complete(body, value, op, block)?;
        for (index, &result) in self.results.iter().enumerate() {
            body[result].op = Op::Result(index.try_into().map_err(|_| first.error("too many results"))?);
            body.set_args(result, &[value]);
            body.place(block, result);
        }
        Ok(())
    }

    /// The types of the values that the instruction defines or, if there are none, those after a `->`.
    fn result_types(&mut self, body: &Body) -> Result<Vec<Type>, Error> {
        if self.results.is_empty() {
            return self.cursor.result_types();
        }
        Ok(self.results.iter().map(|&result| body.ty(result)).collect())
    }

    fn address(&mut self, value: Value) -> Result<Op, Error> {
        let name = self.cursor.advance();
        self.args.clear();
        match (name.token, self.slots.get(name.text)) {
            (Token::Symbol, _) => self.symbols.push((name, value)),
            (Token::Slot, Some(&slot)) => return Ok(Op::SlotAddr(slot)),
            (Token::Slot, None) => return Err(name.error(format!("{} is not defined before this line", name.text))),
            _ => return Err(name.expected("`@variable`, `@function` or `$slot`")),
        }
        Ok(Op::GlobalAddr(Global::new(0)))
    }

    /// Ends the block, if the keyword is one that does.
    fn exit(&mut self, body: &mut Body, keyword: Lexeme, block: Block, results: &[Type]) -> Result<bool, Error> {
        body[block].exit = match keyword.text {
            "jump" => self.edge(body, block).map(|()| Exit::Jump)?,
            "branch" => {
                let condition = self.operand(body, LiteralSite::Typed(Type::I1))?;
                for _ in 0..2 {
                    self.cursor.expect_mark(b',', "`,` and a label")?;
                    self.edge(body, block)?;
                }
                Exit::Branch(condition)
            }
            "switch" => {
                let selector = self.operand(body, LiteralSite::Unknown)?;
                self.cursor.expect_mark(b',', "`,` and the default label")?;
                self.edge(body, block)?;
                let mut cases = Vec::new();
                while self.cursor.eat(b',') {
                    cases.push(self.operand(body, LiteralSite::Case(selector))?);
                    self.cursor.expect(Token::Arrow, "`->` and a label")?;
                    self.edge(body, block)?;
                }
                Exit::Switch(selector, body.new_list(&cases))
            }
            "return" => {
                self.operands(body, |index| {
                    results.get(index).map_or(LiteralSite::Unknown, |&ty| LiteralSite::Typed(ty))
                })?;
                Exit::Return(body.new_list(&self.args))
            }
            "unreachable" => Exit::Unreachable,
            _ => return Ok(false),
        };
        body[block].position = keyword.position;
        Ok(true)
    }

    fn edge(&mut self, body: &mut Body, block: Block) -> Result<(), Error> {
        self.targets.push(self.cursor.expect(Token::Word, "a label")?);
        let edge = body[block].edges.len();
        self.arguments(body, |index| LiteralSite::EdgeArg { block, edge, index })?;
        let args = body.new_list(&self.args);
        body[block].edges.push(Edge { target: block, args });
        Ok(())
    }

    fn settle(&mut self, body: &mut Body) -> Result<(), Error> {
        if let Some((position, _)) = self.early_uses.drain(..).find(|&(_, value)| body[value].block.is_none()) {
            let name = self.cursor.token_at(position);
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
        for (value, first) in self.intrinsics.drain(..) {
            let args: SmallVec<[Type; 8]> = body.args(value).iter().map(|&arg| body.ty(arg)).collect();
            body[value].op = Op::Intrinsic(first.overload(&args, body.ty(value)).unwrap_or(first));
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

fn type_at(body: &Body, place: LiteralSite) -> Option<Type> {
    match place {
        LiteralSite::Typed(ty) => Some(ty),
        LiteralSite::Arg(user, index) => {
            implied_type(body[user].op, body.ty(user), index, |other| named_type(body, *body.args(user).get(other)?))
        }
        LiteralSite::EdgeArg { block, edge, index } => {
            body.params(body[block].edges[edge].target).get(index).map(|&param| body.ty(param))
        }
        LiteralSite::Case(selector) => Some(body.ty(selector)),
        LiteralSite::Unknown => None,
    }
}
