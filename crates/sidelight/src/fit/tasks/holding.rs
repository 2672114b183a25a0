//! Which of a fit's rows its model holds for later updates, and in what form.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Dataset, TaskCounts};
use crate::Result;
use crate::data::{Categories, Labels, Table, limits};

use crate::tasks::{Allowance, Counts, HeldRows, Reader, RowDetails, TaskOptions};

/// How a fit holds its rows.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Holding {
    pub allowance: Allowance,
    /// Whether it holds their representation, because the features could not be learned again from their cells.
    encodes: bool,
}

impl Holding {
    /// For the table that has these `counts`; `None` if it is too large. `has_encoder` says that a fitted one was given.
    pub fn new(
        counts: &TaskCounts,
        reader: &Reader,
        options: &TaskOptions,
        has_encoder: bool,
    ) -> Option<Self> {
        let side = counts.side_sample();
        // Files may be gone by the time of an update, pairs name rows by position, and a sparse row cannot be left empty.
        let reads_files = reader.preprocessor.reads_files();
        let lists_pairs = options.pattern.iter().flatten().any(|pattern| {
            let mut bare = pattern.clone();
            bare.forget_pairs();
            bare != *pattern
        });
        let has_sparse_side = side.is_some_and(|side| side.sparse().is_some());
        let encodes = has_encoder || reads_files || lists_pairs || has_sparse_side;

        let tasks: Vec<Counts> = counts.tasks.values().copied().collect();
        let allowance =
            Allowance::new(&tasks, reader, side.filter(|_| !encodes).map_or(0, Table::cells_per_row));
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
        reader: &Reader,
    ) -> HeldRows {
        let mut unheld = BTreeMap::new();
        let is_labelled = |row: usize| data.labels.is_some_and(|labels| labels.is_given(row));
        let kept = self.allowance.choose(tasks, is_labelled, |row| (first_row + row) as u64, &mut unheld);
        let mut rows = data.side(data.side.filter(|_| !self.encodes)).raw_rows(&kept, tasks);
        rows.labels.get_or_insert_with(|| no_labels(kept.len(), reader));
        let details = RowDetails::of(&kept, first_row as u64, ids, data.details());
        HeldRows { rows, details, unheld, seen: (first_row + tasks.len()) as u64, are_encoded: false }
    }

    /// The `rows` of all shards in the form in which they are held.
    pub fn finish(self, rows: HeldRows, reader: &Reader) -> Result<HeldRows> {
        if self.encodes { rows.encoded(reader) } else { Ok(rows) }
    }
}

/// The labels of this many `rows` that have none, of the kind that `reader` reads.
pub(super) fn no_labels(rows: usize, reader: &Reader) -> Labels {
    if reader.classifies() {
        Labels::Classes(Categories::from_integers(std::iter::repeat_n(None, rows)))
    } else {
        Labels::Numbers(vec![f64::NAN; rows])
    }
}
