//! `sidelight predict` and `sidelight transform`, which stream a table through a model.

use std::path::PathBuf;

use clap::Args;
use sidelight::unstable::data::{Preprocessor, TargetCoding};
use sidelight::{Error, Model, Predictions, Result, Table};
use sidelight_report::text::counted;

use crate::files::{Field, Names, Outputs, Request, TableWriter, Want};
use crate::input::{Known, model_columns};
use crate::terminal::Terminal;

#[derive(Args)]
#[command(after_help = "\
Examples:
  sidelight predict model.safetensors new.csv -o predictions.csv
  sidelight predict model.safetensors new.parquet --id order --probabilities -o predictions.parquet
  cat new.csv | sidelight predict model.safetensors -")]
pub struct Predict {
    /// Add a column for each class, named probability_CLASS
    #[arg(long, alias = "proba")]
    probabilities: bool,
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

#[derive(Args)]
struct Stream {
    /// A model that Sidelight saved
    model: PathBuf,
    /// The rows: CSV, TSV or Parquet, perhaps gzipped; - is standard input
    table: PathBuf,
    /// Where the results go, in row order: .csv, .tsv, either with .gz, or .parquet [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Columns to copy to the output, as they were typed
    #[arg(long, alias = "keep", value_name = "COLUMNS")]
    id: Vec<String>,
    #[command(flatten)]
    known: Known,
}

impl Predict {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let Model::Side(model) = Model::load(&self.stream.model)? else { unreachable!() };
        let path = self.stream.model.display();
        let Some(coding) = &model.coding else {
            return Err(Error::Options(format!(
                "{path} is an encoder with no labels; use `sidelight transform`"
            )));
        };
        let mut header = vec!["prediction".to_owned()];
        if self.probabilities {
            let TargetCoding::Classes { classes, .. } = coding else {
                return Err(Error::Options(format!("{path} is a regressor; leave out --probabilities")));
            };
            header.extend(classes.iter().map(|class| format!("probability_{class}")));
        }
        let predict = |rows: &Table<'_>| Ok(self.fields(model.predict(rows, &terminal.run)?, coding));
        self.stream.run(&model.preprocessor, header, &predict, terminal)
    }

    fn fields(&self, predictions: Predictions, coding: &TargetCoding) -> Vec<Field> {
        match (predictions, coding) {
            (
                Predictions::Classes { classes: codes, probabilities, .. },
                TargetCoding::Classes { classes, kind },
            ) => {
                let mut fields = vec![Field::Names(Names { levels: classes.clone(), codes, kind: *kind })];
                fields.extend(columns(&probabilities, if self.probabilities { classes.len() } else { 0 }));
                fields
            }
            (predictions, _) => vec![Field::Wide(predictions.numbers().unwrap_or_default().to_vec())],
        }
    }
}

impl Transform {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let Model::Side(model) = Model::load(&self.stream.model)? else {
            return Err(Error::Options(
                "a many-task model has no representation to write; use `predict`".into(),
            ));
        };
        let header = (0..model.width()).map(|unit| format!("representation_{unit}")).collect();
        let transform =
            |rows: &Table<'_>| Ok(columns(&model.transform(rows, &terminal.run)?, model.width()).collect());
        self.stream.run(&model.preprocessor, header, &transform, terminal)
    }
}

/// The columns of a matrix that is stored row by row.
fn columns(values: &[f32], width: usize) -> impl Iterator<Item = Field> {
    (0..width).map(move |column| Field::Narrow(values.iter().skip(column).step_by(width).copied().collect()))
}

impl Stream {
    /// Writes the id columns, and then the fields that `answer` gives for each chunk of rows.
    fn run(
        &self,
        inputs: &Preprocessor,
        header: Vec<String>,
        answer: &dyn Fn(&Table<'_>) -> Result<Vec<Field>>,
        terminal: &Terminal,
    ) -> Result<()> {
        let output = Outputs::beside([&self.model, &self.table]).table(&self.output)?;
        let file = self.known.open(&self.table, inputs, &self.id, &terminal.run)?;
        let id_columns = file.select(&self.id, &[])?;
        let id_names = id_columns.iter().map(|&column| file.column_name(column).to_owned());
        let mut writer = TableWriter::new(&output, id_names.chain(header))?;
        let mut request = Request::default();
        let features = request.many(model_columns(&file, inputs, &self.known, &id_columns)?);
        let ids = request.many(id_columns.into_iter().map(|column| (column, Want::Text)));
        let mut reader = file.reader(request, &terminal.run)?;

        terminal.make_way(&output);
        let mut rows = 0;
        for chunk in reader.chunks("predicting", true)? {
            let mut chunk = chunk?;
            let answers = answer(&chunk.table(features.clone())?.without_names());
            let mut fields: Vec<_> = ids.clone().map(|at| Field::Names(chunk.names(at))).collect();
            fields.extend(answers.map_err(|error| chunk.places.locate(error))?);
            writer.write(&fields)?;
            rows += chunk.rows();
        }
        terminal.run.check()?;
        writer.finish()?;
        terminal.wrote(counted(rows, "row"), &output);
        Ok(())
    }
}
