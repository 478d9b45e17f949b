//! Buffers, loads into LDS, transposing loads and rare atomics, from LLVM IR to results on the emulator.

use half::{bf16, f16};
use wavelift::{Compiler, Language, Options, Target};
use wavelift_emu::{Arg, Launch};

const WORDS: usize = 2048;

/// Runs a kernel body in one group. It has `%in` and `%out`, `@lds`, the work-item's `%id`, its `%own` word of `%out`,
/// and the `%format` of a raw resource. Returns `%out` and the assembly. `mcpu` may end in `/64` for wave64.
#[track_caller]
pub fn run(mcpu: &str, lanes: u32, body: &str, input: &[u32]) -> (Vec<u32>, String) {
    let target = match mcpu.strip_suffix("/64") {
        Some(name) => Target::parse(name).unwrap().with_wave_size(64).unwrap(),
        None => Target::parse(mcpu).unwrap(),
    };
    let format = if target.has_wave32() { 0x3101_6fac } else { 0x2_7fac };
    let source = format!(
        "@lds = addrspace(3) global [{WORDS} x i32] poison, align 16
         define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
         entry:
           %id = call i32 @llvm.amdgcn.workitem.id.x()
           %own = getelementptr i32, ptr addrspace(1) %out, i32 %id
           %format = add i32 0, {format}
           {body}
           ret void
         }}"
    );
    let mut compiler = Compiler::with_options(Options { target: Some(target), self_check: true, ..Options::default() });
    let compiled = compiler.compile_source(&source, Language::Llvm).unwrap_or_else(|error| panic!("{mcpu}: {error}"));
    let (assembly, mut args) = (compiled.assembly().unwrap(), [Arg::buffer(input), Arg::buffer(&[0u32; WORDS])]);
    let report = Launch::new("k", &[lanes], &[lanes]).run(&compiled.bytes, &mut args);
    let report = report.unwrap_or_else(|error| panic!("{mcpu}: {error}\n{assembly}"));
    assert!(report.warnings.is_empty(), "{mcpu}: {}\n{assembly}", report.warnings[0]);
    (args[1].to_vec(), assembly)
}

pub fn noise() -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..WORDS).map(|_| random.u32(..)).collect()
}

pub fn bytes_of(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

const BARRIER: &str = r#"fence syncscope("workgroup") release
                         call void @llvm.amdgcn.s.barrier()
                         fence syncscope("workgroup") acquire"#;

#[test]
fn loads_into_lds_give_each_lane_its_place() {
    let input = noise();
    let sizes = [("gfx900", 1), ("gfx90a", 2), ("gfx942", 4), ("gfx1010/64", 4), ("gfx950", 12), ("gfx950", 16)];
    for (mcpu, size) in sizes {
        let stride = if size > 4 { 16 } else { 4 };
        for load in [
            format!("global.load.lds(ptr addrspace(1) %from, ptr addrspace(3) %to, i32 {size}, i32 16, i32 0)"),
            format!("load.to.lds.p7(ptr addrspace(7) %fat, ptr addrspace(3) %to, i32 {size}, i32 16, i32 0)"),
            format!(
                "raw.ptr.buffer.load.lds(ptr addrspace(8) %r, ptr addrspace(3) %to, i32 {size}, i32 %at, i32 0, i32 16, i32 0)"
            ),
        ] {
            // Each of two waves reads what the other has loaded.
            let body = format!(
                "%at = mul i32 %id, 32
                 %from = getelementptr i8, ptr addrspace(1) %in, i32 %at
                 %r = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %in, i16 0, i64 8192, i32 %format)
                 %start = addrspacecast ptr addrspace(8) %r to ptr addrspace(7)
                 %fat = getelementptr i8, ptr addrspace(7) %start, i32 %at
                 %first = and i32 %id, 64
                 %to = getelementptr [{stride} x i8], ptr addrspace(3) @lds, i32 %first
                 call void @llvm.amdgcn.{load}
                 {BARRIER}
                 %other = xor i32 %id, 64
                 %place = getelementptr [{stride} x i8], ptr addrspace(3) @lds, i32 %other, i32 {}
                 %x = load i32, ptr addrspace(3) %place
                 store i32 %x, ptr addrspace(1) %own",
                16 + size.max(4) - 4
            );
            let last = |id: usize| input[8 * (id ^ 64) + 3 + size.max(4) / 4] & u32::MAX >> (32 - 8 * size.min(4));
            assert_eq!(run(mcpu, 128, &body, &input).0[..128], (0..128).map(last).collect::<Vec<_>>(), "{mcpu} {load}");
        }
    }
}

