//! Words: missing values, booleans, and names that are one though they are spelled in two ways.

use std::collections::{HashMap, HashSet};

use unicode_normalization::UnicodeNormalization;

use super::has_leading_zero;
use crate::files::Reading;

const MISSING: [&str; 14] =
    ["NA", "na", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "Null", "NaN", "nan", "NaT", "?", "\\N"];

/// The words that mark a missing value.
#[derive(Debug, Clone)]
pub struct Gaps {
    words: Vec<String>,
    /// The words that are numbers, such as -999.
    numbers: Vec<f64>,
}

impl Gaps {
    pub fn new(reading: &Reading) -> Self {
        let words = MISSING.into_iter().chain(reading.missing.iter().map(|word| word.trim()));
        let kept = words.filter(|word| !reading.not_missing.iter().any(|real| real == word));
        let numbers = reading.missing.iter().filter_map(|word| word.trim().parse().ok()).collect();
        Self { words: kept.map(String::from).collect(), numbers }
    }

    /// Among names, where `Na` and `None` are values like any other.
    pub fn among_names(&self, text: &str) -> bool {
        text.is_empty() || self.words.iter().any(|word| word == text)
    }

    /// Makes missing the numbers that mark a gap.
    pub fn clear(&self, values: &mut [f64]) {
        for &gap in &self.numbers {
            values.iter_mut().filter(|value| **value == gap).for_each(|value| *value = f64::NAN);
        }
    }

    /// Among numbers.
    pub fn among_numbers(&self, text: &str) -> bool {
        let words = self.words.iter().map(String::as_str);
        words.chain(["", "none", "-nan"]).any(|word| word.eq_ignore_ascii_case(text))
    }
}

pub fn parse_boolean(text: &str) -> Option<bool> {
    [false, true].into_iter().find(|&value| text.eq_ignore_ascii_case(if value { "true" } else { "false" }))
}

/// `7` for `7` or `7.0`, which is how data frames write whole numbers beside gaps. `007` is not one.
pub fn whole_number(text: &str) -> Option<i64> {
    let digits = match text.split_once(['.', ',']) {
        Some((whole, "0" | "00")) => whole,
        _ => text,
    };
    digits.parse().ok().filter(|_| !digits.starts_with('+') && !has_leading_zero(digits))
}

/// Gives every way of writing one name the same spelling: the known one, or else the first seen.
///
/// Names are one if they differ only in how accents are stored, in a trailing `.0`, in the letter case
/// of `true` and `false`, or, if so asked, in any letter case.
#[derive(Debug, Clone)]
pub struct Speller {
    known: HashSet<String>,
    by_key: HashMap<String, String>,
    fold_case: bool,
}

impl Speller {
    pub fn new(known: &[String], fold_case: bool) -> Self {
        let mut speller = Self { known: known.iter().cloned().collect(), by_key: HashMap::new(), fold_case };
        // Where the known names tell cases apart, case matters.
        speller.fold_case &= alike_but_for_case(known).is_none();
        for name in known {
            speller.by_key.entry(speller.key(name)).or_insert_with(|| name.clone());
        }
        speller
    }

    fn key(&self, name: &str) -> String {
        let name = name.trim();
        match whole_number(name) {
            Some(number) => number.to_string(),
            None if self.fold_case || parse_boolean(name).is_some() => name.to_lowercase().nfc().collect(),
            None => name.nfc().collect(),
        }
    }

    pub fn spell(&mut self, name: &str) -> String {
        /// Far more than a categorical column has; it bounds the memory that free text can take.
        const MAX_REMEMBERED: usize = 100_000;
        if self.known.contains(name) {
            return name.to_owned();
        }
        let key = self.key(name);
        if let Some(spelling) = self.by_key.get(&key) {
            return spelling.clone();
        }
        let spelling = if whole_number(name).is_some() { key.clone() } else { name.nfc().collect() };
        if self.by_key.len() < MAX_REMEMBERED {
            self.by_key.insert(key, spelling.clone());
        }
        spelling
    }
}

/// The first two of these distinct names that differ only in letter case.
pub fn alike_but_for_case(names: &[String]) -> Option<[&str; 2]> {
    let mut seen = HashMap::new();
    let mut cased = names.iter().filter(|name| name.chars().any(char::is_alphabetic));
    cased.find_map(|name| Some([seen.insert(name.to_lowercase(), name.as_str())?, name.as_str()]))
}
