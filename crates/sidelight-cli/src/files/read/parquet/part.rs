//! One Parquet file: its footer, and its batches of rows.

use std::cell::Cell;
use std::fmt::Display;
use std::fs::File;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::{Arc, Once};

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef, TimeUnit};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ProjectionMask};
use parquet::basic::Type;
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataReader};
use parquet::schema::types::TypePtr;
use sidelight::{Error, Result, limits};

use super::Zone;
use super::cells::stored_as;
use super::meaning::Meaning;
use crate::files::read::columns::Stored;
use crate::files::read::source::Source;

pub struct Part {
    pub name: PathBuf,
    /// The parts of a folder are opened one at a time, since there may be thousands.
    source: Option<Source>,
    metadata: ArrowReaderMetadata,
    /// The types that its writer gave.
    pub schema: SchemaRef,
    /// The time zone of each field, as far as the writer gave any.
    pub zones: Vec<Option<Zone>>,
    /// The columns and values that its folders' names give.
    pub keys: Vec<(String, Option<String>)>,
}

thread_local! {
    static DECODING: Cell<bool> = const { Cell::new(false) };
}

/// Calls the decoder, which meets some damage with a panic.
fn decode<T, E: Display>(name: &std::path::Path, call: impl FnOnce() -> Result<T, E>) -> Result<T> {
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |about| {
            if !DECODING.get() {
                report(about)
            }
        }));
    });
    DECODING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| call().map_err(|error| error.to_string())));
    DECODING.set(false);
    outcome.unwrap_or_else(|_| Err("it is damaged".into())).map_err(|cause| {
        Error::Input(format!(
            "{}: the Parquet file cannot be read ({cause}); copy or write it again",
            name.display()
        ))
    })
}

/// `metadata` with each field that `retype` has another type for in that.
fn retyped(
    metadata: &ArrowReaderMetadata,
    retype: impl Fn(usize, &DataType) -> Option<DataType>,
) -> parquet::errors::Result<ArrowReaderMetadata> {
    let field = |(at, field): (usize, &FieldRef)| match retype(at, field.data_type()) {
        Some(data_type) => Arc::new(Field::clone(field).with_data_type(data_type)),
        None => field.clone(),
    };
    let written = metadata.schema();
    let fields: Fields = written.fields().iter().enumerate().map(field).collect();
    if fields == *written.fields() {
        return Ok(metadata.clone());
    }
    let schema = Schema::new_with_metadata(fields, written.metadata().clone());
    ArrowReaderMetadata::try_new(
        metadata.metadata().clone(),
        ArrowReaderOptions::new().with_schema(schema.into()),
    )
}

/// With each categorical column that is not text as its plain values, which is all that the reader can decode.
fn without_dictionaries(metadata: &ArrowReaderMetadata) -> parquet::errors::Result<ArrowReaderMetadata> {
    retyped(metadata, |_, data_type| match data_type {
        DataType::Dictionary(_, values) if stored_as(values) != Stored::Strings => {
            Some(DataType::clone(values))
        }
        _ => None,
    })
}

/// With INT96 timestamps in microseconds, as Spark has them, unless their writer gave a unit. The reader's own choice,
/// nanoseconds, wraps around outside the years 1677 to 2262.
fn with_int96_in_microseconds(
    metadata: &ArrowReaderMetadata,
) -> parquet::errors::Result<ArrowReaderMetadata> {
    let mut notes = metadata.metadata().file_metadata().key_value_metadata().into_iter().flatten();
    let has_units = notes.any(|note| note.key == ARROW_SCHEMA_META_KEY);
    let stored = metadata.parquet_schema().root_schema().get_fields();
    let is_int96 = |field: &TypePtr| field.is_primitive() && field.get_physical_type() == Type::INT96;
    retyped(metadata, |at, data_type| {
        let is_open = !has_units && data_type.is_temporal() && stored.get(at).is_some_and(is_int96);
        is_open.then_some(DataType::Timestamp(TimeUnit::Microsecond, None))
    })
}

