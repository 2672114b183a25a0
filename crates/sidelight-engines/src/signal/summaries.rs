//! The energy and the quantiles of a signal and of its first two differences: as a whole, by halves, by quarters and so on.
//!
//! Quantiles of such stretches are the features of QUANT (Dempster, Schmidt and Webb, 2024).

use std::ops::Range;

use super::Signal;
use super::series::mean;

/// The quantiles of the whole series, and of each shorter stretch.
const WHOLE_QUANTILES: usize = 9;
const STRETCH_QUANTILES: usize = 5;

/// The stretches of a series of so many `steps`, each with its number of quantiles. The whole is halved `depth` times.
pub fn stretches(steps: usize, depth: usize) -> impl Iterator<Item = (Range<usize>, usize)> {
    (0..=depth).flat_map(move |level| {
        (0..1 << level).map(move |part| {
            let start = (part * steps) >> level;
            let end = ((part + 1) * steps) >> level;
            (start..end.max(start + 1), if level == 0 { WHOLE_QUANTILES } else { STRETCH_QUANTILES })
        })
    })
}

/// The position among so many sorted `values` of one of `count` evenly spaced quantiles, from the least to the greatest.
pub fn quantile_rank(quantile: usize, count: usize, values: usize) -> usize {
    (quantile * (values - 1) + (count - 1) / 2) / (count - 1)
}

/// The features of one series.
pub(super) fn series_width(depth: usize) -> usize {
    1 + stretches(1, depth).map(|(_, quantiles)| quantiles).sum::<usize>()
}

/// A whole number in the same order as the floats, which sorts several times as fast. The map is its own inverse.
fn in_order(bits: i32) -> i32 {
    bits ^ ((bits >> 31) & i32::MAX)
}

/// Adds, for each order of difference and each channel, the mean distance from the mean and then the quantiles; and last the length.
pub(super) fn push_summaries(signal: &Signal, depth: usize, features: &mut Vec<f32>) {
    let first = signal.differences();
    let second = first.differences();
    let mut keys = Vec::new();
    for series in [signal, &first, &second].into_iter().flat_map(|own| own.0.iter_rows()) {
        let level = mean(series);
        features.push(mean(&series.iter().map(|value| (value - level).abs()).collect::<Vec<_>>()));
        for (stretch, count) in stretches(series.len(), depth) {
            keys.clear();
            keys.extend(series[stretch].iter().map(|value| in_order(value.to_bits() as i32)));
            keys.sort_unstable();
            let picked = (0..count).map(|quantile| keys[quantile_rank(quantile, count, keys.len())]);
            features.extend(picked.map(|key| f32::from_bits(in_order(key) as u32)));
        }
    }
    features.push(signal.steps() as f32);
}
