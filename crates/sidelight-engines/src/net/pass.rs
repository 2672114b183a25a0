//! What a layer's forward and backward passes are given.

use super::kernels::Instructions;
use super::{Operation, conv, dense};
use crate::buffer::Buffer;

/// Memory that one layer reuses from pass to pass.
#[derive(Debug, Clone, Default)]
pub(super) struct Scratch {
    pub panels: Buffer,
    pub transposed: Buffer,
    pub conv: conv::Scratch,
}

/// One layer applied to a batch of at least one row.
#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    pub instructions: Instructions,
    pub weights: &'a [f32],
    pub bias: &'a [f32],
    pub relu: bool,
    pub input: &'a [f32],
}

/// The gradients that a backward pass reads and writes.
pub(super) struct Gradients<'a> {
    /// Of the output, after the ReLU. The pass may overwrite it.
    pub output: &'a mut [f32],
    pub weights: &'a mut [f32],
    pub bias: &'a mut [f32],
    /// Whether to add to `weights`, rather than overwrite it. `bias` is always added to.
    pub accumulate: bool,
    /// Of the input, if wanted. Overwritten.
    pub input: Option<&'a mut [f32]>,
}

impl Gradients<'_> {
    pub fn add_bias(&mut self, terms: &[f32]) {
        self.bias.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
    }

    /// The weights' gradient, ready to be added to.
    pub fn zeroed_weights(&mut self) -> &mut [f32] {
        if !self.accumulate {
            self.weights.fill(0.0);
        }
        self.weights
    }
}

impl Pass<'_> {
    pub fn forward(self, operation: &Operation, scratch: &mut Scratch, output: &mut [f32]) {
        match operation {
            Operation::Dense { .. } => dense::forward(self, scratch, output),
            Operation::Convolution(shape) => conv::forward(self, shape, &mut scratch.conv, output),
            Operation::Transposed(shape) => conv::transposed::forward(self, shape, scratch, output),
        }
    }

    /// `output` and `scratch` are as the forward pass left them.
    pub fn backward(
        self,
        operation: &Operation,
        scratch: &mut Scratch,
        output: &[f32],
        gradients: Gradients<'_>,
    ) {
        if let Operation::Convolution(shape) = operation {
            return conv::backward(self, shape, &mut scratch.conv, output, gradients);
        }
        self.instructions.compile(
            #[inline(always)]
            || {
                if self.relu {
                    for (slope, &value) in gradients.output.iter_mut().zip(output) {
                        *slope = if value > 0.0 { *slope } else { 0.0 };
                    }
                }
                for row in gradients.output.chunks_exact(gradients.bias.len()) {
                    for (sum, slope) in gradients.bias.iter_mut().zip(row) {
                        *sum += slope;
                    }
                }
            },
        );
        match operation {
            Operation::Transposed(shape) => conv::transposed::backward(self, shape, scratch, gradients),
            _ => dense::backward(self, self.bias.len(), scratch, gradients),
        }
    }
}
