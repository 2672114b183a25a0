//! A column of numbers as features.
//!
//! The first is the standardised number, so that a linear law stays linear. A long tail adds its logarithm, which then
//! carries most of the weight. Sentinels and wild values are gaps, and a gap is the mean.

use serde::{Deserialize, Serialize};

use super::Notation;
use super::distribution::{Distribution, is_sentinel};
use super::gap_mark::{missing_share, write_mark};
use super::moments::Moments;

/// A feature grows only as a logarithm past this many standard deviations. No trend in real data holds that far.
const SOFT_LIMIT: f64 = 100.0;
/// A sentinel that the fit did not see is one only past this many standard deviations.
const SENTINEL_SPREADS: f64 = 20.0;
/// With no more different values than this, a column is a flag or a small count, and keeps its shape.
const FEW_VALUES: usize = 10;
/// With fewer rows, normal numbers are often as skewed as a long tail.
const MIN_TAIL_ROWS: f64 = 30.0;
/// A tail is long if it reaches this many standard deviations of the bulk, which normal numbers never do.
const LONG_TAIL_SPREADS: f64 = 8.0;
/// Or if it is this skewed. Exponential numbers have 2, and a sample of them often less.
const LONG_TAIL_SKEWNESS: f64 = 1.5;
/// No regular value makes a rare flag, or the number beside a logarithm, larger than this; nor that logarithm than the second.
/// One row would otherwise outweigh a hundred. On the everyday tables, 3 to 6 do alike.
const MAX_FEATURE: f64 = 4.0;
const MAX_TAIL_FEATURE: f64 = 6.0;

