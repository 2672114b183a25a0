//! Format 2 had a manifest for each kind of model, laid out as the library then was. This moves each part to its place in
//! the one manifest.

use serde_json::{Value, json};

pub fn migrate(old: &mut Value) {
    *old = if old.get("tasks").is_some() {
        of_tasks(&mut take(old, "/tasks/model"))
    } else {
        of_side(&mut take(old, "/side"))
    };
}

/// The part at this `pointer`; null if there is none, which the reader then refuses unless the part is optional.
fn take(old: &mut Value, pointer: &str) -> Value {
    old.pointer_mut(pointer).map(Value::take).unwrap_or_default()
}

/// The `options` of a model with tasks, which had only a name for its encoder.
pub fn with_encoder_object(mut options: Value) -> Value {
    if let Some(encoder) = options.get_mut("encoder") {
        *encoder = json!({ "kind": encoder.take() });
    }
    options
}

fn of_side(old: &mut Value) -> Value {
    let mut part = |pointer: &str| take(old, pointer);
    let coding = Some(part("/coding")).filter(|coding| !coding.is_null());
    json!({
        "columns": part("/preprocessor"),
        "labels": coding.map(|coding| json!({ "coding": coding })),
        "graph": { "encoders": part("/encoders"), "predictor": part("/predictor") },
        "summaries": { "profile": part("/profile"), "reliability": part("/reliability") },
        "record": {
            "options": { "side": { "given": part("/options"), "recipe": part("/recipe") } },
            "search": part("/search"),
            "losses": part("/losses"),
            "roles": { "label": part("/label_column") },
            "has_learned": part("/has_learned"),
        },
    })
}

fn of_tasks(old: &mut Value) -> Value {
    let mut part = |pointer: &str| take(old, pointer);
    let mut bases = part("/shared/bases");
    let encoders: Vec<Value> =
        bases.as_array_mut().into_iter().flatten().map(|basis| take(basis, "/encoder")).collect();
    let tasks = json!({
        "assignments": part("/models/assignments"),
        "heads": part("/models/heads"),
        "sums": part("/models/kept"),
        "totals": part("/models/totals"),
        "centring": part("/shared/centring"),
        "bases": bases,
        "blend": part("/shared/blend"),
        "learner": part("/shared/learner"),
        "sources": part("/shared/sources"),
        "compared_columns": part("/shared/reader/leading"),
        "labelled_centres": part("/shared/labelled"),
        "sampling": {
            "max_rows": part("/shared/reader/max_rows"),
            "max_labels": part("/shared/reader/max_labels"),
            "seed": part("/shared/reader/seed"),
        },
        "side_tasks": part("/shared/reader/side_tasks"),
    });
    json!({
        "columns": part("/shared/reader/preprocessor"),
        "labels": {
            "coding": part("/shared/reader/coding"),
            "weighing": {
                "classes": part("/shared/reader/class_weights"),
                "unit": part("/shared/reader/weight_unit"),
                "has_time": part("/shared/reader/has_time"),
            },
        },
        "graph": {
            "representation": part("/shared/reader/encoder"),
            "encoders": encoders,
            "predictor": part("/shared/predictor"),
            "sparse": part("/shared/sparse"),
        },
        "tasks": tasks,
        "summaries": { "profile": part("/profile"), "reliability": part("/reliability") },
        "record": {
            "options": { "tasks": { "given": with_encoder_object(part("/options")) } },
            "search": part("/search"),
            "roles": part("/columns"),
            "has_learned": part("/shared/reader/fitted_on_these_rows"),
        },
    })
}
