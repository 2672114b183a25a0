//! A file's manifest as JSON that a migration can rewrite, with the tensors that it refers to.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::damaged;
use super::shared::with_shelf;
use crate::Result;
use crate::tensor::Raw;

pub struct Manifest {
    /// A tensor appears in it as its position among the `tensors`.
    pub json: Value,
    pub tensors: Tensors,
}

/// The tensors of a file that have not been read yet.
pub struct Tensors(pub(super) Vec<Option<Raw>>);

impl Manifest {
    /// The value that it describes. The caller still checks that its parts fit each other.
    pub fn read<T: DeserializeOwned>(mut self) -> Result<T> {
        self.tensors.read(self.json)
    }
}

impl Tensors {
    /// The value that this part of a manifest describes. It takes its tensors with it.
    pub fn read<T: DeserializeOwned>(&mut self, part: Value) -> Result<T> {
        // Through text, as a file of today's format is read, so that each type's reader is compiled once.
        self.on_shelf(|| serde_json::from_slice(part.to_string().as_bytes()))
    }

    /// The part of a manifest that describes `value`. Its tensors join these.
    pub fn write(&mut self, value: &impl Serialize) -> Result<Value> {
        self.on_shelf(|| serde_json::to_value(value))
    }

    fn on_shelf<T>(&mut self, work: impl FnOnce() -> serde_json::Result<T>) -> Result<T> {
        let (result, tensors) = with_shelf(std::mem::take(&mut self.0), work);
        self.0 = tensors;
        result.map_err(damaged)
    }
}