#[test]
fn a_wave_waits_for_its_own_load_into_lds() {
    let body = "%from = getelementptr i32, ptr addrspace(1) %in, i32 %id
                call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %from, ptr addrspace(3) @lds, i32 4, i32 0, i32 0)
                %place = getelementptr i32, ptr addrspace(3) @lds, i32 %id
                %x = load i32, ptr addrspace(3) %place
                store i32 %x, ptr addrspace(1) %own";
    let input = noise();
    assert_eq!(run("gfx942", 64, body, &input).0[..64], input[..64]);
}

#[test]
fn a_wait_for_marks_leaves_the_later_groups_in_flight() {
    let load = |row: &str, name: &str| {
        format!(
            "%from{name} = getelementptr [64 x i32], ptr addrspace(1) %in, i32 {row}, i32 %id
             %to{name} = getelementptr [64 x i32], ptr addrspace(3) @lds, i32 {row}
             call void @llvm.amdgcn.global.load.async.lds(ptr addrspace(1) %from{name}, ptr addrspace(3) %to{name}, i32 4, i32 0, i32 0)
             call void @llvm.amdgcn.asyncmark()"
        )
    };
    let body = format!(
        "{}\n{}\nbr label %loop
         loop:
           %row = phi i32 [0, %entry], [%next, %loop]
           %sum = phi i32 [0, %entry], [%total, %loop]
           %ahead = add i32 %row, 2
           {}
           call void @llvm.amdgcn.wait.asyncmark(i16 2)
           %place = getelementptr [64 x i32], ptr addrspace(3) @lds, i32 %row, i32 %id
           %x = load i32, ptr addrspace(3) %place
           %total = add i32 %sum, %x
           %next = add i32 %row, 1
           %again = icmp ult i32 %next, 20
           br i1 %again, label %loop, label %done
         done:
           store i32 %total, ptr addrspace(1) %own",
        load("0", "0"),
        load("1", "1"),
        load("%ahead", "2")
    );
    let input = noise();
    let (output, assembly) = run("gfx950", 64, &body, &input);
    let sum = |id: usize| (0..20).fold(0u32, |sum, row| sum.wrapping_add(input[64 * row + id]));
    assert_eq!(output[..64], (0..64).map(sum).collect::<Vec<_>>());
    assert!(assembly.contains("vmcnt(2)") && !assembly.contains("vmcnt(0)"), "{assembly}");
}

