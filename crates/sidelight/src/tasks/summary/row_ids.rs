//! What lets a labelled row be known when it comes again under its id: a hash of its task and that id, and nothing else.
//!
//! Saved models hold these hashes, so their definition never changes.

use std::collections::HashSet;

use crate::data::{Categories, Labels, row_key, text_key, value_key};
use crate::{Error, Result};

/// The key of a row that has no id.
pub const NO_ID: u64 = 0;

/// The key of the row of this `task` whose id has this hash.
pub fn row_id_key(task: &str, id_hash: u64) -> u64 {
    row_key(text_key(&value_key(task)), id_hash).max(1)
}

/// The key of each row. Two labelled rows of one task with the same id are refused, since either could be meant.
pub fn row_id_keys(row_ids: &Categories, tasks: &Categories, labels: Option<&Labels>) -> Result<Vec<u64>> {
    let mut keys = vec![NO_ID; row_ids.len()];
    let mut labelled = HashSet::new();
    for (row, key) in keys.iter_mut().enumerate() {
        let Some(id) = row_ids.get(row) else { continue };
        let id_hash = id.bytes().fold(0, |hash, byte| row_key(hash, u64::from(byte) + 1));
        *key = row_id_key(tasks.get(row).unwrap_or_default(), id_hash);
        if labels.is_some_and(|labels| labels.is_given(row)) && !labelled.insert(*key) {
            let problem =
                format!("an earlier labelled row of this task has the id {id:?} too; give each its own");
            return Err(Error::Cell { column: "of row ids".into(), row, problem });
        }
    }
    Ok(keys)
}

/// Of these `keys`, one for each row or none at all, those of rows that have an id and a label.
pub fn labelled_keys(keys: &[u64], labels: Option<&Labels>) -> impl Iterator<Item = u64> {
    let counts = move |&row: &usize| keys[row] != NO_ID && labels.is_some_and(|labels| labels.is_given(row));
    (0..keys.len()).filter(counts).map(|row| keys[row])
}
