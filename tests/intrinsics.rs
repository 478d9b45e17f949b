//! The table of intrinsics as a whole, and the results of the intrinsics that no outside compiler checks here.

use wavelift::emu::{Arg, Launch};
use wavelift::{Compiler, ErrorKind, Language, Options, Target};
use wavelift_ir::intrinsic::Role;
use wavelift_ir::{Intrinsic, Type};

fn compiler(target: Target) -> Compiler {
    Compiler::with_options(Options { target: Some(target), self_check: true, ..Options::default() })
}

/// A kernel that calls a row with loaded values or, where it can, with constants.
fn kernel(intrinsic: Intrinsic, has_constants: bool) -> String {
    let (row, mut text) = (intrinsic.row(), "kernel @k(%p: ptr.global) {\n".to_owned());
    let mut args = Vec::new();
    for (index, param) in row.params.iter().enumerate() {
        if matches!(param.role, Role::Immediate(..)) || has_constants && !param.ty.is_vector() {
            args.push(format!("{} 0", param.ty));
        } else {
            text += &format!("%x{index}: {} = load %p [volatile]\n", param.ty);
            args.push(format!("%x{index}"));
        }
    }
    let call = format!("{intrinsic} {}", args.join(", "));
    let call = match row.result {
        Type::VOID => call,
        half if row.has_halves => format!("%x: {half}, %y: {half} = {call}\nstore %p, %y"),
        ty => format!("%y: {ty} = {call}\nstore %p, %y"),
    };
    format!("{text}{call}\nreturn\n}}")
}

#[test]
fn rows_of_one_name_stand_together_and_differ_in_their_types() {
    for intrinsic in Intrinsic::all() {
        let row = intrinsic.row();
        let types: Vec<Type> = row.params.iter().map(|param| param.ty).collect();
        assert_eq!(Intrinsic::named(row.name).unwrap().overload(&types, row.ty()), Some(intrinsic));
    }
}

#[test]
fn each_row_prints_as_it_is_read() {
    for intrinsic in Intrinsic::all() {
        let printed = wavelift_ir::parse(&kernel(intrinsic, true)).unwrap().to_string();
        assert!(printed.contains(&intrinsic.to_string()), "{printed}");
        assert_eq!(wavelift_ir::parse(&printed).unwrap().to_string(), printed);
    }
}

