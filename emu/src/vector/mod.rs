//! The vector ALU, and the scalar float instructions, which are the same operations in one lane.
//!
//! An instruction is one or two [`Part`]s: a packed one has a part for each half, and a VOPD pair one for each
//! operation. Every part reads its sources before any writes its result.

mod convert;
pub mod cross_lane;
pub mod float;
pub mod integer;
pub mod lanes;
pub mod lower;
pub mod matrix;
mod matrix_layout;
pub mod repack;
mod rounding;

use half::f16;
use wavelift_mc::{Extension, Operand, Reg};

use crate::error::Checked;
use crate::launch::Approximation;
use crate::registers::{LANE_BITS, LANES, Row};
use crate::wave::{Mode, Scalar, Wave};
use float::Float;
use lanes::{Denormals, Inputs, Kind, Operation, Outcome, Output};

/// One operation with its operands and modifiers.
pub struct Part {
    operation: Operation,
    /// The same operation in any rounding mode.
    directed: Option<rounding::Directed>,
    sources: Vec<Source>,
    result: Option<Destination>,
    /// Where a comparison or a carry goes.
    flag: Operand,
    writes_exec: bool,
    /// It runs once, whatever EXEC is.
    scalar: bool,
    /// How DPP moves the first source between lanes.
    dpp: Option<Extension>,
    clamp: bool,
    omod: u8,
    /// The result is rounded to half precision after the operation.
    narrows: bool,
}

struct Source {
    base: Base,
    kind: Kind,
    select: Select,
    /// The bits that `abs` clears and `neg` then flips, in the highest dword.
    clear: u32,
    flip: u32,
}

#[derive(Clone, Copy)]
enum Base {
    Vector(Reg),
    Scalar(Scalar),
    Mask(Scalar),
    LaneNumber,
}

/// What a source takes from its dword.
#[derive(Clone, Copy, PartialEq)]
enum Select {
    Whole,
    Field(Field),
    /// The shifts that bring down the low half and the high half of a packed pair.
    Halves([u32; 2]),
    /// The half-precision float at this shift, widened.
    Widened(u32),
}

#[derive(Clone, Copy, PartialEq)]
struct Field {
    shift: u32,
    bits: u32,
    signed: bool,
}

impl Field {
    const fn half(high: bool) -> Field {
        Field { shift: if high { 16 } else { 0 }, bits: 16, signed: false }
    }

    fn extract(self, dword: u32) -> u32 {
        let (top, unused) = (dword << (32 - self.shift - self.bits), 32 - self.bits);
        if self.signed { (top as i32 >> unused) as u32 } else { top >> unused }
    }
}

struct Destination {
    reg: Reg,
    /// The part of the register that gets the result. With `signed`, its sign fills the bits above.
    field: Option<Field>,
    /// The other bits keep their values.
    preserves: bool,
}

/// Room for operands and results, and what the approximate instructions need.
pub struct Alu {
    sources: [[Row; 2]; 4],
    outputs: [Output; 2],
    approximation: Approximation,
    random: fastrand::Rng,
}

impl Alu {
    pub fn new(approximation: Approximation, seed: u64) -> Alu {
        let random = fastrand::Rng::with_seed(seed);
        Alu { sources: [[[0; LANES]; 2]; 4], outputs: [Output::EMPTY; 2], approximation, random }
    }

    #[inline(never)]
    pub fn execute(&mut self, parts: &[Part], wave: &mut Wave) -> Checked {
        let mut live = [0; 2];
        for (index, part) in parts.iter().enumerate() {
            live[index] = self.compute(part, index, wave)?;
        }
        for ((part, output), live) in parts.iter().zip(&mut self.outputs).zip(live) {
            part.commit(output, wave, live);
        }
        Ok(())
    }

