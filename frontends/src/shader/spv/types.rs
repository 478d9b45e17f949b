//! Types and their layout. Where no decoration gives it, it is WGSL's.

use spirv::{Decoration, Op as Spv};
use wavelift_ir::Type;

use super::physical::PHYSICAL;
use super::{Declaration, Decoder, Instruction, Result};
use crate::shader::lower::{Item, Layout, Member};

#[derive(Clone, Copy)]
pub enum TypeData {
    Void,
    Data(Data),
    /// With the id of what it points to. A physical pointer is data instead.
    Pointer(u32),
    /// An error only once a compute shader uses it.
    Unsupported(&'static str),
}

#[derive(Clone, Copy)]
pub struct Data {
    pub layout: Layout,
    align: u32,
    depth: u32,
    pub qualifiers: Qualifiers,
}

/// What the decorations of a structure and its members, or of a variable, say of a buffer.
#[derive(Clone, Copy, Default)]
pub struct Qualifiers {
    pub is_block: bool,
    pub is_buffer_block: bool,
    pub read_only: bool,
    pub is_volatile: bool,
    pub is_aliased: bool,
}

impl Qualifiers {
    pub fn add(&mut self, decoration: Decoration) {
        match decoration {
            Decoration::Block => self.is_block = true,
            Decoration::Aliased => self.is_aliased = true,
            Decoration::BufferBlock => self.is_buffer_block = true,
            Decoration::NonWritable => self.read_only = true,
            Decoration::Coherent | Decoration::Volatile => self.is_volatile = true,
            _ => {}
        }
    }

    /// What constrains any member constrains the whole.
    fn include(&mut self, member: Qualifiers) {
        self.is_volatile |= member.is_volatile;
        self.is_aliased |= member.is_aliased;
    }
}

/// The decorations of one member.
#[derive(Clone, Copy, Default)]
struct MemberDecorations {
    offset: Option<u32>,
    matrix_stride: Option<u32>,
    is_row_major: bool,
    qualifiers: Qualifiers,
}

fn simple(layout: Layout, align: u32) -> TypeData {
    TypeData::Data(Data { layout, align, depth: 0, qualifiers: Qualifiers::default() })
}

fn lanes(ty: Type) -> TypeData {
    simple(Layout::of(ty), u32::from(ty.lanes.next_power_of_two()) * ty.lane().bytes())
}

fn round_up(size: u32, align: u32) -> u32 {
    size.checked_next_multiple_of(align).unwrap_or(u32::MAX)
}

impl<'a> Decoder<'a> {
    pub fn type_data(&self, id: u32) -> Result<&TypeData> {
        match self.declaration(id) {
            Declaration::Type(number) => Ok(&self.t.types[number as usize]),
            _ => self.is_not(id, "a type"),
        }
    }

    pub fn type_instruction(&self, id: u32) -> Result<Instruction<'a>> {
        match self.declaration(id) {
            Declaration::Type(number) => self.instruction(self.t.type_words[number as usize]),
            _ => self.is_not(id, "a type"),
        }
    }

    pub fn data(&self, id: u32) -> Result<&Data> {
        match self.type_data(id)? {
            TypeData::Data(data) => Ok(data),
            &TypeData::Unsupported(why) => self.low.unsupported(why),
            TypeData::Pointer(_) => self.low.unsupported("pointers that vary are not supported"),
            TypeData::Void => self.is_not(id, "the type of a value"),
        }
    }

    pub fn layout(&self, id: u32) -> Result<Layout> {
        self.data(id).map(|data| data.layout)
    }

    /// A scalar or a vector type.
    pub fn ty(&self, id: u32) -> Result<Type> {
        self.layout(id)?.ty().map_or_else(|| self.is_not(id, "a scalar or a vector type"), Ok)
    }

    pub fn pointee(&self, id: u32) -> Result<Data> {
        match *self.type_data(id)? {
            TypeData::Pointer(pointee) => self.data(pointee).copied(),
            _ => self.is_not(id, "a pointer type"),
        }
    }

    pub fn check_type(&self, item: Item, id: u32) -> Result<()> {
        match (self.type_data(id)?, item) {
            (TypeData::Data(data), _) if self.low.fits(item, data.layout) => Ok(()),
            (TypeData::Pointer(_), Item::Pointer(_)) => Ok(()),
            (TypeData::Data(data), _) if self.is_physical(item, data.layout.ty()) => Ok(()),
            _ => self.is_not(id, "the type of this value"),
        }
    }

