//! `sidelight fit`.

use std::borrow::Cow;
use std::path::PathBuf;

use clap::Args;
use sidelight::unstable::{Aim, FileKind, Goal, Passes};
use sidelight::{Model, Result};
use sidelight_report::{ModelFacts, PAGE};

use crate::input::{Study, run_passes};
use crate::summary;
use crate::terminal::Terminal;

#[derive(Args)]
#[command(mut_arg("label", |label| label.required_unless_present_any(["encoder_only", "labels"])), after_help = "\
Examples:
  sidelight fit train.csv --label label --features 'x_*' --side 'c_*' -o model.safetensors
  sidelight fit loans.csv --labels first.csv second.csv --id loan --side 'c_*' -o model.safetensors
  sidelight fit train.csv --label label --features 'x_*' --task store -o model.safetensors
  sidelight fit spring.csv summer.csv --label sales --task store -o model.safetensors
  sidelight fit digits.csv --label digit --features 'pixel_*' --image-shape 16x16 \\
      --pattern 'multi-task:clusters=32,columns=pen_*' --encoder conv -o model.safetensors")]
pub struct Fit {
    /// Where the model goes. An earlier model there stays until the new one is whole
    #[arg(long, short, value_name = "MODEL")]
    output: PathBuf,
    /// Also describe the model in an HTML page
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Learn only a representation, for `transform`. It needs no labels
    #[arg(long, conflicts_with = "task")]
    encoder_only: bool,
    #[command(flatten)]
    study: Study,
}

impl Fit {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let mut outputs = self.study.outputs();
        let (output, report) =
            (outputs.binary(&self.output, FileKind::MODEL)?, outputs.optional(&self.report, PAGE)?);
        let mut model = self.model(terminal)?;
        self.study.name_columns(&mut model);
        terminal.write(&output, model.to_bytes()?)?;
        terminal.note(format!("\n{}\n", summary::model(&ModelFacts::of(&model))));
        terminal.wrote("the model", &output);
        if let Some(report) = report {
            terminal.write(
                &report,
                sidelight_report::model_html(&ModelFacts::in_full(
                    &model,
                    Some(&self.study.name()),
                    &terminal.run,
                )?),
            )?;
            terminal.wrote("the report", &report);
        }
        Ok(())
    }

    fn model(&self, terminal: &Terminal) -> Result<Model> {
        let (mut table, options, encoder) = self.study.prepare(terminal)?;
        let aim = match self.study.roles.task {
            Some(_) => Aim::Tasks(Goal::Fit(options.into())),
            None if self.encoder_only => Aim::Encoder(options.into()),
            None => Aim::Side(options.into()),
        };
        let passes = Passes::new(aim, encoder.map(Cow::Owned))?;
        Ok(run_passes(passes, &mut table, terminal)?.into_model()?.into())
    }
}
