//! The fast path: the most common instructions, on common types and numbered values, spaced exactly as LLVM spaces them.
//!
//! It matches a fixed window of the text, so it checks no bounds and builds no errors. At anything unusual it gives up,
//! and the general parser reads the instruction from its start.

use wavelift_ir::{Access, Flags, Func, IntCond, Op, Scalar, Type, Value};

use super::Parser;
use super::constant::float_bits;
use super::cursor::{is_name, short_number};
use super::memory::AddressFlags;
use super::parts::Parts;
use super::types::{scalar_at, size_of};

/// The most bytes that one look takes in.
const LOOK: usize = 32;

/// A place in a window. No instruction that is matched here has 256 bytes.
struct Line<'a> {
    bytes: &'a [u8; 256 + LOOK],
    at: u8,
}

impl<'a> Line<'a> {
    #[inline(always)]
    fn look<const N: usize>(&self) -> &'a [u8; N] {
        self.bytes[self.at.into()..].first_chunk().expect("the window ends a look after the last place")
    }

    #[inline(always)]
    fn skip(&mut self, length: usize) {
        self.at = self.at.wrapping_add(length as u8);
    }

    #[inline(always)]
    fn eat<const N: usize>(&mut self, text: &[u8; N]) -> bool {
        let found = self.look() == text;
        if found {
            self.skip(N);
        }
        found
    }

    #[inline(always)]
    fn expect<const N: usize>(&mut self, text: &[u8; N]) -> Option<()> {
        self.eat(text).then_some(())
    }

    #[inline(always)]
    fn flag<const N: usize>(&mut self, text: &[u8; N], flag: Flags) -> Flags {
        if self.eat(text) { flag } else { Flags::empty() }
    }

    #[inline(always)]
    fn number(&mut self) -> Option<u64> {
        let (number, length) = short_number(self.look())?;
        self.skip(length);
        Some(number)
    }

    /// What follows must be checked, since it may go on with the type.
    #[inline(always)]
    fn ty(&mut self) -> Option<Type> {
        let (ty, length) = scalar_at(self.look())?;
        self.skip(length);
        Some(ty)
    }

    #[inline(always)]
    fn alignment(&mut self) -> Option<Access> {
        self.expect(b", align ")?;
        Some(Access::aligned(self.number().filter(|align| align.is_power_of_two())? as u32))
    }
}

