//! What a processor's assembly can say.

use super::Family::*;
use super::Target;

impl Target {
    /// Whether the cache policy is a temporal hint and a scope, and not flags.
    pub(crate) fn has_temporal_hints(&self) -> bool {
        self.family >= Gfx12
    }

    pub(crate) fn has_dlc(&self) -> bool {
        self.family >= Gfx10_1
    }

    pub(crate) fn has_null_register(&self) -> bool {
        self.family >= Gfx10_1
    }

    /// Whether an operand can be `v0.l` or `v0.h`.
    pub(crate) fn has_register_halves(&self) -> bool {
        self.family >= Gfx11
    }

    /// Whether DPP goes with VOP3 too.
    pub(crate) fn has_long_dpp(&self) -> bool {
        self.family >= Gfx11
    }

    /// Whether VOPD exists, in any wave size.
    pub(crate) fn has_dual_format(&self) -> bool {
        self.family >= Gfx11
    }

    pub(crate) fn has_byte_select(&self) -> bool {
        self.family >= Gfx12
    }

    /// Whether the `blgp` of an MFMA on doubles negates its sources instead.
    pub(crate) fn negates_f64_matrices(&self) -> bool {
        self.family == Gfx942
    }

    pub(crate) fn counts_scalar_offsets_in_dwords(&self) -> bool {
        self.family <= Gfx7
    }

    /// Whether a message has an operation and a stream.
    pub(crate) fn has_message_fields(&self) -> bool {
        self.family < Gfx11
    }

    /// Whether `ds_swizzle_b32` has the modes `ROTATE` and `FFT`.
    pub(crate) fn has_swizzle_rotation(&self) -> bool {
        self.family >= Gfx9
    }
}
