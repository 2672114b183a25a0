//! A sheet of an .xlsx workbook, as comma-separated text with a line for each of its rows.
//!
//! People lay out a sheet as they do such a file, with titles, blank rows and totals, so the same reader then takes it.

use std::fs::File;
use std::io::{BufReader, BufWriter, Write};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use sidelight::unstable::cell::{Decimal, quoted, spell_moment};
use sidelight::{Error, Result, Run};

use super::columns::Wildcard;
use super::source::Source;
use crate::files::Reading;

/// The header is sought in this many rows.
const HEAD_ROWS: u32 = 60;

struct Workbook<'a> {
    book: Xlsx<BufReader<File>>,
    source: &'a Source,
    decimal: Option<Decimal>,
    run: &'a Run,
}

fn unreadable(source: &Source, error: &XlsxError) -> Error {
    source.error(format!("this is not a spreadsheet that can be read ({error}); save it as .xlsx or CSV, or unpack it if it is a zip archive"))
}

/// The text of the sheet that `reading` names, or else of the only one with rows, or with the `expected` columns.
pub fn sheet_as_text(source: &Source, reading: &Reading, expected: &[Wildcard], run: &Run) -> Result<Source> {
    let book = Xlsx::new(BufReader::new(source.whole_file()?)).map_err(|error| unreadable(source, &error))?;
    let mut workbook = Workbook { book, source, decimal: reading.decimal, run };
    let sheet = workbook.choose(reading.sheet.as_deref(), expected)?;
    let mut width = 0;
    workbook.each_cell(&sheet, u32::MAX, |_, column, _| {
        width = width.max(column + 1);
        Ok(())
    })?;

    let mut text = BufWriter::new(tempfile::tempfile().map_err(|error| source.io_error(error))?);
    let (mut line, mut place) = (0, 0);
    let commas = |count: u32| ",".repeat(count as usize);
    workbook.each_cell(&sheet, u32::MAX, |row, column, cell| {
        if (row, column) < (line, place) {
            return Err(source.error("the sheet's cells are out of order; open it and save it again"));
        }
        let mut before = String::new();
        if row > line {
            before = commas(width - 1 - place) + &"\n".repeat((row - line) as usize);
            (line, place) = (row, 0);
        }
        before += &commas(column - std::mem::replace(&mut place, column));
        let cell = cell.replace(['\r', '\n'], " ").replace('"', "\"\"");
        write!(text, "{before}\"{cell}\"").map_err(|error| source.io_error(error))
    })?;
    writeln!(text, "{}", commas(width.saturating_sub(1 + place))).map_err(|error| source.io_error(error))?;
    let file = text.into_inner().map_err(|error| source.io_error(error.into_error()))?;
    Source::of_file(format!("{}, sheet {}", source.name.display(), quoted(&sheet)).into(), file)
}

impl Workbook<'_> {
    fn choose(&mut self, given: Option<&str>, expected: &[Wildcard]) -> Result<String> {
        let mut sheets = self.book.sheets_metadata().to_vec();
        sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
        let names = sheets.iter().map(|sheet| quoted(&sheet.name)).collect::<Vec<_>>().join(", ");
        if let Some(given) = given {
            let named =
                sheets.iter().find(|sheet| sheet.name.trim().to_lowercase() == given.trim().to_lowercase());
            let numbered = || sheets.get(given.parse::<usize>().ok()?.checked_sub(1)?);
            let none =
                || self.source.error(format!("there is no sheet {}; the sheets are {names}", quoted(given)));
            return named.or_else(numbered).map(|sheet| sheet.name.clone()).ok_or_else(none);
        }
        let (mut filled, mut fitting) = (Vec::new(), Vec::new());
        for sheet in sheets.into_iter().filter(|sheet| sheet.visible == SheetVisible::Visible) {
            let mut head = Vec::new();
            self.each_cell(&sheet.name, HEAD_ROWS, |_, _, cell| {
                head.push(cell);
                Ok(())
            })?;
            if !head.is_empty() && expected.iter().all(|name| head.iter().any(|cell| name.matches(cell))) {
                fitting.push(sheet.name.clone());
            }
            filled.extend((!head.is_empty()).then_some(sheet.name));
        }
        match (&filled[..], &fitting[..]) {
            ([], _) => Err(self.source.error("the workbook is empty; it needs a header and rows")),
            ([only], _) => Ok(only.clone()),
            (_, [only]) => {
                self.run.warn(&format!(
                    "{}: sheet {} is read, since only it has the columns",
                    self.source.name.display(),
                    quoted(only)
                ));
                Ok(only.clone())
            }
            _ => Err(self
                .source
                .error(format!("the workbook has the sheets {names}; choose one with --sheet"))),
        }
    }

    /// Calls `visit` with the row, the column and the text of each cell that is not empty, in the first `rows` from the first such.
    fn each_cell(
        &mut self,
        sheet: &str,
        rows: u32,
        mut visit: impl FnMut(u32, u32, String) -> Result<()>,
    ) -> Result<()> {
        let Self { book, source, decimal, run } = self;
        let (mut cells, mut first) =
            (book.worksheet_cells_reader(sheet).map_err(|error| unreadable(source, &error))?, None);
        while let Some(cell) = cells.next_cell().map_err(|error| unreadable(source, &error))? {
            run.check()?;
            let ((row, column), text) = (cell.get_position(), text_of(cell.get_value(), *decimal));
            if row >= 1 << 20 || column >= 1 << 14 {
                return Err(source.error("a cell lies outside the sheet; open it and save it again"));
            }
            if !text.is_empty() {
                if row.saturating_sub(*first.get_or_insert(row)) >= rows {
                    break;
                }
                visit(row, column, text)?;
            }
        }
        Ok(())
    }
}

/// A cell's value, whatever its format shows. A time of day or a duration is in days.
fn text_of(value: &DataRef<'_>, decimal: Option<Decimal>) -> String {
    let number = |value: f64| {
        if decimal == Some(Decimal::Comma) { value.to_string().replace('.', ",") } else { value.to_string() }
    };
    match value {
        DataRef::Int(value) => value.to_string(),
        DataRef::Float(value) => number(*value),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => number(time.as_f64()),
        DataRef::DateTime(time) => time.as_datetime().map_or_else(|| number(time.as_f64()), spell_moment),
        DataRef::Error(_) | DataRef::Empty => String::new(),
    }
}
