//! Ridge regression, on numbers, one-hot classes or soft targets.
//!
//! Where only the targets change between fits, the rows' moments are summed once, and a fold's are those less the
//! moments of the rows that it withholds.

use std::sync::Arc;

use super::{Encoded, Fitted, Fold, Learner, LearnerInputs, Penalty, PerFold, Targets};
use crate::linear::{
    Affine, Cholesky, Moments, RidgePath, column_means, cross_product, dual_ridges, product,
};
use crate::matrix::Matrix;
use crate::side::tune_ridge;
use crate::{Result, Run};

/// The least tuned penalty on a kernel's features, as a share of their spread. Their small axes are mostly rounding, so with less, two
/// runtimes would give different predictions.
const LEAST_KERNEL_PENALTY: f64 = 1e-4;

pub struct Ridge {
    encoded: Arc<PerFold<Encoded>>,
    penalty: Penalty,
    /// Whether the rows are a log, in its order.
    is_log: bool,
    fixed: Option<FixedRows>,
    /// For fixed weights and a fixed penalty.
    equations: Option<PerFold<NormalEquations>>,
}

/// Rows whose weights are known ahead.
struct FixedRows {
    weights: Vec<f32>,
    moments: Moments,
    folds: Vec<Fold>,
}

impl FixedRows {
    fn moments_without(&self, fold: &Fold, features: &Matrix) -> Moments {
        let mut kept = self.moments.clone();
        let rows = &fold.withheld;
        let weights: Vec<f32> = rows.iter().map(|&row| self.weights[row]).collect();
        kept.add_scaled(-1.0, &input_moments(&features.take_rows(rows), Some(&weights)));
        kept
    }
}

fn input_moments(features: &Matrix, weights: Option<&[f32]>) -> Moments {
    Moments::precise(features, &Matrix::zeros(features.rows(), 0), weights)
}

impl Ridge {
    /// The most features for which the normal equations are small beside the rows.
    pub const MAX_FEATURES: usize = 2048;

    /// A [`Prepare`].
    pub fn prepare(inputs: LearnerInputs<'_>) -> Result<Box<dyn Learner>> {
        Self::new_learner(inputs, false)
    }

    /// The same for rows that are a log.
    pub fn prepare_for_log(inputs: LearnerInputs<'_>) -> Result<Box<dyn Learner>> {
        Self::new_learner(inputs, true)
    }

    fn new_learner(
        LearnerInputs { encoded, folds, fixed_weights, penalty, .. }: LearnerInputs<'_>,
        is_log: bool,
    ) -> Result<Box<dyn Learner>> {
        let features = &encoded.for_fold(None).features;
        let is_dual = penalty == Penalty::Auto && features.rows() <= features.columns();
        let fixed = fixed_weights.filter(|_| encoded.is_shared() && !is_dual).map(|weights| FixedRows {
            weights: weights.to_vec(),
            moments: input_moments(features, Some(weights)),
            folds: folds.to_vec(),
        });
        let equations = fixed.as_ref().filter(|_| penalty != Penalty::Auto).map(|fixed| {
            let penalty = match penalty {
                Penalty::TimesSpread(multiple) => {
                    multiple * fixed.moments.scatters().0.trace() / features.rows() as f64
                }
                Penalty::Given(given) => given,
                Penalty::Auto => 0.0,
            };
            // The floor covers the rounding of the features.
            let penalty = penalty.max(1e-13 * fixed.moments.xx.trace() + 1e-12);
            PerFold::each(folds, |fold| NormalEquations::new(&fixed.moments_without(fold, features), penalty))
        });
        let equations = equations.transpose()?;
        Ok(Box::new(Self { encoded, penalty, is_log, fixed, equations }))
    }
}

impl Learner for Ridge {
    fn fit(&self, fold: Option<usize>, targets: &Targets<'_>, _: &Run) -> Result<Fitted> {
        let encoded = self.encoded.for_fold(fold);
        if let Some(equations) = &self.equations {
            let head =
                equations.for_fold(fold).solve(&encoded.features, &targets.values(), Some(targets.weights));
            return encoded.with_head(head);
        }
        let rows = targets.rows();
        let x = encoded.features.take_rows(&rows);
        let y = targets.values_of(&rows);
        let path = RidgePath::new(&x, &y, Some(&targets.weights_of(&rows)))?;
        let given = self.penalty.value(path.spread());
        let least = if encoded.encoder.ends_in_kernel() { LEAST_KERNEL_PENALTY * path.spread() } else { 0.0 };
        encoded
            .with_head(path.solve(given.unwrap_or_else(|| tune_ridge(&path, &x, &y, self.is_log).max(least))))
    }

    fn fit_each(
        &self,
        fold: Option<usize>,
        targets: &Targets<'_>,
        penalties: &[f64],
        run: &Run,
    ) -> Result<Vec<Fitted>> {
        run.check()?;
        let encoded = self.encoded.for_fold(fold);
        let values = targets.values();
        let rows = targets.rows();
        let summed = |weight: f64| penalties.iter().map(|penalty| penalty * weight).collect::<Vec<_>>();
        let with_heads = |heads: Vec<Affine>| heads.into_iter().map(|head| encoded.with_head(head)).collect();
        if rows.len() <= encoded.features.columns() {
            let x = encoded.features.take_rows(&rows);
            let weights = targets.weights_of(&rows);
            let inner = product(x.view(), x.t());
            let penalties = summed(weights.iter().map(|&own| f64::from(own)).sum());
            return with_heads(dual_ridges(&x, &inner, &values.take_rows(&rows), &weights, &penalties)?);
        }
        let mut moments = match (&self.fixed, fold) {
            (Some(fixed), Some(fold)) => fixed.moments_without(&fixed.folds[fold], &encoded.features),
            (Some(fixed), None) => fixed.moments.clone(),
            (None, _) => input_moments(&encoded.features, Some(targets.weights)),
        };
        moments.xy = cross_product(&encoded.features, &values, Some(targets.weights));
        let means = column_means(&values, Some(targets.weights));
        moments.y = Matrix::from_fn(1, means.len(), |_, output| moments.weight * means[output]);
        with_heads(moments.ridges(&summed(moments.weight))?)
    }
}

/// The factored normal equations of some rows, which any targets can be solved with.
pub struct NormalEquations {
    weight: f64,
    mean: Vec<f64>,
    factor: Cholesky,
}

impl NormalEquations {
    fn new(moments: &Moments, penalty: f64) -> Result<Self> {
        let factor = Cholesky::of_rounded(&moments.scatters().0, penalty, moments.xx.trace())?;
        Ok(Self { weight: moments.weight, mean: moments.means().0, factor })
    }

    /// Of rows that all have weight 1.
    pub fn of_rows(features: &Matrix, penalty: f64) -> Result<Self> {
        Self::new(&input_moments(features, None), penalty)
    }

    /// The ridge solution for these `targets`, given the rows and weights that the equations were made from.
    pub fn solve(&self, features: &Matrix, targets: &Matrix, weights: Option<&[f32]>) -> Affine {
        let mean_target = column_means(targets, weights);
        let mut right = cross_product(features, targets, weights);
        for (row, mean) in right.iter_rows_mut().zip(&self.mean) {
            row.iter_mut().zip(&mean_target).for_each(|(sum, target)| *sum -= self.weight * mean * target);
        }
        Affine::centred(&self.factor.solve(&right), &self.mean, &mean_target)
    }
}
