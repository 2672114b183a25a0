//! The sparse view, and the dense features that a linear learner reads beside it.

use crate::linear::MixedRows;
use crate::matrix::Matrix;
use crate::sparse::SparseMatrix;

/// The sparse view of some rows.
#[derive(Debug, Clone)]
pub struct SparseRows {
    pub matrix: SparseMatrix,
    /// The dense features that are no components of it.
    pub(super) own_features: Vec<usize>,
    /// Those of them that are no embeddings and no views of a signal.
    pub(super) plain_features: Vec<usize>,
}

impl SparseRows {
    /// These rows, in this order.
    pub fn take_rows(&self, rows: &[usize]) -> Self {
        Self {
            matrix: self.matrix.take_rows(rows),
            own_features: self.own_features.clone(),
            plain_features: self.plain_features.clone(),
        }
    }

    /// The same rows, beside which a linear learner reads no embeddings and no views.
    pub fn without_embeddings(&self) -> Self {
        Self { own_features: self.plain_features.clone(), ..self.clone() }
    }

    /// These `rows` as a linear learner reads them: the `dense` features that are no components, and then the sparse ones.
    pub fn beside(&self, dense: &Matrix, rows: &[usize], weights: Vec<f32>) -> MixedRows {
        let own = Matrix::from_fn(rows.len(), self.own_features.len(), |i, j| {
            dense[(rows[i], self.own_features[j])]
        });
        MixedRows::new(own, self.matrix.take_rows(rows), weights)
    }

    /// The `weights` of such rows as those of all `width` dense features, and those of the sparse ones.
    pub fn split(&self, weights: &Matrix, width: usize) -> (Matrix, Matrix) {
        let mut dense = Matrix::zeros(width, weights.columns());
        self.own_features
            .iter()
            .zip(weights.iter_rows())
            .for_each(|(&feature, row)| dense.row_mut(feature).copy_from_slice(row));
        (dense, weights.view().row_range(self.own_features.len()..weights.rows()).to_matrix())
    }
}
