//! Real instructions in one list, cut into blocks. Branches stay apart from the list until they are encoded.

use std::fmt;
use std::ops::Range;

use wavelift_mc::object::SymbolId;
use wavelift_mc::{Encoding, Format, Inst, Opcode, Operand, Reg, Target, op};

use super::operands::{build, with_immediate, without_unlisted};
use crate::Drain;

/// What a branch tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Test {
    Scc,
    AnyLane,
    /// As `AnyLane`, but the branch only saves time.
    WorthRunning,
}

/// How a block ends. Blocks are named by their place in the layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exit {
    End,
    Jump(usize),
    Branch { test: Test, yes: usize, no: usize },
}

impl Exit {
    pub fn successors(self) -> impl Iterator<Item = usize> {
        let successors = match self {
            Exit::End => [None, None],
            Exit::Jump(to) => [Some(to), None],
            Exit::Branch { yes, no, .. } => [Some(yes), Some(no)],
        };
        successors.into_iter().flatten()
    }

    pub fn map(self, mut map: impl FnMut(usize) -> usize) -> Exit {
        match self {
            Exit::End => Exit::End,
            Exit::Jump(to) => Exit::Jump(map(to)),
            Exit::Branch { test, yes, no } => match (map(yes), map(no)) {
                (yes, no) if yes == no => Exit::Jump(yes),
                (yes, no) => Exit::Branch { test, yes, no },
            },
        }
    }

