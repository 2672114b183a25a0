//! From held-out scores to gains, intervals and a verdict.

use std::collections::HashSet;

use super::{Assessment, Comparison, Role, Subject, Verdict};
use crate::data::{Scoring, TargetCoding};
use crate::matrix::Matrix;
use crate::search::{HeldOut, mean_and_error};

/// Folds share training rows, so their errors are correlated, and the spread between rows understates
/// the error of a gain. This and the next two constants restore the intervals' coverage on generated data.
const WIDENING: f64 = 1.1;
/// The model on all labels is not the folds' models. Even where those agree, it may differ by the loss
/// of this many rows.
const REFIT_ROWS: f64 = 2.0;
/// And its gain keeps the sign of theirs, but may be this many times smaller or larger.
const REFIT_FACTOR: f64 = 2.0;
/// Gains below this are rounding.
const NEGLIGIBLE: f64 = 1e-6;

/// The 95th percentile of Student's t, by Fisher's expansion where that is good to three figures.
fn t_95(freedom: usize) -> f64 {
    let (z, n) = (1.644_853_6_f64, freedom as f64);
    match freedom {
        0 | 1 => 6.314,
        2 => 2.920,
        3 => 2.353,
        _ => {
            z + (z.powi(3) + z) / (4.0 * n)
                + (5.0 * z.powi(5) + 16.0 * z.powi(3) + 3.0 * z) / (96.0 * n * n)
                + 0.97 / n.powi(3)
        }
    }
}

/// The mean of `terms` and its 90% interval, where terms of one cluster may depend on each other.
pub fn mean_interval(terms: &[f64], clusters: &[usize]) -> (f64, [f64; 2]) {
    let (mean, error) = mean_and_error(terms, Some(clusters));
    let half_width = WIDENING * t_95(clusters.iter().collect::<HashSet<_>>().len().saturating_sub(1)) * error;
    (mean, [mean - half_width, mean + half_width])
}

/// The held-out rows, and how they are scored.
pub struct Judge {
    pub rows: HeldOut,
    pub scoring: Scoring,
    pub familiar: Scoring,
    unit: f64,
}

impl Judge {
    /// `scoring` is [resolved](Scoring::resolve).
    pub fn new(rows: HeldOut, scoring: Scoring, coding: &TargetCoding) -> Self {
        Self { rows, scoring, familiar: familiar_scoring(coding), unit: scoring.unit(coding) }
    }

    fn terms(&self, scores: &Matrix) -> Vec<f64> {
        self.scoring
            .terms(scores, &self.rows.target, Some(&self.rows.weights))
            .into_iter()
            .map(|term| term * self.unit)
            .collect()
    }

    /// The accuracy, AUC or R² of `scores`.
    pub fn familiar_score(&self, scores: &Matrix) -> f64 {
        self.familiar.score(scores, &self.rows.target, Some(&self.rows.weights))
    }

    /// The interval of a score by `scoring`, in units of `unit`. Unlike a gain, it moves with how hard the held-out
    /// rows happen to be.
    fn own_interval(&self, scoring: Scoring, unit: f64, scores: &Matrix) -> [f64; 2] {
        let terms = scoring.terms(scores, &self.rows.target, Some(&self.rows.weights));
        let (score, [_, high]) = mean_interval(&terms, &self.rows.clusters);
        let half_width = (high - score).hypot(REFIT_ROWS / terms.len() as f64);
        let is_share = matches!(scoring, Scoring::Accuracy | Scoring::BalancedAccuracy | Scoring::RocAuc);
        let worst = if is_share { 0.0 } else { f64::NEG_INFINITY };
        [unit * (score - half_width).max(worst), unit * (score + half_width).min(scoring.perfect())]
    }

    /// The score of `model` less that of `other`, paired by row, and the half-width of its interval on these rows.
    fn lead(&self, model: &Matrix, other: &Matrix) -> (f64, f64) {
        let gains: Vec<f64> = self.terms(model).iter().zip(self.terms(other)).map(|(a, b)| a - b).collect();
        let (gain, [_, high]) = mean_interval(&gains, &self.rows.clusters);
        (gain, high - gain)
    }

    /// That gain, and the interval of the gain that models fitted to all labels will have.
    pub fn gain(&self, model: &Matrix, other: &Matrix) -> (f64, [f64; 2]) {
        let (gain, half_width) = self.lead(model, other);
        let loss = self.unit
            * (self.scoring.perfect()
                - self.scoring.score(other, &self.rows.target, Some(&self.rows.weights)));
        let half_width = half_width.hypot(REFIT_ROWS * loss / self.rows.target.rows() as f64);
        let lowered = |end: f64| (end * REFIT_FACTOR).min(end / REFIT_FACTOR);
        // No model can gain more than the other one loses.
        (gain, [lowered(gain - half_width), (-lowered(-gain - half_width)).min(loss.max(gain) + half_width)])
    }

