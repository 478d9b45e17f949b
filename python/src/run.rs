//! Running a kernel.

use std::panic::resume_unwind;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes};
use wavelift::emu::{Arg, Error, Launch, Printed};
use wavelift::runtime::{self, Device};

use crate::failure::{Problem, Problems, detached};

/// How often a long run looks for Ctrl-C, which needs the GIL.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);

/// The kernel, grid, block, dynamic LDS, stack, whether the launch is cooperative, the seed and the step limit.
type LaunchFields = (String, Vec<u32>, Vec<u32>, u32, Option<u32>, bool, Option<u64>, Option<u64>);

/// The emulator's instructions, cycles and waves, a device's seconds, and the warnings.
type ReportFields = ((Option<u64>, Option<u64>, Option<u64>, Option<f64>), Vec<String>);

/// Bytes are a value, a number is a size of LDS, and a `bytearray` is a buffer.
fn arg(given: &Bound<'_, PyAny>) -> PyResult<Arg> {
    if let Ok(buffer) = given.cast::<PyByteArray>() {
        Ok(Arg::Buffer(buffer.to_vec()))
    } else if let Ok(value) = given.cast::<PyBytes>() {
        Ok(Arg::Value(value.as_bytes().to_vec()))
    } else {
        given.extract().map(Arg::Local)
    }
}

/// Returns the report, and each buffer as the kernel left it.
#[pyfunction]
pub fn run<'py>(
    py: Python<'py>,
    code: &[u8],
    launch: LaunchFields,
    args: Vec<Bound<'py, PyAny>>,
    device: Option<u32>,
) -> PyResult<(ReportFields, Vec<Vec<u8>>)> {
    let (kernel, grid, block, lds, stack, cooperative, seed, step_limit) = launch;
    let mut launch = Launch::new(&kernel, &grid, &block);
    (launch.lds, launch.cooperative, launch.seed) = (lds, cooperative, seed);
    launch.stack = stack.unwrap_or(launch.stack);
    launch.step_limit = step_limit.unwrap_or(launch.step_limit);
    let mut args = args.iter().map(arg).collect::<PyResult<Vec<_>>>()?;
    let mut printed = Printed::default();
    let report = detached(py, || match device {
        Some(index) => on_device(index, code, &launch, &mut args),
        None => emulate(code, &launch, &mut args, &mut printed),
    });
    print(py, "stdout", &printed.stdout)?;
    print(py, "stderr", &printed.stderr)?;
    let buffer = |arg| if let Arg::Buffer(bytes) = arg { Some(bytes) } else { None };
    Ok((report?, args.into_iter().filter_map(buffer).collect()))
}

fn on_device(index: u32, code: &[u8], launch: &Launch, args: &mut [Arg]) -> Result<ReportFields, Problems> {
    let time = Device::open(index).and_then(|device| device.load(code)?.run(launch, args)).map_err(|error| {
        let class = match error {
            runtime::Error::Object(_) => "InvalidError",
            runtime::Error::Launch(_) | runtime::Error::WrongTarget { .. } => "LaunchError",
            _ => "DeviceError",
        };
        Problem::new(class, error)
    })?;
    Ok(((None, None, None, Some(time.as_secs_f64())), Vec::new()))
}

fn emulate(code: &[u8], launch: &Launch, args: &mut [Arg], printed: &mut Printed) -> Result<ReportFields, Problems> {
    let mut last_look = Instant::now();
    let mut look_for_signals = |_, _| {
        if last_look.elapsed() > SIGNAL_INTERVAL {
            // Unwinding is the only way out of a run. `detached` raises the exception.
            Python::attach(|py| py.check_signals()).unwrap_or_else(|exception| resume_unwind(Box::new(exception)));
            last_look = Instant::now();
        }
    };
    let error = match launch.run_with_progress(code, args, &mut look_for_signals) {
        Ok(report) => {
            *printed = report.printed;
            let warnings = report.warnings.iter().map(ToString::to_string).collect();
            return Ok(((Some(report.instructions), Some(report.cycles), Some(report.waves), None), warnings));
        }
        Err(error) => error,
    };
    if let Error::Fault(finding) = &error {
        printed.clone_from(&finding.printed);
    }
    let class = match error {
        Error::Object(_) => "InvalidError",
        Error::Launch(_) => "LaunchError",
        _ => "FaultError",
    };
    Err(Problem::new(class, error).into())
}

/// Writes through Python's stream, where a notebook or a test captures it.
fn print(py: Python<'_>, stream: &str, text: &[u8]) -> PyResult<()> {
    if !text.is_empty() {
        py.import("sys")?.getattr(stream)?.call_method1("write", (String::from_utf8_lossy(text),))?;
    }
    Ok(())
}
