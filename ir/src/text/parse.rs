//! Reads the top level of a `.wir` file.

use hashbrown::HashMap;

use super::attributes::{self, Reader, Visitor};
use super::lexer::{Cursor, Lexeme, Token};
use super::names::space_named;
use super::parse_body::{BodyParser, Tables};
use crate::*;

/// Reads a module from `.wir` text. The positions in it and in errors are byte offsets into the text.
///
/// The module is not yet [verified](crate::verify).
///
/// ```
/// let text = "kernel @fill(%out: ptr.global) {\n    store %out, i32 7\n    return\n}\n";
/// assert_eq!(wavelift_ir::parse(text)?.to_string(), text);
/// # Ok::<(), wavelift_ir::Error>(())
/// ```
pub fn parse(text: &str) -> Result<Module, Error> {
    let mut module = Module::default();
    parse_into(&mut module, text)?;
    Ok(module)
}

/// Like [`parse`], but replaces the contents of a module and so reuses its allocations.
pub fn parse_into(module: &mut Module, text: &str) -> Result<(), Error> {
    module.clear();
    if text.len() >= u32::MAX as usize {
        return Err(Error::limit(Position(0), "the file is larger than the limit of 4 GiB"));
    }
    let mut parser = Parser { module, symbols: HashMap::new(), references: Vec::new() };
    let mut bodies = BodyParser::new(Cursor::new(text));
    while !bodies.cursor.at(Token::End) {
        parser.item(&mut bodies)?;
    }
    parser.link()
}

#[derive(Clone, Copy)]
enum Symbol {
    Func(Func),
    Global(Global),
}

/// A place that names a symbol, which may be defined later.
pub(super) enum Reference {
    Inst(Func, Value),
    /// With its offset and its addend.
    Pointer(Global, u32, i64),
}

struct Parser<'a, 'm> {
    module: &'m mut Module,
    symbols: HashMap<String, Symbol>,
    references: Vec<(Lexeme<'a>, Reference)>,
}

impl<'a> Parser<'a, '_> {
    fn item(&mut self, bodies: &mut BodyParser<'a>) -> Result<(), Error> {
        let cursor = &mut bodies.cursor;
        let keyword = cursor.advance();
        match keyword.text {
            "kernel" | "function" => return self.function(keyword, bodies),
            "processor" if self.module.processor.is_none() => {
                self.module.processor =
                    Some(cursor.expect(Token::String, "a processor's name in quotes")?.unquoted()?.into());
            }
            "wave_size" if self.module.wave_size.is_none() => match cursor.advance() {
                size if matches!(size.text, "32" | "64") => self.module.wave_size = Some(size.integer()?),
                size => return Err(size.expected("32 or 64")),
            },
            "fixed_target" if !self.module.fixed_target => self.module.fixed_target = true,
            "unoptimised" if !self.module.unoptimised => self.module.unoptimised = true,
            "xnack" if self.module.xnack.is_none() => self.module.xnack = Some(on_or_off(cursor)?),
            "sramecc" if self.module.sramecc.is_none() => self.module.sramecc = Some(on_or_off(cursor)?),
            "specialization" => {
                let mut constant = Specialization::default();
                Reader::read(cursor, |v| attributes::specialization(v, &mut constant))?;
                self.module.specializations.push(constant);
            }
            "printf_format" => {
                self.module.printf_formats.push(cursor.expect(Token::String, "a format in quotes")?.unquoted()?.into());
            }
            "processor" | "wave_size" | "fixed_target" | "unoptimised" | "xnack" | "sramecc" => {
                return Err(keyword.error(format!("`{}` is given twice", keyword.text)));
            }
            name => match space_named(name) {
                Some(space) => self.global(space, cursor)?,
                None => return Err(keyword.expected("`kernel`, `function`, `global`, `constant` or `local`")),
            },
        }
        Ok(())
    }

    fn define(&mut self, cursor: &mut Cursor<'a>, symbol: Symbol) -> Result<String, Error> {
        let lexeme = cursor.expect(Token::Symbol, "a name that starts with `@`")?;
        let label = lexeme.unquoted()?.into_owned();
        match self.symbols.insert(label.clone(), symbol) {
            None => Ok(label),
            Some(_) => Err(lexeme.error(format!("{} is defined twice", lexeme.text))),
        }
    }