    /// The table and the verdict. The first arm is the model, and the second the plain one.
    pub fn conclude(&self, subject: Subject, arms: &[(Role, Matrix)], folds: usize) -> Assessment {
        let compare = |(role, scores): &(Role, Matrix)| {
            let (gain, interval) = self.gain(&arms[0].1, scores);
            let score = self.unit * self.scoring.score(scores, &self.rows.target, Some(&self.rows.weights));
            let (name, familiar_score) = (name(subject, *role).into(), self.familiar_score(scores));
            let score_interval = Some(self.own_interval(self.scoring, self.unit, scores));
            let familiar_interval = Some(self.own_interval(self.familiar, 1.0, scores));
            Comparison {
                role: *role,
                name,
                score,
                score_interval,
                familiar_score,
                familiar_interval,
                gain,
                interval,
            }
        };
        let comparisons: Vec<Comparison> = arms.iter().map(compare).collect();
        let explains = |(role, scores): &&(Role, Matrix)| {
            let (gain, half_width) = self.lead(&arms[0].1, scores);
            matches!(role, Role::UnlabelledRows | Role::Placebo)
                && gain <= NEGLIGIBLE * self.unit + CONTROL_MARGIN * half_width
        };
        let explained_by = arms.iter().find(explains).map(|(role, _)| *role);
        let (verdict, summary) = self.verdict(subject, &comparisons, explained_by);
        Assessment {
            verdict,
            gain: Some(comparisons[1].gain),
            interval: Some(comparisons[1].interval),
            labelled_rows: self.rows.target.rows(),
            folds,
            comparisons,
            ..undecided(subject, self.scoring, self.familiar, summary)
        }
    }

    fn verdict(
        &self,
        subject: Subject,
        comparisons: &[Comparison],
        explained_by: Option<Role>,
    ) -> (Verdict, String) {
        let (model, plain, least) = (&comparisons[0], &comparisons[1], NEGLIGIBLE * self.unit);
        let (what, than) = match subject {
            Subject::SideData => ("the side data", "the plain model"),
            Subject::Transfer => ("transfer", "one pooled model"),
        };
        let ([low, high], scoring, familiar) = (plain.interval, self.scoring, self.familiar);
        let mut figures =
            format!("{scoring} changes by {:+.4} (90% interval {low:+.4} to {high:+.4})", plain.gain);
        if familiar != scoring {
            figures += &format!(
                ", and {familiar} goes from {:.3} to {:.3}",
                plain.familiar_score, model.familiar_score
            );
        }
        let unbeaten = |other: &&Comparison| other.role == Role::Baseline && other.interval[0] <= least;
        if high < -least {
            (Verdict::Hurts, format!("With {what} the model is worse than {than}: {figures}."))
        } else if low <= least {
            let rows = self.rows.target.rows();
            (
                Verdict::NoEvidence,
                format!("These {rows} labels show no clear difference from {than}: {figures}."),
            )
        } else if let Some(control) = explained_by {
            let rival = match control {
                Role::Placebo => "a placebo does",
                _ => "unlabelled rows alone do",
            };
            let words = format!(
                "The model beats {than}: {figures}. But {rival} about as well, so the gain cannot be credited to {what}."
            );
            (Verdict::NoEvidence, words)
        } else if let Some(other) = comparisons.iter().find(unbeaten) {
            let words = format!(
                "The model beats {than}: {figures}. But it does not clearly beat your baseline ({:+.4}).",
                other.gain
            );
            (Verdict::NoEvidence, words)
        } else {
            (
                Verdict::Helps,
                format!(
                    "With {what} the model beats {than}: {figures}. The controls do not explain the gain."
                ),
            )
        }
    }
}

/// The share of the paired interval's half-width by which the model must lead each control.
const CONTROL_MARGIN: f64 = 0.5;

fn name(subject: Subject, role: Role) -> &'static str {
    match (subject, role) {
        (Subject::SideData, Role::Model) => "with side data",
        (Subject::SideData, Role::Plain) => "plain model",
        (Subject::SideData, Role::Placebo) => "placebo: shuffled side",
        (Subject::Transfer, Role::Model) => "with transfer",
        (Subject::Transfer, Role::Plain) => "one pooled model",
        (Subject::Transfer, Role::Placebo) => "placebo: shuffled weights",
        (_, Role::UnlabelledRows) => "unlabelled rows alone",
        (_, Role::Baseline) => "your baseline",
    }
}

/// The score that people know best for these labels.
pub fn familiar_scoring(coding: &TargetCoding) -> Scoring {
    match coding.outputs() {
        1 => Scoring::R2,
        2 => Scoring::RocAuc,
        _ => Scoring::Accuracy,
    }
}

/// An assessment that has measured nothing, and says why.
pub fn undecided(
    subject: Subject,
    scoring: Scoring,
    familiar_scoring: Scoring,
    summary: String,
) -> Assessment {
    Assessment {
        subject,
        verdict: Verdict::NoEvidence,
        summary,
        scoring,
        gain: None,
        interval: None,
        labelled_rows: 0,
        folds: 0,
        comparisons: Vec::new(),
        familiar_scoring,
        curve: Vec::new(),
        worth: None,
        columns: Vec::new(),
        projection: Vec::new(),
        budget: Vec::new(),
        model: None,
    }
}
