//! Centring, weighted transfer and self-training around a learner that has no closed form.
//!
//! A million tasks cannot each have a forest. So the learner is fitted a few times, its scores become the features of a
//! [`Basis`], and each task is linear in those, as it would be in a kernel's.
//!
//! | Wrapper | The learner is fitted to |
//! |---|---|
//! | Centring | The rows less their task's shift |
//! | Weighted transfer | Each of a few clusters of similar sources, under the mean of their weights on all sources |
//! | Self-training | Its own guesses, smoothed within each task |
//!
//! These features have learned from labels. So each view of the folds has its own, which have not seen the tasks that it scores.

use std::borrow::Cow;

use super::ComparedTasks;
use super::compared::TUNING_TASKS;
use super::pooled::pooled_options;
use crate::encoder::FittedEncoder;
use crate::learners::{Fold, SelfTraining, TrainingRows};
use crate::likelihood::{Link, compact};
use crate::linear::{default_gamma, map_blocks};
use crate::matrix::Matrix;
use crate::search::candidates::wrapped_member;
use crate::search::{Options, PooledInputs, try_members};
use crate::side::{MainLoss, Problem};
use crate::tasks::{Basis, Features, LearnerFits, Reader, Rule, SourceFeatures, TaskSample, Transfer};
use crate::{Error, Result, Run, ensure};

/// The most clusters of sources. It is the most folds that a search has, so a model costs no more than validating one does.
const MAX_CLUSTERS: usize = 8;
/// Self-training takes this many rows for each label, and no fewer than the least. A learner's time may grow with their square.
const ROWS_PER_LABEL: usize = 4;
const LEAST_ROWS: usize = 4000;

/// What the learner is fitted to.
pub struct Wrapping<'a> {
    /// The labelled rows in the columns that the learner reads, centred if the wrappers say so.
    pub rows: &'a SourceFeatures,
    /// The tasks whose labels it may not see.
    pub scored: &'a [usize],
    pub reader: &'a Reader,
    pub compared: &'a ComparedTasks,
    pub sample: &'a TaskSample,
    pub options: &'a Options,
    pub run: &'a Run,
}

