//! A large value that several parts of a model hold, and that its file holds once.
//!
//! The value's own manifest is stored as a tensor. Each holder has that tensor's position, so they can be read in any order.

use std::any::Any;
use std::cell::RefCell;
use std::ops::Deref;
use std::sync::Arc;

use serde::de::{DeserializeOwned, Error as _};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::tensor::{self, Raw, Tensor};

thread_local! {
    /// The shared values of the file in hand, each after what stands for it in the manifest.
    static SEEN: RefCell<Vec<(Value, Arc<dyn Any + Send + Sync>)>> = const { RefCell::new(Vec::new()) };
}

/// Reads or writes one manifest, as [`tensor::with_shelf`] does, and then forgets its shared values.
pub fn with_shelf<T>(tensors: Vec<Option<Raw>>, work: impl FnOnce() -> T) -> (T, Vec<Option<Raw>>) {
    let outer = SEEN.take();
    let result = tensor::with_shelf(tensors, work);
    SEEN.set(outer);
    result
}

/// Equal values are stored once.
#[derive(Debug, PartialEq)]
pub struct Shared<T>(pub Arc<T>);

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Serialize + PartialEq + Send + Sync + 'static> Serialize for Shared<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let known = SEEN.with_borrow(|seen| {
            let found = seen.iter().find(|(_, value)| value.downcast_ref() == Some(&*self.0));
            found.map(|(position, _)| position.clone())
        });
        if let Some(position) = known {
            return position.serialize(serializer);
        }
        let manifest = serde_json::to_vec(&*self.0).map_err(S::Error::custom)?;
        let position = serde_json::to_value(Tensor(manifest)).map_err(S::Error::custom)?;
        SEEN.with_borrow_mut(|seen| seen.push((position.clone(), self.0.clone())));
        position.serialize(serializer)
    }
}

impl<'de, T: DeserializeOwned + Send + Sync + 'static> Deserialize<'de> for Shared<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let position = Value::deserialize(deserializer)?;
        let known = SEEN.with_borrow(|seen| {
            let (_, value) = seen.iter().find(|(other, _)| *other == position)?;
            value.clone().downcast().ok()
        });
        if let Some(value) = known {
            return Ok(Self(value));
        }
        let manifest = Tensor::<u8>::deserialize(&position).map_err(D::Error::custom)?;
        let value: Arc<T> = Arc::new(serde_json::from_slice(&manifest).map_err(D::Error::custom)?);
        SEEN.with_borrow_mut(|seen| seen.push((position, value.clone())));
        Ok(Self(value))
    }
}
