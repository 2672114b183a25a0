//! From held-out scores to gains, intervals and a verdict.
//!
//! The folds' models are compared row by row, with the variance of Bayle et al. (2020). Whether a model leads is tested on that.
//! The interval is for models that are fitted again on all labels, and so has Nadeau and Bengio's (2003) correction for folds
//! that share their training rows.

use super::{Assessment, Comparison, Role, Subject, Verdict};
use crate::data::{Scoring, TargetCoding};
use crate::likelihood::Link;
use crate::linear::squared_distance;
use crate::matrix::Matrix;
use crate::search::HeldOut;
use crate::uncertainty::{Confusion, Estimate, Holdout, Sample, student};

/// With fewer labels, an interval would mean nothing.
pub const MIN_LABELS: usize = 10;
/// How sure it must be that the model leads the plain one and the baseline, and that it leads each control. The first is
/// what a 90% interval may spend on one side, and the second is odds of three to one.
const LEADS_PLAIN: f64 = 0.9;
const LEADS_CONTROL: f64 = 0.75;
/// A control that reaches 95% of the model's gain explains it, however steadily the model leads by the rest.
const MIN_UNEXPLAINED_GAIN: f64 = 0.05;
/// Where the folds' models hardly differ, the ratio of two differences says nothing past this.
const MAX_RESCALING: f64 = 4.0;
/// Up to this many labels, a model's loss may still fall as one over their number. See `benchmarks/evidence.py`.
const FEW_LABELS: f64 = 100.0;
/// Gains below this are rounding.
const NEGLIGIBLE: f64 = 1e-6;

/// The mean squared difference between the predictions that these scores give.
fn difference(link: Link, model: &Matrix, other: &Matrix) -> f64 {
    let [model, other] = [model, other].map(|own| link.means(own.clone()));
    f64::from(squared_distance(model.values(), other.values())) / model.rows() as f64
}

/// What an assessment asks, and by which scores.
#[derive(Clone, Copy)]
pub struct Question {
    /// It is [resolved](Scoring::resolve).
    pub scoring: Scoring,
    /// The score that people know best for these labels.
    pub familiar: Scoring,
    pub holdout: Holdout,
    pub has_tasks: bool,
}

/// The held-out rows, and how they are scored.
pub struct Judge {
    rows: HeldOut,
    question: Question,
    /// Their names, if the labels are classes.
    classes: Option<Vec<String>>,
    unit: f64,
    folds: usize,
    /// How many times as much the model and the plain one differ once they have all labels.
    rescaling: f64,
    /// The model's scores from half of each fold's training labels, if they are known.
    pub with_half: Option<Matrix>,
}

impl Judge {
    /// The `rows` were held out in so many `folds`.
    pub fn new(rows: HeldOut, question: Question, coding: &TargetCoding, folds: usize) -> Self {
        let classes = coding.classes().map(|(names, _)| names.to_vec());
        Self {
            rows,
            question,
            classes,
            unit: question.scoring.unit(coding),
            folds,
            rescaling: 1.0,
            with_half: None,
        }
    }

    /// Given the scores of the model and of the plain one: `held_out`, and on other rows once `refitted`.
    pub fn with_refits(self, held_out: [&Matrix; 2], refitted: [&Matrix; 2]) -> Self {
        let link = self.rows.target.likelihood().link();
        let ratio = difference(link, refitted[0], refitted[1]) / difference(link, held_out[0], held_out[1]);
        Self { rescaling: if ratio.is_nan() { 1.0 } else { ratio.min(MAX_RESCALING) }, ..self }
    }

    fn terms(&self, scores: &Matrix) -> Vec<f64> {
        self.rows.terms(scores, self.question.scoring).into_iter().map(|term| term * self.unit).collect()
    }

    fn score(&self, scoring: Scoring, scores: &Matrix) -> f64 {
        scoring.score(&self.rows.favoured(scores, scoring), &self.rows.target, Some(&self.rows.weights))
    }

    /// The accuracy, AUC or R² of `scores`.
    pub fn familiar_score(&self, scores: &Matrix) -> f64 {
        self.score(self.question.familiar, scores)
    }

    /// The confusion matrix of the predictions that [`familiar_score`](Self::familiar_score) counts.
    fn confusion(&self, scores: &Matrix) -> Option<Confusion> {
        let decided = self.rows.favoured(scores, self.question.familiar);
        Confusion::count(self.classes.clone()?, &decided, &self.rows.target)
    }

