//! Any recipe that trains its encoder on the labels, and so starts afresh for each fold.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Fitted, Fold, Learner, Targets, TrainingRows};
use crate::side::{Problem, Recipe, Trained, train_student};
use crate::{Error, Result, Run};

/// It learns from the whole table, not the sample, and from labels: a recipe makes its own soft targets.
pub struct NetworkLearner<'a, 'p> {
    pub rows: &'a TrainingRows<'p>,
    pub folds: &'a [Fold],
    pub recipe: Recipe,
}

impl Learner for NetworkLearner<'_, '_> {
    fn fit(&self, fold: Option<usize>, targets: &Targets<'_>, run: &Run) -> Result<Fitted> {
        let whole = &self.rows.whole;
        let problem = match fold {
            None => whole.view(),
            Some(fold) => Problem {
                target: Some(Cow::Owned(self.rows.widen(targets.labels))),
                label_weights: whole.label_weights.as_deref().map(Cow::Borrowed),
                ..self.rows.whole_without(&self.folds[fold])
            },
        };
        let Trained { encoder, head, losses } = train_student(&problem, &self.recipe, run)?;
        let head = head.ok_or_else(|| Error::Input("no row has a label".into()))?;
        Fitted::linear(Arc::new(encoder), head, losses)
    }
}
