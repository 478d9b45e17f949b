//! Loops that `overlap` unrolls, with counters near the ends of their types, against the interpreter.

use fastrand::Rng;
use wavelift::{Pass, Target};
use wavelift_ir::eval::{mask, sign_extend};
use wavelift_ir::interpret::Argument;
use wavelift_ir::parse;

use super::case::Case;

const ITEMS: u32 = 64;
const MAX_ROUNDS: usize = 14;

/// A loop that repeats while `cond` holds of its counter, or of the next value, and a bound.
#[derive(Clone, Copy, Debug)]
struct Shape {
    bits: u32,
    cond: &'static str,
    /// `None` if it is loaded.
    step: Option<i64>,
    tests_next: bool,
    is_uniform: bool,
}

impl Shape {
    fn source(self) -> String {
        let Shape { bits, cond, .. } = self;
        let step = self.step.map_or("%step".to_owned(), |step| step.to_string());
        let tested = if self.tests_next { "%next" } else { "%i" };
        let id = if self.is_uniform { "group_id.x" } else { "local_id.x" };
        let (narrow, low) = if bits == 64 { ("%low: i32 = trunc %i", "%low") } else { ("", "%i") };
        format!(
            "kernel @k(%data: ptr.global) {{
                %id: i32 = {id}
                %row: i32 = shl %id, 5
                %offset: i64 = zext %row
                %p: ptr.global = ptr_add %data, %offset
                %first: i{bits} = load %p
                %q: ptr.global = ptr_add %p, 8
                %bound: i{bits} = load %q
                %r: ptr.global = ptr_add %p, 16
                %step: i{bits} = load %r
                jump loop(%first, 1)
            loop(%i: i{bits}, %hash: i{bits}):
                {narrow}
                %place: i32 = and {low}, 0x7e0
                %bytes: i64 = zext %place
                %at: ptr.global = ptr_add %data, %bytes
                %x: i{bits} = load %at
                %scaled: i{bits} = mul %hash, 31
                %mixed: i{bits} = add %scaled, %x
                %next: i{bits} = add %i, {step}
                %more: i1 = icmp.{cond} {tested}, %bound
                branch %more, loop(%next, %mixed), done
            done:
                %result: i{bits} = xor %mixed, %i
                %out: ptr.global = ptr_add %p, 24
                store %out, %result
                return
            }}"
        )
    }

    fn ends_soon(self, [first, bound, step]: [u64; 3]) -> bool {
        let is_signed = self.cond.starts_with('s');
        let number = |x| if is_signed { sign_extend(x, self.bits).into() } else { i128::from(x & mask(self.bits)) };
        let counters = std::iter::successors(Some(first), |i| Some(i.wrapping_add(step)));
        counters.skip(self.tests_next.into()).take(MAX_ROUNDS).any(|i| match &self.cond[self.cond.len() - 2..] {
            "ne" => number(i) == number(bound),
            "lt" => number(i) >= number(bound),
            "le" => number(i) > number(bound),
            "gt" => number(i) <= number(bound),
            _ => number(i) < number(bound),
        })
    }

    /// The first value, the bound and the step of a loop that ends soon, perhaps by wrapping.
    fn operands(self, rng: &mut Rng) -> [u64; 3] {
        loop {
            let [edge, stride] = [(); 2].map(|()| rng.u64(0..4) << (self.bits - 2));
            let stride = if rng.bool() { stride.wrapping_add_signed(rng.i64(-2..3)) } else { rng.u64(1..100) };
            let step = self.step.map_or(stride, i64::cast_unsigned);
            let bound = edge.wrapping_add(step.wrapping_mul(rng.i64(-4..5).cast_unsigned())) ^ rng.u64(0..2);
            let start = bound.wrapping_sub(step.wrapping_mul(rng.i64(-1..14).cast_unsigned()));
            let operands = [start.wrapping_add_signed(rng.i64(-1..2)), bound, step];
            if self.ends_soon(operands) {
                return operands;
            }
        }
    }
}

#[test]
fn unrolled_loops_run_as_many_rounds() {
    let up =
        ["ne", "ult", "ule", "slt", "sle"].into_iter().flat_map(|cond| [Some(1), Some(96), None].map(|it| (cond, it)));
    let down = ["ne", "ugt", "uge", "sgt", "sge"].into_iter().flat_map(|cond| [-1, -96].map(|it| (cond, Some(it))));
    let (mut rng, targets) = (Rng::with_seed(1), ["gfx803", "gfx942", "gfx1100"].map(|it| Target::parse(it).unwrap()));
    for (cond, step) in up.chain(down) {
        for variant in 0..4 {
            let (bits, is_uniform) = (32 << (variant & 1), variant & 2 != 0);
            let shape = Shape { bits, cond, step, tests_next: step.is_none() || rng.bool(), is_uniform };
            let (module, target) = (parse(&shape.source()).unwrap(), targets[rng.usize(0..targets.len())]);
            let group = if is_uniform { 1 } else { ITEMS };
            let case = Case { module, target, budget: Default::default(), grid: ITEMS, group, seed: 1 };
            let rows = (0..ITEMS).flat_map(|_| shape.operands(&mut rng).into_iter().chain([0]));
            let data = rows.flat_map(u64::to_le_bytes).collect();
            let (compiled, plain) = (case.compile().unwrap(), case.compile_without(&[Pass::Overlap]).unwrap());
            assert!(compiled.bytes != plain.bytes, "{shape:?} is not unrolled");
            case.check_compiled(&compiled, vec![Argument::Buffer(data)])
                .unwrap_or_else(|it| panic!("{shape:?}: {it:?}"));
        }
    }
}
