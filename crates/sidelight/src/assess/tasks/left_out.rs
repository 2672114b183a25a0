//! The arms for whole tasks that are left out. They share one sample of the table, and serve only the fold's tasks.

use super::controls;
use super::refitted::Refit;
use crate::assess::judge::Judge;
use crate::assess::refit::TableFold;
use crate::assess::{CurvePoint, Role};
use crate::data::{Categories, Table};
use crate::fit::{ModelFit, Sampler};
use crate::matrix::Matrix;
use crate::predictor::ScoredRows;
use crate::search::{Occasion, SampledTable, SharedWork};
use crate::tasks::{SampledRows, Stay, Task, TaskOptions, TaskSample};
use crate::{Error, Result, Run};

/// The labelled tasks of one fold, and those of their labelled rows that are scored.
struct TaskFold<'a> {
    sources: Vec<usize>,
    inputs: Table<'static>,
    ids: Categories,
    /// For each row of the table, whether its label is withheld. Other tasks may have copies of the scored rows.
    hidden: &'a [bool],
}

/// One of the models that are compared.
#[derive(Clone, Copy)]
struct Arm<'a> {
    role: Role,
    options: &'a TaskOptions,
    /// The seed with which its discrepancies are shuffled.
    placebo: Option<u64>,
}

/// Each arm's scores of every fold's rows, and the label curve.
pub type Arms = (Vec<(Role, Matrix)>, Vec<CurvePoint>);

