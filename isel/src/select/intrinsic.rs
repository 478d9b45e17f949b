//! The intrinsics of the table, whose rows say where each argument goes.

use wavelift_ir::intrinsic::{Behaviour, Field, Role, Row};
use wavelift_ir::{Intrinsic, Type, Value};
use wavelift_mc::{Accepts, Extension, Flags, Format, ModifierFlags, Modifiers, Opcode, Reg, ValueType, op};
use wavelift_mir::{self as mir, Class, InstFlags};

use super::{MachineValue, Parts, Selection};
use crate::legalize::{intrinsic_opcode, intrinsic_sources};

impl Selection<'_> {
    pub(super) fn intrinsic(&mut self, value: Value, intrinsic: Intrinsic) {
        let (row, args) = (intrinsic.row(), self.body.args(value));
        if row.behaviour >= Behaviour::Ordered && self.wait_or_barrier(row, args) {
            return;
        }
        let opcode = intrinsic_opcode(row, self.target).expect("legal IR has only the target's intrinsics");
        let (info, mods) = (opcode.info(), self.intrinsic_modifiers(row, opcode, args));
        let params = intrinsic_sources(row, opcode);
        if row.behaviour == Behaviour::Memory {
            self.protect_scalar_loads();
        }
        let m0 = row.params.iter().position(|param| param.role == Role::M0);
        if let Some(index) = m0 {
            self.salu_to(op::S_MOV_B32, MachineValue::physical(Reg::M0, 1), &[self.get(args[index])]);
        }
        let is_narrow = info.src.iter().chain(&info.dst).all(|slot| slot.dwords <= 2);
        let sources = params.map(|param| param.map(|index| args[index]));
        let result = if opcode.is(Flags::GDS) && row.result == Type::VOID {
            self.global_wave_sync(opcode, sources[0]);
            Parts::new()
        } else if opcode.swaps_lanes() {
            let mut sources = sources.map(|source| source.map_or(MachineValue::NONE, |arg| self.own_lanes(arg)));
            // The allocator would put this copy just before the swap, which must then wait for it.
            if sources[0] == sources[3] {
                sources[3] = self.move_all(Class::Vector, sources[3]);
            }
            let results = self.new_val(Class::Vector, 2);
            self.push_slots(mir::Op::Real(opcode), [results.lo(), results.hi()], &sources).mods = mods;
            results.parts()
        } else if row.behaviour == Behaviour::Pure && is_narrow {
            self.lanewise_intrinsic(opcode, sources, mods, row.result)
        } else {
            let parts = |index: usize| {
                let halves = &args[index..=index + usize::from(row.has_second_half(index))];
                halves.iter().flat_map(|&arg| self.parts(arg)).collect()
            };
            self.intrinsic_in_registers(opcode, params.map(|param| param.map_or_else(Parts::new, parts)), mods)
        };
        let flags = &mut self.last().flags;
        flags.set(InstFlags::EARLY_CLOBBER, row.is_early_clobber);
        flags.set(InstFlags::ORDERED, row.behaviour >= Behaviour::Ordered);
        if m0.is_some() && self.target.bounds_lds_with_m0() {
            self.lift_lds_bound();
        }
        self.define_tuple(value, &result);
    }

    fn intrinsic_modifiers(&self, row: &Row, opcode: Opcode, args: &[Value]) -> Modifiers {
        let given = row.params.iter().zip(args).filter_map(|(param, &arg)| match param.role {
            Role::Immediate(field, _) => Some((field, self.body.as_const(arg).expect("it is verified") as u32)),
            _ => None,
        });
        let (mut mods, mut op_sel_hi) = (Modifiers::default(), None);
        for (field, bits) in given.chain(row.fixed.iter().copied()) {
            match field {
                Field::Clamp => mods.flags.set(ModifierFlags::CLAMP, bits != 0),
                Field::OpSel(at) => mods.op_sel |= (bits << at) as u8,
                Field::OpSelHi(at) => *op_sel_hi.get_or_insert(0) |= (bits << at) as u8,
                Field::Neg(at) => mods.neg |= (bits << at) as u8,
                Field::Abs(at) => mods.abs |= (bits << at) as u8,
                Field::Imm(at) => mods.imm |= (bits << at) as i32,
                Field::SourceByte | Field::SourceHalf if bits == 0 => {}
                Field::SourceByte | Field::SourceHalf if !self.target.has_byte_select() => {
                    const FIRST_HALF: u8 = 4;
                    const WHOLE: u8 = 6;
                    let part = bits as u8 + if field == Field::SourceHalf { FIRST_HALF } else { 0 };
                    mods.extension = Extension::Sdwa { dst_sel: WHOLE, dst_unused: 0, src_sel: [part, WHOLE], sext: 0 };
                }
                // The two bits of a byte's number are the other way round.
                Field::SourceByte => mods.op_sel |= (bits as u8).reverse_bits() >> 6,
                Field::SourceHalf => mods.op_sel |= 1,
                Field::Ignored => {}
            }
        }
        let is_packed = opcode.info().format == Format::Vop3p && !opcode.is(Flags::MFMA);
        Modifiers { op_sel_hi: op_sel_hi.unwrap_or(if is_packed { 0b111 } else { 0 }), ..mods }
    }

    /// An ordinary vector instruction, which may take constants, SGPRs and source modifiers.
    fn lanewise_intrinsic(&mut self, opcode: Opcode, args: [Option<Value>; 4], mods: Modifiers, ty: Type) -> Parts {
        let (info, mut sources, mut count) = (opcode.info(), [MachineValue::NONE; 4], 0);
        // A packed instruction reads these bits in its own way, and a row may have given them a meaning.
        let takes_modifiers = info.format != Format::Vop3p && mods.neg | mods.abs == 0 && !info.dst[1].exists();
        for (index, (arg, slot)) in args.into_iter().zip(&info.src).enumerate() {
            let Some(arg) = arg else { continue };
            count = index + 1;
            sources[index] = match slot.value {
                ValueType::Mask => self.mask(arg),
                _ if info.tied == Some(index as u8) => self.get(arg).map(|part| self.new_vector_part(part)),
                ValueType::F16 | ValueType::F32 | ValueType::F64 if slot.modifiers && takes_modifiers => {
                    self.float_source(arg)
                }
                value if value.is_packed() || value == ValueType::Bf16 => self.packed_source(self.get(arg)),
                _ => self.get(arg),
            };
        }
        if let (ValueType::Mask, [a, b, c, flag]) = (info.src[3].value, sources) {
            let flag = self.move_all(Class::Scalar, flag);
            return self.unscale(opcode, [a, b, c], flag).parts();
        }
        let result = if mods.is_empty() {
            self.valu(opcode, &sources[..count])
        } else {
            self.modified_valu(opcode, &sources[..count], mods)
        };
        if ty == Type::I1 { self.carry.parts() } else { result.parts() }
    }

    /// Any other instruction. Its sources go in VGPRs where it takes those, and else in SGPRs.
    fn intrinsic_in_registers(&mut self, opcode: Opcode, mut sources: [Parts; 4], mods: Modifiers) -> Parts {
        let info = opcode.info();
        for (parts, slot) in sources.iter_mut().zip(&info.src) {
            let accepts = slot.accepts;
            match parts[..] {
                [only] if accepts.contains(Accepts::INLINE) && only.as_const().is_some_and(|bits| bits <= 64) => {}
                _ if accepts.contains(Accepts::VGPR) => {
                    parts.iter_mut().for_each(|part| *part = self.new_vector_part(*part));
                }
                _ => parts.iter_mut().for_each(|part| *part = self.in_sgprs(MachineValue::one(*part)).part()),
            }
        }
        let [mut first, second] = info.dst.map(|slot| {
            let class = if slot.accepts.contains(Accepts::VGPR) { Class::Vector } else { Class::Scalar };
            self.new_parts(class, slot.dwords_on(self.target).into())
        });
        self.push_slots(mir::Op::Real(opcode), [&*first, &*second], &sources.each_ref().map(|it| &**it)).mods = mods;
        first.extend(second);
        first
    }
}
