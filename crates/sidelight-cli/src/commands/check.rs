//! `sidelight check`.

use clap::Args;
use sidelight::unstable::Checker;
use sidelight::{Error, Model, Result};

use crate::input::{Feed, RolePositions, TaskColumn};
use crate::terminal::Terminal;

#[derive(Args)]
#[command(after_help = "\
It looks for changed units, unseen levels, new gaps, far values, shifts, stopped clocks, and known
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
        let model = &Model::load(&self.feed.model)?;
        let run = &terminal.run;
        self.feed.refuse_for_side(
            model,
            self.pooled.then_some("--pooled").or(self.column.task.as_ref().map(|_| "--task")),
        )?;
        let mut checker = Checker::new(model)?;
        let file = self.feed.file(model, [], run)?;
        let name = file.name().to_string();
        let task = if self.pooled { Default::default() } else { self.column.find(model, &file)? };
        let table = self.feed.select(model, &file, RolePositions::of_task(task), &[])?.open(file, run)?;
        table.each_chunk("checking", |rows| checker.add(&rows.inputs, rows.task.as_ref(), run))?;
        let found = checker.finish(run)?;
        terminal.print(if self.json {
            format!("{:#}", serde_json::json!(found))
        } else {
            found.to_string()
        })?;
        match self.strict && found.matters {
            true => Err(Error::Input(format!(
                "{name} differs from the rows of the fit in ways that matter; mend it, or fit the model again"
            ))),
            false => Ok(()),
        }
    }
}
