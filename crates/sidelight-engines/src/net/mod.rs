//! Layers, losses, optimisers and vector kernels. Nothing here knows a pattern.

mod conv;
mod dense;
mod dropout;
mod frozen;
mod kernels;
mod layer;
mod loss;
mod network;
mod optimizer;
mod pass;
mod schedule;
mod shift;
#[cfg(test)]
mod tests;

use crate::simd::Instructions;
pub use conv::Convolution;
pub use frozen::{FittedLayer, FittedNetwork};
pub use kernels::transpose;
pub use layer::{Architecture, Layer, Operation};
pub use loss::{Loss, Targets};
pub use network::{Mode, Network};
pub use optimizer::{MOMENTUM, Optimizer, Parameters, Update};
pub use schedule::{Batches, Schedule};
