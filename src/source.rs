//! The languages that a module can be read from.

use std::path::Path;

#[cfg(feature = "llvm")]
use wavelift_frontends::llvm;
use wavelift_ir::link::Symbols;
use wavelift_ir::{Module, SourceMap};

use crate::{Error, ErrorKind, Options};

/// An input language. Each but the first has a Cargo feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    /// The text form of Wavelift's own IR.
    Wir,
    /// LLVM IR: its text form, or bitcode, which is known by its first bytes.
    #[cfg(feature = "llvm")]
    Llvm,
    /// WGSL compute shaders.
    #[cfg(feature = "wgsl")]
    Wgsl,
    /// SPIR-V compute shaders, in binary form.
    #[cfg(feature = "spirv")]
    Spirv,
    /// LLVM's bitcode, and nothing else.
    #[cfg(feature = "llvm")]
    Bitcode,
}

impl Language {
    /// The languages of this build.
    pub const ALL: &[Language] = &[
        Language::Wir,
        #[cfg(feature = "llvm")]
        Language::Llvm,
        #[cfg(feature = "llvm")]
        Language::Bitcode,
        #[cfg(feature = "wgsl")]
        Language::Wgsl,
        #[cfg(feature = "spirv")]
        Language::Spirv,
    ];

    /// The extension of its files, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Language::Wir => "wir",
            #[cfg(feature = "llvm")]
            Language::Llvm => "ll",
            #[cfg(feature = "llvm")]
            Language::Bitcode => "bc",
            #[cfg(feature = "wgsl")]
            Language::Wgsl => "wgsl",
            #[cfg(feature = "spirv")]
            Language::Spirv => "spv",
        }
    }

    pub(crate) fn is_text(self) -> bool {
        !matches!(self.extension(), "bc" | "spv")
    }

    /// The language that a file's extension stands for.
    pub fn of_path(path: impl AsRef<Path>) -> Option<Language> {
        let extension = path.as_ref().extension()?;
        Language::ALL.iter().copied().find(|language| extension.eq_ignore_ascii_case(language.extension()))
    }
}

/// The reader of each language, and the memory that it reuses.
#[derive(Default)]
pub(crate) struct Readers {
    #[cfg(feature = "llvm")]
    llvm: llvm::Reader,
    /// After an error, the kernels in which none was found.
    pub readable: Vec<String>,
    #[cfg(any(feature = "wgsl", feature = "spirv"))]
    shaders: wavelift_frontends::shader::Reader,
}

impl Readers {
    /// Takes the options that only shaders have.
    pub fn configure(&mut self, options: &Options, language: Language) -> Result<(), Error> {
        #[cfg(any(feature = "wgsl", feature = "spirv"))]
        {
            self.shaders.settings.constants.clone_from(&options.constants);
            self.shaders.settings.robust_buffer_access = options.robust_buffer_access;
        }
        match options.constants.first() {
            Some((key, _)) if !matches!(language.extension(), "wgsl" | "spv") => {
                self.readable.clear();
                Err(Error::new(ErrorKind::Invalid, format_args!("only shaders have constants to set, such as `{key}`")))
            }
            _ => Ok(()),
        }
    }

    /// Cooperative matrices are laid out for the target as they are read.
    #[cfg(feature = "spirv")]
    pub fn prepare_for(&mut self, target: Option<wavelift_mc::Target>) {
        use wavelift_frontends::shader::MatrixUnit;
        use wavelift_mc::op::*;
        let unit = |target: wavelift_mc::Target| {
            if target.has(V_MFMA_F32_16X16X16F16) {
                let has_bf16 = target.has(V_MFMA_F32_16X16X16BF16_1K) || target.has(V_MFMA_F32_16X16X16_BF16);
                let byte_depth = if target.has(V_MFMA_I32_16X16X32_I8) { 32 } else { 16 };
                return Some(MatrixUnit::Mfma { has_bf16, byte_depth });
            }
            let repeats_factors = target.has(V_WMMA_F32_16X16X16_F16);
            let has_wmma = repeats_factors || target.has(V_WMMA_F32_16X16X16_F16_GFX12);
            has_wmma.then_some(MatrixUnit::Wmma { wave_size: target.wave_size(), repeats_factors })
        };
        self.shaders.set_matrix_unit(target.and_then(|target| Some((target.name(), unit(target)?))));
    }

