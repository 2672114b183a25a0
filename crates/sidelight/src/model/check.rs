//! Whether new rows are like those of the fit, and whether a difference matters to the model.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::{FittedModel, TaskPart};
use crate::data::{Categories, Table, natural_order};
use crate::linear::blocks;
use crate::profile::{Change, NewRows};
use crate::uncertainty::student;
use crate::{Result, Run, ensure};

/// A change matters if it moves the scores by this share of their spread. It then adds a hundredth to their variance.
const MIN_EFFECT: f64 = 0.1;
/// The fewest rows of a task that are compared, the least shift in standard deviations, and the false alarms among all tasks.
const MIN_TASK_ROWS: f64 = 5.0;
const MIN_TASK_SHIFT: f64 = 0.5;
const FALSE_ALARMS: f64 = 0.01;
/// The columns and the tasks that the text lists.
const LISTED: usize = 20;

/// What differs between some rows and those that a model was fitted on. Printing it gives that in words.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// Whether nothing differs.
    pub ok: bool,
    /// Whether any column that differs matters, or any task has shifted.
    pub matters: bool,
    /// The rows that were checked.
    pub rows: usize,
    /// The columns that differ, the largest effect first.
    pub columns: Vec<ChangedColumn>,
    /// The known tasks whose rows have moved, the farthest first.
    pub tasks: Vec<ShiftedTask>,
}

/// One column that differs from the rows of the fit.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ChangedColumn {
    /// Its name, or its position.
    pub column: String,
    /// The further columns that a change in [relations](Change::Relations) involves, the worst first.
    pub others: Vec<String>,
    /// How it differs.
    pub change: Change,
    /// The share of the rows that this touches. Of a change in relations, it counts only those in which that shows.
    pub share: f64,
    /// About how far it moves the scores, as a share of their standard deviation.
    pub effect: f64,
    /// Whether that, alone or with like columns, is a tenth or more.
    pub matters: bool,
    /// The change in words.
    pub message: String,
}

/// A known task whose rows lie elsewhere than they did.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ShiftedTask {
    /// Its id.
    pub task: String,
    /// Its rows here.
    pub rows: usize,
    /// The column in which it moved most; `None` if that was a feature that an encoder learned.
    pub column: Option<String>,
    /// How far, in standard deviations within a task.
    pub shift: f64,
}

/// The sums of one task's representations, less its mean in fit, and of their squares.
struct TaskSums {
    rows: f64,
    sums: Vec<[f64; 2]>,
}

/// A check of rows that may come in parts.
pub struct Checker<'a> {
    model: &'a FittedModel,
    rows: NewRows<'a>,
    /// By position among the model's tasks.
    tasks: BTreeMap<usize, TaskSums>,
}

impl<'a> Checker<'a> {
    /// Of no rows yet.
    pub fn new(model: &'a FittedModel) -> Result<Self> {
        Ok(Self { model, rows: NewRows::new(model.profile()?, model.preprocessor()), tasks: BTreeMap::new() })
    }

    /// Adds rows. With their tasks, it also looks for known tasks that have shifted.
    pub fn add(&mut self, rows: &Table<'_>, task: Option<&Categories>, run: &Run) -> Result<()> {
        run.install(|| match (self.model.tasks(), task) {
            (Some(model), Some(_)) => {
                let ids = model.task_ids(task, rows.rows())?;
                self.rows.add(rows, Some(&ids))?;
                self.add_tasks(model, rows, &ids, run)
            }
            _ => self.rows.add(rows, None),
        })
    }

