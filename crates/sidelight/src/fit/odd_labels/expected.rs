//! How far out a suspect's label should lie, by its inputs. Three simple models say, and none sees that label:
//!
//! - A ridge regression learns from the regular labels alone, and follows their linear law all the way out. It explains the order of 400 items.
//! - Another learns every label's *size*, `asinh((label − centre) / spread)`, which grows only as a logarithm, so that a typo cannot
//!   sway it. It explains labels that multiply, and those of a level or a task whose other labels are large too.
//! - A [threshold](super::threshold) on one feature explains the timeouts that all come at full load.

use super::Screen;
use super::threshold::by_threshold;
use crate::data::{Labels, MISSING, RawRows};
use crate::features::{HEAVY_JUMP, Preprocessor, RareValues};
use crate::linear::RidgePath;
use crate::matrix::Matrix;
use crate::{Result, Run};

/// The largest feature on the way out. Its products stay finite in single precision.
const LARGEST: f64 = 1e20;
/// With fewer regular rows, nothing is learned.
const MIN_ROWS: usize = 3;

/// For each of the `suspects`, the largest distance from the centre that the three give.
pub fn expected_distances(
    suspects: &RawRows,
    regular: &RawRows,
    screen: &Screen,
    run: &Run,
) -> Result<Vec<f64>> {
    if regular.task.len() < MIN_ROWS {
        return Ok(vec![0.0; suspects.task.len()]);
    }
    let by_law = by_linear_law(suspects, regular, screen, run)?;
    let mut all = suspects.clone();
    all.append(regular)?;
    let features = features_and_tasks(&all, suspects.task.len(), run)?;
    let by_size = by_sizes(&features, &all, screen)?;
    let by_threshold = by_threshold(&features, numbers(suspects), screen);
    let largest = |(row, &label): (usize, &f64)| {
        let predicted = [by_law[row], by_size[row], by_threshold[row]];
        predicted.into_iter().map(|own| explained_distance(label - screen.centre, own)).fold(0.0, f64::max)
    };
    Ok(numbers(suspects).iter().enumerate().map(largest).collect())
}

/// How much of a label's `offset` from the centre a `predicted` one explains. One on the other side, or far beyond, explains none.
pub fn explained_distance(offset: f64, predicted: f64) -> f64 {
    if (0.0..=HEAVY_JUMP).contains(&(predicted / offset)) { predicted.abs() } else { 0.0 }
}

fn numbers(rows: &RawRows) -> &[f64] {
    rows.labels.as_ref().and_then(Labels::numbers).unwrap_or_default()
}

/// Each of the `rows`' labels as `shape((label − centre) / spread)`.
fn targets(rows: &RawRows, screen: &Screen, shape: fn(f64) -> f64) -> Matrix {
    let labels = numbers(rows);
    Matrix::from_fn(labels.len(), 1, |row, _| shape((labels[row] - screen.centre) / screen.spread) as f32)
}

/// Each suspect's predicted offset from the centre.
fn by_linear_law(suspects: &RawRows, regular: &RawRows, screen: &Screen, run: &Run) -> Result<Vec<f64>> {
    let inputs = Preprocessor::fit(&regular.inputs, None, None, RareValues::Kept, &false.into(), run)?;
    let path =
        RidgePath::new(&inputs.transform(&regular.inputs)?, &targets(regular, screen, |own| own), None)?;
    let bound = inputs.bind(&suspects.inputs)?;
    let mut features = bound.features(suspects.task.len(), |row| row)?;
    // Here every number is believed, however far out it is.
    for (part, code) in inputs.numbers() {
        for row in 0..features.rows() {
            let scaled = (bound.number(&part, row)? - code.centre) * code.factor;
            if !scaled.is_nan() {
                features[(row, part.features.start)] = scaled.clamp(-LARGEST, LARGEST) as f32;
            }
        }
    }
    let predicted = path.solve(path.tuned_penalty()).apply(&features);
    Ok(predicted.values().iter().map(|&own| f64::from(own) * screen.spread).collect())
}

/// The features of `all` rows, and a flag for the task of each of the first `suspects`.
fn features_and_tasks(all: &RawRows, suspects: usize, run: &Run) -> Result<Matrix> {
    let inputs = Preprocessor::fit(&all.inputs, None, None, RareValues::Kept, &false.into(), run)?;
    let task = all.task.codes();
    let mut tasks: Vec<u32> = task[..suspects].iter().copied().filter(|&own| own != MISSING).collect();
    tasks.sort_unstable();
    tasks.dedup();
    let in_tasks = Matrix::from_fn(task.len(), tasks.len(), |row, at| f32::from(task[row] == tasks[at]));
    Ok(inputs.transform(&all.inputs)?.beside(&in_tasks))
}

/// The predicted offset of each of `all` rows, by all the others.
fn by_sizes(features: &Matrix, all: &RawRows, screen: &Screen) -> Result<Vec<f64>> {
    let path = RidgePath::new(features, &targets(all, screen, f64::asinh), None)?;
    let predicted = path.leave_one_out(path.best_penalty());
    Ok(predicted.values().iter().map(|&size| f64::from(size).sinh() * screen.spread).collect())
}
