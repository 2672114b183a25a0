//! The options of a model of many tasks.

use serde::{Deserialize, Serialize};

use super::{Adapt, DiscrepancyOptions, Factors, HalfLife, LearnerKind, TaskBlend, TaskEncoder, Transfer};
use crate::data::{ClassWeight, Scoring};
use crate::encoder::Foreign;
use crate::side::Pattern;
use crate::{Result, ensure};

/// How to fit a model of many tasks. Whatever is left automatic is chosen by leaving labelled tasks out.
///
/// Weighted transfer with the linear encoder and no adaptation is Pentina and Lampert's algorithm, and
/// labels then tune nothing that changes a prediction's class or number.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TaskOptions {
    /// How a task learns from the labelled ones.
    pub transfer: Transfer,
    /// The features in which each task's model is linear.
    pub encoder: TaskEncoder,
    /// Whether a task's own unlabelled rows change its model.
    pub adapt: Adapt,
    /// What learns the labels. One that is not linear is shared by all tasks, and each adds its own effect.
    pub learner: LearnerKind,
    /// The estimator that a foreign learner stands for.
    #[doc(hidden)]
    #[serde(skip)]
    pub foreign: Foreign,
    /// How tasks are compared.
    pub discrepancy: DiscrepancyOptions,
    /// How side data, if there is any, shapes the representation. `None` is "auto", and an empty list ignores it.
    pub pattern: Option<Vec<Pattern>>,
    /// The L2 penalty of a linear model, on the loss summed over all labels. By default it is tuned.
    pub penalty: Option<f64>,
    /// The factor on A, which spreads each task over several sources. By default it is tuned.
    pub spread: Option<f64>,
    /// The factor on B, which spreads the load over all sources. By default it is tuned.
    pub load: Option<f64>,
    /// The discrepancy, from 0 to 2, past which a new task should be labelled. By default it is learned.
    pub threshold: Option<f64>,
    /// How much the labels of each class count.
    pub class_weight: ClassWeight,
    /// What the search maximises.
    pub scoring: Scoring,
    /// How fast labels lose their weight, if they have [times](crate::TaskData::time).
    pub half_life: HalfLife,
    /// The amount of work, as a multiple of the usual: from 0.01 to 100. Below 0.5 "auto" tries only linear and kernel features.
    pub effort: f64,
    /// Whether a regressor may predict a negative number though no label was one.
    pub allow_negative: bool,
    /// Whether the model's file holds its raw inputs, labels and side data, so that
    /// [`partial_fit`](crate::FittedModel::partial_fit) can fit a loaded model again. By default they stay in memory alone.
    pub retain_rows: bool,
    /// What a search chose. If given, there is no search.
    pub blend: Option<TaskBlend>,
}

impl Default for TaskOptions {
    fn default() -> Self {
        Self {
            transfer: Transfer::Auto,
            encoder: TaskEncoder::Auto,
            adapt: Adapt::Auto,
            learner: LearnerKind::Auto,
            foreign: Foreign::default(),
            discrepancy: DiscrepancyOptions::default(),
            pattern: None,
            penalty: None,
            spread: None,
            load: None,
            threshold: None,
            class_weight: ClassWeight::Uniform,
            scoring: Scoring::Auto,
            half_life: HalfLife::Auto,
            effort: 1.0,
            allow_negative: false,
            retain_rows: false,
            blend: None,
        }
    }
}

/// Refuses a number outside `least..=most`.
pub fn check_range(name: &str, value: Option<f64>, least: f64, most: f64) -> Result<()> {
    let value = value.unwrap_or(least);
    ensure!(
        (least..=most).contains(&value),
        Options,
        "{name} is {value}; give a number from {least} to {most}"
    );
    Ok(())
}

impl TaskOptions {
    /// Refuses options that are out of range or do not go together.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        self.discrepancy.check()?;
        self.blend.iter().try_for_each(TaskBlend::check)?;
        check_range("penalty", self.penalty, 1e-12, 1e18)?;
        check_range("spread", self.spread, 1e-3, 1e3)?;
        check_range("load", self.load, 0.0, 1e3)?;
        check_range("threshold", self.threshold, 0.0, 2.0)?;
        check_range("effort", Some(self.effort), 0.01, 100.0)?;
        self.half_life.check()?;
        ensure!(
            !matches!(self.learner, LearnerKind::Trees | LearnerKind::Foreign)
                || matches!(self.transfer, Transfer::Auto | Transfer::Pooled),
            Options,
            "transfer \"{}\" solves a linear model for each task, which the learner \"{}\" is not; leave transfer automatic",
            self.transfer,
            self.learner
        );
        Ok(())
    }

    /// The factors on A and B, where they are not tuned.
    pub(crate) fn factors(&self) -> Factors {
        Factors { spread: self.spread.unwrap_or(1.0), load: self.load.unwrap_or(1.0) }
    }

    /// Whether the options name one textbook method, which labels must not tune.
    pub(crate) fn is_untuned(&self) -> bool {
        matches!(self.transfer, Transfer::Weighted | Transfer::Nearest)
            && self.encoder == TaskEncoder::Linear
            && !self.learner.is_nonlinear()
            && self.adapt == Adapt::None
    }
}
