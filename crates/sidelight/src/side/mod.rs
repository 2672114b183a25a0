//! Side-information patterns, and the procedures that train them.

mod closed;
mod columns;
mod descent;
mod geometry;
mod head;
mod labelling;
mod linear_encoder;
mod options;
mod pairs;
mod patterns;
mod plan;
mod problem;
mod recipe;
mod sampler;
mod slack;
mod train;
mod tuned_head;

#[cfg(test)]
mod tests;

pub use closed::SparseMap;
pub use columns::SideColumns;
pub use descent::LossCurve;
pub use labelling::{Labeller, Space, mean_label, train_student};
pub use problem::{CopiedRow, Problem};
pub use recipe::Recipe;
pub use sampler::RowSampler;
pub use train::{Trained, train};
pub use tuned_head::tune_ridge;

pub use options::{Id, MainLoss, Pattern, PatternKind, Procedure, kinds};
pub use plan::default_width;
