//! The words that mark a missing value.

const WORDS: [&str; 13] =
    ["NA", "na", "N/A", "n/a", "<NA>", "null", "NULL", "Null", "NaN", "nan", "NaT", "?", "\\N"];
/// What a spreadsheet shows in a cell whose formula failed.
const ERRORS: [&str; 17] = [
    "#N/A",
    "#DIV/0!",
    "#VALUE!",
    "#REF!",
    "#NAME?",
    "#NUM!",
    "#NULL!",
    "#SPILL!",
    "#CALC!",
    "#GETTING_DATA",
    "#FIELD!",
    "#BLOCKED!",
    "#CONNECT!",
    "#BUSY!",
    "#UNKNOWN!",
    "#PYTHON!",
    "#ERROR!",
];

/// The words that mark a missing value in text that has no types.
#[derive(Debug, Clone)]
pub struct Gaps {
    words: Vec<String>,
    /// The words that are numbers, such as -999.
    numbers: Vec<f64>,
}

impl Default for Gaps {
    fn default() -> Self {
        Self::new(&[], &[])
    }
}

impl Gaps {
    /// The usual words and those that are `missing`, less those that are `not_missing`.
    pub fn new(missing: &[String], not_missing: &[String]) -> Self {
        let usual =
            WORDS.into_iter().chain(ERRORS).filter(|word| !not_missing.iter().any(|real| real == word));
        let mut gaps = Self::only(missing);
        gaps.words.extend(usual.map(String::from));
        gaps
    }

    /// These words alone.
    pub fn only(missing: &[String]) -> Self {
        let words: Vec<String> = missing.iter().map(|word| word.trim().to_owned()).collect();
        Self { numbers: words.iter().filter_map(|word| word.parse().ok()).collect(), words }
    }

    /// Among names, where `Na` and `None` are values like any other.
    pub fn among_names(&self, text: &str) -> bool {
        text.is_empty() || self.words.iter().any(|word| word == text)
    }

    /// Among numbers or dates.
    pub fn among_numbers(&self, text: &str) -> bool {
        let words = self.words.iter().map(String::as_str);
        words.chain(["", "none", "-nan"]).any(|word| word.eq_ignore_ascii_case(text))
    }

    /// The numbers that mark a gap.
    pub fn numbers(&self) -> &[f64] {
        &self.numbers
    }

    /// Makes missing the numbers that mark a gap.
    pub fn clear(&self, values: &mut [f64]) {
        for &gap in &self.numbers {
            values.iter_mut().filter(|value| **value == gap).for_each(|value| *value = f64::NAN);
        }
    }
}
