//! Says what a model without its rows could not learn from a batch.

use crate::data::ColumnType;
use crate::fit::Dataset;
use crate::model::{FittedModel, Parts};
use crate::side::Pattern;
use crate::{Result, Run};

/// The columns that a warning names.
const NAMED_COLUMNS: usize = 10;
/// The columns that a flag of its command lists: about four lines.
const LISTED_COLUMNS: usize = 40;

impl FittedModel {
    /// Warns if a fit on all rows would have learned more from `data`, of which these rows are `labelled`. They kept
    /// this `share` of their weight.
    pub(super) fn warn_of_unlearned(
        &self,
        data: &Dataset<'_>,
        labelled: &[usize],
        share: f64,
        run: &Run,
    ) -> Result<()> {
        let mut unlearned = self.preprocessor().news_in_words(data.inputs, labelled)?;
        if unlearned.len() > NAMED_COLUMNS {
            let more = unlearned.len() - NAMED_COLUMNS;
            unlearned.truncate(NAMED_COLUMNS);
            unlearned.push(format!("{more} more columns"));
        }
        let is_untuned = self.tasks().is_some() && self.options().is_untuned();
        if data.side.is_some() {
            unlearned.push("the side data".into());
        }
        if self.coding().is_err() {
            unlearned = vec!["any of these rows, since it is an encoder alone".into()];
        } else if !labelled.is_empty() && !self.learns_without_rows() {
            unlearned.push("any of these labels, since all its tasks have one pooled model".into());
        } else if share < 0.5 {
            unlearned.push("most of these labels, since their rows are unlike those of its fit".into());
        } else if !labelled.is_empty() && self.growth.have_labels_grown() && !is_untuned {
            let count = self.growth.labels_since_search;
            let what = if self.tasks().is_some() {
                "about all tasks alike"
            } else {
                "beyond an intercept and slopes"
            };
            unlearned.push(format!("what the {count} labels since its fit say {what}"));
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

    /// The command that fits such a model to several tables. A word in capitals stands for names that it does not know.
    fn refit_command(&self) -> String {
        let columns = &self.columns;
        let inputs = self.preprocessor();
        let has_side = match &self.parts {
            Parts::Single(single) => single.recipe.patterns().any(Pattern::needs_more_than_inputs),
            Parts::Tasks(tasks) => !tasks.shared.reader.encoder.is_identity(),
        };
        let or = |name: &Option<String>, unknown: &str| Some(name.clone().unwrap_or_else(|| unknown.into()));
        let typed = |wanted: ColumnType| {
            let names = inputs.given_types().iter().filter(|(_, given)| **given == wanted);
            listed(&names.map(|(name, _)| name.clone()).collect::<Vec<_>>())
        };
        let flags = [
            ("--label", or(&columns.label, "LABEL").filter(|_| self.coding().is_ok())),
            ("--task", or(&columns.task, "TASK").filter(|_| self.tasks().is_some())),
            ("--exposure", or(&columns.exposure, "EXPOSURE").filter(|_| self.options().has_exposure)),
            ("--groups", columns.groups.clone()),
            ("--sequence", columns.sequence.clone()),
            // Without it, side data and ignored columns would become inputs.
            ("--features", or(&inputs.names().and_then(listed), "FEATURES")),
            ("--side", has_side.then(|| "SIDE".into())),
            ("--row-id", columns.row_id.clone()),
            (
                "--time",
                columns.time.clone().or_else(|| (self.has_time() == Some(true)).then(|| "TIME".into())),
            ),
            ("--sample-weight", columns.sample_weight.clone()),
            ("--numeric", typed(ColumnType::Number)),
            ("--categorical", typed(ColumnType::Category)),
            ("--dates", typed(ColumnType::Date)),
            ("--text", typed(ColumnType::Text)),
            ("--signal", typed(ColumnType::Signal)),
        ];
        let mut command = String::from("sidelight fit EARLIER.csv LATER.csv");
        let encoders =
            self.options().pretrained.as_flag_values().into_iter().map(|value| ("--pretrained", Some(value)));
        for (flag, value) in flags.into_iter().chain(encoders) {
            if let Some(value) = value {
                command += &format!(" {flag} {}", quoted(&value));
            }
        }
        command + if self.coding().is_ok() { " -o MODEL" } else { " --encoder-only -o MODEL" }
    }
}

/// These `names` as the value of a flag; `None` if there are none, or too many to read.
fn listed(names: &[String]) -> Option<String> {
    (1..=LISTED_COLUMNS).contains(&names.len()).then(|| names.join(","))
}

/// As one word of a shell's command.
fn quoted(value: &str) -> String {
    if value.chars().all(|letter| letter.is_alphanumeric() || "_-.,".contains(letter)) {
        return value.into();
    }
    format!("'{}'", value.replace('\'', r"'\''"))
}
