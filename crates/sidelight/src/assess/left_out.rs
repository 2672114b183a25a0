//! Scores arms on whole tasks that are left out. The arms share one sample of the table, and serve only the fold's tasks.

use super::arms::Arm;
use super::folds::TableFold;
use super::study::{ArmScores, Study};
use super::{CurvePoint, Role};
use crate::data::{Categories, Table};
use crate::fit::{ModelFit, Sampler};
use crate::matrix::Matrix;
use crate::predictor::ScoredRows;
use crate::search::{Occasion, SampledTable, SharedWork};
use crate::tasks::{SampledRows, Stay, Task, TaskSample};
use crate::{Result, Run};

/// The shares of the labelled tasks at which the label curve has a point, beside all of them.
const CURVE_SHARES: [f64; 2] = [0.25, 0.5];

/// The labelled tasks of one fold, and those of their labelled rows that are scored.
struct TaskFold<'a> {
    sources: Vec<usize>,
    inputs: Table<'static>,
    ids: Categories,
    /// For each row of the table, whether its label is withheld. Other tasks may have copies of the scored rows.
    hidden: &'a [bool],
}

/// The scores of these `arms` on a table whose rows have these task `ids`, and the label curve. The placebo's
/// discrepancies are shuffled.
pub fn scores(
    study: &Study<'_>,
    ids: &Categories,
    sampler: &Sampler,
    mut raw: SampledRows,
    arms: &[Arm],
    run: &Run,
) -> Result<(ArmScores, Vec<CurvePoint>)> {
    let sample = &sampler.tasks(&mut raw, run)?;
    let table = sampler.table(sample, &raw);
    let mut folds = Vec::new();
    for TableFold { scored, hidden, .. } in &study.rows.folds {
        let ids = ids.take_rows(scored);
        let sources =
            (0..sample.sources).filter(|&source| ids.levels().contains(&sample.tasks[source].id)).collect();
        folds.push(TaskFold { sources, inputs: study.data.inputs.take_rows(scored), ids, hidden });
    }
    let fewest_left = sample.sources - sample.sources.div_ceil(folds.len());
    let shares: Vec<f64> = CURVE_SHARES
        .into_iter()
        .filter(|share| study.how.details && share * fewest_left as f64 >= 1.0)
        .collect();

    let placebo = run.random("placebo").next_u64();
    let mut done = 0;
    let mut held_out = |arms: &[Arm], share: f64| -> Result<(Vec<Matrix>, CurvePoint)> {
        let mut scores = vec![Matrix::zeros(0, study.coding.outputs()); arms.len()];
        let mut labels = 0;
        for (place, fold) in folds.iter().enumerate() {
            run.report("leaving tasks out", done, (1 + shares.len()) * folds.len())?;
            let run = run.part("fold", place);
            let seen = training_sample(sample, fold, share, &run);
            labels += seen.tasks.iter().map(|task| task.labels).sum::<usize>();
            let logits = predict(table, seen, fold, arms, placebo, &run)?;
            scores.iter_mut().zip(&logits).for_each(|(all, own)| all.append_rows(own));
            done += 1;
        }
        let model = study.judge.familiar_score(&scores[0]);
        let plain = study.judge.familiar_score(&scores[1]);
        Ok((scores, CurvePoint { labels: labels / folds.len(), plain, model }))
    };
    let (scores, last) = held_out(arms, 1.0)?;
    let mut curve = Vec::new();
    for &share in &shares {
        curve.push(held_out(&arms[..2], share)?.1);
    }
    curve.extend(study.how.details.then_some(last));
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

/// Each arm's logits of a fold's rows, from the tasks of the `table` as they are `seen` in that fold. The arms' searches have
/// most candidates in common, and fit those once.
fn predict(
    table: SampledTable<'_>,
    mut seen: TaskSample,
    fold: &TaskFold<'_>,
    arms: &[Arm],
    placebo: u64,
    run: &Run,
) -> Result<Vec<Matrix>> {
    let held_out = fold.sources.iter().map(|&source| table.sample.tasks[source].id.as_str());
    let blinded = table.side.and_then(|side| side.hiding_tasks(held_out));
    let reader = blinded.as_ref().map(|side| side.for_fold(table.reader)).transpose()?;
    if let Some(reader) = &reader {
        seen = seen.read_again(table.reader, reader)?;
    }
    let reader = reader.as_ref().unwrap_or(table.reader);
    let table = SampledTable { reader, side: blinded.as_ref().or(table.side), sample: &seen, ..table };
    let left_out = &seen.tasks[seen.sources..][..fold.sources.len()];
    let work = SharedWork::default();
    let logits = |Arm { role, options }: &Arm| {
        let placebo = (*role == Role::Placebo).then_some(placebo);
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
        let mut all = Matrix::zeros(0, reader.classes().unwrap_or(1));
        parts.iter().for_each(|logits| all.append_rows(logits));
        Ok(all)
    };
    arms.iter().map(logits).collect()
}
