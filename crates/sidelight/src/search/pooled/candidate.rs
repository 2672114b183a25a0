//! A pooled candidate, built from learners and ready to be fitted to any subset of the labels.
//!
//! For classes its scores are [evidence](crate::search::calibration). The ensemble adds the classes' shares back once.

use std::sync::Arc;

use super::head::head_learner;
use super::representation::{chosen_features, label_free_part, learn_representation, reads_sparse};
use super::{Member, Options, PooledInputs};
use crate::data::Target;
use crate::learners::{
    Context, Encoded, Fitted, Fold, LabelMaker, LearnedTeacher, Learner, LearnerInputs, NetworkLearner,
    Penalty, PerFold, Probe, SelfTrainedProbe, SoftLabels, Targets, TrainingRows,
};
use crate::linear::map_blocks;
use crate::matrix::Matrix;
use crate::predictor::Calibration;
use crate::search::Outcome;
use crate::search::calibration::uninformed_scores;
use crate::search::candidates::{Listed, SELF_TRAINED_PROBE};
use crate::search::trials::try_all;
use crate::side::{Labeller, Pattern, PatternKind, Problem, pick};
use crate::{Error, Result, Run};

/// A head stops gaining from more rows at about this many for each kernel feature or unit.
const ROWS_PER_FEATURE: usize = 200;
/// A student's penalty, as a multiple of its features' spread. Spread classes have sharp borders to
/// follow, while a teacher's labels are smooth and carry the noise of all that the student cannot see.
const PROPAGATION_PENALTY: f64 = 0.05;
const DISTILLATION_PENALTY: f64 = 0.5;

pub struct PooledCandidate<'a, 'p> {
    pub member: Member,
    inputs: &'a PooledInputs<'p>,
    /// Its label-free part, unless it trains its encoder on the labels.
    representation: Option<Arc<PerFold<Encoded>>>,
    learner: Box<dyn Learner + 'a>,
    options: Options,
}

/// Prepares each of the `members` and calls `work` on it. A member's random numbers depend on what it is, not on its
/// place in the list.
pub fn try_members<'a, 'p, T: Send>(
    members: &[Member],
    inputs: &'a PooledInputs<'p>,
    options: &Options,
    run: &Run,
    work: impl Fn(PooledCandidate<'a, 'p>, &Run) -> Result<T> + Sync,
) -> Result<Vec<Outcome<T>>> {
    let run_of = |member: &Member, run: &Run| {
        run.part(&serde_json::to_string(&Member { weight: 0.0, ..member.clone() }).unwrap_or_default(), 0)
    };
    let parts: Vec<Option<Member>> = members.iter().map(|member| label_free_part(member, inputs)).collect();
    try_all(
        &parts,
        options.time_limit,
        run,
        |part, run| learn_representation(part, inputs, options, &run_of(part, run)).map(Arc::new),
        |position, representation, run| {
            let member = &members[position];
            let run = run_of(member, run);
            work(PooledCandidate::new(member, representation, inputs, options, &run)?, &run)
        },
    )
}

