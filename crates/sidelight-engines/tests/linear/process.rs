//! The Gaussian process against the marginal likelihood itself, and against leaving rows out.

use sidelight_engines::Run;
use sidelight_engines::layout::Layout;
use sidelight_engines::linear::{
    Cholesky, Eigen, Process, ProcessInputs, VariancePrior, dot, kernel_variances, product, rbf,
};
use sidelight_engines::matrix::Matrix;
use sidelight_engines::random::Random;

use super::normal;

#[test]
fn the_variances_are_a_maximum_of_the_marginal_likelihood() {
    let mut random = Random::new(0);
    let x = normal(120, 4, &mut random);
    let weights: Vec<f32> = (0..120).map(|row| [0.5, 1.5][row % 2]).collect();
    let noisy = |row: usize, _| {
        f64::from(0.6 * x[(row, 1)] + (2.0 * x[(row, 0)]).sin())
            + 0.3 * random.normal() / f64::from(weights[row]).sqrt()
    };
    let (y, first) = (Matrix::from_fn(120, 1, noisy), x.take_columns(&[0]));
    let flat = VariancePrior { variance: 0.3, strength: 1e-9 };
    let kernels =
        [product(x.view(), x.t()), rbf(&first, &first, 1.0)].map(|kernel| (kernel.cast::<f64>(), flat));
    let (variances, noise) = kernel_variances(&kernels, 0.5, &y, &weights, 1.0).unwrap();
    let log_likelihood = |[linear, smooth, noise]: [f64; 3]| {
        let own = |i: usize, j: usize| f64::from(i == j) * noise / f64::from(weights[i]);
        let covariance = Matrix::from_fn(120, 120, |i, j| {
            1.0 + linear * kernels[0].0[(i, j)] + smooth * kernels[1].0[(i, j)] + own(i, j)
        });
        let volume: f64 = Eigen::new(&covariance).unwrap().values.iter().map(|value| value.ln()).sum();
        -0.5 * (volume + dot(y.values(), Cholesky::new(&covariance, 0.0).unwrap().solve(&y).values()))
    };
    let found = [variances[0], variances[1], noise];
    for (at, factor) in (0..3).flat_map(|at| [(at, 0.9), (at, 1.1)]) {
        let mut other = found;
        other[at] *= factor;
        assert!(log_likelihood(other) < log_likelihood(found), "{found:?} against {other:?}");
    }
}

#[test]
fn leave_one_out_errors_are_those_of_fresh_rows_by_either_system() {
    for (rows, max_centres) in [(200, 256), (600, 128)] {
        let mut random = Random::new(1);
        let mut draw = |rows: usize| {
            let x = normal(rows, 6, &mut random);
            (
                Matrix::from_fn(rows, 1, |row, _| {
                    x[(row, 0)] + 1.4 * (2.0 * x[(row, 0)]).cos() + x[(row, 1)] + 0.5 * random.normal() as f32
                }),
                x,
            )
        };
        let ((y, x), (fresh_y, fresh_x), layout) = (draw(rows), draw(4000), Layout::numbers(6));
        let inputs = ProcessInputs {
            x: &x,
            layout: &layout,
            y: &y,
            outputs: 1,
            weights: &vec![1.0; rows],
            reference: &fresh_x,
            group_rows: 5,
            max_centres,
            weighing_rows: 300,
        };
        let process = Process::fit(inputs, true, &mut Random::new(0), &Run::new()).unwrap();
        let predict = |x: &Matrix| {
            let mut sum = process.linear.apply(x);
            for part in &process.smooth {
                let scaled = Matrix::from_fn(x.rows(), 6, |row, at| x[(row, at)] * part.scales[at]);
                sum.add_scaled(1.0, &product(part.kernel.transform(&scaled).view(), part.weights.view()));
            }
            sum
        };
        let error = |found: &Matrix, y: &Matrix| {
            found.values().iter().zip(y.values()).map(|(a, b)| (a - b).powi(2)).sum::<f32>() / y.rows() as f32
        };
        let (seen, fresh) = (error(&predict(&x), &y), error(&predict(&fresh_x), &fresh_y));
        let left_out = error(process.leave_one_out.as_ref().unwrap(), &y);
        // A linear model has 1.25.
        assert!(
            fresh < 0.55 && (left_out / fresh - 1.0).abs() < 0.2 && left_out > 1.05 * seen,
            "{seen} {left_out} {fresh}"
        );
        let scales = &process.smooth[0].scales;
        assert!(scales[2..].iter().all(|&idle| idle < 0.9 * scales[0]), "{scales:?}");
    }
}
