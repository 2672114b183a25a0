//! Which tasks to label.

use serde::{Deserialize, Serialize};

use super::pooled_choice::{covering_tasks, narrow_to_telling_rows, spread_rows};
use super::stray_labels::check_no_labels;
use super::{Sampler, TaskCounts};
use crate::data::natural_order;
use crate::features::Pretrained;
use crate::model::TaskPlan;
use crate::tasks::{
    Assignments, BudgetPoint, Comparison, Counts, DiscrepancyOptions, Factors, IdSpellings, MAX_SOURCES,
    PackedTasks, Reader, Rule, SampledRows, SourceRows, SourceSearch, Sources, Task, TaskModels, Transfer,
    Weighting, fit_map, place_on,
};
use crate::{Result, Run, ensure};

/// The usual number of candidates, the least that it falls to for large tasks, and the tasks on which they are scored.
const CANDIDATES: usize = 3000;
const MIN_CANDIDATES: usize = 1500;
const SCORING_TASKS: usize = 4000;
/// The most values in those tasks' samples, unless more candidates are needed.
const SAMPLED_VALUES: usize = 1 << 26;
/// The most discrepancies between them.
const MAX_PAIRS: usize = 1 << 29;

/// Which rows of a chosen task are to be labelled.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RowChoice {
    /// Random ones under weighted or nearest transfer, and otherwise chosen ones.
    #[default]
    Auto,
    /// Those that say most about the task.
    Chosen,
    /// A random sample, which the error bound assumes.
    Random,
}

/// How to choose the tasks to label.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SelectOptions {
    /// The rows that will be labelled in each chosen task, if it has that many.
    pub labels_per_task: usize,
    /// Which rows those are.
    pub rows: RowChoice,
    /// How tasks will learn. Weighted minimises the error bound, and nearest is k-medoids. For pooled or central, the chosen tasks'
    /// rows cover all others. Automatic is pooled, as default fits mostly are, unless an option of the discrepancy is set.
    pub transfer: Transfer,
    /// The tasks that are labelled already. The choice extends them.
    pub labelled: Vec<String>,
    /// The size of the random sample of tasks to choose among. By default 3,000, falling to 1,500 for
    /// large tasks, and at least four for each task wanted.
    pub candidates: Option<usize>,
    /// How tasks are compared.
    pub discrepancy: DiscrepancyOptions,
    /// Whether pretrained encoders read the columns of text and of images, so that tasks are compared by their embeddings.
    pub pretrained: Pretrained,
    /// Whether the inputs are simply all the columns of a table, of which one may hold labels.
    #[doc(hidden)]
    pub all_columns: bool,
}

impl Default for SelectOptions {
    fn default() -> Self {
        let (labelled, discrepancy, all_columns) = Default::default();
        Self {
            labels_per_task: 100,
            rows: RowChoice::Auto,
            transfer: Transfer::Auto,
            labelled,
            candidates: None,
            discrepancy,
            pretrained: Pretrained::default(),
            all_columns,
        }
    }
}

impl SelectOptions {
    fn rule(&self) -> Rule {
        match self.transfer {
            Transfer::Auto if self.discrepancy != DiscrepancyOptions::default() => Rule::Weighted,
            other => other.into(),
        }
    }

    fn candidates(&self, k: usize, affordable: usize) -> usize {
        self.candidates.unwrap_or(affordable.clamp(MIN_CANDIDATES, CANDIDATES).max(4 * k))
    }

    /// Refuses what can be refused before any row is read.
    #[doc(hidden)]
    pub fn check(&self, k: usize) -> Result<()> {
        self.discrepancy.check()?;
        ensure!(k > 0, Options, "k is 0; ask for at least one task");
        ensure!(self.labels_per_task > 0, Options, "labels_per_task is 0; give at least 1");
        let candidates = self.candidates.unwrap_or(k);
        ensure!(candidates >= k, Options, "candidates is {candidates}; give at least k, which is {k}");
        Ok(())
    }
}

