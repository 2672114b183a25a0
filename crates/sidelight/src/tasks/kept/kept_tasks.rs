//! The sums of one task, and those of all tasks in a few tensors.

use serde::{Deserialize, Serialize};

use super::Sums;
use crate::store::Ragged;
use crate::tasks::EffectSums;

/// A task's excess error is shrunk as if it had this many more labels without any. With two, four labels that have the
/// usual error widen an interval by a tenth on average, and ten that have far more get five sixths of their variance.
const PRIOR_LABELS: f64 = 2.0;

/// What a model keeps of one task.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct KeptTask {
    /// The mean of its representation, [rounded](crate::tasks::Centring::rounded).
    pub mean: Vec<f32>,
    /// Of its rows without a label, in the columns where tasks are compared. No row is in both this and the next, since
    /// the difference of two sums over nearly the same rows would show the rest.
    pub unlabelled_inputs: Option<Sums>,
    /// The same of its rows with a label.
    pub labelled_inputs: Option<Sums>,
    /// It has these if it has labels.
    pub labels: Option<LabelSums>,
    /// For each table of heads, the sums of its labelled rows in that table's features, if those are linear. For a
    /// member of the blend the targets follow the features.
    pub tables: Vec<Option<Sums>>,
}

/// What a task's labels have added up to.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LabelSums {
    /// The time of the latest one, if they have times.
    pub latest: f64,
    /// The share of its offset that tasks borrow when they learn from it. It is above 0 only for a task that became a
    /// source after the rows were gone.
    pub lent: f64,
    /// The number of labels that came after the rows were gone.
    pub later_labels: f64,
    /// By how much their squared errors exceeded those of the held-out rows, in sum.
    pub excess_squares: f64,
    /// It has these if its labels gave it an effect.
    pub effect: Option<EffectSums>,
}

impl LabelSums {
    fn to_run(&self) -> Vec<f64> {
        let mut run = vec![self.latest, self.lent, self.later_labels, self.excess_squares];
        if let Some(EffectSums { weight, level_variance, has_slopes, residual }) = &self.effect {
            run.extend([*weight, *level_variance, f64::from(*has_slopes)]);
            run.extend(residual);
        }
        run
    }

    /// `None` for an empty run.
    pub fn from_run(run: &[f64]) -> Option<Self> {
        let &[latest, lent, later_labels, excess_squares, ref rest @ ..] = run else { return None };
        let effect = match *rest {
            [weight, level_variance, has_slopes, ref residual @ ..] => Some(EffectSums {
                weight,
                level_variance,
                has_slopes: has_slopes > 0.0,
                residual: residual.to_vec(),
            }),
            _ => None,
        };
        Some(Self { latest, lent, later_labels, excess_squares, effect })
    }

    /// The variance of the task's errors beyond that of the held-out rows.
    pub fn excess_variance(&self) -> f64 {
        self.excess_squares.max(0.0) / (self.later_labels + PRIOR_LABELS)
    }

    fn is_valid(&self, scores: usize) -> bool {
        let is_sound = |effect: &EffectSums| {
            (1e-30..1e30).contains(&effect.weight)
                && (0.0..1e30).contains(&effect.level_variance)
                && effect.residual.len() == scores
        };
        (0.0..=1.0).contains(&self.lent)
            && self.later_labels >= 0.0
            && self.effect.as_ref().is_none_or(is_sound)
    }
}

/// A [`KeptTask`] for each task, as a run in every field.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct KeptTasks {
    pub means: Ragged<f32>,
    pub unlabelled_inputs: Ragged<f32>,
    pub labelled_inputs: Ragged<f32>,
    pub labels: Ragged<f64>,
    pub tables: Vec<Ragged<f32>>,
}

/// The numbers of columns that a model's sums have.
pub struct SumWidths {
    pub representation: usize,
    pub comparison: usize,
    pub scores: usize,
    /// For each table of heads.
    pub tables: Vec<usize>,
}

impl KeptTasks {
    /// For tasks with these `means` and nothing else, in a model with this many `tables`.
    pub fn of_means(means: Ragged<f32>, tables: usize) -> Self {
        let count = means.len();
        Self {
            means,
            unlabelled_inputs: Ragged::empty(count),
            labelled_inputs: Ragged::empty(count),
            labels: Ragged::empty(count),
            tables: vec![Ragged::empty(count); tables],
        }
    }

    /// Adds a task.
    pub fn push(&mut self, task: &KeptTask) {
        self.means.push(task.mean.iter().copied());
        self.unlabelled_inputs.push(Sums::to_run(task.unlabelled_inputs.as_ref()));
        self.labelled_inputs.push(Sums::to_run(task.labelled_inputs.as_ref()));
        self.labels.push(task.labels.iter().flat_map(LabelSums::to_run));
        self.tables.resize_with(task.tables.len(), Ragged::default);
        for (table, sums) in self.tables.iter_mut().zip(&task.tables) {
            table.push(Sums::to_run(sums.as_ref()));
        }
    }

    /// The task at this `position`.
    pub fn get(&self, position: usize) -> KeptTask {
        KeptTask {
            mean: self.means.get(position).to_vec(),
            unlabelled_inputs: Sums::from_run(self.unlabelled_inputs.get(position)),
            labelled_inputs: Sums::from_run(self.labelled_inputs.get(position)),
            labels: LabelSums::from_run(self.labels.get(position)),
            tables: self.tables.iter().map(|table| Sums::from_run(table.get(position))).collect(),
        }
    }

    /// Adds the tasks of `more`.
    pub fn append(&mut self, more: &Self) {
        self.means.append(&more.means);
        self.unlabelled_inputs.append(&more.unlabelled_inputs);
        self.labelled_inputs.append(&more.labelled_inputs);
        self.labels.append(&more.labels);
        self.tables.resize_with(self.tables.len().max(more.tables.len()), Ragged::default);
        for (table, more) in self.tables.iter_mut().zip(&more.tables) {
            table.append(more);
        }
    }

    /// These tasks, in this order.
    pub fn take(&self, positions: &[usize]) -> Self {
        Self {
            means: self.means.take(positions),
            unlabelled_inputs: self.unlabelled_inputs.take(positions),
            labelled_inputs: self.labelled_inputs.take(positions),
            labels: self.labels.take(positions),
            tables: self.tables.iter().map(|table| table.take(positions)).collect(),
        }
    }

    /// Whether, as read from a file, it describes `count` tasks.
    pub fn is_valid(&self, count: usize, widths: &SumWidths) -> bool {
        let holds_sums =
            |runs: &Ragged<f32>, width: usize| runs.is_valid(count, |_, run| Sums::is_run(run, width));
        let is_sound = |run: &[f64]| LabelSums::from_run(run).is_none_or(|sums| sums.is_valid(widths.scores));
        self.means.is_valid(count, |_, run| run.len() == widths.representation)
            && holds_sums(&self.unlabelled_inputs, widths.comparison)
            && holds_sums(&self.labelled_inputs, widths.comparison)
            && self.labels.is_valid(count, |_, run| is_sound(run))
            && self.tables.len() == widths.tables.len()
            && self.tables.iter().zip(&widths.tables).all(|(table, &width)| holds_sums(table, width))
    }
}
