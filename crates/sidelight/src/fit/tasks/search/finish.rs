//! What is settled once the members are: smoothing, the use of a task's own labels, calibration and the threshold.

use super::Searcher;
use super::menu::{Menu, affords_smoothing};
use crate::fit::tasks::calibrate::Judged;
use crate::fit::tasks::ground::{Ground, Tested};
use crate::fit::tasks::workshop::Bench;
use crate::linear::column_means;
use crate::matrix::Matrix;
use crate::tasks::{Centring, Trial, learn_threshold, own_offset, smoothing_offset};
use crate::{Result, Run, TaskBlend, Transfer};

const OWN_PENALTIES: [f64; 4] = [0.03, 0.3, 3.0, 30.0];

impl Searcher<'_, '_> {
    /// `judged` has the held-out scores of the blend's members together.
    pub(super) fn finish(&mut self, blend: &mut TaskBlend, mut judged: Judged, menu: &Menu) -> Result<()> {
        let (ground, run) = (self.ground, self.run);
        blend.calibrations = [judged.calibration; 2];
        if !ground.by_task {
            return Ok(());
        }
        let may_shift = !self.options.is_untuned();
        let judge = |scores| Judged::new(scores, ground, may_shift, run);
        let features = blend.members[blend.adapting()].features;
        let own = self.gather(|stage| {
            with_own_labels(stage.ground, stage.workshop.bench(features, false, run)?, &judged.scores, run)
        })?;
        let own = own.into_iter().map(judge).zip(OWN_PENALTIES);
        let own = own.max_by(|a, b| a.0.score().total_cmp(&b.0.score()));
        let Some((own, own_penalty)) = own else { return Ok(()) };
        let wanted = self.options.transfer == Transfer::Central || own.score() > judged.score();

        let width = self.stages[0].workshop.bench(features, false, run)?.basis.width();
        if menu.spreads_labels && affords_smoothing(self.scene, width, judged.scores.columns()) {
            let smoothed = self.gather(|stage| {
                let bench = stage.workshop.bench(features, false, run)?;
                smoothed(stage.ground, bench, &stage.scene.centring, &judged.scores, run)
            })?;
            let smoothed = smoothed.into_iter().next().map(judge);
            if let Some(smoothed) = smoothed.filter(|smoothed| smoothed.lead(&judged, ground) > 1.0) {
                (blend.smoothing, blend.calibrations, judged) = (true, [smoothed.calibration; 2], smoothed);
            }
        }
        if menu.own_offsets && wanted {
            (blend.own_penalty, blend.calibrations[1]) = (Some(own_penalty), own.calibration);
        }
        if self.options.threshold.is_none() {
            let means: Vec<f32> =
                column_means(&ground.targets, None).into_iter().map(|mean| mean as f32).collect();
            let guess = judge(Matrix::from_fn(ground.targets.rows(), means.len(), |_, column| means[column]));
            let trial = |tested: &Tested| {
                let mean = |of: &Judged| {
                    of.terms[tested.rows.clone()].iter().sum::<f64>() / tested.rows.len() as f64
                };
                let nearest = ground.reach(&self.scene.discrepancies, tested).into_iter().fold(2.0, f32::min);
                let (transfer_gain, own_gain) = (mean(&judged) - mean(&guess), mean(&own) - mean(&guess));
                Trial { discrepancy: nearest.into(), transfer_gain, own_gain }
            };
            let trials: Vec<Trial> = ground.tested.iter().map(trial).collect();
            blend.threshold = learn_threshold(&trials).unwrap_or(blend.threshold);
        }
        Ok(())
    }
}

fn of_piece(all: &Matrix, tested: &Tested) -> Matrix {
    all.view().row_range(tested.rows.clone()).to_matrix()
}

/// The scores once they are smoothed over each task's own neighbours, as the only alternative.
fn smoothed(
    ground: &Ground,
    bench: &Bench,
    centring: &Centring,
    scores: &Matrix,
    run: &Run,
) -> Result<Vec<Matrix>> {
    let smoothed = ground.each(|tested| {
        let (piece, features) = (&ground.pieces[tested.piece], Ground::features(&bench.lessons, tested));
        let (rows, mut scores) = (piece.inputs.head(tested.rows.len()), of_piece(scores, tested));
        let placed = bench.basis.place(&rows, centring, &piece.level);
        let offset = smoothing_offset(&placed, (&features, bench.basis.spread), &scores, &[], run)?;
        scores.add_scaled(1.0, &offset.apply(&features));
        Ok(vec![scores])
    });
    Ok(ground.stack(smoothed?))
}

/// For each of [`OWN_PENALTIES`], the scores once each half of a task's rows has learned from the other half's labels.
fn with_own_labels(ground: &Ground, bench: &Bench, scores: &Matrix, run: &Run) -> Result<Vec<Matrix>> {
    let corrected = ground.each(|tested| {
        run.check()?;
        let (features, count) = (Ground::features(&bench.lessons, tested), tested.rows.len());
        let (scores, targets) = (of_piece(scores, tested), of_piece(&ground.targets, tested));
        let mut corrected = vec![scores.clone(); OWN_PENALTIES.len()];
        for half in (0..2).filter(|_| count > 1) {
            let [known, others] = [half, 1 - half].map(|first| (first..count).step_by(2).collect::<Vec<_>>());
            let weights: Vec<f32> =
                known.iter().map(|&row| ground.weights[tested.rows.start + row]).collect();
            let [features, scores, targets, unseen] =
                [(&features, &known), (&scores, &known), (&targets, &known), (&features, &others)]
                    .map(|(all, rows)| all.take_rows(rows));
            for (corrected, penalty) in corrected.iter_mut().zip(OWN_PENALTIES) {
                let scale = (penalty, bench.basis.spread);
                let offsets = own_offset(&features, &scores, (&targets, &weights), ground.learner, scale)?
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
    });
    Ok(ground.stack(corrected?))
}
