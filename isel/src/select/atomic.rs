//! Atomic read-modify-write operations.

use wavelift_ir::{AtomicOp, Error, Op, Value};
use wavelift_mc::Opcode;
use wavelift_mc::op::*;
use wavelift_mc::target::Transfer;
use wavelift_mir::{Class, InstFlags};

use super::address::Unit;
use super::{Parts, Selection, Val};

/// An operation's MUBUF, FLAT and GLOBAL opcodes on 32 bits, then on 64.
#[rustfmt::skip]
const VECTOR_ATOMICS: [(AtomicOp, [[Opcode; 3]; 2]); 14] = [
    (AtomicOp::Swap, [[BUFFER_ATOMIC_SWAP, FLAT_ATOMIC_SWAP, GLOBAL_ATOMIC_SWAP],
                      [BUFFER_ATOMIC_SWAP_X2, FLAT_ATOMIC_SWAP_X2, GLOBAL_ATOMIC_SWAP_X2]]),
    (AtomicOp::CompareSwap, [[BUFFER_ATOMIC_CMPSWAP, FLAT_ATOMIC_CMPSWAP, GLOBAL_ATOMIC_CMPSWAP],
                             [BUFFER_ATOMIC_CMPSWAP_X2, FLAT_ATOMIC_CMPSWAP_X2, GLOBAL_ATOMIC_CMPSWAP_X2]]),
    (AtomicOp::Add, [[BUFFER_ATOMIC_ADD, FLAT_ATOMIC_ADD, GLOBAL_ATOMIC_ADD],
                     [BUFFER_ATOMIC_ADD_X2, FLAT_ATOMIC_ADD_X2, GLOBAL_ATOMIC_ADD_X2]]),
    (AtomicOp::Sub, [[BUFFER_ATOMIC_SUB, FLAT_ATOMIC_SUB, GLOBAL_ATOMIC_SUB],
                     [BUFFER_ATOMIC_SUB_X2, FLAT_ATOMIC_SUB_X2, GLOBAL_ATOMIC_SUB_X2]]),
    (AtomicOp::And, [[BUFFER_ATOMIC_AND, FLAT_ATOMIC_AND, GLOBAL_ATOMIC_AND],
                     [BUFFER_ATOMIC_AND_X2, FLAT_ATOMIC_AND_X2, GLOBAL_ATOMIC_AND_X2]]),
    (AtomicOp::Or, [[BUFFER_ATOMIC_OR, FLAT_ATOMIC_OR, GLOBAL_ATOMIC_OR],
                    [BUFFER_ATOMIC_OR_X2, FLAT_ATOMIC_OR_X2, GLOBAL_ATOMIC_OR_X2]]),
    (AtomicOp::Xor, [[BUFFER_ATOMIC_XOR, FLAT_ATOMIC_XOR, GLOBAL_ATOMIC_XOR],
                     [BUFFER_ATOMIC_XOR_X2, FLAT_ATOMIC_XOR_X2, GLOBAL_ATOMIC_XOR_X2]]),
    (AtomicOp::UMin, [[BUFFER_ATOMIC_UMIN, FLAT_ATOMIC_UMIN, GLOBAL_ATOMIC_UMIN],
                      [BUFFER_ATOMIC_UMIN_X2, FLAT_ATOMIC_UMIN_X2, GLOBAL_ATOMIC_UMIN_X2]]),
    (AtomicOp::UMax, [[BUFFER_ATOMIC_UMAX, FLAT_ATOMIC_UMAX, GLOBAL_ATOMIC_UMAX],
                      [BUFFER_ATOMIC_UMAX_X2, FLAT_ATOMIC_UMAX_X2, GLOBAL_ATOMIC_UMAX_X2]]),
    (AtomicOp::SMin, [[BUFFER_ATOMIC_SMIN, FLAT_ATOMIC_SMIN, GLOBAL_ATOMIC_SMIN],
                      [BUFFER_ATOMIC_SMIN_X2, FLAT_ATOMIC_SMIN_X2, GLOBAL_ATOMIC_SMIN_X2]]),
    (AtomicOp::SMax, [[BUFFER_ATOMIC_SMAX, FLAT_ATOMIC_SMAX, GLOBAL_ATOMIC_SMAX],
                      [BUFFER_ATOMIC_SMAX_X2, FLAT_ATOMIC_SMAX_X2, GLOBAL_ATOMIC_SMAX_X2]]),
    (AtomicOp::IncWrap, [[BUFFER_ATOMIC_INC, FLAT_ATOMIC_INC, GLOBAL_ATOMIC_INC],
                         [BUFFER_ATOMIC_INC_X2, FLAT_ATOMIC_INC_X2, GLOBAL_ATOMIC_INC_X2]]),
    (AtomicOp::DecWrap, [[BUFFER_ATOMIC_DEC, FLAT_ATOMIC_DEC, GLOBAL_ATOMIC_DEC],
                         [BUFFER_ATOMIC_DEC_X2, FLAT_ATOMIC_DEC_X2, GLOBAL_ATOMIC_DEC_X2]]),
    (AtomicOp::FAdd, [[BUFFER_ATOMIC_ADD_F32, FLAT_ATOMIC_ADD_F32, GLOBAL_ATOMIC_ADD_F32],
                      [BUFFER_ATOMIC_ADD_F64, FLAT_ATOMIC_ADD_F64, GLOBAL_ATOMIC_ADD_F64]]),
];

