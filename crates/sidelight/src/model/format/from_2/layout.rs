//! Format 2 had a manifest for each kind of model. This moves their parts to where the one manifest has them.

use serde_json::{Map, Value, json};

use crate::Result;
use crate::model::Growth;
use crate::model::format::stored::Stored;
use crate::model::format::version_3;
use crate::store::{Manifest, damaged};
use crate::tensor::Tensor;

pub fn migrate(manifest: &mut Manifest) -> Result<()> {
    let Manifest { json, tensors } = manifest;
    let (kind, pointer) =
        if json.get("tasks").is_some() { ("tasks", "/tasks/model") } else { ("single", "/side") };
    let Some(Value::Object(mut old)) = json.pointer_mut(pointer).map(Value::take) else {
        return Err(damaged("it holds no model"));
    };
    let label = take(&mut old, "label_column");
    let mut model = json!({
        "search": take(&mut old, "search"),
        "profile": take(&mut old, "profile"),
        "reliability": take(&mut old, "reliability"),
        "columns": old.remove("columns").unwrap_or_else(|| json!({ "label": label })),
        "growth": tensors.write(&version_3::Growth::store(&Growth::default()))?,
        "row_ids": tensors.write(&Tensor::<u64>::default())?,
    });
    if kind == "single" {
        old.insert("has_effect".into(), false.into());
        old.insert("label_totals".into(), json!([]));
    }
    model["parts"] = json!({ kind: old });
    *json = json!({ "model": model });
    Ok(())
}

fn take(fields: &mut Map<String, Value>, name: &str) -> Value {
    fields.remove(name).unwrap_or_default()
}
