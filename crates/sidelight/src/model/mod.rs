//! The fitted models that users hold, their file, and their export.

mod onnx;
pub mod tasks;
