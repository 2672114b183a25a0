//! The 90% interval of each kind of score, from rows that have weights and may come in clusters.
//!
//! A sample's own variance is least just when it lacks its rare rows: the missed positive, or the huge error. So each interval
//! leaves room for those. `benchmarks/score_intervals.py` measures the coverage, and the constants here come from it.

use std::collections::BTreeMap;

use super::estimate::{Estimate, student, wilson_interval};
use crate::data::{Scoring, Target};
use crate::likelihood::{scored_classes, weighted_terms};
use crate::linear::argmax;
use crate::matrix::Matrix;
use crate::profile::effective_count;

/// The normal quantile at 95%.
const Z: f64 = 1.645;
/// The variance that a share is expected to have counts as this many observed mistakes.
const PRIOR_MISTAKES: f64 = 4.0;
/// That all rows of a cluster err together counts as this many.
const PRIOR_CLUSTER_MISTAKES: f64 = 0.5;

/// A value, and the two ends of its interval.
pub type Measured = (f64, [f64; 2]);

/// What was `observed` on this many `mistakes`, raised towards a `prior` that counts as `prior_mistakes`. It is never lowered.
fn raised(observed: f64, mistakes: f64, prior: f64, prior_mistakes: f64) -> f64 {
    observed.max((mistakes * observed + prior_mistakes * prior) / (mistakes + prior_mistakes))
}

/// Whether other rows could have values far past those of a sample.
#[derive(Clone, Copy, PartialEq)]
enum Tail {
    Open,
    /// No value passes 1.
    Bounded,
}

/// Labelled rows that stand for all such rows.
pub struct Sample<'a> {
    weights: Vec<f32>,
    /// The rows of one cluster may err together.
    clusters: Option<&'a [usize]>,
    /// The effective number of rows.
    rows: f64,
    /// The effective number of clusters, or else of rows.
    pub units: f64,
    /// The multiple of a standard error that makes a 90% interval.
    multiple: f64,
}

impl<'a> Sample<'a> {
    pub fn new(weights: Vec<f32>, clusters: Option<&'a [usize]>) -> Self {
        let mut totals = BTreeMap::<usize, f64>::new();
        for (&cluster, &weight) in clusters.unwrap_or_default().iter().zip(&weights) {
            *totals.entry(cluster).or_default() += f64::from(weight);
        }
        let clusters = clusters.filter(|_| totals.len() < weights.len());
        let rows = effective_count(weights.iter().map(|&weight| weight.into()));
        let units = if clusters.is_some() { effective_count(totals.into_values()) } else { rows };
        Self { weights, clusters, rows, units, multiple: student(0.95, units - 1.0) }
    }

    /// Terms whose plain mean is the weighted mean of the `values`, as those of [`Scoring::terms`] are.
    fn terms(&self, values: &[f64]) -> Vec<f64> {
        let weights: Vec<f64> = self.weights.iter().map(|&weight| weight.into()).collect();
        weighted_terms(values, &weights)
    }

    /// The mean of `terms`, and how far its interval reaches below and above.
    ///
    /// That is Student's interval, lengthened on the side of the longer tail. Hall's (1992) correction would add about the mean's
    /// skewness to the multiple. A sample understates that skewness whenever it understates the mean, so it counts twice.
    fn reach(&self, terms: &[f64], tail: Tail) -> Measured {
        let Estimate { mean, error, skewness, units } = Estimate::of(terms, self.clusters);
        // The mean leans on the heavy units, so their deviations from it are too small.
        let bessel = |count: f64| count / (count - 1.0).max(0.5);
        let error = error * (bessel(self.units) / bessel(units as f64)).sqrt();
        let skewness = if tail == Tail::Open { skewness } else { 0.0 };
        (mean, [-skewness, skewness].map(|lean| error * (self.multiple + 2.0 * lean.max(0.0))))
    }

    /// The mean of any `values`.
    pub fn mean(&self, values: &[f64]) -> Measured {
        let (mean, [below, above]) = self.reach(&self.terms(values), Tail::Open);
        (mean, [mean - below, mean + above])
    }

    /// The mean of `values` that are never negative.
    pub fn positive_mean(&self, values: &[f64]) -> Measured {
        self.on_logarithm(&self.terms(values), Tail::Open)
    }

    /// The mean of whole `values` from 1 to `most`. Even where all are alike, other rows may differ by 1.
    pub fn mean_count(&self, values: &[f64], most: usize) -> Measured {
        let (mean, [low, high]) = self.mean(values);
        // The upper end of Wilson's interval for a share of 0.
        let unseen = Z * Z / (self.rows + Z * Z);
        (
            mean,
            [low.min(mean - unseen).max(1.0).min(mean), high.max(mean + unseen).min(most as f64).max(mean)],
        )
    }

