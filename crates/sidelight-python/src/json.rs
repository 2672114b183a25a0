//! Options come in as JSON, and small results go out as JSON.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

fn refuse(error: serde_json::Error) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// Reads an object of options. An error names the option at fault.
pub fn from_json<T: DeserializeOwned>(text: &str) -> PyResult<T> {
    let options: Value = serde_json::from_str(text).map_err(refuse)?;
    T::deserialize(&options).map_err(|error| {
        let fails_alone = |(name, value): (&String, &Value)| {
            let alone = T::deserialize(&serde_json::json!({ name: value })).err()?;
            (alone.to_string() == error.to_string()).then(|| name.clone())
        };
        match options.as_object().into_iter().flatten().find_map(fails_alone) {
            Some(name) => PyValueError::new_err(format!("{name}: {error}")),
            None => refuse(error),
        }
    })
}

/// Reads the name of an enum's variant.
pub fn from_word<T: DeserializeOwned>(word: &str) -> PyResult<T> {
    serde_json::from_value(word.into()).map_err(refuse)
}

pub fn to_json(value: &impl Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(refuse)
}

/// The value as it would be read back from text, where a single-precision 0.1 stays 0.1.
pub fn shortest(value: &impl Serialize) -> PyResult<Value> {
    serde_json::from_str(&to_json(value)?).map_err(refuse)
}
