//! The raw rows of the sampled tasks: of each, the labelled and the unlabelled rows with the least keys.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::samples::take_runs;
use super::{Counts, LabelDetails, Reader, Task};
use crate::data::{Categories, RawRows, Table, row_key, text_key, value_key};
use crate::tasks::ForUpdates;
use crate::tensor::Tensor;
use crate::{Error, Result, Run};

/// What the second pass finds. It is the same however the table was cut.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SampledRows {
    pub(crate) rows: RawRows,
    /// Each row's position in the whole table, ascending.
    positions: Tensor<u64>,
    /// Each row's weight and time, if the table has either.
    details: Tensor<f64>,
    limits: SampleLimits,
    /// What the same pass collects of every task.
    pub for_updates: ForUpdates,
}

/// Which rows of each task are sampled.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct SampleLimits {
    pub seed: u64,
    /// The most rows without a label.
    pub unlabelled: usize,
    /// The most rows with one.
    pub labelled: usize,
    /// Whether rows without a label are drawn by episode, each from its start, so that they keep their successors.
    /// Without a sequence, each task is one episode.
    pub keeps_episodes: bool,
}

/// One row that may be sampled. Rows sort by their task, then their kind, then their key.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Offer {
    task: u32,
    is_labelled: bool,
    key: u64,
    row: usize,
}

impl SampleLimits {
    /// The offer of a `row`, which has this `position` in the whole table.
    fn offer(self, row: usize, position: u64, ids: RowIds<'_>, is_labelled: bool) -> Offer {
        let key = if self.keeps_episodes && !is_labelled {
            self.episode_key(row, ids)
        } else {
            row_key(self.seed, position)
        };
        Offer { task: ids.task.codes()[row], is_labelled, key, row }
    }

    fn episode_key(self, row: usize, ids: RowIds<'_>) -> u64 {
        let episode = ids.sequence.and_then(|sequence| sequence.get(row));
        row_key(self.seed, text_key(&value_key(episode.unwrap_or_default())))
    }

    /// The rows that are within the limits, ascending.
    fn keep(self, mut offers: Vec<Offer>) -> Vec<usize> {
        offers.sort_unstable();
        let kinds = offers.chunk_by(|a, b| (a.task, a.is_labelled) == (b.task, b.is_labelled));
        let kept = kinds.flat_map(|kind| {
            kind.iter().take(if kind[0].is_labelled { self.labelled } else { self.unlabelled })
        });
        let mut rows: Vec<usize> = kept.map(|offer| offer.row).collect();
        rows.sort_unstable();
        rows
    }

    /// The rows of one shard, which follows `first_row` other rows, that are sampled of the `wanted` tasks.
    pub fn choose(
        self,
        ids: RowIds<'_>,
        is_labelled: impl Fn(usize) -> bool,
        wanted: impl Fn(&str) -> bool,
        first_row: usize,
    ) -> Vec<usize> {
        let wanted: Vec<bool> = ids.task.levels().iter().map(|id| wanted(id)).collect();
        let rows = (0..ids.task.len()).filter(|&row| wanted[ids.task.codes()[row] as usize]);
        self.keep(rows.map(|row| self.offer(row, (first_row + row) as u64, ids, is_labelled(row))).collect())
    }
}

/// Each row's task and episode.
#[derive(Clone, Copy)]
pub struct RowIds<'a> {
    pub task: &'a Categories,
    pub sequence: Option<&'a Categories>,
}

impl SampledRows {
    /// The `rows` that `limits` chose, which were at these positions `in_shard`. The shard follows `first_row` other rows.
    pub(crate) fn new(
        rows: RawRows,
        in_shard: &[usize],
        details: LabelDetails<'_>,
        limits: SampleLimits,
        first_row: usize,
    ) -> Self {
        Self {
            rows,
            positions: in_shard.iter().map(|row| (first_row + row) as u64).collect(),
            details: in_shard.iter().flat_map(|&row| details.of(row)).collect(),
            limits,
            for_updates: ForUpdates::default(),
        }
    }

    /// Whether it has side data or episodes for patterns to learn from.
    pub(crate) fn has_patterns(&self) -> bool {
        self.rows.side.is_some() || self.limits.keeps_episodes
    }

    /// The number of rows.
    pub(crate) fn len(&self) -> usize {
        self.positions.len()
    }

    /// A row's position in the whole table.
    pub(crate) fn position(&self, row: usize) -> usize {
        self.positions[row] as usize
    }

    /// The row that has this `position` in the whole table. It must be among them.
    pub(crate) fn row_at(&self, position: usize) -> usize {
        self.positions.partition_point(|&own| own < position as u64)
    }

