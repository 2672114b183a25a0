//! Gives any task its model.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::lessons::add;
use super::{
    Assignments, Basis, Centring, Graph, Kept, Labelled, Learner, Lessons, Panel, Ragged, Reader, Served,
    Sources, Task, TaskBlend, Transfer, own_offset, place_on, sound,
};
use crate::linear::{Affine, map_blocks};
use crate::matrix::Matrix;
use crate::{Result, Run};

/// The penalty on the offset from a task's own labels, where none was tuned.
pub const USUAL_OWN_PENALTY: f64 = 1.0;
/// The penalty on the offset that carries smoothed scores: small, so that it follows them closely.
const SMOOTHING_PENALTY: f64 = 0.01;

/// The fitted part of one member of the blend.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// Its features.
    pub basis: Basis,
    /// The [head](head_of) of a task about which nothing is known.
    pub pooled: Matrix,
}

/// A model as a row for each score: its slopes, then its intercept.
pub fn head_of(model: &Affine) -> Matrix {
    model.weights.transposed().beside(&Matrix::new(model.outputs(), 1, model.bias.to_vec()))
}

fn model_of(head: &Matrix) -> Affine {
    let width = head.columns() - 1;
    Affine::new(head.t().row_range(0..width).to_matrix(), head.iter_rows().map(|row| row[width]).collect())
}

/// What serving needs and a file need not hold.
struct Ready {
    panel: Panel,
    lessons: Vec<Lessons>,
    pooled: Vec<Affine>,
}

/// Worked out on first use.
#[derive(Clone, Default)]
pub struct Cache(OnceLock<Arc<Ready>>);

impl PartialEq for Cache {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl std::fmt::Debug for Cache {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Cache")
    }
}

/// The sources, and all else that does not grow with the number of tasks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tutor {
    /// How rows are read.
    pub reader: Reader,
    /// How tasks are compared and weighed.
    pub sources: Sources,
    /// Each source's labelled rows.
    pub labelled: Vec<Labelled>,
    /// How far tasks shift.
    pub centring: Centring,
    /// The settings.
    pub blend: TaskBlend,
    /// One for each member of the blend.
    pub parts: Vec<Part>,
    /// The loss.
    pub learner: Learner,
    /// Whether real rows may be kept.
    pub retain_rows: bool,
    /// Empty at first.
    #[serde(skip)]
    pub cache: Cache,
}

/// The offset, on whitened `features`, that turns `scores` into their smoothed values. The first rows
/// have these `labels`: they pull their neighbours, and keep their own scores.
pub fn smoothing_offset(
    placed: &Matrix,
    (features, spread): (&Matrix, f64),
    scores: &Matrix,
    labels: &[f32],
    run: &Run,
) -> Result<Affine> {
    let mut smoothed = scores.clone();
    smoothed.values_mut()[..labels.len()].copy_from_slice(labels);
    Graph::of(placed, run)?.smooth(smoothed.values_mut());
    smoothed.values_mut()[..labels.len()].copy_from_slice(&scores.values()[..labels.len()]);
    let weights = vec![1.0; scores.rows()];
    own_offset(features, scores, (&smoothed, &weights), Learner::Ridge, (SMOOTHING_PENALTY, spread))
}

impl Tutor {
    fn ready(&self, run: &Run) -> Result<&Ready> {
        if let Some(ready) = self.cache.0.get() {
            return Ok(ready);
        }
        // Not inside `get_or_init`: a thread that waits for others here may be handed this same job.
        let mut all = Vec::new();
        for (member, part) in self.blend.members.iter().zip(&self.parts) {
            let sources = if member.is_individual() { &self.labelled[..] } else { &[] };
            let lessons = Lessons::new(&part.basis, &self.centring, sources, &[], run)?;
            if self.learner == Learner::Ridge {
                lessons.keep_moments(run)?;
            }
            all.push(lessons);
        }
        let pooled = self.parts.iter().map(|part| model_of(&part.pooled)).collect();
        let ready = Arc::new(Ready { panel: self.sources.panel(), lessons: all, pooled });
        Ok(self.cache.0.get_or_init(|| ready))
    }

    /// Works out once what every call to [`serve`](Self::serve) needs.
    pub fn prepare(&self, run: &Run) -> Result<()> {
        self.ready(run).map(drop)
    }

    /// The discrepancies of `tasks` (rows) to the sources.
    pub fn compare(&self, tasks: &[Task], run: &Run) -> Result<Matrix> {
        self.sources.compare(&self.ready(run)?.panel, tasks, &self.sources.summarise(tasks), run)
    }

