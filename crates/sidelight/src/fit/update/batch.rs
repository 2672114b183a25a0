//! A batch of rows in the form of those that a model holds.

use crate::data::{Categories, Table};
use crate::features::aligned;
use crate::fit::Dataset;
use crate::model::FittedModel;
use crate::tasks::HeldRows;
use crate::{Result, ensure};

/// The rows of `data`, which have these `tasks` and these keys of `ids`, ready to be merged with `held`.
/// They `may_be_unreadable` if the features will be renewed.
pub(super) fn batch_for(
    held: &mut HeldRows,
    data: &Dataset<'_>,
    tasks: &Categories,
    ids: &[u64],
    model: &FittedModel,
    may_be_unreadable: bool,
) -> Result<HeldRows> {
    let all: Vec<usize> = (0..data.inputs.rows()).collect();
    let coding = model.coding().ok();
    let mut batch = data.side(None).labels(None).held_rows(&all, tasks, ids, held.seen);
    batch.rows.labels = match data.labels {
        Some(labels) if all.iter().any(|&row| labels.is_given(row)) => {
            Some(coding.map_or_else(|| labels.clone(), |coding| coding.spelled_as_known(labels)))
        }
        _ => held.rows.labels.as_ref().map(|labels| labels.take_rows(&vec![0; all.len()]).hiding(|_| true)),
    };
    if model.has_time() != Some(true) {
        batch.details.times.clear();
    }
    if held.are_encoded {
        ensure!(
            data.side.is_none(),
            Options,
            "this model keeps its encoder as it is, so it takes no side data; leave that out"
        );
        return batch.encoded(&model.required_tasks()?.shared.reader);
    }
    // A cell that cannot be read is refused here, where its row has its number in the batch.
    if !may_be_unreadable {
        model.preprocessor().bind(data.inputs)?;
    }
    batch.rows.inputs = aligned(&mut held.rows.inputs, data.inputs, Some(model.preprocessor()))?;
    batch.rows.side = match (&mut held.rows.side, data.side) {
        (Some(own), Some(side)) => Some(aligned(own, side, None)?),
        (Some(own), None) => {
            ensure!(
                own.sparse().is_none(),
                Input,
                "the model's side data is sparse, and so has no missing values; give it for these rows too"
            );
            Some(blank(own, all.len()))
        }
        (None, Some(side)) => {
            ensure!(
                side.sparse().is_none(),
                Options,
                "the model was fitted without side data, and sparse side data has no missing values; fit the model again with it"
            );
            let mut own = blank(side, held.len());
            let side = aligned(&mut own, side, None)?;
            held.rows.side = Some(own);
            Some(side)
        }
        (None, None) => None,
    };
    Ok(batch)
}

/// Whether `later` has text or vectors in a column that is empty in the `held` rows.
pub(super) fn fills_empty_column(held: &HeldRows, later: &Table<'_>) -> bool {
    let earlier = &held.rows.inputs;
    let has_text = |column: usize| {
        let same = match (earlier.names(), later.names()) {
            (Some(names), Some(given)) => given.iter().position(|name| *name == names[column]),
            _ => Some(column).filter(|&column| column < later.columns()),
        };
        let is_no_number = |&same: &usize| later.categories(same).is_some() || later.arrays(same).is_some();
        same.filter(is_no_number).is_some_and(|same| later.has_values(same))
    };
    let is_filled =
        |column: usize| (0..earlier.rows()).all(|row| earlier.is_missing(row, column)) && has_text(column);
    !held.are_encoded && earlier.sparse().is_none() && (0..earlier.columns()).any(is_filled)
}

/// This many empty `rows` with the columns of `table`.
fn blank(table: &Table<'_>, rows: usize) -> Table<'static> {
    table.take_rows(&vec![0; rows]).hiding(|_| true)
}
