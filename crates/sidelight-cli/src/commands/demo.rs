//! `sidelight demo`.

use std::path::PathBuf;

use clap::Args;
use sidelight::Result;
use sidelight_lab::demo;

use crate::files::Outputs;
use crate::summary::table;
use crate::terminal::Terminal;

/// The columns of a line of text.
const WIDTH: usize = 100;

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
        let show = |step| terminal.print(in_words(step));
        let assessment = demo::side_information(&show, &terminal.run)?;
        demo::many_tasks(&show, &terminal.run)?;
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

fn in_words(demo::Step { title, command, text, figures }: demo::Step) -> String {
    if command.is_empty() {
        return format!("{title}\n{}\n{}\n", "=".repeat(title.len()), textwrap::fill(&text, WIDTH));
    }
    let figures =
        table(&["", "#"], figures.into_iter().map(|(name, figure)| vec![format!("  {name}"), figure]));
    let body = format!("{}\n{figures}", textwrap::fill(text.trim_end(), WIDTH - 3));
    format!("{title} (sidelight {command})\n{}\n", textwrap::indent(body.trim_end(), "   "))
}
