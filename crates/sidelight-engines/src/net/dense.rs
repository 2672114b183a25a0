//! The dense layer, `y = x · W + b`.

use super::kernels::{Product, Start, transpose};
use super::pass::{Gradients, Pass, Scratch};

pub(super) fn forward(pass: Pass<'_>, scratch: &mut Scratch, output: &mut [f32]) {
    let product = Product::new(pass.input, pass.weights, pass.bias.len(), Start::Bias(pass.bias));
    product.relu(pass.relu).write(pass.instructions, &mut scratch.panels, output);
}

/// `∇W = xᵀ · ∇y` and `∇x = ∇y · Wᵀ`, where `∇y` has already passed back through the ReLU.
pub(super) fn backward(pass: Pass<'_>, outputs: usize, scratch: &mut Scratch, gradients: Gradients<'_>) {
    let Pass { instructions, weights, input, .. } = pass;
    let Scratch { panels, transposed, .. } = scratch;
    let start = if gradients.accumulate { Start::Output } else { Start::Zero };
    Product::new(input, gradients.output, outputs, start).transposed().write(
        instructions,
        panels,
        gradients.weights,
    );
    if let Some(out) = gradients.input {
        transpose(instructions, weights, outputs, transposed.resize(weights.len()));
        Product::new(gradients.output, transposed, weights.len() / outputs, Start::Zero).write(
            instructions,
            panels,
            out,
        );
    }
}
