//! What a host can ask of a shader: constants, bindings and robust buffer access; and tables and physical pointers.

use wavelift::emu::{Arg, Launch};
use wavelift::{Compiled, Compiler, Error, ErrorKind, Language, Options, Target};
use wavelift_mc::object::Image;

const TARGETS: [&str; 6] = ["gfx600", "gfx803", "gfx942", "gfx1030", "gfx1100", "gfx1201"];
const CONSTANTS: &[u8] = include_bytes!("constants.spv");
const ROBUST: &[u8] = include_bytes!("robust.spv");
const OVERRIDES: &str = "
    @id(3) override lanes: u32 = 2;
    override gain: f32;
    override bias = -i32(lanes);
    @group(1) @binding(4) var<storage, read_write> results: array<i32, 8>;
    @compute @workgroup_size(lanes) fn main(@builtin(local_invocation_index) own: u32) {
        results[own] = i32(gain * f32(own)) + bias;
    }";

fn compiler(target: &str, constants: &[(&str, &str)]) -> Compiler {
    let mut options = Options { target: Some(Target::parse(target).unwrap()), ..Options::default() };
    constants.iter().for_each(|(key, value)| _ = options.set(key, value));
    Compiler::with_options(options)
}

fn compile(source: impl AsRef<[u8]>, target: &str, constants: &[(&str, &str)]) -> Result<Compiled, Error> {
    let language = if source.as_ref().starts_with(&[3, 2]) { Language::Spirv } else { Language::Wgsl };
    compiler(target, constants).compile_source(source, language)
}

/// Runs one work-group.
#[track_caller]
fn run(compiled: &Compiled, args: &mut [Arg]) {
    let group = compiled.kernels[0].required_group_size.unwrap();
    let report = Launch::new("", &group, &group).run(&compiled.bytes, args).unwrap();
    assert!(report.warnings.is_empty(), "{:?}", report.warnings);
}

fn listed(compiled: &Compiled) -> Vec<String> {
    let constants = compiled.kernels[0].constants.iter();
    let mut all: Vec<_> =
        constants.map(|it| format!("{:?} {}: {} = {}", it.id, it.name, it.type_name, it.value)).collect();
    all.sort();
    all
}

#[test]
fn constants_are_set_by_id_or_by_name() {
    let all = [("0", "3"), ("LANES", "8"), ("bias", "-7"), ("2", "2.25"), ("is_doubled", "true"), ("8", "0x500000000")];
    for (constants, expected) in [(&all[..1], [106, 3, -6, 2, 6, 0]), (&all, [136, 16, -14, 3, 9, 5])] {
        let mut args = [Arg::buffer(&[0; 6]), Arg::value(100), Arg::value(24)];
        run(&compile(CONSTANTS, "gfx1100", constants).unwrap(), &mut args);
        assert_eq!(args[0].to_vec::<i32>(), expected);
    }
    for (constants, expected) in
        [(&[("gain", "2")][..], [-2, 0, 0, 0]), (&[("gain", "1e1"), ("lanes", "3")], [-3, 7, 17, 0])]
    {
        let mut args = [Arg::buffer(&[0; 8])];
        run(&compile(OVERRIDES, "gfx1100", constants).unwrap(), &mut args);
        assert_eq!(args[0].to_vec::<i32>()[..4], expected);
    }
}

#[test]
fn operations_on_constants_take_vectors_and_arrays() {
    let compiled = compile(include_bytes!("operations.spv"), "gfx1100", &[("0", "3"), ("1", "1.0001")]).unwrap();
    let mut args = [Arg::buffer(&[9; 13])];
    run(&compiled, &mut args);
    assert_eq!(args[0].to_vec::<i32>(), [3, -1, -4, -1, 2, 2, 1f32.to_bits() as i32, 3, 0, 0, 3, 0, 9]);
    assert_eq!(compiled.kernels[0].arguments[0].name, "set0.binding3");
}

#[test]
fn bad_settings_are_refused() {
    let (lanes, gain, overrides) = (("0", "4"), ("gain", "1"), OVERRIDES.as_bytes());
    for (source, constants, message) in [
        (CONSTANTS, &[][..], "the constant 0 has two defaults"),
        (CONSTANTS, &[("LANE", "4")], "no constant `LANE`"),
        (CONSTANTS, &[lanes, ("3", "4")], "no constant `3`"),
        (CONSTANTS, &[("0", "-1")], "the type u32, which `-1` does not fit"),
        (CONSTANTS, &[lanes, ("bias", "2147483648")], "the type i32, which"),
        (CONSTANTS, &[lanes, ("bias", "1.5")], "the type i32, which"),
        (CONSTANTS, &[lanes, ("bias", "0x-5")], "the type i32, which"),
        (CONSTANTS, &[lanes, ("gain", "1e39")], "the type f32, which"),
        (CONSTANTS, &[lanes, ("is_doubled", "2")], "the type bool, which"),
        (ROBUST, &[lanes], "no constant `0`"),
        (overrides, &[], "`gain` has no default"),
        (overrides, &[gain, ("4", "1")], "no constant `4`"),
        (overrides, &[gain, ("3", "0.5")], "the type u32, which"),
    ] {
        let error = compile(source, "gfx1100", constants).unwrap_err();
        assert!(error.message().contains(message) && error.kind() == ErrorKind::Invalid, "{message}: {error}");
    }
    let error = compiler("gfx1100", &[lanes]).compile_source("", Language::Wir).unwrap_err();
    assert!(error.message().contains("only shaders have constants"), "{error}");
}

