//! `--labels` and `--classes`, and the reading of all that they name.

use std::path::PathBuf;

use clap::Args;
use sidelight::{Error, Result, Run};

use super::classes::listed_classes;
use super::lookup::look_up;
use super::read::{SheetReader, WantedLabels, answers};
use super::{Answers, ClassRules, LABEL, Vote};
use crate::files::{Reading, Request, TableFile, Want};
use crate::input::{LabelColumn, LabelSource};

#[derive(Debug, Clone, Default, Args)]
pub struct Sheets {
    /// Sheets from `select` or `label` whose column of labels is filled in, wholly or partly. Repeat it for several
    #[arg(long, value_name = "FILE", num_args = 1..)]
    pub labels: Vec<PathBuf>,
    /// All the classes, with commas between. Any other label is refused. With several targets, repeat TARGET=CLASSES
    #[arg(long, value_name = "[TARGET=]CLASSES", allow_hyphen_values = true)]
    classes: Vec<String>,
    /// Those that a model was given, which hold unless the flag lists others.
    #[arg(skip)]
    pub classes_in_fit: Option<Vec<String>>,
    /// Whether the last sheet has only just been created, and has no header yet.
    #[arg(skip)]
    pub last_is_new: bool,
}

impl Sheets {
    /// The name of the labels: that which was `given`, or else the sheets' own.
    pub fn label_name(&self, given: Option<&String>) -> Option<String> {
        given.cloned().or_else(|| (!self.labels.is_empty()).then(|| LABEL.into()))
    }

    /// The classes that are listed for this one of the `targets`, if any are.
    pub fn listed(&self, target: &str, targets: &[String]) -> Result<Option<Vec<String>>> {
        Ok(listed_classes(&self.classes, target, targets)?.or_else(|| self.classes_in_fit.clone()))
    }

    /// Where the labels of each of the `wanted` targets are. One without a name has the sheets' own. `id` is the `table`'s column
    /// of ids.
    pub fn label_columns(
        &self,
        mut table: TableFile,
        wanted: Vec<(Option<String>, Want)>,
        id: Option<usize>,
        reading: &Reading,
        run: &Run,
    ) -> Result<(Vec<LabelColumn>, TableFile)> {
        let id = id.or(table.own_id());
        let targets: Vec<String> =
            wanted.iter().map(|(name, _)| name.as_deref().unwrap_or(LABEL).into()).collect();
        let mut columns = Vec::new();
        for ((label, want), name) in wanted.into_iter().zip(&targets) {
            let (want, mut rules) = with_rules(want, self.listed(name, &targets)?, reading)?;
            let source = if self.labels.is_empty() {
                LabelSource::Column(table.find(name)?)
            } else {
                let wanted = WantedLabels {
                    label: label.as_deref(),
                    targets: &targets,
                    id,
                    want: &want,
                    rules: &rules,
                };
                let votes;
                (votes, table) = self.votes(table, wanted, reading, run)?;
                LabelSource::Sheets(Answers::of_votes(votes, &want, &mut rules, reading, run)?)
            };
            columns.push(LabelColumn { name: name.clone(), want, source, rules: Some(rules) });
        }
        Ok((columns, table))
    }

    /// Reads one target's labels: from the `table` if it has their column, and then from the sheets.
    fn votes(
        &self,
        table: TableFile,
        wanted: WantedLabels<'_>,
        reading: &Reading,
        run: &Run,
    ) -> Result<(Vec<Vote>, TableFile)> {
        let reader = SheetReader { table: &table, wanted, reading, run };
        let written = &self.labels[..self.labels.len() - usize::from(self.last_is_new)];
        let mut entries = Vec::new();
        for (position, path) in written.iter().enumerate() {
            entries.extend(reader.read(position, path)?);
        }
        let (rows, table) =
            if entries.is_empty() { (Vec::new(), table) } else { look_up(&entries, table, wanted.id, run)? };
        let (mut votes, table) = match wanted.label.filter(|name| table.has(name)) {
            Some(name) => own_votes(table, name, wanted.want, run)?,
            None => (Vec::new(), table),
        };
        let people: Vec<String> = (0..written.len()).map(|sheet| self.person_of_sheet(sheet)).collect();
        votes.extend(rows.into_iter().zip(entries).map(|(row, entry)| Vote {
            row,
            sheet: Some(entry.sheet),
            person: entry.labelled_by.unwrap_or_else(|| people[entry.sheet].clone()),
            chosen_by: entry.chosen_by,
            answer: entry.answer,
        }));
        Ok((votes, table))
    }

    /// Who gave the labels of the sheet at this `position` that have no name beside them. One file may be given by two paths.
    pub fn person_of_sheet(&self, position: usize) -> String {
        let is_same =
            |other: &PathBuf| same_file::is_same_file(other, &self.labels[position]).unwrap_or(false);
        format!("sheet {}", self.labels.iter().position(is_same).unwrap_or(position))
    }
}

/// How labels are read and judged, given how they would be and the classes that are `listed`.
fn with_rules(want: Want, listed: Option<Vec<String>>, reading: &Reading) -> Result<(Want, ClassRules)> {
    match (listed, &want) {
        (Some(_), Want::Numbers) => {
            Err(Error::Options("the labels are quantities; leave out --classes".into()))
        }
        (Some(listed), _) => {
            Ok((Want::Categories(listed.clone().into()), ClassRules::listed(listed, reading)?))
        }
        (None, Want::Categories(known)) => Ok((want.clone(), ClassRules::beyond(known.to_vec(), reading))),
        (None, _) => Ok((want, ClassRules::beyond(Vec::new(), reading))),
    }
}

/// The labels in the `table`'s own column with this `name`, which count as one person's.
fn own_votes(table: TableFile, name: &str, want: &Want, run: &Run) -> Result<(Vec<Vote>, TableFile)> {
    let mut request = Request::default();
    request.one(table.find(name)?, want.clone());
    let mut reader = table.reader(request, run)?;
    let mut votes = Vec::new();
    let mut first_row = 0;
    reader.each_part("reading the labels", false, 1 << 20, |mut chunk| {
        votes.extend(answers(&mut chunk, 0)?.into_iter().map(|(row, answer)| Vote {
            row: first_row + row,
            sheet: None,
            person: String::new(),
            chosen_by: None,
            answer,
        }));
        first_row += chunk.rows();
        Ok(())
    })?;
    Ok((votes, reader.into_file()))
}
