//! How much each input column moves the scores: the size of its Shapley values, over many rows.

use super::explanation::feature_rows;
use crate::data::Table;
use crate::explain::Explainer;
use crate::likelihood::scored_classes;
use crate::linear::{dot, map_blocks, product};
use crate::matrix::{Matrix, View};
use crate::model::FittedModel;
use crate::predictor::NoTasks;
use crate::profile::{FeatureRows, RelationChange};
use crate::tasks::TaskRef;
use crate::{Result, Run};

/// The rows times the columns that are explained, and the fewest and the most rows. Sixty-four put a mean size within a tenth.
const CELLS: usize = 1 << 14;
const ROWS: [usize; 2] = [4, 64];
/// A sparse table has values in few columns of each row.
const SPARSE_ROWS: usize = 512;
/// The tasks whose models stand for all.
const TASKS: usize = 16;

/// On the scale of the scores, summed over those.
pub struct Influence {
    /// For each column, the mean size of its Shapley values, and their mean square.
    pub sizes: Vec<f64>,
    pub squares: Vec<f64>,
    /// The mean square of their sum: the variance of the scores.
    pub variance: f64,
}

impl FittedModel {
    fn explained_rows(&self) -> usize {
        let inputs = self.preprocessor();
        if inputs.columns() > inputs.codes.len() {
            SPARSE_ROWS
        } else {
            (CELLS / inputs.columns()).clamp(ROWS[0], ROWS[1])
        }
    }

    /// Over stand-ins for the rows of the fit. The first call works it out.
    pub(in crate::model) fn influence(&self, run: &Run) -> Result<&Influence> {
        self.influence.get_or_compute(|| {
            self.influence_on(&self.profile()?.stand_ins(self.preprocessor(), self.explained_rows()), run)
        })
    }

    /// Over the first of these `rows`.
    pub(in crate::model) fn influence_in(&self, rows: &Table<'_>, run: &Run) -> Result<Influence> {
        let first: Vec<usize> = (0..rows.rows().min(self.explained_rows())).collect();
        self.influence_on(&feature_rows(self.preprocessor(), &rows.take_rows(&first))?, run)
    }

