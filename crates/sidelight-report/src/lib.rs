//! Sidelight's results as HTML and SVG.
//!
//! This crate serves the command line and the Python package. Its interface may change in any release.

mod chart;
mod text;

pub use chart::{Curve, LineChart, Point};
