//! Tables of keywords, which a perfect hash finds without a branch for each letter.

use wavelift_ir::{Flags, FloatCond, IntCond, Op, Ordering};

use super::scan;

/// Enough that a multiplier is soon found.
const SLOTS: usize = 512;

/// Words of up to 16 bytes that differ in their [`key`], and what each means.
pub struct Keywords<T, const N: usize> {
    multiplier: u64,
    /// An index in `entries` for each hash.
    slots: [u8; SLOTS],
    entries: [Entry<T>; N],
}

#[derive(Clone, Copy)]
struct Entry<T> {
    text: u128,
    mask: u128,
    length: u8,
    meaning: T,
}

/// The first eight bytes, up to any blank or punctuation.
#[inline(always)]
const fn key(text: u128) -> u64 {
    let ends = scan::below(text as u64, b'0');
    text as u64 & ((ends & ends.wrapping_neg()) >> 7).wrapping_sub(1)
}

#[inline(always)]
const fn hash(text: u128, multiplier: u64) -> usize {
    (key(text).wrapping_mul(multiplier) >> (64 - SLOTS.ilog2())) as usize
}

const fn padded(word: &str) -> Option<[u8; 16]> {
    let mut bytes = [0; 16];
    let Some((start, _)) = bytes.split_at_mut_checked(word.len()) else { return None };
    start.copy_from_slice(word.as_bytes());
    Some(bytes)
}

impl<T: Copy, const N: usize> Keywords<T, N> {
    /// Tries multipliers, at compile time, until no two words share a slot.
    pub const fn new(words: [(&str, T); N]) -> Self {
        let mut entries = [Entry { text: 0, mask: 0, length: 0, meaning: words[0].1 }; N];
        let (mut multiplier, mut slots, mut index) = (0x9e37_79b9_7f4a_7c15u64, [0; SLOTS], 0);
        while index < N {
            let (word, meaning) = words[index];
            let text = u128::from_le_bytes(padded(word).unwrap());
            entries[index] =
                Entry { text, mask: u128::MAX >> (128 - 8 * word.len()), length: word.len() as u8, meaning };
            let slot = hash(text, multiplier);
            if index > 0 && hash(entries[slots[slot] as usize].text, multiplier) == slot {
                (multiplier, slots, index) = (multiplier.wrapping_mul(0x2545_f491_4f6c_dd1d), [0; SLOTS], 0);
            } else {
                (slots[slot], index) = (index as u8, index + 1);
            }
        }
        Keywords { multiplier, slots, entries }
    }

    /// The keyword that starts some bytes, if a blank or punctuation follows it, and its length. One may also be found
    /// that only starts a longer word.
    #[inline(always)]
    pub fn at(&self, bytes: &[u8; 16]) -> Option<(&T, usize)> {
        let text = u128::from_le_bytes(*bytes);
        let entry = self.entries.get(usize::from(self.slots[hash(text, self.multiplier)]))?;
        (text & entry.mask == entry.text).then_some((&entry.meaning, entry.length.into()))
    }

    pub fn get(&self, word: &str) -> Option<T> {
        self.at(&padded(word)?).filter(|&(_, length)| length == word.len()).map(|(&meaning, _)| meaning)
    }
}

/// How an instruction is read.
#[derive(Clone, Copy)]
pub enum Opcode {
    Binary(Op),
    /// A conversion that is one operation.
    Cast(Op),
    Bitcast,
    PtrToInt,
    IntToPtr,
    ICmp,
    FCmp,
    Select,
    Negate,
    Freeze,
    Address,
    Load,
    Store,
    Alloca,
    AtomicUpdate,
    CompareExchange,
    Fence,
    /// A word that comes before `call`.
    Tail,
    Call,
    ExtractElement,
    InsertElement,
    Shuffle,
    ExtractMember,
    InsertMember,
    Phi,
    Branch,
    Switch,
    Return,
    Unreachable,
}

