//! What the searches take from the labels' likelihood to calibrate their candidates.

use crate::data::Target;
pub use crate::likelihood::FittedCalibration;
use crate::side::MainLoss;

/// The uninformed scores on the scale of the labels' own link.
pub fn log_shares(target: &Target, weights: &[f32]) -> Vec<f32> {
    uninformed_scores(MainLoss::Auto, target, weights)
}

/// The scores of a model that has learned nothing from its inputs, under this `loss`.
pub fn uninformed_scores(loss: MainLoss, target: &Target, weights: &[f32]) -> Vec<f32> {
    let likelihood = target.likelihood();
    likelihood.uninformed_scores(loss.link(likelihood), target, weights)
}
