//! Sparse rows give what the dense solvers give on the same numbers.

use sidelight_engines::Run;
use sidelight_engines::linear::{MixedRows, logistic, principal_components, ridge, softmax_rows};
use sidelight_engines::matrix::Matrix;
use sidelight_engines::random::Random;
use sidelight_engines::sparse::SparseMatrix;

/// The rows, the same as one dense matrix, and their weights.
fn rows(count: usize, dense: usize) -> (MixedRows, Matrix, Vec<f32>) {
    let mut random = Random::new(3);
    let mut value = |_, column: usize| match column < dense || random.below(column + 2) < 2 {
        true => 1.0 + random.normal() as f32,
        false => 0.0,
    };
    let (all, mut sparse) = (Matrix::from_fn(count, dense + 90, &mut value), SparseMatrix::new(90));
    for row in all.iter_rows() {
        sparse.push_row((0..).zip(row[dense..].iter().copied()).filter(|entry| entry.1 != 0.0));
    }
    let weights: Vec<f32> = (0..count).map(|row| 0.5 + (row % 3) as f32).collect();
    (MixedRows::new(all.view().column_range(0..dense).to_matrix(), sparse, weights.clone()), all, weights)
}

fn assert_near(found: &Matrix, expected: &Matrix, tolerance: f32) {
    let worst = found.values().iter().zip(expected.values()).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
    assert!(found.is_finite() && worst < tolerance, "{worst}");
}

#[test]
fn ridge_and_logistic_regression_agree_with_the_dense_ones() {
    let run = Run::new();
    for (count, dense) in [(40, 3), (40, 0), (700, 3), (700, 0)] {
        let (mixed, all, weights) = rows(count, dense);
        let y = Matrix::from_fn(count, 3, |row, output| all[(row, 2 * output)] + (row as f32).sin());
        let expected = ridge(&all, &y, Some(&weights), 2.0).unwrap().apply(&all);
        assert_near(&mixed.ridge(&y, Some(2.0), &run).unwrap().apply(&all), &expected, 0.02);

        let classes = softmax_rows(y);
        let expected = softmax_rows(logistic(&all, &classes, Some(&weights), 2.0, &run).unwrap().apply(&all));
        assert_near(&softmax_rows(mixed.logistic(&classes, 2.0, &run).unwrap().apply(&all)), &expected, 0.02);
    }
}

#[test]
fn the_components_hold_as_much_variance_as_the_exact_ones() {
    let (run, (_, all, _)) = (Run::new(), rows(700, 0));
    let mut sparse = SparseMatrix::new(90);
    all.iter_rows().for_each(|row| sparse.push_row((0..).zip(row.iter().copied())));
    let map =
        MixedRows::new(Matrix::zeros(700, 0), sparse, vec![1.0; 700]).principal_components(8, &run).unwrap();
    let found: f64 = map.apply(&all).values().iter().map(|&value| f64::from(value * value) / 700.0).sum();
    let exact: f64 = principal_components(&all, 8, &run).unwrap().1.iter().sum();
    assert!((0.98..1.001).contains(&(found / exact)), "{found} of {exact}");
}
