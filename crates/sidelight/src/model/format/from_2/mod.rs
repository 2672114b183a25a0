//! From format 2 to the newest. Its manifest is rewritten step by step, and then read like that of a new file.

mod blend;
mod columns;
mod layout;
mod moments;
mod profile;
mod tasks;

pub use layout::with_encoder_object;

use super::version_3;
use crate::Result;
use crate::model::FittedModel;
use crate::store::Manifest;

/// The checked model that a file of format 2 holds.
pub fn migrate(mut manifest: Manifest) -> Result<FittedModel> {
    columns::migrate(&mut manifest)?;
    let earlier = tasks::take_rows(&mut manifest)?;
    // The steps before it find each part where format 2 has it.
    layout::migrate(&mut manifest.json);
    profile::migrate(&mut manifest.json);
    let mut model = manifest.read::<version_3::Model>()?.checked()?;
    if let Some(earlier) = earlier {
        earlier.add_to(&mut model)?;
    }
    Ok(model)
}
