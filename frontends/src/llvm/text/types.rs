//! The syntax of types.

use smallvec::SmallVec;
use wavelift_ir::{Position, Type};

use super::Parser;
use crate::llvm::types::Ty;
use crate::llvm::{Result, fail, unsupported};

#[derive(Clone, Copy)]
pub enum Named {
    /// Where the definition stands. It is read on first use, as it may name types that come after it.
    Unread(Position),
    Read(Ty),
}

impl Parser<'_> {
    /// Any type but `void`.
    #[inline(always)]
    pub fn ty(&mut self) -> Result<Ty> {
        self.ty_or_void(false)
    }

    #[inline(always)]
    pub fn result_ty(&mut self) -> Result<Ty> {
        self.ty_or_void(true)
    }

    #[inline(never)]
    fn ty_or_void(&mut self, may_be_void: bool) -> Result<Ty> {
        self.spaced_ty().map_or_else(|| self.any_ty(may_be_void), Ok)
    }

    #[inline(never)]
    fn any_ty(&mut self, may_be_void: bool) -> Result<Ty> {
        let (position, ty) = (self.text.position(), self.unstarred_ty()?);
        if self.at_star() {
            return self.typed_pointer_ty();
        } else if ty == Ty::VOID && !may_be_void {
            fail!(position, "expected the type of a value, found `void`");
        }
        Ok(ty)
    }

    fn unstarred_ty(&mut self) -> Result<Ty> {
        let position = self.text.position();
        Ok(Ty::Single(match self.text.peek() {
            b'i' => return self.int_ty(),
            // A byte type differs from an integer only in what LLVM's optimiser may assume.
            b'b' if matches!(self.text.rest(), [_, b'0'..=b'9', ..]) => return self.int_ty(),
            b'<' | b'[' | b'{' => return self.nested(Self::bracketed_ty),
            b'%' => return self.named_ty(),
            _ => match self.text.word() {
                "void" => Type::VOID,
                "ptr" => return self.any_pointer_ty(),
                "float" => Type::F32,
                "half" => Type::F16,
                "bfloat" => Type::BF16,
                "double" => Type::F64,
                word @ ("fp128" | "x86_fp80" | "ppc_fp128" | "token" | "metadata" | "target" | "opaque") => {
                    unsupported!(position, "the type `{word}` is not supported")
                }
                _ => {
                    self.text.seek(position);
                    return Err(self.text.expected("a type"));
                }
            },
        }))
    }

    fn int_ty(&mut self) -> Result<Ty> {
        let (position, mut after) = (self.text.position(), self.text);
        after.sigil(self.text.peek())?;
        let Ok(bits @ 1..) = after.number() else { return Err(self.text.expected("a type")) };
        self.text = after;
        Ty::int(bits, position)
    }

    /// The number in `addrspace(1)`, or zero if that is not there.
    pub fn address_space(&mut self) -> Result<u64> {
        if !self.text.eat_word("addrspace") {
            return Ok(0);
        }
        self.text.expect(b'(')?;
        let number = self.text.number()?;
        self.text.expect(b')').map(|()| number)
    }

    /// A pointer in the address space that is named here, or else a flat one.
    fn any_pointer_ty(&mut self) -> Result<Ty> {
        let (position, number) = (self.text.position(), self.address_space()?);
        Ty::pointer(number, position)
    }

    /// The same, for the address of a variable.
    pub fn pointer_ty(&mut self) -> Result<Type> {
        let position = self.text.position();
        let Ty::Single(ty) = self.any_pointer_ty()? else {
            unsupported!(position, "no variable can be in this address space")
        };
        Ok(ty)
    }

    /// Whether the type just read is what a pointer of the older syntax, `float addrspace(1)*`, points to.
    #[inline(always)]
    fn at_star(&self) -> bool {
        match self.text.peek() {
            b'a' => self.text.at_word("addrspace"),
            byte => byte == b'*',
        }
    }

    fn typed_pointer_ty(&mut self) -> Result<Ty> {
        loop {
            let ty = self.any_pointer_ty()?;
            self.text.expect(b'*')?;
            if !self.at_star() {
                return Ok(ty);
            }
        }
    }

    fn bracketed_ty(&mut self) -> Result<Ty> {
        let position = self.text.position();
        let is_angled = self.text.eat(b'<');
        if self.text.eat(b'{') {
            return self.struct_ty(is_angled, position);
        }
        if !is_angled {
            self.text.expect(b'[')?;
        } else if self.text.at_word("vscale") {
            unsupported!(position, "scalable vectors are not supported");
        }
        let length = self.text.number()?;
        self.text.expect_word("x")?;
        let element = self.ty()?;
        self.text.expect(if is_angled { b'>' } else { b']' })?;
        if is_angled { element.by(length, position) } else { self.out.types.array(element, length, position) }
    }

    fn struct_ty(&mut self, is_packed: bool, position: Position) -> Result<Ty> {
        let mut members = SmallVec::<[Ty; 8]>::new();
        self.list(b'}', |parser| parser.ty().map(|ty| members.push(ty)))?;
        if is_packed {
            self.text.expect(b'>')?;
        }
        self.out.types.structure(&members, is_packed, position)
    }

    fn named_ty(&mut self) -> Result<Ty> {
        let (position, source) = (self.text.position(), self.text.source);
        self.text.sigil(b'%')?;
        let name = self.text.name()?;
        // What a pointer points to does not matter, and may be opaque or the type being defined.
        if self.at_star() {
            return Ok(Ty::VOID);
        }
        match self.tables.types.get(source, name) {
            Some(Named::Read(ty)) => Ok(ty),
            Some(Named::Unread(definition)) => {
                let ty = self.detour(definition, Self::ty)?;
                self.tables.types.insert(source, name, Named::Read(ty));
                Ok(ty)
            }
            None => fail!(position, "the type `%{}` is never defined", name.of(source)),
        }
    }

    /// `%name = type { ... }`
    pub fn locate_type(&mut self) -> Result<()> {
        let (position, source) = (self.text.position(), self.text.source);
        self.text.sigil(b'%')?;
        let name = self.text.name()?;
        self.text.expect(b'=')?;
        self.text.expect_word("type")?;
        if self.tables.types.insert(source, name, Named::Unread(self.text.position())).is_some() {
            fail!(position, "the type `%{}` is defined twice", name.of(source));
        }
        self.skip_item()
    }
}
