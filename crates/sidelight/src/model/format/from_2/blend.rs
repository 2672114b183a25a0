//! The blend of a model of many tasks as format 2 spelled it. Files have it, and so do the parameters in a pickle.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

use crate::tasks::TaskBlend;

impl Serialize for TaskBlend {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for TaskBlend {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut blend = Value::deserialize(deserializer)?;
        migrate(&mut blend);
        Self::deserialize(blend).map_err(D::Error::custom)
    }
}

/// Makes pooled members of what format 2 had in their place. Only a blend of that format has a `sparse_weight`.
fn migrate(blend: &mut Value) -> Option<()> {
    let sparse_weight = blend.as_object_mut()?.remove("sparse_weight")?.as_f64()?;
    let pooled_member = |learner: Value, weight: Value| json!({ "encoder": { "kind": "linear" }, "loss": "squared", "learner": learner, "weight": weight });
    let mut pooled = Vec::new();
    // A member that named a learner stays with no weight, since the tasks' offsets may be on its features.
    for member in blend.get_mut("members")?.as_array_mut()? {
        let member = member.as_object_mut()?;
        if let Some(learner) = member.remove("learner") {
            pooled.push(pooled_member(learner, member.insert("weight".into(), 0.into())?));
        }
    }
    // The sparse part was ridge regression on the sparse view less that on the dense one, in logits.
    if sparse_weight > 0.0 {
        let weight = sparse_weight / blend.pointer("/calibrations/0/sharpness")?.as_f64()?;
        pooled.push(pooled_member(Value::Null, weight.into()));
        pooled.push(pooled_member("ridge".into(), (-weight).into()));
    }
    blend["pooled"] = pooled.into();
    Some(())
}
