//! Each file of `files/` shows what a pass makes of a kernel, and random kernels check that results do not change.
//!
//! A file starts with `; pass: NAME`. Below a line `; becomes` is the expected text, which `BLESS=1 cargo test` rewrites.

mod naive;

use std::fmt::Write;
use std::path::Path;

use cranelift_entity::SecondaryMap;

use super::*;
use wavelift_ir::cfg::Cfg;
use wavelift_ir::interpret::{Argument, Dispatch};
use wavelift_ir::{Block, Body, Error, Exit, Func, Labels, Module, Value, Verifier, parse, verify};

const SEPARATOR: &str = "; becomes\n";

fn read(text: &str) -> (Module, Func) {
    let checked = parse(text).and_then(|module| verify(&module).map(|()| module));
    let module = checked.unwrap_or_else(|error| panic!("{error} at {:.60}", &text[error.position.0 as usize..]));
    // Without a kernel, the last function.
    let kernel = module.functions.keys().find(|&func| module.functions[func].kernel.is_some());
    let func = kernel.or(module.functions.keys().next_back()).unwrap();
    (module, func)
}

fn apply(pass: &str, module: &Module, func: Func) -> Result<Body, Error> {
    let (mut optimizer, mut body) = (Optimizer::default(), Body::default());
    let mut unit = Unit::new(&mut optimizer, module, func, &mut body);
    unit.copy();
    if matches!(pass, "rotate" | "unroll" | "forward" | "masked-accesses" | "hoist" | "strength-reduce" | "pair-floats")
    {
        unit.simplify_cfg();
    }
    match pass {
        "inline" => {
            let mut graph = crate::CallGraph::default();
            graph.compute(module, &[func], crate::Policy { inlines: true, has_flat_addressing: true })?;
            unit.inline(&graph)?;
        }
        "promote" => _ = unit.promote(),
        "address-spaces" => unit.infer_address_spaces(),
        "constants" => _ = unit.propagate_constants(),
        "rotate" => _ = unit.rotate(),
        "fold" => unit.fold(),
        "unroll" => _ = unit.unroll(&mut UnrollBudget::new(unit.body)),
        "forward" => unit.forward_loads(),
        "expand-arrays" => _ = unit.expand_arrays(),
        "masked-accesses" => _ = unit.group_masked_accesses(),
        "hoist" => unit.hoist(),
        "pair-floats" => _ = unit.pair_floats(),
        "strength-reduce" => _ = unit.reduce_strength(&mut SecondaryMap::new()),
        _ => assert_eq!(pass, "simplify-cfg"),
    }
    let verify = |body: &Body, when| {
        let verdict = Verifier::default().body(module, body, &module.functions[func].results);
        verdict.unwrap_or_else(|error| panic!("{when} {pass}: {error}\n{body}"));
    };
    verify(unit.body, "after");
    unit.simplify_cfg();
    verify(unit.body, "simplifying after");
    check_canonical(&body, &optimizer);
    optimizer.cfg_simplifier.renumber_blocks(&mut body);
    Ok(body)
}

/// What `CfgSimplifier` promises.
fn check_canonical(body: &Body, optimizer: &Optimizer) {
    let mut cfg = Cfg::default();
    cfg.compute(body);
    assert!(cfg.is_reducible() && cfg.order() == optimizer.cfg().order(), "{body}");
    let mut uses = SecondaryMap::<Value, u32>::new();
    for &block in cfg.order() {
        let args = body.insts(block).iter().flat_map(|&value| body.args(value)).chain(body.exit_args(block));
        args.chain(body[block].edges.iter().flat_map(|edge| body.list(edge.args))).for_each(|&arg| uses[arg] += 1);
        let is_in_shape = match (body[block].exit, &body[block].edges[..]) {
            (Exit::Branch(_), [yes, no]) => yes.target != no.target,
            (Exit::Return(_), []) => cfg.order().last() == Some(&block),
            (exit, _) => matches!(exit, Exit::Jump),
        };
        assert!(is_in_shape && (cfg.preds(block).len() != 1 || body.params(block).is_empty()), "{block} of {body}");
    }
    for &block in cfg.order() {
        let params = if block == Block::ENTRY { &[] } else { body.params(block) };
        for &value in params.iter().chain(body.insts(block)) {
            assert_eq!(
                (optimizer.uses()[value], body[value].block),
                (uses[value], block.into()),
                "{value} of {body:#}"
            );
            assert!(uses[value] > 0 || body[value].op.has_effect(), "{value} of {body:#}");
        }
    }
    for id in cfg.loops() {
        let &[preheader, latch] = cfg.preds(cfg[id].header) else { panic!("{id} of {body}") };
        assert!(matches!(body[preheader].exit, Exit::Jump) && cfg.loop_blocks(id).last() == Some(&latch), "{body}");
        assert_eq!(cfg.loop_of(latch), Some(id));
    }
}

