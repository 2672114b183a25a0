//! What a search tries.
//!
//! [`LEARNERS`] lists the ways to fit targets. Each is tried as a plain model, and as the model that tasks share.
//! `pooled` adds the few unlike candidates that side data makes possible, and `tasks` those that tell tasks apart.
//! `embedded` adds those for a pretrained encoder's features, and `signals` those for each view of a signal.

mod embedded;
mod nonlinear;
mod pooled;
mod signals;
mod tasks;

pub use pooled::{UNLABELLED_SHARE, controls, pattern_for_one_network, pooled_candidates};
pub use tasks::{TaskCandidates, may_pool, penalties, task_candidates, wrapped_member, wraps_learner};

use std::sync::OnceLock;

use crate::encoder::EncoderOptions;
use crate::learners::{
    ForeignLearner, GaussianProcess, Glm, Logistic, Prepare, Probe, Ridge, TrainingRows, Trees,
};
use crate::likelihood::Family;
use crate::search::{Member, Options};
use crate::side::MainLoss;
use crate::tasks::LearnerKind;
use crate::{Error, Result};

pub const PROCESS: &str = "gaussian-process";
pub const BAGGED: &str = "bagged-trees";
pub const BOOSTED: &str = "boosted-trees";
pub const RIDGE_AND_BOOSTED: &str = "ridge-and-boosted-trees";
pub const GLM: &str = "glm";
pub const PROBE: &str = "probe";
pub const SELF_TRAINED_PROBE: &str = "self-trained-probe";
pub const FOREIGN: &str = "foreign";

/// The candidate list. The first learner of each loss is the one that a recipe means if it names none.
#[rustfmt::skip]
pub const LEARNERS: &[Listed] = &[
    Listed { name: "ridge", prepare: Ridge::prepare, loss: MainLoss::Squared, kind: LearnerKind::Ridge, is_tried: true },
    Listed { name: "logistic", prepare: Logistic::prepare, loss: MainLoss::Softmax, kind: LearnerKind::Logistic, is_tried: true },
    Listed { name: PROCESS, prepare: GaussianProcess::prepare, loss: MainLoss::Squared, kind: LearnerKind::Kernel, is_tried: true },
    Listed { name: BAGGED, prepare: Trees::bagged, loss: MainLoss::Squared, kind: LearnerKind::Trees, is_tried: true },
    Listed { name: BOOSTED, prepare: Trees::boosted, loss: MainLoss::Auto, kind: LearnerKind::Trees, is_tried: true },
    Listed { name: RIDGE_AND_BOOSTED, prepare: Trees::boosted_after_ridge, loss: MainLoss::Squared, kind: LearnerKind::Trees, is_tried: false },
    Listed { name: GLM, prepare: Glm::prepare, loss: MainLoss::Squared, kind: LearnerKind::Linear, is_tried: false },
    Listed { name: PROBE, prepare: Probe::prepare, loss: MainLoss::Softmax, kind: LearnerKind::Linear, is_tried: false },
    Listed { name: SELF_TRAINED_PROBE, prepare: Probe::prepare, loss: MainLoss::Softmax, kind: LearnerKind::Linear, is_tried: false },
    Listed { name: FOREIGN, prepare: ForeignLearner::prepare, loss: MainLoss::Auto, kind: LearnerKind::Foreign, is_tried: false },
];

/// One more entry, which only a recipe can name. The tests add the learner that the manual shows.
pub static ADDED_LEARNER: OnceLock<Listed> = OnceLock::new();

/// "auto" tries the learners that are not linear on at most this many features and outputs. Past that they cost several times what
/// all others do, and gain little on a linear model.
const MAX_NONLINEAR_FEATURES: usize = 1024;
const MAX_NONLINEAR_OUTPUTS: usize = 32;

