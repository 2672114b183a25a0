//! Names back to the types that they were spelled from, for Parquet output.

use std::str::FromStr;
use std::sync::Arc;

use arrow_array::types::{
    ArrowTimestampType, Date32Type, TimestampMicrosecondType, TimestampMillisecondType,
    TimestampNanosecondType, TimestampSecondType,
};
use arrow_array::{
    Array, ArrayRef, BooleanArray, Date32Array, Float32Array, Float64Array, Int64Array, PrimitiveArray,
    StringArray, UInt64Array,
};
use arrow_schema::{DataType, TimeUnit};
use chrono::NaiveDate;
use sidelight::ValueKind;
use sidelight::unstable::cell::parse_spelled;
use sidelight::unstable::whole_number;

use crate::files::Names;

/// The type that holds `all` names of this `kind`.
pub fn type_of_kind(kind: ValueKind, all: &[String]) -> DataType {
    match kind {
        ValueKind::Integer => DataType::Int64,
        ValueKind::Float => DataType::Float64,
        ValueKind::Boolean => DataType::Boolean,
        ValueKind::Date if all.iter().all(|level| level.parse::<NaiveDate>().is_ok()) => DataType::Date32,
        ValueKind::Date => DataType::Timestamp(TimeUnit::Microsecond, None),
        _ => DataType::Utf8,
    }
}

/// The `names` in this type, or as text if one does not fit it. An empty one is missing.
pub fn typed(names: &Names, data_type: &DataType) -> ArrayRef {
    let typed = match data_type {
        // A new task `007` is not the known task 7.
        DataType::Int64 => {
            converted(names, |level| whole_number(level)?.parse::<i64>().ok()).map(shared::<Int64Array>)
        }
        DataType::UInt64 => parsed::<u64, UInt64Array>(names),
        DataType::Float32 => parsed::<f32, Float32Array>(names),
        DataType::Float64 => parsed::<f64, Float64Array>(names),
        DataType::Boolean => parsed::<bool, BooleanArray>(names),
        DataType::Date32 => {
            converted(names, |level| level.parse::<NaiveDate>().ok().map(Date32Type::from_naive_date))
                .map(shared::<Date32Array>)
        }
        DataType::Timestamp(TimeUnit::Second, zone) => moments::<TimestampSecondType>(names, zone),
        DataType::Timestamp(TimeUnit::Millisecond, zone) => moments::<TimestampMillisecondType>(names, zone),
        DataType::Timestamp(TimeUnit::Microsecond, zone) => moments::<TimestampMicrosecondType>(names, zone),
        DataType::Timestamp(TimeUnit::Nanosecond, zone) => moments::<TimestampNanosecondType>(names, zone),
        _ => None,
    };
    typed.unwrap_or_else(|| {
        let text = |row: usize| names.get(row).filter(|name| !name.is_empty());
        Arc::new((0..names.codes.len()).map(text).collect::<StringArray>())
    })
}

fn shared<A: Array + 'static>(array: A) -> ArrayRef {
    Arc::new(array)
}

/// Each row's value, unless `convert` fails for some level.
fn converted<T: Copy, A: FromIterator<Option<T>>>(
    names: &Names,
    convert: impl Fn(&str) -> Option<T>,
) -> Option<A> {
    let value = |level: &String| if level.is_empty() { Some(None) } else { convert(level).map(Some) };
    let values: Vec<Option<T>> = names.levels.iter().map(value).collect::<Option<_>>()?;
    Some(names.codes.iter().map(|&code| *values.get(code as usize)?).collect())
}

fn parsed<T: FromStr + Copy, A: FromIterator<Option<T>> + Array + 'static>(
    names: &Names,
) -> Option<ArrayRef> {
    converted(names, |level| level.parse::<T>().ok()).map(shared::<A>)
}

/// Moments are spelled in UTC, and without a time at midnight.
fn moments<T: ArrowTimestampType>(names: &Names, zone: &Option<Arc<str>>) -> Option<ArrayRef> {
    let value = |level: &str| T::from_naive_datetime(parse_spelled(level)?, None);
    let array: PrimitiveArray<T> = converted(names, value)?;
    Some(shared(array.with_timezone_opt(zone.clone())))
}
