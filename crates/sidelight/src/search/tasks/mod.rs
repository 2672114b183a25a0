//! The search for many tasks: leave labelled tasks out, and average the candidates that serve them well.

mod dependent_rows;
mod effects;
mod fading;
mod feature_cache;
mod folds;
mod inputs;
mod members;
mod own_labels;
mod reliability;
mod side_encoder;
mod sparse_part;
mod views;

pub use folds::TaskFolds;
pub use inputs::{Precedent, SearchInputs, TableSize};
pub use side_encoder::SideEncoder;
pub use views::SharedWork;

use self::feature_cache::{FeatureCache, SharedFits};
use self::members::TaskSearch;
use self::reliability::TaskLogits;
use self::sparse_part::SparsePart;
use self::views::{FoldView, Reread};
use super::candidates::task_candidates;
use super::conclusion::{Conclusion, Tried, Validation, conclude};
use super::{EnsembleSize, OutOfFold, Search, Uses};
use crate::matrix::Matrix;
use crate::predictor::Predictor;
use crate::tasks::{
    Basis, DEFAULT_OWN_PENALTY, DEFAULT_THRESHOLD, Factors, Features, HeadLearner, Labelled, LabelledCentres,
    Reader, Rule, SampledRows, SharedModel, Sources, Task, TaskBlend, TaskCalibration, TaskMember,
    TaskOptions, TaskSample,
};
use crate::uncertainty::Reliability;
use crate::{Result, Run};

/// The factor that turns ridge's scores into logits, when no row can be held out to fit it. A score of ±1 then has a
/// probability of 98%.
const DEFAULT_INVERSE_TEMPERATURE: f32 = 4.0;

/// What all tasks share, and how it came about.
pub struct ChosenTasks {
    pub shared: SharedModel,
    /// There is one if there was more than one candidate.
    pub search: Option<Search>,
    pub out_of_fold: Option<OutOfFold>,
    pub reliability: Reliability,
}

/// Fits what tasks share to the `sample`, searching over whatever `options` leave open.
pub fn search_tasks(
    reader: &Reader,
    sample: &TaskSample,
    size: TableSize,
    options: &TaskOptions,
    precedent: Precedent<'_>,
    run: &Run,
) -> Result<ChosenTasks> {
    let (inputs, labelled) =
        (SearchInputs::new(reader, sample, size, options, precedent, run)?, sample.labelled());
    let total: usize = labelled.iter().map(|task| task.inputs.rows()).sum();
    let (folds, rereads, mut views): (TaskFolds, Vec<Reread>, _);
    let (mut search, mut out_of_fold, mut cache) = (None, None, None);
    let mut reliability = Reliability::too_few_labels();
    let raw = precedent.raw.filter(|_| SparsePart::is_open(reader, options));
    let blend = match precedent.blend.or(options.blend.as_ref().filter(|_| precedent.skips_errors)) {
        Some(blend) => blend.clone(),
        None => {
            // Once the side data is gone, the encoder cannot be trained again without the tasks that it has seen.
            let can_score =
                |task: &Task| precedent.comparison.is_none() || !reader.has_seen_side_of(&task.id);
            let scorable: Vec<bool> = sample.sources().iter().map(can_score).collect();
            folds = TaskFolds::new(&labelled, &scorable, reader, options, run)?;
            rereads = Reread::all(reader, sample, &folds, size, options, precedent, run)?;
            views =
                rereads.iter().map(|reread| reread.view(&folds, options, precedent.work)).collect::<Vec<_>>();
            if views.is_empty() {
                for own in folds.by_view() {
                    views.push(FoldView::new(reader, sample, &inputs, &folds, own, options, precedent.work));
                }
            }
            let (blend, logits);
            (blend, search, out_of_fold, logits) =
                choose(&views, &folds, reader, (sample, raw), &inputs, options, run)?;
            if reader.fitted_on_these_rows {
                reliability = Reliability::unknown(
                    "its encoder was fitted on the same rows, so none can be held out; give the side data in place of the encoder",
                );
            } else if let Some(logits) = logits.filter(|_| !precedent.skips_errors) {
                reliability = logits.reliability(&folds, sample, reader)?;
            }
            // The features of the search serve the model too, if they are of all labelled rows.
            cache = views
                .pop()
                .filter(|_| rereads.is_empty() && folds.labels() == total && !reader.has_time)
                .filter(|_| !folds.withholds_shared_rows())
                .map(|view| view.cache);
            drop(views);
            blend
        }
    };
    let centres = LabelledCentres::fit(&labelled[..sample.sources], reader);
    let (labelled, mut sparse) = (Labelled::faded(&labelled, blend.half_life), None);
    if let Some(raw) = raw.filter(|_| blend.sparse_weight > 0.0) {
        let mut all = Labelled { inputs: Matrix::default(), ..labelled[0].head(0) };
        labelled.iter().for_each(|task| {
            all.append(&Labelled { inputs: Matrix::zeros(task.inputs.rows(), 0), ..task.clone() })
        });
        sparse = SparsePart::new(&all, raw, reader, run)?
            .map(|part| part.fit(blend.sparse_weight, run))
            .transpose()?;
    }
    let cache = cache.unwrap_or_else(|| {
        FeatureCache::new(reader, &inputs.centring, sample, labelled, options, Default::default())
    });
    let (bases, pooled) = fit_members(&blend, &cache, run)?;
    let weighting = inputs.weighting(blend.rule(), blend.factors(), usize::MAX, run)?;
    let shared = SharedModel {
        reader: reader.clone(),
        sources: Sources { weighting, ..inputs.sources.clone() },
        centring: inputs.centring.clone(),
        predictor: SharedModel::ensemble(&blend, &bases, pooled, reader),
        sparse,
        blend,
        bases,
        labelled: centres,
        learner: options.learner.of_heads(),
        retain_rows: options.retain_rows,
    };
    Ok(ChosenTasks { shared, search, out_of_fold, reliability })
}

