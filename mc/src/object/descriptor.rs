//! The kernel descriptor: 64 bytes that tell the hardware how to start a kernel.

use crate::Family::{self, *};
use crate::target::ExtraSgprs;
use crate::{Inst, Operand, Reg, Target};

// The words that hold bit fields.
const RSRC3: u8 = 11;
const RSRC1: u8 = 12;
const RSRC2: u8 = 13;
const PROPERTIES: u8 = 14;

// Sets of families, a bit for each.
const ALL: u16 = !0;
const RDNA: u16 = since(Gfx10_1);
const CDNA: u16 = since(Gfx90a) & !RDNA;
const MANUAL_SCRATCH: u16 = !since(Gfx942) | RDNA & !since(Gfx11);

const fn since(family: Family) -> u16 {
    ALL << family as u16
}

/// A bit field of a [`Descriptor`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// Its directive, less `.amdhsa_`.
    pub(super) name: &'static str,
    word: u8,
    shift: u8,
    width: u8,
    pub(super) default: u32,
    families: u16,
}

macro_rules! fields {
    ($($constant:ident $name:literal $word:tt $shift:literal $width:literal $default:literal $families:expr;)*) => {
        impl Field {
            $(
                #[doc = concat!("`.amdhsa_", $name, "`")]
                pub const $constant: Field =
                    Field { name: $name, word: $word, shift: $shift, width: $width, default: $default, families: $families };
            )*
        }

        /// The fields that a directive sets directly.
        const FIELDS: &[Field] = &[$(Field::$constant),*];
    };
}