#[test]
fn each_row_compiles_somewhere_and_is_refused_by_name_elsewhere() {
    let names = ["gfx600", "gfx700", "gfx803", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1100", "gfx1201"];
    let wave64 = ["gfx1100", "gfx1201"].map(|name| Target::parse(name).unwrap().with_wave_size(64).unwrap());
    let targets = names.map(|name| Target::parse(name).unwrap()).into_iter().chain(wave64);
    let (mut compilers, mut failures) = (targets.map(compiler).collect::<Vec<_>>(), Vec::new());
    for source in Intrinsic::all().flat_map(|intrinsic| [false, true].map(|it| kernel(intrinsic, it))) {
        let errors: Vec<_> =
            compilers.iter_mut().filter_map(|it| it.compile_source(&source, Language::Wir).err()).collect();
        let is_refusal = |error: &&wavelift::Error| {
            error.kind() == ErrorKind::Unsupported
                && error.to_string().contains("does not support the intrinsic `llvm.")
        };
        failures.extend(errors.iter().find(|error| !is_refusal(error)).map(|error| format!("{source}\n{error}")));
        failures.extend((errors.len() == compilers.len()).then(|| format!("{source}\nno target has it")));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn an_immediate_must_be_a_constant_in_range() {
    for (table, why) in [("%x", "needs a constant"), ("i32 256", "out of range")] {
        let source = format!("kernel @k(%x: i32) {{\n%y: i32 = amdgcn.bitop3 %x, %x, %x, {table}\nreturn\n}}");
        let error = compiler(Target::parse("gfx950").unwrap()).compile_source(&source, Language::Wir).err().unwrap();
        assert!(error.to_string().contains(why), "{error}");
    }
}

/// Checks the `i32 %y` that some LLVM IR makes from `%id`, in the lanes of a wave that are not 1 modulo 4.
#[track_caller]
fn check(target: &str, code: &str, expected: impl Fn(u32) -> u32) {
    let source = format!(
        "@lds = addrspace(3) global [3 x i32] undef
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %at = getelementptr i32, ptr addrspace(1) %out, i32 %id
          %low = and i32 %id, 3
          %skips = icmp eq i32 %low, 1
          br i1 %skips, label %end, label %work
        work:
          {code}
          store i32 %y, ptr addrspace(1) %at
          br label %end
        end:
          ret void
        }}"
    );
    let compiled = compiler(Target::parse(target).unwrap()).compile_source(&source, Language::Llvm).unwrap();
    let mut args = [Arg::buffer(&[0u32; 32])];
    Launch::new("k", &[32], &[32]).run(&compiled.bytes, &mut args).unwrap();
    let expected: Vec<u32> = (0..32).map(|id| if id % 4 == 1 { 0 } else { expected(id) }).collect();
    assert_eq!(args[0].to_vec::<u32>(), expected, "{code}");
}

#[test]
fn collective_intrinsics_count_only_the_active_lanes() {
    let sum = (0..32).filter(|id| id % 4 != 1).sum();
    for target in ["gfx803", "gfx1100"] {
        check(target, "%y = call i32 @llvm.amdgcn.wave.reduce.add.i32(i32 %id, i32 0)", |_| sum);
        check(target, "%y = call i32 @llvm.amdgcn.wave.reduce.sub.i32(i32 %id, i32 0)", |_| u32::wrapping_neg(sum));
        let counter = "store i32 100, ptr addrspace(3) @lds
            %a = call i32 @llvm.amdgcn.ds.append.p3(ptr addrspace(3) @lds, i1 false)
            %b = call i32 @llvm.amdgcn.ds.consume.p3(ptr addrspace(3) @lds, i1 false)
            %size = call i32 @llvm.amdgcn.groupstaticsize()
            %both = mul i32 %a, %b
            %y = add i32 %both, %size";
        check(target, counter, |_| 100 * 124 + 12);
    }
}

#[test]
fn whole_powers_keep_their_sign() {
    for (exponent, power) in [("%n", None), ("-3", Some(-3)), ("6", Some(6)), ("0", Some(0))] {
        let code = format!(
            "%n = sub i32 %id, 9\n%f = call float @llvm.powi.f32.i32(float -2.0, i32 {exponent})
            %y = bitcast float %f to i32"
        );
        check("gfx900", &code, |id| (-2f32).powi(power.unwrap_or(id as i32 - 9)).to_bits());
    }
}

#[test]
fn masked_lanes_are_packed_in_memory() {
    let code = "%slot = alloca [4 x i32], addrspace(5)
        call void @llvm.experimental.memset.pattern.p5.i32.i32(ptr addrspace(5) %slot, i32 7, i32 4, i1 false)
        %bits = trunc i32 %id to i4
        %mask = bitcast i4 %bits to <4 x i1>
        call void @llvm.masked.compressstore.v4i32(<4 x i32> <i32 1, i32 2, i32 3, i32 4>, ptr addrspace(5) %slot, <4 x i1> %mask)
        %v = call <4 x i32> @llvm.masked.expandload.v4i32(ptr addrspace(5) %slot, <4 x i1> <i1 0, i1 1, i1 0, i1 1>, <4 x i32> splat (i32 9))
        %bytes = trunc <4 x i32> %v to <4 x i8>
        %y = bitcast <4 x i8> %bytes to i32";
    check("gfx1030", code, |id| {
        let stored: Vec<u8> = (1..=4).filter(|lane| id >> (lane - 1) & 1 == 1).chain([7, 7]).collect();
        u32::from_le_bytes([9, stored[0], 9, stored[1]])
    });
}

#[test]
fn the_emulator_finds_cube_faces_and_sums_of_differences() {
    for (name, value) in [("id", 1f32), ("sc", 2.0), ("tc", -1.0), ("ma", -6.0)] {
        let code = format!(
            "%f = call float @llvm.amdgcn.cube{name}(float -3.0, float 1.0, float 2.0)\n%y = bitcast float %f to i32"
        );
        check("gfx900", &code, |_| value.to_bits());
    }
    // The windows of the bytes 1 to 8 against 1, 0, 1, 1. The masked forms skip the zero.
    let quads = "%w = call i64 @llvm.amdgcn.qsad.pk.u16.u8(i64 578437695752307201, i32 16842753, i64 281474976710656)
        %high = lshr i64 %w, 32\n%y = trunc i64 %high to i32";
    check("gfx900", quads, |_| 20 << 16 | 15);
    let masked = "%v = call <4 x i32> @llvm.amdgcn.mqsad.u32.u8(i64 578437695752307201, i32 16842753, <4 x i32> <i32 0, i32 10, i32 20, i32 30>)
        %y = extractelement <4 x i32> %v, i32 %low";
    check("gfx900", masked, |id| [5, 18, 31, 44][id as usize % 4]);
}

#[test]
fn a_swap_of_rows_leaves_its_operands_as_they_were() {
    for (other, added) in [("%id", 0), ("%more", 64)] {
        let code = format!(
            "%more = add i32 %id, 64
            %pair = call {{ i32, i32 }} @llvm.amdgcn.permlane16.swap(i32 %id, i32 {other}, i1 false, i1 false)
            %a = extractvalue {{ i32, i32 }} %pair, 0
            %b = extractvalue {{ i32, i32 }} %pair, 1
            %high_b = shl i32 %b, 8
            %both = or i32 %a, %high_b
            %high_id = shl i32 %id, 16
            %y = or i32 %both, %high_id"
        );
        check("gfx950", &code, |id| {
            let (a, b) = if id < 16 { (id, id + 16) } else { (id - 16 + added, id + added) };
            a | b << 8 | id << 16
        });
    }
}

#[test]
fn waves_are_numbered_in_the_order_of_their_work_items() {
    let source = "kernel @k(%p: ptr.global) {
        %x: i32 = local_id.x
        %y: i32 = local_id.y
        %row: i32 = mul %y, 48
        %item: i32 = add %row, %x
        %bytes: i32 = shl %item, 2
        %offset: i64 = zext %bytes
        %at: ptr.global = ptr_add %p, %offset
        %wave: i32 = wave_id
        store %at, %wave
        return
    }";
    for target in ["gfx803", "gfx942", "gfx1100", "gfx1201"].map(|name| Target::parse(name).unwrap()) {
        let compiled = compiler(target).compile_source(source, Language::Wir).unwrap();
        let mut args = [Arg::buffer(&[u32::MAX; 192])];
        Launch::new("k", &[48, 4], &[48, 4]).run(&compiled.bytes, &mut args).unwrap();
        let expected: Vec<u32> = (0..192).map(|item| item / target.wave_size()).collect();
        assert_eq!(args[0].to_vec::<u32>(), expected, "{target}");
    }
}
