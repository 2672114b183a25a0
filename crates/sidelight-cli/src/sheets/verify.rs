//! Checks that each label goes to the row that its labeller saw, from the cells that the sheet shows beside it.
//!
//! A cell that differs may have been corrected, or may be another row's. The cells are weighed as in record linkage (Fellegi
//! and Sunter): with `m` the chance that a cell of the same row agrees and `u` that a cell of any row does, one that agrees
//! adds `ln(m / u)` and one that differs `ln((1 − m) / (1 − u))`. So a constant column says nothing, and a measurement much.
//! A row is also refused if the sheet's cells are those of one other row, as when ids have slipped by one among similar rows.

use std::collections::HashMap;

use sidelight::unstable::cell::quoted;
use sidelight::{Error, Result, Run};

use super::cells::Readings;
use super::read::Entry;
use super::rows::{RowSample, TableRow, each_row};
use crate::files::TableFile;

/// `m`: one cell in ten may have been changed, in the sheet or in the table.
const UNCHANGED: f64 = 0.9;
/// The most rows of sheets that the whole table is searched for. A slip that moves more rows shows in these.
const MAX_SOUGHT: usize = 64;

/// A row of a sheet that differs from its row of the table.
struct Doubt<'a> {
    entry: &'a Entry,
    row: &'a TableRow,
    /// The places among the entry's cells of those that differ. There is at least one.
    differing: Vec<usize>,
    /// Whether any cell agrees, or differs only by a typo.
    has_likeness: bool,
    /// The log odds that the two are one row.
    weight: f64,
}

/// Refuses the sheets unless each of the `entries` is its row among `rows`. The `sample` is of the whole `table`.
pub fn verify(
    entries: &[Entry],
    rows: &[TableRow],
    sample: &RowSample,
    table: TableFile,
    run: &Run,
) -> Result<TableFile> {
    let mut doubts: Vec<Doubt<'_>> =
        entries.iter().zip(rows).filter_map(|(entry, row)| Doubt::of(entry, row, sample)).collect();
    if doubts.is_empty() {
        return Ok(table);
    }
    if let Some(doubt) = doubts.iter().find(|doubt| doubt.is_refuted()) {
        return Err(doubt.error(&table, None));
    }
    // One differing cell is a correction, unless the labels of its sheet mostly have one and little speaks for them.
    for sheet in doubts.chunk_by(|a, b| a.entry.sheet == b.entry.sheet) {
        let labels = entries.iter().filter(|entry| entry.sheet == sheet[0].entry.sheet).count();
        let unlikely: Vec<_> = sheet.iter().filter(|doubt| doubt.weight < 0.0).collect();
        if unlikely.len() > 1 && unlikely.len() as f64 > 2.0 * (1.0 - UNCHANGED) * labels as f64 {
            return Err(unlikely[0].error(&table, None));
        }
    }
    doubts.sort_by(|a, b| a.weight.total_cmp(&b.weight));
    doubts.truncate(MAX_SOUGHT);
    let (rivals, table) = rivals(&doubts, table, run)?;
    let moved: Vec<_> = doubts.iter().zip(rivals).filter(|(_, rival)| rival.is_some()).collect();
    // Among few columns, one corrected cell can make a row like another by chance.
    let is_sure = |doubt: &Doubt<'_>| doubt.differing.len() > 1 || doubt.entry.cells.len() == 1;
    let is_common = moved.len() > 1 && 2 * moved.len() > doubts.len();
    match moved.iter().find(|(doubt, _)| is_common || is_sure(doubt)) {
        Some((doubt, rival)) => Err(doubt.error(&table, *rival)),
        None => Ok(table),
    }
}

impl<'a> Doubt<'a> {
    /// `None` if no cell differs.
    fn of(entry: &'a Entry, row: &'a TableRow, sample: &RowSample) -> Option<Self> {
        let differing = entry.differing_cells(row);
        if differing.is_empty() {
            return None;
        }
        let mut doubt = Self { entry, row, differing, has_likeness: false, weight: 0.0 };
        for cell in &entry.cells {
            let in_table = row.readings(cell.column);
            let Some(agrees) = cell.readings.agrees_with(in_table) else { continue };
            doubt.has_likeness |= agrees || cell.readings.is_nearly(in_table);
            let by_chance = chance_of_agreeing(&cell.readings, cell.column, sample);
            doubt.weight += match agrees {
                true => (UNCHANGED / by_chance).ln(),
                false => ((1.0 - UNCHANGED) / (1.0 - by_chance)).ln(),
            };
        }
        Some(doubt)
    }

    fn is_refuted(&self) -> bool {
        !self.has_likeness || (self.differing.len() > 1 && self.weight < 0.0)
    }

    /// `rival` is the row that has the sheet's cells, if one is known.
    fn error(&self, table: &TableFile, rival: Option<usize>) -> Error {
        let cell = &self.entry.cells[self.differing[0]];
        let named = match self.entry.usable_id() {
            Some(id) => format!("the row with the id {} in", quoted(id)),
            None => format!("row {} of", self.row.position + 1),
        };
        let more = match self.differing.len() {
            1 => String::new(),
            count => format!(", and {count} cells differ in all"),
        };
        let rival = rival.map_or(String::new(), |row| format!("; its cells are those of row {}", row + 1));
        let by_id = if self.entry.id.is_none() { ", or name a column of ids with --id" } else { "" };
        Error::Input(format!(
            "{}: this is not {named} {}: column {} has {} here and {} there{more}{rival}. If the table was sorted or numbered anew, \
             give it as it was when the sheet was made{by_id}. If part of the sheet was sorted, undo that. If the cells were \
             changed on purpose, change them in both files, or delete their columns from the sheet",
            self.entry.answer.place,
            table.name(),
            quoted(table.column_name(cell.column)),
            quoted(&cell.text),
            quoted(self.row.text(cell.column)),
        ))
    }
}

/// `u`: the share of the table's rows that agree with a `cell` of a sheet, with half a row for those not sampled.
fn chance_of_agreeing(cell: &Readings, column: usize, sample: &RowSample) -> f64 {
    let rows = sample.rows();
    let agreeing = rows.iter().filter(|row| cell.agrees_with(row.readings(column)) == Some(true)).count();
    ((agreeing as f64 + 0.5) / (rows.len() as f64 + 1.0)).min(UNCHANGED)
}

/// For each of the `doubts`, the position of the row that agrees with it where its own row does not, and differs nowhere;
/// `None` unless there is exactly one.
fn rivals(doubts: &[Doubt<'_>], table: TableFile, run: &Run) -> Result<(Vec<Option<usize>>, TableFile)> {
    let columns = doubts.iter().flat_map(|doubt| doubt.entry.cells.iter().map(|cell| cell.column));
    let mut found = HashMap::<usize, Option<usize>>::new();
    let table = each_row(table, columns.collect(), "checking the labelled rows", run, |view| {
        let row = view.to_row();
        for (place, doubt) in doubts.iter().enumerate() {
            let cells = &doubt.entry.cells;
            let agrees = |at: usize| cells[at].readings.agrees_with(row.readings(cells[at].column));
            if doubt.differing.iter().all(|&at| agrees(at) == Some(true))
                && (0..cells.len()).all(|at| agrees(at) != Some(false))
            {
                found.entry(place).and_modify(|only| *only = None).or_insert(Some(row.position));
            }
        }
    })?;
    Ok(((0..doubts.len()).map(|place| found.remove(&place).flatten()).collect(), table))
}
