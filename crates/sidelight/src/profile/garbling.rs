//! Tells a garbled row, such as an image in the wrong unit, from one that is only extreme, such as that of a very hot machine.
//!
//! Lower confidence moves a row towards even odds, and so past rows that the data ranks below it. That is right only where
//! the row as a whole means nothing: many of its columns are out of range at once, in a way that they never moved together.

use super::{Edges, Extent, Origin, Profile};
use crate::linear::dot;
use crate::matrix::Matrix;

/// Measures how garbled rows are.
pub struct Garbling<'a> {
    profile: &'a Profile,
    edges: &'a Edges,
    /// Orthonormal rows, along which the features of the fit varied most.
    pub components: Matrix,
    /// The row of zeros, unless the edges already show that it is unlike the fit's rows.
    pub origin: Option<&'a Origin>,
}

impl<'a> Garbling<'a> {
    /// A row is garbled from this many stray columns on: half of the smallest image, which is four by four.
    pub const STRAY_COLUMNS: f32 = 8.0;
    /// At a level `g` of garbling, the logits span less than this over `g − 1`. With 16 stray columns, that is odds of four to one.
    pub const LOGIT_RANGE: f32 = 4.0;
    /// They may always span this much, so that rounding does not change the class.
    pub const MIN_LOGIT_RANGE: f32 = 0.01;

    pub fn new(profile: &'a Profile, edges: &'a Edges) -> Self {
        let is_inside = |origin: &&Origin| stray_columns(edges, &origin.features) <= Self::STRAY_COLUMNS;
        Self {
            profile,
            edges,
            components: orthonormal(&profile.background.loadings),
            origin: profile.extent.origin.as_ref().filter(is_inside),
        }
    }

    /// Above 1 for a garbled row, and never above its [`remoteness`](Extent::remoteness).
    pub fn level(&self, features: &[f32], remoteness: f32) -> f32 {
        let centre = &self.profile.background.centre;
        let offset: Vec<f32> = features.iter().zip(centre.iter()).map(|(value, mean)| value - mean).collect();
        let along: f32 = self.components.iter_rows().map(|component| dot(component, &offset).powi(2)).sum();
        let unusual_share = 1.0 - along / dot(&offset, &offset).max(f32::MIN_POSITIVE);
        let strays = unusual_share * stray_columns(self.edges, features);
        let level = (strays / Self::STRAY_COLUMNS).powi(2).min(remoteness);
        level.max(self.origin.map_or(0.0, |origin| Extent::nearness(origin, features)))
    }

    /// The factor on the `logits` of a row at this `level`. Rows at one level keep their order.
    pub fn damping(level: f32, logits: &[f32]) -> f32 {
        if level <= 1.0 {
            return 1.0;
        }
        let allowed = (Self::LOGIT_RANGE / (level - 1.0)).max(Self::MIN_LOGIT_RANGE);
        let least = logits.iter().copied().fold(f32::MAX, f32::min);
        let most = logits.iter().copied().fold(f32::MIN, f32::max);
        1.0 / (1.0 + (most - least) / allowed)
    }
}

/// The number of features past their edges. One that is less than half its range past them counts in part.
fn stray_columns(edges: &Edges, features: &[f32]) -> f32 {
    edges.distances(features).map(|distance| distance.min(1.0)).sum()
}

/// Gram and Schmidt's basis of the `rows`. One that adds no direction of its own is left out.
fn orthonormal(rows: &Matrix) -> Matrix {
    let mut basis = Matrix::zeros(0, rows.columns());
    for row in rows.iter_rows() {
        let mut rest = row.to_vec();
        for earlier in basis.iter_rows() {
            let shared = dot(earlier, &rest);
            rest.iter_mut().zip(earlier).for_each(|(value, earlier)| *value -= shared * earlier);
        }
        let length = dot(&rest, &rest).sqrt();
        if length > 0.01 * dot(row, row).sqrt() {
            rest.iter_mut().for_each(|value| *value /= length);
            basis.push_row(&rest);
        }
    }
    basis
}
