//! LLVM's types: their layout in memory on AMD GPUs, and the parts that a value of each becomes.

use smallvec::SmallVec;
use wavelift_ir::{AddressSpace, Position, Scalar, Type};

use super::{MAX_INT_BITS, MAX_PARTS, Result, check_depth, fail, over_limit, unsupported};

/// What `ptr addrspace(8)` is in the IR.
pub const BUFFER_RESOURCE: Type = Type::I32.by(4);
/// What `ptr addrspace(7)` is: an offset and then a buffer resource, as in memory.
pub const FAT_POINTER: Type = Type::I32.by(5);
/// The lanes in each part of a long vector, but the last.
pub const CHUNK: u32 = Type::MAX_LANES as u32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ty {
    /// A type that the IR has. A vector of one lane is its scalar.
    Single(Type),
    /// An integer of more than 64 bits, in parts of 64 and one of what remains, the lowest first.
    Wide(u16),
    /// A vector of more than [`CHUNK`] lanes.
    Long(Scalar, u16),
    /// A vector of wide integers: their width, a multiple of 64, and how many there are.
    WideLanes(u16, u16),
    /// A pointer that the IR lacks, by the type of its bits: a [`FAT_POINTER`], or the `i32` of `ptr addrspace(6)`.
    Pointer(Type),
    /// A vector of such pointers, with a part for each.
    Pointers(Type, u16),
    /// An index in [`Types::aggregates`].
    Aggregate(u32),
}

impl Ty {
    pub const VOID: Ty = Ty::Single(Type::VOID);

    pub fn int(bits: u64, position: Position) -> Result<Ty> {
        if bits > MAX_INT_BITS.into() {
            over_limit!(position, "`i{bits}` is wider than the limit of {MAX_INT_BITS} bits");
        }
        Ok(if bits <= 64 { Ty::Single(Type::int(bits as u8)) } else { Ty::Wide(bits as u16) })
    }

    /// A pointer into one of LLVM's numbered address spaces.
    pub fn pointer(space: u64, position: Position) -> Result<Ty> {
        Ok(match (space, pointer(space)) {
            (6, _) => Ty::Pointer(Type::I32),
            (7, _) => Ty::Pointer(FAT_POINTER),
            (_, Some(ty)) => Ty::Single(ty),
            _ => unsupported!(position, "address space {space} is not supported"),
        })
    }

    /// A vector of lanes of this type.
    pub fn by(self, length: u64, position: Position) -> Result<Ty> {
        let most = if let Ty::Single(_) = self { CHUNK * MAX_PARTS } else { MAX_PARTS };
        if length > most.into() {
            over_limit!(position, "a vector of this type must have 1 to {most} lanes");
        }
        Ok(match self {
            _ if length == 0 => fail!(position, "a vector must have a lane"),
            Ty::Single(Type { scalar, lanes: 1 }) => Ty::vector(scalar, length as u32),
            Ty::Wide(_) | Ty::Pointer(_) if length == 1 => self,
            Ty::Pointer(bits) => Ty::Pointers(bits, length as u16),
            Ty::Wide(bits) if bits % 64 == 0 => Ty::WideLanes(bits, length as u16),
            _ => unsupported!(position, "vectors of this type are not supported"),
        })
    }

    pub fn vector(scalar: Scalar, lanes: u32) -> Ty {
        if lanes <= CHUNK { Ty::Single(Type { scalar, lanes: lanes as u8 }) } else { Ty::Long(scalar, lanes as u16) }
    }

    /// What comparing two values of this type gives.
    pub fn booleans(self) -> Ty {
        Ty::vector(Scalar::Int(1), self.elements().map_or(1, |(_, count)| count))
    }

    /// The scalar and the number of lanes, of a type made of lanes that the IR has.
    pub fn lanes(self) -> Option<(Scalar, u32)> {
        match self {
            Ty::Single(ty) => Some((ty.scalar, ty.lanes.into())),
            Ty::Long(scalar, lanes) => Some((scalar, lanes.into())),
            Ty::Wide(_) | Ty::WideLanes(..) | Ty::Pointer(_) | Ty::Pointers(..) | Ty::Aggregate(_) => None,
        }
    }

    /// The width of an integer that is no vector.
    pub fn int_bits(self) -> Option<u32> {
        match self {
            Ty::Single(Type { scalar: Scalar::Int(bits), lanes: 1 }) => Some(bits.into()),
            Ty::Wide(bits) => Some(bits.into()),
            _ => None,
        }
    }

    /// The width of anything but an aggregate.
    pub fn bits(self) -> Option<u32> {
        match self.elements()? {
            (Ty::Single(lane) | Ty::Pointer(lane), count) => Some(lane.bits() * count),
            (lane, count) => Some(lane.int_bits()? * count),
        }
    }

