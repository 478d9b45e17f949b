//! The intrinsics that rearrange the lanes of vectors, or work through them under a mask.

use wavelift_ir::{Access, Flags, IntCond, Op, Scalar, Type, Value};

use super::Lowering;
use super::call::Call;
use super::parts::{Operand, Parts};
use crate::llvm::Result;
use crate::llvm::types::Ty;

impl Lowering<'_> {
    fn lanes_of(&mut self, vector: Operand) -> Result<Vec<Value>> {
        let (_, count) = self.vector_shape(vector)?;
        Ok((0..count).map(|index| self.out.lane(vector.parts, index)).collect())
    }

    /// The lanes of a vector, each with that of its mask.
    fn masked_lanes(&mut self, call: &Call, vector: Operand, mask: Operand) -> Result<Vec<(Value, Value)>> {
        let lanes = self.lanes_of(vector)?;
        if mask.ty != Ty::vector(Scalar::Int(1), lanes.len() as u32) {
            return self.unsupported_call(call);
        }
        Ok(lanes.into_iter().zip(self.lanes_of(mask)?).collect())
    }

    /// `name` is what follows `llvm.vector.`.
    pub fn rearrange(&mut self, name: &str, call: &Call) -> Result<Parts> {
        let vectors = call.args.iter().map(|&arg| self.lanes_of(arg)).collect::<Result<Vec<_>>>()?;
        let constant = |this: &Self, lanes: &[Value]| this.out.int_constant(lanes[0], true);
        let lanes: Option<Vec<Value>> = match (name, &vectors[..]) {
            ("reverse", [all]) => Some(all.iter().rev().copied().collect()),
            ("extract", [all, start]) => constant(self, start)
                .zip(call.ty.lanes())
                .and_then(|(start, (_, count))| Some(all.get(start as usize..)?.get(..count as usize)?.to_vec())),
            ("insert", [all, part, start]) => constant(self, start).and_then(|start| {
                let (before, rest) = all.split_at_checked(start as usize)?;
                Some([before, part, rest.get(part.len()..)?].concat())
            }),
            ("splice" | "splice.left" | "splice.right", [a, b, by]) => constant(self, by).and_then(|by| {
                let (by, count) = (by as isize, a.len());
                let is_from_end = name == "splice.right" || by < 0;
                let start = if is_from_end { count.checked_sub(by.unsigned_abs())? } else { by as usize };
                Some([&a[..], b].concat().get(start..)?.get(..count)?.to_vec())
            }),
            ("partial.reduce.add" | "partial.reduce.fadd", [sums, terms]) => {
                let (op, mut sums) = (if name.ends_with("fadd") { Op::FAdd } else { Op::Add }, sums.clone());
                for (index, &term) in (0..sums.len()).cycle().zip(terms) {
                    sums[index] = self.out.compute(op, self.out.body.ty(term), call.flags, &[sums[index], term]);
                }
                Some(sums)
            }
            (_, [first, ..]) if name.strip_prefix("interleave") == Some(&vectors.len().to_string()) => {
                (0..first.len()).flat_map(|lane| vectors.iter().map(move |it| it.get(lane).copied())).collect()
            }
            (_, [all])
                if let Some(Ok(ways @ 2..=8)) = name.strip_prefix("deinterleave").map(str::parse::<usize>)
                    && all.len().is_multiple_of(ways) =>
            {
                let mut fields = Vec::new();
                for way in 0..ways {
                    let lanes: Vec<Value> = all[way..].iter().step_by(ways).copied().collect();
                    let field = self.out.join_lanes(&lanes);
                    fields.extend(self.out.values(field));
                }
                return Ok(self.out.join(&fields));
            }
            _ => None,
        };
        let Some(lanes) = lanes else { return self.unsupported_call(call) };
        Ok(self.out.join_lanes(&lanes))
    }

    /// `stepvector`, and `get.active.lane.mask`, which compares such steps from a base with a limit.
    pub fn steps(&mut self, call: &Call) -> Result<Parts> {
        let Some((scalar @ Scalar::Int(_), count)) = call.ty.lanes() else { return self.unsupported_call(call) };
        let bounds = if call.name == "stepvector" { None } else { Some(self.values::<2>(call)?) };
        let room = bounds.map(|[base, limit]| self.out.op(Op::USubSat, &[limit, base]));
        let lane = |index| match room {
            Some(room) => self.out.compare_imm(IntCond::UGt, room, index),
            None => self.out.constant(Type::of(scalar), index),
        };
        let lanes: Vec<Value> = (0..count.into()).map(lane).collect();
        Ok(self.out.join_lanes(&lanes))
    }

    /// The number of the first lane that is not zero, or else the number of lanes.
    pub fn count_trailing_zero_lanes(&mut self, call: &Call) -> Result<Parts> {
        let (lanes, ty) = (self.lanes_of(self.arguments::<2>(call)?[0])?, self.single_result(call)?);
        let mut first = self.out.constant(ty, lanes.len() as u64);
        for (index, &lane) in lanes.iter().enumerate().rev() {
            let (is_set, index) = (self.out.compare_imm(IntCond::Ne, lane, 0), self.out.constant(ty, index as u64));
            first = self.out.select(is_set, index, first);
        }
        Ok(Parts::One(first))
    }

    pub fn last_active_lane(&mut self, call: &Call) -> Result<Parts> {
        let [vector, mask, otherwise] = self.arguments(call)?;
        let (lanes, otherwise) = (self.masked_lanes(call, vector, mask)?, self.single(otherwise)?);
        Ok(Parts::One(
            lanes.into_iter().fold(otherwise, |earlier, (lane, is_on)| self.out.select(is_on, lane, earlier)),
        ))
    }

    /// Moves the lanes whose mask is set to the front of another vector.
    pub fn compress(&mut self, call: &Call) -> Result<Parts> {
        let [vector, mask, rest] = self.arguments(call)?;
        let (mut result, mut filled) = (self.single(rest)?, self.out.constant(Type::I32, 0));
        for (lane, is_on) in self.masked_lanes(call, vector, mask)? {
            let (with_lane, step) =
                (self.out.op(Op::Insert, &[result, lane, filled]), self.out.resize(is_on, 32, false));
            (result, filled) = (self.out.select(is_on, with_lane, result), self.out.op(Op::Add, &[filled, step]));
        }
        Ok(Parts::One(result))
    }

    /// `masked.expandload` and `masked.compressstore`: the lanes whose mask is set are consecutive in memory.
    pub fn compressed_access(&mut self, call: &Call) -> Result<Option<Parts>> {
        let ([a, b, c], is_load) = (self.arguments(call)?, call.name == "masked.expandload");
        let (pointer, mask, data) = if is_load { (a, b, c) } else { (b, c, a) };
        let (mut pointer, ty) = (self.accessed_pointer(pointer)?, Type::of(self.vector_shape(data)?.0));
        if ty.bits() % 8 != 0 {
            return self.unsupported_call(call);
        }
        let access = super::memory::access_at(Access::aligned(call.aligns[usize::from(!is_load)]), ty.bytes().into());
        let mut lanes = Vec::new();
        for (lane, is_on) in self.masked_lanes(call, data, mask)? {
            let after = self.out.replace_if(is_on, &[lane, pointer], |out| {
                let lane = if is_load { out.load_at(ty, pointer, 0, access) } else { lane };
                if !is_load {
                    out.store_at(lane, pointer, 0, access);
                }
                smallvec::smallvec![lane, out.displace(pointer, ty.bytes().into(), Flags::empty())]
            });
            lanes.push(after[0]);
            pointer = after[1];
        }
        Ok(is_load.then(|| self.out.join_lanes(&lanes)))
    }
}
