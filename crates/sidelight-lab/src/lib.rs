//! Generated data, and the published experiments that Sidelight reproduces.
//!
//! This crate serves the command line. Its interface may change in any release.

mod autoencoder;
mod characters;
mod circle;
pub mod demo;
mod distillation;
#[doc(hidden)]
pub mod drawing;
mod experiment;
mod journal;
mod results;
mod rows;
mod walk;

pub use characters::{Characters, Stroke};
pub use circle::Circle;
pub use distillation::Distillation;
pub use experiment::{Experiment, Settings, reproduce};
pub use results::{Results, Row};
pub use walk::Walk;
