//! The autoencoder, `decoder(s) ≈ x`: a part of the multi-view and transformation patterns.

use super::side_targets::mean_squared_error;
use crate::matrix::Matrix;
use crate::net::{Mode, Network};

/// `weight` times the error with which `decoder` rebuilds these rows of `originals` from `codes`,
/// and the gradient of `codes`.
pub fn rebuild<'n>(
    decoder: &'n mut Network,
    codes: &Matrix,
    (originals, rows): (&Matrix, &[usize]),
    weight: f32,
    scratch: &mut Matrix,
) -> (f32, &'n Matrix) {
    let loss = mean_squared_error(decoder.forward(codes, Mode::Training), originals, rows, weight, scratch);
    (loss, decoder.backward_to_input(scratch))
}
