//! What a search needs to know of the embeddings among the features: how much they are, and where the classes' names lie in them.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use sidelight_pretrained::{Encoder, Network};

use super::image_paths::ImagePaths;
use super::kinds::embedded::{EMBEDDING_VARIANCE, EmbeddedCode};
use super::{Kind, OtherColumns, Preprocessor};
use crate::data::{Shaped, TargetCoding, cell};
use crate::matrix::Matrix;
use crate::{Result, Run};

#[derive(Debug)]
pub struct Embeddings {
    /// About their share of the variance of all features. Each other column counts as a standardised number.
    pub share: f64,
    /// The features of the embedded columns.
    pub own: Vec<Range<usize>>,
    /// The columns that are neither embedded nor signals.
    pub others: OtherColumns,
    /// For each class, the [`own`](Self::own) features of a row whose texts are its name. `None` unless the names are words and some text is embedded.
    pub class_names: Option<Matrix>,
}

impl Preprocessor {
    /// The code of each column that a pretrained encoder reads, after its position.
    pub(crate) fn embedded(&self) -> impl Iterator<Item = (usize, &EmbeddedCode)> {
        self.codes.iter().enumerate().filter_map(|(column, code)| Some((column, code.as_embedded()?)))
    }

    /// Returns true if a pretrained encoder reads some column, so that even one row takes milliseconds.
    pub fn embeds(&self) -> bool {
        self.embedded().next().is_some()
    }

    /// For labels with this `coding`; `None` if it embeds nothing.
    pub(crate) fn embeddings(&self, coding: Option<&TargetCoding>) -> Result<Option<Arc<Embeddings>>> {
        if !self.embeds() {
            return Ok(None);
        }
        let variance = f64::from(EMBEDDING_VARIANCE) * self.embedded().count() as f64;
        let parts = self.parts();
        let own = parts
            .iter()
            .filter(|part| part.code.as_embedded().is_some())
            .map(|part| part.features.clone())
            .collect();
        let is_plain =
            |part: usize| parts[part].code.as_embedded().is_none() && parts[part].code.as_signal().is_none();
        let others = OtherColumns::of(&parts, is_plain);
        let names = coding.and_then(TargetCoding::classes).and_then(|(classes, _)| as_phrases(classes));
        let class_names = names.map(|names| self.features_of_texts(&names)).transpose()?.flatten();
        Ok(Some(
            Embeddings { share: variance / (variance + others.count as f64), own, others, class_names }
                .into(),
        ))
    }

    /// For each of the `texts`, the features of the embedded columns in a row that has it in each of text, and no images.
    fn features_of_texts(&self, texts: &[String]) -> Result<Option<Matrix>> {
        let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
        let mut all = Matrix::zeros(texts.len(), 0);
        for (_, code) in self.embedded() {
            all = all.beside(&code.features_of_texts(&texts)?);
        }
        Ok(self.embedded().any(|(_, code)| !code.reads_files()).then_some(all))
    }
}

/// What the encoder of this `name` gives for some `cells`: texts, or the paths of images.
pub fn embed(name: &str, cells: &[String], run: &Run) -> Result<Shaped<f32, 2>> {
    let cells: Vec<&str> = cells.iter().map(String::as_str).collect();
    let encoder = Encoder::open(name, run)?;
    let embeddings = run.install(|| match &encoder.network {
        Network::Text(encoder) => encoder.embed(&cells),
        Network::Image(encoder) => {
            let files = ImagePaths::new(&cells, None, "of images");
            let side = encoder.side_for(files.median_shorter_edge()?);
            encoder.embed(&files, side)
        }
    })?;
    Ok(Shaped::new([cells.len(), encoder.width()], embeddings.into_values()))
}

/// The names of these `classes` as they would be written in a text, if it is their words that tell them apart. Codes, numbers,
/// "class_1" and "yes" say nothing of what a text is about.
fn as_phrases(classes: &[String]) -> Option<Vec<String>> {
    let phrases: Vec<String> = classes.iter().map(|class| as_phrase(class)).collect();
    let is_word = |word: &&str| word.len() > 1;
    let words = |phrase: &str| -> Vec<String> {
        phrase.split(|letter: char| !letter.is_alphabetic()).filter(is_word).map(str::to_lowercase).collect()
    };
    let different: HashSet<Vec<String>> =
        phrases.iter().map(|phrase| words(phrase)).filter(|own| !own.is_empty()).collect();
    let are_answers = classes.iter().all(|class| cell::parse_boolean(class).is_some());
    (2 * different.len() > classes.len() && !are_answers).then_some(phrases)
}

/// "card_arrival" and "CardArrival" become two words.
fn as_phrase(class: &str) -> String {
    let mut phrase = String::new();
    let mut previous = ' ';
    for letter in class.chars() {
        if previous.is_lowercase() && letter.is_uppercase() {
            phrase.push(' ');
        }
        phrase.push(if letter == '_' { ' ' } else { letter });
        previous = letter;
    }
    phrase
}
