//! Control-flow graphs, as lists of blocks with the entry first.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::{Value, json};
use wavelift_mc::object::ListedInstruction;
use wavelift_mc::{Flags, op};

use super::table::Line;

#[derive(Default)]
struct Block {
    name: String,
    /// Its lines in the listing.
    lines: Range<usize>,
    successors: Vec<usize>,
    is_divergent: bool,
    is_unreachable: bool,
}

fn to_json(blocks: Vec<Block>) -> Value {
    let block = |Block { name, lines, successors, is_divergent, is_unreachable }| {
        let block = json!({
            "name": name, "start": lines.start, "end": lines.end, "successors": successors, "divergent": is_divergent,
        });
        if is_unreachable { Value::Null } else { block }
    };
    blocks.into_iter().map(block).collect()
}

/// The graph that `uniformity` prints for Graphviz, with the blocks' lines in `ir`. Unreachable blocks are null.
pub fn of_ir(dot: &[Line], ir: &[Line]) -> Value {
    // The blocks are printed in the order of their numbers, and the entry has no label.
    let number = |text: &str| text.strip_prefix("block")?.split([':', '(']).next()?.parse().ok();
    let labels = ir.iter().enumerate().filter_map(|(line, (text, _))| Some((number(text)?, line)));
    let starts: Vec<(usize, usize)> = [(0, 0)].into_iter().chain(labels).chain([(0, ir.len() - 1)]).collect();
    let mut blocks = Vec::new();
    for &[(number, start), (_, end)] in starts.array_windows() {
        blocks.resize_with(number, || Block { is_unreachable: true, ..Block::default() });
        blocks.push(Block { name: format!("block{number}"), lines: start..end, ..Block::default() });
    }
    for (text, _) in dot {
        let mut numbers = text.split_whitespace().filter_map(|word| word.parse::<usize>().ok());
        let Some(block) = numbers.next().and_then(|number| blocks.get_mut(number)) else { continue };
        block.successors.extend(numbers.next());
        block.is_divergent |= text.contains("divergent");
        block.is_unreachable |= text.contains("invis");
    }
    to_json(blocks)
}

/// The graph of machine code, whose labels have lines of their own. A branch on EXEC counts as divergent.
pub fn of_code(instructions: &[ListedInstruction]) -> Value {
    let (mut blocks, mut starts, mut lasts) = (Vec::<Block>::new(), HashMap::new(), Vec::new());
    let (mut line, mut has_ended) = (0, true);
    for instruction @ ListedInstruction { address, label, .. } in instructions {
        if has_ended || label.is_some() {
            starts.insert(*address, blocks.len());
            let name = label.clone().unwrap_or_else(|| format!("{address:#x}"));
            blocks.push(Block { name, lines: line..line, ..Block::default() });
            lasts.push(instruction);
        }
        line += 1 + usize::from(label.is_some());
        let last = blocks.len() - 1;
        (blocks[last].lines.end, lasts[last]) = (line, instruction);
        has_ended = instruction.decoded.is_some_and(|it| it.inst.opcode.is(Flags::BRANCH | Flags::ENDS_PROGRAM));
    }
    for (block, last) in blocks.iter_mut().zip(lasts) {
        let opcode = last.decoded.map_or(op::S_NOP, |decoded| decoded.inst.opcode);
        let goes_on = !opcode.is(Flags::ENDS_PROGRAM) && !matches!(opcode, op::S_BRANCH | op::S_SETPC_B64);
        let targets = [goes_on.then_some(last.address + last.bytes.len() as u64), last.branch_target];
        block.successors = targets.into_iter().filter_map(|address| starts.get(&address?).copied()).collect();
        block.is_divergent = matches!(opcode, op::S_CBRANCH_EXECZ | op::S_CBRANCH_EXECNZ);
    }
    blocks.iter_mut().take(1).for_each(|entry| entry.name = "entry".into());
    to_json(blocks)
}
