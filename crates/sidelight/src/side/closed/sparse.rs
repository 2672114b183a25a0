//! The direct pattern on the sparse view: ridge regression of the side data.

use crate::linear::{Affine, principal_components};
use crate::matrix::Matrix;
use crate::side::{Pattern, PatternKind, Problem, SideColumns, pick};
use crate::{Error, Result, Run};

/// The most rows that it learns from. Past them, a few thousand weights change little.
const MAX_ROWS: usize = 50_000;
/// Wider side data is reduced to this many components, since each costs a solve.
const MAX_WIDTH: usize = 32;

/// A linear map of both views: `dense(features) + sparse features · sparse`.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct SparseMap {
    pub dense: Affine,
    pub sparse: Matrix,
}

impl SparseMap {
    /// Whether these patterns are the direct one alone, with the side data itself as its target.
    pub fn suits(patterns: &[Pattern]) -> bool {
        matches!(patterns, [Pattern { kind: PatternKind::Direct(options), .. }] if *options == Default::default())
    }

    /// The map that best predicts the side columns of `pattern`, or at most `width` components of them. A gap counts as the mean.
    pub fn of_side(
        problem: &Problem<'_>,
        pattern: &Pattern,
        width: Option<usize>,
        run: &Run,
    ) -> Result<Self> {
        let columns = SideColumns::of_pattern(pattern, problem, run)?;
        let view =
            problem.sparse.as_deref().ok_or_else(|| Error::Input("the inputs have no sparse view".into()))?;
        let rows = pick(&columns.rows, MAX_ROWS, &mut run.random("closed form"));
        let mut targets = columns.features_of(&rows)?;
        let width = width.unwrap_or(MAX_WIDTH);
        if targets.columns() > width {
            targets = principal_components(&targets, width, run)?.0.apply(&targets);
        }
        let mean = rows.iter().map(|&row| problem.weight(row)).sum::<f32>() / rows.len() as f32;
        let weights = rows.iter().map(|&row| problem.weight(row) / mean).collect();
        let x = view.beside(&problem.features, &rows, weights);
        let Affine { weights, bias } = x.ridge(&targets, None, run)?;
        let (dense, sparse) = view.split(&weights, problem.features.columns());
        Ok(Self { dense: Affine::new(dense, bias.0), sparse })
    }

    /// Its outputs for the rows of `problem`.
    pub fn apply(&self, problem: &Problem<'_>) -> Matrix {
        let mut outputs = self.dense.apply(&problem.features);
        problem.sparse.iter().for_each(|view| view.matrix.add_product(&self.sparse, &mut outputs));
        outputs
    }

    /// The same map, of dense features that are followed by those which `sparse` gives.
    pub fn on_learned_features(&self) -> Affine {
        let mut weights = self.dense.weights.clone();
        let outputs = self.dense.outputs();
        weights.append_rows(&Matrix::from_fn(outputs, outputs, |i, j| f32::from(i == j)));
        Affine::new(weights, self.dense.bias.to_vec())
    }
}
