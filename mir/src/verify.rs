//! Checks a function against the rules of its stage. It is for tests and debug builds, and is not tuned for speed.

use cranelift_entity::{EntityRef, SecondaryMap};
use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::Dfs;
use wavelift_mc::{Extension, Flags, Reg, Target};

use crate::{Block, BufferForm, Class, Exit, Function, Inst, InstFlags, Op, Operand, VReg};

/// What must hold of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Each virtual register has one definition, which dominates its uses in the graph of its class.
    Ssa,
    /// There are only physical registers, and no parameters or pseudo-instructions of the allocator.
    Allocated,
}

/// A broken rule of the machine IR.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("in {block}: {message}")]
pub struct VerifyError {
    /// The block at fault.
    pub block: Block,
    /// What is wrong.
    pub message: String,
}

type Checked = Result<(), String>;

/// Says why an operation cannot be encoded with these operands, among which are no virtual registers.
pub type EncodingCheck = fn(&Inst, &[Operand], Target) -> Result<(), String>;

const CLASSES: [Class; 2] = [Class::Scalar, Class::Vector];

/// Room for each slot's widest tuple, below `v128` where a 16-bit operand can be.
const VGPR_STARTS: [u16; 6] = [0, 32, 32, 48, 64, 96];

fn require(holds: bool, message: &str) -> Checked {
    if holds { Ok(()) } else { Err(message.to_owned()) }
}

/// Finds the first fault of a function. `wavelift_emit::verify` calls it with the check of the encoder.
pub fn verify(function: &Function, target: &Target, stage: Stage, encodes: EncodingCheck) -> Result<(), VerifyError> {
    let mut placed = SecondaryMap::new();
    each_block(function, |block| {
        require(function.blocks.is_valid(block), "the block does not exist")?;
        require(!std::mem::replace(&mut placed[block], true), "the block is in the layout twice")
    })?;
    each_block(function, |block| check_edges(function, block, &placed, stage))?;
    each_block(function, |block| check_insts(function, block, *target, stage, encodes))?;
    if stage == Stage::Ssa && !function.layout.is_empty() {
        check_predecessors(function)?;
        check_dominance(function)?;
    }
    Ok(())
}

fn each_block(function: &Function, mut check: impl FnMut(Block) -> Checked) -> Result<(), VerifyError> {
    function.layout.iter().try_for_each(|&block| check(block).map_err(|message| VerifyError { block, message }))
}

fn class_of(function: &Function, operand: Operand) -> Option<Class> {
    match operand {
        Operand::Phys(reg) => Some(if reg.is_vector() { Class::Vector } else { Class::Scalar }),
        _ => function.classes.get(operand.vreg()?).copied(),
    }
}

fn check_edges(function: &Function, block: Block, placed: &SecondaryMap<Block, bool>, stage: Stage) -> Checked {
    let data = &function.blocks[block];
    let successors = match data.exit {
        Exit::End => 0,
        Exit::Jump => 1,
        Exit::IfScc | Exit::IfAnyLane | Exit::SkipIfNoLane => 2,
    };
    require(data[Class::Scalar].succs.len() == successors, "the exit has the wrong number of successors")?;
    for class in CLASSES {
        let params = &function[data[class].params];
        require(stage == Stage::Ssa || params.is_empty(), "the block still has parameters")?;
        let is_param = |&param: &Operand| param.vreg().is_some() && class_of(function, param) == Some(class);
        require(params.iter().all(is_param), "a parameter is not a virtual register of its graph's class")?;
        for edge in &data[class].succs {
            require(placed[edge.target], "a successor is not in the layout")?;
            let expected = function.blocks[edge.target][class].params.len;
            require(edge.args.len == expected, "an edge has the wrong number of arguments")?;
            let is_arg = |&arg: &Operand| match arg {
                Operand::Undef | Operand::Imm(_) => true,
                _ => class_of(function, arg) == Some(class),
            };
            require(function[edge.args].iter().all(is_arg), "an argument is not of its graph's class")?;
        }
    }
    Ok(())
}

fn check_predecessors(function: &Function) -> Result<(), VerifyError> {
    for class in CLASSES {
        let mut found: SecondaryMap<Block, Vec<Block>> = SecondaryMap::new();
        for &block in &function.layout {
            function.blocks[block][class].succs.iter().for_each(|edge| found[edge.target].push(block));
        }
        each_block(function, |block| {
            let mut listed = function.blocks[block][class].preds.to_vec();
            tiny_sort::unstable::sort(&mut listed[..]);
            tiny_sort::unstable::sort(&mut found[block][..]);
            require(listed == found[block], "the predecessors do not match the edges")
        })?;
    }
    Ok(())
}

