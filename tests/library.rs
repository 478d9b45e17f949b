//! What a program that embeds the compiler relies on.

use wavelift::{Budget, Compiler, Language, Location, Target};

use crate::shapes;

const GEMM: &str = include_str!("../benches/compile/inputs/gemm_tiled.ll");

fn compiler() -> Compiler {
    Compiler::new(Target::parse("gfx803").unwrap())
}

#[test]
fn eight_threads_give_the_same_bytes_as_one() {
    let expected = compiler().compile_source(GEMM, Language::Llvm).unwrap().bytes;
    std::thread::scope(|scope| {
        for mut compiler in std::iter::repeat_with(compiler).take(8) {
            let expected = &expected;
            scope.spawn(move || assert_eq!(&compiler.compile_source(GEMM, Language::Llvm).unwrap().bytes, expected));
        }
    });
}

#[test]
fn neither_jobs_nor_earlier_work_change_the_bytes() {
    let mut used = compiler();
    used.options.jobs = 4;
    for (name, shape, _) in shapes::SHAPES {
        let source = shape(40);
        used.compile_source(&source[..source.len() / 2], Language::Wir).ok();
        let [fresh, reused] = [&mut compiler(), &mut used].map(|it| it.compile_source(&source, Language::Wir).unwrap());
        assert_eq!(fresh.bytes, reused.bytes, "{name}");
    }
}

#[test]
fn long_texts_give_the_same_on_any_number_of_threads() {
    let llvm = |n: usize, extra: &str| {
        format!(
            "define amdgpu_kernel void @k{n}(ptr addrspace(1) %p) #0 {{\n  %x = call i32 @f{}(i32 {n})\n  {extra}
              store i32 %x, ptr addrspace(1) %p\n  ret void\n}}\n;{:2000}\n",
            n % 2,
            ""
        )
    };
    let llvm_end = "define i32 @f0(i32 %x) { ret i32 %x }\ndefine i32 @f1(i32 %x) { ret i32 7 }
        @a = addrspace(1) global i32 1\n@b = addrspace(1) global i32 2
        attributes #0 = { \"denormal-fp-math\"=\"preserve-sign\" }";
    let wir = |n: usize, extra: &str| {
        format!("kernel @k{n}(%p: ptr.global) {{\n{extra}\nstore %p, i32 {n}\nreturn\n}}\n;{:2000}\n", "")
    };
    let llvm_extras = [
        ["", ""],
        ["call void @k9(ptr addrspace(1) %p)", "call void @k0(ptr addrspace(1) %p)"],
        ["store i32 0, ptr addrspace(1) @b", "store i32 0, ptr addrspace(1) @a"],
        ["", "%y = load { i32\n}, ptr addrspace(1) %p"],
        ["", "call void asm \"s_nop 0\", \"\"()"],
        ["%y = add i32 %x, %z", "frob"],
        [
            "ret void\n}\ndefine amdgpu_kernel void @w(ptr addrspace(1) %p, i32 %x) \"target-features\"=\"+wavefrontsize32\" {",
            "",
        ],
        ["%y = fadd i32 %x, %x", "%y = zext i32 %x to i8"],
    ];
    let wir_extras = [
        ["", ""],
        ["call @k9(%p)", ""],
        ["", "return }\nfunction @f(%p: ptr.global) {"],
        ["jump nowhere", "frob"],
        [
            "return\n}\nkernel @a(%p: ptr.global) [name \"z\"] {",
            "return\n}\nkernel @c() {\nreturn\n}\nkernel @b(%p: ptr.global) [name \"z\"] {",
        ],
    ];
    let text = |kernel: &dyn Fn(usize, &str) -> String, [first, second]: [&str; 2]| -> String {
        (0..52).map(|n| kernel(n, [first, second].get(n.wrapping_sub(3)).unwrap_or(&""))).collect()
    };
    let sources = llvm_extras.map(|extras| (text(&llvm, extras) + llvm_end, Language::Llvm));
    let mut accepted = 0;
    for (source, language) in sources.into_iter().chain(wir_extras.map(|extras| (text(&wir, extras), Language::Wir))) {
        let [one, two, three] = [1, 2, 3].map(|jobs| {
            let mut compiler = compiler();
            compiler.options.jobs = jobs;
            compiler.compile_source(&source, language).map(|compiled| compiled.bytes)
        });
        assert!(one == two && one == three, "{:?} {:?} {:?}", one.err(), two.err(), three.err());
        accepted += usize::from(one.is_ok());
    }
    assert_eq!(accepted, 8);
}

