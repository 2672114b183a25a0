//! Self-training on every task's unlabelled rows.
//!
//! A model's scores are smoothed within each task, and the smoothed classes become labels for the next
//! model. What is learned ends up in that model, so no task's rows are needed to predict.

use rayon::prelude::*;

use super::comparison::sample_sizes;
use super::lessons::factor;
use super::{Basis, Centring, Graph, Labelled, Lessons, Task, in_rounds};
use crate::linear::{Affine, Cholesky, blocks, column_means, cross_product};
use crate::matrix::Matrix;
use crate::{Result, Run};

/// The features of the pool's rows, in all.
const POOL_VALUES: usize = 1 << 25;
const POOL_ROWS: usize = 40_000;
/// On the students' mean loss.
const KERNEL_PENALTY: f64 = 1e-5;
const LINEAR_PENALTY: f64 = 1e-3;
const ROUNDS: usize = 3;

/// The rows of many tasks, task by task, some with labels.
pub struct Pool {
    /// Whitened, and less `centre`.
    features: Matrix,
    centre: Vec<f64>,
    factored: Cholesky,
    graphs: Vec<Graph>,
    /// The row, its source and its class, for the rows that have a label.
    labels: Vec<(usize, usize, usize)>,
}

impl Pool {
    /// Takes as many of `tasks` as fit. The first `sources` are the sources, and the others come in random order.
    pub fn new(
        (basis, lessons): (&Basis, &Lessons),
        centring: &Centring,
        tasks: &[Task],
        sources: usize,
        run: &Run,
    ) -> Result<Self> {
        let most = (POOL_VALUES / basis.width()).min(POOL_ROWS);
        let known: Vec<&Labelled> =
            tasks[..sources].iter().filter_map(|task| task.labelled.as_ref()).collect();
        let mut counts = vec![(0, 0); tasks.len()];
        for (task, count) in
            sample_sizes(&known.iter().map(|task| &task.inputs).collect::<Vec<_>>(), most / 2)
        {
            counts[task].0 = count;
        }
        let mut room = most.saturating_sub(counts.iter().map(|count| count.0).sum());
        for (count, task) in counts.iter_mut().zip(tasks) {
            count.1 = task.unlabelled.rows().min(room);
            room -= count.1;
        }
        let taken: Vec<usize> = (0..tasks.len()).filter(|&task| counts[task] != (0, 0)).collect();
        let parts = in_rounds(taken.len(), "self-training", run, |place| {
            let (task, (with, without)) = (&tasks[taken[place]], counts[taken[place]]);
            let mut rows =
                task.labelled.as_ref().map_or(task.unlabelled.head(0), |own| own.inputs.head(with));
            rows.append_rows(&task.unlabelled.head(without));
            let placed = basis.place(&rows, centring, &task.level);
            Ok((lessons.whiten(&basis.expand(&placed)), Graph::of(&placed, run)?))
        })?;
        let (mut features, mut graphs, mut labels) =
            (Matrix::zeros(0, basis.width()), Vec::new(), Vec::new());
        for (task, (part, graph)) in taken.into_iter().zip(parts) {
            let class = |row: usize| Labelled::class_of(known[task].targets.row(row));
            labels.extend((0..counts[task].0).map(|row| (features.rows() + row, task, class(row))));
            features.append_rows(&part);
            graphs.push(graph);
        }
        let centre = column_means(&features, None);
        features.add_to_rows(&centre.iter().map(|&mean| -mean as f32).collect::<Vec<_>>());
        let penalty =
            if basis.landmarks.is_some() { KERNEL_PENALTY } else { LINEAR_PENALTY } * lessons.unit();
        let factored = factor(&cross_product(&features, &features, None), penalty * features.rows() as f64)?;
        Ok(Self { features, centre, factored, graphs, labels })
    }

    /// Trains one model from each of the `teachers`; both are on whitened features. Model `i` may use the
    /// labels of a source only if `allowed(i, source)`.
    pub fn train(
        &self,
        teachers: &[Affine],
        allowed: impl Fn(usize, usize) -> bool,
        run: &Run,
    ) -> Result<Vec<Affine>> {
        let scores = teachers[0].outputs();
        // All models advance together, as columns side by side.
        let mut models = teachers[1..].iter().fold(teachers[0].clone(), |left, right| {
            Affine::new(left.weights.beside(&right.weights), [&left.bias[..], &right.bias[..]].concat())
        });
        let centre = Matrix::new(1, self.centre.len(), self.centre.iter().map(|&mean| mean as f32).collect());
        let restore_labels = |guesses: &mut Matrix| {
            for &(row, source, class) in &self.labels {
                let models = guesses.row_mut(row).chunks_mut(scores).enumerate();
                models
                    .filter(|(model, _)| allowed(*model, source))
                    .for_each(|(_, row)| write_class(row, class));
            }
        };
        for _ in 0..ROUNDS {
            run.check()?;
            models.bias.0 = models.apply(&centre).into_values();
            let mut guesses = models.apply(&self.features);
            restore_labels(&mut guesses);
            let (width, mut rest) = (guesses.columns(), guesses.values_mut());
            let parts: Vec<_> =
                self.graphs.iter().filter_map(|graph| rest.split_off_mut(..graph.rows() * width)).collect();
            parts.into_par_iter().zip(&self.graphs).for_each(|(part, graph)| graph.smooth(part));
            guesses.values_mut().chunks_mut(scores).for_each(|row| write_class(row, Labelled::class_of(row)));
            restore_labels(&mut guesses);
            let means = column_means(&guesses, None);
            guesses.add_to_rows(&means.iter().map(|&mean| -mean as f32).collect::<Vec<_>>());
            let slopes = self.factored.solve(&cross_product(&self.features, &guesses, None));
            models = Affine::centred(&slopes, &self.centre, &means);
        }
        let model = |columns: std::ops::Range<usize>| {
            let weights = models.weights.view().column_range(columns.clone()).to_matrix();
            Affine::new(weights, models.bias[columns].to_vec())
        };
        Ok(blocks(models.outputs(), scores).map(model).collect())
    }
}

/// Writes the target of `class`.
fn write_class(row: &mut [f32], class: usize) {
    match row {
        [only] => *only = if class == 1 { 1.0 } else { -1.0 },
        _ => row.iter_mut().enumerate().for_each(|(position, value)| *value = f32::from(position == class)),
    }
}
