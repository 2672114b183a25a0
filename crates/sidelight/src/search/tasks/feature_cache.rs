//! The labelled rows in each set of features, worked out once, and the linear models that all tasks share on them.

use std::sync::{Arc, Mutex, PoisonError};

use super::wrapped::Wrapping;
use super::{ComparedTasks, TaskFolds};
use crate::learners::{Context, Encoded, Fold, LearnerInputs, LinearStudents, Penalty, PerFold, Targets};
use crate::likelihood::compact;
use crate::linear::{Affine, map_blocks};
use crate::search::Options;
use crate::search::candidates::Listed;
use crate::tasks::{
    Basis, Features, HeadLearner, Labelled, Reader, SourceFeatures, TaskMember, TaskSample, Transfer,
};
use crate::{Result, Run};

type Entries<K, T> = Mutex<Vec<(K, Arc<T>)>>;

/// All that shared models depend on, beside the rows and their folds.
#[derive(PartialEq)]
struct ModelKey {
    member: TaskMember,
    folds: Option<Vec<usize>>,
    penalties: Vec<f64>,
    own_penalty: f64,
}

/// What has been computed from one set of labelled rows.
#[derive(Default)]
pub struct Computed {
    features: Entries<Features, SourceFeatures>,
    self_training: Entries<Features, LinearStudents>,
    heads: Entries<ModelKey, Vec<Vec<Affine>>>,
}

pub struct FeatureCache<'a> {
    reader: &'a Reader,
    compared: &'a ComparedTasks,
    sample: &'a TaskSample,
    /// The rows that models learn from: first those of the sources.
    labelled: Vec<Labelled>,
    /// The tasks that its folds score, from which no learner's features may come.
    scored: Vec<usize>,
    options: &'a Options,
    computed: Arc<Computed>,
}

/// The entry of `cache` for `key`. No lock is held while it is computed, since that hands work to other threads.
fn cached<K: PartialEq, T>(
    cache: &Entries<K, T>,
    key: K,
    compute: impl FnOnce() -> Result<T>,
) -> Result<Arc<T>> {
    let entries = || cache.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, known)) = entries().iter().find(|(known, _)| *known == key) {
        return Ok(known.clone());
    }
    let value = Arc::new(compute()?);
    entries().push((key, value.clone()));
    Ok(value)
}

/// Which models of a member are wanted.
pub struct SharedFits<'a> {
    /// `None` for the model of all rows, and otherwise the model of each of these folds.
    pub folds: Option<(&'a TaskFolds, &'a [usize])>,
    /// On the mean loss.
    pub penalties: &'a [f64],
    /// That of a central model's offsets.
    pub own_penalty: f64,
}

impl<'a> FeatureCache<'a> {
    pub fn new(
        reader: &'a Reader,
        compared: &'a ComparedTasks,
        sample: &'a TaskSample,
        labelled: Vec<Labelled>,
        options: &'a Options,
        computed: Arc<Computed>,
    ) -> Self {
        Self { reader, compared, sample, labelled, scored: Vec::new(), options, computed }
    }

    /// The same for folds that score these tasks.
    pub fn scoring(self, scored: Vec<usize>) -> Self {
        Self { scored, ..self }
    }

    /// The labelled rows in these `features`.
    pub fn get(&self, features: Features, run: &Run) -> Result<Arc<SourceFeatures>> {
        cached(&self.computed.features, features, || {
            let centring = &self.compared.centring;
            let (sources, others) = self.labelled.split_at(self.sample.sources);
            let rows_in = |basis: Basis| SourceFeatures::new(basis, centring, sources, others, run);
            let Some(fits) = features.learner else {
                return rows_in(Basis::fit(
                    features,
                    self.reader,
                    centring,
                    self.sample.representative(),
                    run,
                )?);
            };
            let Self { reader, compared, sample, options, .. } = *self;
            let rows = &rows_in(Basis::of_columns(features, reader))?;
            let wrapping = Wrapping { rows, scored: &self.scored, reader, compared, sample, options, run };
            rows_in(wrapping.basis(fits)?)
        })
    }

