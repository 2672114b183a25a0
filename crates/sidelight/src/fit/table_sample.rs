//! The rows that a model without tasks is fitted on: all of them, unless the table is very large.
//!
//! Each row has a [`Rank`] that does not depend on how the table is cut. The sample is the labelled rows and then the
//! others, each in the order of their ranks, up to a limit. The rows of an episode have consecutive ranks, so episodes are
//! sampled whole. Only the one at the limit is cut short.

use serde::{Deserialize, Serialize};

use super::{Coded, CountedRows, Dataset};
use crate::data::{Table, row_key, text_key, value_key};
use crate::learners::TrainingRows;
use crate::model::FittedModel;
use crate::search::Options;
use crate::side::Pattern;
use crate::tasks::HeldRows;
use crate::{Result, Run};

/// The most cells of inputs and side data that are sampled: a gigabyte in single precision. That is eleven times the
/// largest table of the benchmarks, a million rows of 24 columns, and more than 80,000 colour images of 32 by 32 pixels.
const MAX_CELLS: usize = 1 << 28;

/// Which rows are sampled.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct TableLimit {
    pub cells: usize,
    /// Whether a pattern pairs each row with the next. A table without episodes is then one.
    pairs_successors: bool,
}

/// A row's place in the queue for the sample.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Rank {
    /// The hash of its episode, or else of its position.
    key: u64,
    /// It sorts as the row's time does.
    time: i64,
    position: u64,
}

/// The sample of one or more shards.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TableSample {
    rows: HeldRows,
    max_rows: usize,
    pairs_successors: bool,
    /// The least rank among the rows that were left out.
    first_left_out: Option<Rank>,
    labels_left_out: usize,
}

impl TableLimit {
    pub fn new(options: &Options) -> Self {
        // Listed pairs may name any row.
        let cells = if options.patterns().any(Pattern::lists_pairs) { usize::MAX } else { MAX_CELLS };
        Self { cells, pairs_successors: options.patterns().any(Pattern::pairs_successors) }
    }

    /// Whether the sample of this table is all of it.
    pub fn admits(self, data: &Dataset<'_>) -> bool {
        data.inputs.rows() <= self.rows(data)
    }

    /// The most rows like those of `data` that are sampled.
    fn rows(self, data: &Dataset<'_>) -> usize {
        let cells_per_row = |table: &Table<'_>| match table.sparse() {
            Some(matrix) => matrix.entries().len().div_ceil(table.rows().max(1)),
            None => table.cells_per_row(),
        };
        self.cells / (cells_per_row(data.inputs) + data.side.map_or(0, cells_per_row)).max(1)
    }
}

/// The rank of each row of `data`. `position` gives a row's position in the whole table.
fn ranks(data: &Dataset<'_>, position: impl Fn(usize) -> u64, pairs_successors: bool) -> Vec<Rank> {
    let episodes = data.sequence.map_or(&[][..], |episodes| episodes.levels());
    let episode_keys: Vec<u64> = episodes.iter().map(|id| row_key(0, text_key(&value_key(id)))).collect();
    let rank = |row: usize| {
        let key = match data.sequence {
            Some(episodes) => episode_keys.get(episodes.codes()[row] as usize).copied(),
            None => pairs_successors.then_some(0),
        };
        // The bits of a number sort as it does once those of a negative one are flipped.
        let bits = data.time.map_or(0, |times| times[row].to_bits() as i64);
        let time = if bits < 0 { bits ^ i64::MAX } else { bits };
        Rank { key: key.unwrap_or_else(|| row_key(0, position(row))), time, position: position(row) }
    };
    (0..data.inputs.rows()).map(rank).collect()
}

/// Which rows of one table are within a limit.
struct Cut {
    /// Ascending.
    kept: Vec<usize>,
    first_left_out: Option<Rank>,
    labels_left_out: usize,
}

impl Cut {
    fn new(data: &Dataset<'_>, ranks: &[Rank], max_rows: usize) -> Self {
        let mut kept: Vec<usize> = (0..ranks.len()).collect();
        if kept.len() > max_rows {
            kept.select_nth_unstable_by_key(max_rows, |&row| (data.label_weight(row) == 0.0, ranks[row]));
        }
        let left_out = kept.split_off(max_rows.min(kept.len()));
        kept.sort_unstable();
        Self {
            kept,
            first_left_out: left_out.iter().map(|&row| ranks[row]).min(),
            labels_left_out: left_out.iter().filter(|&&row| data.label_weight(row) > 0.0).count(),
        }
    }
}

