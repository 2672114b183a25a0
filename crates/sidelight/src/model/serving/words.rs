//! The words behind a prediction: by how much a row's score falls when each is left out of its text.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use serde::Serialize;
use unicode_segmentation::UnicodeSegmentation;

use super::{Extra, Serving};
use crate::data::{Categories, ColumnType, Table};
use crate::linear::{argmax, softmax};
use crate::model::FittedModel;
use crate::{Result, Run, ensure};

/// The most parts of a text that are left out in turn. Each costs a prediction, so a text of more words is cut into phrases.
const MAX_PARTS: usize = 64;
/// The most bytes that all those shortened texts have together. A very long text has fewer parts.
const MAX_BYTES: usize = 1 << 18;
/// The common words of a column that are tried alone, and the most that are listed for each class.
const TRIED_WORDS: usize = 600;
const LISTED_WORDS: usize = 8;

/// A word or a phrase of one row's text.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct WordEffect {
    /// The position of its column among the model's inputs.
    pub column: usize,
    /// As the text has it.
    pub word: String,
    /// The row's score less its score without the word. That is a regressor's prediction, or the log odds of the predicted class.
    pub effect: f64,
}

/// The common words of an embedded column that speak most for one class, or for a high or a low number.
#[derive(Debug, Clone, Serialize)]
pub struct TellingWords {
    /// The column's name.
    pub column: String,
    /// The class, or the direction of the number.
    pub towards: String,
    /// The most telling first.
    pub words: Vec<String>,
}

impl Serving<'_> {
    /// For one `row`, the words of all its text columns, the largest effect first.
    pub fn words(&self, row: usize, run: &Run) -> Result<Vec<WordEffect>> {
        let own = self.only_row(row)?;
        let inputs = self.model.preprocessor();
        let bound = inputs.bind(&own)?;
        let mut found = Vec::new();
        for part in inputs.parts().iter().filter(|part| part.code.column_type() == ColumnType::Text) {
            let position = bound.position(part);
            let cells = bound.table().as_categories(position);
            let Some(text) = cells.get(0).filter(|_| !part.features.is_empty()) else { continue };
            let parts = parts_of(text);
            let shortened = parts.iter().map(|places| without(text, places));
            let texts: Vec<String> = [text.to_owned()].into_iter().chain(shortened).collect();
            let scores = self.scores_of_copies(row, &with_texts(bound.table(), position, &texts), run)?;
            let effect = |(places, score): (&Vec<Range<usize>>, &f64)| WordEffect {
                column: part.column,
                word: text[places[0].clone()].to_owned(),
                effect: scores[0] - score,
            };
            found.extend(parts.iter().zip(&scores[1..]).map(effect));
        }
        found.sort_by(|a, b| b.effect.abs().total_cmp(&a.effect.abs()));
        Ok(found)
    }

    /// A table of this `row` alone.
    pub(super) fn only_row(&self, row: usize) -> Result<Table<'static>> {
        let rows = self.rows.rows();
        ensure!(row < rows, Input, "there is no row {row} (counting from 0), since there are {rows} rows");
        Ok(self.rows.take_rows(&[row]))
    }

    /// The scores of `copies` of a `row`, under the model of its task. For classes, they are of the one that the first copy gets.
    fn scores_of_copies(&self, row: usize, copies: &Table<'_>, run: &Run) -> Result<Vec<f64>> {
        let tasks = self.tasks.as_ref().map(|(ids, unseen)| {
            (Cow::Owned(ids.take_rows(&vec![row; copies.rows()])), Cow::Borrowed(&**unseen))
        });
        let serving = Serving { model: self.model, rows: copies, tasks, exposure: None };
        let coding = self.model.coding()?;
        let logits = serving
            .answers(&self.model.preprocessor().bind(copies)?, Extra::Nothing, &run.silenced())?
            .logits;
        let predicted = argmax(logits.row(0));
        let score = |logits: &[f32]| match coding.classes() {
            Some(_) => log_odds(logits, predicted),
            None => coding.explained(logits)[0] * self.exposure_of(row),
        };
        Ok(logits.iter_rows().map(score).collect())
    }
}

