//! The closed forms satisfy their optimality conditions, and descent reaches the same answers.

use sidelight::Run;
use sidelight::internals::side::{canonical_correlation, reduce_rank, regress, slow_features};
use sidelight_engines::linear::{Moments, product, ridge};
use sidelight_engines::matrix::Matrix;
use sidelight_engines::random::Random;

use super::world::{World, normal, recipe};

fn covariance(a: &Matrix, b: &Matrix) -> Matrix<f64> {
    let mut scatter = Moments::of(a, b, None).scatters().1;
    scatter.scale(1.0 / a.rows() as f64);
    scatter
}

fn assert_diagonal(matrix: &Matrix<f64>, diagonal: &[f64], tolerance: f64) {
    for (i, row) in matrix.iter_rows().enumerate() {
        for (j, value) in row.iter().enumerate() {
            assert!((value - if i == j { diagonal[i] } else { 0.0 }).abs() < tolerance, "{matrix:?}");
        }
    }
}

/// The share of `y`'s variance that a linear map of `x` leaves unexplained.
fn unexplained(x: &Matrix, y: &Matrix) -> f64 {
    let mut errors = ridge(x, y, None, 1e-6).unwrap().apply(x);
    errors.add_scaled(-1.0, y);
    let total = |rows: &Matrix| (0..rows.columns()).map(|i| covariance(rows, rows)[(i, i)]).sum::<f64>();
    total(&errors) / total(y)
}

/// Rows, and a noisy linear map of them.
fn views(rows: usize) -> (Matrix, Matrix) {
    let mut random = Random::new(0);
    let x = normal(rows, 6, &mut random);
    let mut c = product(x.view(), normal(6, 4, &mut random).view());
    c.add_scaled(1.0, &normal(rows, 4, &mut random));
    (x, c)
}

#[test]
fn canonical_variates_are_white_and_correlate_only_in_pairs() {
    let (x, c) = views(5000);
    let found = canonical_correlation(&x, &c, &[1.0; 5000], 4, &Run::new()).unwrap();
    let (a, b) = (found.first.apply(&x), found.second.apply(&c));
    assert_diagonal(&covariance(&a, &a), &[1.0; 4], 0.06);
    assert_diagonal(&covariance(&b, &b), &[1.0; 4], 0.06);
    assert_diagonal(&covariance(&a, &b), &found.correlations, 1e-3);
    assert!(found.correlations.is_sorted_by(|a, b| a >= b) && found.correlations[0] > 0.9);
}

#[test]
fn slow_features_are_white_and_their_steps_uncorrelated() {
    let x = World::new(1).x;
    let starts = x.take_rows(&(0..599).collect::<Vec<_>>());
    let mut steps = x.take_rows(&(1..600).collect::<Vec<_>>());
    steps.add_scaled(-1.0, &starts);
    let map = slow_features(&starts, &steps, &[1.0; 599], 3).unwrap();
    assert_diagonal(&covariance(&map.apply(&starts), &map.apply(&starts)), &[1.0; 3], 1e-3);
    let speeds = covariance(&map.apply(&steps), &map.apply(&steps));
    assert_diagonal(&speeds, &[0, 1, 2].map(|i| speeds[(i, i)]), 5e-3);
    assert!(speeds[(1, 1)] < 0.3 && speeds[(2, 2)] > 1.0, "two directions are slow: {speeds:?}");
}

#[test]
fn no_nearby_encoder_beats_reduced_rank_regression() {
    let ((x, c), run, mut random) = (views(500), Run::new(), Random::new(1));
    let best = reduce_rank(&regress(&x, &c, &[1.0; 500], &run).unwrap().map, &x, 2, &run).unwrap();
    for _ in 0..20 {
        let mut nearby = best.clone();
        nearby.weights.add_scaled(0.1, &normal(6, 2, &mut random));
        assert!(unexplained(&best.apply(&x), &c) < unexplained(&nearby.apply(&x), &c));
    }
}

#[test]
fn a_column_with_gaps_is_regressed_on_the_rows_that_have_it() {
    let ((x, mut c), run) = (views(300), Run::new());
    (100..300).for_each(|row| c[(row, 1)] = f32::NAN);
    let rows: Vec<usize> = (0..100).collect();
    let alone = regress(&x.take_rows(&rows), &c.take_rows(&rows).take_columns(&[1]), &[1.0; 100], &run);
    assert_eq!(
        regress(&x, &c, &[1.0; 300], &run).unwrap().map.weights.take_columns(&[1]),
        alone.unwrap().map.weights
    );
}

#[test]
fn descent_finds_the_subspace_of_the_closed_form() {
    let world = World::new(1);
    let state = |patterns: &str| {
        world.train(&recipe(patterns, "linear 2", "decoupled")).unwrap().encoder.transform(&world.x).unwrap()
    };
    // A distance loss of no weight to speak of forces descent, from a random start.
    for pattern in ["multi-task:columns=u+v", "multi-view:columns=u+v", "slow-features"] {
        let descended = state(&format!(
            "distance:columns=u+v,weight=1e-9 {pattern}{}weight=1",
            if pattern.contains(':') { ',' } else { ':' }
        ));
        let error = unexplained(&descended, &state(pattern));
        assert!(error < 0.01, "{pattern}: {error}");
    }
}
