use sidelight::internals::likelihood::{Family, Link, Scoring, Target, Tweedie, compact, deviance};
use sidelight_engines::matrix::Matrix;
use sidelight_engines::random::Random;

use crate::support::normal;

const ROWS: usize = 12;

/// Labels of every likelihood. A new one is added here.
fn every_likelihood() -> [Target; 3] {
    [
        Target::new(Family::NORMAL, normal(ROWS, 1, &mut Random::new(1)).into_values()),
        Target::of_codes(2, (0..ROWS as u32).map(|row| u32::from(row % 3 == 0))),
        Target::of_codes(4, (0..ROWS as u32).map(|row| row % 4)),
    ]
}

#[test]
fn gradients_equal_finite_differences() {
    let weights: Vec<f32> = (0..ROWS).map(|row| [0.5, 1.5][row % 2]).collect();
    for target in every_likelihood() {
        let likelihood = target.likelihood();
        let scores = normal(ROWS, likelihood.outputs(), &mut Random::new(2));
        let mut gradient = scores.clone();
        likelihood.loss_and_gradient(&mut gradient, &target, &weights);
        for (cell, slope) in gradient.values().iter().enumerate() {
            let loss_at = |step: f32| {
                let mut moved = scores.clone();
                moved.values_mut()[cell] += step;
                likelihood.loss_and_gradient(&mut moved, &target, &weights)
            };
            assert!(((loss_at(0.01) - loss_at(-0.01)) / 0.02 - slope).abs() < 2e-3, "{likelihood:?}");
        }
    }
}

#[test]
fn the_scores_of_the_labels_themselves_are_perfect() {
    for target in every_likelihood() {
        let likelihood = target.likelihood();
        let mut scores = target.dense(&target.labelled());
        scores
            .values_mut()
            .iter_mut()
            .for_each(|mean| *mean = likelihood.link().score((*mean).into()) as f32);
        for scoring in likelihood.scorings().allowed {
            assert!((scoring.score(&scores, &target, None) - scoring.perfect()).abs() < 1e-6, "{scoring}");
        }
        for (row, mean) in likelihood.link().means(scores).iter_rows().enumerate() {
            assert!(likelihood.conformal_score(mean, target.label(row)).abs() < 1e-6);
        }
    }
}

#[test]
fn a_hidden_label_counts_for_nothing() {
    let weights = [1.0; ROWS];
    for target in every_likelihood() {
        let hidden = target.hiding(&[0, 1, 2]);
        let rest: Vec<usize> = (3..ROWS).collect();
        assert_eq!(hidden.labelled(), rest);
        assert_eq!(hidden.mean(&weights), target.take_rows(&rest).mean(&weights));
    }
}

#[test]
fn the_compact_coding_keeps_the_labels_and_two_classes_get_the_logistic_residual() {
    for target in every_likelihood() {
        let labels: Vec<f32> = (0..ROWS).map(|row| target.label(row)).collect();
        let targets = compact::targets(target.likelihood(), &labels);
        assert_eq!(compact::labels(target.likelihood(), &targets), target);
    }
    let signs = compact::targets(Family::categorical(2), &[0.0, 1.0]);
    assert_eq!(signs.values(), [-1.0, 1.0]);
    let residuals = compact::residuals(&signs, &Matrix::new(2, 1, vec![3f32.ln(); 2]), Link::Logit);
    assert!((residuals[(0, 0)] + 0.75).abs() < 1e-6 && (residuals[(1, 0)] - 0.25).abs() < 1e-6);
}

/// Logits whose probabilities of class 1 are these.
fn logits(probabilities: &[f32]) -> Matrix {
    Matrix::from_fn(probabilities.len(), 2, |row, class| {
        [1.0 - probabilities[row], probabilities[row]][class].ln()
    })
}

#[test]
fn class_scores_equal_their_definitions() {
    let (scores, target) = (logits(&[0.1, 0.4, 0.7, 0.6]), Target::of_codes(2, [0, 0, 0, 1]));
    let log_loss = [0.9f64, 0.6, 0.3, 0.6].iter().map(|p| p.ln()).sum::<f64>() / 4.0;
    for (scoring, wanted) in [
        (Scoring::Accuracy, 0.75),
        (Scoring::BalancedAccuracy, (2.0 / 3.0 + 1.0) / 2.0),
        (Scoring::RocAuc, 2.0 / 3.0),
        (Scoring::NegLogLoss, log_loss),
        (Scoring::NegBrierScore, -(0.01 + 0.16 + 0.49 + 0.16) / 4.0),
    ] {
        assert!((scoring.score(&scores, &target, None) - wanted).abs() < 1e-6, "{scoring}");
    }
}