    /// The mean of `terms`, with the interval of its logarithm.
    fn on_logarithm(&self, terms: &[f64], tail: Tail) -> Measured {
        let (mean, reach) = self.reach(terms, tail);
        let mean = mean.max(0.0);
        let [below, above] = reach.map(|own| (own / mean.max(f64::MIN_POSITIVE)).min(20.0).exp());
        (mean, [mean / below, mean * above])
    }

    /// The share of `values` that are 1 and not 0.
    pub fn share(&self, values: &[f64]) -> Measured {
        self.wilson(&self.terms(values), self.rows)
    }

    /// The factor by which the clusters raise the variance of the mean of `terms`, which rest on this many `mistakes`.
    fn design_effect(&self, terms: &[f64], mistakes: f64) -> f64 {
        if self.clusters.is_none() {
            return 1.0;
        }
        let of_rows = Estimate::of(terms, None).error;
        let of_clusters = Estimate::of(terms, self.clusters).error;
        let observed = if of_rows > 1e-9 { (of_clusters / of_rows).powi(2) } else { 1.0 };
        raised(observed, mistakes, self.rows / self.units, PRIOR_CLUSTER_MISTAKES)
    }

    /// Wilson's interval for the mean of `terms`, which is between 0 and 1. With few mistakes to show its variance, that is
    /// taken to be at least that of a share of so many `trials`.
    fn wilson(&self, terms: &[f64], trials: f64) -> Measured {
        let Estimate { mean, error, .. } = Estimate::of(terms, None);
        let share = mean.clamp(0.0, 1.0);
        let spread = share * (1.0 - share);
        let mistakes = trials * share.min(1.0 - share);
        // The variance over the spread, which for plain rows is one over their number.
        let observed = if spread > 1e-9 { error * error / spread } else { 0.0 };
        let ratio = raised(observed, mistakes, trials.recip(), PRIOR_MISTAKES);
        let extra = self.multiple.powi(2) * ratio * self.design_effect(terms, mistakes);
        let [low, high] = wilson_interval(share, extra);
        (mean, [low.min(mean), high.max(mean)])
    }

    /// The score of `logits`.
    pub fn score(&self, scoring: Scoring, logits: &Matrix, target: &Target) -> Measured {
        let mut terms = scoring.terms(logits, target, Some(&self.weights));
        match scoring {
            Scoring::Accuracy => return self.wilson(&terms, self.rows),
            Scoring::RocAuc => return self.auc(&terms, target),
            Scoring::BalancedAccuracy => return self.balanced_accuracy(&terms, logits, target),
            Scoring::Precision | Scoring::Recall | Scoring::F1 | Scoring::AveragePrecision => {
                return self.detection(scoring, &terms, logits, target);
            }
            Scoring::R2 | Scoring::D2 => self.add_doubt_of_variance(scoring, &mut terms, target),
            _ => {}
        }
        let perfect = scoring.perfect();
        let losses: Vec<f64> = terms.iter().map(|term| perfect - term).collect();
        let tail = if scoring == Scoring::NegBrierScore { Tail::Bounded } else { Tail::Open };
        let (loss, [least, mut most]) = self.on_logarithm(&losses, tail);
        if matches!(scoring, Scoring::NegBrierScore | Scoring::NegLogLoss) {
            // Rows that hold no confident mistake leave room for a share of 3 / rows (the rule of three), each with a loss near 1.
            most = most.max(loss + 3.0 / self.rows);
        }
        if tail == Tail::Bounded {
            most = most.min(1.0).max(loss);
        }
        (perfect - loss, [perfect - most, perfect - least])
    }

    /// R² is a ratio of two means. This gives its `terms` each row's influence on the second one too (the delta method).
    fn add_doubt_of_variance(&self, scoring: Scoring, terms: &mut [f64], target: &Target) {
        let mean_of = |terms: &[f64]| terms.iter().sum::<f64>() / terms.len() as f64;
        let numbers: Vec<f64> = (0..target.rows()).map(|row| target.label(row).into()).collect();
        let guess = target.likelihood().link().score(mean_of(&self.terms(&numbers))) as f32;
        let guesses = Matrix::from_fn(target.rows(), 1, |_, _| guess);
        let of_guess = scoring.terms(&guesses, target, Some(&self.weights));
        let unexplained = 1.0 - mean_of(terms);
        let centre = mean_of(&of_guess);
        for (term, guess) in terms.iter_mut().zip(of_guess) {
            *term -= unexplained * (guess - centre);
        }
    }

