//! Source lines, from each language to the faults of the emulator and to errors.

use wavelift::emu::{self, Arg, Finding, Launch};
use wavelift::{Compiled, Compiler, Language, Library, Options, Pass, SourceLine, Target};

const LLVM: &str = include_str!("../bitcode/lines.ll");
const BITCODE: &[u8] = include_bytes!("../bitcode/lines.22.bc");
const SPIRV: &[u8] = include_bytes!("stray.spv");

const PUT: &str = "function @put(%to: ptr.global) [exported] {
    store %to, i32 1 [volatile]
    return
}
";
const CALLS: &str = "kernel @k(%out: ptr.global) {
    call @put(%out)
    %far: ptr.global = ptr_add %out, i64 400
    call @put(%far)
    return
}
";

fn compiler(mcpu: &str) -> Compiler {
    let (target, source_path) = (Some(Target::parse(mcpu).unwrap()), "input".into());
    Compiler::with_options(Options { target, source_path, debug_info: true, ..Options::default() })
}

fn compile(source: impl AsRef<[u8]>, language: Language) -> Compiled {
    compiler("gfx1100").compile_source(source, language).unwrap()
}

/// Runs four work-items on a buffer of four words.
fn fault(object: &[u8], value: Option<u32>) -> Finding {
    let mut args: Vec<_> = [Arg::buffer(&[0u32; 4])].into_iter().chain(value.map(Arg::value)).collect();
    match Launch::new("", &[4], &[4]).run(object, &mut args) {
        Err(emu::Error::Fault(finding)) => *finding,
        other => panic!("{other:?}"),
    }
}

fn places(lines: &[SourceLine]) -> Vec<String> {
    lines.iter().map(|line| format!("{line} {}", line.function)).collect()
}

#[test]
fn a_fault_names_the_line_and_the_call_that_it_is_inlined_at() {
    for mcpu in ["gfx600", "gfx803", "gfx942", "gfx1200"] {
        let object = compiler(mcpu).compile_source(PUT.to_owned() + CALLS, Language::Wir).unwrap().bytes;
        let message = fault(&object, None).to_string();
        let trace = "
   from input:2:5, in put
        store %to, i32 1 [volatile]
   from input:8:5, in k
        call @put(%far)
     in work-group";
        assert!(message.contains(trace), "{message}");
    }
}

#[test]
fn a_line_is_quoted_whatever_ends_it() {
    for end in ["\n", "\r\n", "\r"] {
        let contents = format!("\u{feff}one{end}{end}\tthree{end}four");
        let quoted = [1, 2, 3, 4, 5].map(|line| SourceLine::new("file", line, 0, "", Some(contents.as_bytes())).text);
        assert_eq!(quoted.each_ref().map(Option::as_deref), [Some("one"), None, Some("three"), Some("four"), None]);
    }
}

#[test]
fn the_code_of_a_library_counts_as_its_call() {
    let mut compiler = compiler("gfx900");
    compiler.options.libraries.push(Library::read("put", PUT, Language::Wir).unwrap());
    let source = format!("{CALLS}function @put(%to: ptr.global) [imported]");
    let object = compiler.compile_source(source, Language::Wir).unwrap().bytes;
    assert_eq!(places(&fault(&object, None).source), ["input:4:5 k"]);
}

#[test]
fn llvm_ir_gives_the_lines_of_its_debug_information() {
    let object = compile(LLVM, Language::Llvm).bytes;
    assert!(object == compile(BITCODE, Language::Bitcode).bytes);
    let [first, second] = [1, 2].map(|which| fault(&object, Some(which)).source);
    let (store, file) = ("/include/put.h:2:3 put", "/nowhere/a, \"b\").c");
    assert_eq!(places(&first), [store, &format!("{file}:12:9 stray")]);
    assert_eq!(places(&second), [store, &format!("{file}:6:5 wrapper"), &format!("{file}:13:9 stray")]);
    assert_eq!([first[0].text.as_deref(), first[1].text.as_deref()], [Some("to[at] = at;"), None]);
}

#[test]
fn llvm_ir_without_debug_information_gives_its_own_lines() {
    let source =
        "define amdgpu_kernel void @k(ptr addrspace(1) %p) {\r\n\r\n store i32 1, ptr addrspace(1) null\r\n ret void }";
    assert_eq!(places(&fault(&compile(source, Language::Llvm).bytes, None).source), ["input:3:2 k"]);
}

#[test]
fn shaders_give_their_lines() {
    let wgsl = "@group(0) @binding(0) var<storage, read_write> values: array<u32>;
fn put(at: u32) {
    values[at] = at;
}
@compute @workgroup_size(4) fn main(@builtin(local_invocation_index) id: u32) {
    put(id);
    put(id + 100);
}";
    // Indices are kept within the size that the host gives, so that is too large.
    let lines = |compiled: Compiled| fault(&compiled.bytes, Some(4096)).source;
    let [wgsl, spirv] = [compile(wgsl, Language::Wgsl), compile(SPIRV, Language::Spirv)].map(lines);
    assert_eq!(places(&wgsl), ["input:3:5 put", "input:7:5 main"]);
    assert_eq!(places(&spirv), ["stray.comp:6 put", "stray.comp:11 main"]);
    assert_eq!([&wgsl, &spirv].map(|lines| lines[0].text.as_deref()), [Some("values[at] = at;"); 2]);
}

