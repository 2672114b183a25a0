//! The flags that say what each column is for.

use clap::Args;
use sidelight::ImageShape;

use super::parse;
use crate::sheets::Sheets;

/// The columns that a model takes.
#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Columns (names or wildcards, with commas between)")]
pub struct Features {
    /// The inputs, which prediction needs too [default: every column with no other role]
    #[arg(long, value_name = "COLUMNS")]
    pub features: Vec<String>,
    /// Columns that wildcards, and the default features, pass over
    #[arg(long, value_name = "COLUMNS")]
    pub ignore: Vec<String>,
    /// The features are the pixels of an image, row by row with channels last, such as 16x16 or 32x32x3
    #[arg(long, value_name = "HxW[xC]", value_parser = parse::image_shape)]
    pub image_shape: Option<ImageShape>,
}

/// The columns of a training table.
#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Columns (names or wildcards, with commas between)")]
pub struct Roles {
    /// What to predict: one column or several. A row with an empty cell has no label there, and is still used
    #[arg(long, value_name = "COLUMNS")]
    pub label: Option<String>,
    #[command(flatten)]
    pub sheets: Sheets,
    #[command(flatten)]
    pub features: Features,
    /// Side data, which only training needs
    #[arg(long, value_name = "COLUMNS")]
    pub side: Vec<String>,
    /// Each row's task, such as its store or device. Every task gets its own model. With several columns, such as
    /// region,store, each has random effects of its own, and a new store starts from its region
    #[arg(long, value_name = "COLUMNS")]
    pub task: Option<String>,
    /// Each row's group, such as its patient. Cross-validation keeps a group in one fold
    #[arg(long, value_name = "COLUMN")]
    pub groups: Option<String>,
    /// Each row's episode. A row's action leads to the next row of its episode
    #[arg(long, value_name = "COLUMN")]
    pub sequence: Option<String>,
    /// Each row's place in time: a number or a date. Models are then judged on later labels than they learn from
    #[arg(long, value_name = "COLUMN")]
    pub time: Option<String>,
    /// How much each row counts
    #[arg(long, value_name = "COLUMN")]
    pub sample_weight: Option<String>,
    /// The time or the people over which each row's count was made. Prediction needs it too
    #[arg(long, value_name = "COLUMN", conflicts_with = "classification")]
    pub exposure: Option<String>,
    /// Each row's id, which is no input. --labels and --pairs refer to it, and `partial-fit` knows a row by it
    #[arg(long, visible_alias = "id", value_name = "COLUMN")]
    pub row_id: Option<String>,
    /// The labels are classes [default: if they are words, or a few whole numbers]
    #[arg(long)]
    pub classification: bool,
    /// The labels are quantities
    #[arg(long, conflicts_with = "classification")]
    pub regression: bool,
    /// Whether the default features pass over a column that is named as labels are.
    #[arg(skip)]
    pub passes_over_labels: bool,
    /// Whether several labels may be named that have no columns yet.
    #[arg(skip)]
    pub may_name_new_labels: bool,
}

impl Roles {
    /// Every name and wildcard given.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        let Self { label, task, groups, sequence, time, sample_weight, exposure, row_id, .. } = self;
        let singles = [label, task, groups, sequence, time, sample_weight, exposure, row_id];
        singles.into_iter().flatten().chain(&self.features.features).chain(&self.side)
    }
}