#[test]
fn transposing_loads_turn_rows_into_columns() {
    let input = noise();
    let bytes = bytes_of(&input);
    let field = |bytes: &[u8], start: usize, bits: usize| -> Vec<u8> {
        (start..start + bits).map(|bit| bytes[bit / 8] >> (bit % 8) & 1).collect()
    };
    // Each `columns` lanes read a matrix of as many columns, row after row, and each lane gets a column of it.
    for (mcpu, name, bits, rows, columns) in [
        ("gfx950", "ds.read.tr16.b64", 16, 4, 16),
        ("gfx950", "ds.read.tr8.b64", 8, 8, 16),
        ("gfx950", "ds.read.tr6.b96", 6, 16, 16),
        ("gfx950", "ds.read.tr4.b64", 4, 16, 16),
        ("gfx1201", "global.load.tr.b128", 16, 8, 8),
        ("gfx1201", "global.load.tr.b64", 8, 8, 8),
        ("gfx1201/64", "global.load.tr.b128", 16, 8, 8),
        ("gfx1201/64", "global.load.tr.b64", 8, 8, 8),
    ] {
        let (lanes, readers) = (if mcpu == "gfx1201" { 32 } else { 64 }, if mcpu == "gfx950" { 64 } else { 32 });
        let (size, kept) = (bits * rows / 8, rows * readers / lanes);
        let ty = format!("<{} x i32>", bits * kept / 32);
        let pointer = if mcpu == "gfx950" { "ptr addrspace(3) %local" } else { "ptr addrspace(1) %global" };
        let body = format!(
            "%global = getelementptr [{size} x i8], ptr addrspace(1) %in, i32 %id
             %local = getelementptr [16 x i8], ptr addrspace(3) @lds, i32 %id
             %row = load <4 x i32>, ptr addrspace(1) %global, align 4
             store <4 x i32> %row, ptr addrspace(3) %local
             %column = call {ty} @llvm.amdgcn.{name}({pointer})
             %to = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %id
             store {ty} %column, ptr addrspace(1) %to"
        );
        let output = bytes_of(&run(mcpu, lanes as u32, &body, &input).0);
        for (lane, element) in (0..lanes).flat_map(|lane| (0..kept).map(move |element| (lane, element))) {
            let (matrix, row) = (lane % readers / columns, lane / readers * kept + element);
            let expected = field(&bytes, ((matrix * rows + row) * columns + lane % columns) * bits, bits);
            assert_eq!(field(&output, 128 * lane + element * bits, bits), expected, "{mcpu} {name} lane {lane}");
        }
    }
}

#[test]
fn rare_atomics_are_one_instruction_where_the_target_has_it() {
    type Update = fn(u32, u32) -> u32;
    fn pairs(a: u32, b: u32, add: fn(u16, u16) -> u16) -> u32 {
        u32::from(add(a as u16, b as u16)) | u32::from(add((a >> 16) as u16, (b >> 16) as u16)) << 16
    }
    // The targets that have the instruction for global, flat, local and buffer addresses.
    let cases: [(&str, &str, Update, [&str; 4]); 5] = [
        (
            "fadd",
            "<2 x half>",
            |a, b| pairs(a, b, |a, b| (f16::from_bits(a) + f16::from_bits(b)).to_bits()),
            ["90a 942 950 1201", "942 950 1201", "942 950 1201", "90a 942 950 1201"],
        ),
        (
            "fadd",
            "<2 x bfloat>",
            |a, b| pairs(a, b, |a, b| (bf16::from_bits(a) + bf16::from_bits(b)).to_bits()),
            ["942 950 1201", "942 950 1201", "942 950 1201", "950 1201"],
        ),
        ("usub_cond", "i32", |a, b| a.checked_sub(b).unwrap_or(a), ["1201"; 4]),
        ("usub_sat", "i32", u32::saturating_sub, ["1030 1201", "1201", "1201", "1030 1201"]),
        (
            "fmax",
            "float",
            u32::max,
            ["700 1030 1201", "700 1030 1201", "700 803 90a 942 950 1030 1201", "700 1030 1201"],
        ),
    ];
    // Positive and normal in every format.
    let input: Vec<u32> = noise().iter().map(|word| word & 0x03ff_03ff | 0x3c00_3c00).collect();
    for (op, ty, update, native) in cases {
        for (space, native) in [1, 0, 3, 7].into_iter().zip(native) {
            let pointer = match space {
                1 => "getelementptr i8, ptr addrspace(1) %own, i32 0",
                0 => "select i1 %never, ptr %flat_lds, ptr %flat_own",
                3 => "getelementptr i32, ptr addrspace(3) @lds, i32 %id",
                _ => "getelementptr i32, ptr addrspace(7) %buffer, i32 %id",
            };
            let body = format!(
                r#"%flat_own = addrspacecast ptr addrspace(1) %own to ptr
                %flat_lds = addrspacecast ptr addrspace(3) @lds to ptr
                %never = icmp eq ptr addrspace(1) %in, null
                %buffer = call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc.p7.p1(ptr addrspace(1) %out, i16 0, i64 256, i32 %format)
                %p = {pointer}
                %first = getelementptr i32, ptr addrspace(1) %in, i32 %id
                %second = getelementptr i32, ptr addrspace(1) %first, i32 64
                %a = load {ty}, ptr addrspace(1) %first
                %b = load {ty}, ptr addrspace(1) %second
                store {ty} %a, ptr addrspace({space}) %p
                %old = atomicrmw {op} ptr addrspace({space}) %p, {ty} %b syncscope("agent") acq_rel, !amdgpu.no.fine.grained.memory !{{}}
                %unused = atomicrmw {op} ptr addrspace({space}) %p, {ty} %b syncscope("agent") acq_rel, !amdgpu.no.fine.grained.memory !{{}}
                %new = load {ty}, ptr addrspace({space}) %p
                store {ty} %new, ptr addrspace(1) %own
                %after = getelementptr i32, ptr addrspace(1) %own, i32 64
                store {ty} %old, ptr addrspace(1) %after"#
            );
            let twice = |id: usize| update(update(input[id], input[id + 64]), input[id + 64]);
            let expected: Vec<u32> = (0..64).map(twice).chain(input[..64].iter().copied()).collect();
            for number in ["700", "803", "90a", "942", "950", "1030", "1201"] {
                let (output, assembly) = run(&format!("gfx{number}"), 64, &body, &input);
                let case = format!("{op} {ty} in space {space} on gfx{number}");
                assert_eq!(output[..128], expected, "{case}");
                assert_eq!(!assembly.contains("_cmps"), native.contains(number), "{case}");
            }
        }
    }
}

