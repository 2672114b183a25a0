//! One task, as everything else here sees it.

use super::{Labelled, Level, Reader};
use crate::Result;
use crate::linear::dot;
use crate::matrix::Matrix;
use crate::random::Random;

/// A task's rows, and how many of them have a label.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub struct Counts {
    pub rows: usize,
    pub labels: usize,
}

/// A task's size and level, and samples of its rows in random order.
#[derive(Debug, Clone, Default)]
pub struct Task {
    /// Its id.
    pub id: String,
    /// Where all its rows lie.
    pub level: Level,
    /// How many of them have a label.
    pub labels: usize,
    /// Rows without a label.
    pub unlabelled: Matrix,
    /// Rows with one.
    pub labelled: Option<Labelled>,
    /// If it has labels, both kinds of row in their true proportion. [`with_mixed_rows`](Self::with_mixed_rows) sets it.
    pub mixed: Option<Matrix>,
}

/// A random order of `rows` that does not depend on the order they came in. `ties` tells equal rows apart.
pub fn scrambled(rows: &Matrix, ties: &[f32], seed: u64) -> Vec<usize> {
    let mut random = Random::new(seed);
    let direction: Vec<f32> = (0..rows.columns()).map(|_| random.normal() as f32).collect();
    let mut along: Vec<(f32, usize)> = rows.iter_rows().map(|row| dot(row, &direction)).zip(0..).collect();
    along.sort_unstable_by(|a, b| {
        let whole = |row: usize| (rows.row(row), ties.get(row));
        a.0.total_cmp(&b.0).then_with(|| whole(a.1).partial_cmp(&whole(b.1)).unwrap_or(a.1.cmp(&b.1)))
    });
    random.shuffle(&mut along);
    along.into_iter().map(|(_, row)| row).collect()
}

impl Task {
    /// This task, ready for use once its rows have changed.
    pub fn with_mixed_rows(mut self, reader: &Reader) -> Self {
        self.mixed = None;
        let Some(labelled) = &mut self.labelled else { return self };
        labelled.level = self.level.clone();

        // Both kinds of row give the same share of their true number: the largest that both samples and the limit allow.
        let labels = self.labels as f64;
        let others = (self.level.rows - self.labels) as f64;
        let sampled_share =
            |sample: &Matrix, all: f64| if all == 0.0 { 1.0 } else { sample.rows() as f64 / all };
        let mut share =
            sampled_share(&labelled.inputs, labels).min(reader.max_rows as f64 / self.level.rows as f64);
        if self.unlabelled.rows() > 0 {
            share = share.min(sampled_share(&self.unlabelled, others));
        }
        let mut rows = labelled.inputs.head((share * labels).round().max(1.0) as usize);
        rows.append_rows(&self.unlabelled.head((share * others).round() as usize));
        self.mixed = Some(rows.take_rows(&scrambled(&rows, &[], reader.seed)));
        self
    }

    /// This task, whose rows are a sample of one with these `counts`. Its mean becomes that of both kinds of row in their
    /// true proportion.
    pub fn standing_for(mut self, counts: Counts, reader: &Reader) -> Self {
        if self.level.rows >= counts.rows {
            return self;
        }
        self.level.rows = counts.rows;
        if self.labels > 0 {
            self.labels = counts.labels;
        }
        self = self.with_mixed_rows(reader);
        self.level.mean = Level::of(self.rows()).mean;
        self.with_mixed_rows(reader)
    }

    pub fn counts(&self) -> Counts {
        Counts { rows: self.level.rows, labels: self.labels }
    }

    /// A sample of all its rows.
    pub fn rows(&self) -> &Matrix {
        self.mixed.as_ref().unwrap_or(&self.unlabelled)
    }

    /// This task, had none of its rows a label.
    pub fn without_labels(&self) -> Self {
        Self { labels: 0, unlabelled: self.rows().clone(), labelled: None, mixed: None, ..self.clone() }
    }

    /// This task with each of its samples mapped by `encode`. Its level becomes that of its sample.
    pub fn encoded(&self, encode: impl Fn(&Matrix) -> Result<Matrix>) -> Result<Self> {
        let unlabelled = encode(&self.unlabelled)?;
        let mixed = self.mixed.as_ref().map(&encode).transpose()?;
        let level = Level { rows: self.level.rows, ..Level::of(mixed.as_ref().unwrap_or(&unlabelled)) };
        let labelled = |own: &Labelled| {
            encode(&own.inputs).map(|inputs| Labelled { inputs, level: level.clone(), ..own.clone() })
        };
        let labelled = self.labelled.as_ref().map(labelled).transpose()?;
        let id = self.id.clone();
        let labels = self.labels;
        Ok(Self { id, level, labels, unlabelled, labelled, mixed })
    }
}
