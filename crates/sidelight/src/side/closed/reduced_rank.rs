//! Ridge regression of side data with gaps, and its reduction in rank.

use std::collections::BTreeMap;

use crate::linear::{Affine, RidgePath, principal_components, ridge};
use crate::matrix::Matrix;
use crate::{Result, Run};

/// Sets of columns with the same gaps that each get their own tuned penalty. The rest reuse the last.
const TUNED_SETS: usize = 3;

/// A fitted regression.
pub struct Regression {
    /// Features to predictions.
    pub map: Affine,
    /// The sum of squared leave-one-out errors of the columns whose penalty was tuned.
    pub error: f64,
}

/// Ridge regression of each column of `y` on the rows where it is not NaN, with the penalty that
/// has the least leave-one-out error.
pub fn regress(x: &Matrix, y: &Matrix, weights: &[f32], run: &Run) -> Result<Regression> {
    let mut alike = BTreeMap::<Vec<bool>, Vec<usize>>::new();
    for column in 0..y.columns() {
        alike.entry(y.iter_rows().map(|row| row[column].is_nan()).collect()).or_default().push(column);
    }
    let mut map = Affine::new(Matrix::zeros(x.columns(), y.columns()), vec![0.0; y.columns()]);
    let mut error = 0.0;
    let mut penalty = 1.0;
    let mut tuned = 0;
    for (gaps, columns) in alike {
        run.check()?;
        let rows: Vec<usize> = (0..x.rows()).filter(|&row| !gaps[row]).collect();
        if rows.len() < 2 {
            continue;
        }
        let own_weights: Vec<f32> = rows.iter().map(|&row| weights[row]).collect();
        let own_x = x.take_rows(&rows);
        let own_y = y.take_rows(&rows).take_columns(&columns);
        let part = if tuned < TUNED_SETS {
            let path = RidgePath::new(&own_x, &own_y, Some(&own_weights))?;
            penalty = path.best_penalty();
            tuned += 1;
            error += path.leave_one_out_error(penalty);
            path.solve(penalty)
        } else {
            ridge(&own_x, &own_y, Some(&own_weights), penalty)?
        };
        for (position, &column) in columns.iter().enumerate() {
            (0..x.columns()).for_each(|input| map.weights[(input, column)] = part.weights[(input, position)]);
            map.bias[column] = part.bias[position];
        }
    }
    Ok(Regression { map, error })
}

/// `map` followed by the leading principal axes of its outputs on `x`. After least squares this is
/// reduced-rank regression: the `width` features from which a linear `β` predicts best.
pub fn reduce_rank(map: &Affine, x: &Matrix, width: usize, run: &Run) -> Result<Affine> {
    Ok(map.then(&principal_components(&map.apply(x), width, run)?.0))
}
