//! The labelled rows that a search over tasks learns from, and their folds: whole tasks, or rows if there is only one.
//!
//! With time, a fold's model learns only from the earlier labels, and the later third counts as much as the
//! rest in judging it. Alone, those would be one stretch of time, whose errors go together.

use std::ops::Range;

use super::dependent_rows::DependentRows;
use super::fading::{Timeline, shared_half_life};
use super::views::ENCODERS;
use crate::data::{Scoring, Target};
use crate::learners::Fold;
use crate::matrix::Matrix;
use crate::predictor::Calibration;
use crate::search::calibration::{FittedCalibration, uninformed_scores};
use crate::search::held_out::Evaluation;
use crate::search::{HeldOut, Split, SplitBy, Stretches, Structure};
use crate::side::MainLoss;
use crate::tasks::{Labelled, Reader, TaskCalibration, TaskOptions, fair_share, leading_within};
use crate::{Result, Run};

const MAX_FOLDS: usize = 8;
/// The most labelled rows that a search learns from, and that it scores.
const MAX_LEARNED_ROWS: usize = 12_000;
const MAX_SCORED_ROWS: usize = 5000;
/// Tasks are scored until there are this many of them and half of `MAX_SCORED_ROWS`, or ten times as many.
const SCORED_TASKS: usize = 48;

/// One source, some of whose rows are scored.
pub struct ScoredTask {
    pub source: usize,
    pub fold: usize,
    /// Where its rows are among all that are scored.
    pub rows: Range<usize>,
    /// Where they are among its own labelled rows.
    places: Vec<usize>,
}

impl ScoredTask {
    /// The inputs of its scored rows, from all its `labelled` ones in any representation.
    pub fn rows_among(&self, labelled: &Labelled) -> Matrix {
        labelled.inputs.take_rows(&self.places)
    }

    /// Its part of what has a row for each that is scored.
    pub fn rows_of(&self, all: &Matrix) -> Matrix {
        all.view().row_range(self.rows.clone()).to_matrix()
    }
}

/// Rows are numbered through the sources, and then through other labelled tasks, which are never held out.
pub struct TaskFolds {
    /// The first row of each task, and last the number of rows.
    starts: Vec<usize>,
    pub split: Split,
    /// Empty if rows of the only source are held out.
    pub scored_tasks: Vec<ScoredTask>,
    /// For each task, the fold that scores it.
    fold_of_task: Vec<Option<usize>>,
    /// For each view, the rows that its folds' models lack because another task has them and those folds score them. It is
    /// empty if there are none. The folds take the views in turn.
    shared_rows: Vec<Vec<bool>>,
    /// The order of the scored rows, if each task's are a log.
    pub log: Option<Stretches<'static>>,
    /// The weight that each scored row has in its task's own effect, where its copies count too.
    pub weights_with_copies: Vec<f32>,
    /// Whether whole tasks are held out.
    pub by_task: bool,
    /// Where the past ends, if whole tasks are held out and it has labels in several folds.
    pub timeline: Option<Timeline>,
    /// That of the labels in what tasks share.
    pub half_life: Option<f64>,
    /// All its rows, without their inputs, and with the weights that models give them.
    pub learned: Labelled,
    /// The rows that are scored, with their targets and their weights as the learners take them.
    pub scored: Labelled,
    pub held_out: HeldOut,
    pub scoring: Scoring,
    /// Whether calibration may move the borders between classes.
    may_shift: bool,
    /// The [`uninformed`] scores of the model of all rows, and of each fold's.
    uninformed: (Vec<f32>, Vec<Vec<f32>>),
}

