//! The files in `llvm/`, and what the reader keeps of flags, attributes and metadata.

use std::path::{Path, PathBuf};

use wavelift_frontends::llvm::Reader;
use wavelift_ir::{AddressSpace, Flags, Function, Hints, Inst, Module, Op, Ordering, Scope, SlotData, Spaces, Type};

use crate::run::{buffer, launch, llvm, words};

pub fn files() -> Vec<(PathBuf, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/llvm");
    let mut paths: Vec<PathBuf> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    assert!(!paths.is_empty());
    paths.into_iter().map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// Each file's kernel `test` runs once, and leaves the dwords of its `expect` line in a buffer of zeros.
#[test]
fn files_give_what_they_expect() {
    for (path, text) in files() {
        let line = text.lines().find_map(|line| line.strip_prefix("; expect:")).unwrap();
        let expected: Vec<u32> = line.split_whitespace().map(|word| word.parse::<i32>().unwrap() as u32).collect();
        let buffers = launch(&llvm(&text), [1; 3], [1; 3], vec![buffer(&vec![0; expected.len()])]);
        assert_eq!(words(&buffers[0]), expected, "{}", path.display());
    }
}

/// Puts random blanks and comments wherever LLVM allows them: in place of blanks, and around punctuation.
fn respace(text: &str, random: &mut fastrand::Rng) -> String {
    const BLANKS: [&str; 8] = [" ", " ", "  ", "\t", "\n", "\r\n  ", " ; } \" {\n", " /* ; }\n} \" */ "];
    let (mut result, mut rest) = (String::new(), text);
    while let Some(next) = rest.chars().next() {
        let length = match next {
            '"' => 2 + rest[1..].find('"').unwrap(),
            ';' => rest.find('\n').map_or(rest.len(), |end| end + 1),
            '/' => 2 + rest.find("*/").unwrap(),
            'n' if rest.starts_with("nan(") => 1 + rest.find(')').unwrap(),
            _ => next.len_utf8(),
        };
        let (token, blank) = (&rest[..length], BLANKS[random.usize(..BLANKS.len())]);
        match next {
            _ if random.bool() => result += token,
            ' ' | '\n' | ';' => result += blank,
            ',' | '=' | '(' | ')' | '[' | ']' | '<' | '>' | '}' | '*' => result.extend([blank, token, blank]),
            _ => result += token,
        }
        rest = &rest[length..];
    }
    result
}

/// The printed module says all that the compiler sees but positions, so the object has the same bytes too.
#[track_caller]
fn assert_spacing_changes_nothing(text: &str, random: &mut fastrand::Rng) {
    let (mut reader, mut module, expected) = (Reader::default(), Module::default(), llvm(text).to_string());
    for _ in 0..20 {
        let respaced = format!("\u{feff}{}", respace(text, random));
        reader.read_all(&respaced, &mut module).unwrap_or_else(|error| panic!("{error:?} in {respaced}"));
        assert_eq!(module.to_string(), expected, "{respaced}");
    }
}

#[test]
fn respacing_a_file_changes_nothing() {
    let mut random = fastrand::Rng::with_seed(1);
    files().iter().for_each(|(_, text)| assert_spacing_changes_nothing(text, &mut random));
    assert_spacing_changes_nothing("define void @f({ i32 } %0, [1 x { i8 }] %1) !a !{ } {\n  ret void\n}", &mut random);
    assert_spacing_changes_nothing(include_str!("../../benches/compile/inputs/gemm_tiled.ll"), &mut random);
}

#[test]
fn respacing_an_instruction_changes_nothing() {
    let mut random = fastrand::Rng::with_seed(2);
    let instructions = [
        "getelementptr inbounds nuw i16, ptr addrspace(1) %0, i32 %1",
        "getelementptr ptr addrspace(3), ptr addrspace(1) %0, i64 5",
        "getelementptr inbounds i1, ptr addrspace(1) %0, i32 -5",
        "load i128, ptr addrspace(1) %0, align 4",
        "load i8, ptr addrspace(1) %0, align 2, !tbaa !1, !amdgpu.noclobber !2, !nontemporal !3",
        "store float -1.5e+00, ptr addrspace(1) %0, align 8, !tbaa !1",
        "zext nneg i32 %1 to i64",
        "sext i32 %1 to i160",
        "trunc i32 %1 to i1",
        "or disjoint i32 %1, -7",
        "shl nuw nsw i32 1234567, %1",
        "tail call float @llvm.fmuladd.f32(float %2, float 0x3FB99999A0000000, float 2.0)",
        "tail call i32 @llvm.fshl.i32(i32 %1, i32 %1, i32 3)",
        "tail call afn noundef float @llvm.sqrt.f32(float %2), !fpmath !{float 2.5}",
        "call <2 x i16> @llvm.uadd.sat.v2i16(<2 x i16> <i16 1, i16 -2>, <2 x i16> zeroinitializer)",
        "tail call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()",
        "tail call void @llvm.amdgcn.s.barrier()",
        "tail call i32 @llvm.amdgcn.workitem.id.y()\n  nounwind",
        "%name = fcmp nnan ult double 0x7FF0000000000000, -2.5e-01",
        "%70000 = select i1 true, i64 18446744073709551617, i64 poison",
        "bitcast i32 %1 to <4 x i8>",
        "bitcast i32 %1 to i32",
        "call nnan fastcc noundef float @llvm.maxnum.f32(float noundef %2, float noundef 1.0) #4",
        "load i8, ptr addrspace(3) getelementptr inbounds nuw (i8, ptr addrspace(3) @v, i32 52), align 4",
        "inttoptr i32 %1 to i8\n  addrspace(3)*",
        "fneg half 0xH3C00",
        "getelementptr inbounds [3 x <3 x float>], ptr addrspace(1) %0, i32 %1",
        "insertelement <16 x float> poison, float %2, i64 15",
        "insertelement <2 x float> poison, float %2, i64 2",
        "extractelement <2 x i32> splat (i32 7), i32 1",
        "shufflevector <2 x i8> <i8 1, i8 2>, <2 x i8> undef, <3 x i32> <i32 1, i32 poison, i32 2>",
        "br label %3\n\n3:\n  %4 = phi i32 [ -1, %9 ], [ %5, %3 ]\n  %5 = add i32 %4, 1\n  br label %3\n\n6:",
    ];
    let ints = ["add", "sub", "mul", "and", "xor", "lshr", "icmp eq", "icmp ult", "icmp ugt", "icmp slt", "icmp sgt"];
    let floats = ["fadd", "fsub", "fmul"].map(|op| format!("{op} float 1.0, %2"));
    for code in instructions.map(String::from).into_iter().chain(ints.map(|op| format!("{op} i32 %1, 9"))).chain(floats)
    {
        let header = "@v = addrspace(3) global i8 undef\ndefine void @f(ptr addrspace(1) %0, i32 %1, float %2)";
        assert_spacing_changes_nothing(&format!("{header} {{\n9:\n  {code}\n  ret void\n}}"), &mut random);
    }
}

#[test]
fn only_what_a_kernel_or_the_host_can_reach_is_read() {
    let text = r#"
        %unused = type { fp128, target("x") }
        @table = internal constant [1 x ptr] [ptr @unused]
        @wide = private thread_local addrspace(7) global fp128 0xL00000000000000000000000000000000, align 16
        @exported = addrspace(1) global ptr addrspace(1) @pointee
        @pointee = internal addrspace(1) global i32 1
        @llvm.used = appending global [1 x ptr] [ptr @unused], section "llvm.metadata"
        define { i8 } @unused({ fp128 } %x, ...) naked #9 personality ptr @missing !mine !{} {
          invoke void asm "}", ""() to label %nowhere ; }
        }
        define void @callee() { ret void }
        define amdgpu_kernel void @k() { call void @alias() ret void }
        @alias = alias void (), ptr @callee
        ^0 = module: (path: "", hash: (0, 0, 0, 0, 0))"#;
    let mut module = Module::default();
    Reader::default().read(text, &mut module).unwrap();
    assert!(module.functions.values().map(|function| &function.name).eq(["callee", "k"]));
    assert!(module.globals.values().map(|global| &global.name).eq(["exported", "pointee"]));
}

