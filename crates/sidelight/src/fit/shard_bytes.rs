//! What the passes find, as bytes that travel between processes of one release. They are no file format.

use super::{Found, Pass};
use crate::model::UnseenTasks;
use crate::tasks::Samples;
use crate::{Result, store};

/// Its methods are not generic, so that they are compiled here once, and not again in each front end.
pub trait ShardBytes: Sized {
    /// The value's bytes.
    fn to_bytes(&self) -> Result<Vec<u8>>;
    /// The value that [`to_bytes`](Self::to_bytes) was called on.
    fn from_bytes(bytes: &[u8]) -> Result<Self>;
}

macro_rules! shard_bytes {
    ($($type:ty),*) => {$(
        impl ShardBytes for $type {
            fn to_bytes(&self) -> Result<Vec<u8>> {
                store::to_bytes(self)
            }

            fn from_bytes(bytes: &[u8]) -> Result<Self> {
                store::unpack(bytes)?.read()
            }
        }
    )*};
}
shard_bytes!(Pass, Found, Samples, UnseenTasks);
