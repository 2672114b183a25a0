//! What a row's other features imply for some of them, under the normal model of a [`Novelty`].
//!
//! There a centred row is `x = L z + e`, with standard normal factors `z` and noise `e` of variance `s`. Given the features `O`,
//! the factors are expected to be `(L_Oᵀ L_O + s I)⁻¹ L_Oᵀ x_O`, and the hidden features `L_H` times that. The sums over `O` are
//! those over all features less those over `H`, so hiding one column costs little. They nearly cancel, and are in double precision.

use super::Novelty;
use crate::Result;
use crate::linear::{Cholesky, product};
use crate::matrix::Matrix;

/// Some rows, ready to have any of their features hidden.
pub struct Conditional<'a> {
    mean: &'a [f32],
    /// `L`: `features × components`.
    loadings: Matrix<f64>,
    /// `Lᵀ L`.
    gram: Matrix<f64>,
    noise: f64,
    /// `features × rows`, centred.
    values: Matrix<f64>,
    /// `Lᵀ x`: `components × rows`.
    sums: Matrix<f64>,
}

impl<'a> Conditional<'a> {
    pub fn new(novelty: &'a Novelty, features: &Matrix) -> Self {
        let axes = &novelty.components.weights;
        let noise = f64::from(novelty.variances[axes.columns()]);
        let lengths: Vec<f64> =
            novelty.variances.iter().map(|&variance| (f64::from(variance) - noise).max(0.0).sqrt()).collect();
        let loadings = Matrix::from_fn(axes.rows(), axes.columns(), |feature, component| {
            f64::from(axes[(feature, component)]) * lengths[component]
        });
        let values = Matrix::from_fn(features.columns(), features.rows(), |feature, row| {
            f64::from(features[(row, feature)] - novelty.mean[feature])
        });
        Self {
            mean: &novelty.mean,
            gram: product(loadings.t(), loadings.view()),
            sums: product(loadings.t(), values.view()),
            loadings,
            noise,
            values,
        }
    }

    /// `hidden × rows`: the centred values that the other features imply.
    fn expected(&self, hidden: &[usize]) -> Result<Matrix<f64>> {
        let loadings = self.loadings.take_rows(hidden);
        let mut gram = self.gram.clone();
        gram.add_scaled(-1.0, &product(loadings.t(), loadings.view()));
        let weights = Cholesky::new(&gram, self.noise)?.solve(&loadings.transposed());
        let mut expected = product(weights.t(), self.sums.view());
        let values = self.values.take_rows(hidden);
        // The hidden features' own part of the sums is taken out, in the order that keeps the product in the middle small.
        let own = match hidden.len() <= loadings.columns() {
            true => product(product(weights.t(), loadings.t()).view(), values.view()),
            false => product(weights.t(), product(loadings.t(), values.view()).view()),
        };
        expected.add_scaled(-1.0, &own);
        Ok(expected)
    }

    /// For each row, the squared distance of its `hidden` features from what the others imply.
    pub fn residuals(&self, hidden: &[usize]) -> Result<Vec<f64>> {
        let mut squares = vec![0.0; self.values.columns()];
        for (&feature, expected) in hidden.iter().zip(self.expected(hidden)?.iter_rows()) {
            for ((sum, value), expected) in squares.iter_mut().zip(self.values.row(feature)).zip(expected) {
                *sum += (value - expected).powi(2);
            }
        }
        Ok(squares)
    }

    /// The sum over all rows of the squared distance of these `features` from their mean.
    pub fn squares(&self, features: &[usize]) -> f64 {
        features.iter().flat_map(|&feature| self.values.row(feature)).map(|value| value * value).sum()
    }

    /// Replaces the `hidden` features of the `rows` by what the others imply.
    pub fn fill(&self, hidden: &[usize], rows: &mut Matrix) -> Result<()> {
        if hidden.is_empty() {
            return Ok(());
        }
        for (&feature, expected) in hidden.iter().zip(self.expected(hidden)?.iter_rows()) {
            for (row, &value) in rows.iter_rows_mut().zip(expected) {
                row[feature] = self.mean[feature] + value as f32;
            }
        }
        Ok(())
    }
}