#[test]
fn a_host_can_bind_by_number() {
    let mut compiler = compiler("gfx1100", &[("0", "8"), ("gain", "0.1")]);
    let compiled = compiler.compile_source(CONSTANTS, Language::Spirv).unwrap();
    let kernel = &compiled.kernels[0];
    let arguments: Vec<_> = kernel.arguments.iter().map(|it| (&*it.name, it.binding, it.size_of)).collect();
    assert_eq!(
        arguments,
        [("Results", Some([2, 5]), None), ("Pushed", None, None), ("Results.size", None, Some([2, 5]))]
    );
    assert_eq!(kernel.required_group_size, Some([8, 1, 1]));
    let expected = [
        "Some(0) LANES: u32 = 8",
        "Some(1) bias: i32 = -3",
        "Some(2) gain: f32 = 0.1",
        "Some(7) is_doubled: bool = false",
        "Some(8) big: u64 = 1",
    ];
    assert_eq!(listed(&compiled), expected);

    // The metadata has the same, and so have the IR's text and the assembly.
    assert_eq!(Image::read(&compiled.bytes).unwrap().kernels[0].info.as_ref(), Some(kernel));
    let module = wavelift::ir::parse(&compiler.read(CONSTANTS, Language::Spirv).unwrap().to_string()).unwrap();
    let again = &compiler.compile(&module).unwrap().kernels[0];
    assert_eq!((&again.arguments, &again.constants), (&kernel.arguments, &kernel.constants));
    assert_eq!(wavelift_mc::assemble(&compiled.assembly().unwrap(), None).unwrap(), compiled.bytes);

    let compiled = compile(OVERRIDES, "gfx1100", &[("gain", "2"), ("3", "5")]).unwrap();
    assert_eq!(listed(&compiled), ["None bias: i32 = -5", "None gain: f32 = 2.0", "Some(3) lanes: u32 = 5"]);
    assert_eq!(compiled.kernels[0].arguments[0].binding, Some([1, 4]));
}

#[test]
fn outside_a_buffer_loads_give_zero_and_stores_do_nothing() {
    const INDICES: [i32; 8] = [0, 1, 2, 3, 4, 5, 1 << 20, -1000];
    let words = [0x0002_0001u32, 0x0004_0003, 0x0006_0005, 0x0008_0007, 0x000a_0009];
    // The last two buffers are longer than the kernel is told, to show any stray write.
    let args = || {
        let buffers = [
            &[9u32; 56][..],
            &INDICES.map(i32::cast_unsigned),
            &words,
            &[0, 0, 0, 11, 0, 0, 0, 12],
            &[0; 6],
            &[20; 6],
            &[0; 6],
        ];
        buffers.map(Arg::buffer).into_iter().chain([20, 12, 16].map(Arg::value)).collect::<Vec<_>>()
    };
    let at = |values: &[u32], index: i32| values.get(index as usize).copied().unwrap_or(0);
    let views = [&words[..], &[words[1], words[3]], &[0x0003_0002, 0x0006_0005, 0x0009_0008], &[11, 12], &[20; 4]];
    let row = |index| views.iter().map(move |view| at(view, index)).chain([words[4], 0]);
    let expected: Vec<u32> = INDICES.into_iter().flat_map(row).collect();
    for target in TARGETS {
        let mut args = args();
        run(&compile(ROBUST, target, &[]).unwrap(), &mut args);
        assert_eq!(args[0].to_vec::<u32>(), expected, "{target}");
        let written = [4, 5, 6].map(|place| args[place].to_vec::<u32>());
        assert_eq!(written, [[1, 2, 3, 0, 0, 0], [21, 21, 21, 21, 20, 20], [1, 2, 0, 0, 0, 0]], "{target}");
    }
    let mut compiler = compiler("gfx1100", &[]);
    compiler.options.robust_buffer_access = false;
    let unchecked = compiler.compile_source(ROBUST, Language::Spirv).unwrap();
    let outcome = Launch::new("", &[8], &[8]).run(&unchecked.bytes, &mut args());
    assert!(matches!(outcome, Err(wavelift::emu::Error::Fault(_))));
}

