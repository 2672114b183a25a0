//! Chooses the distribution of a regressor's labels, before the search.
//!
//! Ridge regression is fitted to the labels and to their logarithms, and the two are set against each other on one loss: the
//! Poisson deviance of their leave-one-out means. A whole search under each link would take twice as long, and
//! `benchmarks/amounts.py` shows what that could gain.

use crate::data::{Categories, Scoring, TargetCoding};
use crate::encoder::{ChosenView, EncoderOptions, Signals};
use crate::features::Preprocessor;
use crate::likelihood::tweedie::weighted_mean;
use crate::likelihood::{Distribution, MeanMap, Tweedie, deviance};
use crate::linear::RidgePath;
use crate::matrix::Matrix;
use crate::search::Options;
use crate::signal::ViewKind;
use crate::tasks::LearnerKind;
use crate::{Result, Run, ensure};

/// The most labels that the two are fitted to.
const JUDGING_ROWS: usize = 400;
/// Past this many rows, the doubt is no longer chance, but whether other learners agree with ridge regression.
const MAX_EVIDENCE_ROWS: usize = 200;
/// How much one held-out row counts next to the prior, as in an ensemble.
const TRUST: f64 = 0.4;
/// Labels that vary by less than this share of their mean have a logarithm that is as good as straight.
const MIN_VARIATION: f64 = 0.25;
/// The prior log-odds of a log link rise by this for each unit of the positive labels' coefficient of variation, from 0 at
/// that of numbers whose logarithm has a standard deviation of 1, up to a limit. Zeros are left out: a score from 0 to 5 that is mostly 0 has no long tail.
const ODDS_PER_VARIATION: f64 = 4.0;
const EVEN_VARIATION: f64 = 1.31;
const MAX_ODDS: f64 = 6.0;
/// A row's deviance counts in full up to about this quantile of all, and logarithmically beyond. One city among villages is
/// missed by any model that has not seen it, and must not decide.
const USUAL_QUANTILE: f64 = 0.95;
/// A line bends towards 0 where it is within about its own standard error of that: the error of a label, times this, over the
/// root of their number.
const BEND_ERRORS: f64 = 2.0;
/// Where a line may start to rise: after these shares of as many rows as have the label 0. Trees and kernels find such a
/// threshold, as in the power for cooling, so the line is granted it too.
const HINGES: [f64; 3] = [0.0, 0.8, 1.0];

/// The labelled rows of a fit.
pub struct LabelledRows<'a> {
    pub labels: &'a [f64],
    pub weights: &'a [f32],
    pub tasks: Option<&'a Categories>,
    /// What makes their features.
    pub inputs: &'a Preprocessor,
    /// The features of some of them, by their positions.
    pub features: &'a dyn Fn(&[usize]) -> Result<Matrix>,
}

/// Whether a fit with these `options` may give labels with this `coding` a log link.
pub fn may_have_log_link(coding: &TargetCoding, options: &Options) -> bool {
    let TargetCoding::Numbers { mean, scale, floor } = *coding else { return false };
    // Whoever names an encoder or an estimator means that model. With an exposure, a line is one in the logarithm.
    let is_free =
        options.encoder == EncoderOptions::Auto || (options.has_exposure && options.encoder.is_linear());
    let is_open = options.blend.is_none() && options.learner != LearnerKind::Foreign && is_free;
    let is_skewed = options.has_exposure || scale >= MIN_VARIATION * mean;
    match options.distribution {
        Distribution::Auto => is_open && floor.is_some() && mean > 0.0 && is_skewed,
        named => named.power().is_some(),
    }
}