    /// The weights of each class.
    fn classes(&self, target: &Target) -> Vec<Weights> {
        let mut classes = vec![Weights::default(); target.outputs()];
        for (row, &weight) in self.weights.iter().enumerate() {
            classes[target.class(row)].sum += f64::from(weight);
            classes[target.class(row)].squares += f64::from(weight).powi(2);
        }
        classes
    }

    /// The same rows, with each class weighing the same.
    fn balanced(&self, classes: &[Weights], target: &Target) -> Self {
        let share = |(row, &weight): (usize, &f32)| {
            (f64::from(weight) / classes[target.class(row)].sum.max(f64::MIN_POSITIVE)) as f32
        };
        Self::new(self.weights.iter().enumerate().map(share).collect(), self.clusters)
    }

    /// Wilson's interval for precision and its like. A class's trials are the rows that were given it, or that have it.
    fn detection(&self, scoring: Scoring, terms: &[f64], logits: &Matrix, target: &Target) -> Measured {
        let given = Target::of_codes(target.outputs(), logits.iter_rows().map(|row| argmax(row) as u32));
        let classes = self.classes(if scoring == Scoring::Precision { &given } else { target });
        let scored = classes[scored_classes(classes.len())].iter().filter(|class| class.sum > 0.0);
        let each: Vec<f64> = scored.map(|class| class.count().recip()).collect();
        self.wilson(terms, (each.len().pow(2) as f64 / each.iter().sum::<f64>()).max(1.0))
    }

    /// With DeLong's variance. By chance, `m` rows against `n` have an AUC with variance `(1/m + 1/n) / 12`, like a share of
    /// `3 / (1/m + 1/n)` trials.
    fn auc(&self, terms: &[f64], target: &Target) -> Measured {
        let classes = self.classes(target);
        let total: f64 = classes.iter().map(|class| class.sum).sum();
        let squares: f64 = classes.iter().map(|class| class.squares).sum();
        let against_rest = |class: &Weights| {
            let rest = Weights { sum: total - class.sum, squares: squares - class.squares };
            class.count().recip() + rest.count().recip()
        };
        let each: Vec<f64> = classes.iter().filter(|class| class.sum > 0.0).map(against_rest).collect();
        let mean = each.iter().sum::<f64>() / each.len() as f64;
        // Two classes have one curve between them.
        let curves = if each.len() > 2 { each.len() } else { 1 };
        self.balanced(&classes, target).wilson(terms, 3.0 * curves as f64 / mean)
    }

    /// A normal interval for the mean of the classes' accuracies, once `Z²` rows that are half right have been shared out among
    /// the classes. For one class, that is Agresti and Coull's interval.
    fn balanced_accuracy(&self, terms: &[f64], logits: &Matrix, target: &Target) -> Measured {
        let classes = self.classes(target);
        let mut right = vec![0.0; classes.len()];
        for (row, &weight) in self.weights.iter().enumerate() {
            if argmax(logits.row(row)) == target.class(row) {
                right[target.class(row)] += f64::from(weight);
            }
        }
        let present = || classes.iter().zip(&right).filter(|(class, _)| class.sum > 0.0);
        let count = present().count() as f64;
        let added = Z * Z / count;
        let mut centre = 0.0;
        let mut variance = 0.0;
        for (class, right) in present() {
            let rows = class.count() + added;
            let share = (class.count() * right / class.sum + 0.5 * added) / rows;
            centre += share / count;
            // Bessel's correction, less the part that the added rows already make up for.
            variance += (share * (1.0 - share) / (rows - 1.0 + count.recip())).min(0.25) / count.powi(2);
        }

        let mean = terms.iter().sum::<f64>() / terms.len() as f64;
        let mut half_width = self.multiple * variance.sqrt();
        if self.clusters.is_some() {
            let balanced = self.balanced(&classes, target);
            let mistakes = balanced.rows * mean.min(1.0 - mean).max(0.0);
            half_width = balanced.multiple * (variance * balanced.design_effect(terms, mistakes)).sqrt();
        }
        (mean, [(centre - half_width).max(0.0).min(mean), (centre + half_width).min(1.0).max(mean)])
    }
}

/// The sum of some rows' weights, and that of their squares.
#[derive(Clone, Copy, Default)]
struct Weights {
    sum: f64,
    squares: f64,
}

impl Weights {
    /// The effective number of rows.
    fn count(&self) -> f64 {
        (self.sum * self.sum / self.squares).max(1.0)
    }
}
