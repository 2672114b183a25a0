//! Options in, a side model out.

/// What the crate root exports from here.
pub mod public {}
