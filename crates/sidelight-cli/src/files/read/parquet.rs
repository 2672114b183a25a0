//! A table in Parquet. Lists of numbers become a column for each element.

use std::fmt::Display;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrowPrimitiveType, RecordBatch, types};
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use sidelight::unstable::cell::{spell_days, spell_moment};
use sidelight::unstable::{Storage, spell_number};
use sidelight::{Error, Result, ValueKind, limits};

use super::block::{Block, Cells, Grid};
use super::columns::{Heading, Stored};
use super::source::Source;

/// What a Parquet file's footer says.
#[derive(Clone)]
pub struct ParquetLayout {
    metadata: ArrowReaderMetadata,
    /// Where each of our columns is in the file.
    origins: Vec<Origin>,
}

#[derive(Clone, Copy)]
struct Origin {
    field: usize,
    /// The position in the list, and the list's length.
    element: Option<(usize, usize)>,
}

fn damaged(source: &Source, error: impl Display) -> Error {
    source
        .error(format!("the Parquet file cannot be read ({error}); write it again, with Snappy or Zstandard"))
}

fn stored_as(kind: &DataType) -> Stored {
    use DataType::*;
    match kind {
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => Stored::Strings,
        Dictionary(_, values) if !matches!(stored_as(values), Stored::Other(_)) => Stored::Names,
        _ if numbers(&arrow_array::new_empty_array(kind)).is_some() => Stored::Numbers,
        _ => Stored::Other(kind.to_string()),
    }
}

/// The type that a column's values have as levels, classes or ids.
fn value_kind(kind: &DataType) -> ValueKind {
    match kind {
        DataType::Dictionary(_, values) => value_kind(values),
        DataType::Boolean => ValueKind::Boolean,
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => ValueKind::Date,
        _ if kind.is_integer() => ValueKind::Integer,
        _ if kind.is_numeric() => ValueKind::Float,
        _ => ValueKind::Text,
    }
}

fn heading(name: &str, data_type: &DataType) -> Heading {
    let (stored, kind) = (stored_as(data_type), value_kind(data_type));
    let storage = match stored {
        Stored::Strings => Storage::Strings,
        Stored::Numbers if kind == ValueKind::Date => Storage::Dates(None),
        _ if data_type.is_temporal() => Storage::Durations,
        _ => Storage::Plain,
    };
    let can_be_copied =
        *data_type != DataType::UInt64 && (data_type.is_floating() || kind != ValueKind::Float);
    Heading { stored, storage, kind, can_be_copied, ..Heading::text(name.into()) }
}

/// `metadata` with each categorical column that is not text as its plain values, which is all that the reader can decode.
fn without_dictionaries(metadata: &ArrowReaderMetadata) -> parquet::errors::Result<ArrowReaderMetadata> {
    let plain = |field: &FieldRef| match field.data_type() {
        DataType::Dictionary(_, values) if stored_as(values) != Stored::Strings => {
            Arc::new(Field::clone(field).with_data_type(DataType::clone(values)))
        }
        _ => field.clone(),
    };
    let fields: Fields = metadata.schema().fields().iter().map(plain).collect();
    if fields == *metadata.schema().fields() {
        return Ok(metadata.clone());
    }
    ArrowReaderMetadata::try_new(
        metadata.metadata().clone(),
        ArrowReaderOptions::new().with_schema(Schema::new(fields).into()),
    )
}

