//! Pairs LDS accesses that share an address register into the two-address instructions.
//!
//! Those have only eight bits for each offset. Where several pairs are out of that reach, they share a new base.

use smallvec::SmallVec;
use wavelift_mc::op::*;
use wavelift_mc::{Flags, Format, Opcode, Target};
use wavelift_mir::{Class, Function, Inst, InstFlags, Op, Operand, VReg};

/// How many unpaired accesses are kept in mind.
const WINDOW: usize = 8;

/// A new base costs an instruction and a register, so it must serve this many pairs.
const MIN_SHARERS: usize = 2;

/// A single access, its bytes, and the paired forms whose offsets count elements and 64 elements.
type Form = (Opcode, i32, Opcode, Opcode);

const FORMS: [Form; 4] = [
    (DS_READ_B32, 4, DS_READ2_B32, DS_READ2ST64_B32),
    (DS_READ_B64, 8, DS_READ2_B64, DS_READ2ST64_B64),
    (DS_WRITE_B32, 4, DS_WRITE2_B32, DS_WRITE2ST64_B32),
    (DS_WRITE_B64, 8, DS_WRITE2_B64, DS_WRITE2ST64_B64),
];

/// The ways to move part of an offset into the base, in the order in which they are tried. Each takes the offset and the
/// bytes of an element, and gives that part: none; what the form for 64 elements cannot hold; what the other cannot.
const SHIFTS: [fn(i32, i32) -> i32; 3] =
    [|_, _| 0, |offset, bytes| offset % (64 * bytes), |offset, bytes| offset - offset % (256 * bytes)];

/// An instruction that [touches LDS](touches_lds).
#[derive(Clone, Copy)]
struct Access {
    /// Its place in the block.
    index: usize,
    /// Only if it is of a kind that can be paired.
    form: Option<&'static Form>,
    address: Option<VReg>,
    offset: i32,
    is_plain_load: bool,
    /// How many barriers and the like precede it. No new base lives across one.
    phase: u32,
    is_taken: bool,
}

#[derive(Clone, Copy)]
struct Pair {
    /// The phase, the address register and the part of the offsets that is added to that.
    base: (u32, Option<VReg>, i32),
    /// Where it goes in the block.
    index: usize,
    /// The earlier and the later access.
    members: [usize; 2],
}

/// The pass, and the memory that it reuses.
#[derive(Default)]
pub struct LdsPairer {
    accesses: Vec<Access>,
    pairs: Vec<Pair>,
    /// Each is a place in the block, and what to insert there, or `None` to remove what is there.
    edits: Vec<(usize, Option<Inst>)>,
    tail: Vec<Inst>,
}

impl LdsPairer {
    /// A load joins an earlier one, and a store a later one, so nothing is needed sooner than it is ready.
    pub fn run(&mut self, function: &mut Function, target: Target) {
        // Older additions write a carry, and gfx6 checks the bounds of the base alone.
        let shifts = &SHIFTS[..if target.has(V_ADD_U32) { SHIFTS.len() } else { 1 }];
        let LdsPairer { accesses, pairs, edits, tail } = self;
        for block in function.blocks.keys() {
            let mut insts = std::mem::take(&mut function.blocks[block].insts);
            list_accesses(function, &insts, accesses);
            let mut left = accesses.iter().filter(|access| access.form.is_some()).count();
            for (round, &shift) in shifts.iter().enumerate() {
                let min_sharers = if round == 0 { 1 } else { MIN_SHARERS };
                if left < 2 * min_sharers {
                    break;
                }
                find_pairs(accesses, shift, pairs);
                tiny_sort::unstable::sort_by_key(&mut pairs[..], |pair| (pair.base, pair.index));
                for sharers in pairs.chunk_by(|a, b| a.base == b.base).filter(|it| it.len() >= min_sharers) {
                    left -= 2 * sharers.len();
                    join_all(function, &mut insts, accesses, sharers, edits);
                }
            }
            apply(&mut insts, edits, tail);
            function.blocks[block].insts = insts;
        }
    }
}

fn list_accesses(function: &Function, insts: &[Inst], accesses: &mut Vec<Access>) {
    accesses.clear();
    let mut phase = 0;
    for (index, inst) in insts.iter().enumerate().filter(|(_, inst)| touches_lds(inst)) {
        let form = FORMS.iter().find(|form| Some(form.0) == inst.opcode() && !inst.flags.contains(InstFlags::ORDERED));
        let address = form.and_then(|_| function[inst.src(0)][0].vreg());
        let form = address.and(form);
        let is_load = inst.opcode().is_some_and(|opcode| opcode.is(Flags::LOAD));
        let is_plain_load = is_load && (form.is_some() || inst.flags.is_empty());
        phase += u32::from(inst.opcode().is_none_or(|opcode| opcode.info().format != Format::Ds));
        accesses.push(Access { index, form, address, offset: inst.mods.imm, is_plain_load, phase, is_taken: false });
    }
}

