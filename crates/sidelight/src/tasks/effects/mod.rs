//! A task's own linear offset on top of any model, from its own labels.

mod later_labels;
mod offset;
mod own_labels;
mod shifts;
mod variances;

pub use later_labels::{EarlierLabels, LaterLabels};
pub use offset::{
    Anchors, DEFAULT_OWN_PENALTY, OffsetPrior, OffsetProblem, residuals, score_per_residual, weighted_rows,
};
pub use own_labels::{EffectSums, EffectWeights, Effects};
pub use variances::Residuals;
