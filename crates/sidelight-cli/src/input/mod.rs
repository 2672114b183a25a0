//! From a file and the flags to what the library takes.

mod known;
mod patterns;
mod relations;
mod study;
mod training;

pub use known::{Known, model_columns};
pub use study::Study;
