//! What is settled once the members are: smoothing, the use of a task's own labels, calibration and the threshold.

use super::folds::ScoredTask;
use super::members::{CLEAR_LEAD, TaskSearch};
use super::views::{FoldView, across_views};
use crate::linear::column_means;
use crate::matrix::Matrix;
use crate::search::candidates::{TaskCandidates, affords_smoothing};
use crate::search::held_out::Evaluation;
use crate::tasks::{OffsetProblem, SourceFeatures, TaskBlend, Transfer, Trial, learn_threshold};
use crate::{Result, Run};

const OWN_PENALTIES: [f64; 4] = [0.03, 0.3, 3.0, 30.0];

impl TaskSearch<'_> {
    /// Completes `blend`, whose members together have these out-of-fold `scores`. Returns the out-of-fold logits of a task
    /// without labels.
    pub fn settle_effects(
        &self,
        blend: &mut TaskBlend,
        scores: &Matrix,
        candidates: &TaskCandidates,
    ) -> Result<Matrix> {
        let (folds, run) = (self.folds, self.run);
        let logits = |scores: &Matrix, of: &Evaluation| {
            of.calibration.with(&folds.held_out.log_shares).apply(&folds.evidence(scores))
        };
        let mut transferred = folds.evaluate(scores);
        let mut out_of_fold = logits(scores, &transferred);
        blend.calibrations = [folds.calibration(transferred.calibration); 2];
        let features = blend.offset_features();
        if !folds.by_task {
            return Ok(out_of_fold);
        }
        let own = across_views(self.views, |view| {
            let features = view.cache.get(features, run)?;
            view.by_task(|task| self.with_own_labels(task, &features, scores))
        })?;
        let own = own.iter().map(|scores| folds.evaluate(scores)).zip(OWN_PENALTIES);
        let Some((own, own_penalty)) = own.max_by(|a, b| a.0.score().total_cmp(&b.0.score())) else {
            return Ok(out_of_fold);
        };
        let own_labels_help = self.options.transfer == Transfer::Central || own.score() > transferred.score();
        let (inputs, width) = (self.views[0].inputs, self.views[0].cache.get(features, run)?.basis.width());
        if candidates.spreads_labels && affords_smoothing(inputs.size, width, scores.columns()) {
            let smoothed = across_views(self.views, |view| {
                let features = view.cache.get(features, run)?;
                view.by_task(|task| Ok(vec![smoothed(task, view, &features, scores, run)?]))
            })?;
            let evaluation = folds.evaluate(&smoothed[0]);
            if self.lead(&evaluation, &transferred) > CLEAR_LEAD {
                (blend.smoothing, blend.calibrations) =
                    (true, [folds.calibration(evaluation.calibration); 2]);
                (out_of_fold, transferred) = (logits(&smoothed[0], &evaluation), evaluation);
            }
        }
        if candidates.own_offsets && own_labels_help {
            (blend.own_penalty, blend.calibrations[1]) =
                (Some(own_penalty), folds.calibration(own.calibration));
        }
        self.settle_threshold(blend, &transferred, &own);
        Ok(out_of_fold)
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

    /// For each of [`OWN_PENALTIES`], a task's scores once each half of its rows has learned from the other half's labels.
    fn with_own_labels(
        &self,
        task: &ScoredTask,
        features: &SourceFeatures,
        scores: &Matrix,
    ) -> Result<Vec<Matrix>> {
        self.run.check()?;
        let (own, scores, count) = (features.task(task.source), rows_of(scores, task), task.rows.len());
        let mut corrected = vec![scores.clone(); OWN_PENALTIES.len()];
        for half in (0..2).filter(|_| count > 1) {
            let [known, others] = [half, 1 - half].map(|first| (first..count).step_by(2).collect::<Vec<_>>());
            let (seen, unseen) = (own.take_rows(&known), own.inputs.take_rows(&others));
            let problem = OffsetProblem {
                features: &seen.inputs,
                spread: features.basis.spread,
                scores: &scores.take_rows(&known),
            };
            for (corrected, penalty) in corrected.iter_mut().zip(OWN_PENALTIES) {
                let offsets = problem
                    .solve(&seen.targets, &seen.weights, self.options.learner, penalty)?
                    .apply(&unseen);
                for (&row, offsets) in others.iter().zip(offsets.iter_rows()) {
                    corrected
                        .row_mut(row)
                        .iter_mut()
                        .zip(offsets)
                        .for_each(|(score, offset)| *score += offset);
                }
            }
        }
        Ok(corrected)
    }
}

fn rows_of(all: &Matrix, task: &ScoredTask) -> Matrix {
    all.view().row_range(task.rows.clone()).to_matrix()
}

/// A task's scores once they are smoothed over its own neighbours.
fn smoothed(
    task: &ScoredTask,
    view: &FoldView<'_>,
    features: &SourceFeatures,
    scores: &Matrix,
    run: &Run,
) -> Result<Matrix> {
    let (own, mut scores) = (&view.labelled[task.source], rows_of(scores, task));
    let [rows, whitened] = [own, features.task(task.source)].map(|rows| rows.inputs.head(task.rows.len()));
    let places = features.basis.place(&rows, &view.inputs.centring, &own.level)?;
    let offset = OffsetProblem { features: &whitened, spread: features.basis.spread, scores: &scores }
        .smoothing(&places, &[], run)?;
    scores.add_scaled(1.0, &offset.apply(&whitened));
    Ok(scores)
}