    /// Fills an output, and returns the lanes that it is for.
    fn compute(&mut self, part: &Part, output: usize, wave: &Wave) -> Checked<u64> {
        let (lanes, mut live) = if part.scalar { (1, 1) } else { (wave.lanes, wave.exec()) };
        let denormals = part.operation.denormals;
        let mut inputs: Inputs = [[&[0; LANES]; 2]; 4];
        for (slot, ((source, rows), input)) in part.sources.iter().zip(&mut self.sources).zip(&mut inputs).enumerate() {
            let flush = matches!(source.kind, Kind::Float(bits)
                if denormals == Denormals::Flush || denormals == Denormals::ByMode && wave.mode.flushes_sources(bits));
            if flush || part.dpp.is_some() || !matches!(source.select, Select::Whole) || source.clear | source.flip != 0
            {
                source.fetch(wave, rows);
                if let (Some(dpp), 0) = (part.dpp, slot) {
                    live &= cross_lane::dpp(dpp, rows, wave);
                }
                source.modify(rows, lanes, flush, wave.mode);
            } else if let Base::Vector(reg) = source.base {
                let low = wave.row(reg);
                *input = [low, if source.kind.bits() == 64 { wave.row(reg.plus(1)) } else { low }];
                continue;
            } else {
                source.fetch(wave, rows);
            }
            *input = rows.each_ref();
        }
        let output = &mut self.outputs[output];
        match part.directed.filter(|_| !wave.mode.rounds_as_host()) {
            None => (part.operation.kernel)(&inputs, output, lanes),
            Some(directed) => compute_directed(directed, wave.mode, &inputs, output, lanes),
        }
        if let Some(Kind::Float(bits)) = part.operation.value {
            if part.operation.approximate && self.approximation != Approximation::Exact {
                let mut perturbation = || self.approximation.last_places(&mut self.random);
                match bits {
                    32 => map::<f32>(&mut output.value, lanes, |a| perturbed(a, perturbation())),
                    _ => map::<f64>(&mut output.value, lanes, |a| perturbed(a, perturbation())),
                }
            }
            match bits {
                _ if !part.modifies_result(wave.mode.flushes_results(bits)) => {}
                16 => part.finish::<f16>(&mut output.value, lanes, wave.mode),
                32 => part.finish::<f32>(&mut output.value, lanes, wave.mode),
                _ => part.finish::<f64>(&mut output.value, lanes, wave.mode),
            }
        }
        Ok(live)
    }
}

#[inline(never)]
fn compute_directed(directed: rounding::Directed, mode: Mode, inputs: &Inputs, output: &mut Output, lanes: usize) {
    (0..lanes).for_each(|lane| directed(mode, inputs.map(|source| lanes::read(source, lane))).store(output, lane));
}

/// Sets each half of a row that the wave has.
#[inline(always)]
fn set_halves(row: &mut Row, wave: &Wave, lanes: impl Fn(usize) -> [u32; 32]) {
    let halves = row.as_chunks_mut().0;
    halves[0] = lanes(0);
    if wave.lanes > 32 {
        halves[1] = lanes(1);
    }
}

impl Source {
    #[inline(never)]
    fn fetch(&self, wave: &Wave, [low, high]: &mut [Row; 2]) {
        let is_wide = self.kind.bits() == 64;
        match self.base {
            Base::Vector(reg) => {
                set_halves(low, wave, |half| wave.row(reg).as_chunks().0[half]);
                if is_wide {
                    set_halves(high, wave, |half| wave.row(reg.plus(1)).as_chunks().0[half]);
                }
            }
            Base::Scalar(scalar) => {
                let value = wave.read(scalar);
                set_halves(low, wave, |_| [value as u32; 32]);
                if is_wide {
                    set_halves(high, wave, |_| [(value >> 32) as u32; 32]);
                }
            }
            Base::Mask(mask) => {
                let mask = wave.read(mask);
                set_halves(low, wave, |half| {
                    std::array::from_fn(|lane| (mask >> (32 * half)) as u32 & LANE_BITS[lane])
                });
            }
            Base::LaneNumber => set_halves(low, wave, |half| std::array::from_fn(|lane| (32 * half + lane) as u32)),
        }
    }

    #[inline(never)]
    fn modify(&self, rows: &mut [Row; 2], lanes: usize, flush: bool, mode: Mode) {
        let low = rows[0][..lanes].iter_mut();
        match self.select {
            Select::Whole => {}
            Select::Field(field) => low.for_each(|a| *a = field.extract(*a)),
            Select::Halves([first, second]) => low.for_each(|a| *a = *a >> first & 0xffff | *a >> second << 16),
            Select::Widened(shift) => low.for_each(|a| {
                let half = f16::from_bits((*a >> shift) as u16);
                *a = if mode.flushes_sources(16) { half.flushed() } else { half }.to_f32().to_bits();
            }),
        }
        if self.clear | self.flip != 0 {
            let highest = &mut rows[usize::from(self.kind.bits() == 64)][..lanes];
            highest.iter_mut().for_each(|a| *a = *a & !self.clear ^ self.flip);
        }
        match self.kind.bits() {
            _ if !flush => {}
            16 => map(rows, lanes, f16::flushed),
            32 => map(rows, lanes, f32::flushed),
            _ => map(rows, lanes, f64::flushed),
        }
    }
}

