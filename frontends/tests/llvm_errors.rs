//! Bad and unsupported LLVM IR.

use wavelift_frontends::llvm::Reader;
use wavelift_ir::ErrorKind::{self, Invalid, Limit, Unsupported};
use wavelift_ir::Module;

/// `¦` marks where the error must point.
#[track_caller]
fn refused(kind: ErrorKind, marked: &str, message: &str) {
    let error = Reader::default().read_all(&marked.replace('¦', ""), &mut Module::default()).expect_err(marked);
    assert!(error.message.contains(message), "{marked:.200}: {error}");
    assert_eq!(error.kind, kind, "{marked:.200}: {error}");
    assert_eq!(marked.find('¦').unwrap_or(error.position.0 as usize), error.position.0 as usize, "{marked}: {error}");
}

#[track_caller]
fn refused_in_function(kind: ErrorKind, marked: &str, message: &str) {
    refused(kind, &format!("define void @f(i32 %a, ptr %p) {{\nentry:\n  {marked}\n  ret void\n}}"), message);
}

#[test]
fn malformed_functions() {
    refused_in_function(Invalid, "%b = ¦frobnicate i32 %a", "is unknown");
    refused_in_function(Invalid, "%b = add i32 %a, ¦%c", "`%c` is never defined");
    refused_in_function(Invalid, "br label ¦%9\nnext:", "`%9` is never defined");
    refused_in_function(Invalid, "¦%a = add i32 1, 1", "`%a` is defined twice");
    refused_in_function(Invalid, "%b = add i64 ¦%a, 1", "has type i32, not i64");
    refused_in_function(Invalid, "%b = add i32 %c, 1\n¦%c = add i64 1, 1", "another type than an earlier use");
    refused_in_function(Invalid, "%b = add i32 %a ¦1", "expected `,`, found `1`");
    refused_in_function(Invalid, "%b = add i32 %a, ¦1.5", "expected an integer");
    refused_in_function(Invalid, "%b = fadd float ¦0x3FB999999999999A, 1.0", "is not a value of type float");
    refused_in_function(Invalid, "%b = add <2 x i32> ¦<i32 1>, zeroinitializer", "1 lanes, not 2");
    refused_in_function(Invalid, "¦%b = store i32 %a, ptr %p", "gives no value");
    refused_in_function(Invalid, "store i32 %a, ptr %p, align ¦3", "power of two");
    refused_in_function(Invalid, "%b = getelementptr {i32}, ptr %p, i32 0, i32 ¦1", "not the number of a member");
    refused_in_function(Invalid, "%b = add i32 1, 1\n¦next:", "no terminator");
    refused_in_function(Invalid, "¦%b = call i32 @llvm.umin.i32(i32 %a)", "takes 2 arguments, not 1");
    refused_in_function(Invalid, "¦br label %b\nb: %c = phi i32 [1, %b]", "no value for it");
    refused_in_function(Invalid, "br label %b\nb: %c = phi i32 [1, %entry], [¦2, %entry]", "two different values");
    refused_in_function(Invalid, "br label %b\nb: %c = phi i32 [1, %entry], [¦2, %b]", "does not branch to the phi");
}

