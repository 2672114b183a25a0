//! Evidence of whether side data or transfer helped.
//!
//! A [`Study`] holds rows out in [folds], scores some [arms] on them, and has a [judge] compare those. Any arm can be scored by
//! [fitting it anew](refit) for each fold. Two shortcuts share work: [`nested`] between the folds of one model for all rows, and
//! [`left_out`] between the arms of a fold of whole tasks.

mod arms;
mod budget;
mod folds;
mod judge;
mod left_out;
mod nested;
mod options;
mod placebo;
mod refit;
mod result;
mod study;

pub use options::AssessOptions;
pub use placebo::shuffled;
pub use result::{
    Assessment, ColumnGain, Comparison, CurvePoint, ProjectedRow, Role, Subject, Verdict, Worth,
};

use self::arms::{side_arms, transfer_arms};
use self::folds::{AssessedRows, as_asked};
use self::study::{Study, Undecided};
use crate::fit::{
    Coded, Dataset, Found, Goal, Passes, Sampler, TaskCounts, with_rates, without_odd_labels,
    without_unsearched_rows,
};
use crate::search::{Occasion, Options, PooledInputs, search_pooled};
use crate::uncertainty::Holdout;
use crate::{Error, Result, Run, ensure};

/// Measures what side data adds to the model that `options` describe.
///
/// The labelled rows are held out fold by fold, and every choice that the search makes is made again
/// without the fold. The model is compared on the same rows with a tuned plain model, with unlabelled
/// rows alone, and with itself on shuffled side data.
///
/// ```
/// use sidelight::{AssessOptions, Labels, Run, SideData, SideOptions, Table, Verdict, assess_side};
///
/// let wave = |speed: f64| (0..120).map(move |row| (speed * f64::from(row)).sin());
/// let inputs = Table::from_f64(wave(1.0).collect::<Vec<_>>(), 120, 1)?;
/// let unrelated = Table::from_f64(wave(2.7).collect::<Vec<_>>(), 120, 1)?;
/// let labels = Labels::Numbers(wave(1.0).zip(wave(0.3)).map(|(signal, noise)| signal + noise).collect());
///
/// let data = SideData::new(&inputs).labels(&labels).side(&unrelated);
/// let assessment = assess_side(&data, &SideOptions::default(), &AssessOptions::default(), &Run::new())?;
/// assert_eq!(assessment.verdict, Verdict::NoEvidence);
/// # Ok::<(), sidelight::Error>(())
/// ```
pub fn assess_side(
    data: &Dataset<'_>,
    options: &Options,
    how: &AssessOptions,
    run: &Run,
) -> Result<Assessment> {
    options.check(false)?;
    how.check()?;
    with_rates(data, options, |data, options| {
        let assess = |data: &Dataset<'_>| assess_judged_side(data, options, how, run);
        without_odd_labels(data, options, run, |data| without_unsearched_rows(data, options, run, assess))
    })
}

/// The same for rows without odd labels.
fn assess_judged_side(
    data: &Dataset<'_>,
    options: &Options,
    how: &AssessOptions,
    run: &Run,
) -> Result<Assessment> {
    run.install(|| {
        let coded = Coded::new(data, options, run)?;
        let coding = coded.coding.as_ref().ok_or_else(no_labels)?;
        let problem = coded.problem();
        let has_pattern =
            options.blend.is_some() || options.pattern.as_ref().is_some_and(|list| !list.is_empty());
        ensure!(
            has_pattern || data.side.is_some() || data.sequence.is_some(),
            Input,
            "there is nothing to assess; give side data, or a task for each row"
        );
        let in_units = &options.for_labels(&problem, coding);
        let asked = as_asked(&problem, how.holdout)?;
        let inputs =
            PooledInputs::new(asked.as_ref().unwrap_or(&problem), in_units, run)?.with_folds(how.folds, run);
        let rows = AssessedRows::of_search(&inputs, data.inputs.rows());

        let mut chosen = None;
        let mut assessment = match Study::new(data, coding, options.scoring, rows, how)? {
            Err(Undecided { question, why }) => question.undecided(Subject::SideData, why),
            Ok(study) if how.transform.is_some() => {
                ensure!(
                    data.side.is_some(),
                    Input,
                    "with steps that learn from the labels, only side data can be assessed; give some"
                );
                let arms = side_arms(options, false);
                study.conclude(Subject::SideData, study.refitted(Subject::SideData, &arms, run)?)?
            }
            Ok(study) => {
                let (assessment, on_all_labels) = nested::compare(study, &inputs, in_units, run)?;
                // Its search had the folds that were asked for, and a fit has its own.
                chosen = on_all_labels.filter(|_| asked.is_none());
                assessment
            }
        };
        let chosen = chosen.map_or_else(|| search_pooled(&problem, coding, in_units, run), Ok)?;
        let mut model = coded.model(chosen, in_units);
        model.keep_for_updates(data, &data.only_task_and_keys()?.1, true)?;
        assessment.projection = nested::projection(&model, &inputs, coding, run)?;
        assessment.model = Some(model.into());
        Ok(assessment)
    })
}