/// `work` on `data` in which the unlabelled rows that a search would not sample have a weight of 0, if a pretrained encoder would
/// otherwise have to embed them.
pub fn without_unsearched_rows<T>(
    data: &Dataset<'_>,
    options: &Options,
    run: &Run,
    work: impl FnOnce(&Dataset<'_>) -> Result<T>,
) -> Result<T> {
    if options.pretrained.is_off() || options.patterns().any(Pattern::lists_pairs) {
        return work(data);
    }
    Coded::check(data)?;
    let rows = data.inputs.rows();
    let mut unlabelled: Vec<usize> =
        (0..rows).filter(|&row| !data.is_labelled(row) && data.weight(row) > 0.0).collect();
    let most = TrainingRows::most_unlabelled(options.effort);
    if unlabelled.len() <= most || !options.pretrained.reads_any_of(data.inputs, data.side, run)? {
        return work(data);
    }
    // By their ranks, rounds of labelling keep nearly the same rows, whose embeddings are known.
    let ranks = ranks(data, |row| row as u64, options.patterns().any(Pattern::pairs_successors));
    unlabelled.sort_unstable_by_key(|&row| ranks[row]);
    let mut weights: Vec<f64> = (0..rows).map(|row| data.weight(row)).collect();
    unlabelled[most..].iter().for_each(|&row| weights[row] = 0.0);
    // Each of several targets has other unlabelled rows, so they cannot share their features.
    work(&Dataset { sample_weight: Some(&weights), shared: None, ..*data })
}

impl TableSample {
    /// Of one shard, which follows `first_row` other rows.
    pub fn of(data: &Dataset<'_>, first_row: usize, limit: TableLimit) -> Result<Self> {
        Coded::check(data)?;
        let (task, row_ids) = data.only_task_and_keys()?;
        let max_rows = limit.rows(data);
        let ranks = ranks(data, |row| (first_row + row) as u64, limit.pairs_successors);
        let Cut { kept, first_left_out, labels_left_out } = Cut::new(data, &ranks, max_rows);
        let rows = data.held_rows(&kept, &task, &row_ids, first_row as u64);
        Ok(Self { rows, max_rows, pairs_successors: limit.pairs_successors, first_left_out, labels_left_out })
    }

    /// Adds the sample of later shards.
    pub fn merge(&mut self, later: &Self) -> Result<()> {
        self.rows.append(&later.rows)?;
        self.max_rows = self.max_rows.min(later.max_rows);
        self.note_left_out(later.first_left_out, later.labels_left_out);
        // Rows are dropped only once there are a quarter too many, so that many shards cost no more than few.
        if self.rows.len() > self.max_rows.saturating_add(self.max_rows / 4) {
            self.drop_surplus();
        }
        Ok(())
    }

    fn note_left_out(&mut self, first: Option<Rank>, labels: usize) {
        self.first_left_out = self.first_left_out.into_iter().chain(first).min();
        self.labels_left_out += labels;
    }

    fn data(&self) -> Dataset<'_> {
        Dataset { task: None, unheld: None, ..Dataset::of_held(&self.rows) }
    }

    fn ranks(&self) -> Vec<Rank> {
        ranks(&self.data(), |row| self.rows.details.positions[row], self.pairs_successors)
    }

    fn drop_surplus(&mut self) {
        if self.rows.len() > self.max_rows {
            let cut = Cut::new(&self.data(), &self.ranks(), self.max_rows);
            self.rows = self.rows.take_rows(&cut.kept);
            self.note_left_out(cut.first_left_out, cut.labels_left_out);
        }
    }

    /// A labelled row is sampled even if its neighbours in its episode are not. A copy of weight 0 takes their place
    /// before it, so that no pattern pairs it with a row that it did not follow.
    fn mark_breaks(&mut self) {
        let is_ordered = self.pairs_successors || self.rows.rows.sequence.is_some();
        let Some(first_left_out) = self.first_left_out.filter(|_| is_ordered) else { return };
        let mut sources = Vec::new();
        let mut weights = Vec::new();
        for (row, rank) in self.ranks().into_iter().enumerate() {
            if rank > first_left_out {
                sources.push(row);
                weights.push(0.0);
            }
            sources.push(row);
            weights.push(self.rows.details.weights.get(row).copied().unwrap_or(1.0));
        }
        self.rows = self.rows.take_rows(&sources);
        self.rows.details.weights = weights.into_iter().collect();
    }

    /// The model that `fit` makes of the sampled rows and the keys of their ids. An error or a warning names the row of the whole table.
    pub fn fit(
        mut self,
        fit: impl FnOnce(&Dataset<'_>, &[u64], &Run) -> Result<FittedModel>,
        run: &Run,
    ) -> Result<FittedModel> {
        self.drop_surplus();
        self.mark_breaks();
        if self.labels_left_out > 0 {
            run.warn(&format!(
                "the table is too large for one model to learn from all its labels, so a random {} of them are left out; \
                 to use all, give fewer columns",
                self.labels_left_out
            ));
        }
        let details = &self.rows.details;
        let positions: Vec<usize> = details.positions.iter().map(|&row| row as usize).collect();
        let (whole, in_table) = (run.clone(), positions.clone());
        let run = run.clone().naming_rows(move |row| whole.describe_row(in_table[row]));
        let mut model = fit(&self.data(), &details.ids, &run)
            .map_err(|error| CountedRows::at(positions.clone()).in_table(error))?;
        model.place_in_table(&positions);
        if self.first_left_out.is_some() {
            model.profile.iter_mut().for_each(|profile| profile.rows = self.rows.seen as usize);
        }
        Ok(model)
    }
}
