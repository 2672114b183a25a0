//! The rows of a sheet that have an answer.

use std::collections::BTreeMap;
use std::path::Path;

use sidelight::unstable::cell::quoted;
use sidelight::unstable::{name_key, whole_number};
use sidelight::{Error, Labels, Result, Run};

use super::cells::Readings;
use super::rows::TableRow;
use super::{Answer, CHOSEN_BY, ChosenBy, ClassRules, LABEL, LABELLED_BY, ROW, own_name};
use crate::files::{Chunk, Names, Reading, Request, TableFile, Want, trimmed, without_guard};

/// A row of a sheet.
pub struct Entry {
    /// The position of its sheet among all.
    pub sheet: usize,
    pub answer: Answer,
    pub id: Option<String>,
    /// Its position in the table, as the sheet has it.
    pub row: Option<usize>,
    /// Those of its cells that are not empty, in the columns that the table has too.
    pub cells: Vec<SheetCell>,
    pub chosen_by: Option<ChosenBy>,
    pub labelled_by: Option<String>,
}

/// A cell that a sheet has copied from the table.
pub struct SheetCell {
    /// In the table.
    pub column: usize,
    pub text: String,
    pub readings: Readings,
}

impl Entry {
    /// Its id, unless a spreadsheet has rounded that, as in `1.23457E+15`, and its row's number can serve.
    pub fn usable_id(&self) -> Option<&str> {
        let is_rounded =
            |id: &str| id.to_ascii_uppercase().contains("E+") && id.replace(',', ".").parse::<f64>().is_ok();
        self.id.as_deref().filter(|id| self.row.is_none() || !is_rounded(id))
    }

    /// The places among its cells of those that differ from this `row` of the table.
    pub fn differing_cells(&self, row: &TableRow) -> Vec<usize> {
        let differs = |cell: &SheetCell| {
            cell.text != row.text(cell.column)
                && cell.readings.agrees_with(row.readings(cell.column)) == Some(false)
        };
        (0..self.cells.len()).filter(|&place| differs(&self.cells[place])).collect()
    }
}

/// What is wanted of each sheet.
#[derive(Clone, Copy)]
pub struct WantedLabels<'a> {
    pub label: Option<&'a str>,
    /// The names of all targets, of which `label` is one.
    pub targets: &'a [String],
    /// The table's column of ids.
    pub id: Option<usize>,
    pub want: &'a Want,
    pub rules: &'a ClassRules,
}

/// Reads sheets for a table.
pub struct SheetReader<'a> {
    pub table: &'a TableFile,
    pub wanted: WantedLabels<'a>,
    pub reading: &'a Reading,
    pub run: &'a Run,
}

/// The label of each row that has one.
pub fn answers(chunk: &mut Chunk, position: usize) -> Result<Vec<(usize, Answer)>> {
    let labels = chunk.labels(position)?;
    let answer = |row: usize| {
        let (text, is_number) = match &labels {
            Labels::Classes(classes) => (classes.get(row)?.to_owned(), false),
            Labels::Numbers(numbers) if !numbers[row].is_nan() => (numbers[row].to_string(), true),
            _ => return None,
        };
        Some((row, Answer { label: Some(text), is_number, place: chunk.places.describe(row) }))
    };
    Ok((0..labels.len()).filter_map(answer).collect())
}

impl Reading {
    /// A sheet is saved on its own, so of the table's flags only those about words and numbers always hold.
    pub fn for_sheets(&self) -> Self {
        let Self { missing, not_missing, decimal, case, encoding, .. } = self.clone();
        Self { missing, not_missing, decimal, case, encoding, shares_encoding: true, ..Self::default() }
    }
}

