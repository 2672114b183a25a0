//! How often each value of a column of names occurs, in a bounded form that merges across shards.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Categories, MISSING, Support, ValueKind, Witness, text_key};

/// The most memory for one column's values. It holds a million levels, or the text of 100,000 reviews.
const MAX_BYTES: usize = 96 << 20;
/// What a value costs beside its letters.
const ENTRY_BYTES: usize = 72;

/// The exact counts of all values, or of a share of them that is chosen by their hashes.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ValueCounts {
    pub counts: BTreeMap<String, Support>,
    pub kind: ValueKind,
    /// The rows that have a value, counted or not.
    pub rows: usize,
    /// Only values whose hash starts with this many zeros are counted.
    halvings: u32,
}

impl ValueCounts {
    /// Given each row's value and its witness.
    pub fn of(values: &Categories, witnesses: &[Witness]) -> Self {
        let mut counts = vec![Support::default(); values.levels().len()];
        for (&code, &witness) in values.codes().iter().zip(witnesses) {
            if code != MISSING {
                counts[code as usize].add(witness);
            }
        }
        let rows = counts.iter().map(|support| support.rows).sum();
        let kind = values.kind();
        let halvings = halvings_for(values.levels().iter(), 0);
        let counted = values.levels().iter().zip(counts).filter(|(level, _)| is_counted(level, halvings));
        Self { counts: counted.map(|(level, count)| (level.clone(), count)).collect(), kind, rows, halvings }
    }

    pub fn merge(&mut self, other: Self) {
        self.kind = ValueKind::joint((self.kind, self.rows), (other.kind, other.rows));
        self.rows += other.rows;
        other.counts.into_iter().for_each(|(level, more)| self.counts.entry(level).or_default().merge(&more));
        self.halvings = halvings_for(self.counts.keys(), self.halvings.max(other.halvings));
        self.counts.retain(|level, _| is_counted(level, self.halvings));
    }

    /// Each value that is more than padding, with its count, in the order of their bytes.
    pub fn values(&self) -> Vec<(&str, usize)> {
        self.supports().map(|(value, support)| (value, support.rows)).collect()
    }

    /// The same values, each with the rows that have it.
    pub fn supports(&self) -> impl Iterator<Item = (&str, &Support)> {
        self.counts.iter().map(|(value, support)| (value.trim(), support)).filter(|value| !value.0.is_empty())
    }

    /// The rows whose value is counted.
    pub fn counted_rows(&self) -> usize {
        self.counts.values().map(|support| support.rows).sum()
    }
}

fn is_counted(value: &str, halvings: u32) -> bool {
    halvings == 0 || text_key(value).leading_zeros() >= halvings
}

/// The least number, from `least` on, at which the values that are counted fit.
fn halvings_for<'a>(values: impl Iterator<Item = &'a String> + Clone, least: u32) -> u32 {
    let bytes = |halvings| {
        values
            .clone()
            .filter(|value| is_counted(value, halvings))
            .map(|value| value.len() + ENTRY_BYTES)
            .sum::<usize>()
    };
    (least..u64::BITS).find(|&halvings| bytes(halvings) <= MAX_BYTES).unwrap_or(u64::BITS)
}
