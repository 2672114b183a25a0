//! A trained network, as a model stores it.

use serde::{Deserialize, Serialize};

use super::kernels::share;
use super::pass::{Pass, Scratch};
use super::{Instructions, Operation};
use crate::Result;
use crate::buffer::Buffer;
use crate::ensure;
use crate::matrix::Matrix;
use crate::tensor::Tensor;

/// The most rows that go through the layers together, and the most numbers that they may become.
const BLOCK_ROWS: usize = 128;
const BLOCK_VALUES: usize = 1 << 19;
/// Blocks that share one allocation of buffers.
const BLOCKS_PER_PIECE: usize = 8;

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
    /// First to last.
    pub layers: Vec<FittedLayer>,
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

    /// Whether no weight or bias is NaN or infinite.
    pub fn is_finite(&self) -> bool {
        self.layers.iter().all(|layer| layer.weights.is_finite() && layer.bias.iter().all(|b| b.is_finite()))
    }

    /// The outputs for every row. Only a large batch inside a run's threads shares its work.
    pub fn transform(&self, inputs: &Matrix) -> Matrix {
        assert_eq!(inputs.columns(), self.inputs(), "the inputs must fit the network");
        let widest = self.layers.iter().map(|layer| layer.operation.outputs()).fold(1, usize::max);
        let block = (BLOCK_VALUES / widest).clamp(1, BLOCK_ROWS);
        let (from, to) = (block * self.inputs(), block * self.outputs());
        let mut outputs = Matrix::zeros(inputs.rows(), self.outputs());
        let pieces = inputs.values().chunks(BLOCKS_PER_PIECE * from);
        let work = inputs.values().len().saturating_mul(widest);
        share(
            work,
            pieces.zip(outputs.values_mut().chunks_mut(BLOCKS_PER_PIECE * to)),
            |(inputs, outputs)| {
                let (mut scratch, mut buffers) = Default::default();
                for (input, output) in inputs.chunks(from).zip(outputs.chunks_mut(to)) {
                    self.transform_block(input, output, &mut scratch, &mut buffers);
                }
            },
        );
        outputs
    }

    fn transform_block(
        &self,
        first: &[f32],
        last: &mut [f32],
        scratch: &mut Scratch,
        buffers: &mut [Buffer; 2],
    ) {
        let (instructions, rows) = (Instructions::best(), first.len() / self.inputs());
        let [before, after] = buffers;
        for (position, FittedLayer { operation, relu, weights, bias }) in self.layers.iter().enumerate() {
            let input = if position == 0 { first } else { &**before };
            let pass = Pass { instructions, weights: weights.values(), bias, relu: *relu, input };
            pass.forward(operation, scratch, after.resize(rows * operation.outputs()));
            std::mem::swap(before, after);
        }
        last.copy_from_slice(before);
    }

    /// Checks a network read from a file.
    pub fn check(&self) -> Result<()> {
        let fits = |FittedLayer { operation, relu, weights, bias }: &FittedLayer| {
            operation.is_within_limits()
                && (*relu || matches!(operation, Operation::Dense { .. }))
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
