//! A candidate, with all its label-free work done, that can be fitted to any subset of the labels.
//!
//! For classes its scores are *evidence*: they say how far a row departs from the classes' shares of
//! the labels, and are 0 for a model that has learned nothing. The blend adds the shares back once.

use std::borrow::Cow;
use std::sync::Arc;

use super::per_fold::PerFold;
use super::plan::Plan;
use super::representation::{Encoded, Representation};
use super::student::Student;
use crate::data::Target;
use crate::encoder::FittedEncoder;
use crate::error::ensure;
use crate::linear::{Affine, LogisticPath, RidgePath};
use crate::matrix::Matrix;
use crate::side::labelling::{Labeller, mean_label, teach};
use crate::side::{LossCurve, Problem, Recipe};
use crate::{EncoderOptions, Error, MainLoss, Member, Pattern, PatternKind, Result, Run, SideOptions};

/// A head stops gaining from more rows at about this many for each kernel feature or unit.
const ROWS_PER_FEATURE: usize = 200;
/// A student's penalty, as a multiple of its features' spread. Spread classes have sharp borders to
/// follow, while a teacher's labels are smooth and carry the noise of all that the student cannot see.
const PROPAGATION_PENALTY: f64 = 0.05;
const DISTILLATION_PENALTY: f64 = 0.5;
/// The same for a student that only corrects a trend.
const CORRECTION_PENALTY: f64 = 3.0;

/// A fitted candidate.
pub struct Fitted {
    pub encoder: Arc<FittedEncoder>,
    pub head: Affine,
    /// A linear function of the inputs, which is added to the head's scores.
    pub trend: Option<Affine>,
    pub losses: Vec<LossCurve>,
}

enum Method {
    /// A linear head on the labelled rows.
    Head(Arc<Representation>),
    /// A ridge head on labels made for all rows: by fold, the student of the trend, if any, and of the rest.
    Taught {
        representation: Arc<Representation>,
        labellers: PerFold<Labeller>,
        trends: Vec<Student>,
        students: Vec<Student>,
    },
    /// Trained afresh each time.
    Trained(Recipe),
}

pub struct Learner {
    member: Member,
    method: Method,
}

impl Learner {
    /// The label-free part of `member`, if a closed-form or convex head on it is all that remains.
    pub fn fixed_part(member: &Member, plan: &Plan<'_>) -> Option<Member> {
        let part = Representation::of(member)?;
        let quick = match member.pattern.len() - part.pattern.len() {
            0 => matches!(member.loss, MainLoss::Squared | MainLoss::Softmax),
            1 => {
                let shared = part.pattern.is_empty() || plan.can_spare_labelled_rows();
                let narrow = !matches!(member.encoder, EncoderOptions::Linear { .. })
                    || !part.pattern.is_empty()
                    || plan.whole.features.columns() <= Student::WIDEST;
                member.loss == MainLoss::Squared && shared && narrow && plan.has_all_labels()
            }
            _ => false,
        };
        quick.then_some(part)
    }

    /// `representation` is that of the member's [`fixed_part`](Self::fixed_part), if it has one.
    pub fn new(
        member: &Member,
        representation: Option<Arc<Representation>>,
        plan: &Plan<'_>,
        options: &SideOptions,
        run: &Run,
    ) -> Result<Self> {
        let method = match (representation, member.pattern.iter().find(|pattern| pattern.makes_labels())) {
            (None, _) => Method::Trained(options.recipe(member)),
            (Some(representation), None) => Method::Head(representation),
            (Some(representation), Some(maker)) => {
                debug_assert!(representation.is_shared());
                let labellers = labellers(maker, member.loss, plan, run)?;
                let mut taught: Vec<bool> = plan.weights.iter().map(|&weight| weight > 0.0).collect();
                labellers.for_fold(None).rows().iter().for_each(|&row| taught[row] = true);
                let spreads = matches!(maker.kind, PatternKind::Propagation(_)) && plan.target.outputs() > 1;
                let (trends, multiple) = match has_trend(member, plan) {
                    true => {
                        let inputs = &plan.sample.features;
                        (
                            Student::for_folds(inputs, &taught, None, DISTILLATION_PENALTY, plan)?,
                            CORRECTION_PENALTY,
                        )
                    }
                    false => (Vec::new(), if spreads { PROPAGATION_PENALTY } else { DISTILLATION_PENALTY }),
                };
                let features = &representation.for_fold(None).features;
                let students = Student::for_folds(features, &taught, member.penalty, multiple, plan)?;
                Method::Taught { representation, labellers, trends, students }
            }
        };
        Ok(Self { member: member.clone(), method })
    }

