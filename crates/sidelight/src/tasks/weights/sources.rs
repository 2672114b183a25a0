//! The labelled tasks as other tasks see them, and where a task stands among them.

use serde::{Deserialize, Serialize};

use super::{Factors, Rule, Totals, Weighting};
use crate::data::{limits, natural_order};
use crate::linear::Affine;
use crate::matrix::Matrix;
use crate::random::Random;
use crate::store::check_part;
use crate::tasks::{Comparison, MAX_SOURCES, PackedTasks, Summary, Task, blank_map};
use crate::{Result, Run};

/// The discrepancies of a task with too few rows to hide one are rounded to steps of this, a fortieth of their range.
/// Exact ones, to a few sources, would fix where its rows lie.
const SMALL_TASK_STEP: f32 = 0.05;

/// All that is needed to find any task's weights.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sources {
    /// How tasks are compared.
    pub comparison: Comparison,
    /// The sources' ids, in order.
    pub ids: Vec<String>,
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
    /// The sources with these `ids`, which are in order. They are pooled, and all tasks lie at the map's origin.
    pub fn new(comparison: Comparison, ids: Vec<String>) -> Self {
        let weighting = Weighting::new(Rule::Pooled, &vec![1; ids.len()], 1, Factors::ONE);
        let map = blank_map(comparison.width());
        Self { comparison, ids, weighting, map, placebo: None }
    }

    /// The position of the source with this id.
    pub fn position(&self, id: &str) -> Option<usize> {
        self.ids.binary_search_by(|source| natural_order(source, id)).ok()
    }

    /// The discrepancies of `tasks` (rows), which have these `summaries`, to the `packed` sources.
    pub fn compare(
        &self,
        packed: &PackedTasks,
        tasks: &[Task],
        summaries: &[Summary],
        run: &Run,
    ) -> Result<Matrix> {
        let mut discrepancies = PackedTasks::new(&self.comparison, summaries).against(packed, run)?;
        for (row, task) in discrepancies.iter_rows_mut().zip(tasks) {
            if task.level.rows < limits::GROUP_ROWS {
                row.iter_mut()
                    .for_each(|value| *value = (*value / SMALL_TASK_STEP).round() * SMALL_TASK_STEP);
            }
            self.placebo.iter().for_each(|&seed| Random::new(seed).stream(&task.id).shuffle(row));
        }
        Ok(discrepancies)
    }

    /// Weighs each row of `discrepancies`, hands its placement to `each`, and sums the terms.
    pub fn place(&self, discrepancies: &Matrix, mut each: impl FnMut(usize, Placement<'_>)) -> Totals {
        let (mut weigher, mut totals) = (self.weighting.weigher(), Totals::default());
        for (task, discrepancies) in discrepancies.iter_rows().enumerate() {
            let (discrepancy, spread) = weigher.weigh_into(discrepancies, &mut totals);
            each(task, Placement { discrepancies, weights: &weigher.weights, discrepancy, spread });
        }
        totals
    }

    /// Checks what was read from a file, which must take rows of width `inputs`.
    pub fn check(&self, inputs: usize) -> Result<()> {
        let (count, width) = (self.ids.len(), self.comparison.width());
        self.comparison.check(inputs)?;
        self.weighting.check(count)?;
        self.map.check(width)?;
        let fits = self.ids.is_sorted_by(|a, b| natural_order(a, b).is_lt());
        check_part(
            fits && (1..=2).contains(&self.map.outputs()) && (1..=MAX_SOURCES).contains(&count),
            "sources",
        )
    }
}
