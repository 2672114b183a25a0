//! One moment, as a format of `strftime` writes it. The date library reads the fields, and those that a format leaves out
//! are filled in here.

use chrono::format::{Parsed, StrftimeItems, parse, parse_and_remainder};
use chrono::{NaiveDateTime, ParseResult, TimeDelta, Weekday};

/// The ways to write a time of day.
pub const TIMES: [&str; 5] = ["%I:%M:%S %p", "%H:%M:%S%.f", "%I:%M %p", "%H:%M", "%I %p"];
/// A month with no day is a date only in these years. A part number such as 4711-01 is no month.
const LIKELY_YEARS: std::ops::Range<i32> = 1800..2200;

/// What a cell says of a moment.
pub struct WrittenMoment {
    fields: Parsed,
    /// The seconds by which its clock is ahead of UTC. A name such as `CST` does not tell them.
    offset: Option<i32>,
}

impl WrittenMoment {
    /// Reads `text` in this `format`. A time and a zone may follow, if the format has none.
    pub fn read(text: &str, format: &str) -> Option<Self> {
        let (mut fields, mut rest) = with_fields(Parsed::new(), text, format)?;
        if !rest.is_empty() && fields.hour_mod_12().is_none() {
            let time = rest.strip_prefix(',').unwrap_or(rest).strip_prefix(['T', ' '])?;
            (fields, rest) = TIMES.iter().find_map(|format| with_fields(fields.clone(), time, format))?;
        }
        if let Some(year) = fields.year() {
            // %Y would take the 24 of 01/02/24 for a year.
            let has_four_digits = year > 999 || text.starts_with("000");
            let has_day = fields.day().is_some() || fields.ordinal().is_some();
            if !has_four_digits || !(has_day || LIKELY_YEARS.contains(&year)) {
                return None;
            }
        }
        // The zone's name may follow its offset, as in `+02:00[Europe/Paris]` or `+0200 CEST`.
        let zone = rest.split('[').next()?.trim();
        let offset = match zone.trim_matches(|letter: char| letter.is_ascii_uppercase() || letter == ' ') {
            "" if matches!(zone, "" | "Z" | "UTC" | "GMT") => Some(fields.offset().unwrap_or(0)),
            "" if matches!(zone.len(), 3 | 4) && zone.ends_with('T') => None,
            digits => {
                parse(&mut fields, digits, StrftimeItems::new("%#z")).ok()?;
                fields.offset()
            }
        };
        Some(Self { fields, offset })
    }

    /// Its year, if only the last two digits were written.
    pub fn short_year(&self) -> Option<i32> {
        self.fields.year_mod_100().filter(|_| self.fields.year_div_100().is_none())
    }

    /// What its own clock showed. A short year is one of the hundred from `first_year` on.
    pub fn on_own_clock(&self, first_year: i32) -> Option<NaiveDateTime> {
        let mut fields = self.fields.clone();
        if let Some(short) = self.short_year() {
            let first_year = i64::from(first_year);
            fields.set_year(first_year + (i64::from(short) - first_year).rem_euclid(100)).ok()?;
        }
        if fields.timestamp().is_none() {
            complete_date(&mut fields).ok()?;
            complete_time(&mut fields).ok()?;
        }
        fields.to_naive_datetime_with_offset(self.offset.unwrap_or(0)).ok()
    }

    /// The same moment in UTC.
    pub fn in_utc(&self, first_year: i32) -> Option<NaiveDateTime> {
        self.on_own_clock(first_year)?.checked_sub_signed(TimeDelta::seconds(self.offset?.into()))
    }
}

/// `fields` with those that `format` reads at the start of `text`, and the rest of that text.
fn with_fields<'a>(mut fields: Parsed, text: &'a str, format: &str) -> Option<(Parsed, &'a str)> {
    let rest = parse_and_remainder(&mut fields, text, StrftimeItems::new(format)).ok()?;
    Some((fields, rest))
}

/// A year, a quarter, a month or a week stands for its first day.
fn complete_date(fields: &mut Parsed) -> ParseResult<()> {
    let years = [fields.year(), fields.isoyear(), fields.isoyear_mod_100()];
    if years.iter().all(Option::is_none) {
        // A time alone is on day 0. A day of no year is in a leap year, which has them all.
        fields.set_year(if fields.month().or(fields.ordinal()).is_some() { 1972 } else { 1970 })?;
    }
    let has_week = fields.isoweek().or(fields.week_from_mon()).or(fields.week_from_sun()).is_some();
    if fields.ordinal().is_some() || (has_week && fields.weekday().is_some()) {
        return Ok(());
    }
    if has_week && fields.day().is_none() {
        return fields.set_weekday(if fields.week_from_sun().is_some() {
            Weekday::Sun
        } else {
            Weekday::Mon
        });
    }
    let first_of_quarter = 3 * fields.quarter().unwrap_or(1) - 2;
    fields.set_month(fields.month().unwrap_or(first_of_quarter).into())?;
    fields.set_day(fields.day().unwrap_or(1).into())
}

/// A day or an hour stands for its start.
fn complete_time(fields: &mut Parsed) -> ParseResult<()> {
    if fields.hour_mod_12().is_none() {
        fields.set_hour12(12)?;
    }
    fields.set_ampm(fields.hour_div_12() == Some(1))?;
    fields.set_minute(fields.minute().unwrap_or(0).into())
}
