//! A model for each of several targets, in one file and one graph.

use std::path::Path;

use super::file::{check_size, read_file};
use super::format::{read_models, write_targets};
use super::{FittedModel, Model};
use crate::data::{NameIndex, check_target_names};
use crate::{Error, Result, ensure, store};

/// What [`fit_side_targets`](crate::fit_side_targets) and [`fit_task_targets`](crate::fit_task_targets) give. Each target's
/// [`Model`] is whole: it predicts, explains and is scored as any other.
#[derive(Debug, Clone)]
pub struct MultiTargetModel {
    names: Vec<String>,
    models: Vec<Model>,
}

impl MultiTargetModel {
    /// Of these `models` of the same columns.
    #[doc(hidden)]
    pub fn new(names: Vec<String>, models: Vec<Model>) -> Result<Self> {
        check_target_names(&names)?;
        let kind = |model: &FittedModel| {
            (model.preprocessor().columns(), model.tasks().is_some(), model.classes().is_some())
        };
        let are_alike = models.iter().all(|model| model.coding().is_ok() && kind(model) == kind(&models[0]));
        ensure!(names.len() == models.len() && are_alike, Input, "the targets' models do not go together");
        Ok(Self { names, models })
    }

    /// The targets' names, in order.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Their models, in the same order.
    pub fn models(&self) -> &[Model] {
        &self.models
    }

    /// The model of the target with this `name`.
    pub fn target(&self, name: &str) -> Result<&Model> {
        let names = &self.names;
        let unknown =
            |_| Error::Options(format!("the model has no target {name:?}; its targets are {names:?}"));
        Ok(&self.models[NameIndex::new(names.clone()).find(name).map_err(unknown)?])
    }

    /// Its names and its models.
    #[doc(hidden)]
    pub fn into_parts(self) -> (Vec<String>, Vec<Model>) {
        (self.names, self.models)
    }

    /// As [`Model::save`].
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        store::write_atomically(path.as_ref(), store::FileKind::MODEL, &self.to_bytes()?)
    }

    /// Reads what [`save`](Self::save), Python or the command line wrote for several targets.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        read_file(path.as_ref(), Self::from_bytes)
    }

    /// The bytes of its file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.models.iter().try_for_each(Model::check_has_file)?;
        let bytes = write_targets(self)?;
        check_size(bytes.len() as u64)?;
        Ok(bytes)
    }

    /// Reads the bytes of its file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        match AnyModel::from_bytes(bytes)? {
            AnyModel::Several(model) => Ok(model),
            AnyModel::One(_) => Err(Error::ModelFile("the model has one target; use Model::load".into())),
        }
    }
}

/// What a model file holds.
#[derive(Debug, Clone)]
#[expect(clippy::large_enum_variant, reason = "a program holds few models")]
pub enum AnyModel {
    /// A model of one target, or an encoder.
    One(Model),
    /// A model for each of several.
    Several(MultiTargetModel),
}

impl AnyModel {
    /// Reads any model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        read_file(path.as_ref(), Self::from_bytes)
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let found = read_models(bytes)?;
        found.models().iter().try_for_each(Model::check_runs_no_code)?;
        Ok(found)
    }

    /// The model of each target. There is at least one.
    pub fn models(&self) -> &[Model] {
        match self {
            Self::One(model) => std::slice::from_ref(model),
            Self::Several(several) => &several.models,
        }
    }

    /// The same, to be changed.
    pub fn models_mut(&mut self) -> &mut [Model] {
        match self {
            Self::One(model) => std::slice::from_mut(model),
            Self::Several(several) => &mut several.models,
        }
    }

    /// The targets' names, if there are several.
    pub fn names(&self) -> Option<&[String]> {
        if let Self::Several(several) = self { Some(&several.names) } else { None }
    }

    /// The bytes of its file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        match self {
            Self::One(model) => model.to_bytes(),
            Self::Several(several) => several.to_bytes(),
        }
    }

    /// The bytes of its ONNX graph.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        match self {
            Self::One(model) => model.to_onnx(),
            Self::Several(several) => several.to_onnx(),
        }
    }

    /// The model of one target, or else the error that says where several belong.
    pub(super) fn into_one(self) -> Result<Model> {
        match self {
            Self::One(model) => Ok(model),
            Self::Several(MultiTargetModel { names, .. }) => Err(Error::ModelFile(format!(
                "the model has the targets {names:?}, where one is needed; in Rust, use MultiTargetModel::load"
            ))),
        }
    }
}
