//! A test of whether some columns depend on others, in a linear or a smooth way.
//!
//! Under independence, a column's explained sum of squares over its variance is chi-squared, which Wilson and Hilferty's cube root
//! makes normal. Its degrees of freedom are the trace of the fit's hat matrix.

use super::{Cholesky, column_means, cross_product, dot, rbf};
use crate::Result;
use crate::matrix::Matrix;

/// The most centres of the smooth function.
const CENTRES: usize = 48;
/// A column with fewer values is not tested.
const MIN_VALUES: usize = 20;

/// For each of the `columns`, in which NaN is a gap, the standard errors by which the `inputs` explain more of it than chance would.
///
/// The inputs are in random order, and have a total variance of 1. A column that cannot be tested gets 0.
pub fn association_leads(inputs: &Matrix, columns: &Matrix) -> Result<Vec<f64>> {
    let rows = inputs.rows();
    let mut by_column = columns.transposed();
    by_column.iter_rows_mut().for_each(centre_without_gaps);
    let centred = by_column.transposed();

    let mut leads = vec![0.0f64; centred.columns()];
    for mut features in [inputs.clone(), rbf(inputs, &inputs.head(CENTRES.min(rows.div_ceil(10))), 1.0)] {
        let means = column_means(&features, None);
        features.add_to_rows(&means.into_iter().map(|mean| -mean as f32).collect::<Vec<_>>());
        let gram = cross_product(&features, &features, None);
        let moments = cross_product(&features, &centred, None);
        let factor =
            Cholesky::of_rounded(&gram, 1e-2 * gram.trace() / gram.rows() as f64 + 1e-9, gram.trace())?;
        let freedom = factor.solve(&gram).trace().max(1.0);
        let slopes = factor.solve(&moments).transposed();
        let moments = moments.transposed();
        let variance = 2.0 / (9.0 * freedom);
        for (column, values) in by_column.iter_rows().enumerate() {
            let explained = dot(moments.row(column), slopes.row(column));
            let total = f64::from(dot(values, values));
            // Where the fit leaves little, the total would overstate the noise.
            let left = (total - explained).max(1e-9 * total) / (rows as f64 - 1.0 - freedom).max(1.0);
            let noise = if rows as f64 > 3.0 * freedom { left } else { total / rows as f64 };
            if total > 0.0 {
                leads[column] = leads[column]
                    .max(((explained / noise / freedom).cbrt() - 1.0 + variance) / variance.sqrt());
            }
        }
    }
    Ok(leads)
}

/// A gap becomes 0, and so does every value if they are too few.
fn centre_without_gaps(values: &mut [f32]) {
    let present = || values.iter().filter(|value| !value.is_nan());
    let count = present().count();
    let mean = present().sum::<f32>() / count as f32;
    for value in values {
        *value = if value.is_nan() || count < MIN_VALUES { 0.0 } else { *value - mean };
    }
}
