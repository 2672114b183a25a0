//! The labelled tasks as other tasks see them, and where a task stands among them.

use std::f32::consts::FRAC_1_SQRT_2;

use serde::{Deserialize, Serialize};

use super::{Factors, Rule, Totals, Weighting};
use crate::data::{limits, natural_order};
use crate::linear::Affine;
use crate::matrix::Matrix;
use crate::random::Random;
use crate::store::check_part;
use crate::tasks::{
    Comparison, KeptTask, MAP_TASKS, MAX_SOURCES, PackedTasks, Summary, Sums, Task, blank_map, position_among,
};
use crate::{Result, Run};

/// The discrepancies of a task with too few rows to hide one are rounded to steps of this, a fortieth of their range.
/// Exact ones, to a few sources, would fix where its rows lie.
const SMALL_TASK_STEP: f32 = 0.05;
/// The rows from which the covariance within tasks is learned: as many as the columns' scale is.
const WITHIN_ROWS: usize = 8192;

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
    /// The covariance of rows within a task, in the columns where tasks are compared. It stands in for that of a task whose
    /// own is not kept. It is empty if the rows were too few to hide each.
    pub within: Matrix,
    /// How far a task that borrows offsets is centred: 0 leaves its level to its inputs, and 1 gives it its sources' level.
    pub centred_share: f64,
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
        Self { comparison, ids, weighting, map, within: Matrix::default(), centred_share: 0.0, placebo: None }
    }

    /// Learns the covariance [`within`](Self::within) the tasks that have these summaries.
    pub fn learn_within(&mut self, summaries: &[Summary]) {
        let mut deviations = Matrix::zeros(0, self.comparison.width());
        let step = summaries.len().div_ceil(MAP_TASKS);
        for summary in summaries.iter().step_by(step) {
            let Summary::Rows(rows) = summary else { continue };
            let each = (WITHIN_ROWS * step).div_ceil(summaries.len()).max(2);
            // The difference of two rows of a task has twice the covariance within it.
            for pair in 0..rows.rows().min(each) / 2 {
                let steps = rows.row(2 * pair).iter().zip(rows.row(2 * pair + 1));
                deviations.push_row(&steps.map(|(a, b)| (a - b) * FRAC_1_SQRT_2).collect::<Vec<_>>());
            }
        }
        let count = deviations.rows();
        let sums = Sums::extended(None, &deviations, &vec![1.0; count], count);
        self.within =
            sums.map_or_else(Matrix::default, |sums| sums.scaled(1.0 / count as f64).scatter.cast());
    }

    /// The summary of a task with this many `rows`, from what is `kept` of it.
    pub fn kept_summary(&self, kept: &KeptTask, rows: usize, max_rows: usize) -> Summary {
        let width = self.comparison.width();
        let parts: Vec<&Sums> = kept.unlabelled_inputs.iter().chain(&kept.labelled_inputs).collect();
        let mut mean = vec![0.0; width];
        let mut products = Matrix::zeros(width, width);
        if parts.is_empty() {
            let place = self.comparison.columns_of(&Matrix::new(1, kept.mean.len(), kept.mean.clone()));
            mean = place.cast().into_values();
            products = Matrix::from_fn(width, width, |i, j| self.covariance_within(i, j) + mean[i] * mean[j]);
        }
        let weight: f64 = parts.iter().map(|part| part.weight).sum();
        for part in parts {
            products.add_scaled(weight.recip(), &part.products());
            mean.iter_mut().zip(&part.mean).for_each(|(mean, own)| *mean += own * part.weight / weight);
        }
        Summary::of_moments(rows.min(max_rows), &mean, &products)
    }

    /// One entry of the covariance [`within`](Self::within) tasks; that of standardised columns if it was not learned.
    pub fn covariance_within(&self, i: usize, j: usize) -> f64 {
        if self.within.rows() > 0 { f64::from(self.within[(i, j)]) } else { f64::from(i == j) }
    }

    /// The position of the source with this id.
    pub fn position(&self, id: &str) -> Option<usize> {
        position_among(&self.ids, id)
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
        let mut weigher = self.weighting.weigher();
        let mut totals = Totals::default();
        for (task, discrepancies) in discrepancies.iter_rows().enumerate() {
            let (discrepancy, spread) = weigher.weigh_into(discrepancies, &mut totals);
            each(task, Placement { discrepancies, weights: &weigher.weights, discrepancy, spread });
        }
        totals
    }

    /// Checks what was read from a file, which must take rows of width `inputs`.
    pub fn check(&self, inputs: usize) -> Result<()> {
        let count = self.ids.len();
        let width = self.comparison.width();
        self.comparison.check(inputs)?;
        self.weighting.check(count)?;
        self.map.check(width)?;
        let fits = self.ids.is_sorted_by(|a, b| natural_order(a, b).is_lt())
            && (0.0..=1.0).contains(&self.centred_share)
            && (self.within.rows() == 0 || [self.within.rows(), self.within.columns()] == [width; 2]);
        check_part(
            fits && (1..=2).contains(&self.map.outputs()) && (1..=MAX_SOURCES).contains(&count),
            "sources",
        )
    }
}