#[test]
fn files() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/tests/files");
    let paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let text = std::fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
        let (input, expected) = text.split_once(SEPARATOR).unwrap_or((&text, ""));
        let pass = input.lines().next().and_then(|line| line.strip_prefix("; pass: ")).unwrap();
        let (module, func) = read(input);
        let actual = match apply(pass, &module, func) {
            Ok(body) => Labels::new(&module).display_body(func, &body).to_string(),
            Err(error) => format!("line {}: {error}\n", input[..error.position.0 as usize].lines().count()),
        };
        if std::env::var_os("BLESS").is_some() {
            std::fs::write(&path, format!("{input}{SEPARATOR}{actual}")).unwrap();
        } else {
            assert!(actual == expected, "{} now becomes:\n{actual}", path.display());
        }
    }
}

#[test]
fn no_pass_changes_the_results_of_random_kernels() {
    let count = std::env::var("KERNELS").map_or(150, |count| count.parse().unwrap());
    for seed in 0..count {
        let (mut module, func) = read(&naive::kernel(seed));
        let run = |module: &Module| {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut args =
                [(); 2].map(|()| Argument::Buffer((0..naive::ITEMS * naive::BYTES).map(|_| random.u8(..)).collect()));
            Dispatch::new(naive::ITEMS, naive::ITEMS).run(module, func, &mut args).map(|()| args)
        };
        let expected = run(&module).unwrap();
        let first = ["inline", "promote", "address-spaces"];
        let with_folding = ["constants", "rotate", "fold", "unroll", "constants", "fold", "expand-arrays", "promote"];
        let middle = if seed % 2 == 0 { &["rotate", "unroll"][..] } else { &with_folding };
        for &pass in
            first.iter().chain(middle).chain(&["forward", "masked-accesses", "hoist", "strength-reduce", "pair-floats"])
        {
            let body = apply(pass, &module, func).unwrap();
            let before = std::mem::replace(&mut module.functions[func].body, body);
            assert!(run(&module).as_ref() == Ok(&expected), "seed {seed}: {pass} breaks\n{before}");
        }
    }
}

#[test]
fn rounds_that_the_unrolling_factor_leaves_over_run_first() {
    for trips in [257u32, 263, 271] {
        let (mut module, func) = read(&format!(
            "kernel @k(%p: ptr.global) {{
                jump loop(0)
            loop(%i: i32):
                %sum: i32 = load %p
                %next: i32 = add %i, 1
                %more_sum: i32 = add %sum, %next
                store %p, %more_sum
                %more: i1 = icmp.ult %next, {trips}
                branch %more, loop(%next), done
            done:
                return
            }}"
        ));
        let body = apply("unroll", &module, func).unwrap();
        let loads = Labels::new(&module).display_body(func, &body).to_string().matches("= load").count();
        assert_eq!(loads as u32, 16 + trips % 16);
        module.functions[func].body = body;
        let mut args = [Argument::Buffer(vec![0; 4])];
        Dispatch::new(1, 1).run(&module, func, &mut args).unwrap();
        assert!(args == [Argument::Buffer((1..=trips).sum::<u32>().to_le_bytes().into())], "{trips}");
    }
}

/// A kernel above `depth` functions, each of which calls the next `calls` times.
fn call_chain(depth: u32, calls: usize) -> (Module, Func) {
    let mut text = "kernel @k() {\n call @f0()\n return\n}\n".to_owned();
    for level in 0..depth {
        writeln!(text, "function @f{level}() {{\n{} return\n}}", format!(" call @f{}()\n", level + 1).repeat(calls))
            .unwrap();
    }
    read(&format!("{text}function @f{depth}() {{\n barrier\n return\n}}"))
}

#[test]
fn inlining_goes_deep_and_stops_before_it_explodes() {
    let (module, func) = call_chain(20_000, 1);
    assert_eq!(apply("inline", &module, func).unwrap().insts(Block::ENTRY).len(), 1);
    let (module, func) = call_chain(100, 2);
    let body = apply("inline", &module, func).unwrap();
    assert!(body.insts.len() < 200_000 && body.insts.values().any(|inst| matches!(inst.op, wavelift_ir::Op::Call(_))));
}
