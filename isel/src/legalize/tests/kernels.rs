//! Memory, atomics, lanes and control flow, on the reference interpreter.

use wavelift_ir::interpret::{Argument, Dispatch};
use wavelift_ir::{Error, Module, Op, Verifier, parse, verify};
use wavelift_mc::Target;

use super::{Legal, Legalizer, contract, targets};

pub fn legalize(source: &str, target: Target) -> Result<(Module, Legal), Error> {
    let module = parse(source).and_then(|module| verify(&module).map(|()| module));
    let module = module.unwrap_or_else(|error| panic!("{error} in {source}"));
    let (function, mut legal) = (module.functions.values().next().unwrap(), Legal::default());
    Legalizer::default().legalize(
        &module,
        function.kernel.as_ref().unwrap(),
        Default::default(),
        &function.body,
        target,
        &mut legal,
    )?;
    let verdict = Verifier::default().body(&module, &legal.body, &[]);
    verdict.unwrap_or_else(|error| panic!("{error} in {}", legal.body));
    contract::check(&legal, target);
    Ok((module, legal))
}

/// Runs a body that reads `%in` and writes `%out` before and after legalization.
fn check(items: u32, target: Target, body: &str) {
    let source = format!(
        "local @lds [size 256, align 16]
         kernel @test(%in: ptr.global, %out: ptr.global) [group_size {items} 1 1] {{
             slot $frame [size 256, align 8]
             {body}
             return
         }}"
    );
    let (module, legal) = legalize(&source, target).unwrap();
    let (kernel, function) = module.functions.iter().next().unwrap();
    // Such bytes make no float a NaN, whose bits would be unspecified.
    let mut rng = fastrand::Rng::with_seed(1);
    let args = [(); 2].map(|()| Argument::Buffer((0..1024).map(|_| rng.u8(..) & 0xbf).collect()));
    let [before, after] = [&function.body, &legal.body].map(|body| {
        let (mut args, dispatch) =
            (args.clone(), Dispatch { wave_size: target.wave_size(), ..Dispatch::new(items, items) });
        dispatch.run_body(&module, kernel, body, &mut args).unwrap_or_else(|error| panic!("{error} in {body}"));
        args
    });
    assert!(before != args, "{source} does nothing");
    assert!(before == after, "on {target}, {source} differs from {}", legal.body);
}

/// Each address space, with the instructions that give `%base` in it.
fn spaces(target: Target) -> impl Iterator<Item = (&'static str, &'static str)> {
    let spaces = [
        ("global", "%base: ptr.global = ptr_add %out, 512"),
        ("local", "%base: ptr.local = address @lds"),
        ("private", "%base: ptr.private = address $frame"),
        ("flat", "%near: ptr.local = address @lds\n%base: ptr.flat = space_cast %near"),
        ("flat", "%near: ptr.private = address $frame\n%base: ptr.flat = space_cast %near"),
    ];
    spaces.into_iter().filter(move |&(space, _)| space != "flat" || target.has_flat_addressing())
}

#[test]
fn values_pass_through_every_space_at_every_alignment() {
    let scalars = ["i8", "i16", "i24", "f16", "f32", "i48", "f64", "ptr.local"];
    let vectors = ["<3 x i8>", "<8 x i1>", "<3 x f16>", "<3 x f32>", "<7 x i16>", "<5 x i32>", "<16 x i64>"];
    for target in targets() {
        for (space, base) in spaces(target) {
            for (ty, align) in scalars.iter().chain(&vectors).flat_map(|ty| [1, 2, 4, 8].map(|align| (ty, align))) {
                let body = format!(
                    "{base}
                     %from: ptr.global = ptr_add %in, {align}
                     %constant: ptr.constant = space_cast %from
                     %value: {ty} = load %constant [align {align}]
                     %at: ptr.{space} = ptr_add %base, {align}
                     store %at, %value [align {align}]
                     %again: {ty} = load %at [align {align}]
                     store %out, %again [align {align}]"
                );
                check(1, target, &body);
            }
        }
    }
}

