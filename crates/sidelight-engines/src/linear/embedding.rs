//! Rows as points that can be compared by distance: centred, in few columns, with a mean squared length of 1.
//!
//! Long rows are drawn in, so that a far cluster stays apart without shrinking all other distances to nothing.

use super::{Affine, column_means, default_gamma, dot, principal_components};
use crate::matrix::Matrix;
use crate::{Result, Run};

/// Rows that are wider than the first are cut to as many principal components as the second.
const MAX_COLUMNS: usize = 100;
const COMPONENTS: usize = 48;
/// The rows that those are learned from.
const LEARNING_ROWS: usize = 1500;

/// The map from rows to points.
pub struct Embedding {
    projection: Option<Affine>,
    shift: Vec<f32>,
    /// The factors before and after rows are drawn in.
    factors: [f32; 2],
}

/// Some points.
pub struct Points {
    /// A row for each.
    pub places: Matrix,
    /// The factor on each that undoes the drawing in.
    pub stretches: Vec<f32>,
}

impl Embedding {
    /// For rows like these, which are in random order. There is at least one.
    pub fn fit(rows: &Matrix, run: &Run) -> Result<Self> {
        let is_wide = rows.columns() > MAX_COLUMNS;
        let components = is_wide.then(|| principal_components(&rows.head(LEARNING_ROWS), COMPONENTS, run));
        let mut map = Self {
            projection: components.transpose()?.map(|found| found.0),
            shift: Vec::new(),
            factors: [1.0; 2],
        };
        let rows = map.projected(rows);
        map.shift = column_means(&rows, None).into_iter().map(|mean| -mean as f32).collect();
        map.factors[0] = default_gamma(&rows).sqrt();
        map.factors[1] = default_gamma(&map.drawn_in(rows).places).sqrt();
        Ok(map)
    }

    fn projected(&self, rows: &Matrix) -> Matrix {
        self.projection.as_ref().map_or_else(|| rows.clone(), |projection| projection.apply(rows))
    }

    /// The rows, projected and centred, with a total variance of 1.
    pub fn standardised(&self, rows: &Matrix) -> Matrix {
        self.scaled(self.projected(rows))
    }

    fn scaled(&self, mut rows: Matrix) -> Matrix {
        rows.add_to_rows(&self.shift);
        rows.scale(self.factors[0]);
        rows
    }

    /// A length `r` becomes `r / (1 + r²)^¼`, which grows as its root.
    fn drawn_in(&self, rows: Matrix) -> Points {
        let (mut places, mut stretches) = (self.scaled(rows), Vec::new());
        for row in places.iter_rows_mut() {
            let factor = self.factors[1] / (1.0 + dot(row, row)).sqrt().sqrt();
            row.iter_mut().for_each(|value| *value *= factor);
            stretches.push(factor.recip());
        }
        Points { places, stretches }
    }

    /// The points of these rows.
    pub fn apply(&self, rows: &Matrix) -> Points {
        self.drawn_in(self.projected(rows))
    }
}

impl Points {
    /// The points of `rows` under their own embedding.
    pub fn of(rows: &Matrix, run: &Run) -> Result<Self> {
        Ok(Embedding::fit(rows, run)?.apply(rows))
    }
}
