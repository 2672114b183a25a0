//! Dates and times as people write them. As a number, a date is the days since 1970-01-01, and a time is in days too.

use std::collections::BTreeSet;

use chrono::format::StrftimeItems;
use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime};
use serde::{Deserialize, Serialize};

use super::moment::{TIMES, WrittenMoment};

/// The forms in which only the other dates of a column tell the day from the month.
const EITHER_WAY: [&str; 5] = ["%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y"];
/// Those in which the year is in doubt too. Other things, such as versions, are also written so.
const SHORT: [&str; 8] =
    ["%d/%m/%y", "%m/%d/%y", "%d-%m-%y", "%m-%d-%y", "%d.%m.%y", "%y/%m/%d", "%y-%m-%d", "%y.%m.%d"];
/// The forms that cannot be misread. `%B` takes a month's short name too, and a space may be left out.
const CLEAR: [&str; 20] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y年%m月%d日",
    "%d %B %Y",
    "%d-%B-%Y",
    "%d/%B/%Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%A, %d %B %Y",
    "%A, %B %d, %Y",
    "%d %B %y",
    "%d-%B-%y",
    "%d/%B/%y",
    "%B %d, %y",
    "%Y%m%dT%H%M%S",
    "%Y-%m",
    "%B %Y",
    "%B-%Y",
    "%Y年%m月",
];
/// The forms that are plain numbers too.
pub const DIGIT_FORMATS: [&str; 4] = ["%Y%m%d", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S"];
/// The years of the dates that a number can be taken for.
const DIGIT_YEARS: std::ops::Range<i32> = 1900..2100;
/// The middle of a column's two-digit years is before this year. Tables are mostly of the past, but loans fall due over the next thirty years.
const LATEST_MIDDLE_YEAR: i32 = 2045;
/// The seconds in a day.
pub const DAY: f64 = 86_400.0;
/// Spreadsheets count days from 1899-12-30.
pub const SERIAL_OF_1970: f64 = 25_569.0;
/// Larger numbers that are said to be dates are seconds, or digits such as 20240131.
pub const MAX_DAYS: f64 = 1e6;

/// The clock on which a timestamp with a zone is read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Clock {
    /// One for all, so that moments keep their order and their identity.
    Utc,
    /// Its own, whose hour and weekday are those that people lived by.
    Own,
}

/// Settles what a written date leaves open.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Calendar {
    /// For a timestamp with a zone.
    pub clock: Clock,
    /// A year of two digits is one of the hundred from this one on.
    pub first_year: i32,
}

/// That of dates which are not features, and of the models of format 2.
impl Default for Calendar {
    fn default() -> Self {
        Self { clock: Clock::Utc, ..Self::OWN_CLOCK }
    }
}

impl Calendar {
    /// For features whose years are written in full.
    pub const OWN_CLOCK: Self = Self { clock: Clock::Own, first_year: 1970 };

    /// The one for features that are these `dates` in this `format`. Their years lie as close together as they can.
    pub fn of_dates<'a>(dates: impl Iterator<Item = &'a str>, format: &str) -> Self {
        let years = Vec::from_iter(short_years(dates, format));
        // They end before the longest stretch of years that none has.
        let successors = years.iter().skip(1).copied().chain(years.first().map(|first| first + 100));
        let stretches = years.iter().copied().zip(successors);
        let (before, after) = stretches.max_by_key(|(before, after)| after - before).unwrap_or((0, 100));
        let middle = (after + before + 101) / 2;
        let earliest = LATEST_MIDDLE_YEAR - 100;
        Self { clock: Clock::Own, first_year: earliest + (middle - earliest).rem_euclid(100) - 50 }
    }

    /// The one whose hundred years lie around this `span` of days.
    pub fn around(span: [f64; 2], clock: Clock) -> Self {
        let year = |days: f64| DateTime::from_timestamp((days * DAY) as i64, 0).map_or(1970, |at| at.year());
        Self { clock, first_year: (year(span[0]) + year(span[1]) + 1) / 2 - 50 }
    }

    /// The days of a date in this form, or in any that cannot be misread. Among digits, all zeros and the year 9999 are NaN.
    pub fn parse(self, text: &str, format: &str) -> Option<f64> {
        if is_placeholder(text) && digits_in(format).is_some() {
            return Some(f64::NAN);
        }
        [format].into_iter().chain(CLEAR).find_map(|format| self.moment(text, format)).map(in_days)
    }

    fn moment(self, text: &str, format: &str) -> Option<NaiveDateTime> {
        let written = WrittenMoment::read(text, format)?;
        match self.clock {
            Clock::Utc => written.in_utc(self.first_year),
            Clock::Own => written.on_own_clock(self.first_year),
        }
    }
}

/// Whether these `digits` stand for no date: all zeros, or the year 9999.
pub fn is_placeholder(digits: &str) -> bool {
    digits.bytes().all(|byte| byte == b'0') || digits.starts_with("9999")
}

