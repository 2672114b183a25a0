//! What a network is made of.

use serde::{Deserialize, Serialize};

/// The linear part of a layer.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Operation {
    /// `x · weights + bias`.
    Dense {
        /// Numbers in.
        inputs: usize,
        /// Numbers out.
        outputs: usize,
    },
}

impl Operation {
    /// The numbers in one row of input.
    pub fn inputs(&self) -> usize {
        match self {
            Self::Dense { inputs, .. } => *inputs,
        }
    }

    /// The numbers in one row of output.
    pub fn outputs(&self) -> usize {
        match self {
            Self::Dense { outputs, .. } => *outputs,
        }
    }

    /// The rows and columns of the weights.
    pub fn weight_shape(&self) -> (usize, usize) {
        match *self {
            Self::Dense { inputs, outputs } => (inputs, outputs),
        }
    }

    /// The number of biases.
    pub fn biases(&self) -> usize {
        self.weight_shape().1
    }

    /// The number of weights, which come before the biases among a layer's parameters.
    pub fn weights(&self) -> usize {
        let (rows, columns) = self.weight_shape();
        rows.saturating_mul(columns)
    }
}

/// Dropout, then an operation, then perhaps a ReLU.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Layer {
    /// The chance that each input is dropped in training.
    pub dropout: f32,
    /// The linear part.
    pub operation: Operation,
    /// Whether negative outputs become 0.
    pub relu: bool,
}

/// A network's layers, first to last. There is at least one.
#[derive(Debug, Clone, PartialEq)]
pub struct Architecture {
    pub(super) layers: Vec<Layer>,
}

impl Architecture {
    /// One affine map, such as a head.
    pub fn linear(inputs: usize, outputs: usize) -> Self {
        Self::dense(inputs, &[outputs], 0.0)
    }

    /// Dense layers of these widths, with a ReLU and dropout between each and the next. The last
    /// is linear.
    pub fn dense(inputs: usize, widths: &[usize], dropout: f32) -> Self {
        let first = Operation::Dense { inputs, outputs: widths[0] };
        let start = Self { layers: vec![Layer { dropout: 0.0, operation: first, relu: false }] };
        widths[1..].iter().fold(start, |so_far, &width| so_far.then_dense(width, dropout))
    }

    /// Adds a ReLU, dropout and a linear layer.
    pub fn then_dense(self, outputs: usize, dropout: f32) -> Self {
        let operation = Operation::Dense { inputs: self.outputs(), outputs };
        let mut longer = self.relu_output(true);
        longer.layers.push(Layer { dropout, operation, relu: false });
        longer
    }

    /// Sets the dropout of the inputs.
    pub fn input_dropout(mut self, dropout: f32) -> Self {
        self.layers[0].dropout = dropout;
        self
    }

    /// Sets whether the last layer has a ReLU.
    pub fn relu_output(mut self, relu: bool) -> Self {
        let last = self.layers.len() - 1;
        self.layers[last].relu = relu;
        self
    }

    /// The decoder that undoes these layers in reverse order, from `inputs` numbers. Its output is linear.
    pub fn mirrored(&self, inputs: usize) -> Self {
        let mut layers = Vec::<Layer>::new();
        for layer in self.layers.iter().rev() {
            let inputs = layers.last().map_or(inputs, |last| last.operation.outputs());
            let operation = match layer.operation {
                Operation::Dense { inputs: outputs, .. } => Operation::Dense { inputs, outputs },
            };
            layers.push(Layer { dropout: 0.0, operation, relu: true });
        }
        Self { layers }.relu_output(false)
    }

    /// The layers.
    pub fn layers(&self) -> &[Layer] {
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

    /// The number of weights and biases.
    pub fn parameters(&self) -> usize {
        let count = |layer: &Layer| layer.operation.weights().saturating_add(layer.operation.biases());
        self.layers.iter().map(count).fold(0, usize::saturating_add)
    }
}
