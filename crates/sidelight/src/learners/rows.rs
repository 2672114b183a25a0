//! The rows that side models learn from: the whole table, and the sample that a search works on.

use super::Fold;
use crate::data::Target;
use crate::side::{Problem, pick};
use crate::{Error, Result, Run};

/// The most labelled rows that a search validates on.
const MAX_LABELLED_ROWS: usize = 4000;
/// The most unlabelled rows that it labels, at effort 1.
const MAX_UNLABELLED_ROWS: f64 = 20_000.0;

/// A table and a bounded sample of it, so that a search costs no more for a million rows than for 24,000.
/// Unless a name says otherwise, rows are numbered within the sample.
pub struct TrainingRows<'a> {
    /// All rows.
    pub whole: Problem<'a>,
    /// The labels of all rows, less those whose weight is 0.
    pub whole_target: Target,
    pub sample: Problem<'a>,
    /// The labels of the sample.
    pub target: Target,
    /// Each sampled row's weight as a label.
    pub weights: Vec<f32>,
    /// Each sampled row's position in `whole`.
    pub positions: Vec<usize>,
}

impl<'a> TrainingRows<'a> {
    /// The most unlabelled rows in a sample, at this `effort`.
    pub fn most_unlabelled(effort: f64) -> usize {
        (MAX_UNLABELLED_ROWS * effort.max(0.2)) as usize
    }

    /// Draws the sample.
    pub fn new(whole: &'a Problem<'_>, effort: f64, run: &Run) -> Result<Self> {
        let given = whole.target.as_deref().ok_or_else(|| Error::Input("no row has a label".into()))?;
        let (labelled, others): (Vec<_>, Vec<_>) =
            (0..whole.rows()).partition(|&row| whole.label_weight(row) > 0.0);
        let mut random = run.random("search rows");
        let mut positions = pick(&labelled, MAX_LABELLED_ROWS, &mut random);
        positions.extend(pick(&others, Self::most_unlabelled(effort), &mut random));
        positions.sort_unstable();
        Ok(Self::at(whole, given.hiding(&others), positions))
    }

    /// With the sample at these `positions`, ascending.
    pub fn at(whole: &'a Problem<'_>, whole_target: Target, positions: Vec<usize>) -> Self {
        let sample =
            if positions.len() == whole.rows() { whole.view() } else { whole.view().take_rows(&positions) };
        let weights = (0..sample.rows()).map(|row| sample.label_weight(row)).collect();
        Self {
            whole: whole.view(),
            target: whole_target.take_rows(&positions),
            whole_target,
            sample,
            weights,
            positions,
        }
    }

    /// The same sample of another problem, which has the same rows and labels.
    pub fn of_other<'b>(&self, whole: &'b Problem<'_>) -> TrainingRows<'b> {
        TrainingRows::at(whole, self.whole_target.clone(), self.positions.clone())
    }

    /// The sample, as if it were the whole table.
    pub fn of_sample(&self) -> TrainingRows<'_> {
        TrainingRows::at(&self.sample, self.target.clone(), (0..self.sample.rows()).collect())
    }

    /// The positions of these sampled rows in the user's table.
    pub fn in_table(&self, rows: &[usize]) -> Vec<usize> {
        self.whole.in_table(rows.iter().map(|&row| self.positions[row]).collect())
    }

    /// The number of labelled rows in the sample.
    pub fn labelled(&self) -> usize {
        self.weights.iter().filter(|&&weight| weight > 0.0).count()
    }

    /// Whether the sample holds every labelled row.
    pub fn has_all_labels(&self) -> bool {
        self.labelled() == self.whole_target.labelled().len()
    }

    /// All rows, with no labels, and no weight on those that `fold` withholds.
    pub fn whole_without(&self, fold: &Fold) -> Problem<'_> {
        let mut hidden = fold.hidden.clone();
        hidden.resize(self.whole.rows(), false);
        self.whole.unlabelled_hiding(&hidden)
    }

    /// The same for the sample.
    pub fn sample_without(&self, fold: &Fold) -> Problem<'_> {
        let mut hidden = vec![false; self.sample.rows()];
        fold.withheld.iter().for_each(|&row| hidden[row] = true);
        self.sample.unlabelled_hiding(&hidden)
    }

    /// `target`, which is for the sample, as labels for all rows.
    pub fn widen(&self, target: &Target) -> Target {
        let mut kept = vec![false; self.whole.rows()];
        target.labelled().into_iter().for_each(|row| kept[self.positions[row]] = true);
        self.whole_target.hiding(&(0..kept.len()).filter(|&row| !kept[row]).collect::<Vec<_>>())
    }
}
