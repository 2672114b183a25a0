//! The search with tasks: labelled tasks are left out, and the candidates that serve them well are averaged.
//!
//! Its candidates are the [pooled](pooled) ones of a search without tasks, and those in the task wrappers: centring,
//! weighted transfer and self-training, around a linear model or [any other learner](wrapped). Each task's own effect then wraps their ensemble.

mod choice;
mod compared;
mod effects;
mod feature_cache;
mod folds;
mod groupings;
mod mixing;
mod own_labels;
mod pooled;
mod reliability;
mod rows;
mod side_encoder;
mod table;
mod trials;
mod views;
mod wrapped;

pub use compared::ComparedTasks;
pub use folds::TaskFolds;
pub use side_encoder::SideEncoder;
pub use table::{Occasion, SampledTable, TableSize};
pub use views::SharedWork;

use self::choice::Choice;
use self::feature_cache::{FeatureCache, SharedFits};
use self::pooled::{PooledSearch, PooledWork, pooled_options};
use self::rows::TaskRows;
use self::trials::TaskSearch;
use self::views::{FoldView, Reread};
use super::candidates::{may_pool, wraps_learner};
use super::trials::warn_if_shortened;
use super::{OutOfFold, Search};
use crate::predictor::Predictor;
use crate::search::Options;
use crate::side::Problem;
use crate::tasks::{
    Basis, DEFAULT_OWN_PENALTY, Labelled, LabelledCentres, SharedModel, Sources, Task, TaskBlend, Transfer,
};
use crate::uncertainty::Reliability;
use crate::{Error, Result, Run};

/// What all tasks share, and how it came about.
pub struct ChosenTasks {
    pub shared: SharedModel,
    /// There is one if there was more than one candidate.
    pub search: Option<Search>,
    pub out_of_fold: Option<OutOfFold>,
    pub reliability: Reliability,
}

/// Fits what the tasks of the `table` share, searching over whatever `options` leave open.
pub fn search_tasks(
    table: SampledTable<'_>,
    options: &Options,
    occasion: Occasion<'_>,
    run: &Run,
) -> Result<ChosenTasks> {
    let run = &run.within(options.time_limit);
    let chosen = search_in_time(table, options, occasion, run)?;
    warn_if_shortened(run);
    Ok(chosen)
}

fn search_in_time(
    table: SampledTable<'_>,
    options: &Options,
    occasion: Occasion<'_>,
    run: &Run,
) -> Result<ChosenTasks> {
    let compared = ComparedTasks::new(table, options, occasion, run)?;
    let Some(groupings) = groupings::fit_groupings(table, &compared, options, occasion, run)? else {
        return search_members(table, &compared, &|_| Ok(()), options, occasion, run);
    };

    let for_members = groupings.for_members(table.sample)?;
    // The other arms of an assessment learn other labels, so none of their work serves.
    let own_work = SharedWork::default();
    let occasion = match occasion {
        Occasion::Fold { hidden, placebo, .. } => Occasion::Fold { hidden, placebo, work: &own_work },
        other => other,
    };
    let complete_folds = |folds: &mut TaskFolds| folds.add_groupings(&groupings, table.sample, run);
    let table = SampledTable { sample: for_members.as_ref().unwrap_or(table.sample), ..table };
    let mut chosen = search_members(table, &compared, &complete_folds, options, occasion, run)?;
    groupings.add_to(&mut chosen.shared);
    Ok(chosen)
}

