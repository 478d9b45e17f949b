//! WGSL's guarantees, types and built-in functions.

use wavelift_frontends::shader::Reader;
use wavelift_ir::{ErrorKind, Module};

use crate::run::{dispatch, wgsl, words};

/// Runs statements that write to `out`. `z`, `i` and `f` are zeros that naga cannot fold away.
fn run(declarations: &str, invocations: u32, statements: &str, length: usize) -> Vec<u32> {
    let module = wgsl(&format!(
        "{declarations}
         @group(0) @binding(0) var<storage, read_write> out: array<u32>;
         @compute @workgroup_size({invocations})
         fn main(@builtin(local_invocation_index) id: u32, @builtin(workgroup_id) group: vec3u) {{
           let z = group.x; let i = i32(z); let f = f32(z);
           {statements}
         }}"
    ));
    words(&dispatch(&module, [1; 3], &[vec![0; length]])[0])
}

/// The bits of some expressions of 32-bit types.
fn evaluate(declarations: &str, expressions: &[&str]) -> Vec<u32> {
    let store = |(at, expression)| format!("out[{at}] = bitcast<u32>({expression});\n");
    run(declarations, 1, &expressions.iter().enumerate().map(store).collect::<String>(), expressions.len())
}

fn check_ints(declarations: &str, cases: &[(&str, i64)]) {
    let results = evaluate(declarations, &cases.iter().map(|case| case.0).collect::<Vec<_>>());
    for (&(expression, expected), result) in cases.iter().zip(results) {
        assert_eq!(result, expected as u32, "{expression}");
    }
}

fn check_floats(declarations: &str, cases: &[(&str, f32)]) {
    let results = evaluate(declarations, &cases.iter().map(|case| case.0).collect::<Vec<_>>());
    for (&(expression, expected), result) in cases.iter().zip(results.into_iter().map(f32::from_bits)) {
        assert!((result - expected).abs() <= 1e-5 * expected.abs().max(1.0), "{expression}: {result}, not {expected}");
    }
}

#[test]
fn division_shifts_and_conversions_are_defined() {
    check_ints(
        "",
        &[
            ("7u / z", 7),
            ("7u % z", 0),
            ("-7 / i", -7),
            ("(i - 2147483647 - 1) / (i - 1)", i32::MIN.into()),
            ("(i - 2147483647 - 1) % (i - 1)", 0),
            ("(i - 7) % 4", -3),
            ("(vec2(8, 9) / vec2(i, 2)).y", 4),
            ("1u << (z + 33)", 2),
            ("(i - 8) >> 1", -4),
            ("u32(f - 5)", 0),
            ("u32(f + 1e20)", 4294967040),
            ("i32(f - 1e20)", i32::MIN.into()),
            ("u32(bool(f + 2)) + u32(all(vec2(true, i < 0))) + u32(any(!vec2(true, i < 0)))", 2),
        ],
    );
}

#[test]
fn indices_stay_within_bounds() {
    let statements = "var a = array(1u, 2u, 3u); a[z + 7] = 9; var v = vec2(4u, 5u); let w = v;
                      out[0] = a[2]; out[1] = a[i - 1]; out[2] = v[z + 2] + w[z + 9]; out[3] = TABLE[z + 100].y;
                      out[4] = arrayLength(&out); out[1000] = 1; out[z + 4000000000] += 1;";
    assert_eq!(run("const TABLE = array(vec3(1u), vec3(vec2(6u, 7u), 8u));", 1, statements, 6), [9, 9, 10, 7, 6, 2]);
}

#[test]
fn variables_start_as_zero() {
    let declarations = "var<workgroup> many: array<u32, 150>; var<workgroup> flag: bool;
                        var<private> own: array<vec2u, 100>; var<private> seven = 7u;";
    let statements = "var sum = u32(flag) + own[id].y + seven;
                      for (var k = 0u; k < 150; k++) { var fresh: u32; sum += many[k] + fresh; fresh = 1; }
                      out[id] = sum;";
    assert_eq!(run(declarations, 64, statements, 64), [7; 64]);
}