/// An operation's DS opcodes without and with a result, on 32 bits and then on 64. Where a target lacks those of one
/// row, a later one serves.
const LDS_ATOMICS: [(AtomicOp, [[Opcode; 2]; 2]); 17] = [
    (AtomicOp::Swap, [[DS_WRXCHG_RTN_B32; 2], [DS_WRXCHG_RTN_B64; 2]]),
    (AtomicOp::CompareSwap, [[DS_CMPST_B32, DS_CMPST_RTN_B32], [DS_CMPST_B64, DS_CMPST_RTN_B64]]),
    (AtomicOp::CompareSwap, [[DS_CMPSTORE_B32, DS_CMPSTORE_RTN_B32], [DS_CMPSTORE_B64, DS_CMPSTORE_RTN_B64]]),
    (AtomicOp::Add, [[DS_ADD_U32, DS_ADD_RTN_U32], [DS_ADD_U64, DS_ADD_RTN_U64]]),
    (AtomicOp::Sub, [[DS_SUB_U32, DS_SUB_RTN_U32], [DS_SUB_U64, DS_SUB_RTN_U64]]),
    (AtomicOp::And, [[DS_AND_B32, DS_AND_RTN_B32], [DS_AND_B64, DS_AND_RTN_B64]]),
    (AtomicOp::Or, [[DS_OR_B32, DS_OR_RTN_B32], [DS_OR_B64, DS_OR_RTN_B64]]),
    (AtomicOp::Xor, [[DS_XOR_B32, DS_XOR_RTN_B32], [DS_XOR_B64, DS_XOR_RTN_B64]]),
    (AtomicOp::UMin, [[DS_MIN_U32, DS_MIN_RTN_U32], [DS_MIN_U64, DS_MIN_RTN_U64]]),
    (AtomicOp::UMax, [[DS_MAX_U32, DS_MAX_RTN_U32], [DS_MAX_U64, DS_MAX_RTN_U64]]),
    (AtomicOp::SMin, [[DS_MIN_I32, DS_MIN_RTN_I32], [DS_MIN_I64, DS_MIN_RTN_I64]]),
    (AtomicOp::SMax, [[DS_MAX_I32, DS_MAX_RTN_I32], [DS_MAX_I64, DS_MAX_RTN_I64]]),
    (AtomicOp::IncWrap, [[DS_INC_U32, DS_INC_RTN_U32], [DS_INC_U64, DS_INC_RTN_U64]]),
    (AtomicOp::DecWrap, [[DS_DEC_U32, DS_DEC_RTN_U32], [DS_DEC_U64, DS_DEC_RTN_U64]]),
    (AtomicOp::FAdd, [[DS_ADD_F32, DS_ADD_RTN_F32], [DS_ADD_F64, DS_ADD_RTN_F64]]),
    (AtomicOp::FMin, [[DS_MIN_F32, DS_MIN_RTN_F32], [DS_MIN_F64, DS_MIN_RTN_F64]]),
    (AtomicOp::FMax, [[DS_MAX_F32, DS_MAX_RTN_F32], [DS_MAX_F64, DS_MAX_RTN_F64]]),
];

