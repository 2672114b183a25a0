//! A test that needs no labels: can the inputs predict any of the side data?
//!
//! Prediction sees only the inputs, so side data that is independent of them can teach almost nothing.
//! There are far more rows with side data than with labels, so this test is much sharper than validation.

use crate::linear::{Kernel, RidgePath, kernel_centres};
use crate::patterns::Direct;
use crate::side::{Problem, Space};
use crate::uncertainty::mean_and_error;
use crate::{Error, Result, Run};

const ROWS: usize = 3000;
const COLUMNS: usize = 256;
const CENTRES: usize = 300;
/// With fewer rows the test would miss real side data, so it passes everything.
const MIN_ROWS: usize = 40;

/// Whether leave-one-out kernel ridge regression beats the mean, over all side columns or clearly on one.
pub fn side_is_predictable(problem: &Problem<'_>, run: &Run) -> Result<bool> {
    let space = match Space::of_side(&Direct::default().into(), problem, None, &[], run) {
        Err(Error::Input(_)) => return Ok(false),
        space => space?,
    };
    if space.rows.len() < MIN_ROWS {
        return Ok(true);
    }
    let mut random = run.random("screen");
    let rows = random.sample(space.rows.len(), ROWS);
    let columns = random.sample(space.points.columns(), COLUMNS);
    let side = space.points.take_rows(&rows).take_columns(&columns);
    let x = problem.features.take_rows(&rows.iter().map(|&row| space.rows[row]).collect::<Vec<_>>());
    let kernel = Kernel::gaussian(kernel_centres(&x, CENTRES, 1, &mut random), &x).with_trend().whitened()?;
    let path = RidgePath::new(&kernel.transform(&x), &side, None)?;
    let mean = path.leave_one_out(1e9 * path.spread());

    // Many junk columns would push a shared penalty up, so a light one is tried too.
    for penalty in [path.best_penalty(), path.spread()] {
        let predicted = path.leave_one_out(penalty);
        let gain = |row: usize, column: usize| {
            let error = |predicted: f32| f64::from(predicted - side[(row, column)]).powi(2);
            error(mean[(row, column)]) - error(predicted[(row, column)])
        };
        let z = |columns: std::ops::Range<usize>| {
            let gains: Vec<f64> =
                (0..rows.len()).map(|row| columns.clone().map(|at| gain(row, at)).sum()).collect();
            let (gain, error) = mean_and_error(&gains, None);
            gain / error.max(1e-12)
        };
        let by_chance = (2.0 * (columns.len() as f64).ln()).sqrt();
        if z(0..columns.len()) > 1.0
            || (0..columns.len()).any(|column| z(column..column + 1) > by_chance + 1.0)
        {
            return Ok(true);
        }
    }
    Ok(false)
}
