//! Single operations on many operands: those that are expanded from approximate instructions, and matrix products.

use fastrand::Rng;
use wavelift::{Budget, Compiled, Target};
use wavelift_ir::eval::{from_f64, mask};
use wavelift_ir::interpret::Argument;
use wavelift_ir::{Type, parse};

use super::case::{Case, integer};
use super::setting;

/// One target of each way to expand these operations.
const TARGETS: [&str; 5] = ["gfx600", "gfx803", "gfx90a", "gfx1030", "gfx1200"];

/// Runs `code`, which makes `%r` from `%a`, `%b` and perhaps `%c`, with a work-item for each set of operands.
/// It may use `@tile`, which is 56 KB of LDS.
pub fn check(target: Target, code: &str, operands: &[(Type, Vec<u64>)], result: Type, seed: u64) -> Compiled {
    let (mut params, mut loads) = (String::new(), String::new());
    for (name, (ty, _)) in ["a", "b", "c"].iter().zip(operands) {
        params += &format!(", %{name}s: ptr.global");
        loads += &format!(
            "%{name}.at: i64 = mul %i, {}\n%{name}.p: ptr.global = ptr_add %{name}s, %{name}.at\n",
            ty.bytes()
        );
        loads += &format!("%{name}: {ty} = load %{name}.p\n");
    }
    let grid = operands[0].1.len() as u32 / u32::from(operands[0].0.lanes);
    let globals = if code.contains("@tile") { "local @tile [size 57344, align 16]\n" } else { "" };
    let text = format!(
        "{globals}kernel @exact(%out: ptr.global{params}) {{
            %lane: i32 = local_id.x
            %i: i64 = zext %lane
            {loads}{code}
            %at: i64 = mul %i, {}
            %p: ptr.global = ptr_add %out, %at
            store %p, %r
            return
        }}",
        result.bytes()
    );
    let buffer = |(ty, lanes): &(Type, Vec<u64>)| {
        Argument::Buffer(
            lanes.iter().flat_map(|lane| lane.to_le_bytes().into_iter().take(ty.lane().bytes() as usize)).collect(),
        )
    };
    let out = Argument::Buffer(vec![0; (grid * result.bytes()).next_multiple_of(4) as usize]);
    let case = Case { module: parse(&text).unwrap(), target, budget: Budget::default(), grid, group: grid, seed };
    let compiled = case.compile().unwrap_or_else(|failure| panic!("{case}\n{}", failure.details));
    if let Err(failure) =
        case.check_compiled(&compiled, std::iter::once(out).chain(operands.iter().map(buffer)).collect())
    {
        let place = failure.details.split([' ', ':']).nth(3).and_then(|byte| byte.parse::<u32>().ok());
        let of = |byte: u32| {
            operands.iter().map(|(_, lanes)| lanes.get((byte / result.bytes()) as usize)).collect::<Vec<_>>()
        };
        panic!("{case}\n{}near the operands {:x?}", failure.details, place.map(of));
    }
    compiled
}

/// Calls `test` for each target and each way in which the emulator perturbs approximations, which the seed chooses.
fn for_each_setting(test: impl Fn(Target, &mut Rng, u64)) {
    for (index, name) in (0..).zip(TARGETS) {
        for seed in 0..4 * setting("WAVELIFT_ROUNDS", 1) {
            test(Target::parse(name).unwrap(), &mut Rng::with_seed(seed * 8 + index), seed);
        }
    }
}

const COUNT: usize = 512;

/// The bits of a float, with its exponent and its mantissa each often at an edge.
fn float(rng: &mut Rng, ty: Type) -> u64 {
    let fraction = from_f64(ty, 1.0).trailing_zeros();
    let exponents = ty.bits() - 1 - fraction;
    let near_one = (mask(exponents - 1) + rng.u64(..70)).saturating_sub(4).min(mask(exponents));
    let exponent = if rng.bool() { near_one } else { integer(rng, exponents) };
    u64::from(rng.bool()) << (ty.bits() - 1) | exponent << fraction | integer(rng, fraction)
}

