//! Evidence of whether side data or transfer helped.

mod judge;
mod options;
mod placebo;
mod refit;
mod result;
mod side;
mod tasks;

pub use options::AssessOptions;
pub use placebo::shuffled;
pub use result::{
    Assessment, ColumnGain, Comparison, CurvePoint, ProjectedRow, Role, Subject, Verdict, Worth,
};
pub use side::assess_side;
pub use tasks::assess_tasks;
