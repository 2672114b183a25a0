//! Which held-out errors speak for a row, given what its task has.

use serde::{Deserialize, Serialize};

use super::conformal::Bounds;
use super::{Answered, Errors, HeldOutRows, Holdout, TaskNoise, student};
use crate::linear::dot;
use crate::matrix::Matrix;
use crate::{Error, Result, ensure};

/// A task's own labels are taken to tell half of what they can by this number, or sooner if its level is most of its error.
const MAX_HALF_LABELS: f64 = 10.0;

/// All that a model's intervals or sets come from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ErrorModel {
    /// Of a side model, of tasks without labels, or of the only labelled task.
    pub plain: Errors,
    pub with_own_labels: Option<Errors>,
    /// Of the pooled model, if tasks without labels get another one.
    pub pooled: Option<Errors>,
    /// If present, the errors with a task's own labels are relative to this.
    pub task_noise: Option<TaskNoise>,
}

/// Which model some rows get.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Served<'a> {
    /// A side model.
    WithoutTasks,
    /// The one for a task about which nothing is known.
    Pooled,
    /// That of their task, which has so many labels.
    Task { id: &'a str, labels: usize },
}

/// What speaks for the rows of one task.
#[derive(Clone, Copy)]
pub struct Situation {
    /// Whether its rows get the pooled model.
    is_pooled: bool,
    /// The weight of the errors of tasks without labels, beside those of tasks that have as many as is usual.
    unlabelled: f64,
    /// The [factor](TaskNoise) on the sizes of the latter.
    noise: f32,
    /// Whether no task like it was held out.
    pub is_unmeasured: bool,
}

/// One thing of each kind of [`Errors`].
pub struct ByKind<T> {
    plain: T,
    with_own_labels: T,
    pooled: T,
}

impl<T> ByKind<T> {
    /// For a task in this `situation`: as if it had no labels, and as if it had as many as is usual.
    fn of(&self, situation: Situation) -> [&T; 2] {
        [if situation.is_pooled { &self.pooled } else { &self.plain }, &self.with_own_labels]
    }
}

/// What the intervals of one coverage come from.
pub struct Intervals {
    bounds: ByKind<Bounds>,
    /// The half-width of normal errors with variance 1.
    z: f64,
}

/// For each class, the least probability with which it is in a set of one coverage.
pub struct Sets(ByKind<Vec<f32>>);

/// The rows that are answered at one precision, if any are.
pub struct Answers(ByKind<Option<Answered>>);

impl ErrorModel {
    pub fn fit(rows: &HeldOutRows) -> Result<Self> {
        let plain =
            |logits: &Matrix| Errors::fit(rows, rows.holdout, logits, false).map(|(errors, _)| errors);
        let (with_own_labels, task_noise) = match &rows.with_own_labels {
            Some((holdout, logits)) => {
                Errors::fit(rows, *holdout, logits, true).map(|(own, noise)| (Some(own), noise))?
            }
            // Tasks that get no effect from their labels still differ in their errors.
            None if rows.holdout == Holdout::Tasks => {
                let (own, noise) = Errors::fit(rows, rows.holdout, &rows.logits, true)?;
                (noise.is_some().then_some(own), noise)
            }
            None => (None, None),
        };
        let pooled = rows.pooled.as_ref().map(plain).transpose()?;
        Ok(Self { plain: plain(&rows.logits)?, with_own_labels, pooled, task_noise })
    }

    /// Refuses a number that is no coverage.
    pub fn check_range(coverage: f64) -> Result<()> {
        ensure!(
            0.0 < coverage && coverage < 1.0,
            Options,
            "coverage is {coverage}; give a number between 0 and 1, such as 0.9"
        );
        Ok(())
    }

    /// Refuses a `coverage` that its scores are too few for.
    pub fn check_coverage(&self, coverage: f64) -> Result<()> {
        Self::check_range(coverage)?;
        let rows = self.plain.rows + 1e-6;
        let needed = (coverage / (1.0 - coverage) - 1e-6).ceil();
        let most = (1000.0 * rows / (rows + 1.0)).floor() / 1000.0;
        ensure!(
            rows >= needed,
            Input,
            "the labels are too few for a coverage of {coverage}: that takes the errors of {needed} held-out rows, and the \
             model has {}; label more rows, or ask for at most {most}",
            rows.floor()
        );
        Ok(())
    }

    fn by_kind<T: Clone>(&self, of: impl Fn(&Errors) -> T) -> ByKind<T> {
        let plain = of(&self.plain);
        let or_plain = |errors: &Option<Errors>| errors.as_ref().map_or_else(|| plain.clone(), &of);
        ByKind { with_own_labels: or_plain(&self.with_own_labels), pooled: or_plain(&self.pooled), plain }
    }

    /// For numbers.
    pub fn intervals(&self, coverage: f64) -> Result<Intervals> {
        self.check_coverage(coverage)?;
        let z = student(0.5 + 0.5 * coverage, f64::INFINITY);
        Ok(Intervals { bounds: self.by_kind(|errors| errors.bounds(coverage)), z })
    }

    /// For so many `classes`.
    pub fn sets(&self, coverage: f64, classes: usize) -> Result<Sets> {
        self.check_coverage(coverage)?;
        Ok(Sets(self.by_kind(|errors| errors.least_probabilities(coverage, classes))))
    }

