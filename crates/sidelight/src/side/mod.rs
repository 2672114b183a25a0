//! Side-information patterns, and the procedures that train them.

/// What the crate root exports from here.
pub mod public {}