    /// The interval of a score by `scoring`, in units of `unit`, for the model that is fitted again on all labels.
    ///
    /// The folds' models lacked one part in `folds` of those labels. So the upper end is raised by what that part may bring, which
    /// is the greatest of these:
    /// - With few labels, that same part of the loss. With more, the gain shrinks as the held-out error does, or faster if the
    ///   second can be measured. It at most doubles the interval's upper part.
    /// - What the scores `with_half` the labels show, if each doubling brings as much as the last.
    /// - For classes, the loss of one row that is wrong.
    fn own_interval(
        &self,
        scoring: Scoring,
        unit: f64,
        scores: &Matrix,
        with_half: Option<&Matrix>,
    ) -> [f64; 2] {
        let HeldOut { target, weights, clusters, .. } = &self.rows;
        let sample = Sample::new(weights.clone(), Some(clusters));
        let (score, [mut low, high]) = sample.score(scoring, &self.rows.favoured(scores, scoring), target);
        let lacking = (self.folds as f64).recip();
        let fewness = (FEW_LABELS / sample.units).min(1.0);
        let loss = scoring.perfect() - high;
        let shrinking = if with_half.is_some() { fewness } else { fewness.sqrt() };
        let assumed = (loss * lacking * shrinking).min(high - score);
        let gain = match with_half {
            None => assumed,
            Some(halved) => {
                let of_doubling = score - self.score(scoring, halved);
                // Each label both scores one fold and trains the others. Where the labels still matter much, the held-out errors
                // therefore move together, and their mean varies up to twice as much as they show.
                let trained_share =
                    (of_doubling / (scoring.perfect() - score).max(NEGLIGIBLE)).clamp(0.0, 1.0);
                low = score - (score - low) * (1.0 + trained_share).sqrt();
                if target.classes().is_some() && scoring.perfect() == 1.0 {
                    low = low.max(0.0);
                }
                let doublings = -(1.0 - lacking).log2();
                // No loss is taken to fall faster than as one over the square of the labels.
                let most = loss * (1.0 - (1.0 - lacking).powi(2));
                (of_doubling * doublings).min(most).max(assumed)
            }
        };
        // Where classes are nearly all told apart, one more label can settle the last doubt, and the loss falls many times over.
        let of_one_row = if target.classes().is_some() { (target.rows() as f64).recip() } else { 0.0 };
        [unit * low, unit * (high + gain.max(of_one_row)).min(scoring.perfect())]
    }

    /// The score of `model` less that of `other`, paired by row.
    fn lead(&self, model: &Matrix, other: &Matrix) -> Estimate {
        let gains: Vec<f64> = self.terms(model).iter().zip(self.terms(other)).map(|(a, b)| a - b).collect();
        Estimate::of(&gains, Some(&self.rows.clusters))
    }

    /// Whether `model` leads `other` by a one-sided test at this `level`.
    fn leads(&self, model: &Matrix, other: &Matrix, level: f64) -> bool {
        let Estimate { mean, error, units, .. } = self.lead(model, other);
        mean > NEGLIGIBLE * self.unit + student(level, units as f64 - 1.0) * error
    }

    /// That gain, and the interval of the gain that models fitted to all labels will have.
    pub fn gain(&self, model: &Matrix, other: &Matrix) -> (f64, [f64; 2]) {
        let lead = self.lead(model, other);
        let scoring = self.question.scoring;
        let correction = (1.0 + self.folds as f64 / (self.folds as f64 - 1.0)).sqrt();
        // Folds that agree on every row would otherwise leave no doubt, so it adds that of one row's loss.
        let loss = self.unit * (scoring.perfect() - self.score(scoring, other));
        let half_width = (correction * lead.half_width()).hypot(loss / self.rows.target.rows() as f64);
        let high = (lead.mean + half_width).min(self.max_gain(other)).max(lead.mean);
        (lead.mean, [lead.mean - half_width, high])
    }

    /// What a perfect model would gain over `other`, were that at the low end of its own interval.
    fn max_gain(&self, other: &Matrix) -> f64 {
        let scoring = self.question.scoring;
        self.unit * scoring.perfect() - self.own_interval(scoring, self.unit, other, None)[0]
    }

