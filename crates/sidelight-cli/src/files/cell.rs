//! A cell of a file as a name. What its text means is the library's to say.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use sidelight::ValueKind;
use sidelight::unstable::{KnownValues, value_key, whole_number};

/// A cell without its padding.
pub fn trimmed(cell: &str) -> &str {
    let text = cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\u{200b}' | '\u{feff}'));
    // After a separator and a space, quotes reach us as text.
    let inside = || text.strip_prefix('"')?.strip_suffix('"').filter(|_| cell.starts_with(' '));
    inside().map_or(text, str::trim)
}

/// Text that a spreadsheet would run as a formula gets an apostrophe in front. Numbers do not.
pub fn as_plain_text(text: &str) -> Cow<'_, str> {
    let start = text.trim_start_matches(' ');
    let formula = start.len() > 1 && start.starts_with(['=', '+', '-', '@', '\t', '\r', '\n']);
    let is_number = || text.replacen(',', ".", 1).parse().is_ok_and(f64::is_finite);
    if formula && !is_number() { format!("'{text}").into() } else { text.into() }
}

/// A cell without the apostrophe that [`as_plain_text`] gave it.
pub fn without_guard(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| as_plain_text(text) == cell).unwrap_or(cell)
}

/// Gives each name of a column one spelling in all chunks: the one that a model knows, or else the first seen.
#[derive(Debug, Clone)]
pub struct Speller {
    known: Arc<[String]>,
    lookup: KnownValues,
    seen: HashMap<String, String>,
    /// Whether letter case does not count.
    any_case: bool,
}

impl Speller {
    /// Far more, and longer, than the levels of a category are. They bound the memory that free text can take.
    const MAX_SEEN: usize = 100_000;
    const MAX_BYTES: usize = 100;

    pub fn new(known: Arc<[String]>, any_case: bool) -> Self {
        Self { lookup: KnownValues::new(&known, ValueKind::Text), known, seen: HashMap::new(), any_case }
    }

    /// Whether a model knows this very spelling.
    pub fn knows(&self, name: &str) -> bool {
        self.lookup.find(name, ValueKind::Text, false).is_some()
    }

    pub fn spell(&mut self, name: &str) -> String {
        if let Some(position) = self.lookup.find(name, ValueKind::Text, self.any_case) {
            // An old model may know two spellings of one value.
            let is_exact = self.known[position] != name && self.known.iter().any(|known| known == name);
            return if is_exact { name.to_owned() } else { self.known[position].clone() };
        }
        let spelling = whole_number(name).unwrap_or(name).to_owned();
        if name.len() > Self::MAX_BYTES || !self.known.is_empty() {
            return spelling;
        }
        let key = if self.any_case { value_key(name).to_lowercase() } else { value_key(name).into_owned() };
        match self.seen.get(&key) {
            Some(first) => first.clone(),
            None if self.seen.len() < Self::MAX_SEEN => self.seen.entry(key).or_insert(spelling).clone(),
            None => spelling,
        }
    }
}
