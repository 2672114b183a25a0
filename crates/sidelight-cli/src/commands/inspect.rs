//! `sidelight inspect`.

use std::path::PathBuf;

use clap::Args;
use sidelight::{Model, Result};
use sidelight_report::ModelFacts;

use crate::files::Outputs;
use crate::summary;
use crate::terminal::Terminal;

#[derive(Args)]
#[command(after_help = "\
Examples:
  sidelight inspect model.safetensors
  sidelight inspect model.safetensors --report model.html")]
pub struct Inspect {
    /// A model that Sidelight saved
    model: PathBuf,
    /// Print JSON, with every column's name and the recipe
    #[arg(long)]
    json: bool,
    /// Also write an HTML page
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

impl Inspect {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let mut outputs = Outputs::beside([&self.model]);
        let report = outputs.optional(&self.report)?;
        let model = Model::load(&self.model)?;
        let facts = ModelFacts::of(&model);
        if let Some(report) = &report {
            terminal.write(report, sidelight_report::model_html(&model))?;
            terminal.wrote("the report", report);
        }
        match self.json {
            _ if outputs.uses_standard_output() => Ok(()),
            true => terminal.print(format!("{:#}", serde_json::json!(facts))),
            false => terminal.print(summary::model(&facts)),
        }
    }
}
