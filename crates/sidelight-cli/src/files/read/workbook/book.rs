//! An open workbook: the choice of a sheet, and passes over its cells.

use std::fs::File;
use std::io::BufReader;
use std::ops::{Bound, ControlFlow};

use calamine::{Reader, SheetType, SheetVisible, Xlsx, XlsxCellFormulaMetadataRecord, XlsxError};
use sidelight::unstable::Wildcard;
use sidelight::unstable::cell::{Decimal, SERIAL_OF_1970, quoted};
use sidelight::{Error, Result, Run};

use super::area::Place;
use super::formulas::Formulas;
use super::outline::Outline;
use super::rows::{Row, RowBuilder};
use super::values::{ERROR, text_of};
use crate::files::read::source::Source;
use crate::files::read::text::HEAD_RECORDS;

/// Between the two days from which workbooks count, in 1899 and in 1904.
const DAYS_BETWEEN_EPOCHS: f64 = 1462.0;

pub struct Book<'a> {
    xlsx: Xlsx<BufReader<File>>,
    source: &'a Source,
    decimal: Option<Decimal>,
    run: &'a Run,
}

fn unreadable(source: &Source, error: &XlsxError) -> Error {
    source.error(format!(
        "this is not a spreadsheet that can be read ({error}); save it as .xlsx or CSV, or unpack it if it is a zip archive"
    ))
}

fn place_of(source: &Source, (row, column): (u32, u32)) -> Result<Place> {
    Place::new(row, column)
        .ok_or_else(|| source.error("a cell lies outside the sheet; open it and save it again"))
}

impl<'a> Book<'a> {
    /// Its numbers will be spelled with this `decimal` mark.
    pub fn open(source: &'a Source, decimal: Option<Decimal>, run: &'a Run) -> Result<Self> {
        let xlsx =
            Xlsx::new(BufReader::new(source.whole_file()?)).map_err(|error| unreadable(source, &error))?;
        Ok(Self { xlsx, source, decimal, run })
    }

    /// Its number for 1970-01-01.
    pub fn serial_of_1970(&self) -> f64 {
        if self.xlsx.has_1904_epoch() { SERIAL_OF_1970 - DAYS_BETWEEN_EPOCHS } else { SERIAL_OF_1970 }
    }

    /// The name of the sheet that is `given`, or else of the only one with rows, or with the `expected` columns.
    pub fn choose(&mut self, given: Option<&str>, expected: &[Wildcard]) -> Result<String> {
        let mut sheets = self.xlsx.sheets_metadata().to_vec();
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
        let mut filled = Vec::new();
        let mut fitting = Vec::new();
        for sheet in sheets.into_iter().filter(|sheet| sheet.visible == SheetVisible::Visible) {
            let head = self.first_cells(&sheet.name)?;
            if head.is_empty() {
                continue;
            }
            if expected.iter().all(|name| head.iter().any(|cell| name.matches(cell))) {
                fitting.push(sheet.name.clone());
            }
            filled.push(sheet.name);
        }
        match (&filled[..], &fitting[..]) {
            ([], _) => Err(self.source.error("the workbook is empty; it needs a header and rows")),
            ([only], _) => Ok(only.clone()),
            (_, [only]) => {
                let file = self.source.name.display();
                self.run
                    .warn(&format!("{file}: sheet {} is read, since only it has the columns", quoted(only)));
                Ok(only.clone())
            }
            _ => Err(self
                .source
                .error(format!("the workbook has the sheets {names}; choose one with --sheet"))),
        }
    }

    /// The text of each value and formula in the rows where the header may be.
    fn first_cells(&mut self, sheet: &str) -> Result<Vec<String>> {
        let serial_of_1970 = self.serial_of_1970();
        let mut texts = Vec::new();
        let mut first_row = None;
        self.each_record(sheet, |place, cell| {
            let text = text_of(&cell.value, None, None, serial_of_1970);
            if text.is_empty() && cell.formula.is_none() {
                return ControlFlow::Continue(());
            }
            if place.row >= *first_row.get_or_insert(place.row) + HEAD_RECORDS as u32 {
                return ControlFlow::Break(());
            }
            texts.push(text);
            ControlFlow::Continue(())
        })?;
        Ok(texts)
    }

    pub fn outline(&self, sheet: &str) -> Result<Outline> {
        // calamine's reader shares the file's position, but seeks before each part that it reads.
        Outline::read(self.source.whole_file()?, sheet).map_err(|error| unreadable(self.source, &error))
    }

    pub fn formulas(&mut self, sheet: &str) -> Result<Formulas> {
        let mut formulas = Formulas::default();
        self.each_record(sheet, |place, cell| {
            formulas.add(place, cell);
            ControlFlow::Continue(())
        })?;
        Ok(formulas)
    }

    /// Calls `visit` with each cell's value and formula, but for the error values that calamine does not know.
    fn each_record(
        &mut self,
        sheet: &str,
        mut visit: impl FnMut(Place, &XlsxCellFormulaMetadataRecord<'_>) -> ControlFlow<()>,
    ) -> Result<()> {
        let source = self.source;
        let mut cells =
            self.xlsx.worksheet_cells_reader(sheet).map_err(|error| unreadable(source, &error))?;
        loop {
            self.run.check()?;
            match cells.next_cell_with_formula_metadata() {
                Ok(Some(cell)) if visit(place_of(source, cell.pos)?, &cell).is_continue() => {}
                Ok(_) => return Ok(()),
                Err(XlsxError::CellError(_)) => {}
                Err(error) => return Err(unreadable(source, &error)),
            }
        }
    }

    /// Calls `visit` with each row that is not blank, for as long as it returns true.
    pub fn each_row(
        &mut self,
        sheet: &str,
        outline: &Outline,
        mut visit: impl FnMut(Row) -> Result<bool>,
    ) -> Result<()> {
        let source = self.source;
        let serial_of_1970 = self.serial_of_1970();
        let mut cells =
            self.xlsx.worksheet_cells_reader(sheet).map_err(|error| unreadable(source, &error))?;
        let mut rows = RowBuilder::new(&outline.merged);
        let mut previous = None;
        loop {
            self.run.check()?;
            let (place, text) = match cells.next_cell_with_style_id() {
                Ok(Some((cell, style))) => {
                    let text =
                        text_of(cell.get_value(), cells.styles().get(style), self.decimal, serial_of_1970);
                    (place_of(source, cell.get_position())?, text)
                }
                Ok(None) => break,
                // calamine knows only the older error values. After a newer one it can go on with the next cell.
                Err(error @ XlsxError::CellError(_)) => {
                    let later = (previous.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
                    let place =
                        outline.errors.range(later).next().ok_or_else(|| unreadable(source, &error))?;
                    (*place, ERROR.into())
                }
                Err(error) => return Err(unreadable(source, &error)),
            };
            if text.trim().is_empty() {
                continue;
            }
            if previous.replace(place) >= Some(place) {
                return Err(source.error("the sheet's cells are out of order; open it and save it again"));
            }
            if let Some(row) = rows.push(place, text)
                && !visit(row)?
            {
                return Ok(());
            }
        }
        rows.finish_row().map(visit).transpose()?;
        Ok(())
    }
}
