//! A trained network, as a model stores it.

use serde::{Deserialize, Serialize};

use super::{Operation, dense};
use crate::Result;
use crate::error::ensure;
use crate::matrix::Matrix;
use crate::store::Tensor;

/// One trained layer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FittedLayer {
    /// The linear part.
    pub operation: Operation,
    /// Whether negative outputs become 0.
    pub relu: bool,
    /// In the [operation's shape](Operation::weight_shape).
    pub weights: Matrix,
    /// One for each output, or each channel of an image.
    pub bias: Tensor<f32>,
}

/// Trained layers, first to last.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FittedNetwork {
    pub(super) layers: Vec<FittedLayer>,
}

impl FittedNetwork {
    /// The layers.
    pub fn layers(&self) -> &[FittedLayer] {
        &self.layers
    }

    /// The numbers in one row of input.
    pub fn inputs(&self) -> usize {
        self.layers[0].operation.inputs()
    }

    /// The numbers in one row of output.
    pub fn outputs(&self) -> usize {
        self.layers[self.layers.len() - 1].operation.outputs()
    }

    /// The network without its last `count` layers, if any are left.
    pub fn without_last(&self, count: usize) -> Option<Self> {
        let kept = self.layers.len().saturating_sub(count);
        (kept > 0).then(|| Self { layers: self.layers[..kept].to_vec() })
    }

    /// Whether no weight or bias is NaN or infinite.
    pub fn is_finite(&self) -> bool {
        self.layers.iter().all(|layer| layer.weights.is_finite() && layer.bias.iter().all(|b| b.is_finite()))
    }

    /// The outputs for every row. Only a large batch inside a run's threads shares its work.
    pub fn transform(&self, inputs: &Matrix) -> Matrix {
        let mut values = inputs.clone();
        for layer in &self.layers {
            let mut output = Matrix::zeros(inputs.rows(), layer.operation.outputs());
            dense::forward(layer.weights.values(), &layer.bias, values.values(), output.values_mut());
            if layer.relu {
                output.values_mut().iter_mut().for_each(|value| *value = value.max(0.0));
            }
            values = output;
        }
        values
    }

    /// Checks a network read from a file.
    pub fn check(&self) -> Result<()> {
        let fits = |FittedLayer { operation, weights, bias, .. }: &FittedLayer| {
            operation.weights() > 0
                && operation.weight_shape() == (weights.rows(), weights.columns())
                && operation.biases() == bias.len()
        };
        let sound = !self.layers.is_empty()
            && self.layers.iter().all(fits)
            && self.layers.windows(2).all(|pair| pair[0].operation.outputs() == pair[1].operation.inputs());
        ensure!(sound, ModelFile, "the model file is damaged: its network's layers do not fit together");
        Ok(())
    }
}
