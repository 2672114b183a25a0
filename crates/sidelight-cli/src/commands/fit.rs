//! `sidelight fit`.

use std::borrow::Cow;
use std::path::PathBuf;

use clap::Args;
use sidelight::unstable::{Aim, AnyModel, FileKind, Goal, Passes};
use sidelight::{
    Error, Model, Options, Result, SideModel, fit_side, fit_side_targets, fit_task_targets, fit_tasks,
};
use sidelight_report::{ModelFacts, PAGE};

use crate::files::Destination;
use crate::input::{RowReader, Study, run_passes};
use crate::terminal::Terminal;
use crate::{summary, suspects};

#[derive(Args)]
#[command(mut_arg("label", |label| label.required_unless_present_any(["encoder_only", "labels"])), after_help = "\
Examples:
  sidelight fit train.csv --label label --features 'x_*' --side 'c_*' -o model.safetensors
  sidelight fit loans.csv --labels first.csv second.csv --id loan --side 'c_*' -o model.safetensors
  sidelight fit train.csv --label label --features 'x_*' --task store -o model.safetensors
  sidelight fit samples.csv --label moisture,protein -o model.safetensors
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
    /// That of a model and its `report`.
    pub fn new(study: Study, output: PathBuf, report: PathBuf) -> Self {
        Self { output, report: Some(report), encoder_only: false, study }
    }

    /// Where the model and the report go, if they can.
    pub fn destinations(&self) -> Result<(Destination, Option<Destination>)> {
        let mut outputs = self.study.outputs();
        Ok((outputs.binary(&self.output, FileKind::MODEL)?, outputs.optional(&self.report, PAGE)?))
    }

    pub fn run(&self, terminal: &Terminal) -> Result<()> {
        let (output, report) = self.destinations()?;
        let (mut table, options, encoder) = self.study.prepare(terminal)?;
        let mut all = self.models(&mut table, options, encoder, terminal)?;
        all.models_mut().iter_mut().for_each(|model| self.study.name_columns(model));
        terminal.write(&output, all.to_bytes()?)?;
        terminal.note(format!("\n{}\n", summary::models(&all)));
        if let Some(worst) = suspects::in_words(&all, &table) {
            terminal.note(worst);
        }
        terminal.wrote("the model", &output);
        if let Some(report) = report {
            let name = self.study.name();
            let facts =
                all.models().iter().map(|model| ModelFacts::in_full(model, Some(&name), &terminal.run));
            terminal.write(&report, summary::page(&all, &facts.collect::<Result<Vec<_>>>()?))?;
            terminal.wrote("the report", &report);
        }
        Ok(())
    }

    /// Saves each target's model to a file of its own, with one report of all, and returns their paths.
    pub fn run_apart(&self, terminal: &Terminal) -> Result<Vec<PathBuf>> {
        let (mut table, options, _) = self.study.prepare(terminal)?;
        let rows = table.read_all()?;
        let run = &rows.places.named_in(&terminal.run);
        let mut outputs = self.study.outputs();
        let report = outputs.optional(&self.report, PAGE)?;
        let mut models = Vec::new();
        for (name, labels) in &rows.labels {
            let in_file_name = name.replace(|letter: char| !letter.is_alphanumeric(), "_");
            let output = outputs
                .binary(&self.output.with_extension(in_file_name + ".safetensors"), FileKind::MODEL)?;
            let data = rows.dataset().labels(labels);
            let fitted = match self.study.roles.task {
                Some(_) => fit_tasks(&data, &options, run).map(Model::from),
                None => fit_side(&data, &options, run).map(Model::from),
            };
            let mut model = fitted
                .map_err(|error| Error::Input(format!("target {name:?}: {}", rows.places.locate(error))))?;
            model.columns.label = Some(name.clone());
            self.study.name_columns(&mut model);
            models.push((model, output));
        }
        let mut facts = Vec::new();
        for (model, output) in &models {
            terminal.write(output, model.to_bytes()?)?;
            terminal.wrote("a model", output);
            facts.push(ModelFacts::in_full(model, Some(&self.study.name()), run)?);
        }
        let names: Vec<String> = rows.labels.iter().map(|(name, _)| name.clone()).collect();
        report
            .iter()
            .try_for_each(|report| terminal.write(report, sidelight_report::targets_html(&names, &facts)))?;
        Ok(models.iter().filter_map(|(_, output)| output.path().map(PathBuf::from)).collect())
    }

    fn models(
        &self,
        table: &mut RowReader,
        options: Options,
        encoder: Option<SideModel>,
        terminal: &Terminal,
    ) -> Result<AnyModel> {
        if table.targets() > 1 && !self.encoder_only {
            let mut rows = table.read_all()?;
            terminal.note(rows.in_words());
            let targets = rows.take_targets()?;
            let fit = if self.study.roles.task.is_some() { fit_task_targets } else { fit_side_targets };
            let data = rows.dataset().encoder(encoder.as_ref());
            let models = fit(&data, &targets, &options, &rows.places.named_in(&terminal.run));
            return models.map(AnyModel::Several).map_err(|error| rows.places.locate(error));
        }
        let aim = match self.study.roles.task {
            Some(_) => Aim::Tasks(Goal::Fit(options.into())),
            None if self.encoder_only => Aim::Encoder(options.into()),
            None => Aim::Side(options.into()),
        };
        let passes = Passes::new(aim, encoder.map(Cow::Owned))?;
        Ok(AnyModel::One(run_passes(passes, table, terminal)?.into_model()?.into()))
    }
}
