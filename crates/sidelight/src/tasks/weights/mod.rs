//! From discrepancies to each task's weights on the sources.

mod assignments;
mod sources;
mod weighting;

pub use assignments::{Assignment, Assignments, SourceWeight, TransferBound};
pub use sources::{Placement, Sources};
pub use weighting::{Factors, Rule, Totals, Weighting};
