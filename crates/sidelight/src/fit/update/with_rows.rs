//! An update of a model that holds its rows: the batch joins them, and the model is fitted to them again.

use super::batch::{batch_for, fills_empty_column};
use super::surprise::{has_rare_class_grown, has_side_data_grown, rows_with_side_data};
use crate::data::{Categories, Labels};
use crate::fit::{Dataset, TaskCounts};
use crate::model::FittedModel;
use crate::tasks::HeldRows;
use crate::{Error, Result, Run};

/// A model that holds at most this many rows is fitted again for every label, and searched again for every correction. That takes about as long as a second.
const FEW_ROWS: usize = 10_000;

impl FittedModel {
    /// The model of the `held` rows and those of `data`, which have these `tasks` and these keys of `ids`. It is `None`
    /// if they bring nothing.
    pub(super) fn updated_with_rows(
        &self,
        held: &HeldRows,
        data: &Dataset<'_>,
        tasks: &Categories,
        ids: &[u64],
        run: &Run,
    ) -> Result<Option<Self>> {
        // It refuses what no fit would take, such as an infinite number.
        TaskCounts::of(data)?;
        let earlier_side_rows = rows_with_side_data(held);
        let mut held = held.clone();
        // A column that has been empty may get text, which only renewed features can read.
        let is_unreadable = fills_empty_column(&held, data.inputs);
        let batch = batch_for(&mut held, data, tasks, ids, self, is_unreadable)?;
        let changes = held.merge(&batch)?;
        if changes.tasks.is_empty() {
            return Ok(None);
        }
        let counts = held.counts();
        held.thin(self.allowance(&counts, &Dataset::of_held(&held)));

        let mut earlier = self.clone();
        earlier.growth.add_labels(changes.labels);
        let mut renews = is_unreadable;
        if held.are_encoded {
            earlier.widen_coding(data.labels)?;
            data.labels.iter().try_for_each(|labels| earlier.coding()?.encode(labels).map(drop))?;
        } else {
            renews |= !self.can_code(data.labels);
        }
        if !renews && !earlier.growth.is_due_for_search(&counts) {
            earlier.growth.add_surprise(self.surprise(data, tasks, &changes, run)?);
        }
        let is_small = held.len() <= FEW_ROWS;
        // Without tasks, rows that have no label teach the one predictor too.
        let teaches = changes.labels > 0 || self.tasks().is_none();
        let refits = teaches && (is_small || earlier.growth.is_due_for_refit());
        renews |= earlier.growth.is_due_for_search(&counts)
            || has_side_data_grown(&held, earlier_side_rows, &changes)
            || (is_small && changes.corrections > 0)
            || (refits && has_rare_class_grown(&held, &batch));
        if !is_unreadable {
            earlier.extend_profile(data, run)?;
        }
        let model = if renews || refits {
            earlier.refitted(&held, renews, run)
        } else {
            earlier
                .tasks_mut()
                .map_or(Ok(()), |tasks| tasks.serve_again(&held, &changes, run))
                .map(|()| earlier)
        };
        Ok(Some(Self { held: Some(held).into(), ..model.map_err(of_held_row)? }))
    }

    /// Whether its coding suits these `labels`: they have no new class, and no number far from its scale or below its floor.
    fn can_code(&self, labels: Option<&Labels>) -> bool {
        let (Ok(coding), Some(labels)) = (self.coding(), labels) else { return true };
        let Some(units) = coding.numbers() else { return coding.encode(labels).is_ok() };
        let is_in_scale = self.first_off_scale(Some(labels)).is_none();
        is_in_scale && !(units.floor.is_some() && labels.has_negative())
    }
}

/// An `error` of a fit to the held rows. A row's position among those would mean nothing to the caller.
fn of_held_row(error: Error) -> Error {
    match error {
        Error::Cell { column, problem, .. } => {
            Error::Input(format!("among these rows or the earlier ones, in column {column}: {problem}"))
        }
        other => other,
    }
}
