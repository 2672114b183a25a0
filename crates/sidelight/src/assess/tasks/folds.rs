//! Which labelled rows of many tasks are held out, and in which folds.

use std::collections::HashSet;

use crate::assess::judge::MIN_LABELS;
use crate::assess::refit::TableFold;
use crate::data::{Categories, Target};
use crate::fit::{Sampler, TaskData};
use crate::learners::Fold;
use crate::search::{HeldOut, SplitBy, Structure};
use crate::tasks::{RowsByTask, fair_share};
use crate::uncertainty::Holdout;
use crate::{Error, Result, Run};

/// With fewer labelled tasks, a fold leaves nothing to choose by and the interval means little.
const MIN_TASKS: usize = 3;
/// The most labelled rows that are scored.
const SCORED_ROWS: usize = 50_000;

/// What is held out. By default that follows the rows without a label: whole tasks, unless most are in labelled ones. With
/// time, it is then the later rows.
pub fn resolve(asked: Holdout, data: &TaskData<'_>, sampler: &Sampler) -> Result<Holdout> {
    let ([in_others, in_labelled], has_time) = (sampler.size.unlabelled, data.details.time.is_some());
    match asked {
        Holdout::Auto if in_others > in_labelled => Ok(Holdout::Tasks),
        Holdout::Auto if has_time => Ok(Holdout::Later),
        Holdout::Auto => Ok(if in_labelled > 0 { Holdout::Rows } else { Holdout::Tasks }),
        Holdout::Later if !has_time => {
            Err(Error::Options("holdout \"later\" needs each row's time; give time".into()))
        }
        Holdout::Tasks | Holdout::Rows | Holdout::Later => Ok(asked),
        _ => Err(Error::Options(format!("holdout \"{asked}\" is not for tasks; use tasks, rows or later"))),
    }
}

pub struct AssessedRows {
    pub holdout: Holdout,
    pub folds: Vec<TableFold>,
    pub held_out: HeldOut,
}

impl AssessedRows {
    /// At most `count` folds, or else why there are none.
    pub fn cut(
        data: &TaskData<'_>,
        ids: &Categories,
        labels: &Target,
        sampler: &Sampler,
        (holdout, count): (Holdout, usize),
        run: &Run,
    ) -> Result<Self, String> {
        let (sources, rows) =
            (sampler.wanted.sources(), scored_rows(ids, labels, sampler.wanted.sources(), run));
        let by = match (holdout, data.details.time) {
            (Holdout::Tasks, _) if sources.len() < MIN_TASKS => {
                return Err(format!(
                    "Only {} of the tasks have labels, too few to leave any out and judge; label at least {MIN_TASKS}.",
                    sources.len()
                ));
            }
            (Holdout::Tasks, _) => SplitBy::Groups { codes: ids.codes().into(), time: None },
            _ if rows.len() < MIN_LABELS => {
                return Err(format!(
                    "{} labels are too few to judge; label at least {MIN_LABELS} rows.",
                    rows.len()
                ));
            }
            (Holdout::Later, Some(time)) => SplitBy::Later(time.into()),
            _ => SplitBy::Rows,
        };
        let split = Structure { by, labels, positions: &rows }.split(count, run);
        if split.folds.is_empty() || (holdout == Holdout::Later && !split.looks_forward) {
            return Err(
                "The labels are from too few times to hold out later ones; label rows of other times.".into(),
            );
        }
        let (target, reader) = (labels.take_rows(&rows), &sampler.reader);
        let weight = |(at, &row): (usize, &usize)| {
            let class = if let Target::Classes { codes, .. } = &target {
                reader.class_weight(codes[at] as f32)
            } else {
                1.0
            };
            class * data.details.weight.map_or(1.0, |all| (all[row] / reader.weight_unit) as f32)
        };
        let held_out = split.held_out(
            &split.all_folds(),
            &target,
            &rows.iter().enumerate().map(weight).collect::<Vec<_>>(),
        );
        let in_table = |Fold { scored, hidden, .. }: Fold| TableFold {
            scored: scored.into_iter().map(|at| rows[at]).collect(),
            hidden,
        };
        Ok(Self { holdout, folds: split.folds.into_iter().map(in_table).collect(), held_out })
    }
}

/// A fair sample of the labelled rows of the `sources`, ascending.
fn scored_rows(ids: &Categories, labels: &Target, sources: &[String], run: &Run) -> Vec<usize> {
    let (mut random, labelled) = (run.random("assessed tasks"), labels.labelled());
    let known = ids.take_rows(&labelled);
    let (by_task, sources) = (RowsByTask::of(&known), sources.iter().collect::<HashSet<_>>());
    let most = fair_share((0..known.levels().len()).map(|task| by_task.rows(task).len()), SCORED_ROWS);
    let mut rows = Vec::new();
    for own in (0..known.levels().len())
        .filter(|&task| sources.contains(&known.levels()[task]))
        .map(|task| by_task.rows(task))
    {
        rows.extend(random.sample(own.len(), most).into_iter().map(|place| labelled[own[place] as usize]));
    }
    rows.sort_unstable();
    rows
}
