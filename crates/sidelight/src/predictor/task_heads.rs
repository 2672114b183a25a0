//! What a predictor needs to know of each row's task. It grows with the tasks, so it is kept beside the predictor.

use crate::linear::Affine;
use crate::matrix::{Matrix, View};

/// The tasks of a batch's rows.
pub trait RowTasks {
    /// The [run](head_to_run) that `table` holds for the row's task; empty if it holds none.
    fn head(&self, row: usize, table: usize) -> &[f32];
    /// Subtracts the shift of the row's task from its `values`.
    fn centre(&self, row: usize, values: &mut [f32]);
    /// Whether the row's task has labels of its own.
    fn has_labels(&self, row: usize) -> bool;
    /// Whether some column of the row's task has a level without an effect.
    fn lacks_level(&self, row: usize) -> bool;
}

/// Rows of no known task.
pub struct NoTasks;

impl RowTasks for NoTasks {
    fn head(&self, _: usize, _: usize) -> &[f32] {
        &[]
    }

    fn centre(&self, _: usize, _: &mut [f32]) {}

    fn has_labels(&self, _: usize) -> bool {
        false
    }

    fn lacks_level(&self, _: usize) -> bool {
        true
    }
}

/// A head as a table holds it: for each score its slopes, and then its intercept.
pub fn head_to_run(head: &Affine) -> Vec<f32> {
    head.weights.transposed().beside(&Matrix::new(head.outputs(), 1, head.bias.to_vec())).into_values()
}

/// The reverse of [`head_to_run`], for a head on `width` features.
pub fn run_to_head(run: &[f32], width: usize) -> Affine {
    let scores = View::new(run.len() / (width + 1), width + 1, run);
    Affine::new(
        scores.column_range(0..width).t().to_matrix(),
        run.chunks(width + 1).map(|score| score[width]).collect(),
    )
}