impl FittedModel {
    /// The words that speak most for each class, when each is a whole text and all other cells are missing. The model keeps no
    /// words, so these come from the vocabularies of its pretrained encoders.
    #[doc(hidden)]
    pub fn telling_words(&self, run: &Run) -> Result<Vec<TellingWords>> {
        let inputs = self.preprocessor();
        let classes = self.coding()?.classes().map(|(classes, _)| classes);
        let mut found = Vec::new();
        for (column, code) in inputs.embedded() {
            let words = code.common_words(TRIED_WORDS);
            if words.is_empty() {
                continue;
            }
            let empty =
                (0..inputs.columns()).map(|column| (inputs.name_of(column), Categories::missing(1).into()));
            let rows = with_texts(&Table::from_columns(empty)?, column, &words);
            let logits = Serving::pooled(self, &rows)
                .answers(&inputs.bind(&rows)?, Extra::Nothing, &run.silenced())?
                .logits;
            let mut list = |towards: &str, score: &dyn Fn(&[f32]) -> f64| {
                let mut scored: Vec<(f64, &String)> = logits.iter_rows().map(score).zip(&words).collect();
                scored.sort_by(|a, b| b.0.total_cmp(&a.0));
                let listed = scored.into_iter().take(LISTED_WORDS.min(words.len().div_ceil(2)));
                let words = listed.map(|(_, word)| word.clone()).collect();
                found.push(TellingWords { column: inputs.name_of(column), towards: towards.into(), words });
            };
            match classes {
                Some(classes) => {
                    classes.iter().zip(0..).for_each(|(name, class)| list(name, &|own| log_odds(own, class)))
                }
                None => {
                    list("higher", &|own| own[0].into());
                    list("lower", &|own| (-own[0]).into());
                }
            }
        }
        Ok(found)
    }
}

/// Of one `class` against all the others.
pub(super) fn log_odds(logits: &[f32], class: usize) -> f64 {
    let mut others = logits.to_vec();
    let own = others.remove(class);
    if others.is_empty() { 0.0 } else { f64::from(own - softmax(&mut others)) }
}

/// A copy of the only row of `table` for each of the `texts`, which takes the place of its cell in `column`.
fn with_texts(table: &Table<'_>, column: usize, texts: &[String]) -> Table<'static> {
    let mut copies = table.take_rows(&vec![0; texts.len()]);
    copies.replace_column(column, Categories::from_text(texts.iter().map(|text| Some(text.as_str()))).into());
    copies
}

/// The places of each different word of a `text`, or if there are too many, of each of some phrases of like length.
fn parts_of(text: &str) -> Vec<Vec<Range<usize>>> {
    let is_word = |(_, word): &(usize, &str)| {
        !word.chars().all(|letter| letter.is_whitespace() || letter.is_ascii_punctuation())
    };
    let words: Vec<Range<usize>> = text
        .split_word_bound_indices()
        .filter(is_word)
        .map(|(start, word)| start..start + word.len())
        .collect();
    let mut parts: Vec<Vec<Range<usize>>> = Vec::new();
    let mut positions = HashMap::new();
    for word in &words {
        let position = *positions.entry(text[word.clone()].to_lowercase()).or_insert(parts.len());
        parts.resize(parts.len().max(position + 1), Vec::new());
        parts[position].push(word.clone());
    }
    let most = (MAX_BYTES / text.len().max(1)).clamp(2, MAX_PARTS);
    if parts.len() <= most {
        return parts;
    }
    let phrase =
        |words: &[Range<usize>]| std::iter::once(words[0].start..words[words.len() - 1].end).collect();
    words.chunks(words.len().div_ceil(most)).map(phrase).collect()
}

/// The `text` less these `places`, which ascend.
fn without(text: &str, places: &[Range<usize>]) -> String {
    let mut left = String::new();
    let mut start = 0;
    for place in places {
        left += &text[start..place.start];
        start = place.end;
    }
    left + &text[start..]
}
