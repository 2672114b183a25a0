//! Evidence of whether side data or transfer helped.

mod judge;
mod options;
mod result;
mod side;
mod tasks;

pub use judge::mean_interval;
pub use options::{AssessOptions, Baseline};
pub use result::{
    Assessment, ColumnGain, Comparison, CurvePoint, ProjectedRow, Role, Subject, Verdict, Worth,
};
pub use side::{assess_side, shuffled};
pub use tasks::assess_tasks;
