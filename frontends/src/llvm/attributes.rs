//! What attributes say. Each attribute of a definition is honoured, refused, or listed in [`harmless`].
//!
//! Those of calls and declarations only repeat or add promises: what is called is a definition or a known intrinsic.

use wavelift_ir::{Inlining, Position, Role, Services};

use super::records::{Records, Run};
use super::types::Ty;
use super::{Result, fail, harmless, unsupported};

#[derive(Default)]
pub struct ParamAttributes {
    pub no_alias: bool,
    pub read_only: bool,
    pub align: Option<u32>,
    /// The callee gets its own copy of what the pointer points to.
    pub by_value: Option<Ty>,
    pub by_reference: Option<Ty>,
}

/// Keywords that are attributes but are not harmless.
const SIGNIFICANT: [&str; 9] = [
    "alwaysinline",
    "noinline",
    "optnone",
    "denormal_fpenv",
    "naked",
    "returns_twice",
    "presplitcoroutine",
    "coro_elide_safe",
    "coro_only_destroy_when_complete",
];

/// Whether a word is an attribute of a function.
pub fn is_keyword(word: &str) -> bool {
    harmless::is_function_attribute(word) || SIGNIFICANT.contains(&word)
}

/// What the attributes of a definition say. A called function runs in its kernel's modes, as it does under LLVM, so only
/// a kernel's count, but for `high_bits` and those about inlining.
#[derive(Clone, Copy, Default)]
pub struct Attributes {
    pub max_group_size: Option<u32>,
    pub min_waves: Option<u32>,
    pub max_vgprs: Option<u32>,
    pub whole_groups: Option<bool>,
    pub unused_services: Services,
    pub role: Option<Role>,
    pub flush_denormals: Option<bool>,
    pub flush_f32_denormals: Option<bool>,
    /// A float mode that no kernel can have here, by the name of its attribute.
    pub unsupported_mode: Option<(&'static str, Position)>,
    pub no_ieee_mode: bool,
    pub no_dx10_clamp: bool,
    /// The high half of the addresses in address space 6.
    pub high_bits: Option<u32>,
    pub inlining: Option<Inlining>,
    pub is_unoptimised: bool,
    pub processor: Option<Run>,
    pub features: Features,
}

/// The target features that all kernels share.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Features {
    pub wave_size: Option<u32>,
    pub xnack: Option<bool>,
    pub sramecc: Option<bool>,
}

impl Attributes {
    /// What these say, and otherwise what the others do.
    pub fn or(self, other: Attributes) -> Attributes {
        Attributes {
            max_group_size: self.max_group_size.or(other.max_group_size),
            min_waves: self.min_waves.or(other.min_waves),
            max_vgprs: self.max_vgprs.or(other.max_vgprs),
            whole_groups: self.whole_groups.or(other.whole_groups),
            unused_services: self.unused_services | other.unused_services,
            role: self.role.or(other.role),
            flush_denormals: self.flush_denormals.or(other.flush_denormals),
            flush_f32_denormals: self.flush_f32_denormals.or(other.flush_f32_denormals),
            unsupported_mode: self.unsupported_mode.or(other.unsupported_mode),
            no_ieee_mode: self.no_ieee_mode || other.no_ieee_mode,
            no_dx10_clamp: self.no_dx10_clamp || other.no_dx10_clamp,
            high_bits: self.high_bits.or(other.high_bits),
            inlining: self.inlining.or(other.inlining),
            is_unoptimised: self.is_unoptimised || other.is_unoptimised,
            processor: self.processor.or(other.processor),
            features: Features {
                wave_size: self.features.wave_size.or(other.features.wave_size),
                xnack: self.features.xnack.or(other.features.xnack),
                sramecc: self.features.sramecc.or(other.features.sramecc),
            },
        }
    }

    pub fn add_keyword(&mut self, word: &str, position: Position) -> Result<()> {
        match word {
            "alwaysinline" => self.inlining = Some(Inlining::Always),
            "noinline" => self.inlining = Some(Inlining::Never),
            "optnone" => self.is_unoptimised = true,
            // A group may also hold the alignment of the code.
            _ if harmless::is_function_attribute(word) || word == "align" => {}
            _ => unsupported!(position, "the attribute `{word:.60}` is not supported"),
        }
        Ok(())
    }

