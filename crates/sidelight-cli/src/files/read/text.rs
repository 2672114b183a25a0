//! A table in delimited text: where its header is, and its rows in blocks.

use std::cmp::Reverse;

use sidelight::unstable::Wildcard;
use sidelight::unstable::cell::{Marks, quoted};
use sidelight::{Result, Run};

use super::block::{Block, Cells, Grid};
use super::columns::Heading;
use super::records::{Dialect, Records};
use super::source::Source;
use crate::files::Reading;
use crate::files::cell::trimmed;

const DELIMITERS: [u8; 4] = *b",\t;|";
/// The header is sought among this many records, or fewer if they are long.
pub const HEAD_RECORDS: usize = 60;
const HEAD_CELLS: usize = 50_000;
/// So many random numbers are in order once in 20,000 times.
const MIN_AXIS_NUMBERS: usize = 8;
const BLOCK_BYTES: usize = 4 << 20;

/// Where a text file's rows are.
#[derive(Clone)]
pub struct TextLayout {
    pub dialect: Dialect,
    pub header_line: u64,
    /// The most cells that a row may have, and the header's cells up to its last name.
    width: usize,
    named: usize,
}

/// See [`HeadRecord::rank`].
type Rank = (usize, bool, bool, usize, usize);

struct HeadRecord {
    line: u64,
    cells: Vec<String>,
}

impl HeadRecord {
    /// Without the empty cells that a trailing separator leaves.
    fn named(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    fn words(&self) -> usize {
        // Under the wrong delimiter, a whole row of numbers is one cell.
        let has_word = |cell: &&String| {
            let mut parts = cell.split(DELIMITERS.map(char::from));
            parts.any(|part| !part.is_empty() && Marks::Unknown.read(part) == Ok(None))
        };
        self.cells.iter().filter(has_word).count()
    }

    /// How likely this is the header: by the expected names that it has, then by its look, and then by
    /// the records below it that are as wide.
    fn rank(&self, below: &[HeadRecord], expected: &[Wildcard]) -> Rank {
        let has = |name: &&Wildcard| self.cells.iter().any(|cell| name.matches(cell));
        let width = self.cells.len();
        let fitting =
            below.iter().filter(|row| row.cells.len() >= self.named() && row.named() <= width).count();
        let mostly_names = 2 * self.words() > width || self.has_numbers_as_names(below);
        (expected.iter().filter(has).count(), mostly_names && width > 1, mostly_names, fitting, width)
    }

    fn has_numbers_as_names(&self, below: &[HeadRecord]) -> bool {
        // Wavelengths are in order, and the spectra below them are not.
        self.counts_from_zero()
            || (self.is_in_order() && !below.is_empty() && !below.iter().any(Self::is_in_order))
    }

    /// Whether it has many numbers, which only rise or only fall.
    fn is_in_order(&self) -> bool {
        let numbers = || self.cells.iter().filter_map(|cell| cell.replace(',', ".").parse::<f64>().ok());
        (numbers().is_sorted_by(|a, b| a < b) || numbers().is_sorted_by(|a, b| a > b))
            && numbers().count() >= MIN_AXIS_NUMBERS
    }

    /// The names that pandas gives to the columns of an array.
    fn counts_from_zero(&self) -> bool {
        let names = self.cells.iter().filter(|cell| !cell.is_empty());
        names.zip(0..).all(|(cell, position): (_, usize)| cell.parse() == Ok(position))
    }
}

/// The first records that are not blank. A fault after the first may come from trying the wrong
/// delimiter; if it is real, it is met again when the rows are read.
fn head(source: &Source, dialect: Dialect) -> Result<Vec<HeadRecord>> {
    let (mut records, mut head, mut cells) = (Records::new(source, dialect, false), Vec::new(), 0);
    while head.len() < HEAD_RECORDS && (cells < HEAD_CELLS || head.len() < 5) {
        match records.advance() {
            Ok(true) if records.is_blank() => continue,
            Ok(true) => records.rejoin_spaced_quotes(),
            Err(error) if head.is_empty() => return Err(error),
            _ => break,
        }
        let text = |cell| trimmed(&String::from_utf8_lossy(cell)).to_owned();
        head.push(HeadRecord { line: records.line, cells: records.cells().map(text).collect() });
        cells += records.record().1.len();
    }
    Ok(head)
}

impl TextLayout {
    /// Finds the delimiter and the header, which is expected to have some of these names.
    pub fn find(
        source: &Source,
        gzip: bool,
        reading: &Reading,
        expected: &[Wildcard],
        run: &Run,
    ) -> Result<(Self, Vec<Heading>)> {
        let delimiters = reading.delimiter.map_or(DELIMITERS.to_vec(), |given| vec![given]);
        let dialect = |delimiter| Dialect { gzip, encoding: reading.encoding, delimiter, is_sheet: false };
        Self::among(source, delimiters.into_iter().map(dialect), expected, run)
    }

    /// Finds the header in the text that a workbook's sheet was turned into.
    pub fn of_sheet(source: &Source, expected: &[Wildcard], run: &Run) -> Result<(Self, Vec<Heading>)> {
        let dialect = Dialect { gzip: false, encoding: None, delimiter: b',', is_sheet: true };
        Self::among(source, [dialect], expected, run)
    }