#[test]
fn tables_stay_in_constant_memory() {
    for source in [&include_bytes!("tables.spv")[..], include_bytes!("tables.opt.spv")] {
        let compiled = compile(source, "gfx1100", &[]).unwrap();
        let mut args = [Arg::buffer(&[0, 0, 0, 0, 63, 0, 0, 0, 5, 0, 0, 0, 20, 0, 0, 0])];
        run(&compiled, &mut args);
        assert_eq!(args[0].to_vec::<u32>(), [0, 7, 1, 1, 252, 7, 9, 2, 20, 2, 9, 4, 80, 1, 1, 3]);
        assert_eq!(compiled.kernels[0].scratch_size, 0);
    }
}

fn wgsl_table(global: &str, local: &str, length: u32) -> String {
    let elements: String = (0..length).map(|at| format!("{},", 3 * at)).collect();
    format!(
        "{global} @group(0) @binding(0) var<storage, read_write> v: array<u32, 2>;
        fn change(p: ptr<private, u32>) {{ *p = 1; }}
        @compute @workgroup_size(1) fn main() {{ {local} v[0] = t[v[0]] + t[1]; }}"
    )
    .replace("ELEMENTS", &elements)
}

#[test]
fn tables_of_wgsl_may_be_variables_and_may_be_long() {
    for (global, local, length, second) in [
        ("var<private> t = array<u32, 300>(ELEMENTS);", "", 300, 3),
        ("", "var t = array<u32, 300>(ELEMENTS);", 300, 3),
        ("", "var t = array<u32, 300>(ELEMENTS); t[v[1]] = 2;", 300, 2),
        ("var<private> t = array<u32, 300>(ELEMENTS);", "change(&t[v[1]]);", 300, 1),
        ("const t = array<u32, 2048>(ELEMENTS);", "", 2048, 3),
        ("var<private> t: array<u32, 2500> = array(ELEMENTS);", "", 2500, 3),
    ] {
        let compiled = compile(wgsl_table(global, local, length), "gfx1100", &[]).unwrap();
        let mut args = [Arg::buffer(&[length - 1, 1])];
        run(&compiled, &mut args);
        assert_eq!(args[0].to_vec::<u32>()[0], 3 * (length - 1) + second, "{global}{local}");
        assert_eq!(compiled.kernels[0].scratch_size == 0, second == 3, "{global}{local}");
    }
    for (global, local, message) in [
        ("const t = array<u32, 2048>(ELEMENTS);", "t[0] = 1;", "cannot be written"),
        ("const t = array<u32, 2049>(ELEMENTS);", "", "2049"),
        ("const t = array<u33, 2048>(ELEMENTS);", "", "u33"),
    ] {
        let error = compile(wgsl_table(global, local, 2048), "gfx1100", &[]).unwrap_err();
        assert!(error.message().contains(message) && error.position() == Some(0), "{message}: {error}");
    }
}

#[test]
fn physical_pointers_reach_global_memory() {
    const ADDRESS: &str = "define amdgpu_kernel void @k(ptr addrspace(1) %p) {
        store ptr addrspace(1) %p, ptr addrspace(1) %p
        ret void
    }";
    for target in TARGETS {
        // The emulator puts the first buffer at the same address in each run.
        let mut args = [Arg::buffer(&[0u64; 7])];
        let probe = compiler(target, &[]).compile_source(ADDRESS, Language::Llvm).unwrap();
        Launch::new("", &[1], &[1]).run(&probe.bytes, &mut args).unwrap();
        let base = args[0].to_vec::<u64>()[0];
        // `first`, then two nodes, of which the second is the head, then room for a third.
        let pushed = [(base + 24).to_le_bytes(), (base + 56).to_le_bytes(), (-4i64).to_le_bytes()].concat();
        let mut args = [Arg::buffer(&[0, 0, 30, base + 8, 12, 0, 0]), Arg::Value(pushed)];
        run(&compile(include_bytes!("physical.spv"), target, &[]).unwrap(), &mut args);
        assert_eq!(args[0].to_vec::<u64>(), [0, 0, 1 << 32 | 30, base + 8, 1 << 32 | 12, 42, 5], "{target}");
    }
}

#[test]
fn arrays_that_are_never_live_together_all_fit_in_registers() {
    let arm = |case| format!("case {case}u: {{ v[0] = pick(10 * {case}u); }}");
    let source = format!(
        "@group(0) @binding(0) var<storage, read_write> v: array<u32, 4>;
        fn pick(x: u32) -> u32 {{ var cache: array<u32, 16>; cache[v[1]] = x; return cache[v[2]]; }}
        @compute @workgroup_size(1) fn main() {{ switch v[0] {{ {} default: {{}} }} }}",
        (1..7).map(arm).collect::<String>()
    );
    let compiled = compile(source, "gfx1100", &[]).unwrap();
    let mut args = [Arg::buffer(&[5, 9, 9, 0])];
    run(&compiled, &mut args);
    assert_eq!((args[0].to_vec::<u32>()[0], compiled.kernels[0].scratch_size), (50, 0));
}
