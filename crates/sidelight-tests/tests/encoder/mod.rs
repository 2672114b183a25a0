//! Encoders in training and as they are stored.

mod allocation;
mod encoders;

use sidelight::ImageShape;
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

/// The largest difference, as a share of the largest value.
fn distance<A: Into<f64> + Copy, B: Into<f64> + Copy>(found: &[A], expected: &[B]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let pairs = found.iter().zip(expected).map(|(&a, &b)| (a.into(), b.into()));
    assert!(pairs.clone().all(|(a, b)| a.is_finite() && b.is_finite()));
    let largest = pairs.clone().map(|(_, b)| b.abs()).fold(1e-12, f64::max);
    pairs.map(|(a, b)| (a - b).abs()).fold(0.0, f64::max) / largest
}
