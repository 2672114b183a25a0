//! Reads a sentence encoder. A model without the files of `sentence-transformers` gets mean pooling, as it does there.

use serde_json::Value;
use sidelight_engines::Result;
use sidelight_engines::matrix::Matrix;
use sidelight_engines::tensor::Tensor;

use super::Checkpoint;
use super::architecture::{Architecture, Config};
use super::card::Card;
use super::weights::Weights;
use crate::text::{TextEncoder, WordTable};
use crate::transformer::{Pooling, Transformer};

pub const TOKENIZER: &str = "tokenizer.json";
pub const MODULES: &str = "modules.json";
pub const POOLING: &str = "1_Pooling/config.json";
pub const WINDOW: &str = "sentence_bert_config.json";
pub const PROMPTS: &str = "config_sentence_transformers.json";

/// The cost of attention grows with the square of the window, so longer texts are cut into several.
const MAX_WINDOW: usize = 512;
/// The model cards of E5 ask for it when embeddings are features. Its files do not.
const E5_PREFIX: &str = "query: ";

/// It has no fingerprint yet.
pub fn read(
    checkpoint: &Checkpoint,
    config: &Config,
    architecture: Architecture,
    weights: &Weights<'_>,
    card: &Card,
) -> Result<TextEncoder> {
    let width = config.hidden_size;
    let tokenizer = Tensor(checkpoint.bytes(TOKENIZER)?).try_into();
    let settings: Value = checkpoint.optional_json(WINDOW)?.unwrap_or_default();
    let window = settings["max_seq_length"].as_u64().map_or(MAX_WINDOW, |length| length as usize);
    let has_offset_bias = architecture == Architecture::Mpnet;
    let transformer = Transformer {
        heads: config.num_attention_heads,
        normalises_inputs: false,
        pooling: pooling(checkpoint)?,
        norm: weights.norm("embeddings.LayerNorm", width, config.epsilon())?,
        blocks: architecture.blocks(config, weights)?,
        offset_bias: has_offset_bias.then(|| offset_bias(config, weights)).transpose()?,
    };
    Ok(TextEncoder {
        fingerprint: 0,
        tokenizer: tokenizer.map_err(|error| checkpoint.damaged(TOKENIZER, error))?,
        prefix: prefix(checkpoint, card)?,
        lowercases: settings["do_lower_case"] == true,
        words: WordTable::new(&weights.matrix("embeddings.word_embeddings.weight", width)?),
        positions: positions(config, architecture, weights, window.min(MAX_WINDOW))?,
        transformer,
    })
}

fn pooling(checkpoint: &Checkpoint) -> Result<Pooling> {
    let modules: Value = checkpoint.optional_json(MODULES)?.unwrap_or_default();
    for module in modules.as_array().into_iter().flatten() {
        let kind = module["type"].as_str().unwrap_or_default().rsplit('.').next().unwrap_or_default();
        if !["Transformer", "Pooling", "Normalize"].contains(&kind) {
            return Err(checkpoint.unsupported(&format!("it has a {kind} module")));
        }
    }
    let Some(settings) = checkpoint.optional_json::<Value>(POOLING)? else { return Ok(Pooling::Mean) };
    let flags = settings.as_object().into_iter().flatten().filter(|(_, is_on)| **is_on == true);
    let mut modes: Vec<&str> = flags.filter_map(|(key, _)| key.strip_prefix("pooling_mode_")).collect();
    modes.extend(settings["pooling_mode"].as_str());
    match modes[..] {
        ["mean" | "mean_tokens" | "mean_sqrt_len_tokens"] => Ok(Pooling::Mean),
        ["cls" | "cls_token"] => Ok(Pooling::First),
        _ => {
            Err(checkpoint.unsupported(&format!("it pools by {modes:?}, not by the mean or the first token")))
        }
    }
}

/// The default prompt, or else the one that its family is known to need.
fn prefix(checkpoint: &Checkpoint, card: &Card) -> Result<String> {
    let settings: Value = checkpoint.optional_json(PROMPTS)?.unwrap_or_default();
    let default =
        settings["default_prompt_name"].as_str().and_then(|name| settings["prompts"][name].as_str());
    let name = checkpoint.on_hub.as_ref().map_or_else(|| checkpoint.folder_name(), |(name, _)| name.clone());
    let is_e5 = |name: &String| name.split(['/', '-', '_']).any(|word| word.eq_ignore_ascii_case("e5"));
    let of_family = if is_e5(&name) || card.name.as_ref().is_some_and(is_e5) { E5_PREFIX } else { "" };
    Ok(default.unwrap_or(of_family).to_owned())
}

/// What is added at each position of a `window`: the position's own vector, and that of the first token type.
fn positions(
    config: &Config,
    architecture: Architecture,
    weights: &Weights<'_>,
    window: usize,
) -> Result<Matrix> {
    let width = config.hidden_size;
    let all = weights.matrix("embeddings.position_embeddings.weight", width)?;
    // These count positions from the one after the padding token's number.
    let counts_from_padding = matches!(architecture, Architecture::Roberta | Architecture::Mpnet);
    let first = if counts_from_padding { config.pad_token_id.unwrap_or(1).saturating_add(1) } else { 0 };
    let mut positions = all.take_rows(&(first..all.rows()).take(window).collect::<Vec<_>>());
    if matches!(architecture, Architecture::Bert | Architecture::Roberta) {
        positions.add_to_rows(weights.matrix("embeddings.token_type_embeddings.weight", width)?.row(0));
    }
    Ok(positions)
}

/// MPNet's bias for each head and each offset of a key from its query. It has 16 buckets for each direction: one for each distance
/// below 8, and then one for each factor of √2.
fn offset_bias(config: &Config, weights: &Weights<'_>) -> Result<Tensor<f32>> {
    const REACH: isize = 128;
    let heads = config.num_attention_heads;
    let buckets = weights.vector("encoder.relative_attention_bias.weight", heads.saturating_mul(32))?;
    let bucket = |offset: isize| {
        let distance = offset.unsigned_abs();
        let own = if distance < 8 { distance } else { ((distance * distance).ilog2() as usize + 2).min(15) };
        if offset > 0 { 16 + own } else { own }
    };
    let buckets = &buckets;
    Ok((0..heads)
        .flat_map(|head| (-REACH..=REACH).map(move |offset| buckets[bucket(offset) * heads + head]))
        .collect())
}
