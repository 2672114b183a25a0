//! What there is to say about a model, for a page, a terminal or JSON.

mod influence;
mod limits;
mod tasks;

pub use influence::{Importance, TaskEffect};
use serde::Serialize;
use serde_json::Value;
use sidelight::unstable::TaskPart;
use sidelight::unstable::TellingWords;
use sidelight::{ColumnSummary, ColumnType, ImageShape, LossCurve, Model, Scores, Search, SignalEvidence};
pub use tasks::{Source, TaskFacts};

use crate::text::{counted, figure, listed, measured};

/// A description of a fitted model.
#[derive(Debug, Clone, Serialize)]
pub struct ModelFacts {
    /// `side` or `tasks`.
    pub kind: &'static str,
    /// The name of the data that it was fitted on, if the caller gave one.
    pub data: Option<String>,
    /// The rows of that, if it knows their number.
    pub rows: Option<usize>,
    /// Its scores on rows that its fit held out.
    pub held_out: Vec<Scores>,
    /// Why it gives no 90% intervals or sets, if it gives none.
    pub no_intervals: Option<String>,
    /// For a classifier, how many rows it can decide alone.
    pub automation: Vec<Automation>,
    /// What was odd in its columns.
    pub warnings: Vec<String>,
    /// Its most important columns, once they are [worked out](Self::in_full).
    pub importances: Vec<Importance>,
    /// The same for the words that speak most for each class.
    pub telling_words: Vec<TellingWords>,
    /// The same for where in its signals and curves the evidence lies.
    pub signals: Vec<SignalEvidence>,
    /// The same for its tasks' effects and errors.
    pub task_effects: Vec<TaskEffect>,
    /// What it gives for a row.
    pub output: Output,
    /// The classes, in the order of the probabilities.
    pub classes: Option<Vec<String>>,
    /// The number of input columns.
    pub columns: usize,
    /// How many of them hold categories.
    pub categorical_columns: usize,
    /// What is done with each.
    pub inputs: Vec<ColumnSummary>,
    /// Their names, if they had any.
    pub features: Option<Vec<String>>,
    /// Their shape, if they are pixels.
    pub image_shape: Option<ImageShape>,
    /// The numbers in a row's representation.
    pub width: usize,
    /// The training rows that it holds.
    pub retained_rows: Retained,
    /// The options that fit it again with no search.
    pub recipe: Value,
    /// What "auto" tried.
    pub search: Option<Search>,
    /// The course of training.
    pub losses: Vec<LossCurve>,
    /// Who learns from whom, in a model of many tasks.
    pub tasks: Option<TaskFacts>,
    /// The discrepancy past which a new task should be labelled.
    pub threshold: Option<f64>,
    /// Whether that alone decides on a new task.
    pub admits_by_threshold: bool,
}

/// The rows that a classifier answers at one precision.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Automation {
    /// The least share of its answers that is right.
    pub precision: f64,
    /// Their share of the held-out rows: without the labels of their tasks, and with them.
    pub shares: [f64; 2],
}

/// What a model gives for a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Output {
    /// A class, and each class's probability.
    Class,
    /// A number.
    Number,
    /// Only its representation.
    Representation,
}

/// The training rows that a model holds, by purpose.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Retained {
    /// Rows that are a side model's kernel centres.
    pub kernel_landmarks: usize,
    /// Rows kept of tasks, to compare new tasks with them and to learn from them.
    pub task_samples: usize,
}

impl ModelFacts {
    /// Describes a model.
    pub fn of(model: &Model) -> Self {
        let output = match model.coding() {
            Ok(coding) if coding.classes().is_some() => Output::Class,
            Ok(_) => Output::Number,
            Err(_) => Output::Representation,
        };
        let inputs = model.preprocessor();
        let summaries = inputs.summaries();
        let tasks = model.tasks();
        Self {
            kind: if tasks.is_some() { "tasks" } else { "side" },
            data: None,
            rows: model.fitted_rows(),
            held_out: model.held_out_scores().to_vec(),
            no_intervals: model.obstacle(0.9),
            automation: [0.8, 0.9, 0.95, 0.99]
                .into_iter()
                .filter_map(|precision| {
                    Some(Automation { precision, shares: model.answered_shares(precision).ok()? })
                })
                .collect(),
            warnings: model.data_warnings(),
            importances: Vec::new(),
            telling_words: Vec::new(),
            signals: Vec::new(),
            task_effects: Vec::new(),
            output,
            classes: model.classes().map(<[String]>::to_vec),
            columns: inputs.columns(),
            categorical_columns: summaries
                .iter()
                .filter(|one| one.column_type == ColumnType::Category)
                .count(),
            inputs: summaries,
            features: inputs.names().map(<[String]>::to_vec),
            image_shape: inputs.image_shape(),
            width: model.width(),
            retained_rows: Retained {
                kernel_landmarks: model.retained_centres(),
                task_samples: model.retained().map_or(0, |rows| rows.len()),
            },
            recipe: serde_json::json!(model.recipe()),
            search: model.search().cloned(),
            losses: model.losses().to_vec(),
            tasks: tasks.map(|tasks| TaskFacts::of(tasks.assignments())),
            threshold: tasks.map(TaskPart::threshold),
            admits_by_threshold: tasks.is_some_and(TaskPart::admits_by_threshold),
        }
    }

