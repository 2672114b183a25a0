//! Each row's prediction interval, or its prediction set.

use super::{Extra, Serving};
use crate::data::Shaped;
use crate::features::Bound;
use crate::linear::argmax;
use crate::uncertainty::{ErrorModel, Served, Situation};
use crate::{Result, Run, ensure};

impl Serving<'_> {
    /// For each level of the ids, what the held-out errors say of it.
    fn situations(&self, errors: &ErrorModel, coverage: f64, run: &Run) -> Result<Vec<Situation>> {
        errors.check_coverage(coverage)?;
        let has_tasks = self.model.tasks().is_some();
        let served = self.task_models().into_iter().map(|task| match task {
            Some(task) if self.model.has_pooled_errors(task) => Served::Pooled,
            Some(task) => Served::Task { labels: task.counts().labels },
            None if has_tasks => Served::Pooled,
            None => Served::WithoutTasks,
        });
        let all = errors.situations(coverage, served);
        if all.iter().any(|one| one.is_unmeasured) {
            run.warn("only one task had labels in the fit, so nothing shows how far off other tasks are, and their intervals are a guess; label a second task, and fit again");
        }
        Ok(all)
    }

    /// For each row, the variance that the model loses where a cell is a gap, wild or unseen, and the fit had few such.
    fn lost_variances(&self, bound: &Bound<'_>, run: &Run) -> Result<Vec<f32>> {
        let profile = self.model.profile()?;
        let mut lost = vec![0.0; self.rows.rows()];
        let inputs = self.model.preprocessor();
        for (part, column) in inputs.parts().iter().zip(&profile.columns) {
            let parts_of_column = inputs.codes[part.column].elements().len().max(1);
            for (row, lost) in lost.iter_mut().enumerate() {
                if column.is_unexpected(bound.cell(part, row)?) {
                    *lost += self.model.influence(run)?.squares[part.column] as f32 / parts_of_column as f32;
                }
            }
        }
        Ok(lost)
    }

    /// The two ends for each row.
    pub fn intervals(&self, coverage: f64, run: &Run) -> Result<Vec<[f64; 2]>> {
        let coding = self.model.coding()?;
        ensure!(coding.classes().is_none(), Options, "the model is a classifier; ask for prediction sets");
        let units = coding.units();
        let errors = self.model.errors()?;
        let bound = self.model.preprocessor().bind(self.rows)?;
        let situations = self.situations(errors, coverage, run)?;
        let answers = self.answers(&bound, Extra::Scales(errors), run)?;
        let means = coding.likelihood().link().means(answers.logits);
        let lost = self.lost_variances(&bound, run)?;
        let excess: Vec<f32> =
            self.task_models().into_iter().map(|task| self.model.excess_variance(task) as f32).collect();
        let interval = |row: usize| {
            // Past the rows of the fit, the model may be off by the labels' whole spread for each further radius.
            let beyond = (answers.findings.remoteness[row].sqrt() - 1.0).max(0.0).powi(2);
            let mean = means[(row, 0)];
            let [low, high] = situations[self.task_of(row)]
                .offsets(answers.scales[row], lost[row] + beyond + excess[self.task_of(row)])
                .map(|offset| units.restored(f64::from(mean) + offset));
            let low = if units.floor.is_some() { low.max(0.0) } else { low };
            let predicted = units.predicted(mean);
            [low.min(predicted), high.max(predicted)]
        };
        Ok((0..self.rows.rows()).map(interval).collect())
    }

    /// `rows × classes`: whether each class is in the row's set.
    pub fn sets(&self, coverage: f64, run: &Run) -> Result<Shaped<bool, 2>> {
        let coding = self.model.coding()?;
        ensure!(
            coding.classes().is_some(),
            Options,
            "the model is a regressor; ask for prediction intervals"
        );
        let errors = self.model.errors()?;
        let bound = self.model.preprocessor().bind(self.rows)?;
        let situations = self.situations(errors, coverage, run)?;
        let answers = self.answers(&bound, Extra::Nothing, run)?;
        let probabilities = coding.likelihood().link().means(answers.logits);
        let mut sets = Vec::new();
        for (row, own) in probabilities.iter_rows().enumerate() {
            let situation = &situations[self.task_of(row)];
            let mut least = situation.least_probability().min(own[argmax(own)]);
            if situation.is_unmeasured || answers.findings.remoteness[row] > 1.0 {
                least = least.min(least_within(own, coverage as f32));
            }
            sets.extend(own.iter().map(|&probability| probability >= least));
        }
        Ok(Shaped::new([probabilities.rows(), probabilities.columns()], sets))
    }
}

/// The least of the largest `probabilities` that together reach this `mass`.
fn least_within(probabilities: &[f32], mut mass: f32) -> f32 {
    let mut sorted = probabilities.to_vec();
    sorted.sort_unstable_by(|a, b| b.total_cmp(a));
    let reaches = |probability: &f32| {
        mass -= probability;
        mass <= 0.0
    };
    sorted.into_iter().find(reaches).unwrap_or(0.0)
}