    /// What it is.
    pub fn member(&self) -> &Member {
        &self.member
    }

    /// The scores of a fold's rows, from the labels in `target`, which is for the sample and hides the fold.
    pub fn held_out(&self, plan: &Plan<'_>, fold: usize, target: &Target, run: &Run) -> Result<Matrix> {
        let (fitted, rows) = (self.fit(plan, Some(fold), target, run)?, &plan.folds[fold]);
        let inputs = plan.sample.features.take_rows(rows);
        let features = match &self.method {
            Method::Head(representation) | Method::Taught { representation, .. } => {
                representation.for_fold(Some(fold)).features.take_rows(rows)
            }
            Method::Trained(_) => fitted.encoder.transform(&inputs)?,
        };
        let mut scores = fitted.head.apply(&features);
        fitted.trend.iter().for_each(|trend| scores.add_scaled(1.0, &trend.apply(&inputs)));
        ensure!(scores.is_finite(), Diverged, "its predictions are not finite");
        Ok(scores)
    }

    /// The model fitted to every label.
    pub fn finish(&self, plan: &Plan<'_>, run: &Run) -> Result<Fitted> {
        self.fit(plan, None, &plan.target, run)
    }

    fn fit(&self, plan: &Plan<'_>, fold: Option<usize>, target: &Target, run: &Run) -> Result<Fitted> {
        run.check()?;
        let (representation, (trend, head)) = match &self.method {
            Method::Head(representation) if fold.is_none() && !plan.has_all_labels() => {
                (representation, self.head_on_all_labels(plan, &representation.for_fold(None).encoder, run)?)
            }
            Method::Head(representation) => {
                let rows = target.labelled();
                let inputs = has_trend(&self.member, plan).then(|| plan.sample.features.take_rows(&rows));
                let features = representation.for_fold(fold).features.take_rows(&rows);
                let weights: Vec<f32> = rows.iter().map(|&row| plan.weights[row]).collect();
                (representation, self.head(inputs.as_ref(), &features, target.dense(&rows), &weights, run)?)
            }
            Method::Taught { representation, labellers, trends, students } => {
                let hidden = plan.withheld(plan.held_out(fold));
                let mut labels = labellers.for_fold(fold).label(target, &plan.weights, &hidden, run)?.labels;
                let (inputs, fold) = (&plan.sample.features, fold.unwrap_or(plan.folds.len()));
                let trend = trends.get(fold).map(|student| student.learn(inputs, &labels));
                trend.iter().for_each(|trend| labels.add_scaled(-1.0, &trend.apply(inputs)));
                (
                    representation,
                    (trend, students[fold].learn(&representation.for_fold(None).features, &labels)),
                )
            }
            Method::Trained(recipe) => return self.train(plan, recipe, fold, target, run),
        };
        let Encoded { encoder, losses, .. } = representation.for_fold(fold);
        self.as_evidence(
            plan,
            Fitted { encoder: encoder.clone(), head, trend, losses: losses.clone() },
            target,
        )
    }

    fn train(
        &self,
        plan: &Plan<'_>,
        recipe: &Recipe,
        fold: Option<usize>,
        target: &Target,
        run: &Run,
    ) -> Result<Fitted> {
        let whole = &plan.whole;
        let problem = match fold {
            None => whole.view(),
            Some(fold) => Problem {
                target: Some(Cow::Owned(plan.widen(target))),
                label_weights: whole.label_weights.as_deref().map(Cow::Borrowed),
                ..plan.without(&plan.folds[fold])
            },
        };
        let trained = teach(&problem, recipe, run)?;
        let head = trained.head.ok_or_else(|| Error::Input("no row has a label".into()))?;
        self.as_evidence(
            plan,
            Fitted { encoder: Arc::new(trained.encoder), head, trend: None, losses: trained.losses },
            target,
        )
    }

