//! Which labels are classes: those that `--classes` lists, or else any that does not look like a slip.

use std::collections::HashMap;

use sidelight::unstable::cell::{Gaps, quoted};
use sidelight::unstable::{MISSING, name_key};
use sidelight::{Categories, Error, Result, ValueKind};

use super::CANNOT_TELL;
use crate::files::{Case, Reading, Speller};

const LIST_THEM: &str = "list all the classes with --classes";

/// The classes that the `values` of `--classes` list for this one of the `targets`, if they list any.
pub fn listed_classes(values: &[String], target: &str, targets: &[String]) -> Result<Option<Vec<String>>> {
    let is_target = |name: &str| targets.iter().any(|own| name_key(own) == name_key(name));
    let mut for_all = Vec::new();
    let mut for_target = Vec::new();
    for value in values {
        // A class may have an equals sign, as `<=50K` does.
        match value.split_once('=').filter(|(name, _)| is_target(name)) {
            Some((name, list)) if name_key(name) == name_key(target) => for_target.extend(split(list)?),
            Some(_) => {}
            None => for_all.extend(split(value)?),
        }
    }
    let classes = if for_target.is_empty() { for_all } else { for_target };
    if classes.len() == 1 {
        let problem = "--classes lists one class; give two or more, with commas between";
        return Err(Error::Options(problem.into()));
    }
    Ok((!classes.is_empty()).then_some(classes))
}

/// A list is one line of CSV, so that a class with a comma can be quoted.
fn split(list: &str) -> Result<Vec<String>> {
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).trim(csv::Trim::All).from_reader(list.as_bytes());
    let line = reader.records().next().and_then(|line| line.ok()).unwrap_or_default();
    if line.is_empty() || line.iter().any(str::is_empty) {
        return Err(Error::Options(format!("--classes {} has an empty name; leave it out", quoted(list))));
    }
    Ok(line.iter().map(String::from).collect())
}

/// Whether this label says that the person could not tell.
fn says_cannot_tell(label: &str) -> bool {
    [CANNOT_TELL, "can't tell", "can’t tell", "cant tell"]
        .iter()
        .any(|own| loose_key(own) == loose_key(label))
}

/// What is left of a label without its case, its spaces and a final full stop.
fn loose_key(label: &str) -> String {
    label.trim_end_matches(['.', '。']).to_lowercase().split_whitespace().collect()
}

/// Judges the labels of one target, one after another.
#[derive(Debug, Clone)]
pub struct ClassRules {
    /// Those that were listed or known, and then those that were admitted.
    classes: Vec<String>,
    /// Whether they are all that there can be.
    is_closed: bool,
    speller: Speller,
    /// The position of a class, by its [`loose_key`].
    by_key: HashMap<String, usize>,
    not_missing: Vec<String>,
}

impl ClassRules {
    /// For labels that must be one of these `classes`.
    pub fn listed(classes: Vec<String>, reading: &Reading) -> Result<Self> {
        let gaps = Gaps::new(&reading.missing, &reading.not_missing);
        if let Some(gap) = classes.iter().find(|class| gaps.among_names(class)) {
            let gap = quoted(gap);
            return Err(Error::Options(format!(
                "--classes lists {gap}, which marks a missing label; leave it out, or add --not-missing {gap}"
            )));
        }
        Ok(Self { is_closed: true, ..Self::beyond(classes, reading) })
    }

    /// For labels that may add to these `classes`.
    pub fn beyond(classes: Vec<String>, reading: &Reading) -> Self {
        let any_case = match reading.case {
            Some(case) => case == Case::Insensitive,
            None => !classes.is_empty(),
        };
        Self {
            speller: Speller::new(classes.clone().into(), any_case),
            by_key: classes.iter().map(|class| loose_key(class)).zip(0..).collect(),
            classes,
            is_closed: false,
            not_missing: reading.not_missing.clone(),
        }
    }

    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// Whether this label says that the person could not tell, and is no class.
    pub fn is_undecided(&self, label: &str) -> bool {
        says_cannot_tell(label) && !self.by_key.contains_key(&loose_key(label))
    }

    /// The class that this `label` is, or why it is refused.
    pub fn admit(&mut self, label: &str) -> Result<String, String> {
        let class = self.speller.spell(label);
        let shown = quoted(label);
        let alike = self.by_key.get(&loose_key(&class)).map(|&position| &self.classes[position]);
        if alike == Some(&class) || self.speller.knows(&class) {
            return Ok(class);
        }
        if self.is_closed {
            let listed = sidelight_report::text::listed(&self.classes, 12);
            return Err(format!(
                "{shown} is none of the classes ({listed}); correct it, or add it to --classes"
            ));
        }
        if self.is_undecided(&class) {
            return Err(format!(
                "{shown} stands for no label only in a sheet; add --missing {shown}, or if it is a class, {LIST_THEM}"
            ));
        }
        if !class.contains(char::is_alphanumeric) {
            return Err(format!(
                "the label {shown} has no letter or digit; empty the cell, or if it is a class, {LIST_THEM}"
            ));
        }
        // Whether case alone makes two classes is for `--case` to say.
        if let Some(other) = alike.filter(|other| other.to_lowercase() != class.to_lowercase()) {
            return Err(format!(
                "the labels {shown} and {} differ only in spacing or a final full stop; spell them alike, or if they \
                 are two classes, {LIST_THEM}",
                quoted(other)
            ));
        }
        if alike.is_none() || !self.classes.contains(&class) {
            self.by_key.entry(loose_key(&class)).or_insert(self.classes.len());
            self.classes.push(class.clone());
        }
        Ok(class)
    }

    /// These `labels` as classes. An error names a row's `place`.
    pub fn admit_all(&mut self, labels: &Categories, place: impl Fn(usize) -> String) -> Result<Categories> {
        let mut counts = vec![0; labels.levels().len()];
        for &code in labels.codes().iter().filter(|&&code| code != MISSING) {
            counts[code as usize] += 1;
        }
        // Of two spellings, the rarer is the slip.
        let mut by_count: Vec<usize> = (0..counts.len()).filter(|&level| counts[level] > 0).collect();
        by_count.sort_by_key(|&level| std::cmp::Reverse(counts[level]));
        let mut classes = labels.levels().to_vec();
        for level in by_count {
            let first_row = || labels.codes().iter().position(|&code| code as usize == level).unwrap_or(0);
            let refusal = |problem| Error::Input(format!("{}: {problem}", place(first_row())));
            classes[level] = self.admit(&classes[level]).map_err(refusal)?;
        }
        let kind = match labels.kind() {
            ValueKind::Text if self.is_closed => {
                ValueKind::of_classes(&self.classes, None, &self.not_missing)
            }
            kind => kind,
        };
        Categories::from_codes(classes, labels.codes().to_vec(), kind)
    }
}