pub fn values(rng: &mut Rng, ty: Type) -> (Type, Vec<u64>) {
    (ty, (0..COUNT).map(|_| if ty.is_float() { float(rng, ty) } else { integer(rng, ty.bits()) }).collect())
}

/// Makes `%r` from `%x`, with one value for every NaN.
pub fn without_nan(ty: Type) -> String {
    format!("%is_nan: i1 = fcmp.uno %x, %x\n%r: {ty} = select %is_nan, 7.0, %x")
}

#[test]
fn integer_division() {
    for_each_setting(|target, rng, seed| {
        for (ty, op) in [8, 16, 24, 32, 64]
            .map(Type::int)
            .into_iter()
            .flat_map(|ty| ["udiv", "sdiv", "urem", "srem"].map(|op| (ty, op)))
        {
            let (mut a, mut b, all) = (values(rng, ty), values(rng, ty), mask(ty.bits()));
            for (a, b) in a.1.iter_mut().zip(&mut b.1) {
                // Next to a multiple of the divisor is where an estimate is most likely off by one.
                if rng.bool() {
                    *a = (*a - a.checked_rem(*b).unwrap_or(0)).wrapping_sub(rng.u64(..2)) & all;
                }
                if *b == 0 || *b == all && *a == all / 2 + 1 {
                    *b = 1;
                }
            }
            // These two defeat a division of 24 bits through `f32`.
            if ty.bits() >= 24 {
                a.1[..2].copy_from_slice(&[0xe3_170d, 0xbf_2758]);
                b.1[..2].copy_from_slice(&[0xc32, 0xbf_2759]);
            }
            check(target, &format!("%r: {ty} = {op} %a, %b"), &[a, b], ty, seed);
        }
    });
}

/// Newton's steps cannot repair a reciprocal that is off for a divisor whose mantissa is all ones. LLVM's division,
/// which has the same steps, also needs the hardware to round that one correctly.
fn avoid_full_mantissa(ty: Type, divisor: &mut u64) {
    let fraction = from_f64(ty, 1.0).trailing_zeros();
    *divisor -= u64::from(divisor.trailing_ones() >= fraction);
}

#[test]
fn float_division_remainder_and_square_root() {
    for_each_setting(|target, rng, seed| {
        for ty in [Type::F16, Type::F32, Type::F64] {
            for code in ["fdiv %a, %b", "fdiv 1.0, %b", "frem %a, %b", "sqrt %a"] {
                let mut operands = [values(rng, ty), values(rng, ty)];
                if code.starts_with("fdiv") && ty != Type::F16 && seed % 4 != 0 {
                    operands[1].1.iter_mut().for_each(|divisor| avoid_full_mantissa(ty, divisor));
                }
                check(target, &format!("%x: {ty} = {code}\n{}", without_nan(ty)), &operands, ty, seed);
            }
        }
    });
}

#[test]
fn conversions() {
    let floats = [Type::F16, Type::F32, Type::F64];
    for (seed, name) in (0..setting("WAVELIFT_ROUNDS", 1)).flat_map(|seed| TARGETS.map(|name| (seed, name))) {
        let (target, rng) = (Target::parse(name).unwrap(), &mut Rng::with_seed(seed));
        for float in floats {
            for int in [Type::I8, Type::I16, Type::I32, Type::I64] {
                for (sign, low, bits) in
                    [("u", -1.0, int.bits()), ("s", -(2f64.powi(int.bits() as i32 - 1)), int.bits() - 1)]
                {
                    check(target, &format!("%r: {float} = {sign}tof %a"), &[values(rng, int)], float, seed);
                    let [low, high] = [low, 2f64.powi(bits as i32)].map(|limit| from_f64(float, limit));
                    let code = format!(
                        "%above: i1 = fcmp.ogt %a, {low:#x}\n%below: i1 = fcmp.olt %a, {high:#x}
                         %fits: i1 = and %above, %below\n%x: {int} = fto{sign} %a\n%r: {int} = select %fits, %x, 0"
                    );
                    check(target, &code, &[values(rng, float)], int, seed);
                }
            }
            for to in floats.into_iter().chain([Type::BF16]).filter(|&to| to != float) {
                let code = format!(
                    "%x: {to} = fconvert %a\n%is_nan: i1 = fcmp.uno %a, %a\n%r: {to} = select %is_nan, 7.0, %x"
                );
                check(target, &code, &[values(rng, float)], to, seed);
            }
        }
    }
}

