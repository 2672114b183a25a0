//! What changed after format 2 in how columns become features.

use serde_json::Value;

use crate::Result;
use crate::features::term_hash;
use crate::store::{Manifest, Tensors};
use crate::tensor::Tensor;

/// Rewrites the codes of every preprocessor, wherever a model has one.
pub fn migrate(manifest: &mut Manifest) -> Result<()> {
    visit(&mut manifest.json, &mut manifest.tensors)
}

fn visit(part: &mut Value, tensors: &mut Tensors) -> Result<()> {
    let Value::Object(fields) = part else { return Ok(()) };
    for (name, field) in fields {
        match field.get_mut("codes") {
            Some(Value::Array(codes)) if name == "preprocessor" => {
                codes.iter_mut().try_for_each(|code| migrate_code(code, tensors))?;
            }
            _ => visit(field, tensors)?,
        }
    }
    Ok(())
}

fn migrate_code(code: &mut Value, tensors: &mut Tensors) -> Result<()> {
    // Format 2 spelled the terms out. Each keeps its place, and so its weights.
    if let Some(terms) = code.pointer_mut("/text/terms") {
        let spelled: Vec<String> = tensors.read(terms.take())?;
        let hashes: Tensor<u64> = spelled.iter().map(|term| term_hash(term)).collect();
        *terms = tensors.write(&hashes)?;
    }
    // Only a fit reads it.
    if let Some(Value::Object(category)) = code.get_mut("category") {
        category.insert("barely_kept_share".into(), 0.0.into());
    }
    Ok(())
}