/// A plan that lacks its assignments, and what makes them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct PlanFit {
    pub reader: Reader,
    pub sources: Sources,
    pub source_rows: SourceRows,
    pub plan: TaskPlan,
}

impl PlanFit {
    pub fn serve(&self, tasks: &[Task], total: usize, run: &Run) -> Result<TaskModels> {
        let sources = &self.sources;
        let mut models = TaskModels::default();
        let summaries = sources.comparison.summaries_of(tasks);
        let discrepancies =
            sources.compare(&self.source_rows.packed(&sources.comparison), tasks, &summaries, run)?;
        models.totals = sources.place(&discrepancies, |place, placement| {
            let Task { id, level, .. } = &tasks[place];
            let labels = sources.position(id).map_or(0, |source| sources.weighting.labels[source] as usize);
            let counts = Counts { rows: level.rows, labels };
            let position = place_on(&sources.map, &summaries[place]);
            models.assignments.push(id, counts, &placement, position, Assignments::listed(total));
        });
        Ok(models)
    }
}

/// The labelled tasks in the order of their ids, and how many others to sample.
pub(super) fn prepare_selection(
    table: &TaskCounts,
    k: usize,
    options: &SelectOptions,
    spellings: &IdSpellings,
    reader: &Reader,
) -> Result<(Vec<String>, usize)> {
    options.check(k)?;
    let mut labelled: Vec<String> = options.labelled.iter().map(|id| spellings.of(id).into()).collect();
    labelled.extend(table.tasks.iter().filter(|(_, counts)| counts.labels > 0).map(|(id, _)| id.clone()));
    labelled.sort_by(|a, b| natural_order(a, b));
    labelled.dedup();
    if let Some(id) = labelled.iter().find(|id| !table.tasks.contains_key(*id)) {
        return Err(crate::Error::Input(format!(
            "labelled names task {id:?}, which has no rows here; give its rows too"
        )));
    }
    let free = table.tasks.len() - labelled.len();
    let which = if labelled.is_empty() { "tasks" } else { "tasks without labels" };
    ensure!(k <= free, Options, "k is {k}, but there are only {free} {which}; ask for no more than that");
    let sources = k + labelled.len();
    ensure!(
        sources <= MAX_SOURCES,
        Limit,
        "{sources} tasks would be labelled and the limit is {MAX_SOURCES}; lower k"
    );
    let rows: usize = table.tasks.values().map(|counts| counts.rows.min(reader.max_rows)).sum();
    let affordable = SAMPLED_VALUES
        / (rows.div_ceil(table.tasks.len()) * reader.width().max(reader.preprocessor.cells_per_row()));
    let candidates = options.candidates(k, affordable).min(free);
    let wanted = candidates.max(SCORING_TASKS.min(affordable)).min(free);
    ensure!(
        (candidates + labelled.len()).saturating_mul(wanted) <= MAX_PAIRS,
        Limit,
        "choosing among {candidates} tasks needs more than {MAX_PAIRS} discrepancies; lower candidates"
    );
    Ok((labelled, wanted))
}

