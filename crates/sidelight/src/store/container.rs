//! The safetensors container: a JSON manifest, the tensors it refers to, and a checksum.

use std::collections::HashMap;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::manifest::{Manifest, Tensors};
use super::shared::with_shelf;
use crate::tensor::Raw;
use crate::{Error, Result, ensure};

/// The format that this release writes. It reads this one and every earlier one.
pub const FORMAT_VERSION: u32 = 3;
const VERSION_KEY: &str = "sidelight_format";
const MANIFEST: &str = "manifest";
const CHECKSUM: &str = "checksum";

/// The bytes of a safetensors file that holds `value`. Equal values give equal bytes.
pub fn to_bytes(value: &impl Serialize) -> Result<Vec<u8>> {
    let (manifest, tensors) = with_shelf(Vec::new(), || serde_json::to_vec(value));
    let manifest = manifest.map_err(|error| Error::ModelFile(format!("cannot store the model: {error}")))?;
    pack(&manifest, &tensors).map_err(|error| Error::ModelFile(format!("cannot store the model: {error}")))
}

/// A file whose checksum has been verified.
pub struct Unpacked<'a> {
    /// Its format.
    pub version: u32,
    manifest: &'a [u8],
    tensors: Vec<Option<Raw>>,
}

impl Unpacked<'_> {
    /// The value that it holds. The caller still checks that its parts fit each other.
    pub fn read<T: DeserializeOwned>(self) -> Result<T> {
        with_shelf(self.tensors, || serde_json::from_slice(self.manifest)).0.map_err(damaged)
    }

    /// Whether its manifest has this `key` at the top.
    pub fn has_key(&self, key: &str) -> bool {
        serde_json::from_slice::<HashMap<String, IgnoredAny>>(self.manifest)
            .is_ok_and(|top| top.contains_key(key))
    }

    /// Its manifest, for a migration to rewrite.
    pub fn into_manifest(self) -> Result<Manifest> {
        let json = serde_json::from_slice(self.manifest).map_err(damaged)?;
        Ok(Manifest { json, tensors: Tensors(self.tensors) })
    }
}

/// The error for a file that cannot be read for this `cause`.
pub fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::ModelFile(format!("the model file is damaged ({cause}); copy it again, or fit the model again"))
}

fn checksum(manifest: &[u8], tensors: &[Option<Raw>]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(manifest);
    tensors.iter().flatten().for_each(|(_, bytes)| hasher.update(bytes));
    hasher.finalize().to_le_bytes()
}

fn pack(manifest: &[u8], tensors: &[Option<Raw>]) -> Result<Vec<u8>, SafeTensorError> {
    fn flat(dtype: Dtype, bytes: &[u8]) -> Result<TensorView<'_>, SafeTensorError> {
        TensorView::new(dtype, vec![bytes.len() * 8 / dtype.bitsize()], bytes)
    }
    let sum = checksum(manifest, tensors);
    let mut views = vec![
        (MANIFEST.to_owned(), flat(Dtype::U8, manifest)?),
        (CHECKSUM.to_owned(), flat(Dtype::U32, &sum)?),
    ];
    for (position, (dtype, bytes)) in tensors.iter().flatten().enumerate() {
        views.push((position.to_string(), flat(*dtype, bytes)?));
    }
    safetensors::serialize(views, Some(HashMap::from([(VERSION_KEY.to_owned(), FORMAT_VERSION.to_string())])))
}

/// Opens what [`to_bytes`] wrote, in this or any earlier format.
pub fn unpack(bytes: &[u8]) -> Result<Unpacked<'_>> {
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(|error| {
        Error::ModelFile(format!(
            "not a whole Sidelight model: the file is truncated or of another kind ({error}); \
             use a file that Sidelight saved"
        ))
    })?;
    let Some(version) = header.metadata().as_ref().and_then(|entries| entries.get(VERSION_KEY)) else {
        let message = "a safetensors file, but not a Sidelight model; use a file that Sidelight saved";
        return Err(Error::ModelFile(message.into()));
    };
    let version = version.parse::<std::num::NonZeroU32>().map_err(|_| damaged("no format version"))?;
    ensure!(
        version.get() <= FORMAT_VERSION,
        ModelFile,
        "the model has format version {version}, and this release reads up to {FORMAT_VERSION}; upgrade Sidelight"
    );
    let file = SafeTensors::deserialize(bytes).map_err(damaged)?;
    let manifest = file.tensor(MANIFEST).map_err(damaged)?.data();
    let mut tensors = Vec::new();
    for position in 0..file.len().saturating_sub(2) {
        let tensor = file.tensor(&position.to_string()).map_err(damaged)?;
        tensors.push(Some((tensor.dtype(), tensor.data().to_vec())));
    }
    if file.tensor(CHECKSUM).map_err(damaged)?.data() != checksum(manifest, &tensors) {
        return Err(damaged("its checksum does not match"));
    }
    Ok(Unpacked { version: version.get(), manifest, tensors })
}
