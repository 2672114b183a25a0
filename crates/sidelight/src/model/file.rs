//! The one model file that Rust, Python and the command line share.

use std::io::Read;
use std::path::Path;

use super::format::{read_models, write_model};
use super::{AnyModel, Model, Parts};
use crate::data::limits;
use crate::encoder::{FittedEncoder, Module};
use crate::{Error, Result, ensure, store};

impl Model {
    /// Writes the model. An earlier model at `path` is replaced in one step, and any other file is refused.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        store::write_atomically(path.as_ref(), store::FileKind::MODEL, &self.to_bytes()?)
    }

    /// Reads a model that this or any earlier release saved.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        read_file(path.as_ref(), Self::from_bytes)
    }

    /// The bytes of the model's file. Equal models give equal bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.check_has_file()?;
        self.to_trusted_bytes()
    }

    /// Refuses a model that only a pickle can hold.
    pub(super) fn check_has_file(&self) -> Result<()> {
        ensure!(
            !self.has_foreign(),
            Options,
            "a model file cannot hold a scikit-learn learner; pickle the model, or fit it with one of Sidelight's own learners"
        );
        Ok(())
    }

    /// The same for a pickle, which may hold a caller's estimators.
    #[doc(hidden)]
    pub fn to_trusted_bytes(&self) -> Result<Vec<u8>> {
        let bytes = write_model(self)?;
        check_size(bytes.len() as u64)?;
        Ok(bytes)
    }

    /// Reads the bytes of a model's file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        AnyModel::from_bytes(bytes)?.into_one()
    }

    /// Refuses a model from a file if using it would run code from that.
    pub(super) fn check_runs_no_code(&self) -> Result<()> {
        ensure!(
            !self.has_foreign(),
            ModelFile,
            "the file holds an estimator's pickle, which would run code; it is no model file"
        );
        Ok(())
    }

    /// Undoes [`to_trusted_bytes`](Self::to_trusted_bytes). Using the model may run any code that the bytes hold.
    #[doc(hidden)]
    pub fn from_trusted_bytes(bytes: &[u8]) -> Result<Self> {
        read_models(bytes)?.into_one()
    }

    /// Whether it holds a caller's estimator.
    fn has_foreign(&self) -> bool {
        let maps = self.scorer().map_or_else(|_| Vec::new(), |scorer| scorer.predictor.maps());
        self.encoders()
            .into_iter()
            .chain(maps.into_iter().map(|(_, map)| map))
            .any(FittedEncoder::has_foreign)
    }

    fn encoders(&self) -> Vec<&FittedEncoder> {
        match &self.parts {
            Parts::Single(single) => single.encoders.iter().collect(),
            Parts::Tasks(tasks) => tasks.shared.encoders().chain([&tasks.shared.reader.encoder]).collect(),
        }
    }

    /// Whether its encoder is a caller's module that must be [attached](Self::attach) before use.
    #[doc(hidden)]
    pub fn needs_module(&self) -> bool {
        self.encoders().into_iter().any(FittedEncoder::needs_module)
    }

    /// Gives the model a copy of `module` with the stored weights.
    #[doc(hidden)]
    pub fn attach(&mut self, module: &dyn Module) -> Result<()> {
        match &mut self.parts {
            Parts::Single(single) => {
                single.encoders.iter_mut().try_for_each(|encoder| encoder.attach(module))
            }
            Parts::Tasks(tasks) => tasks.shared.attach(module),
        }
    }
}

/// What `read` makes of the bytes of the file at `path`.
pub(super) fn read_file<T>(path: &Path, read: fn(&[u8]) -> Result<T>) -> Result<T> {
    let failed = |source| Error::Io { path: path.to_owned(), source };
    let file = std::fs::File::open(path).map_err(failed)?;
    check_size(file.metadata().map_err(failed)?.len())?;
    let mut bytes = Vec::new();
    file.take(limits::MODEL_BYTES).read_to_end(&mut bytes).map_err(failed)?;
    read(&bytes).map_err(|error| Error::ModelFile(format!("{}: {error}", path.display())))
}

pub(super) fn check_size(bytes: u64) -> Result<()> {
    let most = limits::MODEL_BYTES;
    ensure!(
        bytes <= most,
        Limit,
        "the model has {bytes} bytes and the limit is {most}; fit fewer tasks at a time"
    );
    Ok(())
}