#[test]
fn control_flow_calls_and_aggregates() {
    let declarations = "
        struct S { flags: vec3<bool>, values: array<u32, 80> }
        override STEP = 3u;
        fn bump(p: ptr<function, u32>) { *p += STEP; }
        fn changed(s: S, at: u32) -> S { var t = s; t.values[at] = 5; t.flags[1] = true; return t; }
        fn pick(n: u32) -> u32 { switch n { case 0, 1: { return 10; } case 2: { break; } default: { return 30; } } return 20; }
        fn odd_sum() -> u32 {
            var sum = 0u; var k = 0u;
            loop { if k % 2 == 0 { continue; } bump(&sum); continuing { k++; break if k == 6; } }
            return sum;
        }
        fn kept(at: u32) -> u32 {
            var s = S(); let before = s; s = changed(s, at);
            return s.values[at] + 10 * before.values[at] + 100 * u32(s.flags.y) + 1000 * u32(s.flags.x);
        }";
    let cases = [("pick(z + 1) + pick(z + 2) + pick(z + 3)", 60), ("odd_sum()", 9), ("kept(z + 79)", 105)];
    check_ints(declarations, &cases);
}

#[test]
fn callees_share_the_kernels_variables() {
    let declarations = "
        const TABLE = array(3u, 5u, 7u);
        var<private> count = 1u; var<private> pair: vec2u; var<workgroup> seen: u32;
        fn add(p: ptr<private, u32>, n: u32) { *p += n; }
        fn inner(at: u32) -> u32 { add(&count, TABLE[at]); seen += arrayLength(&out); return count; }
        fn outer(at: u32) -> bool { pair[at] = inner(at); out[3] = inner(at + 1); return pair.y > 5; }";
    let statements = "if outer(z + 1) { out[0] = pair.y; } out[1] = count + TABLE[z]; out[2] = seen;";
    assert_eq!(run(declarations, 1, statements, 4), [6, 16, 8, 13]);
}

#[test]
fn atomics_and_barriers() {
    let declarations = "var<workgroup> sum: atomic<u32>; var<workgroup> least: atomic<i32>; var<workgroup> plain: u32;";
    let statements = "atomicAdd(&sum, id); atomicMin(&least, -i32(id));
                      if id == 99 { plain = 4; }
                      let seen = workgroupUniformLoad(&plain);
                      if id == 0 {
                        let swap = atomicCompareExchangeWeak(&sum, 4950, 1);
                        out[0] = swap.old_value; out[1] = u32(swap.exchanged); out[2] = atomicLoad(&sum);
                        out[3] = u32(-atomicLoad(&least)); out[4] = seen;
                      }";
    assert_eq!(run(declarations, 100, statements, 5), [4950, 1, 1, 99, 4]);
}

#[test]
fn arguments_come_in_the_documented_order() {
    let module = wgsl(
        "struct Tail { head: vec2u, items: array<vec3u> }
         struct Ids { @builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) count: vec3u }
         @group(1) @binding(0) var<storage, read_write> out: array<u32>;
         @group(0) @binding(5) var<storage> tail: Tail;
         @group(0) @binding(3) var<storage> unused: array<u32>;
         @group(0) @binding(2) var<uniform> scale: u32;
         @compute @workgroup_size(1, 2) fn main(ids: Ids) {
           out[ids.id.y] = scale * arrayLength(&tail.items) + tail.items[ids.id.y].z + ids.count.y;
         }",
    );
    let kernel = module.functions.values().next().unwrap().kernel.as_ref().unwrap();
    assert!(kernel.args.iter().map(|arg| &arg.name).eq(["scale", "tail", "out", "tail.size", "out.size"]));
    let buffers = dispatch(&module, [1, 2, 1], &[vec![100], (0..16).collect(), vec![0; 4]]);
    assert_eq!(words(&buffers[2]), [308, 312, 316, 316]);
}

