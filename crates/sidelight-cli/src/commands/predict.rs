//! `sidelight predict` and `sidelight transform`, which stream a table through a model.

use clap::Args;
use sidelight::unstable::TargetCoding;
use sidelight::{Error, Model, Predictions, Result};

use crate::files::{Field, Names, TableKind, Want};
use crate::input::{Stream, TaskColumn};
use crate::terminal::Terminal;

const PREDICTIONS: TableKind = TableKind::new("predictions", &["prediction", "probability_*"]);
const REPRESENTATIONS: TableKind =
    TableKind::new("representations", &["representation_0", "representation_*"]);

#[derive(Args)]
#[command(after_help = "\
Examples:
  sidelight predict model.safetensors new.csv -o predictions.csv
  sidelight predict model.safetensors new.parquet --id order --probabilities -o predictions.parquet
  cat new.csv | sidelight predict model.safetensors -")]
pub struct Predict {
    /// Add a column for each class, named probability_CLASS
    #[arg(long)]
    probabilities: bool,
    /// Use the model that pools all tasks, for rows whose task is not known
    #[arg(long, conflicts_with = "task")]
    pooled: bool,
    #[command(flatten)]
    column: TaskColumn,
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

impl Predict {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let (model, path, run) =
            (Model::load(&self.stream.model)?, self.stream.model.display(), &terminal.run);
        let coding = match &model {
            Model::Tasks(model) => Some(model.coding()?),
            Model::Side(model) if self.column.task.is_none() && !self.pooled => model.coding.as_ref(),
            _ => {
                let flag = if self.pooled { "--pooled" } else { "--task" };
                return Err(Error::Options(format!("{path} is one model for all rows; leave out {flag}")));
            }
        };
        let Some(coding) = coding else {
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
        match &model {
            Model::Tasks(model) if self.pooled => {
                let source = self.stream.open(PREDICTIONS, model.preprocessor(), |_| Ok(None), run)?;
                let quiet = run.without_progress();
                source.write(header, terminal, |rows, _| {
                    Ok(self.fields(model.predict_pooled(rows, &quiet)?, coding))
                })
            }
            Model::Tasks(model) => {
                let inputs = model.preprocessor();
                let task = |file: &_| {
                    Ok(self.column.find(model, file)?.map(|column| (column, Want::tasks_of(model))))
                };
                let mut source = self.stream.open(PREDICTIONS, inputs, task, run)?;
                let (unseen, quiet) = (source.unseen(model, run)?, run.without_progress());
                source.write(header, terminal, |rows, ids| {
                    let ids = model.task_ids(ids, rows.rows())?;
                    Ok(self.fields(run.install(|| model.predict_with(&unseen, rows, &ids, &quiet))?, coding))
                })
            }
            Model::Side(model) => {
                let source = self.stream.open(PREDICTIONS, &model.preprocessor, |_| Ok(None), run)?;
                source.write(header, terminal, |rows, _| Ok(self.fields(model.predict(rows, run)?, coding)))
            }
            _ => unreachable!("other models have no coding"),
        }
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
        let source = self.stream.open(REPRESENTATIONS, &model.preprocessor, |_| Ok(None), &terminal.run)?;
        source.write(header, terminal, |rows, _| {
            Ok(columns(&model.transform(rows, &terminal.run)?, model.width()).collect())
        })
    }
}

/// The columns of a matrix that is stored row by row.
fn columns(values: &[f32], width: usize) -> impl Iterator<Item = Field> {
    (0..width).map(move |column| Field::Narrow(values.iter().skip(column).step_by(width).copied().collect()))
}