pub static OPCODES: Keywords<Opcode, 58> = Keywords::new([
    ("add", Opcode::Binary(Op::Add)),
    ("sub", Opcode::Binary(Op::Sub)),
    ("mul", Opcode::Binary(Op::Mul)),
    ("udiv", Opcode::Binary(Op::UDiv)),
    ("sdiv", Opcode::Binary(Op::SDiv)),
    ("urem", Opcode::Binary(Op::URem)),
    ("srem", Opcode::Binary(Op::SRem)),
    ("and", Opcode::Binary(Op::And)),
    ("or", Opcode::Binary(Op::Or)),
    ("xor", Opcode::Binary(Op::Xor)),
    ("shl", Opcode::Binary(Op::Shl)),
    ("lshr", Opcode::Binary(Op::LShr)),
    ("ashr", Opcode::Binary(Op::AShr)),
    ("fadd", Opcode::Binary(Op::FAdd)),
    ("fsub", Opcode::Binary(Op::FSub)),
    ("fmul", Opcode::Binary(Op::FMul)),
    ("fdiv", Opcode::Binary(Op::FDiv)),
    ("frem", Opcode::Binary(Op::FRem)),
    ("trunc", Opcode::Cast(Op::Trunc)),
    ("zext", Opcode::Cast(Op::ZExt)),
    ("sext", Opcode::Cast(Op::SExt)),
    ("fptrunc", Opcode::Cast(Op::FConvert)),
    ("fpext", Opcode::Cast(Op::FConvert)),
    ("fptoui", Opcode::Cast(Op::FToU)),
    ("fptosi", Opcode::Cast(Op::FToS)),
    ("uitofp", Opcode::Cast(Op::UToF)),
    ("sitofp", Opcode::Cast(Op::SToF)),
    ("addrspacecast", Opcode::Cast(Op::SpaceCast)),
    ("bitcast", Opcode::Bitcast),
    ("ptrtoint", Opcode::PtrToInt),
    ("ptrtoaddr", Opcode::PtrToInt),
    ("inttoptr", Opcode::IntToPtr),
    ("icmp", Opcode::ICmp),
    ("fcmp", Opcode::FCmp),
    ("select", Opcode::Select),
    ("fneg", Opcode::Negate),
    ("freeze", Opcode::Freeze),
    ("getelementptr", Opcode::Address),
    ("load", Opcode::Load),
    ("store", Opcode::Store),
    ("alloca", Opcode::Alloca),
    ("atomicrmw", Opcode::AtomicUpdate),
    ("cmpxchg", Opcode::CompareExchange),
    ("fence", Opcode::Fence),
    ("tail", Opcode::Tail),
    ("musttail", Opcode::Tail),
    ("notail", Opcode::Tail),
    ("call", Opcode::Call),
    ("extractelement", Opcode::ExtractElement),
    ("insertelement", Opcode::InsertElement),
    ("shufflevector", Opcode::Shuffle),
    ("extractvalue", Opcode::ExtractMember),
    ("insertvalue", Opcode::InsertMember),
    ("phi", Opcode::Phi),
    ("br", Opcode::Branch),
    ("switch", Opcode::Switch),
    ("ret", Opcode::Return),
    ("unreachable", Opcode::Unreachable),
]);

pub fn binary_op(word: &str) -> Option<Op> {
    if let Opcode::Binary(op) = OPCODES.get(word)? { Some(op) } else { None }
}

const FAST: Flags = Flags::NO_NANS
    .union(Flags::NO_INFS)
    .union(Flags::NO_SIGNED_ZEROS)
    .union(Flags::RECIPROCAL)
    .union(Flags::CONTRACT)
    .union(Flags::REASSOCIATE)
    .union(Flags::APPROXIMATE);

pub static FLAGS: Keywords<Flags, 14> = Keywords::new([
    ("nuw", Flags::NUW),
    ("nneg", Flags::NUW),
    ("nsw", Flags::NSW),
    ("exact", Flags::EXACT),
    ("disjoint", Flags::DISJOINT),
    ("samesign", Flags::empty()),
    ("nnan", Flags::NO_NANS),
    ("ninf", Flags::NO_INFS),
    ("nsz", Flags::NO_SIGNED_ZEROS),
    ("arcp", Flags::RECIPROCAL),
    ("afn", Flags::APPROXIMATE),
    ("contract", Flags::CONTRACT),
    ("reassoc", Flags::REASSOCIATE),
    ("fast", FAST),
]);

pub static ORDERINGS: Keywords<Ordering, 6> = Keywords::new([
    ("unordered", Ordering::Relaxed),
    ("monotonic", Ordering::Relaxed),
    ("acquire", Ordering::Acquire),
    ("release", Ordering::Release),
    ("acq_rel", Ordering::AcqRel),
    ("seq_cst", Ordering::SeqCst),
]);

pub static INT_CONDITIONS: Keywords<Op, 10> = Keywords::new([
    ("eq", Op::ICmp(IntCond::Eq)),
    ("ne", Op::ICmp(IntCond::Ne)),
    ("ult", Op::ICmp(IntCond::ULt)),
    ("ule", Op::ICmp(IntCond::ULe)),
    ("ugt", Op::ICmp(IntCond::UGt)),
    ("uge", Op::ICmp(IntCond::UGe)),
    ("slt", Op::ICmp(IntCond::SLt)),
    ("sle", Op::ICmp(IntCond::SLe)),
    ("sgt", Op::ICmp(IntCond::SGt)),
    ("sge", Op::ICmp(IntCond::SGe)),
]);

pub static FLOAT_CONDITIONS: Keywords<Op, 16> = {
    // In the order of `FloatCond`'s bits.
    let names = [
        "false", "olt", "oeq", "ole", "ogt", "one", "oge", "ord", "uno", "ult", "ueq", "ule", "ugt", "une", "uge",
        "true",
    ];
    let (mut words, mut bits) = ([("", Op::Undef); 16], 0);
    while bits < 16 {
        words[bits] = (names[bits], Op::FCmp(FloatCond::from_bits_retain(bits as u8)));
        bits += 1;
    }
    Keywords::new(words)
};
