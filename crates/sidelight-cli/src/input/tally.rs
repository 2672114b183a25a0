//! What was read, in words, so that a wrong wildcard or a misread label shows before the work starts.

use std::collections::HashSet;

use sidelight::{Labels, Table};
use sidelight_report::text::{count, counted};

use super::TableRows;

impl TableRows {
    /// Their [`Tally`].
    pub fn in_words(&self) -> String {
        let mut tally = Tally::default();
        tally.add(self);
        tally.in_words(self.task.as_ref().map(|task| task.levels().len()))
    }
}

/// The counts of the rows that were read.
#[derive(Default)]
pub struct Tally {
    rows: usize,
    targets: usize,
    labelled: usize,
    /// It is empty unless the labels are classes.
    classes: HashSet<String>,
    features: usize,
    side_columns: usize,
}

impl Tally {
    pub fn add(&mut self, rows: &TableRows) {
        let given = |labels: &Labels| labels.given() - labels.take_rows(&rows.copies).given();
        self.rows += rows.inputs.rows() - rows.copies.len();
        self.targets = rows.labels.len();
        self.labelled += rows.labels.iter().map(|(_, labels)| given(labels)).sum::<usize>();
        if let Some(Labels::Classes(classes)) = rows.first_labels() {
            self.classes.extend(classes.levels().iter().cloned());
        }
        self.features = rows.inputs.columns();
        self.side_columns = rows.side.as_ref().map_or(0, Table::columns);
    }

    /// For rows of this many `tasks`, if they have any.
    pub fn in_words(&self, tasks: Option<usize>) -> String {
        let mut words = format!("Read {}", counted(self.rows, "row"));
        if let Some(tasks) = tasks {
            words += &format!(" of {}", counted(tasks, "task"));
        }
        if self.targets > 1 {
            words +=
                &format!(", with {} of {}", counted(self.labelled, "label"), counted(self.targets, "target"));
        } else if self.labelled > 0 {
            let kind =
                if self.classes.is_empty() { "numbers".into() } else { counted(self.classes.len(), "class") };
            words += &format!(", {} labelled with {kind}", count(self.labelled));
        }
        words += &format!("; {}", counted(self.features, "feature"));
        if self.side_columns > 0 {
            words += &format!(" and {}", counted(self.side_columns, "side column"));
        }
        words
    }
}