// Constant, directive, word, first bit, width, default, families.
fields! {
    LDS_SIZE             "group_segment_fixed_size"                      0           0 32 0 ALL;
    SCRATCH_SIZE         "private_segment_fixed_size"                    1           0 32 0 ALL;
    KERNARG_SIZE         "kernarg_size"                                  2           0 32 0 ALL;
    USER_SGPR_COUNT      "user_sgpr_count"                               RSRC2       1  5 0 ALL;
    PRIVATE_RESOURCE     "user_sgpr_private_segment_buffer"              PROPERTIES  0  1 0 MANUAL_SCRATCH;
    DISPATCH_POINTER     "user_sgpr_dispatch_ptr"                        PROPERTIES  1  1 0 ALL;
    QUEUE_POINTER        "user_sgpr_queue_ptr"                           PROPERTIES  2  1 0 ALL;
    KERNARG_POINTER      "user_sgpr_kernarg_segment_ptr"                 PROPERTIES  3  1 0 ALL;
    DISPATCH_ID          "user_sgpr_dispatch_id"                         PROPERTIES  4  1 0 ALL;
    FLAT_SCRATCH_INIT    "user_sgpr_flat_scratch_init"                   PROPERTIES  5  1 0 MANUAL_SCRATCH;
    PRELOAD_LENGTH       "user_sgpr_kernarg_preload_length"              PROPERTIES 16  7 0 CDNA;
    PRELOAD_OFFSET       "user_sgpr_kernarg_preload_offset"              PROPERTIES 23  9 0 CDNA;
    PRIVATE_SIZE_SGPR    "user_sgpr_private_segment_size"                PROPERTIES  6  1 0 ALL;
    WAVE32               "wavefront_size32"                              PROPERTIES 10  1 0 RDNA;
    DYNAMIC_STACK        "uses_dynamic_stack"                            PROPERTIES 11  1 0 ALL;
    SCRATCH_WAVE_OFFSET  "system_sgpr_private_segment_wavefront_offset"  RSRC2       0  1 0 MANUAL_SCRATCH;
    SCRATCH_ENABLE       "enable_private_segment"                        RSRC2       0  1 0 !MANUAL_SCRATCH;
    GROUP_ID_X           "system_sgpr_workgroup_id_x"                    RSRC2       7  1 1 ALL;
    GROUP_ID_Y           "system_sgpr_workgroup_id_y"                    RSRC2       8  1 0 ALL;
    GROUP_ID_Z           "system_sgpr_workgroup_id_z"                    RSRC2       9  1 0 ALL;
    GROUP_INFO           "system_sgpr_workgroup_info"                    RSRC2      10  1 0 ALL;
    LAST_LOCAL_ID        "system_vgpr_workitem_id"                       RSRC2      11  2 0 ALL;
    ROUNDING_32          "float_round_mode_32"                           RSRC1      12  2 0 ALL;
    ROUNDING_16_64       "float_round_mode_16_64"                        RSRC1      14  2 0 ALL;
    DENORMALS_32         "float_denorm_mode_32"                          RSRC1      16  2 0 ALL;
    DENORMALS_16_64      "float_denorm_mode_16_64"                       RSRC1      18  2 3 ALL;
    DX10_CLAMP           "dx10_clamp"                                    RSRC1      21  1 1 !since(Gfx12);
    IEEE_MODE            "ieee_mode"                                     RSRC1      23  1 1 !since(Gfx12);
    FP16_OVERFLOW        "fp16_overflow"                                 RSRC1      26  1 0 since(Gfx9);
    SPLIT_GROUPS         "tg_split"                                      RSRC3      16  1 0 CDNA;
    WGP_MODE             "workgroup_processor_mode"                      RSRC1      29  1 1 RDNA;
    MEMORY_ORDERED       "memory_ordered"                                RSRC1      30  1 1 RDNA;
    FORWARD_PROGRESS     "forward_progress"                              RSRC1      31  1 1 RDNA;
    SHARED_VGPRS         "shared_vgpr_count"                             RSRC3       0  4 0 RDNA & !since(Gfx12);
    PREFETCH_GFX11       "inst_pref_size"                                RSRC3       4  6 0 since(Gfx11) & !since(Gfx12);
    PREFETCH_GFX12       "inst_pref_size"                                RSRC3       4  8 0 since(Gfx12);
    ROUND_ROBIN          "round_robin_scheduling"                        RSRC1      21  1 0 since(Gfx12);
    TRAP_INVALID         "exception_fp_ieee_invalid_op"                  RSRC2      24  1 0 ALL;
    TRAP_DENORMAL        "exception_fp_denorm_src"                       RSRC2      25  1 0 ALL;
    TRAP_DIVIDE          "exception_fp_ieee_div_zero"                    RSRC2      26  1 0 ALL;
    TRAP_OVERFLOW        "exception_fp_ieee_overflow"                    RSRC2      27  1 0 ALL;
    TRAP_UNDERFLOW       "exception_fp_ieee_underflow"                   RSRC2      28  1 0 ALL;
    TRAP_INEXACT         "exception_fp_ieee_inexact"                     RSRC2      29  1 0 ALL;
    TRAP_INTEGER_DIVIDE  "exception_int_div_zero"                        RSRC2      30  1 0 ALL;
}

impl Field {
    const VGPR_GRANULES: Field = Field { name: "", word: RSRC1, shift: 0, width: 6, default: 0, families: ALL };
    const SGPR_GRANULES: Field = Field { shift: 6, width: 4, ..Field::VGPR_GRANULES };
    const AGPR_START: Field = Field { word: RSRC3, ..Field::VGPR_GRANULES };

    /// The user SGPRs in the order in which they arrive, each with its size.
    pub const USER_SGPRS: [(Field, u32); 7] = [
        (Field::PRIVATE_RESOURCE, 4),
        (Field::DISPATCH_POINTER, 2),
        (Field::QUEUE_POINTER, 2),
        (Field::KERNARG_POINTER, 2),
        (Field::DISPATCH_ID, 2),
        (Field::FLAT_SCRATCH_INIT, 2),
        (Field::PRIVATE_SIZE_SGPR, 1),
    ];

    pub(super) fn all() -> impl Iterator<Item = Field> {
        FIELDS.iter().copied()
    }

    pub(super) fn exists_on(self, target: &Target) -> bool {
        self.families >> target.family() as u16 & 1 != 0
    }

    /// Whether a listing has it even at its default: readers look for it, or assemblers differ on the default.
    pub(super) fn is_always_shown(self) -> bool {
        let shown =
            [Field::USER_SGPR_COUNT, Field::WAVE32, Field::DENORMALS_32, Field::WGP_MODE, Field::FORWARD_PROGRESS];
        self.width == 32 || shown.contains(&self)
    }

