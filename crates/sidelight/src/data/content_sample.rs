//! A bounded sample of raw rows, chosen by a hash of their content.
//!
//! It needs no row's position, so it can be drawn in the first pass, and it is the same however the table is cut or ordered.

use serde::{Deserialize, Serialize};

use super::{Arrays, Categories, Labels, RawRows, Row, Table, row_key, text_key};
use crate::Result;
use crate::simd::Instructions;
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
        task: Option<&Categories>,
        labels: Option<&Labels>,
        max_rows: usize,
    ) -> Self {
        let of_tasks = task.map(|task| (task.codes(), level_hashes(task)));
        let start = |row: usize| {
            let task = of_tasks.as_ref().map_or(0, |(codes, hashes)| hashes[codes[row] as usize]);
            row_key(task, labels.is_some_and(|labels| labels.is_given(row)).into())
        };
        let mut hashes: Vec<u64> = (0..inputs.rows()).map(start).collect();
        [inputs].into_iter().chain(side).for_each(|table| add_cells(&mut hashes, table));
        let Least { rows, hashes, copies } = Least::of(&hashes, |_| 1, max_rows);
        let rows = RawRows {
            inputs: inputs.take_rows(&rows),
            side: side.map(|side| side.take_rows(&rows)),
            task: task.map_or_else(|| Categories::missing(rows.len()), |task| task.take_rows(&rows)),
            labels: labels.map(|labels| labels.take_rows(&rows)),
            groups: None,
            sequence: None,
        };
        Self { rows, copies, hashes, max_rows }
    }

    /// Whether it has every different row of the table.
    pub fn is_whole(&self) -> bool {
        self.hashes.len() < self.max_rows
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
        // Hashes are uniform, so unless many rows are equal, a small share of them holds all that are wanted.
        let mut cutoff = (u64::MAX / hashes.len().max(1) as u64).saturating_mul(2 * count as u64);
        loop {
            let mut order: Vec<usize> = (0..hashes.len()).filter(|&row| hashes[row] <= cutoff).collect();
            order.sort_unstable_by_key(|&row| (hashes[row], row));
            let mut least = Self::default();
            for equal in order.chunk_by(|&a, &b| hashes[a] == hashes[b]).take(count) {
                least.rows.push(equal[0]);
                least.hashes.push(hashes[equal[0]]);
                least.copies.push(equal.iter().map(|&row| copies(row)).sum());
            }
            if least.rows.len() == count || cutoff == u64::MAX {
                return least;
            }
            cutoff = cutoff.saturating_mul(16);
        }
    }
}

fn level_hashes(values: &Categories) -> Vec<u64> {
    values.levels().iter().map(|level| text_key(level)).collect()
}

/// A gap has these bits in either kind of column, since a shard in which a column is empty cannot know its kind.
const GAP: u32 = u32::MAX;

/// Single precision is what a number keeps in any container. Adding zero turns -0 into 0.
#[inline(always)]
fn bits(value: f32) -> u32 {
    if value.is_nan() { GAP } else { (value + 0.0).to_bits() }
}

/// A hash of one row's array, which is the same in any container.
pub fn array_bits(arrays: &Arrays<'_>, row: usize) -> u32 {
    if arrays.length(row).is_none() {
        return GAP;
    }
    arrays.get(row).fold(1, |hash, value| row_key(hash, bits(value as f32).into())) as u32
}

/// The bits of a cell that holds a number or an array.
#[inline]
fn numeric_bits(table: &Table<'_>, row: usize, column: usize) -> u32 {
    match table.arrays(column) {
        Some(arrays) => array_bits(arrays, row),
        None => bits(table.number(row, column) as f32),
    }
}

/// What a cell adds to its row's hash, given its column's odd `factor`. A zero adds nothing, so a sparse row skips them.
#[inline(always)]
fn term(bits: u32, factor: u32) -> u64 {
    let product = u64::from(bits ^ (bits >> 15)) * u64::from(factor);
    product ^ (product << 29)
}

fn factor(column: usize) -> u32 {
    row_key(1, column as u64) as u32 | 1
}

/// For each row, the wrapping sum of its cells' [terms](cell_term). Equal rows have equal sums, in any container.
pub fn cell_sums(table: &Table<'_>) -> Vec<u64> {
    let mut sums = vec![0; table.rows()];
    add_terms(&mut sums, table);
    sums
}

/// What one cell adds to the sum of its row.
pub fn cell_term(table: &Table<'_>, row: usize, column: usize) -> u64 {
    let cell = match table.categories(column) {
        Some(values) => values.get(row).map_or(GAP, |level| text_key(level) as u32),
        None => numeric_bits(table, row, column),
    };
    term(cell, factor(column))
}

fn add_cells(hashes: &mut [u64], table: &Table<'_>) {
    add_terms(hashes, table);
    hashes.iter_mut().for_each(|hash| *hash = row_key(*hash, 1));
}

fn add_terms(hashes: &mut [u64], table: &Table<'_>) {
    let add = |sum: &mut u64, term: u64| *sum = sum.wrapping_add(term);
    if let Some(matrix) = table.sparse() {
        for (hash, entries) in hashes.iter_mut().zip(matrix.iter_rows()) {
            entries.iter().for_each(|&(column, value)| add(hash, term(bits(value), factor(column as usize))));
        }
    } else if table.rows() > 0 && matches!(table.row(0), Row::Scattered) {
        for (column, factor) in (0..table.columns()).map(factor).enumerate() {
            let levels = table.categories(column).map(|values| (values.codes(), level_hashes(values)));
            for (row, hash) in hashes.iter_mut().enumerate() {
                let cell = match &levels {
                    Some((codes, levels)) => levels.get(codes[row] as usize).map_or(GAP, |&hash| hash as u32),
                    None => numeric_bits(table, row, column),
                };
                add(hash, term(cell, factor));
            }
        }
    } else {
        let factors: Vec<u32> = (0..table.columns()).map(factor).collect();
        Instructions::best().compile(
            #[inline(always)]
            || {
                for (row, hash) in hashes.iter_mut().enumerate() {
                    match table.row(row) {
                        Row::F32(values) => values
                            .iter()
                            .zip(&factors)
                            .for_each(|(&x, &factor)| add(hash, term(bits(x), factor))),
                        Row::F64(values) => values
                            .iter()
                            .zip(&factors)
                            .for_each(|(&x, &factor)| add(hash, term(bits(x as f32), factor))),
                        Row::Scattered => {}
                    }
                }
            },
        );
    }
}
