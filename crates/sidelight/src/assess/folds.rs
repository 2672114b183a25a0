//! Which labelled rows are held out, and in which folds.

use std::collections::HashSet;

use super::AssessOptions;
use super::judge::MIN_LABELS;
use crate::data::{Categories, MISSING, Target, TargetCoding};
use crate::fit::{Dataset, Sampler};
use crate::learners::{Fold, TrainingRows};
use crate::search::{Copies, HeldOut, OrderedRows, PooledInputs, SplitBy, Stretches, Structure};
use crate::side::Problem;
use crate::tasks::{RowsByTask, fair_share};
use crate::uncertainty::Holdout;
use crate::{Error, Result, Run};

/// With fewer labelled tasks, a fold leaves nothing to choose by and the interval means little.
const MIN_TASKS: usize = 3;
/// The most labelled rows that are scored.
const SCORED_ROWS: usize = 50_000;

const IN_ONE_GROUP: &str =
    "All labels are in one group, so none can be held out; label rows of other groups.";

/// One fold, in rows of the user's table.
pub struct TableFold {
    pub scored: Vec<usize>,
    /// The labelled rows that its models learn from.
    pub training: Vec<usize>,
    /// For each row, whether its label and its side data are withheld.
    pub hidden: Vec<bool>,
}

pub struct AssessedRows {
    pub holdout: Holdout,
    pub folds: Vec<TableFold>,
    pub held_out: HeldOut,
}

/// Why the rows of this `holdout` cannot be held out, as a sentence.
pub struct NoFolds {
    pub holdout: Holdout,
    pub why: String,
}

impl AssessedRows {
    /// The folds of a search for one model, on a table of this many `table_rows`.
    pub fn of_search(inputs: &PooledInputs<'_>, table_rows: usize) -> Result<Self, NoFolds> {
        let rows = &inputs.rows;
        let holdout = inputs.holdout();
        enough_labels(rows.labelled(), MIN_LABELS.max(2 * rows.target.outputs()), holdout)?;
        if inputs.split.folds.is_empty() {
            return Err(NoFolds { holdout, why: IN_ONE_GROUP.into() });
        }
        let in_table = |fold: &Fold| {
            let withheld = (0..fold.hidden.len()).filter(|&row| fold.hidden[row]).collect();
            let mut hidden = vec![false; table_rows];
            rows.whole.in_table(withheld).into_iter().for_each(|row| hidden[row] = true);
            let training = rows.whole.in_table(training_rows(rows, fold));
            TableFold { scored: rows.in_table(&fold.scored), training, hidden }
        };
        let folds = inputs.split.folds.iter().map(in_table).collect();
        Ok(Self { holdout, folds, held_out: inputs.held_out(&inputs.split.all_folds()) })
    }

    /// The folds of a table whose rows have these task `ids`.
    pub fn of_tasks(
        data: &Dataset<'_>,
        ids: &Categories,
        coding: &TargetCoding,
        sampler: &Sampler,
        how: &AssessOptions,
        run: &Run,
    ) -> Result<Result<Self, NoFolds>> {
        let labels = &coding.encode(data.labels.ok_or_else(super::no_labels)?)?;
        let dependence = Dependence::find(data, ids, labels, sampler, run)?;
        let holdout = holdout_of_tasks(how.holdout, data, sampler, dependence.reach.is_some())?;
        let none = |why: String| Ok(Err(NoFolds { holdout, why }));
        let sources = sampler.wanted.sources();
        let rows = scored_rows(ids, labels, sources, run);
        if holdout == Holdout::Tasks && sources.len() < MIN_TASKS {
            let count = sources.len();
            return none(format!(
                "Only {count} of the tasks have labels, too few to leave any out and judge; label at least {MIN_TASKS}."
            ));
        }
        if let Err(too_few) = enough_labels(rows.len(), MIN_LABELS, holdout)
            && holdout != Holdout::Tasks
        {
            return Ok(Err(too_few));
        }

        let by = split_of_tasks(holdout, data, ids, dependence.reach);
        let split = Structure { by, copies: dependence.copies.as_ref(), labels, positions: &rows }
            .split(how.folds, run);
        if split.folds.is_empty() && holdout == Holdout::Groups {
            return none(IN_ONE_GROUP.into());
        }
        if split.folds.is_empty() || (holdout == Holdout::Later && !split.looks_forward) {
            return none(
                "The labels are from too few times to hold out later ones; label rows of other times.".into(),
            );
        }
        let reader = &sampler.reader;
        let weight = |&row: &usize| {
            reader.class_weight(labels.label(row))
                * data.sample_weight.map_or(1.0, |all| reader.relative_weight(all[row]))
        };
        let weights: Vec<f32> = rows.iter().map(weight).collect();
        let held_out = split.held_out(&split.all_folds(), &labels.take_rows(&rows), &weights);
        let in_table = |Fold { scored, hidden, .. }: Fold| TableFold {
            scored: scored.into_iter().map(|place| rows[place]).collect(),
            training: labels.labelled().into_iter().filter(|&row| !hidden[row]).collect(),
            hidden,
        };
        Ok(Ok(Self { holdout, folds: split.folds.into_iter().map(in_table).collect(), held_out }))
    }
}

