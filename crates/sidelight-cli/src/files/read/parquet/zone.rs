//! The time zones of timestamps. Parquet stores each in UTC, and the writer's Arrow schema has the column's zone.

use std::sync::Arc;

use arrow_schema::DataType;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::{DateTime, FixedOffset, Offset, TimeZone};
use parquet::arrow::ARROW_SCHEMA_META_KEY;
use parquet::file::metadata::FileMetaData;
use sidelight::unstable::cell::{DAY, quoted};

/// A zone as Arrow names it: `Europe/Paris` or `+01:00`.
#[derive(Clone)]
pub struct Zone(Arc<str>);

impl Zone {
    /// That of each field of a file. The Parquet reader forgets the zone of a column that was stored in another unit than it
    /// had, as seconds always are.
    pub fn of_fields(file: &FileMetaData) -> Option<Vec<Option<Self>>> {
        let entry = file.key_value_metadata()?.iter().find(|entry| entry.key == ARROW_SCHEMA_META_KEY)?;
        let bytes = BASE64_STANDARD.decode(entry.value.as_ref()?).ok()?;
        let schema = arrow_ipc::convert::try_schema_from_ipc_buffer(&bytes).ok()?;
        let zone = |kind: &DataType| match kind {
            DataType::Timestamp(_, Some(name)) if !name.is_empty() => Some(Self(name.clone())),
            _ => None,
        };
        Some(schema.fields().iter().map(|field| zone(field.data_type())).collect())
    }

    /// Turns `days` in UTC into what this zone's clocks showed.
    pub fn to_own_clock(&self, days: &mut [f64]) -> Result<(), String> {
        match (self.0.parse::<chrono_tz::Tz>(), self.0.parse::<FixedOffset>()) {
            (Ok(zone), _) => shift(days, zone),
            (_, Ok(offset)) => shift(days, offset),
            _ => {
                let name = quoted(&self.0);
                return Err(format!(
                    "the time zone {name} is not known; write it like Europe/Paris or +01:00"
                ));
            }
        }
        Ok(())
    }
}

fn shift(days: &mut [f64], zone: impl TimeZone) {
    for days in days.iter_mut().filter(|days| days.is_finite()) {
        // Whole microseconds add exactly, so that midnight stays in its own day.
        let microseconds = (*days * DAY * 1e6).round();
        if let Some(moment) = DateTime::from_timestamp_micros(microseconds as i64) {
            let offset = zone.offset_from_utc_datetime(&moment.naive_utc()).fix().local_minus_utc();
            *days = (microseconds + f64::from(offset) * 1e6) / (DAY * 1e6);
        }
    }
}
