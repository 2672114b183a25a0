//! A mean over rows, and its 90% interval.

use std::collections::{BTreeMap, HashSet};

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::data::{Scoring, Target};
use crate::linear::dot;
use crate::matrix::Matrix;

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
    let mean = terms.iter().sum::<f64>() / terms.len() as f64;
    let mut deviations: Vec<f64> = terms.iter().map(|term| term - mean).collect();
    if let Some(clusters) = clusters {
        let mut sums = BTreeMap::<usize, f64>::new();
        deviations
            .iter()
            .zip(clusters)
            .for_each(|(term, &cluster)| *sums.entry(cluster).or_default() += term);
        deviations = sums.into_values().collect();
    }
    let count = deviations.len() as f64;
    (mean, (dot(&deviations, &deviations) * count / (count - 1.0).max(1.0)).sqrt() / terms.len() as f64)
}

#[derive(Debug, Clone, Copy)]
pub struct Estimate {
    pub mean: f64,
    /// Its standard error.
    pub error: f64,
    /// The rows, or the clusters, that it rests on.
    pub units: usize,
    rows: usize,
}

impl Estimate {
    /// The mean of `terms`, of which those of one cluster may depend on each other.
    pub fn of(terms: &[f64], clusters: Option<&[usize]>) -> Self {
        let (mean, error) = mean_and_error(terms, clusters);
        Self {
            mean,
            error,
            rows: terms.len(),
            units: clusters.map_or(terms.len(), |all| all.iter().collect::<HashSet<_>>().len()),
        }
    }

    /// The score of `logits`. R² is a ratio of two means, and gets the error of that (the delta method).
    pub fn of_score(
        scoring: Scoring,
        logits: &Matrix,
        target: &Target,
        weights: &[f32],
        clusters: Option<&[usize]>,
    ) -> Self {
        let mut terms = scoring.terms(logits, target, Some(weights));
        if let (Scoring::R2, Target::Numbers(labels)) = (scoring, target) {
            let total: f64 = weights.iter().map(|&weight| f64::from(weight)).sum();
            let mean =
                labels.iter().zip(weights).map(|(label, weight)| f64::from(label * weight)).sum::<f64>()
                    / total;
            let of_guess =
                scoring.terms(&Matrix::from_fn(labels.len(), 1, |_, _| mean as f32), target, Some(weights));
            let (unexplained, centre) =
                (1.0 - mean_and_error(&terms, None).0, mean_and_error(&of_guess, None).0);
            terms.iter_mut().zip(of_guess).for_each(|(term, guess)| *term -= unexplained * (guess - centre));
        }
        Self::of(&terms, clusters)
    }

    /// The multiple of its error that makes a 90% interval.
    fn multiple(self) -> f64 {
        student(0.95, self.units as f64 - 1.0)
    }

    pub fn half_width(self) -> f64 {
        self.multiple() * self.error
    }

    /// Student's interval.
    pub fn interval(self) -> [f64; 2] {
        [self.mean - self.half_width(), self.mean + self.half_width()]
    }

    /// That of a mean of losses, which is skewed: Student's for its logarithm.
    pub fn positive_interval(self) -> [f64; 2] {
        let factor = (self.half_width() / self.mean.max(f64::MIN_POSITIVE)).min(20.0).exp();
        [self.mean / factor, self.mean * factor]
    }

    /// That of a share: Wilson's, for as many independent rows as would give its error.
    pub fn share_interval(self) -> [f64; 2] {
        let (share, t) = (self.mean.clamp(0.0, 1.0), self.multiple());
        let spread = share * (1.0 - share);
        let rows =
            if spread.min(self.error) > 1e-9 { spread / self.error.powi(2) } else { self.units as f64 };
        let extra = t * t / rows;
        let half_width = (extra * spread + 0.25 * extra * extra).sqrt();
        [-half_width, half_width].map(|end| ((share + 0.5 * extra + end) / (1.0 + extra)).clamp(0.0, 1.0))
    }

    /// The one of these that suits a score.
    pub fn score_interval(self, scoring: Scoring) -> [f64; 2] {
        if matches!(scoring, Scoring::Accuracy | Scoring::BalancedAccuracy | Scoring::RocAuc) {
            return self.share_interval();
        }
        let [least, most] =
            Self { mean: (scoring.perfect() - self.mean).max(0.0), ..self }.positive_interval();
        // Rows that hold no confident mistake leave room for a share of 3 / rows (the rule of three), each with a loss near 1.
        let unseen = if matches!(scoring, Scoring::NegBrierScore | Scoring::NegLogLoss) {
            3.0 / self.rows as f64
        } else {
            0.0
        };
        let most = most.max(scoring.perfect() - self.mean + unseen);
        [scoring.perfect() - most, scoring.perfect() - least]
    }
}
