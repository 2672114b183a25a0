//! What a search tries.
//!
//! [`LEARNERS`] lists the ways to fit targets. Each is tried as a plain model, and as the model that tasks share.
//! `side` and `tasks` add the few unlike candidates that the side data or the tasks make possible.

mod side;
mod tasks;

pub use side::{SideCandidates, controls, pattern_for_one_network, side_candidates};
pub use tasks::{TaskCandidates, affords_smoothing, penalties, task_candidates};

use crate::learners::{Logistic, Prepare, Ridge};
use crate::side::MainLoss;
use crate::{Error, Result};

/// The candidate list. The first learner of each loss is the one that a recipe means if it names none.
pub const LEARNERS: &[Listed] = &[
    Listed { name: "ridge", prepare: Ridge::prepare, loss: MainLoss::Squared, on_kernel: true, prior: 1.0 },
    Listed {
        name: "logistic",
        prepare: Logistic::prepare,
        loss: MainLoss::Softmax,
        on_kernel: false,
        prior: 1.0,
    },
    #[cfg(test)]
    Listed {
        name: "covariance",
        prepare: crate::tests::Covariance::prepare,
        loss: MainLoss::Squared,
        on_kernel: false,
        prior: 0.0,
    },
];

/// A learner in the candidate list.
pub struct Listed {
    /// Its name in a recipe.
    pub name: &'static str,
    pub prepare: Prepare,
    /// Squared if it gives numbers or the classes' probabilities, and softmax if it gives logits.
    pub loss: MainLoss,
    /// Whether it is tried on kernel features too.
    pub on_kernel: bool,
    /// Its share before any held-out row is seen, relative to the others'. With 0 it is only fitted by name.
    pub prior: f64,
}

impl Listed {
    /// The learner of this `name`, or else the first of this `loss`.
    pub fn find(name: Option<&str>, loss: MainLoss) -> Result<&'static Self> {
        let found =
            LEARNERS.iter().find(|learner| name.map_or(learner.loss == loss, |name| learner.name == name));
        found.ok_or_else(|| {
            let name = name.map_or(loss.to_string(), str::to_owned);
            Error::Options(format!("there is no learner {name:?}; take the blend from a model's recipe"))
        })
    }

    /// The learners that a search tries.
    fn tried() -> impl Iterator<Item = &'static Self> {
        LEARNERS.iter().filter(|learner| learner.prior > 0.0)
    }

    /// Its name, unless its loss implies it.
    fn name_in_recipe(&self) -> Option<String> {
        Self::find(None, self.loss).is_ok_and(|first| first.name != self.name).then(|| self.name.into())
    }
}
