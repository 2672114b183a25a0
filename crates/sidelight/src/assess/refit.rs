//! Scores arms by whole fits, from the user's table on. It costs more than sharing work, and serves where none can be shared:
//! rows within tasks, and inputs that a caller's steps make anew for each fold.

use super::arms::Arm;
use super::folds::TableFold;
use super::options::as_scores;
use super::placebo::shuffled;
use super::study::{ArmScores, Study};
use super::{Role, Subject};
use crate::data::{Categories, Labels, TargetCoding};
use crate::fit::Dataset;
use crate::matrix::Matrix;
use crate::model::{Predictions, Serving};
use crate::uncertainty::Holdout;
use crate::{Error, Result, Run};

impl Study<'_> {
    /// The scores of these `arms`. The placebo's side data or tasks are shuffled, as the `subject` says.
    pub fn refitted(&self, subject: Subject, arms: &[Arm], run: &Run) -> Result<ArmScores> {
        let data = self.data;
        let shuffled_side = data.side.filter(|_| subject == Subject::SideData);
        let shuffled_side =
            shuffled_side.map(|side| shuffled(side, &mut run.random("side placebo"))).transpose()?;
        let dealt = data.task.filter(|_| subject == Subject::Transfer);
        let dealt = dealt.map(|ids| ids.take_rows(&run.random("placebo").permutation(ids.len())));
        let data_of = |arm: &Arm| match (arm.role, subject) {
            (Role::Placebo, Subject::SideData) => data.side(shuffled_side.as_ref()),
            (Role::Placebo, Subject::Transfer) => data.task(dealt.as_ref()),
            (Role::Plain, Subject::SideData) => data.side(None),
            _ => *data,
        };

        let none = Matrix::zeros(0, self.coding.outputs());
        let mut scores: ArmScores = arms.iter().map(|arm| (arm.role, none.clone())).collect();
        for (place, fold) in self.rows.folds.iter().enumerate() {
            run.report("fitting each fold", place, self.rows.folds.len())?;
            let run = run.part("fold", place).silenced().without_progress();
            let made = self.how.transform.as_ref().map(|transform| transform(&fold.training)).transpose()?;
            let inputs = made.as_ref().unwrap_or(data.inputs);
            for (arm, (_, all)) in arms.iter().zip(&mut scores) {
                let own = self.score_fold(arm, &Dataset { inputs, ..data_of(arm) }, fold, &run);
                all.append_rows(&own.map_err(in_a_fold)?);
            }
        }
        Ok(scores)
    }

    /// Fits an `arm` to what the `fold` leaves of `data`, and scores the fold's rows.
    fn score_fold(&self, arm: &Arm, data: &Dataset<'_>, fold: &TableFold, run: &Run) -> Result<Matrix> {
        let is_hidden = |row: usize| fold.hidden[row];
        let labels = data.labels.map(|labels| labels.hiding(is_hidden));
        let side = data.side.map(|side| side.hiding(is_hidden));
        let seen = data.labels(labels.as_ref()).side(side.as_ref()).row_id(None);

        // Later rows do not exist yet, so not even their inputs count.
        let weight = |row: usize| if is_hidden(row) { 0.0 } else { data.weight(row) };
        let of_the_past: Option<Vec<f64>> =
            (self.rows.holdout == Holdout::Later).then(|| (0..fold.hidden.len()).map(weight).collect());
        let seen = seen.sample_weight(of_the_past.as_deref().or(data.sample_weight));
        let model = arm.fit(&seen, run)?;
        let rows = data.inputs.take_rows(&fold.scored);
        let tasks = data.task.map(|ids| ids.take_rows(&fold.scored));
        let predicted = Serving::new(&model, &rows, tasks.as_ref(), run)?.predict(run)?;
        recoded(&predicted, model.coding()?, self.coding)
    }
}

fn in_a_fold(error: Error) -> Error {
    match error {
        Error::Input(why) => Error::Input(format!("a model could not be fitted in every fold: {why}")),
        other => other,
    }
}

/// Predictions as scores under `coding`. The model that made them has its `own` coding, which may lack some classes.
fn recoded(predicted: &Predictions, own: &TargetCoding, coding: &TargetCoding) -> Result<Matrix> {
    let (Some(probabilities), Some((classes, kind))) = (predicted.probabilities(), own.classes()) else {
        let numbers = predicted.numbers().unwrap_or_default();
        return Ok(as_scores(numbers.iter().copied(), numbers.len(), coding));
    };
    let own = Labels::Classes(Categories::one_of_each(classes, kind)?);
    let placing = coding.encode(&own)?.dense(&(0..classes.len()).collect::<Vec<_>>());
    let all = crate::linear::product(probabilities.to_matrix().view(), placing.view());
    Ok(as_scores(all.values().iter().map(|&probability| probability.into()), all.rows(), coding))
}
