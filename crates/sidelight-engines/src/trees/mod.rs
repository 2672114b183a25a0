//! Decision trees, boosted and bagged, on histograms.
//!
//! Each column has at most 64 bins, so any split, whether on an order, a set of levels or the side that gaps take, is
//! one 64-bit mask. A leaf holds all outputs. No bin and no leaf stands for fewer rows than the caller allows.

mod bagged;
mod bins;
mod boosted;
mod forest;
mod grow;
mod shapley;

pub use bagged::{Bagging, bag};
pub use bins::{Binned, Bins, GAP, Source};
pub use boosted::{Boosting, boost};
pub use forest::Forest;
pub use shapley::ForestShapley;

use crate::matrix::Matrix;

/// What trees are fitted to.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    /// How the rows were binned.
    pub bins: &'a Bins,
    /// Their bins.
    pub rows: &'a Binned,
    /// `rows × outputs` numbers or probabilities.
    pub targets: &'a Matrix,
    /// Above 0, with mean 1.
    pub weights: &'a [f32],
}