impl<'a, 'p> PooledCandidate<'a, 'p> {
    fn new(
        member: &Member,
        representation: Option<Arc<PerFold<Encoded>>>,
        inputs: &'a PooledInputs<'p>,
        options: &Options,
        run: &Run,
    ) -> Result<Self> {
        let rows = &inputs.rows;
        let folds = &inputs.split.folds[..];

        let context = context_for(member, inputs, options);
        let learner: Box<dyn Learner + 'a> = match (representation.clone(), member.maker()) {
            (None, _) if member.has_own_learner() => {
                return Err(Error::Options(format!(
                    "{} needs a representation that is learned without labels",
                    member.name()
                )));
            }
            (None, _) => Box::new(NetworkLearner { rows, folds, recipe: options.recipe(member) }),
            (Some(encoded), None) => {
                let on =
                    LearnerInputs { encoded, folds, fixed_weights: None, penalty: Penalty::Auto, context };
                head_learner(member, on, &rows.sample.features, rows.sample.sparse.as_deref(), rows)?
            }
            (Some(encoded), Some(maker)) if member.learner.as_deref() == Some(SELF_TRAINED_PROBE) => {
                let on =
                    LearnerInputs { encoded, folds, fixed_weights: None, penalty: Penalty::Auto, context };
                let graphs = label_makers(maker, member, inputs, options, run)?;
                let weights = (0..rows.sample.rows()).map(|row| rows.sample.weight(row)).collect();
                Box::new(SelfTrainedProbe::new(Probe::new(on), graphs, folds, weights)?)
            }
            (Some(encoded), Some(maker)) => {
                let spreads =
                    matches!(maker.kind, PatternKind::Propagation(_)) && rows.target.classes().is_some();
                let penalty =
                    Penalty::TimesSpread(if spreads { PROPAGATION_PENALTY } else { DISTILLATION_PENALTY });
                let student = |weights: &[f32]| {
                    let on = LearnerInputs { encoded, folds, fixed_weights: Some(weights), penalty, context };
                    head_learner(member, on, &rows.sample.features, rows.sample.sparse.as_deref(), rows)
                };
                Box::new(SoftLabels::new(
                    label_makers(maker, member, inputs, options, run)?,
                    rows,
                    folds,
                    student,
                )?)
            }
        };
        Ok(Self { member: member.clone(), inputs, representation, learner, options: options.clone() })
    }

    /// The scores of these folds' rows, stacked. Each comes from the `labels` of the sample less its own fold's.
    pub fn out_of_fold(&self, folds: &[usize], labels: &Target, run: &Run) -> Result<Matrix> {
        let scores = map_blocks(folds.len(), 1, |place| self.score_fold(folds[place.start], labels, run));
        let mut stacked = Matrix::zeros(0, labels.outputs());
        for scores in scores {
            stacked.append_rows(&scores?);
        }
        Ok(stacked)
    }

    /// The scores of one fold's rows, from the `labels` of the sample less the fold's.
    pub fn score_fold(&self, fold: usize, labels: &Target, run: &Run) -> Result<Matrix> {
        let Fold { scored: rows, withheld, .. } = &self.inputs.split.folds[fold];
        let fitted = self.fit(Some(fold), &labels.hiding(withheld), &run.part("fold", fold))?;
        let known = self.representation.as_ref().filter(|_| fitted.sparse.is_none()).map(|representation| {
            let Encoded { encoder, features, .. } = representation.for_fold(Some(fold));
            (encoder, features.take_rows(rows))
        });
        fitted.scores_in(&self.inputs.rows.sample, rows, known)
    }

    /// The model fitted to every label.
    pub fn fit_all(&self, run: &Run) -> Result<Fitted> {
        let rows = &self.inputs.rows;
        match &self.representation {
            Some(representation) if !rows.has_all_labels() && self.member.maker().is_none() => {
                let fitted = self.head_on_all_labels(representation.for_fold(None), run)?;
                Ok(self.as_evidence(fitted, &rows.target))
            }
            _ => self.fit(None, &rows.target, run),
        }
    }

    fn fit(&self, fold: Option<usize>, labels: &Target, run: &Run) -> Result<Fitted> {
        run.check()?;
        let weights = self.inputs.weights_of(labels);
        let targets = Targets { labels, soft: None, weights: &weights };
        let TrainingRows { sample, positions, .. } = &self.inputs.rows;
        let soft = self.without_intercepts(&sample.features, positions, &targets)?;
        let fitted = self.learner.fit(fold, &Targets { soft: soft.as_ref(), ..targets }, run)?;
        Ok(self.as_evidence(fitted, labels))
    }

    /// The head on the labels of the whole table, of which the sample has only some.
    fn head_on_all_labels(
        &self,
        Encoded { encoder, sparse, losses, layout, .. }: &Encoded,
        run: &Run,
    ) -> Result<Fitted> {
        let TrainingRows { whole, whole_target, .. } = &self.inputs.rows;
        let mut rows = whole_target.labelled();
        // Features wider than the inputs would take more memory than the inputs do.
        if encoder.width() > 2 * whole.features.columns() {
            rows = pick(&rows, ROWS_PER_FEATURE * encoder.width().max(250), &mut run.random("head rows"));
        }
        let weights: Vec<f32> = rows.iter().map(|&row| whole.label_weight(row)).collect();
        let features = whole.features.take_rows(&rows);
        let view = whole
            .sparse
            .as_ref()
            .filter(|_| reads_sparse(&self.member, whole))
            .map(|view| view.take_rows(&rows));
        let mut encoded = Encoded {
            features: encoder.transform(&features)?,
            encoder: encoder.clone(),
            sparse: sparse.clone(),
            layout: layout.clone(),
            losses: losses.clone(),
        };
        sparse.iter().zip(&view).for_each(|(map, view)| view.matrix.add_product(map, &mut encoded.features));
        let encoded = Arc::new(PerFold::shared(encoded));
        let context = context_for(&self.member, self.inputs, &self.options);
        let on = LearnerInputs { encoded, folds: &[], fixed_weights: None, penalty: Penalty::Auto, context };
        let learner = head_learner(&self.member, on, &features, view.as_ref(), &self.inputs.rows)?;
        let targets = Targets { labels: &whole_target.take_rows(&rows), soft: None, weights: &weights };
        let soft = self.without_intercepts(&features, &rows, &targets)?;
        learner.fit(None, &Targets { soft: soft.as_ref(), ..targets }, run)
    }

    /// The `targets` less their tasks' intercepts, if the member learns those. The rows are at these `positions` of the table.
    fn without_intercepts(
        &self,
        features: &Matrix,
        positions: &[usize],
        targets: &Targets<'_>,
    ) -> Result<Option<Matrix>> {
        let intercepts = self.inputs.intercepts.as_ref().filter(|_| self.member.random_intercepts);
        intercepts.map(|model| model.remove(features, positions, targets)).transpose()
    }

    fn as_evidence(&self, fitted: Fitted, labels: &Target) -> Fitted {
        if labels.classes().is_none() {
            return fitted;
        }
        let uninformed = uninformed_scores(self.member.loss, labels, &self.inputs.weights_of(labels));
        let calibration = Calibration::adding(uninformed.into_iter().map(|score| -score).collect());
        Fitted { predictor: fitted.predictor.calibrated(calibration), ..fitted }
    }
}

