//! Layers, losses, optimisers and vector kernels. Nothing here knows a pattern.

mod buffer;
mod dense;
mod dropout;
mod frozen;
mod layer;
mod loss;
mod network;
mod optimizer;
mod schedule;
mod vector;

pub use frozen::{FittedLayer, FittedNetwork};
pub use layer::{Architecture, Layer, Operation};
pub use loss::{Loss, Targets};
pub use network::{Mode, Network};
pub use optimizer::{MOMENTUM, Optimizer, Parameters, Update};
pub use schedule::{Batches, Schedule};
pub use vector::Path;
