//! The arms that are whole fits of many tasks.

use super::controls;
use super::folds::AssessedRows;
use crate::assess::placebo::shuffled;
use crate::assess::refit::{TableFold, recoded, stacked};
use crate::assess::{AssessOptions, Role};
use crate::data::{Categories, Labels, Table, TargetCoding};
use crate::fit::{Dataset, fit_tasks};
use crate::matrix::Matrix;
use crate::tasks::TaskOptions;
use crate::uncertainty::Holdout;
use crate::{Result, Run};

/// A table and its folds.
pub struct Refit<'a> {
    pub data: &'a Dataset<'a>,
    pub labels: &'a Labels,
    pub ids: &'a Categories,
    pub coding: &'a TargetCoding,
    pub rows: &'a AssessedRows,
    pub how: &'a AssessOptions,
}

/// One of the models that are compared.
struct Arm<'a> {
    role: Role,
    options: &'a TaskOptions,
    ids: &'a Categories,
    side: Option<&'a Table<'a>>,
}

impl Refit<'_> {
    /// The model, the pooled ones, and the model on rows that are dealt to the tasks at random.
    pub fn transfer_arms(&self, options: &TaskOptions, run: &Run) -> Result<Vec<(Role, Matrix)>> {
        let ([plain, adapted], dealt) =
            (controls(options), self.ids.take_rows(&run.random("placebo").permutation(self.ids.len())));
        let arm = |role, options| Arm { role, options, ids: self.ids, side: self.data.side };
        let mut arms = vec![arm(Role::Model, options), arm(Role::Plain, &plain)];
        arms.extend((adapted != plain).then(|| arm(Role::UnlabelledRows, &adapted)));
        arms.push(Arm { ids: &dealt, ..arm(Role::Placebo, options) });
        self.scores(&arms, run)
    }

    /// The model without its side data, and with that shuffled; `None` if it has none.
    pub fn side_arms(&self, options: &TaskOptions, run: &Run) -> Result<Option<Vec<(Role, Matrix)>>> {
        let Some(side) = self.data.side else { return Ok(None) };
        let (plain, placebo) = (
            TaskOptions { pattern: None, blend: None, ..options.clone() },
            shuffled(side, &mut run.random("side placebo"))?,
        );
        let arms = [
            Arm { role: Role::Plain, options: &plain, ids: self.ids, side: None },
            Arm { role: Role::Placebo, options, ids: self.ids, side: Some(&placebo) },
        ];
        self.scores(&arms, run).map(Some)
    }

    fn scores(&self, arms: &[Arm<'_>], run: &Run) -> Result<Vec<(Role, Matrix)>> {
        let score = |fold: &TableFold, run: &Run| {
            let (seen, own) =
                (fold.blind(self.data.inputs, self.labels, None, self.how)?, self.data.sample_weight);
            // Later rows do not exist yet, so not even their inputs count.
            let past = |row: usize| f64::from(!fold.hidden[row]) * own.map_or(1.0, |all| all[row]);
            let weights: Option<Vec<f64>> =
                (self.rows.holdout == Holdout::Later).then(|| (0..fold.hidden.len()).map(past).collect());
            let scored = seen.inputs.take_rows(&fold.scored);
            let of_arm = |arm: &Arm<'_>| {
                let side = seen.side(arm.side);
                let data = Dataset { inputs: &seen.inputs, ..*self.data }
                    .task(arm.ids)
                    .labels(&seen.labels)
                    .side(side.as_ref());
                let model = fit_tasks(
                    &data.row_id(None).sample_weight(weights.as_deref().or(own)),
                    arm.options,
                    run,
                )?;
                recoded(
                    &model.predict(&scored, Some(&arm.ids.take_rows(&fold.scored)), run)?,
                    model.coding()?,
                    self.coding,
                )
            };
            arms.iter().map(of_arm).collect()
        };
        Ok(arms.iter().map(|arm| arm.role).zip(stacked(&self.rows.folds, score, run)?).collect())
    }
}