impl SheetReader<'_> {
    /// The answered rows of the sheet at `path`, which has this `position` among all.
    pub fn read(&self, position: usize, path: &Path) -> Result<Vec<Entry>> {
        let reading = self.reading.for_sheets();
        let WantedLabels { label, targets, id, want, .. } = self.wanted;
        let id_name = id.map(|column| self.table.column_name(column));
        let sheet = TableFile::open(
            path,
            &reading,
            &[[label.unwrap_or(LABEL), id_name.unwrap_or(ROW)].join(",")],
            self.run,
        )?;
        // A sheet may be for some of the targets alone.
        if label.is_some_and(|name| !sheet.has(name)) && targets.iter().any(|name| sheet.has(name)) {
            return Ok(Vec::new());
        }
        let is_named = |name: &&str| sheet.has(name) || !sheet.has(LABEL) || targets.len() > 1;
        let label = sheet.find(label.filter(is_named).unwrap_or(LABEL))?;
        let find = |name: &str| sheet.has(name).then(|| sheet.find(name)).transpose();
        let id = id_name.map(find).transpose()?.flatten();
        let own = |name: &str| (0..sheet.width()).find(|&column| own_name(sheet.column_name(column)) == name);
        let (row, chosen_by, labelled_by) = (find(ROW)?, own(CHOSEN_BY), own(LABELLED_BY));
        let row = row.filter(|_| row != id && (id.is_some() || !self.table.is_joined()));
        if id.is_none() && row.is_none() {
            let remedy = id_name
                .map_or("name the column that identifies its rows with --id".into(), |name| {
                    format!("add the column {}", quoted(name))
                });
            return Err(Error::Input(format!(
                "{}: nothing says which rows its labels are for; {remedy}",
                sheet.name()
            )));
        }
        let others: Vec<usize> = targets.iter().filter_map(|name| sheet.find(name).ok()).collect();
        let is_own = |column: usize| {
            [Some(label), id, row, chosen_by, labelled_by].contains(&Some(column)) || others.contains(&column)
        };
        let in_table = self.table.plain_columns();
        let shared = |column: usize| {
            let name = sheet.column_name(column);
            let found = self.table.find(name).ok().filter(|found| in_table.binary_search(found).is_ok())?;
            (!is_own(column) && (name_key(name) != "task" || row.is_none())).then_some((column, found))
        };
        let shared: Vec<(usize, usize)> = sheet.plain_columns().into_iter().filter_map(shared).collect();

        let (undecided, sheet) = self.undecided(sheet, label)?;
        let mut request = Request::default();
        request.one(label, want.clone());
        let singles = [id, row, chosen_by, labelled_by]
            .map(|column| column.map(|column| request.one(column, Want::Text)));
        let copied = request.many(shared.iter().map(|pair| (pair.0, Want::Text)));
        let Some(mut chunk) = sheet.reader(request, self.run)?.read_any()? else { return Ok(Vec::new()) };
        let singles =
            singles.map(|position| position.map(|position| chunk.names(position)).unwrap_or_default());
        let copied: Vec<_> = copied.map(|position| chunk.names(position)).collect();
        let entry = |(at, mut answer): (usize, Answer)| {
            answer.label = answer.label.map(|label| without_guard(&label).into());
            let [id, number, how, person] =
                singles.each_ref().map(|own| own.get(at).map(trimmed).filter(|cell| !cell.is_empty()));
            let row = number.and_then(|number| whole_number(number)?.parse::<usize>().ok()?.checked_sub(1));
            if id.is_none() && row.is_none() {
                let problem = "the label has no id or row number beside it; put that back, or delete the row";
                return Err(Error::Input(format!("{}: {problem}", answer.place)));
            }
            let cell = |(pair, cells): (&(usize, usize), &Names)| {
                let text = trimmed(cells.get(at)?);
                Some(SheetCell { column: pair.1, text: text.to_owned(), readings: Readings::of(text) })
            };
            let cells = shared.iter().zip(&copied).filter_map(cell).collect();
            Ok(Entry {
                sheet: position,
                answer,
                id: id.map(String::from),
                row,
                cells,
                chosen_by: how.and_then(ChosenBy::read),
                labelled_by: person.map(|name| without_guard(name).into()),
            })
        };
        let mut all: BTreeMap<usize, Answer> = answers(&mut chunk, 0)?.into_iter().collect();
        for at in undecided {
            all.insert(at, Answer { label: None, is_number: false, place: chunk.places.describe(at) });
        }
        all.into_iter().map(entry).collect()
    }

    /// The rows of the `sheet` that say "cannot tell" in the column `label`, and the sheet with those words as missing values.
    fn undecided(&self, sheet: TableFile, label: usize) -> Result<(Vec<usize>, TableFile)> {
        let mut rows = Vec::new();
        let mut spellings = Vec::new();
        let mut sheet =
            sheet.each_part_as_text(&[label], "reading the labels", self.run, |mut chunk, first_row| {
                let cells = chunk.names(0);
                let is_undecided: Vec<bool> =
                    cells.levels.iter().map(|cell| self.wanted.rules.is_undecided(trimmed(cell))).collect();
                let own = cells.levels.iter().zip(&is_undecided).filter(|(_, is_undecided)| **is_undecided);
                spellings.extend(own.map(|(cell, _)| trimmed(cell).to_owned()));
                let own = (0..chunk.rows())
                    .filter(|&row| is_undecided.get(cells.codes[row] as usize) == Some(&true));
                rows.extend(own.map(|row| first_row + row));
                Ok(())
            })?;
        sheet.add_missing(spellings);
        Ok((rows, sheet))
    }
}
