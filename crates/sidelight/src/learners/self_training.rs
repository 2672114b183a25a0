//! Self-training on every task's unlabelled rows.
//!
//! A model's scores are smoothed within each task, and the smoothed classes become labels for the next
//! model. What is learned ends up in that model, so no task's rows are needed to predict.

use super::Fitted;
use super::ridge::NormalEquations;
use crate::likelihood::compact::{class_of, write_class};
use crate::linear::{Affine, NeighbourGraph, blocks, map_blocks};
use crate::matrix::Matrix;
use crate::tasks::{
    Centring, Labelled, SMOOTHING, SourceFeatures, TaskSample, in_rounds, sample_sizes, task_graph,
};
use crate::{Result, Run};

/// The most features of all rows together, and the most rows.
const MAX_VALUES: usize = 1 << 25;
const MAX_ROWS: usize = 40_000;
/// On the students' mean loss.
const KERNEL_PENALTY: f64 = 1e-5;
const LINEAR_PENALTY: f64 = 1e-3;
const ROUNDS: usize = 3;

/// The rows of many tasks, task by task, some with labels.
pub struct SelfTraining {
    /// Whitened.
    features: Matrix,
    equations: NormalEquations,
    /// Each task's graph, and its first row.
    graphs: Vec<(NeighbourGraph, usize)>,
    labels: Vec<KnownLabel>,
}

struct KnownLabel {
    row: usize,
    source: usize,
    class: usize,
}

/// How many of a task's rows are taken.
#[derive(Clone, Copy, Default, PartialEq)]
struct Taken {
    labelled: usize,
    unlabelled: usize,
}

impl SelfTraining {
    /// Takes as many of the sampled tasks as fit, the sources first.
    pub fn new(
        features: &SourceFeatures,
        centring: &Centring,
        sample: &TaskSample,
        run: &Run,
    ) -> Result<Self> {
        let basis = &features.basis;
        let tasks = sample.representative();
        let most = (MAX_VALUES / basis.width()).min(MAX_ROWS);
        let known: Vec<&Labelled> =
            sample.sources().iter().filter_map(|task| task.labelled.as_ref()).collect();
        let mut counts = vec![Taken::default(); tasks.len()];
        for (task, count) in
            sample_sizes(&known.iter().map(|task| &task.inputs).collect::<Vec<_>>(), most / 2)
        {
            counts[task].labelled = count;
        }
        let mut room = most.saturating_sub(counts.iter().map(|count| count.labelled).sum());
        for (count, task) in counts.iter_mut().zip(tasks) {
            count.unlabelled = task.unlabelled.rows().min(room);
            room -= count.unlabelled;
        }
        let taken: Vec<usize> = (0..tasks.len()).filter(|&task| counts[task] != Taken::default()).collect();
        let parts = in_rounds(taken.len(), "self-training", run, |place| {
            let task = &tasks[taken[place]];
            let count = counts[taken[place]];
            let mut rows =
                task.labelled.as_ref().map_or(task.unlabelled.head(0), |own| own.inputs.head(count.labelled));
            rows.append_rows(&task.unlabelled.head(count.unlabelled));
            let placed = basis.place(&rows, centring, &task.level)?;
            Ok((features.whiten(&basis.expand(&placed)), task_graph(&placed, run)?))
        })?;
        let mut all = Matrix::zeros(0, basis.width());
        let mut graphs = Vec::new();
        let mut labels = Vec::new();
        for (source, (part, graph)) in taken.into_iter().zip(parts) {
            let label = |row: usize| KnownLabel {
                row: all.rows() + row,
                source,
                class: class_of(known[source].targets.row(row)),
            };
            labels.extend((0..counts[source].labelled).map(label));
            graphs.push((graph, all.rows()));
            all.append_rows(&part);
        }
        let penalty =
            if basis.kernel().is_some() { KERNEL_PENALTY } else { LINEAR_PENALTY } * features.unit();
        let equations = NormalEquations::of_rows(&all, penalty * all.rows() as f64)?;
        Ok(Self { features: all, equations, graphs, labels })
    }

    /// Trains one student from each of the `teachers`; both read whitened features. Student `i` may use the labels
    /// of a source only if `allowed(i, source)`. All advance together, as columns side by side.
    pub fn train(
        &self,
        teachers: &[&Fitted],
        allowed: impl Fn(usize, usize) -> bool,
        run: &Run,
    ) -> Result<Vec<Affine>> {
        let scores = teachers[0].outputs;
        let mut guesses = Matrix::zeros(self.features.rows(), 0);
        for teacher in teachers {
            guesses = guesses.beside(&teacher.scores(&self.features, None)?);
        }
        let restore_labels = |guesses: &mut Matrix| {
            for &KnownLabel { row, source, class } in &self.labels {
                let models = guesses.row_mut(row).chunks_mut(scores).enumerate();
                models
                    .filter(|(model, _)| allowed(*model, source))
                    .for_each(|(_, row)| write_class(row, class));
            }
        };
        let round = |mut guesses: Matrix| -> Result<Affine> {
            restore_labels(&mut guesses);
            let mut labels = self.smoothed(&guesses, run)?;
            labels.values_mut().chunks_mut(scores).for_each(|row| write_class(row, class_of(row)));
            restore_labels(&mut labels);
            Ok(self.equations.solve(&self.features, &labels, None))
        };
        let mut students = round(guesses)?;
        for _ in 1..ROUNDS {
            students = round(students.apply(&self.features))?;
        }
        let student = |columns: std::ops::Range<usize>| {
            let weights = students.weights.view().column_range(columns.clone()).to_matrix();
            Affine::new(weights, students.bias[columns].to_vec())
        };
        Ok(blocks(students.outputs(), scores).map(student).collect())
    }

    fn smoothed(&self, scores: &Matrix, run: &Run) -> Result<Matrix> {
        let parts = map_blocks(self.graphs.len(), 1, |task| {
            let (graph, first) = &self.graphs[task.start];
            graph.smooth(&scores.view().row_range(*first..first + graph.rows()).to_matrix(), SMOOTHING, run)
        });
        let mut all = Matrix::zeros(0, scores.columns());
        for part in parts {
            all.append_rows(&part?);
        }
        Ok(all)
    }
}
