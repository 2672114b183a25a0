//! The type of a column. Front ends hand over its cells and how their container stored them, and all that is decided from
//! those is decided here. Only numbers that are ids are found elsewhere, since that takes the labels.

use std::collections::{HashMap, HashSet};

use unicode_segmentation::UnicodeSegmentation;

use super::cell::{self, Decimal, Gaps, Marks, has_leading_zero, quoted};
use super::{ColumnType, Declared, Storage, ValueCounts, ValueKind, limits, whole_number};

/// The distinct values that decide whether a column holds numbers or dates.
const JUDGED_VALUES: usize = 1000;
/// Typed text is taken for numbers only with this many different ones. Fewer serve as well as levels.
const MIN_NUMBERS: usize = 10;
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
    Numbers,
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
            (Content::Arrays, Some(given)) if given != ColumnType::Id => {
                return Err(format!(
                    "holds lists of numbers, so it cannot have the type \"{given}\"; leave its type out"
                ));
            }
            (Content::Numbers | Content::Names(_), Some(ColumnType::Vector)) => {
                return Err("holds single values, so it is no vector; give a list or an array of numbers in each cell".into());
            }
            (_, Some(given)) => given,
            (Content::Names(values), None) if values.kind == ValueKind::Date => ColumnType::Date,
            (Content::Names(values), None) => match TextValues(&values.values()).column_type(&self.storage) {
                ColumnType::Id => ColumnType::Id,
                _ if values.kind != ValueKind::Text => ColumnType::Category,
                inferred => inferred,
            },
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
    /// Numbers or amounts.
    Numbers,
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
    /// Another reads as many, as the same dates.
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
        let numeric: Vec<_> =
            columns.iter().filter(marked).filter(|column| column.is_mostly(gaps, cell::is_number)).collect();
        let readable = |decimal| -> usize {
            numeric
                .iter()
                .map(|column| column.count(|text| cell::parse_number(text, decimal).is_some()))
                .sum()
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
        self.is_mostly(gaps, |text| cell::parse_moment(text, format).is_some())
    }

    /// What most of its values are, if they are quantities.
    pub fn quantities(self, gaps: &Gaps) -> Option<Quantities> {
        if self.is_mostly(gaps, cell::looks_like_number) {
            return Some(Quantities::Numbers);
        }
        if self.is_mostly(gaps, |text| cell::parse_boolean(text).is_some()) {
            return Some(Quantities::Booleans);
        }
        self.is_mostly(gaps, is_date).then(|| Quantities::Dates(self.date_form()))
    }

    /// The one form that reads most of its dates.
    pub fn date_form(self) -> DateForm {
        let reads =
            |format: &&str| self.spread_out().any(|value| cell::parse_moment(value.0, format).is_some());
        let readable = |format| (self.count(|text| cell::parse_date(text, format).is_some()), format);
        let mut formats: Vec<_> = cell::date_formats().filter(reads).map(readable).collect();
        formats.sort_by_key(|&(count, _)| std::cmp::Reverse(count));
        match formats[..] {
            [] => {
                DateForm::Unclear(self.0.iter().position(|value| cell::looks_like_date(value.0)).unwrap_or(0))
            }
            [(count, best), (rival_count, rival), ..] if count == rival_count => {
                let differs = |value: &(&str, usize)| {
                    cell::parse_date(value.0, best) != cell::parse_date(value.0, rival)
                };
                self.0
                    .iter()
                    .position(differs)
                    .map_or(DateForm::Likely(best), |at| DateForm::Ambiguous(at, [best, rival]))
            }
            [(_, best), ..] => DateForm::Sure(best),
        }
    }

    /// The position of an amount in another currency than those before it, and why it cannot be read.
    pub fn other_unit(self) -> Option<(usize, String)> {
        let mut units =
            self.0.iter().enumerate().filter_map(|(at, value)| Some((at, cell::unit_of(value.0)?)));
        let (first, unit) = units.next()?;
        let (other, _) = units.find(|(_, other)| *other != unit)?;
        let (a, b) = (quoted(self.0[other].0), quoted(self.0[first].0));
        Some((
            other,
            format!(
                "{a} and {b} have different units; convert them to one, or put the unit in its own column"
            ),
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
                Ok(Some(number)) if number.fract() == 0.0 && cell::unit_of(text).is_none() => {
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
            (Quantities::Numbers, Storage::Strings) => self.are_amounts(),
            (Quantities::Numbers | Quantities::Booleans, _) => false,
            (Quantities::Dates(DateForm::Unclear(_)), _) => self.0.len() >= MIN_NUMBERS,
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
        match self.feature_quantities(storage, &Gaps::default()) {
            Some(Quantities::Numbers | Quantities::Booleans) => ColumnType::Number,
            Some(Quantities::Dates(_)) => ColumnType::Date,
            None => self.type_of_names(),
        }
    }

    /// Whether strings are numbers that a reader failed on: for a unit, a separator or a stray word among them.
    /// Strings of plain digits were kept as strings on purpose.
    fn are_amounts(self) -> bool {
        let is_plain = |text: &str| {
            text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.' || byte == b'-')
                && text.parse::<f64>().is_ok()
        };
        let is_new_fraction = |value: &&(&str, usize)| value.1 == 1 && value.0.contains('.');
        let all_differ = self.0.iter().filter(is_new_fraction).count() * 2 > self.rows();
        self.0.iter().filter(|value| cell::looks_like_number(value.0)).count() >= MIN_NUMBERS
            && 5 * self.count(|text| cell::looks_like_number(text) || Gaps::default().among_numbers(text))
                >= 4 * self.rows()
            && !self.holds_codes()
            && (all_differ || self.count(is_plain) < self.rows())
    }

    /// The type of a column that holds no quantities.
    pub fn type_of_names(self) -> ColumnType {
        let (rows, distinct) = (self.rows() as f64, self.0.len());
        let judged: Vec<&str> = self.spread_out().map(|value| value.0).collect();
        if 2 * judged.iter().filter(|text| is_image_path(text)).count() > judged.len() {
            return ColumnType::Image;
        }
        // Only scripts that put no space between their words can have several in one run of letters.
        let has_words = |text: &&&str| {
            text.contains(char::is_whitespace)
                || text.chars().any(|letter| letter >= '\u{e00}' && letter.is_alphabetic())
        };
        let has_phrases = 3 * judged.iter().filter(has_words).count() > judged.len();
        let words =
            judged.iter().map(|text| text.unicode_words().count()).sum::<usize>() / judged.len().max(1);
        // `order 17` and `order 18` differ only in their numbers.
        let pattern = |text: &&str| {
            text.split_whitespace()
                .filter(|word| {
                    !word.contains(char::is_numeric) || word.chars().any(|letter| letter >= '\u{e00}')
                })
                .flat_map(str::chars)
                .filter(|letter| !letter.is_numeric())
                .collect()
        };
        let patterns = judged.iter().map(pattern).collect::<HashSet<String>>().len();
        let is_worded = has_phrases && (patterns > 3 || words > 4);
        let rare_rows: usize =
            self.0.iter().map(|value| value.1).filter(|&count| count < limits::GROUP_ROWS).sum();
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

fn is_date(text: &str) -> bool {
    let could_be = text.len() < 60 && text.contains(|letter: char| letter.is_ascii_digit());
    could_be
        && (cell::looks_like_date(text)
            || cell::date_formats().any(|format| cell::parse_moment(text, format).is_some()))
}

fn is_image_path(text: &str) -> bool {
    let is_image = |(_, ending): (&str, &str)| {
        ["png", "jpg", "jpeg"].iter().any(|known| ending.eq_ignore_ascii_case(known))
    };
    text.rsplit_once('.').is_some_and(is_image) && !text.contains("://")
}
