//! The names of hardware registers and messages, whose numbers differ between families.

use crate::Family::{self, *};
use crate::Target;

/// A name, its number, and the first and last family that have it. Of two names for a number, the first is printed.
pub(super) type Name = (&'static str, u8, Family, Family);

/// After `HW_REG_`.
pub(super) const HARDWARE_REGISTERS: &[Name] = &[
    ("WAVE_MODE", 1, Gfx12, Gfx12),
    ("WAVE_STATUS", 2, Gfx12, Gfx12),
    ("WAVE_STATE_PRIV", 4, Gfx12, Gfx12),
    ("WAVE_GPR_ALLOC", 5, Gfx12, Gfx12),
    ("WAVE_LDS_ALLOC", 6, Gfx12, Gfx12),
    ("PERF_SNAPSHOT_DATA", 10, Gfx12, Gfx12),
    ("PERF_SNAPSHOT_PC_LO", 11, Gfx12, Gfx12),
    ("PERF_SNAPSHOT_PC_HI", 12, Gfx12, Gfx12),
    ("PERF_SNAPSHOT_DATA1", 15, Gfx12, Gfx12),
    ("PERF_SNAPSHOT_DATA2", 16, Gfx12, Gfx12),
    ("WAVE_EXCP_FLAG_PRIV", 17, Gfx12, Gfx12),
    ("WAVE_EXCP_FLAG_USER", 18, Gfx12, Gfx12),
    ("WAVE_TRAP_CTRL", 19, Gfx12, Gfx12),
    ("WAVE_SCRATCH_BASE_LO", 20, Gfx12, Gfx12),
    ("WAVE_SCRATCH_BASE_HI", 21, Gfx12, Gfx12),
    ("WAVE_HW_ID1", 23, Gfx12, Gfx12),
    ("WAVE_HW_ID2", 24, Gfx12, Gfx12),
    ("WAVE_SCHED_MODE", 26, Gfx12, Gfx12),
    ("SHADER_CYCLES_LO", 29, Gfx12, Gfx12),
    ("SHADER_CYCLES_HI", 30, Gfx12, Gfx12),
    ("WAVE_DVGPR_ALLOC_LO", 31, Gfx12, Gfx12),
    ("WAVE_DVGPR_ALLOC_HI", 32, Gfx12, Gfx12),
    ("MODE", 1, Gfx6, Gfx12),
    ("STATUS", 2, Gfx6, Gfx12),
    ("TRAPSTS", 3, Gfx6, Gfx11_5),
    ("HW_ID", 4, Gfx6, Gfx942),
    ("GPR_ALLOC", 5, Gfx6, Gfx12),
    ("LDS_ALLOC", 6, Gfx6, Gfx12),
    ("IB_STS", 7, Gfx6, Gfx12),
    ("SH_MEM_BASES", 15, Gfx9, Gfx11_5),
    ("TBA_LO", 16, Gfx9, Gfx10_3),
    ("TBA_HI", 17, Gfx9, Gfx10_3),
    ("TMA_LO", 18, Gfx9, Gfx10_3),
    ("TMA_HI", 19, Gfx9, Gfx10_3),
    ("PERF_SNAPSHOT_PC_LO", 18, Gfx11, Gfx11_5),
    ("PERF_SNAPSHOT_PC_HI", 19, Gfx11, Gfx11_5),
    ("XCC_ID", 20, Gfx942, Gfx942),
    ("SQ_PERF_SNAPSHOT_DATA", 21, Gfx942, Gfx942),
    ("SQ_PERF_SNAPSHOT_DATA1", 22, Gfx942, Gfx942),
    ("SQ_PERF_SNAPSHOT_PC_LO", 23, Gfx942, Gfx942),
    ("SQ_PERF_SNAPSHOT_PC_HI", 24, Gfx942, Gfx942),
    ("FLAT_SCR_LO", 20, Gfx10_1, Gfx11_5),
    ("FLAT_SCR_HI", 21, Gfx10_1, Gfx11_5),
    ("XNACK_MASK", 22, Gfx10_1, Gfx10_1),
    ("HW_ID1", 23, Gfx10_1, Gfx12),
    ("HW_ID2", 24, Gfx10_1, Gfx12),
    ("HW_ID", 23, Gfx10_1, Gfx10_3),
    ("POPS_PACKER", 25, Gfx10_1, Gfx10_3),
    ("PERF_SNAPSHOT_DATA", 27, Gfx11, Gfx11_5),
    ("SHADER_CYCLES", 29, Gfx10_3, Gfx11_5),
];

/// After `MSG_`.
pub(super) const MESSAGES: &[Name] = &[
    ("INTERRUPT", 1, Gfx6, Gfx12),
    ("GS", 2, Gfx6, Gfx10_3),
    ("GS_DONE", 3, Gfx6, Gfx10_3),
    ("HS_TESSFACTOR", 2, Gfx11, Gfx12),
    ("DEALLOC_VGPRS", 3, Gfx11, Gfx12),
    ("SAVEWAVE", 4, Gfx8, Gfx10_3),
    ("STALL_WAVE_GEN", 5, Gfx9, Gfx11_5),
    ("HALT_WAVES", 6, Gfx9, Gfx11_5),
    ("ORDERED_PS_DONE", 7, Gfx9, Gfx10_3),
    ("EARLY_PRIM_DEALLOC", 8, Gfx9, Gfx10_3),
    ("GS_ALLOC_REQ", 9, Gfx9, Gfx12),
    ("GET_DOORBELL", 10, Gfx9, Gfx10_3),
    ("GET_DDID", 11, Gfx10_1, Gfx10_3),
    ("SYSMSG", 15, Gfx6, Gfx10_3),
    ("RTN_GET_DOORBELL", 128, Gfx11, Gfx12),
    ("RTN_GET_DDID", 129, Gfx11, Gfx12),
    ("RTN_GET_TMA", 130, Gfx11, Gfx12),
    ("RTN_GET_REALTIME", 131, Gfx11, Gfx12),
    ("RTN_SAVE_WAVE", 132, Gfx11, Gfx12),
    ("RTN_GET_TBA", 133, Gfx11, Gfx12),
    ("RTN_GET_TBA_TO_PC", 134, Gfx11, Gfx12),
    ("RTN_GET_SE_AID_ID", 135, Gfx12, Gfx12),
];

const GS_OPERATIONS: &[Name] = &[
    ("GS_OP_NOP", 0, Gfx6, Gfx12),
    ("GS_OP_CUT", 1, Gfx6, Gfx12),
    ("GS_OP_EMIT", 2, Gfx6, Gfx12),
    ("GS_OP_EMIT_CUT", 3, Gfx6, Gfx12),
];

const SYSTEM_OPERATIONS: &[Name] = &[
    ("SYSMSG_OP_ECC_ERR_INTERRUPT", 1, Gfx6, Gfx12),
    ("SYSMSG_OP_REG_RD", 2, Gfx6, Gfx12),
    ("SYSMSG_OP_HOST_TRAP_ACK", 3, Gfx6, Gfx8),
    ("SYSMSG_OP_TTRACE_PC", 4, Gfx6, Gfx12),
];

pub(super) fn on(names: &'static [Name], target: Target) -> impl Iterator<Item = (&'static str, u8)> {
    names.iter().filter(move |name| (name.2..=name.3).contains(&target.family())).map(|name| (name.0, name.1))
}

pub(super) fn name_of(names: &'static [Name], number: u8, target: Target) -> Option<&'static str> {
    on(names, target).find(|name| name.1 == number).map(|name| name.0)
}

/// The operations of a message, and whether those but the first take a stream.
pub(super) fn operations(message: u8, target: Target) -> (&'static [Name], bool) {
    match message {
        _ if !target.has_message_fields() => (&[], false),
        2 => (&GS_OPERATIONS[1..], true),
        3 => (GS_OPERATIONS, true),
        15 => (SYSTEM_OPERATIONS, false),
        _ => (&[], false),
    }
}
