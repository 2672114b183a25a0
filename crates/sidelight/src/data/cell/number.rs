//! Numbers as programs and spreadsheets write them.

use serde::{Deserialize, Serialize};

use crate::data::spelling::normalised;

pub(super) const CURRENCIES: [char; 14] =
    ['$', '€', '£', '¥', '₹', '₩', '₽', '₺', '₪', '₫', '₱', '₴', '₦', '฿'];

/// What separates a number's whole part from its fraction. The other mark may group thousands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Decimal {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// What a file has shown of its decimal mark.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Marks {
    /// It was given, or some number can be read in only one way.
    Known(Decimal),
    /// Nothing, but commas separate the cells, so `1.234` has a decimal point. `1,234` is in doubt.
    PlainCsv,
    /// Nothing. Both `1.234` and `1,234` are in doubt.
    Unknown,
}

impl Marks {
    /// The number in a trimmed cell, `None` if there is none, or both readings if they differ.
    pub fn read(self, text: &str) -> Result<Option<f64>, [f64; 2]> {
        if let Self::Known(decimal) = self {
            return Ok(parse_number(text, decimal));
        }
        match (parse_number(text, Decimal::Point), parse_number(text, Decimal::Comma)) {
            (Some(point), Some(_)) if self == Self::PlainCsv && !text.contains(',') => Ok(Some(point)),
            (Some(point), Some(comma)) if point != comma => Err([point, comma]),
            (point, comma) => Ok(point.or(comma)),
        }
    }

    /// The byte that is sure to be a decimal mark, for [`parse_plain`].
    pub fn sure_mark(self) -> Option<u8> {
        match self {
            Self::Known(Decimal::Comma) => Some(b','),
            Self::Known(Decimal::Point) | Self::PlainCsv => Some(b'.'),
            Self::Unknown => None,
        }
    }
}

/// The quick way for nearly every cell: a sign, up to 15 digits and perhaps a mark. The digits and
/// the power of ten are both exact, so their quotient is correctly rounded.
#[inline]
pub fn parse_plain(cell: &[u8], mark: Option<u8>) -> Option<f64> {
    const POWERS: [f64; 16] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
    let negative = cell.first() == Some(&b'-');
    let digits = &cell[usize::from(negative)..];
    if digits.is_empty() || digits.len() > 15 {
        return None;
    }
    let (mut whole, mut decimals) = (0, 0);
    for (position, &byte) in digits.iter().enumerate() {
        if byte.is_ascii_digit() {
            whole = whole * 10 + i64::from(byte - b'0');
        } else if Some(byte) == mark && decimals == 0 && position + 1 < digits.len() {
            decimals = digits.len() - position - 1;
        } else {
            return None;
        }
    }
    Some(whole as f64 / POWERS[decimals] * if negative { -1.0 } else { 1.0 })
}

/// The number in a trimmed cell, perhaps written as an amount: `$7.26`, `12%` for 0.12, and `(1.5)` or `1.5-` for a
/// debit. It may be infinite, but not NaN.
pub fn parse_number(text: &str, decimal: Decimal) -> Option<f64> {
    if let Some(number) = parse_bare(text, decimal) {
        return Some(number);
    }
    let text = normalised(text);
    let start = text.find(|c: char| c.is_ascii_digit() || c == '.' || c == ',')?;
    let end = text.rfind(|c: char| c.is_ascii_digit()).filter(|&last| last >= start)? + 1;
    let around = |part: &str| {
        part.chars()
            .filter(|c| !c.is_whitespace() && !CURRENCIES.contains(c))
            .map(|c| if c == '−' { '-' } else { c })
            .collect::<String>()
    };
    let (before, after) = (around(&text[..start]), around(&text[end..]));
    let sign = match (before.as_str(), after.replacen('%', "", 1).as_str()) {
        ("" | "+", "") => 1.0,
        ("-", "") | ("", "-") | ("(", ")") => -1.0,
        _ => return None,
    };
    let number = parse_bare(&text[start..end], decimal).filter(|_| text.matches(CURRENCIES).count() < 2)?;
    Some(sign * if after.contains('%') { number / 100.0 } else { number })
}

/// Whether it is a number under either decimal mark.
pub fn is_number(text: &str) -> bool {
    parse_plain(text.as_bytes(), Some(b'.')).is_some() || Marks::Unknown.read(text) != Ok(None)
}

/// `true` or `false`, in any letter case.
pub fn parse_boolean(text: &str) -> Option<bool> {
    [false, true].into_iter().find(|&value| text.eq_ignore_ascii_case(if value { "true" } else { "false" }))
}

/// A number with or without marks between its thousands.
fn parse_bare(text: &str, decimal: Decimal) -> Option<f64> {
    let parse = |text: &str| text.parse().ok().filter(|value: &f64| !value.is_nan());
    let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    if let Some(value) = parse(text).filter(|_| !text.contains(other)) {
        return Some(value);
    }
    let (sign, unsigned) = match text.strip_prefix(['-', '−']) {
        Some(rest) => ("-", rest),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let (whole, fraction) = unsigned.split_at(unsigned.find([mark, 'e', 'E']).unwrap_or(unsigned.len()));
    let digits = ungrouped(whole, other).filter(|_| !fraction.contains(other))?;
    parse(&format!("{sign}{digits}{}", fraction.replace(mark, ".").replace('−', "-")))
}

/// The digits of a whole part, if any marks in it stand between proper groups of three.
fn ungrouped(whole: &str, thousands: char) -> Option<String> {
    let Some(mark) = whole.chars().find(|c| !c.is_ascii_digit()) else {
        return Some(whole.to_owned());
    };
    let groups: Vec<&str> = whole.split(mark).collect();
    let proper = (mark == thousands || matches!(mark, ' ' | '\u{a0}' | '\u{202f}' | '\u{2009}' | '\'' | '’'))
        && groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()))
        && (1..=3).contains(&groups[0].len())
        && !groups[0].starts_with('0')
        && (groups[1..].iter().all(|group| group.len() == 3) || (mark == ',' && is_indian(&groups)));
    proper.then(|| groups.concat())
}

/// Lakhs and crores: `12,34,567`.
fn is_indian(groups: &[&str]) -> bool {
    matches!(groups, [first, middle @ .., last] if first.len() <= 2 && last.len() == 3 && middle.iter().all(|group| group.len() == 2))
}

/// Digits that begin with a needless zero, as ids and postcodes do.
pub fn has_leading_zero(text: &str) -> bool {
    text.len() > 1 && text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A number, or one with a slip such as `1,23,4` or `(3`. That is not read, but neither is it a category.
pub fn looks_like_number(text: &str) -> bool {
    let core =
        text.trim_matches(|c: char| c.is_whitespace() || CURRENCIES.contains(&c) || "%()-−+".contains(c));
    is_number(text)
        || (core.starts_with(|c: char| c.is_ascii_digit())
            && core.chars().all(|c| c.is_ascii_digit() || matches!(c, '.' | ','))
            && (core.len() < text.len() || core.matches('.').count() < 2))
}
