//! Encoders in training and as they are stored.

mod allocation;
mod encoders;

use sidelight::internals::encoder::{Blueprint, BoxedEncoder, Native};
use sidelight::{EncoderOptions, ImageShape, Result};
use sidelight_engines::matrix::Matrix;
use sidelight_engines::net::{Architecture, Network, Optimizer};
use sidelight_engines::random::Random;

fn normal(rows: usize, columns: usize, seed: u64) -> Matrix {
    crate::support::normal(rows, columns, &mut Random::new(seed))
}

fn image(height: usize, width: usize, channels: usize) -> ImageShape {
    ImageShape { height, width, channels }
}

fn network(architecture: &Architecture) -> Network {
    Network::new(architecture, Optimizer::Nesterov.into(), Random::new(7))
}

/// An encoder of any kind in training. A linear one has two units.
fn encoder<'a>(options: &EncoderOptions, blueprint: &Blueprint<'a>) -> Result<BoxedEncoder<'a>> {
    options.check()?;
    if !options.is_linear() {
        return options.build(blueprint, Random::new(1));
    }
    let fixed = options.fixed_features(blueprint.features, &Random::new(1))?;
    let map = Network::new(&Architecture::linear(fixed.width(), 2), blueprint.update, Random::new(1));
    Ok(Box::new(Native::new(blueprint.features, fixed, Some(map))?))
}

fn blueprint(features: &Matrix, image: Option<ImageShape>, optimizer: Optimizer) -> Blueprint<'_> {
    Blueprint { features, image, linear_output: true, update: optimizer.into() }
}

/// The largest difference, as a share of the largest value.
fn distance<A: Into<f64> + Copy, B: Into<f64> + Copy>(found: &[A], expected: &[B]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let pairs = found.iter().zip(expected).map(|(&a, &b)| (a.into(), b.into()));
    assert!(pairs.clone().all(|(a, b)| a.is_finite() && b.is_finite()));
    let largest = pairs.clone().map(|(_, b)| b.abs()).fold(1e-12, f64::max);
    pairs.map(|(a, b)| (a - b).abs()).fold(0.0, f64::max) / largest
}
