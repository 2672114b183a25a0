//! Values to safetensors bytes and back, and files that are written whole or not at all.

mod atomic;
mod cached;
mod container;
mod manifest;
pub mod platform;
mod ragged;
mod shared;

pub use atomic::{AtomicFile, FileKind, check_replaceable, write_atomically};
pub use cached::Cached;
pub use container::{FORMAT_VERSION, damaged, to_bytes, unpack};
pub use manifest::{Manifest, Tensors};
pub use ragged::Ragged;
pub use shared::Shared;

/// Refuses a model file unless a part of it is valid.
pub fn check_part(is_valid: bool, part: &str) -> crate::Result<()> {
    crate::ensure!(is_valid, ModelFile, "the model file is damaged: its {part} are not valid");
    Ok(())
}