    /// The decoration that an instruction gives, with what follows it. `skipped` operands come before.
    pub fn decoration(&self, note: Instruction<'a>, skipped: usize) -> Result<(Decoration, &'a [u32])> {
        let ([number], rest) = self.leading(note.operands.get(skipped..).unwrap_or_default())?;
        match Decoration::from_u32(number) {
            Some(decoration) => Ok((decoration, rest)),
            None => self.low.unsupported(format!("the decoration {number} is unknown")),
        }
    }

    pub fn declare_type(&mut self, Instruction { op, operands, at }: Instruction<'a>) -> Result<()> {
        let (id, rest) = operands.split_first().map_or((0, operands), |(&id, rest)| (id, rest));
        let data = match (op, rest) {
            (Spv::TypeVoid, []) => TypeData::Void,
            (Spv::TypeBool, []) => lanes(Type::I1),
            (Spv::TypeInt, &[bits @ (8 | 16 | 32 | 64), 0 | 1]) => lanes(Type::int(bits as u8)),
            (Spv::TypeFloat, [16]) => lanes(Type::F16),
            (Spv::TypeFloat, [16, 0]) => lanes(Type::BF16),
            (Spv::TypeFloat, [..=8, _]) => TypeData::Unsupported("floats of 8 bits or fewer are not supported"),
            (Spv::TypeVector, &[lane, _]) if let unsupported @ TypeData::Unsupported(_) = *self.type_data(lane)? => {
                unsupported
            }
            (Spv::TypeFloat, [32]) => lanes(Type::F32),
            (Spv::TypeFloat, [64]) => lanes(Type::F64),
            (Spv::TypeVector, &[lane, count @ 2..=4]) if !self.ty(lane)?.is_vector() => {
                lanes(self.ty(lane)?.by(count as u8))
            }
            (Spv::TypeMatrix, &[column, count @ 2..=4])
                if self.ty(column).map(|it| it.is_float() && it.is_vector())? =>
            {
                simple(Layout::matrix(self.ty(column)?, count as u8), self.data(column)?.align)
            }
            (Spv::TypeArray, &[element, length]) => match self.literal(length)?.try_into() {
                Ok(length @ 1..) => self.array_type(id, element, length)?,
                _ => return self.low.invalid("the length of this array is not a positive constant of 32 bits"),
            },
            (Spv::TypeRuntimeArray, &[element]) => self.array_type(id, element, 0)?,
            (Spv::TypeStruct, members) => self.struct_type(id, members)?,
            (Spv::TypePointer, [PHYSICAL, _])
                if let Declaration::Type(number) = self.declaration(id)
                    && self.type_instruction(id)?.op == Spv::TypeForwardPointer =>
            {
                self.t.type_words[number as usize] = at;
                return Ok(());
            }
            (Spv::TypePointer, [PHYSICAL, _]) | (Spv::TypeForwardPointer, [PHYSICAL]) => lanes(Type::I64),
            (Spv::TypePointer, &[_, pointee]) => self.type_data(pointee).map(|_| TypeData::Pointer(pointee))?,
            (Spv::TypeFunction, _) => TypeData::Unsupported("a function is not a value"),
            (Spv::TypeImage | Spv::TypeSampler | Spv::TypeSampledImage, _) => {
                TypeData::Unsupported("textures and samplers are not supported")
            }
            (Spv::TypeCooperativeMatrixKHR, _) => self.matrix_type(id, rest)?.map_or_else(TypeData::Unsupported, lanes),
            (Spv::TypeCooperativeMatrixNV, _) => {
                TypeData::Unsupported("NVIDIA's cooperative matrices are not supported")
            }
            (Spv::TypeRayQueryKHR | Spv::TypeAccelerationStructureKHR, _) => {
                TypeData::Unsupported("ray tracing is not supported")
            }
            _ if (Spv::TypeVoid as u32..=Spv::TypePointer as u32).contains(&(op as u32)) => {
                return self.low.unsupported(format!("Op{op:?} is not supported with these operands"));
            }
            _ => return self.unsupported(op),
        };
        self.declare(id, Declaration::Type(self.t.types.len() as u32))?;
        self.t.types.push(data);
        self.t.type_words.push(at);
        Ok(())
    }

