//! A table with its folds, ready to compare some arms.

use super::folds::{AssessedRows, NoFolds};
use super::judge::{Judge, Question};
use super::{AssessOptions, Assessment, Role, Subject};
use crate::Result;
use crate::data::{Scoring, TargetCoding};
use crate::fit::Dataset;
use crate::matrix::Matrix;

/// Each arm's scores of every fold's rows, stacked. The first arm is the model, and the second the plain one.
pub type ArmScores = Vec<(Role, Matrix)>;

pub struct Study<'a> {
    pub data: &'a Dataset<'a>,
    pub coding: &'a TargetCoding,
    pub rows: AssessedRows,
    pub judge: Judge,
    pub how: &'a AssessOptions,
}

/// A table of which no rows can be held out.
pub struct Undecided {
    pub question: Question,
    pub why: String,
}

impl<'a> Study<'a> {
    /// The study of these held-out `rows` of `data`, if there are any.
    pub fn new(
        data: &'a Dataset<'a>,
        coding: &'a TargetCoding,
        scoring: Scoring,
        rows: Result<AssessedRows, NoFolds>,
        how: &'a AssessOptions,
    ) -> Result<Result<Self, Undecided>> {
        let scoring = match scoring.resolve(&coding.empty_target())? {
            // The link is the fit's own choice, and must not change what a gain is measured in.
            Scoring::D2 if scoring == Scoring::Auto => Scoring::R2,
            resolved => resolved,
        };
        let familiar = coding.likelihood().scorings().familiar;
        let question = |holdout| Question { scoring, familiar, holdout, has_tasks: data.task.is_some() };
        Ok(match rows {
            Ok(rows) => {
                let judge =
                    Judge::new(rows.held_out.clone(), question(rows.holdout), coding, rows.folds.len());
                Ok(Self { data, coding, rows, judge, how })
            }
            Err(NoFolds { holdout, why }) => Err(Undecided { question: question(holdout), why }),
        })
    }

    /// The verdict on the arms that have these `scores`, beside the caller's baseline if there is one.
    pub fn conclude(&self, subject: Subject, mut scores: ArmScores) -> Result<Assessment> {
        if let Some(baseline) = self.how.baseline_scores(&self.rows.folds, self.coding)? {
            scores.push((Role::Baseline, baseline));
        }
        Ok(self.judge.conclude(subject, &scores))
    }
}
