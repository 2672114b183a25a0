//! The ways in which programs and people print a known value, for an ONNX graph, which can only compare whole strings.
//!
//! These are proposals. The model's own lookup says what each is, so a graph never matches what the model would not.

use std::collections::BTreeMap;

use chrono::{FixedOffset, Timelike};
use unicode_normalization::UnicodeNormalization;

use super::cell::{parse_boolean, parse_spelled};
use super::{ValueKind, value_key};

/// Up to so many names get their rarer printings too. A moment has about 70 of 35 bytes, so they take at most 5 MB.
const MAX_NAMES_IN_FULL: usize = 2000;
/// The most decimals that a warehouse pads a number to by default: Spark has `DECIMAL(38, 18)`.
const MAX_DECIMALS: usize = 18;
/// The offsets from UTC that are no whole or half hour, in minutes: Nepal, Eucla and the Chatham Islands.
const ODD_OFFSETS: [i32; 4] = [345, 525, 765, 825];

/// The position among `names`, which are of this `kind`, of each printing that `find` knows.
pub fn printings(
    names: &[String],
    kind: ValueKind,
    find: impl Fn(&str) -> Option<usize>,
) -> BTreeMap<String, i64> {
    let in_full = names.len() <= MAX_NAMES_IN_FULL;
    let mut positions: BTreeMap<String, i64> = names.iter().cloned().zip(0..).collect();
    for name in names {
        let key = value_key(name);
        let mut proposals = of_text(&key, in_full);
        proposals.extend(of_number(&key, kind, in_full));
        proposals.extend(of_moment(&key, in_full));
        for proposal in proposals {
            if !positions.contains_key(&proposal)
                && let Some(position) = find(&kind.spell(proposal.clone()))
            {
                positions.insert(proposal, position as i64);
            }
        }
    }
    positions
}

/// In the usual letter cases, with accents stored in either way, and `in_full` also with a space at either end.
fn of_text(text: &str, in_full: bool) -> Vec<String> {
    let lower = text.to_lowercase();
    let title: String =
        lower.split_inclusive(|letter: char| !letter.is_alphabetic()).map(capitalised).collect();
    let mut printings = vec![text.to_owned(), text.to_uppercase(), capitalised(&lower), title, lower];
    if !text.is_ascii() {
        let decomposed: Vec<String> = printings.iter().map(|printing| printing.nfd().collect()).collect();
        printings.extend(decomposed);
    }
    if in_full {
        let padded = |text: &String| [format!(" {text}"), format!("{text} "), format!(" {text} ")];
        let all_padded: Vec<String> = printings.iter().flat_map(padded).collect();
        printings.extend(all_padded);
    }
    printings
}

fn capitalised(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// As Python prints a flag, an integer, and a float of either precision, and `in_full` also as decimals of any scale.
fn of_number(text: &str, kind: ValueKind, in_full: bool) -> Vec<String> {
    let number = parse_boolean(text).map(f64::from).or_else(|| text.parse().ok());
    let Some(number) = number.filter(|number| number.is_finite()) else { return Vec::new() };
    let mut printings =
        vec![number.to_string(), as_in_python(number), as_in_python(f64::from(number as f32))];
    if number == 0.0 || number == 1.0 {
        printings.extend(["False", "True", "-0.0"].map(String::from));
    }
    if in_full {
        let point = if text.contains('.') { "" } else { "." };
        let most_zeros = if kind == ValueKind::Text { 2 } else { MAX_DECIMALS };
        printings.extend((1..=most_zeros).map(|zeros| format!("{text}{point}{}", "0".repeat(zeros))));
    }
    printings
}

fn as_in_python(number: f64) -> String {
    // Like Python, this takes an exponent below 1e-4 and from 1e16.
    let text = format!("{number:?}");
    let parts =
        text.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)));
    parts.map_or(text.clone(), |(digits, exponent)| format!("{digits}e{exponent:+03}"))
}

/// As Python and NumPy print a moment, and `in_full` also as Python does in any time zone.
fn of_moment(text: &str, in_full: bool) -> Vec<String> {
    let Some(moment) = parse_spelled(text) else {
        return Vec::new();
    };
    let python = match moment.nanosecond() {
        0 => "%F %T",
        nanoseconds if nanoseconds % 1000 == 0 => "%F %T%.6f",
        _ => "%F %T%.9f",
    };
    let forms = [python, "%FT%R", "%FT%T", "%FT%T%.3f", "%FT%T%.6f", "%FT%T%.9f", "%FT%T%.fZ"];
    let mut printings: Vec<String> = forms.iter().map(|form| moment.format(form).to_string()).collect();
    let offsets =
        if in_full { (-12 * 60..=14 * 60).step_by(30).chain(ODD_OFFSETS).collect() } else { vec![0] };
    let zoned = format!("{python}%:z");
    for offset in offsets.into_iter().filter_map(|minutes| FixedOffset::east_opt(60 * minutes)) {
        printings.push(moment.and_utc().with_timezone(&offset).format(&zoned).to_string());
    }
    printings
}
