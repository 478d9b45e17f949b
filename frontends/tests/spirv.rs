//! SPIR-V from glslang against another implementation's results, and SPIR-V that is damaged or unsupported.

use std::path::Path;

use wavelift_frontends::shader::Reader;
use wavelift_ir::interpret::Argument;
use wavelift_ir::{Error, ErrorKind, Module};

use crate::run::{buffer, dword, launch, words};

const GLSL: [&str; 7] = ["aggregates", "arithmetic", "atomics", "control", "matrices", "parts", "widths"];

fn file(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name)).unwrap()
}

pub fn read(reader: &mut Reader, bytes: &[u8]) -> Result<Module, Error> {
    let mut module = Module::default();
    reader.read_spirv(bytes, &mut module).and_then(|()| wavelift_ir::verify(&module)).map(|()| module)
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

#[test]
fn glsl_gives_what_lavapipe_does() {
    let numbers: Vec<u32> = (0..256i16).map(|at| (f32::from((at * 37 + 11) % 31 - 15) / 4.0).to_bits()).collect();
    let mut reader = Reader::default();
    for (name, form) in GLSL.into_iter().flat_map(|name| [(name, "spv"), (name, "opt.spv")]) {
        let module = read(&mut reader, &file(&format!("glsl/{name}.{form}"))).unwrap();
        let kernel = module.functions.values().next().unwrap().kernel.as_ref().unwrap();
        let args = kernel.args.iter().map(|arg| match arg.in_place {
            Some(data) => Argument::Value(bytes(&numbers)[..data.size as usize].into()),
            None if arg.name == "results" => buffer(&[0; 256]),
            None if arg.name.ends_with(".size") => dword(1024),
            None => buffer(&numbers),
        });
        let group = kernel.group_size.unwrap();
        let results = words(&launch(&module, group, group, args.collect())[0]);
        let expected = words(&file(&format!("glsl/{name}.out")));
        assert_eq!(results[..128], expected[..128], "{name}.{form}");
        for at in 128..256 {
            let (result, expected) = (f32::from_bits(results[at]), f32::from_bits(expected[at]));
            assert!((result - expected).abs() <= 1e-3 * expected.abs().max(1.0), "{name}.{form} at {at}: {result}");
        }
    }
}

#[test]
fn arguments_come_in_the_documented_order() {
    let module = read(&mut Reader::default(), &file("glsl/aggregates.spv")).unwrap();
    let args = &module.functions.values().next().unwrap().kernel.as_ref().unwrap().args;
    let names = ["results", "Numbers", "records", "padded", "pushed", "Numbers.size", "records.size"];
    assert!(args.iter().map(|arg| &arg.name).eq(names));
    assert!(args[..5].iter().map(|arg| arg.read_only).eq([false, true, true, true, true]));
    assert_eq!(args[4].in_place.unwrap().size, 32);
}

#[test]
fn initial_values_phis_and_blocks_in_any_order() {
    let mut binary = file("shaders/unusual.spv");
    // The header's word for the tool that wrote it changes nothing. The second is naga's.
    for generator in [0u32, 28] {
        binary[8..12].copy_from_slice(&generator.to_le_bytes());
        let module = read(&mut Reader::default(), &binary).unwrap();
        let kernels = module.functions.values().filter(|function| function.kernel.is_some()).count();
        assert_eq!((kernels, module.globals.len()), (2, 2));
        let results = launch(&module, [2, 1, 1], [2, 1, 1], vec![buffer(&[9; 8])]);
        assert_eq!(words(&results[0]), [2, 1, 6, 0, 1, 7, 1, 0]);
    }
}

#[test]
fn a_part_of_a_module_is_refused() {
    let (whole, mut reader) = (file("shaders/reduce.spv"), Reader::default());
    for length in 0..whole.len() {
        assert!(read(&mut reader, &whole[..length]).is_err(), "{length} bytes");
    }
}

/// Changes an operand, an opcode or the order of instructions.
fn damage(words: &mut Vec<u32>, random: &mut fastrand::Rng) {
    let next = |&at: &usize| Some(at + (words[at] >> 16).max(1) as usize).filter(|&next| next < words.len());
    let starts: Vec<usize> = std::iter::successors(Some(5), next).chain([words.len()]).collect();
    let [this, other] = [(); 2].map(|()| random.usize(1..starts.len())).map(|it| starts[it - 1]..starts[it]);
    let at = random.usize(this.clone());
    match random.u8(..10) {
        0 => words[at] ^= 1 << random.u8(..32),
        1 => words[at] = [0, 1, 2, 3, 4, 1 << 16, 1 << 31, u32::MAX][random.usize(..8)],
        2 => words[at] = words[at].wrapping_add_signed(random.i32(-4..=4)),
        3 => words[this.start] = words[this.start] & !0xffff | words[other.start] & 0xffff,
        4 => _ = words.drain(this),
        5 => {
            let copy = words[other].to_vec();
            words.splice(this.start..this.start, copy);
        }
        6 => words[at] = random.u32(..=words[3]),
        _ => words[at] = words[random.usize(at.saturating_sub(60)..=at)],
    }
}

#[test]
fn damage_is_refused_with_a_place_or_harmless() {
    let rounds = std::env::var("WAVELIFT_PROGRAMS").map_or(300, |rounds| rounds.parse().unwrap());
    let names = GLSL.into_iter().flat_map(|name| [format!("glsl/{name}.spv"), format!("glsl/{name}.opt.spv")]);
    let (mut reader, mut random) = (Reader::default(), fastrand::Rng::with_seed(1));
    let features = ["operations", "physical", "robust", "tables"].map(|name| format!("../../tests/shaders/{name}.spv"));
    for name in names.chain(features).chain(["shaders/mandelbrot.spv".into(), "shaders/unusual.spv".into()]) {
        let (whole, mut refusals) = (words(&file(&name)), 0);
        for _ in 0..rounds {
            let mut damaged = whole.clone();
            (0..random.u8(1..=2)).for_each(|_| damage(&mut damaged, &mut random));
            if let Err(error) = read(&mut reader, &bytes(&damaged)) {
                let has_place = error.position.0 as usize <= 4 * damaged.len();
                assert!(has_place || error.message.contains("no compute shader"), "{name}: {error}");
                refusals += 1;
            }
        }
        assert!(refusals > rounds / 3, "{name}: {refusals} refusals");
    }
}

/// A module in which function `%10` is the kernel, `%1` is `void`, `%2` a function type, `%3` `u32` and `%4` 1.
/// An instruction is its opcode and its operands.
pub fn module(instructions: &[Vec<u32>]) -> Vec<u8> {
    let main = u32::from_le_bytes(*b"main");
    let start =
        [&[15, 5, 10, main, 0][..], &[16, 10, 17, 1, 1, 1], &[19, 1], &[33, 2, 1], &[21, 3, 32, 0], &[43, 3, 4, 1]];
    let mut words = vec![0x0723_0203, 0x10300, 0, 10_000, 0];
    for instruction in start.into_iter().chain(instructions.iter().map(Vec::as_slice)) {
        words.push((instruction.len() as u32) << 16 | instruction[0]);
        words.extend(&instruction[1..]);
    }
    bytes(&words)
}

pub fn function(id: u32, body: impl IntoIterator<Item = Vec<u32>>) -> Vec<Vec<u32>> {
    [vec![54, 1, id, 0, 2], vec![248, id + 1]].into_iter().chain(body).chain([vec![253], vec![56]]).collect()
}

#[test]
fn errors_point_at_their_cause() {
    for (declarations, body, opcode, message) in [
        (vec![], vec![vec![349, 3, 20, 4, 0, 4]], 349, "OpGroupNonUniformIAdd is supported only with the scope"),
        (vec![], vec![vec![128, 3, 20, 4, 21]], 128, "%21 is not a value that is defined"),
        (vec![], vec![vec![129, 3, 20, 4, 4]], 129, "`fadd` takes"),
        (vec![], vec![vec![128, 3, 4, 4, 4]], 128, "%4 is not a new id"),
        (vec![], vec![vec![57, 1, 20, 10]], 57, "recursive"),
        (vec![], vec![vec![249, 20], vec![248, 20], vec![245, 3, 21]], 249, "each phi of %20 needs one value"),
        (vec![], vec![vec![245, 3, 21]], 245, "the first block of a function cannot have a phi"),
        (vec![vec![17, 60_000], vec![10, u32::from_le_bytes(*b"SPV_"), 88]], vec![], 17, "the extension SPV_X"),
        (vec![vec![26, 5], vec![32, 6, 0, 5], vec![59, 6, 7, 0]], vec![vec![61, 5, 20, 7]], 59, "textures"),
    ] {
        let binary = module(&[declarations, function(10, body)].concat());
        let error = read(&mut Reader::default(), &binary).unwrap_err();
        assert!(error.message.contains(message), "{message}: {error}");
        assert_eq!(
            error.kind,
            if matches!(opcode, 349 | 59 | 17) { ErrorKind::Unsupported } else { ErrorKind::Invalid }
        );
        assert_eq!(words(&binary)[error.position.0 as usize / 4] & 0xffff, opcode, "{error}");
    }
}

#[test]
fn nesting_is_bounded_on_a_small_stack() {
    let refusal = |instructions: Vec<Vec<u32>>| {
        let read = move || read(&mut Reader::default(), &module(&instructions)).unwrap_err();
        let error = std::thread::Builder::new().stack_size(1 << 20).spawn(read).unwrap().join().unwrap();
        assert_eq!(error.kind, ErrorKind::Limit);
        error.message
    };
    let calls = |depth: u32, count: u32| -> Vec<_> {
        let calls = |level| {
            (0..if level < depth { count } else { 0 }).map(move |n| vec![57, 1, 9000 + 2 * level + n, 12 + 2 * level])
        };
        (0..=depth).flat_map(|level| function(10 + 2 * level, calls(level))).collect()
    };
    assert!(refusal(calls(300, 1)).contains("nest at most 200"));
    // Each function is lowered once, however often it is called.
    assert_eq!(read(&mut Reader::default(), &module(&calls(40, 2))).unwrap().functions.len(), 41);
    let structures = (100..400).map(|id| vec![30, id, if id == 100 { 3 } else { id - 1 }]);
    assert!(refusal(structures.collect()).contains("nest at most 200"));
    let cycle = [vec![vec![44, 3, 5, 5]], function(10, [vec![83, 3, 20, 5]])];
    assert!(refusal(cycle.concat()).contains("nest at most 200"));
}
