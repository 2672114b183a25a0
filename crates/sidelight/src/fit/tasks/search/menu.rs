//! The candidates that the options leave open and that the number of tasks lets us afford.

use crate::fit::tasks::ground::Ground;
use crate::fit::tasks::scene::Scene;
use crate::tasks::{Features, Member, Reader};
use crate::{Adapt, Learner, TaskEncoder, TaskOptions, Transfer};

/// The most numbers in the tasks' own models, for one member.
const HEAD_VALUES: usize = 1 << 25;
/// The most multiplications for one step over all tasks: some seconds' worth.
const WORK: usize = 1 << 37;
/// The penalty on the mean loss where none is tuned.
pub const USUAL_PENALTY: f64 = 1e-3;

pub struct Menu {
    /// Each one's `weight` is its prior.
    pub members: Vec<Member>,
    /// Whether tasks may learn from their own unlabelled rows by way of their neighbours.
    pub spreads_labels: bool,
    /// Whether labelled tasks may get an offset from their own labels.
    pub own_offsets: bool,
}

/// Whether `tasks` can each have their own solve and their own head in this many features.
fn affords(tasks: usize, sources: usize, width: usize, scores: usize) -> bool {
    let solve = width * width * (width / 3 + 4 * sources.min(64));
    tasks.saturating_mul(solve) <= WORK && tasks * (width + 1) * scores <= HEAD_VALUES
}

/// Whether every task can have its scores smoothed, in this many features.
pub fn affords_smoothing(scene: &Scene, width: usize, scores: usize) -> bool {
    scene.size.tasks * (width + 1) * scores <= HEAD_VALUES
        && scene.size.rows.saturating_mul(width * (width + 200)) <= 8 * WORK
}

/// The penalties to try on the mean loss over `labels` rows.
pub fn penalties(features: Features, labels: usize, options: &TaskOptions) -> Vec<f64> {
    let totals = if features.landmarks == 0 { [1.0, 10.0, 100.0, 1000.0] } else { [0.02, 0.2, 2.0, 20.0] };
    match options.penalty {
        Some(penalty) => vec![penalty],
        None if options.is_untuned() => vec![USUAL_PENALTY],
        None if options.learner == Learner::Logistic => {
            totals[..3].iter().map(|total| 0.2 * total / labels as f64).collect()
        }
        None => totals.iter().map(|total| total / labels as f64).collect(),
    }
}

pub fn menu(reader: &Reader, ground: &Ground, scene: &Scene, options: &TaskOptions) -> Menu {
    let (size, scores, sources) = (scene.size, reader.scores(), scene.labels.len());
    let (ridge, adapts) = (options.learner == Learner::Ridge, options.adapt == Adapt::Auto && ground.by_task);
    let linear = options.encoder != TaskEncoder::Kernel;
    let kernel = options.encoder != TaskEncoder::Linear && options.retain_rows;
    let transfers = match options.transfer {
        Transfer::Auto if ground.by_task => vec![Transfer::Pooled, Transfer::Weighted],
        Transfer::Auto => vec![Transfer::Pooled],
        given => vec![given],
    };
    // Many classes need many landmarks, but each labelled task may get a head of its own in them.
    let wanted = if scores > 2 && ridge && options.transfer != Transfer::Central { 1500 } else { 400 };
    let wide =
        wanted.min(HEAD_VALUES / (size.labelled_tasks * scores)).min((4 * ground.labels()).max(256)).max(32);
    let widths = [400, 256, 128, 64].into_iter().skip(if ridge { 0 } else { 2 });
    let narrow =
        widths.map(|width| width.min(wide)).find(|&width| affords(size.tasks, sources, width, scores));
    let has_side = reader.leading < reader.width();

    let mut members = Vec::new();
    for transfer in transfers {
        let individual = matches!(transfer, Transfer::Weighted | Transfer::Nearest);
        let optional = individual && options.transfer == Transfer::Auto;
        for without_side in [false, true].into_iter().take(1 + usize::from(has_side && !options.is_untuned()))
        {
            let columns = if without_side { reader.width() - reader.leading } else { reader.leading };
            let cheap = columns <= 32 || affords(size.tasks.max(1000), sources, columns, scores);
            let landmarks = if individual { narrow.or((!linear).then_some(32)) } else { Some(wide) };
            let landmarks = landmarks.filter(|_| kernel);
            let plain =
                (linear && (cheap || !optional || (landmarks.is_none() && size.tasks < 1000))).then_some(0);
            for landmarks in plain.into_iter().chain(landmarks) {
                for centred in [false, true].into_iter().take(1 + usize::from(adapts)) {
                    // When the labels cannot tell, the model leans towards pooling and leaves levels alone.
                    let prior = if individual { 0.5 } else { 1.0 } * if centred { 0.5 } else { 1.0 };
                    let features = Features { landmarks, centred, without_side };
                    let penalty = options.penalty.unwrap_or(USUAL_PENALTY);
                    members.push(Member {
                        features,
                        transfer,
                        self_training: false,
                        penalty,
                        weight: prior as f32,
                    });
                }
            }
        }
    }
    Menu {
        members,
        spreads_labels: adapts && ridge && options.retain_rows && reader.classifies(),
        own_offsets: ground.by_task && options.transfer != Transfer::Pooled && !options.is_untuned(),
    }
}