/// Where the rows to be predicted lie. Trees stay level past their training rows, and validation among those cannot show it.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// Among the training rows.
    Within,
    /// Perhaps past them, so boosting starts from a linear model.
    Beyond,
    /// In their future, so no trees are tried without one.
    Later,
}

impl Reach {
    fn boosted(self) -> &'static str {
        if self == Self::Within { BOOSTED } else { RIDGE_AND_BOOSTED }
    }
}

/// The generalised linear model, if the `rows` have a log link and the `options` allow a linear model.
fn glm_member(rows: &TrainingRows<'_>, options: &Options) -> Option<Member> {
    let is_open = [EncoderOptions::Auto, EncoderOptions::linear()].contains(&options.encoder)
        && matches!(options.learner, LearnerKind::Auto | LearnerKind::Linear);
    let suits = rows.target.likelihood().tweedie().is_some()
        && rows.whole.features.columns() <= Glm::MAX_FEATURES
        && rows.whole.image.is_none();
    (is_open && suits).then(|| Member {
        encoder: EncoderOptions::linear(),
        loss: MainLoss::Squared,
        learner: Some(GLM.into()),
        penalty: options.penalty,
        weight: 1.0,
        ..Member::default()
    })
}

/// A learner in the candidate list.
pub struct Listed {
    /// Its name in a recipe.
    pub name: &'static str,
    pub prepare: Prepare,
    /// Squared if it gives numbers or the classes' probabilities, softmax if it gives logits, and automatic if it can do either.
    pub loss: MainLoss,
    /// What a user asks for to get it.
    pub kind: LearnerKind,
    /// Whether a search tries it, or it is only fitted by name or in another's place.
    pub is_tried: bool,
}

impl Listed {
    /// The learner of this `name`, or else the first of this `loss`.
    pub fn find(name: Option<&str>, loss: MainLoss) -> Result<&'static Self> {
        let found = LEARNERS
            .iter()
            .chain(ADDED_LEARNER.get())
            .find(|learner| name.map_or(learner.loss == loss, |name| learner.name == name));
        found.ok_or_else(|| {
            let name = name.map_or(loss.to_string(), str::to_owned);
            Error::Options(format!("there is no learner {name:?}; take the blend from a model's recipe"))
        })
    }

    /// The learners beside ridge and logistic regression that a search tries for the `wanted` kind, on rows of this `width`.
    fn others(wanted: LearnerKind, width: usize, outputs: usize, reach: Reach) -> Vec<&'static Self> {
        let is_affordable = width <= MAX_NONLINEAR_FEATURES && outputs <= MAX_NONLINEAR_OUTPUTS;
        let is_wanted = |learner: &&Self| match (wanted, learner.name) {
            (LearnerKind::Auto, _) if !(is_affordable || learner.is_linear()) => false,
            (LearnerKind::Auto, BAGGED) => reach != Reach::Later,
            (LearnerKind::Auto, BOOSTED | RIDGE_AND_BOOSTED) => learner.name == reach.boosted(),
            (LearnerKind::Auto, _) => learner.is_tried,
            _ => learner.kind == wanted && (learner.is_tried || wanted == LearnerKind::Foreign),
        };
        LEARNERS.iter().filter(|learner| learner.name_in_recipe().is_some()).filter(is_wanted).collect()
    }

    pub fn is_linear(&self) -> bool {
        matches!(self.kind, LearnerKind::Linear | LearnerKind::Ridge | LearnerKind::Logistic)
    }

    /// The loss under which it fits labels of this `likelihood`.
    pub fn loss_for(&self, likelihood: Family) -> MainLoss {
        match self.loss {
            MainLoss::Auto if likelihood.classes().is_some() => MainLoss::Softmax,
            MainLoss::Auto => MainLoss::Squared,
            own => own,
        }
    }

    /// Its name, unless its loss implies it.
    fn name_in_recipe(&self) -> Option<String> {
        (!matches!(self.kind, LearnerKind::Ridge | LearnerKind::Logistic)).then(|| self.name.into())
    }
}
