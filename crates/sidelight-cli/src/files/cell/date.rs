//! Dates and times, as days since 1970-01-01.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, Timelike};

const DATES: [&str; 10] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d %B %Y",
    "%d-%B-%Y",
    "%B %d, %Y",
];
const TIMES: [&str; 4] = ["%H:%M:%S%.f", "%I:%M:%S %p", "%I:%M %p", "%H:%M"];
const DAY: f64 = 86_400.0;
/// Spreadsheets count days from 1899-12-30.
pub const SERIAL_OF_1970: f64 = 25_569.0;

/// The forms of date that need no flag.
pub fn date_formats() -> impl Iterator<Item = &'static str> {
    DATES.into_iter()
}

/// A date in this form, perhaps followed by a time and an offset. With no offset, the time is UTC.
pub fn parse_date(text: &str, format: &str) -> Option<f64> {
    if format.contains(':') || format.contains("%H") {
        let moment = match DateTime::parse_from_str(text, format) {
            Ok(moment) => moment.naive_utc(),
            Err(_) => NaiveDateTime::parse_from_str(text, format).ok()?,
        };
        return Some(days(moment.date(), seconds(moment.time())));
    }
    // %Y would take the 24 of 01/02/24 for a year.
    let (date, rest) =
        NaiveDate::parse_and_remainder(text, format).ok().filter(|(date, _)| date.year() > 999)?;
    if rest.is_empty() {
        return Some(days(date, 0.0));
    }
    let rest = rest.strip_prefix(['T', ' '])?;
    let (time, zone) = TIMES.iter().find_map(|format| NaiveTime::parse_and_remainder(rest, format).ok())?;
    let offset = match zone.trim_start() {
        "" | "Z" | "UTC" => 0,
        zone => {
            let moment = DateTime::parse_from_str(&format!("2000-01-01 0:0 {zone}"), "%F %R %#z").ok()?;
            moment.offset().local_minus_utc()
        }
    };
    Some(days(date, seconds(time) - f64::from(offset)))
}

fn seconds(time: NaiveTime) -> f64 {
    f64::from(time.num_seconds_from_midnight()) + f64::from(time.nanosecond()) / 1e9
}

fn days(date: NaiveDate, seconds: f64) -> f64 {
    ((date - DateTime::UNIX_EPOCH.date_naive()).num_days() as f64 * DAY + seconds) / DAY
}

/// Three short numbers between slashes or dashes, or `31-Jan-24`: a date, though its form cannot be told.
pub fn looks_like_date(text: &str) -> bool {
    let date = text.split(' ').next().unwrap_or(text);
    let short = |part: &str| (1..=2).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
    let parts = |mark: char| date.split(mark).filter(|part| short(part)).count() == 3 && date.len() <= 8;
    parts('/') || (date.len() == 8 && (parts('-') || parts('.'))) || parse_date(text, "%d-%b-%y").is_some()
}
