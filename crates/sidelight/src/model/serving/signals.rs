//! Where in a signal the evidence lies: by how much a score falls when one stretch of it, or one band, is made like the fit's mean.
//!
//! For one row, the signal itself is changed, so a burst is found wherever it lies. A model keeps no signals, so for the model as a whole
//! the features of stand-ins are changed, each by its share in the stretch or the band.

use std::ops::Range;

use serde::Serialize;

use super::Serving;
use super::words::log_odds;
use crate::data::{element_name, step_places};
use crate::features::{Curve, Part, Preprocessor, SignalCode};
use crate::linear::{argmax, map_blocks};
use crate::matrix::Matrix;
use crate::model::FittedModel;
use crate::signal::{Signal, ViewKind, resampled, triangle, within_band};
use crate::{Result, Run};

/// The most stretches and bands. Each has at least the steps that follow.
const PARTS: usize = 40;
const STRETCH_STEPS: usize = 2;
const BAND_STEPS: usize = 4;
/// The most points of a signal that are given for a plot.
const DRAWN_STEPS: usize = 400;
/// The stand-ins over which a model's effects are averaged. They put a mean size within a fifth.
const STAND_INS: usize = 24;

/// The evidence in one signal, or in the columns that form a curve.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SignalEvidence {
    /// The column's name; or for a curve, those of its first and last columns.
    pub column: String,
    /// The positions of those columns among the model's inputs.
    pub columns: Range<usize>,
    /// Each channel of the signal, averaged down to at most 400 points. For a whole model, it is the mean signal.
    pub channels: Vec<Series>,
    /// The effect of each stretch, by its middle. Places are the numbers in the columns' names if they have any, and else count the steps.
    pub along: Series,
    /// The effect of each band, by its middle frequency in cycles a step. A curve has none.
    pub bands: Series,
    /// For a whole model, each view's share of the signal's effect.
    pub views: Vec<(ViewKind, f64)>,
}

/// Values by place.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Series {
    /// Ascending or descending.
    pub places: Vec<f64>,
    /// One for each place.
    pub values: Vec<f64>,
}

/// The steps of one signal, and what they are called.
struct Axis {
    steps: usize,
    /// The place of each step, if the names of the columns give them.
    places: Option<Vec<f64>>,
}

impl Axis {
    /// Of so many `steps`, the first of those that have these `names`.
    fn new(steps: usize, names: Option<Vec<String>>) -> Self {
        Self {
            steps,
            places: names.and_then(|names| step_places(&names)).filter(|places| places.len() >= steps),
        }
    }

    fn of_signal(code: &SignalCode, steps: usize) -> Self {
        let of_first_channel = |names: &[String]| names.iter().step_by(code.channels()).cloned().collect();
        Self::new(steps, code.step_columns.as_ref().map(|own| of_first_channel(&own.names)))
    }

    fn stretches(&self) -> usize {
        (self.steps / STRETCH_STEPS).clamp(1, PARTS)
    }

    fn bands(&self) -> usize {
        (self.steps / BAND_STEPS).clamp(1, PARTS)
    }

    /// The `values` of equal stretches, by their middles.
    fn along(&self, values: Vec<f64>) -> Series {
        let middle = |stretch: usize| {
            let step = (stretch as f64 + 0.5) * self.steps as f64 / values.len() as f64 - 0.5;
            let Some(places) = &self.places else { return step };
            let [before, after] =
                [step.floor(), step.ceil()].map(|own| places[(own as usize).min(self.steps - 1)]);
            before + step.fract() * (after - before)
        };
        Series { places: (0..values.len()).map(middle).collect(), values }
    }

    /// One channel's `series`, where `unscaled` gives the user's values.
    fn drawn(&self, series: &[f32], unscaled: impl Fn(f32) -> f64) -> Series {
        self.along(resampled(series, self.steps.min(DRAWN_STEPS)).into_iter().map(unscaled).collect())
    }
}

fn by_band(values: Vec<f64>) -> Series {
    let places = (0..values.len()).map(|band| (band as f64 + 0.5) / (2 * values.len()) as f64).collect();
    Series { places, values }
}

/// The evidence of a column of signals, with no effects yet.
fn of_signal(
    inputs: &Preprocessor,
    column: usize,
    code: &SignalCode,
    signal: &Signal,
    axis: &Axis,
) -> SignalEvidence {
    let drawn = |(channel, series)| axis.drawn(series, |value| code.views.channels.unscaled(channel, value));
    SignalEvidence {
        column: inputs.name_of(column),
        columns: column..column + 1,
        channels: signal.0.iter_rows().enumerate().map(drawn).collect(),
        along: Series::default(),
        bands: Series::default(),
        views: Vec::new(),
    }
}