    /// The models of some tasks that stand for all, or `None` alone if there are no tasks.
    fn some_tasks(&self) -> Vec<Option<TaskRef<'_>>> {
        let Some(model) = self.tasks() else { return vec![None] };
        let ids = model.assignments().tasks();
        ids.iter().step_by(ids.len().div_ceil(TASKS)).map(|id| model.models.find(id)).collect()
    }

    /// The logits of rows with these `features` and no sparse ones. The models of the `tasks` take turns, and `None` is the pooled one.
    pub(super) fn dense_logits(&self, features: &Matrix, tasks: &[Option<TaskRef<'_>>]) -> Result<Matrix> {
        let scorer = self.scorer()?;
        let Some(model) = self.tasks() else { return scorer.dense_logits(features, &NoTasks) };
        let tasks = tasks.iter().copied().cycle().take(features.rows()).collect();
        scorer.dense_logits(features, &model.shared.block_tasks(tasks))
    }

    /// `rows × outputs`: the part of the centred scores that these dense `features` give, with some tasks taking turns.
    fn dense_scores(&self, features: &Matrix) -> Result<Matrix<f64>> {
        let logits = self.dense_logits(features, &self.some_tasks())?;
        let likelihood = self.coding()?.likelihood();
        let outputs = likelihood.outputs();
        let scores = logits.iter_rows().flat_map(|row| likelihood.link().centred(row, outputs));
        Ok(Matrix::new(features.rows(), outputs, scores.collect()))
    }

    /// How far the scores move when a `change` is undone, as a share of their standard deviation. If it can be undone in
    /// several ways, the largest counts.
    pub(in crate::model) fn effect_of(&self, change: &RelationChange, run: &Run) -> Result<f64> {
        let influence = self.influence(run)?;
        let total: f64 = change.copies.iter().sum();
        let mean_square = |scores: &Matrix<f64>| {
            scores.iter_rows().zip(&change.copies).map(|(row, copies)| copies * dot(row, row)).sum::<f64>()
                / total
        };
        let variance = |scores: &Matrix<f64>| {
            let mean = product(View::new(1, scores.rows(), &change.copies), scores.view()).into_values();
            mean_square(scores) - dot(&mean, &mean) / (total * total)
        };
        let given = run.install(|| self.dense_scores(&change.given))?;
        let mut moved = 0.0_f64;
        let mut observed = variance(&given);
        for mended in &change.mended {
            let mut scores = run.install(|| self.dense_scores(mended))?;
            observed = observed.max(variance(&scores));
            scores.add_scaled(-1.0, &given);
            moved = moved.max(mean_square(&scores));
        }
        // Stand-ins follow each other less closely than real rows, which overstates the variance under a model that takes
        // differences of like columns. The rows at hand then know better.
        let mut squared = moved / influence.variance.min(observed).max(1e-12);
        // The sparse features of a column cannot be mended, so all that it told of the touched rows counts as lost.
        for &code in change.codes.iter().filter(|&&code| self.preprocessor().codes[code].sparse_width() > 0) {
            squared = squared.max(change.share * influence.squares[code] / influence.variance.max(1e-12));
        }
        Ok(squared.sqrt())
    }

    fn influence_on(&self, rows: &FeatureRows, run: &Run) -> Result<Influence> {
        let explainer = Explainer::new(self.scorer()?, self.profile()?, None);
        let likelihood = self.coding()?.likelihood();
        let outputs = likelihood.outputs();
        let tasks = self.some_tasks();
        let count = rows.dense.rows();
        let columns = self.preprocessor().columns();
        let found = run.install(|| {
            let tasks = tasks
                .into_iter()
                .map(|task| self.explain_task(&explainer, task))
                .collect::<Result<Vec<_>>>()?;
            let explain = |row: usize| {
                run.check().and_then(|()| {
                    tasks[row % tasks.len()].explain(rows.dense.row(row), rows.sparse.row(row))
                })
            };
            map_blocks(count, 1, |row| explain(row.start)).into_iter().collect::<Result<Vec<_>>>()
        })?;
        let mut all = Influence { sizes: vec![0.0; columns], squares: vec![0.0; columns], variance: 0.0 };
        for row in found {
            let mut sums = vec![0.0; outputs];
            for (&column, values) in row.columns.iter().zip(row.values.iter_rows()) {
                for (value, sum) in likelihood.link().centred(values, outputs).zip(&mut sums) {
                    all.sizes[column] += value.abs() / count as f64;
                    all.squares[column] += value * value / count as f64;
                    *sum += value;
                }
            }
            all.variance += sums.iter().map(|sum| sum * sum).sum::<f64>() / count as f64;
        }
        Ok(all)
    }

    /// Each input column's share of all that [`explain`](Self::explain) gives for rows like those of the fit, over the
    /// models of some of its tasks. All are 0 for a model that predicts a constant.
    pub fn feature_importances(&self, run: &Run) -> Result<Vec<f64>> {
        let sizes = &self.influence(run)?.sizes;
        let total = sizes.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        Ok(sizes.iter().map(|size| size / total).collect())
    }

    /// For each of these tasks, its effect as [`explain`](Self::explain) has it. Of classes, it is that on the one which it
    /// favours most, which comes with it; of two, the second.
    #[doc(hidden)]
    pub fn task_effects(&self, ids: &[&str]) -> Result<Vec<Option<(f64, usize)>>> {
        let Some(model) = self.tasks() else { return Ok(vec![None; ids.len()]) };
        let coding = self.coding()?;
        let explainer = Explainer::new(self.scorer()?, self.profile()?, None);
        let base = |task| self.explain_task(&explainer, task).map(|own| coding.explained(&own.base));
        let pooled = base(None)?;
        let effect = |id: &&str| {
            let Some(task) = model.models.find(id) else { return Ok(None) };
            let effects: Vec<f64> =
                base(Some(task))?.iter().zip(&pooled).map(|(own, pooled)| own - pooled).collect();
            let shown = scored_classes(effects.len()).max_by(|&a, &b| effects[a].total_cmp(&effects[b]));
            Ok(shown.map(|class| (effects[class], class)))
        };
        ids.iter().map(effect).collect()
    }
}