    fn add_tasks(&mut self, model: &TaskPart, rows: &Table<'_>, ids: &Categories, run: &Run) -> Result<()> {
        let reader = &model.shared.reader;
        let known = model.assignments();
        let bound = reader.preprocessor.bind(rows)?.reporting(rows.rows(), run);
        let positions: Vec<_> = ids.levels().iter().map(|id| known.position(id)).collect();
        for block in blocks(rows.rows(), 4096) {
            run.check()?;
            let encoded = reader.encoder.transform(&bound.features(block.len(), |at| block.start + at)?)?;
            for (values, &code) in encoded.iter_rows().zip(&ids.codes()[block]) {
                let Some(position) = positions[code as usize] else { continue };
                let own = self
                    .tasks
                    .entry(position)
                    .or_insert_with(|| TaskSums { rows: 0.0, sums: vec![[0.0; 2]; values.len()] });
                own.rows += 1.0;
                for (([sum, squares], value), mean) in
                    own.sums.iter_mut().zip(values).zip(model.models.kept.means.get(position))
                {
                    (*sum, *squares) =
                        (*sum + f64::from(value - mean), *squares + f64::from(value - mean).powi(2));
                }
            }
        }
        Ok(())
    }

    /// What it has found.
    pub fn finish(&self, run: &Run) -> Result<Check> {
        ensure!(self.rows.rows > 0, Input, "the table has no rows; give at least one");
        let inputs = self.model.preprocessor();
        let changes = self.rows.changes(run)?;
        let mut columns = Vec::new();
        if let Some(sample) = self.rows.sample().filter(|_| !changes.columns.is_empty()) {
            let old = self.model.influence(run)?;
            let new = self.model.influence_in(sample, run)?;
            for found in changes.columns {
                // What the column told of the rows that it touches is lost, and far values add swings of their own.
                let own = if inputs.columns() > inputs.codes.len() {
                    0..inputs.columns()
                } else {
                    found.code..found.code + 1
                };
                let [was, is] = [old, &new].map(|all| all.squares[own.clone()].iter().sum::<f64>());
                let effect =
                    ((found.share * was + (is - 2.0 * was).max(0.0)) / old.variance.max(1e-12)).sqrt();
                let column = inputs.name_of(found.code);
                let message = found.words;
                columns.push(ChangedColumn {
                    column,
                    others: Vec::new(),
                    change: found.change,
                    share: found.share,
                    effect,
                    matters: false,
                    message,
                });
            }
        }
        if let Some(found) = changes.relations {
            let mut names = found.codes.iter().map(|&code| inputs.name_of(code));
            columns.push(ChangedColumn {
                column: names.next().unwrap_or_default(),
                others: names.collect(),
                change: Change::Relations,
                share: found.share,
                effect: self.model.effect_of(&found, run)?,
                matters: false,
                message: found.words,
            });
        }
        columns.sort_by(|a, b| b.effect.total_cmp(&a.effect));
        // Columns matter from the largest down, until those that are left do not even together.
        let mut left = columns.iter().map(|one| one.effect.powi(2)).sum::<f64>();
        let largest = columns.first().map_or(0.0, |one| one.effect);
        for one in &mut columns {
            one.matters =
                one.effect >= MIN_EFFECT || (left.sqrt() >= MIN_EFFECT && one.effect >= 0.5 * largest);
            left = (left - one.effect.powi(2)).max(0.0);
        }
        let tasks = self.model.tasks().map_or_else(Vec::new, |tasks| self.shifted_tasks(tasks));
        let ok = columns.is_empty() && tasks.is_empty();
        let matters = !tasks.is_empty() || columns.iter().any(|one| one.matters);
        Ok(Check { ok, matters, rows: self.rows.rows, columns, tasks })
    }

