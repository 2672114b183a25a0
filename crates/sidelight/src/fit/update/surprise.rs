//! Whether a batch makes the last search stale although it has few labels.

use std::borrow::Cow;

use crate::data::{Categories, Labels};
use crate::fit::Dataset;
use crate::model::{FittedModel, Growth, Serving, UnseenTasks};
use crate::tasks::{Changes, HeldRows};
use crate::uncertainty::{Graded, Measure};
use crate::{Result, Run};

impl FittedModel {
    /// How many usual labels would move its held-out loss as much as the labels of `data` do, which are of these `tasks`
    /// and made these `changes`. A label that it misses by three times the usual error counts as nine.
    pub(super) fn surprise(
        &self,
        data: &Dataset<'_>,
        tasks: &Categories,
        changes: &Changes,
        run: &Run,
    ) -> Result<usize> {
        let (Some(labels), Some(usual)) = (data.labels, self.held_out_scores().last()) else { return Ok(0) };
        if changes.labels == 0 {
            return Ok(0);
        }
        let unseen = Cow::Owned(UnseenTasks::default());
        let serving = Serving::of_tasks(self, data.inputs, Cow::Borrowed(tasks), unseen);
        let mut graded = Graded::new(self.coding()?);
        serving.grade(labels, None, None, &mut graded, &run.silenced())?;
        let found = graded.finish()?;
        let losses = [found, usual.clone()].map(|scores| {
            let squared = scores.get(Measure::Rmse).map(|error| error.value.powi(2));
            squared.or(scores.get(Measure::LogLoss).map(|loss| loss.value))
        });
        let [Some(found), Some(usual)] = losses else { return Ok(0) };
        // The errors of a label that was corrected are still among the held-out ones.
        Ok(((changes.labels as f64 * found + changes.corrected_squares) / usual) as usize)
    }
}

/// Whether a batch that made these `changes` let the `held` rows with side data grow by a quarter, from this `earlier` number.
pub(super) fn has_side_data_grown(held: &HeldRows, earlier: usize, changes: &Changes) -> bool {
    let now = rows_with_side_data(held);
    // Side data that comes for rows that are held already adds to no other count, however small its batches are.
    Growth::has_grown(earlier.max(1), now)
        || (changes.late_side_rows > 0 && Growth::stage(now) > Growth::stage(earlier))
}

pub(super) fn rows_with_side_data(held: &HeldRows) -> usize {
    (0..held.len()).filter(|&row| held.has_side_data(row)).count()
}

/// Whether the `batch`, which is among the `held` rows, let a class with under half of an even share grow by a quarter.
/// The search sets each class's odds, and a few labels can be most of what is known of a rare one.
pub(super) fn has_rare_class_grown(held: &HeldRows, batch: &HeldRows) -> bool {
    let [all, new] = [held, batch].map(|held| held.rows.labels.as_ref().and_then(Labels::classes));
    let (Some(all), Some(new)) = (all, new) else { return false };
    let counts = all.counts();
    let even_share = counts.iter().sum::<usize>() / counts.len().max(1);
    new.levels().iter().zip(new.counts()).any(|(class, added)| {
        let count = all.levels().iter().position(|known| known == class).map_or(0, |class| counts[class]);
        2 * count < even_share && Growth::stage(count) > Growth::stage(count.saturating_sub(added))
    })
}
