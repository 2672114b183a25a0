//! From format 2 to the newest. The two differ in few places, so those are rewritten in the manifest, which is then read
//! like that of a new file.

mod columns;
mod moments;
mod tasks;

use super::version_3;
use crate::Result;
use crate::model::Model;
use crate::store::Manifest;

/// The checked model that a file of format 2 holds.
pub fn migrate(mut manifest: Manifest) -> Result<Model> {
    columns::migrate(&mut manifest)?;
    let earlier = tasks::take_rows(&mut manifest)?;
    let mut model = manifest.read::<version_3::Model>()?.checked()?;
    if let (Model::Tasks(model), Some(earlier)) = (&mut model, earlier) {
        earlier.add_to(model)?;
    }
    Ok(model)
}
