//! What the features are fitted from, in a form that merges across shards of rows: exact counts and moments of each column, and
//! a sample of the rows.

use serde::{Deserialize, Serialize};

use super::id_columns::IdEvidence;
use super::moments::{Moments, check_finite};
use super::pixels::channel_means;
use crate::data::{Categories, ColumnType, ContentSample, Declared, Table, ValueCounts, text_key};
use crate::tensor::Tensor;
use crate::{ImageShape, Result, ensure};

/// The sampled rows put a quantile at 5% within a tenth of that. A wide table has fewer, down to those that put it within a third.
const SAMPLED_ROWS: [usize; 2] = [200, 8192];
const SAMPLED_CELLS: usize = 1 << 21;
/// The levels that a fingerprint is made from.
const FINGERPRINT_LEVELS: usize = 1000;

/// Of every column of a table.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Statistics {
    pub(crate) rows: usize,
    pub(super) names: Option<Vec<String>>,
    pub(super) image: Option<ImageShape>,
    pub(super) numbers: Vec<Moments>,
    /// For the columns that hold names or text, or are said to.
    pub(super) levels: Vec<Option<ValueCounts>>,
    pub(super) ids: Vec<IdEvidence>,
    /// For a sparse table, the number of values in each column. It then has none of the three above.
    pub(super) sparse_counts: Option<Tensor<u64>>,
    pub(crate) sample: ContentSample,
}

impl Statistics {
    /// Reads the table, whose rows may be those of many tasks. Infinite values are refused.
    pub fn of(table: &Table<'_>, task: Option<&Categories>) -> Result<Self> {
        let (mut numbers, mut sparse_counts, mut sampled) = (Vec::new(), None, SAMPLED_ROWS[1]);
        if let Some(matrix) = table.sparse() {
            check_finite(table)?;
            let counts = sparse_counts.insert(Tensor(vec![0; table.columns()]));
            matrix.entries().iter().for_each(|entry| counts[entry.0 as usize] += 1);
        } else {
            (numbers, sampled) = (
                Moments::of_columns(table)?,
                (SAMPLED_CELLS / table.columns()).clamp(SAMPLED_ROWS[0], sampled),
            );
        }
        let mut levels = vec![None; numbers.len()];
        for (column, (numbers, levels)) in numbers.iter_mut().zip(&mut levels).enumerate() {
            let is_named = matches!(
                table.declared(column).given,
                Some(ColumnType::Category | ColumnType::Text | ColumnType::Image)
            );
            if is_named || table.categories(column).is_some() {
                (*numbers, *levels) =
                    (Moments::default(), Some(ValueCounts::of(&table.as_categories(column))));
            }
        }
        Ok(Self {
            rows: table.rows(),
            names: table.names().map(<[String]>::to_vec),
            image: table.image_shape(),
            ids: (0..)
                .zip(&numbers)
                .map(|(column, numbers)| IdEvidence::of(table, column, numbers))
                .collect(),
            numbers,
            levels,
            sparse_counts,
            sample: ContentSample::of(table, None, task, None, sampled),
        })
    }

    /// Adds the rows of another shard with the same columns.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        let same = self.names == other.names && self.numbers.len() == other.numbers.len();
        ensure!(same, Input, "the parts of the table have different columns; give each part the same ones");
        self.rows += other.rows;
        self.ids.iter_mut().zip(other.ids).for_each(|(own, later)| own.merge(later));
        for (column, (numbers, levels)) in other.numbers.iter().zip(other.levels).enumerate() {
            self.numbers[column].merge(numbers);
            levels.into_iter().for_each(|more| self.levels[column].get_or_insert_default().merge(more));
            ensure!(
                self.numbers[column].count == 0
                    || self.levels[column].as_ref().is_none_or(|levels| levels.rows == 0),
                Input,
                "column {} holds numbers in one part of the table and text in another; give it one type",
                self.describe(column)
            );
        }
        if let Some((own, more)) = self.sparse_counts.as_mut().zip(other.sparse_counts) {
            own.iter_mut().zip(more.iter()).for_each(|(own, more)| *own += more);
        }
        self.sample.merge(&other.sample)
    }

    pub(super) fn describe(&self, column: usize) -> String {
        self.sample.rows.inputs.describe(column)
    }

    pub(super) fn declared(&self, column: usize) -> &Declared {
        self.sample.rows.inputs.declared(column)
    }

    /// For each column, a number that another sample of rows would not have: its mean, or a sum over its levels' shares.
    pub(super) fn fingerprints(&self) -> Vec<f64> {
        if let Some(counts) = &self.sparse_counts {
            return vec![
                counts.iter().zip(1..).map(|(&count, column)| count as f64 * f64::from(column).sqrt()).sum(),
            ];
        }
        let channels = self.image.map(|shape| channel_means(&self.numbers, shape.channels));
        let of = |(column, levels): (usize, &Option<ValueCounts>)| match (levels, &channels) {
            (Some(levels), _) if levels.rows > 0 => {
                let mut commonest: Vec<_> = levels.counts.iter().collect();
                commonest.sort_by_key(|&(_, &count)| std::cmp::Reverse(count));
                let shares =
                    commonest.into_iter().map(|(level, &count)| (level, count as f32 / self.rows as f32));
                level_fingerprint(shares.take(FINGERPRINT_LEVELS))
            }
            (_, Some(means)) => means[column % means.len()],
            _ => self.numbers[column].mean,
        };
        self.levels.iter().enumerate().map(of).collect()
    }
}

/// The fingerprint of a column whose commonest levels have these shares of its rows.
pub fn level_fingerprint<'a>(shares: impl Iterator<Item = (&'a String, f32)>) -> f64 {
    shares.map(|(level, share)| f64::from(share) * f64::from(text_key(level) as u16)).sum()
}