    /// The type and number of the lanes of anything but an aggregate.
    pub fn elements(self) -> Option<(Ty, u32)> {
        match self {
            Ty::Wide(_) | Ty::Pointer(_) => Some((self, 1)),
            Ty::Pointers(bits, count) => Some((Ty::Pointer(bits), count.into())),
            Ty::WideLanes(bits, count) => Some((Ty::Wide(bits), count.into())),
            _ => self.lanes().map(|(scalar, count)| (Ty::Single(Type::of(scalar)), count)),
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

#[derive(Default)]
pub struct Types {
    aggregates: Vec<(Shape, Layout)>,
    members: Vec<Member>,
    /// The data layout aligns `i128` to 16 bytes rather than to 8.
    aligns_wide_to_16: bool,
}

impl Types {
    pub fn clear(&mut self) {
        self.aggregates.clear();
        self.members.clear();
        self.aligns_wide_to_16 = false;
    }

    pub fn set_data_layout(&mut self, layout: &str) {
        self.aligns_wide_to_16 = layout.contains("i128:128");
    }

    pub fn layout(&self, ty: Ty) -> Layout {
        let (bytes, most_align, parts) = match ty {
            Ty::Single(ty) | Ty::Pointer(ty) => (ty.bytes(), u32::MAX, u32::from(ty != Type::VOID)),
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
            Ty::Pointers(ty, lanes) => (ty.bytes() * u32::from(lanes), u32::MAX, lanes.into()),
            Ty::Aggregate(index) => return self.aggregates[index as usize].1,
        };
        let align = bytes.next_power_of_two().min(most_align);
        Layout { size: ((bytes + align - 1) & !(align - 1)).into(), align, parts, depth: 0 }
    }

    /// Whether two types are the same or, if they are aggregates, have one size and as many parts. Aggregates are not
    /// interned; the types of their parts are checked where those are used.
    #[inline(always)]
    pub fn is_like(&self, a: Ty, b: Ty) -> bool {
        if let (Ty::Single(a), Ty::Single(b)) = (a, b) { a == b } else { self.has_like_parts(a, b) }
    }

    fn has_like_parts(&self, a: Ty, b: Ty) -> bool {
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

    pub fn push_leaves(&self, ty: Ty, offset: u64, leaves: &mut Leaves) {
        match ty {
            Ty::VOID => {}
            Ty::Single(ty) | Ty::Pointer(ty) => leaves.push(Leaf { ty, offset }),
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
            Ty::Pointers(ty, lanes) => {
                leaves.extend((0..lanes.into()).map(|lane| Leaf { ty, offset: offset + u64::from(lane * ty.bytes()) }));
            }
            Ty::Aggregate(_) if self.layout(ty).parts == 0 => {}
            Ty::Aggregate(_) => {
                for member in (0..).map_while(|index| self.member(ty, index)) {
                    self.push_leaves(member.ty, offset + member.offset, leaves);
                }
            }
        }
    }

    pub fn array(&mut self, element: Ty, length: u64, position: Position) -> Result<Ty> {
        let Layout { size, align, parts, depth } = self.layout(element);
        let parts = parts.saturating_mul(length.try_into().unwrap_or(u32::MAX));
        let layout = Layout { size: size.saturating_mul(length), align, parts, depth: depth + 1 };
        self.add(Shape::Array { element, length }, layout, position)
    }

    pub fn structure(&mut self, members: &[Ty], is_packed: bool, position: Position) -> Result<Ty> {
        let round_up = |size: u64, align: u32| size.checked_next_multiple_of(align.into()).unwrap_or(u64::MAX);
        let shape = Shape::Struct { first: self.members.len() as u32, length: members.len() as u32 };
        let mut whole = Layout { size: 0, align: 1, parts: 0, depth: 1 };
        for &ty in members {
            let layout = self.layout(ty);
            let align = if is_packed { 1 } else { layout.align };
            let offset = round_up(whole.size, align);
            self.members.push(Member { ty, offset, first_part: whole.parts });
            whole = Layout {
                size: offset.saturating_add(layout.size),
                align: whole.align.max(align),
                parts: whole.parts.saturating_add(layout.parts),
                depth: whole.depth.max(layout.depth + 1),
            };
        }
        // A value of very many members is refused even if they are empty, since walking them takes time.
        if members.len() > MAX_PARTS as usize {
            whole.parts = whole.parts.max(members.len() as u32);
        }
        whole.size = round_up(whole.size, whole.align);
        self.add(shape, whole, position)
    }

    fn add(&mut self, shape: Shape, layout: Layout, position: Position) -> Result<Ty> {
        check_depth(layout.depth, position)?;
        self.aggregates.push((shape, layout));
        Ok(Ty::Aggregate(self.aggregates.len() as u32 - 1))
    }
}

/// The same as [`Ty::pointer`], where the IR has the type.
pub fn pointer(space: u64) -> Option<Type> {
    Some(Type::ptr(match space {
        0 => AddressSpace::Flat,
        1 => AddressSpace::Global,
        3 => AddressSpace::Local,
        4 => AddressSpace::Constant,
        5 => AddressSpace::Private,
        8 => return Some(BUFFER_RESOURCE),
        _ => return None,
    }))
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