fn check_insts(function: &Function, block: Block, target: Target, stage: Stage, encodes: EncodingCheck) -> Checked {
    let mut scc_is_set = false;
    for inst in &function.blocks[block].insts {
        let has = |flags| inst.opcode().is_some_and(|opcode| opcode.is(flags));
        let checked = require(scc_is_set || !has(Flags::READS_SCC), "nothing before it in the block sets SCC")
            .and_then(|()| check_inst(function, inst, target, stage, encodes));
        checked.map_err(|reason| format!("`{}`: {reason}", function.display_inst(inst)))?;
        scc_is_set =
            has(Flags::WRITES_SCC) || scc_is_set && !matches!(inst.op, Op::Address(_) | Op::Leave | Op::Call(_));
    }
    require(scc_is_set || function.blocks[block].exit != Exit::IfScc, "nothing in the block sets SCC for its exit")
}

fn check_inst(function: &Function, inst: &Inst, target: Target, stage: Stage, encodes: EncodingCheck) -> Checked {
    let (defs, uses) = (&function[inst.defs()], &function[inst.uses()]);
    for &operand in defs.iter().chain(uses) {
        match operand {
            Operand::Virt(vreg) | Operand::Fixed(vreg, _) => {
                require(stage == Stage::Ssa, "a register is not allocated")?;
                require(function.classes.is_valid(vreg), "a virtual register has no class")?;
            }
            Operand::Phys(reg) if reg.is_sgpr() => {
                require(u32::from(reg.0) < target.addressable_sgprs(), "an SGPR is out of range")?;
            }
            _ => {}
        }
    }
    require(defs.iter().all(|&def| class_of(function, def).is_some()), "a result is not a register")?;
    let is = |slot, class, count| {
        let dwords = &function[inst.slot(slot)];
        dwords.len() == count && dwords.iter().all(|&dword| class_of(function, dword) == Some(class))
    };
    let is_spilled = |slot| (1..=4).any(|count| is(slot, Class::Vector, count));
    match inst.op {
        Op::Inputs | Op::Leave if stage == Stage::Allocated => Err("the allocator must remove it".into()),
        Op::Inputs => require(defs.iter().all(|def| matches!(def, Operand::Fixed(..))), "an input is not fixed"),
        Op::Leave => require(uses.is_empty() || uses.len() as u32 == target.wave_size() / 32, "its mask is no mask"),
        Op::Spill => require(is_spilled(Inst::RESULT_SLOTS + 1), "it must store one to four VGPRs"),
        Op::Reload => require(is_spilled(0), "it must load one to four VGPRs"),
        Op::Address(_) => require(is(0, Class::Scalar, 2), "it must define two SGPRs"),
        Op::Call(_) => require(is(Inst::RESULT_SLOTS, Class::Scalar, 2), "the callee must be in two SGPRs"),
        Op::FrameSize => require(is(0, Class::Scalar, 1), "it must define one SGPR"),
        Op::Drain(_) | Op::Group | Op::Return => Ok(()),
        // It has no encoding here, and must be rewritten before allocation.
        Op::Buffer(_, BufferForm::Addr64) if stage == Stage::Ssa && !target.has_addr64() => Ok(()),
        Op::Real(_) | Op::Buffer(..) => check_operation(function, inst, target, stage, encodes),
    }
}

/// The source slot that must be the same register as the result.
fn tied_slot(inst: &Inst) -> Option<usize> {
    let tied = inst.opcode()?.info().tied.map(usize::from);
    let old_value = matches!(inst.mods.extension, Extension::Dpp { .. } | Extension::Dpp8 { .. }).then_some(2);
    tied.or(old_value.filter(|&slot| !inst.opcode().is_some_and(|opcode| opcode.info().src[slot].exists())))
        .map(|source| Inst::RESULT_SLOTS + source)
}

