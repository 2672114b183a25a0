//! Side data as something to predict: squared error for numbers, and softmax for categories.

use super::Context;
use crate::Result;
use crate::matrix::Matrix;
use crate::net::{Loss, Mode, Network, Targets};
use crate::side::columns::{SideColumns, one_hot};

/// `weight` times the mean over rows and columns of `(output − target)²`. NaN targets are skipped.
pub fn mean_squared_error(
    outputs: &Matrix,
    targets: &Matrix,
    rows: &[usize],
    weight: f32,
    gradient: &mut Matrix,
) -> f32 {
    let scale = 2.0 * weight / outputs.columns() as f32;
    Loss::Squared.evaluate(outputs, targets.into(), rows, None, scale, gradient)
}

/// The side columns to predict, by row.
pub struct SideTargets {
    /// The rows that have any.
    pub rows: Vec<usize>,
    /// The numeric columns, standardised, with NaN for a gap.
    numbers: Matrix,
    /// Each categorical column's codes and number of levels.
    categories: Vec<(Vec<u32>, usize)>,
    part: Matrix,
    part_gradient: Matrix,
    gradient: Matrix,
}

impl SideTargets {
    /// The columns themselves, or their k-means cluster.
    pub fn new(context: &Context<'_>, columns: &SideColumns, clusters: Option<usize>) -> Result<Self> {
        let table = &columns.table;
        let mut numbers = Matrix::zeros(table.rows(), 0);
        let mut categories = Vec::new();
        if let Some(count) = clusters {
            categories.push(columns.clusters(count, &context.run)?);
        } else {
            let mut numeric = Vec::new();
            for column in 0..table.columns() {
                match columns.levels(column) {
                    Some((codes, count)) => categories.push((codes.to_vec(), count)),
                    None => numeric.push(column),
                }
            }
            if categories.is_empty() {
                numbers = columns.targets()?;
            } else if !numeric.is_empty() {
                numbers = SideColumns::new("", table, &numeric, context.problem, &context.run)?.targets()?;
            }
        }
        let (part, part_gradient, gradient) = Default::default();
        Ok(Self { rows: columns.rows.clone(), numbers, categories, part, part_gradient, gradient })
    }

    /// The outputs that predict them: one for each number and each level.
    pub fn width(&self) -> usize {
        self.numbers.columns() + self.categories.iter().map(|(_, count)| count).sum::<usize>()
    }

    /// Numbers and one-hot codes, for least squares. A gap is NaN.
    pub fn dense(&self, rows: &[usize]) -> Matrix {
        let join =
            |left: Matrix, (codes, count): &(Vec<u32>, usize)| left.beside(&one_hot(codes, *count, rows));
        self.categories.iter().fold(self.numbers.take_rows(rows), join)
    }

    /// `weight` times the mean over columns of the loss of `network(inputs)`, and the gradient of `inputs`.
    pub fn evaluate<'n>(
        &mut self,
        network: &'n mut Network,
        inputs: &Matrix,
        rows: &[usize],
        weight: f32,
    ) -> (f32, &'n Matrix) {
        let Self { numbers, categories, part, part_gradient, gradient, .. } = self;
        let outputs = network.forward(inputs, Mode::Training);
        let share = weight / (numbers.columns() + categories.len()) as f32;
        let numeric = (Loss::Squared, Targets::from(&*numbers), numbers.columns(), 2.0 * share);
        let named =
            categories.iter().map(|(codes, count)| (Loss::Softmax, Targets::Classes(codes), *count, share));
        gradient.resize(rows.len(), outputs.columns());
        let mut total = 0.0;
        let mut start = 0;
        for (loss, targets, width, scale) in named.chain([numeric]).filter(|part| part.2 > 0) {
            part.resize(rows.len(), width);
            for (part, outputs) in part.iter_rows_mut().zip(outputs.iter_rows()) {
                part.copy_from_slice(&outputs[start..start + width]);
            }
            total += loss.evaluate(part, targets, rows, None, scale, part_gradient);
            for (slopes, part) in gradient.iter_rows_mut().zip(part_gradient.iter_rows()) {
                slopes[start..start + width].copy_from_slice(part);
            }
            start += width;
        }
        (total, network.backward_to_input(gradient))
    }
}
