//! Evidence of whether side data or transfer helped.

mod judge;
mod options;
mod result;
mod side;

pub use judge::mean_interval;
pub use options::Baseline;
pub use side::shuffled;

/// What the crate root exports from here.
pub mod public {
    pub use super::options::AssessOptions;
    pub use super::result::{
        Assessment, ColumnGain, Comparison, CurvePoint, ProjectedRow, Role, Subject, Verdict, Worth,
    };
    pub use super::side::assess_side;
}
