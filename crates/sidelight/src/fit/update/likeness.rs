//! How far the labelled rows of a batch can speak for the rows of the fit.
//!
//! An effect is one level and one set of slopes for all rows. Labels from one corner of the inputs would therefore move the
//! predictions everywhere else too, so they count for less.

use crate::Result;
use crate::features::{Bound, Cell, Part, Preprocessor, Scale};
use crate::linear::column_means;
use crate::matrix::Matrix;
use crate::profile::RARE;

/// A mean within this many standard errors of the fit's is put down to chance.
const STANDARD_ERRORS: f64 = 3.0;

/// The share of its weight, from 0 to 1, that each of the `labelled` rows keeps. They have these `features`.
pub(super) fn likeness(
    inputs: &Preprocessor,
    bound: &Bound<'_>,
    labelled: &[usize],
    features: &Matrix,
) -> Result<Vec<f64>> {
    let parts = inputs.parts();
    // If a normal sample is shifted by `d` standard deviations, importance weights leave `exp(−d²)` of its effective size.
    let of_batch = (-squared_shift(&parts, features)).exp();
    let mut shares = Vec::new();
    for &row in labelled {
        shares.push(if has_new_level(&parts, bound, row)? { 0.0 } else { of_batch });
    }
    Ok(shares)
}

/// The largest squared mean of a feature, beyond what chance gives. The fit's rows had the mean 0 and a variance of at most 1.
fn squared_shift(parts: &[Part<'_>], features: &Matrix) -> f64 {
    let means = column_means(features, None);
    let by_chance = STANDARD_ERRORS.powi(2) / features.rows() as f64;
    // Dates are expected to move on.
    let steady = parts.iter().filter(|part| matches!(part.code.scale(), Scale::Quantity | Scale::Measured));
    let squares = steady.flat_map(|part| part.features.clone()).filter_map(|feature| means.get(feature));
    squares.map(|mean| mean * mean - by_chance).fold(0.0, f64::max)
}

/// Returns true if the `row` has an unseen level in a column where the fit had few such. No feature stands for it.
fn has_new_level(parts: &[Part<'_>], bound: &Bound<'_>, row: usize) -> Result<bool> {
    for part in parts {
        let Scale::Levels(levels) = part.code.scale() else { continue };
        if f64::from(levels.unseen_share) < RARE && bound.measured_cell(part, row)? == Cell::UnseenLevel {
            return Ok(true);
        }
    }
    Ok(false)
}
