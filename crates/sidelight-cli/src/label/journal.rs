//! The sheet that answers go to, a line for each. It is an ordinary sheet, and the only record of a sitting.

use sidelight::unstable::cell::{Marks, quoted};
use sidelight::unstable::name_key;
use sidelight::{Result, Run};

use super::ShownTable;
use super::sheet_file::{SheetFile, not_for_answers};
use crate::files::{Decimal, Reading, TableFile, as_plain_text};
use crate::sheets::{Answer, CANNOT_TELL, CHOSEN_BY, ChosenBy, LABEL, LABELLED_BY, ROW, own_name};

/// What one of the sheet's columns holds.
#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Row,
    /// That of the target at this position.
    Label(usize),
    ChosenBy,
    LabelledBy,
    /// The cell of the column at this position among those that the table keeps.
    Cell(usize),
    Nothing,
}

/// A sheet that takes answers.
pub struct Journal {
    pub file: SheetFile,
    columns: Vec<Holds>,
    delimiter: u8,
    decimal: Decimal,
    /// The name that goes beside each answer, if any.
    pub labeller: Option<String>,
}

impl Journal {
    /// For the labels of these `targets` of a `table`. A new sheet gets a header, and an old one keeps its own.
    pub fn open(
        file: SheetFile,
        table: &ShownTable,
        targets: &[String],
        labeller: Option<String>,
        reading: &Reading,
        run: &Run,
    ) -> Result<Self> {
        let is_tsv = file.path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("tsv"));
        let mut journal = Self {
            file,
            columns: Vec::new(),
            delimiter: if is_tsv { b'\t' } else { b',' },
            decimal: reading.decimal.unwrap_or(Decimal::Point),
            labeller,
        };
        if journal.file.length() == 0 {
            let header = new_header(table, targets);
            journal.columns = columns_of(&header, table, targets);
            journal.write_line(header)?;
        } else {
            journal.follow(table, targets, reading, run)?;
        }
        Ok(journal)
    }

    /// Takes on the form of the lines that the sheet has.
    fn follow(&mut self, table: &ShownTable, targets: &[String], reading: &Reading, run: &Run) -> Result<()> {
        let path = self.file.path.clone();
        let bytes = self.file.bytes()?;
        let expected = [targets, &[ROW.into(), LABEL.into()]].concat();
        let sheet = TableFile::open(&path, &reading.for_sheets(), &expected, run)?;
        let is_utf8 = str::from_utf8(&bytes).is_ok() && !bytes.contains(&0);
        let delimiter = sheet.plain_delimiter().filter(|_| is_utf8);
        self.delimiter = delimiter.ok_or_else(|| not_for_answers(&path, "it is not plain UTF-8 text"))?;
        let header: Vec<String> = (0..sheet.width()).map(|column| sheet.column_name(column).into()).collect();
        self.columns = columns_of(&header, table, targets);

        let mut needed: Vec<(Holds, &str)> =
            (0..).map(Holds::Label).zip(targets.iter().map(String::as_str)).collect();
        needed.extend(self.labeller.as_ref().map(|_| (Holds::LabelledBy, LABELLED_BY)));
        if !table.id.is_some_and(|id| self.columns.contains(&Holds::Cell(id))) {
            needed.push((Holds::Row, ROW));
        }
        if let Some((_, name)) = needed.iter().find(|(holds, _)| !self.columns.contains(holds)) {
            return Err(not_for_answers(&path, &format!("it has no column {}", quoted(name))));
        }
        if reading.decimal.is_none() {
            self.decimal = self.shown_decimal(sheet, run)?;
        }
        if !bytes.ends_with(b"\n") && !bytes.ends_with(b"\r") {
            self.file.append(b"\n")?;
        }
        Ok(())
    }

    /// The decimal mark of the `sheet`'s labels, or else the usual one for its delimiter.
    fn shown_decimal(&self, sheet: TableFile, run: &Run) -> Result<Decimal> {
        let labels: Vec<usize> = (0..self.columns.len())
            .filter(|&column| matches!(self.columns[column], Holds::Label(_)))
            .collect();
        let mut decimal = if self.delimiter == b';' { Decimal::Comma } else { Decimal::Point };
        sheet.each_part_as_text(&labels, "reading the labels", run, |mut chunk, _| {
            for cell in (0..labels.len()).flat_map(|place| chunk.names(place).levels) {
                if let Ok(Some(number)) = Marks::Unknown.read(&cell)
                    && number.fract() != 0.0
                {
                    decimal = if cell.rfind(',') > cell.rfind('.') { Decimal::Comma } else { Decimal::Point };
                }
            }
            Ok(())
        })?;
        Ok(decimal)
    }

    /// Adds the `answers` for this `row` of the `table`, one for each target.
    pub fn append(
        &mut self,
        table: &ShownTable,
        row: usize,
        chosen_by: Option<ChosenBy>,
        answers: &[Answer],
    ) -> Result<()> {
        let cell = |holds: &Holds| match *holds {
            Holds::Row => (row + 1).to_string(),
            Holds::Label(target) => self.spelled(&answers[target]),
            Holds::ChosenBy => chosen_by.map_or("", ChosenBy::word).into(),
            Holds::LabelledBy => self.labeller.clone().unwrap_or_default(),
            Holds::Cell(column) => table.columns[column].cell(row).into(),
            Holds::Nothing => String::new(),
        };
        self.write_line(self.columns.iter().map(cell).collect())
    }

    fn spelled(&self, answer: &Answer) -> String {
        let Some(label) = &answer.label else { return CANNOT_TELL.into() };
        let Some((whole, fraction)) = label.split_once('.').filter(|_| answer.is_number) else {
            return label.clone();
        };
        let is_plain = self.delimiter == b',' && self.decimal == Decimal::Point;
        let mark = if self.decimal == Decimal::Comma { ',' } else { '.' };
        // Outside plain CSV, three decimals could be a thousand.
        let zero = if fraction.len() == 3 && !is_plain { "0" } else { "" };
        format!("{whole}{mark}{fraction}{zero}")
    }

    fn write_line(&mut self, cells: Vec<String>) -> Result<()> {
        let mut writer = csv::WriterBuilder::new().delimiter(self.delimiter).from_writer(Vec::new());
        let written = writer.write_record(cells.iter().map(|cell| as_plain_text(cell).into_owned()));
        written.map_err(|error| self.file.error(error.into()))?;
        let line = writer.into_inner().map_err(|error| self.file.error(error.into_error()))?;
        self.file.append(&line)
    }
}