fn find_pairs(accesses: &[Access], shift: fn(i32, i32) -> i32, pairs: &mut Vec<Pair>) {
    pairs.clear();
    let mut open = SmallVec::<[usize; WINDOW]>::new();
    for (number, later) in accesses.iter().enumerate() {
        open.retain(|&mut earlier| may_pass(&accesses[earlier], later));
        let Some(form) = later.form.filter(|_| !later.is_taken) else { continue };
        let shifted = shift(later.offset, form.1);
        let suits = |earlier: &Access| {
            (earlier.form, earlier.address) == (later.form, later.address)
                && shift(earlier.offset, form.1) == shifted
                && encode(form, [earlier.offset - shifted, later.offset - shifted]).is_some()
        };
        if let Some(at) = open.iter().position(|&earlier| suits(&accesses[earlier])) {
            let earlier = open.remove(at);
            let index = if later.is_plain_load { accesses[earlier].index } else { later.index };
            pairs.push(Pair { base: (later.phase, later.address, shifted), index, members: [earlier, number] });
        } else {
            if open.len() == WINDOW {
                open.remove(0);
            }
            open.push(number);
        }
    }
}

/// Loads pass each other, and so do stores to different bytes after one address.
fn may_pass(earlier: &Access, later: &Access) -> bool {
    if earlier.is_plain_load || later.is_plain_load {
        return earlier.is_plain_load && later.is_plain_load;
    }
    let is_below = |low: &Access, high: &Access| low.form.is_some_and(|form| low.offset + form.1 <= high.offset);
    earlier.address == later.address && (is_below(earlier, later) || is_below(later, earlier))
}

/// Makes the pairs that share a base.
fn join_all(
    function: &mut Function,
    insts: &mut [Inst],
    accesses: &mut [Access],
    sharers: &[Pair],
    edits: &mut Vec<(usize, Option<Inst>)>,
) {
    let Pair { base: (_, address, shifted), index, .. } = sharers[0];
    let mut base = Operand::Virt(address.expect("a pair has an address"));
    if shifted != 0 {
        let addends = [Operand::Imm(shifted as u32), base];
        base = Operand::Virt(function.classes.push(Class::Vector));
        let sum = function.new_inst(Op::Real(V_ADD_U32), &[&[base]], &[&addends[..1], &addends[1..]]);
        edits.push((index, Some(Inst { position: insts[index].position, ..sum })));
    }
    for &Pair { index, members, .. } in sharers {
        members.into_iter().for_each(|member| accesses[member].is_taken = true);
        let [first, second] = members.map(|member| accesses[member]);
        // Keeping the order of addresses keeps the dwords of a vector in the order in which it is used.
        let [low, high] = if first.offset < second.offset { [first, second] } else { [second, first] };
        let encoded = first.form.and_then(|form| encode(form, [low.offset - shifted, high.offset - shifted]));
        let (opcode, offsets) = encoded.expect("the pair was found to fit");
        let copy = |operands| SmallVec::<[Operand; 4]>::from_slice(&function[operands]);
        let [low, high] = [low, high].map(|access| insts[access.index]);
        let (mut results, data) = (copy(low.defs()), [copy(low.src(1)), copy(high.src(1))]);
        results.extend_from_slice(&function[high.defs()]);
        let mut paired = function.new_inst(Op::Real(opcode), &[&results], &[&[base], &data[0], &data[1]]);
        (paired.mods.imm, paired.object) = (offsets, insts[first.index].object);
        insts[index] = Inst { position: insts[first.index].position, ..paired };
        edits.push((first.index + second.index - index, None));
    }
}

fn apply(insts: &mut Vec<Inst>, edits: &mut Vec<(usize, Option<Inst>)>, tail: &mut Vec<Inst>) {
    tiny_sort::unstable::sort_by_key(&mut edits[..], |edit| edit.0);
    let Some(&(start, _)) = edits.first() else { return };
    tail.clear();
    tail.extend(insts.drain(start..));
    let mut done = 0;
    for (index, inserted) in edits.drain(..) {
        insts.extend_from_slice(&tail[done..index - start]);
        insts.extend(inserted);
        done = index - start + usize::from(inserted.is_none());
    }
    insts.extend_from_slice(&tail[done..]);
}

/// Whether an instruction reads or writes LDS, or orders those that do.
fn touches_lds(inst: &Inst) -> bool {
    match inst.opcode().map(Opcode::info) {
        Some(_) if inst.flags.intersects(InstFlags::LOADS_INTO_LDS) => true,
        Some(info) => matches!(info.format, Format::Ds | Format::Flat) || info.flags.contains(Flags::SIDE_EFFECT),
        None => matches!(inst.op, Op::Drain(_) | Op::Call(_)),
    }
}

/// The paired instruction that reaches two different offsets, and its immediate.
fn encode(&(_, bytes, near, far): &Form, offsets: [i32; 2]) -> Option<(Opcode, i32)> {
    let fits = |unit: i32| offsets[0] != offsets[1] && offsets.iter().all(|it| it % unit == 0 && it / unit < 256);
    let (opcode, unit) = [(near, bytes), (far, 64 * bytes)].into_iter().find(|&(_, unit)| fits(unit))?;
    Some((opcode, (offsets[0] / unit) | ((offsets[1] / unit) << 8)))
}
