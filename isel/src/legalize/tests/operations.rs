//! Each operation alone, on each type and target.

use wavelift_ir::eval::{mask, to_f64};
use wavelift_ir::{Flags, FloatCond, IntCond, Math, Op, Rounding, Type};

use super::machine::Machine;
use super::{Case, effort, random_bits, targets};

const WIDTHS: [u8; 9] = [1, 2, 7, 8, 16, 24, 32, 48, 64];
const FLOATS: [Type; 4] = [Type::F16, Type::BF16, Type::F32, Type::F64];

pub const UNARY: [Op; 5] = [Op::Abs, Op::Clz, Op::Ctz, Op::Popcount, Op::BitReverse];
pub const BINARY: [Op; 23] = {
    use Op::*;
    [
        Add, Sub, Mul, And, Or, Xor, Shl, LShr, AShr, UMin, UMax, SMin, SMax, UMulHi, SMulHi, UDiv, SDiv, URem, SRem,
        UAddSat, SAddSat, USubSat, SSubSat,
    ]
};
pub const CONDITIONS: [IntCond; 10] = {
    use IntCond::*;
    [Eq, Ne, ULt, ULe, UGt, UGe, SLt, SLe, SGt, SGe]
};

struct Trial {
    op: Op,
    ty: Type,
    args: Vec<Type>,
    flags: Flags,
    ulps: u64,
    flush: bool,
    rounds: u64,
}

fn trial(op: Op, ty: Type, args: &[Type]) -> Trial {
    Trial { op, ty, args: args.into(), flags: Flags::empty(), ulps: 0, flush: false, rounds: 8 }
}

impl Trial {
    /// With each operand variable, then with some of them constant.
    fn run(&self) {
        let mut rng = fastrand::Rng::with_seed(1);
        for target in targets() {
            for variant in 0..2 * effort() {
                let mut case = Case::new();
                (case.kernel.flush_f32_denormals, case.kernel.flush_f16_f64_denormals) = (self.flush, self.flush);
                let operand = |&ty: &Type| match variant % 2 == 1 && !ty.is_vector() && rng.bool() {
                    true => case.body.constant(ty, random_bits(&mut rng, ty)),
                    false => case.arg(ty),
                };
                let args: Vec<_> = self.args.iter().map(operand).collect();
                let result = case.emit(self.op, self.ty, self.flags, &args);
                case.output(result);
                let legal = case.legalize(target);
                for seed in 0..self.rounds {
                    let inputs = case.random_inputs(&mut rng);
                    let expected = Machine::run_source(&case, &case.body, &inputs).unwrap().remove(0);
                    if expected.contains(&None) {
                        continue;
                    }
                    let found = Machine::run_legal(&case, &legal, &inputs, seed).unwrap().remove(0);
                    let Trial { op, ty, args: types, flags, flush, .. } = self;
                    let constants: Vec<_> = args.iter().map(|&arg| case.body.as_const(arg)).collect();
                    assert!(
                        expected.iter().zip(&found).all(|(x, y)| y.is_some_and(|y| self.agrees(x.unwrap(), y))),
                        "{op:?} {flags:?} {types:?} to {ty:?} on {target}, flush {flush}: {inputs:x?} and \
                         {constants:x?} give {found:x?}, not {expected:x?}"
                    );
                }
            }
        }
    }

    fn agrees(&self, expected: u64, found: u64) -> bool {
        let ty = self.ty.lane();
        let is_nan = |bits| ty.is_float() && to_f64(ty, bits).is_nan();
        if is_nan(expected) || is_nan(found) {
            return is_nan(expected) && is_nan(found);
        }
        // Within the allowed error, a result may fall on either side of the point where it is flushed.
        let is_at_edge = |bits| to_f64(ty, bits).abs() <= f64::from(f32::MIN_POSITIVE) * 1.000001;
        expected.abs_diff(found) <= self.ulps
            || self.ulps > 0 && self.flush && is_at_edge(expected) && is_at_edge(found)
    }
}

