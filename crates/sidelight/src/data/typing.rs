//! The type of a column. Front ends hand over its cells and how their container stored them, and all that is decided from
//! those is decided here. Only numbers that are ids are found elsewhere, since that takes the labels.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::cell::{self, Calendar, Decimal, Gaps, Marks, Unit, has_leading_zero, is_date, quoted};
use super::words::{is_phrase, word_count, wording};
use super::{ColumnType, Declared, Storage, ValueCounts, ValueKind, limits, whole_number};

/// The distinct values that decide whether a column holds numbers or dates.
const JUDGED_VALUES: usize = 1000;
/// Typed text is taken for numbers only with this many different ones. Fewer serve as well as levels.
const MIN_NUMBERS: usize = 10;
/// Numbers are taken for dates such as 20240131 if so many different ones are, and they are this share of all. Among numbers of
/// that size, one in 27 is a date by chance.
const MIN_DIGIT_DATES: usize = 5;
const DIGIT_DATE_SHARE: f64 = 0.9;
/// With fewer different values, a column is neither ids nor short text. One feature for each costs little.
const MIN_OPEN_VALUES: usize = 30;
/// Ids are this share of their rows, or more. The rest are rows that were entered twice.
const ID_SHARE: f64 = 0.9;
/// Values of several words are text if this share of the rows have a value too rare to learn as a level.
const TEXT_SHARE: f64 = 0.1;

