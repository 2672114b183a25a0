//! Reads one part of a table, task by task.

use std::borrow::Cow;

use super::samples::{Piece, Reservoir};
use super::{LabelDetails, Reader, RowsByTask, Samples, task_ids};
use crate::data::{Categories, Labels, Table, Target, row_key};
use crate::features::Bound;
use crate::linear::map_blocks;
use crate::matrix::Matrix;
use crate::tensor::Tensor;
use crate::{Result, Run, ensure};

/// Tasks that one thread reads and serves at a time, and the most values in their samples.
const BATCH_TASKS: usize = 256;
const BATCH_VALUES: usize = 1 << 21;
/// Values converted at a time.
const BLOCK_VALUES: usize = 1 << 18;

/// A table, ready to be read task by task.
pub struct Shard<'a> {
    reader: &'a Reader,
    bound: Bound<'a>,
    /// Each row's task.
    pub ids: Cow<'a, Categories>,
    /// Each task's rows.
    groups: RowsByTask,
    target: Option<Target>,
    details: LabelDetails<'a>,
    /// The map from the sparse view to what it adds to the scores.
    sparse: Option<Matrix>,
    first_row: usize,
}

impl Reader {
    /// Opens a table that follows `first_row` other rows.
    pub fn open<'a>(
        &'a self,
        table: &'a Table<'a>,
        ids: Option<&'a Categories>,
        labels: Option<&Labels>,
        first_row: usize,
    ) -> Result<Shard<'a>> {
        let bound = self.preprocessor.bind(table)?;
        let ids = task_ids(ids, table.rows())?;
        let target =
            self.coding.as_ref().zip(labels).map(|(coding, labels)| coding.encode(labels)).transpose()?;
        Ok(Shard {
            reader: self,
            bound,
            groups: RowsByTask::of(&ids),
            ids,
            target,

            details: LabelDetails::default(),
            sparse: None,
            first_row,
        })
    }
}

impl<'a> Shard<'a> {
    /// With these weights and times.
    pub fn with_details(self, details: LabelDetails<'a>) -> Self {
        Self { details, ..self }
    }

    /// Reports to `run` how far it is with embedding the rows of all tasks.
    pub fn reporting(self, run: &Run) -> Self {
        let Reader { max_rows, max_labels, .. } = self.reader;
        let of_task = |task: usize| {
            let rows = self.groups.rows(task);
            let labels = rows.iter().filter(|&&row| self.label(row as usize).is_some()).count();
            labels.min(*max_labels) + (rows.len() - labels).min(*max_rows)
        };
        let rows = if self.reader.preprocessor.embeds() {
            (0..self.ids.levels().len()).map(of_task).sum()
        } else {
            0
        };
        Self { bound: self.bound.reporting(rows, run), ..self }
    }

    /// Notes for each labelled row what this `map` of the sparse view adds to its scores.
    pub fn with_sparse_scores(self, map: Option<Matrix>) -> Self {
        Self { sparse: map, ..self }
    }