    fn array_type(&mut self, id: u32, element: u32, length: u32) -> Result<TypeData> {
        if let unsupported @ TypeData::Unsupported(_) = *self.type_data(element)? {
            return Ok(unsupported);
        }
        let Data { layout, align, depth, qualifiers } = *self.data(element)?;
        if self.low.is_runtime_sized(layout) {
            return Ok(TypeData::Unsupported("arrays of bindings are not supported"));
        }
        self.low.check_depth(depth + 1)?;
        let mut stride = round_up(layout.size().max(1), align);
        for note in self.annotations(id).filter(|note| note.op == Spv::Decorate) {
            match self.decoration(note, 1)? {
                (Decoration::ArrayStride, &[given @ 1..=u32::MAX]) => stride = given,
                (Decoration::ArrayStride, _) => {
                    return self.low.invalid("this array's stride is not a positive number");
                }
                _ => {}
            }
        }
        let layout = self.low.array(layout, length, stride);
        Ok(TypeData::Data(Data { layout, align, depth: depth + 1, qualifiers }))
    }

    fn struct_type(&mut self, id: u32, members: &[u32]) -> Result<TypeData> {
        let mut all_decorations =
            smallvec::SmallVec::<[MemberDecorations; 8]>::from_elem(MemberDecorations::default(), members.len());
        let mut qualifiers = Qualifiers::default();
        for note in self.annotations(id) {
            if note.op == Spv::Decorate {
                qualifiers.add(self.decoration(note, 1)?.0);
            } else if note.op == Spv::MemberDecorate {
                let Some(decorations) = all_decorations.get_mut(note.operands[1] as usize) else {
                    return self.low.invalid("a decoration names a member that this structure lacks");
                };
                match self.decoration(note, 2)? {
                    (Decoration::Offset, rest) => decorations.offset = Some(self.exactly::<1>(rest)?[0]),
                    (Decoration::MatrixStride, rest) => decorations.matrix_stride = Some(self.exactly::<1>(rest)?[0]),
                    (Decoration::RowMajor, _) => decorations.is_row_major = true,
                    (decoration, _) => decorations.qualifiers.add(decoration),
                }
            }
        }
        qualifiers.read_only |= all_decorations.iter().all(|decorations| decorations.qualifiers.read_only);

        let (mut size, mut align, mut depth) = (0, 1, 0);
        self.t.members.clear();
        for (&member, decorations) in members.iter().zip(all_decorations) {
            if let unsupported @ TypeData::Unsupported(_) = *self.type_data(member)? {
                return Ok(unsupported);
            } else if self.t.members.last().is_some_and(|last| self.low.is_runtime_sized(last.layout)) {
                return self.low.invalid("an array with no length must end a buffer");
            }
            let data = *self.data(member)?;
            qualifiers.include(decorations.qualifiers);
            qualifiers.include(data.qualifiers);
            let is_default = decorations.matrix_stride.is_none() && !decorations.is_row_major;
            let layout = if is_default { data.layout } else { self.laid_out(data.layout, decorations)? };
            let offset = decorations.offset.unwrap_or(round_up(size, data.align));
            self.t.members.push(Member { layout, offset });
            size = size.max(offset.saturating_add(layout.size()));
            (align, depth) = (align.max(data.align), depth.max(data.depth + 1));
        }
        self.low.check_depth(depth)?;
        let layout = self.low.structure(&self.t.members, round_up(size, align));
        Ok(TypeData::Data(Data { layout, align, depth, qualifiers }))
    }

    /// A member's decorations give the layout of the matrices in it.
    fn laid_out(&mut self, layout: Layout, decorations: MemberDecorations) -> Result<Layout> {
        Ok(match (layout, decorations.matrix_stride) {
            (Layout::Matrix { column, count, step, .. }, Some(given @ 1..)) => {
                let (stride, step) = if decorations.is_row_major { (step, given) } else { (given, step) };
                Layout::Matrix { column, count, stride, step }
            }
            (Layout::Matrix { .. }, _) => {
                return self.low.invalid("a matrix in this structure needs a positive stride");
            }
            (Layout::Array { length, stride, .. }, _) => {
                self.low.add_work(1)?;
                let element = self.laid_out(self.low.member_of(layout, 0)?.layout, decorations)?;
                self.low.array(element, length.map_or(0, u32::from), stride)
            }
            _ => layout,
        })
    }
}
