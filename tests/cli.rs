//! The command line, as a user calls it.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

const SQUARE: &str = r#"kernel @"sq \"é\" x: y"(%data: ptr.global [name "- a: 'b' #"]) {
    %id: i32 = local_id.x
    %small: i1 = icmp.ult %id, 3
    branch %small, work, done
work:
    %wide: i64 = zext %id
    %offset: i64 = mul %wide, 4
    %at: ptr.global = ptr_add %data, %offset
    %x: i32 = load %at
    %square: i32 = mul %x, %x
    store %at, %square
    jump done
done:
    return
}
"#;

/// A folder with `square.wir` in it.
struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        let folder = Folder(TempDir::new().unwrap());
        folder.write("square.wir", SQUARE);
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    /// What a command prints to both streams, after checking its exit status.
    fn call(&self, arguments: &str, status: i32) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wavelift"));
        let output = command.args(arguments.split(' ')).current_dir(&self.0).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "wavelift {arguments}\n{text}");
        text
    }

    fn expect(&self, arguments: &str, status: i32, wanted: &str) {
        let text = self.call(arguments, status);
        assert!(text.contains(wanted), "wavelift {arguments} does not print `{wanted}`:\n{text}");
    }
}

#[test]
fn compiles_and_runs() {
    let folder = Folder::new();
    folder.expect("compile square.wir --mcpu gfx803 --summary", 0, "0 bytes of scratch, occupancy");
    for input in ["square.hsaco", "square.wir --mcpu gfx1100 --wave64"] {
        folder.expect(&format!("run {input} --grid 4 --block 4 --arg i32[]:2,3,4,5"), 0, "4, 9, 16, 5");
    }
}

#[test]
fn odd_names_survive_every_text_form() {
    let folder = Folder::new();
    folder.call("compile square.wir --mcpu gfx900", 0);
    folder.call("compile square.wir --emit ir -o again.wir", 0);
    folder.call("compile again.wir --mcpu gfx900", 0);
    assert_eq!(folder.read("again.hsaco"), folder.read("square.hsaco"));
    folder.call("compile square.wir --mcpu gfx900 --emit asm -o square.s", 0);
    folder.call("asm square.s --mcpu gfx900 -o assembled.hsaco", 0);
    assert_eq!(folder.call("disasm assembled.hsaco", 0).into_bytes(), folder.read("square.s"));
}

#[test]
fn bad_input_names_its_place_and_leaves_the_output() {
    let folder = Folder::new();
    folder.write("bad.wir", &SQUARE.replace("mul %x, %x", "mul %x, %wide"));
    folder.write("out.hsaco", "precious");
    folder.expect("compile bad.wir --mcpu gfx803 -o out.hsaco", 1, "bad.wir:10:");
    folder.expect("compile square.wir --mcpu gfx1100x -o out.hsaco", 1, "`gfx1100`");
    folder.expect("compile square.wir -o out.hsaco", 1, "no target");
    folder.expect("compile missing.wir --mcpu gfx803 -o out.hsaco", 1, "cannot read missing.wir");
    folder.expect("compile square.wir bad.wir --mcpu gfx803 -o out.hsaco", 2, "two inputs");
    folder.expect("compile square.wir --emit ir --out-dir .", 2, "over itself");
    assert_eq!(folder.read("out.hsaco"), b"precious");
}

#[test]
fn many_inputs_each_get_the_target_that_they_name() {
    let folder = Folder::new();
    for name in ["gfx600", "gfx1030"] {
        folder.write(&format!("{name}.wir"), &format!("processor \"{name}\"\n{SQUARE}"));
    }
    folder.call("compile gfx600.wir gfx1030.wir --out-dir out", 0);
    folder.expect("disasm out/gfx600.hsaco", 0, "amdhsa--gfx600");
    folder.expect("disasm out/gfx1030.hsaco", 0, "amdhsa--gfx1030");
}

#[test]
fn a_large_file_gives_the_same_on_two_threads() {
    let folder = Folder::new();
    folder.write("large.wir", &format!("{SQUARE};{}\n{}", " ".repeat(600_000), SQUARE.replace("sq ", "second ")));
    for jobs in [1, 2] {
        folder.call(&format!("compile large.wir --mcpu gfx900 --jobs {jobs} -o {jobs}.hsaco"), 0);
    }
    assert_eq!(folder.read("1.hsaco"), folder.read("2.hsaco"));
}

