//! Reads the files of a model, as the `transformers` and `sentence-transformers` libraries save them.

mod architecture;
mod card;
mod text;
mod vision;
mod weights;

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use sidelight_engines::{Error, Result};
use xxhash_rust::xxh3::Xxh3;

use self::architecture::{Architecture, Config};
use self::card::Card;
pub use self::text::POOLING;
use self::weights::Weights;
use crate::{Encoder, Network, Provenance};

pub const CONFIG: &str = "config.json";
const WEIGHTS: &str = "model.safetensors";
const CARD: &str = "README.md";

/// A file that an encoder is read from.
#[derive(Clone, Copy)]
pub struct File {
    pub name: &'static str,
    pub is_required: bool,
}

const fn required(name: &'static str) -> File {
    File { name, is_required: true }
}

const fn optional(name: &'static str) -> File {
    File { name, is_required: false }
}

/// The weights come last, so that a model which lacks a small file is refused before they are downloaded.
const TEXT_FILES: &[File] = &[
    required(text::TOKENIZER),
    optional(text::MODULES),
    optional(text::POOLING),
    optional(text::WINDOW),
    optional(text::PROMPTS),
    optional(CARD),
    required(WEIGHTS),
];
const IMAGE_FILES: &[File] = &[required(vision::PROCESSOR), optional(CARD), required(WEIGHTS)];

/// A folder of such files.
pub struct Checkpoint {
    pub folder: PathBuf,
    /// Its name on the hub and its commit, if it came from there.
    pub on_hub: Option<(String, String)>,
}

impl Checkpoint {
    pub fn in_folder(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), on_hub: None }
    }

    /// The files that it needs beside its [`CONFIG`]. A model of an unsupported kind is refused.
    pub fn files(&self) -> Result<&'static [File]> {
        Ok(if self.config()?.1.reads_images() { IMAGE_FILES } else { TEXT_FILES })
    }

    /// The paths of all the files that it could be read from.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let names = TEXT_FILES.iter().chain(IMAGE_FILES).map(|file| file.name);
        names.chain([CONFIG]).map(|name| self.folder.join(name))
    }

    pub fn read(&self) -> Result<Encoder> {
        let (config, architecture) = self.config()?;
        let bytes = self.bytes(WEIGHTS)?;
        let weights = Weights::new(&bytes, self)?;
        let card = Card::new(&String::from_utf8_lossy(&self.optional_bytes(CARD)?.unwrap_or_default()));
        let mut network = if architecture.reads_images() {
            Network::Image(vision::read(self, &config, architecture, &weights)?)
        } else {
            Network::Text(text::read(self, &config, architecture, &weights, &card)?)
        };

        let mut hash = Xxh3::new();
        hash.update(&bytes);
        let names = self.files()?.iter().map(|file| file.name).chain([CONFIG]);
        for name in names.filter(|name| ![WEIGHTS, CARD].contains(name)) {
            hash.update(&self.optional_bytes(name)?.unwrap_or_default());
        }
        match &mut network {
            Network::Text(text) => {
                hash.update(text.prefix.as_bytes());
                text.fingerprint = hash.digest();
            }
            Network::Image(image) => image.fingerprint = hash.digest(),
        }

        let of_folder = || (self.folder_name(), format!("{:016x}", hash.digest()));
        let (name, revision) = self.on_hub.clone().unwrap_or_else(of_folder);
        let encoder = Encoder { provenance: Provenance { name, revision, licence: card.licence }, network };
        if !encoder.is_valid() {
            return Err(self.unsupported("its settings, its tokeniser and its weights do not fit each other"));
        }
        Ok(encoder)
    }

    fn folder_name(&self) -> String {
        let folder = self.folder.canonicalize().unwrap_or_else(|_| self.folder.clone());
        folder.file_name().unwrap_or_default().to_string_lossy().into()
    }

    fn config(&self) -> Result<(Config, Architecture)> {
        let architecture =
            Architecture::of(&self.json(CONFIG)?).map_err(|problem| self.unsupported(&problem))?;
        Ok((self.json(CONFIG)?, architecture))
    }

    fn bytes(&self, name: &str) -> Result<Vec<u8>> {
        self.optional_bytes(name)?.ok_or_else(|| self.lacks(name))
    }

    fn optional_bytes(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let path = self.folder.join(name);
        match std::fs::read(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(|source| Error::Io { path, source }),
        }
    }

    fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.optional_json(name)?.ok_or_else(|| self.lacks(name))
    }

    fn optional_json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let parse =
            |bytes: Vec<u8>| serde_json::from_slice(&bytes).map_err(|error| self.damaged(name, error));
        self.optional_bytes(name)?.map(parse).transpose()
    }

    /// The encoder as a message names it.
    fn describe(&self) -> String {
        match &self.on_hub {
            Some((name, _)) => format!("the pretrained encoder {name}"),
            None => format!("the pretrained encoder in {}", self.folder.display()),
        }
    }

    /// The error for a required file that is not there.
    pub fn lacks(&self, name: &str) -> Error {
        Error::Input(format!(
            "{} has no {name}; use a model that has one, or load it with the transformers library and write it to a folder with save_pretrained",
            self.describe()
        ))
    }

    fn damaged(&self, name: &str, cause: impl std::fmt::Display) -> Error {
        let path = self.folder.join(name);
        let remedy =
            if self.on_hub.is_some() { "delete it, and it is downloaded again" } else { "copy it again" };
        Error::Input(format!("{} is truncated or damaged ({cause}); {remedy}", path.display()))
    }

    fn unsupported(&self, problem: &str) -> Error {
        Error::Input(format!("{} is not supported: {problem}; use another, or the default", self.describe()))
    }
}