impl TaskFolds {
    /// The first of the `labelled` tasks are the sources, and `scorable` says of each whether it may be held out.
    pub fn new(
        labelled: &[Labelled],
        scorable: &[bool],
        reader: &Reader,
        options: &TaskOptions,
        run: &Run,
    ) -> Result<Self> {
        let (sources, others) = labelled.split_at(scorable.len());
        let most = fair_share(sources.iter().map(|source| source.inputs.rows()), MAX_LEARNED_ROWS);
        let size = |task: &Labelled| task.inputs.rows().min(most);
        let room = MAX_LEARNED_ROWS.saturating_sub(sources.iter().map(size).sum());
        let (mut all, mut starts, mut codes) =
            (Labelled { inputs: Matrix::default(), ..sources[0].head(0) }, vec![0], Vec::new());
        // An encoder's outputs come first. The features beside them show better which rows are equal by chance.
        let own_features = if reader.leading < reader.width() { reader.leading } else { 0 }..reader.width();
        let mut features = Matrix::zeros(0, own_features.len());
        for (code, task) in (0..).zip(sources.iter().chain(leading_within(others, most, room))) {
            all.append(&Labelled { inputs: Matrix::zeros(size(task), 0), ..task.head(most) });
            let rows = task.inputs.view().row_range(0..size(task));
            features.append_rows(&rows.column_range(own_features.clone()).to_matrix());
            codes.extend(std::iter::repeat_n(code, size(task)));
            starts.push(codes.len());
        }

        let (by_task, mut order) = (sources.len() > 1, run.random("scored tasks").permutation(sources.len()));
        order.retain(|&source| !by_task || scorable[source]);
        let each = fair_share(
            order.iter().take(SCORED_TASKS).map(|&source| size(&sources[source])),
            MAX_SCORED_ROWS,
        );
        let (mut is_scored, mut count) = (vec![false; codes.len()], 0);
        for (place, &source) in order.iter().enumerate().take(10 * SCORED_TASKS) {
            if place >= SCORED_TASKS && 2 * count >= MAX_SCORED_ROWS {
                break;
            }
            let rows = size(&sources[source]).min(each);
            is_scored[starts[source]..][..rows].fill(true);
            count += rows;
        }

        let (target, positions) = (all.target(reader), (0..codes.len()).collect::<Vec<_>>());
        let dependent = DependentRows::find(&all, &features, &target, &codes);
        drop(features);
        dependent.skip_few_shared_rows(&mut is_scored);
        let labels =
            target.hiding(&positions.iter().copied().filter(|&row| !is_scored[row]).collect::<Vec<_>>());
        let by = match by_task {
            true => SplitBy::Groups { codes: (&codes).into(), time: None },
            false if all.history.rows() > 0 => SplitBy::Later(all.history.times().collect()),
            false => dependent.log.clone().map_or(SplitBy::Rows, SplitBy::Log),
        };
        let split =
            Structure { by, copies: dependent.copies.as_ref(), labels: &labels, positions: &positions }
                .split(fold_count(sources.len(), codes.len()), run);
        let scored_rows = split.scored(&split.all_folds());
        let scored = all.take_rows(&scored_rows);
        let log = dependent.log.as_ref().map(|log| log.take_rows(&scored_rows));
        let with_copies = dependent.weights_with_copies(&all.weights);
        let weights_with_copies = scored_rows.iter().map(|&row| with_copies[row]).collect();
        let mut shared_rows: Vec<Vec<bool>> = in_turn(split.folds.len())
            .iter()
            .map(|folds| dependent.shared_with(split.scored(folds)))
            .collect();
        if !shared_rows.iter().any(|view| view.contains(&true)) {
            shared_rows.clear();
        }
        let can_learn = |timeline: &Timeline| {
            let is_past = |row: usize| all.history.time(row) <= timeline.cutoff;
            let has_past =
                |fold: &Fold| (0..starts[sources.len()]).any(|row| !fold.hidden[row] && is_past(row));
            by_task
                && split.folds.iter().all(has_past)
                && scored.history.times().filter(|&time| time > timeline.cutoff).count() > 1
        };
        let timeline = Timeline::of(&all).filter(can_learn);
        let is_later = |row: usize| timeline.is_some_and(|timeline| all.history.time(row) > timeline.cutoff);
        let judging: Vec<f32> =
            (0..codes.len()).map(|row| all.weights[row] * if is_later(row) { 2.0 } else { 1.0 }).collect();
        let (mut scored_tasks, mut start) = (Vec::new(), 0);
        let mut fold_of_task = vec![None; starts.len() - 1];
        for (fold, rows) in split.folds.iter().enumerate().filter(|_| by_task) {
            for rows in rows.scored.chunk_by(|&a, &b| codes[a] == codes[b]) {
                let source = codes[rows[0]] as usize;
                let places = rows.iter().map(|row| row - starts[source]).collect();
                scored_tasks.push(ScoredTask { source, fold, rows: start..start + rows.len(), places });
                fold_of_task[source] = Some(fold);
                start += rows.len();
            }
        }
        let mut held_out = split.held_out(&split.all_folds(), &target, &judging);
        // Labels tune nothing that changes a class of a textbook method.
        let may_shift = reader.classifies() && !options.is_untuned();
        if !may_shift {
            held_out.log_shares.fill(0.0);
        }
        let (scoring, half_life) =
            (options.scoring.resolve(&target)?, shared_half_life(labelled, options.half_life)?);
        let whole = all.clone();
        for row in 0..all.history.rows() {
            all.weights[row] *=
                f32::from(timeline.is_none_or(|timeline| all.history.time(row) <= timeline.cutoff));
        }
        let (learned, loss) =
            (Labelled::faded(&[all], half_life).remove(0), options.learner.of_heads().loss());
        // A fold's model lacks the classes of the tasks that it scores. Against the shares of all, its evidence would seem wrong.
        let of_fold =
            |fold: &Fold| uninformed(may_shift, loss, &target.hiding(&fold.withheld), &learned.weights);
        let by_fold = split.folds.iter().map(of_fold).collect();
        let overall = uninformed(may_shift, loss, &target, &Labelled::faded(&[whole], half_life)[0].weights);
        Ok(Self {
            starts,
            split,
            scored_tasks,
            fold_of_task,
            shared_rows,
            log,
            weights_with_copies,
            by_task,
            timeline,
            half_life,
            learned,
            scored,
            held_out,
            scoring,
            may_shift,
            uninformed: (overall, by_fold),
        })
    }

