//! A task's own linear offset on top of any model, from its own labels or from its own unlabelled rows.

mod offset;
mod smoothing;

pub use offset::{DEFAULT_OWN_PENALTY, OffsetProblem, weighted_rows, with_constant};
pub use smoothing::{SMOOTHING, task_graph};
