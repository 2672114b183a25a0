//! The rows that a model holds, so that an update can fit it again: all labelled ones, and a bounded sample of the others.

mod for_updates;
mod merge;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use for_updates::ForUpdates;
pub use merge::Changes;

use super::{Counts, LabelDetails, NO_ID, Reader, RowsByTask, fair_share, task_ids};
use crate::Result;
use crate::data::{Categories, RawRows, Table, row_key};
use crate::tensor::Tensor;

/// The cells that a model holds, unless it must retain its rows: 256 MB in double precision.
const MAX_VALUES: usize = 1 << 25;
/// The unlabelled rows that small tables keep in all: as many as an encoder learns from.
const AMPLE_ROWS: usize = 40_000;
/// A task keeps this many if there is room: as many as stand for its inputs in a fit.
const USUAL_TASK_ROWS: usize = 1000;
/// A task keeps at least this many unlabelled rows. Fewer would say less about it than its sums do.
const MIN_TASK_ROWS: usize = 64;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HeldRows {
    /// In the order in which they came. It has labels.
    pub rows: RawRows,
    pub details: RowDetails,
    /// For each task that has more unlabelled rows than are held, the number of the others.
    pub unheld: BTreeMap<String, usize>,
    /// The number of rows that have ever come, which is the position of the next.
    pub seen: u64,
    /// Whether the inputs are the model's representation, and not the user's cells. The features then stay as they are.
    pub are_encoded: bool,
}

/// What goes with each row. All but the positions are empty if no row has one.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RowDetails {
    /// Among all rows that have come. The sample is the rows whose positions have the least keys.
    pub positions: Tensor<u64>,
    /// The [keys](super::row_id_keys) of their ids.
    pub ids: Tensor<u64>,
    pub weights: Tensor<f64>,
    pub times: Tensor<f64>,
}

/// How many of each task's unlabelled rows are held, and which.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Allowance {
    rows: usize,
    seed: u64,
    /// Whether all that is then held stays within the bound on memory.
    pub is_affordable: bool,
}

impl Allowance {
    /// For `tasks` whose rows have this many `cells`. Rows that `are_ordered` lead to each other, so none is left out.
    pub fn new(tasks: &[Counts], cells: usize, are_ordered: bool, seed: u64) -> Self {
        let max_rows = MAX_VALUES / cells;
        let labels: usize = tasks.iter().map(|task| task.labels).sum();
        let unlabelled = || tasks.iter().map(|task| task.rows - task.labels);
        let wanted = fair_share(unlabelled(), AMPLE_ROWS).max(USUAL_TASK_ROWS);
        let affordable = fair_share(unlabelled(), max_rows.saturating_sub(labels));
        let rows = if are_ordered { usize::MAX } else { wanted.min(affordable).max(MIN_TASK_ROWS) };
        let held = labels + unlabelled().map(|own| own.min(rows)).sum::<usize>();
        Self { rows, seed, is_affordable: held <= max_rows }
    }

    /// The rows to hold, ascending, of a table with these `tasks`. The others are added to `unheld`.
    pub fn choose(
        self,
        tasks: &Categories,
        is_labelled: impl Fn(usize) -> bool,
        position: impl Fn(usize) -> u64,
        unheld: &mut BTreeMap<String, usize>,
    ) -> Vec<usize> {
        let mut is_held = vec![true; tasks.len()];
        let by_task = RowsByTask::of(tasks);
        for (task, id) in tasks.levels().iter().enumerate() {
            if by_task.rows(task).len() <= self.rows {
                continue;
            }
            let own = by_task.rows(task).iter().map(|&row| row as usize);
            let mut unlabelled: Vec<usize> = own.filter(|&row| !is_labelled(row)).collect();
            if unlabelled.len() > self.rows {
                unlabelled.select_nth_unstable_by_key(self.rows, |&row| row_key(self.seed, position(row)));
                unlabelled[self.rows..].iter().for_each(|&row| is_held[row] = false);
                *unheld.entry(id.clone()).or_default() += unlabelled.len() - self.rows;
            }
        }
        (0..tasks.len()).filter(|&row| is_held[row]).collect()
    }
}

/// Those of `values` at these `rows`; none if it is empty.
fn take<T: Copy>(values: &[T], rows: &[usize]) -> Tensor<T> {
    rows.iter().filter_map(|&row| values.get(row).copied()).collect()
}

impl RowDetails {
    /// Of these `rows` of a table that follows `first_row` others.
    pub fn of(rows: &[usize], first_row: u64, ids: &[u64], details: LabelDetails<'_>) -> Self {
        let mut times = take(details.time.unwrap_or_default(), rows);
        // Only a row without a label may lack its time, and then nothing reads it.
        times.iter_mut().filter(|time| !time.is_finite()).for_each(|time| *time = 0.0);
        Self {
            positions: rows.iter().map(|&row| first_row + row as u64).collect(),
            ids: take(ids, rows),
            weights: take(details.weight.unwrap_or_default(), rows),
            times,
        }
    }

