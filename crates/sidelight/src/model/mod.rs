//! The fitted models that users hold, their file, and their export.

mod file;
mod format;
mod onnx;
mod plan;
mod predictions;
mod side;
mod tasks;

pub use file::Model;
pub use plan::TaskPlan;
pub use predictions::Predictions;
pub use side::SideModel;
pub use tasks::{Admission, Decision, RoleColumns, TaskModel, UnseenTasks};