fn map<F: Float>([low, high]: &mut [Row; 2], lanes: usize, mut function: impl FnMut(F) -> F) {
    for (low, high) in low[..lanes].iter_mut().zip(high) {
        let result = function(F::from_raw(u64::from(*low) | u64::from(*high) << 32)).raw();
        *low = result as u32;
        if F::BITS == 64 {
            *high = (result >> 32) as u32;
        }
    }
}

/// Moves a result by a unit in the last place of single precision. A double has no more good bits than that.
fn perturbed<F: Float>(a: F, last_places: i64) -> F {
    let unit = 1u64 << (F::FRACTION_BITS - f32::FRACTION_BITS);
    let cut = a.raw() & !(unit - 1);
    let moved = F::from_raw(match last_places {
        ..0 if F::BITS == 64 && cut != a.raw() => cut,
        _ => cut.wrapping_add_signed(last_places * unit as i64),
    });
    let normal = |a: F| (1..F::MAX_EXPONENT).contains(&a.exponent());
    if normal(a) && normal(moved) { moved } else { a }
}

impl Part {
    /// Whether [`Part::finish`] may have anything to do.
    fn modifies_result(&self, mode_flushes: bool) -> bool {
        mode_flushes || self.operation.denormals == Denormals::Flush || self.clamp || self.narrows
    }

    /// Applies the float mode and the output modifiers.
    #[inline(never)]
    fn finish<F: Float>(&self, rows: &mut [Row; 2], lanes: usize, mode: Mode) {
        let flushes = mode.flushes_results(F::BITS);
        // The hardware ignores the modifier in IEEE mode, and where denormals are kept.
        if self.omod != 0 && flushes && mode.0 & Mode::IEEE == 0 {
            let factor = [1.0, 2.0, 4.0, 0.5][usize::from(self.omod % 4)];
            map(rows, lanes, |a: F| F::round(a.wide() * factor + 0.0));
        }
        if self.operation.denormals == Denormals::Flush || flushes && self.operation.denormals != Denormals::Keep {
            map(rows, lanes, F::flushed);
        }
        if self.clamp {
            let keeps_nan = mode.0 & Mode::DX10_CLAMP == 0;
            map(rows, lanes, |a: F| match a.wide() {
                wide if wide > 0.0 => F::round(wide.min(1.0)),
                _ if a.nan() && keeps_nan => a,
                _ => F::from_raw(0),
            });
        }
        if self.narrows {
            rows[0]
                .iter_mut()
                .for_each(|a| *a = rounding::convert::<f32, f16>(mode, f32::from_bits(*a)).to_bits().into());
            if mode.flushes_results(16) {
                map(rows, lanes, f16::flushed);
            }
        }
    }

    fn commit(&self, output: &mut Output, wave: &mut Wave, live: u64) {
        match &self.result {
            None => {}
            Some(Destination { reg, .. }) if !reg.is_vector() => {
                wave.write(Operand::Reg(*reg, 1), output.value[0][0].into())
            }
            Some(Destination { reg, field, preserves }) => {
                if let Some(field) = field {
                    let kept = if *preserves { !(u32::MAX >> (32 - field.bits) << field.shift) } else { 0 };
                    for (new, old) in output.value[0][..wave.lanes].iter_mut().zip(wave.row(*reg)) {
                        *new = Field { shift: 0, ..*field }.extract(*new) << field.shift | old & kept;
                    }
                }
                wave.write_row(*reg, &output.value[0], live);
                if self.operation.value.is_some_and(|kind| kind.bits() == 64) {
                    wave.write_row(reg.plus(1), &output.value[1], live);
                }
            }
        }
        if self.operation.flag {
            let half = |flags: &[u32; 32]| flags.iter().zip(&LANE_BITS).fold(0, |mask, (flag, bit)| mask | flag & bit);
            let halves = output.flag.as_chunks::<32>().0;
            let high = if wave.lanes > 32 { half(&halves[1]) } else { 0 };
            let mask = (u64::from(half(&halves[0])) | u64::from(high) << 32) & live;
            wave.write(self.flag, mask);
            if self.writes_exec {
                wave.set_mask(Reg::EXEC, mask);
            }
        }
    }
}
