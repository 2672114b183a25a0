//! `sidelight select`.

use std::path::PathBuf;

use clap::Args;
use sidelight::unstable::Goal;
use sidelight::{Result, SelectOptions, TaskPlan, Transfer};
use sidelight_report::PAGE;
use sidelight_report::text::counted;

use super::inspect::{WEIGHTS, write_weights};
use crate::files::{Field, Outputs, Reading, TableKind, TableWriter};
use crate::flags::{Comparing, Features, Roles, load_encoder};
use crate::input::{Training, passes};
use crate::terminal::Terminal;

const CHOSEN: TableKind = TableKind::new("chosen tasks", &["task", "rows_to_label", "objective"]);
const ROWS: TableKind = TableKind::new("rows to label", &["task", "row"]);

#[derive(Args)]
#[command(after_help = "\
It writes the chosen tasks, the most useful first, with the objective once each is labelled: stop
where that no longer falls.

Examples:
  sidelight select rows.csv --features 'x_*' --task store -k 20
  sidelight select rows.parquet --task store -k 5 --labelled 12,40 --rows to-label.csv --report plan.html")]
pub struct Select {
    /// The rows: CSV or TSV, perhaps gzipped, Parquet or .xlsx; - is standard input
    table: PathBuf,
    /// Each row's task, such as its store or device
    #[arg(long, value_name = "COLUMN")]
    task: String,
    /// How many tasks to label next
    #[arg(short, long, value_name = "N")]
    k: usize,
    /// The rows that will be labelled in each
    #[arg(long, value_name = "N", default_value_t = 100)]
    labels_per_task: usize,
    /// How tasks will learn: weighted, or nearest, for which the choice is k-medoids
    #[arg(long, value_name = "NAME", default_value = "weighted")]
    transfer: Transfer,
    /// Tasks that have labels already, with commas between
    #[arg(long, value_name = "IDS", value_delimiter = ',', allow_negative_numbers = true)]
    labelled: Vec<String>,
    /// Tasks with a value in this column have labels already
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
    /// Choose among a random sample of this many tasks [default: 3,000, or 1,500 if they are large]
    #[arg(long, value_name = "N")]
    candidates: Option<usize>,
    /// Compare tasks in the representation of this side model
    #[arg(long, value_name = "MODEL")]
    encoder: Option<PathBuf>,
    /// Where the chosen tasks go [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also write the rows to label, each as its task and its number among the table's rows, from 1
    #[arg(long, value_name = "FILE")]
    rows: Option<PathBuf>,
    /// Also write who would learn from whom
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
    /// Also write an HTML page, with a map of the tasks and the budget curve
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    features: Features,
    #[command(flatten)]
    comparing: Comparing,
    #[command(flatten)]
    reading: Reading,
}

impl Select {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let mut outputs = Outputs::beside([&self.table].into_iter().chain(&self.encoder));
        let (output, rows) = (outputs.table(&self.output, CHOSEN)?, outputs.optional(&self.rows, ROWS)?);
        let (weights, report) =
            (outputs.optional(&self.weights, WEIGHTS)?, outputs.optional(&self.report, PAGE)?);
        let plan = self.plan(terminal)?;

        if let Some(rows) = &rows {
            let all = || {
                plan.tasks
                    .iter()
                    .zip(&plan.rows)
                    .flat_map(|(task, rows)| rows.iter().map(move |row| (task, row)))
            };
            let fields = [
                Field::text(all().map(|pair| pair.0)),
                Field::Counts(all().map(|pair| *pair.1 as i64 + 1).collect()),
            ];
            TableWriter::whole(rows, ROWS.columns(), &fields)?;
        }
        weights.iter().try_for_each(|weights| write_weights(&plan.assignments, weights))?;
        report.iter().try_for_each(|report| terminal.write(report, sidelight_report::plan_html(&plan)))?;
        let point = |k: usize| plan.curve.iter().find(|point| point.k == k);
        let objectives =
            (1..=plan.tasks.len()).map(|k| point(k).map_or(f32::NAN, |point| point.objective as f32));
        let fields = [
            Field::text(&plan.tasks),
            Field::Counts(plan.rows.iter().map(|rows| rows.len() as i64).collect()),
            Field::Narrow(objectives.collect()),
        ];
        terminal.make_way(&output);
        TableWriter::whole(&output, CHOSEN.columns(), &fields)?;
        terminal.wrote(counted(plan.tasks.len(), "task"), &output);
        for (what, destination) in
            [("the rows to label", rows), ("the weights", weights), ("the report", report)]
        {
            destination.inspect(|destination| terminal.wrote(what, destination));
        }
        Ok(())
    }

    fn plan(&self, terminal: &Terminal) -> Result<TaskPlan> {
        let mut options = SelectOptions::default();
        (options.labels_per_task, options.transfer) = (self.labels_per_task, self.transfer);
        (options.labelled, options.candidates) =
            (self.labelled.iter().map(|id| id.trim().into()).collect(), self.candidates);
        self.comparing.fill(&mut options.discrepancy);
        options.all_columns = self.features.features.is_empty() && self.label.is_none();
        options.check(self.k)?;
        let encoder = self.encoder.as_deref().map(load_encoder).transpose()?;
        let (task, label) = (Some(self.task.clone()), self.label.clone());
        let roles = Roles {
            task,
            label,
            features: self.features.clone(),
            passes_over_labels: options.all_columns,
            ..Roles::default()
        };
        let mut table = Training::open(&self.table, &roles, &self.reading, &mut [], &terminal.run)?;
        let (shared, models) = passes(&mut table, Goal::Select(self.k, options), encoder.as_ref(), terminal)?;
        shared.into_plan(models)
    }
}
