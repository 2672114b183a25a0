//! Each layer by its definition, in double precision.

use crate::net::{Architecture, Convolution, Operation};

/// One row through layers whose weights and biases are `parameters`.
pub fn forward(architecture: &Architecture, parameters: &[Vec<f64>], row: &[f64]) -> Vec<f64> {
    architecture.layers().iter().zip(parameters).fold(row.to_vec(), |input, (layer, parameters)| {
        let (weights, bias) = parameters.split_at(layer.operation.weights());
        let output = match layer.operation {
            Operation::Dense { outputs, .. } => (0..outputs)
                .map(|j| {
                    bias[j] + input.iter().enumerate().map(|(i, x)| x * weights[i * outputs + j]).sum::<f64>()
                })
                .collect(),
            Operation::Convolution(shape) => convolve(&shape, weights, bias, &input),
            Operation::Transposed(shape) => paint(&shape, weights, bias, &input),
        };
        output.into_iter().map(|value| if layer.relu { value.max(0.0) } else { value }).collect()
    })
}

/// For a square of `side` pixels at `(y, x)` on the canvas: each number's place in the square and in the image.
fn square(shape: &Convolution, y: usize, x: usize, side: usize) -> impl Iterator<Item = (usize, usize)> {
    let ([down, across], image) = (shape.axes(), shape.image);
    (0..side * side * image.channels).filter_map(move |place| {
        let pixel = place / image.channels;
        let row = (y + pixel / side).checked_sub(down.before).filter(|&row| row < image.height)?;
        let column = (x + pixel % side).checked_sub(across.before).filter(|&column| column < image.width)?;
        Some((place, (row * image.width + column) * image.channels + place % image.channels))
    })
}

fn convolve(shape: &Convolution, weights: &[f64], bias: &[f64], input: &[f64]) -> Vec<f64> {
    let (pooled, filters) = (shape.output(), shape.filters);
    let value = |place: usize| {
        let (y, x, filter) =
            (place / filters / pooled.width, place / filters % pooled.width, place % filters);
        let response = |corner: usize| {
            let terms = square(shape, 2 * y + corner / 2, 2 * x + corner % 2, shape.kernel);
            bias[filter]
                + terms.map(|(tap, pixel)| weights[tap * filters + filter] * input[pixel]).sum::<f64>()
        };
        (0..4).map(response).fold(f64::MIN, f64::max)
    };
    (0..pooled.size()).map(value).collect()
}

fn paint(shape: &Convolution, weights: &[f64], bias: &[f64], input: &[f64]) -> Vec<f64> {
    let (width, filters) = (shape.output().width, shape.filters);
    let mut output: Vec<f64> = bias.iter().copied().cycle().take(shape.image.size()).collect();
    for (place, value) in input.iter().enumerate() {
        let (y, x, filter) = (place / filters / width, place / filters % width, place % filters);
        for (tap, pixel) in square(shape, 2 * y, 2 * x, shape.kernel + 1) {
            output[pixel] += value * weights[filter * (weights.len() / filters) + tap];
        }
    }
    output
}
