//! Which row is asked about next.
//!
//! Some rows are set aside at random before any is chosen. They are asked about in between the chosen ones, and no model of the
//! learner's sees them, so they test it without bias.

use std::collections::{HashMap, HashSet};

use sidelight::Run;

use crate::sheets::{ChosenBy, Vote};

/// The most rows that are set aside. With so many, an accuracy is known to within 4 points.
const MAX_TEST_ROWS: usize = 500;

/// The default share of test rows: what one of five folds holds out.
const RANDOM_SHARE: f64 = 0.2;
/// By default so many rows are chosen before that share starts. Choosing gains most on the first labels, and their four test rows
/// would say nothing. docs/results.md has what random rows cost.
const HEAD_START: usize = 20;

/// A row to ask about.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Question {
    pub row: usize,
    /// `None` for a row that only fills a wait for the next choice.
    pub chosen_by: Option<ChosenBy>,
}

pub struct Queue {
    /// All rows in random order, and how many of the first are set aside.
    shuffled: Vec<usize>,
    set_aside: usize,
    /// Those, and the rows that earlier sheets drew at random, less the ones that were labelled for another reason.
    test_rows: HashSet<usize>,
    random_share: f64,
    head_start: usize,
    /// The rows of the latest choice, the most useful first.
    chosen: Vec<usize>,
    /// The number of answers that each row has had, from anyone.
    answers: HashMap<usize, usize>,
    /// The answers for rows that were drawn at random, and those for rows that were drawn or chosen.
    drawn: usize,
    asked: usize,
    skipped: HashSet<usize>,
}

impl Queue {
    /// For a table of so many `rows`, which has these `votes` so far. A `random_share` that is given holds from the first row.
    pub fn new(rows: usize, random_share: Option<f64>, votes: &[Vote], run: &Run) -> Self {
        let head_start = if random_share.is_some() { 0 } else { HEAD_START };
        let random_share = random_share.unwrap_or(RANDOM_SHARE);
        let shuffled = run.random("test rows").permutation(rows);
        let set_aside = MAX_TEST_ROWS.min((random_share * rows as f64) as usize);
        let mut queue = Self {
            test_rows: shuffled[..set_aside].iter().copied().collect(),
            shuffled,
            set_aside,
            random_share,
            head_start,
            chosen: Vec::new(),
            answers: HashMap::new(),
            drawn: 0,
            asked: 0,
            skipped: HashSet::new(),
        };
        for &Vote { row, chosen_by, .. } in votes {
            match (queue.is_answered(row), chosen_by) {
                (false, Some(ChosenBy::Chance)) => _ = queue.test_rows.insert(row),
                (false, _) => _ = queue.test_rows.remove(&row),
                _ => {}
            }
            queue.add_answer(Question { row, chosen_by });
        }
        queue
    }

    pub fn test_rows(&self) -> &HashSet<usize> {
        &self.test_rows
    }

    pub fn skipped(&self) -> &HashSet<usize> {
        &self.skipped
    }

    /// The number of rows that have an answer.
    pub fn answered(&self) -> usize {
        self.answers.len()
    }

    pub fn is_answered(&self, row: usize) -> bool {
        self.answers.contains_key(&row)
    }

    /// Whether this `row` has had a second look, or was passed over for one.
    pub fn is_checked(&self, row: usize) -> bool {
        self.answers.get(&row) != Some(&1) || self.skipped.contains(&row)
    }

    fn is_open(&self, row: usize) -> bool {
        !self.is_answered(row) && !self.skipped.contains(&row)
    }

    pub fn add_answer(&mut self, question: Question) {
        *self.answers.entry(question.row).or_default() += 1;
        let (drawn, asked) = counts(question);
        self.drawn += drawn;
        self.asked += asked;
    }

    pub fn skip(&mut self, row: usize) {
        self.skipped.insert(row);
    }

    pub fn take_back_skip(&mut self, row: usize) {
        self.skipped.remove(&row);
    }

    pub fn take_back_answer(&mut self, question: Question) {
        let left = self.answers.remove(&question.row).map(|count| count - 1);
        self.answers.extend(left.filter(|&count| count > 0).map(|count| (question.row, count)));
        let (drawn, asked) = counts(question);
        self.drawn -= drawn;
        self.asked -= asked;
    }

    /// Lets the skipped rows come up again.
    pub fn forget_skips(&mut self) {
        self.skipped.clear();
    }

    /// The chosen rows that are still to come.
    pub fn chosen(&self) -> impl Iterator<Item = usize> {
        self.chosen.iter().copied().filter(|&row| self.is_open(row))
    }

    pub fn set_chosen(&mut self, rows: Vec<usize>) {
        self.chosen = rows;
    }

    /// The next question, or the one that will follow the answer to `before`; `None` if no row is left.
    pub fn next(&self, before: Option<Question>) -> Option<Question> {
        let is_free = |row: &usize| self.is_open(*row) && before.is_none_or(|before| before.row != *row);
        let (drawn, asked) = before.map_or((0, 0), counts);
        let shared_out = (self.asked + asked + 1).saturating_sub(self.head_start);
        let is_test_due = (self.drawn + drawn + 1) as f64 <= self.random_share * shared_out as f64 + 1e-9;
        let is_test = |row: &usize| self.test_rows.contains(row);
        let test = self.shuffled[..self.set_aside].iter().copied().find(is_free);
        let test = test.map(|row| Question { row, chosen_by: Some(ChosenBy::Chance) });
        let chosen =
            || self.chosen().find(is_free).map(|row| Question { row, chosen_by: Some(ChosenBy::Merit) });
        let spare = || {
            let row =
                self.shuffled[self.set_aside..].iter().copied().find(|row| is_free(row) && !is_test(row))?;
            Some(Question { row, chosen_by: None })
        };
        test.filter(|_| is_test_due).or_else(chosen).or_else(spare).or(test)
    }
}

/// What a `question` adds to the rows that were drawn at random, and to those that were drawn or chosen.
fn counts(question: Question) -> (usize, usize) {
    match question.chosen_by {
        Some(ChosenBy::Chance) => (1, 1),
        Some(ChosenBy::Merit) => (0, 1),
        _ => (0, 0),
    }
}
