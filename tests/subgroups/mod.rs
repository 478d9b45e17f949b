//! Subgroup operations, integer dot products and cooperative matrices, from shaders to results on the emulator.
//!
//! Each shader checks its own results. `glslang -V -g0 --target-env vulkan1.3` makes `NAME.spv` of `NAME.comp`.

use wavelift::{Compiler, ErrorKind, Language, Library, Target};
use wavelift_emu::{Arg, Launch};

use crate::memory::noise;

const TARGETS: &str = "gfx600 gfx803 gfx942 gfx1030 gfx1030/64 gfx1100/64 gfx1201 gfx1201/64";
const MATRICES: &[u8] = include_bytes!("matrices.spv");
const TILE: &[u8] = include_bytes!("tile.spv");

fn target(name: &str) -> Target {
    match name.strip_suffix("/64") {
        Some(name) => Target::parse(name).unwrap().with_wave_size(64).unwrap(),
        None => Target::parse(name).unwrap(),
    }
}

/// Runs one group on each target. `checks` tells how many an invocation must pass, given its number of the input.
fn check(source: &[u8], language: Language, targets: &str, group: &[u32], checks: impl Fn(u32) -> u32) {
    let mut input = noise();
    // A count of rounds that cannot be unrolled.
    input[2047] = 2;
    for name in targets.split(' ') {
        let compiled = Compiler::new(target(name)).compile_source(source, language);
        let compiled = compiled.unwrap_or_else(|error| panic!("{name}: {error}"));
        let mut args = [Arg::buffer(&input), Arg::buffer(&[0u32; 256])];
        let report = Launch::new("main", group, group).run(&compiled.bytes, &mut args);
        let report = report.unwrap_or_else(|error| panic!("{name}: {error}"));
        assert!(report.warnings.is_empty(), "{name}: {}", report.warnings[0]);
        let reports = args[1].to_vec::<u32>();
        for id in 0..group.iter().product::<u32>() as usize {
            assert_eq!(reports[2 * id..][..2], [checks(input[id]), 0], "checks and failed line of {id} on {name}");
        }
    }
}

/// One invocation in four sits out the second round.
fn rounds(number: u32) -> u32 {
    if number.is_multiple_of(4) { 1 } else { 2 }
}

#[test]
fn reductions_and_scans_count_only_active_invocations() {
    // Random programs try the other targets.
    check(include_bytes!("arithmetic.spv"), Language::Spirv, "gfx803 gfx1201", &[70], |number| 56 * rounds(number));
}

#[test]
fn invocations_vote_and_exchange_values() {
    check(include_bytes!("exchange.spv"), Language::Spirv, TARGETS, &[10, 7], |number| 6 + 19 * rounds(number));
}

#[test]
fn a_loop_with_phis_keeps_its_rounds_apart() {
    check(include_bytes!("rounds.spv"), Language::Spirv, "gfx942 gfx1100", &[32], |_| 1);
}

#[test]
fn wgsl_has_the_same_operations() {
    check(include_bytes!("functions.wgsl"), Language::Wgsl, TARGETS, &[64], |_| 13);
}

#[test]
fn integer_dot_products_are_exact_or_saturate() {
    check(include_bytes!("dots.spv"), Language::Spirv, "gfx600 gfx906 gfx1030 gfx1100", &[70], |_| 10);
}

#[test]
fn cooperative_matrices_multiply() {
    let targets = "gfx908 gfx942 gfx1100 gfx1100/64 gfx1201 gfx1201/64";
    check(MATRICES, Language::Spirv, targets, &[64], |_| 20);
}

#[test]
fn cooperative_matrices_need_a_matrix_unit() {
    let error = Compiler::new(target("gfx1030")).compile_source(MATRICES, Language::Spirv).unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("MFMA or WMMA"), "{error}");
}

fn tile_compiler(name: &str, invocations: u32) -> Compiler {
    let mut compiler = Compiler::new(target(name));
    compiler.options.set(0, invocations);
    compiler
}

#[test]
fn cooperative_matrices_need_whole_subgroups() {
    tile_compiler("gfx1100", 32).compile_source(TILE, Language::Spirv).unwrap();
    for (name, invocations) in [("gfx942", 32), ("gfx1100", 48), ("gfx1201/64", 96)] {
        let error = tile_compiler(name, invocations).compile_source(TILE, Language::Spirv).unwrap_err();
        assert!(error.message().contains("need whole subgroups"), "{name}: {error}");
    }
}

#[test]
fn the_ir_of_cooperative_matrices_is_for_one_target() {
    for (own, other) in [("gfx942", "gfx1201"), ("gfx1201/64", "gfx942"), ("gfx1100", "gfx1100/64")] {
        let text = tile_compiler(own, 64).read(TILE, Language::Spirv).unwrap().to_string();
        assert_eq!(Compiler::default().compile_source(&text, Language::Wir).unwrap().target, target(own));
        let mut compiler = Compiler::new(target(other));
        let error = compiler.compile_source(&text, Language::Wir).unwrap_err();
        assert!(error.message().contains("the input is right only for"), "{own}: {error}");
        compiler.options.libraries.push(Library::read("tile.wir", &text, Language::Wir).unwrap());
        let error = compiler.compile_source("kernel @k() {\n return\n}", Language::Wir).unwrap_err();
        assert!(error.message().contains("tile.wir is right only for"), "{own}: {error}");
    }
}

/// Whatever is read must pass or fail the verifier, and never panic.
#[test]
fn damaged_shaders_are_read_or_refused() {
    let (mut compiler, mut random) = (Compiler::new(target("gfx1100")), fastrand::Rng::with_seed(1));
    for whole in [include_bytes!("exchange.spv"), &include_bytes!("dots.spv")[..], MATRICES] {
        let words = whole.as_chunks::<4>().0;
        let is_refused = |_: &u32| {
            let mut damaged = words.to_vec();
            // Nearby words are often ids of other types.
            let at = random.usize(20..words.len());
            damaged[at] = words[at - random.usize(1..12)];
            compiler.read(damaged.as_flattened(), Language::Spirv).is_err()
        };
        assert!((0..150).filter(is_refused).count() > 50);
    }
}
