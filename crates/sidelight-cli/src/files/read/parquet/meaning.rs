//! Columns whose stored values stand for others: UUIDs, and the periods of pandas.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, StringArray, TimestampSecondArray};
use arrow_schema::{DataType, Field, TimeUnit};
use chrono::{DateTime, Datelike, Month, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Weekday};
use parquet::basic::LogicalType;
use parquet::schema::types::Type;
use sidelight::ValueKind;

use super::cells::{heading, unreadable};
use crate::files::read::columns::Heading;

#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    Plain,
    Uuid,
    /// A period is the date of its start, but as a level or an id it is spelled as pandas prints it.
    Period(Option<Period>),
}

/// What a period's number counts, from 1970 on.
#[derive(Clone, Copy, PartialEq)]
pub enum Period {
    /// Stretches of `length` months, in a year that ends with the month `last`, from 1.
    Months { length: i64, last: i64 },
    /// Weeks that end this many days after a Sunday.
    Weeks(i64),
    /// Stretches of so many seconds, and how one is printed.
    Seconds(i64, &'static str),
}

impl Meaning {
    pub fn of(field: &Field, stored: &Type) -> Self {
        match (field.extension_type_name(), field.data_type()) {
            (Some("pandas.period"), DataType::Int64) => Self::Period(Period::of(field)),
            (_, DataType::FixedSizeBinary(16))
                if stored.get_basic_info().logical_type_ref() == Some(&LogicalType::Uuid) =>
            {
                Self::Uuid
            }
            _ => Self::Plain,
        }
    }

    pub fn heading(self, name: &str, stored: &DataType) -> Heading {
        match self {
            Self::Plain => heading(name, stored),
            Self::Uuid => heading(name, &DataType::Utf8),
            Self::Period(Some(_)) => Heading {
                kind: ValueKind::Text,
                copy_type: DataType::Utf8,
                ..heading(name, &DataType::Timestamp(TimeUnit::Second, None))
            },
            Self::Period(None) => {
                Heading { stored: unreadable("of periods with a rare frequency"), ..heading(name, stored) }
            }
        }
    }

    /// What the values of `array` stand for.
    pub fn decode(self, array: &ArrayRef, as_text: bool) -> ArrayRef {
        match (self, array.as_fixed_size_binary_opt(), array.as_primitive_opt::<Int64Type>()) {
            (Self::Uuid, Some(ids), _) => {
                let spell = |bytes| uuid::Uuid::from_slice(bytes).ok().map(|id| id.to_string());
                Arc::new(ids.iter().map(|bytes| spell(bytes?)).collect::<StringArray>())
            }
            (Self::Period(Some(period)), _, Some(numbers)) if as_text => {
                Arc::new(numbers.iter().map(|number| period.spell(number?)).collect::<StringArray>())
            }
            (Self::Period(Some(period)), _, Some(numbers)) => {
                let start = |number: Option<i64>| Some(period.start(number?)?.and_utc().timestamp());
                Arc::new(numbers.iter().map(start).collect::<TimestampSecondArray>())
            }
            _ => array.clone(),
        }
    }
}

impl Period {
    /// From a frequency such as `M`, `Q-MAR` or `2W-SUN`. A multiple counts in the plain unit.
    fn of(field: &Field) -> Option<Self> {
        let about: serde_json::Value = serde_json::from_str(field.extension_type_metadata()?).ok()?;
        let frequency = about["freq"].as_str()?.trim_start_matches(|digit: char| digit.is_ascii_digit());
        let (unit, end) = frequency.split_once('-').unwrap_or((frequency, "DEC"));
        let months = |length| {
            Some(Self::Months { length, last: end.parse::<Month>().ok()?.number_from_month().into() })
        };
        match unit {
            "Y" | "A" => months(12),
            "Q" => months(3),
            "M" => months(1),
            "W" => Some(Self::Weeks(end.parse::<Weekday>().ok()?.num_days_from_sunday().into())),
            "D" => Some(Self::Seconds(86_400, "%F")),
            "h" | "H" => Some(Self::Seconds(3600, "%F %R")),
            "min" | "T" => Some(Self::Seconds(60, "%F %R")),
            "s" | "S" => Some(Self::Seconds(1, "%F %T")),
            _ => None,
        }
    }

    fn start(self, number: i64) -> Option<NaiveDateTime> {
        let seconds = match self {
            Self::Months { length, last } => {
                let month = i32::try_from(number.checked_mul(length)?.checked_add(last - 12)?).ok()?;
                let first =
                    NaiveDate::from_ymd_opt(1970 + month.div_euclid(12), 1 + month.rem_euclid(12) as u32, 1)?;
                return Some(first.and_time(NaiveTime::MIN));
            }
            // Of the weeks that end on a Sunday, number 1 starts three days before 1970.
            Self::Weeks(end) => number.checked_mul(7 * 86_400)?.checked_add((end - 10) * 86_400)?,
            Self::Seconds(length, _) => number.checked_mul(length)?,
        };
        Some(DateTime::from_timestamp(seconds, 0)?.naive_utc())
    }

    fn spell(self, number: i64) -> Option<String> {
        let start = self.start(number)?;
        Some(match self {
            Self::Months { length: 12, .. } => (1970 + number).to_string(),
            Self::Months { length: 3, .. } => {
                format!("{}Q{}", 1970 + number.div_euclid(4), 1 + number.rem_euclid(4))
            }
            Self::Months { .. } => format!("{}-{:02}", start.year(), start.month()),
            Self::Weeks(_) => {
                format!("{}/{}", start.date(), start.checked_add_signed(TimeDelta::days(6))?.date())
            }
            Self::Seconds(_, format) => start.format(format).to_string(),
        })
    }
}
