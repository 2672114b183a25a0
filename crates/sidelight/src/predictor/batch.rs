//! Evaluates predictors on some rows, with one pass through each encoder.

use std::borrow::Cow;

use super::{Predictor, RowTasks, Weighted};
use crate::Result;
use crate::encoder::FittedEncoder;
use crate::linear::dot;
use crate::matrix::Matrix;

/// Some rows, and a model's logits or standardised numbers for them.
pub struct ScoredRows<'a> {
    /// The position of the first of them in their table.
    pub first_row: usize,
    pub features: &'a Matrix,
    /// What a model of many tasks reads. For a side model, the features again.
    pub representation: &'a Matrix,
    pub logits: Matrix,
}

/// Rows, and what each encoder has made of them so far.
pub struct Batch<'a> {
    rows: &'a Matrix,
    encoders: Vec<&'a FittedEncoder>,
    tasks: &'a dyn RowTasks,
    /// The scores that each head gives.
    scores: usize,
    /// For each encoder, its output on the rows as they are and on the centred ones.
    encoded: Vec<[Option<Cow<'a, Matrix>>; 2]>,
}

impl<'a> Batch<'a> {
    /// For predictors whose heads give this many `scores`.
    pub fn new(
        rows: &'a Matrix,
        encoders: impl IntoIterator<Item = &'a FittedEncoder>,
        tasks: &'a dyn RowTasks,
        scores: usize,
    ) -> Self {
        let encoders: Vec<_> = encoders.into_iter().collect();
        Self { rows, encoded: vec![[None, None]; encoders.len()], encoders, tasks, scores }
    }

    /// Gives it the output of one encoder, which is then not run.
    pub fn provide(&mut self, encoder: usize, encoded: Cow<'a, Matrix>) {
        self.encoded[encoder][0] = Some(encoded);
    }

    /// The output of one encoder, on the rows as they are or `centred` within their tasks.
    pub fn encode(&mut self, encoder: usize, centred: bool) -> Result<&Matrix> {
        let slot = &mut self.encoded[encoder][usize::from(centred)];
        let encoded = match (slot.take(), centred) {
            (Some(known), _) => known,
            (None, false) => self.encoders[encoder].apply(self.rows)?,
            (None, true) => {
                let mut rows = self.rows.clone();
                rows.iter_rows_mut().enumerate().for_each(|(row, values)| self.tasks.centre(row, values));
                let encoder = self.encoders[encoder];
                Cow::Owned(if encoder.is_identity() { rows } else { encoder.transform(&rows)? })
            }
        };
        Ok(slot.insert(encoded))
    }

    /// The predictor's scores of the rows.
    pub fn scores(&mut self, predictor: &Predictor) -> Result<Matrix> {
        self.evaluate(predictor, false)
    }

    fn evaluate(&mut self, predictor: &Predictor, centred: bool) -> Result<Matrix> {
        let (rows, tasks) = (self.rows.rows(), self.tasks);
        Ok(match predictor {
            Predictor::Linear { encoder, head } => head.apply(self.encode(*encoder, centred)?),
            Predictor::Nonlinear { encoder, map, head } => {
                head.apply(&*map.apply(self.encode(*encoder, centred)?)?)
            }
            Predictor::PerTask { encoder, table, fallback } => {
                let mut scores = Matrix::zeros(rows, self.scores);
                let own = |row: usize| tasks.head(row, *table);
                if let Some(fallback) = fallback.as_ref().filter(|_| (0..rows).any(|row| own(row).is_empty()))
                {
                    scores = fallback.apply(self.encode(*encoder, centred)?);
                }
                if (0..rows).any(|row| !own(row).is_empty()) {
                    let features = self.encode(*encoder, centred)?;
                    let width = features.columns();
                    for (row, scores) in scores.iter_rows_mut().enumerate() {
                        for (score, head) in scores.iter_mut().zip(own(row).chunks(width + 1)) {
                            *score = dot(&head[..width], features.row(row)) + head[width];
                        }
                    }
                }
                scores
            }
            Predictor::Centred(predictor) => self.evaluate(predictor, true)?,
            Predictor::Ensemble(members) => {
                let mut sum = Matrix::zeros(rows, self.scores);
                for Weighted { weight, predictor } in members {
                    sum.add_scaled(*weight, &self.evaluate(predictor, centred)?);
                }
                sum
            }
            Predictor::Calibrated { predictor: inner, calibration, .. } => {
                let scores = self.evaluate(inner, centred)?;
                let mut logits = Matrix::zeros(rows, calibration.offsets.len());
                for (row, logits) in logits.iter_rows_mut().enumerate() {
                    let own = predictor.calibration(tasks, row);
                    own.unwrap_or(calibration).write(scores.row(row), logits);
                }
                logits
            }
        })
    }
}
