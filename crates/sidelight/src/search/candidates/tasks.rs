//! The candidates for many tasks that the options leave open and that their number lets us afford.

use super::{Listed, Reach};
use crate::search::TableSize;
use crate::search::tasks::{SearchInputs, TaskFolds};
use crate::tasks::{Adapt, Features, LearnerKind, Reader, TaskEncoder, TaskMember, TaskOptions, Transfer};

/// The most numbers in the tasks' own models, for one member.
const HEAD_VALUES: usize = 1 << 25;
/// Numbers in the tasks' own models that are too few to matter: 128 kB.
const FREE_HEAD_VALUES: usize = 1 << 15;
/// The most multiplications for one step over all tasks: some seconds' worth.
const WORK: usize = 1 << 37;
/// The penalty on the mean loss where none is tuned.
const DEFAULT_PENALTY: f64 = 1e-3;
/// The prior of a model without the side data, where that has a regression on the sparse view. A few labelled tasks are poor
/// judges, and the regression has so few features that it does no harm where it is useless. On the clothing reviews, with
/// their stars or their length as side data, 0.1 to 0.3 do alike.
const WITHOUT_REGRESSION: f64 = 0.2;

pub struct TaskCandidates {
    /// Each one's `weight` is its prior.
    pub members: Vec<TaskMember>,
    /// Whether tasks may learn from their own unlabelled rows by way of their neighbours.
    pub spreads_labels: bool,
    /// Whether a pooled model may go on to learn from them. That knows no weights.
    pub self_trains: bool,
    /// Whether most rows to be predicted are in labelled tasks, so that candidates are judged with those tasks' own effects.
    pub holds_out_rows: bool,
    /// Whether labelled tasks may get an offset from their own labels.
    pub own_offsets: bool,
}

/// Whether `tasks` can each have their own solve and their own head in this many features.
fn affords(tasks: usize, sources: usize, width: usize, scores: usize) -> bool {
    let solve = width * width * (width / 3 + 4 * sources.min(64));
    tasks.saturating_mul(solve) <= WORK && tasks * (width + 1) * scores <= HEAD_VALUES
}

/// Whether every task can have its scores smoothed, in this many features.
pub fn affords_smoothing(size: TableSize, width: usize, scores: usize) -> bool {
    size.tasks * (width + 1) * scores <= HEAD_VALUES
        && size.rows.saturating_mul(width * (width + 200)) <= 8 * WORK
}

/// The penalties to try on the mean loss over `labels` rows.
pub fn penalties(features: Features, labels: usize, options: &TaskOptions) -> Vec<f64> {
    let totals = if features.landmarks == 0 { [1.0, 10.0, 100.0, 1000.0] } else { [0.02, 0.2, 2.0, 20.0] };
    match options.penalty {
        Some(penalty) => vec![penalty],
        None if options.is_untuned() => vec![DEFAULT_PENALTY],
        None if options.learner == LearnerKind::Logistic => {
            totals[..3].iter().map(|total| 0.2 * total / labels as f64).collect()
        }
        None => totals.iter().map(|total| total / labels as f64).collect(),
    }
}

/// The listed learners that are tried as the model that all tasks share, beside linear maps of the features.
fn other_learners(
    options: &TaskOptions,
    reader: &Reader,
    width: usize,
) -> impl Iterator<Item = &'static Listed> {
    let is_open = options.encoder == TaskEncoder::Auto && options.penalty.is_none() && options.effort >= 0.5;
    // Another task's numbers, like later ones, often lie past those that were seen.
    let reach = if reader.has_time {
        Reach::Later
    } else if reader.classifies() {
        Reach::Within
    } else {
        Reach::Beyond
    };
    Listed::others(options.learner, width, reader.scores(), reach)
        .into_iter()
        .filter(move |_| is_open || options.learner.is_nonlinear())
}

