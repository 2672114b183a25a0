//! The same comparison where a caller's steps make the inputs from labels, and so must do that again for each fold.

use super::judge;
use crate::assess::placebo::shuffled;
use crate::assess::refit::{TableFold, recoded, stacked};
use crate::assess::{AssessOptions, Assessment, Role, Subject};
use crate::data::{Table, TargetCoding};
use crate::fit::{Dataset, fit_side};
use crate::learners::Fold;

use crate::search::{SideInputs, SideOptions};
use crate::{Error, Result, Run};

/// The placebo is free to use unlabelled rows, and so stands for that control too.
pub fn compare(
    data: &Dataset<'_>,
    inputs: &SideInputs<'_>,
    coding: &TargetCoding,
    options: &SideOptions,
    how: &AssessOptions,
    run: &Run,
) -> Result<Assessment> {
    let no_side = || {
        Error::Input(
            "with steps that learn from the labels, only side data can be assessed; give some".into(),
        )
    };
    let (labels, side) = data.labels.zip(data.side).ok_or_else(no_side)?;
    let in_table = |fold: &Fold| {
        let mut hidden = vec![false; labels.len()];
        let own = (0..fold.hidden.len()).filter(|&row| fold.hidden[row]).collect();
        inputs.rows.whole.in_table(own).into_iter().for_each(|row| hidden[row] = true);
        TableFold { scored: inputs.rows.in_table(&fold.scored), hidden }
    };
    let folds: Vec<TableFold> = inputs.split.folds.iter().map(in_table).collect();
    let own = SideOptions { intervals: Some(false), ..options.clone() };
    let usual = SideOptions {
        pattern: Some(Vec::new()),
        effort: options.effort,
        class_weight: options.class_weight.clone(),
        intervals: Some(false),
        ..SideOptions::default()
    };
    let placebo = shuffled(side, &mut run.random("placebo"))?;
    let arms: [(Role, &SideOptions, Option<&Table<'_>>); 3] =
        [(Role::Model, &own, Some(side)), (Role::Plain, &usual, None), (Role::Placebo, &own, Some(&placebo))];
    let score = |fold: &TableFold, run: &Run| {
        let seen = fold.blind(data.inputs, labels, data.sample_weight, how)?;
        let of_arm = |&(_, options, side): &(Role, &SideOptions, Option<&Table<'_>>)| {
            let side = seen.side(side);
            let model = fit_side(
                &Dataset { inputs: &seen.inputs, ..*data }.labels(&seen.labels).side(side.as_ref()),
                options,
                run,
            )?;
            recoded(&model.predict(&seen.inputs.take_rows(&fold.scored), run)?, model.coding()?, coding)
        };
        arms.iter().map(of_arm).collect()
    };
    let mut scores: Vec<_> = arms.iter().map(|arm| arm.0).zip(stacked(&folds, score, run)?).collect();
    let splits =
        folds.iter().map(|fold| (fold.training_rows(labels, data.sample_weight), fold.scored.clone()));
    scores.extend(how.baseline_scores(splits, coding)?.map(|scores| (Role::Baseline, scores)));
    Ok(judge(inputs, coding, options)?.conclude(Subject::SideData, &scores))
}