pub fn arms(
    Refit { data, ids, coding, rows, how, .. }: &Refit<'_>,
    sampler: &Sampler,
    mut raw: SampledRows,
    options: &TaskOptions,
    judge: &Judge,
    run: &Run,
) -> Result<Arms> {
    let sample = &sampler.tasks(&mut raw, run)?;
    let count = sample.sources;
    let fold = |place: usize| {
        let TableFold { scored, hidden } = &rows.folds[place];
        let ids = ids.take_rows(scored);
        let is_left_out = |source: &usize| ids.levels().contains(&sample.tasks[*source].id);
        TaskFold {
            sources: (0..count).filter(is_left_out).collect(),
            inputs: data.inputs.take_rows(scored),
            ids,
            hidden,
        }
    };
    let (folds, [plain, adapted]): (Vec<TaskFold<'_>>, _) =
        ((0..rows.folds.len()).map(fold).collect(), controls(options));
    let arm = |role, options| Arm { role, options, placebo: None };
    let mut arms = vec![arm(Role::Model, options), arm(Role::Plain, &plain)];
    arms.extend((adapted != plain).then(|| arm(Role::UnlabelledRows, &adapted)));
    arms.push(Arm { placebo: Some(run.random("placebo").next_u64()), ..arm(Role::Placebo, options) });
    let mut shares = if how.details { vec![0.25, 0.5] } else { Vec::new() };
    shares.retain(|share| share * (count - count.div_ceil(folds.len())) as f64 >= 1.0);
    let (steps, mut done) = ((1 + shares.len()) * folds.len(), 0);
    let mut held_out = |arms: &[Arm<'_>], share: f64| {
        let (mut scores, mut seen) = (vec![Matrix::zeros(0, coding.outputs()); arms.len()], 0);
        for (place, fold) in folds.iter().enumerate() {
            run.report("leaving tasks out", done, steps)?;
            let (logits, labels) =
                predict(sampler, (sample, &raw), fold, arms, share, &run.part("fold", place))?;
            scores.iter_mut().zip(&logits).for_each(|(all, own)| all.append_rows(own));
            (seen, done) = (seen + labels, done + 1);
        }
        let (model, plain) = (judge.familiar_score(&scores[0]), judge.familiar_score(&scores[1]));
        Ok::<_, Error>((scores, CurvePoint { labels: seen / folds.len(), plain, model }))
    };
    let (scores, last) = held_out(&arms, 1.0)?;
    let mut curve =
        shares.iter().map(|&share| Ok(held_out(&arms[..2], share)?.1)).collect::<Result<Vec<_>>>()?;
    curve.extend(how.details.then_some(last));
    Ok((arms.iter().map(|arm| arm.role).zip(scores).collect(), curve))
}

/// `sample` with labels in a `share` of the labelled tasks outside the fold. The fold's tasks follow the sources.
fn training_sample(sample: &TaskSample, fold: &TaskFold<'_>, share: f64, run: &Run) -> TaskSample {
    let TaskSample { tasks, sources, representative } = sample;
    let rest: Vec<usize> = (0..*sources).filter(|source| !fold.sources.contains(source)).collect();
    let order = run.random("share").permutation(rest.len());
    let mut kept: Vec<usize> =
        order[..(share * rest.len() as f64).ceil() as usize].iter().map(|&at| rest[at]).collect();
    kept.sort_unstable();
    let mut seen: Vec<Task> =
        kept.iter().map(|&source| without_hidden_labels(&tasks[source], fold)).collect();
    kept =
        kept.into_iter().zip(&seen).filter(|(_, task)| task.labels > 0).map(|(source, _)| source).collect();
    seen.retain(|task| task.labels > 0);
    let unlabelled =
        fold.sources.iter().chain(rest.iter().filter(|source| kept.binary_search(source).is_err()));
    seen.extend(unlabelled.map(|&source| tasks[source].without_labels()));
    let mut random = run.random("share of others");
    let other = |task: &Task| {
        if random.uniform() < share { without_hidden_labels(task, fold) } else { task.without_labels() }
    };
    seen.extend(tasks[*sources..].iter().map(other));
    TaskSample { tasks: seen, sources: kept.len(), representative: *representative }
}

/// `task` without the labelled rows that the `fold` withholds.
fn without_hidden_labels(task: &Task, fold: &TaskFold<'_>) -> Task {
    let Some(labelled) = &task.labelled else { return task.clone() };
    let positions = &labelled.positions;
    let kept: Vec<usize> = (0..positions.len()).filter(|&row| !fold.hidden[positions[row]]).collect();
    if kept.len() == positions.len() {
        return task.clone();
    }
    if kept.is_empty() {
        return task.without_labels();
    }
    let labelled = labelled.take_rows(&kept);
    Task { labels: labelled.count, labelled: Some(labelled), ..task.clone() }
}

/// Each arm's logits of a fold's rows, having seen a `share` of the other sources' labels; and the number of those. The arms'
/// searches have most candidates in common, and fit those once.
fn predict(
    sampler: &Sampler,
    (sample, raw): (&TaskSample, &SampledRows),
    fold: &TaskFold<'_>,
    arms: &[Arm<'_>],
    share: f64,
    run: &Run,
) -> Result<(Vec<Matrix>, usize)> {
    let mut seen = training_sample(sample, fold, share, run);
    let labels = seen.tasks.iter().map(|task| task.labels).sum();
    let held_out = fold.sources.iter().map(|&source| sample.tasks[source].id.as_str());
    let blinded = sampler.side.as_ref().and_then(|side| side.hiding_tasks(held_out));
    let reader = blinded.as_ref().map(|side| side.for_fold(&sampler.reader)).transpose()?;
    if let Some(reader) = &reader {
        seen = seen.read_again(&sampler.reader, reader)?;
    }
    let work = SharedWork::default();
    let reader = reader.as_ref().unwrap_or(&sampler.reader);
    let side = blinded.as_ref().or(sampler.side.as_ref());
    let table = SampledTable { reader, side, ..sampler.table(&seen, raw) };
    let left_out = &seen.tasks[seen.sources..][..fold.sources.len()];
    let logits = |&Arm { options, placebo, .. }: &Arm<'_>| {
        let fit =
            ModelFit::new(table, options, Occasion::Fold { hidden: fold.hidden, placebo, work: &work }, run)?;
        let models = fit.shared.serve(fit.prepared(run)?, left_out, Stay::OneCall, run)?.sorted();
        let tasks: Vec<_> = fold.ids.levels().iter().map(|id| models.find(id)).collect();
        let parts = fit.shared.map_scored(
            &fit.shared.reader.preprocessor.bind(&fold.inputs)?,
            &|row| tasks[fold.ids.codes()[row] as usize],
            &|rows: ScoredRows<'_>| rows.logits,
            run,
        )?;
        let mut all = Matrix::zeros(0, sampler.reader.classes().unwrap_or(1));
        parts.iter().for_each(|logits| all.append_rows(logits));
        Ok(all)
    };
    Ok((arms.iter().map(logits).collect::<Result<_>>()?, labels))
}