    /// Student's test of each task's mean in each feature, with the false alarms shared out among them all.
    fn shifted_tasks(&self, model: &TaskPart) -> Vec<ShiftedTask> {
        let reader = &model.shared.reader;
        let centring = &model.shared.centring;
        let known = model.assignments();
        let inputs = &reader.preprocessor;
        let compared = || self.tasks.iter().filter(|(_, own)| own.rows >= MIN_TASK_ROWS);
        // The features themselves are the last columns of the representation, if it has them.
        let first = if reader.encoder.is_identity() { 0 } else { reader.leading };
        let code_of = |feature: usize| {
            feature.checked_sub(first).and_then(|own| inputs.spans().position(|span| span.contains(&own)))
        };
        let is_date = |feature: usize| code_of(feature).is_some_and(|code| inputs.dates(code).is_some());
        let multiple =
            student(1.0 - 0.5 * FALSE_ALARMS / (compared().count().max(1) * reader.width()) as f64, 30.0);
        let mut shifted = Vec::new();
        for (&position, TaskSums { rows, sums }) in compared() {
            let earlier = known.counts(position).rows as f64;
            let shift = |(feature, &[sum, squares]): (usize, &[f64; 2])| {
                let spread = f64::from(centring.spreads[feature]);
                let half = f64::from(centring.half_rows[feature]);
                let mean = sum / rows;
                let within = spread * (half / (1.0 + half)).sqrt().max(0.25);
                let variance = (within * within).max((squares - sum * mean) / (rows - 1.0));
                // The mean that the model keeps is rounded, by up to twice the spread over its rows.
                let size = mean.abs() - 2.0 * spread / earlier;
                let error = (variance * (rows.recip() + earlier.recip())).sqrt();
                (within > 0.0 && size > (MIN_TASK_SHIFT * within).max(multiple * error) && !is_date(feature))
                    .then_some((feature, mean.abs() / within))
            };
            if let Some((feature, shift)) =
                sums.iter().enumerate().filter_map(shift).max_by(|a, b| a.1.total_cmp(&b.1))
            {
                let task = known.tasks()[position].clone();
                let column = code_of(feature).map(|code| inputs.name_of(code));
                shifted.push(ShiftedTask { task, rows: *rows as usize, column, shift });
            }
        }
        shifted.sort_by(|a, b| b.shift.total_cmp(&a.shift).then_with(|| natural_order(&a.task, &b.task)));
        shifted
    }
}

impl FittedModel {
    /// As for a [side model](super::SideModel::check). With `task`, it also names the known tasks that have shifted.
    pub fn check(&self, rows: &Table<'_>, task: Option<&Categories>, run: &Run) -> Result<Check> {
        let mut checker = Checker::new(self)?;
        checker.add(rows, task, run)?;
        checker.finish(run)
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = if self.rows == 1 { "this row".into() } else { format!("these {} rows", self.rows) };
        match (self.ok, self.matters) {
            (true, _) => {
                return write!(f, "No drift: nothing in {rows} differs clearly from the training data.");
            }
            (_, true) => write!(f, "Drift that matters to the model, in {rows} against the training data:")?,
            _ => write!(f, "Drift that matters little to the model, in {rows} against the training data:")?,
        }
        for ChangedColumn { column, change, effect, matters, message, .. } in self.columns.iter().take(LISTED)
        {
            let percent = 100.0 * effect;
            let weight = match (matters, change) {
                (false, _) => "It matters little".into(),
                // Such values may still be right, so the effect is only what is at stake.
                (true, Change::Shift) => {
                    format!(
                        "That puts the model's outputs in doubt by about {percent:.0}% of their standard deviation"
                    )
                }
                (true, _) => {
                    format!("It moves the model's outputs by about {percent:.0}% of their standard deviation")
                }
            };
            write!(f, "\n  Column {column:?}: {message}. {weight}.")?;
        }
        for ShiftedTask { task, column, shift, .. } in self.tasks.iter().take(LISTED) {
            let place = column.as_ref().map_or(String::new(), |column| format!(" in column {column:?}"));
            write!(f, "\n  Task {task:?}: its mean has drifted by {shift:.1} standard deviations{place}.")?;
        }
        for (all, noun) in [(self.columns.len(), "columns"), (self.tasks.len(), "tasks")]
            .into_iter()
            .filter(|(all, _)| *all > LISTED)
        {
            write!(f, "\n  And {} more {noun}.", all - LISTED)?;
        }
        Ok(())
    }
}
