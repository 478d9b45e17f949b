//! How long results take, for the passes that order instructions. A wrong figure costs only speed.
//!
//! The unit is the *issue slot*, in which a wave starts one simple instruction: four cycles before gfx10, and then one.
//! The figures for arithmetic and vector memory are those of LLVM's machine models. Those for LDS and scalar memory are
//! twice LLVM's, which allow for no bank conflict and no wide access.

use super::Target;
use crate::{Flags, Format, Opcode, ValueType, op};

/// Operations whose results take equally long on every processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// Scalar arithmetic, and whatever has no result.
    Scalar,
    /// Vector arithmetic at the full rate.
    Vector,
    /// Arithmetic on packed pairs.
    Packed,
    /// A comparison or an addition that gives a lane mask.
    Mask,
    /// A conversion to or from `f32`.
    Conversion,
    /// A fused multiply-add of `f32`, or a step of division.
    Fma,
    /// A 32-bit integer multiplication.
    Multiply,
    /// A shift or a comparison of 64-bit integers.
    Wide,
    /// A reciprocal, root, logarithm, power or sine.
    Transcendental,
    /// Arithmetic on `f64`.
    Double,
    /// A matrix product of RDNA.
    Wmma,
    /// A matrix product of CDNA. This is only what its result takes beyond [`Target::matrix_passes`].
    Mfma,
    /// An access through the scalar cache.
    ScalarMemory,
    /// An access to LDS.
    Lds,
    /// Any other access.
    VectorMemory,
}

/// The latency of each kind of [`Work`], in its order.
#[derive(Clone, Copy, Debug)]
pub struct Latencies([u16; Work::VectorMemory as usize + 1]);

#[rustfmt::skip]
impl Latencies {
    //                                                 S  V  Packed Mask Cvt Fma Mul Wide Trans F64 Wmma Mfma Smem Lds Vmem
    pub(super) const GCN: Latencies =       Latencies([1, 1, 1,     1,   4,  16, 4,  2,   4,    16, 0,   0,   10,  10, 80]);
    pub(super) const GCN_FAST: Latencies =  Latencies([1, 1, 1,     1,   4,  1,  4,  2,   4,    4,  0,   0,   10,  10, 80]);
    pub(super) const GFX9: Latencies =      Latencies([1, 1, 1,     1,   4,  1,  4,  2,   4,    16, 0,   3,   10,  10, 80]);
    pub(super) const GFX90A: Latencies =    Latencies([1, 1, 1,     1,   4,  1,  1,  1,   4,    1,  0,   3,   10,  10, 80]);
    /// Here a packed result needs one wait state, and a mask two.
    pub(super) const GFX942: Latencies =    Latencies([1, 1, 2,     3,   4,  1,  1,  1,   4,    1,  0,   3,   10,  10, 80]);
    pub(super) const GFX10: Latencies =     Latencies([2, 5, 5,     5,   5,  5,  8,  6,   10,   22, 0,   0,   40,  40, 320]);
    /// LLVM has no figure for WMMA. This one makes products with different accumulators take turns.
    pub(super) const GFX11: Latencies =     Latencies([2, 5, 5,     5,   5,  5,  8,  6,   10,   38, 8,   0,   40,  40, 320]);
}

impl Latencies {
    /// The slots from the issue of an instruction until one that reads its result can issue.
    pub fn of(&self, work: Work) -> u16 {
        self.0[work as usize]
    }
}

impl Work {
    /// What an operation is.
    pub const fn of(opcode: Opcode) -> Work {
        let info = opcode.info();
        match info.format {
            Format::Smem => Work::ScalarMemory,
            Format::Ds => Work::Lds,
            format if format.is_vmem() => Work::VectorMemory,
            format if !format.is_valu() => Work::Scalar,
            _ if opcode.is(Flags::MFMA) => Work::Mfma,
            _ if opcode.is(Flags::WMMA) => Work::Wmma,
            _ if opcode.is(Flags::DOUBLE) || matches!(info.src[0].value, ValueType::F64) => Work::Double,
            _ if opcode.is(Flags::TRANSCENDENTAL) => Work::Transcendental,
            _ if opcode.is(Flags::QUARTER_RATE) => {
                if info.src[0].dwords + info.src[1].dwords > 2 {
                    Work::Wide
                } else {
                    Work::Multiply
                }
            }
            _ if matches!(opcode, op::V_FMA_F32 | op::V_DIV_FMAS_F32 | op::V_DIV_SCALE_F32) => Work::Fma,
            Format::Vop1 if matches!(info.name().as_bytes(), [b'v', b'_', b'c', b'v', b't', ..]) => Work::Conversion,
            Format::Vop3p if info.dst[0].value.is_packed() => Work::Packed,
            Format::Vopc => Work::Mask,
            _ if matches!(info.dst[1].value, ValueType::Mask) => Work::Mask,
            _ => Work::Vector,
        }
    }

    /// Whether it is done by a memory unit, so that a wait count tells when.
    pub const fn is_access(self) -> bool {
        matches!(self, Work::ScalarMemory | Work::Lds | Work::VectorMemory)
    }
}

impl Target {
    /// How long the processor's results take.
    pub fn latencies(&self) -> &'static Latencies {
        &self.isa().latencies
    }
}
