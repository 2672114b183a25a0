//! From the sources and a sample of other tasks to all that tasks share.

use serde::{Deserialize, Serialize};

use super::fold_views::FoldView;
use super::ground::Ground;
use super::sample::Sample;
use super::scene::Scene;
use super::search::{Stage, search};
use super::side_encoder::SideEncoder;
use super::workshop::Workshop;
use crate::data::Target;
use crate::error::ensure;
use crate::tasks::{Cache, Labelled, Reader, Served, Sources, Tutor};
use crate::{Learner, Result, Run, TaskModel, TaskOptions};

/// How much there is to serve.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Size {
    pub tasks: usize,
    pub labelled_tasks: usize,
    /// In the tasks' samples.
    pub rows: usize,
}

impl Size {
    /// From each task's rows and labels.
    pub fn of(tasks: impl Iterator<Item = [usize; 2]>, most_rows: usize) -> Self {
        tasks.fold(Self::default(), |size, [rows, labels]| Self {
            tasks: size.tasks + 1,
            labelled_tasks: size.labelled_tasks + usize::from(labels > 0),
            rows: size.rows + rows.min(most_rows),
        })
    }
}

/// Refuses options that do not suit the labels or the encoder.
pub fn check_against(options: &TaskOptions, reader: &Reader) -> Result<()> {
    let target = match reader.classifies() {
        true => Target::Classes { codes: Vec::new(), count: 2 },
        false => Target::Numbers(Vec::new()),
    };
    options.scoring.resolve(&target)?;
    let ridge = options.learner == Learner::Ridge;
    ensure!(ridge || reader.classifies(), Options, "the logistic learner is for classes; use ridge");
    let holds_none = reader.encoder.retained_rows() == 0;
    ensure!(
        options.retain_rows || holds_none,
        Options,
        "the encoder holds training rows, which retain_rows forbids; fit it without them too"
    );
    Ok(())
}

/// What a fit starts from, beside its rows.
#[derive(Clone, Copy, Default)]
pub struct Start<'a> {
    /// The model that is being extended.
    pub earlier: Option<&'a TaskModel>,
    /// The seed with which each task's discrepancies are shuffled, for a placebo.
    pub placebo: Option<u64>,
    /// What trained the reader's encoder, and can train it again for a fold.
    pub side: Option<&'a SideEncoder>,
}

/// A model that has served no task yet.
pub fn teach(
    reader: &Reader,
    sample: &Sample,
    size: Size,
    options: &TaskOptions,
    start: Start<'_>,
    run: &Run,
) -> Result<TaskModel> {
    let (scene, earlier) = (Scene::new(reader, sample, size, options, start, run)?, start.earlier);
    let (mut labelled, count) = (sample.labelled(), sample.sources);
    // Once the side data is gone, the encoder cannot be trained again without the tasks that it has seen.
    let can_score = |id: &str| earlier.is_none() || !reader.has_seen_side_of(id);
    let scorable: Vec<bool> = sample.sources().iter().map(|task| can_score(&task.id)).collect();
    let total = sample.tasks.iter().filter(|task| can_score(&task.id)).map(|task| task.labels).sum();
    let has_folds = scorable.iter().filter(|&&scorable| scorable).count() >= count.min(2);
    // The blend is chosen again whenever those labels have grown by a quarter, if their rows are there.
    let standing =
        earlier.filter(|model| !options.retain_rows || !has_folds || 4 * total < 5 * model.searched_labels);
    let ground;
    let new_workshop = |pieces| Workshop::new(reader, &scene.centring, sample, pieces, options.learner);
    let (blend, record, searched_labels, workshop) = match (standing, &options.blend) {
        (Some(model), _) => (model.tutor.blend.clone(), model.search.clone(), model.searched_labels, None),
        (None, Some(blend)) => (blend.clone(), None, total, None),
        (None, None) => {
            ground = Ground::new(&labelled, &scorable, reader, options, run)?;
            let views = FoldView::all((reader, sample), &ground, size, options, start, run)?;
            let (blend, record, workshop) = if views.is_empty() {
                let workshop = new_workshop(ground.pieces.clone());
                let mut stages = [Stage { workshop, ground: &ground, scene: &scene }];
                let (blend, record) = search(&mut stages, reader, &ground, &scene, options, run)?;
                let [Stage { workshop, .. }] = stages;
                (blend, record, ground.is_whole.then_some(workshop))
            } else {
                let mut stages: Vec<_> = views.iter().map(FoldView::stage).collect();
                let (blend, record) = search(&mut stages, reader, &ground, &scene, options, run)?;
                (blend, record, None)
            };
            (blend, record, total, workshop)
        }
    };
    let mut workshop = workshop.unwrap_or_else(|| new_workshop(labelled.clone()));
    let parts = blend.members.iter().map(|member| workshop.part(member, blend.own_penalty, run));
    let parts = parts.collect::<Result<_>>()?;
    drop(workshop);

    let weighting = scene.weighting(blend.rule(), [blend.spread, blend.load], usize::MAX, run)?;
    let (sources, centring) = (Sources { weighting, ..scene.sources }, scene.centring);
    labelled.truncate(count);
    if !options.retain_rows {
        labelled = labelled.iter().map(Labelled::to_stand_ins).collect::<Result<_>>()?;
    }
    let tutor = Tutor {
        reader: reader.clone(),
        sources,
        labelled,
        centring,
        blend,
        parts,
        learner: options.learner,
        retain_rows: options.retain_rows,
        cache: Cache::default(),
    };
    let mut options = options.clone();
    options.pattern.iter_mut().flatten().for_each(crate::Pattern::forget_pairs);
    let columns = earlier.map(|model| model.columns.clone()).unwrap_or_default();
    Ok(TaskModel { tutor, served: Served::default(), options, search: record, searched_labels, columns })
}
