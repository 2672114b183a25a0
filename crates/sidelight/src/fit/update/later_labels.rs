//! Judges the labels of an update. The model's own predictions say what their inputs explain.

use crate::data::{Categories, Labels, TargetCoding, check_finite};
use crate::fit::Dataset;
use crate::fit::odd_labels::{LabelSample, OddLabels, Screen, Suspects, explained_distance};
use crate::model::{FittedModel, Serving};
use crate::{Result, Run};

impl FittedModel {
    /// The odd ones among the labels of `data`, unless none is far. It warns of them.
    pub(super) fn odd_labels_in(&self, data: &Dataset<'_>, run: &Run) -> Result<Option<OddLabels>> {
        if self.options().trust_labels {
            return Ok(None);
        }
        let Some(screen) = self.screen_for(data)? else { return Ok(None) };
        let suspects = Suspects::of(data, 0, screen.for_rates(self.options().has_exposure))?;
        let rows = suspects.rows();
        let labels = rows.labels.as_ref().and_then(Labels::numbers).unwrap_or_default();
        let quiet = run.silenced();
        let serving = Serving::new(self, &rows.inputs, data.task.map(|_| &rows.task), &quiet);
        // Rows that it cannot predict explain nothing. If they are at fault, the update says so, and knows their numbers.
        let predicted = serving.and_then(|serving| serving.predict(&quiet)).ok();
        let predicted = predicted.as_ref().and_then(|all| all.numbers());
        let expected = |(row, label): (usize, &f64)| {
            predicted.map_or(0.0, |all| explained_distance(label - screen.centre, all[row] - screen.centre))
        };
        Ok(Some(suspects.judge_by(&labels.iter().enumerate().map(expected).collect::<Vec<_>>(), run)))
    }

    /// For the labels of `data` among those that it holds, or else beside its coding.
    fn screen_for(&self, data: &Dataset<'_>) -> Result<Option<Screen>> {
        let Some(units) = self.coding().ok().and_then(TargetCoding::numbers) else { return Ok(None) };
        data.check_lengths()?;
        let Some(Labels::Numbers(new)) = data.counted_labels() else { return Ok(None) };
        check_finite(&new)?;
        let screen = match self.held.get().filter(|_| self.holds_rows()) {
            Some(held) => {
                let earlier = held.rows.labels.as_ref().and_then(Labels::numbers).unwrap_or_default();
                let task = data.task.filter(|_| !earlier.is_empty()).map(|later: &Categories| {
                    let mut all = held.rows.task.clone();
                    all.append(later);
                    all
                });
                LabelSample::of(&[earlier, &new].concat(), task.as_ref())?.screen()
            }
            None => Some(Screen::around(units.mean, units.scale)),
        };
        Ok(screen.filter(|screen| new.iter().any(|&label| screen.is_far(label))))
    }
}
