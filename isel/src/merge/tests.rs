use std::fmt::Write;

use wavelift_ir::interpret::{Argument, Dispatch};
use wavelift_ir::{Module, Verifier, parse};
use wavelift_opt::Optimizer;

use super::*;
use crate::legalize::{Legal, Legalizer, argument_number};

fn optimized(module: &Module, processor: &str) -> Body {
    let ((func, function), target) = (module.functions.iter().next().unwrap(), Target::parse(processor).unwrap());
    let (kernel, mut legal) = (function.kernel.as_ref().unwrap(), Legal::default());
    Legalizer::default().legalize(module, kernel, Default::default(), &function.body, target, &mut legal).unwrap();
    let (mut optimizer, param_number) =
        (Optimizer::default(), |body: &Body, value| argument_number(&legal.args, kernel, body, value));
    let mut unit = Unit::new(&mut optimizer, module, func, &mut legal.body);
    unit.param_number = &param_number;
    unit.simplify_cfg();
    unit.hoist();
    unit.reduce_strength(&mut legal.known);
    Merger::default().run(&mut unit, &mut legal.known, target);
    Verifier::default().body(module, &legal.body, &[]).unwrap();
    legal.body
}

/// The accesses other than of arguments, in order: `L8` for a load of eight bytes, `S4` for a store of four.
fn accesses(processor: &str, space: &str, lines: &[(&str, &str, u32, &str)]) -> String {
    let mut text = format!("kernel @k(%p: ptr.{space} [align 16], %q: ptr.{space} [align 16], %start: i32) {{\n");
    let mut sum = "%start".to_owned();
    for (number, &(action, base, offset, attributes)) in lines.iter().enumerate() {
        writeln!(text, "%a{number}: ptr.{space} = ptr_add %{base}, {offset}").unwrap();
        if action == "load" {
            writeln!(text, "%x{number}: i32 = load %a{number} {attributes}\n%s{number}: i32 = mul {sum}, %x{number}")
                .unwrap();
            sum = format!("%s{number}");
        } else {
            writeln!(text, "store %a{number}, {sum} {attributes}").unwrap();
        }
    }
    let body = optimized(&parse(&(text + "return\n}")).unwrap(), processor);
    let names = body.insts(wavelift_ir::Block::ENTRY).iter().filter_map(|&value| match body.view(value) {
        (Op::Load(_), &[pointer]) if body.ty(pointer).space() != Some(wavelift_ir::AddressSpace::Constant) => {
            Some(format!("L{}", body.ty(value).bytes()))
        }
        (Op::Store(_), &[_, stored]) => Some(format!("S{}", body.ty(stored).bytes())),
        _ => None,
    });
    names.collect::<Vec<_>>().join(" ")
}

#[test]
fn neighbours_merge_as_far_as_the_target_allows() {
    let run =
        |action, base, offsets: &[u32]| offsets.iter().map(|&offset| (action, base, offset, "")).collect::<Vec<_>>();
    let copy = [run("load", "p", &[8, 0, 4, 12]), run("store", "q", &[0, 4, 8])].concat();
    assert_eq!(accesses("gfx803", "global", &copy), "L16 S12");
    assert_eq!(accesses("gfx600", "global", &copy), "L16 S8 S4");
    assert_eq!(accesses("gfx803", "local", &copy), "L8 L8 S8 S4");
}

#[test]
fn accesses_pass_only_what_is_known_to_be_elsewhere() {
    let pairs = |to, fields: [&'static str; 2]| {
        let lines = [
            ("load", "p", 0, fields[0]),
            ("store", to, 0, fields[0]),
            ("load", "p", 4, fields[1]),
            ("store", to, 4, fields[1]),
        ];
        accesses("gfx803", "global", &lines)
    };
    assert_eq!(pairs("p", ["", ""]), "L8 S8");
    assert_eq!(pairs("q", ["", ""]), "L4 S4 L4 S4");
    assert_eq!(pairs("q", ["[field 1 0]", "[field 1 4]"]), "L8 S8");
    assert_eq!(pairs("p", ["[volatile]", "[volatile]"]), "L4 S4 L4 S4");
    let apart = [("load", "p", 0, ""), ("store", "p", 0, ""), ("load", "p", 32, ""), ("store", "p", 32, "")];
    assert_eq!(accesses("gfx803", "global", &apart), "L4 L4 S4 S4");
}

/// A loop that shuffles bytes through three pointers into one buffer, which overlap.
fn random_kernel(random: &mut fastrand::Rng) -> String {
    let mut text = "kernel @k(%p: ptr.global [align 16], %shift: i64) {
        %q: ptr.global = ptr_add %p, %shift
        jump loop(0)
    loop(%i: i32):
        %index: i32 = mul %i, %i
        %row: i32 = add %i, 1 [nuw, nsw]
        %wide: i64 = sext %row
        %bytes: i64 = mul %wide, %shift
        %r: ptr.global = ptr_add %p, %bytes\n"
        .to_owned();
    let mut loaded = vec!["%index".to_owned()];
    let (bases, mut offset) = (random.usize(1..4), 0);
    for number in 0..random.u32(2..24) {
        offset = if random.u8(..3) > 0 { offset + 4 } else { 4 * random.u32(..12) };
        writeln!(text, "%a{number}: ptr.global = ptr_add %{}, {offset}", ["p", "r", "q"][random.usize(..bases)])
            .unwrap();
        if random.bool() {
            let ty = random.choice(["i32", "i32", "i32", "f32", "i64", "<2 x i32>", "<3 x f32>", "i16"]).unwrap();
            writeln!(text, "%x{number}: {ty} = load %a{number} [align 4]").unwrap();
            loaded.push(format!("%x{number}"));
        } else {
            writeln!(text, "store %a{number}, {} [align 4]", loaded[random.usize(..loaded.len())]).unwrap();
        }
    }
    for (number, value) in loaded.iter().enumerate() {
        writeln!(
            text,
            "%o{number}: ptr.global = ptr_add %r, {}\nstore %o{number}, {value} [align 4]",
            256 + 12 * number
        )
        .unwrap();
    }
    text + "%more: i1 = icmp.ult %row, 3\nbranch %more, loop(%row), done\ndone:\nreturn\n}"
}

#[test]
fn random_accesses_keep_their_results() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let module = parse(&random_kernel(&mut random)).unwrap();
        let func = module.functions.keys().next().unwrap();
        let shift = Argument::Value((4 * random.u64(..5)).to_le_bytes().into());
        let mut expected = [Argument::Buffer((0..1024).map(|_| random.u8(..)).collect()), shift];
        let (mut actual, body) = (expected.clone(), optimized(&module, ["gfx600", "gfx1100"][seed as usize % 2]));
        Dispatch::new(1, 1).run(&module, func, &mut expected).unwrap();
        Dispatch::new(1, 1).run_body(&module, func, &body, &mut actual).unwrap();
        assert!(actual == expected, "seed {seed}:\n{module}\nbecame\n{body}");
    }
}
