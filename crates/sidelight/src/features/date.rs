//! A column of dates as features: a trend, and those of the season, the weekday and the hour that the rows go through.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use super::Notation;
use super::distribution::Distribution;
use super::gap_mark::{missing_share, write_mark};
use super::moments::Moments;

/// Past the dates of the fit, the trend levels off within this share of their span. A drift seldom keeps its pace.
const TREND_ALLOWANCE: f64 = 0.1;
/// A season needs all twelve months; the first days of January and December are 334 apart.
const SEASON_DAYS: f64 = 330.0;
/// Each weekday, and each hour, must have come twice to be told from the trend.
const WEEKDAY_DAYS: f64 = 13.0;
const HOUR_DAYS: f64 = 1.9;

/// The features of a date, which is in days since 1970-01-01.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DateCode {
    /// The trend is `(days − centre) · factor` within the span, and levels off outside it.
    pub centre: f64,
    pub factor: f64,
    pub span: [f64; 2],
    /// A date outside these is a placeholder, such as 1900-01-01, and so a gap.
    pub bounds: [f64; 2],
    pub season: bool,
    pub weekday: bool,
    pub hour: bool,
    /// Those of the features of the cycles, which are subtracted.
    pub means: Vec<f32>,
    pub missing_share: Option<f32>,
    /// How the fit had its dates written, if they were text.
    pub notation: Option<Notation>,
}

impl DateCode {
    /// The days of the Gregorian year.
    pub const YEAR: f64 = 365.2425;
    /// The harmonic, amplitude and phase of each wave of a cycle. The second harmonic has half the variance of the first.
    pub const WAVES: [[f64; 3]; 4] = [[1.0, 1.0, 0.0], [1.0, 1.0, 0.25], [2.0, 0.7, 0.0], [2.0, 0.7, 0.25]];

    /// From a sample's `values`, and the `exact` moments of all `rows`.
    pub fn fit(values: &Distribution, exact: &Moments, rows: usize) -> Self {
        let fence = [values.median - values.radius, values.median + values.radius];
        let is_clean = fence[0] <= exact.least && exact.most <= fence[1];
        let (centre, deviation) =
            if is_clean { (exact.mean, exact.variance().sqrt()) } else { values.moments(|days| days) };
        let span = if is_clean { [exact.least, exact.most] } else { values.range() };
        let (length, pairs) =
            (span[1] - span[0], || values.regular.windows(2).map(|pair| [pair[0].value, pair[1].value]));
        let days_apart = || pairs().map(|[a, b]| b.floor() - a.floor()).filter(|&step| step > 0.0);
        let wild = values.wild_rows * exact.count as f64 / (values.rows() + values.wild_rows).max(1.0);
        let mut code = Self {
            centre,
            factor: if deviation > 0.0 { deviation.recip() } else { 0.0 },
            span,
            bounds: if is_clean { super::NumberCode::UNBOUNDED } else { fence },
            season: length >= SEASON_DAYS
                && days_apart().any(|step| step < 0.5 * Self::YEAR)
                && values.distinct() >= 4,
            weekday: length >= WEEKDAY_DAYS && days_apart().filter(|&step| step < 7.0).count() >= 7,
            hour: length >= HOUR_DAYS && pairs().any(|[a, b]| ((b - a) - (b - a).round()).abs() > 0.05),
            means: Vec::new(),
            missing_share: missing_share((rows - exact.count) as f64, wild, rows),
            notation: None,
        };
        let (mut sums, total) = (vec![0.0; code.cycles(0.0).count()], values.rows());
        for one in &values.regular {
            sums.iter_mut()
                .zip(code.cycles(one.value))
                .for_each(|(sum, feature)| *sum += one.rows * feature / total);
        }
        code.means = sums.into_iter().map(|mean| mean as f32).collect();
        code
    }

    /// The waves of the year, a flag for each weekday, and the waves of the day, as far as it has them.
    fn cycles(&self, days: f64) -> impl Iterator<Item = f64> {
        let waves = |is_used: bool, turns: f64| {
            let wave = move |&[harmonic, amplitude, phase]: &[f64; 3]| {
                amplitude * (TAU * (harmonic * turns.rem_euclid(1.0) + phase)).sin()
            };
            Self::WAVES.iter().filter(move |_| is_used).map(wave)
        };
        let weekdays = (0..if self.weekday { 7 } else { 0 })
            .map(move |day| f64::from(days.floor().rem_euclid(7.0) == f64::from(day)));
        waves(self.season, days / Self::YEAR).chain(weekdays).chain(waves(self.hour, days))
    }

    /// Whether it has a feature for each weekday, and none of the fit's dates was on that of these `days`.
    pub fn lacks_weekday(&self, days: f64) -> bool {
        let first = if self.season { Self::WAVES.len() } else { 0 };
        self.weekday && self.means[first + days.floor().rem_euclid(7.0) as usize] == 0.0
    }

    /// The days past its span that the trend can gain.
    pub fn allowance(&self) -> f64 {
        (TREND_ALLOWANCE * (self.span[1] - self.span[0])).max(1e-9)
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        1 + self.means.len() + usize::from(self.missing_share.is_some())
    }

    /// Whether a date is missing, or a placeholder.
    pub fn is_gap(&self, days: f64) -> bool {
        !(self.bounds[0]..=self.bounds[1]).contains(&days)
    }

    /// Writes a date's features.
    pub fn write(&self, days: f64, features: &mut [f32]) {
        features.fill(0.0);
        if !self.is_gap(days) {
            let (within, allowance) = (days.clamp(self.span[0], self.span[1]), self.allowance());
            features[0] = ((within + allowance * ((days - within) / allowance).tanh() - self.centre)
                * self.factor) as f32;
            for ((feature, cycle), mean) in features[1..].iter_mut().zip(self.cycles(days)).zip(&self.means) {
                *feature = cycle as f32 - mean;
            }
        }
        write_mark(self.missing_share, self.is_gap(days), features);
    }

    /// What it does, in words.
    pub fn in_words(&self) -> Vec<String> {
        let parts =
            [(true, "trend"), (self.season, "season"), (self.weekday, "weekday"), (self.hour, "hour")];
        let used: Vec<&str> = parts.iter().filter(|part| part.0).map(|part| part.1).collect();
        [used.join(", ")].into_iter().chain(self.gaps_in_words()).collect()
    }

    /// The dates that the fit took for gaps, if there were any.
    pub fn gaps_in_words(&self) -> Option<String> {
        let [first, last] = self.bounds.map(|days| crate::data::cell::spell_days(days.floor()));
        (self.bounds != super::NumberCode::UNBOUNDED)
            .then(|| format!("dates outside {first} to {last} count as missing"))
    }

    /// Whether a code that was read from a file can be used.
    pub fn is_valid(&self) -> bool {
        self.span[0] <= self.span[1] && self.means.len() == self.cycles(0.0).count()
    }
}
