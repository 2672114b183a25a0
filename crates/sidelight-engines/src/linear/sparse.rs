//! Ridge regression, logistic regression and principal components of rows that are partly sparse.
//!
//! The objectives are those of [`ridge`](super::ridge) and [`logistic`](super::logistic). Centring would fill in the zeros,
//! so the means are subtracted from each product instead. Few rows are solved exactly in the space that they span, and
//! more by iterations that each cost one pass over the entries.

use super::spectrum::leading_subspace;
use super::{
    Affine, Eigen, RidgePath, Spectrum, column_means, dot, logistic, mean_row, minimise, product, softmax,
    squared_distance,
};
use crate::matrix::Matrix;
use crate::sparse::SparseMatrix;
use crate::{Result, Run};

/// The most rows that are solved exactly. Their decomposition takes some tens of milliseconds.
const EXACT_ROWS: usize = 400;
/// Conjugate gradients stop at this share of the first residual, which is far below the noise of any label.
const TOLERANCE: f64 = 1e-3;
/// The same where only penalties are compared.
const ROUGH_TOLERANCE: f64 = 3e-3;
/// The least tuned penalty for few rows, as a multiple of the sparse columns' spread. Such rows are nearly orthogonal, so their
/// likelihood cannot tell noise from signal. Many rows of text choose 1 to 3, and a law with no noise loses little at this.
const SPARSE_FLOOR: f64 = 0.25;
/// A penalty below the spread must cut the held-out error by this share. Near the best one that error is flat, and the rows that
/// judge are few.
const MIN_GAIN: f64 = 0.01;
const MAX_STEPS: usize = 300;

/// Weighted rows whose columns are those of `dense` and then those of `sparse`.
pub struct MixedRows {
    dense: Matrix,
    sparse: SparseMatrix,
    weights: Vec<f32>,
    mean: Vec<f64>,
    /// For each column, `Σ w (x − x̄)²`.
    scatter: Vec<f64>,
}

impl MixedRows {
    /// With one weight for each row.
    pub fn new(dense: Matrix, sparse: SparseMatrix, weights: Vec<f32>) -> Self {
        let (first, total) = (dense.columns(), weights.iter().map(|&weight| f64::from(weight)).sum::<f64>());
        let (mut mean, mut scatter) =
            (vec![0.0; first + sparse.columns()], vec![0.0; first + sparse.columns()]);
        for (row, &weight) in weights.iter().enumerate() {
            let entries = sparse.row(row).iter().map(|&(column, value)| (first + column as usize, value));
            for (column, value) in dense.row(row).iter().copied().enumerate().chain(entries) {
                mean[column] += f64::from(weight * value) / total;
                scatter[column] += f64::from(weight * value * value);
            }
        }
        scatter
            .iter_mut()
            .zip(&mean)
            .for_each(|(scatter, mean)| *scatter = (*scatter - total * mean * mean).max(0.0));
        Self { dense, sparse, weights, mean, scatter }
    }

    /// The sum of the weights.
    pub fn weight(&self) -> f64 {
        self.weights.iter().map(|&weight| f64::from(weight)).sum()
    }

    /// The rows' weighted mean squared distance from their mean: the scale on which penalties act.
    pub fn spread(&self) -> f64 {
        (self.scatter.iter().sum::<f64>() / self.weight()).max(1e-30)
    }

    /// `(x − x̄) · slopes`.
    fn scores(&self, slopes: &Matrix) -> Matrix {
        let (first, all) = (self.dense.columns(), slopes.view());
        let mut scores = product(self.dense.view(), all.row_range(0..first));
        self.sparse.add_product(&all.row_range(first..slopes.rows()).to_matrix(), &mut scores);
        let means = column_means(&scores, Some(&self.weights));
        scores.add_to_rows(&means.iter().map(|&mean| -mean as f32).collect::<Vec<_>>());
        scores
    }

    /// `(x − x̄)ᵀ · right`.
    fn gathered(&self, mut right: Matrix) -> Matrix {
        let (total, rows) = (self.weight(), right.rows() as f64);
        let shares: Vec<f32> =
            column_means(&right, None).iter().map(|mean| (mean * rows / total) as f32).collect();
        for (row, weight) in right.iter_rows_mut().zip(&self.weights) {
            row.iter_mut().zip(&shares).for_each(|(value, share)| *value -= weight * share);
        }
        let mut sums = product(self.dense.t(), right.view());
        sums.append_rows(&self.sparse.transposed_product(&right));
        sums
    }

    /// `(x − x̄)ᵀ · diag(w) · values`.
    fn weighted_sums(&self, mut values: Matrix) -> Matrix {
        for (row, weight) in values.iter_rows_mut().zip(&self.weights) {
            row.iter_mut().for_each(|value| *value *= weight);
        }
        self.gathered(values)
    }

