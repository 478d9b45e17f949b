//! The metadata note: what a language runtime must know to launch each kernel.

use std::fmt::Write;

use rmp::encode::{self, ByteBuf};
use rmpv::Value;
use smol_str::SmolStr;

use super::{DESCRIPTOR_SUFFIX, ObjectError};
use crate::Target;

/// An enum whose variants have names in the metadata.
macro_rules! named {
    ($(#[$doc:meta])* $type:ident { $($variant:ident $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $type {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl $type {
            /// Its name in the metadata.
            pub fn name(self) -> &'static str {
                match self {
                    $($type::$variant => $name,)*
                }
            }

            fn named(name: &str) -> Option<$type> {
                match name {
                    $($name => Some($type::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

named! {
    /// What the runtime puts in an argument. The caller gives none of the hidden ones.
    ArgumentKind {
        ByValue "by_value",
        GlobalBuffer "global_buffer",
        DynamicSharedPointer "dynamic_shared_pointer",
        Sampler "sampler",
        Image "image",
        Pipe "pipe",
        Queue "queue",
        HiddenBlockCountX "hidden_block_count_x",
        HiddenBlockCountY "hidden_block_count_y",
        HiddenBlockCountZ "hidden_block_count_z",
        HiddenGroupSizeX "hidden_group_size_x",
        HiddenGroupSizeY "hidden_group_size_y",
        HiddenGroupSizeZ "hidden_group_size_z",
        HiddenRemainderX "hidden_remainder_x",
        HiddenRemainderY "hidden_remainder_y",
        HiddenRemainderZ "hidden_remainder_z",
        HiddenGlobalOffsetX "hidden_global_offset_x",
        HiddenGlobalOffsetY "hidden_global_offset_y",
        HiddenGlobalOffsetZ "hidden_global_offset_z",
        HiddenGridDims "hidden_grid_dims",
        HiddenNone "hidden_none",
        HiddenPrintfBuffer "hidden_printf_buffer",
        HiddenHostcallBuffer "hidden_hostcall_buffer",
        HiddenMultigridSyncArg "hidden_multigrid_sync_arg",
        HiddenHeapV1 "hidden_heap_v1",
        HiddenDefaultQueue "hidden_default_queue",
        HiddenCompletionAction "hidden_completion_action",
        HiddenDynamicLdsSize "hidden_dynamic_lds_size",
        HiddenPrivateBase "hidden_private_base",
        HiddenSharedBase "hidden_shared_base",
        HiddenQueuePtr "hidden_queue_ptr",
    }
}

named! {
    /// Where a pointer argument points.
    AddressSpace {
        Global "global",
        Constant "constant",
        Local "local",
        Private "private",
        Generic "generic",
        Region "region",
    }
}

named! {
    /// When the runtime launches a kernel of its own accord: on loading the code object, or on unloading it.
    KernelKind {
        Init "init",
        Fini "fini",
    }
}

impl ArgumentKind {
    /// The hidden arguments of version 5, each with its offset from the first and its size.
    pub const HIDDEN: [(ArgumentKind, u32, u32); 23] = [
        (ArgumentKind::HiddenBlockCountX, 0, 4),
        (ArgumentKind::HiddenBlockCountY, 4, 4),
        (ArgumentKind::HiddenBlockCountZ, 8, 4),
        (ArgumentKind::HiddenGroupSizeX, 12, 2),
        (ArgumentKind::HiddenGroupSizeY, 14, 2),
        (ArgumentKind::HiddenGroupSizeZ, 16, 2),
        (ArgumentKind::HiddenRemainderX, 18, 2),
        (ArgumentKind::HiddenRemainderY, 20, 2),
        (ArgumentKind::HiddenRemainderZ, 22, 2),
        (ArgumentKind::HiddenGlobalOffsetX, 40, 8),
        (ArgumentKind::HiddenGlobalOffsetY, 48, 8),
        (ArgumentKind::HiddenGlobalOffsetZ, 56, 8),
        (ArgumentKind::HiddenGridDims, 64, 2),
        (ArgumentKind::HiddenPrintfBuffer, 72, 8),
        (ArgumentKind::HiddenHostcallBuffer, 80, 8),
        (ArgumentKind::HiddenMultigridSyncArg, 88, 8),
        (ArgumentKind::HiddenHeapV1, 96, 8),
        (ArgumentKind::HiddenDefaultQueue, 104, 8),
        (ArgumentKind::HiddenCompletionAction, 112, 8),
        (ArgumentKind::HiddenDynamicLdsSize, 120, 4),
        (ArgumentKind::HiddenPrivateBase, 192, 4),
        (ArgumentKind::HiddenSharedBase, 196, 4),
        (ArgumentKind::HiddenQueuePtr, 200, 8),
    ];

    /// Whether the runtime supplies it, and not the caller.
    pub fn is_hidden(self) -> bool {
        self.name().starts_with("hidden_")
    }
}

const QUALIFIERS: [&str; 3] = [".is_const", ".is_restrict", ".is_volatile"];
const OPENCL: &str = "OpenCL C";
// Keys that AMD does not define start with their vendor's name.
const BINDING: &str = "wavelift.binding";
const SIZE_OF: &str = "wavelift.size_of";
const CONSTANTS: &str = "wavelift.constants";

/// A kernel argument's position in the kernarg segment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    /// Empty if it has none.
    pub name: String,
    /// What it holds.
    pub kind: ArgumentKind,
    /// Bytes from the start of the segment.
    pub offset: u32,
    /// In bytes.
    pub size: u32,
    /// For a pointer, the memory that it points into.
    pub address_space: Option<AddressSpace>,
    /// For a pointer to dynamic LDS, the alignment of what it points to.
    pub pointee_alignment: Option<u32>,
    /// Nothing writes the buffer while the kernel runs.
    pub is_read_only: bool,
    /// Its type in the source language, or empty.
    pub type_name: SmolStr,
    /// Whether that type is `const`, `restrict` and `volatile`.
    pub qualifiers: [bool; 3],
    /// For a shader's buffer, its descriptor set and its binding.
    pub binding: Option<[u32; 2]>,
    /// For the size in bytes of such a buffer, the same two numbers.
    pub size_of: Option<[u32; 2]>,
}

/// A specialisation constant of SPIR-V or an override of WGSL, with the value that the code has built in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constant {
    /// Its number, if it has one.
    pub id: Option<u32>,
    /// Empty if it has none.
    pub name: SmolStr,
    /// Such as `bool`, `u32` or `f16`.
    pub type_name: SmolStr,
    /// Such as `true`, `64` or `1.5`.
    pub value: SmolStr,
}

impl Argument {
    /// An argument with no name or address space.
    pub fn new(kind: ArgumentKind, offset: u32, size: u32) -> Argument {
        Argument {
            name: String::new(),
            kind,
            offset,
            size,
            address_space: None,
            pointee_alignment: None,
            is_read_only: false,
            type_name: SmolStr::default(),
            qualifiers: [false; 3],
            binding: None,
            size_of: None,
        }
    }
}

/// A kernel's arguments and the resources that it takes. Sizes are in bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelInfo {
    /// The name by which a runtime finds the kernel.
    pub name: String,
    /// The caller's arguments, then the hidden ones.
    pub arguments: Vec<Argument>,
    /// The size of the kernarg segment, which holds the arguments.
    pub kernarg_size: u32,
    /// Its alignment.
    pub kernarg_alignment: u32,
    /// For each work-group, without dynamic LDS.
    pub lds_size: u32,
    /// For each work-item.
    pub scratch_size: u32,
    /// Recursion or `alloca` may take more than that, so the runtime provides a stack of its own choice.
    pub has_dynamic_stack: bool,
    /// The most work-items in a work-group.
    pub max_group_size: u32,
    /// The only size of work-group that it may be launched with.
    pub required_group_size: Option<[u32; 3]>,
    /// The grid must be a whole number of work-groups.
    pub uniform_groups: bool,
    /// Lanes in a wave.
    pub wave_size: u32,
    /// With the extra ones.
    pub sgprs: u32,
    /// With the AGPRs.
    pub vgprs: u32,
    /// Accumulation registers.
    pub agprs: u32,
    /// Spills of scalar registers.
    pub sgpr_spills: u32,
    /// Spills of vector registers.
    pub vgpr_spills: u32,
    /// None if only the program launches it.
    pub kind: Option<KernelKind>,
    /// The major and minor version of OpenCL C, if that is its language.
    pub opencl_version: Option<[u32; 2]>,
    /// OpenCL's `work_group_size_hint`.
    pub group_size_hint: Option<[u32; 3]>,
    /// OpenCL's `vec_type_hint`, or empty.
    pub vector_type_hint: String,
    /// The constants of its shader that can be set.
    pub constants: Vec<Constant>,
}

/// Writes MessagePack to memory, which cannot fail.
struct Packer(ByteBuf);

impl Packer {
    fn map(&mut self, always: u32, optional: &[bool]) {
        _ = encode::write_map_len(&mut self.0, always + optional.iter().map(|&is| u32::from(is)).sum::<u32>());
    }

    fn string(&mut self, text: &str) -> &mut Packer {
        self.joined([text])
    }

    /// One string, from its parts.
    fn joined<const N: usize>(&mut self, parts: [&str; N]) -> &mut Packer {
        _ = encode::write_str_len(&mut self.0, parts.iter().map(|part| part.len() as u32).sum());
        for part in parts {
            self.0.as_mut_vec().extend_from_slice(part.as_bytes());
        }
        self
    }

    fn number(&mut self, value: u32) {
        match value {
            ..128 => _ = encode::write_pfix(&mut self.0, value as u8),
            _ => _ = encode::write_uint(&mut self.0, value.into()),
        }
    }

    fn array(&mut self, length: usize) {
        _ = encode::write_array_len(&mut self.0, length as u32);
    }

    fn numbers(&mut self, values: &[u32]) {
        self.array(values.len());
        values.iter().for_each(|&value| self.number(value));
    }

    fn argument(&mut self, argument: &Argument) {
        let (named, typed) = (!argument.name.is_empty(), !argument.type_name.is_empty());
        let (has_space, has_alignment) = (argument.address_space.is_some(), argument.pointee_alignment.is_some());
        let qualifiers = QUALIFIERS.into_iter().zip(argument.qualifiers).filter(|&(_, is_set)| is_set);
        let bindings = [(BINDING, argument.binding), (SIZE_OF, argument.size_of)];
        let bindings = bindings.into_iter().filter_map(|(key, numbers)| Some((key, numbers?)));
        self.map(
            3 + (qualifiers.clone().count() + bindings.clone().count()) as u32,
            &[argument.is_read_only, has_space, named, has_alignment, typed],
        );
        if argument.is_read_only {
            self.string(".actual_access").string("read_only");
        }
        if let Some(space) = argument.address_space {
            self.string(".address_space").string(space.name());
        }
        for (key, _) in qualifiers {
            _ = encode::write_bool(&mut self.string(key).0, true);
        }
        if named {
            self.string(".name").string(&argument.name);
        }
        self.string(".offset").number(argument.offset);
        if let Some(alignment) = argument.pointee_alignment {
            self.string(".pointee_align").number(alignment);
        }
        self.string(".size").number(argument.size);
        if typed {
            self.string(".type_name").string(&argument.type_name);
        }
        self.string(".value_kind").string(argument.kind.name());
        for (key, numbers) in bindings {
            self.string(key).numbers(&numbers);
        }
    }

    fn constant(&mut self, constant: &Constant) {
        self.map(3, &[constant.id.is_some()]);
        if let Some(id) = constant.id {
            self.string(".id").number(id);
        }
        for (key, text) in [(".name", &constant.name), (".type_name", &constant.type_name), (".value", &constant.value)]
        {
            self.string(key).string(text);
        }
    }

    fn kernel(&mut self, target: &Target, kernel: &KernelInfo) {
        let required = kernel.required_group_size;
        let has_type_hint = !kernel.vector_type_hint.is_empty();
        let optional = [
            target.has_agprs(),
            kernel.kind.is_some(),
            required.is_some(),
            kernel.uniform_groups,
            has_type_hint,
            target.has_wave32(),
            kernel.group_size_hint.is_some(),
            !kernel.constants.is_empty(),
        ];
        self.map(if kernel.opencl_version.is_some() { 16 } else { 14 }, &optional);
        if target.has_agprs() {
            self.string(".agpr_count").number(kernel.agprs);
        }
        self.string(".args").array(kernel.arguments.len());
        kernel.arguments.iter().for_each(|argument| self.argument(argument));
        self.string(".group_segment_fixed_size").number(kernel.lds_size);
        self.string(".kernarg_segment_align").number(kernel.kernarg_alignment.max(4));
        self.string(".kernarg_segment_size").number(kernel.kernarg_size);
        if let Some(kind) = kernel.kind {
            self.string(".kind").string(kind.name());
        }
        if let Some(version) = kernel.opencl_version {
            self.string(".language").string(OPENCL);
            self.string(".language_version").numbers(&version);
        }
        self.string(".max_flat_workgroup_size").number(kernel.max_group_size);
        self.string(".name").string(&kernel.name);
        self.string(".private_segment_fixed_size").number(kernel.scratch_size);
        if let Some(size) = required {
            self.string(".reqd_workgroup_size").numbers(&size);
        }
        self.string(".sgpr_count").number(kernel.sgprs);
        self.string(".sgpr_spill_count").number(kernel.sgpr_spills);
        self.string(".symbol").joined([&kernel.name, DESCRIPTOR_SUFFIX]);
        if kernel.uniform_groups {
            self.string(".uniform_work_group_size").number(1);
        }
        _ = encode::write_bool(&mut self.string(".uses_dynamic_stack").0, kernel.has_dynamic_stack);
        if has_type_hint {
            self.string(".vec_type_hint").string(&kernel.vector_type_hint);
        }
        self.string(".vgpr_count").number(kernel.vgprs);
        self.string(".vgpr_spill_count").number(kernel.vgpr_spills);
        self.string(".wavefront_size").number(kernel.wave_size);
        if target.has_wave32() {
            self.string(".workgroup_processor_mode").number(1);
        }
        if let Some(size) = kernel.group_size_hint {
            self.string(".workgroup_size_hint").numbers(&size);
        }
        if !kernel.constants.is_empty() {
            self.string(CONSTANTS).array(kernel.constants.len());
            kernel.constants.iter().for_each(|constant| self.constant(constant));
        }
    }
}

pub(super) fn full_target_id(target: &Target) -> String {
    let mut id = String::with_capacity(48);
    _ = write!(id, "amdgcn-amd-amdhsa--{target}");
    id
}

fn append(document: &mut Vec<u8>, write: impl FnOnce(&mut Packer)) {
    let mut packer = Packer(ByteBuf::from_vec(std::mem::take(document)));
    write(&mut packer);
    *document = packer.0.into_vec();
}

/// Starts the document for so many kernels. Keys are sorted, as LLVM writes them.
pub(super) fn start(document: &mut Vec<u8>, kernels: usize, has_printf: bool) {
    append(document, |packer| {
        packer.map(3, &[has_printf]);
        packer.string("amdhsa.kernels").array(kernels);
    });
}

pub(super) fn add(document: &mut Vec<u8>, target: &Target, kernel: &KernelInfo) {
    append(document, |packer| packer.kernel(target, kernel));
}

pub(super) fn end(document: &mut Vec<u8>, target: &Target, printf_formats: &[String]) {
    append(document, |packer| {
        if !printf_formats.is_empty() {
            packer.string("amdhsa.printf").array(printf_formats.len());
            printf_formats.iter().for_each(|format| _ = packer.string(format));
        }
        packer.string("amdhsa.target").string(&full_target_id(target));
        packer.string("amdhsa.version").numbers(&[1, 2]);
    });
}

pub(super) fn decode(mut bytes: &[u8]) -> Result<Value, ObjectError> {
    const MAX_DEPTH: usize = 64;
    rmpv::decode::read_value_with_max_depth(&mut bytes, MAX_DEPTH)
        .map_err(|error| ObjectError::Malformed(format!("its metadata cannot be read: {error}")))
}

/// The items of a list, or none if the value is missing.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn number(value: &Value) -> Option<u32> {
    value.as_u64().and_then(|value| value.try_into().ok())
}

fn numbers<const N: usize>(list: &Value) -> Option<[u32; N]> {
    items(list).iter().filter_map(number).collect::<Vec<u32>>().try_into().ok()
}

pub(super) fn printf_formats(document: &Value) -> impl Iterator<Item = &[u8]> {
    items(&document["amdhsa.printf"]).iter().filter_map(Value::as_slice)
}

fn bad_key(key: &str) -> ObjectError {
    ObjectError::Malformed(format!("`{key}` is missing or wrong in its metadata"))
}

/// Each kernel of a document, with the name of its descriptor.
pub(super) fn kernels(document: &Value) -> impl Iterator<Item = Result<(&str, KernelInfo), ObjectError>> {
    items(&document["amdhsa.kernels"]).iter().map(|kernel| {
        let text = |key: &str| kernel[key].as_str().ok_or_else(|| bad_key(key));
        let count =
            |key: &str| if kernel[key].is_nil() { Ok(0) } else { number(&kernel[key]).ok_or_else(|| bad_key(key)) };
        let info = KernelInfo {
            name: text(".name")?.to_owned(),
            arguments: items(&kernel[".args"]).iter().map(argument).collect::<Result<_, _>>()?,
            kernarg_size: count(".kernarg_segment_size")?,
            kernarg_alignment: count(".kernarg_segment_align")?,
            lds_size: count(".group_segment_fixed_size")?,
            scratch_size: count(".private_segment_fixed_size")?,
            has_dynamic_stack: kernel[".uses_dynamic_stack"].as_bool() == Some(true),
            max_group_size: count(".max_flat_workgroup_size")?,
            required_group_size: numbers(&kernel[".reqd_workgroup_size"]),
            uniform_groups: count(".uniform_work_group_size")? != 0,
            wave_size: count(".wavefront_size")?,
            sgprs: count(".sgpr_count")?,
            vgprs: count(".vgpr_count")?,
            agprs: count(".agpr_count")?,
            sgpr_spills: count(".sgpr_spill_count")?,
            vgpr_spills: count(".vgpr_spill_count")?,
            kind: kernel[".kind"].as_str().and_then(KernelKind::named),
            opencl_version: numbers(&kernel[".language_version"]).filter(|_| text(".language") == Ok(OPENCL)),
            group_size_hint: numbers(&kernel[".workgroup_size_hint"]),
            vector_type_hint: kernel[".vec_type_hint"].as_str().unwrap_or_default().to_owned(),
            constants: items(&kernel[CONSTANTS]).iter().map(constant).collect(),
        };
        Ok((text(".symbol")?, info))
    })
}

fn argument(argument: &Value) -> Result<Argument, ObjectError> {
    let count = |key: &str| number(&argument[key]).ok_or_else(|| bad_key(key));
    Ok(Argument {
        name: argument[".name"].as_str().unwrap_or_default().to_owned(),
        kind: argument[".value_kind"].as_str().and_then(ArgumentKind::named).ok_or_else(|| bad_key(".value_kind"))?,
        offset: count(".offset")?,
        size: count(".size")?,
        address_space: argument[".address_space"].as_str().and_then(AddressSpace::named),
        pointee_alignment: number(&argument[".pointee_align"]),
        is_read_only: argument[".actual_access"].as_str() == Some("read_only"),
        type_name: argument[".type_name"].as_str().unwrap_or_default().into(),
        qualifiers: QUALIFIERS.map(|key| argument[key].as_bool() == Some(true)),
        binding: numbers(&argument[BINDING]),
        size_of: numbers(&argument[SIZE_OF]),
    })
}

fn constant(constant: &Value) -> Constant {
    let text = |key: &str| constant[key].as_str().unwrap_or_default().into();
    Constant { id: number(&constant[".id"]), name: text(".name"), type_name: text(".type_name"), value: text(".value") }
}

/// Adds the kernels of a later note to the first one. A linker keeps a note for each of its inputs.
pub(super) fn merge_kernels(first: &mut Value, later: &Value) {
    let Value::Map(entries) = first else { return };
    let list = entries.iter_mut().find(|(key, _)| key.as_str() == Some("amdhsa.kernels"));
    if let Some((_, Value::Array(kernels))) = list {
        kernels.extend_from_slice(items(&later["amdhsa.kernels"]));
    }
}