    fn take_rows(&self, rows: &[usize]) -> Self {
        Self {
            positions: take(&self.positions, rows),
            ids: take(&self.ids, rows),
            weights: take(&self.weights, rows),
            times: take(&self.times, rows),
        }
    }

    fn append(&mut self, more: &Self) {
        fn extend<T: Copy>(own: &mut Vec<T>, more: &[T], absent: T, [before, after]: [usize; 2]) {
            if !own.is_empty() || !more.is_empty() {
                own.resize(before, absent);
                own.extend_from_slice(more);
                own.resize(after, absent);
            }
        }
        let sizes = [self.positions.len(), self.positions.len() + more.positions.len()];
        self.positions.extend_from_slice(&more.positions);
        extend(&mut self.ids, &more.ids, NO_ID, sizes);
        extend(&mut self.weights, &more.weights, 1.0, sizes);
        extend(&mut self.times, &more.times, 0.0, sizes);
    }

    /// The weights and the times.
    pub fn of_labels(&self) -> LabelDetails<'_> {
        let [weight, time] = [&self.weights, &self.times].map(|all| (!all.is_empty()).then_some(&all[..]));
        LabelDetails { weight, time }
    }
}

impl HeldRows {
    /// The number of rows that it holds.
    pub fn len(&self) -> usize {
        self.details.positions.len()
    }

    /// Each task's rows, held or not, and its labels, in the order of their ids.
    pub fn counts(&self) -> Vec<Counts> {
        let unheld = |id: &String| Counts { rows: self.unheld.get(id).copied().unwrap_or(0), labels: 0 };
        let mut counts: Vec<Counts> = self.rows.task.levels().iter().map(unheld).collect();
        for (row, &task) in self.rows.task.codes().iter().enumerate() {
            counts[task as usize].rows += 1;
            counts[task as usize].labels += usize::from(self.rows.is_labelled(row));
        }
        counts
    }

    /// Adds the rows of a later part of the table, which has the same columns.
    pub fn append(&mut self, more: &Self) -> Result<()> {
        self.rows.append(&more.rows)?;
        self.details.append(&more.details);
        self.seen = self.seen.max(more.seen);
        for (id, rows) in &more.unheld {
            *self.unheld.entry(id.clone()).or_default() += rows;
        }
        Ok(())
    }

    /// Drops the rows that are past the `allowance`.
    pub fn thin(&mut self, allowance: Allowance) {
        let Self { rows, details, unheld, .. } = self;
        let kept =
            allowance.choose(&rows.task, |row| rows.is_labelled(row), |row| details.positions[row], unheld);
        if kept.len() < self.len() {
            *self = self.take_rows(&kept);
        }
    }

    /// These rows.
    pub fn take_rows(&self, rows: &[usize]) -> Self {
        Self {
            rows: self.rows.take_rows(rows),
            details: self.details.take_rows(rows),
            unheld: self.unheld.clone(),
            seen: self.seen,
            are_encoded: self.are_encoded,
        }
    }

    /// With the representation that `reader` gives in place of the cells, and no side data.
    pub fn encoded(mut self, reader: &Reader) -> Result<Self> {
        let encoded = reader.encoder.transform(&reader.preprocessor.transform(&self.rows.inputs)?)?;
        self.rows.inputs = Table::from_f32(encoded.into_values(), self.len(), reader.width())?;
        self.rows.side = None;
        self.are_encoded = true;
        Ok(self)
    }

    /// Whether, as read from a file, it holds rows of this many `columns`.
    pub fn is_valid(&self, columns: usize) -> bool {
        let Self { rows, details, .. } = self;
        let count = self.len();
        let is_table = |table: &Table<'_>| {
            let mut declared = table.declarations().iter();
            table.rows() == count
                && declared.all(|(&column, own)| column < table.columns() && own.feature_of.is_none())
        };
        count > 0
            && is_table(&rows.inputs)
            && rows.inputs.columns() == columns
            && rows.side.as_ref().is_none_or(is_table)
            && task_ids(Some(&rows.task), count).is_ok()
            && rows.groups.iter().chain(&rows.sequence).all(|ids| ids.len() == count)
            && rows.labels.as_ref().is_some_and(|labels| labels.len() == count)
            && [details.ids.len(), details.weights.len(), details.times.len()]
                .iter()
                .all(|own| [0, count].contains(own))
            && details.weights.iter().all(|&weight| weight >= 0.0)
            && self.unheld.values().all(|&rows| rows < 1 << 40)
            && self.seen < 1 << 60
    }
}
