//! A BERT-style sentence encoder: from texts to tokens, windows and embeddings.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use sidelight_engines::linear::{blocks, map_blocks};
use sidelight_engines::matrix::Matrix;
use sidelight_engines::tensor::Tensor;
use sidelight_engines::{Error, Result, ensure};
use tokenizers::EncodeOptions;

use crate::memo::Key;
use crate::transformer::{BATCH_TOKENS, Transformer};

/// The tokens of a text that are read: about 6,000 English words, which take the default encoder a second.
pub const MAX_TOKENS: usize = 8192;
/// No more of a text is tokenised. A token has about five bytes in English, and few languages have twice as many.
const MAX_BYTES: usize = 32 * MAX_TOKENS;
/// The texts whose tokens are held at once.
const ROUND_TEXTS: usize = 2048;

/// It gives a text the mean of its windows' embeddings. Most texts have one window.
#[derive(Serialize, Deserialize)]
pub struct TextEncoder {
    /// A hash of the files that it was read from.
    pub(crate) fingerprint: u64,
    pub(crate) tokenizer: Tokenizer,
    /// What the encoder was trained to find before every text.
    pub(crate) prefix: String,
    pub(crate) lowercases: bool,
    pub(crate) words: WordTable,
    /// What is added to the token at each position of a window.
    pub(crate) positions: Matrix,
    pub(crate) transformer: Transformer,
}

/// A tokeniser, which is stored as the `tokenizer.json` that describes it.
#[derive(Deserialize)]
#[serde(try_from = "Tensor<u8>")]
pub struct Tokenizer {
    json: Tensor<u8>,
    parsed: tokenizers::Tokenizer,
}

/// Each token's first state, in 8 bits. The table is a third of an English encoder, and four fifths of a multilingual one.
#[derive(Serialize, Deserialize)]
pub struct WordTable {
    /// `tokens × width`, in units of each token's step.
    values: Tensor<i8>,
    steps: Tensor<f32>,
}

/// Some tokens of the text at a position, with the special ones around them.
struct Window {
    text: usize,
    tokens: Vec<u32>,
}

impl TryFrom<Tensor<u8>> for Tokenizer {
    type Error = tokenizers::Error;

    fn try_from(json: Tensor<u8>) -> Result<Self, Self::Error> {
        Ok(Self { parsed: tokenizers::from_bytes(&json[..])?, json })
    }
}

impl Serialize for Tokenizer {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

impl Tokenizer {
    /// The tokens of `text`, with one special token before them and one after.
    fn tokens(&self, text: &str) -> Result<Vec<u32>> {
        let options = EncodeOptions::default().without_padding().without_truncation();
        let mut tokens = Vec::new();
        let found = self.parsed.encode_into(text, &options, &mut tokens);
        found.map_err(|error| {
            Error::Input(format!("the pretrained tokeniser failed ({error}); use another encoder"))
        })?;
        Ok(tokens.into_iter().map(|token| token.id()).collect())
    }
}

impl WordTable {
    pub fn new(table: &Matrix) -> Self {
        let mut values = Vec::with_capacity(table.values().len());
        let mut steps = Vec::with_capacity(table.rows());
        for row in table.iter_rows() {
            let step = row.iter().fold(1e-20, |largest, value| value.abs().max(largest)) / f32::from(i8::MAX);
            values.extend(row.iter().map(|value| (value / step + 0.5f32.copysign(*value)) as i8));
            steps.push(step);
        }
        Self { values: Tensor(values), steps: Tensor(steps) }
    }

    fn add_to(&self, token: u32, state: &mut [f32]) -> Result<()> {
        let step = self.steps.get(token as usize).ok_or_else(|| {
            Error::Input(
                "the pretrained tokeniser has more tokens than its weights; use the files of one model"
                    .into(),
            )
        })?;
        let values = &self.values[token as usize * state.len()..];
        for (state, &value) in state.iter_mut().zip(values) {
            *state += step * f32::from(value);
        }
        Ok(())
    }
}

impl TextEncoder {
    pub(crate) fn is_valid(&self) -> bool {
        let width = self.transformer.width();
        self.transformer.is_valid()
            && self.positions.columns() == width
            && self.words.values.len() == width * self.words.steps.len()
            && self.tokenizer.tokens("").is_ok_and(|special| special.len() == 2)
            && self.frame().is_ok_and(|frame| frame.len() < self.positions.rows())
    }

    /// The tokens that every window has: the first special one, those of the prefix, and the last special one.
    fn frame(&self) -> Result<Vec<u32>> {
        self.tokenizer.tokens(self.prefix.trim_end())
    }

    /// The tokens of a text that are its own, given the length of the `frame`. There may be more than are read.
    fn own_tokens(&self, text: &str, frame: usize) -> Result<Vec<u32>> {
        let text = text.trim();
        let mut text = format!("{}{}", self.prefix, &text[..text.floor_char_boundary(MAX_BYTES)]);
        if self.lowercases {
            text = text.to_lowercase();
        }
        let tokens = self.tokenizer.tokens(&text)?;
        ensure!(
            tokens.len() >= 2,
            Input,
            "the pretrained tokeniser adds no special tokens; use another encoder"
        );
        Ok(tokens.get(frame - 1..tokens.len() - 1).unwrap_or_default().to_vec())
    }