pub(super) fn choose_tasks(
    sampler: &Sampler,
    mut sampled: SampledRows,
    k: usize,
    options: &SelectOptions,
    run: &Run,
) -> Result<PlanFit> {
    let reader = &sampler.reader;
    let labelled = sampler.wanted.sources;
    let tasks = sampler.tasks(&mut sampled, run)?.tasks;
    let rows: Vec<_> = tasks.iter().map(Task::rows).collect();
    if options.all_columns && reader.encoder.is_identity() {
        // At least `k` tasks have no labels.
        check_no_labels(&reader.preprocessor, &rows, k * tasks.len() / sampler.size.tasks)?;
    }
    let comparison = Comparison::fit(&rows, reader.leading, &options.discrepancy, run)?;
    let summaries = comparison.summaries_of(&tasks);
    let offered = (labelled + options.candidates(k, tasks.len() - labelled)).min(tasks.len());
    // In a sample, the labelled tasks would count for more than their share.
    let scoring = &summaries[if tasks.len() < sampler.size.tasks { labelled } else { 0 }..];
    let labels: Vec<usize> =
        tasks[..offered].iter().map(|task| task.level.rows.min(options.labels_per_task)).collect();
    let is_pooled = options.rule() == Rule::Pooled;
    // The plan also shows which tasks are alike, which pooled weights would not.
    let rule = if is_pooled { Rule::Weighted } else { options.rule() };
    let dimension = comparison.width() + 1;
    let search_among = |offered: &[usize]| -> Result<SourceSearch> {
        run.report("comparing tasks", 0, 1)?;
        let (own, labels): (Vec<_>, Vec<_>) =
            offered.iter().map(|&task| (summaries[task].clone(), labels[task])).unzip();
        let discrepancies =
            PackedTasks::new(&comparison, &own).against(&PackedTasks::new(&comparison, scoring), run)?;
        Ok(SourceSearch::new(discrepancies, &labels, labelled, k, rule, dimension))
    };
    let (compared, candidates, chosen, curve): (Vec<usize>, _, _, _);
    if is_pooled {
        let covered = &tasks[tasks.len() - scoring.len()..];
        let uncovered;
        (chosen, uncovered) =
            covering_tasks((&tasks[..offered], &labels), covered, labelled, k, reader, run)?;
        compared = (0..labelled).chain(chosen.iter().copied()).collect();
        candidates = search_among(&compared)?;
        let point = |point: BudgetPoint| BudgetPoint { objective: uncovered[point.k], ..point };
        curve =
            candidates.curve(&(0..compared.len()).collect::<Vec<_>>(), run)?.into_iter().map(point).collect();
    } else {
        compared = (0..offered).collect();
        candidates = search_among(&compared)?;
        (chosen, curve) = candidates.choose(run)?;
    }

    let mut all: Vec<usize> = (0..labelled).chain(chosen.iter().copied()).collect();
    all.sort_by(|&a, &b| natural_order(&tasks[a].id, &tasks[b].id));
    let source_rows =
        SourceRows::of(&all.iter().map(|&task| tasks[task].clone()).collect::<Vec<_>>(), &comparison);
    let mut sources = Sources::new(comparison, all.iter().map(|&task| tasks[task].id.clone()).collect());
    let labels: Vec<usize> = all.iter().map(|&task| labels[task]).collect();
    let to_sources = candidates.to_sources(
        &all.iter().filter_map(|task| compared.iter().position(|own| own == task)).collect::<Vec<_>>(),
    );
    sources.weighting = Weighting::new(rule, &labels, dimension, Factors::ONE);
    sources.weighting.solve_duals(|at| at.totals(&to_sources), run)?;
    sources.map = fit_map(&sources.comparison, scoring, run)?;

    let chosen: Vec<String> = chosen.into_iter().map(|task| tasks[task].id.clone()).collect();
    let are_chosen = options.rows == RowChoice::Chosen || (options.rows == RowChoice::Auto && is_pooled);
    let mut positions =
        sampled.positions_by_task(if are_chosen { reader.max_rows } else { options.labels_per_task });
    let mut rows: Vec<Vec<usize>> =
        chosen.iter().map(|id| positions.remove(id).unwrap_or_default()).collect();
    narrow_to_telling_rows(&mut rows, options.labels_per_task, &sampled, reader, run)?;
    let free = &tasks[labelled..];
    let can_spread = is_pooled && tasks.len() == sampler.size.tasks && k < free.len();
    let spread_rows =
        can_spread.then(|| spread_rows(free, rows.iter().map(Vec::len).sum(), &sampled, run)).flatten();
    let plan = TaskPlan { tasks: chosen, rows, spread_rows, curve, assignments: Assignments::default() };
    Ok(PlanFit { reader: reader.clone(), sources, source_rows, plan })
}