pub fn task_candidates(
    reader: &Reader,
    folds: &TaskFolds,
    inputs: &SearchInputs,
    options: &TaskOptions,
) -> TaskCandidates {
    let (size, scores, sources) = (inputs.size, reader.scores(), inputs.labels.len());
    let (ridge, adapts) =
        (options.learner != LearnerKind::Logistic, options.adapt == Adapt::Auto && folds.by_task);
    let (linear, kernel) = match (options.learner, options.encoder) {
        (LearnerKind::Trees | LearnerKind::Foreign, _) => (false, false),
        (_, TaskEncoder::Linear) | (LearnerKind::Linear, TaskEncoder::Auto) => (true, false),
        (_, TaskEncoder::Kernel) | (LearnerKind::Kernel, _) => (false, true),
        _ => (true, true),
    };
    let transfers = match options.transfer {
        Transfer::Auto if folds.by_task => vec![Transfer::Pooled, Transfer::Weighted],
        Transfer::Auto => vec![Transfer::Pooled],
        given => vec![given],
    };
    // Many classes need many centres, but each labelled task may get a head of its own in them.
    let wanted = if scores > 2 && ridge && options.transfer != Transfer::Central { 1500.0 } else { 400.0 };
    let wanted = ((wanted * options.effort.sqrt()) as usize).min(Features::MAX_WIDTH);
    let wide =
        wanted.min(HEAD_VALUES / (size.labelled_tasks * scores)).min((4 * folds.labels()).max(256)).max(32);
    // A task's own head has no more numbers than a task has cells, or the model would outgrow its table.
    let cells = size.rows / size.tasks * reader.width();
    let widths = [400, 256, 128, 64].into_iter().skip(if ridge { 0 } else { 2 });
    let widths = widths.filter(|&width| width <= cells || width * size.tasks <= FREE_HEAD_VALUES);
    let narrow =
        widths.map(|width| width.min(wide)).find(|&width| affords(size.tasks, sources, width, scores));
    let has_side = reader.leading < reader.width();

    let has_regression = reader.preprocessor.learned.is_some();

    let mut members = Vec::new();
    for transfer in transfers {
        let individual = matches!(transfer, Transfer::Weighted | Transfer::Nearest);
        let optional = individual && options.transfer == Transfer::Auto;
        for without_side in [false, true].into_iter().take(1 + usize::from(has_side && !options.is_untuned()))
        {
            let columns = if without_side { reader.width() - reader.leading } else { reader.leading };
            let learners = other_learners(options, reader, columns).filter(|_| transfer == Transfer::Pooled);
            // Under "auto" they are for the columns themselves, which have gaps and categories.
            for learner in learners.filter(|_| without_side == has_side || options.learner.is_nonlinear()) {
                members.push(TaskMember {
                    features: Features { landmarks: 0, centred: false, without_side },
                    transfer,
                    self_training: false,
                    learner: learner.name_in_recipe(),
                    penalty: DEFAULT_PENALTY,
                    weight: if without_side && has_regression { WITHOUT_REGRESSION as f32 } else { 1.0 },
                });
            }
            let cheap = columns <= 32 || affords(size.tasks.max(1000), sources, columns, scores);
            let landmarks = if individual { narrow.or((!linear).then_some(32)) } else { Some(wide) };
            let landmarks = landmarks.filter(|_| kernel);
            let plain =
                (linear && (cheap || !optional || (landmarks.is_none() && size.tasks < 1000))).then_some(0);
            for landmarks in plain.into_iter().chain(landmarks) {
                for centred in [false, true].into_iter().take(1 + usize::from(adapts)) {
                    // Each assumption beyond pooling is taken to hold as often as not, and so halves the prior.
                    let prior = if individual { 0.5 } else { 1.0 } * if centred { 0.5 } else { 1.0 };
                    let prior =
                        if without_side && has_regression { WITHOUT_REGRESSION * prior } else { prior };
                    let features = Features { landmarks, centred, without_side };
                    let penalty = options.penalty.unwrap_or(DEFAULT_PENALTY);
                    let member = TaskMember {
                        features,
                        transfer,
                        self_training: false,
                        learner: None,
                        penalty,
                        weight: prior as f32,
                    };
                    members.push(member);
                }
            }
        }
    }
    // The first is fitted if nothing can be held out, and that should be the plainest.
    members.sort_by_key(|member| member.learner.is_some() != options.learner.is_nonlinear());
    let spreads_labels = adapts && ridge && reader.classifies() && (linear || kernel);
    let is_weighted = reader.has_time || !folds.learned.own_weights(reader).is_empty();
    let own_offsets =
        (folds.by_task || reader.has_time) && options.transfer != Transfer::Pooled && !options.is_untuned();
    let [in_others, in_labelled] = size.unlabelled;
    TaskCandidates {
        members,
        spreads_labels,
        // Self-training reads every label of the tasks that a fold allows.
        self_trains: spreads_labels
            && !is_weighted
            && !folds.withholds_shared_rows()
            && options.effort >= 0.5,
        // With time and every row labelled, it is the future of these tasks that is wanted.
        holds_out_rows: own_offsets
            && folds.by_task
            && in_labelled + usize::from(reader.has_time) > in_others,
        own_offsets,
    }
}
