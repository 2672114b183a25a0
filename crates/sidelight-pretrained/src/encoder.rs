//! A pretrained encoder with where it came from, and how one is opened by its name.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sidelight_engines::{Result, Run};

use crate::checkpoint::Checkpoint;
use crate::{ImageEncoder, TextEncoder, hub};

/// The encoders that stay in memory after their last use: one for text and one for images, each of inputs and of side data.
const KEPT_ENCODERS: usize = 4;

/// All that is needed to embed, with no file and no network.
#[derive(Serialize, Deserialize)]
pub struct Encoder {
    /// Where it came from.
    pub provenance: Provenance,
    /// Its weights and its settings.
    pub network: Network,
}

/// An encoder of one kind of cell.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Network {
    /// Of texts.
    Text(TextEncoder),
    /// Of images.
    Image(ImageEncoder),
}

/// Where a pretrained encoder came from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Provenance {
    /// Its name on the hub, or that of its folder.
    pub name: String,
    /// Its commit on the hub, or for a folder a hash of its files.
    pub revision: String,
    /// The licence that its model card states, if it has one.
    pub licence: Option<String>,
}

/// The name, the size and the time of each file that an encoder was read from.
type Stamp = Vec<(PathBuf, u64, Option<SystemTime>)>;

impl Encoder {
    /// The encoder in the folder `name`, or else the one of that name on the hub, which is downloaded unless it is in the cache.
    pub fn open(name: &str, run: &Run) -> Result<Arc<Self>> {
        // The lock is held throughout, so that two columns do not both download and read one encoder.
        static OPENED: Mutex<Vec<(Stamp, Arc<Encoder>)>> = Mutex::new(Vec::new());
        let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
        let checkpoint = match Path::new(name) {
            folder if folder.is_dir() => Checkpoint::in_folder(folder),
            _ => hub::find(name, run)?,
        };
        let stamp = stamp(&checkpoint);
        let encoder = match opened.iter().position(|(other, _)| *other == stamp) {
            Some(position) => opened.remove(position).1,
            None => Arc::new(checkpoint.read()?),
        };
        opened.insert(0, (stamp, encoder.clone()));
        opened.truncate(KEPT_ENCODERS);
        Ok(encoder)
    }

    /// The length of its embeddings.
    pub fn width(&self) -> usize {
        match &self.network {
            Network::Text(text) => text.transformer.width(),
            Network::Image(image) => image.transformer.width(),
        }
    }

    /// Returns true if it can be used without a panic.
    pub fn is_valid(&self) -> bool {
        match &self.network {
            Network::Text(text) => text.is_valid(),
            Network::Image(image) => image.is_valid(),
        }
    }
}

impl Network {
    pub(crate) fn fingerprint(&self) -> u64 {
        match self {
            Self::Text(text) => text.fingerprint,
            Self::Image(image) => image.fingerprint,
        }
    }
}

fn stamp(checkpoint: &Checkpoint) -> Stamp {
    let of_file = |path: PathBuf| {
        let metadata = path.metadata().ok()?;
        Some((std::path::absolute(path).ok()?, metadata.len(), metadata.modified().ok()))
    };
    checkpoint.paths().filter_map(of_file).collect()
}

impl PartialEq for Encoder {
    fn eq(&self, other: &Self) -> bool {
        self.provenance == other.provenance && self.network.fingerprint() == other.network.fingerprint()
    }
}

impl fmt::Debug for Encoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.provenance.fmt(f)
    }
}

impl fmt::Display for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let licence = self.licence.as_deref().unwrap_or("not stated");
        write!(f, "{} (revision {:.12}, licence {licence})", self.name, self.revision)
    }
}
