//! The dense layer.

use crate::linear::product_into;
use crate::matrix::View;

/// `output ← input · weights + bias`.
pub(super) fn forward(weights: &[f32], bias: &[f32], input: &[f32], output: &mut [f32]) {
    let (inputs, outputs) = (weights.len() / bias.len(), bias.len());
    output.chunks_exact_mut(outputs).for_each(|row| row.copy_from_slice(bias));
    let input = View::new(input.len() / inputs, inputs, input);
    product_into(output, true, 1.0, input, View::new(inputs, outputs, weights));
}

/// Adds the gradient of the weights and biases, and writes that of the input if asked.
pub(super) fn backward(
    weights: &[f32],
    input: &[f32],
    gradient: View<'_>,
    into: &mut [f32],
    raw: &[f32],
    input_gradient: Option<&mut [f32]>,
) {
    let (inputs, outputs) = (weights.len() / gradient.columns(), gradient.columns());
    let (into_weights, into_bias) = into.split_at_mut(weights.len());
    product_into(into_weights, true, 1.0, View::new(gradient.rows(), inputs, input).t(), gradient);
    for row in raw.chunks_exact(outputs) {
        into_bias.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
    }
    if let Some(out) = input_gradient {
        product_into(out, false, 1.0, gradient, View::new(inputs, outputs, weights).t());
    }
}