fn context_for<'a>(member: &Member, inputs: &'a PooledInputs<'_>, options: &'a Options) -> Context<'a> {
    let class_names =
        inputs.rows.whole.embeddings.as_ref().and_then(|embeddings| embeddings.class_names.as_ref());
    Context { class_names, ..options.context(member.loss) }
}

/// The label makers of `maker`. One that every fold shares learns how side data goes with the inputs from
/// rows that no fold withholds, and is told in each fold which rows to pass over.
fn label_makers(
    maker: &Pattern,
    member: &Member,
    inputs: &PooledInputs<'_>,
    options: &Options,
    run: &Run,
) -> Result<PerFold<LabelMaker>> {
    let prepare =
        |problem: &Problem<'_>, spared: &[usize], hidden: &[usize]| match (&maker.kind, &member.side_learner)
        {
            (PatternKind::Distillation(distillation), Some(name)) => {
                let teacher = Listed::find(Some(name), member.loss)?;
                let context = options.context(teacher.loss_for(inputs.rows.target.likelihood()));
                LearnedTeacher::new((maker, distillation), (teacher.prepare, context), problem, hidden, run)
                    .map(LabelMaker::Teacher)
            }
            _ => {
                let labeller = match chosen_features(member, problem)? {
                    Some(chosen) => {
                        let features = chosen.encoder.transform(&problem.features)?;
                        Labeller::new(
                            maker,
                            &problem.with_features(&features, chosen.layout),
                            spared,
                            member.loss,
                            run,
                        )
                    }
                    None => Labeller::new(maker, problem, spared, member.loss, run),
                };
                labeller.map(LabelMaker::Pattern)
            }
        };
    if maker.needs_more_than_inputs() && !inputs.can_spare_labelled_rows {
        return PerFold::each(&inputs.split.folds, |fold| {
            prepare(&inputs.rows.sample_without(fold), &[], &fold.withheld)
        });
    }
    let spared = &inputs.all_labelled.withheld;
    prepare(&inputs.rows.sample, spared, spared).map(PerFold::shared)
}