    /// The rows that it covers of these tasks, which are those that it was made from, in any representation. They have
    /// the weights that the models of these `folds`, which share a view, give them.
    pub fn rows_of(&self, labelled: &[Labelled], folds: &[usize]) -> Vec<Labelled> {
        let fold = folds.first().copied().unwrap_or(0);
        let covered = |(task, rows): (&Labelled, &[usize])| Labelled {
            weights: (rows[0]..rows[1]).map(|row| self.weight(row, fold)).collect(),
            ..task.head(rows[1] - rows[0])
        };
        labelled.iter().zip(self.starts.windows(2)).map(covered).collect()
    }

    /// A row's weight in the view that has this `fold`.
    fn weight(&self, row: usize, fold: usize) -> f32 {
        let is_withheld =
            self.withholds_shared_rows() && self.shared_rows[fold % self.shared_rows.len()][row];
        if is_withheld { 0.0 } else { self.learned.weights[row] }
    }

    /// Whether the folds' models lack some rows of the tasks that they learn from.
    pub fn withholds_shared_rows(&self) -> bool {
        !self.shared_rows.is_empty()
    }

    /// The task and the place of each row that this `view` withholds because tasks share it.
    pub fn shared_in_view(&self, view: usize) -> impl Iterator<Item = (usize, usize)> {
        let is_shared = self.shared_rows.get(view).map_or(&[][..], Vec::as_slice);
        (0..is_shared.len()).filter(|&row| is_shared[row]).map(|row| self.locate(row))
    }

    /// The folds of each view, where one encoder serves them all. Folds that learn from the same rows of each task share one.
    pub fn by_view(&self) -> Vec<Vec<usize>> {
        if self.withholds_shared_rows() {
            in_turn(self.split.folds.len())
        } else {
            vec![self.split.all_folds()]
        }
    }

