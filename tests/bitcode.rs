//! LLVM's bitcode, from the files in `bitcode/`.

use std::fs;
use std::path::Path;

use wavelift::emu::{Arg, Launch};
use wavelift::{Compiler, ErrorKind, Language, Library, Target};

const MEMORY: &[u8] = include_bytes!("bitcode/memory.22.bc");

fn compiler() -> Compiler {
    Compiler::new(Target::parse("gfx900").unwrap())
}

/// The name, the bitcode and the text of each module that compiles.
fn files() -> Vec<(String, Vec<u8>, Vec<u8>)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut files = Vec::new();
    for entry in root.join("tests/bitcode").read_dir().unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if name.ends_with(".bc") && !name.starts_with("refused") {
            let text = |folder| fs::read(root.join(folder).join(name.split('.').next().unwrap()).with_extension("ll"));
            let text = text("tests/bitcode").or_else(|_| text("frontends/tests/llvm")).unwrap();
            files.push((name, fs::read(entry.path()).unwrap(), text));
        }
    }
    files.sort();
    assert!(files.len() >= 8);
    files
}

#[test]
fn bitcode_and_text_give_the_same_bytes() {
    for (name, bitcode, text) in files() {
        let compile = |source, language| compiler().compile_source(source, language).expect(&name).assembly().unwrap();
        assert_eq!(compile(&bitcode, Language::Bitcode), compile(&text, Language::Llvm), "{name}");
    }
}

#[test]
fn bitcode_is_known_by_its_magic_and_may_have_a_wrapper() {
    let expected = compiler().compile_source(MEMORY, Language::Bitcode).unwrap().bytes;
    let header = [0x0b17_c0de, 0, 20, MEMORY.len() as u32, 0].map(u32::to_le_bytes);
    let wrapped = [header.as_flattened(), MEMORY, &[0; 12]].concat();
    for source in [MEMORY, &wrapped] {
        assert_eq!(compiler().compile_source(source, Language::Llvm).unwrap().bytes, expected);
    }
    let error = compiler().compile_source("define void @f() { ret void }", Language::Bitcode).unwrap_err();
    assert!(error.message().contains("not LLVM bitcode"), "{error}");
}

#[test]
fn the_older_numbers_of_weak_linkage_give_way_to_a_strong_definition() {
    let mut compiler = compiler();
    compiler.options.libraries =
        vec![Library::read("zig", include_bytes!("bitcode/zig.bc"), Language::Bitcode).unwrap()];
    let source = "@scale = constant i32 5
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {
            %x = load volatile i32, ptr @scale
            store i32 %x, ptr addrspace(1) %out
            ret void
        }";
    let (compiled, mut args) = (compiler.compile_source(source, Language::Llvm).unwrap(), [Arg::buffer(&[0i32])]);
    Launch::new("k", &[1], &[1]).run(&compiled.bytes, &mut args).unwrap();
    assert_eq!(args[0].to_vec::<i32>(), [5]);
}

#[test]
fn an_error_names_its_function_and_only_what_is_reached_is_read() {
    let (source, mut compiler) = (include_bytes!("bitcode/refused.22.bc"), compiler());
    let error = compiler.compile_source(source, Language::Bitcode).unwrap_err();
    assert!(error.to_string().starts_with("in @bad: in @helper: ") && error.message().contains("`block`"), "{error}");
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    compiler.options.kernels = vec!["good".into()];
    assert_eq!(compiler.compile_source(source, Language::Bitcode).unwrap().kernels.len(), 1);
}

#[test]
fn a_file_that_is_cut_short_or_enormous_is_refused() {
    let mut compiler = compiler();
    for length in 0..MEMORY.len() {
        let error = compiler.read(&MEMORY[..length], Language::Bitcode).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid, "{error}");
    }
    let mut enormous = vec![0; (1 << 28) + 1];
    enormous[..MEMORY.len()].copy_from_slice(MEMORY);
    assert_eq!(compiler.read(&enormous, Language::Bitcode).unwrap_err().kind(), ErrorKind::Limit);
}

/// `MUTATIONS` sets how many to try of each file.
#[test]
fn damaged_files_never_panic() {
    let rounds = std::env::var("MUTATIONS").map_or(500, |count| count.parse().unwrap());
    let (mut random, mut compiler, mut refused) = (fastrand::Rng::with_seed(1), compiler(), 0);
    let empty = Library::new("empty", Default::default()).unwrap();
    for (name, bitcode, _) in files() {
        for round in 0..rounds {
            let mut damaged = bitcode.clone();
            for _ in 0..random.usize(1..=2) {
                damaged[random.usize(..bitcode.len())] ^=
                    if random.bool() { 1 << random.u8(..8) } else { random.u8(..) };
            }
            // With a library, every definition is read, and the linker sees the result.
            compiler.options.libraries = (round % 4 == 0).then(|| empty.clone()).into_iter().collect();
            if let Err(error) = compiler.read(&damaged, Language::Bitcode) {
                assert_ne!(error.kind(), ErrorKind::Internal, "{name}, round {round}: {error}");
                refused += 1;
            }
        }
    }
    assert!(refused > rounds);
}