/// The evidence of a `curve` in a row with these `features`. Given each feature's share in each stretch, `effects` gives theirs.
fn of_curve(
    inputs: &Preprocessor,
    curve: &Curve,
    features: &[f32],
    effects: &dyn Fn(&Matrix) -> Result<Vec<f64>>,
) -> Result<SignalEvidence> {
    let parts = &inputs.parts()[curve.parts.clone()];
    let name = |part: &Part<'_>| {
        let column = inputs.name_of(part.column);
        part.element.map(|element| element_name(&column, element)).unwrap_or(column)
    };
    let steps = parts.len() / curve.channels;
    let axis = Axis::new(steps, Some(parts.iter().step_by(curve.channels).map(name).collect()));
    let mut shares = Matrix::zeros(axis.stretches(), features.len());
    for (position, part) in parts.iter().enumerate() {
        let place = ((position / curve.channels) as f64 + 0.5) / steps as f64;
        for (stretch, own) in shares.iter_rows_mut().enumerate() {
            own[part.features.clone()].fill(triangle(stretch, axis.stretches(), place));
        }
    }
    let value = |part: &Part<'_>| {
        part.code
            .as_number()
            .map_or(0.0, |code| (code.centre + code.unit() * f64::from(features[part.features.start])) as f32)
    };
    let drawn = |channel: usize| {
        axis.drawn(
            &parts.iter().skip(channel).step_by(curve.channels).map(value).collect::<Vec<_>>(),
            f64::from,
        )
    };
    let (first, last) = (parts[0].column, parts[parts.len() - 1].column);
    let column = match first == last {
        true => inputs.name_of(first),
        false => format!("{} to {}", inputs.name_of(first), inputs.name_of(last)),
    };
    Ok(SignalEvidence {
        column,
        columns: first..last + 1,
        channels: (0..curve.channels).map(drawn).collect(),
        along: axis.along(effects(&shares)?),
        bands: Series::default(),
        views: Vec::new(),
    })
}

/// A copy of a row's `features` for each row of `shares`, in which those from the `first` on have lost their share.
fn without_shares(features: &[f32], first: usize, shares: &Matrix) -> Matrix {
    let mut rows = Matrix::zeros(0, features.len());
    for own in shares.iter_rows() {
        let mut row = features.to_vec();
        row[first..].iter_mut().zip(own).for_each(|(feature, share)| *feature *= 1.0 - share);
        rows.push_row(&row);
    }
    rows
}

/// How a `signal` differs from the `mean` one: in each of the `axis`'s stretches, then in each of its bands, and last in its level.
///
/// The level is set apart, since taking a baseline out of one stretch would cut a notch that no real signal has.
fn deviations<'a>(
    signal: &Signal,
    mean: &Signal,
    axis: &'a Axis,
) -> impl Fn(usize) -> Matrix + Sync + use<'a> {
    let mut shape = signal.0.clone();
    shape.add_scaled(-1.0, &mean.0);
    let means: Vec<f32> = shape.iter_rows().map(|series| resampled(series, 1)[0]).collect();
    let level = Matrix::from_fn(shape.rows(), axis.steps, |channel, _| means[channel]);
    shape.add_scaled(-1.0, &level);
    move |part: usize| match part.checked_sub(axis.stretches()) {
        None => Matrix::from_fn(shape.rows(), axis.steps, |channel, step| {
            shape[(channel, step)] * triangle(part, axis.stretches(), (step as f64 + 0.5) / axis.steps as f64)
        }),
        Some(band) if band < axis.bands() => {
            let edges = [band, band + 1].map(|edge| edge as f64 / (2 * axis.bands()) as f64);
            let values = shape.iter_rows().flat_map(|series| within_band(series, edges));
            Matrix::new(shape.rows(), axis.steps, values.collect())
        }
        Some(_) => level.clone(),
    }
}