const EVERY_FAMILY: [&str; 7] = ["gfx600", "gfx803", "gfx942", "gfx1010", "gfx1100", "gfx1100/64", "gfx1201"];

#[test]
fn fat_pointers_pass_through_phis_memory_and_integers() {
    let body = "%slot = alloca ptr addrspace(7), addrspace(5)
                %source = call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc.p7.p1(ptr addrspace(1) %in, i16 0, i64 160, i32 %format)
                %target = call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc.p7.p1(ptr addrspace(1) %out, i16 0, i64 8192, i32 %format)
                store volatile ptr addrspace(7) %source, ptr addrspace(5) %slot
                %start = load volatile ptr addrspace(7), ptr addrspace(5) %slot
                %last = getelementptr i32, ptr addrspace(7) %start, i32 %id
                br label %loop
              loop:
                %p = phi ptr addrspace(7) [%start, %entry], [%next, %loop]
                %sum = phi i32 [0, %entry], [%total, %loop]
                %x = load i32, ptr addrspace(7) %p
                %total = add i32 %sum, %x
                %next = getelementptr inbounds nuw i8, ptr addrspace(7) %p, i64 4
                %again = icmp ne ptr addrspace(7) %p, %last
                br i1 %again, label %loop, label %done
              done:
                %record = getelementptr [4 x i32], ptr addrspace(7) %target, i32 %id
                %bits = ptrtoint ptr addrspace(7) %record to i160
                %moved = add i160 %bits, 12
                %tail = inttoptr i160 %moved to ptr addrspace(7)
                store i32 %total, ptr addrspace(7) %tail
                call void @llvm.memcpy.p7.p7.i32(ptr addrspace(7) align 4 %record, ptr addrspace(7) align 4 %source, i32 8, i1 false)
                %offset = ptrtoint ptr addrspace(7) %next to i32
                %third = getelementptr i32, ptr addrspace(7) %tail, i32 -1
                store i32 %offset, ptr addrspace(7) %third";
    let input = noise();
    // Reads beyond the 40 words of the buffer give zero.
    let sum = |id: usize| input[..=id.min(39)].iter().fold(0u32, |sum, &word| sum.wrapping_add(word));
    let expected: Vec<u32> = (0..64).flat_map(|id| [input[0], input[1], 4 * id as u32 + 4, sum(id)]).collect();
    for mcpu in EVERY_FAMILY {
        assert_eq!(run(mcpu, 64, body, &input).0[..256], expected, "{mcpu}");
    }
}

