//! Writing results.

mod output;
mod table;

pub use output::{Destination, Output, Unfinished};
pub use table::{Field, TableWriter};
