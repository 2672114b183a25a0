//! The n-grams of text: TF-IDF of its words, word pairs, and runs of three and four characters between spaces.
//!
//! Words are those of Unicode's rules, under which each character of Chinese or Thai is one, so that any script works.
//! Only common terms are kept, and only as hashes.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use super::rarity::{RareValues, Rarity};
use crate::data::{Support, ValueCounts, limits, text_key, word_count};
use crate::sparse::Entry;
use crate::store::Cached;
use crate::tensor::Tensor;
use crate::{Result, Run};

/// The most different texts, and bytes of them, from which the terms are learned.
const MAX_TEXTS: usize = 20_000;
const MAX_BYTES: usize = 8 << 20;
const MAX_TERMS: usize = 1 << 17;
/// It starts a run of characters. No word has it.
const RUN: char = '\t';
/// The share of a text's squared length that its runs of characters have. They gain a point of AUC from 210 labelled
/// reviews, and with thousands, an equal share loses a little to this one.
const RUN_SHARE: f32 = 0.25;
/// Two people hardly write the same text of so many words by chance, in a column that has so many different texts. They are
/// the sizes from which a column is taken for text.
const LONG_TEXT_WORDS: f64 = 5.0;
const MANY_TEXTS: usize = 30;

/// The terms of a column of text, and their weights.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    /// Their [hashes](term_hash), the commonest first. Equally common ones are in the order of their hashes.
    pub terms: Tensor<u64>,
    /// Each one's inverse document frequency.
    pub weights: Tensor<f32>,
    /// The length of a text's features. Its square is the root of the mean number of words, since a long
    /// text can say as much as several numbers.
    pub length: f32,
    #[serde(skip)]
    positions: Cached<FxHashMap<u64, u32>>,
}

/// What a model keeps of a term. Saved models hold these, so its definition never changes.
pub fn term_hash(term: &str) -> u64 {
    text_key(term)
}

/// Calls `visit` on each term of `text`, as often as it occurs. Returns the number of its words.
fn for_each_term(text: &str, mut visit: impl FnMut(&str)) -> usize {
    let text = if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        text.nfkc().collect::<String>().to_lowercase().replace('’', "'")
    };
    let (mut term, mut bounds, mut previous, mut words) = (String::new(), Vec::new(), None, 0);
    for word in text.split_word_bounds().filter(|word| !word.contains(char::is_whitespace)) {
        visit(word);
        if let Some(previous) = previous.replace(word) {
            term.clear();
            term.extend([previous, " ", word]);
            visit(&term);
        }
        words += 1;
    }
    let mut padded = String::new();
    for chunk in text.split_whitespace() {
        padded.clear();
        padded.extend([" ", chunk, " "]);
        bounds.clear();
        bounds.extend(padded.char_indices().map(|(start, _)| start).chain([padded.len()]));
        // The only run of a single character would repeat its word.
        for run in bounds.windows(4).chain(bounds.windows(5)).filter(|_| bounds.len() > 4) {
            term.clear();
            term.push(RUN);
            term.push_str(&padded[run[0]..run[run.len() - 1]]);
            visit(&term);
        }
    }
    words
}

/// Takes out the rows that only repeat a text, so that they neither make its terms common nor give it a component.
fn discount_copies(texts: &mut [(&str, Support)], rarity: Rarity) {
    let has_many = texts.len() >= MANY_TEXTS;
    // Where most texts were written once, a long one that recurs was pasted, as a patient's note is from visit to visit.
    // Groups, if there are any, say whose it is.
    let written_once = texts.iter().filter(|(_, support)| support.witnesses() == 1).count();
    let is_free_writing = has_many && !rarity.has_groups && 2 * written_once > texts.len();
    for (text, support) in texts.iter_mut().filter(|(_, support)| support.rows > 1) {
        let is_long = has_many && word_count(text) >= LONG_TEXT_WORDS;
        if is_long && is_free_writing {
            *support = support.as_one_row();
        } else if support.witnesses() < limits::GROUP_ROWS && (is_long || !rarity.is_common(support)) {
            *support = support.without_copies();
        }
    }
}

