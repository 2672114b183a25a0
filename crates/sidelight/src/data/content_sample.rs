//! A bounded sample of raw rows, chosen by a hash of their content.
//!
//! It needs no row's position, so it can be drawn in the first pass, and it is the same however the table is cut or ordered.

use serde::{Deserialize, Serialize};

use super::{Categories, Labels, RawRows, Table, row_key};
use crate::Result;
use crate::tensor::Tensor;

/// The different rows with the least hashes, in the order of those.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ContentSample {
    pub rows: RawRows,
    /// How often each row occurs in the table.
    pub copies: Tensor<u64>,
    hashes: Tensor<u64>,
    max_rows: usize,
}

impl ContentSample {
    /// Draws at most `max_rows` from one shard. Rows are equal if their cells, their task and their having a label are.
    pub fn of(
        inputs: &Table<'_>,
        side: Option<&Table<'_>>,
        task: &Categories,
        labels: Option<&Labels>,
        max_rows: usize,
    ) -> Self {
        let of_tasks = level_hashes(task);
        let start = |row: usize| {
            row_key(
                of_tasks[task.codes()[row] as usize],
                labels.is_some_and(|labels| labels.is_given(row)).into(),
            )
        };
        let mut hashes: Vec<u64> = (0..inputs.rows()).map(start).collect();
        [inputs].into_iter().chain(side).for_each(|table| add_cells(&mut hashes, table));
        let Least { rows, hashes, copies } = Least::of(&hashes, |_| 1, max_rows);
        let rows = RawRows {
            inputs: inputs.take_rows(&rows),
            side: side.map(|side| side.take_rows(&rows)),
            task: task.take_rows(&rows),
            labels: labels.map(|labels| labels.take_rows(&rows)),
        };
        Self { rows, copies, hashes, max_rows }
    }

    /// Adds the sample of another shard.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.rows.append(&other.rows)?;
        self.hashes.extend_from_slice(&other.hashes);
        self.copies.extend_from_slice(&other.copies);
        let Least { rows, hashes, copies } = Least::of(&self.hashes, |row| self.copies[row], self.max_rows);
        (self.rows, self.hashes, self.copies) = (self.rows.take_rows(&rows), hashes, copies);
        Ok(())
    }
}

/// One row for each of the least hashes.
#[derive(Default)]
struct Least {
    rows: Vec<usize>,
    hashes: Tensor<u64>,
    copies: Tensor<u64>,
}

impl Least {
    fn of(hashes: &[u64], copies: impl Fn(usize) -> u64, count: usize) -> Self {
        let (mut order, mut least): (Vec<usize>, _) = ((0..hashes.len()).collect(), Self::default());
        order.sort_unstable_by_key(|&row| (hashes[row], row));
        for equal in order.chunk_by(|&a, &b| hashes[a] == hashes[b]).take(count) {
            least.rows.push(equal[0]);
            least.hashes.push(hashes[equal[0]]);
            least.copies.push(equal.iter().map(|&row| copies(row)).sum());
        }
        least
    }
}

fn level_hashes(values: &Categories) -> Vec<u64> {
    values
        .levels()
        .iter()
        .map(|level| level.bytes().fold(1, |hash, byte| row_key(hash, byte.into())))
        .collect()
}

/// A gap has one hash in either kind of column, since a shard in which a column is empty cannot know its kind.
fn add_cells(hashes: &mut [u64], table: &Table<'_>) {
    const GAP: u64 = u64::MAX;
    for column in 0..table.columns() {
        let levels = table.categories(column).map(|values| (values.codes(), level_hashes(values)));
        for (row, hash) in hashes.iter_mut().enumerate() {
            let cell = match &levels {
                Some((codes, levels)) => levels.get(codes[row] as usize).copied(),
                // Single precision is what a number keeps in any container. Adding zero turns -0 into 0.
                None => Some(table.number(row, column) as f32 + 0.0)
                    .filter(|x| !x.is_nan())
                    .map(|x| x.to_bits().into()),
            };
            *hash = row_key(*hash, cell.unwrap_or(GAP));
        }
    }
}