    /// A reader may leave out all but the `kernels`, if there are any.
    #[cfg_attr(not(feature = "llvm"), allow(unused_variables))]
    pub fn read(
        &mut self,
        source: &[u8],
        language: Language,
        kernels: &[String],
        module: &mut Module,
    ) -> Result<(), Error> {
        self.readable.clear();
        Ok(match language {
            Language::Wir => wavelift_ir::parse_into(module, text(source)?),
            #[cfg(feature = "llvm")]
            Language::Llvm | Language::Bitcode => {
                let read = self.llvm.read_kernels(llvm_input(source, language)?, kernels, module);
                return read.map_err(|refusal| self.refused(refusal));
            }
            #[cfg(feature = "wgsl")]
            Language::Wgsl => self.shaders.read_wgsl(text(source)?, module),
            #[cfg(feature = "spirv")]
            Language::Spirv => self.shaders.read_spirv(source, module),
        }?)
    }

    /// Reads a module for linking. `kernels` are as for [`Readers::read`]; a library has none.
    #[cfg_attr(not(feature = "llvm"), allow(unused_variables))]
    pub fn read_to_link(
        &mut self,
        source: &[u8],
        language: Language,
        kernels: Option<&[String]>,
        module: &mut Module,
    ) -> Result<Symbols, Error> {
        #[cfg(feature = "llvm")]
        if let Language::Llvm | Language::Bitcode = language {
            self.readable.clear();
            let input = llvm_input(source, language)?;
            return match kernels {
                Some(kernels) => {
                    self.llvm.read_program(input, kernels, module).map_err(|refusal| self.refused(refusal))
                }
                None => Ok(self.llvm.read_library(input, module)?),
            };
        }
        self.read(source, language, &[], module)?;
        wavelift_ir::verify(module)?;
        Ok(Symbols::of(module))
    }

    #[cfg(feature = "llvm")]
    fn refused(&mut self, refusal: llvm::Refusal) -> Error {
        self.readable = refusal.readable;
        let errors = refusal.errors.into_iter().map(|(kernel, error)| match kernel {
            Some(kernel) => Error::from(error).in_kernel(&kernel),
            None => error.into(),
        });
        errors.reduce(Error::and).expect("a refusal has an error")
    }
}

/// What the positions mean that a reader gives for a source. `path` is that of the source itself.
pub(crate) fn source_map(source: &[u8], language: Language, path: &str) -> SourceMap {
    let mut map = embedded_lines(source, language);
    if let Some(text) = text(source).ok().filter(|_| map.is_empty() && language.is_text()) {
        map.add_text(if path.is_empty() { "<source>" } else { path }, text);
    }
    map
}

/// The lines that a source gives of the code that it was made from.
#[cfg_attr(not(any(feature = "llvm", feature = "spirv")), allow(unused_variables))]
pub(crate) fn embedded_lines(source: &[u8], language: Language) -> SourceMap {
    match language {
        #[cfg(feature = "llvm")]
        Language::Llvm | Language::Bitcode => llvm_input(source, language).map(llvm::source_map).unwrap_or_default(),
        #[cfg(feature = "spirv")]
        Language::Spirv => wavelift_frontends::shader::spirv_source_map(source),
        _ => SourceMap::default(),
    }
}

fn text(source: &[u8]) -> Result<&str, Error> {
    simdutf8::compat::from_utf8(source)
        .map_err(|error| Error::new(ErrorKind::Invalid, format_args!("the input is not UTF-8 text: {error}")))
}

#[cfg(feature = "llvm")]
fn llvm_input(source: &[u8], language: Language) -> Result<llvm::Input<'_>, Error> {
    let is_bitcode = language == Language::Bitcode || llvm::is_bitcode(source);
    if is_bitcode { Ok(llvm::Input::Bitcode(source)) } else { text(source).map(llvm::Input::Text) }
}
