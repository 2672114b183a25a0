//! Values to safetensors bytes and back, and files that are written whole or not at all.

mod atomic;
mod container;
mod tensor;

pub use atomic::{AtomicFile, FileKind, check_replaceable, write_atomically};
pub use container::{FORMAT_VERSION, Unpacked, from_bytes, to_bytes, unpack};
pub use tensor::{Element, Tensor};
