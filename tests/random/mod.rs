//! Compiled kernels on the emulator against the same kernels on the interpreter. See `docs/testing.md`.

mod case;
mod counted_loops;
mod damage;
mod exact;
mod generate;
mod gpu;
mod patterns;
mod shrink;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use wavelift::{Compiler, ErrorKind, Language, Options, Pass};
use wavelift_ir::interpret::Argument;
use wavelift_ir::{parse, verify};

use self::case::{Case, targets};
use self::generate::generate;

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

fn case_of(seed: u64) -> Case {
    let targets = targets();
    generate(seed, targets[seed as usize % targets.len()])
}

fn save(case: &Case, prefix: &str, seed: u64) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{prefix}-{seed}.wir"));
    fs::write(&path, case.to_string()).unwrap();
    path
}

/// Writes a failing case to a file, and describes it.
fn keep(case: Case, prefix: &str, seed: u64) -> String {
    format!("{}: {}", save(&case, prefix, seed).display(), case.check().unwrap_err().details)
}

/// Keeps the first few failures of each kind, shrunk, as files that `regressions` can run.
#[test]
fn programs() {
    let (first, count) = (setting("WAVELIFT_FIRST_SEED", 0), setting("WAVELIFT_PROGRAMS", 105));
    let (mut failures, mut too_long) = (BTreeMap::<String, Vec<u64>>::new(), Vec::new());
    for seed in first..first + count {
        let case = case_of(seed);
        let Err(failure) = case.check() else { continue };
        // Loops and calls multiply, so a rare program ends only after more steps than a test should take.
        if failure.is_too_long() {
            too_long.push(seed);
            continue;
        }
        let kind = if verify(&case.module).is_ok() && case.is_well_defined() { &*failure.kind } else { "ill defined" };
        let seeds = failures.entry(kind.to_owned()).or_default();
        seeds.push(seed);
        if seeds.len() as u64 <= setting("WAVELIFT_SHRINK", 1) {
            let case = if kind == failure.kind { shrink::shrink(case, kind) } else { case };
            println!("{}", keep(case, "random", seed));
        }
    }
    assert!(failures.is_empty(), "the seeds that fail, by kind: {failures:?}");
    if !too_long.is_empty() {
        // Unlike `eprintln!`, this shows when the test passes.
        writeln!(std::io::stderr(), "compiled, but too long to run: the seeds {too_long:?}").unwrap();
    }
    assert!(too_long.len() as u64 <= count.div_ceil(10_000), "too many seeds run past the step limit");
}

#[test]
fn source_lines_change_no_code() {
    for case in (0..setting("WAVELIFT_PROGRAMS", 40)).map(case_of) {
        let text = case.module.to_string();
        let [plain, with_lines] = [false, true].map(|debug_info| {
            let (target, budget) = (Some(case.target), case.budget);
            let options = Options { target, budget, debug_info, self_check: false, ..Options::default() };
            Compiler::with_options(options).compile_source(&text, Language::Wir).unwrap()
        });
        assert!(plain.assembly() == with_lines.assembly() && plain.bytes.len() < with_lines.bytes.len(), "{case}");
    }
}

#[test]
fn any_optional_pass_can_be_skipped() {
    let optional: Vec<Pass> = Pass::ALL.iter().copied().filter(|pass| pass.is_optional()).collect();
    let targets = ["gfx803", "gfx1100", "gfx90a", "gfx942"].map(|name| wavelift::Target::parse(name).unwrap());
    for skipped in optional.chunks(1).chain([&optional[..]]) {
        // Until skipping has changed the code of two programs, which also shows that the option has an effect.
        let written = [include_str!("regressions/strided_loop.wir"), include_str!("regressions/masked_row.wir")]
            .into_iter()
            .flat_map(|text| targets.map(|target| Case { target, ..Case::parse(text) }));
        let generated = (0..200).map(|seed| generate(seed, targets[seed as usize % 2]));
        let changed = written.chain(generated).filter_map(|mut case| {
            case.module.unoptimised = true;
            let compiled = case.compile_without(skipped).unwrap_or_else(|it| panic!("{skipped:?}: {it:?}\n{case}"));
            let differs = compiled.bytes != case.compile().unwrap().bytes;
            if differs {
                case.check_compiled(&compiled, case.arguments())
                    .unwrap_or_else(|it| panic!("{skipped:?}: {it:?}\n{case}"));
            }
            differs.then_some(())
        });
        assert_eq!(changed.take(2).count(), 2, "{skipped:?}");
    }
    let refusal = case_of(0).compile_without(&[Pass::Waits]).unwrap_err();
    assert!(refusal.error == Some(ErrorKind::Invalid) && refusal.details.contains("`waits` cannot be skipped"));
}

/// Each file runs as its first line says.
#[test]
fn regressions() {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/random/regressions");
    let directory = env::var_os("WAVELIFT_CASES").map_or(own, Into::into);
    let mut failures = Vec::new();
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        let case = Case::parse(&fs::read_to_string(&path).unwrap());
        failures.extend(case.check().err().map(|failure| format!("{}: {}", path.display(), failure.details)));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn programs_are_well_defined_and_survive_printing() {
    for case in (0..40).map(case_of) {
        let text = case.to_string();
        let module = parse(&text).unwrap();
        assert_eq!(verify(&module), Ok(()), "{text}");
        let reread = Case { module, ..case.clone() };
        assert_eq!(reread.to_string(), text);
        assert!(case.is_well_defined(), "{text}");
        assert!(reread.interpret(case.arguments(), 0) == case.interpret(case.arguments(), 0), "{text}");
    }
}

/// Whatever the verifier accepts, the passes must compile or refuse.
#[test]
fn damaged_programs_never_panic() {
    let (first, mut faults) = (setting("WAVELIFT_FIRST_SEED", 0), BTreeMap::new());
    for seed in first..first + setting("WAVELIFT_PROGRAMS", 40) {
        let (mut case, mut rng) = (case_of(seed), fastrand::Rng::with_seed(seed));
        // Damage that still verifies is kept, so it adds up.
        for _ in 0..100 {
            let mut module = case.module.clone();
            damage::damage(&mut module, &mut rng);
            if verify(&module).is_ok() {
                case.module = module;
            }
        }
        if let Some(failure) = case.compile().err().filter(|failure| failure.is_own_fault()) {
            faults
                .entry(failure.kind.clone())
                .or_insert_with(|| keep(shrink::shrink(case, &failure.kind), "damaged", seed));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn the_reduction_example_agrees_with_the_interpreter() {
    let module = parse(include_str!("../../examples/sum.wir")).unwrap();
    for target in targets() {
        Case { module: module.clone(), target, budget: Default::default(), grid: 256, group: 128, seed: 1 }
            .check()
            .unwrap();
    }
}

/// Lanes wait for more blocks at once than there are masks.
#[test]
fn crowded_control_flow_agrees_with_the_interpreter() {
    let crowded = ["fallthrough", "interpreter", "loop_exits", "else_ifs"];
    let data: Vec<u8> = (1..=100u32).flat_map(|lane| (lane * 37 % 251).to_le_bytes()).collect();
    for (name, shape, _) in crate::shapes::SHAPES.into_iter().filter(|shape| crowded.contains(&shape.0)) {
        let module = parse(&shape(if name == "interpreter" { 300 } else { 70 })).unwrap();
        for target in targets() {
            let case =
                Case { module: module.clone(), target, budget: Default::default(), grid: 100, group: 100, seed: 1 };
            case.check_with(vec![Argument::Buffer(data.clone())])
                .unwrap_or_else(|it| panic!("{name}, {target}: {it:?}"));
        }
    }
}
