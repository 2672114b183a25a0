//! The weight, the mean and the scatter of some rows, which are kept only where they hide each row.

use super::exposure::hide_exposed_rows;
use crate::data::limits::GROUP_ROWS;
use crate::linear::{Moments, column_means, cross_product};
use crate::matrix::Matrix;

/// Weighted sums over rows. More rows can be added, and the result is that of all rows at once.
#[derive(Debug, Clone, PartialEq)]
pub struct Sums {
    /// The rows that they stand for.
    pub rows: usize,
    /// `Σ w`.
    pub weight: f64,
    /// `m = Σ w x / Σ w`.
    pub mean: Vec<f64>,
    /// `Σ w (x − m)ᵀ(x − m)`.
    pub scatter: Matrix<f64>,
}

impl Sums {
    /// The sums of no rows.
    pub fn empty(width: usize) -> Self {
        Self { rows: 0, weight: 0.0, mean: vec![0.0; width], scatter: Matrix::zeros(width, width) }
    }

    /// The `earlier` sums with these `values`, which have these `weights` and stand for `rows` rows.
    ///
    /// It is `None` where the sums would give rows away. The scatter of fewer rows than columns shows the subspace that
    /// they lie in, and a row with most of the weight is nearly the mean.
    pub fn extended(earlier: Option<Self>, values: &Matrix, weights: &[f32], rows: usize) -> Option<Self> {
        if values.rows() == 0 {
            return earlier;
        }
        if earlier.is_none() && values.rows() < values.columns() + GROUP_ROWS {
            return None;
        }
        let mut sums = earlier.unwrap_or_else(|| Self::empty(values.columns()));
        sums.add(values, weights);
        sums.rows += rows;
        let heaviest = weights.iter().copied().fold(0.0, f32::max);
        (2.0 * f64::from(heaviest) < sums.weight).then_some(sums)
    }

    fn add(&mut self, values: &Matrix, weights: &[f32]) {
        let added: f64 = weights.iter().map(|&weight| f64::from(weight)).sum();
        let share = added / (self.weight + added);
        let their_mean = column_means(values, Some(weights));
        let step: Vec<f64> =
            their_mean.iter().zip(&self.mean).map(|(new, old)| share * (new - old)).collect();
        for (mean, step) in self.mean.iter_mut().zip(&step) {
            *mean += step;
        }

        let centre: Vec<f32> = self.mean.iter().map(|&mean| mean as f32).collect();
        let mut deviations = values.clone();
        for (row, weight) in deviations.iter_rows_mut().zip(weights) {
            let root = weight.sqrt();
            row.iter_mut().zip(&centre).for_each(|(value, centre)| *value = root * (*value - centre));
        }
        // The earlier rows now lie one step further from the mean, all alike.
        let root = self.weight.sqrt();
        deviations.push_row(&step.iter().map(|step| (root * step) as f32).collect::<Vec<_>>());
        let squares: Vec<f64> = (0..centre.len()).map(|column| self.scatter[(column, column)]).collect();
        hide_exposed_rows(&mut deviations, &squares);
        self.scatter.add_scaled(1.0, &cross_product(&deviations, &deviations, None));
        self.weight += added;
    }

    /// With every row's weight multiplied by `factor`.
    pub fn scaled(mut self, factor: f64) -> Self {
        self.weight *= factor;
        self.scatter.scale(factor);
        self
    }

    /// `Σ w xᵀx`.
    pub fn products(&self) -> Matrix<f64> {
        let width = self.mean.len();
        Matrix::from_fn(width, width, |i, j| self.scatter[(i, j)] + self.weight * self.mean[i] * self.mean[j])
    }

    /// As least squares takes them, where the first `inputs` columns are features and the others targets.
    pub fn to_moments(&self, inputs: usize) -> Moments {
        let products = self.products();
        let of_inputs = products.view().row_range(0..inputs);
        let totals = |means: &[f64]| Matrix::from_fn(1, means.len(), |_, column| self.weight * means[column]);
        Moments {
            weight: self.weight,
            x: totals(&self.mean[..inputs]),
            y: totals(&self.mean[inputs..]),
            xx: of_inputs.column_range(0..inputs).to_matrix(),
            xy: of_inputs.column_range(inputs..self.mean.len()).to_matrix(),
        }
    }

    /// As one run of numbers: the rows, the weight, the mean, and the lower triangle of the scatter. It is empty for `None`.
    pub fn to_run(sums: Option<&Self>) -> Vec<f32> {
        let Some(sums) = sums else { return Vec::new() };
        let mut run = vec![sums.rows as f64, sums.weight];
        run.extend(&sums.mean);
        for (position, row) in sums.scatter.iter_rows().enumerate() {
            run.extend(&row[..=position]);
        }
        run.into_iter().map(|value| value as f32).collect()
    }

    /// The reverse of [`to_run`](Self::to_run).
    pub fn from_run(run: &[f32]) -> Option<Self> {
        let [rows, weight, rest @ ..] = run else { return None };
        // The solution of `width + width (width + 1) / 2 = rest.len()`.
        let width = ((8 * rest.len() + 9).isqrt() - 3) / 2;
        let (mean, triangle) = rest.split_at(width);
        let entry = |i: usize, j: usize| f64::from(triangle[i.max(j) * (i.max(j) + 1) / 2 + i.min(j)]);
        Some(Self {
            rows: *rows as usize,
            weight: f64::from(*weight),
            mean: mean.iter().map(|&mean| f64::from(mean)).collect(),
            scatter: Matrix::from_fn(width, width, entry),
        })
    }

    /// Whether a run that was read from a file is empty, or holds the sums of rows of this `width`.
    pub fn is_run(run: &[f32], width: usize) -> bool {
        match run {
            [] => true,
            [rows, weight, rest @ ..] => {
                (1.0..1e15).contains(rows) && *weight > 0.0 && rest.len() == width * (width + 3) / 2
            }
            _ => false,
        }
    }
}
