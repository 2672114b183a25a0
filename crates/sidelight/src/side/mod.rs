//! Side-information patterns, and the procedures that train them.

mod closed;
mod columns;
mod descent;
mod geometry;
mod head;
mod labelling;
mod linear_encoder;
mod member;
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

pub use closed::{SparseMap, canonical_correlation, reduce_rank, regress, slow_features};
pub use columns::SideColumns;
pub use descent::LossCurve;
pub use geometry::move_towards;
pub use labelling::{Labeller, MadeLabels, Space, train_student};
pub use member::{Blend, Member, Reads, Uses};
pub use patterns::{Context, Supervised, Term, TermBatch};
pub use problem::{CopiedRow, Problem};
pub use recipe::Recipe;
pub use sampler::{RowSampler, pick};
pub use slack::Machine;
pub use train::{Trained, train};
pub use tuned_head::tune_ridge;

pub use options::{Id, MainLoss, Pattern, PatternKind, Procedure, kinds};
pub use plan::default_width;
