//! Values to safetensors bytes and back, and files that are written whole or not at all.

mod atomic;
mod container;
mod tensor;

pub use atomic::{AtomicFile, write_atomically};
pub use container::{FORMAT_VERSION, from_bytes, to_bytes};
pub use tensor::{Element, Tensor};
