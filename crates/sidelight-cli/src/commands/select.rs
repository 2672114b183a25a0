//! `sidelight select`, and its choice of rows.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use sidelight::{Error, Result, RowOptions, RowPlan, select_rows};
use sidelight_report::text::{count, counted};

use super::select_tasks::TaskFlags;
use crate::files::{Field, Outputs, Reading};
use crate::flags::Choosing;
use crate::sheets::{CHOSEN_BY, ChosenBy, SHEET, write_sheet};
use crate::terminal::Terminal;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Unit {
    Rows,
    Tasks,
}

#[derive(Args)]
#[command(after_help = "\
For rows, it writes a sheet: the most useful first, with an empty column for their labels. Fill that
in, and give the sheet to `fit --labels` and to the next `select --labels`.
For tasks, it writes each with the objective once it is labelled: stop where that no longer falls.

Examples:
  sidelight select loans.csv --side 'c_*' --id loan -k 40 -o first.csv
  sidelight select loans.csv --side 'c_*' --id loan -k 40 --labels first.csv -o second.csv
  sidelight select rows.csv --features 'x_*' --task store -k 20 --rows to-label.csv --report plan.html")]
pub struct Select {
    /// The rows: CSV or TSV, perhaps gzipped, Parquet, .xlsx or a folder of images; - is standard input
    pub(super) table: PathBuf,
    /// How many rows or tasks to label next
    #[arg(short, long, value_name = "N")]
    pub(super) k: usize,
    /// What to choose [default: tasks with --task, and otherwise rows]
    #[arg(long, value_name = "WHAT")]
    choose: Option<Unit>,
    /// Where the sheet or the chosen tasks go. In .xlsx, labels are picked from a list of the classes [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,
    /// The share of the rows that are drawn at random, to test a model without bias
    #[arg(long, value_name = "SHARE", allow_negative_numbers = true)]
    random_share: Option<f64>,
    #[command(flatten)]
    pub(super) choosing: Choosing,
    #[command(flatten)]
    pub(super) tasks: TaskFlags,
    #[command(flatten)]
    pub(super) reading: Reading,
}

impl Select {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let refuse = |message: &str| Err(Error::Options(message.into()));
        match (self.choose, &self.choosing.task) {
            (Some(Unit::Tasks), None) => refuse("to choose tasks, name each row's with --task COLUMN"),
            (Some(Unit::Rows), _) | (None, None) if self.tasks != TaskFlags::default() => {
                refuse("the flags for choosing and comparing tasks need --task COLUMN, and no --choose rows")
            }
            (Some(Unit::Rows), _) | (None, None) => self.choose_rows(terminal),
            _ if self.random_share.is_some() => {
                refuse("--random-share is for choosing rows; within tasks, use --random-rows")
            }
            _ => self.choose_tasks(terminal),
        }
    }

    /// For results that replace none of the files that are read.
    pub(super) fn outputs(&self) -> Outputs {
        Outputs::beside(
            [&self.table].into_iter().chain(&self.tasks.encoder).chain(&self.choosing.sheets.labels),
        )
    }

    fn choose_rows(&self, terminal: &Terminal) -> Result<()> {
        let (roles, run, mut options) = (self.choosing.roles(), &terminal.run, RowOptions::default());
        options.random_share = self.random_share.unwrap_or(0.0);
        options.pretrained = self.choosing.pretraining.choice()?.unwrap_or_default();
        options.check(self.k)?;
        let output = self.outputs().table(&self.output, SHEET)?;
        let mut table =
            roles.open(std::slice::from_ref(&self.table), &self.reading, &mut [], run)?.keeping_pipe();
        let rows = table.read_all()?;
        terminal.note(rows.in_words());
        table.note_agreement(terminal);
        options.asked = table.undecided();
        let plan =
            select_rows(&rows.dataset(), self.k, &options, run).map_err(|error| rows.places.locate(error))?;
        let how = (0..self.k)
            .map(|place| if place + plan.at_random < self.k { ChosenBy::Merit } else { ChosenBy::Chance });
        let shares = Field::Narrow(plan.shares.iter().map(|&share| share as f32).collect());
        let facts = vec![("stands_for", shares), (CHOSEN_BY, Field::text(how.map(ChosenBy::word)))];
        terminal.make_way(&output);
        write_sheet(&output, table, &roles, &plan.rows, facts, run)?;
        // Rows that are all drawn at random have no curve.
        if !plan.curve.is_empty() {
            terminal.note(outlook(&plan));
        }
        terminal.wrote(format!("{} to label", counted(self.k, "row")), &output);
        Ok(())
    }
}

/// What the plan's labels are likely to buy, at a few points of its curve.
fn outlook(plan: &RowPlan) -> String {
    let last = plan.curve.len() - 1;
    let mut places = vec![0, last / 4, last / 2, last];
    places.dedup();
    let what = match plan.curve[0].expected_loss {
        Some(_) => "The expected loss, relative to a constant prediction",
        None => "The remaining uncertainty",
    };
    let point = |&place: &usize| {
        let point = plan.curve[place];
        let when = if place == 0 { "now".into() } else { format!("after {}", count(point.k)) };
        format!("{:.0}% {when}", 100.0 * point.expected_loss.unwrap_or(point.uncertainty))
    };
    format!("{what}: {}", places.iter().map(point).collect::<Vec<_>>().join(", "))
}
