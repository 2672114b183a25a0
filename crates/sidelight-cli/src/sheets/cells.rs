//! Whether a cell of a sheet is a cell of the table, after a spreadsheet has rounded or respelled it.

use std::sync::LazyLock;

use sidelight::unstable::cell::{
    Decimal, Gaps, SERIAL_OF_1970, date_formats, in_days, parse_boolean, parse_moment, parse_number,
};
use sidelight::unstable::value_key;

/// No longer text is a number or a date.
const MAX_QUANTITY_BYTES: usize = 60;
/// A spreadsheet's numbers for the days from 1927 to 2173. Beside a date, a smaller one may be a year and a larger one its digits.
const SERIALS: std::ops::Range<f64> = 1e4..1e5;
/// In days. Spreadsheets drop the seconds.
const MINUTE: f64 = 1.0 / 1440.0;
/// A typo leaves this share of a text's pairs of letters, or more.
const MIN_SIMILARITY: f64 = 0.8;

static GAPS: LazyLock<Gaps> = LazyLock::new(|| Gaps::new(&[], &[]));

/// A number, and how far off it may be for the digits that it shows.
#[derive(Debug, Clone, Copy)]
struct Rounded {
    value: f64,
    error: f64,
}

impl Rounded {
    fn read(text: &str, decimal: Decimal) -> Option<Self> {
        let value = parse_number(text, decimal).filter(|value| value.is_finite())?;
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let mark = if decimal == Decimal::Point { '.' } else { ',' };
        let fraction = digits.split_once(mark).map_or("", |parts| parts.1);
        let decimals = fraction.bytes().take_while(u8::is_ascii_digit).count() as f64;
        let percent = if text.contains('%') { 2.0 } else { 0.0 };
        let step = 10f64.powf(exponent.parse().unwrap_or(0.0) - decimals - percent);
        // A fraction may have been held in single precision, and a spreadsheet keeps 15 digits of any number.
        let precision = if value.fract() == 0.0 { 1e-14 } else { 2e-7 };
        Some(Self { value, error: 0.51 * step + precision * value.abs() })
    }

    fn is_near(&self, other: &Self) -> bool {
        (self.value - other.value).abs() <= self.error.max(other.error)
    }
}

/// Every way in which a cell can be read.
#[derive(Debug, Clone)]
pub struct Readings {
    /// Its letters and digits in lower case, or all its marks if it has none.
    letters: String,
    numbers: Vec<Rounded>,
    /// Since 1970. A time of day is a fraction.
    days: Vec<f64>,
    is_gap: bool,
    /// Whether it is what a spreadsheet makes of other text: `#NAME?` of a formula, or `2-Sep` of `SEPT2`.
    is_mangled: bool,
}

impl Readings {
    pub fn of(cell: &str) -> Self {
        let text = value_key(cell.strip_prefix('\'').unwrap_or(cell)).to_lowercase();
        let letters: String = text.chars().filter(|letter| letter.is_alphanumeric()).collect();
        let mut readings = Self {
            is_gap: GAPS.among_numbers(cell),
            is_mangled: cell.starts_with('#') && (cell.ends_with(['!', '?', '#']) || cell == "#N/A"),
            numbers: Vec::new(),
            days: Vec::new(),
            letters,
        };
        if let Some(flag) = parse_boolean(&text) {
            readings.numbers.push(Rounded { value: flag.into(), error: 0.0 });
        } else if text.len() <= MAX_QUANTITY_BYTES && text.contains(|letter: char| letter.is_ascii_digit()) {
            readings.read_quantity(cell.strip_prefix('\'').unwrap_or(cell));
        }
        // `A+` and `A-` differ only in their marks.
        if readings.letters.chars().count() <= 2 {
            readings.letters = text;
        }
        readings
    }

    fn read_quantity(&mut self, text: &str) {
        self.numbers
            .extend([Decimal::Point, Decimal::Comma].iter().filter_map(|&mark| Rounded::read(text, mark)));
        if self.numbers.is_empty() {
            let dates = date_formats().filter_map(|format| parse_moment(text, format));
            let time = parse_moment(&format!("1970-01-01 {text}"), "%Y-%m-%d");
            self.days.extend(dates.chain(time).map(in_days));
            let is_month_and_number = |format: &&str| parse_moment(&format!("{text}-2000"), format).is_some();
            self.is_mangled |= ["%d-%B-%Y", "%B-%d-%Y"].iter().any(is_month_and_number);
        }
    }

    fn is_quantity(&self) -> bool {
        !self.numbers.is_empty() || !self.days.is_empty()
    }

    /// Whether this cell of a sheet is that cell of the `table`; `None` if the two cannot be compared.
    pub fn agrees_with(&self, table: &Self) -> Option<bool> {
        if self.is_gap {
            return None;
        }
        if table.is_gap {
            return Some(false);
        }
        if !self.numbers.is_empty() && !table.numbers.is_empty() {
            return Some(self.numbers.iter().any(|own| table.numbers.iter().any(|other| own.is_near(other))));
        }
        if !self.days.is_empty() && !table.days.is_empty() {
            return Some(
                self.days.iter().any(|&own| table.days.iter().any(|&other| is_same_moment(own, other))),
            );
        }
        if self.letters == table.letters {
            return Some(true);
        }
        if let Some(agrees) = self.is_serial_of(table).or_else(|| table.is_serial_of(self)) {
            return Some(agrees);
        }
        // A quantity in another language, such as `WAHR` or `3. März`, is no quantity here.
        let is_respelled = self.is_quantity() || table.is_quantity() || self.is_mangled;
        (!is_respelled && !self.is_misencoded(table)).then_some(false)
    }

    /// Whether it is the number that a spreadsheet keeps for this `date`; `None` unless they are such a number and a date.
    fn is_serial_of(&self, date: &Self) -> Option<bool> {
        let serial = self.numbers.iter().find(|number| SERIALS.contains(&number.value))?;
        let is_its = |&days: &f64| is_same_moment(serial.value - SERIAL_OF_1970, days);
        (!date.days.is_empty()).then(|| date.days.iter().any(is_its))
    }

    /// Whether it may be the `table`'s text saved in another encoding, which leaves only Latin letters and marks for the rest.
    fn is_misencoded(&self, table: &Self) -> bool {
        let ascii = |text: &str| text.chars().filter(char::is_ascii_alphanumeric).collect::<String>();
        !table.letters.is_ascii()
            && self.letters.chars().all(|letter| letter < '\u{370}' || !letter.is_alphabetic())
            && ascii(&self.letters) == ascii(&table.letters)
    }

    /// Whether it is the `table`'s text but for a typo. Texts with other digits are other texts, as `scan 17` and `scan 18` are.
    pub fn is_nearly(&self, table: &Self) -> bool {
        let digits = |text: &str| text.chars().filter(|letter| letter.is_numeric()).collect::<String>();
        digits(&self.letters) == digits(&table.letters)
            && !self.is_quantity()
            && strsim::sorensen_dice(&self.letters, &table.letters) >= MIN_SIMILARITY
    }
}

/// A date with no time is any moment of its day.
fn is_same_moment(a: f64, b: f64) -> bool {
    if a.fract() == 0.0 || b.fract() == 0.0 { a.floor() == b.floor() } else { (a - b).abs() <= MINUTE }
}
