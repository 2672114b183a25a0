//! Writing results.

mod earlier;
mod output;
mod table;
mod typed;
mod workbook;

pub use earlier::TableKind;
pub use output::{Content, Destination, FINISHING, Output, Outputs};
pub use table::{Field, TableWriter};
pub use workbook::Choices;