impl ParquetLayout {
    pub fn find(source: &Source) -> Result<(Self, Vec<Heading>)> {
        let metadata = ArrowReaderMetadata::load(&source.whole_file()?, Default::default());
        let written = metadata.map_err(|error| damaged(source, error))?;
        let metadata = without_dictionaries(&written).map_err(|error| damaged(source, error))?;
        let mut layout = Self { metadata, origins: Vec::new() };
        let mut headings = Vec::new();
        for (field, about) in written.schema().fields().iter().enumerate() {
            let name = about.name().trim();
            let length = match about.data_type() {
                DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _)
                    if stored_as(item.data_type()) == Stored::Numbers =>
                {
                    layout.list_length(source, field)?
                }
                _ => 0,
            };
            if headings.len() + length.max(1) > limits::COLUMNS {
                return Err(
                    source.error(format!("there are more columns than the limit of {}", limits::COLUMNS))
                );
            }
            if length == 0 {
                headings.push(heading(name, about.data_type()));
                layout.origins.push(Origin { field, element: None });
            }
            for at in 0..length {
                headings.push(Heading {
                    list: Some(name.into()),
                    ..heading(&format!("{name}[{at}]"), &DataType::Float64)
                });
                layout.origins.push(Origin { field, element: Some((at, length)) });
            }
        }
        Ok((layout, headings))
    }

    fn batches(&self, source: &Source, fields: &[usize], rows: usize) -> Result<ParquetRecordBatchReader> {
        let builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(source.whole_file()?, self.metadata.clone());
        let mask = ProjectionMask::roots(builder.parquet_schema(), fields.iter().copied());
        builder.with_projection(mask).with_batch_size(rows).build().map_err(|error| damaged(source, error))
    }

    /// The length of the first list that is not empty.
    fn list_length(&self, source: &Source, field: usize) -> Result<usize> {
        for batch in self.batches(source, &[field], 256)? {
            let batch = batch.map_err(|error| damaged(source, error))?;
            if let Some(span) = lists(batch.column(0)).1.iter().find(|span| !span.is_empty()) {
                return Ok(span.len());
            }
        }
        Ok(0)
    }

    pub fn rows(&self) -> u64 {
        self.metadata.metadata().file_metadata().num_rows().max(0) as u64
    }

    /// The rows, `rows` at a time, showing these columns, each as text or not.
    pub fn blocks(&self, source: &Source, columns: &[(usize, bool)], rows: usize) -> Result<ParquetBlocks> {
        let columns: Vec<_> = columns.iter().map(|&(column, text)| (self.origins[column], text)).collect();
        let mut fields: Vec<_> = columns.iter().map(|(origin, _)| origin.field).collect();
        fields.sort_unstable();
        fields.dedup();
        Ok(ParquetBlocks {
            batches: self.batches(source, &fields, rows)?,
            fields,
            columns,
            done: 0,
            total: self.rows(),
        })
    }
}

/// See [`ParquetLayout::blocks`].
pub struct ParquetBlocks {
    batches: ParquetRecordBatchReader,
    fields: Vec<usize>,
    columns: Vec<(Origin, bool)>,
    done: u64,
    total: u64,
}

impl ParquetBlocks {
    pub fn next_block(&mut self, source: &Source) -> Result<Option<Block>> {
        let Some(batch) = self.batches.next().transpose().map_err(|error| damaged(source, error))? else {
            return Ok(None);
        };
        let mut unpacked = vec![None; self.fields.len()];
        let mut columns = Vec::with_capacity(self.columns.len());
        for &(Origin { field, element }, as_text) in &self.columns {
            let position = self.fields.partition_point(|&other| other < field);
            let array = batch.column(position);
            columns.push(match element {
                Some((at, length)) => {
                    let (values, starts) = match &mut unpacked[position] {
                        Some(list) => list,
                        empty => empty.insert(self.unpack(source, &batch, position, length)?),
                    };
                    let values =
                        starts.iter().map(|start| start.map_or(f64::NAN, |start| values[start + at]));
                    if as_text {
                        text_cells(&arrow_array::Float64Array::from_iter_values(values))
                    } else {
                        Cells::Numbers(values.collect())
                    }
                }
                None if as_text => text_cells(array),
                None => numbers(array).map_or_else(|| text_cells(array), Cells::Numbers),
            });
        }
        let lines = (self.done + 1..).take(batch.num_rows()).collect();
        self.done += batch.num_rows() as u64;
        Ok(Some(Block { columns, lines, share_read: Some(self.done as f64 / self.total.max(1) as f64) }))
    }

