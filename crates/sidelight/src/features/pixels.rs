//! Columns that share one scale, and are never clipped or reshaped: the pixels of an image, or numbers that look like them.
//! Scaling each alone would blow up the ones that are nearly always blank.

use super::distribution::{Distribution, Observation, is_sentinel};
use super::gap_mark::missing_share;
use super::moments::Moments;
use super::{Code, NumberCode, Statistics};
use crate::data::MISSING;

/// Fewer columns are not taken for pixels.
const MIN_COLUMNS: usize = 32;
/// A pixel reaches the ceiling if it comes within this share of it.
const NEAR: f64 = 0.1;
/// The share of the columns that may be something else, and of a pixel's values that may be wild.
const STRAY_SHARE: f64 = 0.1;
/// A wild pixel is this many times as far from the floor as the ceiling is. Counts of words, which are mostly 0 or 1, are not.
const WILD_RANGES: f64 = 20.0;
/// The values from which the bounds of an image's pixels are found.
const POOLED_VALUES: usize = 1 << 16;

/// Some columns of numbers, by their positions.
pub struct NumberColumns<'a> {
    /// The rows that could have a number.
    pub rows: usize,
    /// The moments of all rows.
    pub exact: &'a [Moments],
    /// The numbers of the sampled rows.
    pub sampled: &'a dyn Fn(usize) -> Vec<Observation>,
}

impl NumberColumns<'_> {
    /// The least and the greatest number of a column that are regular to its `code`; `None` unless it varies.
    fn regular_range(&self, column: usize, code: &NumberCode) -> Option<[f64; 2]> {
        let mut moments = self.exact[column];
        if code.is_constant() || moments.count == 0 {
            return None;
        }
        if !code.is_regular(moments.least) || !code.is_regular(moments.most) {
            moments = Moments::of_values(
                (self.sampled)(column).into_iter().filter(|one| code.is_regular(one.value)),
            );
        }
        Some([moments.least, moments.most])
    }

    /// Those of all rows, or if any is outside `bounds`, those of the sampled rows that are inside.
    fn moments_within(&self, bounds: [f64; 2], column: usize) -> Moments {
        let exact = self.exact[column];
        let inside = |value: f64| (bounds[0]..=bounds[1]).contains(&value);
        if inside(exact.least) && inside(exact.most) {
            return exact;
        }
        Moments::of_values((self.sampled)(column).into_iter().filter(|one| inside(one.value)))
    }
}

/// Gives one scale to the columns among `codes` that look like pixels.
pub fn share_pixel_scale(codes: &mut [Code], statistics: &Statistics) {
    if statistics.image.is_some() || statistics.is_sparse() {
        return;
    }
    let sampled = |column: usize| Observation::all_in(&statistics.sample, column);
    let columns = NumberColumns { rows: statistics.rows, exact: &statistics.numbers, sampled: &sampled };
    let numbers = codes.iter().enumerate().filter_map(|(column, code)| Some((column, code.as_number()?)));
    for (column, code) in pixel_codes(numbers, &columns) {
        codes[column] = code.into();
    }
}

