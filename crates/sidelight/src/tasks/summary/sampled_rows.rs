//! The raw rows of the sampled tasks: of each, the labelled and the unlabelled rows with the least keys.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Counts, LabelDetails, Reader, Task};
use crate::data::{Categories, Labels, RawRows, Table, row_key};
use crate::tasks::ForUpdates;
use crate::tensor::Tensor;
use crate::{Error, Result, Run};

/// What the second pass finds. It is the same however the table was cut.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SampledRows {
    rows: RawRows,
    /// Each row's position in the whole table.
    positions: Tensor<u64>,
    /// Each row's weight and time, if the table has either.
    details: Tensor<f64>,
    limits: SampleLimits,
    /// What the same pass collects of every task.
    pub for_updates: ForUpdates,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct SampleLimits {
    seed: u64,
    unlabelled: usize,
    labelled: usize,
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
}

impl SampledRows {
    /// What one shard, which follows `first_row` other rows, holds of the `wanted` tasks.
    pub fn of(
        inputs: &Table<'_>,
        task: &Categories,
        (labels, details): (Option<&Labels>, LabelDetails<'_>),
        wanted: impl Fn(&str) -> bool,
        reader: &Reader,
        first_row: usize,
    ) -> Self {
        let limits =
            SampleLimits { seed: reader.seed, unlabelled: reader.max_rows, labelled: reader.max_labels };
        let (labels, codes) = (labels.filter(|_| reader.coding.is_some()), task.codes());
        let wanted: Vec<bool> = task.levels().iter().map(|id| wanted(id)).collect();
        let offer = |row: usize| Offer {
            task: codes[row],
            is_labelled: labels.is_some_and(|labels| labels.is_given(row)),
            key: row_key(limits.seed, (first_row + row) as u64),
            row,
        };
        let kept =
            limits.keep((0..codes.len()).filter(|&row| wanted[codes[row] as usize]).map(offer).collect());
        let labels = labels.map(|labels| labels.take_rows(&kept));
        let rows = RawRows { labels, ..RawRows::new(inputs.take_rows(&kept), task.take_rows(&kept)) };
        let details = kept.iter().flat_map(|&row| details.of(row)).collect();
        let positions = kept.iter().map(|row| (first_row + row) as u64).collect();
        Self { rows, positions, details, limits, for_updates: ForUpdates::default() }
    }

    /// The inputs of the rows at these `positions` in the whole table, which it must hold.
    pub fn inputs_at(&self, positions: &[usize]) -> Table<'static> {
        let rows: HashMap<u64, usize> = self.positions.iter().copied().zip(0..).collect();
        self.rows
            .inputs
            .take_rows(&positions.iter().map(|&position| rows[&(position as u64)]).collect::<Vec<_>>())
    }

    fn offers(&self) -> Vec<Offer> {
        let offer = |(row, &position): (usize, &u64)| Offer {
            task: self.rows.task.codes()[row],
            is_labelled: self.rows.is_labelled(row),
            key: row_key(self.limits.seed, position),
            row,
        };
        self.positions.iter().enumerate().map(offer).collect()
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
            self.details = kept
                .iter()
                .filter_map(|&row| self.details.get(2 * row..2 * row + 2))
                .flatten()
                .copied()
                .collect();
            (self.rows, self.positions) =
                (self.rows.take_rows(&kept), kept.iter().map(|&row| self.positions[row]).collect());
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
        let [weight, time] = [&weight, &time].map(|all| Some(&all[..]).filter(|all| !all.is_empty()));
        let shard =
            reader.open(inputs, Some(task), labels.as_ref(), 0)?.with_details(LabelDetails { weight, time });
        let mut pieces = shard.samples(|_| true, run)?;
        let read = |(id, counts): (&String, &Counts)| {
            let gone = || Error::Input(format!("task {id:?} has gone; the table changed while it was read"));
            let mut task = reader.task(id.clone(), pieces.0.remove(id).ok_or_else(gone)?);
            let positions = task.labelled.iter_mut().flat_map(|own| &mut own.positions);
            positions.for_each(|position| *position = self.positions[*position] as usize);
            Ok(task.standing_for(*counts, reader))
        };
        wanted.map(read).collect()
    }
}
