//! The fitted models that users hold, their file, and their export.

mod file;
mod format_1;
mod onnx;
mod predictions;
mod side;
pub mod tasks;

pub use file::Model;
pub use predictions::Predictions;
pub use side::{Blend, Candidate, Member, Search, SideModel, SideOptions, Uses};
