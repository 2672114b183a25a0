//! `sidelight admit`.

use std::path::PathBuf;

use clap::Args;
use sidelight::unstable::AnyModel;
use sidelight::{Admission, Decision, Error, Model, Result};
use sidelight_report::text::{count, counted};

use crate::files::{Field, TableKind, TableWriter};
use crate::input::{Feed, RolePositions, TaskColumn, one_target};
use crate::terminal::Terminal;

/// The sources written for each task.
const NEAREST: usize = 3;
const DECISIONS: TableKind = TableKind::new(
    "decisions",
    &["task", "rows", "decision", "rank*", "expected_*", "drifted*", "nearest*", "discrepancy*"],
);

#[derive(Args)]
#[command(after_help = "\
It writes a row for each task: the decision (transfer or label); the nearest labelled tasks, with the
discrepancy to each, from 0 to 2; its rank by what labels would gain; and whether a known task has
drifted. The model is not changed.

Examples:
  sidelight admit model.safetensors new-stores.csv
  sidelight admit model.safetensors new-stores.csv --threshold 0.8 -o decisions.csv")]
pub struct Admit {
    #[command(flatten)]
    feed: Feed,
    #[command(flatten)]
    column: TaskColumn,
    /// Ask for labels wherever the discrepancy passes this [default: wherever they would pay]
    #[arg(long, value_name = "NUMBER", allow_negative_numbers = true, help_heading = "Options")]
    threshold: Option<f64>,
    /// Of several targets, the one whose labels are meant
    #[arg(long, value_name = "NAME", help_heading = "Options")]
    target: Option<String>,
    /// Where the decisions go [default: standard output]
    #[arg(long, short, value_name = "FILE", help_heading = "Options")]
    output: Option<PathBuf>,
}

impl Admit {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let output = self.feed.outputs().table(&self.output, DECISIONS)?;
        let run = &terminal.run;
        let loaded = AnyModel::load(&self.feed.model)?;
        let Model::Tasks(model) = one_target(&loaded, self.target.as_deref())? else {
            let path = self.feed.model.display();
            return Err(Error::Options(format!("{path} is not a model of many tasks; fit one with --task")));
        };
        let file = self.feed.file(model, &self.column.task, run)?;
        let roles = RolePositions::of_task(self.column.find(model, &file)?);
        let rows = self.feed.select(model, &file, roles, &[])?.open(file, run)?.read_all()?;
        let all = model.admit(&rows.inputs, rows.task.as_ref(), self.threshold, run);
        let all: Vec<Admission> = all.map_err(|error| rows.places.locate(error))?;

        let mut header = ["task", "rows", "decision"].map(String::from).to_vec();
        let mut fields = vec![
            Field::tasks(all.iter().map(|one| &one.task), model.assignments()),
            Field::Counts(all.iter().map(|one| one.rows as i64).collect()),
            Field::text(all.iter().map(|one| one.decision.to_string())),
        ];
        for rank in 0..NEAREST.min(model.assignments().sources().len()) {
            let suffix = if rank == 0 { String::new() } else { format!("_{}", rank + 1) };
            header.extend([format!("nearest{suffix}"), format!("discrepancy{suffix}")]);
            fields.push(Field::tasks(all.iter().map(|one| &one.nearest[rank].task), model.assignments()));
            fields.push(Field::Narrow(all.iter().map(|one| one.nearest[rank].discrepancy).collect()));
        }
        header.extend(["rank", "expected_loss", "expected_gain", "drifted"].map(String::from));
        fields.extend([
            Field::Counts(all.iter().map(|one| one.rank as i64).collect()),
            Field::Narrow(all.iter().map(|one| one.expected_loss as f32).collect()),
            Field::Narrow(all.iter().map(|one| one.expected_gain as f32).collect()),
            Field::text(all.iter().map(|one| one.drifted.to_string())),
        ]);
        terminal.make_way(&output);
        TableWriter::whole(&output, header, &fields)?;
        let to_label = all.iter().filter(|one| one.decision == Decision::Label).count();
        terminal.note(format!("Label {} of {}", count(to_label), counted(all.len(), "task")));
        terminal.wrote("the decisions", &output);
        Ok(())
    }
}
