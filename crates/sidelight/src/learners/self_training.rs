//! Self-training on every task's unlabelled rows.
//!
//! A model's scores are smoothed within each task, and the smoothed classes become labels for the next
//! model. What is learned ends up in that model, so no task's rows are needed to predict.

use super::ridge::NormalEquations;
use crate::encoder::FittedEncoder;
use crate::likelihood::Link;
use crate::likelihood::compact::{self, class_of, write_class};
use crate::linear::{Affine, Diffusion, NeighbourGraph, blocks, map_blocks};
use crate::matrix::Matrix;
use crate::tasks::{Centring, Labelled, SourceFeatures, TaskSample, in_rounds, sample_sizes};
use crate::{Result, Run};

/// The most features of all rows together.
const MAX_VALUES: usize = 1 << 25;
/// The most rows of linear students.
const MAX_ROWS: usize = 40_000;
/// On the students' mean loss.
const KERNEL_PENALTY: f64 = 1e-5;
const LINEAR_PENALTY: f64 = 1e-3;
const ROUNDS: usize = 3;
const NEIGHBOURS: usize = 5;
/// A small task has fewer neighbours, one for this many rows, lest they reach into other classes.
const ROWS_PER_NEIGHBOUR: usize = 20;
/// After these steps, 1% of the series is left.
const SMOOTHING: Diffusion = Diffusion { alpha: 0.7, steps: 12 };

/// The rows of many tasks, task by task, some with labels.
pub struct SelfTraining {
    /// Whitened.
    features: Matrix,
    /// Each task's graph, and its first row.
    graphs: Vec<(NeighbourGraph, usize)>,
    labels: Vec<KnownLabel>,
}

/// Self-training whose students are ridge regression. They share one factorisation, over all rounds and folds.
pub struct LinearStudents {
    rows: SelfTraining,
    equations: NormalEquations,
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
    /// Takes as many of the sampled tasks as fit in `max_rows`, the sources first.
    pub fn new(
        features: &SourceFeatures,
        centring: &Centring,
        sample: &TaskSample,
        max_rows: usize,
        run: &Run,
    ) -> Result<Self> {
        let basis = &features.basis;
        let tasks = sample.representative();
        let most = (MAX_VALUES / basis.width()).min(max_rows);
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
            let graph =
                NeighbourGraph::new(&placed, NEIGHBOURS.min(placed.rows() / ROWS_PER_NEIGHBOUR), run)?;
            Ok((features.whiten(&basis.expand(&placed)), graph))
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
        Ok(Self { features: all, graphs, labels })
    }

    /// The last student of any learner, whose scores this `link` turns into probabilities. `fit` takes features and a class
    /// for each row, in the compact coding. It gets the labels of a source only if that is `allowed`.
    pub fn train(
        &self,
        teacher: FittedEncoder,
        link: Link,
        allowed: impl Fn(usize) -> bool,
        fit: impl Fn(&Matrix, &Matrix) -> Result<FittedEncoder>,
        run: &Run,
    ) -> Result<FittedEncoder> {
        let mut model = teacher;
        for _ in 0..ROUNDS {
            let probabilities = link.means(model.transform(&self.features)?);
            let guesses = compact::head(&Affine::sum_of_parts(1, model.width())).apply(&probabilities);
            let scores = guesses.columns();
            let labels = self.relabelled(guesses, scores, |_, source| allowed(source), run)?;
            model = fit(&self.features, &labels)?;
        }
        Ok(model)
    }

    /// The next labels of models whose `guesses` are side by side, with this many `scores` each. Model `i` gets the true
    /// labels of a source only if `allowed(i, source)`.
    fn relabelled(
        &self,
        mut guesses: Matrix,
        scores: usize,
        allowed: impl Fn(usize, usize) -> bool,
        run: &Run,
    ) -> Result<Matrix> {
        let restore_labels = |guesses: &mut Matrix| {
            for &KnownLabel { row, source, class } in &self.labels {
                for (model, guess) in guesses.row_mut(row).chunks_mut(scores).enumerate() {
                    if allowed(model, source) {
                        write_class(guess, class);
                    }
                }
            }
        };
        restore_labels(&mut guesses);
        let mut labels = self.smoothed(&guesses, run)?;
        labels.values_mut().chunks_mut(scores).for_each(|row| write_class(row, class_of(row)));
        restore_labels(&mut labels);
        Ok(labels)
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

impl LinearStudents {
    pub fn new(
        features: &SourceFeatures,
        centring: &Centring,
        sample: &TaskSample,
        run: &Run,
    ) -> Result<Self> {
        let rows = SelfTraining::new(features, centring, sample, MAX_ROWS, run)?;
        let penalty = if features.basis.kernel().is_some() { KERNEL_PENALTY } else { LINEAR_PENALTY };
        let summed_penalty = penalty * features.unit() * rows.features.rows() as f64;
        Ok(Self { equations: NormalEquations::of_rows(&rows.features, summed_penalty)?, rows })
    }

    /// Trains one student from each of the `teachers`; both read whitened features. Student `i` may use the labels
    /// of a source only if `allowed(i, source)`. All advance together, as columns side by side.
    pub fn train(
        &self,
        teachers: &[&Affine],
        allowed: impl Fn(usize, usize) -> bool,
        run: &Run,
    ) -> Result<Vec<Affine>> {
        let features = &self.rows.features;
        let scores = teachers[0].outputs();
        let mut guesses = Matrix::zeros(features.rows(), 0);
        for teacher in teachers {
            guesses = guesses.beside(&teacher.apply(features));
        }
        let round = |guesses: Matrix| -> Result<Affine> {
            let labels = self.rows.relabelled(guesses, scores, &allowed, run)?;
            Ok(self.equations.solve(features, &labels, None))
        };
        let mut students = round(guesses)?;
        for _ in 1..ROUNDS {
            students = round(students.apply(features))?;
        }
        let student = |columns: std::ops::Range<usize>| {
            let weights = students.weights.view().column_range(columns.clone()).to_matrix();
            Affine::new(weights, students.bias[columns].to_vec())
        };
        Ok(blocks(students.outputs(), scores).map(student).collect())
    }
}
