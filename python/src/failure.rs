//! Errors as plain data, from which `wavelift/errors.py` makes exceptions.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use wavelift::{ErrorKind, SourceLine};
use wavelift_mc::object::ObjectError;
use wavelift_mc::target::TargetError;

pyo3::create_exception!(wavelift._native, Failure, PyException, "Its one argument is a list of errors.");

/// The name of an exception's class, and its fields.
#[derive(Default, IntoPyObject)]
pub struct Problem {
    pub class: &'static str,
    pub message: String,
    /// In bytes from the start of the source.
    pub position: Option<usize>,
    pub kernel: Option<String>,
    pub source_lines: Vec<(String, u32, u32)>,
}

impl Problem {
    pub fn new(class: &'static str, message: impl Display) -> Problem {
        Problem { class, message: message.to_string(), ..Problem::default() }
    }

    pub fn invalid(message: impl Display) -> Problem {
        Problem::new("InvalidError", message)
    }

    fn of(error: &wavelift::Error) -> Problem {
        let class = match error.kind() {
            ErrorKind::Invalid => "InvalidError",
            ErrorKind::Unsupported => "UnsupportedError",
            ErrorKind::Limit => "LimitError",
            _ => "InternalError",
        };
        let (position, kernel) = (error.position(), error.kernel().map(str::to_owned));
        let place = |line: &SourceLine| (line.file.clone(), line.line, line.column);
        let source_lines = error.source_lines().iter().map(place).collect();
        Problem { position, kernel, source_lines, ..Problem::new(class, error.message()) }
    }
}

/// All that went wrong in one call.
pub struct Problems(pub Vec<Problem>);

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Problems {
        Problems(vec![problem])
    }
}

impl From<wavelift::Error> for Problems {
    fn from(error: wavelift::Error) -> Problems {
        Problems(error.all().map(Problem::of).collect())
    }
}

impl From<TargetError> for Problems {
    fn from(error: TargetError) -> Problems {
        wavelift::Error::from(error).into()
    }
}

impl From<ObjectError> for Problems {
    fn from(error: ObjectError) -> Problems {
        wavelift::Error::from(error).into()
    }
}

/// Does `work` without the GIL. A panic becomes an internal error, unless it carries a Python exception.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T, Problems> + Send) -> PyResult<T> {
    let problems = match py.detach(|| catch_unwind(AssertUnwindSafe(work))) {
        Ok(Ok(result)) => return Ok(result),
        Ok(Err(problems)) => problems,
        Err(panic) => match panic.downcast::<PyErr>() {
            Ok(exception) => return Err(*exception),
            Err(panic) => {
                let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
                Problem::new("InternalError", text.unwrap_or("Wavelift panicked")).into()
            }
        },
    };
    Err(Failure::new_err((problems.0,)))
}
