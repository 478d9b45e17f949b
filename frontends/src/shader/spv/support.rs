//! Which capabilities, extensions and decorations a module may have. What is on no list here is refused, because it
//! might change a result.

use spirv::{Capability, Decoration, FPFastMathMode, FPRoundingMode, LinkageType, Op as Spv};
use wavelift_ir::Rounding;

use super::{Decoder, Instruction, Result};

/// By the prefix of their names. Each only adds instructions, types, decorations, modes or operands, and those are
/// checked where they appear.
const HARMLESS_EXTENSIONS: [(&str, &str); 6] = [
    (
        "SPV_KHR_",
        "16bit_storage 8bit_storage bfloat16 bit_instructions compute_shader_derivatives cooperative_matrix \
         device_group expect_assume float_controls float_controls2 fma fragment_shader_barycentric \
         fragment_shading_rate integer_dot_product linkonce_odr maximal_reconvergence multiview \
         no_integer_wrap_decoration non_semantic_info physical_storage_buffer post_depth_coverage quad_control \
         ray_cull_mask ray_query ray_tracing ray_tracing_position_fetch relaxed_extended_instruction \
         shader_atomic_counter_ops shader_ballot shader_clock shader_draw_parameters storage_buffer_storage_class \
         subgroup_rotate subgroup_uniform_control_flow subgroup_vote terminate_invocation uniform_group_instructions \
         untyped_pointers variable_pointers vulkan_memory_model workgroup_memory_explicit_layout",
    ),
    (
        "SPV_EXT_",
        "arithmetic_fence demote_to_helper_invocation descriptor_heap descriptor_indexing float8 \
         fragment_fully_covered fragment_invocation_density fragment_shader_interlock long_vector mesh_shader \
         opacity_micromap optnone physical_storage_buffer replicated_composites shader_64bit_indexing \
         shader_atomic_float16_add shader_atomic_float_add shader_atomic_float_min_max shader_image_int64 \
         shader_invocation_reorder shader_stencil_export shader_subgroup_partitioned shader_tile_image \
         shader_viewport_index_layer",
    ),
    (
        "SPV_AMD_",
        "gcn_shader gpu_shader_half_float gpu_shader_half_float_fetch gpu_shader_int16 shader_ballot \
         shader_early_and_late_fragment_tests shader_explicit_vertex_parameter shader_fragment_mask \
         shader_image_load_store_lod shader_trinary_minmax texture_gather_bias_lod",
    ),
    (
        "SPV_NV_",
        "bindless_texture compute_shader_derivatives cooperative_matrix cooperative_matrix2 cooperative_vector \
         fragment_shader_barycentric geometry_shader_passthrough mesh_shader raw_access_chains ray_tracing \
         ray_tracing_motion_blur sample_mask_override_coverage shader_atomic_fp16_vector shader_image_footprint \
         shader_invocation_reorder shader_sm_builtins shader_subgroup_partitioned shading_rate \
         stereo_view_rendering tensor_addressing viewport_array2",
    ),
    ("SPV_GOOGLE_", "decorate_string hlsl_functionality1 user_type"),
    ("SPV_", "ARM_core_builtins NVX_multiview_per_view_attributes"),
];

/// What the decorations of an instruction's result ask of it.
#[derive(Clone, Copy, Default)]
pub struct ResultDecorations {
    /// Overrides the kernel's default.
    pub may_contract: Option<bool>,
    pub rounding: Option<Rounding>,
    pub is_volatile: bool,
}

impl<'a> Decoder<'a> {
    /// A capability permits things that are checked where they appear. Only `Kernel` changes the meaning of the rest.
    pub fn check_capability(&mut self, number: u32) -> Result<()> {
        self.t.has_quads |=
            number == Capability::GroupNonUniformQuad as u32 || number == Capability::QuadControlKHR as u32;
        match Capability::from_u32(number) {
            Some(Capability::Kernel) => self.low.unsupported("the capability Kernel is not supported"),
            Some(_) => Ok(()),
            None => self.low.unsupported(format!("the capability {number} is unknown")),
        }
    }

