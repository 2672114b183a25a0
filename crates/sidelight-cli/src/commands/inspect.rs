//! `sidelight inspect`.

use std::path::PathBuf;

use clap::Args;
use sidelight::unstable::AnyModel;
use sidelight::{Assignments, Error, Model, Result};
use sidelight_engines::linear::blocks;
use sidelight_report::{ModelFacts, PAGE};

use crate::files::{Destination, Field, Outputs, TableKind, TableWriter};
use crate::input::{file_name, one_target};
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
    /// Of several targets, the one to describe [default: all]
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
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
        let mut all = AnyModel::load(&self.model)?;
        if self.target.is_some() || weights.is_some() {
            all = AnyModel::One(one_target(&all, self.target.as_deref())?.clone());
        }
        if let Some(weights) = &weights {
            let Model::Tasks(model) = &all.models()[0] else {
                return Err(Error::Options("--weights is for a model of many tasks; leave it out".into()));
            };
            write_weights(model.assignments(), weights)?;
            terminal.wrote("the weights", weights);
        }
        let name = self.data.clone().unwrap_or_else(|| format!("the data behind {}", file_name(&self.model)));
        let name = (report.is_some() || self.data.is_some()).then_some(name.as_str());
        // A PyTorch encoder cannot run here.
        let facts_of = |model: &Model| match model.needs_module() {
            true => Ok(ModelFacts::of(model)),
            false => ModelFacts::in_full(model, name, &terminal.run),
        };
        let facts = all.models().iter().map(facts_of).collect::<Result<Vec<_>>>()?;
        if let Some(report) = &report {
            terminal.write(report, summary::page(&all, &facts))?;
            terminal.wrote("the report", report);
        }
        if outputs.uses_standard_output() {
            return Ok(());
        }
        let finding = |facts: &ModelFacts| {
            let parts = [summary::model, summary::columns, summary::importances].map(|part| part(facts));
            (serde_json::json!(facts), parts.join("\n\n").trim_end().to_owned())
        };
        terminal.print(summary::by_target(all.names(), facts.iter().map(finding).collect(), self.json))
    }
}
