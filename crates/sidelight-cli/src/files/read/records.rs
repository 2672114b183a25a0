//! Delimited text to records, each with the line on which it starts.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use csv_core::ReadRecordResult;
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use sidelight::{Error, Result, limits};

use super::source::Source;

/// The bytes in one row. A million columns of numbers need half as many.
const MAX_RECORD_BYTES: usize = 64 << 20;
const OPEN_QUOTE: &str = "a quotation mark here is not closed where its cell ends; close it or remove it";

/// How a text file is stored.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub gzip: bool,
    pub encoding: Option<&'static Encoding>,
    pub delimiter: u8,
    /// Whether it stands for a sheet, whose lines are its rows, whatever line breaks their cells have.
    pub is_sheet: bool,
}

/// The records of a text file, one at a time. Empty lines are skipped.
pub struct Records {
    source: Source,
    input: BufReader<Box<dyn Read + Send>>,
    position: Arc<AtomicU64>,
    length: Option<u64>,
    dialect: Dialect,
    splitter: csv_core::Reader,
    /// The current record's cells end to end, with room to spare, and where each ends.
    bytes: Vec<u8>,
    ends: Vec<usize>,
    width: usize,
    /// The record as written, if it may span lines.
    written: Vec<u8>,
    /// The line on which the current record starts, counting from 1.
    pub line: u64,
    lines_ended: u64,
    after_return: bool,
}

impl Records {
    pub fn new(source: &Source, dialect: Dialect, last: bool) -> Self {
        let stored = source.bytes(last);
        let position = stored.position.clone();
        let plain: Box<dyn Read + Send> =
            if dialect.gzip { Box::new(MultiGzDecoder::new(stored)) } else { Box::new(stored) };
        let text = DecodeReaderBytesBuilder::new()
            .encoding(dialect.encoding)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(plain);
        Self {
            source: source.clone(),
            input: BufReader::with_capacity(1 << 16, Box::new(text)),
            position,
            length: source.length(),
            dialect,
            splitter: csv_core::ReaderBuilder::new().delimiter(dialect.delimiter).build(),
            bytes: vec![0; 1024],
            ends: vec![0; 64],
            width: 0,
            written: Vec::new(),
            line: 0,
            lines_ended: 0,
            after_return: false,
        }
    }

