//! Options in, a model of many tasks out.

/// What the crate root exports from here.
pub mod public {}
