//! The views of a signal. No one of them suits all jobs, so a search tries each, and the labels decide.
//!
//! The sizes were chosen on the sets of `benchmarks/signals.py`, in other draws than it reports. Larger banks of filters still gain a
//! little, but every row carries all features through a fit.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::bands::push_powers;
use super::summaries::{push_summaries, series_width};
use super::{ChannelScale, FeatureScale, Filters, RAMPS, Ramps, Signal, resampled};
use crate::linear::map_blocks;
use crate::matrix::Matrix;
use crate::random::Random;
use crate::simd::Instructions;
use crate::{Result, Run};

/// About the most features of the steps, and of one slope, over all channels. A longer signal is averaged down.
const STEP_FEATURES: usize = 1024;
const SLOPE_FEATURES: usize = 384;
/// A channel's slope is taken at no more places than this, which smooths it as a spectroscopist would.
const SLOPE_PLACES: usize = 128;
/// The most features of the summaries, unless those of the whole signal are more. No stretch has fewer than five steps.
const SUMMARY_FEATURES: usize = 768;
const MAX_HALVINGS: usize = 3;
const STRETCH_STEPS: usize = 5;
/// The longest window of a spectrum, over all channels.
const WINDOW_VALUES: usize = 1024;
/// The filters of the convolutions, of those on the normalised signal, and of the energies.
const FILTERS: usize = 256;
const NORMALISED_FILTERS: usize = 160;
const ENERGY_FILTERS: usize = 256;
/// A power or an energy is taken by its logarithm down to this share of its usual size.
const LOGARITHM_FLOOR: f64 = 0.02;

/// What a view shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ViewKind {
    /// The values themselves, on one scale for each channel.
    Steps,
    /// Their smoothed slope.
    Slope,
    /// The same once each recording is normalised.
    NormalisedSlope,
    /// Energies and quantiles.
    Quantiles,
    /// The logarithm of the power at each frequency.
    Bands,
    /// How often, and how strongly, random patterns occur.
    Convolutions,
    /// The same once each recording is normalised.
    NormalisedConvolutions,
    /// The logarithm of the energy that random filters pass.
    Energies,
}

impl ViewKind {
    /// In the order of their features.
    pub const ALL: [Self; 8] = [
        Self::Steps,
        Self::Slope,
        Self::NormalisedSlope,
        Self::Quantiles,
        Self::Bands,
        Self::Convolutions,
        Self::NormalisedConvolutions,
        Self::Energies,
    ];

    /// In words.
    pub fn name(self) -> &'static str {
        match self {
            Self::Steps => "steps",
            Self::Slope => "slope",
            Self::NormalisedSlope => "normalised slope",
            Self::Quantiles => "quantiles",
            Self::Bands => "band powers",
            Self::Convolutions => "convolutions",
            Self::NormalisedConvolutions => "normalised convolutions",
            Self::Energies => "filter energies",
        }
    }

    /// Whether its features come from places along the signal. Those of the others come from all of it.
    pub fn has_places(self) -> bool {
        matches!(self, Self::Steps | Self::Slope | Self::NormalisedSlope | Self::Quantiles)
    }

    /// Whether it reads the [normalised](Signal::normalised) signal.
    pub fn is_normalised(self) -> bool {
        matches!(self, Self::NormalisedSlope | Self::NormalisedConvolutions)
    }
}

/// How a view's features are found, before they are scaled.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Extractor {
    /// Each channel, [resampled] to so many steps.
    Steps(usize),
    /// The same, and then each step less the second before it.
    Slope(usize),
    /// The summaries of stretches that were halved so many times.
    Quantiles(usize),
    /// The powers in a window of so many steps.
    Bands(usize),
    /// The means over each filter's ramps, and its largest output.
    Convolutions(Filters, Ramps),
    /// The mean size of each filter's output.
    Energies(Filters),
}