    /// The inputs of the rows at these `positions` in the whole table.
    pub(crate) fn inputs_at(&self, positions: &[usize]) -> Table<'static> {
        self.rows
            .inputs
            .take_rows(&positions.iter().map(|&position| self.row_at(position)).collect::<Vec<_>>())
    }

    /// A row's weight, if the table has weights or times.
    pub(crate) fn weight(&self, row: usize) -> Option<f64> {
        self.details.get(2 * row).copied()
    }

    /// A row's time, or 0 if it has none.
    pub(crate) fn time(&self, row: usize) -> f64 {
        self.details.get(2 * row + 1).copied().unwrap_or(0.0)
    }

    /// A row's place in a random order, in which any sampled episodes stay together.
    pub(crate) fn key(&self, row: usize) -> u64 {
        let offer = self.limits.offer(row, self.positions[row], self.ids(), false);
        if self.limits.keeps_episodes { row_key(offer.key, offer.task.into()) } else { offer.key }
    }

    /// Each row's episode within its task, if episodes were kept. A labelled row whose neighbours were not sampled is in none.
    pub(crate) fn episodes(&self) -> Option<Categories> {
        if !self.limits.keeps_episodes {
            return None;
        }
        let RawRows { task, sequence, .. } = &self.rows;
        let place = |row: usize| (self.limits.episode_key(row, self.ids()), row);
        let mut unlabelled_rows = vec![0; task.levels().len()];
        let mut last_places = vec![(0, 0); task.levels().len()];
        for row in (0..self.len()).filter(|&row| !self.rows.is_labelled(row)) {
            let task = task.codes()[row] as usize;
            unlabelled_rows[task] += 1;
            last_places[task] = last_places[task].max(place(row));
        }
        let is_stranded = |row: usize| {
            let task = task.codes()[row] as usize;
            unlabelled_rows[task] >= self.limits.unlabelled && place(row) > last_places[task]
        };
        Some(sequence.as_ref().unwrap_or(task).inside(task).hiding(is_stranded))
    }

    fn ids(&self) -> RowIds<'_> {
        RowIds { task: &self.rows.task, sequence: self.rows.sequence.as_ref() }
    }

    fn offers(&self) -> Vec<Offer> {
        let offer =
            |row: usize| self.limits.offer(row, self.positions[row], self.ids(), self.rows.is_labelled(row));
        (0..self.len()).map(offer).collect()
    }

    /// Adds the rows of a later shard.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let earlier = self.positions.len();
        self.for_updates.merge(&other.for_updates)?;
        self.rows.append(&other.rows)?;
        self.positions.extend_from_slice(&other.positions);
        self.details.extend_from_slice(&other.details);
        // Rows are dropped only each time that their number doubles, so that many shards cost no more than few.
        if self.positions.len().checked_ilog2() != earlier.checked_ilog2() {
            self.drop_surplus();
        }
        Ok(())
    }

    fn drop_surplus(&mut self) {
        let kept = self.limits.keep(self.offers());
        if kept.len() < self.positions.len() {
            self.details = take_runs(&self.details, self.len(), &kept);
            self.positions = take_runs(&self.positions, self.len(), &kept);
            self.rows = self.rows.take_rows(&kept);
        }
    }

    /// For each task, the positions of at most `count` random rows, ascending. The rows must have no labels.
    pub fn positions_by_task(&self, count: usize) -> HashMap<String, Vec<usize>> {
        let mut found = HashMap::<String, Vec<usize>>::new();
        for row in (SampleLimits { unlabelled: count, ..self.limits }).keep(self.offers()) {
            found
                .entry(self.rows.task.get(row).unwrap_or_default().to_owned())
                .or_default()
                .push(self.positions[row] as usize);
        }
        found.values_mut().for_each(|positions| positions.sort_unstable());
        found
    }

    /// The `wanted` tasks, each of which has these counts in the whole table, as `reader` reads them.
    pub fn read<'a>(
        &mut self,
        wanted: impl Iterator<Item = (&'a String, &'a Counts)>,
        reader: &Reader,
        run: &Run,
    ) -> Result<Vec<Task>> {
        self.drop_surplus();
        let RawRows { inputs, task, labels, .. } = &self.rows;
        let (weight, time): (Vec<f64>, Vec<f64>) =
            self.details.chunks(2).map(|both| (both[0], both[1])).unzip();
        let details = if self.details.is_empty() {
            LabelDetails::default()
        } else {
            LabelDetails { weight: Some(&weight), time: Some(&time) }
        };

        let shard = reader.open(inputs, Some(task), labels.as_ref(), 0)?.with_details(details).reporting(run);
        let mut pieces = shard.samples(|_| true, run)?;
        let read = |(id, counts): (&String, &Counts)| {
            let gone = || Error::Input(format!("task {id:?} has gone; the table changed while it was read"));
            let mut task = reader.task(id.clone(), pieces.0.remove(id).ok_or_else(gone)?);
            // From positions in the sample to positions in the whole table.
            for position in task.labelled.iter_mut().flat_map(|own| &mut own.positions) {
                *position = self.positions[*position] as usize;
            }
            Ok(task.standing_for(*counts, reader))
        };
        wanted.map(read).collect()
    }
}