    /// The numbers of a column of lists, and where each row's start. An empty list is missing.
    fn unpack(
        &self,
        source: &Source,
        batch: &RecordBatch,
        position: usize,
        length: usize,
    ) -> Result<(Vec<f64>, Vec<Option<usize>>)> {
        let (values, spans) = lists(batch.column(position));
        if let Some(row) = spans.iter().position(|span| !span.is_empty() && span.len() != length) {
            return Err(source.error(format!(
                "row {} of column {:?} is a list of {} numbers, but the first has {length}; give lists of one length",
                self.done + row as u64 + 1,
                batch.schema_ref().field(position).name(),
                spans[row].len()
            )));
        }
        let starts = spans.iter().map(|span| (!span.is_empty()).then_some(span.start)).collect();
        Ok((numbers(values).unwrap_or_default(), starts))
    }
}

/// The elements of an array of lists, and each row's span of them.
fn lists(array: &dyn Array) -> (&dyn Array, Vec<Range<usize>>) {
    let (values, bounds): (&dyn Array, Vec<usize>) = match array.data_type() {
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            (list.values(), list.value_offsets().iter().map(|&at| at as usize).collect())
        }
        DataType::LargeList(_) => {
            let list = array.as_list::<i64>();
            (list.values(), list.value_offsets().iter().map(|&at| at as usize).collect())
        }
        _ => {
            let list = array.as_fixed_size_list();
            (list.values(), (0..=list.len()).map(|row| row * list.value_length() as usize).collect())
        }
    };
    let span = |row| if array.is_null(row) { 0..0 } else { bounds[row]..bounds[row + 1] };
    (values, (0..array.len()).map(span).collect())
}

fn converted<T: ArrowPrimitiveType>(array: &dyn Array, convert: impl Fn(T::Native) -> f64) -> Vec<f64> {
    match array.as_primitive::<T>() {
        array if array.null_count() == 0 => array.values().iter().map(|&value| convert(value)).collect(),
        array => array.iter().map(|value| value.map_or(f64::NAN, &convert)).collect(),
    }
}

/// The array as numbers, if it has a numeric type. Dates and durations are in days.
fn numbers(array: &dyn Array) -> Option<Vec<f64>> {
    use DataType::*;
    use TimeUnit::*;
    let in_days = |per_second: f64| move |value: i64| value as f64 / (86_400.0 * per_second);
    Some(match *array.data_type() {
        Null => vec![f64::NAN; array.len()],
        Boolean => array.as_boolean().iter().map(|value| value.map_or(f64::NAN, f64::from)).collect(),
        Int8 => converted::<types::Int8Type>(array, f64::from),
        Int16 => converted::<types::Int16Type>(array, f64::from),
        Int32 => converted::<types::Int32Type>(array, f64::from),
        Int64 => converted::<types::Int64Type>(array, |value| value as f64),
        UInt8 => converted::<types::UInt8Type>(array, f64::from),
        UInt16 => converted::<types::UInt16Type>(array, f64::from),
        UInt32 => converted::<types::UInt32Type>(array, f64::from),
        UInt64 => converted::<types::UInt64Type>(array, |value| value as f64),
        Float16 => converted::<types::Float16Type>(array, f64::from),
        Float32 => converted::<types::Float32Type>(array, f64::from),
        Float64 => converted::<types::Float64Type>(array, |value| value),
        Decimal128(_, scale) => {
            converted::<types::Decimal128Type>(array, |value| value as f64 / 10f64.powi(scale.into()))
        }
        Decimal32(_, scale) => {
            converted::<types::Decimal32Type>(array, |value| f64::from(value) / 10f64.powi(scale.into()))
        }
        Decimal64(_, scale) => {
            converted::<types::Decimal64Type>(array, |value| value as f64 / 10f64.powi(scale.into()))
        }
        Date32 => converted::<types::Date32Type>(array, f64::from),
        Date64 => converted::<types::Date64Type>(array, in_days(1e3)),
        Timestamp(Second, _) => converted::<types::TimestampSecondType>(array, in_days(1.0)),
        Timestamp(Millisecond, _) => converted::<types::TimestampMillisecondType>(array, in_days(1e3)),
        Timestamp(Microsecond, _) => converted::<types::TimestampMicrosecondType>(array, in_days(1e6)),
        Timestamp(Nanosecond, _) => converted::<types::TimestampNanosecondType>(array, in_days(1e9)),
        Duration(Second) => converted::<types::DurationSecondType>(array, in_days(1.0)),
        Duration(Millisecond) => converted::<types::DurationMillisecondType>(array, in_days(1e3)),
        Duration(Microsecond) => converted::<types::DurationMicrosecondType>(array, in_days(1e6)),
        Duration(Nanosecond) => converted::<types::DurationNanosecondType>(array, in_days(1e9)),
        _ => return None,
    })
}