/// The position and the new code of each pixel, if many of these `codes` of `columns` have one floor and half of them reach
/// one ceiling.
pub fn pixel_codes<'a>(
    codes: impl Iterator<Item = (usize, &'a NumberCode)>,
    columns: &NumberColumns<'_>,
) -> Vec<(usize, NumberCode)> {
    let ranges: Vec<(usize, [f64; 2])> =
        codes.filter_map(|(column, code)| Some((column, columns.regular_range(column, code)?))).collect();
    if ranges.len() < MIN_COLUMNS {
        return Vec::new();
    }
    // A wild cell in a blank pixel is regular by its own column, so the ends are medians.
    let [floor, ceiling] = [0, 1].map(|end| {
        let mut ends: Vec<f64> = ranges.iter().map(|(_, range)| range[end]).collect();
        *ends.select_nth_unstable_by(ranges.len() / 2, f64::total_cmp).1
    });
    let (margin, count) = (NEAR * (ceiling - floor), ranges.len() as f64);
    let reaching = ranges
        .iter()
        .filter(|(_, [least, most])| *least == floor && (most - ceiling).abs() <= margin)
        .count();
    if 2 * reaching < ranges.len() {
        return Vec::new();
    }
    let inside = |value: f64| (floor..=ceiling + margin).contains(&value);
    let are_few_and_far = |column: usize| {
        let values = (columns.sampled)(column);
        let strays = || values.iter().filter(|one| !inside(one.value));
        strays().count() as f64 <= STRAY_SHARE * values.len() as f64
            && strays().all(|one| {
                (one.value - floor).abs() > WILD_RANGES * (ceiling - floor) || is_sentinel(one.value)
            })
    };
    let has_strays =
        |column: usize| !inside(columns.exact[column].least) || !inside(columns.exact[column].most);
    // Strays in many columns are wild cells, while those of a few are what those columns hold.
    let are_wild =
        ranges.iter().filter(|(column, _)| has_strays(*column)).count() as f64 > STRAY_SHARE * count;
    let is_pixel = |&&(column, [least, most]): &&(usize, [f64; 2])| {
        (least == floor && inside(most)) || (are_wild && has_strays(column) && are_few_and_far(column))
    };
    let pixels: Vec<usize> = ranges.iter().filter(is_pixel).map(|pair| pair.0).collect();
    if (pixels.len() as f64) < (1.0 - STRAY_SHARE) * count {
        return Vec::new();
    }
    let had_wild = pixels.iter().any(|&column| has_strays(column));
    let bounds = if had_wild { [floor - margin, ceiling + margin] } else { NumberCode::UNBOUNDED };
    let moments: Vec<Moments> = pixels.iter().map(|&column| columns.moments_within(bounds, column)).collect();
    let factor = shared_factor(&moments);
    let code = |(&column, moments): (&usize, &Moments)| {
        let missing = (columns.rows - columns.exact[column].count) as f64;
        let linear = NumberCode::linear(moments.mean, factor, missing_share(missing, 0.0, columns.rows));
        (column, NumberCode { bounds, had_wild: has_strays(column), ..linear })
    };
    pixels.iter().zip(&moments).map(code).collect()
}

/// The codes of a table that is said to hold images with this many `channels`.
pub fn image_codes(statistics: &Statistics, channels: usize) -> Vec<NumberCode> {
    let (sample, columns) = (&statistics.sample.rows.inputs, statistics.numbers.len());
    // An odd step passes through every pixel and channel.
    let cells = (0..sample.rows() * columns).step_by((sample.rows() * columns / POOLED_VALUES) | 1);
    let pooled = cells.map(|cell| Observation {
        value: sample.number(cell / columns, cell % columns),
        rows: 1.0,
        task: MISSING,
    });
    let pooled = Distribution::of(pooled.filter(|one| !one.value.is_nan()).collect(), false);
    let fence = [pooled.median - pooled.radius, pooled.median + pooled.radius];
    let has_wild = |column: &Moments| column.count > 0 && (column.least < fence[0] || column.most > fence[1]);
    let bounds = if statistics.numbers.iter().any(has_wild) { fence } else { NumberCode::UNBOUNDED };
    let sampled = |column: usize| Observation::all_in(&statistics.sample, column);
    let pixels = NumberColumns { rows: statistics.rows, exact: &statistics.numbers, sampled: &sampled };
    let moments: Vec<Moments> = (0..columns).map(|column| pixels.moments_within(bounds, column)).collect();
    // A filter sees every position alike only if all pixels of a channel have one centre.
    let (means, factor) = (channel_means(&moments, channels), shared_factor(&moments));
    let code = |column: usize| NumberCode {
        bounds,
        had_wild: has_wild(&statistics.numbers[column]),
        ..NumberCode::linear(means[column % channels], factor, None)
    };
    (0..columns).map(code).collect()
}

/// One over the root of the mean variance of the columns that vary.
fn shared_factor(columns: &[Moments]) -> f64 {
    let variances: Vec<f64> =
        columns.iter().map(Moments::variance).filter(|&variance| variance > 0.0).collect();
    if variances.is_empty() { 0.0 } else { (variances.len() as f64 / variances.iter().sum::<f64>()).sqrt() }
}

/// The mean over all pixels of each channel.
pub fn channel_means(columns: &[Moments], channels: usize) -> Vec<f64> {
    let mean = |channel| {
        let pixels = || columns[channel..].iter().step_by(channels);
        let count = pixels().map(|pixel| pixel.count).sum::<usize>().max(1);
        pixels().map(|pixel| pixel.mean * pixel.count as f64).sum::<f64>() / count as f64
    };
    (0..channels).map(mean).collect()
}