    fn function(&mut self, keyword: Lexeme, bodies: &mut BodyParser<'a>) -> Result<(), Error> {
        let label = self.define(&mut bodies.cursor, Symbol::Func(self.module.functions.next_key()))?;
        let func = self.module.add_function("");
        let function = &mut self.module.functions[func];
        function.position = keyword.position;
        function.kernel = (keyword.text == "kernel").then(Kernel::default);
        bodies.signature(function)?;
        Reader::read(&mut bodies.cursor, |v| {
            v.string("name", &mut function.name, &label);
            attributes::function(v, &mut function.linkage, &mut function.effects, &mut function.inlining);
            if let Some(kernel) = &mut function.kernel {
                attributes::kernel(v, kernel);
            }
        })?;
        if function.linkage == Linkage::Imported {
            function.body[Block::ENTRY].exit = Exit::Unreachable;
            let has_body = bodies.cursor.at_mark(b'{');
            return if has_body { Err(keyword.error("an imported function has no body")) } else { Ok(()) };
        }
        bodies.body(function, &mut Tables { asms: &mut self.module.asms, returns: &mut self.module.returns })?;
        bodies.cursor.expect_mark(b'}', "`}`")?;
        self.references.extend(bodies.symbols.drain(..).map(|(name, value)| (name, Reference::Inst(func, value))));
        Ok(())
    }

    fn global(&mut self, space: AddressSpace, cursor: &mut Cursor<'a>) -> Result<(), Error> {
        let (global, position) = (self.module.globals.next_key(), cursor.position());
        let label = self.define(cursor, Symbol::Global(global))?;
        let mut data = GlobalData { position, ..GlobalData::new("", space, 0, 0) };
        Reader::read(cursor, |v| {
            v.string("name", &mut data.name, &label);
            attributes::storage(v, &mut data.size, &mut data.align);
            v.flag("exported", &mut data.exported);
        })?;
        let has_contents = cursor.eat(b'{');
        while has_contents && !cursor.eat(b'}') {
            let keyword = cursor.advance();
            match keyword.text {
                "bytes" => hexadecimal(cursor.expect(Token::String, "hexadecimal bytes in quotes")?, &mut data.bytes)?,
                "pointer" => {
                    let offset = cursor.advance().integer()?;
                    cursor.expect_mark(b'=', "`=`")?;
                    let target = cursor.expect(Token::Symbol, "the name of a variable or a function")?;
                    let mut addend = 0;
                    Reader::read(cursor, |v| v.number("addend", &mut addend, 0))?;
                    self.references.push((target, Reference::Pointer(global, offset, addend)));
                }
                _ => return Err(keyword.expected("`bytes`, `pointer` or `}`")),
            }
        }
        self.module.globals.push(data);
        Ok(())
    }

    fn link(self) -> Result<(), Error> {
        for (name, reference) in self.references {
            let symbol = self.symbols.get(&*name.unquoted()?);
            let symbol = *symbol.ok_or_else(|| name.error(format!("{} is not defined", name.text)))?;
            match (reference, symbol) {
                (Reference::Pointer(global, offset, addend), Symbol::Global(target)) => {
                    self.module.globals[global].pointers.push(DataPointer { offset, target, addend });
                }
                (Reference::Pointer(global, offset, 0), Symbol::Func(target)) => {
                    self.module.globals[global].functions.push(FunctionPointer { offset, target });
                }
                (Reference::Pointer(..), _) => return Err(name.error("a pointer to a function has no addend")),
                (Reference::Inst(func, value), _) => {
                    let op = &mut self.module.functions[func].body[value].op;
                    *op = match (*op, symbol) {
                        (Op::GlobalAddr(_), Symbol::Global(global)) => Op::GlobalAddr(global),
                        (Op::GlobalAddr(_), Symbol::Func(func)) => Op::FuncAddr(func),
                        (_, Symbol::Func(callee)) => Op::Call(callee),
                        _ => return Err(name.error(format!("{} is not a function", name.text))),
                    };
                }
            }
        }
        Ok(())
    }
}

fn on_or_off(cursor: &mut Cursor) -> Result<bool, Error> {
    match cursor.advance() {
        word if matches!(word.text, "on" | "off") => Ok(word.text == "on"),
        word => Err(word.expected("`on` or `off`")),
    }
}

fn hexadecimal(string: Lexeme, bytes: &mut Vec<u8>) -> Result<(), Error> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    for pair in string.text.trim_matches('"').split_ascii_whitespace().flat_map(|run| run.as_bytes().chunks(2)) {
        let (Some(high), Some(low)) = (digit(&pair[0]), pair.get(1).and_then(digit)) else {
            return Err(string.error("each byte is two hexadecimal digits"));
        };
        bytes.push((high << 4 | low) as u8);
    }
    Ok(())
}
