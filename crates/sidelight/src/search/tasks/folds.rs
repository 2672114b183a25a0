//! The labelled rows that a search over tasks learns from, and their folds: whole tasks, or rows if there is only one.

use std::ops::Range;

use crate::data::Scoring;
use crate::matrix::Matrix;
use crate::predictor::Calibration;
use crate::search::calibration::{FittedCalibration, uninformed_scores};
use crate::search::held_out::Evaluation;
use crate::search::{HeldOut, Holdout, Split, Structure};
use crate::side::MainLoss;
use crate::tasks::{Labelled, Reader, TaskCalibration, TaskOptions, fair_share, leading_within};
use crate::{Result, Run};

const MAX_FOLDS: usize = 8;
/// The most labelled rows that a search learns from, and that it scores.
const MAX_LEARNED_ROWS: usize = 12_000;
const MAX_SCORED_ROWS: usize = 5000;
/// Tasks are scored until there are this many of them and half of `MAX_SCORED_ROWS`, or ten times as many.
const SCORED_TASKS: usize = 48;

/// One source whose first rows are scored.
pub struct ScoredTask {
    pub source: usize,
    pub fold: usize,
    /// Where its rows are among all that are scored.
    pub rows: Range<usize>,
}

/// Rows are numbered through the sources, and then through other labelled tasks, which are never held out.
pub struct TaskFolds {
    /// The first row of each task, and last the number of rows.
    starts: Vec<usize>,
    pub split: Split,
    /// Empty if rows of the only source are held out.
    pub scored_tasks: Vec<ScoredTask>,
    /// Whether whole tasks are held out.
    pub by_task: bool,
    /// All its rows, without their inputs.
    pub learned: Labelled,
    /// The rows that are scored, with their targets and their weights as the learners take them.
    pub scored: Labelled,
    pub held_out: HeldOut,
    pub scoring: Scoring,
    /// Whether calibration may move the border between two classes.
    may_shift: bool,
    loss: MainLoss,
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
        for (code, task) in (0..).zip(sources.iter().chain(leading_within(others, most, room))) {
            all.append(&Labelled { inputs: Matrix::zeros(size(task), 0), ..task.head(most) });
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
        let labels =
            target.hiding(&positions.iter().copied().filter(|&row| !is_scored[row]).collect::<Vec<_>>());
        let holdout =
            if by_task { Holdout::Groups { codes: (&codes).into(), time: None } } else { Holdout::Rows };
        let split = Structure { holdout, labels: &labels, positions: &positions }.split(MAX_FOLDS, run);
        let (mut scored_tasks, mut start) = (Vec::new(), 0);
        for (fold, rows) in split.folds.iter().enumerate().filter(|_| by_task) {
            for rows in rows.scored.chunk_by(|&a, &b| codes[a] == codes[b]) {
                scored_tasks.push(ScoredTask {
                    source: codes[rows[0]] as usize,
                    fold,
                    rows: start..start + rows.len(),
                });
                start += rows.len();
            }
        }
        let mut held_out = split.held_out(&split.all_folds(), &target, &all.weights);
        // A recipe has one bias, and labels tune nothing that changes a class of a textbook method.
        let may_shift = reader.classes() == Some(2) && !options.is_untuned();
        if !may_shift {
            held_out.log_shares.fill(0.0);
        }
        let (scored, scoring) =
            (all.take_rows(&split.scored(&split.all_folds())), options.scoring.resolve(&target)?);
        Ok(Self {
            starts,
            split,
            scored_tasks,
            by_task,
            learned: all,
            scored,
            held_out,
            scoring,
            may_shift,
            loss: options.learner.loss(),
        })
    }

    /// The rows that it covers of these tasks, which are those that it was made from, in any representation.
    pub fn rows_of(&self, labelled: &[Labelled]) -> Vec<Labelled> {
        labelled.iter().zip(self.starts.windows(2)).map(|(task, rows)| task.head(rows[1] - rows[0])).collect()
    }

    /// The labelled rows that a search learns from.
    pub fn labels(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// Whether the model of `fold` may learn from this task.
    pub fn allows(&self, fold: usize, task: usize) -> bool {
        !self.split.folds[fold].hidden[self.starts[task]]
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

    /// The single score of two classes that says nothing beyond their shares.
    fn uninformed(&self) -> f32 {
        let HeldOut { target, weights, .. } = &self.held_out;
        let scores = self.may_shift.then(|| uninformed_scores(self.loss, target, weights));
        scores.map_or(0.0, |scores| scores[1] - scores[0])
    }

    /// Held-out `scores` as evidence, with a column for each class.
    pub fn evidence(&self, scores: &Matrix) -> Matrix {
        let offsets = if self.held_out.target.outputs() == 2 {
            vec![0.0, -self.uninformed()]
        } else {
            vec![0.0; scores.columns()]
        };
        Calibration::adding(offsets).apply(scores)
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
        let bias = if self.may_shift {
            offsets[1] - offsets[0] - inverse_temperature * self.uninformed()
        } else {
            0.0
        };
        TaskCalibration { inverse_temperature, bias }
    }
}