    /// Coordinates of the rows that have the same inner products, and the map from a direction among those to a
    /// combination of the rows.
    fn span(&self) -> Result<(Matrix, Matrix)> {
        let (dense, mut gram) = (self.dense.cast::<f64>(), self.sparse.gram());
        gram.add_scaled(1.0, &product(dense.view(), dense.t()));
        let total = self.weight();
        let mean_of =
            |row: &[f64]| row.iter().zip(&self.weights).map(|(x, &w)| x * f64::from(w)).sum::<f64>() / total;
        let means: Vec<f64> = gram.iter_rows().map(mean_of).collect();
        let grand = mean_of(&means);
        let centred =
            Matrix::from_fn(gram.rows(), gram.rows(), |i, j| gram[(i, j)] - means[i] - means[j] + grand);
        let eigen = Eigen::new(&centred)?;
        // Smaller eigenvalues are the rounding of single-precision products.
        let rank = eigen
            .values
            .iter()
            .take_while(|&&value| value > 1e-6 * gram.trace() / gram.rows() as f64)
            .count();
        if rank == 0 {
            return Ok((Matrix::zeros(gram.rows(), 1), Matrix::zeros(gram.rows(), 1)));
        }
        Ok((
            eigen.scaled_vectors(rank, f64::sqrt).cast(),
            eigen.scaled_vectors(rank, |value| value.powf(-0.5)).cast(),
        ))
    }

    /// The map from rows that `solve` gives on the coordinates of their [span](Self::span).
    fn solve_exactly(&self, solve: impl FnOnce(&Matrix) -> Result<Affine>) -> Result<Affine> {
        let (coordinates, combinations) = self.span()?;
        let Affine { weights, bias } = solve(&coordinates)?;
        let slopes = self.gathered(product(combinations.view(), weights.view()));
        Ok(Affine::centred(
            &slopes.cast(),
            &self.mean,
            &bias.iter().map(|&bias| bias.into()).collect::<Vec<_>>(),
        ))
    }

    /// Ridge regression. With no `penalty` it is tuned.
    pub fn ridge(&self, y: &Matrix, penalty: Option<f64>, run: &Run) -> Result<Affine> {
        if y.rows() <= EXACT_ROWS {
            let floor =
                SPARSE_FLOOR * self.scatter[self.dense.columns()..].iter().sum::<f64>() / self.weight();
            return self.solve_exactly(|x| {
                let path = RidgePath::new(x, y, Some(&self.weights))?;
                Ok(path.solve(penalty.unwrap_or_else(|| path.tuned_penalty().max(floor))))
            });
        }
        let (penalty, start) = match penalty {
            Some(penalty) => (penalty, Matrix::zeros(self.mean.len(), y.columns())),
            None => self.validated_penalty(y, run)?,
        };
        let slopes = self.conjugate_gradients(y, penalty, start, TOLERANCE, run)?;
        Ok(Affine::centred(&slopes.cast(), &self.mean, &column_means(y, Some(&self.weights))))
    }

    /// Lowers the penalty by thirds while that helps a fifth of the rows, which are held out. Returns it with its slopes.
    fn validated_penalty(&self, y: &Matrix, run: &Run) -> Result<(f64, Matrix)> {
        let (mut weights, held_out) =
            (self.weights.clone(), run.random("tuning rows").sample(y.rows(), y.rows() / 5));
        held_out.iter().for_each(|&row| weights[row] = 0.0);
        let rest = Self::new(self.dense.clone(), self.sparse.clone(), weights);
        let mean = mean_row(y, Some(&rest.weights));
        let mut best = (f64::INFINITY, 0.0, Matrix::zeros(self.mean.len(), y.columns()));
        for penalty in (-4..=8).map(|step| self.spread() / 3f64.powi(step)) {
            let slopes = rest.conjugate_gradients(y, penalty, best.2.clone(), ROUGH_TOLERANCE, run)?;
            let mut scores = rest.scores(&slopes);
            scores.add_to_rows(&mean);
            let error =
                |&row: &usize| f64::from(self.weights[row] * squared_distance(scores.row(row), y.row(row)));
            let error: f64 = held_out.iter().map(error).sum();
            if error >= (1.0 - MIN_GAIN) * best.0 && (penalty < self.spread() || error >= best.0) {
                break;
            }
            best = (error, penalty, slopes);
        }
        Ok((best.1, best.2))
    }

    /// Solves the normal equations for each column of `y`, preconditioned by their diagonal, from these `slopes` on.
    fn conjugate_gradients(
        &self,
        y: &Matrix,
        penalty: f64,
        mut slopes: Matrix,
        tolerance: f64,
        run: &Run,
    ) -> Result<Matrix> {
        let inverses: Vec<f32> =
            self.scatter.iter().map(|scatter| (scatter + penalty + 1e-20).recip() as f32).collect();
        let preconditioned = |residual: &Matrix| {
            Matrix::from_fn(inverses.len(), y.columns(), |i, j| residual[(i, j)] * inverses[i])
        };
        let image = |slopes: &Matrix| {
            let mut image = self.weighted_sums(self.scores(slopes));
            image.add_scaled(penalty as f32, slopes);
            image
        };
        let mut residual = self.weighted_sums(y.clone());
        let goals: Vec<f64> = column_dots(&residual, &preconditioned(&residual))
            .iter()
            .map(|size| size * tolerance * tolerance)
            .collect();
        residual.add_scaled(-1.0, &image(&slopes));
        let mut direction = preconditioned(&residual);
        let mut sizes = column_dots(&residual, &direction);
        for _ in 0..MAX_STEPS {
            run.check()?;
            if sizes.iter().zip(&goals).all(|(size, goal)| size <= goal) {
                break;
            }
            let image = image(&direction);
            let steps = ratios(&sizes, &column_dots(&direction, &image));
            add_by_column(&mut slopes, &steps, &direction);
            add_by_column(&mut residual, &steps.iter().map(|step| -step).collect::<Vec<_>>(), &image);
            let mut next = preconditioned(&residual);
            let next_sizes = column_dots(&residual, &next);
            add_by_column(&mut next, &ratios(&next_sizes, &sizes), &direction);
            (direction, sizes) = (next, next_sizes);
        }
        Ok(slopes)
    }