    fn head_on_all_labels(
        &self,
        plan: &Plan<'_>,
        encoder: &FittedEncoder,
        run: &Run,
    ) -> Result<(Option<Affine>, Affine)> {
        let (whole, target) = (&plan.whole, &plan.whole_target);
        let mut rows = target.labelled();
        // Features wider than the inputs would take more memory than the inputs do.
        if encoder.width() > 2 * whole.features.columns() {
            let kept =
                run.random("head rows").sample(rows.len(), ROWS_PER_FEATURE * encoder.width().max(250));
            rows = kept.into_iter().map(|position| rows[position]).collect();
        }
        let weights: Vec<f32> = rows.iter().map(|&row| whole.label_weight(row)).collect();
        let inputs = whole.features.take_rows(&rows);
        let for_trend = has_trend(&self.member, plan).then_some(&inputs);
        self.head(for_trend, &*encoder.apply(&inputs)?, target.dense(&rows), &weights, run)
    }

    /// Ridge regression, tuned in closed form; or logistic regression, whose penalty follows a rule,
    /// since tuning it in every fold would cost fifty times as much and calibration does most of the job.
    /// Given `inputs`, their trend comes first.
    fn head(
        &self,
        inputs: Option<&Matrix>,
        x: &Matrix,
        mut y: Matrix,
        weights: &[f32],
        run: &Run,
    ) -> Result<(Option<Affine>, Affine)> {
        let ridge = |x: &Matrix, y: &Matrix, penalty: Option<f64>| {
            RidgePath::new(x, y, Some(weights))
                .map(|path| path.solve(penalty.unwrap_or_else(|| path.tuned_penalty())))
        };
        if self.member.loss == MainLoss::Squared || y.columns() == 1 {
            let trend = inputs.map(|inputs| ridge(inputs, &y, None)).transpose()?;
            trend.iter().zip(inputs).for_each(|(trend, inputs)| y.add_scaled(-1.0, &trend.apply(inputs)));
            return Ok((trend, ridge(x, &y, self.member.penalty)?));
        }
        let path = LogisticPath::new(x, Some(weights))?;
        let mean_weight = f64::from(weights.iter().sum::<f32>()) / weights.len() as f64;
        let usual = 0.3 * mean_weight * path.spread() / (x.columns() as f64).sqrt();
        Ok((
            None,
            path.affine(&path.solve(&y, Some(weights), self.member.penalty.unwrap_or(usual), None, run)?),
        ))
    }

    fn as_evidence(&self, plan: &Plan<'_>, mut fitted: Fitted, target: &Target) -> Result<Fitted> {
        if let Target::Classes { .. } = target {
            let uninformed = match self.member.loss {
                MainLoss::Squared => mean_label(target, &plan.weights),
                _ => log_shares(target, &plan.weights),
            };
            fitted.head.bias.iter_mut().zip(uninformed).for_each(|(bias, uninformed)| *bias -= uninformed);
        }
        ensure!(fitted.head.is_finite(), Diverged, "its weights are not finite");
        Ok(fitted)
    }
}

/// The label makers of `maker`. One that every fold shares learns how side data goes with the inputs from
/// rows that no fold hides, and is told in each fold which rows to pass over.
fn labellers(maker: &Pattern, loss: MainLoss, plan: &Plan<'_>, run: &Run) -> Result<PerFold<Labeller>> {
    let reads_side = !matches!(&maker.kind, PatternKind::Propagation(options) if !options.with_side);
    if reads_side && !plan.can_spare_labelled_rows() {
        return PerFold::each(plan, |held_out| {
            Labeller::new(maker, &plan.sample_without(held_out), &[], loss, run)
        });
    }
    Labeller::new(maker, &plan.sample, &plan.withheld(&plan.target.labelled()), loss, run)
        .map(PerFold::shared)
}

/// Whether a straight line is fitted first, and the kernel only to what is left. Fitted together, the
/// kernel takes over part of the trend, and that part ends where the training rows do.
fn has_trend(member: &Member, plan: &Plan<'_>) -> bool {
    matches!(member.encoder, EncoderOptions::Kernel { .. })
        && member.pattern.iter().all(Pattern::makes_labels)
        && plan.target.outputs() == 1
        && plan.whole.features.columns() <= Student::WIDEST
}

/// The centred logarithm of each class's share of the labels, with half a label added to each class.
/// For numbers it is 0.
pub fn log_shares(target: &Target, weights: &[f32]) -> Vec<f32> {
    let Target::Classes { count, .. } = target else { return vec![0.0] };
    let half_label = 0.5 / target.labelled().len().max(1) as f32;
    let logs: Vec<f32> = mean_label(target, weights).iter().map(|share| (share + half_label).ln()).collect();
    let mean = logs.iter().sum::<f32>() / *count as f32;
    logs.into_iter().map(|log| log - mean).collect()
}
