//! The sampled tasks' discrepancies to the sources, and their centring, in one representation.

use super::{Occasion, SampledTable, TableSize};
use crate::matrix::Matrix;
use crate::search::Options;
use crate::tasks::{Centring, Comparison, Factors, PackedTasks, Rule, Sources, Task, Weighting, fit_map};
use crate::{Result, Run};

/// The most discrepancies on which the duals are solved, beside those between the sources.
const MAX_PAIRS: usize = 1 << 21;
/// The most tasks on which they are solved during a search.
pub const TUNING_TASKS: usize = 1000;

/// The tasks, as far as a search and a model need them beside their labelled rows.
pub struct ComparedTasks {
    pub sources: Sources,
    pub centring: Centring,
    /// To the sources, from the sources and then from other tasks.
    pub discrepancies: Matrix,
    /// To the sources, from a fair sample of tasks.
    fair_sample: Matrix,
    /// Each source's labels.
    pub labels: Vec<usize>,
    pub size: TableSize,
}

impl ComparedTasks {
    /// Learns how tasks are compared and centred, and compares them.
    pub fn new(
        table: SampledTable<'_>,
        options: &Options,
        occasion: Occasion<'_>,
        run: &Run,
    ) -> Result<Self> {
        let SampledTable { reader, sample, size, .. } = table;
        let tasks = sample.representative();
        let count = sample.sources;
        let rows: Vec<&Matrix> = tasks.iter().map(Task::rows).filter(|rows| rows.rows() > 0).collect();
        let comparison = match occasion {
            Occasion::Update { earlier, .. } => earlier.sources.comparison.clone(),
            _ => Comparison::fit(&rows, reader.leading, &options.discrepancy, run)?,
        };
        let placebo = if let Occasion::Fold { placebo, .. } = occasion { placebo } else { None };
        let ids = sample.sources().iter().map(|task| task.id.clone()).collect();
        let mut sources = Sources { placebo, ..Sources::new(comparison, ids) };
        let compared = &tasks[..tasks.len().min(count + MAX_PAIRS / count)];
        run.report("comparing tasks", 0, 1)?;
        let summaries = sources.comparison.summaries_of(compared);
        let packed = PackedTasks::new(&sources.comparison, &summaries[..count]);
        let discrepancies = sources.compare(&packed, compared, &summaries, run)?;
        // In a sample, the sources would count for more than their share.
        let first = if compared.len() < size.tasks && compared.len() >= 2 * count { count } else { 0 };
        let fair_sample = discrepancies.view().row_range(first..compared.len()).to_matrix();
        sources.map = fit_map(&sources.comparison, &summaries[first..], run)?;
        sources.learn_within(&summaries[first..]);
        let labels = sample.sources().iter().filter_map(|task| Some(task.labelled.as_ref()?.count)).collect();
        Ok(Self { sources, centring: Centring::fit(&rows), discrepancies, fair_sample, labels, size })
    }

    /// The median over tasks of `1 / Σ α²`: the number of equally weighted sources that would spread a task as far.
    pub fn effective_sources(&self, factors: Factors, run: &Run) -> Result<f64> {
        let weighting = self.weighting(Rule::Weighted, factors, TUNING_TASKS, run)?;
        let mut weigher = weighting.weigher();
        let count = |discrepancies: &[f32]| {
            weigher.weigh(discrepancies);
            weigher.weights.iter().map(|(_, weight)| weight * weight).sum::<f64>().recip()
        };
        let mut counts: Vec<f64> = self.fair_sample.iter_rows().take(TUNING_TASKS).map(count).collect();
        counts.sort_by(f64::total_cmp);
        Ok(counts[counts.len() / 2])
    }

    /// The weights under `rule`, with the duals solved on at most `tasks` tasks.
    pub fn weighting(&self, rule: Rule, factors: Factors, tasks: usize, run: &Run) -> Result<Weighting> {
        let mut weighting = Weighting::new(rule, &self.labels, self.sources.comparison.width() + 1, factors);
        let discrepancies = self.fair_sample.head(tasks);
        weighting.solve_duals(|at| at.totals(&discrepancies), run).map(|_| weighting)
    }
}