    /// Multinomial logistic regression on `rows × classes` probabilities.
    pub fn logistic(&self, targets: &Matrix, penalty: f64, run: &Run) -> Result<Affine> {
        if targets.rows() <= EXACT_ROWS {
            return self.solve_exactly(|x| logistic(x, targets, Some(&self.weights), penalty, run));
        }
        let (width, classes) = (self.mean.len(), targets.columns());
        // The last row of a point is the intercept. A softmax curves by at most a quarter, and usually by less.
        let scales: Vec<f64> = self
            .scatter
            .iter()
            .chain([&self.weight()])
            .map(|scatter| (0.1 * scatter + penalty).powf(-0.5))
            .collect();
        let solution = |point: &[f64]| {
            let value = |row: usize, class: usize| (point[row * classes + class] * scales[row]) as f32;
            (
                Matrix::from_fn(width, classes, value),
                (0..classes).map(|class| value(width, class)).collect::<Vec<_>>(),
            )
        };
        let objective = |point: &[f64], gradient: &mut [f64]| {
            let (slopes, intercept) = solution(point);
            let mut residuals = self.scores(&slopes);
            residuals.add_to_rows(&intercept);
            let mut loss =
                0.5 * penalty * slopes.values().iter().map(|&slope| f64::from(slope * slope)).sum::<f64>();
            for ((scores, targets), weight) in
                residuals.iter_rows_mut().zip(targets.iter_rows()).zip(&self.weights)
            {
                let agreement = dot(scores, targets);
                loss += f64::from(weight * (softmax(scores) - agreement));
                scores.iter_mut().zip(targets).for_each(|(p, target)| *p = weight * (*p - target));
            }
            let totals = column_means(&residuals, None).into_iter().map(|mean| mean * targets.rows() as f64);
            let mut sums = self.gathered(residuals);
            sums.add_scaled(penalty as f32, &slopes);
            let all = sums.values().iter().map(|&sum| f64::from(sum)).chain(totals);
            gradient
                .iter_mut()
                .zip(all)
                .enumerate()
                .for_each(|(at, (slope, sum))| *slope = sum * scales[at / classes]);
            loss
        };
        let (slopes, intercept) =
            solution(&minimise(objective, vec![0.0; (width + 1) * classes], 1e-5, MAX_STEPS, run)?);
        Ok(Affine::centred(
            &slopes.cast(),
            &self.mean,
            &intercept.into_iter().map(f64::from).collect::<Vec<_>>(),
        ))
    }

    /// The map to at most `count` principal components; none if all rows are equal.
    pub fn principal_components(&self, count: usize, run: &Run) -> Result<Affine> {
        let width = self.mean.len();
        let stretch = |basis: &Matrix| self.weighted_sums(self.scores(basis)).cast();
        // Text has no gap in its spectrum, so further rounds would only turn a subspace that is as good.
        let basis =
            leading_subspace(width, (count + 8).min(width), 3, stretch, &mut run.random("components"), run)?;
        let inner = Spectrum::new(&self.scores(&basis), Some(&self.weights))?;
        let axes = inner.axes.view().column_range(0..count.min(inner.axes.columns()));
        Ok(Affine::centred(&product(basis.view(), axes).cast(), &self.mean, &[]))
    }
}

fn column_dots(a: &Matrix, b: &Matrix) -> Vec<f64> {
    let mut sums = vec![0.0; a.columns()];
    for (a, b) in a.iter_rows().zip(b.iter_rows()) {
        sums.iter_mut().zip(a).zip(b).for_each(|((sum, &a), &b)| *sum += f64::from(a) * f64::from(b));
    }
    sums
}

/// 0 for a column that has converged.
fn ratios(tops: &[f64], bottoms: &[f64]) -> Vec<f32> {
    tops.iter()
        .zip(bottoms)
        .map(|(top, &bottom)| if bottom > 1e-30 { (top / bottom) as f32 } else { 0.0 })
        .collect()
}

fn add_by_column(sums: &mut Matrix, factors: &[f32], more: &Matrix) {
    for (sums, more) in sums.iter_rows_mut().zip(more.iter_rows()) {
        sums.iter_mut().zip(factors).zip(more).for_each(|((sum, factor), more)| *sum += factor * more);
    }
}
