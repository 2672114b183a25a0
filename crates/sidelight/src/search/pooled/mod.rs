//! The search for one model of all rows: a few unlike candidates, averaged by validation on the labelled rows.

mod candidate;
mod dependent_rows;
mod fixed;
mod head;
mod inputs;
mod predicted_side;
mod representation;
mod screen;

pub use candidate::try_members;
pub use dependent_rows::{note_copies, with_dependence};
pub use inputs::{PooledInputs, split_by};
pub use representation::{learn_encoder, learn_sparse_encoder};
pub use screen::{SideRelation, side_relation};

use self::fixed::{fit_only, refit};
use self::representation::{label_free_part, reads_sparse};
use super::calibration::{FittedCalibration, log_shares};
use super::conclusion::{Conclusion, Tried, Validation, conclude};
use super::trials::{drop_ablated, warn_if_shortened};
use super::{AnyBlend, EnsembleSize, Options, OutOfFold, Prior, Search, pooled_candidates};
use crate::data::TargetCoding;
use crate::encoder::FittedEncoder;
use crate::learners::Fitted;
use crate::linear::Affine;
use crate::matrix::Matrix;
use crate::predictor::{Predictor, Weighted};
use crate::side::{Blend, LossCurve, MainLoss, Member, Problem, Procedure, Uses};
use crate::tasks::HalfLife;
use crate::uncertainty::{HeldOutRows, Reliability};
use crate::{Error, Result, Run};

/// A fitted model, and how it came about.
pub struct ChosenPooled {
    pub encoders: Vec<FittedEncoder>,
    pub predictor: Predictor,
    /// The map of the sparse view whose outputs follow the features that the encoders read.
    pub learned: Option<Matrix>,
    pub losses: Vec<LossCurve>,
    /// The options that fit it again with no search.
    pub recipe: Options,
    pub search: Option<Search>,
    pub out_of_fold: Option<OutOfFold>,
    pub reliability: Reliability,
}

/// Fits the model that `options` name, searching over whatever they leave open. `problem` has labels.
pub fn search_pooled(
    problem: &Problem<'_>,
    coding: &TargetCoding,
    options: &Options,
    run: &Run,
) -> Result<ChosenPooled> {
    let run = run.within(options.time_limit);
    let chosen = search_in_time(problem, coding, &options.for_labels(problem, coding), &run)?;
    warn_if_shortened(&run);
    Ok(chosen)
}

fn search_in_time(
    problem: &Problem<'_>,
    coding: &TargetCoding,
    options: &Options,
    run: &Run,
) -> Result<ChosenPooled> {
    let inputs = PooledInputs::new(problem, options, run)?;
    options.scoring.resolve(&inputs.rows.target)?;
    if let Some(blend) = options.pooled_blend() {
        return refit(blend, inputs, coding, options, run);
    }
    let mut members = pooled_candidates(&inputs, options, run)?;
    if let [only] = &mut members[..] {
        // Probabilities that were fitted by least squares need held-out rows, to become logits.
        let needs_calibration = only.loss == MainLoss::Squared && coding.classes().is_some();
        if let Some(member) = on_sparse_view(only, &inputs) {
            *only = member;
        } else if !needs_calibration {
            if !only.has_own_learner() {
                return fit_only(only, inputs, coding, options, run);
            }
            let blend = Blend { members: vec![Member { weight: 1.0, ..only.clone() }], prior_weight: 1.0 };
            return refit(&blend, inputs, coding, options, run);
        }
    }
    drop_ablated(&mut members, Member::name, run);
    let inputs = inputs.with_folds_for(&members, run);
    let outcomes = try_members(&members, &inputs, options, run, |candidate, run| {
        // Under a time limit, what is trained first gets the most.
        let fitted = candidate.fit_all(run)?;
        Ok((candidate.out_of_fold(&inputs.split.all_folds(), &inputs.rows.target, run)?, fitted))
    })?;
    let borrowed = outcomes
        .iter()
        .map(|outcome| outcome.as_ref().map(|(scores, fitted)| (scores, fitted)).map_err(|error| &**error));
    conclude_pooled(&members, &borrowed.collect::<Vec<_>>(), &inputs, coding, options)
}

/// The ensemble, given each candidate's out-of-fold scores and its fit to all labels. At least one has them.
pub fn conclude_pooled(
    members: &[Member],
    outcomes: &[Result<(&Matrix, &Fitted), &Error>],
    inputs: &PooledInputs<'_>,
    coding: &TargetCoding,
    options: &Options,
) -> Result<ChosenPooled> {
    let tried = members.iter().zip(outcomes).map(|(member, outcome)| Tried {
        name: member.name(),
        uses: member.uses(),
        prior: Prior { share: member.weight as f32, loss: member.loss },
        outcome: outcome.map(|(scores, _)| scores),
    });
    let folds = inputs.split.all_folds();
    let held_out = (!folds.is_empty()).then(|| inputs.held_out(&folds));
    let validation = Validation {
        held_out: held_out.as_ref(),
        folds: folds.len(),
        subject: format!("{} labelled rows", inputs.rows.labelled()),
        coding,
        scoring: options.scoring,
        size: EnsembleSize::SINGLE_MODEL,
        cross_fits: true,
    };
    let Conclusion { weights, logits, mut search } = conclude(&tried.collect::<Vec<_>>(), &validation)?;
    let uses_side = members.iter().any(|member| member.uses() == Uses::SideData);
    if inputs.rows.whole.side.is_some() && options.pattern.is_none() && !uses_side {
        search.reason +=
            " The side data was left out: the inputs predict none of it, and no teacher could use it.";
    }
    search.note_half_life(inputs.half_life);
    let kept = || (0..outcomes.len()).filter(|&position| weights.shares[position] > 0.0);
    let weighted =
        |position: usize| Member { weight: weights.factors[position].into(), ..members[position].clone() };
    let blend = Blend { members: kept().map(weighted).collect(), prior_weight: weights.prior_weight.into() };
    let fitted = kept().filter_map(|position| Some(outcomes[position].ok()?.1.clone()));
    let out_of_fold = logits.as_ref().and_then(|logits| held_out_predictions(logits, inputs));
    let reliability = reliability(logits, inputs, coding)?;
    Ok(ChosenPooled {
        search: Some(search),
        out_of_fold,
        reliability,
        ..assemble(blend, fitted, inputs, options)
    })
}

