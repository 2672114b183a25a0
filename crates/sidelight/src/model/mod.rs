//! The fitted models that users hold, their file, and their export.

mod onnx;
mod predictions;
pub mod tasks;

pub use predictions::Predictions;
