//! The pooled candidates of a search over tasks. They are those of a search without tasks, fitted by the same code on the
//! rows of all tasks, and here put on the scale of the tasks' linear models.
//!
//! A pattern learns from the side data of a task's rows without labels, and so serves that task better than a new one. Where
//! most rows to be predicted are in labelled tasks, patterns are therefore chosen on folds that leave them that side data.
//! What the model says of its errors on other tasks always comes from folds that withhold whole tasks.

use std::sync::{Mutex, PoisonError};

use super::folds::uninformed;
use super::rows::TaskRows;
use crate::encoder::{FittedEncoder, UserUnits};
use crate::learners::{Fitted, Fold, RandomIntercepts};
use crate::linear::Affine;
use crate::matrix::Matrix;
use crate::predictor::{Calibration, Predictor};
use crate::search::fading::choose_half_life;
use crate::search::trials::beside_others;
use crate::search::{Options, Outcome, PooledInputs, Split, TableSize, try_members};
use crate::side::{Member, Problem, SparseMap};
use crate::tasks::{HalfLife, PooledPart, Reader, TaskBlend};
use crate::{Error, Result, Run};

/// What is known of some members, whatever their weights.
struct ByMember<T>(Mutex<Vec<(Member, T)>>);

impl<T> Default for ByMember<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> ByMember<T> {
    fn get(&self, member: &Member) -> Option<T> {
        let known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.iter().find(|(other, _)| other.is_same_model(member)).map(|(_, value)| value.clone())
    }

    fn insert(&self, member: &Member, value: T) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push((member.clone(), value));
    }

    /// Those of the `members` that it lacks.
    fn lacking(&self, members: &[Member]) -> Vec<Member> {
        let known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_known = |member: &Member| known.iter().any(|(other, _)| other.is_same_model(member));
        members.iter().filter(|member| !is_known(member)).cloned().collect()
    }
}

/// What pooled candidates have computed from one set of rows and folds.
#[derive(Default)]
pub struct PooledWork {
    /// On all labels.
    fitted: ByMember<Fitted>,
    /// On the folds of the main inputs, with a column for each of the tasks' scores.
    evidence: ByMember<Outcome<Matrix>>,
    /// The same on folds that withhold whole tasks, where those are others.
    evidence_of_new_tasks: ByMember<Outcome<Matrix>>,
}

/// Which tasks a held-out score stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Served {
    /// Tasks of which the model has seen nothing.
    NewTasks,
    /// Those that have most of the rows to be predicted.
    MostRows,
}

pub struct PooledSearch<'a> {
    /// Its folds withhold whole tasks.
    pub inputs: PooledInputs<'a>,
    /// The same rows, if folds that withhold only a task's labelled rows are what stands for most rows.
    within_tasks: Option<PooledInputs<'a>>,
    pub options: Options,
    work: &'a PooledWork,
}

impl<'a> PooledSearch<'a> {
    /// On the `problem` of these `rows`. It chooses the half-life, unless that is fixed, and has no folds yet.
    pub fn new(
        rows: &'a TaskRows,
        problem: &'a Problem<'_>,
        size: TableSize,
        options: Options,
        needs_intercepts: bool,
        work: &'a PooledWork,
        run: &Run,
    ) -> Result<Self> {
        let cluster = |row: usize| if rows.by_task() { rows.tasks[row] as usize } else { row };
        let half_life = choose_half_life(&rows.training_rows(problem), cluster, options.half_life, run)?;
        let intercepts = || RandomIntercepts::new(&rows.training_rows(problem), &rows.tasks, run);
        let intercepts = (needs_intercepts && rows.by_task()).then(intercepts).transpose()?;
        let inputs_hiding = |all_labelled: Fold| {
            let mut inputs = PooledInputs::of(rows.training_rows(problem), all_labelled, half_life);
            inputs.serves_other_tasks = true;
            inputs.intercepts.clone_from(&intercepts);
            inputs
        };
        let labelled: Vec<usize> = (0..rows.labels()).collect();
        let mut whole_tasks = rows.structure(&rows.target).hold_out(labelled.clone());
        rows.hide_later(&mut whole_tasks);
        // In a log, a labelled row's neighbours would give its side data away.
        let is_within =
            rows.by_task() && rows.has_patterns && rows.log.is_none() && size.predicts_labelled_tasks(false);
        let within_tasks = is_within.then(|| inputs_hiding(rows.hold_out_labels(labelled)));
        Ok(Self { inputs: inputs_hiding(whole_tasks), within_tasks, options, work })
    }

    /// Gives it the folds of this `split` of the `rows`.
    pub fn set_folds(&mut self, rows: &TaskRows, split: &Split) {
        self.inputs.split = split.clone();
        if let Some(inputs) = &mut self.within_tasks {
            inputs.split = split.clone();
            inputs.split.folds.iter_mut().for_each(|fold| *fold = rows.hold_out_labels(fold.scored.clone()));
        }
    }

