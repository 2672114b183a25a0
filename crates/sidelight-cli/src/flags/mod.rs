//! Flags that several commands share. They use the library's words.

mod choosing;
mod learning;
pub mod parse;
mod pretrained;
mod roles;
mod transfer;

pub use choosing::Choosing;
pub use learning::{Learning, load_encoder};
pub use pretrained::Pretraining;
pub use roles::{Features, Roles};
pub use transfer::{Comparing, Transferring};
