//! The rows that a search works on, and their folds.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::RangeInclusive;

use crate::data::{MISSING, Target, folds};
use crate::side::Problem;
use crate::{Categories, Error, Result, Run};

/// The most labelled rows that a search validates on.
const LABELLED_ROWS: usize = 4000;
/// The most unlabelled rows that it labels, at effort 1.
const UNLABELLED_ROWS: f64 = 20_000.0;

/// A bounded sample of a problem, so that a search costs no more for a million rows than for 24,000.
/// Unless a name says otherwise, rows are numbered within the sample.
pub struct Plan<'a> {
    /// All rows.
    pub whole: Problem<'a>,
    /// The labels of all rows, less those whose weight is 0.
    pub whole_target: Target,
    /// The sample.
    pub sample: Problem<'a>,
    /// The labels of the sample.
    pub target: Target,
    /// Each sampled row's weight as a label.
    pub weights: Vec<f32>,
    /// Each sampled row's position in `whole`.
    positions: Vec<usize>,
    /// What must not straddle a fold, for each row of `whole`.
    units: Option<Vec<u32>>,
    /// The labelled rows of each fold. There are none if the labels are too few to hold any out.
    pub folds: Vec<Vec<usize>>,
    can_spare_labelled_rows: bool,
}

impl<'a> Plan<'a> {
    /// Draws the sample. It has no folds yet.
    pub fn new(whole: &'a Problem<'_>, effort: f64, run: &Run) -> Result<Self> {
        let given = whole.target.as_deref().ok_or_else(|| Error::Input("no row has a label".into()))?;
        let (labelled, others): (Vec<_>, Vec<_>) =
            (0..whole.rows()).partition(|&row| whole.label_weight(row) > 0.0);
        let whole_target = given.hiding(&others);
        let mut random = run.random("search rows");
        let mut positions = Vec::new();
        for (rows, most) in
            [(&labelled, LABELLED_ROWS), (&others, (UNLABELLED_ROWS * effort.max(0.2)) as usize)]
        {
            positions.extend(random.sample(rows.len(), most).into_iter().map(|position| rows[position]));
        }
        positions.sort_unstable();
        let sample = sample_of(whole, &positions);
        let weights = (0..sample.rows()).map(|row| sample.label_weight(row)).collect();
        // With one sequence there is nothing to hold out but a stretch of it.
        let several = |units: &&Categories| units.levels().len() > 1;
        let units = whole
            .groups
            .as_deref()
            .or(whole.sequence.as_deref().filter(several))
            .map(|units| units.codes().to_vec());
        let target = whole_target.take_rows(&positions);
        let plan = Self {
            whole: whole.view(),
            whole_target,
            sample,
            target,
            weights,
            positions,
            units,
            folds: Vec::new(),
            can_spare_labelled_rows: false,
        };
        Ok(plan.counting_spare_rows())
    }

    fn counting_spare_rows(self) -> Self {
        let can_spare = self.has_all_labels() && self.whole.can_spare(&self.hidden(&self.target.labelled()));
        Self { can_spare_labelled_rows: can_spare, ..self }
    }

    /// Cuts the labelled rows into at most `count` folds.
    pub fn with_folds(mut self, count: usize, run: &Run) -> Self {
        let units: Option<Vec<u32>> =
            self.units.as_ref().map(|units| self.positions.iter().map(|&row| units[row]).collect());
        self.folds =
            folds(&self.target, units.as_deref(), self.time().as_deref(), count, &mut run.random("folds"));
        if self.folds.len() < 2 || self.labelled() < (2 * self.target.outputs()).max(6) {
            self.folds.clear();
        }
        self
    }

    /// The same sample and folds of another problem, with the same rows and labels.
    pub fn on<'b>(&self, whole: &'b Problem<'_>) -> Plan<'b> {
        Plan {
            whole: whole.view(),
            whole_target: self.whole_target.clone(),
            sample: sample_of(whole, &self.positions),
            target: self.target.clone(),
            weights: self.weights.clone(),
            positions: self.positions.clone(),
            units: self.units.clone(),
            folds: self.folds.clone(),
            can_spare_labelled_rows: false,
        }
        .counting_spare_rows()
    }

    /// The positions of these sampled rows in `whole`.
    pub fn in_whole(&self, rows: &[usize]) -> Vec<usize> {
        rows.iter().map(|&row| self.positions[row]).collect()
    }

