//! Options in, model out.

mod counted_rows;
mod dataset;
mod side;
mod tasks;

pub use counted_rows::CountedRows;
pub use dataset::{Dataset, RowData, SideData, TaskData};
pub use side::{Coded, fit_encoder, fit_side};
pub use tasks::{
    Carried, Discrepancies, Goal, LABEL_NAMES, ModelFit, RowChoice, Sampler, SelectOptions, ShardBytes,
    SharedFit, TaskCounts, discrepancy, fit_tasks, select_tasks,
};