/// Lowers and encodes an instruction, which checks widths, kinds of operand, alignment, literals and the constant bus.
/// Before allocation, each slot gets registers of its own for the purpose.
fn check_operation(function: &Function, inst: &Inst, target: Target, stage: Stage, encodes: EncodingCheck) -> Checked {
    let mut operands: Vec<Operand> = Vec::new();
    for slot in 0..inst.ends.len() {
        let dwords = &function[inst.slot(slot)];
        let Some((index, class)) =
            (0..).zip(dwords).find_map(|(index, &dword)| Some((index, class_of(function, dword)?)))
        else {
            operands.extend(dwords);
            continue;
        };
        let belongs = |&dword: &Operand| dword == Operand::Undef || class_of(function, dword) == Some(class);
        require(dwords.iter().all(belongs), "a slot mixes classes, or registers and constants")?;
        let is_tied = tied_slot(inst) == Some(slot) && inst.dst(0).len > 0;
        let first = match dwords[usize::from(index)] {
            Operand::Phys(reg) | Operand::Fixed(_, reg) => Reg(reg.0.wrapping_sub(index)),
            _ if is_tied && let Operand::Phys(result) = operands[0] => result,
            _ => {
                let twin = (0..slot).find(|&other| function[inst.slot(other)] == *dwords).unwrap_or(slot) as u16;
                if class == Class::Scalar { Reg::sgpr(16 * twin) } else { Reg::vgpr(VGPR_STARTS[usize::from(twin)]) }
            }
        };
        for (&dword, index) in dwords.iter().zip(0..) {
            let reg = Reg(first.0.wrapping_add(index));
            let is_in_line =
                !matches!(dword, Operand::Phys(own) | Operand::Fixed(_, own) if own != reg && own != Reg::NULL);
            require(is_in_line && usize::from(reg.0) < Reg::COUNT, "a slot's registers are not consecutive")?;
            operands.push(Operand::Phys(reg));
        }
        require(!is_tied || operands[0] == Operand::Phys(first), "the tied source is not the result")?;
        if stage == Stage::Allocated && slot >= Inst::RESULT_SLOTS && !is_tied {
            let is_matrix = inst.opcode().is_some_and(|opcode| opcode.is(Flags::WMMA | Flags::MFMA));
            let is_in_place = is_matrix && slot == Inst::RESULT_SLOTS + 2 && function[inst.dst(0)] == *dwords;
            let overlaps = !is_in_place && function[inst.defs()].iter().any(|def| dwords.contains(def));
            require(!(overlaps && inst.flags.contains(InstFlags::EARLY_CLOBBER)), "a result overlaps a source")?;
        }
    }
    encodes(inst, &operands, target)
}

/// For each block that the entry reaches in one graph, when a walk of the dominator tree enters and leaves it.
fn dominator_spans(function: &Function, class: Class) -> SecondaryMap<Block, Option<(usize, usize)>> {
    let node = |block: Block| NodeIndex::new(block.index());
    let with_nodes = || {
        let mut graph = DiGraph::<(), ()>::new();
        (0..function.blocks.len()).for_each(|_| _ = graph.add_node(()));
        graph
    };
    let (mut graph, mut tree) = (with_nodes(), with_nodes());
    for &block in &function.layout {
        graph
            .extend_with_edges(function.blocks[block][class].succs.iter().map(|edge| (node(block), node(edge.target))));
    }
    let entry = node(function.layout[0]);
    let dominators = dominators::simple_fast(&graph, entry);
    tree.extend_with_edges(
        graph.node_indices().filter_map(|block| Some((dominators.immediate_dominator(block)?, block))),
    );

    let mut order = Vec::new();
    let mut walk = Dfs::new(&tree, entry);
    while let Some(block) = walk.next(&tree) {
        order.push(block);
    }
    let mut spans: SecondaryMap<Block, Option<(usize, usize)>> = SecondaryMap::new();
    for (number, &block) in order.iter().enumerate().rev() {
        let ends = tree.neighbors(block).filter_map(|child| spans[Block::new(child.index())]).map(|span| span.1);
        spans[Block::new(block.index())] = Some((number, ends.fold(number, usize::max)));
    }
    spans
}

fn check_dominance(function: &Function) -> Result<(), VerifyError> {
    // The block of each definition, and how many of its instructions come before the register's first use.
    let mut definitions: SecondaryMap<VReg, Option<(Block, usize)>> = SecondaryMap::new();
    each_block(function, |block| {
        let data = &function.blocks[block];
        let params = CLASSES.map(|class| (data[class].params, 0));
        for (operands, position) in params.into_iter().chain(data.insts.iter().map(Inst::defs).zip(1..)) {
            for vreg in function[operands].iter().filter_map(|operand| operand.vreg()) {
                if definitions[vreg].replace((block, position)).is_some() {
                    return Err(format!("{vreg} is defined twice"));
                }
            }
        }
        Ok(())
    })?;

    let spans = CLASSES.map(|class| dominator_spans(function, class));
    each_block(function, |block| {
        let data = &function.blocks[block];
        let args = data.links.iter().flat_map(|links| &links.succs).map(|edge| (edge.args, data.insts.len()));
        for (operands, position) in data.insts.iter().map(Inst::uses).zip(0..).chain(args) {
            for vreg in function[operands].iter().filter_map(|operand| operand.vreg()) {
                let (home, defined_at) = definitions[vreg].ok_or_else(|| format!("{vreg} is used but not defined"))?;
                let spans = &spans[function.classes[vreg] as usize];
                let dominates = match (spans[home], spans[block]) {
                    _ if home == block => defined_at <= position,
                    (Some((first, last)), Some((number, _))) => (first..=last).contains(&number),
                    (_, reached) => reached.is_none(),
                };
                if !dominates {
                    return Err(format!("{vreg} is used where its definition in {home} does not dominate"));
                }
            }
        }
        Ok(())
    })
}
