//! What a model keeps of its tasks without any row: sums, from which it serves new tasks and takes later labels.

mod exposure;
mod kept_tasks;
mod labelled_centres;
mod sums;

pub use kept_tasks::{KeptTask, KeptTasks, LabelSums, SumWidths};
pub use labelled_centres::LabelledCentres;
pub use sums::Sums;
