//! Compiling.

use std::cell::Cell;

use pyo3::prelude::*;
use wavelift::{Compiler, Language, Options, Target};

use crate::failure::{Problem, detached};
use crate::language;

thread_local! {
    /// Kept for its memory. It is taken out while in use, so that a panic drops it.
    static COMPILER: Cell<Option<Box<Compiler>>> = const { Cell::new(None) };
}

fn language_named(name: &str) -> Result<Language, Problem> {
    Language::ALL.iter().copied().find(|language| language.extension() == name).ok_or_else(|| {
        let known: Vec<_> = Language::ALL.iter().map(|language| language.extension()).collect();
        Problem::invalid(format_args!("there is no language `{name}`, only {}", known.join(", ")))
    })
}

fn language_of(source: &[u8], file: Option<&str>, language: Option<&str>) -> Result<Language, Problem> {
    let language = language.map(language_named).transpose()?.or_else(|| Language::of_path(file?));
    Ok(language.unwrap_or_else(|| language::guess(source)))
}

#[pyclass(frozen)]
pub struct Library(wavelift::Library);

#[pyfunction]
pub fn library(py: Python<'_>, source: &[u8], file: Option<&str>, language: Option<&str>) -> PyResult<Library> {
    detached(py, || {
        let language = language_of(source, file, language)?;
        Ok(Library(wavelift::Library::read(file.unwrap_or("a library"), source, language)?))
    })
}

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are those of `wavelift.compile`")]
pub fn compile(
    py: Python<'_>,
    source: &[u8],
    file: Option<&str>,
    language: Option<&str>,
    target: Option<&str>,
    wave64: bool,
    kernels: Vec<String>,
    libraries: Vec<Bound<'_, Library>>,
    jobs: usize,
    constants: Vec<(String, String)>,
    robust_buffer_access: bool,
    debug_info: bool,
) -> PyResult<Vec<u8>> {
    let libraries = libraries.iter().map(|library| library.get().0.clone()).collect();
    detached(py, || {
        let language = language_of(source, file, language)?;
        let target = target.map(Target::parse).transpose()?;
        let mut compiler = COMPILER.take().unwrap_or_default();
        let source_path = file.unwrap_or_default().into();
        compiler.options = Options {
            target,
            wave64,
            kernels,
            libraries,
            jobs,
            constants,
            robust_buffer_access,
            debug_info,
            source_path,
            ..Options::default()
        };
        let compiled = compiler.compile_source(source, language);
        compiler.options.libraries.clear();
        COMPILER.set(Some(compiler));
        Ok(compiled?.bytes)
    })
}
