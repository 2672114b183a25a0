//! The fitted model of many tasks.

/// What the crate root exports from here.
pub mod public {}
