//! Tables of results, as CSV, TSV, Parquet or a workbook, a chunk at a time.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Float64Array, Int64Array, RecordBatch};
use arrow_schema::DataType;
use flate2::write::GzEncoder;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use sidelight::{Assignments, Error, Result, ValueKind};

use super::typed::{type_of_kind, typed};
use super::workbook::{Choices, WorkbookWriter};
use super::{Destination, Output};
use crate::files::{Names, as_plain_text};

/// Some rows of one column. NaN is an empty cell.
#[derive(Debug, Clone)]
pub enum Field {
    /// Text.
    Names(Names),
    /// The cells of an input, and the type that they get in Parquet.
    Copied(Names, DataType),
    /// Numbers in single precision.
    Narrow(Vec<f32>),
    /// Numbers in double precision.
    Wide(Vec<f64>),
    /// Whole numbers.
    Counts(Vec<i64>),
}

impl Field {
    /// From each row's text.
    pub fn text<S: Into<String>>(values: impl IntoIterator<Item = S>) -> Self {
        Self::Names(each_row(values))
    }

    /// From each row's task, in the type that the ids of the `known` tasks came in.
    pub fn tasks<S: Into<String>>(ids: impl IntoIterator<Item = S>, known: &Assignments) -> Self {
        Self::Copied(each_row(ids), type_of_kind(known.kind(), known.tasks()))
    }

    pub(super) fn rows(&self) -> usize {
        match self {
            Self::Names(names) | Self::Copied(names, _) => names.codes.len(),
            Self::Narrow(values) => values.len(),
            Self::Wide(values) => values.len(),
            Self::Counts(values) => values.len(),
        }
    }

    fn array(&self) -> ArrayRef {
        match self {
            Self::Names(names) => typed(names, &type_of_kind(names.kind, &names.levels)),
            Self::Copied(names, data_type) => typed(names, data_type),
            Self::Narrow(values) => Arc::new(Float32Array::from(values.clone())),
            Self::Wide(values) => Arc::new(Float64Array::from(values.clone())),
            Self::Counts(values) => Arc::new(Int64Array::from(values.clone())),
        }
    }
}

fn each_row<S: Into<String>>(values: impl IntoIterator<Item = S>) -> Names {
    let levels: Vec<String> = values.into_iter().map(Into::into).collect();
    Names { codes: (0..levels.len() as u32).collect(), levels, kind: ValueKind::Text }
}

/// What a table's name asks for: `.tsv`, `.parquet`, `.xlsx` or CSV, with `.gz` to compress text.
#[derive(Clone, Copy)]
pub(super) enum Format {
    Text { delimiter: u8, gzip: bool },
    Parquet,
    Workbook,
}

impl Format {
    pub fn of(path: &Path) -> Self {
        let name = path.to_string_lossy().to_lowercase();
        let delimiter = if name.trim_end_matches(".gz").ends_with(".tsv") { b'\t' } else { b',' };
        if name.ends_with(".parquet") {
            Self::Parquet
        } else if name.ends_with(".xlsx") {
            Self::Workbook
        } else {
            Self::Text { delimiter, gzip: name.ends_with(".gz") }
        }
    }
}

enum Sink {
    Plain(Output),
    Gzip(Box<GzEncoder<Output>>),
    Parquet(Box<ArrowWriter<Output>>),
    Workbook(Box<WorkbookWriter>, Output),
}

/// Writes the format that the file's name asks for.
pub struct TableWriter {
    destination: Destination,
    format: Format,
    header: Vec<String>,
    choices: Vec<Choices>,
    /// Opened with the first rows, so that nothing is printed if they fail.
    sink: Option<Sink>,
}