/// The coding of these `rows`, given their `normal` one, if they [may have a log link](may_have_log_link).
pub fn choose_distribution(
    normal: &TargetCoding,
    rows: &LabelledRows<'_>,
    options: &Options,
    run: &Run,
) -> Result<TargetCoding> {
    let named = options.distribution;
    let mean = weighted_mean(rows.labels.iter().copied(), rows.weights);
    let has_zeros = rows.labels.contains(&0.0);
    ensure!(
        named != Distribution::Gamma || !has_zeros,
        Input,
        "the gamma distribution is for positive labels, but some are 0; use \"tweedie\""
    );
    if mean <= 0.0 {
        // A negative one is refused with its row when it is coded.
        ensure!(
            named == Distribution::Auto,
            Input,
            "the {named} distribution needs positive labels; use \"normal\""
        );
        return Ok(normal.clone());
    }
    let amounts: Vec<f64> = rows.labels.iter().map(|label| (label / mean).max(0.0)).collect();
    let tweedie = Tweedie::of(&amounts, rows.weights, named.power().unwrap_or(1.0));
    let with_power = |power: f64| TargetCoding::Amounts {
        mean,
        deviation: normal.units().scale,
        likelihood: Tweedie { power, ..tweedie },
        map: MeanMap::usual(&tweedie),
    };
    if let Some(power) = named.power() {
        return Ok(with_power(power));
    }

    if !run.keeps("log link") {
        return Ok(normal.clone());
    }
    let picked = run.random("distribution").sample(amounts.len(), JUDGING_ROWS);
    let mut views = with_views_of_signals((rows.features)(&picked)?, rows.inputs)?;
    if let Some(tasks) = rows.tasks.map(|all| all.take_rows(&picked)) {
        let flag = |row: usize, task: usize| f32::from(tasks.codes()[row] as usize == task);
        let flags = Matrix::from_fn(picked.len(), tasks.levels().len(), flag);
        views.iter_mut().for_each(|features| *features = features.beside(&flags));
    }
    let amounts: Vec<f64> = picked.iter().map(|&row| amounts[row]).collect();
    let weights: Vec<f32> = picked.iter().map(|&row| rows.weights[row]).collect();
    let left_out = |coded: &dyn Fn(f64) -> f32| -> Result<Vec<f32>> {
        let labels = Matrix::from_fn(amounts.len(), 1, |row, _| coded(amounts[row]));
        let mut best = (f64::INFINITY, Vec::new());
        for features in &views {
            let path = RidgePath::new(features, &labels, Some(&weights))?;
            let penalty = path.best_penalty();
            let error = path.leave_one_out_error(penalty);
            if error < best.0 || best.1.is_empty() {
                best = (error, path.leave_one_out(penalty).into_values());
            }
        }
        Ok(best.1)
    };
    let multiplied =
        tweedie.best_means(&left_out(&|amount| tweedie.working_label(amount))?, &amounts, &weights);
    if !options.has_exposure {
        let scores = left_out(&|amount| normal.score(mean * amount))?;
        let line = bent(normal, &scores, &amounts, mean, rows.labels.len());
        let power =
            if matches!(options.scoring, Scoring::R2 | Scoring::NegMeanSquaredError) { 0.0 } else { 1.0 };
        let ratio_from = |share: f64| {
            let added = hinged(&line, &scores, share, &amounts, &weights);
            loss_ratio(&amounts, [&added, &multiplied], &weights, power)
        };
        let zeros = amounts.iter().filter(|&&amount| amount == 0.0).count() as f64 / amounts.len() as f64;
        let ratio = HINGES.map(|share| ratio_from(share * zeros)).into_iter().fold(f64::INFINITY, f64::min);
        let evidence = 0.5 * TRUST * picked.len().min(MAX_EVIDENCE_ROWS) as f64 * ratio.ln();
        let prior = (ODDS_PER_VARIATION * (variation_of_positive(rows) - EVEN_VARIATION)).min(MAX_ODDS);
        if evidence + prior < 0.0 {
            return Ok(line);
        }
    }
    // Counts.
    if has_zeros && rows.labels.iter().all(|label| label.fract() == 0.0) {
        return Ok(with_power(1.0));
    }

    // Minus the logarithm of a normal likelihood with the variance that a power gives, which zeros do not break.
    let misfit = |power: f64| {
        let pearson = sum_over(&amounts, &multiplied, &weights, |amount, mean| {
            (amount - mean).powi(2) / mean.powf(power)
        });
        pearson.ln() + power * multiplied.iter().map(|mean| mean.ln()).sum::<f64>() / amounts.len() as f64
    };
    let powers = Distribution::LOGARITHMIC
        .into_iter()
        .map(|(_, power)| power)
        .filter(|&power| power < 2.0 || !has_zeros);
    Ok(with_power(powers.min_by(|&a, &b| misfit(a).total_cmp(&misfit(b))).unwrap_or(1.0)))
}

