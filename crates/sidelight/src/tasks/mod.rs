//! Discrepancies between tasks, weights, selection and transfer.

/// What the crate root exports from here.
pub mod public {}
