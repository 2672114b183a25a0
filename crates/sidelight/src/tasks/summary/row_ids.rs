//! What lets a labelled row be known when it comes again under its id.
//!
//! Saved models hold these hashes, so their definitions never change.

use crate::data::{Categories, MISSING, Target, row_key};
use crate::{Error, Result};

/// Hashes of a labelled row that came with an id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct NamedRow {
    /// Of its id.
    pub id: u64,
    /// Of its id and features, with the bits of its label flipped. Whoever has the row can read the label from it.
    pub given: u64,
    /// Of its representation and label, which finds it among the rows that are kept. An encoder's last digits
    /// depend on the batch, so this alone would not do for both. It is 0 if no rows are kept.
    pub kept: u64,
}

fn hash(words: impl Iterator<Item = u32>) -> u64 {
    words.fold(0, |hash, word| row_key(hash, u64::from(word) + 1))
}

/// Adding zero turns -0 into 0.
fn bits(value: &f32) -> u32 {
    (value + 0.0).to_bits()
}

/// The hash of a row's values and its label.
pub fn hash_row(values: &[f32], label: f32) -> u64 {
    hash(values.iter().chain([&label]).map(bits))
}

impl NamedRow {
    /// The numbers that a run holds for each row.
    pub const NUMBERS: usize = 3;

    pub fn new(id: &str, features: &[f32], representation: &[f32], label: f32) -> Self {
        let id = || id.bytes().map(u32::from);
        Self {
            id: hash(id()),
            given: hash(id().chain(features.iter().map(bits))) ^ u64::from(bits(&label)),
            kept: hash_row(representation, label),
        }
    }

    /// The label that this row had when it came as `earlier`, given its `label` now. `None` if its inputs differ.
    pub fn earlier_label(&self, earlier: &Self, label: f32) -> Option<f32> {
        u32::try_from(self.given ^ earlier.given).ok().map(|flipped| f32::from_bits(bits(&label) ^ flipped))
    }

    /// The rows as one run of numbers.
    pub fn to_run(rows: &[Self]) -> impl Iterator<Item = u64> {
        rows.iter().flat_map(|row| [row.id, row.given, row.kept])
    }

    /// The reverse of [`to_run`](Self::to_run).
    pub fn from_run(run: &[u64]) -> Vec<Self> {
        run.as_chunks().0.iter().map(|&[id, given, kept]| Self { id, given, kept }).collect()
    }
}

/// Refuses two labelled rows of one task with the same id, since either could be meant.
pub fn check_row_ids(row_ids: &Categories, tasks: &Categories, target: &Target) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    let repeats = |&row: &usize| {
        let id = row_ids.codes()[row];
        id != MISSING && target.is_labelled(row) && !seen.insert((tasks.codes()[row], id))
    };
    (0..row_ids.len()).find(repeats).map_or(Ok(()), |row| {
        let id = row_ids.get(row).unwrap_or_default();
        let problem =
            format!("an earlier labelled row of this task has the id {id:?} too; give each its own");
        Err(Error::Cell { column: "of row ids".into(), row, problem })
    })
}
