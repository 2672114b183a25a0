//! What a column of arrays is fitted from, in a form that merges across shards of rows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::kinds::signal::check_signals;
use super::moments::{MAX_SIZE, Moments};
use crate::Result;
use crate::data::{ColumnType, Table};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ArrayStatistics {
    /// The number of rows with each length. Missing cells have none.
    pub lengths: BTreeMap<usize, usize>,
    /// 1 for plain lists, and if the shards differ.
    pub channels: usize,
    /// For vectors, those of each element, as far as arrays of the commonest length go.
    pub elements: Vec<Moments>,
    /// For signals, the sum of the sizes of all values.
    pub total_size: f64,
}

impl ArrayStatistics {
    /// Of a column, if it holds any arrays. Infinite values are refused.
    pub fn of(table: &Table<'_>, column: usize) -> Result<Option<Self>> {
        let Some(arrays) = table.arrays(column).filter(|_| table.has_values(column)) else { return Ok(None) };
        let mut all = Self { channels: arrays.channels(), ..Self::default() };
        for length in (0..arrays.len()).filter_map(|row| arrays.length(row)) {
            *all.lengths.entry(length).or_default() += 1;
        }
        if table.declared(column).given == Some(ColumnType::Signal) {
            check_signals(table, column, arrays)?;
            let values = (0..arrays.len()).flat_map(|row| arrays.get(row)).filter(|value| !value.is_nan());
            all.total_size = values.map(|value| value.abs().min(MAX_SIZE)).sum();
        } else {
            all.elements = Moments::of_elements(table, column, all.usual_length())?;
        }
        Ok(Some(all))
    }

    pub fn merge(&mut self, other: Self) {
        self.channels =
            if self.lengths.is_empty() || self.channels == other.channels { other.channels } else { 1 };
        for (length, rows) in other.lengths {
            *self.lengths.entry(length).or_default() += rows;
        }
        self.total_size += other.total_size;
        self.elements.resize(self.elements.len().max(other.elements.len()), Moments::default());
        self.elements.iter_mut().zip(&other.elements).for_each(|(own, more)| own.merge(more));
    }

    /// The rows that have an array.
    pub fn rows(&self) -> usize {
        self.lengths.values().sum()
    }

    /// The commonest length; of equally common ones, the least.
    pub fn usual_length(&self) -> usize {
        self.lengths.iter().rev().max_by_key(|(_, rows)| **rows).map_or(0, |(length, _)| *length)
    }
}
