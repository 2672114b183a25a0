//! A task's labelled rows.

use serde::{Deserialize, Serialize};

use super::{History, Level, Reader, faded};
use crate::data::Target;
use crate::likelihood::compact;
use crate::matrix::Matrix;
use crate::tensor::Tensor;

/// What a table says of each row's label, beside its value.
#[derive(Debug, Clone, Copy, Default)]
pub struct LabelDetails<'a> {
    pub weight: Option<&'a [f64]>,
    pub time: Option<&'a [f64]>,
}

impl LabelDetails<'_> {
    /// A row's weight and its time; nothing if no row has either.
    pub fn of(self, row: usize) -> impl Iterator<Item = f64> {
        let weight = self.weight.map_or(1.0, |all| all[row]);
        let time = self.time.map(|all| all[row]).filter(|time| time.is_finite()).unwrap_or(0.0);
        let has_either = self.weight.is_some() || self.time.is_some();
        has_either.then_some([weight, time]).into_iter().flatten()
    }
}

/// Rows with their targets.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Labelled {
    /// Not centred within the task.
    pub inputs: Matrix,
    /// In the [`compact`] coding.
    pub targets: Matrix,
    /// Each row's own weight times that of its class.
    pub weights: Tensor<f32>,
    pub history: History,
    /// The labels that the rows stand for.
    pub count: usize,
    /// Each row's position in the table, if all are rows of the one that is being fitted.
    #[serde(skip)]
    pub positions: Vec<usize>,
    /// What the sparse view adds to each row's scores. It is empty unless the rows were read for a model that has one.
    #[serde(skip)]
    pub sparse_scores: Matrix,
    /// Where all rows of the task lie, labelled or not.
    pub level: Level,
}

impl Labelled {
    /// `inputs` with a class or a number for each, and the weight of its class. The level is left for the task to give.
    pub fn new(inputs: Matrix, labels: &[f32], reader: &Reader) -> Self {
        Self {
            inputs,
            targets: compact::targets(reader.likelihood(), labels),
            weights: labels.iter().map(|&label| reader.class_weight(label)).collect(),
            count: labels.len(),
            ..Self::default()
        }
    }

    /// With each row's own weight, unless there are none.
    pub fn weighted(mut self, own: impl IntoIterator<Item = f32>) -> Self {
        self.weights.iter_mut().zip(own).for_each(|(weight, own)| *weight *= own);
        self
    }

    /// Each row's own weight; none if they are all 1.
    pub fn own_weights(&self, reader: &Reader) -> Vec<f32> {
        let pairs = self.weights.iter().zip(self.labels(reader));
        let own: Vec<f32> = pairs.map(|(weight, label)| weight / reader.class_weight(label)).collect();
        if own.iter().all(|&weight| weight == 1.0) { Vec::new() } else { own }
    }

    /// These `tasks`, with the weights of all their labels [`faded`] together.
    pub fn faded(mut tasks: Vec<Self>, half_life: Option<f64>) -> Vec<Self> {
        let weights: Vec<f32> = tasks.iter().flat_map(|task| task.weights.iter().copied()).collect();
        let times: Vec<f64> = tasks.iter().flat_map(|task| task.history.times()).collect();
        let all_weights = tasks.iter_mut().flat_map(|task| task.weights.iter_mut());
        for (weight, left) in all_weights.zip(faded(&weights, &times, half_life)) {
            *weight = left;
        }
        tasks
    }

    /// Each row's class or number.
    pub fn labels(&self, reader: &Reader) -> impl Iterator<Item = f32> {
        let target = self.target(reader);
        (0..target.rows()).map(move |row| target.label(row))
    }

    /// The labels, as learners and scores take them.
    pub fn target(&self, reader: &Reader) -> Target {
        compact::labels(reader.likelihood(), &self.targets)
    }

    /// The sum of the weights.
    pub fn weight(&self) -> f64 {
        self.weights.iter().map(|&weight| f64::from(weight)).sum()
    }

    /// These rows.
    pub fn take_rows(&self, rows: &[usize]) -> Self {
        let with_sparse_scores = if self.sparse_scores.rows() > 0 { rows } else { &[] };

        Self {
            inputs: self.inputs.take_rows(rows),
            targets: self.targets.take_rows(rows),
            weights: rows.iter().map(|&row| self.weights[row]).collect(),
            history: self.history.take_rows(rows),
            count: (self.count * rows.len()).div_ceil(self.inputs.rows().max(1)),
            positions: rows.iter().filter_map(|&row| self.positions.get(row).copied()).collect(),
            sparse_scores: self.sparse_scores.take_rows(with_sparse_scores),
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
        self.history.append(&more.history);
        self.count += more.count;
        self.positions.extend(&more.positions);
        if self.positions.len() < self.inputs.rows() {
            self.positions.clear();
        }
    }
}