impl Extractor {
    /// For signals like those of the `sample`, which usually have so many `steps`.
    fn fit(kind: ViewKind, sample: &[&Signal], steps: usize) -> Self {
        let channels = sample[0].channels();
        // The filters depend on no seed, so the same rows always give the same features.
        let random = &mut Random::new(0).stream(kind.name());
        match kind {
            ViewKind::Steps => Self::Steps(steps.min((STEP_FEATURES / channels).max(8))),
            ViewKind::Slope | ViewKind::NormalisedSlope => {
                Self::Slope(steps.clamp(3, (SLOPE_FEATURES / channels).clamp(8, SLOPE_PLACES)))
            }
            ViewKind::Quantiles => {
                let fits = |&depth: &usize| {
                    3 * channels * series_width(depth) <= SUMMARY_FEATURES && steps >> depth >= STRETCH_STEPS
                };
                Self::Quantiles((1..=MAX_HALVINGS).rev().find(fits).unwrap_or(0))
            }
            ViewKind::Bands => {
                Self::Bands(1 << (steps / 2).clamp(8, (WINDOW_VALUES / channels).max(16)).ilog2())
            }
            ViewKind::Convolutions | ViewKind::NormalisedConvolutions => {
                let count = if kind.is_normalised() { NORMALISED_FILTERS } else { FILTERS };
                let filters = Filters::random(count, channels, steps, random);
                let ramps = filters.ramps(sample, random);
                Self::Convolutions(filters, ramps)
            }
            ViewKind::Energies => Self::Energies(Filters::random(ENERGY_FILTERS, channels, steps, random)),
        }
    }

    fn width(&self, channels: usize) -> usize {
        match self {
            Self::Steps(count) => channels * count,
            Self::Slope(count) => channels * (count - 2),
            Self::Quantiles(depth) => 3 * channels * series_width(*depth) + 1,
            Self::Bands(window) => channels * (window / 2 + 1),
            Self::Convolutions(filters, _) => filters.count() * (RAMPS + 1),
            Self::Energies(filters) => filters.count(),
        }
    }

    /// The features of a `signal`.
    pub fn extract(&self, signal: &Signal) -> Vec<f32> {
        let mut features = Vec::with_capacity(self.width(signal.channels()));
        match self {
            Self::Steps(count) => {
                signal.0.iter_rows().for_each(|own| features.extend(resampled(own, *count)))
            }
            Self::Slope(count) => {
                for series in signal.0.iter_rows() {
                    features.extend(resampled(series, *count).windows(3).map(|three| three[2] - three[0]));
                }
            }
            Self::Quantiles(depth) => push_summaries(signal, *depth, &mut features),
            Self::Bands(window) => push_powers(signal, *window, &mut features),
            Self::Convolutions(filters, ramps) => {
                filters.push_pooled(signal, Some(ramps), Instructions::best(), &mut features)
            }
            Self::Energies(filters) => filters.push_pooled(signal, None, Instructions::best(), &mut features),
        }
        features
    }

    fn fit_scale(&self, sample: &Matrix, channels: usize) -> FeatureScale {
        let of_channel = sample.columns() / channels;
        let (bend, alike) = match self {
            Self::Steps(_) | Self::Slope(_) => (None, of_channel),
            Self::Quantiles(_) => (Some(1.0), 1),
            Self::Bands(_) => (Some(LOGARITHM_FLOOR), of_channel),
            Self::Convolutions(..) => (None, 1),
            Self::Energies(_) => (Some(LOGARITHM_FLOOR), 1),
        };
        FeatureScale::fit(sample, bend, alike, SignalViews::VARIANCE)
    }

    fn is_valid(&self, channels: usize, most_values: usize) -> bool {
        match self {
            Self::Steps(count) => (1..=STEP_FEATURES).contains(count),
            Self::Slope(count) => (3..=SLOPE_PLACES).contains(count),
            Self::Quantiles(depth) => *depth <= MAX_HALVINGS,
            Self::Bands(window) => window.is_power_of_two() && (2..=WINDOW_VALUES).contains(window),
            Self::Convolutions(filters, ramps) => filters.is_valid(Some(ramps), channels, most_values),
            Self::Energies(filters) => filters.is_valid(None, channels, most_values),
        }
    }
}

/// One view, fitted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct View {
    /// What it shows.
    pub kind: ViewKind,
    /// From a signal to its features.
    pub extractor: Extractor,
    /// From those to the ones that learners read.
    pub scale: FeatureScale,
}

