//! A task's own intercept and slopes `v`, which minimise `Σ w · loss(scores + features · v) + Σ v² / variance` on its rows.

use crate::Result;
use crate::likelihood::{Link, compact};
use crate::linear::{Affine, Cholesky, product};
use crate::matrix::Matrix;
use crate::tasks::HeadLearner;

/// The penalty on the offset from a task's own labels, where none was tuned: the prior is worth one row.
pub const DEFAULT_OWN_PENALTY: f64 = 1.0;
/// Steps of bound optimisation for a logistic offset.
const LOGISTIC_STEPS: usize = 40;

/// How far tasks differ, as variances over that of the noise.
#[derive(Debug, Clone, Copy)]
pub struct OffsetPrior<'a> {
    pub level: f64,
    /// Of what all slopes together add to a typical row.
    pub slopes: f64,
    /// Each feature's part in that, with mean 1. Unless there is one for each, they are alike.
    pub relevances: &'a [f32],
}

impl OffsetPrior<'_> {
    /// The level and the slopes are each worth this many rows.
    pub fn of_penalty(penalty: f64) -> Self {
        Self { level: penalty.recip(), slopes: penalty.recip(), relevances: &[] }
    }
}

/// Some rows of one task, and what its model says of them so far.
#[derive(Clone, Copy)]
pub struct OffsetProblem<'a> {
    /// Whitened.
    pub features: &'a Matrix,
    /// The mean squared length of such a row.
    pub spread: f64,
    pub scores: &'a Matrix,
}

/// What a task's earlier labels say of an offset, as further terms `‖targets − rows · v‖²` of its objective.
pub struct Anchors {
    /// Whitened features, and last the factor on the intercept.
    pub rows: Matrix,
    pub targets: Matrix,
}

impl OffsetProblem<'_> {
    /// The variance of each slope under `prior`, and last that of the intercept.
    pub fn variances(&self, prior: OffsetPrior<'_>) -> Vec<f32> {
        let width = self.features.columns();
        let relevance = |at: usize| if prior.relevances.len() == width { prior.relevances[at] } else { 1.0 };
        let slopes = (0..width).map(|at| (prior.slopes / self.spread) as f32 * relevance(at));
        slopes.chain([prior.level as f32]).collect()
    }

    /// The offset for these `targets` and their `weights`.
    pub fn solve(
        &self,
        targets: &Matrix,
        weights: &[f32],
        learner: HeadLearner,
        prior: OffsetPrior<'_>,
    ) -> Result<Affine> {
        let none = Anchors {
            rows: Matrix::zeros(0, self.features.columns() + 1),
            targets: Matrix::zeros(0, targets.columns()),
        };
        self.solve_anchored(targets, weights, learner, &self.variances(prior), &none)
    }

    /// The same under these [`variances`](Self::variances) and `anchors`. Log loss takes repeated ridge steps on its quadratic upper bound.
    pub fn solve_anchored(
        &self,
        targets: &Matrix,
        weights: &[f32],
        learner: HeadLearner,
        variances: &[f32],
        anchors: &Anchors,
    ) -> Result<Affine> {
        let Self { features, scores, .. } = *self;
        let width = features.columns();
        let scales: Vec<f32> = variances.iter().map(|variance| variance.sqrt()).collect();
        let plain = Matrix::from_fn(features.rows(), width + 1, |i, j| {
            scales[j] * if j < width { features[(i, j)] } else { 1.0 }
        });
        let mut x = weighted_rows(&plain, weights);
        x.append_rows(&Matrix::from_fn(anchors.rows.rows(), width + 1, |i, j| {
            f64::from(scales[j] * anchors.rows[(i, j)])
        }));
        let dual = x.rows() <= width;
        let gram = if dual { product(x.view(), x.t()) } else { product(x.t(), x.view()) };
        let factored = Cholesky::of_rounded(&gram, 1.0, gram.trace())?;
        let solve = |wanted: &Matrix| -> Matrix {
            let mut wanted = weighted_rows(wanted, weights);
            wanted.append_rows(&anchors.targets.cast());
            match dual {
                true => product(x.t(), factored.solve(&wanted).view()).cast(),
                false => factored.solve(&product(x.t(), wanted.view())).cast(),
            }
        };
        let mut offset = Matrix::zeros(width + 1, scores.columns());
        if learner == HeadLearner::Logistic {
            let step = score_per_residual(learner, scores.columns()) as f32;
            for _ in 0..LOGISTIC_STEPS {
                let mut wanted = product(plain.view(), offset.view());
                let mut present = scores.clone();
                present.add_scaled(1.0, &wanted);
                wanted.add_scaled(step, &residuals(targets, &present, learner));
                offset = solve(&wanted);
            }
        } else {
            offset = solve(&residuals(targets, scores, learner));
        }
        let bias = offset.row(width).iter().map(|&weight| weight * scales[width]).collect();
        Ok(Affine::new(
            Matrix::from_fn(width, offset.columns(), |at, score| scales[at] * offset[(at, score)]),
            bias,
        ))
    }
}

/// The change of a score that one unit of residual calls for. For log loss it is the reciprocal of the greatest curvature, which
/// is 1/4 for one score and 1/2 for several.
pub fn score_per_residual(learner: HeadLearner, scores: usize) -> f64 {
    match (learner, scores) {
        (HeadLearner::Ridge, _) => 1.0,
        (HeadLearner::Logistic, 1) => 4.0,
        (HeadLearner::Logistic, _) => 2.0,
    }
}

/// The `targets` less what the `scores` predict.
pub fn residuals(targets: &Matrix, scores: &Matrix, learner: HeadLearner) -> Matrix {
    let link = if learner == HeadLearner::Ridge { Link::Identity } else { Link::Logit };
    compact::residuals(targets, scores, link)
}

/// Each row times the root of its weight, so that sums of products are weighted.
pub fn weighted_rows(rows: &Matrix, weights: &[f32]) -> Matrix<f64> {
    let roots: Vec<f32> = weights.iter().map(|weight| weight.sqrt()).collect();
    Matrix::from_fn(rows.rows(), rows.columns(), |i, j| f64::from(roots[i] * rows[(i, j)]))
}