#[test]
fn shows_its_work() {
    let folder = Folder::new();
    let expect = |flags: &str, wanted| folder.expect(&format!("compile square.wir --mcpu gfx700 {flags}"), 0, wanted);
    expect("--emit dot", "xlabel = divergent");
    expect("--emit mir", "buffer_load_dword");
    expect("--print-after legalize", "= kernarg");
    expect("--time-passes --repeat 2", "regalloc");
    folder.expect("targets", 0, "fiji");
    folder.expect("completions bash", 0, "--print-after");
}

#[test]
fn refuses_a_virtual_gpu_that_rocm_cannot_have() {
    let folder = Folder::new();
    folder.expect("virtual-gpu gfx600 -- true", 2, "does not know gfx600");
    folder.expect("virtual-gpu gfx11-generic -- true", 2, "no single GPU");
    folder.expect("virtual-gpu gfx900:xnack+ -- true", 2, "XNACK cannot be on");
}

#[test]
fn no_command_writes_over_its_input() {
    let folder = Folder::new();
    folder.call("compile square.wir --mcpu gfx900", 0);
    folder.call("disasm square.hsaco -o square.s", 0);
    let files = || ["square.wir", "square.hsaco", "square.s"].map(|name| folder.read(name));
    let before = files();
    for command in [
        "compile square.wir --mcpu gfx900 -o ./square.wir",
        "disasm square.hsaco -o square.hsaco",
        "asm square.s -o square.s",
        "run square.hsaco --grid 1 --block 1 --arg i32[1] --trace square.hsaco",
        "run square.hsaco --grid 1 --block 1 --arg i32[1] --stats square.hsaco",
    ] {
        folder.expect(command, 2, "over itself");
    }
    assert_eq!(files(), before);
}

