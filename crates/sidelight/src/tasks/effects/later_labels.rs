//! Adds labels to an effect whose earlier rows are gone, by Bayes' rule.
//!
//! The earlier labels gave the offset `v₀` under the prior precision `Λ₀`, and their features had the products `G₀`. If they
//! keep the share `k` of their weight, then all labels together give `v₀ + δ`, where
//!
//! ```text
//! (Λ + k G₀ + XᵀX) δ = Xᵀ(r − X v₀) + (k Λ₀ − Λ) v₀
//! ```
//!
//! for new rows `X` with the residuals `r`. That is exact where `G₀` was kept. For the labels whose products were not,
//! typical ones stand in: they decide only how firmly `v₀` is held.

use super::{Anchors, EffectSums, EffectWeights, Effects, OffsetProblem, residuals};
use crate::Result;
use crate::linear::{Affine, Eigen};
use crate::matrix::Matrix;
use crate::tasks::{HeadLearner, Labelled, SourceFeatures, Sums};

/// What is known of a task's earlier labels.
pub struct EarlierLabels<'a> {
    pub sums: &'a EffectSums,
    /// The time of the latest.
    pub latest: f64,
    /// The task's offset, on the features of the basis.
    pub offset: &'a Affine,
    /// The sums of their features, if the model kept any.
    pub features: Option<&'a Sums>,
    /// The mean features of the task's rows; `None` under a kernel, where it is not known.
    pub mean: Option<&'a [f32]>,
}

/// Labelled rows of one task, ready to be added to its effect.
pub struct LaterLabels<'a> {
    pub labelled: &'a Labelled,
    /// In the basis, and so not whitened.
    pub features: &'a Matrix,
    /// By the task's model as it stands, its offset included.
    pub scores: &'a Matrix,
}

impl Effects {
    /// The change `δ` to the task's offset, on the features of the basis, and the weights behind it.
    pub fn update(
        &self,
        earlier: &EarlierLabels<'_>,
        later: &LaterLabels<'_>,
        basis: &SourceFeatures,
        learner: HeadLearner,
    ) -> Result<(Affine, EffectWeights)> {
        let targets = &later.labelled.targets;
        let mut without_effect = residuals(targets, later.scores, learner);
        without_effect.add_to_rows(&believed_level(earlier.sums));
        let mut weighed = self.weigh(without_effect, later.labelled, Some((earlier.sums, earlier.latest)));
        weighed.sums.has_slopes |= earlier.sums.has_slopes;

        let whitened = basis.whiten(later.features);
        let problem = OffsetProblem { features: &whitened, spread: basis.basis.spread, scores: later.scores };
        let known_weight = earlier.features.map_or(0.0, |sums| sums.weight);
        let typical_weight = weighed.kept * (earlier.sums.weight - known_weight).max(0.0);
        // Typical linear features vary alike around their mean, which adds the same precision to every slope.
        let slope_precision =
            if earlier.mean.is_some() { (typical_weight * basis.unit()) as f32 } else { 0.0 };

        // The last term of the equation moves the prior's mean, so the solver starts from there.
        let mut variances = problem.variances(self.prior(&weighed.sums));
        let slopes = variances.len() - 1;
        let mut start = earlier.offset.clone();
        for (feature, weights) in start.weights.iter_rows_mut().enumerate() {
            let damping = 1.0 + variances[feature.min(slopes - 1)] * slope_precision;
            let factor = if self.slopes > 0.0 { (weighed.kept as f32 - 1.0) / damping } else { 0.0 };
            weights.iter_mut().for_each(|weight| *weight *= factor);
        }
        let level_ratio = weighed.sums.level_variance / earlier.sums.level_variance.max(f64::MIN_POSITIVE);
        start.bias.iter_mut().for_each(|bias| *bias *= (weighed.kept * level_ratio.min(1e6) - 1.0) as f32);
        variances[..slopes].iter_mut().for_each(|variance| *variance /= 1.0 + *variance * slope_precision);

        let (rows, intercepts) = anchor_rows(earlier, later, weighed.kept, typical_weight)?;
        let mut anchor_targets = Affine::new(start.weights.clone(), vec![0.0; start.outputs()]).apply(&rows);
        for (targets, intercept) in anchor_targets.iter_rows_mut().zip(&intercepts) {
            targets
                .iter_mut()
                .zip(start.bias.iter())
                .for_each(|(target, bias)| *target = -*target - intercept * bias);
        }
        let anchors = Anchors {
            rows: basis.whiten(&rows).beside(&Matrix::new(intercepts.len(), 1, intercepts)),
            targets: anchor_targets,
        };
        let mut scores = start.apply(later.features);
        scores.add_scaled(1.0, later.scores);
        let problem = OffsetProblem { scores: &scores, ..problem };
        let rest = problem.solve_anchored(targets, &weighed.weights, learner, &variances, &anchors)?;
        start.add_scaled(1.0, &basis.unwhiten(rest));
        Ok((start, weighed))
    }
}

/// The part of the labels' mean residual that their effect took up.
fn believed_level(sums: &EffectSums) -> Vec<f32> {
    let evidence = sums.level_variance * sums.weight;
    sums.residual.iter().map(|mean| (mean * evidence / (1.0 + evidence)) as f32).collect()
}

/// Rows `A` of features, and the factor on the intercept for each, such that `AᵀA = k G₀` apart from the typical slopes' part.
fn anchor_rows(
    earlier: &EarlierLabels<'_>,
    later: &LaterLabels<'_>,
    kept: f64,
    typical_weight: f64,
) -> Result<(Matrix, Vec<f32>)> {
    let mut rows = Matrix::zeros(0, later.features.columns());
    let mut intercepts = Vec::new();
    let mut add_point = |point: &[f32], weight: f64| {
        let root = weight.sqrt() as f32;
        rows.push_row(&point.iter().map(|value| root * value).collect::<Vec<_>>());
        intercepts.push(root);
    };
    match earlier.mean {
        Some(mean) => add_point(mean, typical_weight),
        // The earlier rows are taken to have lain where the new ones do, which errs towards too small a change.
        None => {
            let each = typical_weight / later.features.rows() as f64;
            later.features.iter_rows().for_each(|row| add_point(row, each));
        }
    }
    if let Some(sums) = earlier.features {
        add_point(&sums.mean.iter().map(|&mean| mean as f32).collect::<Vec<_>>(), kept * sums.weight);
        let eigen = Eigen::new(&sums.scatter)?;
        let axes = eigen.scaled_vectors(eigen.rank(1e-7), |value| (kept * value).sqrt());
        rows.append_rows(&axes.transposed().cast());
        intercepts.resize(rows.rows(), 0.0);
    }
    Ok((rows, intercepts))
}
