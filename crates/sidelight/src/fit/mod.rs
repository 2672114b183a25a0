//! Options in, model out.

mod counted_rows;
mod side;
mod tasks;

pub use counted_rows::CountedRows;
pub use side::{Coded, SideData, fit_encoder, fit_side};
pub use tasks::{
    Carried, Discrepancies, Goal, LABEL_NAMES, ModelFit, RowChoice, Sampler, SelectOptions, ShardBytes,
    SharedFit, TaskCounts, TaskData, discrepancy, fit_tasks, select_tasks,
};