    /// What `member` says of a task about which nothing is known, on whitened features: by fold, then by penalty.
    pub fn shared_heads(
        &self,
        member: &TaskMember,
        wanted: &SharedFits<'_>,
        run: &Run,
    ) -> Result<Vec<Vec<Affine>>> {
        let key = ModelKey {
            member: TaskMember { weight: 0.0, ..member.clone() },
            folds: wanted.folds.map(|(_, folds)| folds.to_vec()),
            penalties: wanted.penalties.to_vec(),
            own_penalty: wanted.own_penalty,
        };
        cached(&self.computed.heads, key, || self.fit_shared_heads(member, wanted, run))
            .map(Arc::unwrap_or_clone)
    }

    fn fit_shared_heads(
        &self,
        member: &TaskMember,
        wanted: &SharedFits<'_>,
        run: &Run,
    ) -> Result<Vec<Vec<Affine>>> {
        let features = self.get(member.features, run)?;
        // Whether the model at this place among the wanted ones may learn from a task.
        let allows = |place: usize, task: usize| {
            wanted.folds.is_none_or(|(all, folds)| all.allows(folds[place], task))
        };
        let is_central = member.transfer == Transfer::Central
            && self.options.learner.of_heads() == HeadLearner::Ridge
            && self.sample.sources > 1;
        let heads = if is_central {
            let of_fold = |place: usize| {
                let fit = |&penalty: &f64| {
                    features.central(|task| allows(place, task), penalty, wanted.own_penalty, run)
                };
                wanted.penalties.iter().map(fit).collect::<Result<Vec<Affine>>>()
            };
            let count = wanted.folds.map_or(1, |(_, folds)| folds.len());
            map_blocks(count, 1, |place| of_fold(place.start)).into_iter().collect::<Result<_>>()?
        } else {
            self.pooled_heads(&features, wanted, run)?
        };
        if !member.self_training {
            return Ok(heads);
        }
        let rows = cached(&self.computed.self_training, member.features, || {
            LinearStudents::new(&features, &self.compared.centring, self.sample, run)
        })?;
        let teachers: Vec<&Affine> = heads.iter().map(|by_penalty| &by_penalty[0]).collect();
        let students = rows.train(&teachers, allows, run)?;
        Ok(students.into_iter().map(|head| vec![head]).collect())
    }

    /// Ridge or logistic regression on the labelled rows of all tasks.
    fn pooled_heads(
        &self,
        features: &SourceFeatures,
        wanted: &SharedFits<'_>,
        run: &Run,
    ) -> Result<Vec<Vec<Affine>>> {
        let rows = features.all();
        let labels = rows.target(self.reader);
        let all_folds = wanted.folds.map_or(&[][..], |(all, _)| &all.of_learned);
        let loss = self.options.learner.of_heads().loss();
        let learner = (Listed::find(None, loss)?.prepare)(LearnerInputs {
            encoded: Arc::new(PerFold::shared(Encoded::plain(rows.inputs))),
            folds: all_folds,
            fixed_weights: Some(&rows.weights),
            penalty: Penalty::Auto,
            context: Context { loss, ..Context::default() },
        })?;
        let penalties: Vec<f64> = wanted.penalties.iter().map(|penalty| penalty * features.unit()).collect();
        let nothing = Fold::default();
        let fit = |fold: Option<usize>| {
            let held = fold.map_or(&nothing, |fold| &all_folds[fold]);
            let labels = labels.hiding(&held.withheld);
            let weights = held.masked(&rows.weights);
            let models = learner.fit_each(
                fold,
                &Targets { labels: &labels, soft: None, weights: &weights },
                &penalties,
                run,
            )?;
            let heads = models.iter().flat_map(|model| model.predictor.heads_by_encoder());
            Ok(heads.map(|(_, head)| compact::head(&head)).collect())
        };
        let folds: Vec<Option<usize>> =
            wanted.folds.map_or(vec![None], |(_, folds)| folds.iter().copied().map(Some).collect());
        map_blocks(folds.len(), 1, |place| fit(folds[place.start])).into_iter().collect()
    }
}
