//! What is settled once the members are: the use of a task's own labels, calibration, and what new tasks are judged by.

use super::folds::ScoredTask;
use super::mixing::Calibrated;
use super::own_labels::TriedEffects;
use super::pooled::Served;
use super::reliability::TaskLogits;
use super::trials::{Scored, TaskCandidate, TaskSearch};
use crate::Result;
use crate::encoder::EncoderOptions;
use crate::linear::{dot, mean_row, squared_distance};
use crate::matrix::Matrix;
use crate::search::candidates::TaskCandidates;
use crate::search::held_out::{Evaluation, HeldOut};
use crate::tasks::{
    DEFAULT_OWN_PENALTY, Effects, Features, Rule, TaskBlend, TaskMember, Transfer, TransferRecord, Trial,
    learn_threshold, residuals,
};

/// Of a constant guess's loss: the most that is recorded, which keeps it finite, and the least skill that can be shared out.
const MAX_LOSS: f64 = 100.0;
const MIN_SKILL: f64 = 0.1;

impl TaskSearch<'_> {
    /// Completes `blend`, which has its members. Returns its out-of-fold logits.
    pub fn settle_effects(&self, blend: &mut TaskBlend, candidates: &TaskCandidates) -> Result<TaskLogits> {
        let features = blend.widest_features();
        let transferred = self.evaluated(self.scores_of_blend(blend, Served::NewTasks)?);
        if !self.folds.by_task {
            blend.effects =
                candidates.own_offsets.then(|| self.effects_of_one_task(features, &transferred.scores));
        }
        let Calibrated { calibration, logits } = self.calibrated(&transferred, blend)?;
        blend.calibrations = [calibration.clone(), calibration];
        let mut logits = TaskLogits { transferred: logits, with_own_labels: None, pooled: None };
        if !self.folds.by_task {
            return Ok(logits);
        }

        let linear = Features { landmarks: 0, ..features };
        let is_open =
            self.options.transfer != Transfer::Central && self.options.encoder != EncoderOptions::kernel();
        let choices = match is_open && linear != features {
            true if self.run.keeps("effects on a kernel") => vec![linear, features],
            true => vec![linear],
            false => vec![features],
        };
        let TriedEffects { effects, scored: own } =
            self.best_effects(&self.scores_of_blend(blend, Served::MostRows)?, &choices)?;
        self.settle_threshold(blend, &transferred.evaluation, &own.evaluation);
        blend.record = Some(self.transfer_record(blend, &transferred, &own));
        if candidates.own_offsets {
            let calibrated = self.calibrated(&own, blend)?;
            logits.with_own_labels = Some(calibrated.logits);
            blend.calibrations[1] = calibrated.calibration;
            blend.own_penalty = (self.options.transfer == Transfer::Central).then(|| effects.slopes.recip());
            blend.effects = Some(effects);
        }
        self.keep_transferred_total(blend, &mut logits);
        Ok(logits)
    }

    /// Under a log link, raises the scores of tasks without labels. Their levels are in doubt, which raises their means.
    fn keep_transferred_total(&self, blend: &mut TaskBlend, logits: &mut TaskLogits) {
        let HeldOut { target, weights, .. } = &self.folds.held_out;
        let (Some(tweedie), Some(own)) = (target.likelihood().tweedie(), &logits.with_own_labels) else {
            return;
        };
        let shift = tweedie.shift_between([own, &logits.transferred], target, weights);
        blend.calibrations[0].biases = vec![shift];
        logits.transferred.values_mut().iter_mut().for_each(|score| *score += shift);
    }

    /// The best calibration of what was `scored` for `blend`.
    pub fn calibrated(&self, scored: &Scored, blend: &TaskBlend) -> Result<Calibrated> {
        let calibration = self.folds.calibration(scored.evaluation.calibration);
        self.mixed_if_better(Calibrated { calibration, logits: self.logits(scored) }, blend)
    }

    /// The held-out logits of what was `scored`, under its own temperature.
    fn logits(&self, scored: &Scored) -> Matrix {
        let calibration = scored.evaluation.calibration.with(&self.folds.held_out.log_shares);
        calibration.apply(&self.folds.evidence(&scored.scores))
    }

    /// How the left-out tasks fared under `blend`: by what was `transferred` to them, and with their `own` labels too.
    fn transfer_record(&self, blend: &TaskBlend, transferred: &Scored, own: &Scored) -> TransferRecord {
        let loss_of = |scored: &Scored| self.folds.held_out.loss_share(&self.logits(scored)).min(MAX_LOSS);
        let loss = loss_of(transferred);
        let is_shared =
            |candidate: &TaskCandidate| !candidate.linear().is_some_and(TaskMember::is_individual);
        let shared = self.ranked().into_iter().filter(|(candidate, _)| is_shared(candidate));
        // The share of the skill that only weighing the sources gave.
        let locality = match shared.map(|(_, scored)| loss_of(scored)).reduce(f64::min) {
            None => 1.0,
            Some(_) if blend.rule() == Rule::Pooled => 0.0,
            Some(least) => ((least.min(1.0) - loss) / (1.0 - loss).max(MIN_SKILL)).clamp(0.0, 1.0),
        };
        TransferRecord { loss, own_loss: loss_of(own), locality }
    }

    /// With one labelled task, nothing shows how tasks differ. Its effect is a level, which follows its labels through time.
    fn effects_of_one_task(&self, features: Features, scores: &Matrix) -> Effects {
        let left = residuals(&self.folds.scored.targets, scores, self.options.learner.of_heads());
        let order = self.folds.scored.history.order();
        // A shift in the level is in one step from a label to the next, but in all the residuals after it.
        let steps = order.windows(2).map(|pair| squared_distance(left.row(pair[0]), left.row(pair[1])));
        let squares = match order.len() > 1 {
            true => steps.sum::<f32>() / (2 * (order.len() - 1)) as f32,
            false => dot(left.values(), left.values()) / left.rows() as f32,
        };
        let noise = f64::from(squares) / left.columns() as f64;
        Effects { slopes: 0.0, noise, ..Effects::of_penalty(features, DEFAULT_OWN_PENALTY) }
            .ageing(self.options.half_life)
    }

    /// Learns the threshold from how each scored task fared by transfer, and with its `own` labels too.
    fn settle_threshold(&self, blend: &mut TaskBlend, transferred: &Evaluation, own: &Evaluation) {
        let folds = self.folds;
        let targets = &self.folds.scored.targets;
        let means = mean_row(targets, None);
        let guess = folds.evaluate(&Matrix::from_fn(targets.rows(), means.len(), |_, column| means[column]));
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
