//! Dates and times as people write them. As a number, a date is the days since 1970-01-01 in UTC.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};

/// The forms in which only the other dates of a column tell the day from the month.
const EITHER_WAY: [&str; 5] = ["%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y"];
/// The forms that cannot be misread. `%B` takes a month's short name too.
const CLEAR: [&str; 14] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y年%m月%d日",
    "%d %B %Y",
    "%d-%B-%Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%A, %d %B %Y",
    "%A, %B %d, %Y",
    "%d-%B-%y",
    "%Y-%m",
    "%B %Y",
    "%B-%Y",
];
const TIMES: [&str; 4] = ["%I:%M:%S %p", "%H:%M:%S%.f", "%I:%M %p", "%H:%M"];
const DAY: f64 = 86_400.0;
/// Spreadsheets count days from 1899-12-30.
pub const SERIAL_OF_1970: f64 = 25_569.0;

/// The forms of date that are recognised.
pub fn date_formats() -> impl Iterator<Item = &'static str> {
    CLEAR.into_iter().chain(EITHER_WAY)
}

/// A date in this form, perhaps followed by a time and an offset. With no offset, the time is UTC.
pub fn parse_moment(text: &str, format: &str) -> Option<NaiveDateTime> {
    if format.contains(':') || format.contains("%H") {
        return match DateTime::parse_from_str(text, format) {
            Ok(moment) => Some(moment.naive_utc()),
            Err(_) => NaiveDateTime::parse_from_str(text, format).ok(),
        };
    }
    if !["%d", "%e", "%j", "%F", "%D"].iter().any(|day| format.contains(day)) {
        // A part number such as 4711-01 is no month.
        let first = NaiveDate::parse_from_str(&format!("{text} 1"), &format!("{format} %d")).ok()?;
        return (text.len() > 6 && (1800..2200).contains(&first.year())).then(|| first.into());
    }
    // %Y would take the 24 of 01/02/24 for a year.
    let (date, rest) = NaiveDate::parse_and_remainder(text, format)
        .ok()
        .filter(|(date, _)| date.year() > 999 || text.starts_with("000"))?;
    if rest.is_empty() {
        return Some(date.into());
    }
    let rest = rest.strip_prefix(',').unwrap_or(rest).strip_prefix(['T', ' '])?;
    let (time, zone) = TIMES.iter().find_map(|format| NaiveTime::parse_and_remainder(rest, format).ok())?;
    let offset = match zone.trim_start() {
        "" | "Z" | "UTC" | "GMT" => 0,
        zone => DateTime::parse_from_str(&format!("2000-01-01 0:0 {zone}"), "%F %R %#z")
            .ok()?
            .offset()
            .local_minus_utc(),
    };
    date.and_time(time).checked_sub_signed(TimeDelta::seconds(offset.into()))
}

/// The days of a date in this form, or in any that cannot be misread.
pub fn parse_date(text: &str, format: &str) -> Option<f64> {
    [format].into_iter().chain(CLEAR).find_map(|format| parse_moment(text, format)).map(in_days)
}

/// Since 1970-01-01.
pub fn in_days(moment: NaiveDateTime) -> f64 {
    let moment = moment.and_utc();
    (moment.timestamp() as f64 + f64::from(moment.timestamp_subsec_nanos()) / 1e9) / DAY
}

/// The one spelling of a moment: `2024-01-31`, with the time unless that is midnight.
pub fn spell_moment(moment: NaiveDateTime) -> String {
    moment.format(if moment.time() == NaiveTime::MIN { "%F" } else { "%F %T%.f" }).to_string()
}

/// The same from days, which hold a moment to the microsecond.
pub fn spell_days(days: f64) -> String {
    let moment = DateTime::from_timestamp_micros((days * DAY * 1e6).round() as i64);
    moment.map_or_else(|| days.to_string(), |moment| spell_moment(moment.naive_utc()))
}

/// Three short numbers between slashes or dashes: a date, though its form cannot be told.
pub fn looks_like_date(text: &str) -> bool {
    let date = text.split(' ').next().unwrap_or(text);
    let short = |part: &str| (1..=2).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
    let parts = |mark: char| date.split(mark).filter(|part| short(part)).count() == 3 && date.len() <= 8;
    parts('/') || (date.len() == 8 && (parts('-') || parts('.')))
}
