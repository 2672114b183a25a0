//! Which labelled rows of many tasks are held out, and in which folds.

use std::collections::HashSet;

use crate::assess::judge::MIN_LABELS;
use crate::assess::refit::TableFold;
use crate::data::{Categories, MISSING, Target};
use crate::fit::{Dataset, Sampler};
use crate::learners::Fold;
use crate::search::{Copies, HeldOut, OrderedRows, SplitBy, Stretches, Structure};
use crate::tasks::{RowsByTask, fair_share};
use crate::uncertainty::Holdout;
use crate::{Error, Result, Run};

/// With fewer labelled tasks, a fold leaves nothing to choose by and the interval means little.
const MIN_TASKS: usize = 3;
/// The most labelled rows that are scored.
const SCORED_ROWS: usize = 50_000;

/// What is held out. By default that follows the rows without a label: whole tasks, unless most are in labelled ones. It is
/// then groups if there are any, with time the later rows, and if the tasks are logs, stretches of them.
pub fn resolve(asked: Holdout, data: &Dataset<'_>, sampler: &Sampler, is_log: bool) -> Result<Holdout> {
    let in_others = sampler.size.in_unlabelled_tasks;
    let in_labelled = sampler.size.unlabelled_in_labelled_tasks;
    let has_time = data.time.is_some();
    let has_groups = data.groups.or(data.sequence).is_some();
    match asked {
        Holdout::Auto if in_others > in_labelled => Ok(Holdout::Tasks),
        Holdout::Auto if has_groups && (in_labelled > 0 || sampler.size.tasks == 1) => Ok(Holdout::Groups),
        Holdout::Auto if has_time => Ok(Holdout::Later),
        Holdout::Auto if in_labelled == 0 => Ok(Holdout::Tasks),
        Holdout::Auto => Ok(if is_log { Holdout::Stretches } else { Holdout::Rows }),
        Holdout::Later if !has_time => {
            Err(Error::Options("holdout \"later\" needs each row's time; give time".into()))
        }
        Holdout::Groups if !has_groups => {
            Err(Error::Options("holdout \"groups\" needs groups; give those".into()))
        }
        _ => Ok(asked),
    }
}

/// How the rows of the table depend on each other.
pub struct Dependence {
    copies: Option<Copies>,
    /// If each task's rows are a log, the number of rows of the table over which they stay alike.
    pub reach: Option<f64>,
}

impl Dependence {
    /// Looks at the rows that a fold must hide: those with a label or with side data.
    pub fn find(
        data: &Dataset<'_>,
        ids: &Categories,
        labels: &Target,
        sampler: &Sampler,
        run: &Run,
    ) -> Result<Self> {
        let rows = if data.side.is_some() { (0..labels.rows()).collect() } else { labels.labelled() };
        let (features, sparse) =
            sampler.reader.preprocessor.views(&data.inputs.take_rows(&rows), &run.silenced())?;
        let labels = &labels.take_rows(&rows);
        let all: Vec<usize> = (0..rows.len()).collect();
        let copies =
            Copies::find(&features, sparse.as_ref().map(|sparse| &sparse.matrix), Some(labels), &all);

        let places: Vec<f64> = rows.iter().map(|&row| row as f64).collect();
        let tasks: Vec<u32> = rows.iter().map(|&row| ids.codes()[row]).collect();
        let ordered =
            OrderedRows { features: &features, labels, side: None, places: &places, tasks: Some(&tasks) };
        let reach = ordered.reach(&all, copies.as_ref());

        let in_table = |copies: Copies| {
            let mut sets = vec![MISSING; ids.len()];
            for (&row, set) in rows.iter().zip(copies.sets).filter(|&(_, set)| set != MISSING) {
                sets[row] = rows[set as usize] as u32;
            }
            Copies { sets }
        };
        Ok(Self { copies: copies.map(in_table), reach })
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
        data: &Dataset<'_>,
        ids: &Categories,
        labels: &Target,
        (sampler, dependence): (&Sampler, &Dependence),
        (holdout, count): (Holdout, usize),
        run: &Run,
    ) -> Result<Self, String> {
        let (sources, rows) =
            (sampler.wanted.sources(), scored_rows(ids, labels, sampler.wanted.sources(), run));
        let by = match (holdout, data.time) {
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
            (Holdout::Groups, _) => {
                let groups = data.groups.or(data.sequence).unwrap_or(ids).inside(ids);
                SplitBy::Groups { codes: groups.codes().to_vec().into(), time: None }
            }
            (Holdout::Later, Some(time)) => SplitBy::Later(time.into()),
            (Holdout::Stretches, time) => SplitBy::Log(match time {
                Some(time) => Stretches { places: time.into(), tasks: Some(ids.codes().into()), reach: 0.0 },
                None => Stretches {
                    places: (0..ids.len()).map(|row| row as f64).collect(),
                    tasks: Some(ids.codes().into()),
                    reach: dependence.reach.unwrap_or(0.0),
                },
            }),
            _ => SplitBy::Rows,
        };
        let split =
            Structure { by, copies: dependence.copies.as_ref(), labels, positions: &rows }.split(count, run);
        if split.folds.is_empty() && holdout == Holdout::Groups {
            return Err(
                "All labels are in one group, so none can be held out; label rows of other groups.".into()
            );
        }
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
            class * data.sample_weight.map_or(1.0, |all| (all[row] / reader.weight_unit) as f32)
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
