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
        let mut launch = launch("recursion");
        launch.stack = u32::MAX;
        let error = launch.run(&compiled.bytes, &mut [output()]).unwrap_err().to_string();
        assert!(error.contains("asks for 4294967295 bytes of stack"), "{error}");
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

/// What the kernel `k` stores, on one work-item.
fn result_of(source: &str, target: &str) -> u32 {
    let compiled = Compiler::new(Target::parse(target).unwrap()).compile_source(source, Language::Llvm).expect(target);
    let mut args = [Arg::buffer(&[0u32])];
    Launch::new("k", &[1], &[1]).run(&compiled.bytes, &mut args).expect(target);
    args[0].to_vec()[0]
}

#[test]
fn the_address_of_a_function_can_be_copied_from_constant_data_as_a_number() {
    let source = "
        @entry = internal addrspace(4) constant {ptr, i64} {ptr @twice, i64 5}
        define i32 @twice(i32 %x) { %y = add i32 %x, %x ret i32 %y }
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {
            %copy = alloca i64, addrspace(5)
            %bits = load i64, ptr addrspace(4) @entry
            store i64 %bits, ptr addrspace(5) %copy
            %f = load ptr, ptr addrspace(5) %copy
            %x = call i32 %f(i32 21)
            store i32 %x, ptr addrspace(1) %out
            ret void
        }";
    assert_eq!(result_of(source, "gfx1100"), 42);
}

#[test]
fn a_far_branch_keeps_the_registers_of_the_convention() {
    // The function names no SGPR but those of its return address.
    let step = |n| format!("%v{} = call i32 @llvm.fshl.i32(i32 %v{n}, i32 %x, i32 7)\n", n + 1);
    let steps: String = (0..17_000).map(step).collect();
    let source = format!(
        "define i32 @far(i32 %x, i32 %v0) noinline {{
            %is_zero = icmp eq i32 %x, 0
            %lanes = call i32 @llvm.amdgcn.ballot.i32(i1 %is_zero)
            %any = icmp ne i32 %lanes, 0
            br i1 %any, label %long, label %short
        long:
            {steps}
            ret i32 %v17000
        short:
            ret i32 %x
        }}
        define i32 @through_the_frame(i32 %x) noinline {{
            %slot = alloca i32, addrspace(5)
            store volatile i32 %x, ptr addrspace(5) %slot
            %y = load volatile i32, ptr addrspace(5) %slot
            ret i32 %y
        }}
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
            %x = call i32 @far(i32 42, i32 1)
            %y = call i32 @through_the_frame(i32 %x)
            store i32 %y, ptr addrspace(1) %out
            ret void
        }}"
    );
    assert_eq!(result_of(&source, "gfx1100"), 42);
}

#[test]
fn a_kernel_has_the_lds_of_the_functions_that_it_reaches_and_no_other() {
    let function = |n| {
        format!(
            "@l{n} = addrspace(3) global i32 poison
            define void @f{n}() noinline {{ store i32 1, ptr addrspace(3) @l{n} call void @f{}() ret void }}\n",
            n + 1
        )
    };
    let functions: String = (0..100).map(function).collect();
    let source = format!(
        "{functions} define void @f100() noinline {{ ret void }}
        define amdgpu_kernel void @all() {{ call void @f0() ret void }}
        define amdgpu_kernel void @none() {{ call void @f100() ret void }}"
    );
    let compiled = Compiler::new(Target::parse("gfx1100").unwrap()).compile_source(source, Language::Llvm).unwrap();
    assert_eq!(compiled.kernels.iter().map(|kernel| kernel.lds_size).collect::<Vec<_>>(), [400, 0]);
}

#[test]
fn a_large_function_whose_address_is_taken_is_not_copied() {
    let stores = "store volatile i32 1, ptr addrspace(1) %p\n".repeat(300);
    let source = format!(
        "@handler = addrspace(1) global ptr @fail
        define void @fail(ptr addrspace(1) %p) {{ {stores} unreachable }}
        define amdgpu_kernel void @k(ptr addrspace(1) %p) {{ call void @fail(ptr addrspace(1) %p) ret void }}"
    );
    let compiled = Compiler::new(Target::parse("gfx1100").unwrap()).compile_source(source, Language::Llvm).unwrap();
    assert_eq!(compiled.assembly().unwrap().matches("global_store_b32").count(), 300);
}
