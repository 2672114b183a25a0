//! Each task's source weights and fitted heads. They merge across shards.

use serde::{Deserialize, Serialize};

use super::{SharedModel, TaskState};
use crate::data::natural_order;
use crate::features::Bound;
use crate::linear::{blocks, map_blocks};
use crate::matrix::Matrix;
use crate::predictor::{RowTasks, ScoredRows};
use crate::store::Ragged;
use crate::tasks::{Assignments, Centring, Counts, KeptTasks, LabelSums, Totals};
use crate::{Result, Run};

/// Rows that one thread scores at a time.
const BLOCK_ROWS: usize = 1024;

/// The part of a model that grows with the tasks.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskModels {
    /// Who learns from whom.
    pub assignments: Assignments,
    /// What is kept in place of their rows.
    pub kept: KeptTasks,
    /// The shared model's tables of heads, each with a run for every task. An empty run is no head.
    pub heads: Vec<Ragged<f32>>,
    /// The terms of the objective, with the sums that all tasks share.
    pub totals: Totals,
}

/// One task, as a model knows it.
#[derive(Clone, Copy)]
pub struct TaskRef<'a> {
    pub id: &'a str,
    /// Its own model, and its position there. `None` for a task that gets the pooled model and its levels' effects.
    own: Option<(&'a TaskModels, usize)>,
}

impl<'a> TaskRef<'a> {
    /// Whether it has no model of its own.
    pub fn is_pooled(self) -> bool {
        self.own.is_none()
    }

    /// Whether its own model is one of these `models`.
    pub fn is_among(self, models: &TaskModels) -> bool {
        self.own.is_some_and(|(own, _)| std::ptr::eq(own, models))
    }

    pub fn counts(self) -> Counts {
        self.own.map_or(Counts::default(), |(models, position)| models.assignments.counts(position))
    }

    /// Its mean representation; empty if that is not known.
    pub fn mean(self) -> &'a [f32] {
        self.own.map_or(&[], |(models, position)| models.kept.means.get(position))
    }

    /// The variance of its errors beyond that of the held-out rows, as labels that came after the fit showed it.
    pub fn excess_variance(self) -> f64 {
        let sums =
            self.own.and_then(|(models, position)| LabelSums::from_run(models.kept.labels.get(position)));
        sums.map_or(0.0, |sums| sums.excess_variance())
    }

    /// Its sources' positions, weights and discrepancies, the heaviest first.
    pub fn links(self) -> impl Iterator<Item = (usize, f32, f32)> {
        self.own.into_iter().flat_map(|(models, position)| models.assignments.links(position))
    }
}

impl TaskModels {
    /// The tasks of all `parts`, in turn.
    pub fn joined(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.assignments.append(part.assignments);
            all.kept.append(&part.kept);
            all.heads.resize_with(all.heads.len().max(part.heads.len()), Ragged::default);
            all.heads.iter_mut().zip(&part.heads).for_each(|(heads, more)| heads.append(more));
            all.totals.add(1.0, &part.totals);
        }
        all
    }

    /// In the order of their ids.
    pub fn sorted(self) -> Self {
        let ids = self.assignments.tasks();
        if ids.is_sorted_by(|a, b| natural_order(a, b).is_lt()) {
            return self;
        }
        let mut order: Vec<usize> = (0..ids.len()).collect();
        order.sort_by(|&a, &b| natural_order(&ids[a], &ids[b]));
        self.take(&order)
    }

    /// These tasks, in this order, with the totals of all.
    fn take(&self, positions: &[usize]) -> Self {
        Self {
            assignments: self.assignments.take(positions),
            // A plan has neither heads nor sums.
            kept: if self.heads.is_empty() { KeptTasks::default() } else { self.kept.take(positions) },
            heads: self.heads.iter().map(|heads| heads.take(positions)).collect(),
            totals: self.totals.clone(),
        }
    }

    /// With the tasks of `changed`, which are in order, in place of its own of the same ids or else among them. The totals
    /// of both are added.
    pub fn with_tasks(self, changed: Self) -> Self {
        let ids = self.assignments.tasks();
        let mut order = Vec::with_capacity(ids.len());
        let mut next = 0;
        for (place, id) in changed.assignments.tasks().iter().enumerate() {
            let found = ids.binary_search_by(|own| natural_order(own, id));
            let (Ok(position) | Err(position)) = found;
            order.extend(next..position);
            order.push(ids.len() + place);
            next = position + usize::from(found.is_ok());
        }
        order.extend(next..ids.len());
        Self::joined([self, changed]).take(&order)
    }

    /// The task at this `position`, to be changed.
    pub fn state(&self, position: usize) -> TaskState {
        TaskState {
            id: self.assignments.tasks()[position].clone(),
            counts: self.assignments.counts(position),
            kept: self.kept.get(position),
            heads: self.heads.iter().map(|table| table.get(position).to_vec()).collect(),
        }
    }

    /// Adds the sums and the heads of a task, whose assignment is added apart.
    pub fn push(&mut self, state: &TaskState) {
        self.kept.push(&state.kept);
        self.heads.resize_with(state.heads.len(), Ragged::default);
        for (table, head) in self.heads.iter_mut().zip(&state.heads) {
            table.push(head.iter().copied());
        }
    }

    /// With these `states` of tasks that it has, which are in order. They keep their sources.
    pub fn with_states(self, states: &[TaskState]) -> Self {
        let positions: Vec<usize> =
            states.iter().filter_map(|state| self.assignments.position(&state.id)).collect();
        let mut changed = Self { assignments: self.assignments.take(&positions), ..Self::default() };
        for (place, state) in states.iter().enumerate() {
            changed.assignments.rows[place] = state.counts.rows as u64;
            changed.assignments.labels[place] = state.counts.labels as u64;
            changed.push(state);
        }
        self.with_tasks(changed)
    }

    /// The task with this id, once they are [sorted](Self::sorted).
    pub fn find(&self, id: &str) -> Option<TaskRef<'_>> {
        let position = self.assignments.position(id)?;
        Some(TaskRef { id: &self.assignments.tasks()[position], own: Some((self, position)) })
    }
}

