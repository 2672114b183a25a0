//! Rows to representations.

/// What the crate root exports from here.
pub mod public {}
