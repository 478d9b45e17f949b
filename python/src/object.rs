//! Assembling code objects, and reading them back.

use pyo3::prelude::*;
use wavelift::{Argument, Constant, KernelInfo, Target};
use wavelift_mc::AsmError;
use wavelift_mc::object::{Field, Image, LoadedKernel};

use crate::failure::{Problem, Problems, detached};

/// The fields of `wavelift.Argument`.
#[derive(IntoPyObject)]
struct ArgumentFields {
    name: String,
    kind: &'static str,
    offset: u32,
    size: u32,
    binding: Option<(u32, u32)>,
    size_of: Option<(u32, u32)>,
}

/// The fields of `wavelift.Constant`, with the value as text.
#[derive(IntoPyObject)]
struct ConstantFields {
    id: Option<u32>,
    name: String,
    type_name: String,
    value: String,
}

/// The fields of `wavelift.Kernel`.
#[derive(IntoPyObject)]
pub struct KernelFields {
    name: String,
    arguments: Vec<ArgumentFields>,
    sgprs: u32,
    vgprs: u32,
    agprs: u32,
    sgpr_spills: u32,
    vgpr_spills: u32,
    lds_size: u32,
    scratch_size: u32,
    has_dynamic_stack: bool,
    wave_size: u32,
    max_group_size: u32,
    required_group_size: Option<(u32, u32, u32)>,
    occupancy: u32,
    constants: Vec<ConstantFields>,
}

/// What the descriptor alone says of a kernel that has no metadata.
fn info_from_descriptor(kernel: &LoadedKernel) -> KernelInfo {
    let (descriptor, mut info) = (&kernel.descriptor, KernelInfo::default());
    info.vgprs = descriptor.vector_registers(&kernel.target);
    info.sgprs = descriptor.scalar_registers(&kernel.target).unwrap_or(kernel.target.addressable_sgprs());
    (info.lds_size, info.scratch_size) = (descriptor.get(Field::LDS_SIZE), descriptor.get(Field::SCRATCH_SIZE));
    info.has_dynamic_stack = descriptor.get(Field::DYNAMIC_STACK) != 0;
    info.max_group_size = 1024;
    info
}

fn kernel_fields(kernel: &LoadedKernel) -> KernelFields {
    let info = kernel.info.clone().unwrap_or_else(|| info_from_descriptor(kernel));
    let argument = |it: Argument| ArgumentFields {
        name: it.name,
        kind: it.kind.name(),
        offset: it.offset,
        size: it.size,
        binding: it.binding.map(Into::into),
        size_of: it.size_of.map(Into::into),
    };
    let constant = |it: Constant| ConstantFields {
        id: it.id,
        name: it.name.into(),
        type_name: it.type_name.into(),
        value: it.value.into(),
    };
    KernelFields {
        name: kernel.name.into(),
        arguments: info.arguments.into_iter().filter(|it| !it.kind.is_hidden()).map(argument).collect(),
        sgprs: info.sgprs,
        vgprs: info.vgprs,
        agprs: info.agprs,
        sgpr_spills: info.sgpr_spills,
        vgpr_spills: info.vgpr_spills,
        lds_size: info.lds_size,
        scratch_size: info.scratch_size,
        has_dynamic_stack: info.has_dynamic_stack,
        wave_size: kernel.target.wave_size(),
        max_group_size: info.max_group_size,
        required_group_size: info.required_group_size.map(Into::into),
        occupancy: kernel.target.occupancy(info.vgprs, info.sgprs, info.lds_size, info.max_group_size),
        constants: info.constants.into_iter().map(constant).collect(),
    }
}

#[pyfunction]
pub fn describe(py: Python<'_>, code: &[u8]) -> PyResult<(String, Vec<KernelFields>)> {
    detached(py, || {
        let image = Image::read(code)?;
        Ok((image.target.to_string(), image.kernels.iter().map(kernel_fields).collect()))
    })
}

#[pyfunction]
pub fn disassemble(py: Python<'_>, code: &[u8], encodings: bool) -> PyResult<String> {
    detached(py, || Ok(Image::read(code)?.assembly().with_encodings(encodings).to_string()))
}

#[pyfunction]
pub fn assemble(py: Python<'_>, source: &[u8], target: Option<&str>, wave64: bool) -> PyResult<Vec<u8>> {
    detached(py, || {
        let not_text = |error| Problem::invalid(format_args!("the input is not UTF-8 text: {error}"));
        let target = match target.map(Target::parse).transpose()? {
            Some(target) if wave64 => Some(target.with_wave_size(64)?),
            None if wave64 => return Err(Problem::invalid("`wave64` needs a target").into()),
            target => target,
        };
        let problem = |error: AsmError| Problem { position: Some(error.span.start), ..Problem::invalid(error) };
        wavelift_mc::assemble(str::from_utf8(source).map_err(not_text)?, target)
            .map_err(|errors| Problems(errors.into_iter().map(problem).collect()))
    })
}

#[pyfunction]
pub fn targets() -> Vec<&'static str> {
    Target::all().map(|target| target.name()).collect()
}