#[test]
fn vectors_of_fat_pointers_gather_and_scatter() {
    let body = "%slot = alloca PAIR, addrspace(5)
                %source = call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc.p7.p1(ptr addrspace(1) %in, i16 0, i64 160, i32 %format)
                %target = call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc.p7.p1(ptr addrspace(1) %out, i16 0, i64 8192, i32 %format)
                %ids = insertelement <2 x i32> <i32 poison, i32 7>, i32 %id, i32 0
                %from = getelementptr i32, ptr addrspace(7) %source, <2 x i32> %ids
                store volatile PAIR %from, ptr addrspace(5) %slot
                %kept = load volatile PAIR, ptr addrspace(5) %slot
                %swapped = shufflevector PAIR %kept, PAIR poison, <2 x i32> <i32 1, i32 0>
                %is_lower = icmp ult PAIR %kept, %swapped
                %lowest = select <2 x i1> %is_lower, PAIR %kept, PAIR %swapped
                %both = getelementptr i32, PAIR %lowest, <2 x i64> <i64 0, i64 33>
                %x = call <2 x i32> @llvm.masked.gather.v2i32.v2p7(PAIR align 4 %both, <2 x i1> splat (i1 true), <2 x i32> poison)
                %record = getelementptr [4 x i32], ptr addrspace(7) %target, i32 %id
                %one = insertelement PAIR zeroinitializer, ptr addrspace(7) %record, i32 0
                %two = shufflevector PAIR %one, PAIR poison, <2 x i32> zeroinitializer
                %to = getelementptr i32, PAIR %two, <2 x i32> <i32 0, i32 1>
                %mask = icmp ne <2 x i32> %ids, <i32 3, i32 0>
                call void @llvm.masked.scatter.v2i32.v2p7(<2 x i32> %x, PAIR align 4 %to, <2 x i1> %mask)
                %later = getelementptr i8, PAIR %to, i32 4
                %third = extractelement PAIR %later, i32 1
                %offsets = ptrtoint PAIR %swapped to <2 x i32>
                call void @llvm.masked.compressstore.v2i32(<2 x i32> %offsets, ptr addrspace(7) align 4 %third, <2 x i1> splat (i1 true))"
        .replace("PAIR", "<2 x ptr addrspace(7)>");
    let input = noise();
    // Reads beyond the 40 words of the buffer give zero.
    let record = |id: usize| {
        [if id == 3 { 0 } else { input[id.min(7)] }, if id < 7 { input[id + 33] } else { 0 }, 28, 4 * id as u32]
    };
    let expected: Vec<u32> = (0..64).flat_map(record).collect();
    for mcpu in EVERY_FAMILY {
        assert_eq!(run(mcpu, 64, &body, &input).0[..256], expected, "{mcpu}");
    }
}

#[test]
fn vectors_of_short_pointers_convert_lane_by_lane() {
    let body = "%bits = insertelement <2 x i32> <i32 poison, i32 8>, i32 %id, i32 0
                %short = inttoptr <2 x i32> %bits to <2 x ptr addrspace(6)>
                %moved = getelementptr i32, <2 x ptr addrspace(6)> %short, <2 x i32> <i32 1, i32 2>
                %long = addrspacecast <2 x ptr addrspace(6)> %moved to <2 x ptr addrspace(4)>
                %back = addrspacecast <2 x ptr addrspace(4)> %long to <2 x ptr addrspace(6)>
                %x = ptrtoint <2 x ptr addrspace(6)> %back to <2 x i32>
                %product = call i32 @llvm.vector.reduce.mul.v2i32(<2 x i32> %x)
                store i32 %product, ptr addrspace(1) %own";
    assert_eq!(run("gfx942", 64, body, &noise()).0[..64], (0..64).map(|id| (id + 4) * 16).collect::<Vec<_>>());
}