/// The same for all but the groupings, which may `complete_folds`.
fn search_members(
    table: SampledTable<'_>,
    compared: &ComparedTasks,
    complete_folds: &dyn Fn(&mut TaskFolds) -> Result<()>,
    options: &Options,
    occasion: Occasion<'_>,
    run: &Run,
) -> Result<ChosenTasks> {
    let SampledTable { reader, sample, .. } = table;
    let coding = reader.coding.as_ref().ok_or_else(|| Error::Input("no labels were given".into()))?;

    // A blend that is settled is fitted without holding any row out.
    let settled = match occasion {
        Occasion::Update { earlier, searches: false, .. } => Some(&earlier.blend),
        Occasion::Fold { .. } => options.task_blend(),
        // Under a log link, only held-out rows show how far the mean lies above the fit.
        _ if coding.likelihood().tweedie().is_some() => None,
        _ => options.task_blend().filter(|_| options.intervals == Some(false)),
    };
    let given = settled.or(options.task_blend());
    // The arms of an assessment share their folds, so all of them need the same rows. With one labelled task, a fold must name
    // the rows whose side data its encoder may not see.
    let needs_all_rows = matches!(occasion, Occasion::Fold { .. })
        || (table.side.is_some() && sample.sources == 1)
        || given.map_or_else(|| may_pool(options, reader), |blend| !blend.pooled.is_empty());
    let rows = TaskRows::new(table, options, occasion, needs_all_rows, run)?;
    let classes = coding.classes().map_or(&[][..], |(names, _)| names);
    let problem = Problem { classes, ..rows.problem.view() };
    let own_work = PooledWork::default();
    let work = if let Occasion::Fold { work, .. } = occasion { &work.pooled } else { &own_work };
    let needs_intercepts = match given {
        Some(blend) => blend.pooled.iter().any(|member| member.random_intercepts),
        None => options.leaves_model_open() && options.transfer == Transfer::Auto,
    };
    let mut pooled = PooledSearch::new(
        &rows,
        &problem,
        table.size,
        pooled_options(options, given, reader),
        needs_intercepts,
        work,
        run,
    )?;

    let final_cache = |blend: &TaskBlend| {
        let faded = Labelled::faded(sample.labelled(), blend.half_life);
        FeatureCache::new(reader, compared, sample, faded, options, Default::default())
    };
    let fit = |choice: Choice, cache: &FeatureCache<'_>, pooled: &PooledSearch<'_>| -> Result<ChosenTasks> {
        let Choice { blend, search, out_of_fold, reliability } = choice;
        let shared = shared_model(table, blend, compared, cache, pooled, options, occasion, run)?;
        Ok(ChosenTasks { shared, search, out_of_fold, reliability })
    };
    if let Some(blend) = settled {
        let mut choice = Choice::unvalidated(blend.clone());
        if options.intervals == Some(false) {
            choice.reliability = Reliability::turned_off();
        }
        return fit(choice, &final_cache(blend), &pooled);
    }

    // Once the side data is gone, the encoder cannot be trained again without the tasks that it has seen.
    let can_score =
        |task: &Task| !(matches!(occasion, Occasion::Update { .. }) && reader.has_seen_side_of(&task.id));
    let scorable: Vec<bool> = sample.sources().iter().map(can_score).collect();
    let mut folds = TaskFolds::new(&rows, &scorable, pooled.inputs.half_life, reader, options, run)?;
    complete_folds(&mut folds)?;
    pooled.set_folds(&rows, &folds.split);
    let rereads = Reread::all(table, &rows, &folds, options, occasion, run)?;
    let views = FoldView::all(table, compared, &rereads, &folds, options, occasion);
    let search = TaskSearch {
        views: &views,
        folds: &folds,
        pooled: &pooled,
        discrepancies: &compared.discrepancies,
        options,
        factors: given.map_or(options.factors(reader.classifies()), TaskBlend::factors),
        trials: Vec::new(),
        run,
    };
    let choice = search.choose(table, compared, occasion)?;

    // The features of the search serve the model too, if they are of all labelled rows with their final weights.
    let labelled = sample.tasks.iter().filter_map(|task| task.labelled.as_ref());
    let all_labels: usize = labelled.map(|task| task.inputs.rows()).sum();
    if rereads.is_empty()
        && folds.labels() == all_labels
        && !reader.has_time
        && !folds.withholds_shared_rows()
        && !wraps_learner(options)
    {
        return fit(choice, &views[0].cache, &pooled);
    }

    let cache = final_cache(&choice.blend);
    fit(choice, &cache, &pooled)
}

/// Fits the members of `blend` to all labels.
#[expect(clippy::too_many_arguments, reason = "it joins all parts of the search")]
fn shared_model(
    table: SampledTable<'_>,
    blend: TaskBlend,
    compared: &ComparedTasks,
    cache: &FeatureCache<'_>,
    pooled: &PooledSearch<'_>,
    options: &Options,
    occasion: Occasion<'_>,
    run: &Run,
) -> Result<SharedModel> {
    let SampledTable { reader, sample, .. } = table;
    let kept = match occasion {
        Occasion::Update { earlier, keeps_pooled: true, .. } => Some(earlier),
        _ => None,
    };
    let part = match kept.and_then(SharedModel::pooled_part) {
        Some(part) => Some(part),
        None => pooled.fit(&blend, reader, options, run)?,
    };
    let (pooled_encoders, pooled_predictor, sparse) =
        part.map_or((Vec::new(), None, None), |part| (part.encoders, Some(part.predictor), part.sparse));
    let (bases, linear) = fit_linear_members(&blend, cache, run)?;
    let weighting = compared.weighting(blend.rule(), blend.factors(), usize::MAX, run)?;
    Ok(SharedModel {
        reader: reader.clone(),
        sources: Sources { weighting, ..compared.sources.clone() },
        centring: compared.centring.clone(),
        predictor: SharedModel::ensemble(&blend, &bases, linear, pooled_predictor, reader),
        sparse: kept.map_or(sparse, |earlier| earlier.sparse.clone()),
        blend,
        bases,
        pooled_encoders,
        labelled: LabelledCentres::fit(&sample.labelled()[..sample.sources], reader),
        learner: options.learner.of_heads(),
        retain_rows: options.retain_rows,
        groupings: None,
    })
}

/// The bases of `blend`, and what each linear member says of a task about which nothing is known.
fn fit_linear_members(
    blend: &TaskBlend,
    cache: &FeatureCache<'_>,
    run: &Run,
) -> Result<(Vec<Basis>, Vec<Predictor>)> {
    let own_penalty = blend.own_penalty.unwrap_or(DEFAULT_OWN_PENALTY);
    let mut predictors = Vec::new();
    for member in &blend.members {
        let wanted = SharedFits { folds: None, penalties: &[member.penalty], own_penalty };
        let head = cache.shared_heads(member, &wanted, run)?.remove(0).remove(0);
        predictors
            .push(Predictor::Linear { encoder: 0, head: cache.get(member.features, run)?.unwhiten(head) });
    }
    let mut bases: Vec<Basis> = Vec::new();
    for features in blend.members.iter().map(|member| member.features).chain([blend.offset_features()]) {
        if bases.iter().all(|basis| basis.features != features) {
            bases.push(cache.get(features, run)?.basis.clone());
        }
    }
    Ok((bases, predictors))
}