#[test]
fn number_scores_equal_their_definitions() {
    let (scores, target) =
        (Matrix::new(3, 1, vec![1.0, 1.0, 1.0]), Target::new(Family::NORMAL, vec![0.0, 1.0, 3.0]));
    for (scoring, wanted) in [
        (Scoring::NegMeanAbsoluteError, -1.0),
        (Scoring::NegMeanSquaredError, -5.0 / 3.0),
        (Scoring::R2, 1.0 - 5.0 / (14.0 / 3.0)),
    ] {
        assert!((scoring.score(&scores, &target, None) - wanted).abs() < 1e-6, "{scoring}");
    }
    assert!(Scoring::Accuracy.resolve(&target).unwrap_err().to_string().contains("not for regression"));
}

#[test]
fn a_whole_weight_counts_as_that_many_rows() {
    let mut random = Random::new(0);
    let scores = normal(30, 3, &mut random);
    let target = Target::of_codes(3, (0..30).map(|row| row % 3));
    let weights: Vec<f32> = (0..30).map(|_| 1.0 + random.below(3) as f32).collect();
    let repeated: Vec<usize> = (0..30).flat_map(|row| vec![row; weights[row] as usize]).collect();
    for scoring in [Scoring::Accuracy, Scoring::BalancedAccuracy, Scoring::RocAuc, Scoring::NegBrierScore] {
        let wanted = scoring.score(&scores.take_rows(&repeated), &target.take_rows(&repeated), None);
        assert!((scoring.score(&scores, &target, Some(&weights)) - wanted).abs() < 1e-9, "{scoring}");
    }
}

#[test]
fn a_deviance_is_twice_the_integral_of_the_residual_over_the_variance() {
    const STEPS: usize = 10_000;
    for power in [0.0, 1.0, 1.5, 2.0] {
        for (amount, mean) in [(0.4, 2.0), (5.0, 0.7)] {
            let step = (amount - mean) / STEPS as f64;
            let at = |place: usize| mean + (place as f64 + 0.5) * step;
            let integral: f64 =
                (0..STEPS).map(|place| (amount - at(place)) / at(place).powf(power) * step).sum();
            assert!((deviance(amount, mean, power) - 2.0 * integral).abs() < 1e-5, "{power}");
        }
    }
}

/// The gradient leaves out how the map's prior moves, so it only has to point the same way.
#[test]
fn the_gradient_under_a_log_link_follows_finite_differences() {
    let rows = 60;
    let weights = vec![1.0; rows];
    let draws = normal(rows, 2, &mut Random::new(3));
    let amounts: Vec<f64> =
        draws.iter_rows().map(|row| f64::from(row[0] + 0.5 * row[1] - 0.6).exp()).collect();
    let scores = Matrix::from_fn(rows, 1, |row, _| 0.9 * draws[(row, 0)]);
    for power in [1.0, 1.5, 2.0] {
        let tweedie = Tweedie::of(&amounts, &weights, power);
        let labels = amounts.iter().map(|&amount| tweedie.working_label(amount)).collect();
        let target = Target::new(Family::Tweedie(tweedie), labels);
        let loss_at = |row: usize, step: f32| {
            let mut moved = scores.clone();
            moved.values_mut()[row] += step;
            target.likelihood().loss_and_gradient(&mut moved, &target, &weights)
        };
        let mut gradient = scores.clone();
        target.likelihood().loss_and_gradient(&mut gradient, &target, &weights);
        let miss = |row: usize| (loss_at(row, 0.02) - loss_at(row, -0.02)) / 0.04 - gradient[(row, 0)];
        let squares: f32 = gradient.values().iter().map(|slope| slope * slope).sum();
        assert!((0..rows).map(|row| miss(row).powi(2)).sum::<f32>() < 0.02 * squares, "{power}");
    }
}
