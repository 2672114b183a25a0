//! `sidelight predict` and `sidelight transform`, which stream a table through a model.

use std::path::PathBuf;

use clap::Args;
use sidelight::unstable::{AnyModel, Serving};
use sidelight::{Error, Model, Result, Table};
use sidelight_report::text::counted;

use crate::answers::{self, Wanted};
use crate::files::{Choices, Field, TableKind, TableWriter};
use crate::input::{Feed, RolePositions, Selection, Stream, TaskChoice};
use crate::terminal::Terminal;

const PREDICTIONS: TableKind =
    TableKind::new("predictions", &["prediction", "probability_*", "in_set_*", "contribution_*"]);
const TARGETS_PREDICTIONS: TableKind = TableKind::new("predictions", &["*_prediction"]);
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
    /// Each row's exposure, if the model has one [default: the column that `fit` had for it]
    #[arg(long, value_name = "COLUMN")]
    exposure: Option<String>,
    #[command(flatten)]
    tasks: TaskChoice,
    #[command(flatten)]
    by_row: ByRow,
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  sidelight fit robot.csv --features 'pixel_*' --side action --sequence run --encoder-only -o encoder.safetensors
  sidelight transform encoder.safetensors robot.csv --id run -o states.csv")]
pub struct Transform {
    #[command(flatten)]
    by_row: ByRow,
}

/// A table, and where a row goes for each of its own.
#[derive(Args)]
struct ByRow {
    #[command(flatten)]
    feed: Feed,
    /// Where the results go, in row order: .csv, .tsv, either with .gz, .parquet or .xlsx [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Columns to copy to the output, as they were typed [default: the file names of a folder of images]
    #[arg(long, value_name = "COLUMNS")]
    id: Vec<String>,
}

/// The columns of the answers.
struct Columns {
    kind: TableKind,
    header: Vec<String>,
    choices: Vec<Choices>,
}

impl ByRow {
    /// Writes the id columns, and then the fields that `answer` gives for each chunk.
    fn write(
        &self,
        models: &[Model],
        (tasks, exposure): (&TaskChoice, Option<&String>),
        Columns { kind, header, choices }: Columns,
        answer: impl Fn(&[Serving<'_>], &Table<'_>) -> Result<Vec<Field>>,
        terminal: &Terminal,
    ) -> Result<()> {
        let run = &terminal.run;
        let model = &models[0];
        let file = self.feed.file(model, &self.id, run)?;
        let exposure = self.feed.exposure(model, &file, exposure)?;
        let roles = RolePositions { exposure, ..RolePositions::of_task(tasks.column(model, &file)?) };
        let ids =
            if self.id.is_empty() { Vec::from_iter(file.own_id()) } else { file.select(&self.id, &[])? };
        let names: Vec<String> = ids.iter().map(|&column| file.column_name(column).to_owned()).collect();
        let output = self.feed.outputs().table(&self.output, kind.beside(names.clone()))?;
        let selection = self.feed.select(model, &file, roles, if self.id.is_empty() { &[] } else { &ids })?;
        let table = Selection { copied: ids, ..selection }.open(file, run)?;
        let stream = Stream::new(models, table, tasks, run)?;
        let mut writer = TableWriter::new(&output, names.into_iter().chain(header))?.offering(choices);
        terminal.make_way(&output);
        let rows = stream.each("predicting", run, |servings, rows, mut fields| {
            fields.extend(answer(servings, &rows.inputs)?);
            writer.write(&fields)
        })?;
        run.check()?;
        writer.finish()?;
        terminal.wrote(counted(rows, "row"), &output);
        Ok(())
    }
}

impl Predict {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let feed = &self.by_row.feed;
        let all = AnyModel::load(&feed.model)?;
        let model = &all.models()[0];
        let path = feed.model.display();
        let quiet = terminal.run.without_progress();
        feed.refuse_for_side(model, self.tasks.given_flag())?;
        let coding = model.coding().map_err(|_| {
            Error::Options(format!("{path} is an encoder with no labels; use `sidelight transform`"))
        })?;
        if self.wanted.probabilities && coding.classes().is_none() {
            return Err(Error::Options(format!("{path} is a regressor; leave out --probabilities")));
        }
        let mut header = Vec::new();
        let mut choices = Vec::new();
        for (target, model) in all.models().iter().enumerate() {
            let prefix = all.names().map_or(String::new(), |names| format!("{}_", names[target]));
            header.extend(self.wanted.header(model)?.into_iter().map(|name| format!("{prefix}{name}")));
            choices.extend(["prediction", "decision"].map(|name| Choices {
                column: format!("{prefix}{name}"),
                values: model.classes().unwrap_or_default().to_vec(),
                is_closed: false,
            }));
        }
        let kind = match all.names() {
            None => PREDICTIONS.beside(answers::OPTIONAL.map(String::from).into()),
            Some(_) => TARGETS_PREDICTIONS.beside(header.clone()),
        };
        let answer = |servings: &[Serving<'_>], rows: &Table<'_>| {
            let mut fields = Vec::new();
            for (serving, model) in servings.iter().zip(all.models()) {
                fields.extend(self.wanted.fields(serving, rows.rows(), model, &quiet)?);
            }
            Ok(fields)
        };
        self.by_row.write(
            all.models(),
            (&self.tasks, self.exposure.as_ref()),
            Columns { kind, header, choices },
            answer,
            terminal,
        )
    }
}

impl Transform {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let loaded = Model::load(&self.by_row.feed.model)?;
        let Model::Side(model) = &loaded else {
            return Err(Error::Options(
                "a many-task model has no representation to write; use `predict`".into(),
            ));
        };
        let header = (0..model.width()).map(|unit| format!("representation_{unit}")).collect();
        let answer = |_: &[Serving<'_>], rows: &Table<'_>| {
            Ok(answers::columns(&model.transform(rows, &terminal.run)?, model.width())
                .map(Field::Narrow)
                .collect())
        };
        self.by_row.write(
            std::slice::from_ref(&loaded),
            (&TaskChoice::default(), None),
            Columns { kind: REPRESENTATIONS, header, choices: Vec::new() },
            answer,
            terminal,
        )
    }
}
