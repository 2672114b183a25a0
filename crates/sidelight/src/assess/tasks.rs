//! Did giving each task its own model help? Labelled tasks are left out, fold by fold.

use std::collections::HashSet;

use super::judge::{Judge, familiar_scoring, undecided};
use super::{AssessOptions, Assessment, CurvePoint, Role, Subject};
use crate::data::{Categories, Table, Target};
use crate::fit::{Goal, ModelFit, RowChoice, Sampler, SelectOptions, TaskCounts, TaskData};
use crate::learners::Fold;
use crate::matrix::Matrix;
use crate::search::{Holdout, Precedent, Split, Structure};
use crate::tasks::{
    Adapt, BudgetPoint, MAX_SOURCES, RowsByTask, SampledRows, Task, TaskOptions, TaskSample, Transfer,
    fair_share,
};
use crate::{Error, Result, Run, ensure};

/// With fewer labelled tasks, a fold leaves nothing to choose by and the interval means little.
const MIN_TASKS: usize = 3;
/// The most labelled rows that are scored.
const SCORED_ROWS: usize = 50_000;

/// The labelled tasks of one fold, and those of their labelled rows that are scored.
struct TaskFold {
    sources: Vec<usize>,
    rows: Vec<usize>,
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

/// Measures what transfer adds, for tasks that have no labels.
///
/// Every choice that the options leave open is made again without the fold's labels and side data. The model
/// is compared with one pooled model; with a pooled model that adapts to each task's unlabelled rows; and with a
/// placebo, which is itself with each task's discrepancies shuffled.
pub fn assess_tasks(
    data: &TaskData<'_>,
    options: &TaskOptions,
    how: &AssessOptions,
    run: &Run,
) -> Result<Assessment> {
    how.check()?;
    options.check()?;
    let table_rows: Option<Vec<usize>> =
        data.details.weight.map(|all| (0..all.len()).filter(|&row| all[row] > 0.0).collect());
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
        let model = shared.into_model(models, run)?;
        let assessment = compare(data, table_rows.as_deref(), &sampler, rows, options, how, run)?;
        let budget = if how.details { budget(data, &counts, &sampler, options, run)? } else { Vec::new() };
        Ok(Assessment { budget, model: Some(model.into()), ..assessment })
    }))
}

/// What as many labelled tasks again would bring, each with as many labels as a source has now.
fn budget(
    data: &TaskData<'_>,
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

fn compare(
    data: &TaskData<'_>,
    table_rows: Option<&[usize]>,
    sampler: &Sampler,
    raw: SampledRows,
    options: &TaskOptions,
    how: &AssessOptions,
    run: &Run,
) -> Result<Assessment> {
    let (sample, none) =
        (&sampler.tasks(&mut raw.clone(), run)?, || Error::Input("no labels were given".into()));
    let (coding, labels) = sampler.reader.coding.as_ref().zip(data.labels).ok_or_else(none)?;
    let (target, count) = (coding.encode(labels)?, sample.sources);
    let scoring = options.scoring.resolve(&target)?;
    if count < MIN_TASKS {
        let why = format!(
            "Only {count} of the tasks have labels, too few to leave any out and judge; label at least {MIN_TASKS}."
        );
        return Ok(undecided(Subject::Transfer, scoring, familiar_scoring(coding), why));
    }
    let (ids, labelled) = (sampler.spellings.task_ids(data.task, data.inputs.rows())?, target.labelled());
    let (split, scored) = cut(&ids, &target, sampler.wanted.sources(), how.folds.min(count), run);
    let fold = |fold: &Fold| {
        let rows: Vec<usize> = fold.scored.iter().map(|&row| scored[row]).collect();
        let ids = ids.take_rows(&rows);
        let is_left_out = |source: &usize| ids.levels().contains(&sample.tasks[*source].id);
        TaskFold {
            sources: (0..count).filter(is_left_out).collect(),
            inputs: data.inputs.take_rows(&rows),
            ids,
            rows,
        }
    };
    let folds: Vec<TaskFold> = split.folds.iter().map(fold).collect();

    let open = TaskOptions { blend: None, ..options.clone() };
    let adapted = TaskOptions { transfer: Transfer::Pooled, ..open };
    let plain = TaskOptions { adapt: Adapt::None, ..adapted.clone() };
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
    let in_table =
        |rows: Vec<usize>| table_rows.map_or(rows.clone(), |all| rows.iter().map(|&row| all[row]).collect());
    let rows_of = |fold: &TaskFold| {
        let left_out: HashSet<&str> = fold.ids.levels().iter().map(String::as_str).collect();
        let trains = |row: &usize| ids.get(*row).is_some_and(|id| !left_out.contains(id));
        (in_table(labelled.iter().copied().filter(trains).collect()), in_table(fold.rows.clone()))
    };
    scores.extend(
        how.baseline_scores(folds.iter().map(rows_of), coding)?.map(|scores| (Role::Baseline, scores)),
    );

    let target = target.take_rows(&scored);
    let weights: Vec<f32> = match &target {
        Target::Classes { codes, .. } => codes
            .iter()
            .map(|&class| sampler.reader.class_weights.get(class as usize).copied().unwrap_or(1.0))
            .collect(),
        Target::Numbers(_) => vec![1.0; scored.len()],
    };
    let own =
        |row: usize| data.details.weight.map_or(1.0, |all| (all[row] / sampler.reader.weight_unit) as f32);
    let weights: Vec<f32> = weights.iter().zip(&scored).map(|(weight, &row)| weight * own(row)).collect();
    let judge = Judge::new(split.held_out(&split.all_folds(), &target, &weights), scoring, coding);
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
    Ok(Assessment { curve, ..judge.conclude(Subject::Transfer, &scores, folds.len()) })
}

/// Draws the labelled rows of the `sources` that are scored, and cuts them into `count` folds of whole tasks. Returns the
/// split, and the rows that it numbers.
fn cut(
    ids: &Categories,
    labels: &Target,
    sources: &[String],
    count: usize,
    run: &Run,
) -> (Split, Vec<usize>) {
    let (mut random, labelled) = (run.random("assessed tasks"), labels.labelled());
    let known = ids.take_rows(&labelled);
    let (by_task, sources) = (RowsByTask::of(&known), sources.iter().collect::<HashSet<_>>());
    let most = fair_share((0..known.levels().len()).map(|task| by_task.rows(task).len()), SCORED_ROWS);
    let mut rows = Vec::new();
    for own in (0..known.levels().len())
        .filter(|&task| sources.contains(&known.levels()[task]))
        .map(|task| by_task.rows(task))
    {
        rows.extend(random.sample(own.len(), most).into_iter().map(|place| labelled[own[place] as usize]));
    }
    rows.sort_unstable();
    let holdout = Holdout::Groups { codes: ids.codes().into(), time: None };
    (Structure { holdout, labels, positions: &rows }.split(count, run), rows)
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
    Ok((fit.shared.logits(&fold.inputs, |row| tasks[fold.ids.codes()[row] as usize], run)?, labels))
}
