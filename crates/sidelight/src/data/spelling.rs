//! When two spellings are one value: a level, a class or a task id, in whatever container it came.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::cell::{has_leading_zero, parse_boolean, parse_moment, spell_moment};

/// The type that the user gave values in. They are compared as text, so the integer 7 and the
/// text `7` are one task, while `007` is another; the kind lets a front end hand them back as they came.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ValueKind {
    /// Strings.
    #[default]
    Text,
    /// Whole numbers.
    Integer,
    /// Floating-point or decimal numbers. Whole ones are spelled without a point.
    Float,
    /// `false` and `true`.
    Boolean,
    /// Dates, or moments in UTC: `2024-01-31`, or `2024-01-31 09:30:00`.
    Date,
}

impl ValueKind {
    /// The one spelling of a value of this kind, from any way in which a program prints it. Text stays as it was typed.
    #[doc(hidden)]
    pub fn spell(self, printed: String) -> String {
        let spelled = match self {
            Self::Text => None,
            Self::Integer | Self::Float => match whole_number(&printed) {
                Some(digits) if digits.len() == printed.len() => None,
                Some(digits) => Some(digits.to_owned()),
                None => printed.parse().ok().map(spell_number),
            },
            Self::Boolean => Some(printed.to_ascii_lowercase()),
            Self::Date => parse_moment(&printed, "%Y-%m-%d").map(spell_moment),
        };
        spelled.unwrap_or(printed)
    }

    /// The type of two sets of values, given each one's type and size.
    pub(crate) fn joint(a: (Self, usize), b: (Self, usize)) -> Self {
        match (a, b) {
            ((kind, _), (_, 0)) | ((_, 0), (kind, _)) => kind,
            ((a, _), (b, _)) if a == b => a,
            ((Self::Integer | Self::Float, _), (Self::Integer | Self::Float, _)) => Self::Float,
            _ => Self::Text,
        }
    }
}

/// The fewest digits that give this number back. A fraction that single precision holds is taken to have come in that,
/// so that 0.1 is `0.1` in both.
pub fn spell_number(value: f64) -> String {
    // Adding zero turns -0 into 0.
    match value.fract() != 0.0 && f64::from(value as f32) == value {
        true => (value as f32).to_string(),
        false => (value + 0.0).to_string(),
    }
}

/// `7` for `7` or `7.00`, which is how data frames and warehouses write whole numbers. `007` is not one.
pub fn whole_number(text: &str) -> Option<&str> {
    let whole = match text.split_once(['.', ',']) {
        // `1,000` and `1.000` may be a thousand.
        Some((whole, zeros)) if zeros.bytes().all(|byte| byte == b'0') && ![0, 3].contains(&zeros.len()) => {
            whole
        }
        _ => text,
    };
    let digits = whole.strip_prefix('-').unwrap_or(whole);
    let is_whole =
        !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) && !has_leading_zero(digits);
    is_whole.then_some(if digits == "0" { digits } else { whole })
}

/// `text` without padding, with every kind of space as the plain one, with full-width and half-width forms as the usual
/// ones, and with accents stored in one way. Unlike NFKC, it keeps `m²` apart from `m2`.
pub fn normalised(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.trim().into();
    }
    let mut plain = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\u{200b}' | '\u{feff}' => {}
            '\u{ff01}'..='\u{ffee}' => plain.extend(letter.nfkc()),
            _ if letter.is_whitespace() && !letter.is_ascii() => plain.push(' '),
            _ => plain.push(letter),
        }
    }
    Cow::Owned(plain.trim().nfc().collect())
}

/// What all spellings of one value share. That of a typed value is [its spelling](ValueKind::spell).
pub fn value_key(text: &str) -> Cow<'_, str> {
    let text = normalised(text);
    let typed = match text.as_bytes() {
        [_, _, _, _, b'-', _, _, b'-', _, _, b' ' | b'T', ..] => {
            parse_moment(&text, "%Y-%m-%d").map(spell_moment)
        }
        [b'0'..=b'9' | b'-', .., b'0'] => {
            whole_number(&text).filter(|digits| digits.len() < text.len()).map(String::from)
        }
        _ => parse_boolean(&text).map(|flag| flag.to_string()),
    };
    typed.map_or(text, Cow::Owned)
}

/// The first two of these distinct values that differ only in letter case.
pub fn alike_but_for_case(values: &[String]) -> Option<[&str; 2]> {
    let mut seen = HashMap::new();
    values.iter().filter(|value| value.chars().any(char::is_alphabetic)).find_map(|value| {
        let other: &str = seen.insert(value_key(value).to_lowercase(), value.as_str())?;
        (value_key(other) != value_key(value)).then_some([other, value.as_str()])
    })
}

/// Finds a value among those that a model knows, however it is spelled now.
#[derive(Debug, Clone, Default)]
pub struct KnownValues {
    by_key: HashMap<String, usize>,
    /// By their spelling as numbers. A flag is 0 or 1.
    by_number: HashMap<String, usize>,
    /// Empty if the known values tell cases apart.
    by_lower_case: HashMap<String, usize>,
    kind: ValueKind,
}

fn number_key(key: &str) -> Option<String> {
    let flag = parse_boolean(key).map(|flag| u8::from(flag).to_string());
    flag.or_else(|| key.parse::<f64>().ok().map(|_| ValueKind::Float.spell(key.to_owned())))
}

impl KnownValues {
    /// Of `values` that came as this `kind`. Where two are alike, the first is found.
    pub fn new(values: &[String], kind: ValueKind) -> Self {
        let (mut known, folds) = (Self { kind, ..Self::default() }, alike_but_for_case(values).is_none());
        for (position, value) in values.iter().enumerate().rev() {
            let key = value_key(value).into_owned();
            known.by_number.extend(number_key(&key).map(|number| (number, position)));
            known.by_lower_case.extend(folds.then(|| (key.to_lowercase(), position)));
            known.by_key.insert(key, position);
        }
        known
    }

    /// The position of a `value` of this `kind`. Unless both it and the known ones are text, equal numbers match too.
    pub fn find(&self, value: &str, kind: ValueKind, any_case: bool) -> Option<usize> {
        let (key, typed) = (value_key(value), [kind, self.kind] != [ValueKind::Text; 2]);
        let as_number = || self.by_number.get(&number_key(&key).filter(|_| typed)?);
        let in_other_case = || self.by_lower_case.get(&key.to_lowercase()).filter(|_| any_case);
        self.by_key.get(&*key).or_else(as_number).or_else(in_other_case).copied()
    }

    /// Whether any known value is a number or a flag.
    pub fn has_numbers(&self) -> bool {
        !self.by_number.is_empty()
    }
}
