//! Writing results.

mod earlier;
mod output;
mod table;

pub use earlier::TableKind;
pub use output::{Content, Destination, Output, Outputs, Unfinished};
pub use table::{Field, TableWriter};
