//! Ridge regression on made labels. Only the labels change between fits, so each fold is factored once.

use super::plan::Plan;
use crate::Result;
use crate::linear::{Affine, Cholesky, Moments, column_means, cross_product};
use crate::matrix::Matrix;

/// The factored normal equations of one fold.
pub struct Student {
    weights: Vec<f32>,
    total: f64,
    mean: Vec<f64>,
    factor: Cholesky,
}

impl Student {
    /// The most features for which the equations are small beside the rows.
    pub const WIDEST: usize = 2048;

    /// One for each fold, which leaves out the fold's rows and their groups, and last one for all rows.
    /// `taught` says which rows get a label. The penalty is `penalty`, or else `multiple` times the rows' spread.
    pub fn for_folds(
        features: &Matrix,
        taught: &[bool],
        penalty: Option<f64>,
        multiple: f64,
        plan: &Plan<'_>,
    ) -> Result<Vec<Self>> {
        let weights: Vec<f32> =
            (0..taught.len()).map(|row| plan.sample.weight(row) * f32::from(taught[row])).collect();
        let moments =
            |x: &Matrix, weights: &[f32]| Moments::of(x, &Matrix::zeros(x.rows(), 0), Some(weights));
        let all = moments(features, &weights);
        let trace = |matrix: &Matrix<f64>| (0..matrix.rows()).map(|i| matrix[(i, i)]).sum::<f64>();
        let mean_weight = all.weight / taught.len() as f64;
        let usual = multiple * mean_weight * trace(&all.scatters().0) / all.weight;
        // The floor covers the single-precision rounding of the sums.
        let penalty = penalty.unwrap_or(usual).max(1e-7 * trace(&all.xx) + 1e-12);
        let student = |fold: &[usize]| {
            let (rows, mut weights, mut kept) = (plan.withheld(fold), weights.clone(), all.clone());
            let removed: Vec<f32> = rows.iter().map(|&row| std::mem::take(&mut weights[row])).collect();
            kept.add_scaled(-1.0, &moments(&features.take_rows(&rows), &removed));
            let factor = Cholesky::new(&kept.scatters().0, penalty)?;
            Ok(Self { weights, total: kept.weight, mean: kept.means().0, factor })
        };
        plan.folds.iter().map(Vec::as_slice).chain([&[][..]]).map(student).collect()
    }

    /// The ridge solution for these labels.
    pub fn learn(&self, features: &Matrix, labels: &Matrix) -> Affine {
        let mean_label = column_means(labels, Some(&self.weights));
        let mut right = cross_product(features, labels, Some(&self.weights));
        for (row, mean) in right.iter_rows_mut().zip(&self.mean) {
            row.iter_mut().zip(&mean_label).for_each(|(sum, label)| *sum -= self.total * mean * label);
        }
        Affine::centred(&self.factor.solve(&right), &self.mean, &mean_label)
    }
}
