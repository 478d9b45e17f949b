//! The `llvm.amdgcn.*` intrinsics that work across the lanes of a wave, and the dot products.

use wavelift_ir::{AsmData, Dot, FloatCond, IntCond, Op, Scalar, Type, Value, WaveOp};

use super::Lowering;
use super::call::Call;
use super::parts::Parts;
use crate::emitter::Values;
use crate::llvm::Result;

impl Lowering<'_> {
    /// `llvm.read_register` and `llvm.read_volatile_register`.
    pub fn read_register(&mut self, register: &str, call: &Call) -> Result<Parts> {
        let ty = self.single_result(call)?;
        Ok(Parts::One(match (register, ty) {
            ("exec", Type::I64) | ("exec_lo" | "exec_hi", Type::I32) => {
                let all = self.out.constant(Type::I1, 1);
                let lanes = self.out.typed(Op::Wave(WaveOp::Ballot), Type::I64, &[all]);
                let part = if register == "exec_hi" { self.out.op_imm(Op::LShr, lanes, 32) } else { lanes };
                self.out.resize(part, ty.bits(), false)
            }
            ("flat_scratch", Type::I64) | ("m0" | "flat_scratch_lo" | "flat_scratch_hi", Type::I32) => {
                let text = format!("s_mov_b{} $0, {register}", ty.bits());
                let asm = self.module.asms.push(AsmData { text, constraints: "=s".into(), results: vec![ty] });
                let asm = self.out.typed(Op::Asm(asm), Type::VOID, &[]);
                self.out.typed(Op::Result(0), ty, &[asm])
            }
            _ => return self.invalid(format!("`llvm.{}` cannot read the register `{register:.40}`", call.full_name)),
        }))
    }

    pub fn wave_intrinsic(&mut self, name: &str, ty: Type, call: &Call) -> Result<Value> {
        let wave = |this: &mut Self, op, args: &[Value]| this.out.typed(Op::Wave(op), ty, args);
        Ok(match name {
            "ballot" => wave(self, WaveOp::Ballot, &self.values::<1>(call)?),
            "icmp" | "fcmp" => {
                let [a, b, predicate] = self.values(call)?;
                let Some(op) = numbered_comparison(self.immediate(call, predicate)?) else {
                    return self.unsupported_call(call);
                };
                let condition = self.out.typed(op, Type::I1, &[a, b]);
                wave(self, WaveOp::Ballot, &[condition])
            }
            "inverse.ballot" => {
                let ([mask], lane) = (self.values(call)?, self.out.lane_id());
                let lane = self.out.resize(lane, self.out.body.ty(mask).bits(), false);
                let shifted = self.out.op(Op::LShr, &[mask, lane]);
                self.out.resize(shifted, 1, false)
            }
            "readfirstlane" => wave(self, WaveOp::ReadFirstLane, &self.values::<1>(call)?),
            "readlane" => wave(self, WaveOp::ReadLane, &self.values::<2>(call)?),
            "writelane" => {
                let ([new, lane, old], own) = (self.values(call)?, self.out.lane_id());
                let is_chosen = self.out.compare(IntCond::Eq, own, lane);
                self.out.select(is_chosen, new, old)
            }
            "mbcnt.lo" => wave(self, WaveOp::MaskCountLow, &self.values::<2>(call)?),
            "mbcnt.hi" => wave(self, WaveOp::MaskCountHigh, &self.values::<2>(call)?),
            "ds.permute" => wave(self, WaveOp::Permute, &self.values::<2>(call)?),
            "ds.bpermute" => wave(self, WaveOp::BackPermute, &self.values::<2>(call)?),
            "ds.swizzle" => {
                let [value, pattern] = self.values(call)?;
                wave(self, WaveOp::Swizzle(self.immediate(call, pattern)? as u16), &[value])
            }
            "mov.dpp" => {
                let [value, control, rows, banks, bound] = self.values(call)?;
                wave(self, self.dpp(call, [control, rows, banks, bound])?, &[value, value])
            }
            "update.dpp" => {
                let [old, value, control, rows, banks, bound] = self.values(call)?;
                wave(self, self.dpp(call, [control, rows, banks, bound])?, &[old, value])
            }
            "permlane16" | "permlanex16" => {
                let [old, value, low, high, fetch_inactive, bound_ctrl] = self.values(call)?;
                let (fetch_inactive, bound_ctrl) =
                    (self.switch_is_on(call, fetch_inactive)?, self.switch_is_on(call, bound_ctrl)?);
                let op = WaveOp::PermLane16 { cross: name == "permlanex16", fetch_inactive, bound_ctrl };
                wave(self, op, &[old, value, low, high])
            }
            "permlane64" => wave(self, WaveOp::PermLane64, &self.values::<1>(call)?),
            "mov.dpp8" => {
                let [value, selectors] = self.values(call)?;
                wave(self, WaveOp::Dpp8(self.immediate(call, selectors)? as u32), &[value])
            }
            "wave.shuffle" => {
                let [value, lane] = self.values(call)?;
                let address = self.out.op_imm(Op::Shl, lane, 2);
                wave(self, WaveOp::Shuffle, &[address, value])
            }
            _ if let Some(name) = name.strip_prefix("wave.reduce.") => self.wave_reduce(name, ty, call)?,
            "fdot2" | "sdot2" | "udot2" | "sdot4" | "udot4" | "sdot8" | "udot8" | "sudot4" | "sudot8" => {
                self.dot(name, ty, call)?
            }
            _ => return self.unsupported_call(call),
        })
    }

    pub fn switch_is_on(&self, call: &Call, value: Value) -> Result<bool> {
        Ok(self.immediate(call, value)? != 0)
    }

    fn dpp(&self, call: &Call, [control, rows, banks, bound]: [Value; 4]) -> Result<WaveOp> {
        Ok(WaveOp::Dpp {
            control: self.immediate(call, control)? as u16,
            row_mask: self.immediate(call, rows)? as u8,
            bank_mask: self.immediate(call, banks)? as u8,
            bound_ctrl: self.switch_is_on(call, bound)?,
        })
    }

    /// A value as lanes of a scalar type: LLVM passes narrow integers and `bfloat`s packed in other integers.
    pub fn unpacked(&mut self, call: &Call, value: Value, scalar: Scalar) -> Result<Value> {
        match self.out.body.ty(value).bits() / Type::of(scalar).bits() {
            lanes @ 1..=16 => Ok(self.out.bitcast(value, Type { scalar, lanes: lanes as u8 })),
            _ => self.unsupported_call(call),
        }
    }

    /// Emits a product of `[a, b, accumulator]`, whose lanes are of type `factor`, `factor` and `sum`.
    fn product(&mut self, op: Op, call: &Call, args: [Value; 3], factor: Scalar, sum: Scalar) -> Result<Value> {
        let typed = args.into_iter().zip([factor, factor, sum]).map(|(arg, lane)| self.unpacked(call, arg, lane));
        let typed = typed.collect::<Result<Values>>()?;
        let result = self.out.typed(op, self.out.body.ty(typed[2]), &typed);
        Ok(self.out.bitcast(result, self.out.body.ty(args[2])))
    }

    /// `is_signed, a, is_signed, b, accumulator, clamp`
    fn mixed_sign_args(&self, call: &Call) -> Result<([Value; 3], [bool; 2], bool)> {
        let [a_is_signed, a, b_is_signed, b, sum, clamp] = self.values(call)?;
        let signed = [self.switch_is_on(call, a_is_signed)?, self.switch_is_on(call, b_is_signed)?];
        Ok(([a, b, sum], signed, self.switch_is_on(call, clamp)?))
    }

    /// `a, b, accumulator` and perhaps a switch.
    fn product_args(&self, call: &Call) -> Result<([Value; 3], bool)> {
        if call.args.len() == 3 {
            return Ok((self.values(call)?, false));
        }
        let [a, b, sum, last] = self.values(call)?;
        Ok(([a, b, sum], self.switch_is_on(call, last)?))
    }

    fn dot(&mut self, name: &str, ty: Type, call: &Call) -> Result<Value> {
        let (args, signed, clamp) = if name.starts_with("su") {
            self.mixed_sign_args(call)?
        } else {
            self.product_args(call).map(|(args, clamp)| (args, [name.starts_with('s'); 2], clamp))?
        };
        let factor = match name.as_bytes() {
            [b'f', ..] if call.full_name.ends_with("bf16") => Scalar::Bf16,
            [b'f', ..] => Scalar::F16,
            [.., b'2'] => Scalar::Int(16),
            [.., b'4'] => Scalar::Int(8),
            _ => Scalar::Int(4),
        };
        let sum = if call.full_name.ends_with("bf16.bf16") { Scalar::Bf16 } else { ty.scalar };
        self.product(Op::Dot(Dot { signed, clamp }), call, args, factor, sum)
    }
}

/// A comparison by its number in LLVM.
fn numbered_comparison(number: u64) -> Option<Op> {
    use IntCond::*;
    if number >= 16 {
        return [Eq, Ne, UGt, UGe, ULt, ULe, SGt, SGe, SLt, SLe]
            .get(number.checked_sub(32)? as usize)
            .map(|&cond| Op::ICmp(cond));
    }
    let outcomes = [FloatCond::EQUAL, FloatCond::GREATER, FloatCond::LESS, FloatCond::UNORDERED];
    Some(Op::FCmp((0..).zip(outcomes).filter(|(bit, _)| number >> bit & 1 == 1).map(|(_, outcome)| outcome).collect()))
}
