//! Outputs against the reference, and gradients against its finite differences, with every set of instructions.

use crate::matrix::Matrix;
use crate::net::{Architecture, Instructions, Mode, Network};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{conv, distance, image, network, normal, reference};

const STEP: f64 = 1e-8;

fn parameters(network: &mut Network) -> Vec<Vec<f64>> {
    let layers = 0..network.architecture().layers().len();
    layers
        .map(|layer| network.parameters(layer).values().iter().map(|&value| value.into()).collect())
        .collect()
}

fn inner(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

fn assert_slope(gradient: &[f32], direction: &[f32], difference: f64, tolerance: f64, what: &str) {
    let (slope, size) = (inner(gradient, direction), inner(gradient, gradient).sqrt());
    assert!((slope - difference).abs() <= tolerance * size + 1e-5, "{what}: {slope} against {difference}");
}

/// Along a random direction, an error in any one number shows.
fn check(architecture: &Architecture, rows: usize) {
    let (inputs, slopes) = (normal(rows, architecture.inputs(), 1), normal(rows, architecture.outputs(), 2));
    let start = parameters(&mut network(architecture));
    let outputs = |parameters: &[Vec<f64>], inputs: &Matrix<f64>| -> Vec<f64> {
        inputs.iter_rows().flat_map(|row| reference::forward(architecture, parameters, row)).collect()
    };
    let expected = outputs(&start, &inputs.cast());
    let difference = |moved: Vec<f64>| {
        let changes = moved.iter().zip(&expected).map(|(after, before)| (after - before) / STEP);
        changes.zip(slopes.values()).map(|(change, &slope)| change * f64::from(slope)).sum::<f64>()
    };
    let by_layer = (0..start.len()).map(|layer| {
        let (direction, mut moved) = (normal(1, start[layer].len(), 3), start.clone());
        moved[layer]
            .iter_mut()
            .zip(direction.values())
            .for_each(|(value, &by)| *value += STEP * f64::from(by));
        (direction, difference(outputs(&moved, &inputs.cast())))
    });
    let by_layer: Vec<_> = by_layer.collect();
    let (direction, mut moved) = (normal(rows, inputs.columns(), 4), inputs.cast());
    moved.add_scaled(STEP, &direction.cast());
    let by_input = difference(outputs(&start, &moved));

    for instructions in Instructions::available() {
        let what = format!("{} lanes, {architecture:?}", instructions.lanes());
        let mut network = network(architecture).with_instructions(instructions);
        // The second pass reuses every buffer, and adds to the gradient of the first.
        for passes in [1.0, 2.0] {
            let found = network.forward(&inputs, Mode::Training);
            assert!(distance(found.values(), &expected) < 1e-4, "{what}");
            assert_slope(
                network.backward_to_input(&slopes).values(),
                direction.values(),
                by_input,
                1e-4,
                &what,
            );
            for (layer, (direction, difference)) in by_layer.iter().enumerate() {
                let gradient = network.parameters(layer).gradient();
                assert_slope(gradient, direction.values(), passes * difference, 1e-4, &what);
            }
        }
    }
}

#[test]
fn dense_layers_large_enough_to_skip_zeros_and_to_be_blocked() {
    check(&Architecture::dense(300, &[260, 250, 5], 0.0), 140);
    check(&Architecture::dense(50, &[64, 64, 10], 0.0), 32);
}

#[test]
fn the_papers_network_and_its_mirror_image() {
    let encoder = conv(image(32, 32, 1), &[32, 32], 5, 0.0);
    check(&encoder, 2);
    check(&encoder.mirrored(6), 2);
}

#[test]
fn a_batch_cut_into_uneven_pieces() {
    check(&conv(image(12, 11, 3), &[9, 35], 3, 0.0), 23);
}

#[test]
fn convolutions_of_whole_vectors_of_channels() {
    for (shape, filters, kernel) in
        [(image(11, 14, 16), 35, 3), (image(5, 6, 32), 16, 3), (image(13, 7, 16), 9, 5)]
    {
        check(&conv(shape, &[filters], kernel, 0.0), 11);
    }
}

#[test]
fn gradients_pass_through_dropout() {
    let architecture = Architecture::linear(9, 4).input_dropout(0.4);
    let (inputs, slopes, direction) = (normal(7, 9, 1), normal(7, 4, 2), normal(7, 9, 3));
    // Networks of one seed drop the same inputs, and are then linear, so any step is exact.
    let loss = |inputs: &Matrix| {
        inner(network(&architecture).forward(inputs, Mode::Training).values(), slopes.values())
    };
    let (mut moved, mut trained) = (inputs.clone(), network(&architecture));
    moved.add_scaled(1.0, &direction);
    trained.forward(&inputs, Mode::Training);
    let gradient = trained.backward_to_input(&slopes).values();
    assert!(gradient.contains(&0.0));
    assert_slope(gradient, direction.values(), loss(&moved) - loss(&inputs), 1e-4, "dropout");
}

#[test]
fn hidden_dropout_has_the_gradient_of_its_own_mask() {
    let architecture = conv(image(6, 6, 2), &[4], 3, 0.5).then_dense(3, 0.3);
    let (inputs, slopes) = (normal(3, 72, 1), normal(3, 3, 2));
    let mut trained = network(&architecture);
    trained.forward(&inputs, Mode::Training);
    trained.backward(&slopes);
    for layer in 0..3 {
        let gradient = trained.parameters(layer).gradient();
        let direction = normal(1, gradient.len(), 5);
        let loss = |step: f32| {
            let mut moved = network(&architecture);
            let values = moved.parameters(layer).values_mut();
            values.iter_mut().zip(direction.values()).for_each(|(value, by)| *value += step * by);
            inner(moved.forward(&inputs, Mode::Training).values(), slopes.values())
        };
        assert_slope(gradient, direction.values(), (loss(1e-4) - loss(-1e-4)) / 2e-4, 1e-2, "hidden dropout");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn dense_layers_of_any_shape(
        inputs in 1..70usize, widths in prop::collection::vec(1..70usize, 1..4), rows in 1..20usize, relu: bool,
    ) {
        check(&Architecture::dense(inputs, &widths, 0.0).relu_output(relu), rows);
    }

    #[test]
    fn convolutions_of_any_shape_and_their_mirror_images(
        (height, width, channels) in (1..19usize, 1..19usize, 1..5usize),
        filters in prop::collection::vec(1..20usize, 1..4),
        kernel in 1..7usize,
        rows in 1..4usize,
    ) {
        let encoder = conv(image(height, width, channels), &filters, kernel, 0.0);
        check(&encoder, rows);
        check(&encoder.mirrored(4), rows);
    }
}
