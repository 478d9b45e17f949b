//! Kernels are run before and after legalization, and the result is held against the contract.

mod contract;
mod folds;
mod kernels;
mod machine;
mod operations;
mod programs;

use wavelift_ir::eval::{from_f64, mask};
use wavelift_ir::{
    Access, AddressSpace, Block, Body, Exit, Flags, Kernel, KernelArg, Module, Op, Type, Value, Verifier,
};
use wavelift_mc::Target;

use super::{Legal, Legalizer};
use machine::Machine;

/// One processor for each set of expansions.
fn targets() -> [Target; 4] {
    ["gfx600", "gfx803", "gfx900", "gfx1200"].map(|name| Target::parse(name).unwrap())
}

/// How many times as many cases to try as usual.
fn effort() -> u64 {
    std::env::var("WAVELIFT_TEST_EFFORT").map_or(1, |text| text.parse().unwrap())
}

/// A kernel that stores its results at consecutive places.
#[derive(Clone)]
struct Case {
    kernel: Kernel,
    body: Body,
    block: Block,
    results: Vec<Type>,
}

impl Case {
    fn new() -> Case {
        let mut body = Body::default();
        let block = body.add_block();
        body.end(block, Exit::Return(Default::default()), &[]);
        Case { kernel: Kernel::default(), body, block, results: Vec::new() }
    }

    fn arg(&mut self, ty: Type) -> Value {
        self.kernel.args.push(KernelArg::default());
        self.body.add_param(Block::ENTRY, ty)
    }

    fn emit(&mut self, op: Op, ty: Type, flags: Flags, args: &[Value]) -> Value {
        self.body.append(self.block, op, ty, flags, args)
    }

    fn output(&mut self, value: Value) {
        let place = self.body.constant(Type::ptr(AddressSpace::Global), Machine::result_address(self.results.len()));
        self.results.push(self.body.ty(value));
        self.emit(Op::Store(Access::aligned(16)), Type::VOID, Flags::empty(), &[place, value]);
    }

    fn legalize(&self, target: Target) -> Legal {
        let mut legal = Legal::default();
        Legalizer::default()
            .legalize(&Module::default(), &self.kernel, Default::default(), &self.body, target, &mut legal)
            .unwrap();
        Verifier::default().body(&Module::default(), &legal.body, &[]).unwrap();
        contract::check(&legal, target);
        legal
    }

    fn random_inputs(&self, rng: &mut fastrand::Rng) -> Vec<Vec<u64>> {
        let types = self.body.params(Block::ENTRY).iter().map(|&param| self.body.ty(param));
        types.map(|ty| (0..ty.lanes).map(|_| random_bits(rng, ty.lane())).collect()).collect()
    }
}

/// Mostly values at which something changes: small ones, those near a power of two, and the special floats.
fn random_bits(rng: &mut fastrand::Rng, ty: Type) -> u64 {
    let bits = ty.bits();
    let nudge = rng.i64(-2..=2) as u64;
    let value = match rng.u8(0..8) {
        0 => rng.u64(..),
        1 => nudge,
        2 => (1u64 << rng.u32(0..bits)).wrapping_add(nudge),
        3 if ty.is_float() => from_f64(ty, [0.5, 1.0, f64::INFINITY, f64::NAN][rng.usize(0..4)]).wrapping_add(nudge),
        4 if ty.is_float() => from_f64(ty, f64::from(rng.u32(0..64)) / 4.0),
        5 if ty.is_float() => from_f64(ty, rng.f64() * 2f64.powi(rng.i32(-30..70))),
        6 if ty.is_float() => from_f64(ty, rng.f64() * 160.0),
        // A tie for some narrower float.
        3 | 7 => ((rng.u64(..) | 1) << rng.u32(0..bits)).wrapping_add(nudge),
        4 => rng.u64(0..=bits.into()),
        _ => (rng.u64(..) & mask(bits)) >> rng.u32(0..bits),
    };
    let negated = if ty.is_float() { value ^ 1 << (bits - 1) } else { value.wrapping_neg() };
    (if rng.u8(0..4) == 0 { negated } else { value }) & mask(bits)
}
