//! The tensors of a safetensors file, in single precision.

use half::{bf16, f16};
use safetensors::{Dtype, SafeTensors};
use sidelight_engines::Result;
use sidelight_engines::matrix::Matrix;
use sidelight_engines::tensor::Tensor;

use super::{Checkpoint, WEIGHTS};
use crate::transformer::LayerNorm;

pub struct Weights<'a> {
    file: SafeTensors<'a>,
    checkpoint: &'a Checkpoint,
    /// What precedes every name, such as `bert.` in a model that was saved with a head.
    prefix: String,
}

/// A linear layer, before its weights are rounded.
pub struct Linear {
    /// `outputs × inputs`.
    pub weights: Matrix,
    pub bias: Vec<f32>,
}

impl Linear {
    /// Multiplies each output by its factor.
    pub fn scale(&mut self, factors: &[f32]) {
        for ((weights, bias), factor) in self.weights.iter_rows_mut().zip(&mut self.bias).zip(factors) {
            weights.iter_mut().for_each(|weight| *weight *= factor);
            *bias *= factor;
        }
    }
}

impl<'a> Weights<'a> {
    pub fn new(bytes: &'a [u8], checkpoint: &'a Checkpoint) -> Result<Self> {
        let file = SafeTensors::deserialize(bytes).map_err(|error| checkpoint.damaged(WEIGHTS, error))?;
        let prefixes = file.names().into_iter().filter_map(|name| Some(name.split_once("embeddings.")?.0));
        let prefix = prefixes.min_by_key(|prefix| (prefix.len(), *prefix)).unwrap_or_default().to_owned();
        Ok(Self { file, checkpoint, prefix })
    }

    fn has(&self, name: &str) -> bool {
        self.file.tensor(&format!("{}{name}", self.prefix)).is_ok()
    }

    /// A tensor's values as rows of this many `columns`. There is at least one.
    pub fn matrix(&self, name: &str, columns: usize) -> Result<Matrix> {
        let refuse = |problem: &str| {
            self.checkpoint.unsupported(&format!("in {WEIGHTS}, the tensor {name} {problem}"))
        };
        let tensor = self.file.tensor(&format!("{}{name}", self.prefix)).map_err(|_| refuse("is missing"))?;
        let pairs = || tensor.data().as_chunks().0.iter().copied();
        let values: Vec<f32> = match tensor.dtype() {
            Dtype::F32 => tensor.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
            Dtype::F16 => pairs().map(|bytes| f16::from_le_bytes(bytes).to_f32()).collect(),
            Dtype::BF16 => pairs().map(|bytes| bf16::from_le_bytes(bytes).to_f32()).collect(),
            other => return Err(refuse(&format!("has the type {other}, not F32, F16 or BF16"))),
        };
        if values.is_empty() || !values.len().is_multiple_of(columns) {
            return Err(refuse("has another size than config.json says"));
        }
        let matrix = Matrix::new(values.len() / columns, columns, values);
        if matrix.is_finite() { Ok(matrix) } else { Err(refuse("holds a number that is not finite")) }
    }

    /// A tensor of exactly this many values.
    pub fn vector(&self, name: &str, length: usize) -> Result<Vec<f32>> {
        let matrix = self.matrix(name, length)?;
        if matrix.rows() > 1 {
            let problem = format!("in {WEIGHTS}, the tensor {name} is longer than config.json says");
            return Err(self.checkpoint.unsupported(&problem));
        }
        Ok(matrix.into_values())
    }

    /// The layer `name`, which has this many `inputs`. It may have no bias.
    pub fn linear(&self, name: &str, inputs: usize) -> Result<Linear> {
        let weights = self.matrix(&format!("{name}.weight"), inputs)?;
        let bias_name = format!("{name}.bias");
        let outputs = weights.rows();
        let bias = if self.has(&bias_name) { self.vector(&bias_name, outputs)? } else { vec![0.0; outputs] };
        Ok(Linear { weights, bias })
    }

    pub fn norm(&self, name: &str, width: usize, epsilon: f32) -> Result<LayerNorm> {
        // The first BERT checkpoints use the letters of the paper.
        let [gain, bias] =
            if self.has(&format!("{name}.gamma")) { ["gamma", "beta"] } else { ["weight", "bias"] };
        let part = |part: &str| self.vector(&format!("{name}.{part}"), width).map(Tensor);
        Ok(LayerNorm { gain: part(gain)?, bias: part(bias)?, epsilon })
    }
}
