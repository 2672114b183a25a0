//! Out-of-fold scores of tasks, each from a representation that has not had the side data of what it scores.

use std::sync::Arc;

use super::compared::TUNING_TASKS;
use super::feature_cache::{Computed, FeatureCache, SharedFits};
use super::folds::{ScoredTask, in_turn};
use super::pooled::PooledWork;
use super::rows::TaskRows;
use super::{ComparedTasks, Occasion, SampledTable, SideEncoder, TaskFolds};
use crate::linear::map_blocks;
use crate::matrix::Matrix;
use crate::search::Options;
use crate::search::candidates::wraps_learner;
use crate::tasks::{DEFAULT_OWN_PENALTY, Factors, HeadLearner, Labelled, Reader, TaskMember, TaskSample};
use crate::{Result, Run};

/// The folds share this many encoders, each of which keeps two thirds of their side data. It is what the search
/// for side models affords where it must train a costly network for each fold.
pub const ENCODERS: usize = 3;

/// What the searches for a model and for its controls have in common.
#[derive(Default)]
pub struct SharedWork {
    by_view: [Arc<Computed>; ENCODERS],
    pub(super) pooled: PooledWork,
}

/// The sampled tasks as an encoder of some folds reads them, compared and centred anew.
pub struct Reread {
    reader: Reader,
    sample: TaskSample,
    compared: ComparedTasks,
    folds: Vec<usize>,
}

impl Reread {
    /// Enough to hold each of the `folds` once; none if `reader` has seen no side data of what any fold scores.
    pub fn all(
        table: SampledTable<'_>,
        rows: &TaskRows,
        folds: &TaskFolds,
        options: &Options,
        occasion: Occasion<'_>,
        run: &Run,
    ) -> Result<Vec<Self>> {
        let SampledTable { reader, sample, .. } = table;
        let Some(side) = table.side else { return Ok(Vec::new()) };
        let by_view = in_turn(folds.split.folds.len());
        let labelled: Vec<&Labelled> =
            sample.tasks.iter().filter_map(|task| task.labelled.as_ref()).collect();
        let blinded = |view: usize| {
            if folds.by_task {
                let scored = folds.scored_tasks.iter().filter(|task| by_view[view].contains(&task.fold));
                let own = side.hiding_tasks(scored.map(|task| sample.tasks[task.source].id.as_str()));
                let shared = folds
                    .shared_in_view(view)
                    .map(|(task, row)| &labelled[task].inputs.row(row)[reader.leading..]);
                return own.as_ref().unwrap_or(side).hiding_copies(shared).or(own);
            }
            // The rest of a scored row's group or stretch is withheld with it, labelled or not.
            let is_hidden =
                |&row: &usize| by_view[view].iter().any(|&fold| folds.split.folds[fold].hidden[row]);
            let features =
                (0..rows.problem.rows()).filter(is_hidden).map(|row| rows.problem.features.row(row));
            side.hiding_rows(&sample.tasks[0].id, features)
        };
        let encoders: Vec<Option<SideEncoder>> = (0..by_view.len()).map(blinded).collect();
        if encoders.iter().all(Option::is_none) {
            return Ok(Vec::new());
        }
        run.report("training an encoder for each fold", 0, 1)?;
        let reread = |view: usize| {
            let own = encoders[view].as_ref().unwrap_or(side).for_fold(reader)?;
            let sample = sample.read_again(reader, &own)?;
            let reread = SampledTable { reader: &own, sample: &sample, ..table };
            let compared = ComparedTasks::new(reread, options, occasion, &run.silenced())?;
            Ok(Self { reader: own, sample, compared, folds: by_view[view].clone() })
        };
        map_blocks(by_view.len(), 1, |at| reread(at.start)).into_iter().collect()
    }
}

/// Some folds, and the tasks in the representation that scores them.
pub struct FoldView<'a> {
    pub cache: FeatureCache<'a>,
    pub compared: &'a ComparedTasks,
    /// The rows that the search learns from.
    pub labelled: Vec<Labelled>,
    all: &'a TaskFolds,
    folds: Vec<usize>,
    learner: HeadLearner,
}

impl<'a> FoldView<'a> {
    /// Enough to hold each of the `folds` once: one for each of the `rereads`, or without any, views of the `table` itself.
    pub fn all(
        table: SampledTable<'a>,
        compared: &'a ComparedTasks,
        rereads: &'a [Reread],
        folds: &'a TaskFolds,
        options: &'a Options,
        occasion: Occasion<'_>,
    ) -> Vec<Self> {
        let view = |reader: &'a Reader,
                    sample: &'a TaskSample,
                    compared: &'a ComparedTasks,
                    own: Vec<usize>| {
            let labelled = folds.rows_of(&sample.labelled(), &own);
            // The views take the folds in turn, so a view's first fold is its number.
            let computed = match (occasion, own.first()) {
                // A placebo weighs the sources otherwise, and so fits a learner otherwise.
                (Occasion::Fold { work, .. }, Some(&view)) if !wraps_learner(options) => {
                    work.by_view[view].clone()
                }
                _ => Arc::default(),
            };
            let scored = folds.scored_tasks.iter().filter(|task| own.contains(&task.fold));
            let cache = FeatureCache::new(reader, compared, sample, labelled.clone(), options, computed)
                .scoring(scored.map(|task| task.source).collect());
            Self { cache, compared, labelled, all: folds, folds: own, learner: options.learner.of_heads() }
        };
        if rereads.is_empty() {
            return folds
                .by_view(wraps_learner(options))
                .into_iter()
                .map(|own| view(table.reader, table.sample, compared, own))
                .collect();
        }
        rereads.iter().map(|own| view(&own.reader, &own.sample, &own.compared, own.folds.clone())).collect()
    }