#[test]
fn integer_functions() {
    check_ints(
        "",
        &[
            ("abs(i - 3) + sign(i - 9) + clamp(i + 9, 1, 4)", 6),
            ("dot(vec3(i, 2, 3), vec3(4, 5, -6))", -8),
            ("firstLeadingBit(z)", -1),
            ("firstLeadingBit(i - 9)", 3),
            ("firstTrailingBit(z)", -1),
            ("firstTrailingBit(z + 24) + countOneBits(z + 7) + countLeadingZeros(z)", 38),
            ("extractBits(i + 0xf0, 4, 4)", -1),
            ("extractBits(z + 0xabcd0000, z + 24, 100)", 0xab),
            ("extractBits(vec2(z + 5), z, 32).y + extractBits(z + 5, z + 40, 1)", 5),
            ("insertBits(z + 0xffff, 2u, 4, 4)", 0xff2f),
            ("insertBits(z + 1, 2u, z + 32, 4)", 1),
            ("pack4x8unorm(vec4(f, 0.5, 1, 2))", 0xffff8000),
            ("pack2x16snorm(vec2(f - 2, 0.5))", 0x40008001),
            ("pack2x16float(vec2(f + 1, -2))", 0xc0003c00),
            ("pack4xI8Clamp(vec4(i - 200, 200, -1, 1))", 0x01ff7f80),
            ("unpack4xI8(z + 0xfe00).y", -2),
            ("dot4I8Packed(z + 0x02ff, 0x0304u)", 2),
            ("frexp(f + 12).exp", 4),
        ],
    );
}

#[test]
fn float_functions() {
    type Reference = fn(f32) -> f32;
    let functions: [(&str, Reference); 15] = [
        ("sin", f32::sin),
        ("tan", f32::tan),
        ("asin", f32::asin),
        ("acos", f32::acos),
        ("atan", f32::atan),
        ("sinh", f32::sinh),
        ("cosh", f32::cosh),
        ("tanh", f32::tanh),
        ("asinh", f32::asinh),
        ("acosh", f32::acosh),
        ("atanh", f32::atanh),
        ("degrees", f32::to_degrees),
        ("round", f32::round_ties_even),
        ("fract", |x| x - x.floor()),
        ("inverseSqrt", |x| x.sqrt().recip()),
    ];
    for (name, reference) in functions {
        for x in
            [-20.0, -2.5, -0.9, -0.3, 0.0, 0.01, 0.7, 1.0, 3.0f32].into_iter().filter(|&x| reference(x).is_finite())
        {
            check_floats("", &[(&format!("{name}(vec2(f + {x:?})).y"), reference(x))]);
        }
    }
    check_floats(
        "",
        &[
            ("atan2(f - 1, -2)", (-1f32).atan2(-2.0)),
            ("atan2(f + 3, -2)", 3f32.atan2(-2.0)),
            ("pow(f + 3, 2.5)", 3f32.powf(2.5)),
            ("(f - 7.5) % 2", -1.5),
            ("sign(f - 3) + 10 * sign(f) + 100 * step(f, 0)", 99.0),
            ("mix(vec2(f, 2), vec2(1, 6), 0.25).y", 3.0),
            ("smoothstep(f, 4, 1)", 0.15625),
            ("modf(f - 2.25).fract", -0.25),
            ("ldexp(f + 3, 2) + quantizeToF16(f + 2049)", 2060.0),
            ("unpack4x8snorm(z + 0x8000).y + unpack2x16unorm(z + 0xffff).x", 0.0),
            ("distance(vec2(f, 1), vec2(3, 5)) + normalize(vec2(f + 3, 4)).x", 5.6),
            ("dot(cross(vec3(f + 1, 2, 3), vec3(4, 5, 7)), vec3(1, 10, 100))", -251.0),
            ("reflect(vec2(f + 1, -2), vec2(0, 1)).y + faceForward(vec2(f + 7), vec2(1), vec2(1)).x", -5.0),
            ("refract(vec2(f + 0.6, -0.8), vec2(0, 1), 0.5).y", -(0.91f32.sqrt())),
            ("refract(vec2(f + 0.6, -0.8), vec2(0, 1), 2).x", 0.0),
        ],
    );
}

