//! Gives any task its weights on the sources and its heads, from its own rows alone.

use serde::{Deserialize, Serialize};

use super::{SharedModel, SourceFeatures, TaskModels};
use crate::linear::{Affine, column_means, map_blocks};
use crate::matrix::Matrix;
use crate::predictor::{RowTasks, head_to_run};
use crate::store::Ragged;
use crate::tasks::{
    Assignments, Centring, Comparison, DEFAULT_OWN_PENALTY, Effects, HeadLearner, Keep, Labelled,
    OffsetProblem, PackedTasks, RetainedRows, Summary, Task, Transfer, fair_share, place_on,
};
use crate::{Result, Run};

/// The labelled rows that a new task's rows are held against.
const SAMPLED_ROWS: usize = 1000;

/// The sources' rows, or stand-ins for them. A model's file holds them with the other tasks', if at all.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SourceRows {
    /// Each one's [`Summary`], as a run.
    summaries: Ragged<f32>,
    labelled: Vec<Labelled>,
}

impl SourceRows {
    pub fn of(sources: &[Task], comparison: &Comparison) -> Self {
        let mut summaries = Ragged::default();
        sources.iter().for_each(|task| summaries.push(comparison.summary_of(task).to_run()));
        Self { summaries, labelled: sources.iter().filter_map(|task| task.labelled.clone()).collect() }
    }

    /// The sources, ready to be compared with.
    pub fn packed(&self, comparison: &Comparison) -> PackedTasks {
        let summary = |source: usize| Summary::from_run(self.summaries.get(source), comparison.width());
        PackedTasks::new(comparison, &(0..self.summaries.len()).map(summary).collect::<Vec<_>>())
    }
}

/// What is worked out once, for every task that is served.
pub struct PreparedSources {
    pub packed: PackedTasks,
    /// A sample of their labelled rows, in the columns in which tasks are compared.
    pub rows: Matrix,
    /// The share of each class among their labels.
    pub class_shares: Vec<f64>,
    /// For each table of heads. The last, for the tasks' own offsets, has no rows.
    features: Vec<SourceFeatures>,
}

/// One task whose heads are being fitted.
struct TaskInProgress<'a> {
    task: &'a Task,
    centring: &'a Centring,
    heads: Vec<Vec<f32>>,
}

impl RowTasks for TaskInProgress<'_> {
    fn head(&self, _: usize, table: usize) -> &[f32] {
        self.heads.get(table).map_or(&[], Vec::as_slice)
    }

    fn centre(&self, _: usize, values: &mut [f32]) {
        self.centring.subtract_shift(self.task.level.rows, &self.task.level.mean, values);
    }

    fn has_labels(&self, _: usize) -> bool {
        self.task.labels > 0
    }
}

impl SharedModel {
    /// Works out what every call to [`serve`](Self::serve) needs.
    pub fn prepare(&self, sources: &SourceRows, run: &Run) -> Result<PreparedSources> {
        let (tables, mut features) = (self.table_bases(), Vec::new());
        let labelled = Labelled::faded(&sources.labelled, self.blend.half_life);
        for (table, &basis) in tables.iter().enumerate() {
            let rows = if table + 1 < tables.len() { &labelled[..] } else { &[] };
            let own = SourceFeatures::new(self.bases[basis].clone(), &self.centring, rows, &[], run)?;
            if self.learner == HeadLearner::Ridge {
                own.keep_moments(run)?;
            }
            features.push(own);
        }
        let (mut rows, mut classes) =
            (Matrix::zeros(0, self.reader.leading), Matrix::zeros(0, self.reader.classes().unwrap_or(0)));
        let each = fair_share(labelled.iter().map(|own| own.inputs.rows()), SAMPLED_ROWS).max(1);
        for own in labelled.iter().map(|own| own.head(each)) {
            rows.append_rows(&own.inputs.view().column_range(0..self.reader.leading).to_matrix());
            if self.reader.classifies() {
                classes.append_rows(&Labelled::one_hot(&own.targets));
            }
        }
        let class_shares = if self.reader.classifies() { column_means(&classes, None) } else { Vec::new() };
        Ok(PreparedSources { packed: sources.packed(&self.sources.comparison), rows, class_shares, features })
    }

