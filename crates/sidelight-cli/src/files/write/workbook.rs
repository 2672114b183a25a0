//! A table as an .xlsx workbook. A cell holds a number or text, and never a formula.

use std::io::{self, Write};

use rust_xlsxwriter::utility::column_number_to_name;
use rust_xlsxwriter::{DataValidation, Format, Formula, Workbook, Worksheet, XlsxError};
use sidelight::unstable::cell::quoted;

use super::Field;

/// The format's limits: on the rows with the header, on the columns, and on the characters in a cell.
const MAX_ROWS: usize = 1 << 20;
const MAX_COLUMNS: usize = 1 << 14;
const MAX_CHARACTERS: usize = 32_767;
/// A spreadsheet keeps so many digits of a number.
const MAX_DIGITS: usize = 15;
/// The width of a column, in characters, is that of its name within these bounds.
const WIDTHS: [usize; 2] = [12, 40];
/// The hidden sheet that holds the lists. A list in the rule itself could have no comma, and only 255 characters.
const LISTS: &str = "classes";

/// What a person may pick in the cells of one column.
pub struct Choices {
    /// The column's name.
    pub column: String,
    /// What the list has.
    pub values: Vec<String>,
    /// Whether anything else is refused.
    pub is_closed: bool,
}

/// Rows wait in a temporary file, so memory does not grow with them.
pub struct WorkbookWriter {
    book: Workbook,
    header: Vec<String>,
    /// With the header.
    rows: usize,
}

fn too_large(problem: String) -> io::Error {
    io::Error::other(format!("{problem}; write a .csv or .parquet file"))
}

impl WorkbookWriter {
    pub fn new(header: &[String]) -> io::Result<Self> {
        if header.len() > MAX_COLUMNS {
            return Err(too_large(format!("a workbook holds at most {MAX_COLUMNS} columns")));
        }
        let mut book = Workbook::new();
        write_header(&mut book, header).map_err(io::Error::other)?;
        Ok(Self { book, header: header.to_vec(), rows: 1 })
    }

    /// Adds rows: a field for each column.
    pub fn write(&mut self, fields: &[Field]) -> io::Result<()> {
        let count = fields.first().map_or(0, Field::rows);
        if self.rows + count > MAX_ROWS {
            return Err(too_large(format!("a workbook holds at most {} rows", MAX_ROWS - 1)));
        }
        let sheet = self.book.worksheet_from_index(0).map_err(io::Error::other)?;
        for row in 0..count {
            for (column, field) in fields.iter().enumerate() {
                let written = write_cell(sheet, (self.rows + row) as u32, column as u16, field, row);
                written.map_err(|error| match error {
                    XlsxError::MaxStringLengthExceeded => too_large(format!(
                        "row {}, column {}: a workbook's cell holds at most {MAX_CHARACTERS} characters",
                        self.rows + row,
                        quoted(&self.header[column])
                    )),
                    other => io::Error::other(other),
                })?;
            }
        }
        self.rows += count;
        Ok(())
    }

    pub fn finish(mut self, choices: &[Choices], output: impl Write + Send) -> io::Result<()> {
        self.add_lists(choices).and_then(|()| self.book.save_to_writer(output)).map_err(io::Error::other)
    }

    fn add_lists(&mut self, all: &[Choices]) -> Result<(), XlsxError> {
        let mut lists = Worksheet::new();
        lists.set_name(LISTS)?.set_hidden(true);
        let mut count = 0;
        for choices in all.iter().filter(|choices| !choices.values.is_empty() && self.rows > 1) {
            let Some(column) = self.header.iter().position(|name| *name == choices.column) else { continue };
            for (row, value) in (0..).zip(&choices.values) {
                write_text(&mut lists, row, count, value)?;
            }
            let letters = column_number_to_name(count);
            let range = format!("={LISTS}!${letters}$1:${letters}${}", choices.values.len());
            let rule = DataValidation::new()
                .allow_list_formula(Formula::new(range))
                .show_error_message(choices.is_closed);
            let sheet = self.book.worksheet_from_index(0)?;
            sheet.add_data_validation(1, column as u16, self.rows as u32 - 1, column as u16, &rule)?;
            count += 1;
        }
        if count > 0 {
            self.book.push_worksheet(lists);
        }
        Ok(())
    }
}

fn write_header(book: &mut Workbook, header: &[String]) -> Result<(), XlsxError> {
    let sheet = book.add_worksheet_with_constant_memory()?;
    sheet.set_name("rows")?.set_freeze_panes(1, 0)?;
    let bold = Format::new().set_bold();
    for (column, name) in (0..).zip(header) {
        sheet.set_column_width(column, (name.chars().count() + 2).clamp(WIDTHS[0], WIDTHS[1]) as f64)?;
        sheet.write_string_with_format(0, column, name, &bold)?;
    }
    Ok(())
}

/// Writes the cell that has this `place` in its `field`.
fn write_cell(
    sheet: &mut Worksheet,
    row: u32,
    column: u16,
    field: &Field,
    place: usize,
) -> Result<(), XlsxError> {
    let number = match field {
        Field::Names(names) | Field::Copied(names, _) => {
            return write_text(sheet, row, column, names.get(place).unwrap_or_default());
        }
        // By way of its shortest spelling, 0.1 does not become 0.10000000149.
        Field::Narrow(values) => values[place].to_string().parse().unwrap_or(f64::NAN),
        Field::Wide(values) => values[place],
        Field::Counts(values) => values[place] as f64,
    };
    match number {
        _ if number.is_nan() => Ok(()),
        _ if number.is_infinite() => write_text(sheet, row, column, &number.to_string()),
        _ => sheet.write_number(row, column, number).map(drop),
    }
}

/// Text that is a number in its plainest spelling becomes one. `007` and a long id stay text, so nothing of them is lost.
fn write_text(sheet: &mut Worksheet, row: u32, column: u16, text: &str) -> Result<(), XlsxError> {
    let is_plain = |number: &f64| {
        let digits = text.trim_start_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count();
        let spelled = number.to_string();
        let is_safe = digits <= MAX_DIGITS || number.fract() != 0.0;
        number.is_finite() && is_safe && (text == spelled || text.strip_suffix(".0") == Some(&spelled))
    };
    match text.parse().ok().filter(is_plain) {
        Some(number) => sheet.write_number(row, column, number).map(drop),
        None => sheet.write_string(row, column, text).map(drop),
    }
}
