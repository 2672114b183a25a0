//! Held-out scores, judged: their calibration, their score, and how surely one model leads another.

use super::ground::Ground;
use crate::Run;
use crate::data::Target;
use crate::linear::{fit_sharpness, logistic};
use crate::matrix::Matrix;
use crate::tasks::{Calibration, Labelled};

/// A model's scores of the rows that were held out.
#[derive(Clone)]
pub struct Judged {
    pub scores: Matrix,
    pub calibration: Calibration,
    /// One for each row. Their mean is the model's score.
    pub terms: Vec<f64>,
}

impl Judged {
    /// Calibrates the scores, and scores them. Two classes get a bias too if they `may_shift`.
    pub fn new(scores: Matrix, ground: &Ground, may_shift: bool, run: &Run) -> Self {
        let (mut calibration, mut logits) = (Calibration { sharpness: 1.0, bias: 0.0 }, scores.clone());
        if let Target::Classes { codes, .. } = &ground.target {
            let shifted =
                (may_shift && scores.columns() == 1).then(|| platt(&scores, codes, &ground.weights, run));
            calibration = shifted.flatten().unwrap_or_else(|| Calibration {
                sharpness: fit_sharpness(&Labelled::logits(&scores), codes, Some(&ground.weights)),
                bias: 0.0,
            });
            calibration.apply(logits.values_mut());
            logits = Labelled::logits(&logits);
        }
        let terms = ground.scoring.terms(&logits, &ground.target, Some(&ground.weights));
        let terms = terms.into_iter().map(|term| if term.is_finite() { term } else { -1e30 }).collect();
        Self { scores, calibration, terms }
    }

    pub fn score(&self) -> f64 {
        self.terms.iter().sum::<f64>() / self.terms.len() as f64
    }

    pub fn standard_error(&self, ground: &Ground) -> f64 {
        standard_error(&self.terms, ground)
    }

    /// By how many standard errors this leads `other`, paired by row.
    pub fn lead(&self, other: &Self, ground: &Ground) -> f64 {
        let gains: Vec<f64> = self.terms.iter().zip(&other.terms).map(|(a, b)| a - b).collect();
        (self.score() - other.score()) / standard_error(&gains, ground).max(1e-9)
    }
}

/// Rows of one task err together, so tasks are the units; but few tasks may agree by chance, so the
/// error between rows is the floor.
fn standard_error(terms: &[f64], ground: &Ground) -> f64 {
    let (rows, tasks) = (terms.len() as f64, ground.tested.len() as f64);
    let mean = terms.iter().sum::<f64>() / rows;
    let of_task = |rows: &[f64]| rows.iter().map(|term| term - mean).sum::<f64>().powi(2);
    let between_tasks: f64 = ground.tested.iter().map(|tested| of_task(&terms[tested.rows.clone()])).sum();
    let between_rows: f64 = terms.iter().map(|term| (term - mean).powi(2)).sum();
    (between_tasks * tasks / (tasks - 1.0).max(1.0)).max(between_rows).sqrt() / rows
}

/// Platt scaling, with his doubt of each label; `None` if the scores point the wrong way.
fn platt(scores: &Matrix, classes: &[u32], weights: &[f32], run: &Run) -> Option<Calibration> {
    let positives = classes.iter().filter(|&&class| class == 1).count();
    let doubts = [classes.len() - positives, positives].map(|count| 1.0 / (count + 2) as f32);
    let soft = Matrix::from_fn(classes.len(), 2, |row, class| {
        let own = classes[row] as usize;
        if own == class { 1.0 - doubts[own] } else { doubts[own] }
    });
    let model = logistic(scores, &soft, Some(weights), 1e-4, run).ok()?;
    let (sharpness, bias) = (model.weights[(0, 1)] - model.weights[(0, 0)], model.bias[1] - model.bias[0]);
    (sharpness > 0.2 && (sharpness + bias).is_finite()).then_some(Calibration { sharpness, bias })
}