    /// Moves to the next record, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        if !self.skip_line_ends().map_err(|error| self.read_error(error))? {
            return Ok(false);
        }
        self.line = self.lines_ended + 1;
        self.written.clear();
        let (first_line, mut length) = (self.splitter.line(), 0);
        self.width = 0;
        loop {
            let input = match self.input.fill_buf() {
                Ok(input) => input,
                Err(error) => return Err(self.read_error(error)),
            };
            // A line end stands in for the end of the file, which would close an open quote in silence.
            let (input, at_end) = if input.is_empty() { (&b"\n"[..], true) } else { (input, false) };
            let (result, read, wrote, ended) =
                self.splitter.read_record(input, &mut self.bytes[length..], &mut self.ends[self.width..]);
            (length, self.width) = (length + wrote, self.width + ended);
            let finished = result == ReadRecordResult::Record;
            self.after_return = finished && input[..read].ends_with(b"\r");
            let lines = self.splitter.line() - first_line + u64::from(self.after_return);
            if !finished || lines > 1 {
                self.written.extend_from_slice(&input[..read]);
            }
            self.input.consume(if at_end { 0 } else { read });
            match result {
                _ if finished && lines > 1 && !self.quotes_end_cells() => return Err(self.error(OPEN_QUOTE)),
                _ if finished => {
                    self.lines_ended += if self.dialect.is_sheet { 1 } else { lines };
                    return Ok(true);
                }
                ReadRecordResult::OutputFull | ReadRecordResult::OutputEndsFull => self.make_room(result)?,
                _ if at_end => return Err(self.error(OPEN_QUOTE)),
                _ => {}
            }
        }
    }

    /// Returns whether anything follows.
    fn skip_line_ends(&mut self) -> io::Result<bool> {
        loop {
            let byte = match self.input.fill_buf()?.first() {
                Some(&byte @ (b'\r' | b'\n')) => byte,
                other => return Ok(other.is_some()),
            };
            self.lines_ended += u64::from(byte == b'\r' || !self.after_return);
            self.after_return = byte == b'\r';
            self.input.consume(1);
        }
    }

    fn make_room(&mut self, full: ReadRecordResult) -> Result<()> {
        let (mebibytes, columns) = (MAX_RECORD_BYTES >> 20, limits::COLUMNS);
        match full {
            ReadRecordResult::OutputFull if self.bytes.len() >= MAX_RECORD_BYTES => {
                return Err(self.error(format!(
                    "the row is longer than the limit of {mebibytes} MiB; look for a quotation mark that is not closed"
                )));
            }
            ReadRecordResult::OutputFull => self.bytes.resize(2 * self.bytes.len(), 0),
            _ if self.ends.len() >= columns => {
                let problem =
                    format!("the row has more cells than the limit of {columns}; use fewer columns");
                return Err(self.error(problem));
            }
            _ => self.ends.resize(columns.min(2 * self.ends.len()), 0),
        }
        Ok(())
    }

    /// Whether every closing quote ends its cell. If not, two stray quotes have swallowed the rows between them.
    fn quotes_end_cells(&self) -> bool {
        let (mut inside, mut previous, mut closed) = (false, self.dialect.delimiter, false);
        for &byte in &self.written {
            if closed && !matches!(byte, b'"' | b' ' | b'\r' | b'\n') && byte != self.dialect.delimiter {
                return false;
            }
            let toggles = byte == b'"' && (inside || closed || previous == self.dialect.delimiter);
            (closed, inside, previous) = (toggles && inside, inside ^ toggles, byte);
        }
        true
    }

    /// Joins the pieces of a cell such as ` "red, dark"`, whose quotes did not count because of the space.
    pub fn rejoin_spaced_quotes(&mut self) {
        let (mut bytes, mut ends, mut open) = (Vec::new(), Vec::new(), false);
        for cell in self.cells() {
            let opens = !open && cell.starts_with(b" ") && cell.trim_ascii().starts_with(b"\"");
            let odd = cell.iter().filter(|&&byte| byte == b'"').count() % 2 == 1;
            open = if open { !odd } else { opens && odd };
            bytes.extend_from_slice(cell);
            if open { bytes.push(self.dialect.delimiter) } else { ends.push(bytes.len()) }
        }
        if !open && ends.len() < self.width {
            self.bytes.resize(self.bytes.len().max(bytes.len()).next_power_of_two(), 0);
            self.bytes[..bytes.len()].copy_from_slice(&bytes);
            self.ends[..ends.len()].copy_from_slice(&ends);
            self.width = ends.len();
        }
    }

    /// The current record's cells end to end, and where each ends.
    pub fn record(&self) -> (&[u8], &[usize]) {
        let ends = &self.ends[..self.width];
        (&self.bytes[..ends.last().copied().unwrap_or(0)], ends)
    }

    pub fn cells(&self) -> impl Iterator<Item = &[u8]> {
        let (bytes, ends) = self.record();
        ends.iter().scan(0, |start, &end| Some(&bytes[std::mem::replace(start, end)..end]))
    }

    /// Whether the record has nothing but separators and space.
    pub fn is_blank(&self) -> bool {
        self.record().0.iter().all(|&byte| byte.is_ascii_whitespace() || byte == 0x1a)
    }

    /// The share of the file that has been read, if its length is known.
    pub fn share_read(&self) -> Option<f64> {
        Some(self.position.load(Ordering::Relaxed) as f64 / self.length?.max(1) as f64)
    }

    /// A fault of the current record.
    pub fn error(&self, problem: impl std::fmt::Display) -> Error {
        self.source.line_error(self.line, problem)
    }

    fn read_error(&self, error: io::Error) -> Error {
        match error.raw_os_error() {
            None if self.dialect.gzip => {
                self.source.error(format!("the gzip data is damaged or cut short ({error}); copy it again"))
            }
            _ => self.source.io_error(error),
        }
    }
}