    /// `work` on the pieces of the `wanted` tasks, a batch at a time, in order.
    pub fn map<T: Send>(
        &self,
        wanted: impl Fn(&str) -> bool,
        stage: &str,
        run: &Run,
        work: impl Fn(Vec<(String, Piece)>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let mut batches = Vec::<Vec<usize>>::new();
        let mut values = 0;
        for task in (0..self.ids.levels().len()).filter(|&task| wanted(&self.ids.levels()[task])) {
            match batches.last_mut() {
                Some(batch) if batch.len() < BATCH_TASKS && values < BATCH_VALUES => batch.push(task),
                _ => {
                    batches.push(vec![task]);
                    values = 0;
                }
            }
            values += self.groups.rows(task).len().min(self.reader.max_rows) * self.reader.width();
        }
        in_rounds(batches.len(), stage, run, |batch| work(self.pieces(&batches[batch], run)?))
    }

    /// The pieces of the `wanted` tasks.
    pub fn samples(&self, wanted: impl Fn(&str) -> bool, run: &Run) -> Result<Samples> {
        Ok(Samples(self.map(wanted, "reading tasks", run, Ok)?.into_iter().flatten().collect()))
    }

    fn label(&self, row: usize) -> Option<f32> {
        self.target.as_ref().filter(|target| target.is_labelled(row)).map(|target| target.label(row))
    }

    /// Whether a row is within the `cutoffs` of its task.
    fn is_sampled(&self, row: usize, cutoffs: [u64; 2]) -> bool {
        row_key(self.reader.seed, (self.first_row + row) as u64)
            <= cutoffs[usize::from(self.label(row).is_some())]
    }

    /// For each kind of row, the greatest key that this task keeps.
    fn cutoffs(&self, task: usize, most: [usize; 2]) -> [u64; 2] {
        let rows = self.groups.rows(task);
        let mut keys = [Vec::new(), Vec::new()];
        if rows.len() > most[0].min(most[1]) {
            for row in rows.iter().map(|&row| row as usize) {
                keys[usize::from(self.label(row).is_some())]
                    .push(row_key(self.reader.seed, (self.first_row + row) as u64));
            }
        }
        [0, 1].map(|kind| match keys[kind].len() > most[kind] {
            true => *keys[kind].select_nth_unstable(most[kind] - 1).1,
            false => u64::MAX,
        })
    }

    fn pieces(&self, tasks: &[usize], run: &Run) -> Result<Vec<(String, Piece)>> {
        let Reader { seed, max_rows, max_labels, encoder, .. } = self.reader;
        let width = encoder.width();
        let most = [*max_rows, *max_labels];
        let empty = |&task: &usize| {
            let mut kinds = most.map(|most| Reservoir { most, ..Reservoir::default() });
            let rows = self.groups.rows(task);
            let likely = &mut kinds[usize::from(self.label(rows[0] as usize).is_some())];
            likely.numbers.reserve(rows.len().min(likely.most));
            likely.inputs.reserve(rows.len().min(likely.most) * width);
            let piece = Piece { seed: *seed, sums: Tensor(vec![0.0; width]), kinds };
            (self.ids.levels()[task].clone(), piece)
        };
        let mut pieces: Vec<_> = tasks.iter().map(empty).collect();
        let cutoffs: Vec<_> = tasks.iter().map(|&task| self.cutoffs(task, most)).collect();
        let places = tasks.iter().enumerate();
        let rows = places
            .flat_map(|(place, &task)| self.groups.rows(task).iter().map(move |&row| (place, row as usize)));
        let reads_all = self.reader.sums_all_rows();
        let is_read = |&(place, row): &(usize, usize)| reads_all || self.is_sampled(row, cutoffs[place]);
        if !reads_all {
            for (place, row) in rows.clone().filter(|row| !is_read(row)) {
                pieces[place].1.kinds[usize::from(self.label(row).is_some())].seen += 1;
            }
        }
        let mut rows = rows.filter(is_read);
        loop {
            run.check()?;
            let block: Vec<_> = rows
                .by_ref()
                .take((BLOCK_VALUES / width.max(self.reader.preprocessor.width())).max(64))
                .collect();
            if block.is_empty() {
                return Ok(pieces);
            }
            let features = self.bound.features(block.len(), |position| block[position].1)?;
            let encoded: Cow<'_, Matrix> = encoder.apply(&features)?;
            ensure!(
                encoder.is_identity() || encoded.is_finite(),
                Input,
                "the encoder's output is not finite; check the rows for extreme values"
            );
            for (&(place, row), values) in block.iter().zip(encoded.iter_rows()) {
                let piece = &mut pieces[place].1;
                let label = self.label(row);
                let number = (self.first_row + row) as u64;
                piece.sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += f64::from(value));
                let kind = usize::from(label.is_some());
                let reservoir = &mut piece.kinds[kind];
                reservoir.seen += 1;
                if self.is_sampled(row, cutoffs[place]) {
                    reservoir.numbers.push(number);
                    reservoir.inputs.extend_from_slice(values);
                    reservoir.labels.extend(label);
                    label.iter().for_each(|_| reservoir.details.extend(self.details.of(row)));
                    if let Some(map) = self.sparse.as_ref().filter(|_| label.is_some()) {
                        let mut scores = Matrix::zeros(1, map.columns());
                        self.bound.without_embeddings(row..row + 1)?.1.add_product(map, &mut scores);
                        reservoir.sparse_scores.extend_from_slice(scores.values());
                    }
                }
            }
        }
    }
}

/// `work` on each of `count` jobs, in order, on the run's threads, with progress between rounds of them.
pub fn in_rounds<T: Send>(
    count: usize,
    stage: &str,
    run: &Run,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let mut results = Vec::with_capacity(count);
    for round in crate::linear::blocks(count, 128) {
        run.report(stage, round.start, count)?;
        for result in map_blocks(round.len(), 1, |job| work(round.start + job.start)) {
            results.push(result?);
        }
    }
    run.report(stage, count, count)?;
    Ok(results)
}
