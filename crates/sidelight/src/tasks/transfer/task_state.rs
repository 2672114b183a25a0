//! One task's model and sums while they are being made or changed.

use super::SharedModel;
use crate::Result;
use crate::linear::Affine;
use crate::matrix::Matrix;
use crate::predictor::{RowTasks, head_to_run, run_to_head};
use crate::tasks::{
    Centring, Counts, EffectWeights, HeadLearner, KeptTask, Labelled, Level, SumWidths, Sums, Task, fade,
};
use crate::tensor::Tensor;

/// The most features whose products are kept for a task: 130 kB, and no more than half of what its rows would take.
const MAX_SUMMED_FEATURES: usize = 256;

#[derive(Debug, Clone)]
pub struct TaskState {
    pub id: String,
    pub counts: Counts,
    pub kept: KeptTask,
    /// Its run in each table of heads. The last is its own offset.
    pub heads: Vec<Vec<f32>>,
}

impl TaskState {
    /// Where its rows lie.
    pub fn level(&self) -> Level {
        Level { rows: self.counts.rows, mean: Tensor(self.kept.mean.clone()) }
    }

    /// Its mean, as one row.
    pub fn mean_row(&self) -> Matrix {
        Matrix::new(1, self.kept.mean.len(), self.kept.mean.clone())
    }

    /// Whether its own labels have given it an effect.
    pub fn has_effect(&self) -> bool {
        self.kept.labels.as_ref().is_some_and(|labels| labels.effect.is_some())
    }

    /// Its own offset, which has this many `features` and `scores`.
    pub fn offset(&self, features: usize, scores: usize) -> Affine {
        match self.heads.last() {
            Some(run) if !run.is_empty() => run_to_head(run, features),
            _ => Affine::new(Matrix::zeros(features, scores), vec![0.0; scores]),
        }
    }

    /// Adds `change` to its own offset.
    pub fn add_to_offset(&mut self, change: &Affine) {
        let mut offset = self.offset(change.inputs(), change.outputs());
        offset.add_scaled(1.0, change);
        self.heads.pop();
        self.heads.push(head_to_run(&offset));
    }
}

/// Rows that are all of one task.
struct OneTask<'a> {
    state: &'a TaskState,
    centring: &'a Centring,
    /// Its run in each grouping's table.
    level_heads: Vec<&'a [f32]>,
}

impl RowTasks for OneTask<'_> {
    fn head(&self, _: usize, table: usize) -> &[f32] {
        match self.state.heads.get(table) {
            Some(head) => head,
            None => self.level_heads[table - self.state.heads.len()],
        }
    }

    fn centre(&self, _: usize, values: &mut [f32]) {
        self.centring.subtract_shift(self.state.counts.rows, &self.state.kept.mean, values);
    }

    fn has_labels(&self, _: usize) -> bool {
        self.state.counts.labels > 0
    }

    fn lacks_level(&self, _: usize) -> bool {
        self.level_heads.iter().any(|head| head.is_empty())
    }
}

/// Rows of one task, as its offset sees them.
pub struct OffsetRows {
    /// In the basis of the offsets.
    pub features: Matrix,
    /// By the task's model as it stands, before calibration.
    pub scores: Matrix,
}

impl SharedModel {
    /// The state of a `task` that has no heads and no sums yet.
    pub fn blank_state(&self, task: &Task) -> TaskState {
        let tables = self.table_bases().len();
        let mean = self.centring.rounded(task.level.rows, &task.level.mean).collect();
        let kept = KeptTask { mean, tables: vec![None; tables], ..KeptTask::default() };
        TaskState { id: task.id.clone(), counts: task.counts(), kept, heads: vec![Vec::new(); tables] }
    }

    /// Adds `changes`, one for each score, to the intercepts of a task's own offset.
    pub fn add_to_intercepts(&self, state: &mut TaskState, changes: Vec<f32>) {
        let no_slopes = Matrix::zeros(self.offset_basis().width(), changes.len());
        state.add_to_offset(&Affine::new(no_slopes, changes));
    }