/// What the cells of a column are.
#[derive(Debug, Clone, Copy)]
pub enum Content<'a> {
    /// All are missing.
    Nothing,
    /// Numbers, with a sample of them as text if they could be the digits of dates.
    Numbers(TextValues<'a>),
    /// Levels or text, with how often each occurs.
    Names(&'a ValueCounts),
    Arrays,
}

impl Declared {
    /// The type of a column with this `content`: the one given, or else what its container and its values say. An error says
    /// why it cannot have the one given.
    pub(crate) fn column_type(&self, content: Content<'_>) -> Result<ColumnType, String> {
        Ok(match (content, self.given) {
            (Content::Arrays, None | Some(ColumnType::Number | ColumnType::Vector)) => ColumnType::Vector,
            (Content::Arrays, Some(ColumnType::Signal)) => ColumnType::Signal,
            (Content::Numbers(_) | Content::Names(_), Some(ColumnType::Signal)) => {
                return Err("holds single values, so it is no signal; give an array of numbers in each cell (in a file, as a Parquet \
                            list), or name the columns of all steps with one wildcard, such as \"nm_*\""
                    .into());
            }
            (Content::Arrays, Some(given)) if given != ColumnType::Id => {
                return Err(format!(
                    "holds lists of numbers, so it cannot have the type \"{given}\"; leave its type out"
                ));
            }
            (Content::Numbers(_) | Content::Names(_), Some(ColumnType::Vector)) => {
                return Err("holds single values, so it is no vector; give a list or an array of numbers in each cell".into());
            }
            (_, Some(given)) => given,
            (Content::Names(values), None) if values.kind == ValueKind::Date => ColumnType::Date,
            (Content::Names(values), None) => match TextValues(&values.values()).column_type(&self.storage) {
                ColumnType::Id => ColumnType::Id,
                _ if values.kind != ValueKind::Text => ColumnType::Category,
                inferred => inferred,
            },
            (Content::Numbers(digits), None) if digits.are_digit_dates() => ColumnType::Date,
            _ if matches!(self.storage, Storage::Dates(_)) => ColumnType::Date,
            _ => ColumnType::Number,
        })
    }
}

/// The distinct values of a column, without padding, and how many rows have each.
#[derive(Debug, Clone, Copy)]
pub struct TextValues<'a>(pub &'a [(&'a str, usize)]);

/// The quantities that a column of text may hold.
#[derive(Debug, Clone, PartialEq)]
pub enum Quantities {
    /// Numbers, perhaps with a sign such as `$` or `%`.
    Numbers,
    /// Numbers with a word for their unit.
    Amounts,
    /// Times of day, or durations that are written like them.
    Times,
    /// `true` and `false`.
    Booleans,
    /// Dates.
    Dates(DateForm),
}

/// The form of a column's dates.
#[derive(Debug, Clone, PartialEq)]
pub enum DateForm {
    /// It reads more of them than any other.
    Sure(&'static str),
    /// Another reads as many, but as the same dates or as less likely ones.
    Likely(&'static str),
    /// Two forms read as many, and the value at this position differently.
    Ambiguous(usize, [&'static str; 2]),
    /// None reads the value at this position, which looks like a date.
    Unclear(usize),
}

impl<'a> TextValues<'a> {
    /// The rows that have a value.
    pub fn rows(self) -> usize {
        self.count(|_| true)
    }

    fn count(self, test: impl Fn(&str) -> bool) -> usize {
        self.0.iter().filter(|value| test(value.0)).map(|value| value.1).sum()
    }

    /// Whether the column is meant to hold what passes `test`, so that any other text is a stray: if
    /// that is half of its cells, or most of its distinct values.
    fn is_mostly(self, gaps: &Gaps, test: impl Fn(&str) -> bool) -> bool {
        let (mut cells, mut distinct) = ([0; 2], [0; 2]);
        for &(text, count) in self.spread_out().filter(|value| !gaps.among_numbers(value.0)) {
            let passes = usize::from(test(text));
            cells[passes] += count;
            distinct[passes] += 1;
        }
        cells[1] > 0 && (cells[1] >= cells[0] || distinct[1] > distinct[0])
    }

    fn spread_out(self) -> impl Iterator<Item = &'a (&'a str, usize)> {
        self.0.iter().step_by(self.0.len().div_ceil(JUDGED_VALUES).max(1))
    }

    /// The mark with which more numbers of these columns can be read, if any.
    pub fn decimal_mark(columns: &[Self], gaps: &Gaps) -> Option<Decimal> {
        let marked = |column: &&Self| column.0.iter().any(|value| value.0.contains(['.', ',']));
        let is_amount = |text: &str| cell::is_number(&cell::without_word(text));
        let numeric: Vec<_> =
            columns.iter().filter(marked).filter(|column| column.is_mostly(gaps, is_amount)).collect();
        let readable = |decimal| -> usize {
            let is_read = |text: &str| cell::parse_number(&cell::without_word(text), decimal).is_some();
            numeric.iter().map(|column| column.count(is_read)).sum()
        };
        let (point, comma) = (readable(Decimal::Point), readable(Decimal::Comma));
        (point != comma).then_some(if point > comma { Decimal::Point } else { Decimal::Comma })
    }

    /// Digits with zeros in front, often or to fill one width: ids or postcodes.
    pub fn holds_codes(self) -> bool {
        let padded = self.count(has_leading_zero);
        padded > 0
            && self.count(|text| text.contains(['.', ','])) == 0
            && (5 * padded >= self.rows() || self.count(|text| text.len() != self.0[0].0.len()) == 0)
    }

    /// Whether most of its values are dates in this form.
    pub fn holds_dates_in(self, format: &str, gaps: &Gaps) -> bool {
        self.is_mostly(gaps, |text| cell::is_date_in(text, format))
    }

    /// The same, unless they are more likely to be plain numbers. In a form such as `%s`, any whole number is a date.
    pub fn shows_dates_in(self, format: &str, gaps: &Gaps) -> bool {
        match cell::digits_in(format) {
            Some(_) => self.is_mostly(gaps, |text| cell::is_date_in_digits(text, format)),
            None => self.holds_dates_in(format, gaps),
        }
    }

    /// Whether each value is a gap, or a date in this form or in one that cannot be misread.
    pub fn are_all_dates_in(self, format: &str, gaps: &Gaps) -> bool {
        self.0
            .iter()
            .all(|(text, _)| gaps.among_numbers(text) || Calendar::OWN_CLOCK.parse(text, format).is_some())
    }

    /// The form in which nearly all its values are dates of digits alone, such as 20240131, if there is one.
    pub fn digit_format(self) -> Option<&'static str> {
        let gaps = Gaps::default();
        let values = self.spread_out().map(|value| value.0);
        let judged: Vec<&str> =
            values.filter(|text| !gaps.among_numbers(text) && !cell::is_placeholder(text)).collect();
        cell::DIGIT_FORMATS.into_iter().find(|format| {
            let dates = judged.iter().filter(|text| cell::is_date_in_digits(text, format)).count();
            dates > 0 && dates as f64 >= DIGIT_DATE_SHARE * judged.len() as f64
        })
    }

    fn are_digit_dates(self) -> bool {
        self.0.len() >= MIN_DIGIT_DATES && self.digit_format().is_some()
    }

    /// The calendar by which its dates in this `format` are read as features.
    pub fn calendar(self, format: &str) -> Calendar {
        Calendar::of_dates(self.0.iter().map(|value| value.0), format)
    }

    /// What most of its values are, if they are quantities.
    pub fn quantities(self, gaps: &Gaps) -> Option<Quantities> {
        if self.is_mostly(gaps, cell::looks_like_number) {
            return Some(Quantities::Numbers);
        }
        if self.is_mostly(gaps, |text| cell::parse_boolean(text).is_some()) {
            return Some(Quantities::Booleans);
        }
        if self.is_mostly(gaps, is_date) {
            return Some(Quantities::Dates(self.date_form()));
        }
        if self.is_mostly(gaps, |text| cell::parse_time(text).is_some()) {
            return Some(Quantities::Times);
        }
        self.is_mostly(gaps, |text| Unit::of(text).is_some()).then_some(Quantities::Amounts)
    }

    /// The one form that reads most of its dates.
    pub fn date_form(self) -> DateForm {
        let calendar = Calendar::OWN_CLOCK;
        let reads = |format: &&str| self.spread_out().any(|value| cell::is_date_in(value.0, format));
        let readable = |format| (self.count(|text| calendar.parse(text, format).is_some()), format);
        let counts: Vec<(usize, &str)> = cell::date_formats().filter(reads).map(readable).collect();
        let most = counts.iter().map(|&(count, _)| count).max();
        let best: Vec<&str> =
            counts.iter().filter(|(count, _)| Some(*count) == most).map(|&(_, form)| form).collect();
        let Some((&first, rivals)) = best.split_first() else {
            return DateForm::Unclear(
                self.0.iter().position(|value| cell::looks_like_date(value.0)).unwrap_or(0),
            );
        };
        // 17/08/24 could be in 2017. The year is seldom first, and a column has fewer different years than days.
        let years = |format| cell::short_years(self.0.iter().map(|value| value.0), format).len();
        for &rival in rivals.iter().filter(|rival| !rival.starts_with("%y") || years(rival) <= years(first)) {
            let differs =
                |value: &(&str, usize)| calendar.parse(value.0, first) != calendar.parse(value.0, rival);
            if let Some(position) = self.0.iter().position(differs) {
                return DateForm::Ambiguous(position, [first, rival]);
            }
        }
        if rivals.is_empty() { DateForm::Sure(first) } else { DateForm::Likely(first) }
    }

    /// The one unit of its amounts, if they have any. A word is a unit only if it `takes_words`. An error has the position of an
    /// amount in another unit than those before it.
    pub fn unit(self, takes_words: bool) -> Result<Option<String>, (usize, String)> {
        let amounts = self.0.iter().enumerate().filter(|(_, value)| takes_words || cell::is_number(value.0));
        let mut units = amounts.filter_map(|(position, value)| Some((position, Unit::of(value.0)?)));
        let plural = units.clone().find(|(_, unit)| !unit.may_be_singular);
        let Some((first, unit)) = plural.or_else(|| units.clone().next()) else { return Ok(None) };
        match units.find(|(_, other)| !other.is(&unit.name)) {
            Some((other, _)) => {
                Err((other, cell::different_units(self.0[other].0, &quoted(self.0[first].0))))
            }
            None => Ok(Some(unit.name)),
        }
    }

    /// Refuses times such as `59:30` beside `1:02:10`, where the first is likely to be minutes. An error has its position.
    pub fn check_times(self) -> Result<(), (usize, String)> {
        let has_parts = |text: &str, parts: usize| text.split(':').count() == parts;
        let is_past_midnight = |text: &str| has_parts(text, 2) && cell::parse_time(text) > Some(1.0);
        let short = self.0.iter().position(|value| is_past_midnight(value.0));
        let long = self.0.iter().find(|value| has_parts(value.0, 3));
        let Some((position, long)) = short.zip(long) else { return Ok(()) };
        let shown = quoted(self.0[position].0);
        Err((
            position,
            format!("{shown} may start with hours or minutes; write all times like {}", quoted(long.0)),
        ))
    }

    /// Whether labels are classes rather than quantities. Whole numbers are classes if they are few and
    /// recur, or if they number the classes: with no large gaps, and each about as common as any other.
    pub fn holds_classes(self, marks: Marks, gaps: &Gaps) -> bool {
        if !self.is_mostly(gaps, cell::looks_like_number) || self.holds_codes() {
            return true;
        }
        let mut counts = HashMap::<i64, usize>::new();
        for &(text, count) in self.0.iter().filter(|value| !gaps.among_numbers(value.0)) {
            match marks.read(text) {
                Ok(Some(number)) if number.fract() == 0.0 && Unit::of(text).is_none() => {
                    *counts.entry(number as i64).or_default() += count
                }
                _ => return false,
            }
        }
        let (least, most) = (counts.keys().min().unwrap_or(&0), counts.keys().max().unwrap_or(&0));
        let (distinct, span) = (counts.len(), most.abs_diff(*least) as f64 + 1.0);
        let even = counts.values().max() <= counts.values().min().map(|rarest| 4 * rarest).as_ref();
        let dense = distinct as f64 >= 0.7 * span;
        distinct <= 2
            || (distinct <= 20 && (dense || self.rows() >= 4 * distinct))
            || (dense && even && (0..=1).contains(least) && distinct <= limits::CLASSES)
    }

    /// The quantities as which a feature with these values is read, if any, given the `storage` that they came in.
    pub fn feature_quantities(self, storage: &Storage, gaps: &Gaps) -> Option<Quantities> {
        let quantities = self.quantities(gaps)?;
        let is_meant = match (&quantities, storage) {
            (Quantities::Numbers | Quantities::Booleans, Storage::Untyped) => !self.holds_codes(),
            (Quantities::Times, _) if self.serves_as_levels() => false,
            (Quantities::Amounts, _) if self.serves_as_levels() && !self.are_in_one_unit(gaps) => false,
            (Quantities::Numbers, Storage::Strings) => self.are_numbers(gaps),
            (Quantities::Amounts, Storage::Strings | Storage::Untyped) => self.are_amounts(gaps),
            (Quantities::Times, Storage::Strings | Storage::Untyped) => {
                self.has_many(gaps, |text| cell::parse_time(text).is_some())
            }
            (Quantities::Numbers | Quantities::Booleans | Quantities::Amounts | Quantities::Times, _) => {
                false
            }
            (Quantities::Dates(DateForm::Unclear(_)), _) => self.0.len() >= MIN_NUMBERS,
            (
                Quantities::Dates(
                    DateForm::Sure(form) | DateForm::Likely(form) | DateForm::Ambiguous(_, [form, _]),
                ),
                _,
            ) if cell::is_short_format(form) => self.0.len() >= MIN_NUMBERS,
            // Seasons such as 2011-12 are months only by chance, so all must be.
            (Quantities::Dates(DateForm::Sure("%Y-%m")), _) => {
                self.count(|text| is_date(text) || gaps.among_numbers(text)) == self.rows()
            }
            (Quantities::Dates(_), _) => true,
        };
        is_meant.then_some(quantities)
    }

    /// The type of a feature with these values, which came in this `storage`.
    fn column_type(self, storage: &Storage) -> ColumnType {
        let may_be_codes = *storage == Storage::Strings && self.serves_as_levels();
        if matches!(storage, Storage::Strings | Storage::Untyped) && self.are_digit_dates() && !may_be_codes {
            return ColumnType::Date;
        }
        match self.feature_quantities(storage, &Gaps::default()) {
            Some(Quantities::Dates(_)) => ColumnType::Date,
            Some(_) => ColumnType::Number,
            None => self.type_of_names(),
        }
    }

    /// Whether its values are few, and nearly all common enough to be levels. They may then be codes or kinds, such as `3.10`
    /// or `128GB`, and as levels they lose little if they are quantities.
    fn serves_as_levels(self) -> bool {
        self.0.len() < MIN_OPEN_VALUES && (self.rare_rows() as f64) < TEXT_SHARE * self.rows() as f64
    }

    fn are_in_one_unit(self, gaps: &Gaps) -> bool {
        let is_amount =
            |text: &str| Unit::of(text).is_some() || cell::is_number(text) || gaps.among_numbers(text);
        self.count(is_amount) == self.rows() && self.unit(true).is_ok()
    }

    /// The rows whose value is too rare to be a level.
    fn rare_rows(self) -> usize {
        self.0.iter().map(|value| value.1).filter(|&count| count < limits::GROUP_ROWS).sum()
    }

    /// Whether many different values pass `test`, and with the gaps they are four rows in five.
    fn has_many(self, gaps: &Gaps, test: impl Fn(&str) -> bool) -> bool {
        self.0.iter().filter(|value| test(value.0)).nth(MIN_NUMBERS - 1).is_some()
            && 5 * self.count(|text| test(text) || gaps.among_numbers(text)) >= 4 * self.rows()
    }

    /// Whether strings are numbers that a reader failed on. Strings of nothing but digits were kept as strings on purpose.
    fn are_numbers(self, gaps: &Gaps) -> bool {
        let is_digits = |text: &str| text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
        let are_plain = self.0.iter().all(|(text, _)| text.parse::<f64>().is_ok());
        self.has_many(gaps, cell::looks_like_number)
            && !self.holds_codes()
            && self.count(is_digits) < self.rows()
            && !(are_plain && self.serves_as_levels())
    }

    /// Whether the words beside its numbers are units: known ones, or one and the same.
    fn are_amounts(self, gaps: &Gaps) -> bool {
        let mut rows = BTreeMap::<String, usize>::new();
        for (unit, count) in self.spread_out().filter_map(|value| Some((Unit::of(value.0)?, value.1))) {
            *rows.entry(unit.name).or_default() += count;
        }
        let usual = rows.into_iter().max_by_key(|(_, rows)| *rows).unwrap_or_default().0;
        let has_unit = |text: &str| Unit::of(text).is_some_and(|unit| unit.is_known || unit.is(&usual));
        self.has_many(gaps, |text| has_unit(text) || cell::is_number(text))
    }

    /// The type of a column that holds no quantities.
    pub fn type_of_names(self) -> ColumnType {
        let (rows, distinct) = (self.rows() as f64, self.0.len());
        let judged: Vec<&str> = self.spread_out().map(|value| value.0).collect();
        if 2 * judged.iter().filter(|text| is_image_path(text)).count() > judged.len() {
            return ColumnType::Image;
        }
        let has_phrases = 3 * judged.iter().filter(|text| is_phrase(text)).count() > judged.len();
        let words = judged.iter().map(|text| word_count(text)).sum::<f64>() as usize / judged.len().max(1);
        let patterns = judged.iter().map(|text| wording(text)).collect::<HashSet<String>>().len();
        let is_worded = has_phrases && (patterns > 3 || words > 4);
        let rare_rows = self.rare_rows();
        match distinct >= MIN_OPEN_VALUES {
            true if is_worded && (words > 4 || rare_rows as f64 >= TEXT_SHARE * rows) => ColumnType::Text,
            true if distinct as f64 >= ID_SHARE * rows => ColumnType::Id,
            false
                if is_worded
                    && words > 4
                    && distinct >= MIN_NUMBERS
                    && distinct as f64 >= ID_SHARE * rows =>
            {
                ColumnType::Text
            }
            _ => ColumnType::Category,
        }
    }
}

impl ValueKind {
    /// The type of these different `ids`, which a file with no types had as text.
    #[doc(hidden)]
    pub fn of_written_ids(ids: &[String]) -> Self {
        if ids.iter().all(|id| whole_number(id).is_some()) { Self::Integer } else { Self::Text }
    }

    /// The type of these different `classes`, given the one that their file `stored` them in, if it has types. A class −1 is
    /// taken on trust only if it is text, so they are text if the user has said that it is `not_missing`.
    #[doc(hidden)]
    pub fn of_classes(classes: &[String], stored: Option<Self>, not_missing: &[String]) -> Self {
        match (classes, stored) {
            _ if not_missing.iter().any(|word| word == "-1") => Self::Text,
            (_, Some(stored)) => stored,
            ([_, _], _) if classes.iter().all(|class| cell::parse_boolean(class).is_some()) => Self::Boolean,
            _ => Self::of_written_ids(classes),
        }
    }
}

/// Whether `text` ends like the name of an image file that can be read.
pub fn is_image_path(text: &str) -> bool {
    let is_image = |(_, ending): (&str, &str)| {
        ["png", "jpg", "jpeg", "webp", "tif", "tiff", "bmp"]
            .iter()
            .any(|known| ending.eq_ignore_ascii_case(known))
    };
    text.rsplit_once('.').is_some_and(is_image) && !text.contains("://")
}
