//! The library's one error type.

use std::path::PathBuf;

/// The result of anything in Sidelight that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Each message names the cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The data cannot be used as given.
    #[error("{0}")]
    Input(String),
    /// One cell is at fault. A caller that read a file can turn `row` into a line number.
    #[error("column {column}, row {row} (counting from 0): {problem}")]
    Cell {
        /// The column's name in quotes, or its position if it has no name.
        column: String,
        /// The row's position in the table.
        row: usize,
        /// What is wrong, and the remedy.
        problem: String,
    },
    /// An option is out of range, or does not go with the others.
    #[error("{0}")]
    Options(String),
    /// The job is past a stated limit.
    #[error("{0}")]
    Limit(String),
    /// Training or a solver produced numbers that are not finite.
    #[error("{0}")]
    Diverged(String),
    /// The bytes are not a whole Sidelight model.
    #[error("{0}")]
    ModelFile(String),
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the operating system said.
        source: std::io::Error,
    },
    /// A pretrained encoder could not be downloaded.
    #[error("{0}")]
    Download(String),
    /// Code that the caller supplied, such as an encoder, failed.
    #[error(transparent)]
    External(Box<dyn std::error::Error + Send + Sync>),
    /// [`Run::cancel`](crate::Run::cancel) was called.
    #[error("interrupted")]
    Cancelled,
}

/// Returns early with the named kind of [`Error`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        if $condition {
        } else {
            return Err($crate::Error::$kind(format!($($message)+)));
        }
    };
}
