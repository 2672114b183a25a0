//! Arrow's types as our columns, and its arrays as numbers or text.

use std::fmt::Display;
use std::io::Write;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrowPrimitiveType, types};
use arrow_schema::{DataType, TimeUnit};
use chrono::{NaiveTime, TimeDelta, Timelike};
use sidelight::ValueKind;
use sidelight::unstable::cell::{DAY, spell_days, spell_moment};
use sidelight::unstable::{Storage, spell_number};

use crate::files::read::block::{Cells, Grid};
use crate::files::read::columns::{Heading, Stored};

pub fn stored_as(kind: &DataType) -> Stored {
    use DataType::*;
    match kind {
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => {
            Stored::Strings
        }
        Dictionary(_, values) if !matches!(stored_as(values), Stored::Unreadable(_)) => Stored::Names,
        List(item) | LargeList(item) | FixedSizeList(item, _)
            if matches!(stored_as(item.data_type()), Stored::Numbers | Stored::Lists) =>
        {
            Stored::Lists
        }
        _ if numbers(&arrow_array::new_empty_array(kind)).is_some() => Stored::Numbers,
        _ => unreadable(kind),
    }
}

/// How a column of this type is stored, which is no use to a model.
pub fn unreadable(kind: impl Display) -> Stored {
    Stored::Unreadable(format!("has the type {kind}; leave it out, or store it as numbers or text"))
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

pub fn heading(name: &str, data_type: &DataType) -> Heading {
    let (stored, kind) = (stored_as(data_type), value_kind(data_type));
    let storage = match stored {
        Stored::Strings => Storage::Strings,
        Stored::Numbers if kind == ValueKind::Date => Storage::Dates(None),
        _ if data_type.is_temporal() => Storage::Durations,
        _ => Storage::Plain,
    };
    Heading { stored, storage, kind, copy_type: copy_type(data_type), ..Heading::text(name.into()) }
}

/// The type in which an output holds every value of this one.
fn copy_type(stored: &DataType) -> DataType {
    use DataType::*;
    match stored {
        Dictionary(_, values) => copy_type(values),
        Null | Boolean | UInt64 | Float32 | Timestamp(..) => stored.clone(),
        Date32 | Date64 => Date32,
        _ if stored.is_integer() => Int64,
        _ if stored.is_floating() => Float64,
        _ => Utf8,
    }
}

fn converted<T: ArrowPrimitiveType>(array: &dyn Array, convert: impl Fn(T::Native) -> f64) -> Vec<f64> {
    match array.as_primitive::<T>() {
        array if array.null_count() == 0 => array.values().iter().map(|&value| convert(value)).collect(),
        array => array.iter().map(|value| value.map_or(f64::NAN, &convert)).collect(),
    }
}

/// The array as numbers, if it has a numeric type. Dates, times of day and durations are in days.
pub fn numbers(array: &dyn Array) -> Option<Vec<f64>> {
    use DataType::*;
    use TimeUnit::*;
    let in_days = |per_second: f64| move |value: i64| value as f64 / (DAY * per_second);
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
        Decimal256(..) => {
            let array = array.as_primitive::<types::Decimal256Type>();
            let number = |row| array.is_valid(row).then(|| array.value_as_string(row).parse().ok()).flatten();
            (0..array.len()).map(|row| number(row).unwrap_or(f64::NAN)).collect()
        }
        Time32(Second) => converted::<types::Time32SecondType>(array, |value| in_days(1.0)(value.into())),
        Time32(Millisecond) => {
            converted::<types::Time32MillisecondType>(array, |value| in_days(1e3)(value.into()))
        }
        Time64(Microsecond) => converted::<types::Time64MicrosecondType>(array, in_days(1e6)),
        Time64(Nanosecond) => converted::<types::Time64NanosecondType>(array, in_days(1e9)),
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

pub fn text_cells(array: &dyn Array) -> Cells {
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
    fn decimal<T: types::DecimalType>(array: &dyn Array) -> Spell<'_> {
        shown(|row| ValueKind::Float.spell(array.as_primitive::<T>().value_as_string(row)))
    }
    fn moment<T: types::ArrowTimestampType>(array: &dyn Array) -> Spell<'_> {
        let array = array.as_primitive::<T>();
        shown(|row| array.value_as_datetime(row).map_or_else(|| array.value(row).to_string(), spell_moment))
    }
    match array.data_type() {
        DataType::Utf8 => bytes(|row| array.as_string::<i32>().value(row).as_bytes()),
        DataType::LargeUtf8 => bytes(|row| array.as_string::<i64>().value(row).as_bytes()),
        DataType::Utf8View => bytes(|row| array.as_string_view().value(row).as_bytes()),
        DataType::Binary => bytes(|row| array.as_binary::<i32>().value(row)),
        DataType::LargeBinary => bytes(|row| array.as_binary::<i64>().value(row)),
        DataType::BinaryView => bytes(|row| array.as_binary_view().value(row)),
        DataType::FixedSizeBinary(_) => bytes(|row| array.as_fixed_size_binary().value(row)),
        DataType::Boolean => shown(|row| array.as_boolean().value(row)),
        DataType::Int64 => native::<types::Int64Type>(array),
        DataType::UInt64 => native::<types::UInt64Type>(array),
        DataType::Int32 => native::<types::Int32Type>(array),
        DataType::Decimal32(..) => decimal::<types::Decimal32Type>(array),
        DataType::Decimal64(..) => decimal::<types::Decimal64Type>(array),
        DataType::Decimal128(..) => decimal::<types::Decimal128Type>(array),
        DataType::Decimal256(..) => decimal::<types::Decimal256Type>(array),
        DataType::Time32(_) | DataType::Time64(_) => {
            let days = numbers(array).unwrap_or_default();
            shown(move |row| {
                let time =
                    NaiveTime::MIN + TimeDelta::microseconds((days[row].fract() * 864e8).round() as i64);
                time.format(if time.nanosecond() == 0 { "%T" } else { "%T%.6f" })
            })
        }
        DataType::Dictionary(..) if array.as_any_dictionary().values().is_empty() => bytes(|_| b""),
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let (keys, spell) = (dictionary.normalized_keys(), speller(dictionary.values()));
            Box::new(move |row, cell| spell(keys[row], cell))
        }
        DataType::Timestamp(TimeUnit::Second, _) => moment::<types::TimestampSecondType>(array),
        DataType::Timestamp(TimeUnit::Millisecond, _) => moment::<types::TimestampMillisecondType>(array),
        DataType::Timestamp(TimeUnit::Microsecond, _) => moment::<types::TimestampMicrosecondType>(array),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => moment::<types::TimestampNanosecondType>(array),
        DataType::Date32 | DataType::Date64 => {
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
