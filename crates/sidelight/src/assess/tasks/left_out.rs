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
use crate::search::Precedent;
use crate::tasks::{SampledRows, Task, TaskOptions, TaskSample};
use crate::{Error, Result, Run};

/// The labelled tasks of one fold, and those of their labelled rows that are scored.
struct TaskFold {
    sources: Vec<usize>,
    inputs: Table<'static>,
    ids: Categories,
}

/// One of the models that are compared.
#[derive(Clone, Copy)]
struct Variant<'a> {
    options: &'a TaskOptions,
    /// The seed with which its discrepancies are shuffled.
    placebo: Option<u64>,
    /// The share of the other labelled tasks that it learns from.
    share: f64,
}

/// Each arm's scores of every fold's rows, and the label curve.
pub type Arms = (Vec<(Role, Matrix)>, Vec<CurvePoint>);

pub fn arms(
    Refit { data, ids, coding, rows, how, .. }: &Refit<'_>,
    sampler: &Sampler,
    raw: SampledRows,
    options: &TaskOptions,
    judge: &Judge,
    run: &Run,
) -> Result<Arms> {
    let sample = &sampler.tasks(&mut raw.clone(), run)?;
    let count = sample.sources;
    let fold = |TableFold { scored, .. }: &TableFold| {
        let ids = ids.take_rows(scored);
        let is_left_out = |source: &usize| ids.levels().contains(&sample.tasks[*source].id);
        TaskFold {
            sources: (0..count).filter(is_left_out).collect(),
            inputs: data.inputs.take_rows(scored),
            ids,
        }
    };
    let (folds, [plain, adapted]): (Vec<TaskFold>, _) =
        (rows.folds.iter().map(fold).collect(), controls(options));
    let mut arms = vec![(Role::Model, options, None), (Role::Plain, &plain, None)];
    arms.extend((adapted != plain).then_some((Role::UnlabelledRows, &adapted, None)));
    arms.push((Role::Placebo, options, Some(run.random("placebo").next_u64())));
    let shares = if how.details { &[0.25, 0.5][..] } else { &[] };
    let (steps, mut done) = ((arms.len() + 2 * shares.len()) * folds.len(), 0);
    let mut held_out = |options: &TaskOptions, placebo: Option<u64>, share: f64| {
        let (mut scores, mut seen) = (Matrix::zeros(0, coding.outputs()), 0);
        for (place, fold) in folds.iter().enumerate() {
            run.report("leaving tasks out", done, steps)?;
            let (logits, labels) = predict(
                sampler,
                (sample, &raw),
                fold,
                Variant { options, placebo, share },
                &run.part("fold", place),
            )?;
            scores.append_rows(&logits);
            (seen, done) = (seen + labels, done + 1);
        }
        Ok::<_, Error>((scores, seen / folds.len()))
    };
    let (mut scores, mut max_labels) = (Vec::new(), 0);
    for (role, options, placebo) in arms {
        let (logits, labels) = held_out(options, placebo, 1.0)?;
        scores.push((role, logits));
        max_labels = labels;
    }
    let point = |labels, model: &Matrix, plain: &Matrix| CurvePoint {
        labels,
        plain: judge.familiar_score(plain),
        model: judge.familiar_score(model),
    };
    let mut curve = Vec::new();
    for &share in shares.iter().filter(|&&share| share * (count - count.div_ceil(folds.len())) as f64 >= 1.0)
    {
        let ((model, labels), (plain, _)) = (held_out(options, None, share)?, held_out(&plain, None, share)?);
        curve.push(point(labels, &model, &plain));
    }
    curve.extend(how.details.then(|| point(max_labels, &scores[0].1, &scores[1].1)));
    Ok((scores, curve))
}

/// `sample` with labels in a `share` of the labelled tasks outside the fold. The fold's tasks follow the sources.
fn training_sample(sample: &TaskSample, fold: &TaskFold, share: f64, run: &Run) -> TaskSample {
    let TaskSample { tasks, sources, representative } = sample;
    let rest: Vec<usize> = (0..*sources).filter(|source| !fold.sources.contains(source)).collect();
    let order = run.random("share").permutation(rest.len());
    let mut kept: Vec<usize> =
        order[..(share * rest.len() as f64).ceil() as usize].iter().map(|&at| rest[at]).collect();
    kept.sort_unstable();
    let mut seen: Vec<Task> = kept.iter().map(|&source| tasks[source].clone()).collect();
    let unlabelled =
        fold.sources.iter().chain(rest.iter().filter(|source| kept.binary_search(source).is_err()));
    seen.extend(unlabelled.map(|&source| tasks[source].without_labels()));
    let mut random = run.random("share of others");
    let other = |task: &Task| if random.uniform() < share { task.clone() } else { task.without_labels() };
    seen.extend(tasks[*sources..].iter().map(other));
    TaskSample { tasks: seen, sources: kept.len(), representative: *representative }
}

/// The logits of a fold's rows from a model that has seen a `share` of the other sources' labels, and their number.
fn predict(
    sampler: &Sampler,
    (sample, raw): (&TaskSample, &SampledRows),
    fold: &TaskFold,
    Variant { options, placebo, share }: Variant<'_>,
    run: &Run,
) -> Result<(Matrix, usize)> {
    let mut seen = training_sample(sample, fold, share, run);
    let labels = seen.tasks.iter().map(|task| task.labels).sum();
    let held_out = fold.sources.iter().map(|&source| sample.tasks[source].id.as_str());
    let blinded = sampler.side.as_ref().and_then(|side| side.hiding_tasks(held_out));
    let reader = blinded.as_ref().map(|side| side.for_fold(&sampler.reader)).transpose()?;
    if let Some(reader) = &reader {
        seen = seen.read_again(&sampler.reader, reader)?;
    }
    let precedent = Precedent {
        placebo,
        skips_errors: true,
        side: blinded.as_ref().or(sampler.side.as_ref()),
        raw: Some(raw),
        ..Precedent::default()
    };
    let fit = ModelFit::new(
        reader.as_ref().unwrap_or(&sampler.reader),
        &seen,
        sampler.size,
        options,
        precedent,
        run,
    )?;
    let left_out = &seen.tasks[seen.sources..][..fold.sources.len()];
    let models = fit.shared.serve(fit.prepared(run)?, left_out, sampler.size.tasks, run)?.sorted();
    let tasks: Vec<_> = fold.ids.levels().iter().map(|id| models.find(id)).collect();
    let (bound, mut all) = (
        fit.shared.reader.preprocessor.bind(&fold.inputs)?,
        Matrix::zeros(0, sampler.reader.classes().unwrap_or(1)),
    );
    let parts = fit.shared.map_scored(
        &bound,
        &|row| tasks[fold.ids.codes()[row] as usize],
        &|rows: ScoredRows<'_>| rows.logits,
        run,
    )?;
    parts.iter().for_each(|logits| all.append_rows(logits));
    Ok((all, labels))
}