    pub(super) const fn max(self) -> u32 {
        u32::MAX >> (32 - self.width)
    }
}

/// The registers that code names: for each file, one more than the highest number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterUse {
    /// Numbered scalar registers.
    pub sgprs: u32,
    /// Vector registers.
    pub vgprs: u32,
    /// Accumulation registers.
    pub agprs: u32,
    /// The special registers in use.
    pub extras: ExtraSgprs,
}

impl RegisterUse {
    /// Takes in the operands of one more instruction.
    pub fn include(&mut self, inst: &Inst) {
        for operand in inst.dst.into_iter().chain(inst.src) {
            if let Operand::Reg(first, count) = operand {
                self.include_tuple(first, count.into());
            }
        }
    }

    /// Counts `count` registers from `first` on.
    pub fn include_tuple(&mut self, first: Reg, count: u32) {
        let end = u32::from(first.index()) + count;
        if first.is_vector() && !first.is_agpr() {
            self.vgprs = self.vgprs.max(end);
        } else if first.is_sgpr() {
            self.sgprs = self.sgprs.max(end);
        } else if first.is_agpr() {
            self.agprs = self.agprs.max(end);
        } else {
            let pair = Reg(first.0 & !1);
            self.extras.vcc |= pair == Reg::VCC;
            self.extras.flat_scratch |= pair == Reg::FLAT_SCRATCH;
        }
    }

    /// Takes in the registers of other code.
    pub fn add(&mut self, other: RegisterUse) {
        (self.sgprs, self.vgprs) = (self.sgprs.max(other.sgprs), self.vgprs.max(other.vgprs));
        self.agprs = self.agprs.max(other.agprs);
        self.extras.vcc |= other.extras.vcc;
        self.extras.flat_scratch |= other.extras.flat_scratch;
    }

    /// Takes in the registers that the hardware fills.
    pub(super) fn include_inputs(&mut self, descriptor: &Descriptor, target: &Target) {
        self.sgprs = self.sgprs.max(descriptor.initial_sgprs(target));
        self.vgprs = self.vgprs.max(descriptor.initial_vgprs(target));
        self.extras.flat_scratch |= descriptor.get(Field::FLAT_SCRATCH_INIT) != 0;
    }

    /// Where the AGPRs start in the file that they share with the VGPRs.
    pub(super) fn agpr_start(&self) -> u32 {
        self.vgprs.max(1).next_multiple_of(4)
    }

    /// VGPRs and AGPRs together, or the greater number where each kind has its own file.
    pub fn vector_total(&self, target: &Target) -> u32 {
        let are_stacked = self.agprs != 0 && target.has_unified_vgpr_file();
        if are_stacked { self.agpr_start() + self.agprs } else { self.vgprs.max(self.agprs) }
    }
}

/// A kernel descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor {
    words: [u32; 16],
}

impl Descriptor {
    /// In bytes.
    pub const SIZE: usize = 64;
    /// Where the distance from the descriptor to the kernel's first instruction is.
    pub(super) const ENTRY_OFFSET: usize = 16;

    /// The descriptor that no directive has changed: the target's wave size, the work-group id in x and nothing else
    /// enabled, IEEE mode, f32 denormals flushed and the others kept.
    pub fn new(target: &Target) -> Descriptor {
        static DEFAULTS: [[u32; 16]; Gfx12 as usize + 1] = {
            let (mut words, mut index) = ([[0; 16]; Gfx12 as usize + 1], 0);
            while index < words.len() * FIELDS.len() {
                let (family, field) = (index / FIELDS.len(), &FIELDS[index % FIELDS.len()]);
                words[family][field.word as usize] |=
                    ((field.families as u32 >> family & 1) * field.default) << field.shift;
                index += 1;
            }
            words
        };
        let mut descriptor = Descriptor { words: DEFAULTS[target.family() as usize] };
        descriptor.set(Field::WAVE32, u32::from(target.wave_size() == 32));
        descriptor
    }

    /// Reads a descriptor as a code object holds it.
    pub fn from_bytes(bytes: &[u8; Descriptor::SIZE]) -> Descriptor {
        let (words, _) = bytes.as_chunks();
        Descriptor { words: std::array::from_fn(|index| u32::from_le_bytes(words[index])) }
    }

