//! Scores folds by whole fits, from the user's table on. It costs more than sharing work between folds, and serves where none
//! can be shared: rows within tasks, and inputs that a caller's steps make anew for each fold.

use std::borrow::Cow;

use super::options::{AssessOptions, as_scores};
use crate::data::{Categories, Labels, MISSING, Table, TargetCoding};
use crate::matrix::Matrix;
use crate::model::Predictions;
use crate::{Error, Result, Run};

/// One fold, in rows of the user's table.
pub struct TableFold {
    pub scored: Vec<usize>,
    /// The rows whose labels and side data are withheld.
    pub hidden: Vec<bool>,
}

/// What a fit for one fold may see.
pub struct Blinded<'a> {
    pub inputs: Cow<'a, Table<'a>>,
    pub labels: Labels,
    pub fold: &'a TableFold,
}

impl TableFold {
    /// The labelled rows that it leaves to learn from.
    pub fn training_rows(&self, labels: &Labels, weights: Option<&[f64]>) -> Vec<usize> {
        (0..labels.len())
            .filter(|&row| {
                labels.is_given(row) && !self.hidden[row] && weights.is_none_or(|all| all[row] > 0.0)
            })
            .collect()
    }

    pub fn blind<'a>(
        &'a self,
        inputs: &'a Table<'a>,
        labels: &Labels,
        weights: Option<&[f64]>,
        how: &AssessOptions,
    ) -> Result<Blinded<'a>> {
        let made = how
            .transform
            .as_ref()
            .map(|transform| transform(&self.training_rows(labels, weights)))
            .transpose()?;
        let labels = match labels {
            Labels::Classes(classes) => {
                let codes = classes
                    .codes()
                    .iter()
                    .zip(&self.hidden)
                    .map(|(&code, &hidden)| if hidden { MISSING } else { code });
                Labels::Classes(Categories::from_codes(
                    classes.levels().to_vec(),
                    codes.collect(),
                    classes.kind(),
                )?)
            }
            Labels::Numbers(numbers) => Labels::Numbers(
                numbers
                    .iter()
                    .zip(&self.hidden)
                    .map(|(&x, &hidden)| if hidden { f64::NAN } else { x })
                    .collect(),
            ),
        };
        Ok(Blinded { inputs: made.map_or(Cow::Borrowed(inputs), Cow::Owned), labels, fold: self })
    }
}

impl Blinded<'_> {
    /// `side`, without what the fold withholds.
    pub fn side(&self, side: Option<&Table<'_>>) -> Option<Table<'static>> {
        side.map(|side| {
            side.take_columns_hiding(&(0..side.columns()).collect::<Vec<_>>(), |row| self.fold.hidden[row])
        })
    }
}

/// Predictions as scores under `coding`. The model that made them has its `own` coding, which may lack some classes.
pub fn recoded(predicted: &Predictions, own: &TargetCoding, coding: &TargetCoding) -> Result<Matrix> {
    let (Some(probabilities), TargetCoding::Classes { classes, kind }) = (predicted.probabilities(), own)
    else {
        let numbers = predicted.numbers().unwrap_or_default();
        return Ok(as_scores(numbers.iter().copied(), numbers.len(), coding));
    };
    let own =
        Labels::Classes(Categories::from_codes(classes.clone(), (0..classes.len() as u32).collect(), *kind)?);
    let placing = coding.encode(&own)?.dense(&(0..classes.len()).collect::<Vec<_>>());
    let probabilities =
        Matrix::new(probabilities.len() / classes.len(), classes.len(), probabilities.to_vec());
    let all = crate::linear::product(probabilities.view(), placing.view());
    Ok(as_scores(all.values().iter().map(|&probability| probability.into()), all.rows(), coding))
}

/// For each arm, the scores of every fold's rows, stacked. `score` gives those of one fold.
pub fn stacked(
    folds: &[TableFold],
    score: impl Fn(&TableFold, &Run) -> Result<Vec<Matrix>>,
    run: &Run,
) -> Result<Vec<Matrix>> {
    let mut all: Vec<Matrix> = Vec::new();
    for (place, fold) in folds.iter().enumerate() {
        run.report("fitting each fold", place, folds.len())?;
        let arms =
            score(fold, &run.part("fold", place).silenced().without_progress()).map_err(
                |error| match error {
                    Error::Input(why) => {
                        Error::Input(format!("a model could not be fitted in every fold: {why}"))
                    }
                    other => other,
                },
            )?;
        all.resize_with(arms.len(), || Matrix::zeros(0, arms[0].columns()));
        all.iter_mut().zip(&arms).for_each(|(all, more)| all.append_rows(more));
    }
    Ok(all)
}
