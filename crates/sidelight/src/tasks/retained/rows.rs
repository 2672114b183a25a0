//! Each task's mean, row ids and sampled rows, in a few tensors however many tasks there are.

use serde::{Deserialize, Serialize};

use super::deviations::without_exposed_rows;
use crate::data::limits;
use crate::store::Ragged;
use crate::tasks::{Centring, NamedRow, Reader, Summary, Task};

/// Values of unlabelled rows that are kept, over all tasks that are not sources.
const MAX_UNLABELLED_VALUES: usize = 1 << 24;
/// A smaller sample says less about a task than its summary's moments do.
const MIN_SAMPLE: usize = 64;

/// A run for each task, in every field. A model that may not retain rows holds them here only until it is finished.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RetainedRows {
    /// The mean of the task's rows.
    pub means: Ragged<f32>,
    /// Its labelled rows that came with an id.
    pub named: Ragged<u64>,
    /// The moments of its [`Summary`], if there was no room for its unlabelled rows.
    pub summaries: Ragged<f32>,
    pub unlabelled: Ragged<f32>,
    pub labelled: Ragged<f32>,
    /// The class or the number of each labelled row.
    pub labels: Ragged<f32>,
    /// The weight of each, unless they are all 1.
    pub weights: Ragged<f32>,
    /// The run of their history. Where no rows are kept, it has one entry for them all.
    pub history: Ragged<f64>,
}

/// What is kept of one task.
#[derive(Clone, Copy)]
pub struct Keep<'a> {
    /// The most unlabelled rows.
    pub unlabelled: usize,
    /// What rounds its mean, if no row may be told from what is kept.
    pub hidden_by: Option<&'a Centring>,
}

impl RetainedRows {
    /// The unlabelled rows that each of this many tasks may keep.
    pub fn allowance(tasks: usize, width: usize) -> usize {
        MAX_UNLABELLED_VALUES / tasks.max(1) / width
    }

    /// Adds a task, which has this `summary`. Its history must follow.
    pub fn push(&mut self, task: &Task, summary: &Summary, reader: &Reader, keep: Keep<'_>) {
        match keep.hidden_by {
            Some(centring) => self.means.push(centring.rounded(task.level.rows, &task.level.mean)),
            None => self.means.push(task.level.mean.iter().copied()),
        }
        self.named.push(NamedRow::to_run(&task.named));
        // The moments of a few rows would not hide them, and take more room.
        let (held, allowed) = (task.unlabelled.rows(), keep.unlabelled.max(limits::GROUP_ROWS - 1));
        let keeps_rows = task.remembered.is_none() && allowed >= held.min(MIN_SAMPLE);
        let count = if keeps_rows { allowed.min(held) } else { 0 };
        self.unlabelled.push(task.unlabelled.values()[..count * reader.width()].iter().copied());
        self.summaries.push(match (summary, keep.hidden_by) {
            _ if keeps_rows => Vec::new(),
            (Summary::Rows(rows), Some(_)) => match without_exposed_rows(rows) {
                Some(rows) => Summary::Rows(rows).to_moments().to_run(),
                None => summary.to_moments().to_run(),
            },
            _ => summary.to_moments().to_run(),
        });
        self.labelled.push(task.labelled.iter().flat_map(|own| own.inputs.values()).copied());
        self.labels.push(task.labelled.iter().flat_map(|own| own.labels(reader)));
        self.weights.push(task.labelled.iter().flat_map(|own| own.own_weights(reader)));
    }

    /// Forgets the rows of every task.
    pub fn clear_rows(&mut self) {
        let empty = Ragged::empty(self.means.len());
        [self.unlabelled, self.labelled, self.labels, self.weights] = std::array::from_fn(|_| empty.clone());
        let named = std::mem::take(&mut self.named);
        for task in 0..named.len() {
            let mut rows = NamedRow::from_run(named.get(task));
            rows.iter_mut().for_each(|row| row.kept = 0);
            self.named.push(NamedRow::to_run(&rows));
        }
    }

    /// The rows that it holds, each of this `width`.
    pub fn count(&self, width: usize) -> usize {
        (self.unlabelled.size() + self.labelled.size()) / width
    }

    /// Adds the tasks of `more`.
    pub fn append(&mut self, more: &Self) {
        self.means.append(&more.means);
        self.named.append(&more.named);
        self.summaries.append(&more.summaries);
        self.unlabelled.append(&more.unlabelled);
        self.labelled.append(&more.labelled);
        self.labels.append(&more.labels);
        self.weights.append(&more.weights);
        self.history.append(&more.history);
    }

    /// These tasks, in this order.
    pub fn take(&self, positions: &[usize]) -> Self {
        Self {
            means: self.means.take(positions),
            named: self.named.take(positions),
            summaries: self.summaries.take(positions),
            unlabelled: self.unlabelled.take(positions),
            labelled: self.labelled.take(positions),
            labels: self.labels.take(positions),
            weights: self.weights.take(positions),
            history: self.history.take(positions),
        }
    }

    /// Whether, as read from a file, it describes `count` tasks, compared on `summary_width` columns.
    pub fn is_valid(&self, count: usize, reader: &Reader, summary_width: usize) -> bool {
        let width = reader.width();
        let is_label =
            |label: &f32| reader.classes().is_none_or(|classes| (0.0..classes as f32).contains(label));
        self.means.is_valid(count, |_, run| run.len() == width)
            && self.named.is_valid(count, |_, run| run.len() % NamedRow::NUMBERS == 0)
            && self.summaries.is_valid(count, |_, run| run.is_empty() || Summary::is_run(run, summary_width))
            && self.unlabelled.is_valid(count, |_, run| run.len() % width == 0)
            && self.labels.is_valid(count, |_, run| run.iter().all(is_label))
            && self.labelled.is_valid(count, |task, run| run.len() == self.labels.get(task).len() * width)
            && self.weights.is_valid(count, |task, run| {
                [0, self.labels.get(task).len()].contains(&run.len())
                    && run.iter().all(|&weight| weight > 0.0)
            })
            && self.history.is_valid(count, |task, run| {
                [0, self.labels.get(task).len().max(1) * (2 + reader.scores())].contains(&run.len())
            })
    }
}
