//! `sidelight score`.

use clap::Args;
use sidelight::unstable::{AnyModel, Graded, LABEL_NAMES};
use sidelight::{Error, FittedModel, Model, Result};
use sidelight_report::text::{counted, percent};

use crate::files::TableFile;
use crate::input::{
    Feed, LabelColumn, LabelSource, RolePositions, Selection, Stream, TaskChoice, label_names, labels_of,
    models_for,
};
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
    /// The column of labels, or those of some of the targets [default: those that `fit` had for them]
    #[arg(long, value_name = "COLUMNS", help_heading = "Options")]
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
        let all = AnyModel::load(&self.feed.model)?;
        let model = &all.models()[0];
        let run = &terminal.run;
        let quiet = run.without_progress();
        self.feed.refuse_for_side(model, self.tasks.given_flag())?;
        model.coding()?;
        let file = self.feed.file(model, self.label.iter().chain(&self.sample_weight), run)?;
        let names = self.find_labels(&all, &file)?;
        let models = models_for(&all, &names)?;
        let start =
            |model: &&Model| Ok((Graded::new(model.coding()?), model.coverage_to_score(self.coverage, run)?));
        let mut gradings = models.iter().map(start).collect::<Result<Vec<_>>>()?;
        let roles = RolePositions {
            task: self.tasks.column(model, &file)?,
            labels: file.find_all(&names)?,
            sample_weight: self.sample_weight.as_ref().map(|name| file.find(name)).transpose()?,
            exposure: self.feed.exposure(model, &file, self.exposure.as_ref())?,
            ..RolePositions::default()
        };
        let column = |target: usize| LabelColumn {
            name: names[target].clone(),
            want: labels_of(models[target]),
            source: LabelSource::Column(roles.labels[target]),
            rules: None,
        };
        let labels = (0..names.len()).map(column).collect();
        let table = Selection { labels, ..self.feed.select(model, &file, roles, &[])? }.open(file, run)?;
        Stream::new(models, table, &self.tasks, run)?.each("scoring", run, |servings, rows, _| {
            for ((serving, (_, labels)), (graded, coverage)) in
                servings.iter().zip(&rows.labels).zip(&mut gradings)
            {
                serving.grade(labels, rows.sample_weight.as_deref(), *coverage, graded, &quiet)?;
            }
            Ok(())
        })?;

        let mut findings = Vec::new();
        for (graded, coverage) in gradings {
            let scores = graded.finish()?;
            let asked = coverage.map(|coverage| {
                format!(" The coverage is that of its {} intervals or sets.", percent(coverage))
            });
            let rows = counted(scores.rows, "labelled row");
            let text = format!("On {rows}.{}\n\n{}", asked.unwrap_or_default(), summary::scores(&scores));
            findings.push((serde_json::json!(scores), text));
        }
        terminal.print(summary::by_target(all.names().map(|_| &names[..]), findings, self.json))
    }

    /// The names of the columns that are scored.
    fn find_labels(&self, all: &AnyModel, file: &TableFile) -> Result<Vec<String>> {
        if self.label.is_some() {
            return label_names(file, self.label.as_deref());
        }
        let Some(targets) = all.names() else { return Ok(vec![usual_label(&all.models()[0], file)?]) };
        let found: Vec<String> = targets.iter().filter(|name| file.has(name)).cloned().collect();
        if found.is_empty() {
            return Err(Error::Input(format!(
                "{} has a column for none of the targets {targets:?}; add one",
                file.name()
            )));
        }
        Ok(found)
    }
}

/// The column of the `file` that holds the labels of a `model` of one target.
fn usual_label(model: &FittedModel, file: &TableFile) -> Result<String> {
    let in_fit = &model.columns.label;
    let usual = in_fit
        .as_deref()
        .into_iter()
        .chain(LABEL_NAMES.into_iter().filter(|_| in_fit.is_none()))
        .find(|name| file.has(name));
    let missing = || {
        let wanted = in_fit.as_ref().map_or("known to hold the labels".into(), |name| {
            format!("named {name:?}, which held the labels in training")
        });
        Error::Options(format!("{} has no column {wanted}; name one with --label", file.name()))
    };
    usual.map(String::from).ok_or_else(missing)
}
