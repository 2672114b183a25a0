//! Random dilated convolutions, pooled over the steps, as in ROCKET (Dempster, Petitjean and Webb, 2020).
//!
//! As in MiniRocket, a feature is the share of a filter's outputs that pass one of their quantiles. Here that threshold is a short ramp, so
//! that rounding cannot tip the steps of a flat stretch all at once. As in MultiRocket, some filters read the differences between steps.

use pulp::Simd;
use serde::{Deserialize, Serialize};

use super::Signal;
use crate::matrix::Matrix;
use crate::random::Random;
use crate::simd::{Instructions, Kernel, fma};
use crate::tensor::Tensor;

/// The weights of a filter, and the most channels that it sums. Both are MiniRocket's.
pub const TAPS: usize = 9;
const MAX_MIXED: usize = 9;
/// The thresholds of a filter.
pub const RAMPS: usize = 4;
/// So many filters in turn share a dilation. The first half of them read past the ends of the signal.
const RUN: usize = 8;
/// The outputs that the thresholds come from. They put a quantile within two points.
const SAMPLED_OUTPUTS: usize = 768;
/// A ramp covers this share of the outputs.
const RAMP_SHARE: f64 = 0.1;
/// The widest vector, in numbers.
const LANES: usize = 16;
const LANE_NUMBERS: [f32; LANES] = [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];

/// A bank of filters.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Filters {
    /// `filters × TAPS`.
    pub weights: Matrix,
    /// The steps between two taps of each.
    pub dilations: Tensor<u32>,
    /// For each, 1 for the series that it sums and 0 for the others. They are the channels, and then their differences.
    pub mixes: Matrix,
}

/// For each filter, the starts and the widths of its ramps. A feature is the mean of `clamp(output − start, 0, width)`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ramps {
    /// `filters × RAMPS`.
    pub starts: Matrix,
    /// The same.
    pub widths: Matrix,
}

impl Filters {
    /// So many filters for signals of about these `steps`. Their reach grows evenly in ratio, from nine steps to all.
    pub fn random(count: usize, channels: usize, steps: usize, random: &mut Random) -> Self {
        let longest = ((steps - 1) / (TAPS - 1)).max(1) as f64;
        let mut filters = Self {
            weights: Matrix::zeros(count, TAPS),
            dilations: Tensor::default(),
            mixes: Matrix::zeros(count, 2 * channels),
        };
        for filter in 0..count {
            let place = ((filter / RUN) as f64 + 0.5) / count.div_ceil(RUN) as f64;
            filters.dilations.push((longest + 1.0).powf(place) as u32);

            // Of five filters, two read the differences, and one the level as well as the shape.
            let first_series = if filter % 5 < 2 { channels } else { 0 };
            let level = if filter % 5 == 2 { 0.4 } else { 0.0 };
            let weights = filters.weights.row_mut(filter);
            weights.fill_with(|| random.normal() as f32);
            let mean = weights.iter().sum::<f32>() / TAPS as f32;
            weights.iter_mut().for_each(|weight| *weight += level - mean);

            let mixed = ((channels.min(MAX_MIXED) + 1) as f64).powf(random.uniform()) as usize;
            for channel in random.sample(channels, mixed) {
                filters.mixes.row_mut(filter)[first_series + channel] = 1.0;
            }
        }
        filters
    }

    /// The number of filters.
    pub fn count(&self) -> usize {
        self.dilations.len()
    }

    /// The steps from a `filter`'s middle tap to its last.
    pub fn reach(&self, filter: usize) -> usize {
        TAPS / 2 * self.dilations[filter] as usize
    }

    /// The steps at each end of a signal of so many `steps` for which a `filter` has no output. Past the ends, a signal is 0.
    pub fn margin(&self, filter: usize, steps: usize) -> usize {
        let reach = self.reach(filter);
        if filter % RUN < RUN / 2 || steps <= 2 * reach { 0 } else { reach }
    }

    /// The series that a `filter` sums.
    fn sources(&self, filter: usize) -> impl Iterator<Item = usize> {
        (0..self.mixes.columns()).filter(move |&series| self.mixes[(filter, series)] != 0.0)
    }

    /// A `filter`'s output at one `step`. It reads these `sources`.
    fn output(&self, filter: usize, sources: &[usize], signal: &Signal, step: usize) -> f32 {
        let value = |series: usize, step: usize| match series.checked_sub(signal.channels()) {
            None => signal.0[(series, step)],
            Some(channel) => signal.0[(channel, step)] - signal.0[(channel, step.saturating_sub(1))],
        };
        let mut sum = 0.0;
        for (tap, weight) in self.weights.row(filter).iter().enumerate() {
            let place = (step + tap * self.dilations[filter] as usize).checked_sub(self.reach(filter));
            if let Some(place) = place.filter(|&place| place < signal.steps()) {
                sum += weight * sources.iter().map(|&series| value(series, place)).sum::<f32>();
            }
        }
        sum
    }