    /// The order that folds must respect, if there is one.
    fn time(&self) -> Option<Cow<'_, [f64]>> {
        match (&self.sample.time, &self.whole.sequence, &self.units) {
            // Time within an episode does not order the episodes.
            (_, Some(_), Some(_)) => None,
            (Some(time), ..) => Some(Cow::Borrowed(time)),
            (None, Some(_), None) => Some(self.positions.iter().map(|&row| row as f64).collect()),
            (None, None, _) => None,
        }
    }

    /// The number of labelled rows in the sample.
    pub fn labelled(&self) -> usize {
        self.weights.iter().filter(|&&weight| weight > 0.0).count()
    }

    /// Whether the sample holds every labelled row.
    pub fn has_all_labels(&self) -> bool {
        self.labelled() == self.whole_target.labelled().len()
    }

    /// For each row of the folds, in their order, a number shared by rows whose errors are not independent:
    /// those of one group or sequence, or of one short stretch of time.
    pub fn clusters(&self) -> Vec<usize> {
        let rows = self.folds.concat();
        let mut clusters: Vec<usize> = (0..rows.len()).collect();
        if let Some(units) = &self.units {
            for (cluster, unit) in clusters.iter_mut().zip(rows.iter().map(|&row| units[self.positions[row]]))
            {
                *cluster = if unit == MISSING { *cluster } else { rows.len() + unit as usize };
            }
        } else if let Some(time) = self.time() {
            let mut order = clusters.clone();
            order.sort_by(|&a, &b| time[rows[a]].total_cmp(&time[rows[b]]));
            order.into_iter().enumerate().for_each(|(rank, row)| clusters[row] = rank * 20 / rows.len());
        }
        clusters
    }

    /// For each row of `whole`, whether it is hidden while these sampled rows are held out: they themselves,
    /// and the rest of their groups or of their stretch of time.
    fn hidden(&self, rows: &[usize]) -> Vec<bool> {
        let mut hidden = vec![false; self.whole.rows()];
        rows.iter().for_each(|&row| hidden[self.positions[row]] = true);
        if let Some(units) = &self.units {
            let held: HashSet<u32> = rows.iter().map(|&row| units[self.positions[row]]).collect();
            let shares = |unit: &u32| *unit != MISSING && held.contains(unit);
            hidden.iter_mut().zip(units).for_each(|(hidden, unit)| *hidden |= shares(unit));
        } else if let Some(stretch) = self.stretch(rows) {
            for (row, hidden) in hidden.iter_mut().enumerate() {
                let time = self.whole.time.as_ref().map_or(row as f64, |time| time[row]);
                *hidden |= !self.whole_target.is_labelled(row) && stretch.contains(&time);
            }
        }
        hidden
    }

    /// The times of these sampled rows, and on each side half the mean step from one label to the next.
    fn stretch(&self, rows: &[usize]) -> Option<RangeInclusive<f64>> {
        let (time, labelled) = (self.time()?, self.target.labelled());
        let ends = |rows: &[usize]| {
            let times = || rows.iter().map(|&row| time[row]);
            times().reduce(f64::min).zip(times().reduce(f64::max))
        };
        let ((first, last), (start, end)) = (ends(rows)?, ends(&labelled)?);
        let margin = 0.5 * (end - start) / (labelled.len() - 1) as f64;
        (start < end).then_some(first - margin..=last + margin)
    }

    /// The sampled rows that must not be learned from while these are held out, ascending.
    pub fn withheld(&self, rows: &[usize]) -> Vec<usize> {
        let hidden = self.hidden(rows);
        (0..self.positions.len()).filter(|&row| hidden[self.positions[row]]).collect()
    }

    /// All rows, with no labels, and no weight on those that are hidden while these sampled rows are held out.
    pub fn without(&self, rows: &[usize]) -> Problem<'_> {
        self.whole.unlabelled_hiding(&self.hidden(rows))
    }

    /// The same for the sample.
    pub fn sample_without(&self, rows: &[usize]) -> Problem<'_> {
        let hidden = self.hidden(rows);
        self.sample.unlabelled_hiding(&self.positions.iter().map(|&row| hidden[row]).collect::<Vec<_>>())
    }

    /// Whether the folds hide so little that what is prepared without any of it can serve them all.
    pub fn can_spare_labelled_rows(&self) -> bool {
        self.can_spare_labelled_rows
    }

    /// The labelled rows of this fold; none for the final model.
    pub fn held_out(&self, fold: Option<usize>) -> &[usize] {
        fold.map_or(&[], |fold| &self.folds[fold])
    }

    /// `target`, which is for the sample, as labels for all rows.
    pub fn widen(&self, target: &Target) -> Target {
        let mut kept = vec![false; self.whole.rows()];
        target.labelled().into_iter().for_each(|row| kept[self.positions[row]] = true);
        self.whole_target.hiding(&(0..kept.len()).filter(|&row| !kept[row]).collect::<Vec<_>>())
    }
}

fn sample_of<'a>(whole: &'a Problem<'_>, positions: &[usize]) -> Problem<'a> {
    if positions.len() == whole.rows() { whole.view() } else { whole.view().take_rows(positions) }
}
