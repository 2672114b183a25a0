//! The second feature of a column with a long tail: its logarithm.

use serde::{Deserialize, Serialize};

use super::distribution::Distribution;
use super::kinds::number::FEW_VALUES;

/// With fewer rows, normal numbers are often as skewed as a long tail.
const MIN_TAIL_ROWS: f64 = 30.0;
/// A tail is long if it reaches this many standard deviations of the bulk, which normal numbers never do.
const LONG_TAIL_SPREADS: f64 = 8.0;
/// Or if it is this skewed. Exponential numbers have 2, and a sample of them often less.
const LONG_TAIL_SKEWNESS: f64 = 1.5;
/// No regular value makes the logarithm larger than this. On the everyday tables, 3 to 6 do alike.
const MAX_TAIL_FEATURE: f64 = 6.0;

/// `(±ln(1 + |value − knee| / unit) − centre) · factor`, with the sign of `value − knee`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct LongTail {
    pub knee: f64,
    pub unit: f64,
    pub centre: f64,
    pub factor: f64,
}

impl LongTail {
    /// A skewed column gets the shifted logarithm under which its two outer quantiles are as far from the median.
    pub fn fit(values: &Distribution) -> Option<Self> {
        let ((mean, deviation), &Distribution { median, core, spread, .. }) = (values.moments(|x| x), values);
        if values.rows() < MIN_TAIL_ROWS || values.distinct() <= FEW_VALUES {
            return None;
        }
        let skewness = values.mean(|x| ((x - mean) / deviation).powi(3));
        if skewness.abs() < LONG_TAIL_SKEWNESS && values.reach() < LONG_TAIL_SPREADS * spread {
            return None;
        }
        let (knee, far) = if skewness > 0.0 { (core[0], core[1]) } else { (core[1], core[0]) };
        let (short, long) = ((median - knee).abs(), (far - median).abs());
        let (knee, unit) = if long > 2.0 * short || short == 0.0 {
            // Where most values are one, such as 0, the others give the scale.
            let mut others: Vec<f64> = values
                .regular
                .iter()
                .map(|one| (one.value - knee).abs())
                .filter(|&distance| distance > 0.0)
                .collect();
            others.sort_unstable_by(f64::total_cmp);
            (knee, others[others.len() / 10].max(short * short / (long - short)))
        } else {
            (median, 2.0 * spread)
        };
        let shape = Self { knee, unit, centre: 0.0, factor: 1.0 };
        let (centre, deviation) = values.moments(|x| shape.apply(x));
        let reach = values.range().map(|end| (shape.apply(end) - centre).abs());
        Some(Self {
            centre,
            factor: deviation.max(reach[0].max(reach[1]) / MAX_TAIL_FEATURE).recip(),
            ..shape
        })
    }

    #[inline]
    pub fn apply(&self, value: f64) -> f64 {
        let distance = (value - self.knee) / self.unit;
        (distance.abs().ln_1p().copysign(distance) - self.centre) * self.factor
    }
}
