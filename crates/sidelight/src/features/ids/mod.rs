//! Finds row numbers and numeric ids among the inputs.
//!
//! In a table that is sorted by its label, a row number predicts the label perfectly, and so passes every validation,
//! yet says nothing of a new row. So a column that plainly numbers the rows is left out. An id that recurs names a store
//! or a product, and is a category. Any other column is a quantity, whether or not the table is sorted by it.

mod evidence;
mod labels_along;
mod names;

use std::collections::HashSet;

pub use evidence::IdEvidence;
use labels_along::LabelsAlong;
use names::Named;

use super::Statistics;
use super::distribution::Observation;
use crate::data::{ColumnType, Labels, MISSING, Table};
use crate::{Error, Result};

/// What a column of whole numbers is, before the labels have their say.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Quantity,
    /// A quantity by which the table is sorted, or may have been.
    SortKey,
    /// It counts the rows, as a day's number might too.
    Counter,
    Category,
    Id,
}

/// Changes the `types` of the columns of numbers that are ids. `labelled` are the rows that were counted.
pub(super) fn find_ids(
    statistics: &Statistics,
    labelled: Option<(&Table<'_>, &Labels)>,
    types: &mut [ColumnType],
) -> Result<()> {
    if statistics.is_sparse() {
        return Ok(());
    }
    let role = |column: usize| match types[column] {
        ColumnType::Number => role_of(statistics, column),
        _ => Role::Quantity,
    };
    let roles: Vec<Role> = (0..types.len()).map(role).collect();
    let is_input = |&column: &usize| {
        !matches!(roles[column], Role::Counter | Role::Id)
            && types[column] != ColumnType::Id
            && statistics.varies(column)
    };
    let inputs: Vec<usize> = (0..types.len()).filter(is_input).collect();
    for (column, role) in roles.into_iter().enumerate().filter(|(_, role)| *role != Role::Quantity) {
        let others: Vec<usize> = inputs.iter().copied().filter(|&other| other != column).collect();
        let along = || labelled.map(|(table, labels)| LabelsAlong::new(table, column, labels, &others));
        types[column] = match role {
            Role::Category => ColumnType::Category,
            // With nothing else to learn from, the column is meant as the input.
            _ if others.is_empty() => ColumnType::Number,
            Role::Id => ColumnType::Id,
            Role::Counter if !along().is_some_and(|labels| labels.have_trend()) => ColumnType::Id,
            Role::SortKey if along().is_some_and(|labels| labels.are_sorted()) => {
                return Err(Error::Input(format!(
                    "the labels are in perfect order along column {}, as they are along an id in a table that is sorted by \
                     its label. If it is an id, leave it out of the features; if it is a quantity, say so in \
                     column_types (--numeric)",
                    statistics.describe(column)
                )));
            }
            _ => ColumnType::Number,
        };
    }
    Ok(())
}

fn role_of(statistics: &Statistics, column: usize) -> Role {
    let evidence = &statistics.ids[column];
    let sample = &statistics.sample.rows.inputs;
    let sampled = (0..sample.rows()).map(|row| sample.number(row, column)).filter(|value| !value.is_nan());
    let counts_rows = || evidence.counts_rows(&statistics.numbers[column], sampled.clone());
    match evidence.named {
        Named::Quantity => Role::Quantity,
        _ if statistics.numbers[column].variance() == 0.0 => Role::Quantity,
        Named::BareId | Named::Position if evidence.counts_in_stretches() => Role::Id,
        Named::Id | Named::BareId if evidence.recurs() && !names_the_task(statistics, column) => {
            Role::Category
        }
        Named::Id | Named::BareId | Named::RowNumber => Role::Id,
        Named::MaybeId | Named::Position => {
            let is_id = counts_rows() || (evidence.is_steady() && evidence.has_short_runs());
            if is_id { Role::Id } else { Role::SortKey }
        }
        _ if counts_rows() => Role::Counter,
        _ if evidence.is_steady() => Role::SortKey,
        _ => Role::Quantity,
    }
}

/// Whether each task has a value of its own. The model knows the task already, and the column would make all tasks unlike.
fn names_the_task(statistics: &Statistics, column: usize) -> bool {
    let sampled = Observation::all_in(&statistics.sample, column);
    let pairs: HashSet<(u64, u32)> = sampled.iter().map(|one| (one.value.to_bits(), one.task)).collect();
    let values: HashSet<u64> = pairs.iter().map(|pair| pair.0).collect();
    let tasks: HashSet<u32> = pairs.iter().map(|pair| pair.1).collect();
    !tasks.contains(&MISSING) && pairs.len() == values.len() && pairs.len() == tasks.len()
}
