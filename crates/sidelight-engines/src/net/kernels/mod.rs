//! Vector kernels, written once for any vector width and compiled for each instruction set.
//!
//! Every sum runs in one fixed order, so no result depends on tiling, on threads, or on which other
//! rows are in the batch.

mod product;
mod threads;
mod tile;
mod transpose;

pub(super) use crate::simd::{Instructions, Kernel, fma, has_many_registers, load, store};
pub(super) use product::{Product, Start};
pub(super) use threads::{share, share_rows};
pub(super) use tile::{Pair, accumulate, load_padded, pack, store_clipped};
pub use transpose::transpose;
