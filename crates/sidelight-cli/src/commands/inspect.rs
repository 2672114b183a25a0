//! `sidelight inspect`.

use std::path::PathBuf;

use clap::Args;
use sidelight::{Assignments, Error, Model, Result};
use sidelight_engines::linear::blocks;
use sidelight_report::{ModelFacts, PAGE};

use crate::files::{Destination, Field, Outputs, TableKind, TableWriter};
use crate::input::file_name;
use crate::summary;
use crate::terminal::Terminal;

pub const WEIGHTS: TableKind = TableKind::new("weights", &["task", "source", "weight", "discrepancy"]);

#[derive(Args)]
#[command(after_help = "\
Examples:
  sidelight inspect model.safetensors
  sidelight inspect model.safetensors --report model.html --weights weights.csv")]
pub struct Inspect {
    /// A model that Sidelight saved
    model: PathBuf,
    /// Print JSON, with every column's name and the recipe
    #[arg(long)]
    json: bool,
    /// Also write an HTML page
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The name of the data that it was fitted on, for that page
    #[arg(long, value_name = "NAME")]
    data: Option<String>,
    /// For many tasks, also write a table of who learns from whom
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
}

/// Writes a row for each task and each of its sources.
pub fn write_weights(all: &Assignments, destination: &Destination) -> Result<()> {
    let mut writer = TableWriter::new(destination, WEIGHTS.columns())?;
    for tasks in blocks(all.tasks().len(), 4096) {
        let links: Vec<_> = tasks.flat_map(|task| all.links(task).map(move |link| (task, link))).collect();
        writer.write(&[
            Field::tasks(links.iter().map(|(task, _)| &all.tasks()[*task]), all),
            Field::tasks(links.iter().map(|(_, link)| &all.sources()[link.0]), all),
            Field::Narrow(links.iter().map(|(_, link)| link.1).collect()),
            Field::Narrow(links.iter().map(|(_, link)| link.2).collect()),
        ])?;
    }
    writer.finish()
}

impl Inspect {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let mut outputs = Outputs::beside([&self.model]);
        let (report, weights) =
            (outputs.optional(&self.report, PAGE)?, outputs.optional(&self.weights, WEIGHTS)?);
        let model = Model::load(&self.model)?;
        if let Some(weights) = &weights {
            let Model::Tasks(model) = &model else {
                return Err(Error::Options("--weights is for a model of many tasks; leave it out".into()));
            };
            write_weights(model.assignments(), weights)?;
            terminal.wrote("the weights", weights);
        }
        let name = self.data.clone().unwrap_or_else(|| format!("the data behind {}", file_name(&self.model)));
        // A PyTorch encoder cannot run here.
        let facts = if model.needs_module() {
            ModelFacts::of(&model)
        } else {
            ModelFacts::in_full(
                &model,
                (report.is_some() || self.data.is_some()).then_some(&name),
                &terminal.run,
            )?
        };
        if let Some(report) = &report {
            terminal.write(report, sidelight_report::model_html(&facts))?;
            terminal.wrote("the report", report);
        }
        match self.json {
            _ if outputs.uses_standard_output() => Ok(()),
            true => terminal.print(format!("{:#}", serde_json::json!(facts))),
            false => terminal.print(
                [summary::model, summary::columns, summary::importances]
                    .map(|part| part(&facts))
                    .join("\n\n")
                    .trim_end(),
            ),
        }
    }
}
