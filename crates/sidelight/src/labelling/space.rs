//! The space in which rows are alike or not: their inputs, beside the side data that the inputs say something of.

use super::Dataset;
use super::pool::Pool;
use crate::features::{Preprocessor, Pretrained, RareValues, SideUse, prepare_side};
use crate::fit::CountedRows;
use crate::linear::{Cholesky, Embedding, column_means, cross_product, dot, principal_components, rbf};
use crate::matrix::Matrix;
use crate::side::{Problem, SideColumns};
use crate::{Error, Result, Run};

/// The variance of the side data, where that of the inputs is 1. In `benchmarks/label_budget.py`, 1 to 4 do alike, and less is worse.
const SIDE_VARIANCE: f32 = 1.5;
/// Wider side data is cut to this many principal components.
const SIDE_COLUMNS: usize = 32;
/// The rows and the kernel's centres of the test for noise.
const TESTED_ROWS: usize = 2000;
const CENTRES: usize = 48;
/// The standard errors by which the inputs must explain a side column. Of 100 columns of noise, one passes once in 150 times.
const MIN_LEAD: f64 = 4.0;
/// A column with fewer values is not tested, and is left out.
const MIN_VALUES: usize = 20;

/// A row for each of the `pool`.
pub fn of_rows(data: &Dataset<'_>, pool: &Pool, pretrained: &Pretrained, run: &Run) -> Result<Matrix> {
    pretrained.check_tables(data.inputs, data.side, run)?;
    let rows = CountedRows::at(pool.rows.clone());
    let preprocessor = Preprocessor::fit(data.inputs, data.labels, None, RareValues::Kept, pretrained, run)?;
    let bound = preprocessor.bind(data.inputs)?.reporting(pool.rows.len(), run);
    let features = bound.features(pool.rows.len(), |place| pool.rows[place])?;
    let inputs = Embedding::fit(&features, run)?.standardised(&features);
    let Some(side) = data.side else { return Ok(inputs) };
    let side = rows.with(side, |side| {
        prepare_side(side, &SideUse { is_automatic: true, naming: Vec::new() }, pretrained, run)
    })?;
    let (all, problem) =
        ((0..side.columns()).collect::<Vec<_>>(), Problem::of(std::borrow::Cow::Borrowed(&inputs)));
    let targets = match SideColumns::new("", &side, &all, &problem, run) {
        Err(Error::Input(_)) => Matrix::zeros(inputs.rows(), 0),
        columns => columns?.targets()?,
    };
    let kept = explained_columns(&inputs.head(TESTED_ROWS), &targets.head(TESTED_ROWS))?;
    if kept.is_empty() {
        run.warn("the inputs say nothing of the side data, or too few rows have any, so the rows are chosen without it");
        return Ok(inputs);
    }
    // A gap is the mean, so side data counts in proportion to the rows that have it.
    let mut side = targets.take_columns(&kept);
    let variance = |column: usize| {
        let values = || side.iter_rows().map(|row| row[column]).filter(|value| !value.is_nan());
        values().map(|value| value * value).sum::<f32>() / values().count() as f32
    };
    let factor = (SIDE_VARIANCE / (0..kept.len()).map(variance).sum::<f32>()).sqrt();
    side.values_mut()
        .iter_mut()
        .for_each(|value| *value = if value.is_nan() { 0.0 } else { factor * *value });
    if kept.len() > SIDE_COLUMNS {
        side = principal_components(&side.head(TESTED_ROWS), SIDE_COLUMNS, run)?.0.apply(&side);
    }
    Ok(inputs.beside(&side))
}

/// The columns of `side`, in which NaN is a gap, of which a linear or a smooth function of the `inputs` explains more than chance.
///
/// Under independence, a column's explained sum of squares over its variance is chi-squared, which Wilson and Hilferty's cube root
/// makes normal. Its degrees of freedom are the trace of the fit's hat matrix.
fn explained_columns(inputs: &Matrix, side: &Matrix) -> Result<Vec<usize>> {
    let (rows, mut centred) = (inputs.rows(), side.transposed());
    for column in centred.iter_rows_mut() {
        let present = || column.iter().filter(|value| !value.is_nan());
        let (count, mean) = (present().count(), present().sum::<f32>() / present().count() as f32);
        column.iter_mut().for_each(|value| {
            *value = if value.is_nan() || count < MIN_VALUES { 0.0 } else { *value - mean }
        });
    }
    let (side, most) = (centred.transposed(), rows.div_ceil(10));
    let mut is_kept = vec![false; side.columns()];
    for mut features in [inputs.clone(), rbf(inputs, &inputs.head(CENTRES.min(most)), 1.0)] {
        features.add_to_rows(
            &column_means(&features, None).into_iter().map(|mean| -mean as f32).collect::<Vec<_>>(),
        );
        let (gram, moments) =
            (cross_product(&features, &features, None), cross_product(&features, &side, None));
        let factor =
            Cholesky::of_rounded(&gram, 1e-2 * gram.trace() / gram.rows() as f64 + 1e-9, gram.trace())?;
        let (freedom, solved) = (factor.solve(&gram).trace().max(1.0), factor.solve(&moments).transposed());
        let (moments, spread) = (moments.transposed(), 2.0 / (9.0 * freedom));
        for (column, values) in centred.iter_rows().enumerate() {
            let (explained, total) =
                (dot(moments.row(column), solved.row(column)), f64::from(dot(values, values)));
            // Where the fit leaves little, the total would overstate the noise.
            let left = (total - explained).max(1e-9 * total) / (rows as f64 - 1.0 - freedom).max(1.0);
            let noise = if rows as f64 > 3.0 * freedom { left } else { total / rows as f64 };
            is_kept[column] |= total > 0.0
                && ((explained / noise / freedom).cbrt() - 1.0 + spread) > MIN_LEAD * spread.sqrt();
        }
    }
    Ok((0..is_kept.len()).filter(|&column| is_kept[column]).collect())
}
