//! The registers in use along a function, and its spills.
//!
//! This reads allocated machine IR, because the final code no longer shows the graph that vector registers follow.

use cranelift_entity::SecondaryMap;
use fixedbitset::FixedBitSet;
use serde_json::{Value, json};
use wavelift_mc::{Reg, op};
use wavelift_mir::{self as mir, Block, Class, Function, Inst, Op, Operand, Operands};

use super::table::Line;

/// For each instruction of a listing: its line, the VGPRs, AGPRs and SGPRs in use, and what it spills or reloads.
pub fn along(listing: &[Line]) -> Value {
    let text: String = listing.iter().flat_map(|&(text, _)| [text, "\n"]).collect();
    let Ok(function) = mir::parse(&text) else { return Value::Null };
    let (liveness, slots) = (Liveness::new(&function), spill_registers(&function));
    let labels = listing.iter().enumerate().filter(|(_, (text, _))| text.starts_with("block"));
    let mut rows = Vec::new();
    for (&block, (label, _)) in function.layout.iter().zip(labels) {
        let (first, insts) = (rows.len(), &function.blocks[block].insts);
        let mut live = liveness.after(&function, block);
        for (index, inst) in insts.iter().enumerate().rev() {
            live.extend(registers(&function, inst.defs()));
            let after = counts(&live);
            step_back(&function, inst, &mut live);
            let before = counts(&live);
            let [vgprs, agprs, sgprs] = [0, 1, 2].map(|file| before[file].max(after[file]));
            rows.push(json!([label + 1 + index, vgprs, agprs, sgprs, spill(&function, inst, &slots)]));
        }
        rows[first..].reverse();
    }
    rows.into()
}

fn registers(function: &Function, operands: Operands) -> impl Iterator<Item = usize> {
    function[operands]
        .iter()
        .filter_map(|operand| if let Operand::Phys(reg) = operand { Some(reg.0.into()) } else { None })
}

fn counts(live: &FixedBitSet) -> [usize; 3] {
    let [sgprs_end, vgprs, agprs] = [Reg::VCC, Reg::vgpr(0), Reg::agpr(0)].map(|reg| usize::from(reg.0));
    [live.count_ones(vgprs..agprs), live.count_ones(agprs..), live.count_ones(..sgprs_end)]
}

fn step_back(function: &Function, inst: &Inst, live: &mut FixedBitSet) {
    registers(function, inst.defs()).for_each(|reg| live.remove(reg));
    live.extend(registers(function, inst.uses()));
}

/// The registers that are live into each block.
struct Liveness(SecondaryMap<Block, FixedBitSet>);

impl Liveness {
    fn new(function: &Function) -> Liveness {
        let mut liveness = Liveness(SecondaryMap::with_default(FixedBitSet::with_capacity(Reg::COUNT)));
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in function.layout.iter().rev() {
                let mut live = liveness.after(function, block);
                function.blocks[block].insts.iter().rev().for_each(|inst| step_back(function, inst, &mut live));
                changed |= live != liveness.0[block];
                liveness.0[block] = live;
            }
        }
        liveness
    }

    fn after(&self, function: &Function, block: Block) -> FixedBitSet {
        let mut live = FixedBitSet::with_capacity(Reg::COUNT);
        for class in [Class::Scalar, Class::Vector] {
            let is_of_class = |&reg: &usize| Reg(reg as u16).is_vector() == (class == Class::Vector);
            // A block that only moves masks about is not in the logical graph, but vectors stay live through it.
            let data = &function.blocks[block];
            let edges = data[if data[class].succs.is_empty() { Class::Scalar } else { class }].succs.iter();
            live.extend(edges.flat_map(|edge| self.0[edge.target].ones()).filter(is_of_class));
        }
        live
    }
}

/// The registers that hold spills: VGPRs that are only ever used a lane at a time, and AGPRs that get a VGPR's value.
fn spill_registers(function: &Function) -> FixedBitSet {
    let (mut slots, mut whole) = (FixedBitSet::with_capacity(Reg::COUNT), FixedBitSet::with_capacity(Reg::COUNT));
    for inst in function.blocks.values().flat_map(|block| &block.insts) {
        match inst.op {
            Op::Real(op::V_WRITELANE_B32 | op::V_READLANE_B32) => {}
            Op::Real(op::V_ACCVGPR_WRITE_B32) if registers(function, inst.uses()).next().is_some() => {
                slots.extend(registers(function, inst.defs()));
            }
            _ => whole.extend(registers(function, inst.all())),
        }
    }
    slots.extend((Reg::vgpr(0).0.into()..Reg::agpr(0).0.into()).filter(|&vgpr| !whole.contains(vgpr)));
    slots
}

fn spill(function: &Function, inst: &Inst, slots: &FixedBitSet) -> Option<&'static str> {
    let is_slot = |operands| registers(function, operands).any(|reg| slots.contains(reg));
    match inst.op {
        Op::Spill => Some("spill to scratch"),
        Op::Reload => Some("reload from scratch"),
        // A constant only starts an accumulator off.
        Op::Real(op::V_ACCVGPR_WRITE_B32) => registers(function, inst.uses()).next().map(|_| "spill to an AGPR"),
        Op::Real(op::V_ACCVGPR_READ_B32) if is_slot(inst.src(0)) => Some("reload from an AGPR"),
        Op::Real(op::V_WRITELANE_B32) if is_slot(inst.dst(0)) => Some("spill to a lane"),
        Op::Real(op::V_READLANE_B32) if is_slot(inst.src(0)) => Some("reload from a lane"),
        _ => None,
    }
}