    /// Scores these `rows` of the task that has this `state`.
    pub fn offset_rows(&self, state: &TaskState, rows: &Matrix) -> Result<OffsetRows> {
        let task = OneTask { state, centring: &self.centring, level_heads: self.level_heads(&state.id) };
        let mut batch = self.batch(rows, &task);
        let scores = batch.scores(self.predictor.uncalibrated())?;
        let basis = self.table_bases()[state.heads.len() - 1];
        let features = batch.encode(basis, self.bases[basis].features.centred)?.clone();
        Ok(OffsetRows { features, scores })
    }

    /// The same for its `labelled` rows, with what their sparse view adds.
    pub fn labelled_offset_rows(&self, state: &TaskState, labelled: &Labelled) -> Result<OffsetRows> {
        let mut rows = self.offset_rows(state, &labelled.inputs)?;
        if labelled.sparse_scores.rows() == rows.scores.rows() {
            rows.scores.add_scaled(1.0, &labelled.sparse_scores);
        }
        Ok(rows)
    }

    /// The columns of the sums that it keeps.
    pub fn sum_widths(&self) -> SumWidths {
        let scores = self.reader.scores();
        let mut tables: Vec<usize> =
            self.table_bases().iter().map(|&basis| self.bases[basis].width()).collect();
        tables.iter_mut().rev().skip(1).for_each(|width| *width += scores);
        SumWidths {
            representation: self.reader.width(),
            comparison: self.sources.comparison.width(),
            scores,
            tables,
        }
    }

    /// Whether sums are kept in the features of this table.
    fn is_summed(&self, table: usize) -> bool {
        let basis = &self.bases[self.table_bases()[table]];
        basis.kernel().is_none() && basis.width() <= MAX_SUMMED_FEATURES
    }

    /// Adds the rows of `task` to the sums by which it is compared with others.
    pub fn sum_inputs(&self, kept: &mut KeptTask, task: &Task) {
        let extend = |sums: &mut Option<Sums>, sample: &Matrix, rows: usize| {
            if sample.rows() > 0 {
                let values = self.sources.comparison.columns_of(&sample.head(self.reader.max_rows));
                let weights = vec![rows as f32 / values.rows() as f32; values.rows()];
                *sums = Sums::extended(sums.take(), &values, &weights, rows);
            }
        };
        extend(&mut kept.unlabelled_inputs, &task.unlabelled, task.level.rows - task.labels);
        if let Some(labelled) = &task.labelled {
            extend(&mut kept.labelled_inputs, &labelled.inputs, task.labels);
        }
    }

    /// Adds `labelled` rows of a task to the sums from which other tasks learn, if it `teaches`, and notes their latest time.
    pub fn sum_labels(&self, state: &mut TaskState, labelled: &Labelled, teaches: bool) -> Result<()> {
        let level = state.level();
        let earlier = state.kept.labels.as_ref().map_or(f64::MIN, |labels| labels.latest);
        let latest = earlier.max(labelled.history.latest());
        state.kept.labels.get_or_insert_default().latest = latest;
        if !teaches || self.learner != HeadLearner::Ridge {
            return Ok(());
        }
        let labelled = &self.for_members(&state.id, labelled)?;
        let half_life = self.blend.half_life;
        let mut weights = labelled.weights.to_vec();
        labelled.history.fade(&mut weights, latest, half_life);
        let bases = self.table_bases();
        for table in (0..bases.len() - 1).filter(|&table| self.is_summed(table)) {
            let features = self.bases[bases[table]].place(&labelled.inputs, &self.centring, &level)?;
            let faded =
                state.kept.tables[table].take().map(|sums| sums.scaled(fade(earlier, latest, half_life)));
            state.kept.tables[table] =
                Sums::extended(faded, &features.beside(&labelled.targets), &weights, labelled.count);
        }
        Ok(())
    }

    /// Adds labelled rows with these `features` to the sums behind a task's effect.
    pub fn sum_effect(&self, state: &mut TaskState, features: &Matrix, weighed: EffectWeights) {
        let table = state.heads.len() - 1;
        if self.is_summed(table) && weighed.sums.has_slopes {
            let earlier = state.kept.tables[table].take().map(|sums| sums.scaled(weighed.kept));
            state.kept.tables[table] = Sums::extended(earlier, features, &weighed.weights, features.rows());
        }
        state.kept.labels.get_or_insert_default().effect = Some(weighed.sums);
    }
}
