//! What changed after format 2 in encoders, predictors and the summaries of a fit.

use crate::Result;
use crate::store::Manifest;

pub fn migrate(_: &mut Manifest) -> Result<()> {
    Ok(())
}
