//! Reads a vision transformer, and how its images are prepared.

use serde::Deserialize;
use serde_json::Value;
use sidelight_engines::Result;

use super::Checkpoint;
use super::architecture::{Architecture, Config};
use super::weights::Weights;
use crate::transformer::{Dense, Pooling, Transformer};
use crate::vision::{ImageEncoder, Resizing};

pub const PROCESSOR: &str = "preprocessor_config.json";
/// Pillow's number for its bicubic filter.
const BICUBIC: u64 = 3;

/// What is read of that file.
#[derive(Deserialize)]
struct Processor {
    image_mean: [f32; 3],
    image_std: [f32; 3],
    do_normalize: Option<bool>,
    resample: Option<u64>,
    /// Each is a number, or an object with a `height` or a `shortest_edge`.
    size: Value,
    #[serde(default)]
    crop_size: Value,
}

impl Processor {
    fn resizing(&self) -> Option<Resizing> {
        let length = |size: &Value, key: &str| Some(size.as_u64().or(size[key].as_u64())? as usize);
        let shorter_edge = self.size["shortest_edge"].as_u64().map(|edge| edge as usize);
        let side = match shorter_edge {
            Some(edge) => length(&self.crop_size, "height").unwrap_or(edge),
            None => length(&self.size, "height")?,
        };
        Some(Resizing { side, shorter_edge, is_bicubic: self.resample == Some(BICUBIC) })
    }
}

/// It has no fingerprint yet.
pub fn read(
    checkpoint: &Checkpoint,
    config: &Config,
    architecture: Architecture,
    weights: &Weights<'_>,
) -> Result<ImageEncoder> {
    let width = config.hidden_size;
    let processor: Processor = checkpoint.json(PROCESSOR)?;
    let resizing =
        processor.resizing().ok_or_else(|| checkpoint.unsupported("it gives no size of its images"))?;
    let is_normalised = processor.do_normalize != Some(false);
    let patch = config.patch_size.unwrap_or(0);
    let patch_values = patch.saturating_pow(2).saturating_mul(3);
    let project = weights.linear("embeddings.patch_embeddings.projection", patch_values)?;
    let positions = weights.matrix("embeddings.position_embeddings", width)?;
    let class_token = weights.vector("embeddings.cls_token", width)?;
    let transformer = Transformer {
        heads: config.num_attention_heads,
        normalises_inputs: true,
        norm: weights.norm("layernorm", width, config.epsilon())?,
        blocks: architecture.blocks(config, weights)?,
        offset_bias: None,
        pooling: Pooling::First,
    };
    Ok(ImageEncoder {
        fingerprint: 0,
        resizing,
        means: if is_normalised { processor.image_mean } else { [0.0; 3] },
        spreads: if is_normalised { processor.image_std } else { [1.0; 3] },
        patch,
        project: Dense::new(&project.weights, project.bias),
        class_token: class_token
            .iter()
            .zip(positions.row(0))
            .map(|(token, position)| token + position)
            .collect(),
        positions: positions.view().row_range(1..positions.rows()).to_matrix(),
        takes_smaller: architecture == Architecture::Dinov2,
        transformer,
    })
}
