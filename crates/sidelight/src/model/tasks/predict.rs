//! Each row's prediction, from its task's model.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::TaskModel;
use crate::data::Bound;
use crate::linear::{blocks, dot, map_blocks};
use crate::matrix::Matrix;
use crate::tasks::{Labelled, Samples, Served};
use crate::{Categories, Predictions, Result, Run, Table};

/// A new task with fewer rows says too little about itself, and gets the pooled model.
pub const FEWEST_ROWS: usize = 10;
/// Rows that one thread scores at a time.
const BLOCK_ROWS: usize = 1024;
/// Up to this many rows of known tasks, prediction stays on the caller's thread.
const FEW_ROWS: usize = 256;

/// The models of tasks that were not seen in fit, made for one round of predictions.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Guests {
    served: Served,
    /// The tasks that had too few rows.
    small: Vec<String>,
}

impl Guests {
    /// All of `parts`, which hold different tasks. It warns of those that get the pooled model.
    pub fn joined(parts: Vec<Self>, run: &Run) -> Self {
        let (served, small): (Vec<_>, Vec<_>) =
            parts.into_iter().map(|part| (part.served, part.small)).unzip();
        let small = small.concat();
        if let Some(first) = small.iter().min() {
            let others =
                if small.len() > 1 { format!(" (and {} more)", small.len() - 1) } else { String::new() };
            run.warn(&format!(
                "task {first:?}{others} was not seen in fit and has fewer than {FEWEST_ROWS} rows here, so it \
                 gets the pooled model; predict more of its rows at once, or add it with partial_fit"
            ));
        }
        Self { served: Served::joined(served).sorted(), small: Vec::new() }
    }
}

/// Where a task's model is; `None` for the pooled one.
type Seat<'a> = Option<(&'a Served, usize)>;

impl TaskModel {
    /// Predicts each row with its task's model. `task` may be left out only if the model has one task.
    ///
    /// For a task seen in fit, a row's prediction does not depend on the other rows. Any other task
    /// transfers from the rows given here, or with fewer than ten gets the pooled model and a warning.
    pub fn predict(&self, rows: &Table<'_>, task: Option<&Categories>, run: &Run) -> Result<Predictions> {
        let ids = self.task_ids(task, rows.rows())?;
        let all_known = ids.levels().iter().all(|id| self.knows(id));
        if all_known && rows.rows() <= FEW_ROWS {
            return self.predict_with(&Guests::default(), rows, &ids, run);
        }
        run.install(|| {
            let mut parts = Vec::new();
            if !all_known {
                self.tutor.prepare(run)?;
                let shard = self.tutor.reader.open(rows, Some(&ids), None, 0)?;
                let host = |pieces: Vec<_>| self.host(Samples(pieces.into_iter().collect()), run);
                parts = shard.map(|id| !self.knows(id), "serving new tasks", run, host)?;
            }
            self.predict_with(&Guests::joined(parts, run), rows, &ids, run)
        })
    }

    /// Predicts each row with the pooled model, which is for a task about which nothing is known.
    pub fn predict_pooled(&self, rows: &Table<'_>, run: &Run) -> Result<Predictions> {
        let work = || Predictions::from_scores(self.logits_by(rows, |_| None, run)?, self.coding()?);
        if rows.rows() <= FEW_ROWS { work() } else { run.install(work) }
    }
}

/// For Sidelight's own crates; outside the compatibility promise.
#[doc(hidden)]
impl TaskModel {
    pub fn knows(&self, task: &str) -> bool {
        self.served.assignments.position(task).is_some()
    }

    /// What a shard, which follows `first_row` other rows, holds of the tasks that the model does not know.
    pub fn strangers(
        &self,
        rows: &Table<'_>,
        ids: &Categories,
        first_row: usize,
        run: &Run,
    ) -> Result<Samples> {
        self.tutor.reader.open(rows, Some(ids), None, first_row)?.samples(|id| !self.knows(id), run)
    }