/// The rows of all folds with their `logits`, unless there are none.
fn held_out_predictions(logits: &Matrix, inputs: &PooledInputs<'_>) -> Option<OutOfFold> {
    let folds = inputs.split.all_folds();
    let rows = inputs.rows.in_table(&inputs.split.scored(&folds));
    (logits.rows() > 0).then(|| OutOfFold::new(inputs.held_out(&folds), logits.clone(), rows))
}

/// What a model keeps of its out-of-fold `logits`, if rows were held out.
fn reliability(
    logits: Option<Matrix>,
    inputs: &PooledInputs<'_>,
    coding: &TargetCoding,
) -> Result<Reliability> {
    let Some(logits) = logits else { return Ok(Reliability::too_few_labels()) };
    let folds = inputs.split.all_folds();
    let sample = &inputs.rows.sample;
    let rows = inputs.split.scored(&folds);
    let held_out = inputs.held_out(&folds);
    let rows = HeldOutRows {
        holdout: inputs.holdout(),
        target: held_out.target,
        logits,
        with_own_labels: None,
        pooled: None,
        weights: rows.iter().map(|&row| sample.own_weight(row)).collect(),
        clusters: held_out.clusters,
        groups: None,
        inputs: sample.features.take_rows(&rows),
        tasks: None,
    };
    Reliability::fit(&rows, coding)
}

/// The ensemble that `blend` describes, from its `fitted` members.
fn assemble(
    blend: Blend,
    fitted: impl Iterator<Item = Fitted>,
    inputs: &PooledInputs<'_>,
    options: &Options,
) -> ChosenPooled {
    let mut ensemble = Fitted::sum(blend.members.iter().zip(fitted).map(|(member, mut fitted)| {
        fitted.losses.iter_mut().for_each(|curve| curve.name = format!("{}: {}", member.name(), curve.name));
        (member.weight as f32, fitted)
    }));
    let prior = FittedCalibration { inverse_temperature: 1.0, prior_weight: blend.prior_weight as f32 };
    let mut encoders = ensemble.take_encoders();
    let width = inputs.rows.whole.features.columns();
    if ensemble.sparse.is_some() {
        let outputs = ensemble.outputs;
        let head = Affine::sum_of_parts(1, outputs);
        let parts = [ensemble.predictor, Predictor::Linear { encoder: encoders.len(), head }];
        ensemble.predictor =
            Predictor::Ensemble(parts.map(|predictor| Weighted { weight: 1.0, predictor }).into());
        encoders =
            encoders.into_iter().map(|encoder| FittedEncoder::Columns(0..width).then(encoder)).collect();
        encoders.push(FittedEncoder::Columns(width..width + outputs));
    }
    ChosenPooled {
        encoders,
        learned: ensemble.sparse,
        predictor: ensemble
            .predictor
            .calibrated(prior.with(&log_shares(&inputs.rows.target, &inputs.rows.weights))),
        losses: ensemble.losses,
        recipe: Options {
            blend: Some(AnyBlend::Pooled(blend)),
            time_limit: None,
            ..settled(options, inputs)
        },
        search: None,
        out_of_fold: None,
        reliability: Reliability::default(),
    }
}

/// The `options`, with the half-life that was chosen for the `inputs`.
fn settled(options: &Options, inputs: &PooledInputs<'_>) -> Options {
    let half_life = match inputs.half_life {
        Some(time) => HalfLife::Given(time),
        None if inputs.rows.whole.time.is_some() => HalfLife::None,
        None => options.half_life,
    };
    Options { half_life, ..options.clone() }
}

/// The `only` candidate with what it leaves open settled, if it then reads the sparse view. It needs folds to be calibrated.
fn on_sparse_view(only: &Member, inputs: &PooledInputs<'_>) -> Option<Member> {
    let mut member = only.clone();
    if member.loss == MainLoss::Auto {
        let learns_classes = inputs.rows.target.classes().is_some() && member.maker().is_none();
        member.loss = if learns_classes { MainLoss::Softmax } else { MainLoss::Squared };
    }
    if member.procedure == Procedure::Auto && !member.shaping().is_empty() {
        member.procedure = Procedure::Decoupled;
    }
    let is_sparse = reads_sparse(&member, &inputs.rows.whole) && label_free_part(&member, inputs).is_some();
    is_sparse.then_some(member)
}
