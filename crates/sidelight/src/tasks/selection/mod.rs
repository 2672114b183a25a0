//! Which tasks to label: among those at hand, and as new ones arrive.

mod greedy;
mod outlook;
mod threshold;

pub use greedy::{BudgetPoint, SourceSearch};
pub use outlook::{Outlook, Signs, TransferRecord, doubt, novelty};
pub use threshold::{DEFAULT_THRESHOLD, Trial, learn_threshold};
