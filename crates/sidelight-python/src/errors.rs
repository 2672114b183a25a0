//! The library's errors as Python's.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use sidelight::Error;

/// Given a number, OSError becomes FileNotFoundError, PermissionError and so on.
fn os_error(py: Python<'_>, path: PathBuf, source: io::Error) -> PyResult<PyErr> {
    let (number, text): (i32, String) = match source.raw_os_error() {
        Some(number) => (number, py.import("os")?.call_method1("strerror", (number,))?.extract()?),
        None => {
            let name = match source.kind() {
                ErrorKind::AlreadyExists => "EEXIST",
                ErrorKind::IsADirectory => "EISDIR",
                ErrorKind::NotFound => "ENOENT",
                ErrorKind::PermissionDenied => "EACCES",
                ErrorKind::InvalidInput => "EINVAL",
                _ => "EIO",
            };
            (py.import("errno")?.getattr(name)?.extract()?, source.to_string())
        }
    };
    Ok(PyOSError::new_err((number, text, path.into_os_string())))
}

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::Io { path, source } => {
            Python::attach(|py| os_error(py, path, source)).unwrap_or_else(|raised| raised)
        }
        Error::External(cause) => match cause.downcast::<PyErr>() {
            Ok(raised) => *raised,
            Err(other) => PyRuntimeError::new_err(other.to_string()),
        },
        Error::Download(message) => PyOSError::new_err(message),
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        other => PyValueError::new_err(other.to_string()),
    }
}

/// Carries an exception from the caller's code through the library, to be raised again as it was.
pub fn from_python(raised: PyErr) -> Error {
    Error::External(Box::new(raised))
}
