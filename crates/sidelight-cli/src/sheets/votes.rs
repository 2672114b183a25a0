//! What each person said of each row.

use std::collections::BTreeMap;

use sidelight::Run;
use sidelight::unstable::cell::quoted;
use sidelight::unstable::name_key;

use super::CANNOT_TELL;

/// A label as one file gave it.
#[derive(Debug, Clone)]
pub struct Answer {
    /// `None` is "cannot tell".
    pub label: Option<String>,
    /// Whether that file's labels are quantities.
    pub is_number: bool,
    /// The file and the line.
    pub place: String,
}

/// Why a row was asked about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChosenBy {
    Merit,
    Chance,
    /// Its label was suspect.
    SecondLook,
}

/// One person's answer for one row of the table.
#[derive(Debug, Clone)]
pub struct Vote {
    pub row: usize,
    /// The position of its sheet among all, unless it is from the table's own column.
    pub sheet: Option<usize>,
    /// The name beside it, or else its file's.
    pub person: String,
    pub chosen_by: Option<ChosenBy>,
    pub answer: Answer,
}

impl ChosenBy {
    /// As a sheet has it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Merit => "merit",
            Self::Chance => "chance",
            Self::SecondLook => "second look",
        }
    }

    pub fn read(word: &str) -> Option<Self> {
        [Self::Merit, Self::Chance, Self::SecondLook].into_iter().find(|own| own.word() == name_key(word))
    }
}

/// The positions among `votes` of each person's last answer for each row. They are by row, and within it in their order.
///
/// A second look at someone else's label corrects it, and so takes its place.
pub fn standing(votes: &[Vote], run: &Run) -> Vec<usize> {
    let mut last = BTreeMap::new();
    let mut changed = Vec::new();
    for (position, vote) in votes.iter().enumerate() {
        let key = (vote.row, name_key(&vote.person));
        if vote.chosen_by == Some(ChosenBy::SecondLook) && !last.contains_key(&key) {
            let of_row = (vote.row, String::new())..(vote.row + 1, String::new());
            last.extract_if(of_row, |_, _| true).for_each(drop);
        }
        let Some(earlier) = last.insert(key, position) else { continue };
        let earlier = &votes[earlier].answer;
        if earlier.label != vote.answer.label && vote.chosen_by != Some(ChosenBy::SecondLook) {
            changed.push((earlier, &vote.answer));
        }
    }
    if let Some((earlier, later)) = changed.first() {
        let shown = |answer: &Answer| quoted(answer.label.as_deref().unwrap_or(CANNOT_TELL));
        let more = match changed.len() {
            1 => String::new(),
            count => format!("; {count} answers are replaced in all"),
        };
        run.warn(&format!(
            "{}: {} replaces the same person's {} in {}{more}",
            later.place,
            shown(later),
            shown(earlier),
            earlier.place
        ));
    }
    let mut positions: Vec<usize> = last.into_values().collect();
    positions.sort_by_key(|&position| (votes[position].row, position));
    positions
}
