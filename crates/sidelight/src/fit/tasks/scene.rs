//! How the sampled tasks lie to the sources, in one representation.

use super::sample::Sample;
use super::teach::{Size, Start};
use crate::matrix::Matrix;
use crate::tasks::{Centring, Comparison, Reader, Rule, Sources, Task, Weighting, fit_map};
use crate::{Result, Run, TaskOptions};

/// The most discrepancies on which the prices are settled, beside those between the sources.
const SETTLED_PAIRS: usize = 1 << 21;

/// The tasks, as far as a search and a model need them beside their labelled rows.
pub struct Scene {
    pub sources: Sources,
    pub centring: Centring,
    /// To the sources, from the sources and then from other tasks.
    pub discrepancies: Matrix,
    /// To the sources, from a fair sample of tasks.
    pub learners: Matrix,
    /// Each source's labels.
    pub labels: Vec<usize>,
    pub size: Size,
}

impl Scene {
    /// Learns how tasks are compared and centred, unless an earlier model settles that, and compares them.
    pub fn new(
        reader: &Reader,
        sample: &Sample,
        size: Size,
        options: &TaskOptions,
        Start { earlier, placebo, .. }: Start<'_>,
        run: &Run,
    ) -> Result<Self> {
        let (tasks, count) = (sample.representative(), sample.sources);
        let rows: Vec<&Matrix> = tasks.iter().map(Task::rows).filter(|rows| rows.rows() > 0).collect();
        let comparison = match earlier {
            Some(model) => model.tutor.sources.comparison.clone(),
            None => Comparison::fit(&rows, reader.leading, &options.discrepancy, run)?,
        };
        let centring = match earlier.filter(|_| !options.retain_rows) {
            Some(model) => model.tutor.centring.clone(),
            None => Centring::fit(&rows),
        };
        let mut sources =
            Sources { placebo, ..Sources::new(comparison, sample.sources(), options.retain_rows) };
        let compared = &tasks[..tasks.len().min(count + SETTLED_PAIRS / count)];
        run.report("comparing tasks", 0, 1)?;
        let summaries = sources.summarise(compared);
        let discrepancies = sources.compare(&sources.panel(), compared, &summaries, run)?;
        // In a sample, the sources would count for more than their share.
        let first = if compared.len() < size.tasks && compared.len() >= 2 * count { count } else { 0 };
        let learners = discrepancies.view().row_range(first..compared.len()).to_matrix();
        sources.map = fit_map(&sources.comparison, &summaries[first..], run)?;
        let labels = sample.sources().iter().filter_map(|task| Some(task.labelled.as_ref()?.count)).collect();
        Ok(Self { sources, centring, discrepancies, learners, labels, size })
    }

    /// The weights under `rule`, with these `factors` on A and B, and the prices settled on at most `tasks` tasks.
    pub fn weighting(&self, rule: Rule, factors: [f64; 2], tasks: usize, run: &Run) -> Result<Weighting> {
        let mut weighting = Weighting::new(rule, &self.labels, self.sources.comparison.width() + 1, factors);
        let learners = self.learners.head(tasks);
        weighting.settle(|at| at.totals(&learners), run).map(|_| weighting)
    }
}
