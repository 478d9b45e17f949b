//! What the LLVM reader expands itself, against Rust's own arithmetic.

use wavelift_ir::interpret::Argument;

use crate::run::{dword, launch, llvm};

/// Runs code that makes `%r` of `%a` and `%b`, integers of `bits` bits spelled `T`, on edge values and random ones.
/// `expected` sees them sign-extended, and gives `None` where the result is undefined.
fn check(bits: u32, code: &str, expected: impl Fn(i128, i128) -> Option<i128>) {
    let extend = |value: i128| value << (128 - bits) >> (128 - bits);
    let mut random = fastrand::Rng::with_seed(bits.into());
    let edges = [0, 1, -1, 1 << 64, (1 << 64) - 1, 1 << (bits - 1), i128::MAX >> (128 - bits)];
    let mut pairs: Vec<[i128; 2]> = edges.iter().flat_map(|&a| edges.map(|b| [a, b])).collect();
    pairs.resize_with(80, || [(); 2].map(|()| extend(random.i128(..)) >> random.u32(..bits)));
    pairs.iter_mut().flatten().for_each(|value| *value = extend(*value));
    let text = format!(
        "define amdgpu_kernel void @test(ptr addrspace(1) %pairs) {{
           %id = call i32 @llvm.amdgcn.workitem.id.x()
           %first = getelementptr [2 x i128], ptr addrspace(1) %pairs, i32 %id
           %second = getelementptr i128, ptr addrspace(1) %first, i32 1
           %a = load T, ptr addrspace(1) %first
           %b = load T, ptr addrspace(1) %second
           {code}
           store T %r, ptr addrspace(1) %first
           ret void
         }}"
    );
    let input = Argument::Buffer(pairs.iter().flatten().flat_map(|value| value.to_le_bytes()).collect());
    let output = launch(&llvm(&text.replace('T', &format!("i{bits}"))), [80, 1, 1], [80, 1, 1], vec![input]);
    for ([a, b], bytes) in pairs.into_iter().zip(output[0].chunks(32)) {
        let result = extend(i128::from_le_bytes(bytes[..16].try_into().unwrap()));
        assert!(expected(a, b).is_none_or(|wanted| extend(wanted) == result), "i{bits} {code}: {a}, {b} gave {result}");
    }
}

fn unsigned(bits: u32, value: i128) -> u128 {
    value as u128 & u128::MAX >> (128 - bits)
}

fn call(name: &str) -> String {
    format!("%r = call T @llvm.{name}.T(T %a, T %b)")
}

#[test]
fn wide_integers() {
    for bits in [65, 128] {
        let (u, most) = (|value| unsigned(bits, value), i128::MAX >> (128 - bits));
        let binary = |op: &str, expected: &dyn Fn(i128, i128) -> Option<i128>| {
            check(bits, &format!("%r = {op} T %a, %b"), expected);
        };
        binary("add", &|a, b| Some(a.wrapping_add(b)));
        binary("sub", &|a, b| Some(a.wrapping_sub(b)));
        binary("mul", &|a, b| Some(a.wrapping_mul(b)));
        binary("xor", &|a, b| Some(a ^ b));
        binary("sdiv", &i128::checked_div);
        binary("srem", &i128::checked_rem);
        binary("udiv", &|a, b| Some(u(a).checked_div(u(b))? as i128));
        binary("urem", &|a, b| Some(u(a).checked_rem(u(b))? as i128));
        for (amount, by) in [("%n", None), ("0", Some(0)), ("3", Some(3)), ("64", Some(64))] {
            let code = |op| format!("%n = urem T %b, {bits}\n%r = {op} T %a, {amount}");
            let by = |b| by.unwrap_or(u(b) % u128::from(bits));
            check(bits, &code("shl"), |a, b| Some(a << by(b)));
            check(bits, &code("ashr"), |a, b| Some(a >> by(b)));
            check(bits, &code("lshr"), |a, b| Some((u(a) >> by(b)) as i128));
        }
        let compare = |cond| format!("%c = icmp {cond} T %a, %b\n%r = sext i1 %c to T");
        check(bits, &compare("ne"), |a, b| Some(-i128::from(a != b)));
        check(bits, &compare("sle"), |a, b| Some(-i128::from(a <= b)));
        check(bits, &compare("ugt"), |a, b| Some(-i128::from(u(a) > u(b))));
        check(bits, &call("smax"), |a, b| Some(a.max(b)));
        check(bits, &call("umin"), |a, b| Some(u(a).min(u(b)) as i128));
        check(bits, &call("sadd.sat"), |a, b| Some(a.saturating_add(b).clamp(!most, most)));
        check(bits, &call("ssub.sat"), |a, b| Some(a.saturating_sub(b).clamp(!most, most)));
        check(bits, &call("uadd.sat"), |a, b| Some(u(a).saturating_add(u(b)).min(u(-1)) as i128));
        check(bits, &call("usub.sat"), |a, b| Some(u(a).saturating_sub(u(b)) as i128));
        let unary = |name| format!("%r = call T @llvm.{name}.T(T %a, i1 false)");
        check(bits, &unary("abs"), |a, _| Some(a.wrapping_abs()));
        check(bits, &unary("ctlz"), |a, _| Some((u(a).leading_zeros() + bits - 128).into()));
        check(bits, &unary("cttz"), |a, _| Some(a.trailing_zeros().min(bits).into()));
        check(bits, "%r = call T @llvm.ctpop.T(T %a)", |a, _| Some(u(a).count_ones().into()));
        check(bits, "%r = call T @llvm.bitreverse.T(T %a)", |a, _| Some(a.reverse_bits() >> (128 - bits)));
        check(bits, "%r = add T %a, -36893488147419103233", |a, _| Some(a.wrapping_sub((1 << 65) + 1)));
    }
    check(96, "%r = call T @llvm.bswap.T(T %a)", |a, _| Some(a.swap_bytes() >> 32));
    check(128, "%r = call T @llvm.fshl.T(T %a, T %a, T %b)", |a, b| Some(a.rotate_left(b as u32)));
    check(128, "%r = call T @llvm.fshr.T(T %a, T %b, T 8)", |a, b| Some(a << 120 | (b as u128 >> 8) as i128));
}