impl Terms {
    /// As many different texts as are worth reading: the repeated ones first, and then by their hashes. Each has the rows that
    /// count for its terms.
    pub fn sample(values: &ValueCounts, rarity: Rarity) -> Vec<(&str, Support)> {
        let mut texts: Vec<(&str, Support)> =
            values.supports().map(|(text, support)| (text, *support)).collect();
        if rarity.rare_values == RareValues::Dropped {
            discount_copies(&mut texts, rarity);
        }
        texts.sort_by_cached_key(|(text, support)| (support.rows < limits::GROUP_ROWS, text_key(text)));
        let mut bytes = 0;
        let fits = |value: &(&str, Support)| {
            bytes += value.0.len();
            bytes - value.0.len() < MAX_BYTES
        };
        texts.into_iter().take(MAX_TEXTS).take_while(fits).collect()
    }

    /// From a [sample](Self::sample) of `texts`; `None` if no term is common enough.
    pub fn fit(texts: &[(&str, Support)], rarity: Rarity, run: &Run) -> Result<Option<Self>> {
        // For each term, its rows and the last text that had it.
        let mut found = FxHashMap::<u64, (Support, usize)>::default();
        let mut words = 0;
        for (place, (text, support)) in texts.iter().enumerate() {
            run.check()?;
            let count_term = |term: &str| {
                let (rows, last_text) = found.entry(term_hash(term)).or_insert((*support, place));
                if *last_text != place {
                    rows.merge(support);
                    *last_text = place;
                }
            };
            words += support.rows * for_each_term(text, count_term);
        }
        let mut terms: Vec<(u64, usize)> = found
            .into_iter()
            .filter(|(_, (support, _))| rarity.is_common(support))
            .map(|(term, (support, _))| (term, support.rows))
            .collect();
        if terms.is_empty() {
            return Ok(None);
        }
        terms.sort_unstable_by_key(|&(term, rows)| (std::cmp::Reverse(rows), term));
        terms.truncate(MAX_TERMS);
        let total = texts.iter().map(|text| text.1.rows).sum::<usize>() as f32;
        let words = words as f32 / total;
        Ok(Some(Self {
            weights: terms.iter().map(|term| 1.0 + ((1.0 + total) / (1.0 + term.1 as f32)).ln()).collect(),
            terms: terms.into_iter().map(|term| term.0).collect(),
            length: words.powf(0.25),
            positions: Cached::default(),
        }))
    }

    /// The number of terms.
    pub fn count(&self) -> usize {
        self.terms.len()
    }

    /// The mean number of words in a text.
    pub fn mean_words(&self) -> f32 {
        // The margin makes up for rounding, so that a whole number stays one.
        self.length.powi(4) * (1.0 + 1e-6)
    }

    /// The number of terms that are commoner than this one, if it is kept.
    pub fn rank(&self, term: &str) -> Option<u32> {
        self.positions().get(&term_hash(term)).copied()
    }

    pub fn is_valid(&self) -> bool {
        self.weights.len() == self.terms.len() && self.weights.iter().all(|&weight| weight > 0.0)
    }

    fn positions(&self) -> &FxHashMap<u64, u32> {
        self.positions.get_or_init(|| self.terms.iter().copied().zip(0..).collect())
    }

    /// A text's sparse features: `(1 + ln count) · weight`, with words and runs each scaled to their share of its length.
    pub fn entries(&self, text: &str) -> Vec<Entry> {
        let positions = self.positions();
        let mut counts = FxHashMap::<(bool, u32), u32>::default();
        for_each_term(text, |term| {
            if let Some(&position) = positions.get(&term_hash(term)) {
                *counts.entry((term.starts_with(RUN), position)).or_default() += 1;
            }
        });
        let mut found = Vec::from_iter(counts);
        found.sort_unstable_by_key(|&(term, _)| term);
        let mut entries = Vec::with_capacity(found.len());
        for kind in found.chunk_by(|((a, _), _), ((b, _), _)| a == b) {
            let first = entries.len();
            let ((is_run, _), _) = kind[0];
            let share = if is_run { RUN_SHARE } else { 1.0 - RUN_SHARE };
            let weighted = |&((_, position), count): &((bool, u32), u32)| {
                (position, (1.0 + (count as f32).ln()) * self.weights[position as usize])
            };
            entries.extend(kind.iter().map(weighted));
            let factor = self.length
                * (share / entries[first..].iter().map(|entry| entry.1 * entry.1).sum::<f32>()).sqrt();
            entries[first..].iter_mut().for_each(|entry| entry.1 *= factor);
        }
        entries
    }
}