/// Measures what a model for each task adds: on tasks without labels, on new rows of labelled tasks, or on later rows, as
/// [`holdout`](AssessOptions::holdout) says.
///
/// Every choice that the options leave open is made again without the fold's labels and side data. The model
/// is compared with one pooled model; with a pooled model that adapts to each task's unlabelled rows; and with a
/// placebo, which is itself with the tasks' discrepancies shuffled, or where rows are held out, their ids. Any side data gets
/// [a verdict of its own](Assessment::side).
pub fn assess_tasks(
    data: &Dataset<'_>,
    options: &Options,
    how: &AssessOptions,
    run: &Run,
) -> Result<Assessment> {
    options.check(true)?;
    how.check()?;
    with_rates(data, options, |data, options| {
        let how = &how.for_rows(data.counted_rows());
        let assess = |data: &Dataset<'_>| data.counted(|data| assess_counted_tasks(data, options, how, run));
        run.install(|| without_odd_labels(data, options, run, assess))
    })
}

/// The same for rows that all have a weight above 0, and no odd labels.
fn assess_counted_tasks(
    data: &Dataset<'_>,
    options: &Options,
    how: &AssessOptions,
    run: &Run,
) -> Result<Assessment> {
    let counts = TaskCounts::of(data)?;
    let sampler = Sampler::new(&counts, Goal::Fit(options.clone().into()), data.encoder, run)?;
    ensure!(
        !sampler.reader.fitted_on_these_rows,
        Input,
        "the encoder was fitted on these very rows, so it has seen the side data or the labels of those that \
             would be held out; give the side data in place of the encoder, or fit that on other tasks"
    );
    let raw = sampler.sample(data, 0)?;
    let sampler = sampler.with_distribution(&raw, run)?.into_owned();
    let mut passes = Passes::from_sampler(sampler.clone(), Occasion::Fit);
    passes.advance(Found::Sample(raw.clone().into()), run)?;
    let model = passes.over_table(data, run)?.into_model()?;

    let coding = sampler.reader.coding.as_ref().ok_or_else(no_labels)?;
    let ids = sampler.spellings.task_ids(data.task, data.inputs.rows())?;
    let data = &data.task(&*ids);
    let rows = AssessedRows::of_tasks(data, &ids, coding, &sampler, how, run)?;
    let mut assessment = match Study::new(data, coding, options.scoring, rows, how)? {
        Err(Undecided { question, why }) => Assessment {
            side: data.side.map(|_| question.undecided(Subject::SideData, why.clone()).into()),
            ..question.undecided(Subject::Transfer, why)
        },
        Ok(study) => {
            let arms = transfer_arms(options);
            let (scores, curve) = if study.rows.holdout == Holdout::Tasks && how.transform.is_none() {
                left_out::scores(&study, &ids, &sampler, raw, &arms, run)?
            } else {
                (study.refitted(Subject::Transfer, &arms, run)?, Vec::new())
            };
            let mut side = None;
            if data.side.is_some() {
                // The model itself has been scored.
                let controls = &side_arms(options, true)[1..];
                let scores = [&scores[..1], &study.refitted(Subject::SideData, controls, run)?].concat();
                side = Some(study.judge.conclude(Subject::SideData, &scores).into());
            }
            Assessment { curve, side, ..study.conclude(Subject::Transfer, scores)? }
        }
    };
    if how.details {
        assessment.budget = budget::budget(data, &counts, &sampler, options, run)?;
    }
    assessment.model = Some(model.into());
    Ok(assessment)
}

fn no_labels() -> Error {
    Error::Input("an assessment needs labels; give some".into())
}
