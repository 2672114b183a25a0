//! The fitted model that users hold, its file, and its export.

mod answers;
mod check;
mod faces;
mod file;
mod fitted;
mod format;
mod growth;
mod multi_target;
mod novelty;
mod onnx;
mod plan;
mod predictions;
mod serving;
mod single;
mod suspects;
mod tasks;

pub use check::{ChangedColumn, Check, Checker, ShiftedTask};
pub use faces::{Model, SideModel, TaskModel};
pub use fitted::{FittedModel, Parts, RoleColumns, TaskInInputs};
pub use growth::Growth;
pub use multi_target::{AnyModel, MultiTargetModel};
pub use plan::TaskPlan;
pub use predictions::Predictions;
pub use serving::{Costs, Explanation, Series, Serving, SignalEvidence, TellingWords, WordEffect};
pub use single::SinglePart;
pub use suspects::SuspectLabels;
pub use tasks::{Admission, Decision, NewTasks, TaskPart, UnseenTasks};
