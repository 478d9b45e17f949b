//! The instructions that the fast path takes.

use wavelift_ir::{Flags, Op, Type, Value};

use super::line::Line;
use super::types::{self, Usual};
use crate::llvm::amdgcn::builtin;
use crate::llvm::intrinsic::DIRECT;
use crate::llvm::keywords::{FLOAT_CONDITIONS, INT_CONDITIONS, OPCODES, Opcode};
use crate::llvm::memory::AddressFlags;
use crate::llvm::{Parser, scan};

const NONE: Flags = Flags::empty();

/// An instruction and its type.
type Given = Option<(Value, Usual)>;

impl Parser<'_> {
    #[inline(always)]
    pub(super) fn usual_instruction(&mut self, line: &mut Line) -> Given {
        match line.keyword(&OPCODES, b' ')? {
            Opcode::Binary(op) => {
                let flags = line.flags();
                let (args, ty) = self.usual_pair(line)?;
                self.finish(line, op, ty, flags, &args)
            }
            Opcode::ICmp => self.usual_compare(line, false),
            Opcode::FCmp => self.usual_compare(line, true),
            opcode @ (Opcode::Cast(_) | Opcode::Bitcast | Opcode::Negate) => self.usual_unary(line, opcode),
            Opcode::Address => self.usual_address(line),
            Opcode::Load => self.usual_load(line),
            Opcode::Store => self.usual_store(line),
            Opcode::Tail if !line.eat(b"call ") => None,
            Opcode::Tail | Opcode::Call => self.usual_call(line),
            Opcode::Select => self.usual_select(line),
            Opcode::ExtractElement => self.usual_element(line, false),
            Opcode::InsertElement => self.usual_element(line, true),
            _ => None,
        }
    }

    #[inline(never)]
    fn usual_compare(&mut self, line: &mut Line, is_float: bool) -> Given {
        let flags = if is_float { line.flags() } else { (line.eat(b"samesign "), NONE).1 };
        let op = if is_float { line.keyword(&FLOAT_CONDITIONS, b' ') } else { line.keyword(&INT_CONDITIONS, b' ') }?;
        let (args, ty) = self.usual_pair(line)?;
        self.finish(line, op, types::I1.by(ty.ty.lanes), flags, &args)
    }

    #[inline(never)]
    fn usual_unary(&mut self, line: &mut Line, opcode: &Opcode) -> Given {
        let flags = line.flags();
        let (value, from) = self.usual_operand(line)?;
        let to = if let Opcode::Negate = opcode { from } else { line.expect(b" to ").and_then(|()| line.ty())? };
        let (op, flags) = match opcode {
            Opcode::Cast(op) => (op, flags),
            Opcode::Negate => (&Op::FNeg, flags),
            _ if from.code != to.code && from.ty.bits() == to.ty.bits() => (&Op::Bitcast, NONE),
            _ => return None,
        };
        self.finish(line, op, to, flags, &[value])
    }

    #[inline(never)]
    fn usual_load(&mut self, line: &mut Line) -> Given {
        let ty = line.ty()?;
        let ((pointer, _), access) = (self.usual_pointer(line)?, line.alignment()?);
        self.finish(line, &Op::Load(access), ty, NONE, &[pointer])
    }

    #[inline(never)]
    fn usual_store(&mut self, line: &mut Line) -> Given {
        let (value, _) = self.usual_operand(line)?;
        let ((pointer, _), access) = (self.usual_pointer(line)?, line.alignment()?);
        self.finish(line, &Op::Store(access), types::VOID, NONE, &[pointer, value])
    }

    #[inline(never)]
    fn usual_select(&mut self, line: &mut Line) -> Given {
        let flags = line.flags();
        let (args, [_, ty, other]) = self.usual_operands(line, 3, false)?;
        (ty.code == other.code).then_some(())?;
        self.finish(line, &Op::Select, ty, flags, &args)
    }

    #[inline(never)]
    fn usual_element(&mut self, line: &mut Line, inserts: bool) -> Given {
        let ([vector, new, _], [ty, new_ty, _]) = self.usual_operands(line, 1 + usize::from(inserts), false)?;
        line.expect(b", i64 ").or_else(|| line.expect(b", i32 "))?;
        let lane = line.number().filter(|&lane| ty.ty.is_vector() && lane < ty.ty.lanes.into())?;
        let index = self.out.scalar(Type::I32, lane);
        if !inserts {
            return self.finish(line, &Op::Extract, ty.by(1), NONE, &[vector, index]);
        }
        (new_ty.code == ty.by(1).code).then_some(())?;
        self.finish(line, &Op::Insert, ty, NONE, &[vector, new, index])
    }

    /// One to three operands, each with its type.
    #[inline(always)]
    fn usual_operands(&mut self, line: &mut Line, count: usize, is_call: bool) -> Option<([Value; 3], [Usual; 3])> {
        let (mut args, mut types) = ([Value::from_u32(0); 3], [types::VOID; 3]);
        for index in 0..count.min(3) {
            if index > 0 {
                line.expect(b", ")?;
            }
            types[index] = line.spaced_ty()?;
            if is_call {
                line.eat(b"noundef ");
            }
            args[index] = self.usual_value(line, types[index])?;
        }
        Some((args, types))
    }

    /// Emits the instruction, if it ends here.
    #[inline(always)]
    fn finish(&mut self, line: &Line, op: &Op, ty: Usual, flags: Flags, args: &[Value]) -> Given {
        line.end()?;
        Some((self.out.body.create(*op, ty.ty, flags, args), ty))
    }

    /// `type a, b`
    #[inline(always)]
    fn usual_pair(&mut self, line: &mut Line) -> Option<([Value; 2], Usual)> {
        let (a, ty) = self.usual_operand(line)?;
        line.expect(b", ")?;
        Some(([a, self.usual_value(line, ty)?], ty))
    }

    /// A comma, then a pointer.
    #[inline(always)]
    fn usual_pointer(&mut self, line: &mut Line) -> Given {
        line.expect(b", ")?;
        let ty = line.pointer_ty()?;
        line.expect(b" ")?;
        Some((self.usual_value(line, ty)?, ty))
    }

    /// A `getelementptr` with one index.
    #[inline(never)]
    fn usual_address(&mut self, line: &mut Line) -> Given {
        let flags = line.address_flags();
        let count =
            if line.eat(b"[") { Some(line.number().filter(|&count| count > 0 && line.eat(b" x "))?) } else { None };
        let mut size = u64::from(line.ty()?.size);
        if let Some(count) = count {
            size = line.expect(b"]").map(|()| size * count)?;
        }
        let (pointer, ty) = self.usual_pointer(line)?;
        let index_ty = if line.eat(b", i64 ") { types::I64 } else { line.expect(b", i32 ").map(|()| types::I32)? };
        if line.peek() != b'%' {
            let index = line.number()?;
            line.end()?;
            return Some((self.out.offset(pointer, index.wrapping_mul(size), flags), ty));
        }
        let index = self.usual_value(line, index_ty)?;
        line.end().filter(|()| self.out.body.as_const(index).is_none())?;
        Some((self.out.add_scaled(pointer, index, size, AddressFlags { scaling: flags, adding: flags }), ty))
    }

    /// What follows `getelementptr` in a constant that is some bytes into a variable.
    pub(super) fn usual_constant_address(&mut self, line: &mut Line, ty: Type) -> Option<Value> {
        let flags = line.address_flags();
        line.expect(b"(i8, ")?;
        line.pointer_ty().filter(|written| written.ty == ty && line.look() == b" @")?;
        line.skip(1);
        let variable = self.within_line(line, |parser| parser.address_of_variable(ty))?;
        line.expect(b", i32 ").or_else(|| line.expect(b", i64 "))?;
        let bytes = line.number().filter(|_| line.eat(b")"))?;
        Some(self.out.offset(variable, bytes, flags))
    }

    /// A call of an intrinsic that is one operation, or none.
    #[inline(never)]
    fn usual_call(&mut self, line: &mut Line) -> Given {
        if line.eat(b"void @llvm.") {
            if line.eat(b"amdgcn.s.barrier()") {
                return self.finish(line, &Op::Barrier, types::VOID, NONE, &[]);
            }
            line.expect(b"experimental.noalias.scope.decl(metadata !")?;
            line.number()?;
            line.expect(b")")?;
            // It is no instruction, so its attachments would be about nothing.
            return line.end().filter(|()| line.peek() == b'\n').map(|()| (Value::from_u32(0), types::VOID));
        }
        let mut flags = NONE;
        if !matches!(line.look(), b"i3" | b"fl") {
            flags = line.flags();
            line.eat(b"fastcc ");
            line.eat(b"noundef ");
        }
        let ty = line.spaced_ty()?;
        line.expect(b"@llvm.")?;
        if line.eat(b"amdgcn.") {
            let length = scan::find(line.look::<24>(), |word| scan::equal(word, b'('))?;
            let start = self.text.ahead(line.length()?).0 as usize;
            let builtin = builtin(self.text.source.get(start..start + length)?)?;
            line.skip(length);
            line.expect(b"()").and_then(|()| line.end())?;
            return Some((self.builtin(builtin, ty.ty), ty));
        }
        let (op, count) = line.keyword(&DIRECT, b'.')?;
        if !(line.eat(b"f32(") || line.eat(b"i32(")) {
            let suffix @ [b'i' | b'f' | b'v', b'0'..=b'9', ..] = line.look::<8>() else { return None };
            line.skip(suffix.iter().position(|byte| !byte.is_ascii_alphanumeric())?);
            line.expect(b"(")?;
        }
        let (args, _) = self.usual_operands(line, *count, true)?;
        line.expect(b")")?;
        if line.eat(b" #") {
            line.number()?;
        }
        self.finish(line, op, ty, flags, args.get(..*count)?)
    }
}
