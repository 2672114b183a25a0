//! Which of a fit's rows its model holds for later updates, and in what form.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Dataset, TaskCounts};
use crate::Result;
use crate::data::{Categories, Labels, Table, TargetCoding, limits};
use crate::features::Preprocessor;
use crate::model::{FittedModel, Growth, Parts};
use crate::search::Options;
use crate::side::Pattern;
use crate::tasks::{Allowance, Counts, HeldRows, Reader, fade, labelled_keys};

/// How a fit holds its rows.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Holding {
    pub allowance: Allowance,
    /// Whether it holds their representation, because the features could not be learned again from their cells.
    encodes: bool,
}

impl Holding {
    /// For the table of many tasks that has these `counts`; `None` if it is too large. `has_encoder` says that a fitted
    /// one was given.
    pub fn new(counts: &TaskCounts, reader: &Reader, options: &Options, has_encoder: bool) -> Option<Self> {
        let side = counts.side_sample();
        // Files may be gone by the time of an update, pairs name rows by position, and a sparse row cannot be left empty.
        let reads_files = reader.preprocessor.reads_files();
        let has_sparse_side = side.is_some_and(|side| side.sparse().is_some());
        let patterns = || options.pattern.iter().flatten();
        let encodes = has_encoder || reads_files || patterns().any(Pattern::lists_pairs) || has_sparse_side;

        let tasks: Vec<Counts> = counts.tasks.values().copied().collect();
        let cells = cells_per_row(&reader.preprocessor, reader.width(), side.filter(|_| !encodes));
        let is_ordered = !encodes && (counts.has_episodes || patterns().any(Pattern::pairs_successors));
        let allowance = Allowance::new(&tasks, cells, is_ordered, reader.seed);
        let fits = (allowance.is_affordable || options.retain_rows)
            && !(encodes && reader.width() > limits::COLUMNS);
        fits.then_some(Self { allowance, encodes })
    }

    /// What it holds of one shard, which follows `first_row` other rows. They have these `tasks` and these keys of `ids`.
    pub fn rows_of(
        self,
        data: &Dataset<'_>,
        tasks: &Categories,
        ids: &[u64],
        first_row: usize,
        coding: Option<&TargetCoding>,
    ) -> HeldRows {
        let mut unheld = BTreeMap::new();
        let kept = self.allowance.choose(
            tasks,
            |row| data.is_labelled(row),
            |row| (first_row + row) as u64,
            &mut unheld,
        );
        let mut held =
            data.side(data.side.filter(|_| !self.encodes)).held_rows(&kept, tasks, ids, first_row as u64);
        held.rows.labels.get_or_insert_with(|| no_labels(kept.len(), coding));
        HeldRows { unheld, ..held }
    }

    /// The `rows` of all shards in the form in which they are held.
    pub fn finish(self, rows: HeldRows, reader: &Reader) -> Result<HeldRows> {
        if self.encodes { rows.encoded(reader) } else { Ok(rows) }
    }
}

impl FittedModel {
    /// Gives a model without tasks what its updates need of the `data` that it was fitted on, whose rows have these keys of
    /// `ids`: counts, the keys of its labels and, if it `holds_rows` and they are not too many, the rows.
    pub(crate) fn keep_for_updates(
        &mut self,
        data: &Dataset<'_>,
        ids: &[u64],
        holds_rows: bool,
    ) -> Result<()> {
        let labels = data.counted_labels();
        let data = &data.labels(labels.as_ref());
        self.row_ids = labelled_keys(ids, data.labels).collect();
        self.row_ids.sort_unstable();
        let counts = self.count_labels(data)?;
        let Some(single) = self.single() else { return Ok(()) };
        // A saved model leaves listed pairs out, so it could not be fitted to them again.
        if !holds_rows || single.options.patterns().any(Pattern::lists_pairs) {
            return Ok(());
        }
        let allowance = self.allowance(&[counts], data);
        if !allowance.is_affordable && !self.options().retain_rows {
            return Ok(());
        }

        let holding = Holding { allowance, encodes: false };
        let task = crate::tasks::task_ids(None, data.inputs.rows())?;
        let mut held = holding.rows_of(data, &task, ids, 0, self.coding().ok());
        if !self.is_ordered(data) && held.details.weights.contains(&0.0) {
            held = held.take_rows(
                &(0..held.len()).filter(|&row| held.details.weights[row] > 0.0).collect::<Vec<_>>(),
            );
        }
        self.growth = Growth::of_counts(held.counts().into_iter());
        self.held = Some(held).into();
        Ok(())
    }

    /// Notes in a model without tasks that it has just been fitted to the rows of `data`, and returns their counts.
    pub(super) fn count_labels(&mut self, data: &Dataset<'_>) -> Result<Counts> {
        let labelled: Vec<usize> =
            (0..data.inputs.rows()).filter(|&row| data.label_weight(row) > 0.0).collect();
        let counts = Counts { rows: data.inputs.rows(), labels: labelled.len() };
        self.growth = Growth::of_counts([counts].into_iter());
        let (Parts::Single(single), Some(labels)) = (&mut self.parts, data.labels) else { return Ok(counts) };
        let Some(coding) = &single.coding else { return Ok(counts) };
        let target = coding.encode(&labels.take_rows(&labelled))?;
        let half_life = single.recipe.half_life.given();
        let times = data.time.filter(|_| half_life.is_some());
        let latest = times.and_then(|times| labelled.iter().map(|&row| times[row]).reduce(f64::max));
        single.latest_label = latest;
        single.label_totals = vec![0.0; coding.outputs()];
        for (place, &row) in labelled.iter().enumerate() {
            let class = if target.classes().is_some() { target.class(place) } else { 0 };
            let share = times.zip(latest).map_or(1.0, |(times, now)| fade(times[row], now, half_life));
            single.label_totals[class] += share * data.label_weight(row);
        }
        Ok(counts)
    }

    /// Whether its rows follow each other, if they are like those of `data`.
    pub(super) fn is_ordered(&self, data: &Dataset<'_>) -> bool {
        data.sequence.is_some() || self.options().patterns().any(Pattern::pairs_successors)
    }

    /// How many rows it holds of `tasks` whose rows are like those of `data`.
    pub(super) fn allowance(&self, tasks: &[Counts], data: &Dataset<'_>) -> Allowance {
        let inputs = self.preprocessor();
        let reader = self.tasks().map(|tasks| &tasks.shared.reader);
        let cells = cells_per_row(inputs, reader.map_or(inputs.width(), Reader::width), data.side);
        Allowance::new(tasks, cells, self.is_ordered(data), reader.map_or(0, |reader| reader.seed))
    }
}

/// About the numbers that a held row takes, if these `inputs` give it a representation of this `width`.
fn cells_per_row(inputs: &Preprocessor, width: usize, side: Option<&Table<'_>>) -> usize {
    width.max(inputs.cells_per_row()) + side.map_or(0, Table::cells_per_row)
}

/// The labels of this many `rows` that have none, of the kind that `coding` takes.
pub(super) fn no_labels(rows: usize, coding: Option<&TargetCoding>) -> Labels {
    match coding.and_then(TargetCoding::classes) {
        Some(_) => Labels::Classes(Categories::missing(rows)),
        None => Labels::Numbers(vec![f64::NAN; rows]),
    }
}
