//! Seeded random checks: no input panics, and encoding, printing, parsing and decoding agree.

use fastrand::Rng;
use wavelift_mc::*;

use crate::known_lines;

/// A target of each instruction set, in each wave size.
fn targets() -> impl Iterator<Item = Target> {
    let names = "gfx600 gfx700 gfx803 gfx810 gfx900 gfx904 gfx906 gfx908 gfx90a gfx942 gfx950 \
        gfx1010 gfx1012 gfx1030 gfx1100 gfx1150 gfx1200";
    names
        .split(' ')
        .map(crate::target)
        .flat_map(|target| [32, 64].map(|lanes| target.with_wave_size(lanes).ok()))
        .flatten()
}

/// The bytes of a known instruction of any target, with some bits changed. At times all of them are.
fn random_bytes(rng: &mut Rng, known: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = rng.choice(known).unwrap().clone();
    let length = bytes.len();
    bytes.resize_with(16, || rng.u8(..));
    for _ in 0..rng.u8(..4) {
        bytes[rng.usize(..length)] ^= 1 << rng.u8(..8);
    }
    match rng.u8(..8) {
        0 => rng.fill(&mut bytes),
        // Most formats have their opcode in these bytes.
        1 => bytes[1] = rng.u8(..),
        2 | 3 => bytes[2] = rng.u8(..),
        _ => {}
    }
    bytes
}

/// The bytes that both the encoder and the packer give.
fn encoded(decoded: &Decoded, target: Target) -> Vec<u8> {
    let (mut bytes, mut packed) = (Vec::new(), Vec::new());
    if let Some(second) = &decoded.dual {
        encode_dual(&decoded.inst, second, target, &mut bytes).unwrap();
        Packer::new(target).pack_dual(&decoded.inst, second, &mut packed);
    } else {
        encode(&decoded.inst, target, &mut bytes).unwrap();
        Packer::new(target).pack(&decoded.inst, &mut packed).unwrap();
    }
    assert_eq!(packed, bytes, "{decoded:?} on {target}");
    bytes
}

#[test]
fn encoding_printing_parsing_and_decoding_agree() {
    let mut rng = Rng::with_seed(1);
    let byte = |text: &str| u8::from_str_radix(&text[..2], 16).unwrap();
    let bytes = |line: &str| line.rsplit_once('[').unwrap().1.split("0x").skip(1).map(byte).collect();
    let known: Vec<_> = known_lines().map(|(_, line)| bytes(line)).collect();
    for target in targets() {
        let mut formats = std::collections::HashSet::new();
        for _ in 0..10_000 {
            let random = random_bytes(&mut rng, &known);
            let Ok(decoded) = decode(&random, target) else { continue };
            let (bytes, mut text) = (encoded(&decoded, target), String::new());
            decoded.print(target, None, &mut text);
            assert_eq!(decode(&bytes, target), Ok(decoded), "{text} on {target}");
            assert_eq!(assemble_code(&text, target).as_ref(), Ok(&bytes), "{text} on {target}");
            assert_eq!(decoded.size, bytes.len(), "{text} on {target}");
            // Only a scaled MFMA starts with another whole instruction.
            let start = decode(&bytes[..rng.usize(..bytes.len())], target).map(|it| it.inst.opcode.info().name());
            assert!(matches!(start, Err(_) | Ok("v_mfma_ld_scale_b32")), "{text} on {target}");
            formats.insert(decoded.inst.opcode.info().format);
        }
        let mut all = Opcode::all().filter(|&opcode| target.has(opcode)).map(|opcode| opcode.info().format);
        assert_eq!(all.find(|format| !formats.contains(format)), None, "on {target}");
    }
}

