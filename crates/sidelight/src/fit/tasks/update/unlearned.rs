//! Says what a model without its rows could not learn from a batch.

use crate::fit::tasks::TaskData;
use crate::model::TaskModel;
use crate::{Result, Run};

/// The columns that a warning names.
const NAMED_COLUMNS: usize = 10;

impl TaskModel {
    /// Warns if a fit on all rows would have learned more from `data`, of which these rows are `labelled`.
    pub(super) fn warn_of_unlearned(&self, data: &TaskData<'_>, labelled: &[usize], run: &Run) -> Result<()> {
        let mut unlearned = self.preprocessor().news_in_words(data.inputs, labelled)?;
        if unlearned.len() > NAMED_COLUMNS {
            let more = unlearned.len() - NAMED_COLUMNS;
            unlearned.truncate(NAMED_COLUMNS);
            unlearned.push(format!("{more} more columns"));
        }
        if data.side.is_some() {
            unlearned.push("the side data".into());
        }
        if !labelled.is_empty() && !self.learns_without_rows() {
            unlearned.push("any of these labels, since all its tasks have one pooled model".into());
        } else if !labelled.is_empty() && self.growth.have_labels_grown() && !self.options.is_untuned() {
            let count = self.growth.labels_since_search;
            unlearned.push(format!("what the {count} labels since its fit say about all tasks alike"));
        }
        if !unlearned.is_empty() {
            run.warn(&format!(
                "the model holds no rows, so its shared predictor stays as it was fitted. It could not learn from: {}. \
                 To learn that, call fit on the earlier and the later rows together, or run `{}`",
                unlearned.join("; "),
                self.refit_command()
            ));
        }
        Ok(())
    }

    /// The command that fits such a model to several tables.
    fn refit_command(&self) -> String {
        let columns = &self.columns;
        let roles = [
            ("--label", columns.label.as_deref().or(Some("LABEL"))),
            ("--task", columns.task.as_deref().or(Some("TASK"))),
            ("--row-id", columns.row_id.as_deref()),
            ("--time", columns.time.as_deref()),
            ("--sample-weight", columns.sample_weight.as_deref()),
        ];
        let mut command = String::from("sidelight fit EARLIER.csv LATER.csv");
        for (flag, name) in roles {
            match name {
                Some(name)
                    if name.chars().all(|letter| letter.is_alphanumeric() || "_-.".contains(letter)) =>
                {
                    command += &format!(" {flag} {name}");
                }
                Some(name) => command += &format!(" {flag} '{}'", name.replace('\'', r"'\''")),
                None => {}
            }
        }
        command + " -o MODEL"
    }
}