    /// The task of a row, and its place among that task's.
    pub fn locate(&self, row: usize) -> (usize, usize) {
        let task = self.starts.partition_point(|&start| start <= row) - 1;
        (task, row - self.starts[task])
    }

    /// The labelled rows that a search learns from.
    pub fn labels(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// Whether the model of `fold` may learn from this task.
    pub fn allows(&self, fold: usize, task: usize) -> bool {
        let mut rows = self.starts[task]..self.starts[task + 1];
        self.fold_of_task[task] != Some(fold) && rows.any(|row| self.weight(row, fold) > 0.0)
    }

    /// Where the rows of `fold` are among all that are scored.
    pub fn range_of(&self, fold: usize) -> Range<usize> {
        let start: usize = self.split.folds[..fold].iter().map(|fold| fold.scored.len()).sum();
        start..start + self.split.folds[fold].scored.len()
    }

    /// The discrepancies of a scored source to the sources, infinite for those of its own fold.
    pub fn allowed_discrepancies(&self, discrepancies: &Matrix, task: &ScoredTask) -> Vec<f32> {
        let row = discrepancies.row(task.source).iter().enumerate();
        row.map(|(source, &value)| if self.allows(task.fold, source) { value } else { f32::INFINITY })
            .collect()
    }

    /// Held-out `scores` as evidence, with a column for each class.
    pub fn evidence(&self, scores: &Matrix) -> Matrix {
        let mut evidence = Matrix::zeros(0, self.held_out.target.outputs());
        for (fold, uninformed) in self.uninformed.1.iter().enumerate() {
            let less = Calibration::adding(uninformed.iter().map(|score| -score).collect());
            evidence.append_rows(&less.apply(&scores.view().row_range(self.range_of(fold)).to_matrix()));
        }
        evidence
    }

    /// Calibrates held-out `scores`, and scores them.
    pub fn evaluate(&self, scores: &Matrix) -> Evaluation {
        let mut evaluation = self.held_out.evaluate(&self.evidence(scores), self.scoring);
        evaluation.terms.iter_mut().filter(|term| !term.is_finite()).for_each(|term| *term = -1e30);
        evaluation
    }

    /// The calibration of evidence, as one of scores.
    pub fn calibration(&self, fitted: FittedCalibration) -> TaskCalibration {
        let Calibration { inverse_temperature, offsets } = fitted.with(&self.held_out.log_shares);
        let biases = offsets
            .iter()
            .zip(&self.uninformed.0)
            .map(|(offset, score)| offset - inverse_temperature * score);
        match &biases.filter(|_| self.may_shift).collect::<Vec<_>>()[..] {
            [first, second] => {
                TaskCalibration { inverse_temperature, bias: second - first, biases: Vec::new() }
            }
            biases => TaskCalibration { inverse_temperature, bias: 0.0, biases: biases.to_vec() },
        }
    }
}

/// This many `folds`, dealt in turn to the views.
pub fn in_turn(folds: usize) -> Vec<Vec<usize>> {
    let views = folds.min(ENCODERS);
    (0..views).map(|view| (view..folds).step_by(views).collect()).collect()
}

/// With many sources and labels, a fold's model loses little by the share that it lacks, so fewer folds will do.
fn fold_count(sources: usize, labels: usize) -> usize {
    if sources >= 24 && labels >= 1500 { 3 } else { MAX_FOLDS }
}

/// For each class, the score that says nothing beyond its share of `target`; of two, the first is 0. All are 0 unless calibration `may_shift`.
fn uninformed(may_shift: bool, loss: MainLoss, target: &Target, weights: &[f32]) -> Vec<f32> {
    match may_shift.then(|| uninformed_scores(loss, target, weights)).as_deref() {
        None => vec![0.0; target.outputs()],
        Some(&[first, second]) => vec![0.0, second - first],
        Some(scores) => scores.to_vec(),
    }
}