    /// Ramps at quantiles of the outputs on a `sample` of signals. The golden ratio spreads those quantiles evenly over the filters.
    pub fn ramps(&self, sample: &[&Signal], random: &mut Random) -> Ramps {
        let empty = Matrix::zeros(self.count(), RAMPS);
        let mut ramps = Ramps { starts: empty.clone(), widths: empty };
        for filter in 0..self.count() {
            let sources: Vec<usize> = self.sources(filter).collect();
            let draw = |draw: usize| {
                let signal = sample[draw * sample.len() / SAMPLED_OUTPUTS];
                let margin = self.margin(filter, signal.steps());
                self.output(filter, &sources, signal, margin + random.below(signal.steps() - 2 * margin))
            };
            let mut outputs: Vec<f32> = (0..SAMPLED_OUTPUTS).map(draw).collect();
            outputs.sort_unstable_by(f32::total_cmp);
            let quantile = |share: f64| outputs[(share * (SAMPLED_OUTPUTS - 1) as f64) as usize];
            // Most outputs may be equal, and a ramp must stay wider than their rounding.
            let least_width = 1e-3 * (quantile(0.95) - quantile(0.05)) + 1e-6;
            for ramp in 0..RAMPS {
                let offset = (filter as f64 * 0.618_033_988_7).fract();
                let share = (ramp as f64 + offset) / RAMPS as f64 * (1.0 - RAMP_SHARE);
                let start = quantile(share);
                ramps.starts.row_mut(filter)[ramp] = start;
                ramps.widths.row_mut(filter)[ramp] = (quantile(share + RAMP_SHARE) - start).max(least_width);
            }
        }
        ramps
    }

    /// Adds, for each filter, the mean over each of its `ramps` and then its largest output. Without ramps, it adds the mean size of
    /// its outputs.
    pub fn push_pooled(
        &self,
        signal: &Signal,
        ramps: Option<&Ramps>,
        instructions: Instructions,
        features: &mut Vec<f32>,
    ) {
        let padding = (0..self.count()).map(|filter| self.reach(filter)).max().unwrap_or(0);
        let steps = signal.steps();
        let mut padded = Matrix::zeros(2 * signal.channels(), steps + 2 * padding + LANES);
        let differences = signal.differences();
        for (place, series) in
            padded.iter_rows_mut().zip(signal.0.iter_rows().chain(differences.0.iter_rows()))
        {
            place[padding..padding + steps].copy_from_slice(series);
        }
        instructions.run(Pooling { filters: self, ramps, padded: &padded, padding, steps, features });
    }

    /// Returns true if a bank that was read from a file suits signals of so many `channels` and at most `most_steps`.
    pub(super) fn is_valid(&self, ramps: Option<&Ramps>, channels: usize, most_steps: usize) -> bool {
        let has_columns =
            |matrix: &Matrix, columns: usize| (matrix.rows(), matrix.columns()) == (self.count(), columns);
        has_columns(&self.weights, TAPS)
            && has_columns(&self.mixes, 2 * channels)
            && self
                .dilations
                .iter()
                .all(|&dilation| (1..=most_steps / channels).contains(&(dilation as usize)))
            && ramps.is_none_or(|own| has_columns(&own.starts, RAMPS) && has_columns(&own.widths, RAMPS))
    }
}

/// All filters on one signal.
struct Pooling<'a> {
    filters: &'a Filters,
    ramps: Option<&'a Ramps>,
    /// Each series, with `padding` zeros before its `steps`, and after them as many and a vector more.
    padded: &'a Matrix,
    padding: usize,
    steps: usize,
    features: &'a mut Vec<f32>,
}

impl Kernel for Pooling<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { filters, ramps, padded, padding, steps, features } = self;
        let own_steps = padding..padding + steps.next_multiple_of(LANES);
        let mut mixed = vec![0.0; padded.columns()];
        for filter in 0..filters.count() {
            let mut sources = filters.sources(filter);
            let mut series = padded.row(sources.next().unwrap_or(0));
            if let Some(second) = sources.next() {
                let sum = &mut mixed[own_steps.clone()];
                sum.copy_from_slice(&series[own_steps.clone()]);
                for source in [second].into_iter().chain(sources) {
                    add(simd, &padded.row(source)[own_steps.clone()], sum);
                }
                series = &mixed;
            }

            let margin = filters.margin(filter, steps);
            let count = steps - 2 * margin;
            let first_tap = padding + margin - filters.reach(filter);
            let outputs = Outputs::new(simd, filters, filter, &series[first_tap..], count);
            let share = (count as f32).recip();
            let Some(Ramps { starts, widths }) = ramps else {
                features.push(share * outputs.sum_of_sizes());
                continue;
            };
            let (sums, largest) = outputs.sum_ramps(starts.row(filter), widths.row(filter));
            features.extend(sums.map(|sum| share * sum));
            features.push(largest);
        }
    }
}

