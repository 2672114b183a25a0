//! The offset `v` that minimises `Σ w · loss(scores + features · v) + penalty · spread · ‖v‖²` on one task's rows.

use crate::Result;
use crate::linear::{Affine, Cholesky, product, softmax_rows};
use crate::matrix::Matrix;
use crate::tasks::{Labelled, TaskLearner};

/// The penalty on the offset from a task's own labels, where none was tuned: the prior is worth one row.
pub const DEFAULT_OWN_PENALTY: f64 = 1.0;
/// Steps of bound optimisation for a logistic offset.
const LOGISTIC_STEPS: usize = 40;

/// Some rows of one task, and what its model says of them so far.
pub struct OffsetProblem<'a> {
    /// Whitened.
    pub features: &'a Matrix,
    /// The mean squared length of such a row.
    pub spread: f64,
    pub scores: &'a Matrix,
}

impl OffsetProblem<'_> {
    /// The offset for these `targets` and their `weights`. Log loss takes repeated ridge steps on its quadratic upper bound.
    pub fn solve(
        &self,
        targets: &Matrix,
        weights: &[f32],
        learner: TaskLearner,
        penalty: f64,
    ) -> Result<Affine> {
        let Self { features, spread, scores } = *self;
        let (width, weigh) = (features.columns(), |rows: &Matrix| weighted_rows(rows, weights));
        let plain = with_constant(features, spread);
        let x = weigh(&plain);
        let dual = x.rows() <= width;
        let gram = if dual { product(x.view(), x.t()) } else { product(x.t(), x.view()) };
        let factored = Cholesky::of_rounded(&gram, penalty * spread, gram.trace())?;
        let solve = |wanted: &Matrix| -> Matrix {
            match dual {
                true => product(x.t(), factored.solve(&weigh(wanted)).view()).cast(),
                false => factored.solve(&product(x.t(), weigh(wanted).view())).cast(),
            }
        };
        let mut offset = Matrix::zeros(width + 1, scores.columns());
        if learner == TaskLearner::Logistic {
            // The curvature of log loss is at most 1/4 for one score, and 1/2 for several.
            let (classes, first) = (Labelled::one_hot(targets), usize::from(scores.columns() == 1));
            for _ in 0..LOGISTIC_STEPS {
                let mut wanted = product(plain.view(), offset.view());
                let mut present = scores.clone();
                present.add_scaled(1.0, &wanted);
                let given = softmax_rows(Labelled::logits(&present));
                let residual = |i, j| classes[(i, first + j)] - given[(i, first + j)];
                wanted.add_scaled(
                    [2.0, 4.0][first],
                    &Matrix::from_fn(scores.rows(), scores.columns(), residual),
                );
                offset = solve(&wanted);
            }
        } else {
            let mut residuals = targets.clone();
            residuals.add_scaled(-1.0, scores);
            offset = solve(&residuals);
        }
        let bias = offset.row(width).iter().map(|&weight| weight * spread.sqrt() as f32).collect();
        Ok(Affine::new(offset.view().row_range(0..width).to_matrix(), bias))
    }
}

/// Each row times the root of its weight, so that sums of products are weighted.
pub fn weighted_rows(rows: &Matrix, weights: &[f32]) -> Matrix<f64> {
    let roots: Vec<f32> = weights.iter().map(|weight| weight.sqrt()).collect();
    Matrix::from_fn(rows.rows(), rows.columns(), |i, j| f64::from(roots[i] * rows[(i, j)]))
}

/// `features` and a constant. It is as long as a typical row, so that a task's level is freer than any one slope.
pub fn with_constant(features: &Matrix, spread: f64) -> Matrix {
    features.beside(&Matrix::from_fn(features.rows(), 1, |_, _| spread.sqrt() as f32))
}