fn first(module: &Module) -> &Function {
    module.functions.values().next().unwrap()
}

fn find(module: &Module, wanted: impl Fn(Op) -> bool) -> Vec<Inst> {
    first(module).body.insts.values().copied().filter(|inst| wanted(inst.op)).collect()
}

fn flags_of(module: &Module, op: Op) -> Vec<Flags> {
    find(module, |other| other == op).iter().map(|inst| inst.flags).collect()
}

#[test]
fn flags_carry_over() {
    let module = llvm(
        "define void @f(i32 %a, float %x) {
           add nuw nsw i32 %a, 1
           or disjoint i32 %a, 1
           lshr exact i32 %a, 1
           zext nneg i32 %a to i64
           call i32 @llvm.ctlz.i32(i32 %a, i1 true)
           fmul nnan ninf nsz float %x, %x
           call arcp contract afn reassoc float @llvm.sqrt.f32(float %x)
           fdiv float %x, %x, !fpmath !0
           fdiv float %x, %x, !fpmath !{float 1.0}
           ret void
         }
         !0 = !{float 2.500000e+00}",
    );
    assert_eq!(flags_of(&module, Op::Add), [Flags::NUW | Flags::NSW]);
    assert_eq!(flags_of(&module, Op::Or), [Flags::DISJOINT]);
    assert_eq!(flags_of(&module, Op::LShr), [Flags::EXACT]);
    assert_eq!(flags_of(&module, Op::ZExt), [Flags::NUW]);
    assert_eq!(flags_of(&module, Op::Clz), [Flags::NONZERO]);
    assert_eq!(flags_of(&module, Op::FMul), [Flags::NO_NANS | Flags::NO_INFS | Flags::NO_SIGNED_ZEROS]);
    let loose = Flags::RECIPROCAL | Flags::CONTRACT | Flags::APPROXIMATE | Flags::REASSOCIATE;
    assert_eq!(flags_of(&module, Op::Sqrt), [loose]);
    assert_eq!(flags_of(&module, Op::FDiv), [Flags::RELAXED, Flags::empty()]);
}

