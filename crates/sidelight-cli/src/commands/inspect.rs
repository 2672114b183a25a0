//! `sidelight inspect`.

use std::path::PathBuf;

use clap::Args;
use sidelight::{Assignments, Error, Model, Result};
use sidelight_engines::linear::blocks;
use sidelight_report::{ModelFacts, PAGE};

use crate::files::{Destination, Field, Outputs, TableKind, TableWriter};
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
            Field::text(links.iter().map(|(task, _)| &all.tasks()[*task])),
            Field::text(links.iter().map(|(_, link)| &all.sources()[link.0])),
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
        let facts = ModelFacts::of(&model);
        if let Some(report) = &report {
            terminal.write(report, sidelight_report::model_html(&model))?;
            terminal.wrote("the report", report);
        }
        match self.json {
            _ if outputs.uses_standard_output() => Ok(()),
            true => terminal.print(format!("{:#}", serde_json::json!(facts))),
            false => terminal.print(format!("{}\n\n{}", summary::model(&facts), summary::columns(&facts))),
        }
    }
}
