//! Side data with its link to the rows cut, and all else kept.

use std::borrow::Cow;

use crate::Result;
use crate::data::{Categories, Table};
use crate::random::Random;
use crate::side::Problem;

/// Moves each column's values among the rows that have one, so that gaps stay where they are.
/// Columns with the same gaps move together, and so keep their relation to each other.
pub fn shuffled(side: &Table<'_>, random: &mut Random) -> Result<Table<'static>> {
    let order = random.permutation(side.rows());
    let column = |column: usize| {
        let mut donors = order.iter().copied().filter(|&row| !side.is_missing(row, column));
        let donor =
            |row: usize| if side.is_missing(row, column) { row } else { donors.next().unwrap_or(row) };
        let values = side.copy_column(column, (0..side.rows()).map(donor).map(Some));
        (side.name(column), values)
    };
    let table =
        Table::from_columns((0..side.columns()).map(column))?.with_declarations(side.declarations().clone());
    Ok(if side.names().is_some() { table } else { table.without_names() })
}

/// `problem` with its side data shuffled or, if it has none, its order and its groups.
pub fn placebo<'a>(problem: &'a Problem<'_>, random: &mut Random) -> Result<Problem<'a>> {
    if let Some(side) = &problem.side {
        return Ok(Problem { side: Some(Cow::Owned(shuffled(side, random)?)), ..problem.view() });
    }
    let order = random.permutation(problem.rows());
    let moved =
        |names: &Option<Cow<'_, Categories>>| names.as_ref().map(|names| Cow::Owned(names.take_rows(&order)));
    let time = order.iter().map(|&row| problem.time.as_ref().map_or(row as f64, |time| time[row])).collect();
    Ok(Problem {
        groups: moved(&problem.groups),
        sequence: moved(&problem.sequence),
        time: Some(time),
        ..problem.view()
    })
}