#[test]
fn vectors_may_have_thousands_of_lanes_or_shuffle_wide_ones() {
    let body = "%all = load <2000 x i32>, ptr addrspace(1) %in, align 4
                %most = call i32 @llvm.vector.reduce.umax.v2000i32(<2000 x i32> %all)
                %wide = load <2 x i128>, ptr addrspace(1) %in, align 4
                %picked = shufflevector <2 x i128> %wide, <2 x i128> <i128 5, i128 6>, <4 x i32> <i32 1, i32 poison, i32 3, i32 0>
                store <4 x i128> %picked, ptr addrspace(1) %out, align 4
                %last = getelementptr i32, ptr addrspace(1) %out, i32 16
                store i32 %most, ptr addrspace(1) %last";
    let input = noise();
    let output = run("gfx942", 1, body, &input).0;
    assert_eq!([&output[..4], &output[8..12], &output[12..16]], [&input[4..8], &[6, 0, 0, 0], &input[..4]]);
    assert_eq!(Some(&output[16]), input[..2000].iter().max());
}

#[test]
fn each_lane_may_have_its_own_resource_and_scalar_offset() {
    let body = "%group = urem i32 %id, 5
                %base = getelementptr [100 x i32], ptr addrspace(1) %in, i32 %group
                %r = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %base, i16 0, i64 400, i32 %format)
                %w = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %own, i16 0, i64 4, i32 %format)
                %scalar = and i32 %id, 12
                %wanted = icmp ne i32 %id, 7
                br i1 %wanted, label %work, label %done
              work:
                %x = call <4 x i32> @llvm.amdgcn.raw.ptr.buffer.load.v4i32(ptr addrspace(8) %r, i32 8, i32 %scalar, i32 0)
                %y = extractelement <4 x i32> %x, i32 3
                call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 %y, ptr addrspace(8) %w, i32 0, i32 0, i32 0)
                %old = call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.add.i32(i32 %id, ptr addrspace(8) %w, i32 0, i32 0, i32 0)
                br label %done
              done:";
    let input = noise();
    let value = |id: usize| if id == 7 { 0 } else { input[id % 5 * 100 + (id & 12) / 4 + 5].wrapping_add(id as u32) };
    for mcpu in EVERY_FAMILY {
        assert_eq!(run(mcpu, 64, body, &input).0[..64], (0..64).map(value).collect::<Vec<_>>(), "{mcpu}");
    }
}

#[test]
fn append_and_consume_count_the_active_lanes() {
    let body = "store i32 100, ptr addrspace(3) @lds
                %some = icmp ugt i32 %id, 40
                br i1 %some, label %append, label %done
              append:
                %before = call i32 @llvm.amdgcn.ds.append.p3(ptr addrspace(3) @lds, i1 false)
                br label %done
              done:
                %seen = phi i32 [0, %entry], [%before, %append]
                call void @llvm.amdgcn.wave.barrier()
                %then = call i32 @llvm.amdgcn.ds.consume.p3(ptr addrspace(3) @lds, i1 false)
                %end = load i32, ptr addrspace(3) @lds
                %high = mul i32 %seen, 1000000
                %middle = mul i32 %then, 1000
                %both = add i32 %high, %middle
                %all = add i32 %both, %end
                store i32 %all, ptr addrspace(1) %own";
    let expected: Vec<u32> = (0..64).map(|id| if id > 40 { 100_123_059 } else { 123_059 }).collect();
    for mcpu in ["gfx803", "gfx942", "gfx1201/64"] {
        assert_eq!(run(mcpu, 64, body, &[0]).0[..64], expected, "{mcpu}");
    }
}