    /// The inputs on which candidates are chosen, and the model fitted.
    pub fn main_inputs(&self) -> &PooledInputs<'a> {
        self.within_tasks.as_ref().unwrap_or(&self.inputs)
    }

    fn untimed(&self) -> Options {
        Options { time_limit: None, ..self.options.clone() }
    }

    /// The out-of-fold evidence of each of the `members` for the `served` tasks, or why it was dropped.
    pub fn evidence(&self, members: &[Member], served: Served, run: &Run) -> Result<Vec<Outcome<Matrix>>> {
        let is_main = served == Served::MostRows || self.within_tasks.is_none();
        let inputs = if is_main { self.main_inputs() } else { &self.inputs };
        let known = if is_main { &self.work.evidence } else { &self.work.evidence_of_new_tasks };
        let new = known.lacking(members);
        if !new.is_empty() {
            let folds = inputs.split.all_folds();
            // Once a member is chosen, it is never dropped for being late.
            let options = if is_main { &self.options } else { &self.untimed() };
            let tried = try_members(&new, inputs, options, run, |candidate, run| {
                // Most of a pattern's cost is its preparation, which would otherwise be repeated for the final model.
                if is_main && !candidate.member.pattern.is_empty() {
                    self.work.fitted.insert(&candidate.member, candidate.fit_all(run)?);
                }
                Ok(as_scores(&candidate.out_of_fold(&folds, &inputs.rows.target, run)?))
            });
            let outcomes = beside_others(tried, new.len())?;
            new.iter().zip(outcomes).for_each(|(member, outcome)| known.insert(member, outcome));
        }
        Ok(members.iter().filter_map(|member| known.get(member)).collect())
    }

    /// The pooled members of `blend`, fitted to all labels; `None` if it has none.
    pub fn fit(
        &self,
        blend: &TaskBlend,
        reader: &Reader,
        options: &Options,
        run: &Run,
    ) -> Result<Option<PooledPart>> {
        if blend.pooled.is_empty() {
            return Ok(None);
        }

        let new = self.work.fitted.lacking(&blend.pooled);
        if !new.is_empty() {
            let outcomes = try_members(&new, self.main_inputs(), &self.untimed(), run, |candidate, run| {
                candidate.fit_all(run)
            })?;
            for (member, outcome) in new.iter().zip(outcomes) {
                let failed = |error| {
                    Error::Input(format!("a member of the blend cannot be fitted to this data: {error}"))
                };
                self.work.fitted.insert(member, outcome.map_err(failed)?);
            }
        }
        let weighted = |member: &Member| Some((member.weight as f32, self.work.fitted.get(member)?));
        let mut sum = Fitted::sum(blend.pooled.iter().filter_map(weighted));
        let mut encoders = sum.take_encoders();
        if reader.has_side_columns() {
            let plain = |encoder| FittedEncoder::Columns(reader.plain_columns()).then(encoder);
            encoders = encoders.into_iter().map(plain).collect();
        }

        // Evidence leaves out the classes' shares, which the linear members bring only in proportion to their weights.
        let rows = &self.inputs.rows;
        let uninformed = uninformed(reader, options, &rows.target, &rows.weights);
        let lacking = 1.0 - blend.linear_weight();
        let offsets = uninformed[uninformed.len() - reader.scores()..].iter().map(|score| lacking * score);
        give_scores(&mut sum.predictor);
        let predictor = sum.predictor.calibrated(Calibration::adding(offsets.collect()));

        let sparse = sum.sparse.map(|mut sparse| {
            sparse.scale(blend.logits_per_score(reader));
            let outputs = sparse.columns();
            let nothing =
                Affine::new(Matrix::zeros(reader.preprocessor.own_width(), outputs), vec![0.0; outputs]);
            SparseMap { dense: nothing, sparse }
        });
        Ok(Some(PooledPart { encoders, predictor, sparse }))
    }
}

/// The options of the pooled candidates of a model with these `options`, whose rows `reader` reads. Its `blend` may be known.
pub fn pooled_options(options: &Options, blend: Option<&TaskBlend>, reader: &Reader) -> Options {
    let units = |coding| UserUnits {
        coding,
        weight: reader.weight_unit,
        class_weights: reader.class_weights.to_vec(),
    };
    Options {
        foreign: reader
            .coding
            .clone()
            .map(|coding| options.foreign.in_units(units(coding)))
            .unwrap_or_default(),
        penalty: options.penalty.map(|penalty| penalty / reader.weight_unit),
        half_life: blend
            .map_or(options.half_life, |blend| blend.half_life.map_or(HalfLife::None, HalfLife::Given)),
        blend: None,
        time_limit: options.time_limit.filter(|_| blend.is_none()),
        // Kernels' centres are means of rows whatever the model retains, as those of the tasks' own models are.
        retain_rows: false,
        ..options.clone()
    }
}

/// Rows with a value for each class, as the tasks' scores: of two classes the second's lead, and of more, each one's lead
/// on their mean.
fn as_scores(values: &Matrix) -> Matrix {
    match values.columns() {
        1 => values.clone(),
        2 => Matrix::from_fn(values.rows(), 1, |row, _| values[(row, 1)] - values[(row, 0)]),
        classes => {
            let means: Vec<f32> =
                values.iter_rows().map(|row| row.iter().sum::<f32>() / classes as f32).collect();
            Matrix::from_fn(values.rows(), classes, |row, class| values[(row, class)] - means[row])
        }
    }
}

/// Makes `predictor` give its outputs [as scores](as_scores).
fn give_scores(predictor: &mut Predictor) {
    let of_row = |values: &[f32]| as_scores(&Matrix::new(1, values.len(), values.to_vec())).into_values();
    match predictor {
        Predictor::Linear { head, .. } | Predictor::Nonlinear { head, .. } => {
            *head = Affine::new(as_scores(&head.weights), of_row(&head.bias));
        }
        Predictor::Ensemble(members) => {
            members.iter_mut().for_each(|member| give_scores(&mut member.predictor))
        }
        Predictor::Calibrated { predictor, calibration, .. } => {
            give_scores(predictor);
            calibration.offsets = of_row(&calibration.offsets);
        }
        Predictor::PerTask { .. } | Predictor::Centred(_) => {}
    }
}