impl Serving<'_> {
    /// For one `row`, the evidence in each of its signals and curves. An effect is the row's score less its score with that part made like
    /// the fit's mean. The score is a regressor's prediction, or the log odds of the predicted class.
    pub fn signals(&self, row: usize, run: &Run) -> Result<Vec<SignalEvidence>> {
        let own = self.only_row(row)?;
        let inputs = self.model.preprocessor();
        let coding = self.model.coding()?;
        let bound = inputs.bind(&own)?;
        let features = bound.features(1, |_| 0)?;
        let task = self.task_models()[self.task_of(row)];
        let logits = self.model.dense_logits(&features, &[task])?;
        let predicted = argmax(logits.row(0));
        let score = |logits: &[f32]| match coding.classes() {
            Some(_) => log_odds(logits, predicted),
            None => coding.explained(logits)[0] * self.exposure_of(row),
        };
        let effects = |changed: &Matrix| -> Result<Vec<f64>> {
            let others = self.model.dense_logits(changed, &[task])?;
            Ok(others.iter_rows().map(|other| score(logits.row(0)) - score(other)).collect())
        };

        let mut found = Vec::new();
        for part in inputs.parts() {
            let Some(code) = part.code.as_signal() else { continue };
            let Some(signal) =
                bound.table().arrays(bound.position(&part)).and_then(|all| code.signal(all, 0))
            else {
                continue;
            };
            let axis = Axis::of_signal(code, signal.steps());
            let deviation = deviations(&signal, &code.views.mean_signal(signal.steps()), &axis);
            let without = |changed: Range<usize>| {
                run.check()?;
                let mut rest = signal.clone();
                rest.0.add_scaled(-1.0, &deviation(changed.start));
                let mut row = features.row(0).to_vec();
                code.views.write(&rest, &mut row[part.features.clone()]);
                Ok(row)
            };
            let count = axis.stretches() + axis.bands() + 1;
            let changed =
                run.install(|| map_blocks(count, 1, without).into_iter().collect::<Result<Vec<_>>>())?;
            let mut along = effects(&Matrix::new(count, features.columns(), changed.concat()))?;
            let of_level = along.pop().unwrap_or(0.0);
            let bands = by_band(along.split_off(axis.stretches()));
            along.iter_mut().for_each(|effect| *effect += of_level / axis.stretches() as f64);
            found.push(SignalEvidence {
                along: axis.along(along),
                bands,
                ..of_signal(inputs, part.column, code, &signal, &axis)
            });
        }
        for curve in inputs.curves() {
            found.push(of_curve(inputs, curve, features.row(0), &|shares| {
                effects(&without_shares(features.row(0), 0, shares))
            })?);
        }
        Ok(found)
    }
}

impl FittedModel {
    /// The evidence in each signal and curve, for rows like those of the fit. An effect is the mean size of what a part does to the
    /// scores, as a share of that of all parts of its signal.
    #[doc(hidden)]
    pub fn signal_evidence(&self, run: &Run) -> Result<Vec<SignalEvidence>> {
        let inputs = self.preprocessor();
        if !inputs.has_signals_or_curves() {
            return Ok(Vec::new());
        }
        let likelihood = self.coding()?.likelihood();
        let own = self.profile()?.stand_ins(inputs, STAND_INS).dense;
        let rows = own.beside(&Matrix::zeros(STAND_INS, inputs.width() - inputs.own_width()));
        let logits = self.dense_logits(&rows, &[None])?;
        let sizes = |first: usize, shares: &Matrix| -> Result<Vec<f64>> {
            let mut sizes = vec![0.0; shares.rows()];
            for (features, logits) in rows.iter_rows().zip(logits.iter_rows()) {
                run.check()?;
                let mut changes =
                    run.install(|| self.dense_logits(&without_shares(features, first, shares), &[None]))?;
                changes.add_to_rows(&logits.iter().map(|logit| -logit).collect::<Vec<_>>());
                for (size, change) in sizes.iter_mut().zip(changes.iter_rows()) {
                    *size +=
                        likelihood.link().centred(change, likelihood.outputs()).map(f64::abs).sum::<f64>();
                }
            }
            Ok(sizes)
        };

        let mut found = Vec::new();
        for part in inputs.parts() {
            let Some(code @ SignalCode { views, .. }) = part.code.as_signal() else { continue };
            let axis = Axis::of_signal(code, views.steps);
            let spans: Vec<_> = views.spans().collect();
            let by_view = Matrix::from_fn(spans.len(), views.width(), |view, feature| {
                spans[view].1.contains(&feature).into()
            });
            let mut along = sizes(part.features.start, &views.shares_along(axis.stretches()))?;
            let mut bands = sizes(part.features.start, &views.shares_by_band(axis.bands()))?;
            let mut of_views = sizes(part.features.start, &by_view)?;
            // Each of the two plots gets the share of the views that it shows.
            scale_to(1.0, &mut of_views);
            let of_views: Vec<(ViewKind, f64)> =
                spans.iter().map(|(view, _)| view.kind).zip(of_views).collect();
            let has_places: f64 =
                of_views.iter().filter(|(kind, _)| kind.has_places()).map(|(_, share)| share).sum();
            scale_to(has_places, &mut along);
            scale_to((1.0 - has_places).max(0.0), &mut bands);
            found.push(SignalEvidence {
                along: axis.along(along),
                bands: by_band(bands),
                views: of_views,
                ..of_signal(inputs, part.column, code, &views.mean_signal(views.steps), &axis)
            });
        }
        for curve in inputs.curves() {
            let mut evidence =
                of_curve(inputs, curve, &vec![0.0; inputs.width()], &|shares| sizes(0, shares))?;
            scale_to(1.0, &mut evidence.along.values);
            found.push(evidence);
        }
        Ok(found)
    }
}

/// Makes the `sizes` add up to a `total`, unless all are 0.
fn scale_to(total: f64, sizes: &mut [f64]) {
    let sum = sizes.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    sizes.iter_mut().for_each(|size| *size = *size / sum * total);
}
