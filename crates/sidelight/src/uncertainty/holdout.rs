//! Which new rows a held-out score speaks of.

use serde::{Deserialize, Serialize};

use crate::data::named_choices;

/// What is held out, and so which question a score answers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Holdout {
    /// What the rows that have no label, the groups and the times suggest.
    #[default]
    Auto,
    /// New rows like these. With tasks, new rows of those that have labels.
    Rows,
    /// Tasks that have no labels.
    Tasks,
    /// Rows that come after the labels.
    Later,
    /// New groups or episodes.
    Groups,
    /// Other stretches of one sequence.
    Stretches,
}

impl Holdout {
    /// The rows that it speaks of, such as `later rows`.
    pub fn in_words(self, has_tasks: bool) -> &'static str {
        match self {
            Self::Auto | Self::Rows if has_tasks => "new rows of labelled tasks",
            Self::Auto | Self::Rows => "new rows like these",
            Self::Tasks => "tasks without labels",
            Self::Later => "later rows",
            Self::Groups => "new groups",
            Self::Stretches => "other blocks of rows",
        }
    }
}

named_choices!(Holdout => "holdout");