#[test]
fn integer_operations_are_exact() {
    for ty in WIDTHS.map(Type::int).into_iter().chain([Type::I16.by(3)]) {
        UNARY.iter().for_each(|&op| trial(op, ty, &[ty]).run());
        BINARY.iter().for_each(|&op| trial(op, ty, &[ty; 2]).run());
        CONDITIONS.iter().for_each(|&cond| trial(Op::ICmp(cond), Type::I1.by(ty.lanes), &[ty; 2]).run());
        [Op::FunnelShl, Op::FunnelShr].iter().for_each(|&op| trial(op, ty, &[ty; 3]).run());
        trial(Op::Select, ty, &[Type::I1, ty, ty]).run();
        if ty.lane_bits() % 16 == 0 {
            trial(Op::ByteSwap, ty, &[ty]).run();
        }
    }
    for op in [Op::UBitField, Op::SBitField, Op::BytePermute] {
        Trial { rounds: 100, ..trial(op, Type::I32, &[Type::I32; 3]) }.run();
    }
}

/// Masks and sign extensions of every width on the operands choose each expansion in turn.
#[test]
fn division_is_exact_next_to_multiples() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..400 * effort() {
        let (ty, op) = ([Type::I32, Type::I64][rng.usize(0..2)], BINARY[rng.usize(15..19)]);
        let flags = if rng.u8(0..8) == 0 && matches!(op, Op::UDiv | Op::SDiv) { Flags::EXACT } else { Flags::empty() };
        let (mut case, is_constant) = (Case::new(), rng.bool());
        let widths = [(); 2].map(|()| if rng.bool() { ty.bits() } else { rng.u32(2..=ty.bits()) });
        let [a, mut b] = widths.map(|width| {
            let narrow = case.arg(Type::int(width as u8));
            let extension = if rng.bool() { Op::SExt } else { Op::ZExt };
            if width == ty.bits() { narrow } else { case.emit(extension, ty, Flags::empty(), &[narrow]) }
        });
        let constant = random_bits(&mut rng, ty);
        if is_constant {
            b = case.body.constant(ty, constant);
        }
        let result = case.emit(op, ty, flags, &[a, b]);
        case.output(result);
        let legal = case.legalize(targets()[rng.usize(0..4)]);
        for seed in 0..16 {
            let mut inputs = case.random_inputs(&mut rng);
            let divisor = if is_constant { constant } else { inputs[1][0] };
            let large = inputs[0][0] | mask(widths[0]) << rng.u32(0..widths[0]) & mask(widths[0] - rng.u32(0..2));
            if seed % 2 == 0 && divisor != 0 {
                inputs[0][0] = (large / divisor * divisor).wrapping_sub(rng.u64(0..2)) & mask(widths[0]);
            }
            let expected = Machine::run_source(&case, &case.body, &inputs).unwrap();
            if expected[0][0].is_some() {
                let found = Machine::run_legal(&case, &legal, &inputs, seed).unwrap();
                assert_eq!(found, expected, "{op:?} {ty:?} of {inputs:x?}; constant {is_constant} {constant:#x}");
            }
        }
    }
}

#[test]
fn conversions_round_once() {
    for from in WIDTHS.map(Type::int) {
        for to in WIDTHS.map(Type::int).into_iter().filter(|to| to.bits() > from.bits()) {
            [Op::ZExt, Op::SExt].iter().for_each(|&op| trial(op, to, &[from]).run());
            trial(Op::Trunc, from, &[to]).run();
        }
        for float in FLOATS {
            [Op::UToF, Op::SToF].iter().for_each(|&op| Trial { rounds: 20, ..trial(op, float, &[from]) }.run());
            [Op::FToU, Op::FToS].iter().for_each(|&op| trial(op, from, &[float]).run());
        }
    }
    for (from, to) in FLOATS.into_iter().flat_map(|from| FLOATS.map(|to| (from, to))).filter(|(from, to)| from != to) {
        Trial { rounds: 100, ..trial(Op::FConvert, to, &[from]) }.run();
    }
}

