//! The list of processors.

use super::Family::{self, *};

bitflags::bitflags! {
    /// What sets a processor apart within its family.
    #[derive(Clone, Copy)]
    pub(super) struct Features: u8 {
        const XNACK = 1;
        const SRAMECC = 1 << 1;
        /// A fault in SGPR initialisation makes every kernel declare 96 SGPRs.
        const FIXED_SGPR_COUNT = 1 << 2;
        /// Half as many VGPRs again as the usual 1024 for each lane of a wave32 SIMD.
        const LARGE_VGPR_FILE = 1 << 3;
        /// In wave32, user and system SGPRs must number at least 16 together.
        const SIXTEEN_INITIAL_SGPRS = 1 << 4;
    }
}

pub(super) struct Processor {
    pub name: &'static str,
    pub family: Family,
    /// The low byte of the ELF flags.
    pub machine: u8,
    pub features: Features,
    pub aliases: &'static [&'static str],
}

const fn row(
    name: &'static str,
    family: Family,
    machine: u8,
    features: Features,
    aliases: &'static [&'static str],
) -> Processor {
    Processor { name, family, machine, features, aliases }
}

pub(super) static PROCESSORS: &[Processor] = &[
    row("gfx600", Gfx6, 0x20, Features::empty(), &["tahiti"]),
    row("gfx601", Gfx6, 0x21, Features::empty(), &["pitcairn", "verde"]),
    row("gfx602", Gfx6, 0x3a, Features::empty(), &["hainan", "oland"]),
    row("gfx700", Gfx7, 0x22, Features::empty(), &["kaveri"]),
    row("gfx701", Gfx7, 0x23, Features::empty(), &["hawaii"]),
    row("gfx702", Gfx7, 0x24, Features::empty(), &[]),
    row("gfx703", Gfx7, 0x25, Features::empty(), &["kabini", "mullins"]),
    row("gfx704", Gfx7, 0x26, Features::empty(), &["bonaire"]),
    row("gfx705", Gfx7, 0x3b, Features::empty(), &[]),
    row("gfx801", Gfx8, 0x28, Features::XNACK, &["carrizo"]),
    row("gfx802", Gfx8, 0x29, Features::FIXED_SGPR_COUNT, &["iceland", "tonga"]),
    row("gfx803", Gfx8, 0x2a, Features::empty(), &["fiji", "polaris10", "polaris11"]),
    row("gfx805", Gfx8, 0x3c, Features::FIXED_SGPR_COUNT, &["tongapro"]),
    row("gfx810", Gfx8, 0x2b, Features::XNACK, &["stoney"]),
    row("gfx900", Gfx9, 0x2c, Features::XNACK, &[]),
    row("gfx902", Gfx9, 0x2d, Features::XNACK, &[]),
    row("gfx904", Gfx9, 0x2e, Features::XNACK, &[]),
    row("gfx906", Gfx9, 0x2f, Features::XNACK.union(Features::SRAMECC), &[]),
    row("gfx909", Gfx9, 0x31, Features::XNACK, &[]),
    row("gfx90c", Gfx9, 0x32, Features::XNACK, &[]),
    row("gfx90a", Gfx90a, 0x3f, Features::XNACK.union(Features::SRAMECC), &[]),
    row("gfx942", Gfx942, 0x4c, Features::XNACK.union(Features::SRAMECC), &[]),
    row("gfx1010", Gfx10_1, 0x33, Features::XNACK, &[]),
    row("gfx1011", Gfx10_1, 0x34, Features::XNACK, &[]),
    row("gfx1012", Gfx10_1, 0x35, Features::XNACK, &[]),
    row("gfx1013", Gfx10_1, 0x42, Features::XNACK, &[]),
    row("gfx1030", Gfx10_3, 0x36, Features::empty(), &[]),
    row("gfx1031", Gfx10_3, 0x37, Features::empty(), &[]),
    row("gfx1032", Gfx10_3, 0x38, Features::empty(), &[]),
    row("gfx1033", Gfx10_3, 0x39, Features::empty(), &[]),
    row("gfx1034", Gfx10_3, 0x3e, Features::empty(), &[]),
    row("gfx1035", Gfx10_3, 0x3d, Features::empty(), &[]),
    row("gfx1036", Gfx10_3, 0x45, Features::empty(), &[]),
    row("gfx1100", Gfx11, 0x41, Features::LARGE_VGPR_FILE.union(Features::SIXTEEN_INITIAL_SGPRS), &[]),
    row("gfx1101", Gfx11, 0x46, Features::LARGE_VGPR_FILE, &[]),
    row("gfx1102", Gfx11, 0x47, Features::SIXTEEN_INITIAL_SGPRS, &[]),
    row("gfx1103", Gfx11, 0x44, Features::empty(), &[]),
    row("gfx1150", Gfx11_5, 0x43, Features::empty(), &[]),
    row("gfx1151", Gfx11_5, 0x4a, Features::LARGE_VGPR_FILE, &[]),
    row("gfx1152", Gfx11_5, 0x55, Features::empty(), &[]),
    row("gfx1153", Gfx11_5, 0x58, Features::empty(), &[]),
    row("gfx1200", Gfx12, 0x48, Features::LARGE_VGPR_FILE, &[]),
    row("gfx1201", Gfx12, 0x4e, Features::LARGE_VGPR_FILE, &[]),
];