    /// Returns true if the end of `text` is not read.
    pub fn is_too_long(&self, text: &str) -> bool {
        // Hardly a token is shorter than a byte.
        text.len() > MAX_TOKENS
            && (text.len() > MAX_BYTES || self.own_tokens(text, 2).is_ok_and(|all| all.len() > MAX_TOKENS))
    }

    /// The tokens of its vocabulary that could be words, in lower case and in no order. Some are only the starts of words.
    pub fn words(&self) -> impl Iterator<Item = String> {
        // SentencePiece and byte-level vocabularies mark a token that follows a space.
        let tokens = self.tokenizer.parsed.get_vocab(false);
        let words = tokens.map(|(token, _)| token.trim_start_matches(['▁', 'Ġ']).to_lowercase());
        words.filter(|word| word.len() > 2 && word.chars().all(char::is_alphabetic))
    }

    /// A row of length 1 for each of the `texts`. Inside a run, its threads share the work.
    pub fn embed(&self, texts: &[&str]) -> Result<Matrix> {
        let mut embeddings = Matrix::zeros(texts.len(), self.transformer.width());
        for round in blocks(texts.len(), ROUND_TEXTS) {
            // The texts that are not known yet, and the rows that have each.
            let mut new: Vec<(Key, Vec<usize>)> = Vec::new();
            let mut places = HashMap::new();
            for row in round {
                let key = Key::new(self.fingerprint, texts[row].trim().as_bytes());
                if let Some(known) = key.recall() {
                    embeddings.row_mut(row).copy_from_slice(&known);
                    continue;
                }
                let place = *places.entry(key).or_insert_with(|| {
                    new.push((key, Vec::new()));
                    new.len() - 1
                });
                new[place].1.push(row);
            }
            let outputs = self.encode(&new.iter().map(|(_, rows)| texts[rows[0]]).collect::<Vec<_>>())?;
            for ((key, rows), output) in new.into_iter().zip(outputs.iter_rows()) {
                let embedding = key.remember(output)?;
                rows.into_iter().for_each(|row| embeddings.row_mut(row).copy_from_slice(&embedding));
            }
        }
        Ok(embeddings)
    }

    /// For each of the `texts`, the sum of the outputs of its windows.
    fn encode(&self, texts: &[&str]) -> Result<Matrix> {
        let mut sums = Matrix::zeros(texts.len(), self.transformer.width());
        if texts.is_empty() {
            return Ok(sums);
        }
        let frame = self.frame()?;
        let mut windows = Vec::new();
        for own in map_blocks(texts.len(), 1, |at| self.windows(at.start, texts[at.start], &frame)) {
            windows.extend(own?);
        }
        let batches = batches(&windows);
        let outputs =
            map_blocks(batches.len(), 1, |at| self.encode_batch(&windows[batches[at.start].clone()]));
        for (batch, outputs) in batches.into_iter().zip(outputs) {
            for (window, output) in windows[batch].iter().zip(outputs?.iter_rows()) {
                sums.row_mut(window.text).iter_mut().zip(output).for_each(|(sum, value)| *sum += value);
            }
        }
        Ok(sums)
    }

    /// The fewest windows that hold a text. They are of about one length, so that each can count alike.
    fn windows(&self, position: usize, text: &str, frame: &[u32]) -> Result<Vec<Window>> {
        let mut own = self.own_tokens(text, frame.len())?;
        own.truncate(MAX_TOKENS);
        let (before, after) = frame.split_at(frame.len() - 1);
        let count = own.len().div_ceil(self.positions.rows() - frame.len()).max(1);
        let window = |at: usize| {
            let part = &own[at * own.len() / count..(at + 1) * own.len() / count];
            Window { text: position, tokens: [before, part, after].concat() }
        };
        Ok((0..count).map(window).collect())
    }

    fn encode_batch(&self, windows: &[Window]) -> Result<Matrix> {
        let mut states = Matrix::zeros(0, self.transformer.width());
        for window in windows {
            for (&token, position) in window.tokens.iter().zip(self.positions.iter_rows()) {
                states.push_row(position);
                self.words.add_to(token, states.row_mut(states.rows() - 1))?;
            }
        }
        let lengths: Vec<usize> = windows.iter().map(|window| window.tokens.len()).collect();
        self.transformer.encode(states, &lengths)
    }
}

/// Consecutive `windows` that have about a batch of tokens together.
fn batches(windows: &[Window]) -> Vec<Range<usize>> {
    let mut batches: Vec<Range<usize>> = Vec::new();
    let mut tokens = 0;
    for (position, window) in windows.iter().enumerate() {
        match batches.last_mut() {
            Some(batch) if tokens < BATCH_TOKENS => batch.end += 1,
            _ => {
                batches.push(position..position + 1);
                tokens = 0;
            }
        }
        tokens += window.tokens.len();
    }
    batches
}
