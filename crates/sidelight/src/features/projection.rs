//! The dense view of sparse features: their leading principal components, which for text is latent semantic analysis.

use crate::data::limits;
use crate::linear::{Affine, MixedRows};
use crate::matrix::Matrix;
use crate::sparse::{Entry, SparseMatrix, add_product};
use crate::{Result, Run};

/// The most components. On the clothing reviews, 64 to 256 serve a linear model alike.
pub const MAX_COMPONENTS: usize = 128;
/// Only this many of the commonest features are projected, so that the map takes at most 4 MB.
const MAX_INPUTS: usize = 8192;

/// The map from the first features of these weighted `rows` to at most `count` components, and always one. The first `common`
/// features are the commonest, and in [`limits::GROUP_ROWS`] rows or more; there are as many rows for each component, so
/// that none shows a single row.
pub fn fit_projection(
    rows: &SparseMatrix,
    weights: Vec<f32>,
    common: usize,
    count: usize,
    run: &Run,
) -> Result<Affine> {
    let (inputs, count) = (common.min(MAX_INPUTS), count.min(rows.rows() / limits::GROUP_ROWS).max(1));
    let mut first = SparseMatrix::new(inputs);
    rows.iter_rows()
        .for_each(|row| first.push_row(row.iter().copied().filter(|entry| (entry.0 as usize) < inputs)));
    let found = (inputs > 0).then(|| {
        MixedRows::new(Matrix::zeros(rows.rows(), 0), first, weights).principal_components(count, run)
    });
    Ok(found
        .transpose()?
        .filter(|map| map.outputs() > 0)
        .unwrap_or_else(|| Affine::new(Matrix::zeros(1, 1), vec![0.0])))
}

/// Writes the components of one row.
#[inline]
pub fn project(projection: &Affine, entries: &[Entry], features: &mut [f32]) {
    let features = &mut features[..projection.outputs()];
    features.copy_from_slice(&projection.bias);
    add_product(entries, &projection.weights, features);
}

/// Whether a projection that was read from a file can be used.
pub fn is_valid(projection: &Affine) -> bool {
    projection.check(projection.inputs()).is_ok()
}

/// Returns true if the sparse features should be renewed, now that a fit would have `renewed` in place of `old` of them.
/// Nearly every batch brings some, so they are renewed as labels are: when they have grown by a quarter.
pub fn has_grown(old: usize, renewed: usize) -> bool {
    4 * renewed >= 5 * old
}
