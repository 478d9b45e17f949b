//! LLVM's types: their syntax, their layout in memory on AMD GPUs, and the parts that a value of each becomes.

use smallvec::SmallVec;
use wavelift_ir::{AddressSpace, Position, Scalar, Type};

use super::names::NameTable;
use super::{MAX_DEPTH, MAX_INT_BITS, MAX_PARTS, Parser, Result, fail};

/// What `ptr addrspace(8)` is in the IR.
pub const BUFFER_RESOURCE: Type = Type::I32.by(4);
/// The lanes in each part of a long vector, but the last.
pub const CHUNK: u32 = Type::MAX_LANES as u32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ty {
    /// A type that the IR has. A vector of one lane is its scalar.
    Plain(Type),
    /// An integer of more than 64 bits, in parts of 64 and one of what remains, the lowest first.
    Wide(u16),
    /// A vector of more than [`CHUNK`] lanes.
    Long(Scalar, u16),
    /// A vector of wide integers: their width, a multiple of 64, and how many there are.
    WideLanes(u16, u16),
    /// An index in [`Types::aggregates`].
    Aggregate(u32),
}

impl Ty {
    pub const VOID: Ty = Ty::Plain(Type::VOID);

    pub fn int(bits: u32) -> Ty {
        if bits <= 64 { Ty::Plain(Type::int(bits as u8)) } else { Ty::Wide(bits as u16) }
    }

    pub fn vector(scalar: Scalar, lanes: u32) -> Ty {
        if lanes <= CHUNK { Ty::Plain(Type { scalar, lanes: lanes as u8 }) } else { Ty::Long(scalar, lanes as u16) }
    }

    /// The scalar and the number of lanes, of a type made of lanes that the IR has.
    #[inline]
    pub fn lanes(self) -> Option<(Scalar, u32)> {
        match self {
            Ty::Plain(ty) => Some((ty.scalar, ty.lanes.into())),
            Ty::Long(scalar, lanes) => Some((scalar, lanes.into())),
            Ty::Wide(_) | Ty::WideLanes(..) | Ty::Aggregate(_) => None,
        }
    }

    /// The width of an integer that is no vector.
    pub fn int_bits(self) -> Option<u32> {
        match self {
            Ty::Plain(Type { scalar: Scalar::Int(bits), lanes: 1 }) => Some(bits.into()),
            Ty::Wide(bits) => Some(bits.into()),
            _ => None,
        }
    }

    /// The width of anything but an aggregate.
    pub fn bits(self) -> Option<u32> {
        match self.elements()? {
            (Ty::Plain(lane), count) => Some(lane.bits() * count),
            (lane, count) => Some(lane.int_bits()? * count),
        }
    }