    /// Finds the sources and the heads of each of `tasks`, which are some of `total`.
    pub fn serve(
        &self,
        sources: &PreparedSources,
        tasks: &[Task],
        total: usize,
        run: &Run,
    ) -> Result<TaskModels> {
        let summaries = self.sources.comparison.summaries_of(tasks);
        let discrepancies = self.sources.compare(&sources.packed, tasks, &summaries, run)?;
        let (mut models, mut weights) = (TaskModels::default(), Vec::with_capacity(tasks.len()));
        let allowance = RetainedRows::allowance(total, self.reader.width());
        models.totals = self.sources.place(&discrepancies, |place, placement| {
            let (task, summary) = (&tasks[place], &summaries[place]);
            let position = place_on(&self.sources.map, summary);
            models.assignments.push(
                &task.id,
                task.counts(),
                &placement,
                position,
                Assignments::listed(total),
            );
            weights.push(placement.weights.to_vec());
            let keep = Keep {
                unlabelled: if self.is_source(task) { usize::MAX } else { allowance },
                hidden_by: (!self.retain_rows).then_some(&self.centring),
            };
            models.retained.push(task, summary, &self.reader, keep);
        });
        let heads = map_blocks(tasks.len(), 8, |block| {
            block.map(|task| self.heads_of(&tasks[task], &weights[task], sources, run)).collect::<Vec<_>>()
        });
        models.heads = vec![Ragged::default(); sources.features.len()];
        for served in heads.into_iter().flatten() {
            let (heads, history) = served?;
            models.heads.iter_mut().zip(heads).for_each(|(table, head)| table.push(head));
            models.retained.history.push(history);
        }
        Ok(models)
    }

    fn is_source(&self, task: &Task) -> bool {
        task.labels > 0 && self.sources.position(&task.id).is_some()
    }

    /// One task's run in each table, and what is kept of its history.
    fn heads_of(
        &self,
        task: &Task,
        weights: &[(usize, f64)],
        sources: &PreparedSources,
        run: &Run,
    ) -> Result<(Vec<Vec<f32>>, Vec<f64>)> {
        let mut own = TaskInProgress { task, centring: &self.centring, heads: Vec::new() };
        for (member, features) in
            self.blend.members.iter().filter(|member| member.is_individual()).zip(&sources.features)
        {
            let head = features.fit(weights, self.learner, &[member.penalty], run)?.remove(0);
            own.heads.push(head_to_run(&features.unwhiten(head)));
        }
        let (features, table) = (&sources.features[own.heads.len()], own.heads.len());
        own.heads.push(Vec::new());
        let pooled = self.blend.members.iter().all(|member| member.transfer == Transfer::Pooled);
        let left_out = task.labels > 0 && !pooled && !self.is_source(task);
        let penalty = self.blend.own_penalty.or(left_out.then_some(DEFAULT_OWN_PENALTY));
        let fixed = penalty.map(|penalty| Effects::of_penalty(features.basis.features, penalty));
        let mut history = Vec::new();
        if let Some((labelled, effects)) =
            task.labelled.as_ref().zip(self.blend.effects.as_ref().or(fixed.as_ref()))
        {
            own.heads[table] = self.with_offset(&own, &labelled.inputs, features, |problem| {
                // The slopes from one label would be that row's features.
                let blank = (labelled.count == 1 && !self.retain_rows)
                    .then(|| Matrix::zeros(1, features.basis.width()));
                let problem =
                    OffsetProblem { features: blank.as_ref().unwrap_or(problem.features), ..*problem };
                let effect = effects.fit(problem, labelled, self.learner)?;
                history = effect.history;
                Ok(effect.offset)
            })?;
        }
        if let Some(labelled) = task.labelled.as_ref().filter(|_| self.retain_rows || history.is_empty()) {
            history = match self.retain_rows {
                true => labelled.history.run().to_vec(),
                false => labelled.history.summary(&labelled.weights, self.blend.half_life),
            };
        }
        if self.blend.smoothing && task.unlabelled.rows() > 0 {
            let labelled = task.labelled.as_ref().map(|labelled| labelled.head(self.reader.max_rows));
            let mut rows =
                labelled.as_ref().map_or(task.unlabelled.head(0), |labelled| labelled.inputs.clone());
            rows.append_rows(&task.unlabelled);
            let labels = labelled.as_ref().map_or(&[][..], |labelled| labelled.targets.values());
            let places = features.basis.place(&rows, &self.centring, &task.level)?;
            own.heads[table] =
                self.with_offset(&own, &rows, features, |problem| problem.smoothing(&places, labels, run))?;
        }
        Ok((own.heads, history))
    }

    /// The task's own offset, with what `solve` finds on these `rows` added to it.
    fn with_offset(
        &self,
        own: &TaskInProgress<'_>,
        rows: &Matrix,
        features: &SourceFeatures,
        solve: impl FnOnce(&OffsetProblem<'_>) -> Result<Affine>,
    ) -> Result<Vec<f32>> {
        let (mut batch, table, basis) = (self.batch(rows, own), own.heads.len() - 1, &features.basis);
        let scores = batch.scores(self.predictor.uncalibrated())?;
        let whitened = features.whiten(batch.encode(self.table_bases()[table], basis.features.centred)?);
        let offset = solve(&OffsetProblem { features: &whitened, spread: basis.spread, scores: &scores })?;
        let mut run = head_to_run(&features.unwhiten(offset));
        run.iter_mut().zip(&own.heads[table]).for_each(|(sum, earlier)| *sum += earlier);
        Ok(run)
    }
}
