//! Losses against their definitions and finite differences.

use crate::MISSING;
use crate::matrix::Matrix;
use crate::net::{Loss, Targets};

use super::{distance, normal};

const ALL: [Loss; 3] = [Loss::Softmax, Loss::Hinge, Loss::Squared];

fn evaluate(loss: Loss, outputs: &Matrix, targets: Targets<'_>) -> (f32, Matrix) {
    let (rows, mut gradient) = ((0..outputs.rows()).collect::<Vec<_>>(), Matrix::default());
    (loss.evaluate(outputs, targets, &rows, None, 1.0, &mut gradient), gradient)
}

#[test]
fn values_follow_the_definitions() {
    let outputs = Matrix::new(2, 3, vec![1.0, 2.0, 0.5, 9.0, 9.0, 9.0]);
    let softmax = (1f32.exp() + 2f32.exp() + 0.5f32.exp()).ln() - 1.0;
    for (loss, expected) in ALL.into_iter().zip([softmax, 2.0, 2.125]) {
        let (value, gradient) = evaluate(loss, &outputs, Targets::Classes(&[0, MISSING]));
        assert!((value - expected).abs() < 1e-6, "{loss:?} is {value}");
        assert_eq!(gradient.row(1), [0.0; 3]);
        let one_hot = [1.0, 0.0, 0.0, f32::NAN, f32::NAN, f32::NAN];
        let (same, same_gradient) = evaluate(loss, &outputs, Targets::Values(&one_hot));
        assert!((same - value).abs() < 1e-6 && distance(same_gradient.values(), gradient.values()) < 1e-6);
    }
}

#[test]
fn gradients_match_finite_differences() {
    let (outputs, rows, weights) = (normal(5, 4, 1), [3, 0, 2, 3, 1], [0.5, 2.0, 0.0, 1.5]);
    let mut soft: Vec<f32> = normal(4, 4, 2).values().iter().map(|value| value.abs() / 3.0).collect();
    soft[5] = f32::NAN;
    for loss in ALL {
        for targets in [Targets::Classes(&[1, MISSING, 0, 3]), Targets::Values(&soft)] {
            let value = |outputs: &Matrix, gradient: &mut Matrix| {
                loss.evaluate(outputs, targets, &rows, Some(&weights), 0.7, gradient)
            };
            let mut gradient = Matrix::default();
            value(&outputs, &mut gradient);
            let moved = |place: usize, step: f32| {
                let mut moved = outputs.clone();
                moved.values_mut()[place] += step;
                value(&moved, &mut Matrix::default())
            };
            let differences: Vec<f32> =
                (0..20).map(|at| (moved(at, 2e-3) - moved(at, -2e-3)) / 4e-3).collect();
            assert!(distance(gradient.values(), &differences) < 2e-3, "{loss:?} on {targets:?}");
        }
    }
}

#[test]
fn softmax_is_accurate_and_never_subnormal_at_any_gap() {
    let outputs = Matrix::from_fn(400, 2, |row, column| 1000.0 + (row * column) as f32 * 0.3);
    let (_, gradient) = evaluate(Loss::Softmax, &outputs, Targets::Classes(&[1; 400]));
    for (output, slope) in outputs.iter_rows().zip(gradient.iter_rows()) {
        let expected = 1.0 / (1.0 + f64::from(output[1] - output[0]).exp());
        assert!((400.0 * f64::from(slope[0]) - expected).abs() < 1e-5 * expected + 1e-10);
        assert!(!slope[0].is_subnormal() && !slope[1].is_subnormal());
    }
}

#[test]
fn outputs_that_are_not_numbers_show_in_the_loss() {
    let outputs = Matrix::new(1, 3, vec![0.0, f32::NAN, 1.0]);
    for loss in ALL {
        assert!(evaluate(loss, &outputs, Targets::Classes(&[0])).0.is_nan(), "{loss:?}");
    }
}