impl Wrapping<'_> {
    /// The scores of the learner's `fits`, side by side.
    pub fn basis(&self, fits: LearnerFits) -> Result<Basis> {
        let models = match fits {
            LearnerFits::Pooled => vec![self.pooled()?],
            LearnerFits::SelfTrained => vec![self.self_trained()?],
            LearnerFits::Weighted => self.weighted()?,
        };
        let models = FittedEncoder::Beside(models);
        let most = Features::MAX_WIDTH;
        ensure!(models.width() <= most, Limit, "transfer around a learner takes at most {most} classes");
        let spread = default_gamma(&models.transform(&self.rows.all().inputs)?).recip();
        let Basis { features, encoder: columns, .. } = &self.rows.basis;
        let steps = columns.parts().iter().cloned().chain([models]).collect();
        Ok(Basis::of_steps(*features, steps, self.reader.width(), spread.into()))
    }

    fn is_allowed(&self, task: usize) -> bool {
        !self.scored.contains(&task) && self.rows.task(task).weight() > 0.0
    }

    fn pooled(&self) -> Result<FittedEncoder> {
        let allowed = (0..self.rows.tasks()).filter(|&task| self.is_allowed(task));
        let by_size: Vec<_> = allowed.map(|task| (task, self.rows.task(task).count as f64)).collect();
        self.fit_to_tasks(&by_size)
    }

    fn self_trained(&self) -> Result<FittedEncoder> {
        let labels: usize = (0..self.rows.tasks()).map(|task| self.rows.task(task).inputs.rows()).sum();
        let most = (ROWS_PER_LABEL * labels).max(LEAST_ROWS);
        let rows = SelfTraining::new(self.rows, &self.compared.centring, self.sample, most, self.run)?;
        let fit = |features: &Matrix, targets: &Matrix| self.fit(features, targets, None);
        let link =
            if wrapped_member(self.options).loss == MainLoss::Squared { Link::Identity } else { Link::Logit };
        rows.train(self.pooled()?, link, |task| self.is_allowed(task), fit, self.run)
    }

    fn weighted(&self) -> Result<Vec<FittedEncoder>> {
        let ComparedTasks { discrepancies, .. } = self.compared;
        let count = self.sample.sources;
        let rule = if self.options.transfer == Transfer::Nearest { Rule::Nearest } else { Rule::Weighted };
        let weighting = self.compared.weighting(
            rule,
            self.options.factors(self.reader.classifies()),
            TUNING_TASKS,
            self.run,
        )?;
        let fit_cluster = |cluster: &[usize]| {
            let mut weigher = weighting.weigher();
            let mut sums = vec![0.0; count];
            for &source in cluster {
                let to = |other| {
                    if self.is_allowed(other) { discrepancies[(source, other)] } else { f32::INFINITY }
                };
                weigher.weigh(&(0..count).map(to).collect::<Vec<_>>());
                weigher.weights.iter().for_each(|&(other, weight)| sums[other] += weight);
            }
            let mut weights: Vec<_> = sums.into_iter().enumerate().filter(|(_, sum)| *sum > 0.0).collect();
            // The rows keep their total weight, on which a learner's penalty depends.
            let labels: usize = weights.iter().map(|&(source, _)| self.rows.task(source).count).sum();
            weights.iter_mut().for_each(|(_, sum)| *sum *= labels as f64 / cluster.len() as f64);
            self.fit_to_tasks(&weights)
        };

        let sources: Vec<usize> = (0..count).filter(|&source| self.is_allowed(source)).collect();
        let affordable = Features::MAX_WIDTH / self.reader.likelihood().outputs();
        let clusters = clusters(&sources, discrepancies, affordable.clamp(1, MAX_CLUSTERS));
        ensure!(!clusters.is_empty(), Input, "a fold leaves no labelled task to learn from");
        map_blocks(clusters.len(), 1, |place| fit_cluster(&clusters[place.start])).into_iter().collect()
    }

    /// The learner on the rows of these tasks, each of which has this total weight.
    fn fit_to_tasks(&self, weights: &[(usize, f64)]) -> Result<FittedEncoder> {
        ensure!(!weights.is_empty(), Input, "a fold leaves no labelled task to learn from");
        let rows = self.rows.stacked(weights);
        self.fit(&rows.inputs, &rows.targets, Some(&rows.weights))
    }

    /// The map from `features` to the learner's score for each class, or to its number. The `targets` are compact.
    fn fit(&self, features: &Matrix, targets: &Matrix, weights: Option<&[f32]>) -> Result<FittedEncoder> {
        let Self { reader, options, run, .. } = *self;
        let target = compact::labels(reader.likelihood(), targets);
        let reads_columns = reader.reads_features() && features.columns() == reader.preprocessor.width();
        let problem = Problem {
            target: Some(Cow::Borrowed(&target)),
            weights: weights.map(Cow::Borrowed),
            image: reader.preprocessor.image_shape().filter(|_| reads_columns),
            ..Problem::of(Cow::Borrowed(features))
        };
        let all: Vec<usize> = (0..features.rows()).collect();
        let weightless: Vec<usize> =
            all.iter().copied().filter(|&row| problem.label_weight(row) == 0.0).collect();
        let nothing_hidden = Fold { hidden: vec![false; all.len()], ..Fold::default() };
        let inputs = PooledInputs::of(
            TrainingRows::at(&problem, target.hiding(&weightless), all),
            nothing_hidden,
            None,
        );

        let options = pooled_options(options, None, reader);
        let members = [wrapped_member(&options)];
        let mut fitted =
            try_members(&members, &inputs, &options, &run.without_progress(), |candidate, run| {
                candidate.fit_all(run)
            })?;
        Ok(fitted.remove(0).map_err(|error| Error::Input(error.to_string()))?.into_encoder())
    }
}

/// The `sources` in at most `most` clusters, by Gonzalez's rule: each next centre is the source that is farthest from those so far.
fn clusters(sources: &[usize], discrepancies: &Matrix, most: usize) -> Vec<Vec<usize>> {
    let distance = |a: usize, b: usize| if a == b { -1.0 } else { discrepancies[(a, b)] };
    let nearest = |source: usize, centres: &[usize]| {
        let distances = centres.iter().map(|&centre| distance(source, centre)).enumerate();
        distances.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((0, f32::INFINITY))
    };
    let mut centres = Vec::new();
    while centres.len() < most.min(sources.len()) {
        let farthest =
            sources.iter().max_by(|&&a, &&b| nearest(a, &centres).1.total_cmp(&nearest(b, &centres).1));
        centres.extend(farthest.copied());
    }
    let mut clusters = vec![Vec::new(); centres.len()];
    for &source in sources {
        clusters[nearest(source, &centres).0].push(source);
    }
    clusters
}