/// Whatever the encoder accepts must decode.
#[test]
fn any_operands_are_refused_or_encoded_right() {
    let mut rng = Rng::with_seed(3);
    for target in targets() {
        let mut accepted = 0;
        for opcode in Opcode::all().filter(|&opcode| target.has(opcode)).flat_map(|opcode| [opcode; 12]) {
            let mut inst = Inst { literal: 0x1234, ..Inst::new(opcode) };
            inst.encoding = if rng.u8(..3) == 0 { Encoding::Vop3 } else { Encoding::Native };
            for slot in Slot::ALL {
                let (ty, count) = (opcode.info().operand(slot), inst.dwords(slot, target));
                let usual = if ty.accepts.contains(Accepts::VGPR) { Reg::vgpr(4) } else { Reg::sgpr(4) };
                let reg = rng.choice([0, 1, 101, 102, 106, 107, 124, 126, 150, 257, 511, 512]).unwrap();
                *inst.operand_mut(slot) = match rng.u8(..if ty.exists() { 12 } else { 255 }) {
                    0 => Operand::Literal,
                    1 => Operand::Inline(rng.u8(127..)),
                    2 | 3 => Operand::Reg(Reg(reg), count),
                    4 => Operand::Reg(usual, rng.u8(..4)),
                    _ if ty.exists() => Operand::Reg(usual, count),
                    _ => Operand::None,
                };
            }
            if inst.check(target).is_ok() {
                let bytes = encoded(&Decoded { inst, dual: None, size: 0 }, target);
                assert_eq!(
                    decode(&bytes, target).map(|decoded| decoded.inst.opcode),
                    Ok(opcode),
                    "{inst:?} on {target}"
                );
                accepted += 1;
            }
        }
        assert!(accepted > 1000, "on {target}");
    }
}

#[test]
fn damaged_text_never_panics() {
    let mut rng = Rng::with_seed(2);
    let directives = ".set a, (1 << 4) + b\nb: .quad a, b\n.ascii \"\\x41\"\n.p2alignl 4, 1\n.comm c, 4\n1: s_branch 1b\n.size b, .-b";
    let lines: Vec<_> = known_lines().map(|(_, line)| line).chain([directives; 100]).collect();
    let pieces: Vec<_> = "- | ( ) [ ] : :: , \" \\ é . @ ' /* 0x 9999999999 1e99 v s .h off 1b \n".split(' ').collect();
    let (targets, mut refused): (Vec<_>, _) = (targets().collect(), 0);
    for _ in 0..10_000 {
        let line = rng.choice(&lines).unwrap().split(';').next().unwrap();
        // Suggesting a mnemonic is slow, so the damage is mostly after it.
        let first = if rng.u8(..50) == 0 { 0 } else { line.find(' ').map_or(0, |space| space + 1) };
        let cut = rng.usize(first..=line.len());
        let resume = rng.usize(cut..=line.len().min(cut + 4));
        let text = [&line[..cut], rng.choice(&pieces).unwrap(), &line[resume..]].concat();
        let errors = assemble(&text, rng.choice(&targets).copied()).err().unwrap_or_default();
        assert!(errors.iter().all(|error| text.get(error.span.clone()).is_some()), "{text}: {errors:?}");
        refused += errors.len().min(1);
    }
    assert!((6_000..10_000).contains(&refused));
}

#[test]
fn every_operation_is_found_by_its_mnemonic() {
    for target in targets() {
        for opcode in Opcode::all().filter(|&opcode| target.has(opcode)) {
            assert_eq!(Opcode::from_mnemonic(opcode.mnemonic(target), target), Some(opcode), "on {target}");
        }
    }
    for opcode in Opcode::all() {
        assert_eq!(Opcode::from_name(opcode.info().name()), Some(opcode));
        assert!(opcode.commuted().is_none_or(|twin| twin.commuted() == Some(opcode)), "{opcode:?}");
    }
}

#[test]
fn inline_constants_and_their_values_are_inverse() {
    let target = crate::target("gfx900");
    for value in [ValueType::F16, ValueType::Bf16, ValueType::I32, ValueType::F64, ValueType::PackedF16] {
        for code in (128..=208).chain(240..=248) {
            assert_eq!(inline_constant(inline_value(code, value, target), value, target), Some(code));
        }
    }
    assert_eq!(inline_constant(0x3e22_f983, ValueType::F32, crate::target("gfx700")), None);
    assert_eq!(inline_constant(0xffff_ffff, ValueType::I64, target), None);
}
