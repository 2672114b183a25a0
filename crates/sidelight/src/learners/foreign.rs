//! A caller's estimator as a learner.

use std::sync::Arc;

use super::{Encoded, Fitted, Learner, LearnerInputs, PerFold, Targets};
use crate::encoder::{FittedEncoder, FittedForeign, Foreign, ForeignSample};
use crate::side::MainLoss;
use crate::{Result, Run};

pub struct ForeignLearner {
    encoded: Arc<PerFold<Encoded>>,
    estimator: Foreign,
    gives_logits: bool,
}

impl ForeignLearner {
    /// A [`Prepare`](super::Prepare).
    pub fn prepare(LearnerInputs { encoded, context, .. }: LearnerInputs<'_>) -> Result<Box<dyn Learner>> {
        let estimator = context.foreign.cloned().unwrap_or_default();
        Ok(Box::new(Self { encoded, estimator, gives_logits: context.loss == MainLoss::Softmax }))
    }
}

impl Learner for ForeignLearner {
    fn fit(&self, fold: Option<usize>, targets: &Targets<'_>, run: &Run) -> Result<Fitted> {
        let (encoded, (rows, values, weights)) =
            (self.encoded.for_fold(fold), targets.sample(usize::MAX, run));
        let (features, seed) = (&encoded.features.take_rows(&rows), run.random("estimator").next_u64());
        let fitted = self.estimator.get()?.fit(ForeignSample {
            features,
            targets: &values,
            weights: &weights,
            seed,
        })?;
        // A forest may say 0, though so many rows cannot show that a class is rarer than this.
        let least_probability = self.gives_logits.then_some(0.01 / rows.len() as f32);
        let part =
            FittedForeign { estimator: Foreign::new(fitted), width: values.columns(), least_probability };
        encoded.with_map(FittedEncoder::Foreign(part), None)
    }
}