#[test]
fn vectors_keep_their_bits() {
    let types = [(1, 8), (8, 1), (4, 2), (1, 16), (8, 2), (16, 1), (8, 3), (24, 1), (12, 4), (16, 3), (48, 1), (8, 8)];
    let types = types.map(|(bits, lanes)| Type::int(bits).by(lanes));
    let wide = [Type::F16, Type::F16.by(4), Type::F64, Type::F32.by(2), Type::I64.by(3), Type::int(48).by(4)];
    let types = [&types[..], &wide].concat();
    for &ty in &types {
        types.iter().filter(|to| to.bits() == ty.bits()).for_each(|&to| trial(Op::Bitcast, to, &[ty]).run());
        if ty.is_vector() {
            trial(Op::Extract, ty.lane(), &[ty, Type::I32]).run();
            trial(Op::Insert, ty, &[ty, ty.lane(), Type::I32]).run();
        }
    }
}

#[test]
fn float_operations_are_exact() {
    use {Op::*, Rounding::*};
    for (ty, flush) in
        [Type::F16, Type::F16.by(3), Type::F32, Type::F64].into_iter().flat_map(|ty| [(ty, false), (ty, true)])
    {
        let (int, bool) = (Type::I32.by(ty.lanes), Type::I1.by(ty.lanes));
        let run = |op, to, args: &[Type]| Trial { flush, rounds: 12, ..trial(op, to, args) }.run();
        [FNeg, FAbs, Sqrt, Canonicalize, FrexpMantissa, Fract].iter().for_each(|&op| run(op, ty, &[ty]));
        [Floor, Ceil, TowardZero, NearestEven, NearestAway].iter().for_each(|&how| run(Round(how), ty, &[ty]));
        for op in [FAdd, FSub, FMul, FDiv, FRem, CopySign, FMin, FMax, FMinimum, FMaximum] {
            run(op, ty, &[ty; 2]);
        }
        [1, 5, 8, 14].iter().for_each(|&bits| run(FCmp(FloatCond::from_bits_retain(bits)), bool, &[ty; 2]));
        run(Fma, ty, &[ty; 3]);
        run(Ldexp, ty, &[ty, int]);
        run(FrexpExponent, int, &[ty]);
        run(FClass, bool, &[ty, int]);
    }
}

#[test]
fn every_half_has_the_right_square_root() {
    let mut case = Case::new();
    let x = case.arg(Type::F16);
    let root = case.emit(Op::Sqrt, Type::F16, Flags::empty(), &[x]);
    case.output(root);
    let legal = case.legalize(targets()[1]);
    // Two exponents are all that differ.
    for bits in 0x3c00..0x4400 {
        let expected = Machine::run_source(&case, &case.body, &[vec![bits]]);
        (0..4)
            .for_each(|seed| assert_eq!(Machine::run_legal(&case, &legal, &[vec![bits]], seed), expected, "{bits:#x}"));
    }
}

/// OpenCL allows 2.5 ulps for division and 3 for the rest; the reference itself is rounded.
#[test]
fn approximations_stay_within_three_ulps() {
    use Math::*;
    for (ty, flush) in [(Type::F16, false), (Type::F32, false), (Type::F32, true)] {
        let run =
            |op, flags, ulps, args: &[Type]| Trial { flags, flush, ulps, rounds: 80, ..trial(op, ty, args) }.run();
        [Exp, Exp2, Exp10, Log, Log2, Log10].iter().for_each(|&f| run(Op::Math(f), Flags::empty(), 3, &[ty]));
        run(Op::Sqrt, Flags::RELAXED, 1, &[ty]);
        run(Op::FDiv, Flags::RELAXED, 3, &[ty; 2]);
    }
}
