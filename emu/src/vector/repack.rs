//! Conversions to and from the floats of 8 bits and fewer, and those that round stochastically.
//!
//! The name says all: `v_cvt_[scalef32_][sr_][pk_|pk32_|2xpk16_]TO_FROM`. Elements lie bit to bit in their registers.

use wavelift_mc::{Extension, Flags, ModifierFlags, Reg};

use super::lanes::Kind;
use super::{Source, cross_lane};
use crate::error::{Checked, unsupported};
use crate::instruction::{Instruction, dwords, required_vector};
use crate::registers::{LANES, Row};
use crate::small_float::{self, SmallFloat};
use crate::wave::{Mode, Wave};

pub struct Repack {
    from: SmallFloat,
    to: SmallFloat,
    count: u32,
    /// The first two sources give elements in turn.
    interleaves: bool,
    /// The second source holds random bits.
    is_stochastic: bool,
    /// The last source is a float whose exponent scales the small floats.
    is_scaled: bool,
    sources: Vec<Input>,
    dpp: Option<Extension>,
    result: Reg,
    /// The bits at which the first element is read and written. The rest of the result's register is kept.
    starts: [u32; 2],
}

enum Input {
    Single(Source),
    Tuple(Reg, usize),
}

impl Repack {
    /// `None` for any other instruction.
    pub fn new(instruction: &Instruction) -> Option<Checked<Repack>> {
        let mut words = instruction.name.strip_prefix("v_cvt_")?.rsplit('_');
        let mut format = || SmallFloat::named(words.next()?, instruction.target);
        let (from, to) = (format()?, format()?);
        let has = |word| instruction.name.split('_').any(|it| it == word);
        (from.bits().min(to.bits()) <= 8 || has("sr")).then(|| {
            let (inst, info) = (&instruction.inst, instruction.inst.opcode.info());
            let count = if has("pk32") || has("2xpk16") { 32 } else { 1 + u32::from(has("pk")) };
            let (is_stochastic, is_scaled) = (has("sr"), has("scalef32"));
            let interleaves = from.bits() == 32 && !is_stochastic;
            let modifies_pair = info.src[0].value.is_packed() && (inst.mods.neg | inst.mods.abs) & 1 != 0;
            if instruction.has(ModifierFlags::CLAMP) || inst.mods.omod != 0 || modifies_pair {
                return Err(unsupported("this modifier on a conversion of small floats"));
            }
            let input = |slot: usize| match dwords(inst.src[slot]) {
                dwords @ 2.. => Ok(Input::Tuple(required_vector(inst.src[slot])?, dwords)),
                _ => {
                    let bits =
                        if info.src[slot].value.is_16_bit() { 16 } else { 32 * u32::from(info.src[slot].dwords) };
                    Ok(Input::Single(Source::new(instruction, slot, Kind::Float(bits))))
                }
            };
            let op_sel = u32::from(inst.mods.op_sel);
            let read_at = match count * from.bits() {
                8 if instruction.is(Flags::BYTE_SELECT) => 8 * (op_sel.reverse_bits() >> 30),
                8 => 8 * (op_sel & 3),
                16 if count == 2 => 16 * (op_sel & 1),
                _ => 0,
            };
            let written_at = match count * to.bits() {
                8 => 8 * (op_sel >> 2),
                16 => 16 * (op_sel >> 3),
                _ => 0,
            };
            let slots = 1 + usize::from(interleaves || is_stochastic) + usize::from(is_scaled);
            Ok(Repack {
                from,
                to,
                count,
                interleaves,
                is_stochastic,
                is_scaled,
                sources: (0..slots).map(input).collect::<Checked<_>>()?,
                dpp: instruction.dpp(),
                result: required_vector(inst.dst[0])?,
                starts: [read_at, written_at],
            })
        })
    }

    #[inline(never)]
    pub fn execute(&self, wave: &mut Wave) {
        let tuple = |reg: Reg, dwords: usize| (0..dwords as u16).map(|index| *wave.row(reg.plus(index))).collect();
        let mut live = wave.exec();
        let read = |(slot, input): (usize, &Input)| match *input {
            Input::Tuple(reg, dwords) => tuple(reg, dwords),
            Input::Single(ref source) => {
                let mut rows = [[0; LANES]; 2];
                source.fetch(wave, &mut rows);
                if let Some(dpp) = self.dpp.filter(|_| slot == 0) {
                    live &= cross_lane::dpp(dpp, &mut rows, wave);
                }
                source.modify(&mut rows, wave.lanes, false, wave.mode);
                rows.to_vec()
            }
        };
        let sources: Vec<Vec<Row>> = self.sources.iter().enumerate().map(read).collect();
        let mut result: Vec<Row> = tuple(self.result, (self.count * self.to.bits()).div_ceil(32) as usize);
        for lane in 0..wave.lanes {
            self.convert(&sources, &mut result, lane, wave.mode);
        }
        for (index, row) in (0..).zip(&result) {
            wave.write_row(self.result.plus(index), row, live);
        }
    }

    fn convert(&self, sources: &[Vec<Row>], result: &mut [Row], lane: usize, mode: Mode) {
        let (from, to) = (self.from, self.to);
        let exponent = if self.is_scaled { (sources[sources.len() - 1][0][lane] >> 23) as u8 } else { 127 };
        let factor =
            if to.bits() < from.bits() { small_float::scale(exponent).recip() } else { small_float::scale(exponent) };
        let mut random = self.is_stochastic.then(|| sources[1][0][lane]);
        // Only `f16` and `f32` have a denormal mode.
        let has_mode = |format| format == SmallFloat::F16 || format == SmallFloat::F32;
        for index in 0..self.count {
            let (slot, place) = if self.interleaves { (index as usize % 2, index / 2) } else { (0, index) };
            let mut code = bits_at(&sources[slot], lane, self.starts[0] + place * from.bits());
            if has_mode(from) && mode.flushes_sources(from.bits()) {
                code = from.flushed(code);
            }
            let saturates = mode.saturates() && to != SmallFloat::F32;
            code = to.encode(f64::from(from.decode(code)) * factor, random, saturates);
            if has_mode(to) && mode.flushes_results(to.bits()) {
                code = to.flushed(code);
            }
            put_bits(result, lane, self.starts[1] + index * to.bits(), to.bits(), code);
            random = random.map(next_random);
        }
    }
}

/// A step of the shift register of `v_prng_b32`, which also gives each element of a conversion its own random bits.
pub fn next_random(bits: u32) -> u32 {
    (bits << 1) ^ ((bits >> 31) * 197)
}

/// The 32 bits from bit `at` of a lane's registers.
fn bits_at(rows: &[Row], lane: usize, at: u32) -> u32 {
    let dword = |index: u32| rows.get(index as usize).map_or(0, |row| u64::from(row[lane]));
    ((dword(at / 32) | dword(at / 32 + 1) << 32) >> (at % 32)) as u32
}

fn put_bits(rows: &mut [Row], lane: usize, at: u32, width: u32, bits: u32) {
    let (mask, bits) = (u64::MAX >> (64 - width) << (at % 32), u64::from(bits) << (at % 32));
    for (row, shift) in rows[at as usize / 32..].iter_mut().zip([0, 32]) {
        row[lane] = row[lane] & !(mask >> shift) as u32 | (bits >> shift) as u32;
    }
}