/// The footer, with the count of rows that its row groups have. Some writers leave the file's own count at zero, and the
/// reader would then give no rows.
fn read_footer(file: &File) -> parquet::errors::Result<ArrowReaderMetadata> {
    let footer = ParquetMetaDataReader::new().parse_and_finish(file)?;
    let about = footer.file_metadata();
    let recounted = FileMetaData::new(
        about.version(),
        footer.row_groups().iter().map(|group| group.num_rows()).fold(0, i64::saturating_add),
        about.created_by().map(String::from),
        about.key_value_metadata().cloned(),
        about.schema_descr_ptr(),
        about.column_orders().cloned(),
    );
    let footer = ParquetMetaData::new(recounted, footer.into_builder().take_row_groups());
    with_int96_in_microseconds(&ArrowReaderMetadata::try_new(footer.into(), ArrowReaderOptions::new())?)
}

impl Part {
    /// Reads the footer. A part of a folder has `keys`.
    pub fn open(source: &Source, keys: Option<Vec<(String, Option<String>)>>) -> Result<Self> {
        let (file, name) = (source.whole_file()?, source.name.clone());
        let written = decode(&name, || read_footer(&file))?;
        Ok(Self {
            metadata: decode(&name, || without_dictionaries(&written))?,
            schema: written.schema().clone(),
            zones: Zone::of_fields(written.metadata().file_metadata()).unwrap_or_default(),
            source: keys.is_none().then(|| source.clone()),
            keys: keys.unwrap_or_default(),
            name,
        })
    }

    pub fn error(&self, problem: impl Display) -> Error {
        Error::Input(format!("{}: {problem}", self.name.display()))
    }

    pub fn rows(&self) -> u64 {
        self.metadata.metadata().file_metadata().num_rows().max(0) as u64
    }

    /// The values that a row has on average in this `field`, by the footer.
    pub fn row_values(&self, field: usize) -> usize {
        let schema = self.metadata.parquet_schema();
        let leaf = (0..schema.num_columns()).find(|&leaf| schema.get_column_root_idx(leaf) == field);
        let groups = self.metadata.metadata().row_groups();
        let chunks = groups.iter().filter_map(|group| group.columns().get(leaf?));
        let values = chunks.map(|chunk| chunk.num_values().max(0) as u64).fold(0, u64::saturating_add);
        values.div_ceil(self.rows().max(1)).min(limits::COLUMNS as u64) as usize
    }

    pub fn meaning(&self, field: usize) -> Meaning {
        let stored = self.metadata.parquet_schema().root_schema().get_fields().get(field);
        stored.map_or(Meaning::Plain, |stored| Meaning::of(self.schema.field(field), stored))
    }

    /// The columns that pandas or Dask wrote for a frame's index.
    pub fn index_names(&self) -> Vec<String> {
        let about = self.schema.metadata().get("pandas").and_then(|text| serde_json::from_str(text).ok());
        let about: serde_json::Value = about.unwrap_or_default();
        about["index_columns"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|name| name.as_str().map(String::from))
            .collect()
    }

    /// These `fields`, in the file's order, `rows` at a time.
    pub fn batches(&self, fields: &[usize], rows: usize) -> Result<Batches> {
        let file = self.source.clone().map_or_else(|| Source::open(&self.name), Ok)?.whole_file()?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone());
        let reader = decode(&self.name, || {
            let mask = ProjectionMask::roots(builder.parquet_schema(), fields.iter().copied());
            builder.with_projection(mask).with_batch_size(rows).build()
        })?;
        Ok(Batches { reader, name: self.name.clone() })
    }
}

pub struct Batches {
    reader: ParquetRecordBatchReader,
    name: PathBuf,
}

impl Batches {
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        decode(&self.name, || self.reader.next().transpose())
    }
}
