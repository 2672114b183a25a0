//! What is settled once the members are: smoothing, the use of a task's own labels, calibration, and what new tasks are judged by.

use super::folds::ScoredTask;
use super::members::{CLEAR_LEAD, TaskSearch};
use super::reliability::TaskLogits;
use super::views::{FoldView, across_views};
use crate::linear::{column_means, dot, squared_distance};
use crate::matrix::Matrix;
use crate::search::candidates::{TaskCandidates, affords_smoothing};
use crate::search::held_out::Evaluation;
use crate::tasks::{
    DEFAULT_OWN_PENALTY, Effects, Features, HalfLife, OffsetProblem, SourceFeatures, TaskBlend, TaskEncoder,
    TaskMember, Transfer, TransferRecord, Trial, learn_threshold, residuals,
};
use crate::{Result, Run};

/// Of a constant guess's loss: the most that is recorded, which keeps it finite, and the least skill that can be shared out.
const MAX_LOSS: f64 = 100.0;
const MIN_SKILL: f64 = 0.1;

impl TaskSearch<'_> {
    /// Completes `blend`, whose members together have these out-of-fold `scores`. Returns the out-of-fold logits.
    pub fn settle_effects(
        &self,
        blend: &mut TaskBlend,
        scores: &Matrix,
        candidates: &TaskCandidates,
    ) -> Result<TaskLogits> {
        let (folds, run) = (self.folds, self.run);
        let logits = |scores: &Matrix, of: &Evaluation| {
            of.calibration.with(&folds.held_out.log_shares).apply(&folds.evidence(scores))
        };
        let mut transferred = folds.evaluate(scores);
        let mut out_of_fold = logits(scores, &transferred);
        blend.calibrations = [transferred.calibration; 2].map(|own| folds.calibration(own));
        let features = blend.widest_features();
        if !folds.by_task {
            blend.effects = candidates.own_offsets.then(|| self.effects_of_one_task(features, scores));
            return Ok(TaskLogits { transferred: out_of_fold, with_own_labels: None, pooled: None });
        }
        let (inputs, width) = (self.views[0].inputs, self.views[0].cache.get(features, run)?.basis.width());
        if candidates.spreads_labels && affords_smoothing(inputs.size, width, scores.columns()) {
            let smoothed = across_views(self.views, |view| {
                let features = view.cache.get(features, run)?;
                view.by_task(|task| Ok(vec![smoothed(task, view, &features, scores, run)?]))
            })?;
            let evaluation = folds.evaluate(&smoothed[0]);
            if self.lead(&evaluation, &transferred) > CLEAR_LEAD {
                (blend.smoothing, blend.calibrations) =
                    (true, [evaluation.calibration; 2].map(|own| folds.calibration(own)));
                (out_of_fold, transferred) = (logits(&smoothed[0], &evaluation), evaluation);
            }
        }
        // Smoothing and a task's own labels share one head.
        let linear = Features { landmarks: 0, ..features };
        let is_open = !blend.smoothing
            && self.options.transfer != Transfer::Central
            && self.options.encoder != TaskEncoder::Kernel;
        let choices = if is_open && linear != features { vec![linear, features] } else { vec![features] };
        let own = self.best_effects(scores, &choices)?;
        self.settle_threshold(blend, &transferred, &own.evaluation);
        let loss = folds.held_out.loss_share(&out_of_fold).min(MAX_LOSS);
        let pooled = self.members.iter().zip(&self.outcomes).filter(|(member, _)| !member.is_individual());
        let pooled = pooled.filter_map(|(_, outcome)| outcome.as_ref().ok());
        let least = pooled
            .map(|own| folds.held_out.loss_share(&logits(&own.scores, &own.evaluation)))
            .reduce(f64::min);
        let is_local = blend.members.iter().any(TaskMember::is_individual);
        blend.record = Some(TransferRecord {
            loss,
            own_loss: folds.held_out.loss_share(&logits(&own.scores, &own.evaluation)).min(MAX_LOSS),
            locality: least.map_or(1.0, |least| {
                f64::from(is_local) * ((least.min(1.0) - loss) / (1.0 - loss).max(MIN_SKILL)).clamp(0.0, 1.0)
            }),
        });
        let with_own_labels = candidates.own_offsets.then(|| logits(&own.scores, &own.evaluation));
        if candidates.own_offsets {
            blend.calibrations[1] = folds.calibration(own.evaluation.calibration);
            blend.own_penalty =
                (self.options.transfer == Transfer::Central).then(|| own.effects.slopes.recip());
            blend.effects = Some(own.effects);
        }
        Ok(TaskLogits { transferred: out_of_fold, with_own_labels, pooled: None })
    }

    /// With one labelled task, nothing shows how tasks differ. Its effect is a level, which follows its labels through time.
    fn effects_of_one_task(&self, features: Features, scores: &Matrix) -> Effects {
        let left = residuals(&self.folds.scored.targets, scores, self.options.learner.of_heads());
        let history = &self.folds.scored.history;
        let mut order: Vec<usize> = (0..history.rows()).collect();
        order.sort_by(|&a, &b| history.time(a).total_cmp(&history.time(b)));
        // A shift in the level is in one step from a label to the next, but in all the residuals after it.
        let steps = order.windows(2).map(|pair| squared_distance(left.row(pair[0]), left.row(pair[1])));
        let squares = match order.len() > 1 {
            true => steps.sum::<f32>() / (2 * (order.len() - 1)) as f32,
            false => dot(left.values(), left.values()) / left.rows() as f32,
        };
        Effects {
            slopes: 0.0,
            noise: f64::from(squares) / left.columns() as f64,
            half_life: self.options.half_life.given(),
            follows_shifts: self.options.half_life == HalfLife::Auto,
            ..Effects::of_penalty(features, DEFAULT_OWN_PENALTY)
        }
    }

    /// Learns the threshold from how each scored task fared by transfer, and with its `own` labels too.
    fn settle_threshold(&self, blend: &mut TaskBlend, transferred: &Evaluation, own: &Evaluation) {
        let (folds, targets) = (self.folds, &self.folds.scored.targets);
        let means = column_means(targets, None);
        let guess =
            folds.evaluate(&Matrix::from_fn(targets.rows(), means.len(), |_, column| means[column] as f32));
        let trial = |task: &ScoredTask| {
            let mean =
                |of: &Evaluation| of.terms[task.rows.clone()].iter().sum::<f64>() / task.rows.len() as f64;
            let nearest =
                folds.allowed_discrepancies(self.discrepancies, task).into_iter().fold(2.0, f32::min);
            Trial {
                discrepancy: nearest.into(),
                transfer_gain: mean(transferred) - mean(&guess),
                own_gain: mean(own) - mean(&guess),
            }
        };
        let learned = || learn_threshold(&folds.scored_tasks.iter().map(trial).collect::<Vec<_>>());
        blend.threshold = self.options.threshold.or_else(learned).unwrap_or(blend.threshold);
    }
}

/// A task's scores once they are smoothed over its own neighbours.
fn smoothed(
    task: &ScoredTask,
    view: &FoldView<'_>,
    features: &SourceFeatures,
    scores: &Matrix,
    run: &Run,
) -> Result<Matrix> {
    let (own, mut scores) = (&view.labelled[task.source], task.rows_of(scores));
    let [rows, whitened] = [own, features.task(task.source)].map(|rows| task.rows_among(rows));
    let places = features.basis.place(&rows, &view.inputs.centring, &own.level)?;
    let offset = OffsetProblem { features: &whitened, spread: features.basis.spread, scores: &scores }
        .smoothing(&places, &[], run)?;
    scores.add_scaled(1.0, &offset.apply(&whitened));
    Ok(scores)
}
