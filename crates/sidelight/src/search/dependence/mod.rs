//! Finds how rows depend on each other where nobody has said so: copies of a row, and the neighbours in a log.
//!
//! Either lets a model recognise a held-out row, so a [`Split`](super::Split) keeps both on one side of a fold.

mod coincidence;
mod copies;
mod neighbours;
mod sorting;
mod turns;

pub use copies::Copies;
pub use neighbours::OrderedRows;
