//! Sets a model's predictions against labels.

use super::{Extra, Serving};
use crate::data::{Labels, MAX_RELATIVE_WEIGHT, Target, check_weights};
use crate::uncertainty::{Cover, Graded, Scores};
use crate::{Result, Run};

impl Serving<'_> {
    /// Adds the rows that have a label to `graded`, with their intervals or sets if a `coverage` is given.
    pub fn grade(
        &self,
        labels: &Labels,
        weights: Option<&[f64]>,
        coverage: Option<f64>,
        graded: &mut Graded,
        run: &Run,
    ) -> Result<()> {
        self.rows.check_lengths([
            ("the labels have", Some(labels.len())),
            ("sample_weight has", weights.map(<[f64]>::len)),
        ])?;
        check_weights(weights, MAX_RELATIVE_WEIGHT)?;
        let logits = self.answers(&self.bound(run)?, Extra::Nothing, run)?.logits;
        // Counts with an exposure are scored as the fit learns them: as rates, weighted by it.
        let rate = |(row, count): (usize, &f64)| {
            if self.exposure_of(row) > 0.0 { count / self.exposure_of(row) } else { f64::NAN }
        };
        let rates = labels
            .numbers()
            .filter(|_| self.exposure.is_some())
            .map(|all| Labels::Numbers(all.iter().enumerate().map(rate).collect()));
        let target = graded.encode(rates.as_ref().unwrap_or(labels))?;
        let weight = |row: usize| (weights.map_or(1.0, |all| all[row]) * self.exposure_of(row)) as f32;
        let mut rows = target.labelled();
        rows.retain(|&row| weight(row) > 0.0);
        if let Some(coverage) = coverage {
            graded.covers.extend(self.covers(&rows, labels, &target, coverage, &run.silenced())?);
        }
        for row in rows {
            let task = self.tasks.as_ref().and_then(|(ids, _)| ids.get(row));
            graded.push(logits.row(row), target.label(row), weight(row), task);
        }
        Ok(())
    }

    /// What the intervals or sets of these `rows` say of their `labels`, which are coded in `target`.
    fn covers(
        &self,
        rows: &[usize],
        labels: &Labels,
        target: &Target,
        coverage: f64,
        run: &Run,
    ) -> Result<Vec<Cover>> {
        if let Some(numbers) = labels.numbers() {
            let intervals = self.intervals(coverage, run)?;
            let cover = |&row: &usize| {
                let [low, high] = intervals[row];
                Cover { holds_label: (low..=high).contains(&numbers[row]), size: high - low }
            };
            return Ok(rows.iter().map(cover).collect());
        }
        let sets = self.sets(coverage, run)?;

        let cover = |&row: &usize| {
            let set = sets.row(row);
            let size = set.iter().filter(|&&is_in| is_in).count() as f64;
            Cover { holds_label: set.get(target.class(row)) == Some(&true), size }
        };
        Ok(rows.iter().map(cover).collect())
    }

    /// The scores of the rows that have a label. They include the `coverage` that was reached, if the model can give that.
    pub fn score(
        &self,
        labels: &Labels,
        weights: Option<&[f64]>,
        coverage: f64,
        run: &Run,
    ) -> Result<Scores> {
        let mut graded = Graded::new(self.model.coding()?);
        self.grade(labels, weights, self.model.coverage_to_score(coverage, run)?, &mut graded, run)?;
        graded.finish()
    }
}

impl crate::model::FittedModel {
    /// This `coverage`, or with a warning `None` if the model cannot give it.
    #[doc(hidden)]
    pub fn coverage_to_score(&self, coverage: f64, run: &Run) -> Result<Option<f64>> {
        crate::uncertainty::ErrorModel::check_range(coverage)?;
        Ok(self.obstacle(coverage).map_or(Some(coverage), |why| {
            run.warn(&format!("the coverage is not scored, since {why}"));
            None
        }))
    }
}