#[test]
fn large_inputs_fit_a_small_stack_and_take_linear_memory() {
    let measure = || {
        for (name, shape, sizes) in shapes::SHAPES {
            let [small, large] = sizes.map(|size| {
                let (source, mut compiler) = (shape(size), compiler());
                compiler.options.self_check = false;
                allocation_counter::measure(|| drop(compiler.compile_source(&source, Language::Wir).unwrap())).bytes_max
            });
            assert!(large <= 15 * small, "{name} takes {small} bytes, and {large} at ten times the size");
        }
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(measure).unwrap().join().unwrap();
}

#[test]
fn a_warm_compiler_hardly_allocates() {
    let wir = compiler().read(GEMM, Language::Llvm).unwrap().to_string();
    let spirv = include_bytes!("../frontends/tests/shaders/matmul16.spv");
    // What is left is mostly the result. Lower a bound when its count falls.
    let cases =
        [(GEMM.as_bytes(), Language::Llvm, 14), (wir.as_bytes(), Language::Wir, 40), (spirv, Language::Spirv, 14)];
    for (source, language, most) in cases {
        for target in ["gfx803", "gfx1100"] {
            let mut compiler = Compiler::new(Target::parse(target).unwrap());
            compiler.options.self_check = false;
            let mut compile = || compiler.compile_source(source, language).unwrap();
            // The module and the result each own a copy of an argument's name.
            let names = compile().kernels[0].arguments.iter().filter(|argument| !argument.name.is_empty()).count();
            let [_, warm] = [(); 2].map(|()| allocation_counter::measure(|| drop(compile())).count_total);
            let others = warm - 2 * names as u64;
            assert!(others <= most, "{others} allocations beside {names} names for {language:?} on {target}");
        }
    }
}

#[test]
fn an_error_has_its_line_and_column() {
    let error = compiler().compile_source("kernel @k() {\n    %x: i32 = frobnicate 1\n}", Language::Wir).unwrap_err();
    assert_eq!(error.location(), Some(Location { line: 2, column: 15 }));
}

#[test]
fn files_as_people_save_them_give_the_same_code() {
    let wir = compiler().read(GEMM, Language::Llvm).unwrap().to_string();
    let wgsl = include_str!("../frontends/tests/shaders/matmul16.wgsl");
    for (clean, language) in [(GEMM, Language::Llvm), (&wir, Language::Wir), (wgsl, Language::Wgsl)] {
        let saved = format!("\u{feff}{}", clean.trim_end().replace("  ", "\t").replace('\n', "\r\n"));
        let [clean, saved] = [clean, &saved].map(|source| compiler().compile_source(source, language).unwrap().bytes);
        assert_eq!(clean, saved, "{language:?}");
    }
}

#[test]
fn spills_are_counted() {
    let spills = |budget| {
        let mut compiler = compiler();
        compiler.options.budget = budget;
        let kernel = &compiler.compile_source(GEMM, Language::Llvm).unwrap().kernels[0];
        (kernel.sgpr_spills, kernel.vgpr_spills, kernel.scratch_size)
    };
    assert_eq!(spills(Budget::default()), (0, 0, 0));
    let (sgprs, vgprs, scratch) = spills(Budget { sgprs: 16, vgprs: 8 });
    assert!(sgprs > 0 && scratch > 0 && 4 * vgprs + 15 >= scratch, "{sgprs} {vgprs} {scratch}");
}

/// Two kernels fail in one callee, one in its own text, and one only after it is read.
const MIXED: &str = "
@lds = addrspace(3) global [100000 x i8] undef
define amdgpu_kernel void @first() { call void @middle() ret void }
define void @middle() { call void @missing() ret void }
define amdgpu_kernel void @good() { ret void }
define amdgpu_kernel void @garbled() { %1 = add i32 %9, 1 nonsense }
define amdgpu_kernel void @second() { call void @middle() ret void }
define amdgpu_kernel void @large() { store volatile i8 0, ptr addrspace(3) @lds ret void }
define amdgpu_kernel void @\"also\\20good\"() { ret void }";

#[test]
fn one_run_reports_every_kernel_that_fails() {
    let error = compiler().compile_source(MIXED, Language::Llvm).unwrap_err();
    let failed: Vec<_> = error.all().map(|it| (it.kernel().unwrap(), it.location().unwrap().line)).collect();
    assert_eq!(failed, [("first", 4), ("garbled", 6), ("second", 4), ("large", 8)]);
    assert_eq!(error.to_string().lines().count(), 4);
}

#[test]
fn only_the_named_kernels_matter() {
    let compile = |source: &str, language, names: &[&str]| {
        let mut compiler = compiler();
        compiler.options.kernels = names.iter().map(|&name| name.into()).collect();
        let kernels = compiler.compile_source(source, language)?.kernels;
        Ok::<Vec<_>, wavelift::Error>(kernels.into_iter().map(|kernel| kernel.name).collect())
    };
    assert_eq!(compile(MIXED, Language::Llvm, &["also good", "good", "good"]).unwrap(), ["good", "also good"]);
    let error = compile(MIXED, Language::Llvm, &["good", "middle"]).unwrap_err();
    assert_eq!(error.message(), "there is no kernel called `middle`");
    let two = "define amdgpu_kernel void @a() { ret void } define amdgpu_kernel void @b() { ret void }";
    let two = compiler().read(two, Language::Llvm).unwrap().to_string();
    assert_eq!(compile(&two, Language::Wir, &["b"]).unwrap(), ["b"]);
}

/// As in the device libraries, when nothing has optimised them for the target.
#[test]
fn a_constant_hides_code_for_other_targets() {
    let source = "
@version = internal addrspace(4) constant i32 8003
define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %x) {
  %version = load i32, ptr addrspace(4) @version
  %is_old = icmp ult i32 %version, 10000
  br i1 %is_old, label %end, label %new
new:
  %y = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %x, i32 336, i32 15, i32 15, i1 true)
  store i32 %y, ptr addrspace(1) %p
  br label %end
end:
  ret void
}";
    compiler().compile_source(source, Language::Llvm).unwrap();
    for changed in [source.replace("8003", "11000"), source.replace(") constant", ") externally_initialized constant")]
    {
        assert!(compiler().compile_source(changed, Language::Llvm).unwrap_err().message().contains("DPP"));
    }
}
