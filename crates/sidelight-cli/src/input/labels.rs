//! Where the labels of each target are: in a column of the table, or in sheets too.

use std::ops::Range;

use sidelight::unstable::AnyModel;
use sidelight::unstable::cell::quoted;
use sidelight::{Error, FittedModel, Labels, Model, Result};

use crate::files::{Chunk, Request, TableFile, Want};
use crate::sheets::{Answers, ClassRules};

/// The labels of one target.
pub struct LabelColumn {
    pub name: String,
    pub want: Want,
    pub source: LabelSource,
    /// What its classes must meet, if a model is to learn from them.
    pub rules: Option<ClassRules>,
}

pub enum LabelSource {
    /// Its position in a file, or in a chunk.
    Column(usize),
    /// They include those of the file's own column.
    Sheets(Answers),
}

/// The targets that `--label` names: one, or several with commas or wildcards. The `file` need not have them.
pub fn label_names(file: &TableFile, flag: Option<&str>) -> Result<Vec<String>> {
    let Some(flag) = flag else { return Ok(Vec::new()) };
    let mut names = Vec::new();
    for part in if file.has(flag) { vec![flag] } else { flag.split(',').map(str::trim).collect() } {
        if part.is_empty() {
            return Err(Error::Options(format!("--label {flag:?} has an empty name; leave out the comma")));
        }
        if file.has(part) || !part.contains(['*', '?']) {
            names.push(part.to_owned());
        } else {
            let columns = file.select(&[part.to_owned()], &[])?;
            names.extend(columns.into_iter().map(|column| file.column_name(column).to_owned()));
        }
    }
    Ok(names)
}

/// The model for each of the columns of labels with these `names`. Those of several targets are named as in the fit.
pub fn models_for<'a>(all: &'a AnyModel, names: &[String]) -> Result<Vec<&'a Model>> {
    match all {
        AnyModel::Several(several) => names.iter().map(|name| several.target(name)).collect(),
        AnyModel::One(model) if names.len() == 1 => Ok(vec![model]),
        AnyModel::One(_) => {
            Err(Error::Options("the model has one target; name one column with --label".into()))
        }
    }
}

/// The only model, or that of the target which `--target` names.
pub fn one_target<'a>(all: &'a AnyModel, flag: Option<&str>) -> Result<&'a Model> {
    match (all, flag) {
        (AnyModel::One(model), None) => Ok(model),
        (AnyModel::One(_), Some(_)) => {
            Err(Error::Options("the model has one target; leave out --target".into()))
        }
        (AnyModel::Several(several), Some(name)) => several.target(name),
        (AnyModel::Several(several), None) => Err(Error::Options(format!(
            "the model has the targets {:?}; name one with --target",
            several.names()
        ))),
    }
}

/// How the labels of a fitted `model` are read.
pub fn labels_of(model: &FittedModel) -> Want {
    model.classes().map_or(Want::Numbers, |classes| Want::Categories(classes.into()))
}

impl LabelColumn {
    /// Adds its column of a file to `request`, and returns where it will be in a chunk.
    pub fn request(mut self, request: &mut Request) -> Self {
        if let LabelSource::Column(column) = &mut self.source {
            *column = request.one(*column, self.want.clone());
        }
        self
    }

    /// Those of a `chunk` that has these `rows` of the table.
    pub fn take(&mut self, chunk: &mut Chunk, rows: Range<usize>) -> Result<Labels> {
        let labels = match &self.source {
            LabelSource::Column(position) => chunk.labels(*position)?,
            LabelSource::Sheets(answers) => return answers.of(rows),
        };
        let (Labels::Classes(classes), Some(rules)) = (&labels, &mut self.rules) else { return Ok(labels) };
        let place = |row: usize| format!("{}, column {}", chunk.places.describe(row), quoted(&self.name));
        rules.admit_all(classes, place).map(Labels::Classes)
    }

    /// What people have said, if there are sheets.
    pub fn answers(&self) -> Option<&Answers> {
        if let LabelSource::Sheets(answers) = &self.source { Some(answers) } else { None }
    }

    /// The classes that are listed, or else those that have been read.
    pub fn classes(&self) -> &[String] {
        let has_numbers = self.answers().is_some_and(|answers| !answers.are_classes());
        self.rules.as_ref().filter(|_| !has_numbers).map_or(&[], ClassRules::classes)
    }
}