#[test]
fn atomics_change_only_their_own_bytes() {
    let integer = "swap compare_swap add sub and nand or xor umin umax smin smax inc_wrap dec_wrap usub_cond usub_sat";
    let float = "swap fadd fsub fmin fmax fminimum fmaximum";
    let types = [("i8", 1, integer), ("i16", 2, integer), ("i32", 4, integer), ("i64", 8, integer)];
    let floats = [("f16", 2, float), ("<2 x f16>", 4, float), ("f32", 4, float), ("f64", 8, float)];
    for target in targets() {
        for ((space, base), (ty, size, kinds)) in
            spaces(target).take(4).flat_map(|it| [types, floats].concat().into_iter().map(move |ty| (it, ty)))
        {
            for kind in kinds.split(' ') {
                let (first, second) = if kind == "compare_swap" { (", %x", ", %old") } else { ("", "") };
                let body = format!(
                    "{base}
                     %filling: <4 x i32> = load %out
                     store %base, %filling [align 4]
                     %x: {ty} = load %in
                     %at: ptr.{space} = ptr_add %base, {size}
                     %old: {ty} = atomic.{kind} %at, %x{first} [device]
                     %next: {ty} = atomic.{kind} %at, %x{second}
                     %after: <4 x i32> = load %base [align 4]
                     store %in, %after
                     store %out, %next"
                );
                check(1, target, &body);
            }
        }
    }
}

#[test]
fn contended_loops_lose_no_update() {
    let body = "%id: i32 = local_id.x
                %which: i32 = and %id, 3
                %offset: i64 = zext %which
                %at: ptr.global = ptr_add %out, %offset
                %amount: i8 = trunc %id
                %old: i8 = atomic.add %at, %amount";
    targets().into_iter().for_each(|target| check(70, target, body));
}

#[test]
fn lanes_exchange_values_of_any_size() {
    for (target, ty) in
        targets().into_iter().flat_map(|target| ["i8", "f16", "f64", "<3 x i32>"].map(|ty| (target, ty)))
    {
        let body = format!(
            "%id: i32 = local_id.x
             %wide: i64 = zext %id
             %offset: i64 = mul %wide, 32
             %from: ptr.global = ptr_add %in, %offset
             %value: {ty} = load %from
             %third: {ty} = wave.read_lane %value, 3
             %is_low: i1 = icmp.ult %id, 5
             %lanes: i64 = wave.ballot %is_low
             store %out, %third
             %beside: ptr.global = ptr_add %out, 16
             store %beside, %lanes"
        );
        check(8, target, &body);
    }
}

#[test]
fn integer_dot_products_are_exact() {
    for (target, ty) in targets().into_iter().flat_map(|it| ["<2 x i16>", "<4 x i8>", "<8 x i4>"].map(|ty| (it, ty))) {
        for attributes in ["", "[clamp]", "[signed_a, signed_b]", "[signed_a, signed_b, clamp]", "[signed_a, clamp]"] {
            let body = format!(
                "%a: {ty} = load %in
                 %b: {ty} = load %out
                 %high: i32 = dot %a, %b, 0x7fffff00 {attributes}
                 %higher: i32 = dot %a, %a, 0xfffffff0 {attributes}
                 %both: <2 x i32> = vector %high, %higher
                 store %out, %both"
            );
            check(1, target, &body);
        }
    }
}

#[test]
fn vectors_and_narrow_values_follow_edges() {
    let body = "%start: <3 x i16> = load %in
                jump round(%start, 0)
            round(%value: <3 x i16>, %count: i8):
                %twice: <3 x i16> = add %value, %start
                %next: i8 = add %count, 100
                switch %next, round(%twice, %next), -12 -> done
            done:
                store %out, %twice";
    targets().into_iter().for_each(|target| check(1, target, body));
}

#[test]
fn null_stays_null() {
    for (target, space) in targets().into_iter().flat_map(|target| ["local", "private"].map(|space| (target, space))) {
        let body = format!(
            "%byte: i32 = load %in [u8]
             %is_small: i1 = icmp.ult %byte, 0xc0
             %bits: i32 = select %is_small, -1, 0
             %null: ptr.{space} = bitcast %bits
             %flat: ptr.flat = space_cast %null
             %back: ptr.{space} = space_cast %flat
             %is_inside: i1 = is_{space} %flat
             store %out, %flat
             store %in, %back
             %beside: ptr.global = ptr_add %out, 8
             store %beside, %is_inside"
        );
        check(1, target, &body);
    }
}

