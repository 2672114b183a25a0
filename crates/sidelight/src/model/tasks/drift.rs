//! Whether the latest rows of a known task are unlike its earlier ones.
//!
//! No real task stands still: within one recording, a person's later rows can be told from the earlier ones. So a task's
//! movement is weighed against how far tasks lie from each other. `benchmarks/drift.py` counts false alarms and misses.

use super::{MIN_ROWS, TaskPart};
use crate::linear::{column_means, cross_product};
use crate::matrix::Matrix;
use crate::tasks::{PackedTasks, Reader, Summary, Task};
use crate::{Result, Run};

/// The least discrepancy that counts, beyond that of chance. A classifier then errs an eighth less often.
const MIN_DRIFT: f32 = 0.5;

/// Two discrepancies of a task's new rows.
#[derive(Debug, Clone, Copy)]
pub struct Movement {
    to_earlier_rows: f32,
    /// Between random halves of them.
    by_chance: f32,
}

impl Movement {
    /// `None` unless the `model` knows the `task`, and there are enough rows from both times.
    pub fn of(model: &TaskPart, task: &Task, run: &Run) -> Result<Option<Self>> {
        let sources = &model.shared.sources;
        let comparison = &sources.comparison;
        let earlier = model.assignments().position(&task.id).map(|position| model.models.state(position));
        let Some(earlier) = earlier.filter(|own| own.counts.rows.min(task.rows().rows()) >= MIN_ROWS) else {
            return Ok(None);
        };
        let rows = comparison.columns_of(&with_dates_as_before(
            task.rows(),
            &earlier.kept.mean,
            &model.shared.reader,
        ));
        let (count, width) = (rows.rows(), rows.columns());
        let mean = column_means(&rows, None);
        let products = cross_product(&rows, &rows, None);
        // All samples get one covariance. A rare spike that only one of them has would otherwise tell them apart.
        let covariance = |i: usize, j: usize| {
            f64::midpoint(
                products[(i, j)] / count as f64 - mean[i] * mean[j],
                sources.covariance_within(i, j),
            )
        };
        let around = |rows: usize, mean: &[f64]| {
            Summary::of_moments(
                rows,
                mean,
                &Matrix::from_fn(width, width, |i, j| covariance(i, j) + mean[i] * mean[j]),
            )
        };
        let [first, second] = [0..count / 2, count / 2..count]
            .map(|half| around(half.len(), &column_means(&rows.view().row_range(half).to_matrix(), None)));
        let kept = model.shared.kept_summary(&earlier);
        let earlier_mean: Vec<f64> = kept.mean(width).into_iter().map(f64::from).collect();
        let new = PackedTasks::new(comparison, &[around(count, &mean), first]);
        let others = PackedTasks::new(comparison, &[around(kept.count(), &earlier_mean), second]);
        let found = new.against(&others, run)?;
        Ok(Some(Self { to_earlier_rows: found[(0, 0)], by_chance: found[(1, 1)] }))
    }

    /// Whether it passes the least that counts, and goes half of the way from there to the median of the new rows'
    /// discrepancies `to_other_tasks`.
    pub fn is_drift(&self, mut to_other_tasks: Vec<f32>) -> bool {
        let least = self.by_chance + MIN_DRIFT;
        to_other_tasks.sort_unstable_by(f32::total_cmp);
        let to_stranger =
            to_other_tasks.get(to_other_tasks.len() / 2).map_or(least, |&median| median.max(least));
        self.to_earlier_rows > f32::midpoint(least, to_stranger)
    }
}

/// The `rows`, moved so that the features of their dates have the `earlier_mean`. Later dates are no drift.
fn with_dates_as_before(rows: &Matrix, earlier_mean: &[f32], reader: &Reader) -> Matrix {
    let mut moved = rows.clone();
    if !reader.encoder.is_identity() {
        return moved;
    }
    let means = column_means(rows, None);
    let inputs = &reader.preprocessor;
    let dates = inputs.spans().enumerate().filter(|(code, _)| inputs.dates(*code).is_some());
    for feature in dates.flat_map(|(_, features)| features) {
        let shift = earlier_mean[feature] - means[feature] as f32;
        moved.iter_rows_mut().for_each(|row| row[feature] += shift);
    }
    moved
}