    /// The models of these tasks, each of which is whole.
    pub fn host(&self, samples: Samples, run: &Run) -> Result<Guests> {
        let (tasks, small): (Vec<_>, Vec<_>) =
            self.tutor.reader.tasks(samples).into_iter().partition(|task| task.level.rows >= FEWEST_ROWS);
        let small = small.into_iter().map(|task| task.id).collect();
        // As one of very many, a task keeps none of its rows and lists few sources.
        let batches: Vec<_> = tasks.chunks(256).collect();
        let served =
            map_blocks(batches.len(), 1, |batch| self.tutor.serve(batches[batch.start], usize::MAX, run));
        Ok(Guests { served: Served::joined(served.into_iter().collect::<Result<Vec<_>>>()?), small })
    }

    pub fn predict_with(
        &self,
        guests: &Guests,
        rows: &Table<'_>,
        ids: &Categories,
        run: &Run,
    ) -> Result<Predictions> {
        Predictions::from_scores(self.logits(guests, rows, ids, run)?, self.coding()?)
    }

    /// Logits, or standardised numbers.
    pub fn logits(&self, guests: &Guests, rows: &Table<'_>, ids: &Categories, run: &Run) -> Result<Matrix> {
        let seat = |id: &String| {
            [&self.served, &guests.served]
                .into_iter()
                .find_map(|served| Some((served, served.assignments.position(id)?)))
        };
        let seats: Vec<Seat<'_>> = ids.levels().iter().map(seat).collect();
        self.logits_by(rows, |row| seats[ids.codes()[row] as usize], run)
    }

    fn logits_by<'a>(
        &self,
        rows: &Table<'_>,
        seat: impl Fn(usize) -> Seat<'a> + Sync,
        run: &Run,
    ) -> Result<Matrix> {
        let (bound, outputs) = (self.tutor.reader.preprocessor.bind(rows)?, self.coding()?.outputs());
        let mut all = Vec::with_capacity(rows.rows() * outputs);
        for round in blocks(rows.rows(), 64 * BLOCK_ROWS) {
            run.report("predicting", round.start, rows.rows())?;
            let parts = map_blocks(round.len(), BLOCK_ROWS, |block| {
                let first = round.start + block.start;
                let seats: Vec<_> = (first..first + block.len()).map(&seat).collect();
                self.score_block(&bound, first, &seats)
            });
            for part in parts {
                all.extend_from_slice(part?.values());
            }
        }
        Ok(Matrix::new(rows.rows(), outputs, all))
    }

    fn score_block(&self, bound: &Bound<'_>, first: usize, seats: &[Seat<'_>]) -> Result<Matrix> {
        let tutor = &self.tutor;
        let features = bound.features(seats.len(), |position| first + position)?;
        let encoded = tutor.reader.encoder.apply(&features)?;
        let mut scores = Matrix::zeros(seats.len(), tutor.reader.scores());
        for (member, part) in tutor.parts.iter().enumerate() {
            let mut rows = Cow::Borrowed(&*encoded);
            if part.basis.features.centred {
                for (row, seat) in rows.to_mut().iter_rows_mut().zip(seats) {
                    let Some((served, task)) = *seat else { continue };
                    let shift =
                        tutor.centring.shift(served.assignments.counts(task).0, served.kept.mean(task));
                    row.iter_mut().zip(shift).for_each(|(value, shift)| *value -= shift);
                }
            }
            let placed = part.basis.project(rows);
            let (features, width) = (part.basis.expand(&placed), part.basis.width());
            for ((scores, features), seat) in scores.iter_rows_mut().zip(features.iter_rows()).zip(seats) {
                let own =
                    seat.map(|(served, task)| served.heads[member].get(task)).filter(|head| !head.is_empty());
                for (score, head) in
                    scores.iter_mut().zip(own.unwrap_or(part.pooled.values()).chunks(width + 1))
                {
                    *score += dot(&head[..width], features) + head[width];
                }
            }
        }
        if !tutor.reader.classifies() {
            return Ok(scores);
        }
        for (scores, seat) in scores.iter_rows_mut().zip(seats) {
            let labelled = seat.is_some_and(|(served, task)| served.assignments.counts(task).1 > 0);
            tutor.blend.calibration(labelled).apply(scores);
        }
        Ok(Labelled::logits(&scores))
    }
}