    /// The branch instructions, each with its target, that end the block before `next`.
    pub fn branches(self, next: usize) -> impl Iterator<Item = (Opcode, usize)> {
        let jump = |to| (to != next).then_some((op::S_BRANCH, to));
        let branches = match self {
            Exit::End => [None, None],
            Exit::Jump(to) => [jump(to), None],
            Exit::Branch { test, yes, no } => {
                let (if_yes, if_no) = match test {
                    Test::Scc => (op::S_CBRANCH_SCC1, op::S_CBRANCH_SCC0),
                    Test::AnyLane | Test::WorthRunning => (op::S_CBRANCH_EXECNZ, op::S_CBRANCH_EXECZ),
                };
                // Of two taken branches, the one that closes a loop comes first.
                if yes == next || no < next && yes > next {
                    [Some((if_no, no)), jump(yes)]
                } else {
                    [Some((if_yes, yes)), jump(no)]
                }
            }
        };
        branches.into_iter().flatten()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Block {
    pub insts: Range<usize>,
    pub exit: Exit,
}

/// A change to a block, by places in the list as it was.
#[derive(Clone, Copy, Debug)]
pub(super) enum Edit {
    InsertBefore(usize, Inst),
    Remove(usize),
}

/// Changes that wait to be made together. Those of a block are in the order of their places.
#[derive(Debug, Default)]
pub(super) struct Edits {
    list: Vec<Edit>,
    of_block: Vec<Range<usize>>,
}

impl Edits {
    /// Replaces the changes to `block` with those that `record` pushes.
    #[inline]
    pub fn record(&mut self, block: usize, record: impl FnOnce(&mut Vec<Edit>)) {
        if self.of_block.len() <= block {
            self.of_block.resize(block + 1, 0..0);
        }
        let start = self.list.len();
        record(&mut self.list);
        self.of_block[block] = start..self.list.len();
    }
}

#[derive(Debug)]
pub(super) struct Program {
    pub target: Target,
    pub insts: Vec<Inst>,
    /// In the order of their code.
    pub blocks: Vec<Block>,
    /// The symbols, with addends, whose distance an addition takes as its literal: see [`Program::reference`].
    pub references: Vec<(SymbolId, i32)>,
    /// The SGPR pair that holds nothing between instructions, once one has been chosen.
    pub spare_pair: Option<Reg>,
    edits: Edits,
    edited: Vec<Inst>,
}

impl Default for Program {
    fn default() -> Program {
        Program {
            target: Target::all().next().expect("there are targets"),
            insts: Vec::new(),
            blocks: Vec::new(),
            references: Vec::new(),
            spare_pair: None,
            edits: Edits::default(),
            edited: Vec::new(),
        }
    }
}

impl Program {
    /// The instructions of a block, each with its place in the list.
    #[inline]
    pub fn insts_of(&self, block: usize) -> impl Iterator<Item = (usize, &Inst)> {
        let range = self.blocks[block].insts.clone();
        range.clone().zip(&self.insts[range])
    }

    /// Whether the block ends in a branch instruction.
    pub fn ends_in_branch(&self, block: usize) -> bool {
        self.blocks[block].exit.branches(block + 1).next().is_some()
    }

    /// The place before which something can go that must come before the instruction at `place`.
    pub fn start_of_issue(&self, place: usize) -> usize {
        place - usize::from(self.insts[place].encoding == Encoding::DualY)
    }

    /// The symbol that an `s_add_u32` or `s_addc_u32` refers to. Its unused immediate counts them from one.
    #[inline]
    pub fn reference(&self, inst: &Inst) -> Option<(SymbolId, i32)> {
        let refers = matches!(inst.opcode, op::S_ADD_U32 | op::S_ADDC_U32) && inst.mods.imm != 0;
        refers.then(|| self.references[inst.mods.imm as usize - 1])
    }

    /// Makes the changes that `find` records.
    pub fn edit(&mut self, find: impl FnOnce(&Program, &mut Edits)) {
        let mut edits = std::mem::take(&mut self.edits);
        edits.list.clear();
        edits.of_block.clear();
        edits.of_block.resize(self.blocks.len(), 0..0);
        find(self, &mut edits);
        if !edits.list.is_empty() {
            self.apply(&edits);
        }
        self.edits = edits;
    }

    fn apply(&mut self, edits: &Edits) {
        self.edited.clear();
        for (block, range) in self.blocks.iter_mut().zip(&edits.of_block) {
            let (start, mut copied) = (self.edited.len(), block.insts.start);
            for edit in &edits.list[range.clone()] {
                let (Edit::InsertBefore(place, _) | Edit::Remove(place)) = *edit;
                self.edited.extend_from_slice(&self.insts[copied..place]);
                copied = place;
                match edit {
                    Edit::InsertBefore(_, inst) => self.edited.push(*inst),
                    Edit::Remove(_) => copied += 1,
                }
            }
            self.edited.extend_from_slice(&self.insts[copied..block.insts.end]);
            block.insts = start..self.edited.len();
        }
        std::mem::swap(&mut self.insts, &mut self.edited);
    }
}

/// What stands for a fence until waits are inserted: an `s_waitcnt` with a literal, which no real one has.
pub(super) fn drain_marker(kinds: Drain) -> Inst {
    Inst { literal: kinds.bits().into(), ..build(op::S_WAITCNT, Operand::None, &[Operand::Literal]) }
}

#[inline]
pub(super) fn marked_drain(inst: &Inst) -> Option<Drain> {
    (inst.opcode == op::S_WAITCNT && inst.src[0] == Operand::Literal)
        .then(|| Drain::from_bits_retain(inst.literal as u8))
}

/// The unused literal of a FLAT instruction that has [`InstFlags::NOT_LDS`](crate::InstFlags::NOT_LDS).
pub(super) const NOT_LDS: u32 = 1;

#[inline]
pub(super) fn may_reach_lds(inst: &Inst) -> bool {
    inst.opcode.info().format == Format::Flat && inst.literal != NOT_LDS
}

/// The SGPR pair above those in use, or the last pair, which the allocator keeps free.
pub(super) fn spare_pair(used_sgprs: u32, target: Target) -> Reg {
    Reg::sgpr(used_sgprs.next_multiple_of(2).min(target.addressable_sgprs() - 2) as u16)
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, block) in self.blocks.iter().enumerate() {
            writeln!(f, ".L{index}:")?;
            for (place, inst) in self.insts_of(index) {
                if let Some(kinds) = marked_drain(inst) {
                    writeln!(f, "    drain {}", kinds.iter_names().map(|kind| kind.0).collect::<Vec<_>>().join(" "))?;
                } else if let Some((symbol, addend)) = self.reference(inst) {
                    writeln!(
                        f,
                        "    {} ; symbol {} + {addend}",
                        text(&[with_immediate(*inst, 0)], self.target),
                        symbol.0
                    )?;
                } else if inst.encoding != Encoding::DualY {
                    writeln!(f, "    {}", text(&self.insts[place..], self.target))?;
                }
            }
            for (opcode, to) in block.exit.branches(index + 1) {
                writeln!(f, "    {} .L{to}", opcode.mnemonic(self.target))?;
            }
            if block.exit == Exit::End {
                writeln!(f, "    s_endpgm")?;
            }
        }
        Ok(())
    }
}

/// The assembly text of the first of these instructions, or of the pair that it starts.
pub(super) fn text(insts: &[Inst], target: Target) -> String {
    let count = 1 + usize::from(insts[0].encoding == Encoding::DualX);
    insts.iter().take(count).map(|inst| without_unlisted(inst).display(target).to_string()).collect()
}