    /// For classes.
    pub fn answers(&self, precision: f64) -> Result<Answers> {
        ensure!(
            0.0 < precision && precision < 1.0,
            Options,
            "precision is {precision}; give a number between 0 and 1, such as 0.95"
        );
        if self.plain.answers.is_none() {
            return Err(Error::Input(
                "the model is from an earlier release, which kept no precisions; it must be fitted again"
                    .into(),
            ));
        }
        Ok(Answers(self.by_kind(|errors| Answered::at(errors.answers.as_deref()?, precision))))
    }

    fn noise_of(&self, task: &str) -> f32 {
        self.task_noise.as_ref().map_or(1.0, |noise| noise.of(task))
    }

    /// For a task that is `served` in this way.
    pub fn situation(&self, served: Served<'_>) -> Situation {
        // The variance of a task's level that is left after `n` labels is in proportion to `1 / (half + n)`.
        let half = ((1.0 - self.plain.cluster_share) / self.plain.cluster_share).clamp(0.1, MAX_HALF_LABELS);
        let left = |labels: f64| half / (half + labels);
        let usual = left((0.5 * self.plain.rows / self.plain.clusters as f64).max(1.0));
        let (labels, noise) = match served {
            Served::Task { id, labels } => (labels as f64, self.noise_of(id)),
            Served::WithoutTasks | Served::Pooled => (0.0, 1.0),
        };
        Situation {
            is_pooled: served == Served::Pooled,
            unlabelled: ((left(labels) - usual) / (1.0 - usual)).max(0.0),
            noise: if labels > 0.0 { noise } else { 1.0 },
            is_unmeasured: served != Served::WithoutTasks
                && labels == 0.0
                && self.plain.holdout != Holdout::Tasks,
        }
    }

    /// A row's [noise](Noise::scale) without its task's labels and with them, if it `is_pooled` or has its task's model.
    pub fn scales(&self, row: &[f32], predicted: f32, is_pooled: bool) -> [f32; 2] {
        let of = |errors: &Errors| errors.noise.as_ref().map_or(1.0, |noise| noise.scale(row, predicted));
        let without = of(self.pooled.as_ref().filter(|_| is_pooled).unwrap_or(&self.plain));
        [without, self.with_own_labels.as_ref().map_or(without, of)]
    }

    /// The squared errors to expect of `rows` of a `task` that has labels, which got these `predicted` numbers.
    pub fn usual_variances(&self, task: &str, rows: &Matrix, predicted: &[f32]) -> Vec<f64> {
        let scores = &self.with_own_labels.as_ref().unwrap_or(&self.plain).scores;
        let mean_square = f64::from(self.noise_of(task) * dot(scores, scores)) / scores.len() as f64;
        let variance = |(row, &predicted): (&[f32], &f32)| {
            mean_square * f64::from(self.scales(row, predicted, false)[1]).powi(2)
        };
        rows.iter_rows().zip(predicted).map(variance).collect()
    }

    pub fn is_valid(&self, inputs: usize, classes: Option<usize>) -> bool {
        let mut kinds = self.with_own_labels.iter().chain(&self.pooled).chain([&self.plain]);
        kinds.all(|errors| errors.is_valid(inputs, classes))
            && self.task_noise.as_ref().is_none_or(TaskNoise::is_valid)
    }
}

impl Situation {
    fn mix(self, without_labels: f64, with_labels: f64) -> f64 {
        self.unlabelled * without_labels + (1.0 - self.unlabelled) * with_labels
    }
}

impl Intervals {
    /// From a score to the ends of its interval, for a row with these `scales` and this `further` variance.
    pub fn offsets(&self, situation: Situation, scales: [f32; 2], further: f32) -> [f64; 2] {
        let [without, with] = self.bounds.of(situation);
        let without = without.scaled(scales[0]);
        let with = with.scaled(scales[1] * situation.noise.sqrt());
        // A task that nothing speaks for may be off by the labels' whole spread.
        let further = self.z * self.z * (f64::from(further) + f64::from(situation.is_unmeasured));
        // Lacking labels never narrows an interval.
        let squared = situation.mix(without.half_width.max(with.half_width).powi(2), with.half_width.powi(2));
        let half_width = (squared + further).sqrt();
        let middle = situation.mix(without.middle, with.middle);
        [middle - half_width, middle + half_width]
    }
}

impl Sets {
    pub fn least_probability(&self, situation: Situation, class: usize) -> f32 {
        let [without, with] = self.0.of(situation);
        situation.mix(without[class].into(), with[class].powf(situation.noise).into()) as f32 - f32::EPSILON
    }
}

impl Answers {
    /// The least probability of a class that is given as an answer; `None` if none is.
    pub fn least_confidence(&self, situation: Situation) -> Option<f32> {
        let [without, with] = self.0.of(situation);
        let speaking = if situation.unlabelled > 0.5 { without } else { with };
        speaking.filter(|_| !situation.is_unmeasured).map(|own| own.confidence)
    }

    /// The share of the held-out rows that is answered: without the labels of their tasks, and with them.
    pub fn shares(&self) -> [f64; 2] {
        [self.0.plain, self.0.with_own_labels].map(|own| own.map_or(0.0, |own| own.share.into()))
    }
}
