//! Did giving each task its own model help, and did side data?

mod folds;
mod left_out;
mod refitted;

use self::folds::{AssessedRows, Dependence};
use self::refitted::Refit;
use super::judge::{Judge, familiar_scoring, undecided};
use super::{AssessOptions, Assessment, Role, Subject};
use crate::fit::{Dataset, Goal, RowChoice, Sampler, SelectOptions, TaskCounts};
use crate::tasks::{Adapt, BudgetPoint, MAX_SOURCES, SampledRows, TaskOptions, Transfer};
use crate::uncertainty::Holdout;
use crate::{Error, Result, Run, ensure};

/// Measures what a model for each task adds: on tasks without labels, on new rows of labelled tasks, or on later rows, as
/// [`holdout`](AssessOptions::holdout) says.
///
/// Every choice that the options leave open is made again without the fold's labels and side data. The model
/// is compared with one pooled model; with a pooled model that adapts to each task's unlabelled rows; and with a
/// placebo, which is itself with the tasks' discrepancies shuffled, or where rows are held out, their ids. Any side data gets
/// [a verdict of its own](Assessment::side).
pub fn assess_tasks(
    data: &Dataset<'_>,
    options: &TaskOptions,
    how: &AssessOptions,
    run: &Run,
) -> Result<Assessment> {
    how.check()?;
    options.check()?;
    let table_rows: Option<Vec<usize>> =
        data.sample_weight.map(|all| (0..all.len()).filter(|&row| all[row] > 0.0).collect());
    run.install(|| data.counted(|data| {
        let counts = TaskCounts::of(data)?;
        let sampler = Sampler::new(&counts, Goal::Fit(options.clone().into()), data.encoder, run)?;
        ensure!(
            !sampler.reader.fitted_on_these_rows,
            Input,
            "the encoder was fitted on these very rows, so it has seen the side data or the labels of those that \
             would be held out; give the side data in place of the encoder, or fit that on other tasks"
        );
        let rows = sampler.sample(data, 0)?;
        let shared = sampler.fit_shared(rows.clone(), run)?;
        let (models, _) = shared.serve_shard(data, 0, run)?;
        let model = shared.into_model(models)?;
        let assessment = compare(data, &sampler, rows, options, &how.for_rows(table_rows), run)?;
        let budget = if how.details { budget(data, &counts, &sampler, options, run)? } else { Vec::new() };
        Ok(Assessment { budget, model: Some(model.into()), ..assessment })
    }))
}

/// What as many labelled tasks again would bring, each with as many labels as a source has now.
fn budget(
    data: &Dataset<'_>,
    counts: &TaskCounts,
    fitted: &Sampler,
    options: &TaskOptions,
    run: &Run,
) -> Result<Vec<BudgetPoint>> {
    let (labels, sources) = (counts.tasks_and_labels().1, fitted.wanted.sources);
    let k = sources.clamp(10, 100).min(fitted.size.tasks - sources).min(MAX_SOURCES - sources);
    if k == 0 {
        return Ok(Vec::new());
    }
    let select = SelectOptions {
        labels_per_task: labels.div_ceil(fitted.size.labelled_tasks),
        labelled: fitted.wanted.sources().to_vec(),
        discrepancy: options.discrepancy.clone(),
        rows: RowChoice::Random,
        ..SelectOptions::default()
    };
    let data = &data.labels(None).side(None);
    let sampler =
        Sampler::with_reader(&TaskCounts::of(data)?, Goal::Select(k, select), fitted.reader.clone())?;
    Ok(sampler.fit_shared(sampler.sample(data, 0)?, run)?.curve())
}

/// The options of the plain model, and of the one that may use each task's unlabelled rows.
fn controls(options: &TaskOptions) -> [TaskOptions; 2] {
    let adapted = TaskOptions { transfer: Transfer::Pooled, blend: None, ..options.clone() };
    [TaskOptions { adapt: Adapt::None, ..adapted.clone() }, adapted]
}

fn compare(
    data: &Dataset<'_>,
    sampler: &Sampler,
    raw: SampledRows,
    options: &TaskOptions,
    how: &AssessOptions,
    run: &Run,
) -> Result<Assessment> {
    let none = || Error::Input("no labels were given".into());
    let (coding, labels) = sampler.reader.coding.as_ref().zip(data.labels).ok_or_else(none)?;
    let (ids, target) = (sampler.spellings.task_ids(data.task, data.inputs.rows())?, coding.encode(labels)?);
    let scoring = options.scoring.resolve(&target)?;
    let dependence = Dependence::find(data, &ids, &target, sampler, run)?;
    let holdout = folds::resolve(how.holdout, data, sampler, dependence.reach.is_some())?;
    let rows = match AssessedRows::cut(data, &ids, &target, (sampler, &dependence), (holdout, how.folds), run)
    {
        Ok(rows) => rows,
        Err(why) => {
            let none = |subject: Subject| {
                undecided(subject, [scoring, familiar_scoring(coding)], (holdout, true), why.clone())
            };
            return Ok(Assessment {
                side: data.side.map(|_| none(Subject::SideData).into()),
                ..none(Subject::Transfer)
            });
        }
    };
    let judge = Judge::new(rows.held_out.clone(), scoring, coding, rows.folds.len(), rows.holdout, true);
    let refit = Refit { data, labels, ids: &ids, coding, rows: &rows, how };
    let (mut arms, curve) = match holdout == Holdout::Tasks && how.transform.is_none() {
        true => left_out::arms(&refit, sampler, raw, options, &judge, run)?,
        false => (refit.transfer_arms(options, run)?, Vec::new()),
    };
    let side = refit
        .side_arms(options, run)?
        .map(|more| judge.conclude(Subject::SideData, &[&arms[..1], &more].concat()).into());
    let splits = rows.folds.iter().map(|fold| (fold.training_rows(labels, None), fold.scored.clone()));
    arms.extend(how.baseline_scores(splits, coding)?.map(|scores| (Role::Baseline, scores)));
    Ok(Assessment { curve, side, ..judge.conclude(Subject::Transfer, &arms) })
}