#[test]
fn an_error_names_the_line_of_the_user_with_and_without_debug_info() {
    // The first is found by the reader, and the second after inlining.
    for refused in ["call void %to(i32 %at", "call void asm sideeffect \"v_nothing\", \"v\"(i32 %at"] {
        let source = LLVM.replace("store volatile i32 %at, ptr addrspace(1) %p", &format!("{refused})"));
        let errors = [false, true].map(|debug_info| {
            let mut compiler = compiler("gfx900");
            compiler.options.debug_info = debug_info;
            compiler.compile_source(&source, Language::Llvm).unwrap_err()
        });
        assert_eq!(errors[0], errors[1]);
        assert_eq!(errors[0].location().unwrap().line, 6);
        assert!(errors[0].to_string().ends_with("; from /include/put.h:2:3"), "{}", errors[0]);
    }
}

#[test]
fn each_printed_access_has_its_location() {
    let mut compiler = compiler("gfx803");
    compiler.options.print_after = Pass::ALL.to_vec();
    let Compiled { lines, report, .. } = compiler.compile_source(PUT.to_owned() + CALLS, Language::Wir).unwrap();
    assert!(lines.printouts.len() > 15);
    // In a printout, values have their own numbers.
    let without_names =
        |text: &str| text.split('%').map(|rest| rest.trim_start_matches(char::is_alphanumeric)).collect::<String>();
    let listing = without_names(report.listing());
    for printout in lines.printouts.iter().filter(|printout| printout.pass != Pass::Uniformity) {
        let mut code = printout.text.lines().filter(|line| line.starts_with(' '));
        assert!(code.all(|line| listing.contains(&without_names(line))));
        let stores = printout
            .text
            .lines()
            .zip(&printout.locations)
            .filter(|(text, _)| text.contains("store") && !text.contains("drain"));
        let found: Vec<_> = stores.map(|(_, loc)| lines.locations[loc.unwrap()].line).collect();
        assert_eq!(found, vec![2; 1 + usize::from(printout.function.is_some())], "{:?}", printout.pass);
    }
}

#[test]
fn deep_or_circular_calls_are_cut_short() {
    let call = |n| format!("function @f{n}(%to: ptr.global) {{\n call @f{}(%to)\n return\n}}\n", n - 1);
    let chain: String = (1..=3000).map(call).collect();
    let source = [PUT.replace("@put", "@f0"), chain, CALLS.replace("@put", "@f3000")].concat();
    let lines = fault(&compile(source, Language::Wir).bytes, None).source;
    assert_eq!((lines.len(), &*lines[0].function, &*lines[64].function), (65, "f0", "k"));

    let circle = LLVM.replace("line: 13, column: 9, scope: !23", "line: 13, scope: !20, inlinedAt: !24");
    let circle = circle.replace("DILexicalBlock(scope: !20", "DILexicalBlock(scope: !23");
    let object = compile(circle, Language::Llvm).bytes;
    assert_eq!([1, 2].map(|which| fault(&object, Some(which)).source.len()), [1, 3]);
}

#[test]
fn damaged_debug_information_never_panics() {
    let (mut random, mut compiler) = (fastrand::Rng::with_seed(1), compiler("gfx900"));
    let mut damaged = |bytes: &[u8], from: usize| {
        let mut bytes = bytes.to_vec();
        let at = random.usize(from..bytes.len());
        bytes[at] ^= 1 << random.u8(..7);
        bytes
    };
    let sources = [(LLVM.as_bytes(), Language::Llvm), (BITCODE, Language::Bitcode), (SPIRV, Language::Spirv)];
    for (source, language) in sources {
        let compiled = (0..150).filter(|_| compiler.compile_source(damaged(source, 0), language).is_ok()).count();
        assert!(compiled > 10, "{language:?}");
    }
    let object = compile(LLVM, Language::Llvm).bytes;
    let plain = Compiler::new(Target::parse("gfx1100").unwrap()).compile_source(LLVM, Language::Llvm).unwrap().bytes;
    // The DWARF starts where the names of the sections are without it, and the section headers follow it.
    let start = plain.windows(7).position(|window| window == b"\0.note\0").unwrap();
    let end = object.windows(7).position(|window| window == b"\0.note\0").unwrap();
    let depths =
        (0..300).map(|_| fault(&[&damaged(&object[..end], start), &object[end..]].concat(), Some(2)).source.len());
    let depths: Vec<_> = depths.collect();
    assert!(depths.contains(&0) && depths.contains(&3));
}