    /// The scores of `member` under each of the `penalties`, for every row that is scored; 0 outside its own folds.
    pub fn out_of_fold(
        &self,
        member: &TaskMember,
        penalties: &[f64],
        factors: Factors,
        run: &Run,
    ) -> Result<Vec<Matrix>> {
        let features = self.cache.get(member.features, run)?;
        if member.is_individual() && self.all.by_task {
            let weighting = self.compared.weighting(member.transfer.into(), factors, TUNING_TASKS, run)?;
            if self.learner == HeadLearner::Ridge {
                features.keep_moments(run)?;
            }
            return self.by_task(|task| {
                let mut weigher = weighting.weigher();
                let rows = task.rows_among(features.task(task.source));
                weigher.weigh(&self.all.allowed_discrepancies(&self.compared.discrepancies, task));
                let heads = features.fit(&weigher.weights, self.learner, penalties, run)?;
                Ok(heads.iter().map(|head| head.apply(&rows)).collect())
            });
        }
        let scores = self.shared_models(member, penalties, run)?;
        if self.all.by_task {
            return self.by_task(|task| Ok(scores(task.fold, &task.rows_among(features.task(task.source)))));
        }
        let of_fold = |&fold: &usize| {
            let rows = features.task(0).inputs.take_rows(&self.all.split.folds[fold].scored);
            (self.all.range_of(fold).start, scores(fold, &rows))
        };
        Ok(self.gathered(self.folds.iter().map(of_fold).collect()))
    }

    /// The scores of `member` for tasks that a model has not seen: it weighs no sources for them, and cannot centre them.
    pub fn out_of_fold_pooled(&self, member: &TaskMember, run: &Run) -> Result<Vec<Matrix>> {
        let features = self.cache.get(member.features, run)?;
        let scores = self.shared_models(member, &[member.penalty], run)?;
        self.by_task(|task| {
            let rows = features.basis.encoder.transform(&task.rows_among(&self.labelled[task.source]))?;
            Ok(scores(task.fold, &features.whiten(&rows)))
        })
    }

    /// Fits the model of `member` that all tasks share, in each of its folds. The result takes a fold and whitened features,
    /// and gives their scores under each of the `penalties`.
    fn shared_models(
        &self,
        member: &TaskMember,
        penalties: &[f64],
        run: &Run,
    ) -> Result<impl Fn(usize, &Matrix) -> Vec<Matrix> + use<>> {
        let folds = self.folds.clone();
        let wanted =
            SharedFits { folds: Some((self.all, &folds)), penalties, own_penalty: DEFAULT_OWN_PENALTY };
        let models = self.cache.shared_heads(member, &wanted, run)?;
        Ok(move |fold: usize, rows: &Matrix| {
            let place = folds.partition_point(|&own| own < fold);
            models[place].iter().map(|head| head.apply(rows)).collect()
        })
    }

    /// Calls `scores` on each task that its folds score, side by side. That gives a list of alternatives, and this one
    /// matrix for each.
    pub fn by_task(&self, scores: impl Fn(&ScoredTask) -> Result<Vec<Matrix>> + Sync) -> Result<Vec<Matrix>> {
        let tasks = self.scored_tasks();
        let parts =
            map_blocks(tasks.len(), 1, |at| Ok((tasks[at.start].rows.start, scores(tasks[at.start])?)));
        Ok(self.gathered(parts.into_iter().collect::<Result<_>>()?))
    }

    /// The tasks that its folds score.
    pub fn scored_tasks(&self) -> Vec<&ScoredTask> {
        self.all.scored_tasks.iter().filter(|task| self.folds.contains(&task.fold)).collect()
    }

    /// From each part's first row and its alternatives.
    fn gathered(&self, parts: Vec<(usize, Vec<Matrix>)>) -> Vec<Matrix> {
        let rows = self.all.scored.targets.rows();
        let columns = self.all.scored.targets.columns();
        let mut all = vec![Matrix::zeros(rows, columns); parts.first().map_or(0, |part| part.1.len())];
        for (first, alternatives) in parts {
            for (all, scores) in all.iter_mut().zip(alternatives) {
                all.values_mut()[first * columns..][..scores.values().len()].copy_from_slice(scores.values());
            }
        }
        all
    }
}

/// The scores of all folds under each alternative, where `scores` gives those of one view.
pub fn across_views(
    views: &[FoldView<'_>],
    scores: impl Fn(&FoldView<'_>) -> Result<Vec<Matrix>>,
) -> Result<Vec<Matrix>> {
    let mut all = scores(&views[0])?;
    for view in &views[1..] {
        all.iter_mut().zip(scores(view)?).for_each(|(all, part)| all.add_scaled(1.0, &part));
    }
    Ok(all)
}
