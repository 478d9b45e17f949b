//! What a kernel finds when it starts, and how much memory it may ask for.

use super::{Family, Features, Target};

impl Target {
    /// The most LDS that one work-group can have.
    pub fn max_lds_bytes(&self) -> u32 {
        if self.family == Family::Gfx6 { 32 << 10 } else { 64 << 10 }
    }

    /// The most private memory that one work-item can have: the size of a wave's slot is a field of limited width.
    pub fn max_scratch_bytes(&self) -> u32 {
        let (unit, bits) = match self.family {
            Family::Gfx12 => (256, 18),
            Family::Gfx11 | Family::Gfx11_5 => (256, 15),
            _ => (1024, 13),
        };
        unit * ((1 << bits) - 1) / self.wave_size()
    }

    /// Whether the hardware sets scratch up, so that there is no private resource, wave offset or prologue.
    pub fn has_architected_scratch(&self) -> bool {
        self.family == Family::Gfx942 || self.family >= Family::Gfx11
    }

    /// Whether `v0` holds all three work-item ids, in ten bits each.
    pub fn has_packed_local_ids(&self) -> bool {
        matches!(self.family, Family::Gfx90a | Family::Gfx942) || self.family >= Family::Gfx11
    }

    /// Whether work-group ids arrive in `ttmp9` (x) and the halves of `ttmp7` (y, z), and not in SGPRs.
    pub fn has_group_ids_in_ttmps(&self) -> bool {
        self.family >= Family::Gfx12
    }

    /// The fewest user and system SGPRs that a kernel may have together. More user SGPRs make up the number.
    pub fn min_initial_sgprs(&self) -> u32 {
        if !self.wave64 && self.processor().features.contains(Features::SIXTEEN_INITIAL_SGPRS) { 16 } else { 0 }
    }

    /// What must follow the last instruction, because prefetch runs past it: an alignment, a number of bytes after
    /// that, and the word that fills both.
    pub(crate) fn text_padding(&self) -> Option<(usize, usize, u32)> {
        const S_NOP: u32 = 0xbf80_0000;
        const S_CODE_END: u32 = 0xbf9f_0000;
        match self.family {
            Family::Gfx6 | Family::Gfx7 | Family::Gfx8 | Family::Gfx9 => None,
            Family::Gfx90a | Family::Gfx942 => Some((64, 1024, S_NOP)),
            Family::Gfx10_1 | Family::Gfx10_3 => Some((64, 192, S_CODE_END)),
            Family::Gfx11 | Family::Gfx11_5 | Family::Gfx12 => Some((128, 384, S_CODE_END)),
        }
    }
}
