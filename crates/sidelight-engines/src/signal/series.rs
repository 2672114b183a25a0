//! One recording, with its gaps filled and its channels on a common scale.

use serde::{Deserialize, Serialize};

use crate::matrix::Matrix;
use crate::tensor::Tensor;

/// A recording of at least one step, as `channels × steps`.
#[derive(Debug, Clone, PartialEq)]
pub struct Signal(pub Matrix);

/// `(value − centre) · factor`, for each channel.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChannelScale {
    /// The usual level of each.
    pub centres: Tensor<f64>,
    /// One over its usual distance from that.
    pub factors: Tensor<f64>,
}

impl ChannelScale {
    /// The largest scaled value: far past real data, and small enough that its square is finite in single precision.
    pub const LARGEST: f64 = 1e6;

    /// For `recordings` whose values go step by step, and are NaN where missing. It takes medians over the recordings, so one with a
    /// glitch changes nothing.
    pub fn fit(recordings: &[Vec<f64>], channels: usize) -> Self {
        let usual = |channel: usize, term: &dyn Fn(f64) -> f64| {
            let mean = |values: &Vec<f64>| {
                let own = values.iter().skip(channel).step_by(channels).filter(|value| !value.is_nan());
                let (count, sum) =
                    own.fold((0.0, 0.0), |(count, sum), &value| (count + 1.0, sum + term(value)));
                (count > 0.0).then(|| sum / count)
            };
            recordings.iter().filter_map(mean).collect::<Vec<f64>>()
        };
        let centres: Tensor<f64> = (0..channels).map(|channel| middle(usual(channel, &|x| x))).collect();
        let factor = |channel: usize| {
            let mut distances = usual(channel, &|value| (value - centres[channel]).abs());
            // A channel may be flat in most recordings, but for rounding.
            distances.retain(|&distance| distance > 1e-12 * centres[channel].abs());
            Some(middle(distances).recip()).filter(|factor| factor.is_normal()).unwrap_or(0.0)
        };
        Self { factors: (0..channels).map(factor).collect(), centres }
    }

    /// The number of channels.
    pub fn channels(&self) -> usize {
        self.centres.len()
    }

    /// The signal with these `values`, step by step. A gap is bridged by a straight line, and one at an end repeats the nearest value.
    pub fn signal(&self, values: &[f64]) -> Signal {
        let channels = self.channels();
        let mut scaled = Matrix::zeros(channels, values.len() / channels);
        for (channel, series) in scaled.iter_rows_mut().enumerate() {
            let centre = self.centres[channel];
            let factor = self.factors[channel];
            for (own, step) in series.iter_mut().zip(values.chunks_exact(channels)) {
                *own = ((step[channel] - centre) * factor).clamp(-Self::LARGEST, Self::LARGEST) as f32;
            }
            fill_gaps(series);
        }
        Signal(scaled)
    }

    /// The value in the user's units of a `scaled` one.
    pub fn unscaled(&self, channel: usize, scaled: f32) -> f64 {
        let factor = self.factors[channel];
        self.centres[channel] + if factor > 0.0 { f64::from(scaled) / factor } else { 0.0 }
    }
}

/// The mean of the middle half of the `values`, which is as robust as a median and gives no single one away; 0 if there are none.
pub(super) fn middle(mut values: Vec<f64>) -> f64 {
    values.sort_unstable_by(f64::total_cmp);
    let kept = &values[values.len().div_ceil(4).min(values.len().saturating_sub(1) / 2)..];
    let kept = &kept[..2 * kept.len() - values.len()];
    kept.iter().sum::<f64>() / kept.len().max(1) as f64
}

/// A series with no value at all becomes 0.
fn fill_gaps(series: &mut [f32]) {
    let mut next = 0;
    while let Some(offset) = series[next..].iter().position(|value| value.is_nan()) {
        let start = next + offset;
        next = start + series[start..].iter().take_while(|value| value.is_nan()).count();
        let before = start.checked_sub(1).map(|step| series[step]);
        let after = series.get(next).copied();
        let first = before.or(after).unwrap_or(0.0);
        let rise = (after.unwrap_or(first) - first) / (next - start + 1) as f32;
        for (passed, value) in series[start..next].iter_mut().enumerate() {
            *value = first + rise * (passed + 1) as f32;
        }
    }
}

pub(super) fn mean(series: &[f32]) -> f32 {
    // Independent sums, which the compiler turns into vector instructions.
    let (blocks, rest) = series.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for block in blocks {
        sums = std::array::from_fn(|lane| sums[lane] + f64::from(block[lane]));
    }
    let sum = sums.iter().sum::<f64>() + rest.iter().map(|&value| f64::from(value)).sum::<f64>();
    (sum / series.len() as f64) as f32
}

/// The means of a `series` over `count` equal stretches. A stretch may end within a step.
pub fn resampled(series: &[f32], count: usize) -> Vec<f32> {
    if series.len() == count {
        return series.to_vec();
    }
    // Places are in units of which a step has `count`, and a stretch one for each step.
    let steps = series.len();
    let stretch_mean = |stretch: usize| {
        let start = stretch * steps;
        let end = start + steps;
        let overlap = |step: usize| ((step + 1) * count).min(end) - (step * count).max(start);
        let terms =
            (start / count..end.div_ceil(count)).map(|step| f64::from(series[step]) * overlap(step) as f64);
        (terms.sum::<f64>() / steps as f64) as f32
    };
    (0..count).map(stretch_mean).collect()
}

impl Signal {
    /// It is added to a channel's standard deviation, so that a flat one is not blown up. Usual values are about 1.
    pub const FLAT: f32 = 1e-4;

    /// The number of channels.
    pub fn channels(&self) -> usize {
        self.0.rows()
    }

    /// The number of steps.
    pub fn steps(&self) -> usize {
        self.0.columns()
    }

    /// With each channel at mean 0 and standard deviation 1. Spectroscopists call that the standard normal variate.
    pub fn normalised(&self) -> Self {
        let mut normalised = self.clone();
        for series in normalised.0.iter_rows_mut() {
            let level = mean(series);
            series.iter_mut().for_each(|value| *value -= level);
            let squares: Vec<f32> = series.iter().map(|value| value * value).collect();
            let factor = (mean(&squares).sqrt() + Self::FLAT).recip();
            series.iter_mut().for_each(|value| *value *= factor);
        }
        normalised
    }

    /// Each step less the one before, and 0 for the first.
    pub fn differences(&self) -> Self {
        let mut differences = Matrix::zeros(self.channels(), self.steps());
        for (changes, series) in differences.iter_rows_mut().zip(self.0.iter_rows()) {
            for ((change, now), before) in changes[1..].iter_mut().zip(&series[1..]).zip(series) {
                *change = now - before;
            }
        }
        Self(differences)
    }
}
