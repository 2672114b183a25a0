//! The learner that `docs/architecture.md` adds: each feature's weight is its covariance with the target.

use std::sync::Arc;

use sidelight::internals::learners::{Encoded, Fitted, Learner, LearnerInputs, PerFold, Targets};
use sidelight::{Result, Run};
use sidelight_engines::linear::{Affine, Moments};

pub struct Covariance(Arc<PerFold<Encoded>>);

impl Covariance {
    pub fn prepare(inputs: LearnerInputs<'_>) -> Result<Box<dyn Learner>> {
        Ok(Box::new(Self(inputs.encoded)))
    }
}

impl Learner for Covariance {
    fn fit(&self, fold: Option<usize>, targets: &Targets<'_>, _: &Run) -> Result<Fitted> {
        let encoded = self.0.for_fold(fold);
        let moments = Moments::of(&encoded.features, &targets.values(), Some(targets.weights));
        let ((centre, mean), (_, mut weights)) = (moments.means(), moments.scatters());
        weights.scale(moments.weight.recip());
        encoded.with_head(Affine::centred(&weights, &centre, &mean))
    }
}
