//! The look that every prediction takes at how its columns go together: whether a few of its rows are grossly [novel](Novelty).

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::column::rounded;
use super::{Novelty, Profile, weighted_quantile};
use crate::Result;
use crate::features::{Bound, Cell, Preprocessor};
use crate::matrix::Matrix;

/// The most rows that are screened, and the fewest that count as a batch.
const SCREENED_ROWS: usize = 16;
const BATCH_ROWS: usize = 3;
/// The rows of a batch must be twice as far as all but this share of the fit's. The factors are on squared distances.
const TAIL: f64 = 0.05;
const BATCH_FACTOR: f64 = 4.0;
/// A lone row must be five times as far as the farthest of at least so many. In real spectra, fresh rows often reach twice.
const LONE_FACTOR: f64 = 25.0;
const MIN_LONE_ROWS: usize = 50;

/// The squared distances beyond which rows are grossly off.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// For many rows of a batch.
    pub batch: f32,
    /// For one or two rows; `None` if so few say nothing.
    pub lone: Option<f32>,
}

impl Limits {
    /// From the `distances` of held-out rows, with their `copies` and their `tasks`, if any. These are among the rows with `features`.
    pub(super) fn fit(distances: &[f64], copies: &[f64], tasks: &[u32], features: &Matrix) -> Self {
        // Few rows show little of the tail, so the share is lowered by two standard errors.
        let tail = TAIL - 2.0 * (TAIL / distances.len() as f64).sqrt();
        let mut usual = weighted_quantile(distances, copies, 1.0 - tail);
        // A batch may be all of one task, however small a share of the rows that has.
        let mut by_task = BTreeMap::<u32, Vec<f64>>::new();
        for (&task, &distance) in tasks.iter().zip(distances) {
            by_task.entry(task).or_default().push(distance);
        }
        for own in by_task.values().filter(|own| own.len() >= BATCH_ROWS) {
            usual = usual.max(weighted_quantile(own, &vec![1.0; own.len()], 0.5));
        }
        let farthest = distances.iter().copied().fold(0.0, f64::max);
        let judges_one = distances.len() >= MIN_LONE_ROWS && !has_flags(features);
        Self {
            batch: rounded(BATCH_FACTOR * usual, 2) as f32,
            lone: judges_one.then(|| rounded(LONE_FACTOR * farthest, 2) as f32),
        }
    }

    /// The more lenient of each.
    pub(super) fn or_wider(self, other: Self) -> Self {
        Self { batch: self.batch.max(other.batch), lone: self.lone.zip(other.lone).map(|(a, b)| a.max(b)) }
    }

    /// Makes rows at these `distances` pass, with room for others like them.
    pub(super) fn widen(&mut self, distances: &[f64]) {
        let past = |share: f64| {
            rounded(2.0 * weighted_quantile(distances, &vec![1.0; distances.len()], share), 2) as f32
        };
        self.batch = self.batch.max(past(0.75));
        self.lone = self.lone.map(|lone| lone.max(past(1.0)));
    }
}

/// Whether some feature varies, but has one value in most rows. Such features obey exact rules with rare exceptions, and a
/// lone exception is as far as any fault.
fn has_flags(features: &Matrix) -> bool {
    features.transposed().iter_rows_mut().any(|values| {
        let middle = *values.select_nth_unstable_by(values.len() / 2, f32::total_cmp).1;
        let tied = values.iter().filter(|&&value| value == middle).count();
        tied < values.len() && 2 * tied >= values.len()
    })
}

/// Evenly spaced rows of a table, each with its position and its features. The prediction has these at hand.
#[derive(Default)]
pub struct ScreenedRows(Vec<(usize, Vec<f32>)>);

impl ScreenedRows {
    /// Those among the rows with these `features`, which follow `first_row` others in a table of `table_rows`.
    pub fn among(features: &Matrix, first_row: usize, table_rows: usize) -> Self {
        let count = table_rows.min(SCREENED_ROWS);
        let rows = (0..count).map(|at| at * table_rows / count);
        let own = rows.filter(|row| (first_row..first_row + features.rows()).contains(row));
        Self(own.map(|row| (row, features.row(row - first_row).to_vec())).collect())
    }

    pub fn append(&mut self, later: Self) {
        self.0.extend(later.0);
    }

    /// Whether the rows are grossly off the `novelty` of the features at these `positions`. Only rows for which `counts` is true
    /// speak for it, and copies of one row count once.
    fn are_off(
        &self,
        novelty: &Novelty,
        positions: impl FnOnce() -> Vec<usize>,
        counts: impl Fn(usize, &[f32]) -> Result<bool>,
    ) -> Result<bool> {
        let rows = self.0.len();
        let Some(limits) = novelty.limits.as_ref().filter(|_| rows > 0) else { return Ok(false) };
        let Some(limit) = (if rows < BATCH_ROWS { limits.lone } else { Some(limits.batch) }) else {
            return Ok(false);
        };
        let positions = positions();
        let block = Matrix::from_fn(rows, positions.len(), |row, at| self.0[row].1[positions[at]]);
        let mut off = HashSet::<&[u32]>::new();
        for (at, distance) in novelty.distances_of(&block).into_iter().enumerate() {
            let (row, features) = &self.0[at];
            if distance > limit && counts(*row, features)? {
                off.insert(bytemuck::cast_slice(block.row(at)));
            }
        }
        // If one row in 25 is beyond the limit, chance gives this many in fewer than one batch in 10,000.
        Ok(off.len() >= rows.min(BATCH_ROWS + rows / 4))
    }
}

impl Profile {
    /// In words, if the `screened` ones of the `bound` rows are grossly off the structure of one column, or of the table.
    pub(super) fn structural_fault(
        &self,
        preprocessor: &Preprocessor,
        bound: &Bound<'_>,
        screened: &ScreenedRows,
    ) -> Result<Option<String>> {
        for (block, novelty) in self.block_novelties(preprocessor) {
            let has_value = |row: usize, _: &[f32]| Ok(bound.cell(&block.part, row)? != Cell::Gap);
            if screened.are_off(novelty, || block.features.clone().collect(), has_value)? {
                let column = preprocessor.describe(block.part.column);
                return Ok(Some(format!("column {column} has values of a kind that was unseen in training")));
            }
        }
        // A far value or a rare kind of cell makes a row novel by itself, and has its own alarm.
        let is_plain = |row: usize, features: &[f32]| {
            Ok(self.remoteness(features) <= 1.0
                && self.rarest_cell(&preprocessor.parts(), bound, row)?.is_none())
        };
        let Some(novelty) = &self.novelty else { return Ok(None) };
        let is_off = screened.are_off(novelty, || preprocessor.timeless_features(), is_plain)?;
        Ok(is_off.then(|| {
            "the columns are not correlated as they were in training; check their order and alignment".into()
        }))
    }
}
