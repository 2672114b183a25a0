//! The dense layer, `y = x · W + b`.

use super::kernels::{Product, Start, is_worth_skipping, transpose};
use super::pass::{Gradients, Pass, Scratch};

pub(super) fn forward(pass: Pass<'_>, scratch: &mut Scratch, output: &mut [f32]) {
    let product = Product::new(pass.input, pass.weights, pass.bias.len(), Start::Bias(pass.bias));
    Product { relu: pass.relu, ..product }.write(
        pass.path,
        pass.sparse_input,
        &mut scratch.workspace,
        output,
    );
}

/// `∇W = xᵀ · ∇y` and `∇x = ∇y · Wᵀ`, where `∇y` has already passed back through the ReLU.
pub(super) fn backward(pass: Pass<'_>, outputs: usize, scratch: &mut Scratch, gradients: Gradients<'_>) {
    let Pass { path, weights, input, relu, .. } = pass;
    let Scratch { workspace, transposed: [first, second], .. } = scratch;
    let (inputs, rows) = (weights.len() / outputs, gradients.output.len() / outputs);
    let start = if gradients.accumulate { Start::Output } else { Start::Zero };

    if relu && is_worth_skipping(path, outputs, rows, inputs) {
        // Only a left operand's zeros can be skipped, so work on ∇Wᵀ = ∇yᵀ · x.
        transpose(path, gradients.output, outputs, first.resize(rows * outputs));
        let flipped = second.resize(weights.len());
        if gradients.accumulate {
            transpose(path, gradients.weights, outputs, flipped);
        }
        Product::new(first, input, inputs, start).write(path, true, workspace, flipped);
        transpose(path, flipped, inputs, gradients.weights);
    } else {
        transpose(path, input, inputs, first.resize(input.len()));
        let product = Product::new(first, gradients.output, outputs, start);
        product.write(path, pass.sparse_input, workspace, gradients.weights);
    }

    if let Some(out) = gradients.input {
        transpose(path, weights, outputs, second.resize(weights.len()));
        Product::new(gradients.output, second, inputs, Start::Zero).write(path, relu, workspace, out);
    }
}