    /// The table and the verdict. The first arm is the model, and the second the plain one.
    pub fn conclude(&self, subject: Subject, arms: &[(Role, Matrix)]) -> Assessment {
        let Question { scoring, familiar, .. } = self.question;
        let compare = |(role, scores): &(Role, Matrix)| {
            let (gain, interval) = self.gain(&arms[0].1, scores);
            let with_half = self.with_half.as_ref().filter(|_| *role == Role::Model);
            Comparison {
                role: *role,
                name: name(subject, *role).into(),
                score: self.unit * self.score(scoring, scores),
                score_interval: Some(self.own_interval(scoring, self.unit, scores, with_half)),
                familiar_score: self.familiar_score(scores),
                familiar_interval: Some(self.own_interval(familiar, 1.0, scores, with_half)),
                gain,
                interval: if *role == Role::Model { [0.0; 2] } else { interval },
            }
        };
        let mut comparisons: Vec<Comparison> = arms.iter().map(compare).collect();
        let is_beaten = |(role, scores): &(Role, Matrix), own: &Comparison| match role {
            Role::Plain | Role::Baseline => self.leads(&arms[0].1, scores, LEADS_PLAIN),
            _ => {
                own.gain > MIN_UNEXPLAINED_GAIN * comparisons[1].gain
                    && self.leads(&arms[0].1, scores, LEADS_CONTROL)
            }
        };
        let mut rivals = arms.iter().zip(&comparisons).skip(1);
        let unbeaten = rivals.find(|(arm, own)| !is_beaten(arm, own)).map(|(_, own)| own.role);
        // A gain is in proportion to how much the two models differ. A refit changes that more often than it changes their order.
        let Comparison { interval: [low, high], gain, .. } = &mut comparisons[1];
        *low = low.min(*low * self.rescaling);
        *high = high.max((*high * self.rescaling).min(self.max_gain(&arms[1].1)));
        if unbeaten.is_none() {
            *low = low.max((NEGLIGIBLE * self.unit).min(*gain));
        }
        let (verdict, summary) = self.verdict(subject, &comparisons, unbeaten);
        Assessment {
            verdict,
            gain: Some(comparisons[1].gain),
            interval: Some(comparisons[1].interval),
            labelled_rows: self.rows.target.rows(),
            folds: self.folds,
            comparisons,
            confusion: self.confusion(&arms[0].1),
            ..self.question.undecided(subject, summary)
        }
    }

    /// `unbeaten` is the first that the model does not clearly lead.
    fn verdict(
        &self,
        subject: Subject,
        comparisons: &[Comparison],
        unbeaten: Option<Role>,
    ) -> (Verdict, String) {
        let model = &comparisons[0];
        let plain = &comparisons[1];
        let (what, than) = match subject {
            Subject::SideData => ("the side data", "the plain model"),
            Subject::Transfer => ("transfer", "one pooled model"),
        };
        let [low, high] = plain.interval;
        let Question { scoring, familiar, .. } = self.question;
        let measure = scoring.in_words();
        let moves =
            if familiar == scoring { String::new() } else { format!("and {} goes ", familiar.in_words()) };
        let figures = format!(
            "the gain in {measure} is {:+.4} (90% interval {low:+.4} to {high:+.4}), {moves}from {:.3} to {:.3}",
            plain.gain, plain.familiar_score, model.familiar_score
        );
        if high < -NEGLIGIBLE * self.unit {
            return (Verdict::Hurts, format!("With {what} the model is worse than {than}: {figures}."));
        }
        let Some(unbeaten) = unbeaten else {
            let controls = "The controls do not explain the gain.";
            return (Verdict::Helps, format!("With {what} the model beats {than}: {figures}. {controls}"));
        };
        // The first sentence gives the reason for the verdict. A gain that is not credited comes after it.
        let uncredited = |rival: &str| {
            format!(
                "These labels do not show that {what} helps, since the model is not clearly better than {rival}. \
                 Against {than}, {figures}."
            )
        };
        let summary = match unbeaten {
            Role::Baseline => uncredited("your baseline"),
            Role::Placebo => uncredited("a placebo that learns from shuffled data"),
            Role::UnlabelledRows => uncredited("a control that only adds the unlabelled rows"),
            Role::Model | Role::Plain => {
                let labels = self.rows.target.rows();
                format!("These {labels} labels show no clear difference from {than}: {figures}.")
            }
        };
        (Verdict::NoEvidence, summary)
    }
}

fn name(subject: Subject, role: Role) -> &'static str {
    match (subject, role) {
        (Subject::SideData, Role::Model) => "with side data",
        (Subject::SideData, Role::Plain) => "plain model",
        (Subject::SideData, Role::Placebo) => "placebo: shuffled side",
        (Subject::Transfer, Role::Model) => "with transfer",
        (Subject::Transfer, Role::Plain) => "one pooled model",
        (Subject::Transfer, Role::Placebo) => "placebo: shuffled tasks",
        (_, Role::UnlabelledRows) => "unlabelled rows alone",
        (_, Role::Baseline) => "your baseline",
    }
}

impl Question {
    /// An assessment that has measured nothing, and says why.
    pub fn undecided(self, subject: Subject, summary: String) -> Assessment {
        let Self { scoring, familiar: familiar_scoring, holdout, has_tasks } = self;
        let what = match subject {
            Subject::SideData => "the side data",
            Subject::Transfer => "a model for each task",
        };
        Assessment {
            subject,
            holdout,
            question: format!("Does {what} help on {}?", holdout.in_words(has_tasks)),
            side: None,
            verdict: Verdict::NoEvidence,
            summary,
            scoring,
            gain: None,
            interval: None,
            labelled_rows: 0,
            folds: 0,
            comparisons: Vec::new(),
            familiar_scoring,
            confusion: None,
            curve: Vec::new(),
            worth: None,
            columns: Vec::new(),
            projection: Vec::new(),
            budget: Vec::new(),
            model: None,
        }
    }
}
