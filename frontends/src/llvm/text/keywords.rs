//! Tables of keywords, which a perfect hash finds without a branch for each letter.

use wavelift_ir::{Flags, FloatCond, IntCond, Op, Ordering};

use super::scan;
use crate::llvm::records::Opcode;

/// Enough that a multiplier is soon found.
const SLOTS: usize = 512;

/// Words of up to 16 bytes that differ in their [`key`], and what each means.
pub struct Keywords<T, const N: usize> {
    multiplier: u64,
    /// An index in `entries` for each hash.
    slots: [u8; SLOTS],
    entries: [Entry<T>; N],
    /// For each first letter, a bit for each second one.
    starts: [u32; 32],
}

#[derive(Clone, Copy)]
struct Entry<T> {
    text: u128,
    mask: u128,
    length: u8,
    meaning: T,
}

/// The first eight bytes, up to any blank or punctuation.
const fn key(text: u128) -> u64 {
    let ends = scan::below(text as u64, b'0');
    text as u64 & ((ends & ends.wrapping_neg()) >> 7).wrapping_sub(1)
}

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
        let mut starts = [0; 32];
        while index < N {
            let (word, meaning) = words[index];
            starts[word.as_bytes()[0] as usize % 32] |= 1 << (word.as_bytes()[1] % 32);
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
        Keywords { multiplier, slots, entries, starts }
    }

    /// False if no word starts with these bytes.
    pub fn may_start(&self, [first, second]: [u8; 2]) -> bool {
        self.starts[usize::from(first) % 32] >> (second % 32) & 1 == 1
    }

    /// The keyword that starts some bytes, if a blank or punctuation follows it, and its length. One may also be found
    /// that only starts a longer word.
    pub fn at(&self, bytes: &[u8; 16]) -> Option<(&T, usize)> {
        let text = u128::from_le_bytes(*bytes);
        let entry = self.entries.get(usize::from(self.slots[hash(text, self.multiplier)]))?;
        (text & entry.mask == entry.text).then_some((&entry.meaning, entry.length.into()))
    }

    pub fn get(&self, word: &str) -> Option<(&T, usize)> {
        self.at(&padded(word)?).filter(|&(_, length)| length == word.len())
    }
}

/// The form of what follows an opcode.
#[derive(Clone, Copy)]
pub enum Syntax {
    /// `flags type a, b`
    Binary(&'static Op),
    /// `flags condition type a, b`
    Compare {
        is_float: bool,
    },
    /// `flags type a to type`
    Cast(&'static Opcode),
    /// Flags, and this many operands with their types.
    Operands(&'static Opcode, u8),
    /// This many operands with their types, then numbers.
    Indexed(&'static Opcode, u8),
    GetElementPtr,
    Load,
    Store,
    Alloca,
    AtomicRmw,
    CmpXchg,
    Fence,
    /// A word that comes before `call`.
    Tail,
    Call,
    VaArg,
    Phi,
    Br,
    Switch,
    Ret,
    Unreachable,
}

pub static OPCODES: Keywords<Syntax, 59> = Keywords::new([
    ("add", Syntax::Binary(&Op::Add)),
    ("sub", Syntax::Binary(&Op::Sub)),
    ("mul", Syntax::Binary(&Op::Mul)),
    ("udiv", Syntax::Binary(&Op::UDiv)),
    ("sdiv", Syntax::Binary(&Op::SDiv)),
    ("urem", Syntax::Binary(&Op::URem)),
    ("srem", Syntax::Binary(&Op::SRem)),
    ("and", Syntax::Binary(&Op::And)),
    ("or", Syntax::Binary(&Op::Or)),
    ("xor", Syntax::Binary(&Op::Xor)),
    ("shl", Syntax::Binary(&Op::Shl)),
    ("lshr", Syntax::Binary(&Op::LShr)),
    ("ashr", Syntax::Binary(&Op::AShr)),
    ("fadd", Syntax::Binary(&Op::FAdd)),
    ("fsub", Syntax::Binary(&Op::FSub)),
    ("fmul", Syntax::Binary(&Op::FMul)),
    ("fdiv", Syntax::Binary(&Op::FDiv)),
    ("frem", Syntax::Binary(&Op::FRem)),
    ("trunc", Syntax::Cast(&Opcode::Cast(Op::Trunc))),
    ("zext", Syntax::Cast(&Opcode::Cast(Op::ZExt))),
    ("sext", Syntax::Cast(&Opcode::Cast(Op::SExt))),
    ("fptrunc", Syntax::Cast(&Opcode::Cast(Op::FConvert))),
    ("fpext", Syntax::Cast(&Opcode::Cast(Op::FConvert))),
    ("fptoui", Syntax::Cast(&Opcode::Cast(Op::FToU))),
    ("fptosi", Syntax::Cast(&Opcode::Cast(Op::FToS))),
    ("uitofp", Syntax::Cast(&Opcode::Cast(Op::UToF))),
    ("sitofp", Syntax::Cast(&Opcode::Cast(Op::SToF))),
    ("addrspacecast", Syntax::Cast(&Opcode::Cast(Op::SpaceCast))),
    ("bitcast", Syntax::Cast(&Opcode::Bitcast)),
    ("ptrtoint", Syntax::Cast(&Opcode::PtrToInt)),
    ("ptrtoaddr", Syntax::Cast(&Opcode::PtrToInt)),
    ("inttoptr", Syntax::Cast(&Opcode::IntToPtr)),
    ("icmp", Syntax::Compare { is_float: false }),
    ("fcmp", Syntax::Compare { is_float: true }),
    ("select", Syntax::Operands(&Opcode::Select, 3)),
    ("fneg", Syntax::Operands(&Opcode::Arithmetic(Op::FNeg), 1)),
    ("freeze", Syntax::Operands(&Opcode::Freeze, 1)),
    ("getelementptr", Syntax::GetElementPtr),
    ("load", Syntax::Load),
    ("store", Syntax::Store),
    ("alloca", Syntax::Alloca),
    ("atomicrmw", Syntax::AtomicRmw),
    ("cmpxchg", Syntax::CmpXchg),
    ("fence", Syntax::Fence),
    ("tail", Syntax::Tail),
    ("musttail", Syntax::Tail),
    ("notail", Syntax::Tail),
    ("call", Syntax::Call),
    ("va_arg", Syntax::VaArg),
    ("extractelement", Syntax::Operands(&Opcode::ExtractElement, 2)),
    ("insertelement", Syntax::Operands(&Opcode::InsertElement, 3)),
    ("shufflevector", Syntax::Operands(&Opcode::ShuffleVector, 3)),
    ("extractvalue", Syntax::Indexed(&Opcode::ExtractValue, 1)),
    ("insertvalue", Syntax::Indexed(&Opcode::InsertValue, 2)),
    ("phi", Syntax::Phi),
    ("br", Syntax::Br),
    ("switch", Syntax::Switch),
    ("ret", Syntax::Ret),
    ("unreachable", Syntax::Unreachable),
]);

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
