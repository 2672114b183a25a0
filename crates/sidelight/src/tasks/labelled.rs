//! A task's labelled rows.

use serde::{Deserialize, Serialize};

use super::Level;
use crate::Result;
use crate::data::Target;
use crate::linear::{Spectrum, argmax, column_means};
use crate::matrix::Matrix;
use crate::store::Tensor;

/// Rows with their targets.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Labelled {
    /// Not centred within the task.
    pub inputs: Matrix,
    /// One column of ±1 for two classes, a column for each of more classes, or the number.
    pub targets: Matrix,
    /// Each row's weight.
    pub weights: Tensor<f32>,
    /// The labels that the rows stand for.
    pub count: usize,
    /// Whether the rows are made up, and only their moments are real.
    pub stand_ins: bool,
    /// Where all rows of the task lie, labelled or not.
    pub level: Level,
}

/// The most rows that each of tasks with these `counts` may keep, if they keep at most `budget` in all.
/// It is never below 16.
pub fn fair_share(counts: impl Iterator<Item = usize>, mut budget: usize) -> usize {
    let mut counts: Vec<usize> = counts.collect();
    counts.sort_unstable();
    for (done, &count) in counts.iter().enumerate() {
        let share = budget / (counts.len() - done);
        if count > share || done + 1 == counts.len() {
            return share.max(16);
        }
        budget -= count;
    }
    budget.max(16)
}

/// How many of the first `costs` come to at most `budget`.
pub fn count_within(costs: impl Iterator<Item = usize>, budget: usize) -> usize {
    let mut total = 0;
    let fits = |cost: &usize| {
        total += cost;
        total <= budget
    };
    costs.take_while(fits).count()
}

/// The first of `tasks` that have at most `budget` rows in all, when each gives at most `most`.
pub fn leading_within(tasks: &[Labelled], most: usize, budget: usize) -> &[Labelled] {
    &tasks[..count_within(tasks.iter().map(|task| task.inputs.rows().min(most)), budget)]
}

impl Labelled {
    /// The scores that a model gives for a row, where its predictions have `outputs` columns.
    pub fn scores_for(outputs: usize) -> usize {
        if outputs == 2 { 1 } else { outputs }
    }

    /// `inputs` with a label for each, of weight 1. The level is left for the task to give.
    pub fn new(inputs: Matrix, target: &Target) -> Self {
        let (mut targets, count, level) = (target.dense(&target.labelled()), inputs.rows(), Level::default());
        if targets.columns() == 2 {
            targets = Matrix::from_fn(count, 1, |row, _| targets[(row, 1)] - targets[(row, 0)]);
        }
        Self { inputs, targets, weights: Tensor(vec![1.0; count]), count, stand_ins: false, level }
    }

    /// The class that a row of targets or scores favours.
    pub fn class_of(scores: &[f32]) -> usize {
        if let [score] = scores { usize::from(*score > 0.0) } else { argmax(scores) }
    }

    /// Scores with a column for each class: a single score is the second class's, against 0.
    pub fn logits(scores: &Matrix) -> Matrix {
        if scores.columns() == 1 { Matrix::zeros(scores.rows(), 1).beside(scores) } else { scores.clone() }
    }

    /// Gives each row the weight of its class, unless there are no `weights`.
    pub fn weigh_classes(&mut self, weights: &[f32]) {
        if !weights.is_empty() {
            self.weights = self.targets.iter_rows().map(|row| weights[Self::class_of(row)]).collect();
        }
    }

    /// The sum of the weights.
    pub fn weight(&self) -> f64 {
        self.weights.iter().map(|&weight| f64::from(weight)).sum()
    }

    /// These rows.
    pub fn take_rows(&self, rows: &[usize]) -> Self {
        Self {
            inputs: self.inputs.take_rows(rows),
            targets: self.targets.take_rows(rows),
            weights: rows.iter().map(|&row| self.weights[row]).collect(),
            count: rows.len(),
            stand_ins: self.stand_ins,
            level: self.level.clone(),
        }
    }

    /// At most `count` rows; all of them if they are stand-ins.
    pub fn head(&self, count: usize) -> Self {
        if self.stand_ins || count >= self.inputs.rows() {
            return self.clone();
        }
        self.take_rows(&(0..count).collect::<Vec<_>>())
    }

    /// Adds the rows of `more`.
    pub fn append(&mut self, more: &Self) {
        self.inputs.append_rows(&more.inputs);
        self.targets.append_rows(&more.targets);
        self.weights.extend_from_slice(&more.weights);
        self.count += more.count;
        self.stand_ins |= more.stand_ins;
    }

    /// Made-up rows with the same weight, means and covariances, from which ridge learns the same:
    /// one on each side of the mean along every principal axis of inputs and targets together.
    pub fn to_stand_ins(&self) -> Result<Self> {
        let (joint, weight) = (self.inputs.beside(&self.targets), self.weight());
        let Spectrum { axes, scatter, .. } = Spectrum::new(&joint, Some(&self.weights))?;
        let (mean, rank) = (column_means(&joint, Some(&self.weights)), scatter.len());
        let count = (2 * rank).max(1);
        let points = Matrix::from_fn(count, joint.columns(), |point, column| {
            let (axis, sign) = (point / 2, if point % 2 == 0 { 1.0 } else { -1.0 });
            let step =
                |scatter: &f64| (scatter * rank as f64 / weight).sqrt() * f64::from(axes[(column, axis)]);
            (mean[column] + sign * scatter.get(axis).map_or(0.0, step)) as f32
        });
        let width = self.inputs.columns();
        Ok(Self {
            inputs: points.view().column_range(0..width).to_matrix(),
            targets: points.view().column_range(width..joint.columns()).to_matrix(),
            weights: Tensor(vec![(weight / count as f64) as f32; count]),
            count: self.count,
            stand_ins: true,
            level: self.level.clone(),
        })
    }

    /// Whether rows read from a file have these widths.
    pub fn is_sound(&self, inputs: usize, scores: usize) -> bool {
        let rows = self.inputs.rows();
        rows > 0
            && [self.targets.rows(), self.weights.len()] == [rows; 2]
            && [self.inputs.columns(), self.level.mean.len(), self.targets.columns()]
                == [inputs, inputs, scores]
            && self.weights.iter().all(|&weight| weight > 0.0)
            && [self.count, self.level.rows].iter().all(|count| (1..1 << 48).contains(count))
    }
}