/// The different years of two digits among these `dates`.
pub fn short_years<'a>(dates: impl Iterator<Item = &'a str>, format: &str) -> BTreeSet<i32> {
    dates.filter_map(|text| WrittenMoment::read(text, format)?.short_year()).collect()
}

/// The forms of date that are recognised, but for digits alone.
pub fn date_formats() -> impl Iterator<Item = &'static str> {
    CLEAR.into_iter().chain(EITHER_WAY).chain(SHORT)
}

/// Whether it is a form of three numbers of two digits, such as `%d/%m/%y`.
pub fn is_short_format(format: &str) -> bool {
    SHORT.contains(&format)
}

/// What is in doubt about a date that both `forms` read, as a clause that follows the date.
pub fn doubt_between(forms: [&str; 2]) -> &'static str {
    match forms[1].starts_with("%y") {
        true => "may have the year first or last",
        false => "may have the day or the month first",
    }
}

/// Refuses a format that the date library does not know.
pub fn check_date_format(format: &str) -> Result<String, &'static str> {
    match StrftimeItems::new(format).parse() {
        Ok(_) if format.contains('%') => Ok(format.to_owned()),
        _ => Err("give a format of strftime, such as %d/%m/%Y or \"%F %T\""),
    }
}

/// Whether `text` is a date in this form, in some century.
pub fn is_date_in(text: &str, format: &str) -> bool {
    let Some(written) = WrittenMoment::read(text, format) else { return false };
    [2000, 1900].into_iter().any(|first_year| written.on_own_clock(first_year).is_some())
}

/// The length of a recent date in this `format`, if it has nothing but digits.
pub fn digits_in(format: &str) -> Option<usize> {
    let mut example = String::new();
    DateTime::from_timestamp(1_700_000_000, 0)?.format(format).write_to(&mut example).ok()?;
    example.bytes().all(|byte| byte.is_ascii_digit()).then_some(example.len())
}

/// Whether a number is likely to be a date in this `format`: it has all the digits, and is of our times.
pub fn is_date_in_digits(number: &str, format: &str) -> bool {
    let moment = Calendar::default().moment(number, format);
    moment.is_some_and(|moment| DIGIT_YEARS.contains(&moment.year()))
        && digits_in(format) == Some(number.len())
}

/// A date in this form as a moment in UTC. With no offset, it is in UTC already.
pub fn parse_moment(text: &str, format: &str) -> Option<NaiveDateTime> {
    Calendar::default().moment(text, format)
}

/// A time of day or a duration, in days: `14:30`, `2:30 PM`, `-36:15:00`, or `2 days 01:30:00` as Python prints it.
pub fn parse_time(text: &str) -> Option<f64> {
    let on_clock = |text: &str| {
        TIMES.iter().find_map(|format| WrittenMoment::read(text, format)?.on_own_clock(1970)).map(in_days)
    };
    if let Some((days, time)) = text.split_once(" day") {
        let time = time.trim_start_matches(['s', ',', ' ', '+']);
        return Some(f64::from(days.parse::<i32>().ok()?) + on_clock(time)?);
    }
    let Some((hours, rest)) = text.split_once(':') else { return on_clock(text) };
    // A score or a ratio, such as 16:9, is no time.
    if rest.bytes().take_while(u8::is_ascii_digit).count() != 2 {
        return None;
    }
    let sign = if hours.starts_with('-') { -1.0 } else { 1.0 };
    let hours = hours.parse::<i32>().ok()?.unsigned_abs();
    Some(sign * (f64::from(hours / 24) + on_clock(&format!("{}:{rest}", hours % 24))?))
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

/// The inverse of [`spell_moment`].
pub fn parse_spelled(text: &str) -> Option<NaiveDateTime> {
    let midnight = || text.parse::<NaiveDate>().ok().map(NaiveDateTime::from);
    NaiveDateTime::parse_from_str(text, "%F %T%.f").ok().or_else(midnight)
}

/// As [`spell_moment`], from days, which hold a moment to the microsecond.
pub fn spell_days(days: f64) -> String {
    let moment = DateTime::from_timestamp_micros((days * DAY * 1e6).round() as i64);
    moment.map_or_else(|| days.to_string(), |moment| spell_moment(moment.naive_utc()))
}

/// Three short numbers between slashes or dashes: a date, though its form cannot be told from it alone.
pub fn looks_like_date(text: &str) -> bool {
    let date = text.split(' ').next().unwrap_or(text);
    let short = |part: &str| (1..=2).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
    let parts = |mark: char| date.split(mark).filter(|part| short(part)).count() == 3 && date.len() <= 8;
    parts('/') || (date.len() == 8 && (parts('-') || parts('.')))
}

/// Whether it is a date in some form that is recognised, or looks like one.
pub fn is_date(text: &str) -> bool {
    // The term 2024-1 is too short for a month.
    let could_be = (7..60).contains(&text.len()) && text.contains(|letter: char| letter.is_ascii_digit());
    looks_like_date(text)
        || (could_be && CLEAR.iter().chain(&EITHER_WAY).any(|format| is_date_in(text, format)))
}
