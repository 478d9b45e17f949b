//! The reference interpreter. It runs a verified kernel one work-group after another, and checks each access.
//!
//! The lanes of a wave run in step. When they part, those earliest in [`Cfg::order`] go first and none starts a loop's
//! next round before all have finished this one, so they meet again as soon as they can.
//!
//! What the IR leaves unspecified is junk made from a seed: a kernel whose results change with the seed is not well
//! defined. Poison is followed bit by bit through values and memory, and a branch or an access that depends on it is an
//! error. Atomics and operations between lanes treat it as junk.
//!
//! ```
//! use wavelift_ir::interpret::{Argument, Dispatch};
//!
//! let module = wavelift_ir::parse(
//!     "kernel @count(%total: ptr.global) {
//!          %old: i32 = atomic.add %total, 1
//!          return
//!      }",
//! )?;
//! let kernel = module.functions.keys().next().unwrap();
//! let mut args = [Argument::Buffer(vec![0; 4])];
//! Dispatch::new(100, 64).run(&module, kernel, &mut args)?;
//! assert_eq!(args[0], Argument::Buffer(100u32.to_le_bytes().into()));
//! # Ok::<(), wavelift_ir::Error>(())
//! ```

mod access;
mod control;
mod lanes;
mod memory;
mod poison;
mod scalar;
mod setup;
#[cfg(test)]
mod tests;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use smallvec::SmallVec;

use self::control::{Code, Wave};
use self::memory::Memory;
#[cfg(doc)]
use crate::cfg::Cfg;
use crate::eval::FloatMode;
use crate::{Body, Error, Func, Global, Module};

/// What the host passes for one parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// Memory for a pointer to point to. After a run it holds what the kernel left there.
    Buffer(Vec<u8>),
    /// The bytes of any other value.
    Value(Vec<u8>),
    /// A pointer to so many bytes of local memory.
    Local(u32),
}

/// How to run a kernel.
#[derive(Clone, Debug)]
pub struct Dispatch {
    /// In work-items.
    pub grid: [u32; 3],
    /// The work-items of a group along each axis.
    pub group: [u32; 3],
    /// The bytes of a local variable of size 0.
    pub dynamic_lds: u32,
    /// The lanes in a wave: 32 or 64.
    pub wave_size: u32,
    /// Matrices are laid out as for MFMA instructions, and not as for WMMA.
    pub mfma: bool,
    /// The most instructions that all waves together may run.
    pub step_limit: u64,
    /// Decides unspecified values and the order of the waves.
    pub seed: u64,
}

impl Dispatch {
    /// A grid of one dimension, in waves of 64 lanes.
    pub fn new(grid: u32, group: u32) -> Dispatch {
        let (grid, group) = ([grid, 1, 1], [group, 1, 1]);
        Dispatch { grid, group, dynamic_lds: 0, wave_size: 64, mfma: false, step_limit: 10_000_000, seed: 0 }
    }

    /// Runs a kernel of a verified module. A stray access, a trap, relying on poison and too many steps are errors.
    pub fn run(&self, module: &Module, kernel: Func, args: &mut [Argument]) -> Result<(), Error> {
        self.run_body(module, kernel, &module.functions[kernel].body, args)
    }

    /// Runs a kernel with another body, such as the output of a pass. A body without parameters finds its arguments
    /// through `KernargPtr`.
    #[doc(hidden)]
    pub fn run_body(&self, module: &Module, kernel: Func, body: &Body, args: &mut [Argument]) -> Result<(), Error> {
        let body_of = |func| if func == kernel { body } else { &module.functions[func].body };
        let code: PrimaryMap<Func, Code> = module.functions.keys().map(|func| Code::new(body_of(func))).collect();
        let mut machine = Machine::new(self, module, &code, kernel, args)?;
        let counts = [0, 1, 2].map(|axis| self.grid[axis].div_ceil(self.group[axis]));
        for z in 0..counts[2] {
            for y in 0..counts[1] {
                (0..counts[0]).try_for_each(|x| machine.run_group(kernel, [x, y, z]))?;
            }
        }
        machine.copy_back(args);
        Ok(())
    }
}

/// The lanes of one work-item's value, as bits.
type Lanes = SmallVec<[u64; 4]>;

/// One work-item's value, and a mask of its poison bits in each lane.
#[derive(Clone)]
struct Datum {
    bits: Lanes,
    poison: Lanes,
}

impl From<Lanes> for Datum {
    fn from(bits: Lanes) -> Datum {
        Datum { poison: Lanes::from_elem(0, bits.len()), bits }
    }
}

/// The state of a dispatch.
struct Machine<'a> {
    dispatch: &'a Dispatch,
    module: &'a Module,
    code: &'a PrimaryMap<Func, Code<'a>>,
    mode: FloatMode,
    junk: Junk,
    steps: u64,
    global: Memory,
    local: Memory,
    addresses: SecondaryMap<Global, u64>,
    /// The value of each of the kernel's parameters.
    params: Vec<Lanes>,
    kernarg: u64,
    implicit_args: u64,
    packet: u64,
    group_id: [u32; 3],
}

impl Machine<'_> {
    fn run_group(&mut self, kernel: Func, id: [u32; 3]) -> Result<(), Error> {
        let Dispatch { grid, group, wave_size, .. } = *self.dispatch;
        let [width, height, depth] = [0, 1, 2].map(|axis| group[axis].min(grid[axis] - id[axis] * group[axis]));
        let items =
            (0..width * height * depth).map(|item| [item % width, item / width % height, item / width / height]);
        let items: Vec<[u32; 3]> = items.collect();
        self.group_id = id;
        self.local.scramble(&mut self.junk);
        let waves =
            (0..).zip(items.chunks(wave_size as usize)).map(|(number, ids)| self.start_wave(kernel, number, ids));
        let mut waves: Vec<Wave> = waves.collect::<Result<_, _>>()?;
        // Each round takes every wave to its next barrier, unless it waits for a signal that is yet to come.
        while !waves.is_empty() {
            let first = self.junk.next() as usize % waves.len();
            waves.rotate_left(first);
            let complete = waves.iter().map(|wave| wave.signals).min().unwrap_or(0);
            waves.iter_mut().filter(|wave| wave.waits <= complete).try_for_each(|wave| self.run_to_barrier(wave))?;
            waves.retain(|wave| !wave.has_ended());
        }
        Ok(())
    }
}

/// A stream of arbitrary bits, by SplitMix64.
struct Junk(u64);

impl Junk {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn value(&mut self, ty: crate::Type) -> Lanes {
        (0..ty.lanes).map(|_| self.next() & crate::eval::mask(ty.lane_bits())).collect()
    }
}

/// The numbers of the lanes in a mask.
fn each(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}