#[test]
fn matrices() {
    check_floats(
        "fn m(f: f32) -> mat2x3f { return mat2x3f(f + 1, 2, 3, 4, 5, 6); }",
        &[
            ("(m(f) * vec2(1, 10)).z", 63.0),
            ("(vec3(1, 10, 100) * m(f)).y", 654.0),
            ("(transpose(m(f)) * m(f))[1][z]", 32.0),
            ("(2 * m(f) - m(f + 1))[z].x", 0.0),
            ("determinant(mat3x3f(f + 2, 0, 1, 1, 3, 2, 1, 1, 4))", 18.0),
        ],
    );
}

#[test]
fn errors_point_at_their_cause() {
    let main = "@compute @workgroup_size(1) fn main()";
    use ErrorKind::{Invalid, Limit, Unsupported};
    for (marked, message, kind) in [
        (format!("\u{feff}{main} {{ let a = ¦b; }}"), "`b`", Invalid),
        (
            format!("@group(0) @binding(0) ¦var t: texture_2d<f32>; {main} {{ _ = textureDimensions(t); }}"),
            "textures",
            Unsupported,
        ),
        ("@compute @workgroup_size(64, 64) fn main() { ¦return; }".to_owned(), "1024 fit", Limit),
        (format!("{main} {{ ¦var a: array<u32, 100000000>; }}"), "limit of 16777216 bytes", Limit),
    ] {
        let error = Reader::default().read_wgsl(&marked.replace('¦', ""), &mut Module::default()).unwrap_err();
        assert!(error.message.contains(message) && error.kind == kind, "{marked}: {error}");
        assert_eq!(Some(error.position.0 as usize), marked.find('¦'), "{marked}: {error}");
    }
}

#[test]
fn calls_are_bounded_on_a_small_stack() {
    let read = |depth: usize, calls: usize| {
        let function = |level| format!("fn f{}() {{ {} }}\n", level + 1, format!("f{level}();").repeat(calls));
        let functions: String = (0..depth).map(function).collect();
        let text = format!("fn f0() {{}}\n{functions}@compute @workgroup_size(1) fn main() {{ f{depth}(); }}");
        let mut module = Module::default();
        let read = move || Reader::default().read_wgsl(&text, &mut module).map(|()| module.functions.len());
        std::thread::Builder::new().stack_size(1 << 20).spawn(read).unwrap().join().unwrap()
    };
    assert!(read(300, 1).unwrap_err().message.contains("nest at most 200"));
    // Each function is lowered once, however often it is called.
    assert_eq!(read(40, 2), Ok(42));
}

#[test]
fn damage_is_refused_or_harmless() {
    let rounds = std::env::var("WAVELIFT_PROGRAMS").map_or(300, |rounds| rounds.parse().unwrap());
    let (mut reader, mut module, mut random) = (Reader::default(), Module::default(), fastrand::Rng::with_seed(1));
    for text in [include_str!("shaders/reduce.wgsl"), include_str!("shaders/mandelbrot.wgsl")] {
        let whole: Vec<&str> = text.split_inclusive(|c: char| !c.is_alphanumeric()).collect();
        let mut accepted = 0;
        for _ in 0..rounds {
            let (mut pieces, at) = (whole.clone(), random.usize(..whole.len()));
            pieces[at] = match random.u8(..3) {
                0 => "",
                1 => ["/*", "*/", "//", "é", "\u{2028}", "<", ">", "}", "else ", "0u", "-"][random.usize(..11)],
                _ => whole[random.usize(..whole.len())],
            };
            let damaged = pieces.concat();
            if reader.read_wgsl(&damaged, &mut module).is_ok() {
                wavelift_ir::verify(&module).unwrap_or_else(|error| panic!("{error}: {damaged}"));
                accepted += 1;
            }
        }
        assert!((1..rounds / 2).contains(&accepted), "{accepted} accepted");
    }
}