    fn among(
        source: &Source,
        dialects: impl IntoIterator<Item = Dialect>,
        expected: &[Wildcard],
        run: &Run,
    ) -> Result<(Self, Vec<Heading>)> {
        let mut best: Option<(Rank, Dialect, usize, usize, HeadRecord)> = None;
        for dialect in dialects {
            let mut head = match head(source, dialect) {
                Ok(head) => head,
                Err(_) if best.is_some() => continue,
                Err(error) => return Err(error),
            };
            let ranks = (0..head.len()).map(|at| (head[at].rank(&head[at + 1..], expected), Reverse(at)));
            match (ranks.max(), &best) {
                (Some((rank, _)), Some((highest, ..))) if rank <= *highest => {}
                (Some((rank, Reverse(at))), _) => {
                    // Rows may all end in a separator that the header lacks.
                    let narrowest = head[at + 1..].iter().map(|row| row.cells.len()).min().unwrap_or(0);
                    best =
                        Some((rank, dialect, at, narrowest.max(head[at].cells.len()), head.swap_remove(at)));
                }
                (None, _) => {}
            }
        }
        let empty = || source.error("the file is empty; it needs a header and rows");
        let ((_, _, mostly_names, ..), dialect, skipped, width, header) = best.ok_or_else(empty)?;
        let line = header.line;
        if header.cells.iter().any(|cell| cell.contains('\0')) {
            return Err(source.error(
                "this is not UTF-8 text; give a CSV, TSV or Parquet file, or name its encoding, such as \
                 --encoding utf-16le",
            ));
        }
        if header.words() == 0 && !mostly_names {
            let problem = "the first row holds numbers, not names; add a header that names the columns";
            return Err(source.line_error(line, problem));
        }
        if skipped > 0 {
            let name = source.name.display();
            run.warn(&format!("{name}: the header is on line {line}, so the lines above it are skipped"));
        }
        let layout = Self { dialect, header_line: line, width, named: header.named() };
        let headings = header.cells.into_iter().take(layout.named).map(Heading::text).collect();
        Ok((layout, headings))
    }

    /// The rows, `rows` at a time, showing these columns.
    pub fn blocks(&self, source: &Source, columns: &[usize], rows: usize, last: bool) -> TextBlocks {
        TextBlocks {
            records: Records::new(source, self.dialect, last),
            layout: self.clone(),
            columns: columns.to_vec(),
            rows,
            totals: 0,
            last_total: None,
        }
    }
}

/// See [`TextLayout::blocks`].
pub struct TextBlocks {
    records: Records,
    layout: TextLayout,
    columns: Vec<usize>,
    rows: usize,
    /// The rows that begin with a word like "Total", and that word if the latest row is one of them.
    totals: usize,
    last_total: Option<(u64, String)>,
}

impl TextBlocks {
    pub fn next_block(&mut self, source: &Source) -> Result<Option<Block>> {
        let (mut grid, mut lines) = (Grid::new(self.layout.named, self.rows), Vec::with_capacity(self.rows));
        while lines.len() < self.rows && grid.bytes() < BLOCK_BYTES {
            if !self.records.advance()? {
                self.refuse_totals(source)?;
                break;
            }
            if self.records.line > self.layout.header_line && !self.records.is_blank() {
                self.check_width()?;
                self.note_totals();
                let (bytes, ends) = self.records.record();
                grid.push_row(bytes, ends);
                lines.push(self.records.line);
            }
        }
        let grid = std::sync::Arc::new(grid);
        let columns = self.columns.iter().map(|&column| Cells::Text(grid.clone(), column)).collect();
        Ok((!lines.is_empty()).then(|| Block { columns, lines, share_read: self.records.share_read() }))
    }

    fn check_width(&mut self) -> Result<()> {
        let TextLayout { width, named, .. } = self.layout;
        if self.records.record().1.len() > named {
            self.records.rejoin_spaced_quotes();
        }
        let found = self.records.record().1.len();
        let spare_are_empty = || self.records.cells().skip(named).all(|cell| cell.trim_ascii().is_empty());
        if found == named || (found > named && found <= width && spare_are_empty()) {
            return Ok(());
        }
        let remedy = match self.layout.dialect.delimiter {
            _ if found < named => "complete the row, or delete it if it is not data".into(),
            mark => format!(
                "name every column, and put quotes around a cell that has {:?} in it",
                char::from(mark)
            ),
        };
        let cells = if found == 1 { "cell" } else { "cells" };
        Err(self
            .records
            .error(format!("the row has {found} {cells} but the header has {named} names; {remedy}")))
    }

    fn note_totals(&mut self) {
        let first = self.records.cells().map(<[u8]>::trim_ascii).find(|cell| !cell.is_empty()).unwrap_or(b"");
        let word = first.strip_suffix(b":").unwrap_or(first);
        let is_total = ["total", "totals", "grand total", "sum"]
            .iter()
            .any(|total| word.eq_ignore_ascii_case(total.as_bytes()));
        self.last_total = is_total.then(|| (self.records.line, String::from_utf8_lossy(first).into_owned()));
        self.totals += usize::from(is_total);
    }

    /// A last row that alone begins with "Total" would pass for an extreme row of data.
    fn refuse_totals(&self, source: &Source) -> Result<()> {
        match &self.last_total {
            Some((line, word)) if self.totals == 1 => Err(source.line_error(
                *line,
                format!(
                    "the last row begins with {}, so it seems to sum up the others; delete it, or move it up \
                     if it is data",
                    quoted(word)
                ),
            )),
            _ => Ok(()),
        }
    }
}
