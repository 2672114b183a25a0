//! The folds of a search over tasks: whole tasks, or rows if only one task has labels.
//!
//! With time, a fold's model learns only from the earlier labels, and the later ones count as much as the
//! rest in judging it. Alone, those would be one stretch of time, whose errors go together.

use std::ops::Range;

use super::rows::TaskRows;
use super::views::ENCODERS;
use crate::data::{Scoring, Target};
use crate::learners::Fold;
use crate::matrix::Matrix;
use crate::predictor::Calibration;
use crate::search::Options;
use crate::search::calibration::{FittedCalibration, uninformed_scores};
use crate::search::fading::Timeline;
use crate::search::held_out::Evaluation;
use crate::search::{HeldOut, Split, Stretches};
use crate::side::MainLoss;
use crate::tasks::{Labelled, Reader, TaskCalibration, faded, fair_share};
use crate::{Result, Run};

const MAX_FOLDS: usize = 8;
/// The most labelled rows that a search scores.
const MAX_SCORED_ROWS: usize = 5000;
/// Tasks are scored until there are this many of them and half of `MAX_SCORED_ROWS`, or ten times as many.
const SCORED_TASKS: usize = 48;
/// Rows that several tasks share are left unscored if they are at most this share of those that could be scored. That
/// widens an interval by 5% at worst, and spares the folds from preparing their features three times.
const FEW_SHARED_ROWS: f64 = 0.1;

