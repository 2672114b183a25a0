//! The tasks, and the rows within them, that serve a model which mostly pools its tasks.
//!
//! Such a model is good wherever some labelled row is near, so the tasks are those whose rows together cover all tasks' rows best.
//! That favours varied tasks, where discrepancy favours typical ones.

use crate::linear::{Design, Embedding, Points, cover, coverage, map_blocks};
use crate::matrix::Matrix;
use crate::tasks::{Reader, SampledRows, Task};
use crate::{Result, Run};

/// The rows to be covered, or four for each task that is wanted.
const REFERENCES: usize = 1500;
/// The most rows of a task that cover them.
const COVERING_ROWS: usize = 128;
/// A row has its task's mean beside it, times this, since similar tasks have similar labelling. On the data of
/// `benchmarks/task_choice.py`, 1 to 4 do alike; on that of `benchmarks/million_tasks.py`, less than 2 gains nothing on a random choice.
const MEAN_FACTOR: f32 = 2.0;
/// Each task's gain is multiplied by a log-normal factor with this spread, so tasks that are about as good are drawn at random. The
/// inputs do not show a task's own level, and a fixed choice would have the same unlucky levels under every seed.
/// In `benchmarks/task_choice.py`, more loses what a choice gains.
const LUCK: f64 = 0.1;

/// `k` of the `offered` tasks, after the first `labelled`, that cover the `scoring` ones; and what is uncovered before any and after each.
/// Each would bring its number of `labels`.
pub fn covering_tasks(
    (offered, labels): (&[Task], &[usize]),
    scoring: &[Task],
    labelled: usize,
    k: usize,
    reader: &Reader,
    run: &Run,
) -> Result<(Vec<usize>, Vec<f64>)> {
    let leading = |rows: &Matrix, count: usize| {
        rows.view().row_range(0..count.min(rows.rows())).column_range(0..reader.leading).to_matrix()
    };
    // Every task counts alike. Its rows are in random order.
    let mut random = run.random("covered rows");
    let wanted = REFERENCES.max(4 * k);
    let sampled: Vec<&Task> =
        random.sample(scoring.len(), wanted).into_iter().map(|task| &scoring[task]).collect();
    let each = wanted.div_ceil(scoring.len());
    let mut rows = Matrix::zeros(0, reader.leading);
    sampled.iter().for_each(|task| rows.append_rows(&leading(task.rows(), each)));
    let order = random.permutation(rows.rows());
    let inputs = Embedding::fit(&rows.take_rows(&order), run)?;
    let with_mean = |task: &Task, rows: &Matrix| {
        let mut mean =
            inputs.standardised(&Matrix::new(1, reader.leading, task.level.mean[..reader.leading].to_vec()));
        mean.scale(MEAN_FACTOR);
        inputs.standardised(rows).beside(&mean.take_rows(&vec![0; rows.rows()]))
    };
    let parts: Vec<Matrix> =
        sampled.iter().map(|task| with_mean(task, &leading(task.rows(), each))).collect();
    let mut rows = parts[0].head(0);
    parts.iter().for_each(|part| rows.append_rows(part));
    let embedding = Embedding::fit(&rows.take_rows(&order), run)?;
    let references = embedding.apply(&rows).places;
    let of_task = |task: usize| {
        // Rows are taken from the end, so that a task does not cover the very rows that stand for it.
        let own = offered[task].rows();
        let count = labels[task].min(COVERING_ROWS);
        let last = own.view().row_range(own.rows().saturating_sub(count)..own.rows()).to_matrix();
        let points = embedding.apply(&with_mean(&offered[task], &leading(&last, count)));
        // The mean of `m` labels is worth `m / (m + 1)` of the truth, if noise and signal are alike.
        let trust = count as f32 / (count + 1) as f32;
        coverage(&references, &points.places).into_iter().map(move |own| trust * own)
    };
    let blocks = map_blocks(offered.len(), 16, |block| {
        run.check().map(|()| block.flat_map(of_task).collect::<Vec<f32>>())
    });
    let values = blocks.into_iter().collect::<Result<Vec<_>>>()?.concat();
    let luck: Vec<f32> = offered.iter().map(|_| (LUCK * random.normal()).exp() as f32).collect();
    cover(&Matrix::new(offered.len(), references.rows(), values), &luck, labelled, k, run)
}

/// As many rows as the `budget`, dealt evenly to the tasks that are `free`, if each can have one. They are ascending.
pub fn spread_rows(free: &[Task], budget: usize, sampled: &SampledRows, run: &Run) -> Option<Vec<usize>> {
    if budget < free.len() {
        return None;
    }
    let mut random = run.random("spread rows");
    let mut positions = sampled.positions_by_task(budget);
    let mut turns = Vec::new();
    for task in free {
        let mut own = positions.remove(&task.id).unwrap_or_default();
        random.shuffle(&mut own);
        turns.extend(own.into_iter().enumerate());
    }
    turns.sort_by_key(|&(turn, _)| turn);
    let mut rows: Vec<usize> = turns.into_iter().take(budget).map(|(_, position)| position).collect();
    rows.sort_unstable();
    Some(rows)
}

/// Cuts each task's `positions`, whose rows are in `sampled`, to the `count` that say most about it. They stay ascending.
pub fn narrow_to_telling_rows(
    positions: &mut [Vec<usize>],
    count: usize,
    sampled: &SampledRows,
    reader: &Reader,
    run: &Run,
) -> Result<()> {
    let mut large: Vec<&mut Vec<usize>> = positions.iter_mut().filter(|own| own.len() > count).collect();
    for batch in large.chunks_mut(64) {
        let all: Vec<usize> = batch.iter().flat_map(|own| own.iter().copied()).collect();
        let features = reader.encoder.transform(&reader.preprocessor.transform(&sampled.inputs_at(&all))?)?;
        let chosen = map_blocks(batch.len(), 1, |task| -> Result<Vec<usize>> {
            let start = batch[..task.start].iter().map(|own| own.len()).sum::<usize>();
            let own = &batch[task.start];
            let rows = features
                .view()
                .row_range(start..start + own.len())
                .column_range(0..reader.leading)
                .to_matrix();
            let run = run.part("telling rows", own[0]);
            let points = &Points::of(&rows, &run)?;
            let design =
                Design { points, representative: own.len(), importance: None, known: &[], strata: None };
            Ok(design
                .choose(count, &mut run.random("design"), &run)?
                .points
                .into_iter()
                .map(|point| own[point])
                .collect())
        });
        for (own, chosen) in batch.iter_mut().zip(chosen) {
            **own = chosen?;
            own.sort_unstable();
        }
    }
    Ok(())
}
