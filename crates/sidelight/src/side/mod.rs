//! Side-information patterns, and the procedures that train them.

pub mod closed;
mod columns;
mod descent;
mod geometry;
mod head;
mod labelling;
mod linear_encoder;
mod options;
mod pairs;
mod plan;
mod problem;
mod recipe;
mod sampler;
pub mod slack;
pub mod terms;
mod train;
mod tuned_head;

#[cfg(test)]
mod tests;

pub use columns::SideColumns;
pub use descent::LossCurve;
pub use head::solve_head;
pub use labelling::{Labeller, Space, mean_label, train_student};
pub use problem::Problem;
pub use recipe::Recipe;
pub use sampler::Sampler;
pub use train::{Trained, train};

pub use options::{Id, MainLoss, Pattern, PatternKind, Procedure, kinds as patterns};
pub use plan::usual_width;
