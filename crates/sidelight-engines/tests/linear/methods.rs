use proptest::prelude::*;
use sidelight_engines::Run;
use sidelight_engines::linear::{
    Cholesky, Kernel, RidgePath, TemperaturePrior, dual_ridges, fit_inverse_temperature, kmeans, logistic,
    nearest, neighbours, principal_components, product, rbf, ridge, softmax_rows, squared_distance,
};
use sidelight_engines::matrix::Matrix;
use sidelight_engines::random::Random;

use crate::{assert_close, normal, seeded};

/// `[x, 1]ᵀ · diag(w) · residuals + penalty · [W; 0]`, which is 0 at the minimum of either regression.
fn gradient(x: &Matrix, residuals: &Matrix, weights: &[f32], penalty: f64, slopes: &Matrix) -> Matrix {
    Matrix::from_fn(x.columns() + 1, residuals.columns(), |input, output| {
        let value = |row: usize| x.row(row).get(input).unwrap_or(&1.0);
        let data: f32 = (0..x.rows()).map(|row| weights[row] * value(row) * residuals[(row, output)]).sum();
        data + if input < x.columns() { penalty as f32 * slopes[(input, output)] } else { 0.0 }
    })
}

fn example(rows: usize, columns: usize, seed: u64) -> (Matrix, Matrix, Vec<f32>) {
    let mut random = Random::new(seed);
    let (x, y) = (normal(rows, columns, &mut random), normal(rows, 3, &mut random));
    (x, y, (0..rows).map(|_| 0.2 + random.uniform() as f32).collect())
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn ridge_meets_its_normal_equations(rows in 2..40usize, columns in 1..40usize, penalty in 0.1..10.0, seed: u64) {
        let (x, y, weights) = example(rows, columns, seed);
        let by_path = RidgePath::new(&x, &y, Some(&weights)).unwrap().solve(penalty);
        let by_duals = dual_ridges(&x, &product(x.view(), x.t()), &y, &weights, &[penalty]).unwrap().remove(0);
        for fitted in [ridge(&x, &y, Some(&weights), penalty).unwrap(), by_path, by_duals] {
            let mut residuals = fitted.apply(&x);
            residuals.add_scaled(-1.0, &y);
            let slopes = gradient(&x, &residuals, &weights, penalty, &fitted.weights);
            assert_close(slopes.values(), &vec![0.0; slopes.values().len()], 2e-3);
        }
    }

    #[test]
    fn logistic_regression_stops_where_its_gradient_is_zero(rows in 4..40usize, columns in 1..40usize, seed: u64) {
        let (x, y, weights) = example(rows, columns, seed);
        let targets = softmax_rows(y);
        let fitted = logistic(&x, &targets, Some(&weights), 0.5, &Run::new()).unwrap();
        let mut residuals = softmax_rows(fitted.apply(&x));
        residuals.add_scaled(-1.0, &targets);
        let slopes = gradient(&x, &residuals, &weights, 0.5, &fitted.weights);
        assert_close(slopes.values(), &vec![0.0; slopes.values().len()], 3e-2);
    }

    #[test]
    fn leaving_one_out_in_closed_form_equals_refitting(rows in 4..16usize, columns in 1..24usize, seed: u64) {
        let (x, y, weights) = example(rows, columns, seed);
        let quick = RidgePath::new(&x, &y, Some(&weights)).unwrap().leave_one_out(2.0);
        for row in 0..rows {
            let mut kept = weights.clone();
            kept[row] = 0.0;
            assert_close(quick.row(row), ridge(&x, &y, Some(&kept), 2.0).unwrap().apply(&x).row(row), 2e-3);
        }
    }
}

#[test]
fn the_likely_penalty_finds_the_ratio_of_noise_to_weights() {
    let mut random = Random::new(0);
    let (x, slopes) = (normal(600, 200, &mut random), normal(200, 1, &mut random));
    let mut y = product(x.view(), slopes.view());
    y.add_scaled(10.0, &normal(600, 1, &mut random));
    let penalty = RidgePath::new(&x, &y, None).unwrap().likely_penalty();
    assert!((60.0..160.0).contains(&penalty), "{penalty} is far from 100");
}

/// Columns on one scale that agree to five digits, and a target that lies in their differences.
fn near_copies(rows: usize, columns: usize) -> (Matrix, Matrix) {
    let mut random = Random::new(0);
    let causes = normal(rows, 2, &mut random);
    let loadings = normal(1, columns, &mut random);
    let x = Matrix::from_fn(rows, columns, |i, j| causes[(i, 0)] + 1e-5 * causes[(i, 1)] * loadings[(0, j)]);
    let y = Matrix::from_fn(rows, 1, |i, _| causes[(i, 1)] + 0.05 * random.normal() as f32);
    (x, y)
}

#[test]
fn the_tuned_penalty_reaches_the_last_digits_of_the_columns() {
    for (labels, columns) in [(20, 100), (150, 2000), (300, 30)] {
        let (x, y) = near_copies(labels + 200, columns);
        let path = RidgePath::new(&x.head(labels), &y.head(labels), None).unwrap();
        let penalty = path.tuned_penalty();
        assert!(penalty < 1e-9 * path.spread(), "{penalty}");
        let mut errors = path.solve(penalty).apply(&x);
        errors.add_scaled(-1.0, &y);
        let squares: f32 = errors.values()[labels..].iter().map(|error| error * error).sum();
        assert!((squares / 200.0).sqrt() < 0.08, "{labels} labels: {squares}");
    }
}

