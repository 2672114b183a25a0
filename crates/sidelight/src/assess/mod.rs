//! Evidence of whether side data or transfer helped.

/// What the crate root exports from here.
pub mod public {}