/// All `features`, and then each view of any signals among the `inputs`. A law that is exact in one view, as absorbance is in the steps of
/// a spectrum, is lost among all of them.
fn with_views_of_signals(features: Matrix, inputs: &Preprocessor) -> Result<Vec<Matrix>> {
    let mut views = Vec::new();
    if inputs.has_signals() {
        let signals = Signals::of_columns(inputs);
        for kind in ViewKind::ALL {
            views.push(
                signals
                    .encoder(ChosenView { with_others: true, ..ChosenView::of(kind) })?
                    .transform(&features)?,
            );
        }
    }
    views.insert(0, features);
    Ok(views)
}

/// The `normal` coding of this many `labels`, with the bend that suits these held-out `scores` of `amounts`. A mean of 0 says
/// that a positive label cannot happen, which noisy labels never show.
fn bent(normal: &TargetCoding, scores: &[f32], amounts: &[f64], mean: f64, labels: usize) -> TargetCoding {
    let units = normal.units();
    let mut errors: Vec<f64> = scores
        .iter()
        .zip(amounts)
        .map(|(&score, amount)| (units.restored(score.into()) - mean * amount).abs())
        .collect();
    errors.sort_unstable_by(f64::total_cmp);
    // Five normal errors in six are below 1.4 standard deviations, and the largest few say little of the rest.
    let deviation = errors[errors.len() * 5 / 6] / 1.4;
    let bend = (BEND_ERRORS * deviation / (labels as f64).sqrt()).min(0.5 * mean);
    TargetCoding::Numbers {
        mean: units.mean,
        scale: units.scale,
        floor: units.floor.map(|floor| floor.max(bend)),
    }
}

/// The means of a `line`'s held-out `scores`, if this `share` of the lowest stand for 0. They have the total of the `amounts`.
fn hinged(line: &TargetCoding, scores: &[f32], share: f64, amounts: &[f64], weights: &[f32]) -> Vec<f64> {
    let units = line.units();
    let mut numbers: Vec<f64> = scores.iter().map(|&score| units.restored(score.into())).collect();
    if share > 0.0 {
        let mut sorted = numbers.clone();
        sorted.sort_unstable_by(f64::total_cmp);
        let start = sorted[(share * (sorted.len() - 1) as f64) as usize];
        numbers.iter_mut().for_each(|number| *number -= start);
    }
    let means: Vec<f64> = numbers.into_iter().map(|number| units.kept_positive(number)).collect();
    let total = |pick: fn(f64, f64) -> f64| sum_over(amounts, &means, weights, pick);
    let factor =
        if share > 0.0 { total(|amount, _| amount) / total(|_, mean| mean) } else { units.mean.recip() };
    means.iter().map(|mean| (factor * mean).max(1e-3)).collect()
}

/// The deviance of the first `means` of these `amounts`, over that of the second.
fn loss_ratio(amounts: &[f64], means: [&[f64]; 2], weights: &[f32], power: f64) -> f64 {
    let of_rows = |own: &[f64]| -> Vec<f64> {
        amounts.iter().zip(own).map(|(&amount, &mean)| deviance(amount, mean, power)).collect()
    };
    let mut all = means.map(of_rows).concat();
    all.sort_unstable_by(f64::total_cmp);
    let usual = all[(USUAL_QUANTILE * all.len() as f64) as usize].max(f64::MIN_POSITIVE.sqrt());
    let loss =
        |own| sum_over(amounts, own, weights, |amount, mean| (deviance(amount, mean, power) / usual).ln_1p());
    loss(means[0]) / loss(means[1])
}

/// The standard deviation of the labels above 0, over their mean.
fn variation_of_positive(rows: &LabelledRows<'_>) -> f64 {
    let positive = || rows.labels.iter().zip(rows.weights).filter(|(label, _)| **label > 0.0);
    let moment =
        |power: i32| positive().map(|(label, &weight)| f64::from(weight) * label.powi(power)).sum::<f64>();
    (moment(2) * moment(0) / moment(1).powi(2) - 1.0).max(0.0).sqrt()
}

/// The weighted sum of a `term` of each amount and its mean. It is never 0.
fn sum_over(amounts: &[f64], means: &[f64], weights: &[f32], term: impl Fn(f64, f64) -> f64) -> f64 {
    let terms = amounts.iter().zip(means).map(|(&amount, &mean)| term(amount, mean));
    terms.zip(weights).map(|(own, &weight)| own * f64::from(weight)).sum::<f64>().max(f64::MIN_POSITIVE)
}
