//! Distillation and propagation around any student: make a label for every row that can have one, and fit those.

use super::{Fitted, Fold, LearnedTeacher, Learner, PerFold, Targets, TrainingRows};
use crate::side::Labeller;
use crate::{Result, Run};

/// What makes the labels.
pub enum LabelMaker {
    /// The pattern's own method.
    Pattern(Labeller),
    Teacher(LearnedTeacher),
}

pub struct SoftLabels<'a> {
    makers: PerFold<LabelMaker>,
    folds: &'a [Fold],
    /// Each row's weight for the student.
    weights: Vec<f32>,
    student: Box<dyn Learner + 'a>,
}

impl<'a> SoftLabels<'a> {
    /// `student` is prepared from the weight that each sampled row will have.
    pub fn new(
        makers: PerFold<LabelMaker>,
        rows: &TrainingRows<'_>,
        folds: &'a [Fold],
        student: impl FnOnce(&[f32]) -> Result<Box<dyn Learner + 'a>>,
    ) -> Result<Self> {
        let mut gets_label: Vec<bool> = rows.weights.iter().map(|&weight| weight > 0.0).collect();
        let reached = match makers.for_fold(None) {
            LabelMaker::Pattern(labeller) => labeller.rows(),
            LabelMaker::Teacher(teacher) => &teacher.rows,
        };
        reached.iter().for_each(|&row| gets_label[row] = true);
        let weights: Vec<f32> =
            (0..gets_label.len()).map(|row| rows.sample.weight(row) * f32::from(gets_label[row])).collect();
        Ok(Self { makers, folds, student: student(&weights)?, weights })
    }
}

impl Learner for SoftLabels<'_> {
    fn fit(&self, fold: Option<usize>, targets: &Targets<'_>, run: &Run) -> Result<Fitted> {
        let nothing = Fold::default();
        let held = fold.map_or(&nothing, |fold| &self.folds[fold]);
        let made = match self.makers.for_fold(fold) {
            LabelMaker::Pattern(labeller) => {
                labeller.label(targets.labels, targets.weights, &held.withheld, run)?.labels
            }
            LabelMaker::Teacher(teacher) => teacher.label(targets.labels, targets.weights, run)?,
        };
        let weights = held.masked(&self.weights);
        self.student.fit(fold, &Targets { labels: targets.labels, soft: Some(&made), weights: &weights }, run)
    }
}
