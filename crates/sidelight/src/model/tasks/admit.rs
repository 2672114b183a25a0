//! For each new task: transfer, or ask for labels.

use serde::{Deserialize, Serialize};

use super::drift::Movement;
use super::{MIN_ROWS, TaskPart};
use crate::data::{Categories, Table};
use crate::linear::softmax_rows;
use crate::search::check_range;
use crate::tasks::{Outlook, Placement, Signs, SourceWeight, Stay, Task, TransferRecord, doubt, novelty};
use crate::{Result, Run};

/// The sources listed for each task.
const NEAREST: usize = 5;

/// What to do with a new task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Decision {
    /// The labels at hand serve it well enough.
    Transfer,
    /// Label some of its rows, and add them with [`partial_fit`](crate::FittedModel::partial_fit).
    Label,
}

impl std::fmt::Display for Decision {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The decision on one task, and its grounds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Admission {
    /// The task's id.
    pub task: String,
    /// The rows given for it.
    pub rows: usize,
    /// What to do.
    pub decision: Decision,
    /// Its squared error or Brier score with the labels at hand, as a share of a constant guess's.
    pub expected_loss: f64,
    /// By how much labels of its own would lower that.
    pub expected_gain: f64,
    /// Its place among these tasks by that gain, from 1.
    pub rank: usize,
    /// Whether the model knows it, from rows unlike these.
    pub drifted: bool,
    /// The discrepancy to the nearest source.
    pub discrepancy: f32,
    /// The five nearest sources, nearest first, with the weights that it would give them.
    pub nearest: Vec<SourceWeight>,
}

impl TaskPart {
    /// See [`TaskModel::admit`](crate::TaskModel::admit).
    pub fn admit(
        &self,
        rows: &Table<'_>,
        task: Option<&Categories>,
        threshold: Option<f64>,
        run: &Run,
    ) -> Result<Vec<Admission>> {
        check_range("threshold", threshold, 0.0, 2.0)?;
        let reader = &self.shared.reader;
        let ids = self.task_ids_as_typed(task, rows.rows())?;
        let record = self.shared.blend.record.unwrap_or(TransferRecord::UNKNOWN);
        let judge = Judge {
            model: self,
            record,
            threshold: threshold.unwrap_or(self.threshold()),
            by_threshold: threshold.is_some() || self.admits_by_threshold(),
            min_rows: self.min_rows_to_judge(),
        };
        let parts = run.install(|| {
            self.prepared(run)?;
            let shard = reader.open(rows, Some(&ids), None, 0)?.reporting(run);
            shard.map(
                |_| true,
                "comparing tasks",
                run,
                |pieces| {
                    judge.admissions(
                        &pieces.into_iter().map(|(id, piece)| reader.task(id, piece)).collect::<Vec<_>>(),
                        run,
                    )
                },
            )
        })?;
        let mut all: Vec<Admission> = parts.into_iter().flatten().collect();
        let mut ranked: Vec<&mut Admission> = all.iter_mut().collect();
        ranked.sort_by(|a, b| {
            b.expected_gain.total_cmp(&a.expected_gain).then(b.discrepancy.total_cmp(&a.discrepancy))
        });
        ranked.into_iter().zip(1..).for_each(|(one, rank)| one.rank = rank);
        Ok(all)
    }

    /// Whether the threshold alone decides: it was given, or no pooled model is known to be of use.
    #[doc(hidden)]
    pub fn admits_by_threshold(&self) -> bool {
        self.options.threshold.is_some()
            || self.shared.blend.record.is_none_or(|record| record.locality == 1.0)
    }

    /// The threshold was learned on the sources, so it holds for a task that is as large as most of them.
    fn min_rows_to_judge(&self) -> usize {
        let known = self.assignments();
        let sources = known.sources().iter().filter_map(|id| known.position(id));
        let mut rows: Vec<usize> = sources.map(|source| known.counts(source).rows).collect();
        rows.sort_unstable();
        rows[rows.len() / 2].min(MIN_ROWS)
    }
}

/// What is the same for all tasks of one call.
struct Judge<'a> {
    model: &'a TaskPart,
    record: TransferRecord,
    threshold: f64,
    /// Whether that alone decides.
    by_threshold: bool,
    min_rows: usize,
}