    /// Finds the sources and the model of each of `tasks`, which are some of `total`.
    pub fn serve(&self, tasks: &[Task], total: usize, run: &Run) -> Result<Served> {
        let (ready, summaries) = (self.ready(run)?, self.sources.summarise(tasks));
        let discrepancies = self.sources.compare(&ready.panel, tasks, &summaries, run)?;
        let (mut served, mut weights) = (Served::default(), Vec::with_capacity(tasks.len()));
        let allowance = self.retain_rows.then(|| Kept::allowance(total, self.reader.width()));
        served.totals = self.sources.place(&discrepancies, |place, placement| {
            let task = &tasks[place];
            served.assignments.push(
                &task.id,
                (task.level.rows, task.labels),
                &placement,
                place_on(&self.sources.map, &summaries[place]),
                Assignments::listed(total),
            );
            weights.push(placement.weights.to_vec());
            served.kept.push(task, &summaries[place], self.is_source(task), allowance)
        })?;
        let models = map_blocks(tasks.len(), 8, |block| {
            block.map(|task| self.models(&tasks[task], &weights[task], ready, run)).collect::<Vec<_>>()
        });
        served.heads = vec![Ragged::default(); self.parts.len()];
        for models in models.into_iter().flatten() {
            for (heads, model) in served.heads.iter_mut().zip(models?) {
                heads.push(model.map(|model| head_of(&model).into_values()).unwrap_or_default());
            }
        }
        Ok(served)
    }

    fn is_source(&self, task: &Task) -> bool {
        task.labels > 0 && self.sources.position(&task.id).is_some()
    }

    /// One task's model for each member, or `None` where it is the pooled one.
    fn models(
        &self,
        task: &Task,
        weights: &[(usize, f64)],
        ready: &Ready,
        run: &Run,
    ) -> Result<Vec<Option<Affine>>> {
        let mut models = Vec::with_capacity(self.parts.len());
        for (member, lessons) in self.blend.members.iter().zip(&ready.lessons) {
            let fitted =
                member.is_individual().then(|| lessons.fit(weights, self.learner, &[member.penalty], run));
            models.push(fitted.transpose()?.and_then(|mut models| models.pop()).map(|model| {
                let mut model = lessons.unwhiten(model);
                model.scale(member.weight);
                model
            }));
        }
        let pooled = self.blend.members.iter().all(|member| member.transfer == Transfer::Pooled);
        let left_out = task.labels > 0 && !pooled && !self.is_source(task);
        let own_penalty = self.blend.own_penalty.or(left_out.then_some(USUAL_OWN_PENALTY));
        if let Some((own, penalty)) = task.labelled.as_ref().zip(own_penalty) {
            self.correct(&mut models, &own.inputs, task, ready, |_, (features, spread), scores| {
                own_offset(features, scores, (&own.targets, &own.weights), self.learner, (penalty, spread))
            })?;
        }
        if self.blend.smoothing && task.unlabelled.rows() > 0 {
            run.check()?;
            let own = task.labelled.as_ref().map(|own| own.head(self.reader.most_rows));
            let mut rows = own.as_ref().map_or(task.unlabelled.head(0), |own| own.inputs.clone());
            rows.append_rows(&task.unlabelled);
            let labels = own.as_ref().map_or(&[][..], |own| own.targets.values());
            self.correct(&mut models, &rows, task, ready, |placed, features, scores| {
                smoothing_offset(placed, features, scores, labels, run)
            })?;
        }
        Ok(models)
    }

    /// Adds to a task's `models` the offset that `find` gives for these rows: where they lie, their whitened
    /// features with the spread of those, and their present scores.
    fn correct(
        &self,
        models: &mut [Option<Affine>],
        rows: &Matrix,
        task: &Task,
        ready: &Ready,
        find: impl FnOnce(&Matrix, (&Matrix, f64), &Matrix) -> Result<Affine>,
    ) -> Result<()> {
        let (chosen, mut scores) = (self.blend.adapting(), Matrix::zeros(rows.rows(), self.reader.scores()));
        let (mut places, mut whitened) = Default::default();
        for (member, Part { basis, .. }) in self.parts.iter().enumerate() {
            let placed = basis.place(rows, &self.centring, &task.level);
            let features = basis.expand(&placed);
            scores
                .add_scaled(1.0, &models[member].as_ref().unwrap_or(&ready.pooled[member]).apply(&features));
            if member == chosen {
                whitened = ready.lessons[member].whiten(&features);
                places = placed.into_owned();
            }
        }
        let offset = find(&places, (&whitened, self.parts[chosen].basis.spread), &scores)?;
        add(
            models[chosen].get_or_insert_with(|| ready.pooled[chosen].clone()),
            &ready.lessons[chosen].unwhiten(offset),
        );
        Ok(())
    }

    /// Checks what was read from a file.
    pub fn check(&self) -> Result<()> {
        self.reader.check()?;
        let (width, scores) = (self.reader.width(), self.reader.scores());
        self.sources.check(self.reader.leading)?;
        self.centring.check(width)?;
        self.parts.iter().try_for_each(|part| part.basis.check(width))?;
        let shaped =
            |part: &Part| (part.pooled.rows(), part.pooled.columns()) == (scores, part.basis.width() + 1);
        let fits = self.blend.check().is_ok()
            && self.reader.coding.is_some()
            && (self.reader.classifies() || self.learner == Learner::Ridge)
            && self.parts.len() == self.blend.members.len()
            && self
                .parts
                .iter()
                .zip(&self.blend.members)
                .all(|(part, member)| part.basis.features == member.features)
            && self.parts.iter().all(shaped)
            && self.labelled.len() == self.sources.ids.len()
            && self.labelled.iter().all(|source| source.is_sound(width, scores));
        sound(fits, "sources")
    }
}
