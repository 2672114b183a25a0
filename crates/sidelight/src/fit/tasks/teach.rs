//! From the sources and a sample of other tasks to all that tasks share.

use serde::{Deserialize, Serialize};

use super::ground::Ground;
use super::sample::Sample;
use super::search::{Scene, search};
use super::workshop::Workshop;
use crate::data::Target;
use crate::error::ensure;
use crate::matrix::Matrix;
use crate::tasks::{Cache, Centring, Comparison, Labelled, Reader, Served, Sources, Task, Tutor, Weighting};
use crate::{Learner, Result, Run, TaskModel, TaskOptions};

/// The most discrepancies on which the prices are settled, beside those between the sources.
const SETTLED_PAIRS: usize = 1 << 21;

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

/// What a fit does not start afresh.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    /// The model that is being extended.
    Earlier(&'a TaskModel),
    /// Each task's discrepancies are shuffled, with this seed.
    Placebo(u64),
}

/// A model that has served no task yet.
pub fn teach(
    reader: &Reader,
    sample: &Sample,
    size: Size,
    options: &TaskOptions,
    start: Option<Start<'_>>,
    run: &Run,
) -> Result<TaskModel> {
    let (tasks, count) = (sample.representative(), sample.sources);
    let earlier = if let Some(Start::Earlier(model)) = start { Some(model) } else { None };
    let rows: Vec<&Matrix> = tasks.iter().map(Task::rows).filter(|rows| rows.rows() > 0).collect();
    let comparison = match earlier {
        Some(model) => model.tutor.sources.comparison.clone(),
        None => Comparison::fit(&rows, reader.leading, &options.discrepancy, run)?,
    };
    let centring = match earlier.filter(|_| !options.retain_rows) {
        Some(model) => model.tutor.centring.clone(),
        None => Centring::fit(&rows),
    };
    let mut sources = Sources::new(comparison, &tasks[..count], options.retain_rows);
    if let Some(Start::Placebo(seed)) = start {
        sources.placebo = Some(seed);
    }
    let compared = &tasks[..tasks.len().min(count + SETTLED_PAIRS / count)];
    run.report("comparing tasks", 0, 1)?;
    let discrepancies = sources.compare(&sources.panel(), compared, &sources.summarise(compared), run)?;
    // In a sample, the sources would count for more than their share.
    let first = if compared.len() < size.tasks && compared.len() >= 2 * count { count } else { 0 };
    let learners = discrepancies.view().row_range(first..compared.len()).to_matrix();
    sources.draw_map(&learners, run)?;

    let mut labelled = sample.labelled();
    let labels: Vec<usize> = labelled[..count].iter().map(|source| source.count).collect();
    let (total, dimension) = (labelled.iter().map(|task| task.count).sum(), sources.comparison.width() + 1);
    let new_workshop = |pieces| Workshop::new(reader, &centring, sample, pieces, options.learner);
    // The blend is chosen again whenever the labels have grown by a quarter, if their rows are there.
    let standing = earlier.filter(|model| !options.retain_rows || 4 * total < 5 * model.searched_labels);
    let (blend, record, searched_labels, workshop) = match (standing, &options.blend) {
        (Some(model), _) => (model.tutor.blend.clone(), model.search.clone(), model.searched_labels, None),
        (None, Some(blend)) => (blend.clone(), None, total, None),
        (None, None) => {
            let ground = Ground::new(&labelled, count, reader, options, run)?;
            let mut workshop = new_workshop(ground.pieces.clone());
            let scene = Scene {
                discrepancies: &discrepancies,
                learners: &learners,
                labels: &labels,
                dimension,
                size,
            };
            let (blend, record) = search(&mut workshop, &ground, &scene, options, run)?;
            (blend, record, total, ground.is_whole.then_some(workshop))
        }
    };
    let mut workshop = workshop.unwrap_or_else(|| new_workshop(labelled.clone()));
    let parts = blend.members.iter().map(|member| workshop.part(member, blend.own_penalty, run));
    let parts = parts.collect::<Result<_>>()?;
    drop(workshop);

    sources.weighting = Weighting::new(blend.rule(), &labels, dimension, [blend.spread, blend.load]);
    sources.weighting.settle(|at| at.totals(&learners), run)?;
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