    /// What the model is, such as `A classifier`.
    pub fn title(&self) -> &'static str {
        match (self.output, self.kind) {
            (Output::Class, "side") => "A classifier",
            (Output::Class, _) => "A classifier for each task",
            (Output::Number, "side") => "A regressor",
            (Output::Number, _) => "A regressor for each task",
            (Output::Representation, _) => "An encoder",
        }
    }

    /// The main facts in words, each with its heading.
    pub fn lines(&self) -> Vec<(&'static str, String)> {
        let gives = match (&self.classes, self.output) {
            (Some(classes), _) => {
                format!("one of {}: {}", counted(classes.len(), "class"), listed(classes, 12))
            }
            (None, Output::Number) => {
                match self.recipe["distribution"].as_str().filter(|&name| name != "normal") {
                    Some(name) => format!("a positive number, by a log link with {name} errors"),
                    None => "a number".into(),
                }
            }
            (None, _) => format!("a representation of {}", counted(self.width, "number")),
        };
        let mut lines =
            vec![("Takes", self.inputs()), ("Gives", gives), ("Retains", self.retained_rows.in_words())];
        let rows = self.rows.map(|rows| counted(rows, "row"));
        let source: Vec<String> =
            self.data.iter().map(|name| crate::text::shortened(name, 200)).chain(rows).collect();
        lines.splice(..0, (!source.is_empty()).then(|| ("Fitted on", source.join(", "))));
        if let Some((tasks, threshold)) = self.tasks.as_ref().zip(self.threshold) {
            let sources = counted(tasks.sources.len(), "labelled task");
            lines.push(("Serves", format!("{}, from {sources}", counted(tasks.tasks, "task"))));
            lines.push((
                "Admits",
                match self.admits_by_threshold {
                    true => {
                        format!("new tasks within a discrepancy of {} of a labelled one", figure(threshold))
                    }
                    false => "new tasks for which labels of their own would not pay".into(),
                },
            ));
            let farthest = tasks.farthest.iter().take(5).map(|one| {
                format!("{} ({:.2})", crate::text::shortened(&one.task, 24), one.nearest_discrepancy)
            });
            lines.extend(
                (!tasks.farthest.is_empty()).then(|| ("Farthest", farthest.collect::<Vec<_>>().join(", "))),
            );
        }
        lines
    }

    /// For each kind of new row, its main held-out measure in words.
    pub fn expectations(&self) -> Vec<(&'static str, String)> {
        let line = |scores: &Scores| {
            let (main, rows) = (scores.measures.first()?, scores.holdout?.in_words(self.tasks.is_some()));
            Some(("Held out", format!("{} {} on {rows}", main.measure, measured(main))))
        };
        self.held_out.iter().filter_map(line).collect()
    }

    /// The columns that a list has room for, in their order, and the number of others. Of many, it has those that were more
    /// than standardised.
    pub fn listed_inputs(&self) -> (Vec<&ColumnSummary>, usize) {
        const ROOM: usize = 100;
        let is_plain = |one: &ColumnSummary| ["standardised", "constant"].contains(&one.treatment.as_str());
        let mut order: Vec<usize> = (0..self.inputs.len()).collect();
        order.sort_by_key(|&column| is_plain(&self.inputs[column]));
        order.truncate(if self.image_shape.is_some() && order.len() > ROOM { 3 } else { ROOM });
        order.sort_unstable();
        (order.iter().map(|&column| &self.inputs[column]).collect(), self.inputs.len() - order.len())
    }

    fn inputs(&self) -> String {
        let detail = match (self.image_shape, self.categorical_columns) {
            (Some(ImageShape { height, width, channels }), _) => {
                format!(" (a {height}×{width}×{channels} image)")
            }
            (None, 0) => String::new(),
            (None, count) => format!(" ({count} categorical)"),
        };
        let names =
            self.features.as_ref().map_or(", by position".into(), |names| format!(": {}", listed(names, 8)));
        format!("{}{detail}{names}", counted(self.columns, "column"))
    }
}

impl Retained {
    fn in_words(self) -> String {
        let uses = [
            (self.kernel_landmarks, "a kernel's centres"),
            (self.task_samples, "raw rows of its tasks, with any side data"),
        ];
        let held = uses.iter().filter(|(rows, _)| *rows > 0);
        let parts: Vec<_> =
            held.map(|&(rows, role)| format!("{} as {role}", counted(rows, "training row"))).collect();
        if parts.is_empty() { "no training rows".into() } else { parts.join(", and ") }
    }
}
