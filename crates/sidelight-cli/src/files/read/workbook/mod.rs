//! A sheet of an .xlsx workbook, as comma-separated text with a record for each of its rows.
//!
//! People lay out a sheet as they do such a file, with titles and blank rows, so the same reader then takes it. What only a
//! workbook has is settled here: merged cells, formulas and rows of totals.

mod area;
mod book;
mod formulas;
mod outline;
mod rows;
mod values;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use sidelight::unstable::Wildcard;
use sidelight::unstable::cell::quoted;
use sidelight::{Error, Result, Run};

use self::area::{Area, Place};
use self::book::Book;
use self::formulas::Formulas;
use self::outline::Outline;
use self::rows::Row;
use super::columns::{Heading, Stored};
use super::source::Source;
use super::text::{HEAD_RECORDS, TextLayout};
use crate::files::Reading;

/// The table in a sheet.
pub struct SheetTable {
    pub text: Source,
    pub layout: TextLayout,
    pub headings: Vec<Heading>,
    /// The workbook's number for 1970-01-01.
    pub serial_of_1970: f64,
}

/// The chosen sheet, and what is known of it before its values are read.
struct Sheet<'a> {
    book: Book<'a>,
    name: String,
    /// The file and the sheet, as messages name them.
    full_name: PathBuf,
    outline: Outline,
    formulas: Formulas,
    total_rows: BTreeSet<u32>,
}

/// Reads the sheet that `reading` names, or else the only one with rows, or with the `expected` columns.
pub fn read_sheet(
    source: &Source,
    reading: &Reading,
    expected: &[Wildcard],
    run: &Run,
) -> Result<SheetTable> {
    let mut book = Book::open(source, reading.decimal, run)?;
    let name = book.choose(reading.sheet.as_deref(), expected)?;
    let outline = book.outline(&name)?;
    let formulas = if outline.has_formulas { book.formulas(&name)? } else { Formulas::default() };
    let mut sheet = Sheet {
        full_name: format!("{}, sheet {}", source.name.display(), quoted(&name)).into(),
        total_rows: outline.total_rows.iter().copied().chain(formulas.total_rows()).collect(),
        book,
        name,
        outline,
        formulas,
    };

    let (layout, mut headings) = TextLayout::of_sheet(&sheet.head()?, expected, run).map_err(|error| {
        // The header itself may be made of formulas.
        sheet.without_results(0).first().map_or(error, |&place| sheet.error(&no_result(place)))
    })?;
    let header = (layout.header_line - 1) as u32;
    sheet.check_totals(header, run)?;
    for place in sheet.without_results(header) {
        match headings.get_mut(place.column as usize).filter(|_| place.row > header) {
            Some(heading) => {
                heading.stored = Stored::Unreadable(format!("cannot be read: {}", no_result(place)))
            }
            None => return Err(sheet.error(&no_result(place))),
        }
    }
    let text = sheet.body(header, &mut headings)?;
    Ok(SheetTable { text, layout, headings, serial_of_1970: sheet.book.serial_of_1970() })
}

fn no_result(place: Place) -> String {
    format!(
        "the formula in cell {place} was never calculated; open the workbook in a spreadsheet program, recalculate it and save it"
    )
}

