//! What a network is made of.

use serde::{Deserialize, Serialize};

use super::Convolution;
use super::conv::transposed;
use crate::ImageShape;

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
    /// Filters, max-pooling and a ReLU. Each column of the weights is a filter.
    Convolution(Convolution),
    /// From that convolution's output shape back to its image. Only decoders have it, so no file does.
    #[serde(skip)]
    Transposed(Convolution),
}

impl Operation {
    /// The most numbers that one row may become inside a network. Offsets among them fit 32 bits.
    pub const MAX_VALUES: usize = 1 << 24;

    /// The numbers in one row of input.
    pub fn inputs(&self) -> usize {
        match self {
            Self::Dense { inputs, .. } => *inputs,
            Self::Convolution(shape) => shape.image.size(),
            Self::Transposed(shape) => shape.output().size(),
        }
    }

    /// The numbers in one row of output.
    pub fn outputs(&self) -> usize {
        match self {
            Self::Dense { outputs, .. } => *outputs,
            Self::Convolution(shape) => shape.output().size(),
            Self::Transposed(shape) => shape.image.size(),
        }
    }

    /// The rows and columns of the weights.
    pub fn weight_shape(&self) -> (usize, usize) {
        match *self {
            Self::Dense { inputs, outputs } => (inputs, outputs),
            Self::Convolution(shape) => (shape.patch(), shape.filters),
            Self::Transposed(shape) => (shape.filters, transposed::area(&shape)),
        }
    }

    /// The number of biases.
    pub fn biases(&self) -> usize {
        match self {
            Self::Transposed(shape) => shape.image.channels,
            _ => self.weight_shape().1,
        }
    }

    /// Whether no size is 0 or huge. Only then are the other methods safe on one read from a file.
    pub fn is_within_limits(&self) -> bool {
        let sound = |size: usize| (1..=Self::MAX_VALUES).contains(&size);
        match self {
            Self::Dense { inputs, outputs } => sound(*inputs) && sound(*outputs),
            Self::Convolution(shape) | Self::Transposed(shape) => {
                (1..=Convolution::MAX_KERNEL).contains(&shape.kernel)
                    && sound(shape.image.size())
                    && sound(shape.canvas().size())
                    && sound(shape.output().size())
            }
        }
    }

    /// About how many inputs reach one output.
    pub(super) fn fan_in(&self) -> usize {
        match self {
            Self::Transposed(shape) => shape.filters * (shape.kernel + 1).pow(2) / 4,
            _ => self.weight_shape().0,
        }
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
    /// The most pixels by which a training image moves.
    pub(super) shift: usize,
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
        let start = Self { layers: vec![Layer { dropout: 0.0, operation: first, relu: false }], shift: 0 };
        widths[1..].iter().fold(start, |so_far, &width| so_far.then_dense(width, dropout))
    }

    /// One convolution with a ReLU and pooling for each number of filters. In training,
    /// [`forward_rows`](super::Network::forward_rows) moves each image by up to `shift` pixels.
    pub fn convolutions(mut image: ImageShape, filters: &[usize], kernel: usize, shift: usize) -> Self {
        let layer = |&filters: &usize| {
            let shape = Convolution::new(image, filters, kernel);
            image = shape.output();
            Layer { dropout: 0.0, operation: Operation::Convolution(shape), relu: true }
        };
        Self { layers: filters.iter().map(layer).collect(), shift }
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
    /// The last of these layers must be dense.
    pub fn mirrored(&self, inputs: usize) -> Self {
        let mut layers = Vec::<Layer>::new();
        for layer in self.layers.iter().rev() {
            let inputs = layers.last().map_or(inputs, |last| last.operation.outputs());
            let operation = match layer.operation {
                Operation::Dense { inputs: outputs, .. } => Operation::Dense { inputs, outputs },
                Operation::Convolution(shape) => Operation::Transposed(shape),
                Operation::Transposed(shape) => Operation::Convolution(shape),
            };
            layers.push(Layer { dropout: 0.0, operation, relu: true });
        }
        Self { layers, shift: 0 }.relu_output(false)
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
