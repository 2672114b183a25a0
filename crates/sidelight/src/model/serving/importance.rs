//! How much each input column moves the scores: the size of its Shapley values, over many rows.

use super::explanation::feature_rows;
use crate::data::Table;
use crate::explain::Explainer;
use crate::likelihood::scored_classes;
use crate::linear::map_blocks;
use crate::model::FittedModel;
use crate::profile::FeatureRows;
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

    fn influence_on(&self, rows: &FeatureRows, run: &Run) -> Result<Influence> {
        let explainer = Explainer::new(self.scorer()?, self.profile()?, None);
        let likelihood = self.coding()?.likelihood();
        let outputs = likelihood.outputs();
        let tasks: Vec<_> = match self.tasks() {
            None => vec![None],
            Some(model) => {
                let ids = model.assignments().tasks();
                ids.iter().step_by(ids.len().div_ceil(TASKS)).map(|id| model.models.find(id)).collect()
            }
        };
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
