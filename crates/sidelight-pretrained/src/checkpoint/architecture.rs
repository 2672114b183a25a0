//! The supported kinds of model, which differ mostly in what they call the parts of a block.

use serde::Deserialize;
use serde_json::Value;
use sidelight_engines::Result;

use super::weights::{Linear, Weights};
use crate::transformer::{Block, Dense};

#[derive(Clone, Copy, PartialEq)]
pub enum Architecture {
    Bert,
    Roberta,
    DistilBert,
    Mpnet,
    Dinov2,
    Vit,
}

/// What is read of `config.json`. The aliases are DistilBERT's.
#[derive(Deserialize)]
pub struct Config {
    #[serde(alias = "dim")]
    pub hidden_size: usize,
    #[serde(alias = "n_heads")]
    pub num_attention_heads: usize,
    #[serde(alias = "n_layers")]
    pub num_hidden_layers: usize,
    layer_norm_eps: Option<f32>,
    pub pad_token_id: Option<usize>,
    pub patch_size: Option<usize>,
}

impl Config {
    pub fn epsilon(&self) -> f32 {
        self.layer_norm_eps.unwrap_or(1e-12)
    }
}

/// The names of a block's parts.
struct Names {
    blocks: &'static str,
    /// Of the queries, the keys and the values.
    project: [&'static str; 3],
    merge: &'static str,
    feed: [&'static str; 2],
    /// These two are of the attention, and of the feed-forward network.
    norms: [&'static str; 2],
    scales: Option<[&'static str; 2]>,
}

const BERT: Names = Names {
    blocks: "encoder.layer",
    project: ["attention.self.query", "attention.self.key", "attention.self.value"],
    merge: "attention.output.dense",
    feed: ["intermediate.dense", "output.dense"],
    norms: ["attention.output.LayerNorm", "output.LayerNorm"],
    scales: None,
};
const DISTILBERT: Names = Names {
    blocks: "transformer.layer",
    project: ["attention.q_lin", "attention.k_lin", "attention.v_lin"],
    merge: "attention.out_lin",
    feed: ["ffn.lin1", "ffn.lin2"],
    norms: ["sa_layer_norm", "output_layer_norm"],
    scales: None,
};
const MPNET: Names = Names {
    project: ["attention.attn.q", "attention.attn.k", "attention.attn.v"],
    merge: "attention.attn.o",
    norms: ["attention.LayerNorm", "output.LayerNorm"],
    ..BERT
};
const VIT: Names = Names {
    project: ["attention.attention.query", "attention.attention.key", "attention.attention.value"],
    norms: ["layernorm_before", "layernorm_after"],
    ..BERT
};
const DINOV2: Names = Names {
    feed: ["mlp.fc1", "mlp.fc2"],
    norms: ["norm1", "norm2"],
    scales: Some(["layer_scale1.lambda1", "layer_scale2.lambda1"]),
    ..VIT
};

impl Architecture {
    /// The one that a `config` names, or what is not supported in it.
    pub fn of(config: &Value) -> Result<Self, String> {
        let architecture = match config["model_type"].as_str().unwrap_or_default() {
            "bert" => Self::Bert,
            "roberta" | "xlm-roberta" | "camembert" => Self::Roberta,
            "distilbert" => Self::DistilBert,
            "mpnet" => Self::Mpnet,
            "dinov2" => Self::Dinov2,
            "vit" => Self::Vit,
            other => {
                return Err(format!(
                    "its model_type is {other:?}, not bert, roberta, xlm-roberta, camembert, distilbert, mpnet, dinov2 or vit"
                ));
            }
        };
        let usual: [(&str, Value); 6] = [
            ("hidden_act", "gelu".into()),
            ("activation", "gelu".into()),
            ("position_embedding_type", "absolute".into()),
            ("is_decoder", false.into()),
            ("use_swiglu_ffn", false.into()),
            ("num_channels", 3.into()),
        ];
        match usual.iter().find(|(key, usual)| !config[key].is_null() && config[key] != *usual) {
            Some((key, usual)) => Err(format!("its {key} is {}, not {usual}", config[key])),
            None => Ok(architecture),
        }
    }

    pub fn reads_images(self) -> bool {
        matches!(self, Self::Dinov2 | Self::Vit)
    }

    pub fn blocks(self, config: &Config, weights: &Weights<'_>) -> Result<Vec<Block>> {
        let names = match self {
            Self::Bert | Self::Roberta => BERT,
            Self::DistilBert => DISTILBERT,
            Self::Mpnet => MPNET,
            Self::Dinov2 => DINOV2,
            Self::Vit => VIT,
        };
        (0..config.num_hidden_layers).map(|position| names.block(position, config, weights)).collect()
    }
}

impl Names {
    /// Constant factors, on the queries and on what each part adds, are multiplied into the weights.
    fn block(&self, position: usize, config: &Config, weights: &Weights<'_>) -> Result<Block> {
        let width = config.hidden_size;
        let name = |part: &str| format!("{}.{position}.{part}", self.blocks);
        let norm = |part: usize| weights.norm(&name(self.norms[part]), width, config.epsilon());
        let rounded = |layer: Linear| Dense::new(&layer.weights, layer.bias);

        let mut project = weights.linear(&name(self.project[0]), width)?;
        project.scale(&vec![(config.num_attention_heads as f32 / width as f32).sqrt(); width]);
        for part in &self.project[1..] {
            let more = weights.linear(&name(part), width)?;
            project.weights.append_rows(&more.weights);
            project.bias.extend(more.bias);
        }
        let mut merge = weights.linear(&name(self.merge), width)?;
        let widen = weights.linear(&name(self.feed[0]), width)?;
        let mut narrow = weights.linear(&name(self.feed[1]), widen.bias.len())?;
        if let Some([of_attention, of_feed]) = self.scales {
            merge.scale(&weights.vector(&name(of_attention), width)?);
            narrow.scale(&weights.vector(&name(of_feed), width)?);
        }
        Ok(Block {
            project: rounded(project),
            merge: rounded(merge),
            attention_norm: norm(0)?,
            widen: rounded(widen),
            narrow: rounded(narrow),
            feed_norm: norm(1)?,
        })
    }
}