/// The dwords of each load, by address space and length, for values aligned to their size.
#[test]
fn accesses_are_split_by_address_space() {
    let mut table = String::new();
    for target in ["gfx600", "gfx700", "gfx803", "gfx900"].map(|name| Target::parse(name).unwrap()) {
        for space in ["global", "private", "local", "constant"] {
            let cells = [2, 3, 4, 8, 16].map(|lanes| {
                let source =
                    format!("kernel @k(%p: ptr.{space}) {{\n%x: <{lanes} x f32> = load %p [align 16]\nreturn\n}}");
                let (_, legal) = legalize(&source, target).unwrap();
                assert_eq!(legal.wide_private, space == "private" && target.name() != "gfx900");
                loads(&legal)
            });
            table += &format!("{target} {space}: {}\n", cells.join(" | "));
        }
    }
    let expected = include_str!("splits.txt").replace('\r', "");
    assert_eq!(table, expected);
}

/// The sizes of the loads: dwords, or else the narrow width.
fn loads(legal: &Legal) -> String {
    let sizes = legal.body.insts.values().filter_map(|inst| match inst.op {
        Op::Load(access) if access.width != wavelift_ir::Width::Whole => Some(format!("{:?}", access.width)),
        Op::Load(_) => Some(inst.ty.dwords().to_string()),
        _ => None,
    });
    sizes.collect::<Vec<_>>().join(" ")
}

#[test]
fn less_aligned_accesses_are_split_where_low_bits_are_ignored() {
    let cases = [
        ("gfx600", "global", "i64", 2, "U16 U16 U16 U16"),
        ("gfx700", "global", "i64", 1, "2"),
        ("gfx803", "local", "i32", 1, "U8 U8 U8 U8"),
        ("gfx803", "local", "i64", 4, "1 1"),
        ("gfx803", "private", "<4 x i32>", 8, "2 2"),
        ("gfx803", "private", "<2 x i32>", 4, "1 1"),
        ("gfx803", "constant", "<8 x i32>", 2, "4 4"),
        ("gfx900", "local", "i32", 1, "1"),
        ("gfx900", "private", "<4 x i32>", 1, "4"),
        ("gfx1010", "flat", "<2 x i32>", 4, "1 1"),
        ("gfx803", "global", "i1", 1, "U8"),
    ];
    for (target, space, ty, align, expected) in cases {
        let source = format!("kernel @k(%p: ptr.{space}) {{\n%x: {ty} = load %p [align {align}]\nreturn\n}}");
        assert_eq!(loads(&legalize(&source, Target::parse(target).unwrap()).unwrap().1), expected, "{target} {source}");
    }
}

#[test]
fn a_flat_pointer_to_private_memory_keeps_it_in_dwords() {
    let source = "kernel @k(%unused: i32) {
        slot $frame [size 16, align 16]
        %private: ptr.private = address $frame
        %flat: ptr.flat = space_cast %private
        %a: <2 x i32> = load %private
        %b: <2 x i32> = load %flat
        return
    }";
    let (_, legal) = legalize(source, targets()[1]).unwrap();
    assert_eq!((loads(&legal).as_str(), legal.wide_private), ("1 1 1 1", false));
}

#[test]
fn errors_name_the_target_and_the_operation() {
    let cases = [
        ("%x: i32 = load %flat", "gfx600 does not support accesses through flat pointers"),
        ("%x: f64 = exp %double", "gfx600 does not support Exp on f64"),
        ("%x: f64 = wave.permlane64 %double", "gfx600 does not support permlane64"),
    ];
    for (line, message) in cases {
        let source = format!("kernel @k(%flat: ptr.flat, %double: f64) {{\n{line}\nreturn\n}}");
        let error = legalize(&source, targets()[0]).err().unwrap();
        assert_eq!((&*error.message, source[..error.position.0 as usize].matches('\n').count()), (message, 1));
        assert_eq!(error.kind, wavelift_ir::ErrorKind::Unsupported);
    }
}