/// Small whole numbers, whose sums are exact in any order.
pub fn whole_numbers(rng: &mut Rng, ty: Type, items: u32) -> (Type, Vec<u64>) {
    let number =
        |_| if ty.is_float() { from_f64(ty, rng.i32(-3..4).into()) } else { rng.u64(..) & mask(ty.lane_bits()) };
    (ty, (0..items * u32::from(ty.lanes)).map(number).collect())
}

#[test]
fn float_dot_products() {
    for name in ["gfx803", "gfx906", "gfx1030", "gfx1100", "gfx1200"] {
        for (factor, sum) in
            [(Type::F16, Type::F32), (Type::F16, Type::F16), (Type::BF16, Type::F32), (Type::BF16, Type::BF16)]
        {
            let operands = [factor.by(2), factor.by(2), sum]
                .map(|ty| whole_numbers(&mut Rng::with_seed(ty.bits().into()), ty, 64));
            check(Target::parse(name).unwrap(), &format!("%r: {sum} = dot %a, %b, %c"), &operands, sum, 0);
        }
    }
}

#[test]
fn matrix_products() {
    let (f16, bf16, f32, f64, i8, i32) = (Type::F16, Type::BF16, Type::F32, Type::F64, Type::I8, Type::I32);
    let products = [
        ("gfx1100", 32, f16.by(16), f32.by(8), ""),
        ("gfx1100", 64, bf16.by(16), f32.by(4), ""),
        ("gfx1100", 32, f16.by(16), f16.by(16), "high_half"),
        ("gfx1100", 32, i8.by(16), i32.by(8), "signed_a, clamp"),
        ("gfx1200", 32, f16.by(8), f32.by(8), ""),
        ("gfx1200", 64, f16.by(4), f32.by(4), ""),
        ("gfx1200", 32, i8.by(8), i32.by(8), "signed_b"),
        ("gfx90a", 64, f16.by(4), f32.by(4), ""),
        ("gfx90a", 64, f64, f64.by(4), "depth 4"),
        ("gfx942", 64, f16.by(4), f32.by(16), "size 32, depth 8"),
        ("gfx942", 64, i8.by(8), i32.by(4), "depth 32, signed_a, signed_b"),
    ];
    let rng = &mut Rng::with_seed(0);
    for (name, lanes, factor, sum, attributes) in products {
        let target = Target::parse(name).unwrap().with_wave_size(lanes).unwrap();
        // On gfx11, each group of 16 lanes holds the same factors.
        let copies = if name == "gfx1100" { lanes / 16 } else { 1 };
        let [a, b] = [(); 2].map(|()| (factor, whole_numbers(rng, factor, lanes / copies).1.repeat(copies as usize)));
        let code = if attributes == "high_half" {
            let high_halves =
                "%words: <8 x i32> = bitcast %x\n%m: <8 x i32> = vector -65536".to_owned() + &", -65536".repeat(7);
            format!("%x: {sum} = matrix %a, %b, %c [high_half]\n{high_halves}\n%r: <8 x i32> = and %words, %m")
        } else {
            format!("%r: {sum} = matrix %a, %b, %c [{attributes}]")
        };
        check(target, &code, &[a, b, whole_numbers(rng, sum, lanes)], sum, 0);
    }
}