#[cfg(target_os = "linux")]
#[test]
fn outputs_are_whole_and_respect_redirection() {
    let folder = Folder::new();
    let shell = |script: &str| {
        let mut command = Command::new("sh");
        command.args(["-c", script, env!("CARGO_BIN_EXE_wavelift")]).current_dir(&folder.0).output().unwrap()
    };
    let ir = folder.call("compile square.wir --emit ir", 0);
    shell(r#"{ echo a; "$0" compile square.wir --emit ir -o /dev/stdout; echo b; } > log"#);
    shell(r#""$0" compile square.wir --emit ir -o /dev/fd/3 3>> log"#);
    assert_eq!(folder.read("log"), format!("a\n{ir}b\n{ir}").as_bytes());

    let full_disk = shell(r#"trap '' XFSZ; ulimit -f 1; "$0" compile square.wir --mcpu gfx900"#);
    assert_eq!(full_disk.status.code(), Some(1));
    assert_eq!(shell("ls -A").stdout, b"log\nsquare.wir\n");
}

#[test]
fn a_file_without_kernels_gets_a_warning() {
    let folder = Folder::new();
    folder.write("empty.wir", "; Nothing.\n");
    folder.expect("compile empty.wir --mcpu gfx900", 0, "warning: empty.wir: there is no kernel");
}

#[test]
fn carriage_returns_end_lines() {
    let folder = Folder::new();
    let assembly = folder.call("compile square.wir --mcpu gfx900 --emit asm", 0);
    for end in ["\r", "\r\n"] {
        folder.write("saved.wir", &format!("; A comment.\n{SQUARE}").replace('\n', end));
        assert_eq!(folder.call("compile saved.wir --mcpu gfx900 --emit asm", 0), assembly);
        folder.write("saved.s", &format!("; A comment.\n{assembly}").replace('\n', end));
        folder.call("asm saved.s", 0);
        assert_eq!(folder.call("disasm saved.hsaco", 0), assembly);
        folder.write("bad.wir", &SQUARE.replace("mul %x, %x", "mul %x, %wide").replace('\n', end));
        folder.expect("compile bad.wir --mcpu gfx900", 1, "bad.wir:10:");
    }
}

#[test]
fn run_refuses_an_object_for_another_processor() {
    let folder = Folder::new();
    folder.call("compile square.wir --mcpu gfx900", 0);
    folder.expect("run square.hsaco --grid 1 --block 1 --arg i32[]:3 --mcpu gfx900", 0, "[9]");
    folder.expect("run square.hsaco --grid 1 --block 1 --arg i32[]:3 --mcpu gfx1100", 1, "not gfx1100");
}

#[test]
fn numpy_files_are_read_rightly_or_refused() {
    let folder = Folder::new();
    let run = |descr: &str, status, wanted| {
        let header = format!("{:117}\n", format!("{{'descr': {descr}, 'fortran_order': False, 'shape': (1,), }}"));
        let file = [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &[3, 0, 0, 0]].concat();
        fs::write(folder.0.path().join("X.NPY"), file).unwrap();
        folder.expect("run square.wir --mcpu gfx900 --grid 1 --block 1 --arg X.NPY", status, wanted);
    };
    run("'<i4'", 0, "[9]");
    run("[('a', '<i2', (2,))]", 0, "[9, 0, 0, 0]");
    for descr in ["'>i4'", "[('a', '>i4')]", "[('a', '<i2'), ('b', [('c', '>i2', (1,))])]"] {
        run(descr, 1, "big-endian");
    }
}

#[test]
fn the_example_in_the_help_runs() {
    let folder = Folder::new();
    folder.write("saxpy.wir", include_str!("../examples/saxpy.wir"));
    folder.call("compile saxpy.wir --mcpu gfx803", 0);
    let help = folder.call("run --help", 0);
    let (_, example) = help.trim().rsplit_once("  wavelift ").unwrap();
    folder.expect(&example.replace('\'', ""), 0, "[12.0, 14.0, 16.0, 18.0]");
}

#[test]
fn a_trace_has_one_wave_and_ends_at_a_fault() {
    let folder = Folder::new();
    let trace = |launch: &str, status| {
        folder.call(&format!("run square.wir --mcpu gfx1100 --trace trace.s {launch}"), status);
        String::from_utf8(folder.read("trace.s")).unwrap()
    };
    let whole = trace("--grid 4 --block 4 --arg i32[4]", 0);
    assert!(whole.contains("s_waitcnt") && whole.ends_with("s_endpgm\n"), "{whole}");
    assert_eq!(trace("--grid 256 --block 128 --arg i32[4] --seed 3", 0), whole);
    folder.call("asm trace.s --mcpu gfx1100 --show-encoding", 0);
    let cut = trace("--grid 4 --block 4 --arg i32[1]", 1);
    assert!(whole.starts_with(&cut) && cut.lines().last().unwrap().starts_with("global_load"), "{cut}");
}

#[test]
fn each_input_is_linked_with_the_libraries() {
    let folder = Folder::new();
    for name in ["a.ll", "b.ll"] {
        folder.write(name, "define amdgpu_kernel void @k() { call void @f() ret void }");
    }
    folder.write("f.ll", "define void @f() { ret void }");
    folder.call("compile a.ll b.ll --mcpu gfx900 --link f.ll", 0);
    assert_eq!(folder.read("a.hsaco"), folder.read("b.hsaco"));
    assert!(folder.call("compile a.ll --mcpu gfx900 --link square.wir", 1).contains("`@f` is used"));
    assert!(folder.call("compile a.ll --mcpu gfx900 --link f.ll -o f.ll", 2).contains("over itself"));
}

#[test]
fn the_summary_has_code_size_and_spills_in_both_forms() {
    let folder = Folder::new();
    folder.write("two.wir", &format!("kernel @zero() {{\n return\n}}\n{SQUARE}"));
    folder.expect("compile two.wir --mcpu gfx900 --summary", 0, "waves, 4 bytes of code, 0 SGPR and 0 VGPR spills\n");
    let kernels: serde_json::Value =
        serde_json::from_str(&folder.call("compile --summary=json two.wir square.wir --mcpu gfx900", 0)).unwrap();
    let sizes: Vec<_> =
        kernels.as_array().unwrap().iter().map(|kernel| kernel["code_size"].as_u64().unwrap()).collect();
    assert_eq!(sizes, [4, sizes[2], sizes[1]]);
    folder.expect("disasm square.hsaco", 0, &format!("x: y\", {}\n", sizes[1]));
    assert_eq!((&kernels[2]["input"], &kernels[2]["name"]), (&"square.wir".into(), &"sq \"é\" x: y".into()));
    folder.expect("compile two.wir --mcpu gfx900 --summary=json --emit asm", 2, "-o");
    folder.write("odd.wir", "kernel @\"a\\nb\"() {\n return\n}");
    folder.expect("compile odd.wir --mcpu gfx900 --summary --emit ir", 0, "return\n}\na b: ");
}

#[test]
fn run_takes_a_demangled_name() {
    let symbols =
        ["_ZN2fx4blurIfEEvPT_", "_ZN2fx4blurIiEEvPT_", "_Z4fillPi", "_Z4fillPf", "_ZN2fx4fillEPi", "_ZN2fx3addEPi"];
    let kernel =
        |(number, symbol)| format!("kernel @{symbol}(%out: ptr.global) {{\n store %out, i32 {number}\n return\n}}\n");
    let folder = Folder::new();
    folder.write("many.wir", &symbols.iter().enumerate().map(kernel).collect::<String>());
    folder.call("compile many.wir --mcpu gfx900", 0);
    let run = |name: &str, status, wanted: &str| {
        folder.expect(&format!("run many.hsaco --grid 1 --block 1 --arg i32[]:9 --kernel {name}"), status, wanted);
    };
    let names = ["void\tfx::blur<float>(float\t*)", "blur<int>", "_Z4fillPi", "fill(float*)", "fx::fill", "add"];
    names.iter().enumerate().for_each(|(number, name)| run(name, 0, &format!("[{number}]")));
    run("fill", 1, "could be any of `fill(int*)`, `fill(float*)`\n");
    run("blur", 1, "could be any of `fx::blur<float>(float*)`, `fx::blur<int>(int*)`");
    run("sharpen", 1, "there is no kernel `sharpen`, only `fx::blur<float>(float*)`");
}

#[test]
fn a_page_goes_to_a_file_even_after_a_fault() {
    let folder = Folder::new();
    folder.call("compile square.wir --mcpu gfx900 --emit html", 0);
    assert!(folder.read("square.html").starts_with(b"<!doctype html>"));
    folder.call("run square.wir --mcpu gfx900 --grid 4 --block 4 --arg i32[]:2 --html run.html", 1);
    assert!(String::from_utf8(folder.read("run.html")).unwrap().contains("outside every buffer"));
    folder.expect("run square.wir --mcpu gfx900 --grid 1 --block 1 --html square.wir", 2, "over itself");
    folder.expect("run square.wir --mcpu gfx900 --grid 1 --block 1 --html out --stats out", 2, "two outputs");
}

#[test]
fn a_page_does_not_replace_the_source_that_it_shows() {
    let folder = Folder::new();
    folder.write("k.cl", "kernel void k() {}");
    folder.write(
        "k.ll",
        r#"define amdgpu_kernel void @k() !dbg !1 {
  ret void, !dbg !2
}
!0 = !DIFile(filename: "k.cl", directory: "")
!1 = distinct !DISubprogram(name: "k", scope: !0, file: !0, line: 1)
!2 = !DILocation(line: 1, column: 18, scope: !1)
"#,
    );
    folder.expect("compile k.ll --mcpu gfx900 --emit html -o k.cl", 2, "over itself");
    folder.expect("run k.ll --mcpu gfx900 --grid 1 --block 1 --html k.cl", 2, "over itself");
    assert_eq!(folder.read("k.cl"), b"kernel void k() {}");
}

#[test]
fn constants_are_set_in_a_source_but_not_in_an_object() {
    let folder = Folder::new();
    folder.write(
        "fill.wgsl",
        "@id(1) override x: i32; @group(0) @binding(0) var<storage, read_write> v: i32;
        @compute @workgroup_size(1) fn main() { v = x; }",
    );
    let launch = "--grid 1 --block 1 --arg i32[1]";
    assert_eq!(folder.call(&format!("run fill.wgsl --mcpu gfx900 --set x=-4 {launch}"), 0), "arg0 = [-4]\n");
    folder.call("compile fill.wgsl --mcpu gfx900 --set 1=0x10", 0);
    assert_eq!(folder.call(&format!("run fill.hsaco {launch}"), 0), "arg0 = [16]\n");
    assert!(folder.call(&format!("run fill.hsaco --set x=1 {launch}"), 1).contains("already compiled"));
    assert!(folder.call("compile fill.wgsl --mcpu gfx900 --set x", 2).contains("such as 0=64"));
}
