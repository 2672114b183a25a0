//! The labelled rows in each set of features, worked out once, and the models that all tasks share on them.

use std::sync::{Arc, Mutex, PoisonError};

use super::TaskFolds;
use crate::encoder::{FittedEncoder, UserUnits};
use crate::learners::{
    Context, Encoded, Fitted, Fold, LearnerInputs, Penalty, PerFold, SelfTraining, Targets,
};
use crate::likelihood::compact;
use crate::linear::{Affine, map_blocks};
use crate::matrix::Matrix;
use crate::search::Copies;
use crate::search::candidates::Listed;
use crate::tasks::{
    Basis, Centring, Features, HeadLearner, Labelled, LearnerKind, Reader, SourceFeatures, Task, TaskMember,
    TaskOptions, TaskSample, Transfer, sample_sizes,
};
use crate::{Result, Run};

/// The rows from which a learner takes its bins or its centres.
const REFERENCE_ROWS: usize = 4000;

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
    self_training: Entries<Features, SelfTraining>,
    /// One search asks for each model once, so they are kept only for several.
    models: Option<Entries<ModelKey, Vec<Vec<Fitted>>>>,
}

impl Computed {
    /// For searches with the same rows and seed, whose options differ only in `transfer` and `adapt`.
    pub fn for_several_searches() -> Self {
        Self { models: Some(Mutex::default()), ..Self::default() }
    }
}

