//! Puts the features of a view on a common scale, which no single wild recording can upset.

use serde::{Deserialize, Serialize};

use super::series::middle;
use crate::matrix::Matrix;
use crate::tensor::Tensor;

/// In fitting, a feature is cut off at this multiple of the distance that nine rows in ten keep from its middle. For normal
/// numbers that is 13 standard deviations.
const CUT_OFF: f64 = 8.0;
/// No feature counts as having less than this share of the usual standard deviation, so that rounding is not blown up.
const LEAST_DEVIATION: f64 = 1e-3;
/// No unit is less than this share of the largest feature of its kind. Below that, rounding is a hundredth of a power.
const LEAST_UNIT: f64 = 1e-9;

/// `weight · limited((bent(value) − centre) · factor)`, for each feature.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FeatureScale {
    /// If present, `bent(value)` is `asinh(value / unit)`: a straight line within the unit, and a logarithm past it.
    pub units: Option<Tensor<f32>>,
    /// The means.
    pub centres: Tensor<f32>,
    /// One over the standard deviations.
    pub factors: Tensor<f32>,
    /// The standard deviations that the features get.
    pub weights: Tensor<f32>,
}

impl FeatureScale {
    /// Past this many standard deviations, a feature grows only as a logarithm.
    pub const LIMIT: f32 = 20.0;

    /// For a `sample` of rows, whose features get this total `variance`. With a `bend`, each feature's unit is that share of its usual
    /// size. So many features in turn are `alike`: they are measurements of one kind, and keep their proportions.
    pub(super) fn fit(sample: &Matrix, bend: Option<f64>, alike: usize, variance: f64) -> Self {
        let mut columns = sample.transposed();
        let units = bend.map(|share| units(&columns, share, alike));
        for (values, &unit) in columns.iter_rows_mut().zip(units.iter().flat_map(|units| units.iter())) {
            values.iter_mut().for_each(|value| *value = bent(*value, unit));
        }
        let (centres, deviations): (Vec<f64>, Vec<f64>) = columns.iter_rows().map(mean_and_deviation).unzip();
        let least = LEAST_DEVIATION * middle(deviations.iter().copied().filter(|&own| own > 0.0).collect());
        let factor = |&deviation: &f64| if deviation > 0.0 { deviation.max(least).recip() } else { 0.0 };
        let factors: Vec<f64> = deviations.iter().map(factor).collect();

        let mut weights = Vec::new();
        for own in deviations.chunks(alike) {
            let shared = (own.iter().map(|own| own * own).sum::<f64>() / own.len() as f64).sqrt();
            weights.extend(own.iter().map(|deviation| if shared > 0.0 { deviation / shared } else { 0.0 }));
        }
        let total = weights.iter().map(|weight| weight * weight).sum::<f64>().max(1.0);
        Self {
            units,
            centres: centres.iter().map(|&centre| centre as f32).collect(),
            factors: factors.iter().map(|&factor| factor as f32).collect(),
            weights: weights.iter().map(|weight| (weight * (variance / total).sqrt()) as f32).collect(),
        }
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        self.centres.len()
    }

    /// Scales one row's `features` in place.
    pub(super) fn apply(&self, features: &mut [f32]) {
        if let Some(units) = &self.units {
            features.iter_mut().zip(units.iter()).for_each(|(value, &unit)| *value = bent(*value, unit));
        }
        // Without a branch, the first and the last loop become vector instructions.
        let mut is_wild = false;
        for ((value, centre), factor) in features.iter_mut().zip(self.centres.iter()).zip(self.factors.iter())
        {
            *value = (*value - centre) * factor;
            is_wild |= value.abs() > Self::LIMIT;
        }
        if is_wild {
            for value in features.iter_mut().filter(|value| value.abs() > Self::LIMIT) {
                *value = (Self::LIMIT * (1.0 + (value.abs() / Self::LIMIT).ln())).copysign(*value);
            }
        }
        features.iter_mut().zip(self.weights.iter()).for_each(|(value, weight)| *value *= weight);
    }

    pub(super) fn is_valid(&self, width: usize) -> bool {
        [&self.centres, &self.factors, &self.weights].iter().all(|own| own.len() == width)
            && self
                .units
                .as_ref()
                .is_none_or(|units| units.len() == width && units.iter().all(|&unit| unit > 0.0))
    }
}

/// `asinh(value / unit)`, by one logarithm.
#[inline]
fn bent(value: f32, unit: f32) -> f32 {
    let size = f64::from(value.abs()) / f64::from(unit);
    ((size + (size * size + 1.0).sqrt()) as f32).ln().copysign(value)
}

/// That `share` of the usual size of each of the `columns`, of which so many in turn are `alike`.
fn units(columns: &Matrix, share: f64, alike: usize) -> Tensor<f32> {
    let sizes: Vec<f64> = columns.iter_rows().map(usual_size).collect();
    let mut units = Tensor::default();
    for own in sizes.chunks(alike) {
        let least = LEAST_UNIT * own.iter().copied().fold(0.0, f64::max);
        units.extend(own.iter().map(|size| (share * size).max(least) as f32));
    }
    units
}

/// That of the `values` that are not 0, and 1 if all are.
fn usual_size(values: &[f32]) -> f64 {
    let sizes: Vec<f64> =
        values.iter().map(|value| f64::from(value.abs())).filter(|&size| size > 1e-12).collect();
    if sizes.is_empty() { 1.0 } else { middle(sizes) }
}

/// The deviation is 0 if the `values` differ by no more than rounding.
fn mean_and_deviation(values: &[f32]) -> (f64, f64) {
    let centre = middle(values.iter().map(|&value| value.into()).collect());
    let mut distances: Vec<f64> = values.iter().map(|&value| (f64::from(value) - centre).abs()).collect();
    let (_, &mut usual, _) = distances.select_nth_unstable_by((values.len() - 1) * 9 / 10, f64::total_cmp);
    let rounding = 4.0 * f64::from(f32::EPSILON) * centre.abs() + 1e-15;
    let reach = if usual > rounding { CUT_OFF * usual } else { f64::INFINITY };
    let kept = || values.iter().map(|&value| f64::from(value).clamp(centre - reach, centre + reach));
    let mean = kept().sum::<f64>() / values.len() as f64;
    let deviation = (kept().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64).sqrt();
    (mean, if deviation > rounding { deviation } else { 0.0 })
}