impl Judge<'_> {
    fn admissions(&self, tasks: &[Task], run: &Run) -> Result<Vec<Admission>> {
        let shared = &self.model.shared;
        let prepared = self.model.prepared(run)?;
        // Without its sparse part, a model would seem to be in more doubt than it is.
        let has_doubt = shared.reader.classifies() && shared.sparse.is_none();
        let served = has_doubt.then(|| shared.serve(prepared, tasks, Stay::OneCall, run)).transpose()?;
        let mut findings = Vec::with_capacity(tasks.len());
        for task in tasks {
            let rows = task.rows();
            let mut doubted = None;
            if let Some(served) = &served {
                let own = self.model.models.find(&task.id).or_else(|| served.find(&task.id));
                doubted =
                    Some(doubt(&softmax_rows(shared.scores(rows, own)?), &shared.labelled.class_shares));
            }
            let leading = rows.view().column_range(0..shared.reader.leading).to_matrix();
            let movement = Movement::of(self.model, task, run)?;
            findings.push((doubted, novelty(&leading, &shared.labelled), movement));
        }
        let sources = &shared.sources;
        let mut admissions = Vec::with_capacity(tasks.len());
        let discrepancies =
            sources.compare(prepared.packed(), tasks, &sources.comparison.summaries_of(tasks), run)?;
        sources.place(&discrepancies, |place, placement| {
            let (doubt, novelty, movement) = findings[place];
            let others =
                sources.ids.iter().zip(placement.discrepancies).filter(|(id, _)| **id != tasks[place].id);
            let drifted =
                movement.is_some_and(|movement| movement.is_drift(others.map(|other| *other.1).collect()));
            let nearest = placement.discrepancies.iter().copied().fold(2.0, f32::min);
            let signs = Signs { doubt, novelty, remoteness: f64::from(nearest) / self.threshold.max(1e-3) };
            admissions.push(self.decide(&tasks[place], &placement, self.record.outlook(signs), drifted));
        });
        Ok(admissions)
    }

    fn decide(&self, task: &Task, placement: &Placement<'_>, outlook: Outlook, drifted: bool) -> Admission {
        let Placement { discrepancies, weights, .. } = placement;
        let sources = &self.model.shared.sources;
        let mut order: Vec<usize> = (0..discrepancies.len()).collect();
        order.sort_by(|&a, &b| discrepancies[a].total_cmp(&discrepancies[b]));
        let describe = |&source: &usize| SourceWeight {
            task: sources.ids[source].clone(),
            weight: weights.iter().find(|pair| pair.0 == source).map_or(0.0, |pair| pair.1 as f32),
            discrepancy: discrepancies[source],
        };
        let discrepancy = discrepancies[order[0]];
        let is_small = task.level.rows < self.min_rows;
        let is_served =
            !drifted && self.model.models.find(&task.id).is_some_and(|known| known.counts().labels > 0);
        let asks = match self.by_threshold {
            // With too few rows, the discrepancy could be anything up to 2.
            true => (if is_small { 2.0 } else { f64::from(discrepancy) }) > self.threshold,
            false => is_small || outlook.labels_pay(),
        };
        Admission {
            task: task.id.clone(),
            rows: task.level.rows,
            decision: if asks && !is_served { Decision::Label } else { Decision::Transfer },
            expected_loss: if is_served { outlook.loss - outlook.gain } else { outlook.loss },
            expected_gain: if is_served { 0.0 } else { outlook.gain },
            rank: 0,
            drifted,
            discrepancy,
            nearest: order.iter().take(NEAREST).map(describe).collect(),
        }
    }
}
