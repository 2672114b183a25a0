//! What other tasks learn from the sources once their rows are gone.
//!
//! Ridge regression on linear features needs only the sources' sums, and is exact. A source that has none in a table,
//! because it is too small or the features are a kernel's, stands for itself by its own head. A source that came after the
//! fit also lends its offset, since no head has learned from its labels.
//!
//! A task's *level* is its score at its own mean. A borrowed offset gives the level `a`, as if the task's inputs meant what
//! the sources' do. If their shift is a nuisance instead, its level is `b`, the weighted mean of the sources' levels. It gets
//! `a + c (b − a)`, where the [share](crate::tasks::Sources::centred_share) `c` is what would have served each source best.

use super::{SharedModel, TaskModels, TaskState};
use crate::linear::Moments;
use crate::predictor::head_to_run;
use crate::tasks::{PackedTasks, Rule, fade};
use crate::{Result, Run};

/// The variance by which tasks' levels are expected to differ by chance, as for their effects: a tenth of the labels'. It
/// is the penalty on `c` under a standard normal prior.
const LEVEL_VARIANCE: f64 = 0.1;

/// The weights of one task on the sources.
type Weights<'a> = &'a [(usize, f64)];

pub struct KeptSources {
    pub packed: PackedTasks,
    /// One for each member that weighs the sources task by task.
    tables: Vec<KeptTable>,
    /// The part of each source's offset that it lends. An empty run is none.
    lent: Vec<Vec<f32>>,
    /// Each source's level. There are none where a search has judged centring.
    levels: Vec<Vec<f32>>,
}

struct KeptTable {
    /// On the mean loss, in the units of the features.
    penalty: f64,
    /// For each source, its sums over its number of labels.
    moments: Vec<Option<Moments<f32>>>,
    heads: Vec<Vec<f32>>,
}

/// `sum += factor · run`, where an empty run is 0.
fn add_run(sum: &mut Vec<f32>, factor: f64, run: &[f32]) {
    sum.resize(sum.len().max(run.len()), 0.0);
    sum.iter_mut().zip(run).for_each(|(sum, value)| *sum += factor as f32 * value);
}

impl KeptTable {
    fn head(&self, weights: Weights<'_>) -> Result<Vec<f32>> {
        let mut head = Vec::new();
        let mut summed: Option<Moments> = None;
        let mut summed_weight = 0.0;
        for &(source, weight) in weights {
            let Some(moments) = &self.moments[source] else {
                add_run(&mut head, weight, &self.heads[source]);
                continue;
            };
            let total =
                summed.get_or_insert_with(|| Moments::zeros(moments.x.columns(), moments.y.columns()));
            total.add_scaled(weight, moments);
            summed_weight += weight;
        }
        if let Some(total) = summed {
            add_run(&mut head, summed_weight, &head_to_run(&total.ridge(self.penalty * total.weight)?));
        }
        Ok(head)
    }
}

impl KeptSources {
    /// Of a model whose tasks, the sources among them, are these `models`.
    pub fn new(shared: &SharedModel, models: &TaskModels) -> Result<Self> {
        let positions = shared.sources.ids.iter().filter_map(|id| models.assignments.position(id));
        let states: Vec<TaskState> = positions.map(|position| models.state(position)).collect();
        let summaries: Vec<_> = states.iter().map(|state| shared.kept_summary(state)).collect();

        let latest = |state: &TaskState| state.kept.labels.as_ref().map_or(f64::MIN, |labels| labels.latest);
        let now = states.iter().map(latest).fold(f64::MIN, f64::max);
        let members = shared.blend.members.iter().filter(|member| member.is_individual());
        let mut tables = Vec::new();
        for (table, (member, basis)) in members.zip(shared.table_bases()).enumerate() {
            let basis = &shared.bases[basis];
            let moments = |state: &TaskState| {
                let sums = state.kept.tables[table].clone()?;
                let factor = fade(latest(state), now, shared.blend.half_life) / sums.rows as f64;
                Some(sums.scaled(factor).to_moments(basis.width()).in_single_precision())
            };
            tables.push(KeptTable {
                penalty: member.penalty * basis.unit(),
                moments: states.iter().map(moments).collect(),
                heads: states.iter().map(|state| state.heads[table].clone()).collect(),
            });
        }

        let lent = |state: &TaskState| {
            let mut run = Vec::new();
            if let Some(labels) = state.kept.labels.as_ref().filter(|labels| labels.lent > 0.0) {
                add_run(&mut run, labels.lent, &state.heads[tables.len()]);
            }
            run
        };
        let lent = states.iter().map(lent).collect();
        let is_unjudged = shared.blend.rule() == Rule::Pooled && shared.blend.record.is_none();
        let levels =
            states.iter().filter(|_| is_unjudged).map(|state| level(shared, state)).collect::<Result<_>>()?;
        Ok(Self { packed: PackedTasks::new(&shared.sources.comparison, &summaries), tables, lent, levels })
    }

