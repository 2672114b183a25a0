//! Users' tables, in and out.
//!
//! A table is read in three steps. [`TableFile::open`] finds its format and header. [`TableFile::reader`]
//! surveys the wanted columns and decides what each holds. [`Reader::chunks`] then converts a bounded
//! number of rows at a time, and any cell that does not fit its column is an error that names its line.

mod cell;
mod options;
mod read;
mod write;

pub use cell::{Speller, as_plain_text, trimmed, without_guard};
pub use options::{Case, Decimal, Reading};
pub use read::{Chunk, Names, Places, Reader, Request, TableFile, Values, Want, name_of_all};
pub use write::{Choices, Content, Destination, FINISHING, Field, Output, Outputs, TableKind, TableWriter};
