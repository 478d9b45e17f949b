//! Real instructions in one list, cut into blocks. Branches stay apart from the list until they are encoded.

use std::fmt;
use std::ops::Range;

use wavelift_mc::object::{RegisterUse, SymbolId};
use wavelift_mc::{Encoding, Inst, Opcode, Operand, Reg, Target, op};

use crate::item::{Hint, Item, REGISTER_ENDS, numbers};
use crate::kinds::Kind;
use crate::operands::{control, with_immediate, without_unlisted};
use wavelift_mir::Drain;

/// What a branch tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Test {
    Scc,
    AnyLane,
    /// As `AnyLane`, but the branch only saves time.
    WorthRunning,
}

/// How a block ends. Blocks are named by their position in the layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    End,
    Jump(usize),
    Branch { test: Test, yes: usize, no: usize },
}

impl Exit {
    pub fn successors(self) -> impl Iterator<Item = usize> {
        let (first, second) = match self {
            Exit::End => (None, None),
            Exit::Jump(to) => (Some(to), None),
            Exit::Branch { yes, no, .. } => (Some(yes), Some(no)),
        };
        up_to_two(first, second)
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
        let [first, second] = match self {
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
        up_to_two(first, second)
    }
}

/// Cheaper than flattening an array. There is no second without a first.
fn up_to_two<T>(mut first: Option<T>, mut second: Option<T>) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || std::mem::replace(&mut first, second.take()))
}

#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub items: Range<usize>,
    pub exit: Exit,
}

/// A change to a block, by positions in the list as it was.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Edit {
    InsertBefore(usize, Item),
    Remove(usize),
}

/// Changes that wait to be made together. Those of a block are in the order of their positions.
#[derive(Debug, Default)]
pub(crate) struct Edits {
    list: Vec<Edit>,
    of_block: Vec<Range<usize>>,
}

impl Edits {
    /// Replaces the changes to `block` with those that `record` pushes.
    pub fn record(&mut self, block: usize, record: impl FnOnce(&mut Vec<Edit>)) {
        if self.of_block.len() <= block {
            self.of_block.resize(block + 1, 0..0);
        }
        let start = self.list.len();
        record(&mut self.list);
        self.of_block[block] = start..self.list.len();
    }
}

/// For each register, whether an operand ends just before it.
#[derive(Debug)]
pub(crate) struct Named([bool; REGISTER_ENDS]);

impl Named {
    pub const NONE: Named = Named([false; REGISTER_ENDS]);

    pub fn note(&mut self, first: Reg, count: u8) {
        self.0[numbers(first, count).end] = true;
    }

    pub fn registers(&self) -> RegisterUse {
        let mut registers = RegisterUse::default();
        let mut include_last = |first: Reg, count: usize| {
            let named = &self.0[usize::from(first.0) + 1..][..count];
            let (_, chunks) = named.as_rchunks::<16>();
            let end = count - 16 * chunks.iter().rev().take_while(|&&chunk| chunk == [false; 16]).count();
            if let Some(last) = named[..end].iter().rposition(|&is_named| is_named) {
                registers.include_tuple(first.plus(last as u16), 1);
            }
        };
        include_last(Reg::sgpr(0), Reg::VCC.0.into());
        include_last(Reg::VCC, 2);
        include_last(Reg::FLAT_SCRATCH, 2);
        include_last(Reg::vgpr(0), 256);
        include_last(Reg::agpr(0), 256);
        registers
    }
}

#[derive(Debug)]
pub(crate) struct Program {
    pub target: Target,
    /// Those that are in no block mean nothing.
    pub items: Vec<Item>,
    /// In the order of their code.
    pub blocks: Vec<Block>,
    /// The symbols, with addends, whose distance an addition takes as its literal: see [`Kind::REFERENCE`].
    pub references: Vec<(SymbolId, i32)>,
    /// So many SGPRs hold what other functions rely on, whether or not an instruction here names them.
    pub reserved_sgprs: u16,
    /// The SGPR pair that holds nothing between instructions, once one has been chosen.
    pub spare_pair: Option<Reg>,
    /// The kinds of all instructions together.
    pub kinds: Kind,
    pub named: Named,
    /// What `named` comes to, once all is lowered.
    pub registers: RegisterUse,
    pub has_assembly: bool,
    /// It starts where a caller has left off, and its last block has a return.
    pub is_callee: bool,
    edits: Edits,
}

impl Default for Program {
    fn default() -> Program {
        Program {
            target: Target::all().next().expect("there are targets"),
            items: Vec::new(),
            blocks: Vec::new(),
            references: Vec::new(),
            reserved_sgprs: 0,
            spare_pair: None,
            kinds: Kind::empty(),
            named: Named::NONE,
            registers: RegisterUse::default(),
            has_assembly: false,
            is_callee: false,
            edits: Edits::default(),
        }
    }
}

