//! What has been answered, and what a person's keys do to that.

use std::collections::HashSet;
use std::sync::Arc;

use sidelight::{Error, Result};

use super::learner::Findings;
use super::queue::Question;
use super::{Journal, Queue, ShownTable, Target};
use crate::sheets::{ChosenBy, Vote};

/// How far the saving of a model has come.
pub enum Saving {
    NotAsked,
    /// It has been asked for, and is being fitted.
    Wanted,
    /// With what was written where, and the report.
    Done {
        words: String,
        page: String,
    },
    Failed(String),
}

/// An answer or a skip that can be undone.
struct Step {
    question: Question,
    /// That of the sheet before an answer; `None` for a skip.
    sheet_length: Option<u64>,
    /// Whether it gave the sheet its first answer for the row.
    is_new_in_sheet: bool,
}

/// One run of the command.
pub struct Sitting {
    pub(super) table: Arc<ShownTable>,
    pub(super) targets: Vec<Target>,
    pub(super) queue: Queue,
    pub(super) journal: Journal,
    /// The journal's position among the sheets, and who answers.
    sheet: usize,
    person: String,
    /// The rows that the journal has, and how many it is to have.
    pub(super) in_sheet: HashSet<usize>,
    pub(super) budget: Option<usize>,
    steps: Vec<Step>,
    /// What every tab shows; `None` once the budget or the table is used up.
    pub(super) question: Option<Question>,
    /// It changes with the question. A page that has missed a change cannot act, so no answer goes to another row or counts twice.
    pub(super) turn: u64,
    /// Whether suspect labels come before new rows.
    pub(super) is_reviewing: bool,
    /// The number of changes to the answers, and of those that bear on the choice of rows.
    pub(super) changes: u64,
    pub(super) changes_for_choice: u64,
    pub(super) findings: Findings,
    pub saving: Saving,
}

fn refusal(problem: impl Into<String>) -> Error {
    Error::Input(problem.into())
}

impl Sitting {
    /// The `journal` is this `sheet` among all, and its answers are this `person`'s. It asks nothing until it is [started](Self::start).
    pub fn new(
        table: Arc<ShownTable>,
        targets: Vec<Target>,
        queue: Queue,
        journal: Journal,
        (sheet, person): (usize, String),
        budget: Option<usize>,
    ) -> Self {
        let own_votes = targets[0].votes.iter().filter(|vote| vote.sheet == Some(sheet));
        Self {
            in_sheet: own_votes.map(|vote| vote.row).collect(),
            findings: Findings::for_targets(targets.len()),
            table,
            targets,
            queue,
            journal,
            sheet,
            person,
            budget,
            steps: Vec::new(),
            question: None,
            turn: 0,
            is_reviewing: false,
            changes: 1,
            changes_for_choice: 1,
            saving: Saving::NotAsked,
        }
    }

    /// Puts the first question.
    pub fn start(&mut self) {
        self.move_on();
    }

    /// The number of rows that have an answer, from anyone.
    pub fn answered(&self) -> usize {
        self.queue.answered()
    }

    pub fn has_classes_and_numbers(&self) -> bool {
        self.targets.iter().any(Target::has_classes) && self.targets.iter().any(Target::has_numbers)
    }

    pub(super) fn can_undo(&self) -> bool {
        !self.steps.is_empty()
    }

    /// The suspect labels that have had no second look, the worst first.
    pub(super) fn suspects(&self) -> impl Iterator<Item = usize> {
        self.findings.suspect_rows.iter().copied().filter(|&row| !self.queue.is_checked(row))
    }

    fn move_on(&mut self) {
        let suspect = self.suspects().next().filter(|_| self.is_reviewing);
        let second_look = suspect.map(|row| Question { row, chosen_by: Some(ChosenBy::SecondLook) });
        let is_in_budget = self.budget.is_none_or(|budget| self.in_sheet.len() < budget);
        self.ask(second_look.or_else(|| self.queue.next(None).filter(|_| is_in_budget)));
    }

    fn ask(&mut self, question: Option<Question>) {
        self.is_reviewing = question.is_some_and(|own| own.chosen_by == Some(ChosenBy::SecondLook));
        self.question = question;
        self.turn += 1;
    }

    fn note_change(&mut self, row: usize) {
        self.changes += 1;
        self.changes_for_choice += u64::from(!self.queue.test_rows().contains(&row));
    }

    /// Takes a label, or `None` for "cannot tell", for each target. They are on the disk when it returns.
    pub fn answer(&mut self, labels: &[Option<String>]) -> Result<()> {
        let question = self.question.ok_or_else(|| refusal("there is no row to label"))?;
        if labels.len() != self.targets.len() {
            return Err(refusal("give one label for each target"));
        }
        let place = format!("{}, row {}", self.table.name, question.row + 1);
        let read = |(target, label): (&Target, &Option<String>)| target.read(label.as_deref(), place.clone());
        let answers: Vec<_> =
            self.targets.iter().zip(labels).map(read).collect::<Result<_, _>>().map_err(refusal)?;
        let Question { row, chosen_by } = question;
        let sheet_length = Some(self.journal.file.length());
        self.journal.append(&self.table, row, chosen_by, &answers)?;

        for (target, answer) in self.targets.iter_mut().zip(answers) {
            target.add(Vote { row, sheet: Some(self.sheet), person: self.person.clone(), chosen_by, answer });
        }
        self.queue.add_answer(question);
        self.steps.push(Step { question, sheet_length, is_new_in_sheet: self.in_sheet.insert(row) });
        self.note_change(row);
        self.move_on();
        Ok(())
    }

    /// Passes over the row until the command is run again.
    pub fn skip(&mut self) -> Result<()> {
        let question = self.question.ok_or_else(|| refusal("there is no row to skip"))?;
        self.queue.skip(question.row);
        self.steps.push(Step { question, sheet_length: None, is_new_in_sheet: false });
        self.note_change(question.row);
        self.move_on();
        Ok(())
    }

    /// Takes back the last answer or skip, and asks about its row again.
    pub fn undo(&mut self) -> Result<()> {
        let &Step { question, sheet_length, is_new_in_sheet } =
            self.steps.last().ok_or_else(|| refusal("there is nothing to undo since the command started"))?;
        match sheet_length {
            Some(length) => {
                self.journal.file.truncate(length)?;
                self.targets.iter_mut().for_each(Target::take_back);
                self.queue.take_back_answer(question);
            }
            None => self.queue.take_back_skip(question.row),
        }
        if is_new_in_sheet {
            self.in_sheet.remove(&question.row);
        }
        self.steps.pop();
        self.note_change(question.row);
        self.ask(Some(question));
        Ok(())
    }

    /// Turns to the suspect labels, or back to new rows.
    pub fn toggle_review(&mut self) -> Result<()> {
        if !self.is_reviewing && self.suspects().next().is_none() {
            return Err(refusal("no label is waiting for a second look"));
        }
        self.is_reviewing = !self.is_reviewing;
        self.move_on();
        Ok(())
    }

    /// Goes past the budget, or else to the rows that were skipped.
    pub fn go_on(&mut self) -> Result<()> {
        self.budget = None;
        if self.queue.next(None).is_none() {
            self.queue.forget_skips();
        }
        self.move_on();
        Ok(())
    }

    pub fn ask_to_save(&mut self) -> Result<()> {
        if self.queue.answered() == 0 {
            return Err(refusal("label some rows first"));
        }
        self.saving = Saving::Wanted;
        Ok(())
    }
}
