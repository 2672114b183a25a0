//! `sidelight score`.

use clap::Args;
use sidelight::unstable::{Graded, LABEL_NAMES};
use sidelight::{Error, FittedModel, Model, Result};
use sidelight_report::text::{counted, percent};

use crate::files::TableFile;
use crate::input::{Feed, RolePositions, Stream, TaskChoice};
use crate::summary;
use crate::terminal::Terminal;

#[derive(Args)]
#[command(after_help = "\
Give it rows that the fit has not seen. Those without a label are passed over.

Examples:
  sidelight score model.safetensors later.csv
  sidelight score model.safetensors later.csv --label rate --coverage 0.8 --json")]
pub struct Score {
    #[command(flatten)]
    feed: Feed,
    /// The column of labels [default: the one that `fit` had for them]
    #[arg(long, value_name = "COLUMN", help_heading = "Options")]
    label: Option<String>,
    /// How much each row counts
    #[arg(long, value_name = "COLUMN", help_heading = "Options")]
    sample_weight: Option<String>,
    /// Each row's exposure, if the model has one [default: the column that `fit` had for it]
    #[arg(long, value_name = "COLUMN", help_heading = "Options")]
    exposure: Option<String>,
    #[command(flatten)]
    tasks: TaskChoice,
    /// The coverage of the intervals or sets that are tested
    #[arg(
        long,
        value_name = "SHARE",
        default_value_t = 0.9,
        allow_negative_numbers = true,
        help_heading = "Options"
    )]
    coverage: f64,
    /// Print JSON, with every task, the calibration and the confusion matrix
    #[arg(long, help_heading = "Options")]
    json: bool,
}

impl Score {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let model = &Model::load(&self.feed.model)?;
        let run = &terminal.run;
        let quiet = run.without_progress();
        self.feed.refuse_for_side(model, self.tasks.given_flag())?;
        let mut graded = Graded::new(model.coding()?);
        let coverage = model.coverage_to_score(self.coverage, run)?;
        let file = self.feed.file(model, self.label.iter().chain(&self.sample_weight), run)?;
        let roles = RolePositions {
            task: self.tasks.column(model, &file)?,
            label: Some(self.find_label(model, &file)?),
            sample_weight: self.sample_weight.as_ref().map(|name| file.find(name)).transpose()?,
            exposure: self.feed.exposure(model, &file, self.exposure.as_ref())?,
            ..RolePositions::default()
        };
        let table = self.feed.select(model, &file, roles, &[])?.open(file, run)?;
        Stream::new(model, table, &self.tasks, run)?.each("scoring", run, |serving, rows, _| {
            let Some(labels) = &rows.labels else { return Ok(()) };
            serving.grade(labels, rows.sample_weight.as_deref(), coverage, &mut graded, &quiet)
        })?;
        let scores = graded.finish()?;
        if self.json {
            return terminal.print(format!("{:#}", serde_json::json!(scores)));
        }
        let asked = coverage
            .map(|coverage| format!(" The coverage is that of its {} intervals or sets.", percent(coverage)));
        terminal.print(format!(
            "On {}.{}\n\n{}",
            counted(scores.rows, "labelled row"),
            asked.unwrap_or_default(),
            summary::scores(&scores)
        ))
    }

    fn find_label(&self, model: &FittedModel, file: &TableFile) -> Result<usize> {
        let in_fit = &model.columns.label;
        let usual = in_fit
            .as_deref()
            .into_iter()
            .chain(LABEL_NAMES.into_iter().filter(|_| in_fit.is_none()))
            .find(|name| file.has(name));
        let missing = || {
            let wanted = in_fit.as_ref().map_or("known to hold the labels".into(), |name| {
                format!("named {name:?}, which held the labels in fit")
            });
            Error::Options(format!("{} has no column {wanted}; name one with --label", file.name()))
        };
        file.find(self.label.as_deref().or(usual).ok_or_else(missing)?)
    }
}
