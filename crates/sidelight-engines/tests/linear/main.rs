//! The linear methods against their optimality conditions and brute force.

mod design;
mod methods;
mod nearby;
mod process;
mod signal;
mod sparse;
mod trees;

use sidelight_engines::matrix::Matrix;
use sidelight_engines::random::Random;

fn normal(rows: usize, columns: usize, random: &mut Random) -> Matrix {
    Matrix::from_fn(rows, columns, |_, _| random.normal() as f32)
}

#[track_caller]
fn assert_close(found: &[f32], wanted: &[f32], tolerance: f32) {
    assert_eq!(found.len(), wanted.len());
    for (position, (a, b)) in found.iter().zip(wanted).enumerate() {
        assert!((a - b).abs() <= tolerance, "value {position} is {a}, not {b}");
    }
}

/// A property test's settings, with the same cases on every run.
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
