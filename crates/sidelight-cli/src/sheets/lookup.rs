//! Finds the row of the table that each row of a sheet is: by its id, or else by its number. Its cells must bear that out.

use std::collections::{BTreeSet, HashMap};

use sidelight::unstable::cell::quoted;
use sidelight::unstable::value_key;
use sidelight::{Error, Result, Run};

use super::read::Entry;
use super::rows::{RowSample, TableRow, each_row};
use super::verify::verify;
use crate::files::TableFile;

/// The unknown ids that a message lists.
const LISTED: usize = 5;

/// A row of the table that an entry may be.
struct Match {
    row: TableRow,
    /// The lesser is the likelier.
    rank: Rank,
    /// The rows of the table that have this rank.
    ties: usize,
}

/// Where several rows have an entry's id, these tell them apart, in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// The row with the entry's number is allowed one corrected cell.
    differing_cells: usize,
    has_other_number: bool,
    has_other_spelling_of_id: bool,
}

impl Rank {
    fn of(entry: &Entry, row: &TableRow, id: Option<&str>) -> Self {
        let has_number = entry.row == Some(row.position);
        let differing_cells = entry.differing_cells(row).len();
        let is_corrected = has_number && differing_cells == 1 && entry.cells.len() > 1;
        Self {
            differing_cells: if is_corrected { 0 } else { differing_cells },
            has_other_number: !has_number,
            has_other_spelling_of_id: id != entry.id.as_deref(),
        }
    }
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

/// The position in `table` of each of the `entries`. `id` is its column of ids.
pub fn look_up(
    entries: &[Entry],
    table: TableFile,
    id: Option<usize>,
    run: &Run,
) -> Result<(Vec<usize>, TableFile)> {
    let (mut by_id, mut by_row) = (HashMap::<String, Vec<usize>>::new(), HashMap::<usize, Vec<usize>>::new());
    for (at, entry) in entries.iter().enumerate() {
        match entry.usable_id() {
            Some(id) => by_id.entry(loose_key(id)).or_default().push(at),
            None => by_row.entry(entry.row.unwrap_or(usize::MAX)).or_default().push(at),
        }
    }
    let mut columns: BTreeSet<usize> =
        entries.iter().flat_map(|entry| entry.cells.iter().map(|cell| cell.column)).chain(id).collect();
    // Rows can be counted only if some column is read.
    if columns.is_empty() {
        columns.insert(table.plain_columns().first().copied().unwrap_or(0));
    }
    let mut matches: Vec<Option<Match>> = entries.iter().map(|_| None).collect();
    let mut sample = RowSample::default();
    let table = each_row(table, columns, "finding the labelled rows", run, |view| {
        sample.offer(&view);
        let own_id = id.map(|column| view.text(column)).filter(|own| !own.is_empty());
        let found = [own_id.and_then(|own| by_id.get(&loose_key(own))), by_row.get(&view.position)];
        for &at in found.into_iter().flatten().flatten() {
            let row = view.to_row();
            let rank = Rank::of(&entries[at], &row, own_id);
            match &mut matches[at] {
                Some(best) if best.rank < rank => {}
                Some(best) if best.rank == rank => best.ties += 1,
                best => *best = Some(Match { row, rank, ties: 1 }),
            }
        }
    })?;

    let unknown: Vec<&Entry> =
        entries.iter().zip(&matches).filter(|pair| pair.1.is_none()).map(|pair| pair.0).collect();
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
    let mut rows = Vec::new();
    for (entry, Match { row, ties, .. }) in entries.iter().zip(matches.into_iter().flatten()) {
        if ties > 1 {
            return Err(Error::Input(format!(
                "{}: {ties} rows of {} have the id {}; give --id a column that tells rows apart",
                entry.answer.place,
                table.name(),
                quoted(entry.id.as_deref().unwrap_or_default())
            )));
        }
        rows.push(row);
    }
    let table = verify(entries, &rows, &sample, table, run)?;
    Ok((rows.iter().map(|row| row.position).collect(), table))
}
