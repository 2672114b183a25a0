//! The labels of several targets on the same rows.

use std::collections::BTreeSet;

use super::{Column, Labels, NameIndex, limits, name_key};
use crate::{Error, Result, ensure};

/// Several things to predict of each row, by name: all numbers, or all classes or tags. Any cell may be missing.
#[derive(Debug, Clone, PartialEq)]
pub struct Targets {
    names: Vec<String>,
    labels: Vec<Labels>,
}

impl Targets {
    /// From each target's name and labels.
    pub fn new<S: Into<String>>(targets: impl IntoIterator<Item = (S, Labels)>) -> Result<Self> {
        let (names, labels): (Vec<String>, Vec<Labels>) =
            targets.into_iter().map(|(name, labels)| (name.into(), labels)).unzip();
        check_target_names(&names)?;
        for (name, own) in names.iter().zip(&labels) {
            let first = &names[0];
            let (rows, expected) = (own.len(), labels[0].len());
            ensure!(rows == expected, Input, "target {name:?} has {rows} rows but {first:?} has {expected}");
            ensure!(
                own.numbers().is_some() == labels[0].numbers().is_some(),
                Input,
                "of the targets {first:?} and {name:?}, one has numbers and the other classes; give all as one kind, or fit \
                 them apart"
            );
        }
        Ok(Self { names, labels })
    }

    /// The same for targets whose kinds were each inferred. Beside one with numbers, a few whole numbers are numbers too.
    #[doc(hidden)]
    pub fn inferred(mut targets: Vec<(String, Labels)>) -> Result<Self> {
        let has_numbers = targets.iter().any(|(_, own)| own.numbers().is_some() && own.given() > 0);
        for (_, labels) in targets.iter_mut().filter(|_| has_numbers) {
            let Labels::Classes(classes) = &*labels else { continue };
            let number = |row: usize| classes.get(row).map_or(Ok(f64::NAN), str::parse);
            if let Ok(numbers) = (0..classes.len()).map(number).collect() {
                *labels = Labels::Numbers(numbers);
            }
        }
        // A column without any label has no kind of its own.
        if let Some(kind) = targets.iter().map(|(_, own)| own).find(|own| own.given() > 0).cloned() {
            for (_, labels) in targets.iter_mut().filter(|(_, own)| own.given() == 0) {
                *labels = kind.hiding(|_| true);
            }
        }
        Self::new(targets)
    }

    /// The targets' names, in order.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Their labels, in the same order.
    pub fn labels(&self) -> &[Labels] {
        &self.labels
    }

    /// The labels of each of the `known` targets that is among these. Any other target is refused.
    pub(crate) fn in_order_of(&self, known: &[String]) -> Result<Vec<Option<&Labels>>> {
        let index = NameIndex::new(known.to_vec());
        let mut found = vec![None; known.len()];
        for (name, labels) in self.names.iter().zip(&self.labels) {
            let unknown =
                |_| Error::Input(format!("the model has no target {name:?}; its targets are {known:?}"));
            found[index.find(name).map_err(unknown)?] = Some(labels);
        }
        Ok(found)
    }

    /// The two classes of tags, such as 0 and 1: those of all targets together, if they are two.
    pub(crate) fn tag_classes(&self) -> Option<Vec<String>> {
        let mut all = BTreeSet::new();
        for labels in &self.labels {
            let classes = labels.classes()?;
            all.extend((0..classes.len()).filter_map(|row| classes.get(row)));
        }
        (all.len() == 2).then(|| all.into_iter().map(String::from).collect())
    }
}

/// Refuses too few or too many names, and two that a table's header could not tell apart.
pub fn check_target_names(names: &[String]) -> Result<()> {
    let (count, most) = (names.len(), limits::TARGETS);
    ensure!(count > 0, Input, "there are no targets; give at least one");
    ensure!(count <= most, Limit, "there are {count} targets and the limit is {most}; fit fewer at a time");
    let mut seen = BTreeSet::new();
    for name in names {
        ensure!(seen.insert(name_key(name)), Input, "two targets are named {name:?}; rename one");
    }
    Ok(())
}

impl Labels {
    /// As a column of a table.
    pub(crate) fn to_column(&self) -> Column<'static> {
        match self {
            Self::Classes(classes) => classes.clone().into(),
            Self::Numbers(numbers) => numbers.clone().into(),
        }
    }
}