/// One source, some of whose rows are scored.
pub struct ScoredTask {
    pub source: usize,
    pub fold: usize,
    /// Where its rows are among all that are scored.
    pub rows: Range<usize>,
    /// Where they are among its own labelled rows.
    pub places: Vec<usize>,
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

/// Rows are numbered as in [`TaskRows`]. Labelled tasks that are no sources are never held out.
pub struct TaskFolds {
    /// The first row of each task, and last the number of rows.
    starts: Vec<usize>,
    /// The folds over all rows, for the pooled candidates.
    pub split: Split,
    /// The same folds over the labelled rows that the search learns from.
    pub of_learned: Vec<Fold>,
    /// Empty if rows of the only source are held out.
    pub scored_tasks: Vec<ScoredTask>,
    /// For each task, the fold that scores it.
    fold_of_task: Vec<Option<usize>>,
    /// For each view, the rows that its folds' models lack because another task has them and those folds score them. It is
    /// empty if there are none. The folds take the views in turn.
    shared_rows: Vec<Vec<bool>>,
    /// The order of the scored rows, if each task's are a log.
    pub log: Option<Stretches<'static>>,
    /// The group or else the episode of each scored row, if rows have either.
    pub groups: Option<Vec<u32>>,
    /// The weight that each scored row has in its task's own effect, where its copies count too.
    pub weights_with_copies: Vec<f32>,
    /// Whether whole tasks are held out.
    pub by_task: bool,
    /// Where the past ends, if whole tasks are held out and it has labels in several folds.
    pub timeline: Option<Timeline>,
    /// The rows that it learns from, without their inputs, and with the weights that the folds' models give them.
    pub learned: Labelled,
    /// The rows that are scored, with their targets and their weights as the learners take them.
    pub scored: Labelled,
    pub held_out: HeldOut,
    pub scoring: Scoring,
    /// The loss on whose scale the scores are.
    loss: MainLoss,
    /// For each row that is scored, the effects of its task's levels, if tasks have groupings.
    pub level_effects: Option<Matrix>,
    /// Whether calibration may move the borders between classes.
    pub may_shift: bool,
    /// The [`uninformed`] scores of the model of all rows.
    uninformed: Vec<f32>,
    /// Those of each fold's model.
    uninformed_by_fold: Vec<Vec<f32>>,
}

impl TaskFolds {
    /// `scorable` says of each source whether it may be held out. Labels lose half their weight in each `half_life`.
    pub fn new(
        rows: &TaskRows,
        scorable: &[bool],
        half_life: Option<f64>,
        reader: &Reader,
        options: &Options,
        run: &Run,
    ) -> Result<Self> {
        let mut split = cut(rows, scorable, reader, run);
        let scored_rows = split.scored(&split.all_folds());
        let timeline = timeline(rows, &split);
        let is_later = |row: usize| {
            timeline.zip(rows.problem.time.as_deref()).is_some_and(|(line, times)| times[row] > line.cutoff)
        };
        if timeline.is_some() {
            split.folds.iter_mut().for_each(|fold| rows.hide_later(fold));
        }
        let labels = rows.labels();
        let of_learned: Vec<Fold> = split.folds.iter().map(|fold| leading_rows(fold, labels)).collect();

        let target = rows.learned.target(reader);
        let weights = &rows.learned.weights;
        let times: Vec<f64> = rows.learned.history.times().collect();
        let of_past: Vec<f32> =
            (0..labels).map(|row| if is_later(row) { 0.0 } else { weights[row] }).collect();
        let past_weights = faded(&of_past, &times, half_life);
        // The later labels are at most about a third, and together count as much as the others.
        let later_labels = (0..labels).filter(|&row| is_later(row)).count();
        let later_factor = ((labels - later_labels) as f32 / later_labels.max(1) as f32).max(2.0);
        // A label that has faded for the folds' models says as little about them.
        let judging = |row: usize| match timeline {
            Some(_) if is_later(row) => later_factor * weights[row],
            Some(_) => past_weights[row],
            None => weights[row],
        };
        let mut held_out =
            split.held_out(&split.all_folds(), &target, &(0..labels).map(judging).collect::<Vec<_>>());
        // Labels tune nothing that changes a class of a textbook method.
        let may_shift = reader.classifies() && !options.is_untuned();
        if !may_shift {
            held_out.log_shares.fill(0.0);
        }
        // A fold's model lacks the classes of the tasks that it scores. Against the shares of all, its evidence would seem wrong.
        let of_fold =
            |fold: &Fold| uninformed(reader, options, &target.hiding(&fold.withheld), &past_weights);

        let scored_tasks = scored_tasks(rows, &split);
        let mut fold_of_task = vec![None; rows.starts.len() - 1];
        for task in &scored_tasks {
            fold_of_task[task.source] = Some(task.fold);
        }
        let with_copies = weights_with_copies(rows);
        let groups = rows.problem.groups.as_deref().or(rows.problem.sequence.as_deref());
        Ok(Self {
            starts: rows.starts.clone(),
            scored_tasks,
            fold_of_task,
            shared_rows: shared_rows(rows, &split),
            log: rows.log.as_ref().map(|log| log.take_rows(&scored_rows)),
            groups: groups.map(|groups| scored_rows.iter().map(|&row| groups.codes()[row]).collect()),
            weights_with_copies: scored_rows.iter().map(|&row| with_copies[row]).collect(),
            by_task: rows.by_task(),
            timeline,
            scored: rows.learned.take_rows(&scored_rows),
            held_out,
            scoring: options.scoring.resolve(&target)?,
            loss: options.learner.of_heads().loss(),
            level_effects: None,
            may_shift,
            uninformed: uninformed(reader, options, &target, &faded(weights, &times, half_life)),
            uninformed_by_fold: of_learned.iter().map(of_fold).collect(),
            learned: Labelled { weights: past_weights.into_iter().collect(), ..rows.learned.clone() },
            of_learned,
            split,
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

    /// The folds of each view, where one encoder serves them all. Folds that learn from the same rows of each task share one,
    /// unless its features `learn_from_labels`.
    pub fn by_view(&self, learn_from_labels: bool) -> Vec<Vec<usize>> {
        if self.withholds_shared_rows() || (learn_from_labels && !self.split.folds.is_empty()) {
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
        for (fold, uninformed) in self.uninformed_by_fold.iter().enumerate() {
            let less = Calibration::adding(uninformed.iter().map(|score| -score).collect());
            evidence.append_rows(&less.apply(&scores.view().row_range(self.range_of(fold)).to_matrix()));
        }
        evidence
    }

    /// The held-out scores of a model that has learned only the classes' shares.
    pub fn uninformed_scores(&self) -> Matrix {
        let columns = self.scored.targets.columns();
        let mut scores = Matrix::zeros(0, columns);
        for (fold, uninformed) in self.uninformed_by_fold.iter().enumerate() {
            self.range_of(fold).for_each(|_| scores.push_row(&uninformed[uninformed.len() - columns..]));
        }
        scores
    }

    /// Calibrates held-out `scores`, and scores them.
    pub fn evaluate(&self, scores: &Matrix) -> Evaluation {
        let mut evaluation = self.held_out.evaluate(&self.evidence(scores), self.loss, self.scoring);
        evaluation.terms.iter_mut().filter(|term| !term.is_finite()).for_each(|term| *term = -1e30);
        evaluation
    }

    /// The calibration of evidence, as one of scores.
    pub fn calibration(&self, fitted: FittedCalibration) -> TaskCalibration {
        let Calibration { inverse_temperature, offsets, .. } = fitted.with(&self.held_out.log_shares);
        let mut calibration = TaskCalibration::scaling(inverse_temperature);
        if self.may_shift {
            let bias = |(offset, score): (&f32, &f32)| offset - inverse_temperature * score;
            let biases: Vec<f32> = offsets.iter().zip(&self.uninformed).map(bias).collect();
            match biases[..] {
                [first, second] => calibration.bias = second - first,
                _ => calibration.biases = biases,
            }
        }
        calibration
    }
}

/// This many `folds`, dealt in turn to the views.
pub fn in_turn(folds: usize) -> Vec<Vec<usize>> {
    let views = folds.min(ENCODERS);
    (0..views).map(|view| (view..folds).step_by(views).collect()).collect()
}

/// Chooses the rows that are scored, and deals them to folds.
fn cut(rows: &TaskRows, scorable: &[bool], reader: &Reader, run: &Run) -> Split {
    let size = |source: usize| rows.starts[source + 1] - rows.starts[source];
    let mut order = run.random("scored tasks").permutation(rows.sources);
    order.retain(|&source| !rows.by_task() || scorable[source]);
    let each = fair_share(order.iter().take(SCORED_TASKS).map(|&source| size(source)), MAX_SCORED_ROWS);
    let mut is_scored = vec![false; rows.problem.rows()];
    let mut count = 0;
    for (place, &source) in order.iter().enumerate().take(10 * SCORED_TASKS) {
        if place >= SCORED_TASKS && 2 * count >= MAX_SCORED_ROWS {
            break;
        }
        let taken = size(source).min(each);
        is_scored[rows.starts[source]..][..taken].fill(true);
        count += taken;
    }

    let shared = in_several_tasks(rows);
    let scored_and_shared = shared.iter().filter(|&&row| is_scored[row]).count();
    if scored_and_shared as f64 <= FEW_SHARED_ROWS * count as f64 {
        shared.into_iter().for_each(|row| is_scored[row] = false);
    }
    let unscored: Vec<usize> = (0..is_scored.len()).filter(|&row| !is_scored[row]).collect();
    rows.structure(&rows.target.hiding(&unscored)).split(fold_count(rows, reader), run)
}

/// With many sources and labels, a fold's model loses little by the share that it lacks, so fewer folds will do. Patterns
/// may be trained again for each fold, and get as many as they do without tasks.
fn fold_count(rows: &TaskRows, reader: &Reader) -> usize {
    let has_many_labels = rows.labels() >= 1500;
    match rows.has_patterns {
        true if reader.preprocessor.image_shape().is_some() => 3,
        _ if has_many_labels && rows.sources >= 24 => 3,
        false if rows.sources < 2 * MAX_FOLDS => MAX_FOLDS,
        _ => 5,
    }
}

/// Where the past ends, if whole tasks are held out, every fold leaves some of the past, and some later rows are scored.
fn timeline(rows: &TaskRows, split: &Split) -> Option<Timeline> {
    let history = &rows.learned.history;
    let timeline = rows.timeline.filter(|_| rows.by_task())?;
    let is_past = |row: usize| history.time(row) <= timeline.cutoff;
    let leaves_past =
        |fold: &Fold| (0..rows.starts[rows.sources]).any(|row| !fold.hidden[row] && is_past(row));
    let later = split.scored(&split.all_folds()).into_iter().filter(|&row| !is_past(row)).count();
    (later > 1 && split.folds.iter().all(leaves_past)).then_some(timeline)
}

/// The same `fold` for a table of only its first `count` rows.
fn leading_rows(fold: &Fold, count: usize) -> Fold {
    let withheld = fold.withheld.iter().copied().filter(|&row| row < count).collect();
    Fold { scored: fold.scored.clone(), withheld, hidden: fold.hidden[..count].to_vec() }
}

/// The tasks that the folds score, in the order of their rows; none unless whole tasks are held out.
fn scored_tasks(rows: &TaskRows, split: &Split) -> Vec<ScoredTask> {
    let mut tasks = Vec::new();
    let mut start = 0;
    for (fold, own) in split.folds.iter().enumerate().filter(|_| rows.by_task()) {
        for of_task in own.scored.chunk_by(|&a, &b| rows.tasks[a] == rows.tasks[b]) {
            let source = rows.tasks[of_task[0]] as usize;
            let places = of_task.iter().map(|row| row - rows.starts[source]).collect();
            tasks.push(ScoredTask { source, fold, rows: start..start + of_task.len(), places });
            start += of_task.len();
        }
    }
    tasks
}

/// The labelled rows that have a labelled copy in another task.
fn in_several_tasks(rows: &TaskRows) -> Vec<usize> {
    let mut sets = rows.sets_of_copies();
    sets.retain(|set| set.iter().any(|&row| rows.tasks[row] != rows.tasks[set[0]]));
    sets.concat()
}

/// For each view and row, whether several tasks have the row and the view scores a copy of it. It is empty if none does.
fn shared_rows(rows: &TaskRows, split: &Split) -> Vec<Vec<bool>> {
    let Some(copies) = &rows.copies else { return Vec::new() };
    let shared = in_several_tasks(rows);
    let of_view = |folds: &Vec<usize>| {
        let is_copy = copies.of_rows(split.scored(folds));
        let mut is_shared = vec![false; rows.labels()];
        shared.iter().for_each(|&row| is_shared[row] = is_copy[row]);
        is_shared
    };
    let views: Vec<Vec<bool>> = in_turn(split.folds.len()).iter().map(of_view).collect();
    if views.iter().any(|view| view.contains(&true)) { views } else { Vec::new() }
}

/// Each labelled row's weight together with that of its copies in the same task.
fn weights_with_copies(rows: &TaskRows) -> Vec<f32> {
    let weights = &rows.learned.weights;
    let mut totals = weights.to_vec();
    for set in rows.sets_of_copies() {
        for of_task in set.chunk_by(|&a, &b| rows.tasks[a] == rows.tasks[b]) {
            let total = of_task.iter().map(|&row| weights[row]).sum();
            of_task.iter().for_each(|&row| totals[row] = total);
        }
    }
    totals
}

/// For each class, the score that says nothing beyond its share of `target`; of two, the first is 0. All are 0 for numbers,
/// and for a textbook method.
pub fn uninformed(reader: &Reader, options: &Options, target: &Target, weights: &[f32]) -> Vec<f32> {
    if !reader.classifies() || options.is_untuned() {
        return vec![0.0; target.outputs()];
    }
    match &uninformed_scores(options.learner.of_heads().loss(), target, weights)[..] {
        &[first, second] => vec![0.0, second - first],
        scores => scores.to_vec(),
    }
}