/// The bases of `blend`, and what each member says of a task about which nothing is known.
fn fit_members(
    blend: &TaskBlend,
    cache: &FeatureCache<'_>,
    run: &Run,
) -> Result<(Vec<Basis>, Vec<Predictor>)> {
    let (mut bases, mut pooled) = (Vec::<Basis>::new(), Vec::new());
    for member in &blend.members {
        let own_penalty = blend.own_penalty.unwrap_or(DEFAULT_OWN_PENALTY);
        let wanted = SharedFits { folds: None, penalties: &[member.penalty], own_penalty };
        let (features, mut predictor) = (
            cache.get(member.features, run)?,
            cache.shared_models(member, &wanted, run)?.remove(0).remove(0).predictor,
        );
        predictor.for_each_head(&mut |_, head| *head = features.unwhiten(head.clone()));
        pooled.push(predictor);
        if bases.iter().all(|basis| basis.features != member.features) {
            bases.push(features.basis.clone());
        }
    }
    if bases.iter().all(|basis| basis.features != blend.offset_features()) {
        bases.push(cache.get(blend.offset_features(), run)?.basis.clone());
    }
    Ok((bases, pooled))
}

type Choice = (TaskBlend, Option<Search>, Option<OutOfFold>, Option<TaskLogits>);

