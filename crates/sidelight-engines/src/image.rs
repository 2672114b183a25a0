//! The shape of an image.

use serde::{Deserialize, Serialize};

/// The shape of an image whose pixels fill a row: top to bottom, left to right, channels last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageShape {
    /// Pixels from top to bottom.
    pub height: usize,
    /// Pixels from left to right.
    pub width: usize,
    /// Numbers for each pixel.
    pub channels: usize,
}

impl ImageShape {
    /// The numbers in one image.
    pub fn size(&self) -> usize {
        self.height.saturating_mul(self.width).saturating_mul(self.channels)
    }
}