#[test]
fn wide_integers_and_floats() {
    let to = |op, float, bits| {
        format!("%f = {op} T %a to {float}\n%i = bitcast {float} %f to {bits}\n%r = zext {bits} %i to T")
    };
    check(128, &to("sitofp", "float", "i32"), |a, _| Some((a as f32).to_bits().into()));
    check(128, &to("uitofp", "double", "i64"), |a, _| Some((a as u128 as f64).to_bits().into()));
    let back = "%f = sitofp T %a to double\n%g = fmul double %f, 0.125\n%r = fptosi double %g to T";
    check(128, back, |a, _| Some((a as f64 * 0.125) as i128));
}

#[test]
fn overflow_and_saturation() {
    type Checked<T> = fn(T, T) -> Option<T>;
    let ops: [(&str, Checked<i128>, Checked<u128>); 3] = [
        ("add", i128::checked_add, u128::checked_add),
        ("sub", i128::checked_sub, u128::checked_sub),
        ("mul", i128::checked_mul, u128::checked_mul),
    ];
    for bits in [8, 33, 64, 128] {
        let (u, most) = (|value| unsigned(bits, value), i128::MAX >> (128 - bits));
        for (op, signed_op, unsigned_op) in ops {
            let code = |sign| {
                let pair = format!("%p = call {{T, i1}} @llvm.{sign}{op}.with.overflow.T(T %a, T %b)");
                format!("{pair}\n%o = extractvalue {{T, i1}} %p, 1\n%r = zext i1 %o to T")
            };
            check(bits, &code("s"), |a, b| Some(signed_op(a, b).is_none_or(|it| it > most || it < !most).into()));
            check(bits, &code("u"), |a, b| Some(unsigned_op(u(a), u(b)).is_none_or(|it| it > u(-1)).into()));
        }
        check(bits, &call("scmp"), |a, b| Some(a.cmp(&b) as i128));
        check(bits, &call("ucmp"), |a, b| Some(u(a).cmp(&u(b)) as i128));
        if bits <= 64 {
            let shift = |name| format!("%n = and T %b, 7\n%r = call T @llvm.{name}.T(T %a, T %n)");
            check(bits, &shift("sshl.sat"), |a, b| Some((a << (b & 7)).clamp(!most, most)));
            check(bits, &shift("ushl.sat"), |a, b| Some((u(a) << (b & 7)).min(u(-1)) as i128));
            let convert = |name| {
                let quotient = "%x = sitofp T %a to double\n%y = sitofp T %b to double\n%q = fdiv double %x, %y";
                format!("{quotient}\n%f = fmul double %q, 3.0\n%r = call T @llvm.{name}.sat.T.f64(double %f)")
            };
            let float = |a, b| (a as f64 / b as f64 * 3.0) as i128;
            check(bits, &convert("fptosi"), |a, b| Some(float(a, b).clamp(!most, most)));
            check(bits, &convert("fptoui"), |a, b| Some(float(a, b).clamp(0, u(-1) as i128)));
        }
    }
}

#[test]
fn bulk_memory() {
    let before: Vec<u8> = (0..4096u32).map(|index| (index * 7 % 251) as u8).collect();
    for (size, align) in [0, 1, 7, 24, 70, 1030, 1600].into_iter().flat_map(|size| [(size, 1), (size, 2), (size, 16)]) {
        for (name, to, from) in [("memcpy", 2048, 16), ("memmove", 32, 16), ("memmove", 16, 32), ("memset", 16, 0)] {
            let mut expected = before.clone();
            let mut source = format!("ptr addrspace(1) align {align} %from");
            if name == "memset" {
                source = "i8 %byte".to_owned();
                expected[to..to + size].fill(size as u8);
            } else {
                expected.copy_within(from..from + size, to);
            }
            for length in [size.to_string(), "%size".to_owned()] {
                let module = llvm(&format!(
                    "define amdgpu_kernel void @test(ptr addrspace(1) %bytes, i32 %size) {{
                       %byte = trunc i32 %size to i8
                       %to = getelementptr i8, ptr addrspace(1) %bytes, i32 {to}
                       %from = getelementptr i8, ptr addrspace(1) %bytes, i32 {from}
                       call void @llvm.{name}.p1.i32(ptr addrspace(1) align {align} %to, {source}, i32 {length}, i1 false)
                       ret void
                     }}"
                ));
                let after = launch(&module, [1; 3], [1; 3], vec![Argument::Buffer(before.clone()), dword(size as u32)]);
                assert!(after[0] == expected, "{name} of {length} ({size}) bytes, aligned to {align}");
            }
        }
    }
}