#[test]
fn an_address_promises_only_what_holds_once_its_constant_has_moved_last() {
    let flags = |keywords: &str, indices: &str| {
        let address = format!("getelementptr {keywords} [4 x i32], ptr %p, {indices}");
        flags_of(&llvm(&format!("define void @f(ptr %p, i64 %i) {{ {address} ret void }}")), Op::PtrAdd)
    };
    assert_eq!(flags("inbounds", "i64 %i, i64 1"), [Flags::NSW; 2]);
    assert_eq!(flags("inbounds", "i64 1, i64 %i"), [Flags::empty(); 2]);
    assert_eq!(flags("inbounds nuw", "i64 1, i64 %i"), [Flags::NSW | Flags::NUW; 2]);
    assert_eq!(flags("nusw", "i64 2, i64 1"), [Flags::empty()]);
}

#[test]
fn memory_metadata_carries_over() {
    let module = llvm(
        r#"define void @f(ptr %p) {
             load i32, ptr %p, align 16, !tbaa !0, !invariant.load !{}, !nontemporal !{i32 1}
             fence syncscope("workgroup") release, !mmra !0
             fence syncscope("agent") acquire, !mmra !{!0, !1}
             fence seq_cst, !mmra !{!"other", !"local"}
             ret void
           }
           !0 = !{!"amdgpu-synchronize-as", !"local"}
           !1 = !{!"amdgpu-synchronize-as", !"global"}"#,
    );
    let ops: Vec<Op> = find(&module, |op| op != Op::Param).iter().map(|inst| inst.op).collect();
    let [Op::Load(access), ref fences @ ..] = ops[..] else { panic!("{module}") };
    assert_eq!((access.align(), access.hints), (16, Hints::INVARIANT | Hints::NONTEMPORAL));
    let expected = [
        Op::Fence(Ordering::Release, Scope::WorkGroup, Spaces::LOCAL),
        Op::Fence(Ordering::Acquire, Scope::Device, Spaces::all()),
        Op::Fence(Ordering::SeqCst, Scope::System, Spaces::all()),
    ];
    assert_eq!(fences, expected);
}

#[test]
fn only_tags_with_a_path_name_a_field() {
    let load = |(number, tag)| format!("\n  %{number} = load i32, ptr addrspace(1) %0, align 4, !tbaa !{tag}");
    let loads: String = [(2, 3), (3, 11), (4, 3)].map(load).concat();
    let tags = "!3 = !{!7, !1, i64 4}\n!11 = !{!1, !1, i64 0}";
    let module = llvm(&format!("define void @f(ptr addrspace(1) %0) {{{loads}\n  ret void\n}}{tags}"));
    let field = |inst: &Inst| if let Op::Load(access) = inst.op { Some(access.field) } else { None };
    assert!(first(&module).body.insts.values().filter_map(field).eq([Some([7, 4]), None, Some([7, 4])]));
}