/// The tasks of a block of rows.
struct BlockTasks<'a> {
    /// `None` for a row that gets the pooled model.
    tasks: Vec<Option<TaskRef<'a>>>,
    centring: &'a Centring,
    /// The tables that hold a head for each task. Those of the groupings follow them.
    task_tables: usize,
    /// The number of groupings.
    groupings: usize,
    /// Row by row, its run in each grouping's table.
    level_heads: Vec<&'a [f32]>,
}

impl RowTasks for BlockTasks<'_> {
    fn head(&self, row: usize, table: usize) -> &[f32] {
        if let Some(grouping) = table.checked_sub(self.task_tables) {
            return self.level_heads[row * self.groupings + grouping];
        }
        let own = self.tasks[row].and_then(|task| task.own);
        own.map_or(&[], |(models, position)| models.heads[table].get(position))
    }

    fn centre(&self, row: usize, values: &mut [f32]) {
        if let Some(task) = self.tasks[row] {
            self.centring.subtract_shift(task.counts().rows, task.mean(), values);
        }
    }

    fn has_labels(&self, row: usize) -> bool {
        self.tasks[row].is_some_and(|task| task.counts().labels > 0)
    }

    fn lacks_level(&self, row: usize) -> bool {
        self.level_heads[row * self.groupings..][..self.groupings].iter().any(|head| head.is_empty())
    }
}

impl SharedModel {
    /// For rows of these `tasks`.
    pub fn block_tasks<'a>(&'a self, tasks: Vec<Option<TaskRef<'a>>>) -> impl RowTasks {
        let groupings = self.groupings.as_ref().map_or(0, |all| all.each.len());
        let mut level_heads: Vec<&[f32]> = Vec::with_capacity(groupings * tasks.len());
        if let Some(all) = &self.groupings {
            // Rows of one task usually come together.
            for rows in tasks.chunk_by(|a, b| a.map(|task| task.id) == b.map(|task| task.id)) {
                let mut heads = rows[0].map_or(Vec::new(), |task| all.heads_of(task.id));
                heads.resize(groupings, &[]);
                for _ in rows {
                    level_heads.extend_from_slice(&heads);
                }
            }
        }
        let task_tables = self.table_bases().len();
        BlockTasks { tasks, centring: &self.centring, task_tables, groupings, level_heads }
    }

    /// The task with this `id`, which has no model of its own, if some of its levels have effects.
    pub fn by_its_levels<'a>(&self, id: &'a str) -> Option<TaskRef<'a>> {
        let has_effects = self.level_heads(id).iter().any(|head| !head.is_empty());
        has_effects.then_some(TaskRef { id, own: None })
    }

    /// The logits of one `task` for these `rows` of the representation, less any sparse part.
    pub fn scores(&self, rows: &Matrix, task: Option<TaskRef<'_>>) -> Result<Matrix> {
        self.batch(rows, &self.block_tasks(vec![task; rows.rows()])).scores(&self.predictor)
    }

    /// What `finish` makes of each block of the `bound` rows, once each is scored by the model of its `task`.
    pub fn map_scored<'a, T: Send>(
        &self,
        bound: &Bound<'_>,
        task: &(dyn Fn(usize) -> Option<TaskRef<'a>> + Sync),
        finish: &(dyn Fn(ScoredRows<'_>) -> T + Sync),
        run: &Run,
    ) -> Result<Vec<T>> {
        let rows = bound.table().rows();
        let mut all = Vec::new();
        for round in blocks(rows, 64 * BLOCK_ROWS) {
            run.report("predicting", round.start, rows)?;
            let parts = map_blocks(round.len(), BLOCK_ROWS, |block| {
                let block = round.start + block.start..round.start + block.end;
                let first_row = block.start;
                let tasks = self.block_tasks(block.clone().map(task).collect());
                let (features, sparse) = bound.both(block)?;
                let representation = &*self.reader.encoder.apply(&features)?;
                let mut logits = self.batch(representation, &tasks).scores(&self.predictor)?;
                if let Some(map) = &self.sparse {
                    logits.add_scaled(
                        1.0,
                        &map.dense.apply(&features.view().column_range(0..map.dense.inputs()).to_matrix()),
                    );
                    sparse.add_product(&map.sparse, &mut logits);
                }
                Ok(finish(ScoredRows { first_row, features: &features, representation, logits }))
            });
            all.extend(parts.into_iter().collect::<Result<Vec<T>>>()?);
        }
        Ok(all)
    }
}
