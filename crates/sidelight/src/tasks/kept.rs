//! What a model keeps of each task's rows, so that it can serve the task again when new labels come.

use serde::{Deserialize, Serialize};

use super::{Labelled, Level, NamedRow, Ragged, Reader, Summary, Task};
use crate::Result;
use crate::matrix::Matrix;
use crate::store::Tensor;

/// Values of unlabelled rows that a model keeps, over all tasks that are not sources.
const BUDGET: usize = 1 << 24;
/// A smaller sample says less about a task than its moments do.
const LEAST_SAMPLE: usize = 64;

/// For each task its mean, its labelled rows unless it is a source, and either a sample of its other
/// rows or its moments.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Kept {
    means: Ragged<f32>,
    unlabelled: Ragged<f32>,
    /// Each row's inputs, targets and weight.
    labelled: Ragged<f32>,
    moments: Ragged<f32>,
    /// The labelled rows that came with an id.
    #[serde(default)]
    named: Ragged<u64>,
}

impl Kept {
    /// The unlabelled rows that each of this many tasks may keep.
    pub fn allowance(tasks: usize, width: usize) -> usize {
        BUDGET / tasks.max(1) / width
    }

    /// Adds a task. It keeps at most `allowance` unlabelled rows, and with `None` no real row at all.
    pub fn push(
        &mut self,
        task: &Task,
        summary: &Summary,
        is_source: bool,
        allowance: Option<usize>,
    ) -> Result<()> {
        self.means.push(task.level.mean.iter().copied());
        self.named.push(NamedRow::to_run(&task.named));
        let allowed = allowance.map(|allowance| if is_source { usize::MAX } else { allowance });
        let rows = allowed
            .filter(|&rows| task.remembered.is_none() && rows >= task.unlabelled.rows().min(LEAST_SAMPLE));
        let count = rows.unwrap_or(0).min(task.unlabelled.rows());
        self.unlabelled.push(task.unlabelled.values()[..count * task.unlabelled.columns()].iter().copied());
        self.moments.push(if rows.is_none() { summary.to_run(false) } else { Vec::new() });
        let own = match task.labelled.as_ref().filter(|_| !is_source) {
            Some(own) if allowance.is_none() => Some(own.to_stand_ins()?),
            own => own.cloned(),
        };
        let packed = |own: Labelled| {
            own.inputs
                .beside(&own.targets)
                .beside(&Matrix::new(own.inputs.rows(), 1, own.weights.0))
                .into_values()
        };
        self.labelled.push(own.map(packed).unwrap_or_default());
        Ok(())
    }

    /// The mean of a task's rows.
    #[inline]
    pub fn mean(&self, position: usize) -> &[f32] {
        self.means.get(position)
    }

    /// The task with these counts of rows and labels, as far as it was kept. A source's labelled rows are
    /// given. `summary_width` is that of the comparison, and `stand_ins` says that no real row was kept.
    pub fn task(
        &self,
        (position, id): (usize, &str),
        (rows, labels): (usize, usize),
        source: Option<&Labelled>,
        (reader, summary_width, stand_ins): (&Reader, usize, bool),
    ) -> Task {
        let (width, scores) = (reader.width(), reader.scores());
        let matrix = |run: &[f32], columns: usize| Matrix::new(run.len() / columns, columns, run.to_vec());
        let level = Level { rows, mean: Tensor(self.mean(position).to_vec()) };
        let own = Some(matrix(self.labelled.get(position), width + scores + 1)).filter(|own| own.rows() > 0);
        let own = own.map(|own| Labelled {
            inputs: own.view().column_range(0..width).to_matrix(),
            targets: own.view().column_range(width..width + scores).to_matrix(),
            weights: own.iter_rows().map(|row| row[width + scores]).collect(),
            count: if stand_ins { labels } else { own.rows() },
            stand_ins,
            level: Level::default(),
        });
        let (unlabelled, labelled) = (matrix(self.unlabelled.get(position), width), source.cloned().or(own));
        let mut task = Task::new(id.to_owned(), (level, labels), unlabelled, labelled, reader.sampling());
        task.named = NamedRow::from_run(self.named.get(position));
        let moments = self.moments.get(position);
        task.remembered = (!moments.is_empty()).then(|| Summary::from_run(moments, summary_width));
        task
    }

    /// The rows that it holds without a label, and with one.
    pub fn rows(&self, reader: &Reader) -> (usize, usize) {
        (
            self.unlabelled.size() / reader.width(),
            self.labelled.size() / (reader.width() + reader.scores() + 1),
        )
    }

    fn fields(&self) -> [&Ragged<f32>; 4] {
        [&self.means, &self.unlabelled, &self.labelled, &self.moments]
    }

    /// Adds the tasks of `more`.
    pub fn append(&mut self, more: &Self) {
        let fields = [&mut self.means, &mut self.unlabelled, &mut self.labelled, &mut self.moments];
        fields.into_iter().zip(more.fields()).for_each(|(field, more)| field.append(more));
        self.named.append(&more.named);
    }

    /// These tasks, in this order.
    pub fn take(&self, positions: &[usize]) -> Self {
        let [means, unlabelled, labelled, moments] = self.fields().map(|field| field.take(positions));
        Self { means, unlabelled, labelled, moments, named: self.named.take(positions) }
    }

    /// Records that no row of its `count` tasks has an id.
    pub fn without_row_ids(&mut self, count: usize) {
        self.named = Ragged::default();
        (0..count).for_each(|_| self.named.push([]));
    }

    /// Whether, as read from a file, it describes `count` tasks. `facts` gives each one's rows and labels,
    /// and whether it is a source.
    pub fn is_sound(
        &self,
        count: usize,
        (reader, summary_width): (&Reader, usize),
        facts: impl Fn(usize) -> ((usize, usize), bool),
    ) -> bool {
        let (width, packed) = (reader.width(), reader.width() + reader.scores() + 1);
        self.means.is_sound(count, |_, run| run.len() == width)
            && self.named.is_sound(count, |_, run| run.len() % 3 == 0)
            && self.unlabelled.is_sound(count, |_, run| run.len() % width == 0)
            && self.labelled.is_sound(count, |task, run| {
                let ((_, labels), is_source) = facts(task);
                run.len() % packed == 0
                    && run.chunks(packed).all(|row| row[packed - 1] > 0.0)
                    && (labels > 0) == (is_source || !run.is_empty())
            })
            && self.moments.is_sound(count, |task, run| match run {
                [] => facts(task).0.1 > 0 || !self.unlabelled.get(task).is_empty(),
                run => Summary::is_run(run, summary_width),
            })
    }
}
