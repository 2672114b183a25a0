//! The work of the three [passes](super::passes) over a table of many tasks, and the comparison and choice of tasks.

mod compare;
mod counts;
mod model_fit;
mod pooled_choice;
mod sampler;
mod select;
mod shared_fit;
mod stray_labels;

pub use compare::{Discrepancies, discrepancy};
pub use counts::TaskCounts;
pub use model_fit::ModelFit;
pub use sampler::{Goal, Sampler};
pub use select::{RowChoice, SelectOptions};
pub use shared_fit::{BATCH_TASKS, SharedFit};
pub use stray_labels::LABEL_NAMES;

use super::Dataset;
