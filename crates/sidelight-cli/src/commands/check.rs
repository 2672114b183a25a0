//! `sidelight check`.

use clap::Args;
use sidelight::unstable::{AnyModel, Checker};
use sidelight::{Error, Result};

use crate::input::{Feed, RolePositions, TaskColumn};
use crate::summary;
use crate::terminal::Terminal;

#[derive(Args)]
#[command(after_help = "\
It looks for changed units, unseen levels, more missing values, out-of-range values, distribution shifts, stopped clocks, and known
tasks that have moved. It needs no labels.

Examples:
  sidelight check model.safetensors new.csv
  sidelight check model.safetensors new.csv --strict && sidelight predict model.safetensors new.csv -o quotes.csv")]
pub struct Check {
    #[command(flatten)]
    feed: Feed,
    #[command(flatten)]
    column: TaskColumn,
    /// Check the columns alone, for rows whose task is not known
    #[arg(long, conflicts_with = "task", help_heading = "Options")]
    pooled: bool,
    /// Fail if a difference matters to the model
    #[arg(long, help_heading = "Options")]
    strict: bool,
    /// Print JSON
    #[arg(long, help_heading = "Options")]
    json: bool,
}

impl Check {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let all = AnyModel::load(&self.feed.model)?;
        let model = &all.models()[0];
        let run = &terminal.run;
        self.feed.refuse_for_side(
            model,
            self.pooled.then_some("--pooled").or(self.column.task.as_ref().map(|_| "--task")),
        )?;
        let mut checkers =
            all.models().iter().map(|model| Checker::new(model)).collect::<Result<Vec<_>>>()?;
        let file = self.feed.file(model, [], run)?;
        let name = file.name().to_string();
        let task = if self.pooled { Default::default() } else { self.column.find(model, &file)? };
        let table = self.feed.select(model, &file, RolePositions::of_task(task), &[])?.open(file, run)?;
        table.each_chunk("checking", |rows| {
            checkers.iter_mut().try_for_each(|checker| checker.add(&rows.inputs, rows.task.as_ref(), run))
        })?;
        let found = checkers.into_iter().map(|checker| checker.finish(run)).collect::<Result<Vec<_>>>()?;
        let findings = found.iter().map(|own| (serde_json::json!(own), own.to_string())).collect();
        terminal.print(summary::by_target(all.names(), findings, self.json))?;
        match self.strict && found.iter().any(|own| own.matters) {
            true => Err(Error::Input(format!(
                "{name} differs from the training data in ways that matter; correct it, or fit the model again"
            ))),
            false => Ok(()),
        }
    }
}