/// The FLAT atomic that does what a MUBUF one does.
pub(super) fn flat_atomic(buffer: Opcode) -> Option<Opcode> {
    VECTOR_ATOMICS.iter().flat_map(|(_, widths)| widths).find(|row| row[0] == buffer).map(|row| row[1])
}

impl Selection<'_> {
    /// The old value, or nothing if it has no use.
    pub(super) fn atomic(&mut self, value: Value) -> Result<Val, Error> {
        let (op, args) = self.body.view(value);
        let transfer = Transfer::Atomic { returns: self.input.uses[value] > 0 };
        let (kind, at, mut how) = match op {
            Op::Atomic(kind, access) => {
                self.before_access(access, args[0], transfer);
                (kind, self.address(args[0], 0), self.manner(access, args[0], transfer))
            }
            Op::BufferAtomic(kind, access) => {
                self.protect_scalar_loads();
                (kind, self.buffer_address(value, access)?, self.buffer_manner(access, transfer))
            }
            _ => return Err(self.unsupported(value)),
        };
        how.flags |= InstFlags::ORDERED;
        let (dwords, returns) = (self.body.ty(value).dwords() as usize, self.input.uses[value] > 0);
        let opcode = self.atomic_opcode(kind, at.unit, dwords, returns).ok_or_else(|| self.unsupported(value))?;
        let operands = &args[args.len() - 1 - usize::from(kind == AtomicOp::CompareSwap)..];
        let mut data: Parts = operands.iter().flat_map(|&operand| self.parts(operand)).collect();
        self.tuple_to_vgprs(&mut data);
        let (first, second) = data.split_at(if at.unit == Unit::Local { dwords } else { data.len() });
        // The older compare-and-store takes the expected value first.
        let is_reversed = matches!(opcode, DS_CMPST_B32 | DS_CMPST_RTN_B32 | DS_CMPST_B64 | DS_CMPST_RTN_B64);
        let result_dwords = if returns || at.unit == Unit::Local { opcode.info().dst[0].dwords } else { 0 };
        let result = self.new_parts(Class::Vector, result_dwords.into());
        self.access(opcode, at, &result, if is_reversed { [second, first] } else { [first, second] }, how);
        if let Op::Atomic(_, access) = op {
            self.after_access(access, args[0], transfer);
        }
        Ok(result.get(..dwords).map_or(Val::NONE, Val::of))
    }

    fn atomic_opcode(&self, kind: AtomicOp, unit: Unit, dwords: usize, returns: bool) -> Option<Opcode> {
        let has = |opcode: &Opcode| self.target.has(*opcode);
        if unit == Unit::Local {
            let rows = LDS_ATOMICS.iter().filter(|row| row.0 == kind);
            return rows.map(|row| row.1[dwords - 1][usize::from(returns)]).find(has);
        }
        let [buffer, flat, global] = VECTOR_ATOMICS.iter().find(|row| row.0 == kind)?.1[dwords - 1];
        unit.pick([Some(buffer), Some(flat), Some(global), None, None]).filter(has)
    }
}
