//! The choices that a user has in comparing tasks and in transferring between them.

use serde::{Deserialize, Serialize};

use crate::data::named_choices;
use crate::features::Pretrained;
use crate::side::MainLoss;
use crate::{Result, ensure};

named_choices!(Hypothesis => "hypothesis", Estimate => "estimate", Transfer => "transfer", LearnerKind => "learner", Adapt => "adapt");

/// The classifiers that try to tell two tasks apart.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Hypothesis {
    /// Hyperplanes: they see differences in the mean.
    #[default]
    Linear,
    /// Quadrics: they also see differences in spread and correlation.
    Quadratic,
    /// Sums of Gaussian bumps: they also see differences in shape.
    Kernel,
}

/// How the classifier's success becomes a discrepancy, from 0 (alike) to 2 (told apart without error).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Estimate {
    /// Projects wide data; then `Training` if tasks have many rows for their columns and `HeldOut`
    /// if not; but `Graded` if nearly every pair separates.
    #[default]
    Auto,
    /// `2(1 − 2e)`, with `e` the error on the rows that the classifier was fitted on.
    Training,
    /// `2(1 − 2e)`, fitting on each half of the rows and counting errors on the other.
    HeldOut,
    /// Twice the correlation between a row's task and its score, once each standardised column is
    /// blurred by unit noise. It never reaches 2, so it still ranks tasks that all separate.
    Graded,
}

/// How tasks are compared.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct DiscrepancyOptions {
    /// The class of classifiers.
    pub hypothesis: Hypothesis,
    /// How their success is measured.
    pub estimate: Estimate,
    /// Project to this many columns first. By default only wide data is projected.
    pub components: Option<usize>,
    /// Whether [`discrepancy`](crate::discrepancy) compares text and images by their embeddings. A fit and a choice of tasks have
    /// their own such option.
    #[serde(skip_serializing_if = "Pretrained::is_off")]
    pub pretrained: Pretrained,
}

impl DiscrepancyOptions {
    /// The most columns that the classifier can take before its features pass 256.
    pub(crate) fn max_columns(&self) -> usize {
        if self.hypothesis == Hypothesis::Quadratic { 21 } else { 256 }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let most = self.max_columns();
        let hypothesis = self.hypothesis;
        ensure!(
            self.components.is_none_or(|count| (1..=most).contains(&count)),
            Options,
            "components is {}; with the {hypothesis} hypothesis use 1 to {most}",
            self.components.unwrap_or(0)
        );
        Ok(())
    }
}

/// How a task learns from the labelled ones.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Transfer {
    /// Weighted, pooled or their average, chosen by leaving labelled tasks out.
    #[default]
    Auto,
    /// From a mixture of similar sources, whose weights minimise a bound on the error.
    Weighted,
    /// From the nearest source alone.
    Nearest,
    /// One model for all tasks, from all labelled rows.
    Pooled,
    /// One central model, and a penalised offset for each labelled task.
    Central,
}

/// What learns the labels.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum LearnerKind {
    /// Linear models, kernels and trees, averaged by validation.
    #[default]
    Auto,
    /// Linear models alone.
    Linear,
    /// A Gaussian process.
    Kernel,
    /// Boosted and bagged trees.
    Trees,
    /// Least squares on the encoder's features.
    Ridge,
    /// Log loss on the encoder's features, for classes.
    Logistic,
    /// An estimator that lives outside Sidelight, such as one of scikit-learn's given in Python.
    Foreign,
}

impl LearnerKind {
    /// Whether it asks for a learner that is no linear map of an encoder's features.
    pub(crate) fn is_nonlinear(self) -> bool {
        matches!(self, Self::Kernel | Self::Trees | Self::Foreign)
    }

    pub(crate) fn of_heads(self) -> HeadLearner {
        if self == Self::Logistic { HeadLearner::Logistic } else { HeadLearner::Ridge }
    }
}

/// How fast labels lose their weight as they age, if they have times.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum HalfLife {
    /// As fast as predicts later labels best. A task's labels from before a shift in its level are discounted too.
    #[default]
    Auto,
    /// They keep it.
    None,
    /// They lose half in this much time. For dates, that is days.
    #[serde(untagged)]
    Given(f64),
}

impl HalfLife {
    pub(crate) fn check(self) -> Result<()> {
        let half_life = self.given().unwrap_or(1.0);
        crate::ensure!(
            half_life > 0.0 && half_life.is_finite(),
            Options,
            "half_life is {half_life}; give a time above 0, or none"
        );
        Ok(())
    }

    pub(crate) fn given(self) -> Option<f64> {
        if let Self::Given(time) = self { Some(time) } else { None }
    }
}

impl std::str::FromStr for HalfLife {
    type Err = crate::Error;

    fn from_str(text: &str) -> Result<Self> {
        let unknown =
            |_| crate::Error::Options(format!("half_life is {text:?}; give auto, none or a number"));
        text.parse().map(Self::Given).or_else(|_| serde_json::from_value(text.into()).map_err(unknown))
    }
}

/// The loss of each task's own model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum HeadLearner {
    /// Squared error: one small solve for each task.
    Ridge,
    /// Log loss, for classes: an iterative fit for each task.
    Logistic,
}

impl HeadLearner {
    pub(crate) fn loss(self) -> MainLoss {
        if self == Self::Ridge { MainLoss::Squared } else { MainLoss::Softmax }
    }
}

/// Whether a task's own unlabelled rows change its model, beyond its choice of sources.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Adapt {
    /// Centring and self-training, each where it helps labelled tasks that are left out.
    #[default]
    Auto,
    /// They do not.
    None,
}
