//! Format 2 had one share of variation between tasks for a whole column. Each of its bins now has one.

use serde_json::{Value, json};

pub fn migrate(manifest: &mut Value) {
    let columns = manifest.pointer_mut("/summaries/profile/columns").and_then(Value::as_array_mut);
    for column in columns.into_iter().flatten() {
        let bins = column.pointer("/counts/bins").and_then(Value::as_array).map_or(0, Vec::len);
        let Some(share) = column["task_share"].as_f64().filter(|&share| share > 0.0) else { continue };
        column["task_shares"] = json!({ "bins": vec![share; bins], "gaps": 0.0, "wild": 0.0, "strays": 0.0 });
    }
}
