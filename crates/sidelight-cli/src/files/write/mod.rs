//! Writing results.

mod output;
mod table;

pub use output::{Destination, Output, Outputs, Unfinished};
pub use table::{Field, TableWriter};