impl Parser<'_> {
    /// Reads and emits an instruction, and gives its result if it has one.
    #[inline(always)]
    pub fn usual_instruction(&mut self, func: Func) -> Option<Option<Parts>> {
        let line = &mut Line { bytes: self.text.window()?, at: 0 };
        let result = match line.look::<1>()[0] {
            b'g' if line.eat(b"getelementptr ") => self.usual_address(line)?,
            b'l' if line.eat(b"load ") => {
                let ty = line.ty()?;
                line.expect(b", ")?;
                let (pointer, access) = (self.usual_pointer(line)?, line.alignment()?);
                self.usual_access_end(line, func)?;
                self.out.flagged(Op::Load(access), ty, Flags::empty(), &[pointer])
            }
            b's' if line.eat(b"store ") => {
                let (_, value) = self.usual_operand(line)?;
                line.expect(b", ")?;
                let (pointer, access) = (self.usual_pointer(line)?, line.alignment()?);
                self.usual_access_end(line, func)?;
                self.out.flagged(Op::Store(access), Type::VOID, Flags::empty(), &[pointer, value]);
                return Some(None);
            }
            b't' if line.eat(b"tail call ") => self.usual_call(line)?,
            b't' if line.eat(b"trunc ") => self.usual_cast(line, Op::Trunc, Flags::empty())?,
            b's' if line.eat(b"sext ") => self.usual_cast(line, Op::SExt, Flags::empty())?,
            b'z' if line.eat(b"zext ") => {
                let flags = line.flag(b"nneg ", Flags::NUW);
                self.usual_cast(line, Op::ZExt, flags)?
            }
            _ => self.usual_binary(line)?,
        };
        Some(Some(Parts::One(result)))
    }

    /// The same as [`Parser::usual_end`] for a load or a store, which is the next value to be created.
    #[inline(always)]
    fn usual_access_end(&mut self, line: &mut Line, func: Func) -> Option<()> {
        let tag = if line.eat(b", !tbaa !") { Some(line.number()?) } else { None };
        if line.eat(b", !amdgpu.noclobber !") {
            line.number()?;
        }
        self.usual_end(line)?;
        if let Some(tag) = tag {
            self.metadata.tags.push((func, self.out.body.insts.next_key(), tag));
        }
        Some(())
    }

    /// Takes the instruction, if it ends here.
    #[inline(always)]
    fn usual_end(&mut self, line: &mut Line) -> Option<()> {
        match line.look() {
            [b'\n', b' ', b' ', b'%' | b'a'..=b'z'] => line.skip(3),
            [b',', b' ', b'!', _] => {}
            _ => return None,
        }
        self.text.skip(line.at.into());
        Some(())
    }

    #[inline(always)]
    fn usual_value(&mut self, line: &mut Line, ty: Type) -> Option<Value> {
        if line.eat(b"%") {
            return self.known_value(line.number()?, ty);
        }
        let (value, length) = self.usual_constant(line.look(), line.at, ty)?;
        line.skip(length as usize);
        Some(value)
    }

    fn usual_constant(&mut self, bytes: &[u8; LOOK], at: u8, ty: Type) -> Option<(Value, u32)> {
        let (bits, length) = match (ty.scalar, bytes) {
            (Scalar::Int(_), [b'-', digits @ ..]) => {
                short_number(digits.first_chunk()?).map(|(number, length)| (number.wrapping_neg(), length + 1))?
            }
            (Scalar::Int(_), _) => short_number(bytes.first_chunk()?)?,
            (Scalar::F32, [b'0'..=b'9' | b'-', ..]) => {
                let length = bytes.iter().position(|&byte| !is_name(byte) && byte != b'+')?;
                let start = self.text.position().0 as usize + usize::from(at);
                (float_bits(self.text.source.get(start..start + length)?, ty)?, length)
            }
            _ => return None,
        };
        Some((self.out.body.constant(ty, bits), length as u32))
    }

    #[inline(always)]
    fn usual_operand(&mut self, line: &mut Line) -> Option<(Type, Value)> {
        let ty = line.ty()?;
        line.expect(b" ")?;
        Some((ty, self.usual_value(line, ty)?))
    }

    #[inline(always)]
    fn usual_pointer(&mut self, line: &mut Line) -> Option<Value> {
        let ty = line.ty().filter(|ty| ty.space().is_some())?;
        line.expect(b" %")?;
        self.known_value(line.number()?, ty)
    }

    #[inline(always)]
    fn usual_address(&mut self, line: &mut Line) -> Option<Value> {
        let flags = line.flag(b"inbounds ", Flags::NSW) | line.flag(b"nuw ", Flags::NUW);
        let size = size_of(line.ty()?);
        line.expect(b", ")?;
        let pointer = self.usual_pointer(line)?;
        line.expect(b", ")?;
        let ty = line.ty().filter(|ty| ty.bits() >= 32 && ty.is_int())?;
        if line.eat(b" %") {
            let index =
                self.known_value(line.number()?, ty).filter(|&index| self.out.body.as_const(index).is_none())?;
            self.usual_end(line)?;
            return Some(self.out.add_scaled(pointer, index, size, AddressFlags { scaling: flags, adding: flags }));
        }
        line.expect(b" ")?;
        let index = line.number()?;
        self.usual_end(line)?;
        Some(self.out.offset(pointer, index * size, flags))
    }

    #[inline(always)]
    fn usual_cast(&mut self, line: &mut Line, op: Op, flags: Flags) -> Option<Value> {
        let (_, value) = self.usual_operand(line)?;
        line.expect(b" to ")?;
        let ty = line.ty()?;
        self.usual_end(line)?;
        Some(self.out.flagged(op, ty, flags, &[value]))
    }

    #[inline(always)]
    fn usual_binary(&mut self, line: &mut Line) -> Option<Value> {
        let (op, length) = match line.look() {
            [b'a', b'd', b'd', b' ', _] => (Op::Add, 4),
            [b's', b'u', b'b', b' ', _] => (Op::Sub, 4),
            [b'm', b'u', b'l', b' ', _] => (Op::Mul, 4),
            [b'a', b'n', b'd', b' ', _] => (Op::And, 4),
            [b'x', b'o', b'r', b' ', _] => (Op::Xor, 4),
            [b's', b'h', b'l', b' ', _] => (Op::Shl, 4),
            [b'o', b'r', b' ', ..] => (Op::Or, 3),
            b"lshr " => (Op::LShr, 5),
            b"fadd " => (Op::FAdd, 5),
            b"fsub " => (Op::FSub, 5),
            b"fmul " => (Op::FMul, 5),
            b"icmp " => {
                line.skip(5);
                match line.look() {
                    [b'e', b'q', b' ', _] => (Op::ICmp(IntCond::Eq), 3),
                    b"ult " => (Op::ICmp(IntCond::ULt), 4),
                    b"ugt " => (Op::ICmp(IntCond::UGt), 4),
                    b"slt " => (Op::ICmp(IntCond::SLt), 4),
                    b"sgt " => (Op::ICmp(IntCond::SGt), 4),
                    _ => return None,
                }
            }
            _ => return None,
        };
        line.skip(length);
        let flags = match line.look::<1>()[0] {
            b'n' => line.flag(b"nuw ", Flags::NUW) | line.flag(b"nsw ", Flags::NSW),
            b'd' => line.flag(b"disjoint ", Flags::DISJOINT),
            _ => Flags::empty(),
        };
        let (ty, a) = self.usual_operand(line)?;
        line.expect(b", ")?;
        let b = self.usual_value(line, ty)?;
        self.usual_end(line)?;
        Some(self.out.flagged(op, if let Op::ICmp(_) = op { Type::I1 } else { ty }, flags, &[a, b]))
    }

    #[inline(always)]
    fn usual_call(&mut self, line: &mut Line) -> Option<Value> {
        let (op, ty) = if line.eat(b"float @llvm.fmuladd.f32(") {
            (Op::FMulAdd, Type::F32)
        } else {
            line.expect(b"i32 @llvm.fshl.i32(")?;
            (Op::FunnelShl, Type::I32)
        };
        let mut args = [Value::from_u32(0); 3];
        for (index, arg) in args.iter_mut().enumerate() {
            (_, *arg) = self.usual_operand(line)?;
            if index == 2 { line.expect(b")") } else { line.expect(b", ") }?;
        }
        self.usual_end(line)?;
        Some(self.out.flagged(op, ty, Flags::empty(), &args))
    }
}