#[test]
fn kernels_keep_their_attributes() {
    let module = llvm(
        r#"define amdgpu_kernel void @"a \22k\C3\A9\22"(ptr noalias readonly align 8 %in, ptr addrspace(4) byref([3 x i16]) align 4 %"by ref", {i8, i64} %0) #7 !reqd_work_group_size !0 {
             ret void
           }
           define amdgpu_kernel void @b() "amdgpu-flat-work-group-size"="1,96" denormal_fpenv(preservesign, float: ieee|ieee) {
             ret void
           }
           attributes #7 = { "denormal-fp-math-f32"="preserve-sign,preserve-sign" "target-cpu"="gfx1030" "target-features"="+dpp,+wavefrontsize64" "uniform-work-group-size"="true" }
           !0 = !{i32 8, i32 4, i32 2}"#,
    );
    assert_eq!((module.processor.as_deref(), module.wave_size), (Some("gfx1030"), Some(64)));
    let [a, b] = [0, 1].map(|index| module.functions.values().nth(index).unwrap().kernel.clone().unwrap());
    assert_eq!(first(&module).name, "a \"ké\"");
    assert_eq!((a.group_size, a.max_group_size, a.whole_groups), (Some([8, 4, 2]), 64, true));
    assert_eq!((b.group_size, b.max_group_size, b.whole_groups), (None, 96, false));
    assert_eq!([a.flush_f32_denormals, a.flush_f16_f64_denormals], [true, false]);
    assert_eq!([b.flush_f32_denormals, b.flush_f16_f64_denormals], [false, true]);
    assert!(a.args.iter().map(|arg| &arg.name).eq(["in", "by ref", ""]));
    assert!(a.args[0].no_alias && a.args[0].read_only && a.args[0].align_log2 == 3);
    assert_eq!(a.args[1].in_place, Some(SlotData { size: 6, align: 4 }));
    assert_eq!(a.args[2].in_place, Some(SlotData { size: 16, align: 8 }));
    assert_eq!(find(&module, |op| op == Op::Param)[0].ty, Type::ptr(AddressSpace::Global));
    assert_eq!(llvm(r#"target triple = "amdgpu9.42-amd-amdhsa""#).processor.as_deref(), Some("gfx942"));
}

#[test]
fn harmless_things_change_nothing() {
    let plain = "define void @f(i32 %x) { ret void } define amdgpu_kernel void @k() { call void @f(i32 1) ret void }";
    let adorned = r#"define void @f(i32 "mine" %x) strictfp "amdgpu-dx10-clamp"="false" "denormal-fp-math"="preserve-sign" { ret void }
        define amdgpu_kernel void @k() #0 !mine !0 { call void @f(i32 1) nomerge, !mine !0 ret void }
        attributes #0 = { alignstack=4 memory(none) sanitize_address "mine"="1" "amdgpu-num-sgpr"="32" "amdgpu-lds-size"="0"
            "amdgpu-ieee"="true" "no-nans-fp-math"="true" "target-features"="+cumode,+gfx9-insts,-wavefrontsize16" }
        !mine = !{!0}
        !llvm.module.flags = !{!0}
        !0 = !{i32 1, !"mine", !{}}"#;
    assert_eq!(llvm(adorned).to_string(), llvm(plain).to_string());
}

#[test]
fn what_the_runtime_needs_survives_the_text_form() {
    let read = llvm(
        r#"define amdgpu_kernel void @k() "amdgpu-no-heap-ptr" "target-features"="-sramecc" { ret void }
           !llvm.printf.fmts = !{!0, !1}
           !llvm.module.flags = !{!2}
           !0 = !{!"1:1:4:\22%d\22; # \C3\A9\\n"}
           !1 = !{!"2:0:\09"}
           !2 = !{i32 1, !"amdgpu.xnack", i32 1}"#,
    );
    for module in [wavelift_ir::parse(&read.to_string()).unwrap(), read] {
        assert_eq!(module.printf_formats, ["1:1:4:\"%d\"; # é\\n", "2:0:\t"]);
        assert_eq!((module.xnack, module.sramecc), (Some(true), Some(false)));
        assert_eq!(first(&module).kernel.as_ref().unwrap().unused_services, wavelift_ir::Services::HEAP);
    }
}

/// The first wave spins between the halves until the second is past its wait.
#[test]
fn a_split_barrier_signals_where_it_stands() {
    let text = include_str!("../../tests/files/memory_model/split_barrier.ll");
    assert_eq!(words(&launch(&llvm(text), [128, 1, 1], [128, 1, 1], vec![buffer(&[0])])[0]), [1]);
}

#[test]
fn matrix_products_get_the_types_of_their_elements() {
    let module = llvm(
        "define void @f(<4 x i32> %a, <8 x i32> %c, <4 x i16> %b, <4 x float> %d) {
           call <8 x i32> @llvm.amdgcn.wmma.i32.16x16x16.iu8.v8i32.v4i32(i1 true, <4 x i32> %a, i1 false, <4 x i32> %a, <8 x i32> %c, i1 true)
           call <4 x float> @llvm.amdgcn.mfma.f32.16x16x16bf16.1k(<4 x i16> %b, <4 x i16> %b, <4 x float> %d, i32 0, i32 0, i32 0)
           ret void
         }",
    );
    let body = &first(&module).body;
    let describe = |inst: &Inst| match inst.op {
        Op::Matrix(matrix) => {
            Some((matrix.depth, matrix.signed, matrix.clamp, body.ty(inst.args.as_slice(&body.lists)[0])))
        }
        _ => None,
    };
    let products: Vec<_> = body.insts.values().filter_map(describe).collect();
    assert_eq!(products, [(16, [true, false], true, Type::I8.by(16)), (16, [false; 2], false, Type::BF16.by(4))]);
}
