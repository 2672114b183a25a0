//! The options of an assessment, beyond those of the model.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::folds::TableFold;
use crate::data::{Table, TargetCoding};
use crate::matrix::Matrix;
use crate::uncertainty::Holdout;
use crate::{Result, ensure};

/// A caller's estimator. Given the rows to train on and the rows to predict, it returns for the latter
/// `rows × classes` probabilities, with the classes in natural order, or one number each.
pub type Baseline = Arc<dyn Fn(&[usize], &[usize]) -> Result<Vec<f64>> + Send + Sync>;

/// A caller's steps that make the inputs, and learn from labels. Given the labelled rows to learn from, it returns the inputs of all rows.
pub type Transform = Arc<dyn Fn(&[usize]) -> Result<Table<'static>> + Send + Sync>;

/// How to assess.
#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct AssessOptions {
    /// The number of folds, from 2 to 20. The work grows with its square.
    pub folds: usize,
    /// Whether to draw the label curve and, if side data helps, find the columns that carry the gain.
    pub details: bool,
    /// What is held out, and so which question is answered.
    pub holdout: Holdout,
    #[doc(hidden)]
    #[serde(skip)]
    pub baseline: Option<Baseline>,
    #[doc(hidden)]
    #[serde(skip)]
    pub transform: Option<Transform>,
}

impl Default for AssessOptions {
    fn default() -> Self {
        Self { folds: 5, details: true, holdout: Holdout::Auto, baseline: None, transform: None }
    }
}

impl std::fmt::Debug for AssessOptions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { folds, details, holdout, .. } = self;
        write!(f, "AssessOptions {{ folds: {folds}, details: {details}, holdout: {holdout:?}, .. }}")
    }
}

impl AssessOptions {
    pub(super) fn check(&self) -> Result<()> {
        let folds = self.folds;
        ensure!((2..=20).contains(&folds), Options, "folds is {folds}; give a number from 2 to 20");
        Ok(())
    }

    /// The same for a table of only these `rows` of the caller's, if they are given.
    pub(super) fn for_rows(&self, rows: Option<Vec<usize>>) -> Self {
        let Some(rows) = rows.map(Arc::new) else { return self.clone() };
        let in_table = |all: &[usize], own: &[usize]| own.iter().map(|&row| all[row]).collect::<Vec<_>>();
        let all = rows.clone();
        let baseline = self.baseline.clone();
        let transform = self.transform.clone();
        Self {
            baseline: baseline.map(|inner| {
                Arc::new(move |train: &[usize], test: &[usize]| {
                    inner(&in_table(&all, train), &in_table(&all, test))
                }) as Baseline
            }),
            transform: transform.map(|inner| {
                Arc::new(move |train: &[usize]| Ok(inner(&in_table(&rows, train))?.take_rows(&rows)))
                    as Transform
            }),
            ..self.clone()
        }
    }

    /// The baseline's scores, stacked, for the rows that each of the `folds` scores.
    pub(super) fn baseline_scores(
        &self,
        folds: &[TableFold],
        coding: &TargetCoding,
    ) -> Result<Option<Matrix>> {
        let Some(baseline) = &self.baseline else { return Ok(None) };
        let mut scores = Matrix::zeros(0, coding.outputs());
        for TableFold { training, scored: test, .. } in folds {
            let predicted = baseline(training, test)?;
            let sound = predicted.len() == test.len() * coding.outputs()
                && predicted.iter().all(|value| value.is_finite());
            ensure!(sound, Input, "the baseline must give a finite prediction for each row and class");
            scores.append_rows(&as_scores(predicted.into_iter(), test.len(), coding));
        }
        Ok(Some(scores))
    }
}

/// Probabilities as logits, or numbers standardised.
pub fn as_scores(predicted: impl Iterator<Item = f64>, rows: usize, coding: &TargetCoding) -> Matrix {
    Matrix::new(rows, coding.outputs(), predicted.map(|value| coding.score(value)).collect())
}
