//! Columns to numbers: scaling, one-hot coding and gaps, learned in fit and kept by the model.

mod bound;
mod id_columns;
mod preprocess;
mod statistics;

#[cfg(test)]
mod tests;

pub use bound::Bound;
pub use preprocess::{Code, Preprocessor, Scaling};
pub use statistics::Statistics;
