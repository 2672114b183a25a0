//! A linear map with an intercept: every head, and every linear encoder.

use serde::{Deserialize, Serialize};

use super::product;
use crate::Result;
use crate::ensure;
use crate::matrix::Matrix;
use crate::tensor::Tensor;

/// `x ↦ x · weights + bias`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Affine {
    /// `inputs × outputs`.
    pub weights: Matrix,
    /// One for each output.
    pub bias: Tensor<f32>,
}

impl Affine {
    /// From `inputs × outputs` weights and a bias for each output.
    pub fn new(weights: Matrix, bias: Vec<f32>) -> Self {
        assert_eq!(weights.columns(), bias.len(), "each output has one bias");
        Self { weights, bias: Tensor(bias) }
    }

    /// The sum of `parts` runs of `width` numbers. With one, it is the identity.
    pub fn sum_of_parts(parts: usize, width: usize) -> Self {
        Self::new(Matrix::from_fn(parts * width, width, |i, j| f32::from(i % width == j)), vec![0.0; width])
    }

    /// `x ↦ (x − centre) · weights + offset`; an empty `offset` is zero.
    pub fn centred(weights: &Matrix<f64>, centre: &[f64], offset: &[f64]) -> Self {
        let mut bias = offset.to_vec();
        bias.resize(weights.columns(), 0.0);
        for (row, centre) in weights.iter_rows().zip(centre) {
            bias.iter_mut().zip(row).for_each(|(bias, weight)| *bias -= centre * weight);
        }
        Self::new(weights.cast(), bias.into_iter().map(|bias| bias as f32).collect())
    }

    /// The width of a row going in.
    pub fn inputs(&self) -> usize {
        self.weights.rows()
    }

    /// The width of a row coming out.
    pub fn outputs(&self) -> usize {
        self.weights.columns()
    }

    /// Maps each row.
    pub fn apply(&self, rows: &Matrix) -> Matrix {
        let mut out = product(rows.view(), self.weights.view());
        out.add_to_rows(&self.bias);
        out
    }

    /// This map followed by `next`.
    pub fn then(&self, next: &Self) -> Self {
        let bias = next.apply(&Matrix::new(1, self.outputs(), self.bias.to_vec()));
        Self::new(product(self.weights.view(), next.weights.view()), bias.into_values())
    }

    /// Multiplies the outputs by `factor`.
    pub fn scale(&mut self, factor: f32) {
        self.weights.scale(factor);
        self.bias.iter_mut().for_each(|bias| *bias *= factor);
    }

    /// Adds the outputs of `other`, which has the same shape, times `factor`.
    pub fn add_scaled(&mut self, factor: f32, other: &Self) {
        self.weights.add_scaled(factor, &other.weights);
        self.bias.iter_mut().zip(other.bias.iter()).for_each(|(bias, more)| *bias += factor * more);
    }

    /// The linear map `first` followed by this one.
    pub fn after(&self, first: &Matrix) -> Self {
        Self::new(product(first.view(), self.weights.view()), self.bias.to_vec())
    }

    /// Whether no number is NaN or infinite.
    pub fn is_finite(&self) -> bool {
        self.weights.is_finite() && self.bias.iter().all(|bias| bias.is_finite())
    }

    /// Checks a map read from a file, which must take rows of width `inputs`.
    pub fn check(&self, inputs: usize) -> Result<()> {
        let fits = self.inputs() == inputs && self.outputs() > 0 && self.bias.len() == self.outputs();
        ensure!(fits, ModelFile, "the model file is damaged: a linear map has the wrong shape");
        Ok(())
    }
}
