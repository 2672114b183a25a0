//! The fitted models that users hold, their file, and their export.

mod answers;
mod check;
mod file;
mod format;
mod onnx;
mod plan;
mod predicting;
mod predictions;
mod serving;
mod side;
mod tasks;

pub use check::{ChangedColumn, Check, Checker, ShiftedTask};
pub use file::Model;
pub use plan::TaskPlan;
pub use predicting::Predicting;
pub use predictions::Predictions;
pub use serving::{Explanation, Serving};
pub use side::SideModel;
pub use tasks::{Admission, Decision, Growth, NewTasks, RoleColumns, TaskModel, UnseenTasks};
