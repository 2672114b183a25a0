//! `sidelight predict` and `sidelight transform`, which stream a table through a model.

use std::path::PathBuf;

use clap::Args;
use sidelight::{Error, FittedModel, Model, Result};
use sidelight_report::text::counted;

use crate::answers::{self, Wanted};
use crate::files::{Field, TableKind, TableWriter};
use crate::input::{Feed, Roles, Rows, TaskChoice};
use crate::terminal::Terminal;

const PREDICTIONS: TableKind =
    TableKind::new("predictions", &["prediction", "probability_*", "in_set_*", "contribution_*"]);
const REPRESENTATIONS: TableKind =
    TableKind::new("representations", &["representation_0", "representation_*"]);

#[derive(Args)]
#[command(after_help = "\
Examples:
  sidelight predict model.safetensors new.csv -o predictions.csv
  sidelight predict model.safetensors new.csv --interval 0.9 --explain -o quotes.csv
  sidelight predict model.safetensors new.parquet --id order --probabilities -o predictions.parquet
  cat new.csv | sidelight predict model.safetensors -")]
pub struct Predict {
    #[command(flatten)]
    wanted: Wanted,
    #[command(flatten)]
    tasks: TaskChoice,
    #[command(flatten)]
    stream: Stream,
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  sidelight fit robot.csv --features 'pixel_*' --side action --sequence run --encoder-only -o encoder.safetensors
  sidelight transform encoder.safetensors robot.csv --id run -o states.csv")]
pub struct Transform {
    #[command(flatten)]
    stream: Stream,
}

/// A table, and where a row goes for each of its own.
#[derive(Args)]
struct Stream {
    #[command(flatten)]
    feed: Feed,
    /// Where the results go, in row order: .csv, .tsv, either with .gz, or .parquet [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Columns to copy to the output, as they were typed
    #[arg(long, value_name = "COLUMNS")]
    id: Vec<String>,
}

impl Stream {
    /// Writes the id columns, and then the fields that `answer` gives for each chunk.
    fn write(
        &self,
        model: &FittedModel,
        tasks: Option<&TaskChoice>,
        (kind, header): (TableKind, Vec<String>),
        answer: impl Fn(&Rows<'_>) -> Result<Vec<Field>>,
        terminal: &Terminal,
    ) -> Result<()> {
        let (run, file) = (&terminal.run, self.feed.file(model, &self.id, &terminal.run)?);
        let (task, ids) = (
            tasks.map(|choice| choice.column(model, &file)).transpose()?.unwrap_or_default(),
            file.select(&self.id, &[])?,
        );
        let names: Vec<String> = ids.iter().map(|&column| file.column_name(column).to_owned()).collect();
        let output = self.feed.outputs().table(&self.output, kind.beside(names.clone()))?;
        let mut source = self.feed.open(model, file, Roles { task, ids, ..Roles::default() }, run)?;
        if let Some(choice) = tasks {
            source.serve_tasks(choice, run)?;
        }
        let mut writer = TableWriter::new(&output, names.into_iter().chain(header))?;
        terminal.make_way(&output);
        let rows = source.each("predicting", |mut rows| {
            let fields = answer(&rows)?;
            rows.ids.extend(fields);
            writer.write(&rows.ids)
        })?;
        run.check()?;
        writer.finish()?;
        terminal.wrote(counted(rows, "row"), &output);
        Ok(())
    }
}

impl Predict {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let feed = &self.stream.feed;
        let model = &Model::load(&feed.model)?;
        let path = feed.model.display();
        let quiet = terminal.run.without_progress();
        feed.refuse_for_side(model, self.tasks.given_flag())?;
        let coding = model.coding().map_err(|_| {
            Error::Options(format!("{path} is an encoder with no labels; use `sidelight transform`"))
        })?;
        if self.wanted.probabilities && coding.classes().is_none() {
            return Err(Error::Options(format!("{path} is a regressor; leave out --probabilities")));
        }
        let table =
            (PREDICTIONS.beside(answers::OPTIONAL.map(String::from).into()), self.wanted.header(model)?);
        let answer = |rows: &Rows<'_>| self.wanted.fields(rows, model, &quiet);
        self.stream.write(model, Some(&self.tasks), table, answer, terminal)
    }
}

impl Transform {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let Model::Side(model) = Model::load(&self.stream.feed.model)? else {
            return Err(Error::Options(
                "a many-task model has no representation to write; use `predict`".into(),
            ));
        };
        let header = (0..model.width()).map(|unit| format!("representation_{unit}")).collect();
        let answer = |rows: &Rows<'_>| {
            Ok(answers::columns(&model.transform(&rows.inputs, &terminal.run)?, model.width())
                .map(Field::Narrow)
                .collect())
        };
        self.stream.write(&model, None, (REPRESENTATIONS, header), answer, terminal)
    }
}