    /// Gives a new task with these `weights` its heads, and the offset that it borrows.
    pub fn teach(&self, shared: &SharedModel, state: &mut TaskState, weights: Weights<'_>) -> Result<()> {
        for (head, table) in state.heads.iter_mut().zip(&self.tables) {
            *head = table.head(weights)?;
        }
        self.lend(shared, state, weights)
    }

    /// The head in this `table`, if every source that has weight has sums there.
    pub fn exact_head(&self, table: usize, weights: Weights<'_>) -> Result<Option<Vec<f32>>> {
        let table = &self.tables[table];
        let is_exact = weights.iter().all(|&(source, _)| table.moments[source].is_some());
        is_exact.then(|| table.head(weights)).transpose()
    }

    /// Replaces the offset of a task with these `weights` by the one that it borrows.
    pub fn lend(&self, shared: &SharedModel, state: &mut TaskState, weights: Weights<'_>) -> Result<()> {
        state.heads[self.tables.len()] = mixture(&self.lent, weights);
        let share = shared.sources.centred_share;
        if share > 0.0 && !self.levels.is_empty() {
            let mut step = Vec::new();
            add_run(&mut step, share, &mixture(&self.levels, weights));
            add_run(&mut step, -share, &level(shared, state)?);
            shared.add_to_intercepts(state, step);
        }
        Ok(())
    }

    /// The share `c` that best predicts each source's level from the others, by least squares. A source counts as far as
    /// another is near it, since tasks borrow from near ones.
    pub fn best_centred_share(&self, shared: &SharedModel, models: &TaskModels, run: &Run) -> Result<f64> {
        if self.levels.len() < 2 {
            return Ok(0.0);
        }
        let mut discrepancies = self.packed.against(&self.packed, run)?;
        let mut weigher = shared.sources.weighting.weigher();
        let mut products = 0.0;
        let mut squares = LEVEL_VARIANCE;
        for (source, position) in
            shared.sources.ids.iter().filter_map(|id| models.assignments.position(id)).enumerate()
        {
            let to_others = discrepancies.row_mut(source);
            to_others[source] = f32::INFINITY;
            let nearness = 1.0 - 0.5 * f64::from(to_others.iter().copied().fold(2.0, f32::min));
            weigher.weigh(to_others);
            let mut left_out = models.state(position);
            left_out.heads[self.tables.len()] = mixture(&self.lent, &weigher.weights);
            let by_inputs = level(shared, &left_out)?;
            let by_sources = mixture(&self.levels, &weigher.weights);
            for ((&own, a), b) in self.levels[source].iter().zip(by_inputs).zip(by_sources) {
                products += nearness * f64::from((own - a) * (b - a));
                squares += nearness * f64::from(b - a).powi(2);
            }
        }
        let share = products / squares;
        Ok(if share.is_finite() { share.clamp(0.0, 1.0) } else { 0.0 })
    }
}

/// The weighted sum of the sources' `runs`.
fn mixture(runs: &[Vec<f32>], weights: Weights<'_>) -> Vec<f32> {
    let mut sum = Vec::new();
    for &(source, weight) in weights {
        add_run(&mut sum, weight, &runs[source]);
    }
    sum
}

/// The scores of a task at its own mean.
fn level(shared: &SharedModel, state: &TaskState) -> Result<Vec<f32>> {
    let mean = state.mean_row();
    Ok(shared.offset_rows(state, &mean)?.scores.into_values())
}