/// Some views of one kind of signal, side by side.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SignalViews {
    /// From the user's values to a signal.
    pub channels: ChannelScale,
    /// The median length in the fit.
    pub steps: usize,
    /// In the order of their features.
    pub views: Vec<View>,
}

impl SignalViews {
    /// Each view has the variance of this many columns of numbers.
    pub const VARIANCE: f64 = 4.0;
    /// The most recordings that views need to be fitted to. They put a standard deviation within 5%.
    pub const SAMPLED_ROWS: usize = 256;

    /// All views, for some `recordings` whose values go step by step. There is at least one, and none is empty.
    pub fn fit(recordings: &[Vec<f64>], channels: usize, run: &Run) -> Result<Self> {
        let scale = ChannelScale::fit(recordings, channels);
        let signals: Vec<Signal> = recordings.iter().map(|values| scale.signal(values)).collect();
        let normalised: Vec<Signal> = signals.iter().map(Signal::normalised).collect();
        let mut lengths: Vec<usize> = signals.iter().map(Signal::steps).collect();
        lengths.sort_unstable();
        let steps = lengths[lengths.len() / 2];
        let fit_view = |kind: ViewKind| {
            let sample: Vec<&Signal> =
                if kind.is_normalised() { &normalised } else { &signals }.iter().collect();
            let extractor = Extractor::fit(kind, &sample, steps);
            let mut features = Matrix::zeros(0, extractor.width(channels));
            for signal in sample {
                run.check()?;
                features.push_row(&extractor.extract(signal));
            }
            Ok(View { kind, scale: extractor.fit_scale(&features, channels), extractor })
        };
        let views = map_blocks(ViewKind::ALL.len(), 1, |kind| fit_view(ViewKind::ALL[kind.start]));
        Ok(Self { channels: scale, steps, views: views.into_iter().collect::<Result<_>>()? })
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        self.views.iter().map(|view| view.scale.width()).sum()
    }

    /// Each view, with the positions of its features.
    pub fn spans(&self) -> impl Iterator<Item = (&View, Range<usize>)> {
        self.views.iter().scan(0, |end, view| {
            *end += view.scale.width();
            Some((view, *end - view.scale.width()..*end))
        })
    }

    /// With only the view of this `kind`.
    pub fn only(&self, kind: ViewKind) -> Self {
        let views = self.views.iter().filter(|view| view.kind == kind).cloned().collect();
        Self { channels: self.channels.clone(), steps: self.steps, views }
    }

    /// Writes the `features` of a `signal`.
    pub fn write(&self, signal: &Signal, features: &mut [f32]) {
        let normalised = std::cell::LazyCell::new(|| signal.normalised());
        for (view, span) in self.spans() {
            let own = &mut features[span];
            own.copy_from_slice(&view.extractor.extract(if view.kind.is_normalised() {
                &normalised
            } else {
                signal
            }));
            view.scale.apply(own);
        }
    }

    /// The mean of the fit's signals, stretched to so many `steps`. It is 0 without the view of the steps.
    pub fn mean_signal(&self, steps: usize) -> Signal {
        let channels = self.channels.channels();
        let mut mean = Matrix::zeros(channels, steps);
        if let Some(View { scale, .. }) = self.views.iter().find(|view| view.kind == ViewKind::Steps) {
            for (series, own) in mean.iter_rows_mut().zip(scale.centres.chunks(scale.width() / channels)) {
                series.copy_from_slice(&resampled(own, steps));
            }
        }
        Signal(mean)
    }

    /// Returns true if views that were read from a file can be used on signals of at most `most_values` steps times channels.
    pub fn is_valid(&self, most_values: usize) -> bool {
        let channels = self.channels.channels();
        let is_valid = |View { extractor, scale, .. }: &View| {
            extractor.is_valid(channels, most_values)
                && scale.is_valid(extractor.width(channels))
                && scale.width() > 0
        };
        channels > 0
            && self.channels.factors.len() == channels
            && (1..=most_values / channels).contains(&self.steps)
            && !self.views.is_empty()
            && self.views.iter().all(is_valid)
    }
}
