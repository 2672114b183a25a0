//! A task's labelled rows.

use serde::{Deserialize, Serialize};

use super::{Level, Reader};
use crate::data::Target;
use crate::linear::{Affine, argmax};
use crate::matrix::Matrix;
use crate::tensor::Tensor;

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
    /// Each row's position in the table, if all are rows of the one that is being fitted.
    #[serde(skip)]
    pub positions: Vec<usize>,
    /// Where all rows of the task lie, labelled or not.
    pub level: Level,
}

impl Labelled {
    /// `inputs` with a class or a number for each, and the weight of its class. The level is left for the task to give.
    pub fn new(inputs: Matrix, labels: &[f32], reader: &Reader) -> Self {
        let targets = Matrix::from_fn(labels.len(), reader.scores(), |row, score| match reader.classes() {
            None => labels[row],
            Some(2) => 2.0 * labels[row] - 1.0,
            Some(_) => f32::from(labels[row] as usize == score),
        });
        let weight = |&label: &f32| reader.class_weights.get(label as usize).copied().unwrap_or(1.0);
        Self {
            inputs,
            targets,
            weights: labels.iter().map(weight).collect(),
            count: labels.len(),
            ..Self::default()
        }
    }

    /// Each row's class or number.
    pub fn labels(&self, reader: &Reader) -> impl Iterator<Item = f32> {
        let classifies = reader.classifies();
        self.targets.iter_rows().map(move |row| if classifies { Self::class_of(row) as f32 } else { row[0] })
    }

    /// The labels, as learners and scores take them.
    pub fn target(&self, reader: &Reader) -> Target {
        match reader.classes() {
            Some(count) => {
                Target::Classes { codes: self.labels(reader).map(|class| class as u32).collect(), count }
            }
            None => Target::Numbers(self.targets.values().to_vec()),
        }
    }

    /// The class that a row of targets or scores favours.
    pub fn class_of(scores: &[f32]) -> usize {
        if let [score] = scores { usize::from(*score > 0.0) } else { argmax(scores) }
    }

    /// Targets of classes, with a column for each.
    pub fn one_hot(targets: &Matrix) -> Matrix {
        let class = |row, class| f32::from(Self::class_of(targets.row(row)) == class);
        Matrix::from_fn(targets.rows(), targets.columns().max(2), class)
    }

    /// Scores with a column for each class: a single score is the second class's, against 0.
    pub fn logits(scores: &Matrix) -> Matrix {
        if scores.columns() == 1 { Matrix::zeros(scores.rows(), 1).beside(scores) } else { scores.clone() }
    }

    /// A head with an output for each class, as one that gives scores: two outputs become the second less the first.
    pub fn to_scores(head: &Affine) -> Affine {
        let difference = Affine::new(Matrix::new(2, 1, vec![-1.0, 1.0]), vec![0.0]);
        if head.outputs() == 2 { head.then(&difference) } else { head.clone() }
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
            count: (self.count * rows.len()).div_ceil(self.inputs.rows().max(1)),
            positions: rows.iter().filter_map(|&row| self.positions.get(row).copied()).collect(),
            level: self.level.clone(),
        }
    }

    /// At most `count` rows.
    pub fn head(&self, count: usize) -> Self {
        if count >= self.inputs.rows() {
            self.clone()
        } else {
            self.take_rows(&(0..count).collect::<Vec<_>>())
        }
    }

    /// Adds the rows of `more`.
    pub fn append(&mut self, more: &Self) {
        self.inputs.append_rows(&more.inputs);
        self.targets.append_rows(&more.targets);
        self.weights.extend_from_slice(&more.weights);
        self.count += more.count;
        self.positions.extend(&more.positions);
        if self.positions.len() < self.inputs.rows() {
            self.positions.clear();
        }
    }
}