#[inline(always)]
fn add<S: Simd>(simd: S, values: &[f32], sums: &mut [f32]) {
    for (sum, &value) in S::as_mut_simd_f32s(sums).0.iter_mut().zip(S::as_simd_f32s(values).0) {
        *sum = simd.add_f32s(*sum, value);
    }
}

/// One filter's outputs, `Σ weights[k] · series[t + k · dilation]`. They are pooled as they are made, so the arithmetic of one
/// vector overlaps the loads of the next.
struct Outputs<'a, S: Simd> {
    simd: S,
    /// Each weight, with the vectors that it multiplies.
    taps: [(S::f32s, &'a [S::f32s]); TAPS],
    /// The position of the last vector, and which of its lanes hold outputs.
    last: usize,
    last_lanes: S::m32s,
}

impl<'a, S: Simd> Outputs<'a, S> {
    /// The first `count` outputs of a `filter`. The `series` starts at the first one's first tap.
    #[inline(always)]
    fn new(simd: S, filters: &Filters, filter: usize, series: &'a [f32], count: usize) -> Self {
        let last = (count - 1) / S::F32_LANES;
        let weights = filters.weights.row(filter);
        let dilation = filters.dilations[filter] as usize;
        let mut taps: [(S::f32s, &[S::f32s]); TAPS] = [(simd.splat_f32s(0.0), &[]); TAPS];
        for (tap, own) in taps.iter_mut().enumerate() {
            *own = (simd.splat_f32s(weights[tap]), &S::as_simd_f32s(&series[tap * dilation..]).0[..last + 1]);
        }
        let left = simd.splat_f32s((count - last * S::F32_LANES) as f32);
        let last_lanes = simd.less_than_f32s(S::as_simd_f32s(&LANE_NUMBERS).0[0], left);
        Self { simd, taps, last, last_lanes }
    }

    #[inline(always)]
    fn vector(&self, place: usize) -> S::f32s {
        let mut sum = self.simd.splat_f32s(0.0);
        for (weight, values) in self.taps {
            sum = fma(self.simd, weight, values[place], sum);
        }
        sum
    }

    /// With a `filler` in the lanes past the last output.
    #[inline(always)]
    fn last_vector(&self, filler: f32) -> S::f32s {
        self.simd.select_f32s(self.last_lanes, self.vector(self.last), self.simd.splat_f32s(filler))
    }

    #[inline(always)]
    fn sum_of_sizes(&self) -> f32 {
        let simd = self.simd;
        let mut sum = simd.abs_f32s(self.last_vector(0.0));
        for place in 0..self.last {
            sum = simd.add_f32s(sum, simd.abs_f32s(self.vector(place)));
        }
        simd.reduce_sum_f32s(sum)
    }

    /// Their sum over each ramp, and the largest of them.
    #[inline(always)]
    fn sum_ramps(&self, starts: &[f32], widths: &[f32]) -> ([f32; RAMPS], f32) {
        let simd = self.simd;
        let mut largest = self.last_vector(f32::MIN);
        let mut ramps = [[largest; 2]; RAMPS];
        let mut sums = [largest; RAMPS];
        for ramp in 0..RAMPS {
            ramps[ramp] = [simd.splat_f32s(starts[ramp]), simd.splat_f32s(widths[ramp])];
            sums[ramp] = height(simd, largest, ramps[ramp]);
        }
        for place in 0..self.last {
            let output = self.vector(place);
            largest = simd.max_f32s(largest, output);
            for (sum, ramp) in sums.iter_mut().zip(ramps) {
                *sum = simd.add_f32s(*sum, height(simd, output, ramp));
            }
        }
        let mut totals = [0.0; RAMPS];
        for (total, sum) in totals.iter_mut().zip(sums) {
            *total = simd.reduce_sum_f32s(sum);
        }
        (totals, simd.reduce_max_f32s(largest))
    }
}

/// `clamp(output − start, 0, width)`.
#[inline(always)]
fn height<S: Simd>(simd: S, output: S::f32s, [start, width]: [S::f32s; 2]) -> S::f32s {
    simd.min_f32s(simd.max_f32s(simd.sub_f32s(output, start), simd.splat_f32s(0.0)), width)
}
