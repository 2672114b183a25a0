//! The numerical engines of `sidelight`: linear algebra, trees, small networks and views of signals. They know no pattern and no task.
//!
//! This crate is released with `sidelight`, and only what that exports is stable.

mod error;
mod image;
mod run;

pub mod cancel;
pub mod random;
pub mod simd;
pub mod tensor;

pub mod buffer;
pub mod layout;
pub mod matrix;
pub mod sparse;

pub mod linear;
pub mod net;
pub mod signal;
pub mod trees;

pub use error::{Error, Result};
pub use image::ImageShape;
pub use run::{Progress, Run};

/// The code of a row that has no class or category.
pub const MISSING: u32 = u32::MAX;
