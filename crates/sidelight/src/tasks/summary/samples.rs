//! Samples of tasks' rows that merge across shards.
//!
//! Each row has a key that depends on the seed and its number in the whole table. A sample is the rows
//! with the least keys, so it is the same however the table was cut.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::data::row_key;
use crate::matrix::Matrix;
use crate::random::Random;
use crate::store::Ragged;
use crate::tensor::Tensor;

/// A task's place in a random order of all tasks.
pub fn task_key(seed: u64, id: &str) -> u64 {
    Random::new(seed).stream(id).next_u64()
}

/// Some rows of a task.
#[derive(Debug, Clone, Default)]
pub(super) struct Reservoir {
    /// The rows offered.
    pub seen: usize,
    /// The rows that it keeps.
    pub most: usize,
    pub numbers: Tensor<u64>,
    pub inputs: Tensor<f32>,
    /// Each row's class or number, if they are labelled.
    pub labels: Tensor<f32>,
    /// Each labelled row's weight and time, if the table has either.
    pub details: Tensor<f64>,
    /// What the sparse view adds to each labelled row's scores, if the model reads one.
    pub sparse_scores: Tensor<f32>,
}

impl Reservoir {
    pub fn matrix(&mut self, width: usize) -> Matrix {
        Matrix::new(self.numbers.len(), width, std::mem::take(&mut self.inputs.0))
    }

    fn merge(&mut self, more: Self, seed: u64) {
        self.seen += more.seen;
        self.numbers.extend(more.numbers.0);
        self.inputs.extend(more.inputs.0);
        self.labels.extend(more.labels.0);
        self.details.extend(more.details.0);
        self.sparse_scores.extend(more.sparse_scores.0);
        if self.numbers.len() > self.most {
            let mut kept: Vec<usize> = (0..self.numbers.len()).collect();
            kept.select_nth_unstable_by_key(self.most, |&row| row_key(seed, self.numbers[row]));
            kept.truncate(self.most);
            let rows = self.numbers.len();
            self.numbers = take_runs(&self.numbers, rows, &kept);
            self.inputs = take_runs(&self.inputs, rows, &kept);
            self.labels = take_runs(&self.labels, rows, &kept);
            self.details = take_runs(&self.details, rows, &kept);
            self.sparse_scores = take_runs(&self.sparse_scores, rows, &kept);
        }
    }
}

/// The `kept` ones of so many `rows`, each of which has as many of the `values`. There may be none.
pub(super) fn take_runs<T: Copy>(values: &[T], rows: usize, kept: &[usize]) -> Tensor<T> {
    let width = values.len() / rows.max(1);
    kept.iter().flat_map(|&row| &values[row * width..][..width]).copied().collect()
}

/// What one shard holds of one task.
#[derive(Debug, Clone)]
pub struct Piece {
    pub(super) seed: u64,
    /// Of each column, over all rows.
    pub(super) sums: Tensor<f64>,
    /// The rows without a label, and those with one.
    pub(super) kinds: [Reservoir; 2],
}

impl Piece {
    /// The rows behind it.
    pub fn rows(&self) -> usize {
        self.kinds[0].seen + self.kinds[1].seen
    }

    fn merge(&mut self, more: Self) {
        self.sums.iter_mut().zip(more.sums.iter()).for_each(|(sum, more)| *sum += more);

        for (kind, more) in self.kinds.iter_mut().zip(more.kinds) {
            kind.merge(more, self.seed);
        }
    }
}

/// Pieces of tasks, by id.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(into = "Packed", from = "Packed")]
pub struct Samples(pub BTreeMap<String, Piece>);

/// [`Samples`] as they travel between processes: in a few tensors, however many tasks there are.
#[derive(Default, Serialize, Deserialize)]
struct Packed {
    ids: Vec<String>,
    seed: u64,
    sums: Ragged<f64>,
    /// Two runs for each task. The first two numbers are the rows seen and the most kept.
    numbers: Ragged<u64>,
    inputs: Ragged<f32>,
    labels: Ragged<f32>,
    details: Ragged<f64>,
    sparse_scores: Ragged<f32>,
}

impl From<Samples> for Packed {
    fn from(samples: Samples) -> Self {
        let mut packed = Self::default();
        for (id, Piece { seed, sums, kinds }) in samples.0 {
            packed.ids.push(id);
            packed.seed = seed;
            packed.sums.push(sums.0);

            for Reservoir { seen, most, numbers, inputs, labels, details, sparse_scores } in kinds {
                packed.numbers.push([seen as u64, most as u64].into_iter().chain(numbers.0));
                packed.inputs.push(inputs.0);
                packed.labels.push(labels.0);
                packed.details.push(details.0);
                packed.sparse_scores.push(sparse_scores.0);
            }
        }
        packed
    }
}

impl From<Packed> for Samples {
    fn from(Packed { ids, seed, sums, numbers, inputs, labels, details, sparse_scores }: Packed) -> Self {
        let kind = |run: usize| Reservoir {
            seen: numbers.get(run)[0] as usize,
            most: numbers.get(run)[1] as usize,
            numbers: Tensor(numbers.get(run)[2..].to_vec()),
            inputs: Tensor(inputs.get(run).to_vec()),
            labels: Tensor(labels.get(run).to_vec()),
            details: Tensor(details.get(run).to_vec()),
            sparse_scores: Tensor(sparse_scores.get(run).to_vec()),
        };
        let piece = |task: usize| Piece {
            seed,
            sums: Tensor(sums.get(task).to_vec()),
            kinds: [2 * task, 2 * task + 1].map(kind),
        };
        Self(ids.into_iter().enumerate().map(|(task, id)| (id, piece(task))).collect())
    }
}

impl Samples {
    /// Adds the pieces of another shard.
    pub fn merge(&mut self, other: Self) {
        for (id, piece) in other.0 {
            match self.0.get_mut(&id) {
                Some(known) => known.merge(piece),
                None => _ = self.0.insert(id, piece),
            }
        }
    }

    /// Deals the tasks into `count` buckets. A task goes to the same one from every shard.
    pub fn split(self, count: usize) -> Vec<Self> {
        let mut buckets = vec![Self::default(); count.max(1)];
        for (id, piece) in self.0 {
            buckets[(task_key(0, &id) % count.max(1) as u64) as usize].0.insert(id, piece);
        }
        buckets
    }

    /// About how many four-byte numbers it holds.
    pub fn values(&self) -> usize {
        let of_kind = |kind: &Reservoir| kind.inputs.len() + 3 * kind.numbers.len();
        self.0
            .values()
            .map(|piece| 80 + 2 * piece.sums.len() + piece.kinds.iter().map(of_kind).sum::<usize>())
            .sum()
    }

    /// Whether it holds no task.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
