//! The fast path: common instructions on common types, spaced exactly as LLVM spaces them.
//!
//! It builds no errors. At anything unusual it gives up, and the general parser reads the statement from its start. So
//! until a statement has matched, nothing may be done that the general parser would not do first.

mod instruction;
mod line;
mod other;
pub mod types;

use wavelift_ir::{Block, Func, Position, Scalar, Type, Value};

use self::line::Line;
use self::types::Usual;
use super::constant::float_bits;
use super::keywords::OPCODES;
use super::metadata::{Node, Use};
use super::names::DENSE;
use super::parts::Parts;
use super::types::Ty;
use super::{Parser, Result, scan};

impl Parser<'_> {
    /// Reads instructions for as long as they are usual, and tells whether there were any.
    #[inline(never)]
    pub fn usual_statements(&mut self, func: Func, block: Block) -> Result<bool> {
        // They are placed together, which is quicker.
        self.out.block = None.into();
        let (start, mut unplaced) = (self.text.position(), self.out.body.insts.next_key());
        let end = loop {
            let (position, first) = (self.text.position(), self.out.body.insts.next_key());
            self.out.body.position = position;
            let Some(mut line) = Line::at(&self.text) else { break first };
            let is_named = line.eat(b"%");
            let number = match is_named.then(|| line.number()) {
                None => self.locals.next_number.into(),
                Some(Some(number @ ..DENSE)) if line.eat(b" = ") => number,
                Some(_) if self.skip_result_name(&mut line).is_some() => u64::MAX,
                Some(_) => break first,
            };
            let Some((mut value, ty)) = self.usual_instruction(&mut line) else { break first };
            if ty.code == Type::VOID.code() {
                if is_named {
                    break first;
                }
            } else if !self.locals.define_new(number, value, ty.code) {
                value = self.define_unusual(value, [unplaced, first], block)?;
                unplaced = self.out.body.insts.next_key();
            }
            if line.peek() == b'\n' {
                self.text.skip(line.matched() + "\n  ".len());
            } else {
                self.text.skip(line.matched());
                if self.usual_attachments(func, value, position).is_none() {
                    self.instruction_attachments(func, first, Some(Parts::One(value)))?;
                }
            }
            self.check_size()?;
        };
        self.out.place_between(unplaced, end, block);
        self.out.block = block.into();
        Ok(self.text.position() != start)
    }

    #[inline(never)]
    fn skip_result_name(&mut self, line: &mut Line) -> Option<()> {
        line.seek(0);
        self.within_line(line, Self::result_name).map(drop)?;
        line.expect(b" ")
    }

    /// Names a result as the general parser does, once all from `unplaced` on is in its block.
    #[inline(never)]
    fn define_unusual(&mut self, value: Value, [unplaced, first]: [Value; 2], block: Block) -> Result<Value> {
        self.out.place_between(unplaced, self.out.body.insts.next_key(), block);
        let start = self.text.position();
        let name = if self.text.peek() == b'%' { self.local_name()? } else { self.locals.implicit_name() };
        self.text.seek(start);
        self.out.block = block.into();
        let named = self.define_value(name, Parts::One(value), first)?;
        self.out.block = None.into();
        Ok(self.out.part(named, 0))
    }

    /// Has the general parser read a piece of the line.
    #[inline(always)]
    fn within_line<T>(&mut self, line: &mut Line, read: impl FnOnce(&mut Self) -> Result<T>) -> Option<T> {
        let start = self.text.position();
        self.text.skip(line.length()?);
        let result = read(self).ok();
        let before = &self.text.source.as_bytes()[start.0 as usize..self.text.position().0 as usize];
        line.seek(before.trim_ascii_end().len());
        self.text.seek(start);
        result
    }

    /// Takes the attachments that most instructions have, and succeeds if there are no others.
    #[inline(never)]
    fn usual_attachments(&mut self, func: Func, value: Value, start: Position) -> Option<()> {
        // An instruction may give an earlier value.
        let is_own = self.out.body.insts.get(value).is_some_and(|inst| inst.position == start);
        loop {
            let mut line = Line::at(&self.text)?;
            let is_tag = line.eat(b", !tbaa !");
            let is_accuracy = !is_tag && line.eat(b", !fpmath !");
            let is_known = is_tag
                || is_accuracy
                || line.eat(b", !amdgpu.noclobber !")
                || line.eat(b", !noalias !")
                || line.eat(b", !alias.scope !")
                || line.eat(b", !dbg !");
            let position = self.text.ahead(is_known.then(|| line.matched() - 1)?);
            let number = line.number()?;
            let is_last = line.peek() != b',' && line.at_next_line().then_some(true)?;
            self.text.skip(line.matched() + if is_last { "\n  ".len() } else { 0 });
            if is_tag && is_own {
                self.metadata.tags.push((func, value, number));
            } else if is_accuracy && is_own {
                self.metadata.uses.push((func, Use::Accuracy(value), Node::Numbered(number, position)));
            }
            if is_last {
                return Some(());
            }
        }
    }

    /// A type, then a value of it.
    #[inline(always)]
    fn usual_operand(&mut self, line: &mut Line) -> Option<(Value, Usual)> {
        let ty = line.spaced_ty()?;
        Some((self.usual_value(line, ty)?, ty))
    }

    #[inline(always)]
    fn usual_value(&mut self, line: &mut Line, ty: Usual) -> Option<Value> {
        let mut after = *line;
        if after.eat(b"%")
            && let Some(number) = after.number()
            && let Some(value) = self.locals.known_value(number, ty.code)
        {
            line.seek(after.matched());
            return Some(value);
        }
        self.other_value(line, ty.ty)
    }

    #[inline(never)]
    fn other_value(&mut self, line: &mut Line, ty: Type) -> Option<Value> {
        match self.usual_number(line, ty) {
            Some(bits) => Some(self.out.scalar(ty, bits)),
            None => self.unusual_value(line, ty),
        }
    }

    #[inline(never)]
    fn unusual_value(&mut self, line: &mut Line, ty: Type) -> Option<Value> {
        if line.eat(b"getelementptr ") {
            return self.usual_constant_address(line, ty);
        }
        self.within_line(line, |parser| parser.value(Ty::Plain(ty))).map(|parts| self.out.part(parts, 0))
    }

    /// The bits of a scalar constant.
    #[inline(always)]
    fn usual_number(&self, line: &mut Line, ty: Type) -> Option<u64> {
        let (bits, length) = match (ty.scalar, line.look::<24>()) {
            _ if ty.is_vector() => return None,
            (Scalar::Int(_), [b'-', rest @ ..]) => {
                scan::digits(rest).map(|(bits, length)| (bits.wrapping_neg(), length + 1))?
            }
            (Scalar::Int(_), bytes) => scan::digits(bytes)?,
            (Scalar::F32 | Scalar::F64, bytes @ [b'0'..=b'9' | b'-', ..]) => {
                let length = scan::find(bytes, |word| {
                    scan::below(word, b'+') | scan::equal(word, b',') | scan::equal(word, b'>')
                })?;
                let start = self.text.ahead(line.length()?).0 as usize;
                (float_bits(self.text.source.get(start..start + length)?, ty)?, length)
            }
            _ => return None,
        };
        line.skip(length);
        Some(bits)
    }
}

impl Line<'_> {
    /// Whether a line ends here, and the next starts another instruction rather than going on with this one.
    #[inline(always)]
    fn at_next_line(&self) -> bool {
        self.look() == b"\n  %" || self.peek() == b'\n' && starts_with_opcode(self.look())
    }

    /// Succeeds if the instruction ends here.
    #[inline(always)]
    fn end(&self) -> Option<()> {
        self.length().filter(|_| self.at_next_line() || self.look() == b", !").map(drop)
    }
}

#[inline(never)]
fn starts_with_opcode(bytes: &[u8; 20]) -> bool {
    let [b'\n', b' ', b' ', word @ .., _] = bytes else { return false };
    OPCODES.at(word).is_some_and(|(_, length)| bytes.get(3 + length) == Some(&b' '))
}
