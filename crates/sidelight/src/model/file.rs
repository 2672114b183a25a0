//! The one model file that Rust, Python and the command line share.

use std::io::Read;
use std::path::Path;

use super::format::{read_model, write_model};
use super::{SideModel, TaskModel};
use crate::data::limits;
use crate::encoder::{FittedEncoder, Module};
use crate::{Error, Result, ensure, store};

/// A fitted model of either kind, as it is saved and loaded.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "a program holds few models")]
pub enum Model {
    /// One model for all rows, perhaps shaped by side data.
    Side(SideModel),
    /// A model for each of many tasks.
    Tasks(TaskModel),
}

impl From<SideModel> for Model {
    fn from(model: SideModel) -> Self {
        Self::Side(model)
    }
}

impl From<TaskModel> for Model {
    fn from(model: TaskModel) -> Self {
        Self::Tasks(model)
    }
}

impl Model {
    /// Writes the model. An earlier model at `path` is replaced in one step, and any other file is refused.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        store::write_atomically(path.as_ref(), store::FileKind::MODEL, &self.to_bytes()?)
    }

    /// Reads a model that this or any earlier release saved.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let failed = |source| Error::Io { path: path.to_owned(), source };
        let file = std::fs::File::open(path).map_err(failed)?;
        check_size(file.metadata().map_err(failed)?.len())?;
        let mut bytes = Vec::new();
        file.take(limits::MODEL_BYTES).read_to_end(&mut bytes).map_err(failed)?;
        Self::from_bytes(&bytes).map_err(|error| Error::ModelFile(format!("{}: {error}", path.display())))
    }

    /// The bytes of the model's file. Equal models give equal bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        ensure!(
            !self.has_foreign(),
            Options,
            "a model file cannot hold a scikit-learn learner; pickle the model, or fit it with one of Sidelight's own learners"
        );
        self.to_trusted_bytes()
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
        let model = read_model(bytes)?;
        ensure!(
            !model.has_foreign(),
            ModelFile,
            "the file holds an estimator's pickle, which would run code; it is no model file"
        );
        Ok(model)
    }

    /// Undoes [`to_trusted_bytes`](Self::to_trusted_bytes). Using the model may run any code that the bytes hold.
    #[doc(hidden)]
    pub fn from_trusted_bytes(bytes: &[u8]) -> Result<Self> {
        read_model(bytes)
    }

    /// Whether it holds a caller's estimator.
    fn has_foreign(&self) -> bool {
        let (encoders, predictor): (Vec<&FittedEncoder>, _) = match self {
            Self::Side(model) => (model.encoders.iter().collect(), model.predictor.as_ref()),
            Self::Tasks(TaskModel { shared, .. }) => (
                shared.bases.iter().map(|basis| &basis.encoder).chain([&shared.reader.encoder]).collect(),
                Some(&shared.predictor),
            ),
        };
        let maps = predictor.into_iter().flat_map(|predictor| predictor.maps()).map(|(_, map)| map);
        encoders.into_iter().chain(maps).any(FittedEncoder::has_foreign)
    }

    /// Whether its encoder is a caller's module that must be [attached](Self::attach) before use.
    #[doc(hidden)]
    pub fn needs_module(&self) -> bool {
        match self {
            Self::Side(model) => model.encoders.iter().any(FittedEncoder::needs_module),
            Self::Tasks(model) => model.shared.reader.encoder.needs_module(),
        }
    }

    /// Gives the model a copy of `module` with the stored weights.
    #[doc(hidden)]
    pub fn attach(&mut self, module: &dyn Module) -> Result<()> {
        match self {
            Self::Side(model) => model.encoders.iter_mut().try_for_each(|encoder| encoder.attach(module)),
            Self::Tasks(model) => model.shared.reader.encoder.attach(module),
        }
    }
}

fn check_size(bytes: u64) -> Result<()> {
    let most = limits::MODEL_BYTES;
    ensure!(
        bytes <= most,
        Limit,
        "the model has {bytes} bytes and the limit is {most}; fit fewer tasks at a time"
    );
    Ok(())
}