pub struct FeatureCache<'a> {
    reader: &'a Reader,
    centring: &'a Centring,
    sample: &'a TaskSample,
    /// The rows that models learn from: first those of the sources.
    labelled: Vec<Labelled>,
    options: &'a TaskOptions,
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
        centring: &'a Centring,
        sample: &'a TaskSample,
        labelled: Vec<Labelled>,
        options: &'a TaskOptions,
        computed: Arc<Computed>,
    ) -> Self {
        Self { reader, centring, sample, labelled, options, computed }
    }

    /// The labelled rows in these `features`.
    pub fn get(&self, features: Features, run: &Run) -> Result<Arc<SourceFeatures>> {
        cached(&self.computed.features, features, || {
            let basis = Basis::fit(features, self.reader, self.centring, self.sample.representative(), run)?;
            let (sources, others) = self.labelled.split_at(self.sample.sources);
            SourceFeatures::new(basis, self.centring, sources, others, run)
        })
    }

    /// What `member` says of a task about which nothing is known, on whitened features: by fold, then by penalty.
    pub fn shared_models(
        &self,
        member: &TaskMember,
        wanted: &SharedFits<'_>,
        run: &Run,
    ) -> Result<Vec<Vec<Fitted>>> {
        let Some(models) = &self.computed.models else { return self.fit_shared_models(member, wanted, run) };
        let key = ModelKey {
            member: TaskMember { weight: 0.0, ..member.clone() },
            folds: wanted.folds.map(|(_, folds)| folds.to_vec()),
            penalties: wanted.penalties.to_vec(),
            own_penalty: wanted.own_penalty,
        };
        cached(models, key, || self.fit_shared_models(member, wanted, run)).map(Arc::unwrap_or_clone)
    }

    fn fit_shared_models(
        &self,
        member: &TaskMember,
        wanted: &SharedFits<'_>,
        run: &Run,
    ) -> Result<Vec<Vec<Fitted>>> {
        let features = self.get(member.features, run)?;
        let folds: Vec<Option<usize>> =
            wanted.folds.map_or(vec![None], |(_, folds)| folds.iter().copied().map(Some).collect());
        let allows = |place: usize, task: usize| {
            wanted.folds.is_none_or(|(all, folds)| all.allows(folds[place], task))
        };
        let identity = Arc::new(FittedEncoder::Identity(features.basis.width()));
        let of_head = |head: Affine| Fitted::linear(identity.clone(), head, Vec::new());
        let is_central = member.transfer == Transfer::Central
            && self.options.learner.of_heads() == HeadLearner::Ridge
            && self.sample.sources > 1;
        let models = if is_central {
            let fit = |place: usize, penalty: f64| {
                features.central(|task| allows(place, task), penalty, wanted.own_penalty, run)
            };
            map_blocks(folds.len(), 1, |place| {
                wanted.penalties.iter().map(|&penalty| of_head(fit(place.start, penalty)?)).collect()
            })
        } else {
            self.pooled_models(member, &features, &folds, wanted, run)?
        };
        let models: Vec<Vec<Fitted>> = models.into_iter().collect::<Result<_>>()?;
        if !member.self_training {
            return Ok(models);
        }
        let rows = cached(&self.computed.self_training, member.features, || {
            SelfTraining::new(&features, self.centring, self.sample, run)
        })?;
        let students =
            rows.train(&models.iter().map(|models| &models[0]).collect::<Vec<_>>(), allows, run)?;
        students.into_iter().map(|head| Ok(vec![of_head(head)?])).collect()
    }

    /// Rows of all sampled tasks in these `features`, with or without labels.
    fn reference(&self, features: &SourceFeatures) -> Result<Matrix> {
        let (tasks, basis) = (self.sample.representative(), &features.basis);
        let mut rows = Matrix::zeros(0, basis.width());
        for (task, count) in sample_sizes(&tasks.iter().map(Task::rows).collect::<Vec<_>>(), REFERENCE_ROWS) {
            let own = tasks[task].rows().head(count);
            rows.append_rows(&features.whiten(&basis.expand(&*basis.place(
                &own,
                self.centring,
                &tasks[task].level,
            )?)));
        }
        Ok(rows)
    }

    /// The member's listed learner on the labelled rows of all tasks.
    fn pooled_models(
        &self,
        member: &TaskMember,
        features: &SourceFeatures,
        folds: &[Option<usize>],
        wanted: &SharedFits<'_>,
        run: &Run,
    ) -> Result<Vec<Result<Vec<Fitted>>>> {
        let rows = features.all();
        let (labels, all_folds) =
            (rows.target(self.reader), wanted.folds.map_or(&[][..], |(all, _)| &all.split.folds));
        let loss = self.options.learner.of_heads().loss();
        let (listed, preprocessor) =
            (Listed::find(member.learner.as_deref(), loss)?, &self.reader.preprocessor);
        let reads_columns =
            (self.reader.encoder.is_identity() || member.features.without_side) && !member.features.centred;
        let layout = (reads_columns
            && rows.inputs.columns() == preprocessor.width()
            && member.features.landmarks == 0)
            .then(|| preprocessor.layout().into());
        // The folds choose a linear learner's penalty. Our other learners tune themselves, and copies would fool them.
        let tunes_itself = matches!(listed.kind, LearnerKind::Kernel | LearnerKind::Trees);
        let all: Vec<usize> = (0..labels.rows()).collect();
        let copies = if tunes_itself { Copies::find(&rows.inputs, None, Some(&labels), &all) } else { None };
        let reference = (!listed.is_linear()).then(|| self.reference(features)).transpose()?;
        let encoded = Arc::new(PerFold::shared(Encoded { layout, ..Encoded::plain(rows.inputs) }));
        let foreign = self.reader.coding.clone().map(|coding| {
            let class_weights = self.reader.class_weights.to_vec();
            self.options.foreign.in_units(UserUnits {
                coding,
                weight: self.reader.weight_unit,
                class_weights,
            })
        });
        let learner = (listed.prepare)(LearnerInputs {
            encoded,
            folds: all_folds,
            fixed_weights: Some(&rows.weights),
            penalty: Penalty::Auto,
            context: Context {
                loss,
                reference: reference.as_ref(),
                effort: self.options.effort,
                foreign: foreign.as_ref(),
            },
        })?;
        let penalties: Vec<f64> = wanted.penalties.iter().map(|penalty| penalty * features.unit()).collect();
        Ok(map_blocks(folds.len(), 1, |place| {
            let (fold, nothing) = (folds[place.start], Fold::default());
            let held = fold.map_or(&nothing, |fold| &all_folds[fold]);
            let (labels, mut weights) = (labels.hiding(&held.withheld), held.masked(&rows.weights));
            if let Some(copies) = &copies {
                copies.merge_weights(&mut weights);
            }
            let mut models = learner.fit_each(
                fold,
                &Targets { labels: &labels, soft: None, weights: &weights },
                &penalties,
                run,
            )?;
            for model in &mut models {
                model.predictor.for_each_head(&mut |_, head| *head = compact::head(head));
                model.outputs = self.reader.scores();
            }
            Ok(models)
        }))
    }
}