impl TableWriter {
    /// A table with these column names.
    pub fn new(
        destination: &Destination,
        header: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self> {
        let header: Vec<String> = header.into_iter().map(Into::into).collect();
        let mut seen = HashSet::new();
        if let Some(name) = header.iter().find(|&name| !seen.insert(name)) {
            return Err(Error::Options(format!(
                "the output would have two columns named {name:?}; rename the input's"
            )));
        }
        let format = Format::of(destination.path().unwrap_or(Path::new("-")));
        Ok(Self { destination: destination.clone(), format, header, choices: Vec::new(), sink: None })
    }

    /// In a workbook, the cells of these columns get a list to pick from.
    pub fn offering(self, choices: Vec<Choices>) -> Self {
        Self { choices, ..self }
    }

    /// Writes a table that is all at hand.
    pub fn whole(
        destination: &Destination,
        header: impl IntoIterator<Item = impl Into<String>>,
        fields: &[Field],
    ) -> Result<()> {
        let mut writer = Self::new(destination, header.into_iter().map(Into::<String>::into))?;
        writer.write(fields)?;
        writer.finish()
    }

    /// Adds rows: a field for each column.
    pub fn write(&mut self, fields: &[Field]) -> Result<()> {
        let first = self.sink.is_none();
        let mut sink = self.sink.take().map_or_else(|| self.open(fields), Ok)?;
        let written = match &mut sink {
            Sink::Plain(output) => self.write_text(output, fields, first),
            Sink::Gzip(encoder) => self.write_text(encoder, fields, first),
            Sink::Parquet(writer) => self.batch(fields).and_then(|batch| Ok(writer.write(&batch)?)),
            Sink::Workbook(writer, _) => writer.write(fields),
        };
        self.sink = Some(sink);
        written.map_err(|error| self.destination.error(error))
    }

    fn open(&self, fields: &[Field]) -> Result<Sink> {
        let output = self.destination.create()?;
        if let Format::Workbook = self.format {
            let writer = WorkbookWriter::new(&self.header).map_err(|error| self.destination.error(error))?;
            return Ok(Sink::Workbook(writer.into(), output));
        }
        let Format::Text { gzip, .. } = self.format else {
            let settings = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
            let writer = self
                .batch(fields)
                .and_then(|batch| Ok(ArrowWriter::try_new(output, batch.schema(), Some(settings))?));
            return Ok(Sink::Parquet(Box::new(writer.map_err(|error| self.destination.error(error))?)));
        };
        Ok(if gzip {
            Sink::Gzip(GzEncoder::new(output, flate2::Compression::fast()).into())
        } else {
            Sink::Plain(output)
        })
    }

    fn batch(&self, fields: &[Field]) -> io::Result<RecordBatch> {
        let columns = self.header.iter().zip(fields).map(|(name, field)| (name, field.array(), true));
        RecordBatch::try_from_iter_with_nullable(columns).map_err(io::Error::other)
    }

    fn write_text(&self, output: &mut dyn Write, fields: &[Field], with_header: bool) -> io::Result<()> {
        let delimiter = if let Format::Text { delimiter, .. } = self.format { delimiter } else { b',' };
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        if with_header {
            writer.write_record(self.header.iter().map(|name| as_plain_text(name).into_owned()))?;
        }
        let levels = fields.iter().map(|field| match field {
            Field::Names(names) | Field::Copied(names, _) => {
                names.levels.iter().map(|level| as_plain_text(level)).collect()
            }
            _ => Vec::new(),
        });
        let (levels, mut digits): (Vec<_>, _) = (levels.collect(), ryu::Buffer::new());
        for row in 0..fields.first().map_or(0, Field::rows) {
            for (field, levels) in fields.iter().zip(&levels) {
                match field {
                    Field::Names(names) | Field::Copied(names, _) => {
                        writer.write_field(levels.get(names.codes[row] as usize).map_or("", |level| level))
                    }
                    Field::Narrow(values) if !values[row].is_nan() => {
                        writer.write_field(digits.format(values[row]))
                    }
                    Field::Wide(values) if !values[row].is_nan() => {
                        writer.write_field(digits.format(values[row]))
                    }
                    Field::Counts(values) => writer.write_field(values[row].to_string()),
                    _ => writer.write_field(""),
                }?;
            }
            writer.write_record(None::<&str>)?;
        }
        output.write_all(&writer.into_inner().map_err(|error| error.into_error())?)
    }

    /// Puts the file in place. With no rows, it has the header alone.
    pub fn finish(mut self) -> Result<()> {
        if self.sink.is_none() {
            self.write(&vec![Field::Names(Names::default()); self.header.len()])?;
        }
        let output = match self.sink {
            Some(Sink::Plain(output)) => Ok(output),
            Some(Sink::Gzip(encoder)) => encoder.finish(),
            Some(Sink::Parquet(writer)) => writer.into_inner().map_err(io::Error::from),
            Some(Sink::Workbook(writer, mut output)) => {
                writer.finish(&self.choices, &mut output).map(|()| output)
            }
            None => return Ok(()),
        };
        output.map_err(|error| self.destination.error(error))?.finish()
    }
}
