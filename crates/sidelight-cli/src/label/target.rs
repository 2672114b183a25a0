//! One thing that is asked of each row, and all that has been answered.

use sidelight::unstable::cell::{Gaps, Marks, looks_like_number, quoted};
use sidelight::{Result, Run};

use crate::files::{Reading, Want, without_guard};
use crate::input::LabelColumn;
use crate::sheets::{Answer, Answers, ClassRules, Vote};

/// A label is a name or a number, and no remark.
const MAX_CHARACTERS: usize = 100;

#[derive(Clone)]
pub struct Target {
    pub name: String,
    /// From the table, the sheets and then the page.
    pub votes: Vec<Vote>,
    /// Those to offer: as they were listed, or else as they first came up, so that each keeps its key.
    pub classes: Vec<String>,
    /// The rules for classes that were listed.
    listed: Option<ClassRules>,
    want: Want,
    reading: Reading,
}

impl Target {
    /// With the labels so far, which were read in this way.
    pub fn new(labels: &LabelColumn, reading: &Reading) -> Self {
        let listed = labels.rules.clone().filter(ClassRules::is_closed);
        let mut target = Self {
            name: labels.name.clone(),
            votes: labels.answers().map(|answers| answers.votes().to_vec()).unwrap_or_default(),
            classes: listed.as_ref().map(|rules| rules.classes().to_vec()).unwrap_or_default(),
            listed,
            want: labels.want.clone(),
            reading: reading.clone(),
        };
        let has_words = labels.classes().iter().any(|class| class.parse::<f64>().is_err());
        if target.want == Want::Classes || (target.want == Want::Label && has_words) {
            for vote in target.votes.clone() {
                target.offer(vote.answer.label);
            }
        }
        target
    }

    fn offer(&mut self, class: Option<String>) {
        let new = class.filter(|class| !self.classes.contains(class));
        self.classes.extend(new);
    }

    /// Whether its labels are known to be classes.
    pub fn has_classes(&self) -> bool {
        !self.classes.is_empty() || self.want == Want::Classes
    }

    /// Whether they are known to be numbers. Those may still turn out to stand for classes.
    pub fn has_numbers(&self) -> bool {
        self.want == Want::Numbers
            || (!self.has_classes() && self.votes.iter().any(|vote| vote.answer.label.is_some()))
    }

    pub fn is_closed(&self) -> bool {
        self.listed.is_some()
    }

    /// What a person's `typed` text says, or why it is refused. Nothing is taken that would not be read back from the sheet as it is.
    pub fn read(&self, typed: Option<&str>, place: String) -> Result<Answer, String> {
        let mut rules =
            self.listed.clone().unwrap_or_else(|| ClassRules::beyond(self.classes.clone(), &self.reading));
        let Some(typed) = typed.filter(|typed| !rules.is_undecided(typed)) else {
            return Ok(Answer { label: None, is_number: false, place });
        };
        if self.classes.iter().any(|class| class == typed) {
            return Ok(Answer { label: Some(typed.into()), is_number: false, place });
        }
        let text = without_guard(typed).split_whitespace().collect::<Vec<_>>().join(" ");
        let shown = quoted(&text);
        if text.is_empty() || text.chars().count() > MAX_CHARACTERS || text.contains(char::is_control) {
            return Err(format!("a label has from 1 to {MAX_CHARACTERS} printable characters"));
        }
        let gaps = Gaps::new(&self.reading.missing, &self.reading.not_missing);
        let is_number = self.has_numbers() || (self.want == Want::Label && looks_like_number(&text));
        if gaps.among_names(&text) {
            return Err(format!(
                "{shown} marks a missing label; choose Cannot tell, or start with --not-missing {shown}"
            ));
        }
        if is_number && self.has_classes() {
            return Err(format!(
                "{shown} is a number, and the other labels are words; to mix them, start with --classification"
            ));
        }
        let label = if is_number { number(&text, &gaps)?.to_string() } else { rules.admit(&text)? };
        Ok(Answer { label: Some(label), is_number, place })
    }

    pub fn add(&mut self, vote: Vote) {
        if !vote.answer.is_number {
            self.offer(vote.answer.label.clone());
        }
        self.votes.push(vote);
    }

    /// Takes back the last vote, and its class if no other has it.
    pub fn take_back(&mut self) {
        let label = self.votes.pop().and_then(|vote| vote.answer.label);
        if !self.is_closed() && self.votes.iter().all(|vote| vote.answer.label != label) {
            self.classes.retain(|class| Some(class) != label.as_ref());
        }
    }

    /// The latest label that this `row` was given, if any.
    pub fn label_of(&self, row: usize) -> Option<&str> {
        self.votes.iter().rev().filter(|vote| vote.row == row).find_map(|vote| vote.answer.label.as_deref())
    }

    /// The labels, as a command would read them from the sheets.
    pub fn into_answers(self, run: &Run) -> Result<Answers> {
        let mut rules = self.listed.unwrap_or_else(|| ClassRules::beyond(self.classes, &self.reading));
        Answers::of_votes(self.votes, &self.want, &mut rules, &self.reading, run)
    }
}

/// A number with either decimal mark.
fn number(text: &str, gaps: &Gaps) -> Result<f64, String> {
    let shown = quoted(text);
    let is_plain = !text.contains(|letter: char| !letter.is_ascii_digit() && !"+-.,eE ".contains(letter));
    let number = match text
        .parse::<f64>()
        .map_or_else(|_| Marks::Unknown.read(text), |number| Ok(Some(number)))
    {
        Err([point, comma]) => return Err(format!("{shown} may be {point} or {comma}; type one of those")),
        Ok(number) => number.filter(|number| is_plain && number.is_finite()),
    };
    match number {
        Some(number) if gaps.numbers().contains(&number) => {
            Err(format!("{shown} marks a missing label; choose Cannot tell"))
        }
        Some(number) => Ok(number),
        None => Err(format!(
            "{shown} is not a plain number; if the labels are classes, start with --classification"
        )),
    }
}