    /// The type and number of the lanes of anything but an aggregate.
    pub fn elements(self) -> Option<(Ty, u32)> {
        match self {
            Ty::Wide(_) => Some((self, 1)),
            Ty::WideLanes(bits, count) => Some((Ty::Wide(bits), count.into())),
            _ => self.lanes().map(|(scalar, count)| (Ty::Plain(Type::of(scalar)), count)),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Layout {
    /// The distance between the elements of an array. It saturates.
    pub size: u64,
    pub align: u32,
    /// It saturates too.
    pub parts: u32,
    depth: u32,
}

#[derive(Clone, Copy)]
pub enum Shape {
    Array {
        element: Ty,
        length: u64,
    },
    /// A run of [`Types::members`].
    Struct {
        first: u32,
        length: u32,
    },
}

#[derive(Clone, Copy)]
pub struct Member {
    pub ty: Ty,
    pub offset: u64,
    pub first_part: u32,
}

/// The type of a part, and where it lies in memory.
#[derive(Clone, Copy)]
pub struct Leaf {
    pub ty: Type,
    pub offset: u64,
}

pub type Leaves = SmallVec<[Leaf; 4]>;

#[derive(Clone, Copy)]
enum Named {
    /// Where the definition stands. It is read on first use, as it may name types that come after it.
    Unread(Position),
    Read(Ty),
}

#[derive(Default)]
pub struct Types {
    aggregates: Vec<(Shape, Layout)>,
    members: Vec<Member>,
    named: NameTable<Named>,
    /// The data layout aligns `i128` to 16 bytes rather than to 8.
    pub aligns_wide_to_16: bool,
}

impl Types {
    pub fn clear(&mut self) {
        self.aggregates.clear();
        self.members.clear();
        self.named.clear();
        self.aligns_wide_to_16 = false;
    }

    #[inline]
    pub fn layout(&self, ty: Ty) -> Layout {
        let (bytes, most_align, parts) = match ty {
            Ty::Plain(ty) => (ty.bytes(), u32::MAX, u32::from(ty != Type::VOID)),
            Ty::Wide(bits) => {
                (bits.div_ceil(8).into(), if self.aligns_wide_to_16 { 16 } else { 8 }, bits.div_ceil(64).into())
            }
            Ty::Long(scalar, lanes) => {
                let lanes = u32::from(lanes);
                ((Type::of(scalar).bits() * lanes).div_ceil(8), u32::MAX, lanes.div_ceil(CHUNK))
            }
            Ty::WideLanes(bits, lanes) => {
                let parts = u32::from(bits / 64) * u32::from(lanes);
                (8 * parts, u32::MAX, parts)
            }
            Ty::Aggregate(index) => return self.aggregates[index as usize].1,
        };
        let align = bytes.next_power_of_two().min(most_align);
        Layout { size: ((bytes + align - 1) & !(align - 1)).into(), align, parts, depth: 0 }
    }

    /// Whether two types are the same or, if they are aggregates, have one size and as many parts. Aggregates are not
    /// interned; the types of their parts are checked where those are used.
    pub fn is_like(&self, a: Ty, b: Ty) -> bool {
        let outline = |ty| (self.layout(ty).size, self.layout(ty).parts);
        a == b || (matches!((a, b), (Ty::Aggregate(_), Ty::Aggregate(_))) && outline(a) == outline(b))
    }

    pub fn shape(&self, ty: Ty) -> Option<Shape> {
        let Ty::Aggregate(index) = ty else { return None };
        Some(self.aggregates[index as usize].0)
    }

    /// How many members an aggregate has.
    pub fn length(&self, ty: Ty) -> u64 {
        match self.shape(ty) {
            Some(Shape::Array { length, .. }) => length,
            Some(Shape::Struct { length, .. }) => length.into(),
            None => 0,
        }
    }

    pub fn member(&self, ty: Ty, index: u64) -> Option<Member> {
        match self.shape(ty)? {
            Shape::Array { element, length } => {
                let layout = self.layout(element);
                let first_part = layout.parts.saturating_mul(index as u32);
                (index < length).then(|| Member { ty: element, offset: layout.size.saturating_mul(index), first_part })
            }
            Shape::Struct { first, length } => {
                (index < length.into()).then(|| self.members[first as usize + index as usize])
            }
        }
    }

    fn push_leaves(&self, ty: Ty, offset: u64, leaves: &mut Leaves) {
        match ty {
            Ty::VOID => {}
            Ty::Plain(ty) => leaves.push(Leaf { ty, offset }),
            Ty::Wide(bits) => leaves.extend(
                (0..bits)
                    .step_by(64)
                    .map(|low| Leaf { ty: Type::int((bits - low).min(64) as u8), offset: offset + u64::from(low / 8) }),
            ),
            Ty::Long(scalar, lanes) => leaves.extend((0..u32::from(lanes)).step_by(CHUNK as usize).map(|low| Leaf {
                ty: Type { scalar, lanes: (u32::from(lanes) - low).min(CHUNK) as u8 },
                offset: offset + u64::from(low * Type::of(scalar).bits() / 8),
            })),
            Ty::WideLanes(..) => {
                let parts = 0..u64::from(self.layout(ty).parts);
                leaves.extend(parts.map(|part| Leaf { ty: Type::I64, offset: offset + 8 * part }));
            }
            Ty::Aggregate(_) if self.layout(ty).parts == 0 => {}
            Ty::Aggregate(_) => {
                for member in (0..).map_while(|index| self.member(ty, index)) {
                    self.push_leaves(member.ty, offset + member.offset, leaves);
                }
            }
        }
    }

    fn add(&mut self, shape: Shape, layout: Layout, position: Position) -> Result<Ty> {
        if layout.depth > MAX_DEPTH {
            fail!(position, "types and constants may nest at most {MAX_DEPTH} deep");
        }
        self.aggregates.push((shape, layout));
        Ok(Ty::Aggregate(self.aggregates.len() as u32 - 1))
    }
}

fn address_space(number: u64) -> Option<AddressSpace> {
    Some(match number {
        0 => AddressSpace::Flat,
        1 => AddressSpace::Global,
        3 => AddressSpace::Local,
        4 => AddressSpace::Constant,
        5 => AddressSpace::Private,
        _ => return None,
    })
}

/// A type as LLVM spells it, for messages.
pub fn spell(ty: Type) -> String {
    let lane = match ty.scalar {
        Scalar::Void => "void",
        Scalar::Int(bits) => &format!("i{bits}"),
        Scalar::F16 => "half",
        Scalar::Bf16 => "bfloat",
        Scalar::F32 => "float",
        Scalar::F64 => "double",
        Scalar::Ptr(AddressSpace::Flat) => "ptr",
        Scalar::Ptr(AddressSpace::Global) => "ptr addrspace(1)",
        Scalar::Ptr(AddressSpace::Local) => "ptr addrspace(3)",
        Scalar::Ptr(AddressSpace::Constant) => "ptr addrspace(4)",
        Scalar::Ptr(AddressSpace::Private) => "ptr addrspace(5)",
    };
    if ty.is_vector() { format!("<{} x {lane}>", ty.lanes) } else { lane.to_owned() }
}

impl Parser<'_> {
    /// The parts of a value of a type.
    pub fn leaves(&self, ty: Ty) -> Result<Leaves> {
        if self.types.layout(ty).parts > MAX_PARTS {
            return self.invalid(format!("a value may have at most {MAX_PARTS} members; keep this one in memory"));
        }
        let mut leaves = Leaves::new();
        self.types.push_leaves(ty, 0, &mut leaves);
        Ok(leaves)
    }

    /// Any type but `void`.
    #[inline(always)]
    pub fn ty(&mut self) -> Result<Ty> {
        match self.common_ty() {
            Some(ty) => Ok(Ty::Plain(ty)),
            None => self.any_ty(false),
        }
    }

    #[inline(always)]
    pub fn result_ty(&mut self) -> Result<Ty> {
        match self.common_ty() {
            Some(ty) => Ok(Ty::Plain(ty)),
            None => self.any_ty(true),
        }
    }

    /// The fast path: takes a type that is common and is spaced as LLVM spaces it.
    #[inline(never)]
    fn common_ty(&mut self) -> Option<Type> {
        let window = self.text.window::<18>()?;
        let (Some(found), length) = super::usual::types::at(window.first_chunk()?) else { return None };
        self.text.advance_tightly(length, *window.get(length..)?.first_chunk()?).then_some(found.ty)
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
        Ok(Ty::Plain(match self.text.peek() {
            b'i' => return self.int_ty(),
            b'<' | b'[' | b'{' => return self.nested(Self::bracketed_ty),
            b'%' => return self.named_ty(),
            _ => match self.text.word() {
                "void" => Type::VOID,
                "ptr" => self.pointer_ty()?,
                "float" => Type::F32,
                "half" => Type::F16,
                "bfloat" => Type::BF16,
                "double" => Type::F64,
                word @ ("fp128" | "x86_fp80" | "ppc_fp128" | "token" | "metadata" | "target" | "opaque") => {
                    fail!(position, "the type `{word}` is not supported")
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
        after.sigil(b'i')?;
        let Ok(bits @ 1..) = after.number() else { return Err(self.text.expected("a type")) };
        if bits > MAX_INT_BITS.into() {
            fail!(position, "`i{bits}` is wider than the limit of {MAX_INT_BITS} bits");
        }
        self.text = after;
        Ok(Ty::int(bits as u32))
    }

    /// A pointer in the address space that is named here, or else a flat one.
    pub fn pointer_ty(&mut self) -> Result<Type> {
        let position = self.text.position();
        if !self.text.eat_word("addrspace") {
            return Ok(Type::ptr(AddressSpace::Flat));
        }
        self.text.expect(b'(')?;
        let number = self.text.number()?;
        self.text.expect(b')')?;
        match address_space(number) {
            Some(space) => Ok(Type::ptr(space)),
            None if number == 8 => Ok(BUFFER_RESOURCE),
            None => fail!(position, "address space {number} is not supported"),
        }
    }

    /// Whether the type just read is what a pointer of the older syntax, `float addrspace(1)*`, points to.
    fn at_star(&self) -> bool {
        self.text.peek() == b'*' || self.text.at_word("addrspace")
    }

    fn typed_pointer_ty(&mut self) -> Result<Ty> {
        loop {
            let ty = self.pointer_ty()?;
            self.text.expect(b'*')?;
            if !self.at_star() {
                return Ok(Ty::Plain(ty));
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
            fail!(position, "scalable vectors are not supported");
        }
        let length = self.text.number()?;
        self.text.expect_word("x")?;
        let element = self.ty()?;
        self.text.expect(if is_angled { b'>' } else { b']' })?;
        if is_angled {
            if !(1..=MAX_PARTS.into()).contains(&length) {
                fail!(position, "a vector must have 1 to {MAX_PARTS} lanes");
            }
            return Ok(match element {
                Ty::Plain(Type { scalar, lanes: 1 }) => Ty::vector(scalar, length as u32),
                Ty::Wide(_) if length == 1 => element,
                Ty::Wide(bits) if bits % 64 == 0 => Ty::WideLanes(bits, length as u16),
                _ => fail!(position, "vectors of this type are not supported"),
            });
        }
        let Layout { size, align, parts, depth } = self.types.layout(element);
        let parts = parts.saturating_mul(length.try_into().unwrap_or(u32::MAX));
        let layout = Layout { size: size.saturating_mul(length), align, parts, depth: depth + 1 };
        self.types.add(Shape::Array { element, length }, layout, position)
    }

    fn struct_ty(&mut self, packed: bool, position: Position) -> Result<Ty> {
        let round_up = |size: u64, align: u32| size.checked_next_multiple_of(align.into()).unwrap_or(u64::MAX);
        let mut members = SmallVec::<[Member; 4]>::new();
        let mut whole = Layout { size: 0, align: 1, parts: 0, depth: 1 };
        self.list(b'}', |parser| {
            let ty = parser.ty()?;
            let layout = parser.types.layout(ty);
            let align = if packed { 1 } else { layout.align };
            let offset = round_up(whole.size, align);
            members.push(Member { ty, offset, first_part: whole.parts });
            whole = Layout {
                size: offset.saturating_add(layout.size),
                align: whole.align.max(align),
                parts: whole.parts.saturating_add(layout.parts),
                depth: whole.depth.max(layout.depth + 1),
            };
            Ok(())
        })?;
        if packed {
            self.text.expect(b'>')?;
        }
        // A value of very many members is refused even if they are empty, since walking them takes time.
        if members.len() > MAX_PARTS as usize {
            whole.parts = whole.parts.max(members.len() as u32);
        }
        whole.size = round_up(whole.size, whole.align);
        let shape = Shape::Struct { first: self.types.members.len() as u32, length: members.len() as u32 };
        self.types.members.extend(members);
        self.types.add(shape, whole, position)
    }

    fn named_ty(&mut self) -> Result<Ty> {
        let (position, source) = (self.text.position(), self.text.source);
        self.text.sigil(b'%')?;
        let name = self.text.name()?;
        // What a pointer points to does not matter, and may be opaque or the type being defined.
        if self.at_star() {
            return Ok(Ty::VOID);
        }
        match self.types.named.get(source, name) {
            Some(Named::Read(ty)) => Ok(ty),
            Some(Named::Unread(definition)) => {
                let ty = self.detour(definition, Self::ty)?;
                self.types.named.insert(source, name, Named::Read(ty));
                Ok(ty)
            }
            None => fail!(position, "the type `%{}` is not defined before this use", name.of(source)),
        }
    }

    /// `%name = type { ... }`
    pub fn type_definition(&mut self) -> Result<()> {
        let (position, source) = (self.text.position(), self.text.source);
        self.text.sigil(b'%')?;
        let name = self.text.name()?;
        self.text.expect(b'=')?;
        self.text.expect_word("type")?;
        if self.types.named.insert(source, name, Named::Unread(self.text.position())).is_some() {
            fail!(position, "the type `%{}` is defined twice", name.of(source));
        }
        let mut after = self.text;
        let packed = after.eat(b'<');
        if after.peek() == b'{' {
            self.text = after;
            self.text.skip_brackets()?;
            return if packed { self.text.expect(b'>') } else { Ok(()) };
        }
        if self.text.eat_word("opaque") { Ok(()) } else { self.ty().map(drop) }
    }
}
