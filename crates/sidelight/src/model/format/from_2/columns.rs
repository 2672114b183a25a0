//! What changed after format 2 in how columns become features.

use crate::Result;
use crate::store::Manifest;

pub fn migrate(_: &mut Manifest) -> Result<()> {
    Ok(())
}
