//! A mean over rows, and its standard error.

use std::collections::BTreeMap;

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::linear::dot;

/// The ends of Wilson's interval for a `share`. For plain rows, `extra` is the square of the quantile over their number.
pub(super) fn wilson_interval(share: f64, extra: f64) -> [f64; 2] {
    let spread = share * (1.0 - share);
    let half_width = (extra * spread + 0.25 * extra * extra).max(0.0).sqrt();
    [-half_width, half_width].map(|offset| ((share + 0.5 * extra + offset) / (1.0 + extra)).clamp(0.0, 1.0))
}

/// The quantile of Student's t at this `level`, which is between 0 and 1.
pub fn student(level: f64, freedom: f64) -> f64 {
    // Past a thousand degrees it is within 0.1% of the normal at the usual levels.
    match StudentsT::new(0.0, 1.0, freedom.max(1.0)) {
        Ok(t) if freedom < 1000.0 => t.inverse_cdf(level),
        _ => Normal::standard().inverse_cdf(level),
    }
}

/// The mean of `terms` and its standard error. Terms of one of the `clusters` may depend on each other.
pub fn mean_and_error(terms: &[f64], clusters: Option<&[usize]>) -> (f64, f64) {
    let Estimate { mean, error, .. } = Estimate::of(terms, clusters);
    (mean, error)
}

#[derive(Debug, Clone, Copy)]
pub struct Estimate {
    pub mean: f64,
    /// Its standard error.
    pub error: f64,
    /// The skewness of the mean, which is from −1 to 1.
    pub skewness: f64,
    /// The rows, or the clusters, that it rests on.
    pub units: usize,
}

impl Estimate {
    /// The mean of `terms`, of which those of one cluster may depend on each other.
    pub fn of(terms: &[f64], clusters: Option<&[usize]>) -> Self {
        let mean = terms.iter().sum::<f64>() / terms.len() as f64;
        let mut deviations: Vec<f64> = terms.iter().map(|term| term - mean).collect();
        if let Some(clusters) = clusters {
            let mut sums = BTreeMap::<usize, f64>::new();
            for (deviation, &cluster) in deviations.iter().zip(clusters) {
                *sums.entry(cluster).or_default() += deviation;
            }
            deviations = sums.into_values().collect();
        }
        let count = deviations.len() as f64;
        let squares = dot(&deviations, &deviations);
        let length = squares.sqrt().max(f64::MIN_POSITIVE);
        Self {
            mean,
            error: (squares * count / (count - 1.0).max(1.0)).sqrt() / terms.len() as f64,
            skewness: deviations.iter().map(|deviation| (deviation / length).powi(3)).sum(),
            units: deviations.len(),
        }
    }

    /// Half the width of Student's 90% interval.
    pub fn half_width(self) -> f64 {
        student(0.95, self.units as f64 - 1.0) * self.error
    }
}