/// The blend, unless the options give one. Each of the `folds` is in one of the `views`. The other arguments describe the final model.
fn choose(
    views: &[FoldView<'_>],
    folds: &TaskFolds,
    reader: &Reader,
    (sample, raw): (&TaskSample, Option<&SampledRows>),
    inputs: &SearchInputs,
    options: &TaskOptions,
    run: &Run,
) -> Result<Choice> {
    let candidates = task_candidates(reader, folds, inputs, options);
    let factors = Factors { spread: options.spread.unwrap_or(1.0), load: options.load.unwrap_or(1.0) };
    let inverse_temperature =
        if options.learner.of_heads() == HeadLearner::Ridge { DEFAULT_INVERSE_TEMPERATURE } else { 1.0 };
    let mut blend = TaskBlend {
        members: vec![TaskMember { weight: 1.0, ..candidates.members[0].clone() }],
        spread: factors.spread,
        load: factors.load,
        own_penalty: None,
        effects: None,
        half_life: folds.half_life,
        smoothing: false,
        sparse_weight: 0.0,
        calibrations: std::array::from_fn(|_| TaskCalibration {
            inverse_temperature,
            bias: 0.0,
            biases: Vec::new(),
        }),
        threshold: options.threshold.unwrap_or(DEFAULT_THRESHOLD),
        record: None,
    };
    let Some(coding) = reader.coding.as_ref().filter(|_| !folds.split.folds.is_empty()) else {
        return Ok((options.blend.clone().unwrap_or(blend), None, None, None));
    };
    let (members, outcomes, discrepancies) = (Vec::new(), Vec::new(), &inputs.discrepancies);
    let mut trials = TaskSearch { views, folds, discrepancies, options, factors, members, outcomes, run };
    if let Some(given) = &options.blend {
        trials.factors = given.factors();
        // A fold that fails costs the model only its intervals.
        let logits = trials.validate(given, reader.classes()).or_else(|_| run.check().map(|()| None))?;
        return Ok((given.clone(), None, None, logits));
    }
    trials.try_members(candidates.members.clone(), true)?;
    trials.tune_factors()?;
    if candidates.self_trains {
        trials.add_self_trained(sample.representative().iter().map(|task| task.unlabelled.rows()).sum())?;
    }

    let conclusion = |scores: &[Option<Matrix>], subject: String| {
        let evidence: Vec<_> = scores
            .iter()
            .map(|own| own.as_ref().map_or_else(Matrix::default, |own| folds.evidence(own)))
            .collect();
        let tried = trials.members.iter().zip(&trials.outcomes).zip(&evidence).map(
            |((member, outcome), evidence)| Tried {
                name: member.name(),
                uses: uses(member, reader),
                prior: member.weight,
                loss: options.learner.of_heads().loss(),
                outcome: outcome.as_ref().map(|_| evidence).map_err(|error| &**error),
            },
        );
        let validation = Validation {
            held_out: Some(&folds.held_out),
            folds: folds.split.folds.len(),
            subject,
            coding,
            scoring: options.scoring,
            size: EnsembleSize::PER_TASK,
        };
        conclude(&tried.collect::<Vec<_>>(), &validation)
    };
    let each: Vec<Option<Matrix>> =
        trials.outcomes.iter().map(|outcome| Some(outcome.as_ref().ok()?.scores.clone())).collect();
    let subject = match folds.by_task {
        true => format!("{} labelled tasks, each left out whole,", folds.scored_tasks.len()),
        false => "held-out rows of the only labelled task".into(),
    };
    let Conclusion { mut weights, mut search, .. } = conclusion(&each, subject)?;
    if candidates.holds_out_rows && each.len() > 1 {
        let scores = trials.blend_members(&weights.factors, &mut blend);
        let features = Features { landmarks: 0, ..blend.widest_features() };
        let effects = trials.best_effects(&scores, &[features])?.effects;
        let with_own = |scores: &Option<Matrix>| {
            scores.as_ref().map(|own| trials.with_own_labels(own, &effects)).transpose()
        };
        let subject = format!(
            "{} labelled tasks, each with its effect from its other labels,",
            folds.scored_tasks.len()
        );
        Conclusion { weights, search, .. } =
            conclusion(&each.iter().map(with_own).collect::<Result<Vec<_>>>()?, subject)?;
    }
    let scores = trials.blend_members(&weights.factors, &mut blend);
    (blend.spread, blend.load) = (trials.factors.spread, trials.factors.load);
    let mut logits = trials.settle_effects(&mut blend, &scores, &candidates)?;
    logits.pooled = trials.pooled_logits(&blend, reader.classes())?;
    if let Some(part) =
        raw.map(|raw| SparsePart::new(&folds.learned, raw, reader, run)).transpose()?.flatten()
    {
        let (weight, added) = part.tune(folds, logits.judged(candidates.holds_out_rows), run)?;
        blend.sparse_weight = weight;
        logits.add(&added);
    }
    if folds.timeline.is_some() {
        search.reason += " They learned from the earlier labels only, and were judged on the later ones too.";
    }
    search.reason += &in_words(&blend, inputs, run)?;
    let doubt = reader
        .fitted_on_these_rows
        .then_some("the encoder was fitted on these rows, so new rows would not reach them");
    doubt.iter().for_each(|why| search.withhold_scores(why));
    let (rows, judged) = (folds.scored.positions.clone(), logits.judged(candidates.holds_out_rows).clone());
    let out_of_fold =
        doubt.is_none().then(|| OutOfFold { held_out: folds.held_out.clone(), logits: judged, rows });
    Ok((blend, (trials.members.len() > 1).then_some(search), out_of_fold, Some(logits)))
}

fn uses(member: &TaskMember, reader: &Reader) -> Uses {
    match member {
        _ if reader.leading < reader.width() && !member.features.without_side => Uses::SideData,
        _ if member.is_individual() || member.self_training || member.features.centred => {
            Uses::UnlabelledRows
        }
        _ => Uses::Labels,
    }
}

/// What `blend` does beside averaging its members, as sentences that each start with a space.
fn in_words(blend: &TaskBlend, inputs: &SearchInputs, run: &Run) -> Result<String> {
    let mut words = String::new();
    if blend.rule() == Rule::Weighted {
        let count = inputs.effective_sources(blend.factors(), run)?.round();
        let tasks = if count > 1.0 {
            format!("about {count} similar labelled ones")
        } else {
            "the most similar labelled one".into()
        };
        words += &format!(" Where tasks are weighted, each learns from {tasks}.");
    }
    if blend.smoothing {
        words += " Scores are smoothed over each task's own neighbours, which clearly helped.";
    }
    if blend.sparse_weight > 0.0 {
        words += " All tasks share a linear model of the sparse features.";
    }
    if blend.effects.is_some() {
        words += " A task with labels also gets an offset from its own.";
    }
    if let Some(half_life) = blend.half_life {
        let shown = format!("{half_life:.1e}").parse().unwrap_or(half_life);
        words += &format!(" In what tasks share, labels have a half-life of {shown}.");
    }
    Ok(words)
}