fn text_cells(array: &dyn Array) -> Cells {
    let (mut grid, mut cell, spell) = (Grid::new(1, array.len()), Vec::new(), speller(array));
    let nulls = array.logical_nulls();
    for row in 0..array.len() {
        cell.clear();
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
            spell(row, &mut cell);
        }
        grid.push_row(&cell, &[cell.len()]);
    }
    Cells::Text(Arc::new(grid), 0)
}

type Spell<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

/// Writes a row's value as a CSV file would have it. Large whole numbers keep every digit.
fn speller(array: &dyn Array) -> Spell<'_> {
    fn bytes<'a>(value: impl Fn(usize) -> &'a [u8] + 'a) -> Spell<'a> {
        Box::new(move |row, cell| cell.extend_from_slice(value(row)))
    }
    fn shown<'a, T: Display>(value: impl Fn(usize) -> T + 'a) -> Spell<'a> {
        Box::new(move |row, cell| _ = write!(cell, "{}", value(row)))
    }
    fn native<T: ArrowPrimitiveType<Native: Display>>(array: &dyn Array) -> Spell<'_> {
        let array = array.as_primitive::<T>();
        shown(|row| array.value(row))
    }
    match array.data_type() {
        DataType::Utf8 => bytes(|row| array.as_string::<i32>().value(row).as_bytes()),
        DataType::LargeUtf8 => bytes(|row| array.as_string::<i64>().value(row).as_bytes()),
        DataType::Utf8View => bytes(|row| array.as_string_view().value(row).as_bytes()),
        DataType::Binary => bytes(|row| array.as_binary::<i32>().value(row)),
        DataType::LargeBinary => bytes(|row| array.as_binary::<i64>().value(row)),
        DataType::BinaryView => bytes(|row| array.as_binary_view().value(row)),
        DataType::Boolean => shown(|row| array.as_boolean().value(row)),
        DataType::Int64 => native::<types::Int64Type>(array),
        DataType::UInt64 => native::<types::UInt64Type>(array),
        DataType::Int32 => native::<types::Int32Type>(array),
        DataType::Decimal128(..) => shown(|row| {
            ValueKind::Float.spell(array.as_primitive::<types::Decimal128Type>().value_as_string(row))
        }),
        DataType::Dictionary(..) if array.as_any_dictionary().values().is_empty() => bytes(|_| b""),
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let (keys, spell) = (dictionary.normalized_keys(), speller(dictionary.values()));
            Box::new(move |row, cell| spell(keys[row], cell))
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            let array = array.as_primitive::<types::TimestampNanosecondType>();
            shown(|row| spell_moment(chrono::DateTime::from_timestamp_nanos(array.value(row)).naive_utc()))
        }
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => {
            let days = numbers(array).unwrap_or_default();
            shown(move |row| spell_days(days[row]))
        }
        _ => {
            let values = numbers(array).unwrap_or_default();
            shown(move |row| {
                values
                    .get(row)
                    .filter(|value| !value.is_nan())
                    .map_or(String::new(), |&value| spell_number(value))
            })
        }
    }
}
