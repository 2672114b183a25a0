//! `sidelight assess`.

use std::path::PathBuf;

use clap::Args;
use sidelight::unstable::FileKind;
use sidelight::{AssessOptions, Assessment, Error, Holdout, Result, assess_side, assess_tasks};
use sidelight_report::{FACTS, ModelFacts, PAGE};

use crate::input::Study;
use crate::terminal::Terminal;

#[derive(Args)]
#[command(mut_arg("label", |label| label.required_unless_present("labels")), after_help = "\
Examples:
  sidelight assess train.csv --label label --side 'c_*' --report report.html
  sidelight assess train.csv --label label --features 'x_*' --task store --json")]
pub struct Assess {
    /// Write the evidence as one HTML page
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Write the same facts as JSON: to this file, or else in place of the text
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    json: Option<PathBuf>,
    /// Also save the model, fitted to all the labels
    #[arg(long, short, value_name = "MODEL")]
    output: Option<PathBuf>,
    /// The number of folds, from 2 to 20 [default: 5]
    #[arg(long, value_name = "N")]
    folds: Option<usize>,
    /// What is held out: tasks, rows (of labelled tasks), stretches (blocks of autocorrelated rows) or later (rows, by --time) [default: what the rows without labels suggest]
    #[arg(long, value_name = "NAME")]
    holdout: Option<Holdout>,
    /// Give the verdict alone, with no learning curve and no search for the columns that carry the gain
    #[arg(long)]
    no_details: bool,
    #[command(flatten)]
    study: Study,
}

impl Assess {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let mut outputs = self.study.outputs();
        let (report, json) = (outputs.optional(&self.report, PAGE)?, outputs.optional(&self.json, FACTS)?);
        let output = self.output.as_ref().map(|path| outputs.binary(path, FileKind::MODEL)).transpose()?;
        let mut how = AssessOptions::default();
        (how.folds, how.details) = (self.folds.unwrap_or(how.folds), !self.no_details);

        how.holdout = self.holdout.unwrap_or(how.holdout);
        let mut assessment = self.assess(&how, terminal)?;
        assessment.model.iter_mut().for_each(|model| self.study.name_columns(model));
        let (model, name) = (assessment.model.as_ref(), self.study.name());
        let facts = model
            .filter(|_| report.is_some() || json.is_some())
            .map(|model| ModelFacts::in_full(model, Some(&name), &terminal.run))
            .transpose()?;
        if let Some(report) = &report {
            terminal.write(report, sidelight_report::html(&assessment, facts.as_ref()))?;
        }
        if let Some((output, model)) = output.as_ref().zip(model) {
            terminal.write(output, model.to_bytes()?)?;
        }
        if let Some(json) = &json {
            terminal.write(json, format!("{:#}\n", sidelight_report::json(&assessment, facts.as_ref())))?;
        }
        if !outputs.uses_standard_output() {
            terminal.print(&assessment)?;
        }
        for (what, destination) in [("the report", report), ("the facts", json), ("the model", output)] {
            destination.inspect(|destination| terminal.wrote(what, destination));
        }
        Ok(())
    }

    fn assess(&self, how: &AssessOptions, terminal: &Terminal) -> Result<Assessment> {
        let (mut table, options, encoder) = self.study.prepare(terminal)?;
        if table.targets() > 1 {
            let problem = "assess judges one target; name one with --label, and the others with --side to learn if they help";
            return Err(Error::Options(problem.into()));
        }
        let rows = table.read_all()?;
        terminal.note(rows.in_words());
        let data = rows.dataset().encoder(encoder.as_ref());
        let assess = if self.study.roles.task.is_some() { assess_tasks } else { assess_side };
        assess(&data, &options, how, &rows.places.named_in(&terminal.run))
            .map_err(|error| rows.places.locate(error))
    }
}
