//! What the features are fitted from, in a form that merges across shards of rows: exact counts and moments of each column, and
//! a sample of the rows.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::Code;
use super::array_statistics::ArrayStatistics;
use super::ids::IdEvidence;
use super::moments::{Moments, check_finite};
use super::pixels::channel_means;
use crate::data::{
    Categories, ColumnType, ContentSample, Declared, Labels, Support, Table, ValueCounts, Witness,
    element_name, text_key,
};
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
    /// For the columns that hold arrays.
    pub(super) arrays: BTreeMap<usize, ArrayStatistics>,
    pub(super) ids: Vec<IdEvidence>,
    /// For a table that came sparse, the columns that have any value. Unless it was made dense, it has none of the four above.
    pub(super) sparse_columns: Option<BTreeMap<u32, Support>>,
    /// Whether the witnesses of values are groups.
    pub(super) has_groups: bool,
    pub(crate) sample: ContentSample,
}

impl Statistics {
    /// Reads the table, whose rows may be those of many tasks. Infinite values are refused. The `labels` and the `groups`
    /// only tell which rows are distinct.
    pub fn of(
        table: &Table<'_>,
        task: Option<&Categories>,
        labels: Option<&Labels>,
        groups: Option<&Categories>,
    ) -> Result<Self> {
        let witnesses = std::cell::LazyCell::new(|| Witness::of_rows(table, labels, groups));
        let (mut numbers, mut sampled) = (Vec::new(), SAMPLED_ROWS[1]);
        if table.sparse().is_some() {
            check_finite(table)?;
        } else {
            (numbers, sampled) = (
                Moments::of_columns(table)?,
                (SAMPLED_CELLS / table.cells_per_row()).clamp(SAMPLED_ROWS[0], sampled),
            );
        }
        let mut levels = vec![None; numbers.len()];
        let mut arrays = BTreeMap::new();
        for (column, (numbers, levels)) in numbers.iter_mut().zip(&mut levels).enumerate() {
            arrays.extend(ArrayStatistics::of(table, column)?.map(|found| (column, found)));
            let is_named = matches!(
                table.declared(column).given,
                Some(ColumnType::Category | ColumnType::Text | ColumnType::Image)
            );
            if is_named || table.categories(column).is_some() {
                (*numbers, *levels) =
                    (Moments::default(), Some(ValueCounts::of(&table.as_categories(column), &witnesses)));
            }
        }
        Ok(Self {
            rows: table.rows(),
            names: table.names().map(<[String]>::to_vec),
            image: table.image_shape(),
            ids: (0..)
                .zip(&numbers)
                .map(|(column, numbers)| IdEvidence::of(table, column, numbers, || &witnesses))
                .collect(),
            numbers,
            levels,
            arrays,
            sparse_columns: table.came_sparse().then(|| sparse_columns(table, &witnesses)),
            has_groups: groups.is_some(),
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
        for (column, more) in other.arrays {
            self.arrays.entry(column).or_default().merge(more);
        }
        for &column in self.arrays.keys() {
            ensure!(
                self.numbers[column].count == 0 && self.values(column).rows == 0,
                Input,
                "column {} holds lists in one part of the table and single values in another; give it one type",
                self.describe(column)
            );
        }
        self.sparse_columns = self.sparse_columns.take().zip(other.sparse_columns).map(|(mut own, more)| {
            more.iter().for_each(|(&column, more)| own.entry(column).or_default().merge(more));
            own
        });
        self.sample.merge(&other.sample)
    }

    /// Whether the table is stored sparse, and so has one code for all its columns.
    pub(super) fn is_sparse(&self) -> bool {
        self.sample.rows.inputs.sparse().is_some()
    }

    /// Whether any column has levels or terms.
    pub(super) fn has_witnesses(&self) -> bool {
        self.sparse_columns.is_some()
            || self.levels.iter().any(Option::is_some)
            || self.ids.iter().any(|id| id.levels.is_some())
    }

    /// Whether a column has more than one value.
    pub(super) fn varies(&self, column: usize) -> bool {
        self.numbers[column].variance() > 0.0
            || self.arrays.contains_key(&column)
            || self.values(column).counts.len() > 1
    }

    pub(super) fn describe(&self, column: usize) -> String {
        self.sample.rows.inputs.describe(column)
    }

    pub(super) fn declared(&self, column: usize) -> &Declared {
        self.sample.rows.inputs.declared(column)
    }

    /// How often each value of a column occurs. A column of numbers has none.
    pub(super) fn values(&self, column: usize) -> &ValueCounts {
        static NONE: LazyLock<ValueCounts> = LazyLock::new(ValueCounts::default);
        self.levels.get(column).and_then(Option::as_ref).unwrap_or(&NONE)
    }

    /// The same, also for a column of numbers that is named as an id.
    pub(super) fn levels(&self, column: usize) -> &ValueCounts {
        let of_id = self.ids.get(column).and_then(|id| id.levels.as_ref());
        of_id.filter(|levels| levels.rows > 0).unwrap_or_else(|| self.values(column))
    }

    /// The [fingerprint](super::Kind::fingerprint) of each of the `codes`, which read these `columns`.
    pub(super) fn fingerprints(&self, codes: &[Code], columns: impl IntoIterator<Item = usize>) -> Vec<f64> {
        // The code of a pixel knows only the mean of its channel.
        let channels = self.image.map(|shape| channel_means(&self.numbers, shape.channels));
        let of = |(code, column): (&Code, usize)| match &channels {
            Some(means) => means[column % means.len()],
            None => code.fingerprint(self, column),
        };
        codes.iter().zip(columns).map(of).collect()
    }

    /// The mean of each element of the named vectors, by its name as a column.
    pub(super) fn means_of_elements(&self) -> HashMap<String, f64> {
        let mut means = HashMap::new();
        let Some(names) = &self.names else { return means };
        for (&column, arrays) in &self.arrays {
            let named =
                |(element, moments): (usize, &Moments)| (element_name(&names[column], element), moments.mean);
            means.extend(arrays.elements.iter().enumerate().map(named));
        }
        means
    }

    /// The mean of a column of numbers, or else a sum over the shares of its commonest values.
    pub(super) fn fingerprint(&self, column: usize) -> f64 {
        let values = self.values(column);
        if values.rows == 0 {
            return self.numbers.get(column).map_or(0.0, |numbers| numbers.mean);
        }
        let mut commonest: Vec<_> = values.counts.iter().collect();
        commonest.sort_by_key(|(_, support)| std::cmp::Reverse(support.rows));
        let term = |(value, support): (&String, &Support)| {
            f64::from(support.rows as f32 / self.rows as f32) * f64::from(text_key(value) as u16)
        };
        commonest.into_iter().take(FINGERPRINT_LEVELS).map(term).sum()
    }
}

/// The rows that have a value in each column of a `table` that came sparse, for the columns that have any.
fn sparse_columns(table: &Table<'_>, witnesses: &[Witness]) -> BTreeMap<u32, Support> {
    // A hash map finds each of very many values sooner than a tree does.
    let mut columns = HashMap::<u32, Support>::new();
    for (row, &witness) in witnesses.iter().enumerate() {
        for column in table.nonzero_columns(row) {
            columns.entry(column as u32).or_default().add(witness);
        }
    }
    columns.into_iter().collect()
}
