//! Finds the row of the table that each row of a sheet is: by its id, or else by its number and its cells.

use std::collections::HashMap;

use sidelight::unstable::cell::quoted;
use sidelight::unstable::value_key;
use sidelight::{Error, Result, Run};

use super::read::Entry;
use crate::files::{Names, TableFile, trimmed};

/// The unknown ids that a message lists.
const LISTED: usize = 5;

/// A row of the table that an entry may be.
struct Match {
    row: usize,
    is_exact: bool,
    /// A column in which the two differ, if they do in more than a third of those that can be compared.
    differs_in: Option<usize>,
}

/// What is left of a cell once a spreadsheet has had it: no apostrophe or zeros in front, and no case.
fn loose_key(cell: &str) -> String {
    let key = value_key(cell.strip_prefix('\'').unwrap_or(cell)).to_lowercase();
    if key.bytes().all(|byte| byte.is_ascii_digit()) {
        format!("0{}", key.trim_start_matches('0'))
    } else {
        key
    }
}

/// Whether a spreadsheet has rounded this long id, as in `1.23457E+15`.
fn is_rounded(id: &str) -> bool {
    id.to_ascii_uppercase().contains("E+") && id.replace(',', ".").parse::<f64>().is_ok()
}

/// Whether two cells agree; `None` if a spreadsheet may have respelled them beyond comparing, as it does dates, or both are 0.
fn agree(a: &str, b: &str) -> Option<bool> {
    let readings = |cell: &str| -> Vec<f64> {
        let spellings = [cell.replace(',', ""), cell.replace('.', "").replace(',', ".")];
        spellings.iter().filter_map(|own| own.parse().ok()).filter(|own: &f64| own.is_finite()).collect()
    };
    let (left, right) = (readings(a), readings(b));
    if left.is_empty() || right.is_empty() {
        let is_word = |cell: &str| {
            cell.is_ascii()
                && cell.bytes().any(|byte| byte.is_ascii_alphabetic())
                && !cell.bytes().any(|byte| byte.is_ascii_digit())
        };
        return (is_word(a) && is_word(b)).then(|| loose_key(a) == loose_key(b));
    }
    // The sheet's number may be rounded to the digits that it shows.
    let decimals =
        a.rsplit_once(['.', ',']).map_or(0, |parts| parts.1.bytes().take_while(u8::is_ascii_digit).count());
    let is_near =
        |a: &f64| right.iter().any(|b| (a - b).abs() <= 0.51 * 0.1f64.powi(decimals as i32) + 1e-5 * b.abs());
    (left[0] != 0.0 || right[0] != 0.0).then(|| left.iter().any(is_near))
}

/// The position in `table` of each of the `entries`. `id` is its column of ids.
pub fn look_up(
    entries: &[Entry],
    table: TableFile,
    id: Option<usize>,
    run: &Run,
) -> Result<(Vec<usize>, TableFile)> {
    let (mut by_id, mut by_row) = (HashMap::<String, Vec<usize>>::new(), HashMap::<usize, Vec<usize>>::new());
    for (at, entry) in entries.iter().enumerate() {
        match (&entry.id, entry.row) {
            (Some(id), row) if row.is_none() || !is_rounded(id) => {
                by_id.entry(loose_key(id)).or_default().push(at)
            }
            (_, row) => by_row.entry(row.unwrap_or(usize::MAX)).or_default().push(at),
        }
    }
    let mut columns: Vec<usize> =
        entries.iter().flat_map(|entry| entry.cells.iter().map(|cell| cell.0)).chain(id).chain([0]).collect();
    columns.sort_unstable();
    columns.dedup();
    if columns.len() > 1 && !table.plain_columns().contains(&0) && id != Some(0) {
        columns.remove(0);
    }
    let mut matches: Vec<Vec<Match>> = entries.iter().map(|_| Vec::new()).collect();
    let table =
        table.each_part_as_text(&columns, "finding the labelled rows", run, |mut chunk, first_row| {
            let cells: HashMap<usize, Names> =
                columns.iter().zip(0..).map(|(&column, at)| (column, chunk.names(at))).collect();
            for row in 0..chunk.rows() {
                let cell = |column: usize| cells[&column].get(row).map_or("", trimmed);
                let own_id = id.map(cell).filter(|own| !own.is_empty());
                let found =
                    [own_id.and_then(|own| by_id.get(&loose_key(own))), by_row.get(&(first_row + row))];
                for &at in found.into_iter().flatten().flatten() {
                    let compared: Vec<_> = entries[at]
                        .cells
                        .iter()
                        .filter_map(|(column, own)| Some((*column, agree(own, cell(*column))?)))
                        .collect();
                    let unlike: Vec<usize> = compared.iter().filter(|own| !own.1).map(|own| own.0).collect();
                    let differs_in = unlike.first().copied().filter(|_| 3 * unlike.len() > compared.len());
                    matches[at].push(Match {
                        row: first_row + row,
                        is_exact: own_id == entries[at].id.as_deref(),
                        differs_in,
                    });
                }
            }
            Ok(())
        })?;

    let unknown: Vec<&Entry> =
        entries.iter().zip(&matches).filter(|pair| pair.1.is_empty()).map(|pair| pair.0).collect();
    if let Some(first) = unknown.first() {
        let name = |entry: &&Entry| {
            entry
                .id
                .as_deref()
                .map_or(format!("row {}", entry.row.unwrap_or(0) + 1), |id| format!("id {}", quoted(id)))
        };
        let names: Vec<String> = unknown.iter().take(LISTED).map(name).collect();
        let more = if unknown.len() > LISTED {
            format!(" and {} more", unknown.len() - LISTED)
        } else {
            String::new()
        };
        return Err(Error::Input(format!(
            "{}: {} has no {}{more}; correct the sheet, or give the table that it was made from",
            first.answer.place,
            table.name(),
            names.join(", ")
        )));
    }
    let rows = entries
        .iter()
        .zip(matches)
        .map(|(entry, matches)| only_match(entry, matches, &table))
        .collect::<Result<_>>()?;
    Ok((rows, table))
}

fn only_match(entry: &Entry, mut matches: Vec<Match>, table: &TableFile) -> Result<usize> {
    let (id, place) =
        (entry.id.as_deref().filter(|id| entry.row.is_none() || !is_rounded(id)), &entry.answer.place);
    let tests: [&dyn Fn(&Match) -> bool; 3] = [
        &|own| own.differs_in.is_none() && Some(own.row) == entry.row,
        &|own| own.differs_in.is_none(),
        &|own| own.is_exact,
    ];
    for test in tests {
        if matches.iter().any(test) {
            matches.retain(test);
        }
    }
    match (&matches[..], id) {
        ([Match { row, differs_in: Some(column), .. }], None) => Err(Error::Input(format!(
            "{place}: this is not row {} of {}, which differs in column {} and perhaps others; give the table as it was when the sheet \
             was made, or name a column of ids with --id",
            row + 1,
            table.name(),
            quoted(table.column_name(*column))
        ))),
        ([only], _) => Ok(only.row),
        _ => Err(Error::Input(format!(
            "{place}: {} rows of {} have the id {}; give --id a column that tells rows apart",
            matches.len(),
            table.name(),
            quoted(id.unwrap_or_default())
        ))),
    }
}
