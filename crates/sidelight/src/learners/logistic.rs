//! Multinomial logistic regression, on classes or their probabilities.

use std::sync::Arc;

use super::{Encoded, Fitted, Learner, LearnerInputs, Penalty, PerFold, Targets};
use crate::linear::LogisticPath;
use crate::{Result, Run};

/// The default penalty, as a multiple of the rows' spread over the root of their width. It follows a rule, since
/// tuning it in every fold would cost fifty times as much, and calibration does most of the job.
const DEFAULT_PENALTY: f64 = 0.3;

/// For rows with this `spread` and this many dense features.
pub(super) fn default_penalty(spread: f64, width: usize) -> f64 {
    DEFAULT_PENALTY * spread / (width as f64).sqrt()
}

pub struct Logistic {
    encoded: Arc<PerFold<Encoded>>,
    penalty: Penalty,
}

impl Logistic {
    /// A [`Prepare`].
    pub fn prepare(LearnerInputs { encoded, penalty, .. }: LearnerInputs<'_>) -> Result<Box<dyn Learner>> {
        Ok(Box::new(Self { encoded, penalty }))
    }

    fn solve(
        &self,
        fold: Option<usize>,
        targets: &Targets<'_>,
        penalties: &[Penalty],
        run: &Run,
    ) -> Result<Vec<Fitted>> {
        let encoded = self.encoded.for_fold(fold);
        let rows = targets.rows();
        let values = targets.values_of(&rows);
        let weights = targets.weights_of(&rows);
        let path = LogisticPath::new(&encoded.features.take_rows(&rows), Some(&weights))?;
        let spread = path.spread() * f64::from(weights.iter().sum::<f32>()) / rows.len() as f64;
        let fit = |penalty: &Penalty| {
            let penalty =
                penalty.value(spread).unwrap_or(default_penalty(spread, encoded.features.columns()));
            encoded.with_head(path.affine(&path.solve(&values, Some(&weights), penalty, None, run)?))
        };
        penalties.iter().map(fit).collect()
    }
}

impl Learner for Logistic {
    fn fit(&self, fold: Option<usize>, targets: &Targets<'_>, run: &Run) -> Result<Fitted> {
        Ok(self.solve(fold, targets, &[self.penalty], run)?.remove(0))
    }

    fn fit_each(
        &self,
        fold: Option<usize>,
        targets: &Targets<'_>,
        penalties: &[f64],
        run: &Run,
    ) -> Result<Vec<Fitted>> {
        let total: f64 = targets.weights.iter().map(|&weight| f64::from(weight)).sum();
        let summed: Vec<Penalty> = penalties.iter().map(|penalty| Penalty::Given(penalty * total)).collect();
        self.solve(fold, targets, &summed, run)
    }
}
