//! The generalised linear model with a log link: `Σ w · deviance(amount, exp(xW + b)) + penalty · ‖W‖²`.
//!
//! Each step is a ridge regression on the linearised labels (iteratively reweighted least squares). The other learners fit
//! logarithms, and so care most for the small amounts, while this one fits the means themselves.

use std::sync::Arc;

use super::{Encoded, Fitted, Learner, LearnerInputs, Penalty, PerFold, Targets};
use crate::linear::{Affine, RidgePath, mean_row};
use crate::matrix::Matrix;
use crate::{Error, Result, Run};

/// The most rows that it learns from. So many settle a linear model of the features that it is tried on.
const MAX_ROWS: usize = 50_000;
/// The steps in which the penalty is tuned anew (Gu, 1992), and the most in all.
const TUNED_STEPS: usize = 3;
const MAX_STEPS: usize = 30;
/// The most that one step moves a row's logarithm, and the move below which it has converged.
const MAX_MOVE: f32 = 2.0;
const TOLERANCE: f32 = 1e-2;

pub struct Glm {
    encoded: Arc<PerFold<Encoded>>,
    penalty: Penalty,
}

impl Glm {
    /// With more features, its steps would cost as much as all other learners.
    pub const MAX_FEATURES: usize = 256;

    /// A [`Prepare`](super::Prepare).
    pub fn prepare(LearnerInputs { encoded, penalty, .. }: LearnerInputs<'_>) -> Result<Box<dyn Learner>> {
        Ok(Box::new(Self { encoded, penalty }))
    }
}

impl Learner for Glm {
    fn fit(&self, fold: Option<usize>, targets: &Targets<'_>, run: &Run) -> Result<Fitted> {
        let Some(tweedie) = targets.labels.likelihood().tweedie() else {
            return Err(Error::Options(
                "the learner \"glm\" needs a log link; give the recipe's distribution too".into(),
            ));
        };
        let encoded = self.encoded.for_fold(fold);
        let (rows, labels, _) = targets.sample(MAX_ROWS, run);
        let weights = targets.weights_of(&rows);
        let x = encoded.features.take_rows(&rows);
        let amounts: Vec<f32> =
            labels.values().iter().map(|&label| tweedie.amount(label.into()) as f32).collect();

        // It starts from the mean label, which is 1.
        let mut head = Affine::new(Matrix::zeros(x.columns(), 1), vec![0.0]);
        let mut logs: Matrix = Matrix::zeros(rows.len(), 1);
        let mut penalty = 0.0;
        for step in 0..MAX_STEPS {
            run.check()?;
            let means: Vec<f32> = logs.values().iter().map(|log| log.clamp(-20.0, 20.0).exp()).collect();
            let linearised =
                Matrix::from_fn(rows.len(), 1, |row, _| logs[(row, 0)] + amounts[row] / means[row] - 1.0);
            let precision = |(mean, weight): (&f32, &f32)| weight * mean.powf(2.0 - tweedie.power as f32);
            let precisions: Vec<f32> = means.iter().zip(&weights).map(precision).collect();
            let path = RidgePath::new(&x, &linearised, Some(&precisions))?;
            if step < TUNED_STEPS {
                penalty = self.penalty.value(path.spread()).unwrap_or_else(|| path.tuned_penalty());
            }
            let mut change = path.solve(penalty);
            change.add_scaled(-1.0, &head);
            let moved = change.apply(&x).values().iter().fold(0f32, |most, own| most.max(own.abs()));
            head.add_scaled((MAX_MOVE / moved).min(1.0), &change);
            logs = head.apply(&x);
            if moved < TOLERANCE {
                break;
            }
        }

        // Its scores are those of working labels, as every learner's are.
        head.scale(tweedie.usual_slope.recip() as f32);
        head.bias[0] += mean_row(&labels, Some(&weights))[0] - mean_row(&head.apply(&x), Some(&weights))[0];
        encoded.with_head(head)
    }
}
