//! The labelled tasks as other tasks see them, and where a task stands among them.

use serde::{Deserialize, Serialize};

use super::{Comparison, Panel, Ragged, Rule, Summary, Task, Totals, Weighting, blank_map, sound};
use crate::data::natural_order;
use crate::linear::Affine;
use crate::matrix::Matrix;
use crate::random::Random;
use crate::{Result, Run};

/// The most tasks that others learn from.
pub const MOST_SOURCES: usize = 2000;

/// All that is needed to find any task's weights.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sources {
    /// How tasks are compared.
    pub comparison: Comparison,
    /// The sources' ids, in order.
    pub ids: Vec<String>,
    /// Each one's [`Summary`], as a run.
    pub summaries: Ragged<f32>,
    /// How discrepancies become weights.
    pub weighting: Weighting,
    /// From the mean of a task's summary to its place in the plane.
    pub map: Affine,
    /// If present, the seed with which each task's discrepancies are shuffled: a placebo.
    pub placebo: Option<u64>,
}

/// One task among the sources.
pub struct Placement<'a> {
    /// To each source.
    pub discrepancies: &'a [f32],
    /// The sources that have weight.
    pub weights: &'a [(usize, f64)],
    /// The weighted discrepancy.
    pub discrepancy: f64,
    /// The task's share of the term that A multiplies.
    pub spread: f64,
}

impl Sources {
    /// These sources, in the order of their ids, of which only moments stay unless they `keep_rows`. They
    /// are pooled, and all tasks lie at the map's origin.
    pub fn new(comparison: Comparison, tasks: &[Task], keep_rows: bool) -> Self {
        let (ids, mut runs): (Vec<_>, _) =
            (tasks.iter().map(|task| task.id.clone()).collect(), Ragged::default());
        tasks.iter().for_each(|task| runs.push(comparison.summary_of(task).to_run(keep_rows)));
        let weighting = Weighting::new(Rule::Pooled, &vec![1; ids.len()], 1, [1.0; 2]);
        let map = blank_map(comparison.width());
        Self { comparison, ids, summaries: runs, weighting, map, placebo: None }
    }

    /// One source's summary.
    pub fn summary(&self, source: usize) -> Summary {
        Summary::from_run(self.summaries.get(source), self.comparison.width())
    }

    /// The sources, ready to be compared with.
    pub fn panel(&self) -> Panel {
        Panel::new(
            &self.comparison,
            &(0..self.ids.len()).map(|source| self.summary(source)).collect::<Vec<_>>(),
        )
    }

    /// The position of the source with this id.
    pub fn position(&self, id: &str) -> Option<usize> {
        self.ids.binary_search_by(|source| natural_order(source, id)).ok()
    }

    /// The summary of each of `tasks`.
    pub fn summarise(&self, tasks: &[Task]) -> Vec<Summary> {
        self.comparison.summaries_of(tasks)
    }

    /// The discrepancies of `tasks` (rows), which have these `summaries`, to the sources, whose
    /// [`panel`](Self::panel) is given.
    pub fn compare(&self, panel: &Panel, tasks: &[Task], summaries: &[Summary], run: &Run) -> Result<Matrix> {
        let mut discrepancies = Panel::new(&self.comparison, summaries).against(panel, run)?;
        if let Some(seed) = self.placebo {
            for (row, task) in discrepancies.iter_rows_mut().zip(tasks) {
                Random::new(seed).stream(&task.id).shuffle(row);
            }
        }
        Ok(discrepancies)
    }

    /// Weighs each row of `discrepancies`, hands its placement to `each`, and sums the terms.
    pub fn place(
        &self,
        discrepancies: &Matrix,
        mut each: impl FnMut(usize, Placement<'_>) -> Result<()>,
    ) -> Result<Totals> {
        let (mut weigher, mut totals) = (self.weighting.weigher(), Totals::default());
        for (task, discrepancies) in discrepancies.iter_rows().enumerate() {
            let (discrepancy, spread) = weigher.weigh_into(discrepancies, &mut totals);
            each(task, Placement { discrepancies, weights: &weigher.weights, discrepancy, spread })?;
        }
        Ok(totals)
    }

    /// Checks what was read from a file, which must take rows of width `inputs`.
    pub fn check(&self, inputs: usize) -> Result<()> {
        let (count, width) = (self.ids.len(), self.comparison.width());
        self.comparison.check(inputs)?;
        self.weighting.check(count)?;
        self.map.check(width)?;
        let fits = self.summaries.is_sound(count, |_, run| Summary::is_run(run, width))
            && self.ids.is_sorted_by(|a, b| natural_order(a, b).is_lt());
        sound(fits && (1..=2).contains(&self.map.outputs()) && (1..=MOST_SOURCES).contains(&count), "sources")
    }
}
