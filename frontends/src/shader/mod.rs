//! WGSL and SPIR-V compute shaders. Each entry point becomes a kernel; `docs/shaders.md` gives its arguments.
//!
//! `lower` holds all that the two languages share. `spv` decodes words into it, and `wgsl` walks what naga has parsed.

mod constants;
// Each language leaves a few of its operations unused.
#[cfg_attr(not(all(feature = "spirv", feature = "wgsl")), allow(dead_code))]
mod lower;
#[cfg(feature = "spirv")]
mod spv;
#[cfg(feature = "wgsl")]
mod wgsl;

use wavelift_ir::{Error, Module, Position};

use self::lower::Lowering;
pub use self::lower::MatrixUnit;
#[cfg(feature = "spirv")]
pub use self::spv::source_map as spirv_source_map;

type Result<T, E = Error> = std::result::Result<T, E>;

/// What a host decides about a shader.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The id or the name of a specialisation constant or an override, then its value as text. The last one counts.
    pub constants: Vec<(String, String)>,
    /// In SPIR-V, a load outside a buffer gives zero and a store there does nothing. On by default.
    pub robust_buffer_access: bool,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings { constants: Vec::new(), robust_buffer_access: true }
    }
}

/// Reads shaders. It keeps its allocations from one to the next.
#[derive(Default)]
pub struct Reader {
    /// They may be changed between shaders.
    pub settings: Settings,
    lowering: Lowering,
    #[cfg(feature = "spirv")]
    tables: spv::Tables,
}

impl Reader {
    /// Names the processor and its instructions for cooperative matrices, whose IR is then for that target alone. With
    /// none, which is the default, such a matrix is an error.
    pub fn set_matrix_unit(&mut self, unit: Option<(&'static str, MatrixUnit)>) {
        self.lowering.matrix_unit = unit;
    }

    /// Replaces the contents of `module` with the compute shaders of a WGSL text. Positions are byte offsets in it.
    ///
    /// Indices are kept within bounds, variables start as zero, and division and conversion are defined for all
    /// operands.
    ///
    /// ```
    /// let (mut reader, mut module) = (wavelift_frontends::shader::Reader::default(), wavelift_ir::Module::default());
    /// reader.read_wgsl("@compute @workgroup_size(64) fn main() {}", &mut module)?;
    /// assert_eq!(module.functions.values().next().unwrap().name, "main");
    /// # Ok::<(), wavelift_ir::Error>(())
    /// ```
    #[cfg(feature = "wgsl")]
    pub fn read_wgsl(&mut self, text: &str, module: &mut Module) -> Result<(), Error> {
        fill(module, &mut self.lowering, |lowering| wgsl::read(text, &self.settings, lowering))
    }

    /// Replaces the contents of `module` with the compute shaders of a SPIR-V binary. Positions are byte offsets in it.
    ///
    /// Buffers aside, what SPIR-V leaves undefined is not guarded against. The types of operands, and that their
    /// definitions dominate them, are left for the verifier to check.
    #[cfg(feature = "spirv")]
    pub fn read_spirv(&mut self, bytes: &[u8], module: &mut Module) -> Result<(), Error> {
        fill(module, &mut self.lowering, |lowering| spv::read(bytes, &self.settings, &mut self.tables, lowering))
    }
}

fn fill(
    module: &mut Module,
    lowering: &mut Lowering,
    read: impl FnOnce(&mut Lowering) -> Result<()>,
) -> Result<(), Error> {
    std::mem::swap(module, &mut lowering.module);
    lowering.start_module();
    let outcome = read(lowering);
    std::mem::swap(module, &mut lowering.module);
    if outcome.is_ok() && module.functions.is_empty() {
        return Err(Error::unsupported(
            Position::UNKNOWN,
            "there is no compute shader here; other stages are not supported",
        ));
    }
    outcome
}
