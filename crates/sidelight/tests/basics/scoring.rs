use sidelight::Scoring;
use sidelight::unstable::data::Target;
use sidelight::unstable::{Matrix, Random};

/// Logits whose probabilities of class 1 are these.
fn logits(probabilities: &[f32]) -> Matrix {
    Matrix::from_fn(probabilities.len(), 2, |row, class| {
        [1.0 - probabilities[row], probabilities[row]][class].ln()
    })
}

#[test]
fn class_scores_equal_their_definitions() {
    let (scores, target) =
        (logits(&[0.1, 0.4, 0.7, 0.6]), Target::Classes { codes: vec![0, 0, 0, 1], count: 2 });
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
    let (scores, target) = (Matrix::new(3, 1, vec![1.0, 1.0, 1.0]), Target::Numbers(vec![0.0, 1.0, 3.0]));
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
    let scores = crate::normal(30, 3, &mut random);
    let target = Target::Classes { codes: (0..30).map(|row| row % 3).collect(), count: 3 };
    let weights: Vec<f32> = (0..30).map(|_| 1.0 + random.below(3) as f32).collect();
    let repeated: Vec<usize> = (0..30).flat_map(|row| vec![row; weights[row] as usize]).collect();
    for scoring in [Scoring::Accuracy, Scoring::BalancedAccuracy, Scoring::RocAuc, Scoring::NegBrierScore] {
        let wanted = scoring.score(&scores.take_rows(&repeated), &target.take_rows(&repeated), None);
        assert!((scoring.score(&scores, &target, Some(&weights)) - wanted).abs() < 1e-9, "{scoring}");
    }
}
