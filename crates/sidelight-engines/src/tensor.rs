//! Runs of numbers that serde leaves out of the JSON manifest and stores as tensors.
//!
//! serde passes no context to a value, so the tensors of the file in hand wait in a thread-local
//! shelf while the manifest is written or read. The manifest holds each one's position on it.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use safetensors::Dtype;
use serde::de::{DeserializeOwned, Error as _};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const _: () = assert!(cfg!(target_endian = "little"), "safetensors are little-endian");

/// A tensor's type and bytes.
pub type Raw = (Dtype, Vec<u8>);

thread_local! {
    static SHELF: RefCell<Option<Vec<Option<Raw>>>> = const { RefCell::new(None) };
}

/// Does `work` with `tensors` on the shelf, and returns what is on it afterwards.
pub fn with_shelf<T>(tensors: Vec<Option<Raw>>, work: impl FnOnce() -> T) -> (T, Vec<Option<Raw>>) {
    let outer = SHELF.replace(Some(tensors));
    let result = work();
    (result, SHELF.replace(outer).unwrap_or_default())
}

/// A number that a tensor can hold.
pub trait Element: bytemuck::Pod + Serialize + DeserializeOwned + Send + Sync {
    /// Its name in a safetensors file.
    const DTYPE: Dtype;

    /// Whether a file may hold it: anything but NaN and the infinities.
    fn is_storable(self) -> bool;
}

macro_rules! element {
    ($($type:ty => $dtype:ident),*) => {$(
        impl Element for $type {
            const DTYPE: Dtype = Dtype::$dtype;

            fn is_storable(self) -> bool {
                (self as f64).is_finite()
            }
        }
    )*};
}
element!(f32 => F32, f64 => F64, i8 => I8, i16 => I16, u8 => U8, u16 => U16, u32 => U32, u64 => U64);

/// A `Vec` that a model file stores as a tensor. In plain JSON it is a list.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tensor<T>(pub Vec<T>);

impl<T> Deref for Tensor<T> {
    type Target = Vec<T>;

    #[inline]
    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<T> DerefMut for Tensor<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}

impl<T> FromIterator<T> for Tensor<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self(values.into_iter().collect())
    }
}

const NOT_FINITE: &str = "a tensor holds a number that is not finite";

impl<T: Element> Serialize for Tensor<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let position = SHELF.with_borrow_mut(|shelf| {
            let shelf = shelf.as_mut()?;
            shelf.push(Some((T::DTYPE, bytemuck::cast_slice(&self.0).to_vec())));
            Some(shelf.len() - 1)
        });
        match position {
            Some(_) if !self.iter().all(|value| value.is_storable()) => Err(S::Error::custom(NOT_FINITE)),
            Some(position) => position.serialize(serializer),
            None => self.0.serialize(serializer),
        }
    }
}

impl<'de, T: Element> Deserialize<'de> for Tensor<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if SHELF.with_borrow(Option::is_none) {
            return Vec::deserialize(deserializer).map(Self);
        }
        take(usize::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

/// Each tensor can be taken once, so a small file cannot ask for much memory.
fn take<T: Element>(position: usize) -> Result<Tensor<T>, String> {
    let raw = SHELF.with_borrow_mut(|shelf| shelf.as_mut()?.get_mut(position)?.take());
    let (dtype, bytes) = raw.ok_or_else(|| format!("tensor {position} is missing"))?;
    if dtype != T::DTYPE {
        return Err(format!("tensor {position} is {dtype}, not {}", T::DTYPE));
    }
    let values: Tensor<T> = bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect();
    if values.iter().all(|value| value.is_storable()) { Ok(values) } else { Err(NOT_FINITE.into()) }
}
