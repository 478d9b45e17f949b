use super::names::{MNEMONICS, op_named};
use crate::{Block, Exit, Flags, Op, Type, Value, parse, verify};

/// One of everything, as the printer writes it. Later releases must still read this text.
const EVERYTHING: &str = r#"processor "gfx1100"
wave_size 64
fixed_target
unoptimised
local @tile [size 1024, align 4]
constant @"a \"table\"\n" [size 24, exported] {
    bytes "00112233 ff"
    pointer 8 = @tile.4 [addend -4]
}
global @tile.4 [name "tile", size 4]

function @pair(%0: <2 x f16>) -> f16, i1 {
    %1: f16 = extract %0, 1
    return %1, true
}

kernel @"größe"(%out: ptr.global [no_alias, align 16], %0: ptr.constant [name "a b", in_place 12 4]) [group_size 8 4 1, whole_groups] {
    slot $0 [size 12, align 4]
    %1: ptr.private = address $0
    %2: ptr.local = address @tile
    %3: <2 x f16> = vector -0.0, nan
    %4: f16, %5: i1 = call @pair(%3)
    %6 = call @pair(<2 x f16> undef)
    %7: i1 = result %6 [index 1]
    %8: i32 = load %0 [s16, align 4, invariant]
    %9: i32 = asm "v_mov_b32 $0, $1" "=v,s" (i32 -1)
    asm "s_nop 0" "" ()
    switch %8, block2, 1 -> block1(0.1, null), 0x10000 -> block2
block1(%10: f64, %11: ptr.local):
    %12: f64 = fma %10, 1e300, 0xfff0000000000001 [no_nans, contract]
    %13: i1 = fcmp.ult %12, -inf
    %14: i32 = atomic.compare_swap %2, %9, 0 [acq_rel, work_group]
    %15: i32 = wave.dpp undef, %14 [control 273, bank_mask 3, bound_ctrl]
    %16: i32 = wave.reduce.umin %15 [cluster 4]
    %17: f64 = wave.reduce.fadd %12 [exclusive]
    fence [acquire, device, global]
    store %1, i7 -64 [volatile]
    branch %13, block1(%12, %2), block2
block2:
    return
block3:
    unreachable
}
"#;

#[test]
fn everything_survives_a_round_trip() {
    for text in [
        EVERYTHING.to_owned(),
        format!("; A comment.\n{EVERYTHING}").replace('\n', "\r"),
        format!("\u{feff}{}", EVERYTHING.trim_end().replace('\n', "\r\n").replace("    ", "\t")),
    ] {
        let module = parse(&text).unwrap();
        assert_eq!(verify(&module), Ok(()));
        assert_eq!(module.to_string(), EVERYTHING);
    }
}

#[test]
fn each_operation_has_one_name() {
    for &(name, op) in MNEMONICS {
        assert_eq!((op.mnemonic(), op_named(name.as_bytes())), (name, Some(op)));
    }
}

/// `^` marks where the error must be.
#[test]
fn errors_say_where_and_why() {
    let cases = [
        ("%x: i32 = ^frob 1", "unknown operation `frob`"),
        ("%x: ^i65 = add 1, 1", "expected a type"),
        ("%x: i32 = add ^%y, 1", "%y is not defined"),
        ("%x: i8 = add 1, ^256", "`256` is not a constant of type i8"),
        ("%x: f16 = fadd 1, ^1e9", "too large for f16"),
        ("store %p, ^1", "give this constant a type"),
        ("^%p: i32 = add 1, 1", "%p is defined twice"),
        ("%x: i32 = load %p [^align 3]", "a power of two"),
        ("%x: i32 = load %p [acquire, ^release]", "contradicts"),
        ("%x: i32 = add 1, 1 [^volatile]", "`volatile` is unknown here"),
        ("%x: i32 = add 1, 1 ^2", "expected the end of the line"),
        ("call ^@nothing()", "@nothing is not defined"),
        ("jump ^nowhere\nnext:", "the label `nowhere` is not defined"),
        ("barrier\n^next:", "does not end"),
        ("^%x: i32 = add %p, 1", "`add` takes two integers of the result's type; here it is (ptr.global, i32) -> i32"),
        ("^%x: i32 = add %x, 1", "is not defined on every path"),
        ("branch true, a, b\na:\n%x: i1 = xor true, true\njump b\nb:\n^store %p, %x", "is not defined on every path"),
        ("^jump a(f32 1)\na(%x: i32):", "takes a value of type i32, but gets f32"),
        ("entry:\n^jump entry\na:", "no edge may lead to the entry"),
        ("^switch i8 1, a, 2 -> a, 2 -> a\na:", "has a case twice"),
        ("^%x: i32 = load %p [release]", "cannot release"),
        ("^%x: i64 = atomic.add %p, 1 [align 4]", "aligned to their size"),
        ("^store ptr.constant null, i8 0", "cannot write to constant memory"),
        ("return\ndead:\n^%x: i32 = zext i32 1", "widens an integer"),
    ];
    for (code, expected) in cases {
        let marked = format!("kernel @k(%p: ptr.global) {{\n{code}\nreturn\n}}");
        let error = parse(&marked.replace('^', "")).and_then(|module| verify(&module)).unwrap_err();
        assert!(error.message.contains(expected), "{code}: {error}");
        assert_eq!(Some(error.position.0 as usize), marked.find('^'), "{code}: {error}");
    }
}

#[test]
fn any_prefix_is_read_or_refused() {
    for (end, _) in EVERYTHING.char_indices() {
        if let Err(error) = parse(&EVERYTHING[..end]).and_then(|module| verify(&module)) {
            assert!(error.position.0 as usize <= end, "{error}");
        }
    }
}

#[test]
fn an_invalid_body_can_be_printed() {
    let (mut body, stray) = (crate::Body::default(), Value::from_u32(9));
    let entry = body.add_block();
    body.append(entry, Op::Add, Type::int(0), Flags::empty(), &[stray]);
    body.end(entry, Exit::Branch(stray), &[(Block::from_u32(5), &[stray])]);
    let expected = "function @body() {\n    %0: i0 = add %missing.9\n    branch %missing.9, block5(%missing.9)\n}\n";
    assert_eq!(body.to_string(), expected);
}