#[test]
fn a_product_is_the_plain_sum_on_any_number_of_threads() {
    let mut random = Random::new(0);
    let (a, b) = (normal(1500, 90, &mut random), normal(90, 70, &mut random));
    let on = |threads| Run::new().n_jobs(threads).install(|| Ok(product(a.view(), b.view()))).unwrap();
    let plain = Matrix::from_fn(1500, 70, |i, j| (0..90).map(|k| a[(i, k)] * b[(k, j)]).sum());
    assert_close(on(1).values(), plain.values(), 1e-4);
    assert_eq!(on(1), on(3));
}

#[test]
fn a_factor_solves_inverts_and_whitens_in_either_precision() {
    let x = normal(60, 90, &mut Random::new(2)).cast::<f64>();
    let (gram, identity) = (product(x.t(), x.view()), Matrix::from_fn(90, 90, |i, j| f64::from(i == j)));
    // The first ridge is far above the rounding of single precision, and the second far below it.
    for ridge in [1.0, 1e-6] {
        let factor = Cholesky::of_rounded(&gram, ridge, gram.trace()).unwrap();
        let shifted = Matrix::from_fn(90, 90, |i, j| gram[(i, j)] + ridge * identity[(i, j)]);
        let whitening = factor.whitening();
        for inverse in [factor.solve(&identity), factor.inverse(), product(whitening.view(), whitening.t())] {
            let found = product(shifted.view(), inverse.view());
            assert_close(found.cast::<f32>().values(), identity.cast::<f32>().values(), 1e-3);
        }
    }
}

#[test]
fn kernel_features_reproduce_the_gaussian_kernel() {
    let x = normal(40, 5, &mut Random::new(0));
    let exact = Matrix::from_fn(40, 40, |i, j| (-0.3 * squared_distance(x.row(i), x.row(j))).exp());
    assert_close(rbf(&x, &x, 0.3).values(), exact.values(), 1e-5);
    let features = Kernel { centres: x.clone(), gamma: 0.3, slope: 0.0 }.whitened().unwrap().transform(&x);
    assert_close(product(features.view(), features.t()).values(), exact.values(), 2e-3);
}

#[test]
fn principal_components_find_the_long_axes_by_every_solver() {
    for (rows, columns) in [(900, 6), (900, 560), (450, 500)] {
        let mut x = normal(rows, columns, &mut Random::new(1));
        for row in x.iter_rows_mut() {
            (row[4], row[1]) = (20.0 * row[4], 10.0 * row[1]);
        }
        let (axes, variances) = principal_components(&x, 2, &Run::new()).unwrap();
        assert!(axes.weights[(4, 0)].abs() > 0.99 && axes.weights[(1, 1)].abs() > 0.99);
        assert!((variances[0] / 400.0 - 1.0).abs() < 0.15 && (variances[1] / 100.0 - 1.0).abs() < 0.15);
    }
}

#[test]
fn kmeans_recovers_separate_blobs_and_copes_with_few_distinct_rows() {
    let mut x = normal(400, 8, &mut Random::new(0));
    (0..400).for_each(|row| x[(row, row % 8)] += 20.0);
    let found = kmeans(&x, 8, &Run::new()).unwrap().assignments;
    assert!((0..400).all(|a| (0..8).all(|b| (found[a] == found[b]) == (a % 8 == b))));
    let two_values = Matrix::from_fn(30, 1, |row, _| (row % 2) as f32);
    assert_eq!(kmeans(&two_values, 5, &Run::new()).unwrap().centres.rows(), 2);
}

#[test]
fn neighbours_are_exact_for_few_rows_and_nearly_so_for_many() {
    for (rows, min_recall) in [(300, 1.0), (12_000, 0.95)] {
        let (x, run) = (normal(rows, 6, &mut Random::new(0)), Run::new());
        let found = run.install(|| neighbours(&x, 5, &run)).unwrap();
        let hits = |row: usize| {
            let mut others: Vec<_> =
                (0..rows).map(|at| (squared_distance(x.row(row), x.row(at)), at)).collect();
            others.sort_by(|a, b| a.0.total_cmp(&b.0));
            others[1..6]
                .iter()
                .filter(|(_, at)| found.of(row).iter().any(|near| near.0 as usize == *at))
                .count()
        };
        assert!((0..100).map(hits).sum::<usize>() as f64 >= min_recall * 500.0);
        assert_eq!(nearest(&x.take_rows(&[7]), &x, 1).of(0)[0].0, 7);
    }
}

#[test]
fn calibration_recovers_the_temperature() {
    let mut random = Random::new(0);
    let scores = normal(5000, 3, &mut random);
    let mut sharp = scores.clone();
    sharp.scale(2.5);
    let draw = |row: &[f32]| {
        let chance = random.uniform() as f32;
        u32::from(chance > row[0]) + u32::from(chance > row[0] + row[1])
    };
    let classes: Vec<u32> = softmax_rows(sharp).iter_rows().map(draw).collect();
    assert!(
        (fit_inverse_temperature(
            &scores,
            &vec![0.0; scores.columns()],
            &classes,
            None,
            TemperaturePrior::NONE
        ) - 2.5)
            .abs()
            < 0.15
    );
}
