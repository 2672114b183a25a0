//! Pretrained encoders of text and images: found on the Hugging Face hub or in a folder, and run on the CPU.
//!
//! This crate is released with `sidelight`, and only what that exports is stable.

mod checkpoint;
mod encoder;
mod hub;
mod memo;
mod text;
mod transformer;
mod vision;

pub use encoder::{Encoder, Network, Provenance};
pub use memo::embeddings_made;
pub use text::{MAX_TOKENS, TextEncoder};
pub use vision::{ImageEncoder, ImageFiles};
