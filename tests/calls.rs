//! Calls that are not inlined, in the kernels of `bitcode/calls.ll`.

use wavelift::emu::{Arg, Launch};
use wavelift::{Compiled, Compiler, Language, Pass, Target};

const ITEMS: u32 = 70;

fn compile(target: &str, skip: &[Pass]) -> Compiled {
    let mut compiler = Compiler::new(Target::parse(target).unwrap());
    (compiler.options.self_check, compiler.options.skip) = (true, skip.to_vec());
    compiler.compile_source(include_str!("bitcode/calls.ll"), Language::Llvm).expect(target)
}

fn launch(kernel: &str) -> Launch {
    Launch::new(kernel, &[ITEMS], &[ITEMS])
}

fn output() -> Arg {
    Arg::buffer(&[0u32; ITEMS as usize])
}

#[test]
fn every_kind_of_call_gives_its_result() {
    let expected = |target, kernel, id: u32| match kernel {
        "recursion" => id * (id + 1) / 2,
        "divergent" => id * [2, id][id as usize % 2],
        "exchange" => ITEMS - 1 - id,
        "many_arguments" => id + 7,
        "growing" => id + 3,
        "variadic" => id + 6,
        // gfx6 inlines what handles flat pointers, and a kernel has no return address.
        _ => u32::from(target != "gfx600"),
    };
    for target in ["gfx600", "gfx700", "gfx803", "gfx900", "gfx90a", "gfx942", "gfx1010", "gfx1100", "gfx1201"] {
        for skip in [&[][..], &[Pass::Inline]] {
            let compiled = compile(target, skip);
            for kernel in
                ["recursion", "divergent", "exchange", "many_arguments", "growing", "variadic", "return_address"]
            {
                let (mut args, context) = ([output()], format!("{kernel} on {target} without {skip:?}"));
                let report = launch(kernel).run(&compiled.bytes, &mut args).expect(&context);
                assert!(report.warnings.is_empty(), "{context}: {}", report.warnings[0]);
                let expected: Vec<u32> = (0..ITEMS).map(|id| expected(target, kernel, id)).collect();
                assert_eq!(args[0].to_vec::<u32>(), expected, "{context}");
            }
        }
    }
}

#[test]
fn one_kernel_calls_what_another_has_stored() {
    for target in ["gfx803", "gfx1100"] {
        let (compiled, mut args) = (compile(target, &[]), [output(), Arg::buffer(&[0u64])]);
        for kernel in ["construct", "virtual"] {
            launch(kernel).run(&compiled.bytes, &mut args).unwrap();
        }
        assert_eq!(args[0].to_vec::<u32>(), (0..ITEMS).map(|id| id * id).collect::<Vec<_>>());
    }
}

#[test]
fn only_a_stack_of_unknown_depth_can_overflow() {
    for target in ["gfx803", "gfx1100"] {
        let compiled = compile(target, &[]);
        let run = |kernel| {
            let mut launch = launch(kernel);
            launch.stack = 64;
            launch.run(&compiled.bytes, &mut [output()])
        };
        for kernel in ["recursion", "growing"] {
            let error = run(kernel).unwrap_err().to_string();
            assert!(error.contains("stack overflow"), "{error}");
        }
        run("many_arguments").unwrap();
    }
}