#[test]
fn unsupported_things_are_named() {
    refused_in_function(Unsupported, "%b = load ¦fp128, ptr %p", "`fp128`");
    refused_in_function(Unsupported, "%b = load i32, ptr ¦addrspace(2) null", "address space 2");
    refused_in_function(Unsupported, "¦%b = call float @llvm.tan.f32(float 1.0)", "`llvm.tan.f32`");
    refused_in_function(
        Unsupported,
        "¦call void @llvm.write_register.i32(metadata !0, i32 0)",
        "`llvm.write_register.i32`",
    );
    refused_in_function(
        Unsupported,
        "¦call float @llvm.amdgcn.raw.ptr.buffer.load.format.f32(ptr addrspace(8) null, i32 0, i32 0, i32 0)",
        "buffer.load.format.f32`",
    );
    refused_in_function(Unsupported, "call void @¦puts()", "`@puts` is not defined");
    refused_in_function(Unsupported, "fence syncscope(\"¦block\") acquire", "`block`");
    refused(Unsupported, "target triple = \"¦x86_64-pc-linux-gnu\"", "x86_64");
    refused(Unsupported, "define ¦amdgpu_ps void @f() { ret void }", "`amdgpu_ps`");
    refused(Unsupported, "@x = addrspace(3) global i32 ¦5", "cannot have an initial value");
    refused(
        Unsupported,
        "define void @f() { ¦call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr() ret void }
         !llvm.module.flags = !{!0}
         !0 = !{i32 1, !\"amdgpu_code_object_version\", i32 400}",
        "-mcode-object-version=5",
    );
}

#[test]
fn what_may_change_a_result_is_not_ignored() {
    for (attribute, message) in [
        ("¦naked", "`naked`"),
        ("¦returns_twice", "`returns_twice`"),
        (r#""¦amdgpu-lds-size"="64""#, "`amdgpu-lds-size`"),
        (r#""¦amdgpu-new-mode""#, "`amdgpu-new-mode`"),
        (r#""¦runtime-handle""#, "`runtime-handle`"),
        (r#""¦denormal-fp-math"="ieee,preserve-sign""#, "`denormal-fp-math`"),
        (r#""¦denormal-fp-math-f32"="positive-zero""#, "`denormal-fp-math-f32`"),
        ("¦denormal_fpenv(preservesign|ieee)", "`denormal_fpenv`"),
        (r#""target-features"="¦+dpp,+wavefrontsize16""#, "`+wavefrontsize16`"),
    ] {
        let kernel =
            |attribute| format!("define amdgpu_kernel void @k(float %x) {attribute} {{ fadd float %x, %x ret void }}");
        refused(Unsupported, &kernel(attribute), message);
        refused(Unsupported, &format!("{}\nattributes #0 = {{ nounwind {attribute} }}", kernel("#0")), message);
    }
    refused(Unsupported, "define void @f() #0 { ret void } attributes #0 = { ¦brand_new }", "`brand_new`");
    refused(Unsupported, "define void @f(ptr ¦swifterror %p) { ret void }", "`swifterror`");
    refused(
        Unsupported,
        r#"define void @f(i32 "¦amdgpu-hidden-argument" %x) { ret void }"#,
        "`amdgpu-hidden-argument`",
    );
    refused(Unsupported, "@x = addrspace(3) global i32 undef, ¦!absolute_symbol !{i32 8, i32 9}", "`!absolute_symbol`");
    refused(Unsupported, "!¦amdgpu.pal.metadata.msgpack = !{}", "`!amdgpu.pal.metadata.msgpack`");
    refused(Unsupported, r#"!llvm.module.flags = !{!0} !0 = !{i32 1, !"¦amdgpu.new", i32 1}"#, "`amdgpu.new`");
    refused(
        Unsupported,
        r#"define amdgpu_kernel void @k(i32, ptr addrspace(4)) !kernel_arg_base_type !{!"int", !"¦image2d_t"} { ret void }"#,
        "`image2d_t`",
    );
    refused(
        Unsupported,
        r#"define amdgpu_kernel void @a() "target-features"="+xnack" { ret void }
           define amdgpu_kernel void ¦@b() "target-features"="-xnack" { ret void }"#,
        "another processor, mode or wave size",
    );
    refused_in_function(Unsupported, r#"¦call void @f(i32 %a, ptr %p) [ "deopt"() ]"#, "operand bundles");
}

#[test]
fn malformed_modules() {
    refused(Invalid, "define amdgpu_kernel void @f() ¦#0 { ret void }", "`#0` is never defined");
    refused(Invalid, "define amdgpu_kernel void @f() !reqd_work_group_size ¦!3 { ret void }", "`!3` is never defined");
    refused(Invalid, "define void @f() { ret void } define void @¦f() { ret void }", "clashes");
    refused(Invalid, "declare void @f¦(i32\ndefine void @g() { ret void }", "never closed");
    refused(Invalid, "attributes #0 = { ¦\"open }", "no end");
    refused(Invalid, "!0 = !{!1¦]", "expected `}`");
    refused(Invalid, "define void @f() ¦{ ret void ", "never closed");
    refused(Invalid, "@x = global [2 x i8] ¦[i8 1]", "1 members, not 2");
}

#[test]
fn limits_hold_on_a_small_stack() {
    let test = || {
        refused(Limit, &format!("@x = global {}{}", "[1 x ".repeat(100_000), "]".repeat(100_000)), "nest at most 64");
        refused(
            Limit,
            &format!("@x = global {}{}", "ptr getelementptr (i8, ".repeat(100_000), ")".repeat(100_000)),
            "nest at most 64",
        );
        refused(Limit, "%a = type { %a }\n@x = global %a undef", "nest at most 64");
        refused(Limit, "@a = alias i8, ptr @a\n@x = global ptr @a", "nest at most 64");
        let index = |n| format!(", i64 ptrtoint (ptr @a{n} to i64)").repeat(3);
        let alias = |n| format!("@a{} = alias i8, getelementptr ([1 x [1 x i8]], ptr @a{n}{})\n", n + 1, index(n));
        let aliases: String = (0..16).map(alias).collect();
        refused(
            Limit,
            &format!("@a0 = global i8 0\n{aliases}define ptr @f() {{ ret ptr @a16 }}"),
            "limit of 8388608 values",
        );
        refused(Limit, "@x = global [9999999999 x [9999999999 x i64]] zeroinitializer", "limit of 268435456 bytes");
        refused_in_function(Limit, "load [100000 x i8], ptr %p", "at most 1024 members");
        refused_in_function(Limit, "load <20000 x i8>, ptr %p", "1 to 16384 lanes");
        refused_in_function(Limit, "load <2000 x ptr addrspace(7)>, ptr %p", "1 to 1024 lanes");
        refused_in_function(Limit, "load i2048, ptr %p", "1024 bits");
        refused_in_function(Limit, &"load [1024 x i8], ptr %p\n".repeat(5000), "limit of 8388608 values");
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(test).unwrap().join().unwrap();
}

/// Swaps tokens of the test files for others of theirs, which reaches further than changing bytes does.
#[test]
fn mangled_files_never_panic() {
    const ROUNDS: usize = 4000;
    let files = crate::llvm_text::files();
    let pieces = |text| str::split_inclusive(text, [' ', '(', '\n', '<']).collect::<Vec<&str>>();
    let all: Vec<&str> = files.iter().flat_map(|(_, text)| pieces(text)).collect();
    let (mut reader, mut module, mut random) = (Reader::default(), Module::default(), fastrand::Rng::with_seed(1));
    let mut accepted = 0;
    for (_, text) in files.iter().cycle().take(ROUNDS) {
        let mut mangled = pieces(text);
        let at = random.usize(..mangled.len());
        let (old, new) = (mangled[at], all[random.usize(..all.len())]);
        match random.u8(..8) {
            0 => mangled.truncate(at),
            1 => drop(mangled.remove(at)),
            2 | 3 => mangled[at] = new,
            _ => mangled.iter_mut().filter(|piece| **piece == old).for_each(|piece| *piece = new),
        }
        let mangled = mangled.concat();
        match reader.read_all(&mangled, &mut module).and_then(|()| wavelift_ir::verify(&module)) {
            Ok(()) => accepted += 1,
            Err(error) => assert!(mangled.is_char_boundary(error.position.0 as usize), "{error} in {mangled}"),
        }
    }
    assert!((1..ROUNDS).contains(&accepted));
}