    pub fn check_extension(&self, name: &str) -> Result<()> {
        let lists = |&(prefix, names): &(&str, &str)| {
            name.strip_prefix(prefix).is_some_and(|rest| names.split(' ').any(|known| known == rest))
        };
        if HARMLESS_EXTENSIONS.iter().any(lists) {
            return Ok(());
        }
        self.low.unsupported(format!("the extension {} is not supported", name.escape_debug()))
    }

    /// Refuses a decoration, or records its effect on its target.
    pub fn check_decoration(&mut self, note: Instruction<'a>) -> Result<()> {
        use Decoration::*;
        let is_of_member = matches!(note.op, Spv::MemberDecorate | Spv::MemberDecorateString);
        let (decoration, operands) = self.decoration(note, 1 + usize::from(is_of_member))?;
        let mut decorations = self.entry_mut(note.operands[0])?.decorations;
        match decoration {
            NoContraction => decorations.may_contract = Some(false),
            FPFastMathMode => {
                let allowed = self.allows_contraction(self.exactly::<1>(operands)?[0].into())?;
                decorations.may_contract = Some(allowed && decorations.may_contract != Some(false));
            }
            FPRoundingMode => decorations.rounding = Some(self.rounding(self.exactly::<1>(operands)?[0])?),
            Volatile | Coherent => decorations.is_volatile = true,
            // Types and variables read these.
            Block | BufferBlock | RowMajor | ColMajor | ArrayStride | MatrixStride | Offset | BuiltIn | Binding
            | DescriptorSet | NonWritable | Aliased => {}
            // Promises and permissions, which need not be used.
            RelaxedPrecision | Restrict | RestrictPointer | NonReadable | Uniform | UniformId | NoSignedWrap
            | NoUnsignedWrap | Alignment | AlignmentId | MaxByteOffset | MaxByteOffsetId | GLSLShared | GLSLPacked => {}
            // Every pointer that may differ between invocations, or may alias, is treated as such.
            NonUniform | AliasedPointer => {}
            // For the host.
            SpecId | CounterBuffer | UserSemantic | UserTypeGOOGLE => {}
            LinkageAttributes if operands.last() != Some(&(LinkageType::Import as u32)) => {}
            // For the inputs and outputs of other stages.
            Location
            | Component
            | Index
            | Flat
            | NoPerspective
            | Patch
            | Centroid
            | Sample
            | Invariant
            | Stream
            | XfbBuffer
            | XfbStride
            | ExplicitInterpAMD
            | PerVertexKHR
            | PerPrimitiveEXT
            | PerViewNV
            | PerTaskNV
            | PassthroughNV
            | OverrideCoverageNV
            | ViewportRelativeNV
            | SecondaryViewportRelativeNV => {}
            // For types that are refused where they are used.
            InputAttachmentIndex
            | BindlessSamplerNV
            | BindlessImageNV
            | BoundSamplerNV
            | BoundImageNV
            | WeightTextureQCOM
            | BlockMatchTextureQCOM
            | BlockMatchSamplerQCOM
            | HitObjectShaderRecordBufferNV
            | HitObjectShaderRecordBufferEXT => {}
            _ => return self.low.unsupported(format!("the decoration {decoration:?} is not supported")),
        }
        self.entry_mut(note.operands[0]).map(|entry| entry.decorations = decorations)
    }

    /// Contraction is the only freedom of a fast-math mode that is used.
    pub fn allows_contraction(&self, mask: u64) -> Result<bool> {
        match mask.try_into().ok().and_then(FPFastMathMode::from_bits) {
            Some(mode) => Ok(mode.intersects(FPFastMathMode::FAST | FPFastMathMode::ALLOW_CONTRACT)),
            None => self.low.unsupported(format!("the fast-math mode {mask:#x} is unknown")),
        }
    }

    fn rounding(&self, number: u32) -> Result<Rounding> {
        match FPRoundingMode::from_u32(number) {
            Some(FPRoundingMode::RTE) => Ok(Rounding::NearestEven),
            Some(FPRoundingMode::RTZ) => Ok(Rounding::TowardZero),
            Some(FPRoundingMode::RTP) => Ok(Rounding::Ceil),
            Some(FPRoundingMode::RTN) => Ok(Rounding::Floor),
            None => self.low.unsupported(format!("the rounding mode {number} is unknown")),
        }
    }
}