    /// The bytes that a code object holds.
    pub fn to_bytes(&self) -> [u8; Descriptor::SIZE] {
        let mut bytes = [0; Descriptor::SIZE];
        bytes.copy_from_slice(self.words.map(u32::to_le_bytes).as_flattened());
        bytes
    }

    /// The value of a field.
    pub fn get(&self, field: Field) -> u32 {
        self.words[usize::from(field.word)] >> field.shift & field.max()
    }

    /// Sets a field to a value that fits it.
    pub fn set(&mut self, field: Field, value: u32) {
        debug_assert!(value <= field.max(), "{value} does not fit {field:?}");
        let word = &mut self.words[usize::from(field.word)];
        *word = *word & !(field.max() << field.shift) | (value & field.max()) << field.shift;
    }

    /// The distance from the descriptor to the kernel's first instruction.
    pub fn entry_offset(&self) -> i64 {
        i64::from(self.words[5]) << 32 | i64::from(self.words[4])
    }

    pub(super) fn equals_but_for_entry(&self, other: &Descriptor) -> bool {
        self.words[..4] == other.words[..4] && self.words[6..] == other.words[6..]
    }

    /// Lanes in a wave.
    pub fn wave_size(&self) -> u32 {
        64 >> self.get(Field::WAVE32)
    }

    /// The user SGPRs that the enabled inputs fill. [`Field::USER_SGPR_COUNT`] must be at least this.
    pub fn enabled_user_sgprs(&self) -> u32 {
        Field::USER_SGPRS.iter().map(|&(field, size)| self.get(field) * size).sum::<u32>()
            + self.get(Field::PRELOAD_LENGTH)
    }

    /// The user and system SGPRs that the hardware fills.
    pub fn initial_sgprs(&self, target: &Target) -> u32 {
        let ids = self.get(Field::GROUP_ID_X) + self.get(Field::GROUP_ID_Y) + self.get(Field::GROUP_ID_Z);
        self.get(Field::USER_SGPR_COUNT)
            + if target.has_group_ids_in_ttmps() { 0 } else { ids }
            + self.get(Field::GROUP_INFO)
            + if target.has_architected_scratch() { 0 } else { self.get(Field::SCRATCH_WAVE_OFFSET) }
    }

    /// The VGPRs that the hardware fills.
    pub fn initial_vgprs(&self, target: &Target) -> u32 {
        if target.has_packed_local_ids() { 1 } else { self.get(Field::LAST_LOCAL_ID) + 1 }
    }

    /// The VGPRs and AGPRs that a wave gets. `target` must have the descriptor's wave size.
    pub fn vector_registers(&self, target: &Target) -> u32 {
        (self.get(Field::VGPR_GRANULES) + 1) * target.vgpr_granule()
    }

    /// The SGPRs that a wave gets, the extra ones included, or `None` where every wave has them all.
    pub fn scalar_registers(&self, target: &Target) -> Option<u32> {
        target.sgpr_granule().map(|granule| (self.get(Field::SGPR_GRANULES) + 1) * granule)
    }

    /// How many of the vector registers are VGPRs, where the rest are AGPRs.
    pub fn agpr_start(&self, target: &Target) -> Option<u32> {
        target.has_unified_vgpr_file().then(|| (self.get(Field::AGPR_START) + 1) * 4)
    }

    pub(super) fn set_registers(&mut self, target: &Target, registers: &RegisterUse) {
        let sgprs = target.declared_sgprs(registers.sgprs, registers.extras);
        self.set_counts(target, registers.vector_total(target), sgprs, registers.agpr_start());
    }

    pub(super) fn set_counts(&mut self, target: &Target, vector: u32, scalar: u32, agpr_start: u32) {
        let granules = |count: u32, granule| count.max(1).div_ceil(granule) - 1;
        self.set(Field::VGPR_GRANULES, granules(vector, target.vgpr_granule()));
        if let Some(granule) = target.sgpr_granule() {
            self.set(Field::SGPR_GRANULES, granules(scalar, granule));
        }
        if target.has_unified_vgpr_file() {
            self.set(Field::AGPR_START, granules(agpr_start, 4));
        }
    }
}
