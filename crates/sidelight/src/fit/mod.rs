//! Options in, model out.

mod counted_rows;
mod side;
mod tasks;

pub use side::{Coded, SideData, fit_encoder, fit_side};
pub use tasks::{
    Discrepancies, Goal, LABEL_NAMES, ModelFit, Sampler, SelectOptions, ShardBytes, SharedFit, TaskCounts,
    TaskData, discrepancy, fit_tasks, select_tasks,
};
