//! The flags that `select` and `label` share: what the table's columns are, and the labels so far.

use clap::Args;

use super::{Features, Pretraining, Roles};
use crate::sheets::Sheets;

#[derive(Args)]
pub struct Choosing {
    /// Each row's task, such as its store or device. With several columns, each combination is a task
    #[arg(long, value_name = "COLUMNS")]
    pub task: Option<String>,
    /// Each row's group, such as its patient. The rows are spread over the groups
    #[arg(long, value_name = "COLUMN", conflicts_with = "task")]
    groups: Option<String>,
    /// Side data, which only training needs
    #[arg(long, value_name = "COLUMNS")]
    side: Vec<String>,
    /// Each row's id, by which a sheet refers to it [default: its number]
    #[arg(long, visible_alias = "id", value_name = "COLUMN")]
    row_id: Option<String>,
    /// The table's column of the labels so far. With several, the sheet has a column for each, and the first guides the choice
    #[arg(long, value_name = "COLUMNS")]
    label: Option<String>,
    #[command(flatten)]
    pub sheets: Sheets,
    /// The labels are classes [default: if they are words, or a few whole numbers]
    #[arg(long)]
    classification: bool,
    /// The labels are quantities
    #[arg(long, conflicts_with = "classification")]
    regression: bool,
    #[command(flatten)]
    pub pretraining: Pretraining,
    #[command(flatten)]
    features: Features,
}

impl Choosing {
    pub fn roles(&self) -> Roles {
        Roles {
            task: self.task.clone(),
            groups: self.groups.clone(),
            side: self.side.clone(),
            row_id: self.row_id.clone(),
            label: self.label.clone(),
            sheets: self.sheets.clone(),
            classification: self.classification,
            regression: self.regression,
            features: self.features.clone(),
            passes_over_labels: self.features.features.is_empty() && self.label.is_none(),
            may_name_new_labels: true,
            ..Roles::default()
        }
    }
}
