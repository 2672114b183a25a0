//! `sidelight demo`.

use std::path::PathBuf;

use clap::Args;
use sidelight::Result;
use sidelight_lab::demo;

use crate::files::Outputs;
use crate::summary::table;
use crate::terminal::Terminal;

#[derive(Args)]
#[command(after_help = "\
Examples:
  sidelight demo
  sidelight demo --random-state 7 --report evidence.html")]
pub struct Demo {
    /// Where the report on the side data goes
    #[arg(long, value_name = "FILE", default_value = "sidelight-demo.html")]
    report: PathBuf,
    /// Write no report
    #[arg(long, conflicts_with = "report")]
    no_report: bool,
}

impl Demo {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let report = Outputs::beside([])
            .optional(&(!self.no_report).then_some(self.report), sidelight_report::PAGE)?;
        let show = |trial: &demo::Trial| {
            let rows = trial
                .results
                .iter()
                .map(|(name, score)| vec![format!("  {name}"), format!("{:.1}%", 100.0 * score)]);
            terminal.print(format!("{}\n\n{}\n", trial.story, table(&["", "#accuracy on new rows"], rows)))
        };
        let (side, assessment) = demo::side_information(&terminal.run)?;
        show(&side)?;
        terminal.print(format!(
            "From the labels alone, `assess` says \"{}\". {}\n",
            assessment.verdict, assessment.summary
        ))?;
        show(&demo::many_tasks(&terminal.run)?)?;
        if let Some(report) = &report {
            let facts = assessment.model.as_ref().map(|model| {
                sidelight_report::ModelFacts::in_full(model, Some("generated data"), &terminal.run)
            });
            terminal.write(report, sidelight_report::html(&assessment, facts.transpose()?.as_ref()))?;
            terminal.wrote("the report", report);
        }
        Ok(())
    }
}