/// `(value − centre) · factor`, and perhaps two more features.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NumberCode {
    pub centre: f64,
    /// 0 for a constant column.
    pub factor: f64,
    /// Past this size the feature `z` becomes `limit · (1 + ln(z / limit))`.
    pub limit: f64,
    /// A value outside these is wild.
    pub bounds: [f64; 2],
    /// One of the [`SENTINELS`](super::SENTINELS) is a number only inside these.
    pub usual: [f64; 2],
    pub tail: Option<LongTail>,
    /// If present, gaps are marked.
    pub missing_share: Option<f32>,
    /// Those that the fit saw.
    pub sentinels: Vec<f64>,
    /// Whether the fit saw a wild value.
    pub had_wild: bool,
    /// How the fit had its numbers written, if they were text.
    pub notation: Option<Notation>,
}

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
    fn fit(values: &Distribution) -> Option<Self> {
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

impl NumberCode {
    /// The largest feature: far past real data, and small enough that its products stay finite in single precision.
    pub const LARGEST: f64 = 1e6;
    /// Bounds that hold every value.
    pub const UNBOUNDED: [f64; 2] = [f64::MIN, f64::MAX];

    /// The code that only centres and scales.
    pub fn linear(centre: f64, factor: f64, missing_share: Option<f32>) -> Self {
        Self {
            centre,
            factor,
            limit: Self::LARGEST,
            bounds: Self::UNBOUNDED,
            usual: Self::UNBOUNDED,
            tail: None,
            missing_share,
            sentinels: Vec::new(),
            had_wild: false,
            notation: None,
        }
    }

    /// From a sample's `values`, and the `exact` moments of all `rows`. Those serve unless they hold a value that the code
    /// leaves out.
    pub fn fit(values: &Distribution, exact: &Moments, rows: usize) -> Self {
        let ([least, most], reach) = (values.range(), values.reach());
        let sampled = (values.rows() + values.sentinel_rows + values.wild_rows).max(1.0);
        let in_all = |sampled_rows: f64| sampled_rows * exact.count as f64 / sampled;
        let missing = (rows - exact.count) as f64 + in_all(values.sentinel_rows);
        let bare = Self {
            sentinels: values.sentinels.clone(),
            had_wild: values.wild_rows > 0.0,
            usual: usual_range(values),
            ..Self::linear(values.median, 0.0, missing_share(missing, in_all(values.wild_rows), rows))
        };
        let exact_reach = (exact.most - values.median).max(values.median - exact.least);
        let is_clean =
            !bare.had_wild && bare.sentinels.is_empty() && (reach == 0.0 || exact_reach <= 2.0 * reach);
        let (centre, deviation) =
            if is_clean { (exact.mean, exact.variance().sqrt()) } else { values.moments(|x| x) };
        let range = if is_clean { [exact.least, exact.most] } else { [least, most] };
        if deviation == 0.0 || differ_by_rounding(range, values) {
            return Self { centre, ..bare };
        }
        let (tail, farthest) = (LongTail::fit(values), (range[1] - centre).max(centre - range[0]));
        let unit = match tail {
            // At half the usual size, a kernel or a network hardly sees it, and a linear model still can.
            Some(_) => (2.0 * deviation).max(farthest / MAX_FEATURE),
            None if values.distinct() <= FEW_VALUES => deviation.max(farthest / MAX_FEATURE),
            None => deviation,
        };
        let bounds = [values.median - values.radius, values.median + values.radius];
        Self { centre, factor: unit.recip(), limit: SOFT_LIMIT, bounds, tail, ..bare }
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        1 + usize::from(self.tail.is_some()) + usize::from(self.missing_share.is_some())
    }

    /// Whether a value is missing, wild or a sentinel.
    #[inline]
    pub fn is_gap(&self, value: f64) -> bool {
        let inside = |[least, most]: [f64; 2]| least <= value && value <= most;
        !inside(self.bounds) || (!inside(self.usual) && is_sentinel(value))
    }

    /// Whether a value is one of the sentinels that the fit saw.
    #[inline]
    pub fn has_sentinel(&self, value: f64) -> bool {
        self.sentinels.iter().any(|&known| known as f32 == value as f32)
    }

    /// Writes a value's features, and returns whether it counted as a gap.
    #[inline]
    pub fn write(&self, value: f64, features: &mut [f32]) -> bool {
        let is_gap = self.is_gap(value);
        let scaled = softly_limited((value - self.centre) * self.factor, self.limit);
        features[0] = if is_gap { 0.0 } else { scaled.clamp(-Self::LARGEST, Self::LARGEST) as f32 };
        if let Some(tail) = &self.tail {
            features[1] = if is_gap { 0.0 } else { tail.apply(value) as f32 };
        }
        write_mark(self.missing_share, is_gap, features);
        is_gap
    }

    /// The values for which its only feature is `(value − centre) · factor`, if it has only one.
    pub fn linear_range(&self) -> Option<[f64; 2]> {
        let half = (self.limit / self.factor).min(f64::MAX / 4.0);
        let least = self.bounds[0].max(self.usual[0]).max(self.centre - half);
        (self.width() == 1).then_some([least, self.bounds[1].min(self.usual[1]).min(self.centre + half)])
    }

    /// What it does, in words.
    pub fn in_words(&self) -> Vec<String> {
        let main = match self.tail {
            _ if self.factor == 0.0 => "constant",
            Some(_) => "standardised, with the logarithm of its long tail",
            None => "standardised",
        };
        [main.to_owned()].into_iter().chain(self.gaps_in_words()).collect()
    }

    /// The values that the fit took for gaps, if there were any.
    pub fn gaps_in_words(&self) -> Option<String> {
        let mut parts: Vec<String> =
            self.sentinels.iter().map(|&value| crate::data::spell_number(value)).collect();
        let [least, most] = self.bounds.map(|bound| format!("{bound:.2e}").parse().unwrap_or(bound));
        parts.extend(self.had_wild.then(|| format!("wild values, outside {least} to {most},")));
        let verb = if parts.len() == 1 && !self.had_wild { "counts" } else { "count" };
        (!parts.is_empty()).then(|| format!("{} {verb} as missing", parts.join(" and ")))
    }

    /// Whether a code that was read from a file can be used.
    pub fn is_valid(&self) -> bool {
        self.limit > 0.0 && self.tail.is_none_or(|tail| tail.unit > 0.0)
    }
}

/// `value` up to `limit`, and past it a logarithm with the same slope.
#[inline]
pub fn softly_limited(value: f64, limit: f64) -> f64 {
    if value.abs() > limit { (limit * (1.0 + (value.abs() / limit).ln())).copysign(value) } else { value }
}

/// A range that holds the regular values, and none of the sentinels that were found.
fn usual_range(values: &Distribution) -> [f64; 2] {
    let ([least, most], half) =
        (values.range(), (SENTINEL_SPREADS * values.spread).max(2.0 * values.reach()));
    // A column that was never negative has no -99, while 99 is often just the next value.
    let mut usual =
        [if least >= 0.0 { -1.0 } else { values.median - half }, (values.median + half).max(100.0)];
    for &sentinel in &values.sentinels {
        match sentinel < least {
            true => usual[0] = usual[0].max(f64::midpoint(sentinel, least)),
            false => usual[1] = usual[1].min(f64::midpoint(sentinel, most)),
        }
    }
    usual
}

/// Whether a `range` is no wider than the rounding of a short sum, in the precision that its `values` came in.
fn differ_by_rounding([least, most]: [f64; 2], values: &Distribution) -> bool {
    const STEPS: f64 = 16.0;
    let share = (most - least) / most.abs().max(least.abs());
    let was_single = |x: f64| f64::from(x as f32) == x || (x as f32).to_string().parse() == Ok(x);
    let all = || values.regular.iter().map(|one| one.value).chain([least, most]);
    // Whole numbers are exact, so the steps between them are real.
    let is_counted = all().all(|x| x.fract() == 0.0 && x.abs() < 2f64.powi(f64::MANTISSA_DIGITS as i32));
    !is_counted
        && (share <= STEPS * f64::EPSILON
            || (share <= STEPS * f64::from(f32::EPSILON) && all().all(was_single)))
}