impl Program {
    /// Appends an instruction to the block that is being lowered.
    pub fn push(&mut self, inst: Inst) -> &mut Item {
        for operand in inst.dst.into_iter().chain(inst.src) {
            if let Operand::Reg(first, count) = operand {
                self.named.note(first, count);
            }
        }
        let item = self.items.push_mut(Item::new(inst));
        self.kinds |= item.kind;
        item
    }

    /// The instructions of a block, each with its position in the list.
    pub fn items_of(&self, block: usize) -> impl Iterator<Item = (usize, &Item)> {
        let range = self.blocks[block].items.clone();
        range.clone().zip(&self.items[range])
    }

    /// Whether the block ends in `s_endpgm`.
    pub fn ends_wave(&self, block: usize) -> bool {
        self.blocks[block].exit == Exit::End && !self.is_callee
    }

    /// Whether code of another function runs just before the block.
    pub fn is_entered_from_caller(&self, block: usize) -> bool {
        block == 0 && self.is_callee
    }

    /// Whether the block ends in a branch instruction.
    pub fn ends_in_branch(&self, block: usize) -> bool {
        self.blocks[block].exit.branches(block + 1).next().is_some()
    }

    /// The position before which something can go that must come before the instruction at `position`.
    pub fn start_of_issue(&self, position: usize) -> usize {
        position - usize::from(self.items[position].encoding == Encoding::DualY)
    }

    /// The symbol that an instruction refers to, with its addend.
    pub fn reference(&self, item: &Item) -> Option<(SymbolId, i32)> {
        item.is(Kind::REFERENCE).then(|| self.references[item.mods.imm as usize])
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

    /// Moves the instructions towards the end of the lengthened list, last first, so that none is overwritten too soon.
    fn apply(&mut self, edits: &Edits) {
        let (items, filler) = (&mut self.items, Item::control(op::S_NOP, 0));
        let room: usize = edits.of_block.iter().map(Range::len).sum();
        items.reserve_exact(room);
        items.resize(items.len() + room, filler);
        let mut start = items.len();
        for (block, range) in self.blocks.iter_mut().zip(&edits.of_block).rev() {
            let (end, mut unmoved) = (start, block.items.end);
            let mut keep = |items: &mut [Item], kept: Range<usize>, new: Option<&Item>| {
                start -= kept.len();
                items.copy_within(kept, start);
                if let Some(new) = new {
                    start -= 1;
                    items[start] = *new;
                }
            };
            for edit in edits.list[range.clone()].iter().rev() {
                match *edit {
                    Edit::InsertBefore(position, ref item) => keep(items, position..unmoved, Some(item)),
                    Edit::Remove(position) => keep(items, position + 1..unmoved, None),
                }
                let (Edit::InsertBefore(position, _) | Edit::Remove(position)) = *edit;
                unmoved = position;
            }
            keep(items, block.items.start..unmoved, None);
            block.items = start..end;
        }
        items[..start].fill(filler);
    }
}

/// The SGPR pair above those in use, or the last pair, which the allocator keeps free.
pub(crate) fn spare_pair(used_sgprs: u32, program: &Program) -> Reg {
    let first_free = used_sgprs.max(program.reserved_sgprs.into());
    Reg::sgpr(first_free.next_multiple_of(2).min(program.target.addressable_sgprs() - 2) as u16)
}

/// With `{:+}` each instruction ends in a comment with its position in the source.
impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, block) in self.blocks.iter().enumerate() {
            writeln!(f, ".L{index}:")?;
            for (position, item) in self.items_of(index) {
                if let Some((opcode, immediate)) = item.hint.map(Hint::parts) {
                    writeln!(f, "    {}", control(opcode, immediate).display(self.target))?;
                }
                if item.is(Kind::DRAIN) {
                    let names = Drain::from_bits_retain(item.mods.imm as u8).iter_names().map(|kind| kind.0);
                    write!(f, "    drain {}", names.collect::<Vec<_>>().join(" "))?;
                } else if let Some((symbol, addend)) = self.reference(item) {
                    let inst = with_immediate(item.inst, 0);
                    write!(f, "    {} ; symbol {} + {addend}", inst.display(self.target), symbol.0)?;
                } else if item.encoding != Encoding::DualY {
                    write!(f, "    {}", text(&self.items[position..], self.target))?;
                } else {
                    continue;
                }
                if f.sign_plus() { writeln!(f, " ;@{}", item.source) } else { writeln!(f) }?;
            }
            for (opcode, to) in block.exit.branches(index + 1) {
                writeln!(f, "    {} .L{to}", opcode.mnemonic(self.target))?;
            }
            if self.ends_wave(index) {
                writeln!(f, "    s_endpgm")?;
            }
        }
        Ok(())
    }
}

/// The assembly text of the first of these instructions, or of the pair that it starts.
pub(crate) fn text(items: &[Item], target: Target) -> String {
    let count = 1 + usize::from(items[0].encoding == Encoding::DualX);
    items.iter().take(count).map(|item| without_unlisted(item).display(target).to_string()).collect()
}
