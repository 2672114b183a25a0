//! Discrepancies, weights, selection, and what is kept of tasks.

mod discrepancy;
mod kept;
mod weights;
