//! Selection patterns that random programs rarely form, on operands at the edges. Each must show in the assembly of
//! one target, and agree with the interpreter on all.

use fastrand::Rng;
use wavelift::Target;
use wavelift_ir::Type;
use wavelift_ir::eval::{from_f64, mask, to_f64};

use super::exact::{check, values, whole_numbers, without_nan};

const TARGETS: [&str; 7] = ["gfx803", "gfx906", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1200"];
const ITEMS: usize = 128;

const F16: Type = Type::F16;
const F32: Type = Type::F32;
const I32: Type = Type::I32;
const I64: Type = Type::I64;

#[derive(Clone, Copy, PartialEq)]
enum Operands {
    Any,
    /// They make no NaN, whose bits are unspecified.
    Finite,
    /// Fusing changes no result.
    Whole,
}

fn operand(rng: &mut Rng, ty: Type, kind: Operands) -> (Type, Vec<u64>) {
    if kind == Operands::Whole {
        return whole_numbers(rng, ty, ITEMS as u32);
    }
    let mut lanes = values(rng, ty.lane()).1;
    lanes.truncate(ITEMS * usize::from(ty.lanes));
    for bits in lanes.iter_mut().filter(|_| kind == Operands::Finite) {
        if !to_f64(ty.lane(), *bits).is_finite() {
            *bits = from_f64(ty.lane(), -0.0) & mask(ty.lane_bits());
        }
    }
    (ty, lanes)
}

/// `code` makes `%r`, or a float `%x`, with `;` between its lines. `expected` is a target and a text of its assembly.
#[track_caller]
fn pattern(types: &[Type], kind: Operands, code: &str, result: Type, expected: &[(&str, &str)]) {
    let tail = if code.contains("%r:") { String::new() } else { without_nan(result) };
    let code = format!("{}\n{tail}", code.replace(';', "\n"));
    assert!(expected.iter().all(|(name, _)| TARGETS.contains(name)));
    for (seed, name) in (0..).zip(TARGETS) {
        let rng = &mut Rng::with_seed(seed);
        let operands: Vec<_> = types.iter().map(|&ty| operand(rng, ty, kind)).collect();
        let assembly = check(Target::parse(name).unwrap(), &code, &operands, result, seed).assembly().unwrap();
        for (_, text) in expected.iter().filter(|it| it.0 == name) {
            assert!(assembly.contains(text), "no `{text}` in\n{}", assembly.split(".section").next().unwrap());
        }
    }
}

#[test]
fn mixed_precision() {
    let widen = "%h: f16 = extract %a, 1; %l: f16 = extract %a, 0; %n: f16 = fneg %l
        %w: f32 = fconvert %h; %v: f32 = fconvert %n; %u: f32 = fabs %v";
    let types = [F16.by(2), F32];
    for code in ["fma %w, %b, %v", "fmul %u, %b", "fsub %b, %w", "fsub %w, %v", "fmul %w, 0.1", "fma %b, 2.0, %u"] {
        pattern(&types, Operands::Any, &format!("{widen}; %x: f32 = {code}"), F32, &[("gfx1100", "v_fma_mix_f32")]);
    }
    let expected = [("gfx942", "src0_sel:WORD_1"), ("gfx1100", ".h"), ("gfx1200", "v_fma_mix_f32")];
    pattern(&types, Operands::Any, &format!("{widen}; %x: f32 = fmax %w, %b"), F32, &expected);
    for code in ["fsub %l, %h", "fsub %h, %l", "fma %h, %h, %l", "fma %l, %h, 0.3", "fmul %h, 0.3"] {
        pattern(&types, Operands::Any, &format!("{widen}; %x: f16 = {code}"), F16, &[]);
    }
}

#[test]
fn rounding_to_halves() {
    let expected = [("gfx803", "v_perm_b32"), ("gfx950", "v_cvt_pk_f16_f32"), ("gfx1100", "v_fma_mixhi_f16")];
    pattern(&[F32.by(2)], Operands::Finite, "%r: <2 x f16> = fconvert %a", F16.by(2), &expected);
    // These low halves have the bits of inline constants.
    for low in ["0x3118", "0xfff0"] {
        let code = format!("%h: f16 = fconvert %a; %t: i16 = bitcast %h; %r: <2 x i16> = vector {low}, %t");
        pattern(&[F32], Operands::Finite, &code, Type::I16.by(2), &[("gfx1100", "v_fma_mixhi_f16")]);
    }
    let code = "%m: <2 x f32> = fmul %a, %b [contract]; %r: <2 x f16> = fconvert %m";
    pattern(&[F32.by(2); 2], Operands::Whole, code, F16.by(2), &[("gfx1100", "v_fma_mixlo_f16")]);
    for (cast, ty) in [("stof", "i16"), ("utof", "i16"), ("stof", "i12"), ("stof", "i13"), ("utof", "i12")] {
        let code = format!("%t: {ty} = trunc %a; %h: f16 = {cast} %t; %x: f32 = fconvert %h");
        pattern(&[I32], Operands::Any, &code, F32, if ty == "i16" { &[("gfx1100", "v_cvt_f16_")] } else { &[] });
    }
}

#[test]
fn pairs() {
    for (lane, expected) in [(F16, "v_pk_fma_f16"), (F32, "v_pk_fma_f32")] {
        let ty = lane.by(2);
        for sum in ["fadd %m, %c", "fsub %m, %c", "fsub %c, %m"] {
            let code = format!("%m: {ty} = fmul %a, %b [contract]; %r: {ty} = {sum} [contract]");
            pattern(&[ty; 3], Operands::Whole, &code, ty, &[("gfx942", expected)]);
        }
        let lanes = format!(
            "%l: {lane} = extract %b, 0; %h: {lane} = extract %b, 1; %n: {lane} = fneg %h; %o: {lane} = extract %a, 1"
        );
        for shuffle in ["%h, %l", "%h, %h", "%l, %l", "%n, %l", "%l, %o", "%h, 2.0"] {
            let code = format!("{lanes}; %v: {ty} = vector {shuffle}; %r: {ty} = fsub %a, %v");
            pattern(
                &[ty; 2],
                Operands::Finite,
                &code,
                ty,
                if shuffle == "%h, %l" { &[("gfx942", "op_sel:")] } else { &[] },
            );
        }
    }
    let code = "%w: <2 x f32> = fconvert %a; %r: <2 x f32> = fsub %b, %w";
    pattern(&[F16.by(2), F32.by(2)], Operands::Finite, code, F32.by(2), &[("gfx942", "v_fma_mix_f32")]);
}

#[test]
fn clamps() {
    for (bounds, expected) in [(["0.0", "1.0"], " clamp"), (["-2.0", "4.0"], "v_med3")] {
        for source in ["freeze %a", "fmul %a, %b", "fsub %a, %b"] {
            let code =
                format!("%s: f32 = {source}; %t: f32 = fmax %s, {}; %r: f32 = fmin %t, {}", bounds[0], bounds[1]);
            pattern(&[F32; 2], Operands::Any, &code, F32, &[("gfx1100", expected)]);
        }
    }
}

#[test]
fn bytes() {
    let lanes = |ty: &str, count: u32| {
        let lane = |it| format!("%a{it}: {ty} = extract %a, {it}; %b{it}: {ty} = extract %b, {it};");
        (0..count).map(lane).collect::<String>()
    };
    let bytes = Type::I8.by(4);
    for shuffle in ["%a3, %b0, %b2, %a1", "%a1, 0, %b3, %b3", "%a2, %a3, %b2, %b3"] {
        let code = format!("{} %r: {bytes} = vector {shuffle}", lanes("i8", 4));
        pattern(&[bytes; 2], Operands::Any, &code, bytes, &[("gfx803", "v_perm_b32")]);
    }
    for (left, right, target) in [("sext", "sext", "gfx942"), ("zext", "zext", "gfx1030"), ("sext", "zext", "gfx1100")]
    {
        let step = |it: u32| {
            let (sum, before) = (["%s0", "%s1", "%s2", "%r"][it as usize], ["%c", "%s0", "%s1", "%s2"][it as usize]);
            format!(
                "%x{it}: i32 = {left} %a{it}; %y{it}: i32 = {right} %b{it}; %m{it}: i32 = mul %x{it}, %y{it}
                 {sum}: i32 = add {before}, %m{it};"
            )
        };
        let code = lanes("i8", 4) + &(0..4).map(step).collect::<String>();
        pattern(&[bytes, bytes, I32], Operands::Any, &code, I32, &[(target, "v_dot4")]);
    }
    for extend in ["sext", "zext"] {
        let code = format!("{} %x: i32 = {extend} %a2; %y: i32 = {extend} %b1; %r: i32 = sub %x, %y", lanes("i8", 4));
        pattern(&[bytes; 2], Operands::Any, &code, I32, &[("gfx942", "src0_sel:BYTE_2 src1_sel:BYTE_1")]);
    }
    let code = "%n: i32 = and %b, 28; %s: i32 = ashr %a, %n; %r: i32 = and %s, 15";
    pattern(&[I32; 2], Operands::Any, code, I32, &[("gfx1100", "v_bfe_u32")]);
    pattern(&[I32; 2], Operands::Any, &code.replace("15", "31"), I32, &[("gfx1100", "v_ashrrev_i32")]);
    let code = "%h: i16 = extract %a, 1; %t: i1 = icmp.ult %b, 9; %r: i16 = select %t, 0x7fff, %h";
    pattern(
        &[Type::I16.by(2), I32],
        Operands::Any,
        code,
        Type::I16,
        &[("gfx1100", "0x7fff0000"), ("gfx942", "d16_hi")],
    );
}

#[test]
fn saturation_and_long_products() {
    for kept in [63, 255] {
        let code = format!("%m: i8 = and %a, {kept}; %r: i8 = ssub_sat %m, 32");
        pattern(&[Type::I8], Operands::Any, &code, Type::I8, &[]);
    }
    let code = "%x: i64 = zext %a; %y: i64 = zext %b; %m: i64 = mul %x, %y; %h: i64 = lshr %m, 32
        %n: i64 = mul %x, %x; %s: i64 = add %n, %h; %l: i32 = trunc %s; %u: i64 = lshr %s, 32; %t: i32 = trunc %u
        %r: i32 = xor %l, %t";
    pattern(&[I32; 2], Operands::Any, code, I32, &[("gfx1100", "v_mad_u64_u32")]);
    for (extend, expected) in [("zext", "v_mul_hi_u32"), ("sext", "v_mul_hi_i32")] {
        let code = format!(
            "%x: i64 = {extend} %a; %y: i64 = {extend} %b; %m: i64 = mul %x, %y; %h: i64 = lshr %m, 32; %r: i32 = trunc %h"
        );
        pattern(&[I32; 2], Operands::Any, &code, I32, &[("gfx1100", expected)]);
    }
    pattern(&[I64; 3], Operands::Any, "%m: i64 = mul %a, %b; %r: i64 = add %m, %c", I64, &[("gfx1100", "v_add3_u32")]);
}

#[test]
fn a_comparison_with_several_uses_keeps_its_literal_in_an_sgpr() {
    let code =
        "%t: i1 = icmp.ult %a, 100000; %x: i32 = select %t, %a, %b; %y: i32 = mul %x, %b; %r: i32 = select %t, %y, %a";
    pattern(&[I32; 2], Operands::Any, code, I32, &[("gfx803", "v_cmp_gt_u32_e32 vcc, s")]);
}

#[test]
fn medians_of_three() {
    for (one, other, expected) in [("umin", "umax", "v_med3_u32"), ("smax", "smin", "v_med3_i32")] {
        let code = format!(
            "%x: i32 = {one} %a, %b; %y: i32 = {other} %b, %a; %z: i32 = {one} %c, %y; %r: i32 = {other} %x, %z"
        );
        pattern(&[I32; 3], Operands::Any, &code, I32, &[("gfx1100", expected)]);
    }
}

#[test]
fn carries() {
    for ty in [I32, I64] {
        let code = format!(
            "%s: {ty} = add %a, %b; %k: i1 = icmp.ult %s, %a; %z: {ty} = zext %k
             %t: {ty} = add %c, %z; %j: i1 = icmp.ugt %c, %t; %y: {ty} = zext %j
             %u: {ty} = add %s, %t; %r: {ty} = add %u, %y"
        );
        pattern(&[ty; 3], Operands::Any, &code, ty, &[("gfx942", "v_addc_co_u32")]);
    }
}

#[test]
fn other_lanes() {
    // A shift within rows, which leaves some lanes without a source.
    for (old, more) in [("0", ""), ("%b", ", bound_ctrl"), ("%b", "")] {
        let code = format!(
            "%d: i32 = wave.dpp {old}, %a [control 0x113, row_mask 15, bank_mask 15{more}]; %r: i32 = add %b, %d"
        );
        let expected = if old == "0" || !more.is_empty() { "v_add_u32_dpp" } else { "v_mov_b32_dpp" };
        pattern(&[I32; 2], Operands::Any, &code, I32, &[("gfx942", expected)]);
    }
    let code = "%s: f32 = fmul %a, %b; %d: f32 = wave.dpp undef, %s [control 0xb1, row_mask 15, bank_mask 15, bound_ctrl]; %n: f32 = fneg %d; %x: f32 = fmax %s, %n";
    pattern(&[F32; 2], Operands::Any, code, F32, &[("gfx1100", "v_max_f32_dpp")]);
}

#[test]
fn four_bytes_at_a_time() {
    let bytes = Type::I8.by(4);
    let operand = |name: &str, from: &str, kind: &str| match kind {
        "negative" => format!("%{name}: {bytes} = vector -8, -128, -1, -32;"),
        "mixed" => format!("%{name}: {bytes} = vector 127, -128, 0, 1;"),
        kept => format!("%{name}.w: i32 = and {from}, {kept}; %{name}: {bytes} = bitcast %{name}.w;"),
    };
    for op in ["add", "sub", "xor", "uadd_sat", "sadd_sat", "ssub_sat"] {
        for kinds @ [left, right] in [
            ["-1", "-1"],
            ["0x7f7f7f7f", "0x7f7f7f7f"],
            ["0x7f7f7f7f", "negative"],
            ["0x7f7f7f7f", "mixed"],
            ["0x7fff7f7f", "negative"],
            ["negative", "0x7f7f7f7f"],
        ] {
            let code = operand("x", "%a", left) + &operand("y", "%b", right) + &format!("%r: {bytes} = {op} %x, %y");
            let is_joined = matches!((op, kinds), ("sub", ["-1", _]) | ("sadd_sat", ["0x7f7f7f7f", "negative"]));
            let expected: &[_] = if is_joined { &[("gfx1100", "0x80808080")] } else { &[] };
            pattern(&[I32; 2], Operands::Any, &code, bytes, expected);
        }
    }
    let ty = Type::I8.by(6);
    let code = format!(
        "%m: i48 = trunc %a; %n: i48 = trunc %b; %x: {ty} = bitcast %m; %y: {ty} = bitcast %n
         %s: {ty} = sub %x, %y; %t: i48 = bitcast %s; %r: i64 = zext %t"
    );
    pattern(&[I64; 2], Operands::Any, &code, I64, &[]);
}

#[test]
fn halves_across_two_dwords() {
    for amount in [8, 16, 24, 27] {
        let code = format!(
            "%v: <2 x i32> = vector %a, %b; %w: i64 = bitcast %v; %s: i64 = lshr %w, {amount}; %t: i32 = trunc %s
             %l: i32 = and %t, 0xff00; %h: i32 = lshr %t, 24; %r: i32 = or %l, %h"
        );
        pattern(&[I32; 2], Operands::Any, &code, I32, if amount == 16 { &[("gfx942", "v_perm_b32")] } else { &[] });
    }
}

#[test]
fn products_in_the_lanes_of_a_sum() {
    let ty = F32.by(2);
    for sum in ["fadd %v, %u", "fsub %v, %u", "fsub %u, %v"] {
        let code = format!(
            "%m: {ty} = fmul %a, %b [contract]; %high: f32 = extract %m, 1; %x: f32 = extract %a, 0; %y: f32 = extract %c, 1
             %single: f32 = fmul %x, %y [contract]; %v: {ty} = vector %high, %single; %u: {ty} = vector %y, %x
             %s: {ty} = {sum} [contract]; %r: {ty} = fadd %s, %c"
        );
        pattern(&[ty; 3], Operands::Whole, &code, ty, &[("gfx942", "v_fma")]);
    }
}

#[test]
fn one_register_for_both_lanes() {
    let ty = F32.by(2);
    for operation in ["fmul %a, %s", "fsub %a, %s", "fsub %s, %a", "fma %a, %s, %t", "fma %s, %t, %a", "fma %t, %s, %s"]
    {
        let code = format!(
            "%x: f32 = extract %b, 0; %y: f32 = extract %b, 1; %most: f32 = fmax %x, %y; %least: f32 = fmin %x, %y
             %n: f32 = fneg %least; %s: {ty} = vector %most, %most; %t: {ty} = vector %least, %n; %u: {ty} = {operation}
             %w: {ty} = vector %least, %least; %r: {ty} = fmul %u, %w"
        );
        pattern(&[ty; 2], Operands::Whole, &code, ty, &[("gfx942", "v_pk_mul_f32"), ("gfx950", "v_pk_mul_f32")]);
    }
}

#[test]
fn permutes_in_fixed_patterns() {
    for (source, expected) in [
        ("xor %own, 1", "quad_perm"),
        ("xor %own, 4", "ds_swizzle"),
        ("xor %own, 8", "row_ror"),
        ("and %own, -8", "ds_swizzle"),
        ("add %own, 1", "ds_bpermute"),
    ] {
        // Some of the lanes that are read are off.
        let code = format!(
            "%low: i32 = wave.mask_count_low -1, 0; %own: i32 = wave.mask_count_high -1, %low; %from: i32 = {source}
             %address: i32 = shl %from, 2; %bits: i32 = and %b, 3; %is_on: i1 = icmp.ne %bits, 0
             branch %is_on, on, join(%b); on:; %moved: i32 = wave.back_permute %address, %a; %sum: i32 = add %moved, %b
             jump join(%sum); join(%r: i32):"
        );
        pattern(&[I32; 2], Operands::Any, &code, I32, &[("gfx942", expected)]);
    }
}

/// Each work-item has dwords of its own, in a row or in a column, and reaches them through two pointers.
#[test]
fn pairs_in_lds() {
    for seed in 0..12 {
        let rng = &mut Rng::with_seed(seed);
        let (lane_bytes, step, expected) =
            if seed % 2 == 0 { (392, 8, "ds_write2_b32") } else { (4, 512, "ds_write2st64_b32") };
        let mut code = format!(
            "%tile: ptr.local = address @tile; %own: i32 = mul %lane, {lane_bytes}; %first: ptr.local = ptr_add %tile, %own
             %odd: i32 = and %b, 1; %skip: i32 = mul %odd, {step}; %second: ptr.local = ptr_add %first, %skip; %v0: i32 = add %a, 1;"
        );
        const SLOTS: u32 = 12;
        let mut latest = 0;
        for number in 1..80 {
            let is_filling = number <= SLOTS + 1;
            let (base, slot) = match is_filling {
                true => ("%first", number - 1),
                false => (if rng.u8(..6) == 0 { "%second" } else { "%first" }, rng.u32(..SLOTS)),
            };
            code += &format!("%at{number}: ptr.local = ptr_add {base}, {};", 4100 + slot * step);
            code += &if is_filling || (number / 8 % 2 == 0) != (rng.u8(..10) == 0) {
                format!("%x{number}: i32 = add %v{latest}, {number}; store %at{number}, %x{number};")
            } else {
                let before = std::mem::replace(&mut latest, number);
                format!(
                    "%x{number}: i32 = load %at{number}; %y{number}: i32 = mul %v{before}, 3
                     %v{number}: i32 = add %y{number}, %x{number};"
                )
            };
        }
        code += &format!("%r: i32 = freeze %v{latest}");
        pattern(&[I32; 2], Operands::Any, &code, I32, &[("gfx942", expected)]);
    }
}
