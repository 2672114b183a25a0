//! The library's errors as Python's.

use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use sidelight::Error;

pub fn to_python(error: Error) -> PyErr {
    match error {
        // Given a number, OSError becomes FileNotFoundError, PermissionError and so on.
        Error::Io { path, source } => match source.raw_os_error() {
            Some(number) => PyOSError::new_err((number, source.kind().to_string(), path.into_os_string())),
            None => std::io::Error::new(source.kind(), format!("{}: {source}", path.display())).into(),
        },
        Error::External(cause) => match cause.downcast::<PyErr>() {
            Ok(raised) => *raised,
            Err(other) => PyRuntimeError::new_err(other.to_string()),
        },
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        other => PyValueError::new_err(other.to_string()),
    }
}

/// Carries an exception from the caller's code through the library, to be raised again as it was.
pub fn from_python(raised: PyErr) -> Error {
    Error::External(Box::new(raised))
}
