//! `wavelift compile --summary`: what each kernel takes.

use serde_json::{Value, json};
use wavelift_mc::object::Image;

use crate::{Compiled, KernelInfo, demangle};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Form {
    /// A line for each kernel, on standard error
    Text,
    /// One array for the kernels of all inputs, on standard output
    Json,
}

/// Each kernel, with the bytes of its code.
fn sized_kernels(compiled: &Compiled) -> Vec<(&KernelInfo, u64)> {
    let image = Image::read(&compiled.bytes).expect("the compiler writes valid objects");
    // Both lists are in the order of the module.
    let sizes = image.kernels.iter().map(|kernel| image.function_size(kernel.entry).unwrap_or(0));
    compiled.kernels.iter().zip(sizes).collect()
}

pub fn text(compiled: &Compiled) -> String {
    let line = |(kernel, code_size): (&KernelInfo, u64)| {
        let KernelInfo { name, sgprs, vgprs, lds_size, scratch_size, sgpr_spills, vgpr_spills, .. } = kernel;
        let (occupancy, max_waves) = (compiled.occupancy(kernel), compiled.target.max_waves());
        // Each kernel gets one line, whatever its name holds.
        let name = name.replace(char::is_control, " ");
        let stack = if kernel.has_dynamic_stack { " and a dynamic stack" } else { "" };
        format!(
            "{name}: {sgprs} SGPRs, {vgprs} VGPRs, {lds_size} bytes of LDS, {scratch_size} bytes of scratch{stack}, \
             occupancy {occupancy} of {max_waves} waves, {code_size} bytes of code, \
             {sgpr_spills} SGPR and {vgpr_spills} VGPR spills\n"
        )
    };
    sized_kernels(compiled).into_iter().map(line).collect()
}

pub fn json(compiled: &Compiled, input: &str) -> Vec<Value> {
    let object = |(kernel, code_size): (&KernelInfo, u64)| {
        json!({
            "input": input,
            "name": kernel.name,
            "demangled": demangle::readable(&kernel.name),
            "target": compiled.target.to_string(),
            "wave_size": kernel.wave_size,
            "sgprs": kernel.sgprs,
            "vgprs": kernel.vgprs,
            "agprs": kernel.agprs,
            "lds_size": kernel.lds_size,
            "scratch_size": kernel.scratch_size,
            "has_dynamic_stack": kernel.has_dynamic_stack,
            "occupancy": compiled.occupancy(kernel),
            "max_occupancy": compiled.target.max_waves(),
            "code_size": code_size,
            "sgpr_spills": kernel.sgpr_spills,
            "vgpr_spills": kernel.vgpr_spills,
        })
    };
    sized_kernels(compiled).into_iter().map(object).collect()
}
