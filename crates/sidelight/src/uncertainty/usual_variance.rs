//! The squared errors that the held-out rows lead one to expect of new ones.

use super::ErrorModel;
use crate::linear::dot;
use crate::matrix::Matrix;

impl ErrorModel {
    /// For `rows` of a task that has labels, which got these `predicted` numbers.
    pub fn usual_variances(&self, rows: &Matrix, predicted: &[f32]) -> Vec<f64> {
        let scores = &self.with_own_labels.as_ref().unwrap_or(&self.plain).scores;
        let mean_square = f64::from(dot(scores, scores)) / scores.len() as f64;
        let variance = |(row, &predicted): (&[f32], &f32)| {
            mean_square * f64::from(self.scales(row, predicted, false)[1]).powi(2)
        };
        rows.iter_rows().zip(predicted).map(variance).collect()
    }
}
