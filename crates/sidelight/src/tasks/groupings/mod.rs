//! Random effects for the columns that make up a task, such as its region and its brand.
//!
//! ```text
//! score = shared(x) + Σ_columns effect[column, level](x) + own[task](x)
//! ```
//!
//! A *grouping* is one such column, and a *level* is one of its values. A level's effect is an intercept, and slopes if the
//! labels support them. A task that has no labels, or was never seen, still gets the effects of its known levels.
//!
//! The effects are fitted twice:
//!
//! 1. Before the search, in a [linear mixed model](first_fit) of the sampled tasks. A regressor's shared model then learns
//!    from the labels less these effects, so it is neither confounded by them nor made noisy.
//! 2. Once all tasks are served, and after every update, the intercepts are [solved again](settle) from the sums that each
//!    task keeps. So every label counts, and no row is needed.

mod first_fit;
mod grouped_rows;
mod mixed_model;
mod settle;
mod slopes;
mod summary;

use serde::{Deserialize, Serialize};

pub use first_fit::{FirstFit, MAX_FEATURES};
pub use grouped_rows::GroupedRows;
pub use mixed_model::{EXPECTED_SHARE, Variances};
pub use summary::{GroupingSummary, LevelEffect};

use self::mixed_model::Levels;
use super::{Basis, Labelled, SharedModel};
use crate::Result;
use crate::data::Categories;
use crate::matrix::Matrix;
use crate::predictor::run_to_head;
use crate::store::check_part;
use crate::tensor::Tensor;

/// The effects of all groupings. Variances are in the units of the residuals.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Groupings {
    /// The one with the fewest levels comes first.
    pub each: Vec<Grouping>,
    /// The position among the model's bases of the features that the slopes are on.
    pub basis: usize,
    /// The variance of the tasks' own intercepts, beyond their levels'.
    pub task_variance: f64,
    /// The variance of one label's noise.
    pub noise: f64,
    /// The part of [`uncertainty`](Self::uncertainty) that the held-out errors already contain.
    pub usual_uncertainty: f64,
}

/// The effects of one column's levels.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grouping {
    /// Its position in a task's id.
    pub column: usize,
    /// Those that have labels, sorted by their bytes.
    pub levels: Vec<String>,
    /// For each level, its effect as a [run](crate::predictor::head_to_run).
    pub heads: Matrix,
    /// For each level, the posterior variance of its intercept.
    pub uncertainties: Tensor<f32>,
    /// The variance of the intercepts.
    pub variance: f64,
    /// The variance that the slopes add to a typical row; 0 if it has none.
    pub slope_variance: f64,
}

impl Grouping {
    /// The position of the level that a task has, given the `values` of its id.
    pub fn position(&self, values: &[String]) -> Option<usize> {
        self.levels.binary_search(values.get(self.column)?).ok()
    }

    /// The variance of the effect of a level that has no labels.
    ///
    /// From `L` levels the variance is known only roughly, so the effect follows Student's t, whose variance is
    /// `(L + 1) / (L − 3)` times as large. One level shows no variance at all, so it is that of the standardised labels.
    fn variance_of_new_level(&self) -> f64 {
        let count = self.levels.len() as f64;
        if count < 2.0 {
            return 1.0;
        }
        (self.variance + self.slope_variance) * (count + 1.0) / (count - 3.0).max(1.0)
    }
}

impl Groupings {
    /// For each grouping, the run of the effect that the task with this `id` gets. It is empty for an unknown level.
    pub fn heads_of(&self, id: &str) -> Vec<&[f32]> {
        let values = Categories::split_id(id);
        let mut heads = Vec::with_capacity(self.each.len());
        for grouping in &self.each {
            heads.push(grouping.position(&values).map_or(&[][..], |level| grouping.heads.row(level)));
        }
        heads
    }

    /// Adds `factor` times the effects of the task with this `id` to the `scores` of some `rows` of the representation.
    fn add_effects(
        &self,
        id: &str,
        rows: &Matrix,
        basis: &Basis,
        factor: f32,
        scores: &mut Matrix,
    ) -> Result<()> {
        let features = basis.encoder.apply(rows)?;
        for head in self.heads_of(id).into_iter().filter(|head| !head.is_empty()) {
            scores.add_scaled(factor, &run_to_head(head, basis.width()).apply(&features));
        }
        Ok(())
    }

    /// The variance that the levels of a task without labels add to its errors, beyond that of the held-out rows. With no
    /// `id`, no level is known.
    pub fn uncertainty(&self, id: Option<&str>) -> f64 {
        let values = id.map(Categories::split_id).unwrap_or_default();
        let of_grouping = |grouping: &Grouping| match grouping.position(&values) {
            Some(level) => f64::from(grouping.uncertainties[level]),
            None => grouping.variance_of_new_level(),
        };
        (self.each.iter().map(of_grouping).sum::<f64>() - self.usual_uncertainty).max(0.0)
    }

    fn variances(&self) -> Variances {
        let groupings = self.each.iter().map(|grouping| grouping.variance).collect();
        Variances { groupings, task: self.task_variance, noise: self.noise }
    }

    /// Checks what was read from a file, as a part of `shared`.
    pub fn check(&self, shared: &SharedModel) -> Result<()> {
        check_part(self.basis < shared.bases.len() && !self.each.is_empty(), "groupings")?;
        let run_length = shared.reader.scores() * (shared.bases[self.basis].width() + 1);
        let is_variance = |variance: f64| (1e-30..1e30).contains(&variance);
        let is_sound = |grouping: &Grouping| {
            grouping.column < shared.reader.id_columns.len()
                && grouping.levels.is_sorted_by(|a, b| a < b)
                && grouping.heads.rows() == grouping.levels.len()
                && grouping.heads.columns() == run_length
                && grouping.uncertainties.len() == grouping.levels.len()
                && is_variance(grouping.variance)
                && grouping.slope_variance >= 0.0
        };
        let is_valid =
            self.each.iter().all(is_sound) && is_variance(self.task_variance) && is_variance(self.noise);
        check_part(is_valid, "groupings")
    }
}

impl SharedModel {
    /// The [heads](Groupings::heads_of) of the levels of the task with this `id`; none if it has no groupings.
    pub fn level_heads(&self, id: &str) -> Vec<&[f32]> {
        self.groupings.as_ref().map_or(Vec::new(), |groupings| groupings.heads_of(id))
    }

    /// The `labelled` rows of the task with this `id`, as the members learn from them: numbers are less their levels' effects.
    pub fn for_members(&self, id: &str, labelled: &Labelled) -> Result<Labelled> {
        let mut rows = labelled.clone();
        if let Some(groupings) = self.groupings.as_ref().filter(|_| !self.reader.classifies()) {
            groupings.add_effects(
                id,
                &labelled.inputs,
                &self.bases[groupings.basis],
                -1.0,
                &mut rows.targets,
            )?;
        }
        Ok(rows)
    }
}

/// The levels in this `column` of some tasks' split `ids`: their sorted names, and each task's position among them.
fn levels_in(column: usize, ids: &[Vec<String>]) -> (Vec<String>, Levels) {
    let mut names: Vec<&String> = ids.iter().map(|values| &values[column]).collect();
    names.sort_unstable();
    names.dedup();
    let position = |values: &Vec<String>| names.partition_point(|name| **name < values[column]);
    let levels = Levels { of_task: ids.iter().map(position).collect(), count: names.len() };
    (names.into_iter().cloned().collect(), levels)
}