fn enough_labels(labels: usize, needed: usize, holdout: Holdout) -> Result<(), NoFolds> {
    if labels >= needed {
        return Ok(());
    }
    let why = format!("{labels} labels are too few to judge; label at least {needed} rows, and better 50.");
    Err(NoFolds { holdout, why })
}

/// The labelled rows that the search has in this `fold`, with their copies.
fn training_rows(rows: &TrainingRows<'_>, fold: &Fold) -> Vec<usize> {
    let seen = rows.widen(&rows.target.hiding(&fold.withheld));
    let (Some(copies), Some(given)) = (&rows.whole.copies, &rows.whole.target) else {
        return seen.labelled();
    };
    let mut sets: HashSet<u32> = seen.labelled().into_iter().map(|row| copies[row].set).collect();
    sets.remove(&MISSING);
    let is_seen =
        |&row: &usize| seen.is_labelled(row) || (!fold.hidden[row] && sets.contains(&copies[row].set));
    given.labelled().into_iter().filter(is_seen).collect()
}

/// The rows without the groups, the times or the order that would hold out something else, if they have any.
pub fn as_asked<'a>(problem: &'a Problem<'_>, holdout: Holdout) -> Result<Option<Problem<'a>>> {
    let has_groups = problem.groups.is_some();
    let has_time = problem.time.is_some();
    let has_sequence = problem.sequence.is_some();
    let missing = match holdout {
        Holdout::Auto => return Ok(None),
        Holdout::Tasks => Some("a model of many tasks, with each row's task"),
        Holdout::Groups => (!has_groups && !has_sequence).then_some("groups"),
        Holdout::Stretches => (!has_sequence && (has_groups || has_time)).then_some("a sequence"),
        Holdout::Later if !has_time => Some("each row's time"),
        _ => has_sequence.then_some("rows that are in no sequence"),
    };
    if let Some(missing) = missing {
        return Err(Error::Options(format!(
            "holdout \"{holdout}\" needs {missing}; give that, or leave holdout out"
        )));
    }
    Ok(match holdout {
        Holdout::Rows if has_groups || has_time || problem.reach.is_some() => {
            Some(Problem { groups: None, time: None, reach: None, ..problem.view() })
        }
        Holdout::Stretches if !has_sequence && problem.reach.is_none() => {
            Some(Problem { reach: Some(0.0), ..problem.view() })
        }
        Holdout::Later if has_groups => Some(Problem { groups: None, ..problem.view() }),
        _ => None,
    })
}

/// What is held out. By default that follows the rows without a label: whole tasks, unless most are in labelled ones. It is
/// then groups if there are any, with time the later rows, and if the tasks are logs, stretches of them.
fn holdout_of_tasks(asked: Holdout, data: &Dataset<'_>, sampler: &Sampler, is_log: bool) -> Result<Holdout> {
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

/// The split of this `holdout` for rows with these task `ids`. `reach` is that of their logs, if they are logs.
fn split_of_tasks<'a>(
    holdout: Holdout,
    data: &Dataset<'a>,
    ids: &'a Categories,
    reach: Option<f64>,
) -> SplitBy<'a> {
    let tasks = Some(ids.codes().into());
    match (holdout, data.time) {
        (Holdout::Tasks, _) => SplitBy::Groups { codes: ids.codes().into(), time: None },
        (Holdout::Groups, _) => {
            let groups = data.groups.or(data.sequence).unwrap_or(ids).inside(ids);
            SplitBy::Groups { codes: groups.codes().to_vec().into(), time: None }
        }
        (Holdout::Later, Some(time)) => SplitBy::Later(time.into()),
        (Holdout::Stretches, Some(time)) => {
            SplitBy::Log(Stretches { places: time.into(), tasks, reach: 0.0 })
        }
        (Holdout::Stretches, None) => {
            let places = (0..ids.len()).map(|row| row as f64).collect();
            SplitBy::Log(Stretches { places, tasks, reach: reach.unwrap_or(0.0) })
        }
        _ => SplitBy::Rows,
    }
}

/// How the rows of the table depend on each other.
struct Dependence {
    copies: Option<Copies>,
    /// If each task's rows are a log, the number of rows of the table over which they stay alike.
    reach: Option<f64>,
}

impl Dependence {
    /// Looks at the rows that a fold must hide: those with a label or with side data.
    fn find(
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

/// A fair sample of the labelled rows of the `sources`, ascending.
fn scored_rows(ids: &Categories, labels: &Target, sources: &[String], run: &Run) -> Vec<usize> {
    let mut random = run.random("assessed tasks");
    let labelled = labels.labelled();
    let known = ids.take_rows(&labelled);
    let by_task = RowsByTask::of(&known);
    let sources = sources.iter().collect::<HashSet<_>>();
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
