//! `sidelight select`, when it chooses tasks.

use std::borrow::Cow;
use std::path::PathBuf;

use clap::Args;
use sidelight::unstable::{Aim, Goal, Passes};
use sidelight::{Result, RowChoice, SelectOptions, TaskPlan, Transfer};
use sidelight_report::PAGE;
use sidelight_report::text::counted;

use super::inspect::{WEIGHTS, write_weights};
use super::select::Select;
use crate::files::{Field, TableKind, TableWriter};
use crate::flags::parse;
use crate::flags::{Comparing, Roles, load_encoder};
use crate::input::{RowReader, run_passes};
use crate::sheets::{SHEET, write_sheet};
use crate::terminal::Terminal;

const CHOSEN: TableKind = TableKind::new("chosen tasks", &["task", "rows_to_label", "objective"]);

#[derive(Default, PartialEq, Args)]
#[command(next_help_heading = "Choosing tasks")]
pub struct TaskFlags {
    /// The rows that will be labelled in each [default: 100]
    #[arg(long, value_name = "N")]
    labels_per_task: Option<usize>,
    /// Draw those at random, in place of the ones that say most about their task
    #[arg(long)]
    random_rows: bool,
    /// How tasks will learn: auto, pooled, weighted, or nearest, for which the choice is k-medoids
    #[arg(long, value_name = "NAME")]
    transfer: Option<Transfer>,
    /// Tasks that have labels already, with commas between. One of several columns is written as (north, 12)
    #[arg(long, value_name = "IDS", allow_negative_numbers = true)]
    labelled: Vec<String>,
    /// Choose among a random sample of this many tasks [default: 3,000, or 1,500 if they are large]
    #[arg(long, value_name = "N")]
    candidates: Option<usize>,
    /// Compare tasks in the representation of this side model
    #[arg(long, value_name = "MODEL")]
    pub(super) encoder: Option<PathBuf>,
    /// Also write a sheet of the rows to label, for --labels
    #[arg(long, value_name = "FILE")]
    rows: Option<PathBuf>,
    /// Also write who would learn from whom
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
    /// Also write an HTML page, with a map of the tasks and the budget curve
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    comparing: Comparing,
}

impl Select {
    pub(super) fn choose_tasks(&self, terminal: &Terminal) -> Result<()> {
        let (mut outputs, flags, roles) = (self.outputs(), &self.tasks, self.choosing.roles());
        let (output, rows) = (outputs.table(&self.output, CHOSEN)?, outputs.optional(&flags.rows, SHEET)?);
        let (weights, report) =
            (outputs.optional(&flags.weights, WEIGHTS)?, outputs.optional(&flags.report, PAGE)?);
        let (mut plan, table) = self.plan(&roles, terminal)?;
        table.note_agreement(terminal);
        let undecided = table.undecided();
        for own in &mut plan.rows {
            own.retain(|row| undecided.binary_search(row).is_err());
        }

        if let Some(rows) = &rows {
            let tasks =
                plan.tasks.iter().zip(&plan.rows).flat_map(|(task, rows)| rows.iter().map(move |_| task));
            let facts = vec![("task", Field::tasks(tasks, &plan.assignments))];
            write_sheet(rows, table, &roles, &plan.rows.concat(), facts, &terminal.run)?;
        }
        weights.iter().try_for_each(|weights| write_weights(&plan.assignments, weights))?;
        report.iter().try_for_each(|report| terminal.write(report, sidelight_report::plan_html(&plan)))?;
        let point = |k: usize| plan.curve.iter().find(|point| point.k == k);
        let objectives =
            (1..=plan.tasks.len()).map(|k| point(k).map_or(f32::NAN, |point| point.objective as f32));
        let fields = [
            Field::tasks(&plan.tasks, &plan.assignments),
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
        if let Some(advice) = plan.advice() {
            let labels: usize = plan.rows.iter().map(Vec::len).sum();
            terminal.note(format!("{advice} To choose those rows, give --choose rows -k {labels}."));
        }
        Ok(())
    }

    fn plan(&self, roles: &Roles, terminal: &Terminal) -> Result<(TaskPlan, RowReader)> {
        let (flags, mut options) = (&self.tasks, SelectOptions::default());
        options.labels_per_task = flags.labels_per_task.unwrap_or(options.labels_per_task);
        options.transfer = flags.transfer.unwrap_or(options.transfer);
        options.rows = if flags.random_rows { RowChoice::Random } else { RowChoice::Auto };
        (options.labelled, options.candidates) =
            (flags.labelled.iter().flat_map(|ids| parse::task_ids(ids)).collect(), flags.candidates);
        flags.comparing.fill(&mut options.discrepancy);
        options.all_columns = roles.passes_over_labels;
        options.pretrained = self.choosing.pretraining.choice()?.unwrap_or_default();
        options.check(self.k)?;
        let encoder = flags.encoder.as_deref().map(load_encoder).transpose()?;
        let mut table =
            roles.open(std::slice::from_ref(&self.table), &self.reading, &mut [], &terminal.run)?;
        if flags.rows.is_some() {
            table = table.keeping_pipe();
        }
        let passes = Passes::new(Aim::Tasks(Goal::Select(self.k, options)), encoder.map(Cow::Owned))?;
        Ok((run_passes(passes, &mut table, terminal)?.into_plan()?, table))
    }
}
