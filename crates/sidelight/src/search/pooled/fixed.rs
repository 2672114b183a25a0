//! Fits that leave nothing to search for. They hold rows out only to learn how far off the model is.

use super::inputs::is_retrained;
use super::{
    Blend, ChosenPooled, Member, Options, PooledInputs, assemble, held_out_predictions, reliability, settled,
    try_members,
};
use crate::data::TargetCoding;
use crate::learners::{Fitted, Fold, Learner, NetworkLearner, Targets, TrainingRows};
use crate::linear::map_blocks;
use crate::matrix::Matrix;
use crate::search::OutOfFold;
use crate::search::calibration::FittedCalibration;
use crate::search::ensemble::weighted_sum;
use crate::uncertainty::Reliability;
use crate::{Error, Result, Run};

/// Why no rows are held out, if none are. The `costly` members would train their encoders in each fold.
fn obstacle<'a>(mut costly: impl Iterator<Item = &'a Member>, options: &Options) -> Option<Reliability> {
    match options.intervals {
        Some(false) => Some(Reliability::turned_off()),
        None if costly.any(|member| !member.encoder.is_linear()) => Some(Reliability::unknown(
            "that takes training its network several times; fit it again with intervals=True (--intervals true)",
        )),
        _ => None,
    }
}

/// The one model that the options leave, with its head tuned in full.
pub fn fit_only(
    only: &Member,
    inputs: PooledInputs<'_>,
    coding: &TargetCoding,
    options: &Options,
    run: &Run,
) -> Result<ChosenPooled> {
    let obstacle = obstacle([only].into_iter(), options);
    let count = if inputs.rows.labelled() >= 150 { 3 } else { 5 };
    let inputs = if obstacle.is_some() { inputs } else { inputs.with_folds(count, run) };
    let rows = &inputs.rows;
    let Fitted { encoders, predictor, losses, .. } = train(only, options, rows, &[], None, &inputs, run)?;
    let (reliability, out_of_fold) = match obstacle {
        Some(unknown) => (unknown, None),
        None => validated(out_of_fold(only, options, &inputs, run), &inputs, coding, run)?,
    };
    let Member { pattern, procedure, encoder, loss, .. } = only.clone();
    let recipe = Options { pattern: Some(pattern), procedure, encoder, loss, ..settled(options, &inputs) };
    let encoders = encoders.into_iter().map(std::sync::Arc::unwrap_or_clone).collect();
    Ok(ChosenPooled {
        encoders,
        predictor,
        learned: None,
        losses,
        recipe,
        search: None,
        out_of_fold,
        reliability,
    })
}

/// The scores of the `only` member on every fold's rows. The folds of a large table learn from the sample alone, so that they add
/// little to its cost.
fn out_of_fold(only: &Member, options: &Options, inputs: &PooledInputs<'_>, run: &Run) -> Result<Matrix> {
    let sample = inputs.rows.of_sample();
    let folds: Vec<Fold> =
        inputs.split.folds.iter().map(|fold| fold.within(&inputs.rows.positions)).collect();
    let of_fold = |fold: usize| {
        let fitted =
            train(only, options, &sample, &folds, Some(fold), inputs, &run.part("fold", fold).silenced())?;
        fitted.scores(&sample.sample.features.take_rows(&folds[fold].scored), None)
    };
    let mut stacked = Matrix::zeros(0, sample.target.outputs());
    for scores in map_blocks(folds.len(), 1, |fold| of_fold(fold.start)) {
        stacked.append_rows(&scores?);
    }
    Ok(stacked)
}

/// Trains the `only` member on these `rows`, without the `fold` if there is one.
fn train(
    only: &Member,
    options: &Options,
    rows: &TrainingRows<'_>,
    folds: &[Fold],
    fold: Option<usize>,
    inputs: &PooledInputs<'_>,
    run: &Run,
) -> Result<Fitted> {
    let labels = &rows.target.hiding(fold.map_or(&[], |fold| &folds[fold].withheld));
    let targets = Targets { labels, soft: None, weights: &inputs.weights_of(labels) };
    NetworkLearner { rows, folds, recipe: options.recipe(only) }.fit(fold, &targets, run)
}

/// The ensemble that `blend` describes.
pub fn refit(
    blend: &Blend,
    inputs: PooledInputs<'_>,
    coding: &TargetCoding,
    options: &Options,
    run: &Run,
) -> Result<ChosenPooled> {
    let obstacle = obstacle(blend.members.iter().filter(|member| is_retrained(member, &inputs)), options);
    let inputs = if obstacle.is_some() { inputs } else { inputs.with_folds_for(&blend.members, run) };
    let untimed = Options { time_limit: None, ..options.clone() };
    let folds = inputs.split.all_folds();
    let outcomes = try_members(&blend.members, &inputs, &untimed, run, |candidate, run| {
        Ok((candidate.fit_all(run)?, candidate.out_of_fold(&folds, &inputs.rows.target, run)))
    })?;
    let failed =
        |error| Error::Input(format!("a member of the blend cannot be fitted to this data: {error}"));
    let (fitted, scores): (Vec<_>, Vec<_>) =
        outcomes.into_iter().collect::<Result<Vec<_>, _>>().map_err(failed)?.into_iter().unzip();
    let logits = scores.into_iter().collect::<Result<Vec<Matrix>>>().map(|scores| {
        let weights: Vec<f32> = blend.members.iter().map(|member| member.weight as f32).collect();
        let prior = FittedCalibration { inverse_temperature: 1.0, prior_weight: blend.prior_weight as f32 };
        prior
            .with(&inputs.held_out(&folds).log_shares)
            .apply(&weighted_sum(&scores.iter().collect::<Vec<_>>(), &weights))
    });
    let (reliability, out_of_fold) = match obstacle {
        Some(unknown) => (unknown, None),
        None => validated(logits, &inputs, coding, run)?,
    };
    Ok(ChosenPooled {
        reliability,
        out_of_fold,
        ..assemble(blend.clone(), fitted.into_iter(), &inputs, options)
    })
}

/// What the model keeps of its out-of-fold `logits`. A fold that fails costs it only that.
fn validated(
    logits: Result<Matrix>,
    inputs: &PooledInputs<'_>,
    coding: &TargetCoding,
    run: &Run,
) -> Result<(Reliability, Option<OutOfFold>)> {
    run.check()?;
    match logits {
        Ok(logits) => {
            let predictions = held_out_predictions(&logits, inputs);
            Ok((reliability((logits.rows() > 0).then_some(logits), inputs, coding)?, predictions))
        }
        Err(error) => {
            let why = format!("it could not be fitted with some labels held out ({error}); label more rows");
            Ok((Reliability::unknown(&why), None))
        }
    }
}
