//! Distillation and propagation around any student: make a label for every row that can have one, and fit those.

use super::{Fitted, Fold, Learner, PerFold, Targets, TrainingRows};
use crate::side::Labeller;
use crate::{Result, Run};

pub struct SoftLabels<'a> {
    labellers: PerFold<Labeller>,
    folds: &'a [Fold],
    /// Each row's weight for the student.
    weights: Vec<f32>,
    student: Box<dyn Learner + 'a>,
}

impl<'a> SoftLabels<'a> {
    /// `student` is prepared from the weight that each sampled row will have.
    pub fn new(
        labellers: PerFold<Labeller>,
        rows: &TrainingRows<'_>,
        folds: &'a [Fold],
        student: impl FnOnce(&[f32]) -> Result<Box<dyn Learner + 'a>>,
    ) -> Result<Self> {
        let mut gets_label: Vec<bool> = rows.weights.iter().map(|&weight| weight > 0.0).collect();
        labellers.for_fold(None).rows().iter().for_each(|&row| gets_label[row] = true);
        let weights: Vec<f32> =
            (0..gets_label.len()).map(|row| rows.sample.weight(row) * f32::from(gets_label[row])).collect();
        Ok(Self { labellers, folds, student: student(&weights)?, weights })
    }
}

impl Learner for SoftLabels<'_> {
    fn fit(&self, fold: Option<usize>, targets: &Targets<'_>, run: &Run) -> Result<Fitted> {
        let nothing = Fold::default();
        let held = fold.map_or(&nothing, |fold| &self.folds[fold]);
        let made =
            self.labellers.for_fold(fold).label(targets.labels, targets.weights, &held.withheld, run)?;
        let weights = held.masked(&self.weights);
        self.student.fit(
            fold,
            &Targets { labels: targets.labels, soft: Some(&made.labels), weights: &weights },
            run,
        )
    }
}
