//! Tells a table that a command wrote, which it may replace, from one that holds someone's work.
//!
//! A written table gets its kind and checksum as an extended attribute, which shows any later edit. A table
//! that has none, such as a copy, is judged by its shape.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::CrcReader;
use flate2::read::MultiGzDecoder;
use parquet::file::reader::{FileReader, SerializedFileReader};
use sidelight::Result;
use sidelight::unstable::{attribute, check_replaceable, set_attribute};
use wildmatch::WildMatch;

use super::table::Format;

const ATTRIBUTE: &str = "user.sidelight.table";

/// A kind of table that a command writes.
#[derive(Debug, Clone)]
pub struct TableKind {
    name: &'static str,
    columns: &'static [&'static str],
    copied: Vec<String>,
}

impl TableKind {
    /// A table of `name`, which has each of these columns. A wildcard stands for any number.
    pub const fn new(name: &'static str, columns: &'static [&'static str]) -> Self {
        Self { name, columns, copied: Vec::new() }
    }

    /// The header of a table whose columns are always the same.
    pub fn columns(&self) -> Vec<&'static str> {
        self.columns.to_vec()
    }

    /// One that may have these columns too, such as those that it copies from the input.
    pub fn beside(mut self, more: Vec<String>) -> Self {
        self.copied.extend(more);
        self
    }

    /// Refuses a file at `path` that is not such a table as it was written.
    pub(super) fn check(&self, path: &Path) -> Result<()> {
        check_replaceable(path, &format!("a table of {}", self.name), |file| {
            let Ok(Some(noted)) = attribute(&file, ATTRIBUTE) else {
                return Ok(header(file, Format::of(path)).is_some_and(|header| self.has(&header)));
            };
            let mut bytes = CrcReader::new(file);
            io::copy(&mut bytes, &mut io::sink())?;
            Ok(noted == self.note(bytes.crc().sum()).as_bytes())
        })
    }

    /// Notes that such a table with this checksum was written, if the file system has room for the note.
    pub(super) fn record(&self, path: &Path, checksum: u32) {
        _ = set_attribute(path, ATTRIBUTE, self.note(checksum).as_bytes());
    }

    fn note(&self, checksum: u32) -> String {
        format!("{}, CRC-32 {checksum:08x}", self.name)
    }

    fn has(&self, header: &[String]) -> bool {
        let patterns: Vec<_> = self.columns.iter().map(|column| WildMatch::new(column)).collect();
        let is_own =
            |name: &String| self.copied.contains(name) || patterns.iter().any(|own| own.matches(name));
        let is_there = |column: &&str| column.contains('*') || header.iter().any(|name| name == column);
        header.iter().all(is_own) && self.columns.iter().all(is_there)
    }
}

/// The names of the columns; `None` unless the file is a table in the form that we write.
fn header(file: File, format: Format) -> Option<Vec<String>> {
    // Its shape does not show whether someone has filled a workbook in.
    if let Format::Workbook = format {
        return None;
    }
    let Format::Text { delimiter, gzip } = format else {
        let reader = SerializedFileReader::new(file).ok()?;
        let fields = reader.metadata().file_metadata().schema().get_fields();
        return Some(fields.iter().map(|field| field.name().to_owned()).collect());
    };
    let bytes: Box<dyn Read> = if gzip { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut text = BufReader::new(bytes);
    // A spreadsheet has saved it.
    if text.fill_buf().ok()?.iter().find(|byte| matches!(byte, b'\r' | b'\n')) == Some(&b'\r') {
        return None;
    }
    let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).from_reader(text);
    let names = reader.headers().ok()?.iter().map(String::from).collect();
    // A row with another number of cells is an error.
    reader.byte_records().all(|row| row.is_ok()).then_some(names)
}
