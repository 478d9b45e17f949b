//! Operations between the lanes of a wave, and dot products.

use wavelift_ir::{Dot, Error, Op, Value, WaveOp};
use wavelift_mc::op::*;
use wavelift_mc::{Extension, ModifierFlags, Modifiers, Opcode};
use wavelift_mir::{self as mir, Class};

use super::extension::{Fetch, full_dpp};
use super::{MachineValue, Part, Selection};
use crate::legalize::dot_opcode;

impl Selection<'_> {
    pub(super) fn wave(&mut self, value: Value, kind: WaveOp) -> Result<MachineValue, Error> {
        let mut mods = Modifiers::default();
        let (opcode, sources) = match (kind, self.body.args(value)) {
            (WaveOp::Ballot, &[condition]) => {
                let mask = self.mask(condition);
                // A vector comparison clears the bits of the lanes that are off.
                let is_exact = matches!(self.body[condition].op, Op::ICmp(_) | Op::FCmp(_))
                    && self.body[condition].block == self.block.into()
                    && !self.is_scalar_bool(condition)
                    && mask.as_const().is_none();
                return Ok(if is_exact { mask } else { self.active_part(mask) });
            }
            // Defining a uniform value reads the first lane.
            (WaveOp::ReadFirstLane, &[x]) => return Ok(self.get(x)),
            (WaveOp::ReadLane, &[x, _]) if !self.get(x).is_vector() => return Ok(self.get(x)),
            (WaveOp::ReadLane, &[x, lane]) => {
                let (lane, result) =
                    (self.lane_selector(lane, self.target.wave_size() - 1), self.new_val(Class::Scalar, 1));
                let source = self.get(x);
                self.push(mir::Op::Real(V_READLANE_B32), result, &[source, lane]);
                return Ok(result);
            }
            (WaveOp::MaskCountLow, &[mask, sum]) => {
                return Ok(self.valu(V_MBCNT_LO_U32_B32, &[self.get(mask), self.get(sum)]));
            }
            (WaveOp::MaskCountHigh, &[_, sum]) if self.target.wave_size() == 32 => return Ok(self.get(sum)),
            (WaveOp::MaskCountHigh, &[mask, sum]) => {
                return Ok(self.valu(V_MBCNT_HI_U32_B32, &[self.get(mask), self.get(sum)]));
            }
            (WaveOp::Permute | WaveOp::BackPermute | WaveOp::Shuffle, &[address, x]) => {
                let opcode = if kind == WaveOp::Permute { DS_PERMUTE_B32 } else { DS_BPERMUTE_B32 };
                (opcode, [self.own_lanes(address), self.own_lanes(x), MachineValue::NONE, MachineValue::NONE])
            }
            (WaveOp::Swizzle(pattern), &[x]) => {
                mods.imm = pattern.into();
                (DS_SWIZZLE_B32, [self.own_lanes(x), MachineValue::NONE, MachineValue::NONE, MachineValue::NONE])
            }
            (WaveOp::Dpp { control, row_mask, bank_mask, bound_ctrl }, &[old, x])
                if self.body[old].op == Op::Undef
                    || row_mask & bank_mask == 0xf && (bound_ctrl || self.get(old).is_zero()) =>
            {
                let (source, result) = (self.own_lanes(x), self.new_val(Class::Vector, 1));
                self.push(mir::Op::Real(V_MOV_B32), result, &[source]).mods.extension = full_dpp(control);
                let is_foldable = self.input.uses[value] == 1;
                return Ok(if is_foldable { self.offer(result, source, Fetch::Lane(control)) } else { result });
            }
            (WaveOp::Dpp { control, row_mask, bank_mask, bound_ctrl }, &[old, x]) => {
                mods.extension = Extension::Dpp { control, row_mask, bank_mask, bound_ctrl, fetch_inactive: false };
                (V_MOV_B32, [self.own_lanes(x), MachineValue::NONE, self.own_lanes(old), MachineValue::NONE])
            }
            (WaveOp::PermLane16 { cross, fetch_inactive, bound_ctrl }, &[old, x, low, high]) => {
                // Zeros do for a poison `old`.
                let bound_ctrl = bound_ctrl || !fetch_inactive && self.body[old].op == Op::Undef;
                mods.op_sel = u8::from(fetch_inactive) | u8::from(bound_ctrl) << 1;
                let is_unread = fetch_inactive || bound_ctrl;
                let old = if is_unread { MachineValue::one(Part::UNDEFINED) } else { self.own_lanes(old) };
                let [low, high] = [low, high].map(|selectors| self.in_sgprs(self.get(selectors)));
                (if cross { V_PERMLANEX16_B32 } else { V_PERMLANE16_B32 }, [self.own_lanes(x), low, high, old])
            }
            (WaveOp::Dpp8(selectors), &[x]) => {
                let [a, b, c, _] = selectors.to_le_bytes();
                mods.extension = Extension::Dpp8 { lanes: [a, b, c], fetch_inactive: false };
                (V_MOV_B32, [self.own_lanes(x), MachineValue::NONE, MachineValue::NONE, MachineValue::NONE])
            }
            (WaveOp::PermLane64, &[x]) => {
                (V_PERMLANE64_B32, [self.own_lanes(x), MachineValue::NONE, MachineValue::NONE, MachineValue::NONE])
            }
            _ => return Err(self.unsupported(value)),
        };
        let result = self.new_val(Class::Vector, 1);
        self.push(mir::Op::Real(opcode), result, &sources).mods = mods;
        Ok(result)
    }

    /// A dword in a VGPR that nothing else has a claim on, unless it is in one already.
    pub(super) fn own_lanes(&mut self, value: Value) -> MachineValue {
        MachineValue::one(self.new_vector_part(self.get(value).part()))
    }

    fn lane_selector(&mut self, lane: Value, last_lane: u32) -> MachineValue {
        match self.get(lane).as_const() {
            Some(lane) => MachineValue::imm(lane as u32 & last_lane),
            None => self.in_sgprs(self.get(lane)),
        }
    }

    pub(super) fn dot(&mut self, value: Value, dot: Dot) -> Result<MachineValue, Error> {
        let &[a, b, sum] = self.body.args(value) else { return Err(self.unsupported(value)) };
        let opcode = dot_opcode(dot, self.body.ty(a), self.body.ty(value), self.target);
        let opcode = opcode.ok_or_else(|| self.unsupported(value))?;
        Ok(self.dot_instruction(opcode, dot, [self.get(a), self.get(b)], self.get(sum)))
    }

    pub(super) fn dot_instruction(
        &mut self,
        opcode: Opcode,
        dot: Dot,
        factors: [MachineValue; 2],
        sum: MachineValue,
    ) -> MachineValue {
        let has_signs = matches!(opcode, V_DOT4_I32_IU8 | V_DOT8_I32_IU4);
        let mods = match opcode {
            // This one is VOP3, and has none of the packed modifiers.
            V_DOT2_F16_F16 => Modifiers::default(),
            _ => product_modifiers(if has_signs { dot.signed } else { [false; 2] }, dot.clamp),
        };
        let [a, b] = factors.map(|factor| self.packed_source(factor));
        self.modified_valu(opcode, &[a, b, sum], mods)
    }
}

/// Integer products keep their factors' signedness in the negation bits.
pub(super) fn product_modifiers(signed: [bool; 2], clamp: bool) -> Modifiers {
    let flags = if clamp { ModifierFlags::CLAMP } else { ModifierFlags::empty() };
    Modifiers { neg: u8::from(signed[0]) | u8::from(signed[1]) << 1, op_sel_hi: 0b111, flags, ..Modifiers::default() }
}
