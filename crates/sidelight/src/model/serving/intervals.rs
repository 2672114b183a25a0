//! Each row's prediction interval, or its prediction set.

use super::exposure::scaled_interval;
use super::{Extra, Serving};
use crate::data::{Shaped, TargetCoding};
use crate::features::Bound;
use crate::linear::argmax;
use crate::matrix::Matrix;
use crate::predictor::NoTasks;
use crate::uncertainty::{ErrorModel, Served, Situation};
use crate::{Result, Run, ensure};

/// The standard deviation of an error, as a share of what the trend would add. A 90% interval then reaches about that far.
const TREND_DOUBT: f32 = 0.6;

impl Serving<'_> {
    /// For each level of the ids, what the held-out errors say of it.
    pub(super) fn situations(&self, errors: &ErrorModel, run: &Run) -> Vec<Situation> {
        let has_tasks = self.model.tasks().is_some();
        let served = self.task_models().into_iter().map(|task| match task {
            Some(task) if self.model.has_pooled_errors(task) => Served::Pooled,
            Some(task) => Served::Task { id: task.id, labels: task.counts().labels },
            None if has_tasks => Served::Pooled,
            None => Served::WithoutTasks,
        });
        let all: Vec<Situation> = served.map(|served| errors.situation(served)).collect();
        if all.iter().any(|one| one.is_unmeasured) {
            run.warn("only one task had labels in the fit, so nothing shows how far off other tasks are, and their intervals are a guess; label a second task, and fit again");
        }
        all
    }

    /// For each row, what its dates add where they lie outside those of the fit: a variance, and a factor on its usual error.
    ///
    /// The trend may go on or stop, and the interval holds both. The level may wander as far again in each further span.
    fn doubts_of_time(&self, bound: &Bound<'_>) -> Result<Vec<[f32; 2]>> {
        let mut doubts = vec![[0.0, 1.0]; self.rows.rows()];
        for (part, code) in self.model.preprocessor().date_parts() {
            let mut slope = None;
            for (row, [variance, factor]) in doubts.iter_mut().enumerate() {
                let Some(days) = bound.cell(&part, row)?.number() else { continue };
                let [in_trend, in_spans] = code.distance_outside(days).map(|own| own as f32);
                if in_trend > 0.0 {
                    let known = slope.map_or_else(|| self.slope_along(part.features.start), Ok)?;
                    slope = Some(known);
                    *variance += (TREND_DOUBT * known * in_trend).powi(2);
                    *factor = factor.max((1.0 + in_spans).sqrt());
                }
            }
        }
        Ok(doubts)
    }

    /// By how much the score of an average row rises with one standard deviation of this `feature`.
    fn slope_along(&self, feature: usize) -> Result<f32> {
        let centre = &self.model.profile()?.background.centre;
        let cell = |row: usize, at: usize| {
            centre.get(at).unwrap_or(&0.0) + if at == feature { [-1.0, 1.0][row] } else { 0.0 }
        };
        let rows = Matrix::from_fn(2, self.model.preprocessor().width(), cell);
        let scores = self.model.scorer()?.dense_logits(&rows, &NoTasks)?;
        Ok(0.5 * (scores[(1, 0)] - scores[(0, 0)]))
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
        let errors = self.model.errors()?;
        let bound = self.bound(run)?;
        let intervals = errors.intervals(coverage)?;
        let situations = self.situations(errors, run);
        let answers = self.answers(&bound, Extra::Scales(errors), run)?;
        let of_time = self.doubts_of_time(&bound)?;
        let lost = self.lost_variances(&bound, run)?;
        let excess: Vec<f32> =
            self.task_models().into_iter().map(|task| self.model.excess_variance(task) as f32).collect();
        let interval = |row: usize| {
            // Past the rows of the fit, the model may be off by the labels' whole spread for each further radius.
            let beyond = (answers.findings.remoteness[row].sqrt() - 1.0).max(0.0).powi(2);
            let task = self.task_of(row);
            let [of_trend, factor] = of_time[row];
            let scales = answers.scales[row].map(|scale| factor * scale);
            let offsets =
                intervals.offsets(situations[task], scales, lost[row] + beyond + of_trend + excess[task]);
            let score = answers.logits[(row, 0)];
            let [mut low, mut high] = offsets.map(|offset| coding.label(f64::from(score) + offset));
            // Positive labels end at 0. Cutting the interval there would narrow it just as the row leaves the data.
            if matches!(coding, TargetCoding::Numbers { floor: Some(_), .. }) && low < 0.0 {
                (low, high) = (0.0, high - low);
            }
            let predicted = coding.number(score);
            let ends = [low.min(predicted), high.max(predicted)];
            self.exposure.map_or(ends, |all| scaled_interval(ends, predicted, all[row], coverage))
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
        let bound = self.bound(run)?;
        let by_class = errors.sets(coverage, coding.outputs())?;
        let situations = self.situations(errors, run);
        let answers = self.answers(&bound, Extra::Nothing, run)?;
        let predicted: Vec<usize> = coding.favoured(&answers.logits).iter_rows().map(argmax).collect();
        let probabilities = coding.likelihood().link().means(answers.logits);
        let mut sets = Vec::new();
        for (row, own) in probabilities.iter_rows().enumerate() {
            let situation = situations[self.task_of(row)];
            let mut least = own[argmax(own)];
            if situation.is_unmeasured || answers.findings.remoteness[row] > 1.0 {
                least = least.min(least_within(own, coverage as f32));
            }
            let is_in = |class: usize| {
                class == predicted[row]
                    || own[class] >= least.min(by_class.least_probability(situation, class))
            };
            sets.extend((0..own.len()).map(is_in));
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
