//! Calls that are not inlined. Most tests run the kernels of `bitcode/calls.ll`.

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

#[test]
fn the_functions_of_a_shader_can_stay_calls() {
    let source = "
        @group(0) @binding(0) var<storage, read_write> v: array<u32, 70>;
        var<private> total: u32;
        var<workgroup> cells: array<u32, 70>;
        fn add(p: ptr<function, vec2u>, x: u32) { (*p).y += x; total += 1; }
        fn mirror(id: u32, x: u32) -> u32 { cells[id] = x; workgroupBarrier(); return cells[69 - id]; }
        fn put(id: u32, x: u32) { v[id] = x + total; }
        @compute @workgroup_size(70) fn main(@builtin(local_invocation_index) id: u32) {
            var pair = vec2u();
            for (var i = 0u; i < id % 3; i++) { add(&pair, id); }
            put(id, mirror(id, pair.y));
        }";
    for target in ["gfx600", "gfx803", "gfx942", "gfx1201"] {
        let mut compiler = Compiler::new(Target::parse(target).unwrap());
        (compiler.options.self_check, compiler.options.skip) = (true, vec![Pass::Inline]);
        let (compiled, mut args) = (compiler.compile_source(source, Language::Wgsl).expect(target), [output()]);
        assert!(compiled.assembly().unwrap().contains("s_swappc_b64"), "{target}");
        launch("").run(&compiled.bytes, &mut args).expect(target);
        let expected: Vec<u32> = (0..ITEMS).map(|id| (69 - id) * ((69 - id) % 3) + id % 3).collect();
        assert_eq!(args[0].to_vec::<u32>(), expected, "{target}");
    }
}

#[test]
fn a_function_that_never_returns_is_not_copied_to_every_call() {
    let stores = "store volatile i32 1, ptr addrspace(1) %p\n".repeat(300);
    let kernel = |n| {
        format!(
            "define amdgpu_kernel void @k{n}(ptr addrspace(1) %p) {{ call void @fail(ptr addrspace(1) %p) ret void }}\n"
        )
    };
    let kernels: String = (0..4).map(kernel).collect();
    let source = format!("define void @fail(ptr addrspace(1) %p) {{ {stores} unreachable }}\n{kernels}");
    let compiled = Compiler::new(Target::parse("gfx1100").unwrap()).compile_source(source, Language::Llvm).unwrap();
    assert_eq!(compiled.assembly().unwrap().matches("global_store_b32").count(), 300);
}

#[test]
fn a_rounding_mode_passes_into_a_callee_and_out_of_it() {
    let source = "
        define void @round_up() noinline { call void @llvm.set.rounding(i32 2) ret void }
        define float @add(float %x) noinline { %y = fadd float %x, 1.0 ret float %y }
        define amdgpu_kernel void @k(ptr addrspace(1) %out, float %x) {
            %before = fadd float %x, 1.0
            call void @round_up()
            %after = fadd float %x, 1.0
            %inside = call float @add(float %x)
            %a = insertelement <3 x float> poison, float %before, i32 0
            %b = insertelement <3 x float> %a, float %after, i32 1
            %c = insertelement <3 x float> %b, float %inside, i32 2
            store <3 x float> %c, ptr addrspace(1) %out
            ret void
        }";
    for target in ["gfx803", "gfx1100"] {
        let compiled = Compiler::new(Target::parse(target).unwrap()).compile_source(source, Language::Llvm).unwrap();
        let mut args = [Arg::buffer(&[0f32; 3]), Arg::Value(1e-10f32.to_le_bytes().to_vec())];
        Launch::new("", &[1], &[1]).run(&compiled.bytes, &mut args).unwrap();
        assert_eq!(args[0].to_vec::<f32>(), [1.0, 1f32.next_up(), 1f32.next_up()], "{target}");
    }
}
