//! Side-information patterns, and the procedures that train them.

mod options;
mod problem;

pub use problem::Problem;

/// What the crate root exports from here.
pub mod public {
    pub use super::options::{Id, MainLoss, Pattern, PatternKind, Procedure, kinds as patterns};
}