    pub fn add_string(
        &mut self,
        key: &str,
        value: &str,
        [position, value_position]: [Position; 2],
        records: &mut Records,
    ) -> Result<()> {
        let pair = || value.split_once(',').unwrap_or((value, ""));
        match key {
            "amdgpu-no-hostcall-ptr" => self.unused_services |= Services::HOSTCALL,
            "amdgpu-no-multigrid-sync-arg" => self.unused_services |= Services::MULTIGRID_SYNC,
            "amdgpu-no-heap-ptr" => self.unused_services |= Services::HEAP,
            "amdgpu-no-default-queue" => self.unused_services |= Services::DEFAULT_QUEUE,
            "amdgpu-no-completion-action" => self.unused_services |= Services::COMPLETION_ACTION,
            "device-init" => self.role = Some(Role::Init),
            "device-fini" => self.role = Some(Role::Fini),
            "amdgpu-flat-work-group-size" => match pair().1.trim().parse() {
                Ok(most @ 1..=1024) => self.max_group_size = Some(most),
                _ => fail!(position, "expected the least and the most work-items of a group, within \"1,1024\""),
            },
            // A hint that makes no sense is dropped.
            "amdgpu-waves-per-eu" => self.min_waves = pair().0.trim().parse().ok(),
            "amdgpu-num-vgpr" => self.max_vgprs = value.trim().parse().ok(),
            "amdgpu-32bit-address-high-bits" => {
                let bits = value.strip_prefix("0x").map_or(value.parse(), |hex| u32::from_str_radix(hex, 16));
                let Ok(bits) = bits else { fail!(value_position, "expected a number of 32 bits") };
                self.high_bits = Some(bits);
            }
            "uniform-work-group-size" => self.whole_groups = Some(value != "false"),
            "denormal-fp-math" => self.set_denormals(false, pair().into(), ("denormal-fp-math", position))?,
            "denormal-fp-math-f32" => self.set_denormals(true, pair().into(), ("denormal-fp-math-f32", position))?,
            "amdgpu-ieee" => self.no_ieee_mode = !matches!(value, "true" | ""),
            "amdgpu-dx10-clamp" => self.no_dx10_clamp = !matches!(value, "true" | ""),
            "amdgpu-lds-size" | "amdgpu-gds-size" | "amdgpu-dynamic-vgpr-block-size" if pair().0 == "0" => {}
            "target-cpu" if matches!(value, "" | "generic" | "generic-hsa") => {}
            "target-cpu" => self.processor = Some(records.add_string(value)),
            "target-features" => self.features.read(value, value_position)?,
            name if harmless::is_string_attribute(name) => {}
            name => unsupported!(position, "the attribute `{name:.60}` is not supported"),
        }
        Ok(())
    }

    /// Notes how denormal results and operands are treated. `attribute` is the one that says so.
    pub fn set_denormals(
        &mut self,
        is_f32: bool,
        [results, operands]: [&str; 2],
        attribute: (&'static str, Position),
    ) -> Result<()> {
        let flushes = |mode| -> Result<bool> {
            match mode {
                "preserve-sign" | "preservesign" => Ok(true),
                // Results need not be flushed, and `dynamic` allows any mode.
                "ieee" | "dynamic" | "positive-zero" | "positivezero" | "" => Ok(false),
                _ => fail!(attribute.1, "`{mode:.40}` is not a denormal mode"),
            }
        };
        let operands = if operands.is_empty() { results } else { operands };
        let flush = flushes(operands)?;
        if flush != flushes(results)? || operands.starts_with("positive") {
            self.unsupported_mode = Some(attribute);
        }
        *(if is_f32 { &mut self.flush_f32_denormals } else { &mut self.flush_denormals }) = Some(flush);
        Ok(())
    }
}

impl Features {
    /// `+dpp,-xnack`, which starts at `position`.
    fn read(&mut self, list: &str, position: Position) -> Result<()> {
        let mut start = 0;
        let ends = memchr::memchr_iter(b',', list.as_bytes()).chain([list.len()]);
        let features = ends.map(|end| &list[std::mem::replace(&mut start, end + 1)..end]);
        for feature in features.filter(|feature| !feature.is_empty()) {
            let is_on = !feature.starts_with('-');
            match feature.strip_prefix(if is_on { "+" } else { "-" }).unwrap_or(feature) {
                "wavefrontsize32" if is_on => self.wave_size = self.wave_size.or(Some(32)),
                "wavefrontsize64" if is_on => self.wave_size = Some(64),
                "xnack" => self.xnack = Some(is_on),
                "sramecc" => self.sramecc = Some(is_on),
                // To turn a feature off only keeps LLVM from using it.
                name if !is_on || harmless::is_feature(name) => {}
                _ => unsupported!(position, "the target feature `{feature:.60}` is not supported"),
            }
        }
        Ok(())
    }
}