impl Sheet<'_> {
    fn error(&self, problem: &str) -> Error {
        Error::Input(format!("{}: {problem}", self.full_name.display()))
    }

    /// The first rows that may be the header.
    fn head(&mut self) -> Result<Source> {
        let mut rows = Vec::<Row>::new();
        self.book.each_row(&self.name, &self.outline, |row| {
            // Of a header that takes several rows, the last has all the names.
            rows.pop_if(|above| above.reaches(row.number));
            if !self.total_rows.contains(&row.number) {
                rows.push(row);
            }
            Ok(rows.len() < HEAD_RECORDS)
        })?;
        let width = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
        let mut text = SheetText::new(&self.full_name)?;
        rows.iter().try_for_each(|row| text.push(row, width))?;
        text.finish()
    }

    /// The rows of data below the `header`.
    fn body(&mut self, header: u32, headings: &mut [Heading]) -> Result<Source> {
        let has_name: Vec<bool> = headings.iter().map(|heading| !heading.name.is_empty()).collect();
        let has_name = |column: usize| has_name.get(column) == Some(&true);
        let mut text = SheetText::new(&self.full_name)?;
        let mut merged_names = Vec::new();
        self.book.each_row(&self.name, &self.outline, |mut row| {
            if row.number == header {
                merged_names.clone_from(&row.merged);
            }
            if row.number <= header || self.total_rows.contains(&row.number) {
                return Ok(true);
            }
            if let Some(area) = note_across(&row, has_name) {
                return Err(Error::Input(format!(
                    "{}: the merged cells {area} are all that their row has, so it seems to be a heading or a note; delete the \
                     row, and if it names a group of rows, give those a column for it",
                    self.full_name.display()
                )));
            }
            for area in merged_names.extract_if(.., |area| has_value_beside_first(&row, *area)) {
                if let Some(heading) = headings.get_mut(area.first.column as usize) {
                    heading.stored = Stored::Unreadable(format!(
                        "is several columns under the merged cells {area}; give each a name of its own, in one row"
                    ));
                }
            }
            row.spread(has_name);
            text.push(&row, headings.len())?;
            Ok(true)
        })?;
        text.finish()
    }

    /// Tells of the rows of totals below the `header`, and refuses a row that may be one or not.
    fn check_totals(&self, header: u32, run: &Run) -> Result<()> {
        let is_in_doubt = |place: &Place| place.row > header && !self.total_rows.contains(&place.row);
        if let Some(place) = self.formulas.sums().find(is_in_doubt) {
            return Err(self.error(&format!(
                "cell {place} adds up its column, but its row also has numbers of its own; delete the row if it holds totals, or \
                 else the formula"
            )));
        }
        let mut rows = self.total_rows.range(header + 1..);
        if let Some(first) = rows.next() {
            let (sheet, line) = (self.full_name.display(), first + 1);
            run.warn(&match rows.count() {
                0 => format!("{sheet}: line {line} holds totals, so it is skipped"),
                more => format!("{sheet}: line {line} and {more} more hold totals, so they are skipped"),
            });
        }
        Ok(())
    }

    /// Each column's first formula that has no result, from this row on.
    fn without_results(&self, first_row: u32) -> Vec<Place> {
        let is_wanted = |row: u32| row >= first_row && !self.total_rows.contains(&row);
        self.formulas.without_results(is_wanted, self.outline.awaits_calculation)
    }
}

/// The merged cell that is all of this `row`, if it covers several columns with a name.
fn note_across(row: &Row, has_name: impl Fn(usize) -> bool) -> Option<Area> {
    let [area] = row.merged[..] else { return None };
    let columns = area.first.column as usize..=area.last.column as usize;
    let values = row.cells.iter().filter(|cell| !cell.is_empty()).count();
    (values == 1 && columns.filter(|&column| has_name(column)).count() > 1).then_some(area)
}

/// Whether the `row` has a value in any column of this `area` but the first.
fn has_value_beside_first(row: &Row, area: Area) -> bool {
    let mut cells = row.cells.iter().take(area.last.column as usize + 1).skip(area.first.column as usize + 1);
    cells.any(|cell| !cell.is_empty())
}

/// Rows in a temporary file. An empty line stands for each row that is left out, so that the others keep their numbers.
struct SheetText {
    name: PathBuf,
    file: BufWriter<File>,
    rows: u32,
}

impl SheetText {
    fn new(name: &Path) -> Result<Self> {
        let file = tempfile::tempfile().map_err(|source| Error::Io { path: name.into(), source })?;
        Ok(Self { name: name.into(), file: BufWriter::new(file), rows: 0 })
    }

    fn push(&mut self, row: &Row, width: usize) -> Result<()> {
        let left_out = "\n".repeat((row.number - self.rows) as usize);
        self.rows = row.number + 1;
        writeln!(self.file, "{left_out}{}", row.as_record(width))
            .map_err(|source| Error::Io { path: self.name.clone(), source })
    }

    fn finish(self) -> Result<Source> {
        match self.file.into_inner() {
            Ok(file) => Source::of_file(self.name, file),
            Err(error) => Err(Error::Io { path: self.name, source: error.into_error() }),
        }
    }
}