/// The id and the row's number come first, as in a sheet from `select`.
fn new_header(table: &ShownTable, targets: &[String]) -> Vec<String> {
    let id = table.id.map(|id| table.columns[id].name.as_str());
    let own =
        id.into_iter().chain([ROW]).chain(targets.iter().map(String::as_str)).chain([CHOSEN_BY, LABELLED_BY]);
    let mut header = Vec::<String>::new();
    let copied = table.columns.iter().map(|column| column.name.as_str());
    for name in own.chain(copied.filter(|name| ![CHOSEN_BY, LABELLED_BY].contains(&own_name(name).as_str())))
    {
        if header.iter().all(|earlier| name_key(earlier) != name_key(name)) {
            header.push(name.into());
        }
    }
    header
}

fn columns_of(header: &[String], table: &ShownTable, targets: &[String]) -> Vec<Holds> {
    let has = |name: &str| header.iter().any(|own| name_key(own) == name_key(name));
    let holds = |name: &String| {
        let key = name_key(name);
        let target = targets.iter().position(|target| name_key(target) == key);
        let cell = table.columns.iter().position(|column| name_key(&column.name) == key);
        match (own_name(name).as_str(), target, cell) {
            (_, Some(target), _) => Holds::Label(target),
            (_, _, Some(cell)) if table.id == Some(cell) => Holds::Cell(cell),
            (LABEL, ..) if targets.len() == 1 && !has(&targets[0]) => Holds::Label(0),
            (ROW, ..) => Holds::Row,
            (CHOSEN_BY, ..) => Holds::ChosenBy,
            (LABELLED_BY, ..) => Holds::LabelledBy,
            _ => cell.map_or(Holds::Nothing, Holds::Cell),
        }
    };
    header.iter().map(holds).collect()
}
