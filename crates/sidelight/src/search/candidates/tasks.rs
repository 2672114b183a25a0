//! The candidates for many tasks that the options leave open and that their number lets us afford.

use super::embedded::{adapted_to_embeddings, add_for_embeddings};
use super::pooled::List;
use super::signals::{adapted_to_signals, add_for_signals};
use super::{BAGGED, FOREIGN, Listed, MAX_NONLINEAR_FEATURES, PROCESS, pooled_candidates};
use crate::encoder::EncoderOptions;
use crate::learners::RandomIntercepts;
use crate::search::tasks::{ComparedTasks, TaskFolds};
use crate::search::{Options, PooledInputs, SideEncoder, TableSize};
use crate::side::{MainLoss, Member, Procedure, Uses};
use crate::signal::ViewKind;
use crate::tasks::{Adapt, Features, LearnerFits, LearnerKind, Reader, TaskMember, Transfer};
use crate::{Result, Run};

/// The most numbers in the tasks' own models, for one member.
const HEAD_VALUES: usize = 1 << 25;
/// Numbers in the tasks' own models that are too few to matter: 128 kB.
const FREE_HEAD_VALUES: usize = 1 << 15;
/// The most multiplications for one step over all tasks: some seconds' worth.
const WORK: usize = 1 << 37;
/// The centres of a shared kernel, for each class. On the tables of `benchmarks/ablation.py`, half as many lose 0.5%.
const CENTRES_PER_CLASS: f64 = 128.0;
/// The most centres of a kernel on one view of a signal.
const VIEW_CENTRES: usize = 256;
/// About 24 candidates with the prior 1 read the views as they are, and 16 centre them. So centring is taken to help as often as not.
const CENTRED_VIEW_PRIOR: f32 = 24.0 / 16.0;
/// Trees stay level past their rows, which serves a new task more often than a few held-out ones can show. It gains 0.2% on tables.
const TREES_PRIOR: f64 = 2.0;
/// The penalty on the mean loss where none is tuned.
const DEFAULT_PENALTY: f64 = 1e-3;
/// The prior of a model without the side data, where that has a regression on the sparse view. A few labelled tasks are poor
/// judges, and the regression has so few features that it does no harm where it is useless. On the clothing reviews, with
/// their stars or their length as side data, 0.1 to 0.3 do alike.
const WITHOUT_REGRESSION: f32 = 0.2;

/// Each candidate's `weight` is its prior.
pub struct TaskCandidates {
    /// Models in the task wrappers. Each is linear in the columns, in a kernel or in a learner's scores.
    pub linear: Vec<TaskMember>,
    /// Candidates of a search without tasks.
    pub pooled: Vec<Member>,
    /// Whether the user gave a pattern that only pooled candidates follow.
    pub needs_pooled_pattern: bool,
    /// Whether a pooled model may go on to learn from the unlabelled rows. That knows no weights.
    pub self_trains: bool,
    /// Whether most rows to be predicted are in labelled tasks, so that candidates are judged with those tasks' own effects.
    pub holds_out_rows: bool,
    /// Whether labelled tasks may get an offset from their own labels.
    pub own_offsets: bool,
}

/// `pooled` are the rows and the options of the pooled candidates.
pub fn task_candidates(
    reader: &Reader,
    folds: &TaskFolds,
    compared: &ComparedTasks,
    options: &Options,
    pooled: (&PooledInputs<'_>, &Options),
    run: &Run,
) -> Result<TaskCandidates> {
    let size = compared.size;
    let linear = linear_candidates(reader, folds, compared, options);
    let adapts = options.adapt == Adapt::Auto && folds.by_task;
    let spreads_labels =
        adapts && reader.classifies() && options.learner != LearnerKind::Logistic && !linear.is_empty();
    let has_weights = reader.has_time || !folds.learned.own_weights(reader).is_empty();
    let own_offsets =
        (folds.by_task || reader.has_time) && options.transfer != Transfer::Pooled && !options.is_untuned();
    Ok(TaskCandidates {
        linear,
        pooled: pooled_members(reader, options, folds.by_task, pooled.0, pooled.1, run)?,
        needs_pooled_pattern: needs_pooled_pattern(options, reader),
        // Self-training reads every label of the tasks that a fold allows.
        self_trains: spreads_labels
            && !has_weights
            && !folds.withholds_shared_rows()
            && options.effort >= 0.5,
        holds_out_rows: own_offsets && folds.by_task && size.predicts_labelled_tasks(reader.has_time),
        own_offsets,
    })
}

/// Whether the options name a pattern that does not shape the representation of the linear candidates.
fn needs_pooled_pattern(options: &Options, reader: &Reader) -> bool {
    let needs_labels = matches!(options.procedure, Procedure::Simultaneous | Procedure::Finetune);
    let shapes = |pattern| reader.has_side_columns() && !needs_labels && SideEncoder::can_learn(pattern);
    !options.pattern.iter().flatten().all(shapes)
}

/// Whether the options leave room for one model that all tasks share as it is.
fn allows_pooling(options: &Options) -> bool {
    match options.transfer {
        Transfer::Auto | Transfer::Pooled => true,
        // The learner is then the central model.
        Transfer::Central => options.names_learner(),
        Transfer::Weighted | Transfer::Nearest => false,
    }
}

/// Whether the search tries the learner that the options name in the task wrappers.
///
/// Such a learner can tell tasks apart by their inputs itself, so its sources are weighted only if that is asked for. A
/// convolutional network or a caller's module costs too much to be trained a dozen times more unasked.
pub fn wraps_learner(options: &Options) -> bool {
    let is_costly = matches!(options.encoder, EncoderOptions::Conv { .. } | EncoderOptions::External { .. });
    let adapts = options.adapt == Adapt::Auto && !is_costly;
    options.names_learner() && (adapts || !allows_pooling(options))
}

/// The one model that the task wrappers fit, if the options name a learner. Of trees, it is the bagged ones, whose scores
/// are means of labels however few those are.
pub fn wrapped_member(options: &Options) -> Member {
    let mut member = Member { pattern: Vec::new(), procedure: Procedure::Auto, ..options.member() };
    // Under trees or an estimator, a network learns from side data alone, and the rows have that representation already.
    let is_network = matches!(member.encoder, EncoderOptions::Dense { .. } | EncoderOptions::Conv { .. });
    if member.encoder == EncoderOptions::Auto || (is_network && options.learner.is_nonlinear()) {
        member.encoder = EncoderOptions::linear();
    }
    let learner = match options.learner {
        LearnerKind::Trees => BAGGED,
        LearnerKind::Foreign => FOREIGN,
        LearnerKind::Kernel => PROCESS,
        _ => return member,
    };
    let frozen = matches!(member.encoder, EncoderOptions::External { .. });
    Member { learner: Some(learner.into()), loss: MainLoss::Squared, frozen, ..member }
}

/// Whether the options leave room for a linear model of the sparse view.
fn allows_sparse(options: &Options) -> bool {
    options.encoder != EncoderOptions::kernel()
        && !options.is_untuned()
        && !options.learner.is_nonlinear()
        && !options.names_learner()
}

/// Whether a search under these options may have pooled candidates.
pub fn may_pool(options: &Options, reader: &Reader) -> bool {
    allows_pooling(options)
        || options.names_learner()
        || needs_pooled_pattern(options, reader)
        || (allows_sparse(options) && reader.preprocessor.sparse_width() > 0)
}

/// The candidates of a search without tasks, but for those that the linear ones already are.
fn pooled_members(
    reader: &Reader,
    options: &Options,
    by_task: bool,
    inputs: &PooledInputs<'_>,
    pooled_options: &Options,
    run: &Run,
) -> Result<Vec<Member>> {
    let rows = &inputs.rows.whole;
    let mut members = Vec::new();
    let has_patterns = rows.side.is_some() || rows.sequence.is_some();
    // With one labelled task, every way to weigh the sources pools them.
    let pools = allows_pooling(options) || (options.names_learner() && !by_task);
    // The plain model is then neither a linear candidate nor a listed learner.
    let needs_plain = pools && options.names_encoder_or_loss();
    if needs_pooled_pattern(options, reader) || (has_patterns && pools) || needs_plain {
        members = pooled_candidates(inputs, pooled_options, run)?;
        members.retain(|member| match member.uses() {
            Uses::Labels => needs_plain,
            Uses::UnlabelledRows => options.adapt == Adapt::Auto || options.pattern.is_some(),
            Uses::SideData => true,
        });
    }

    let plain = Member {
        encoder: EncoderOptions::linear(),
        loss: options.learner.of_heads().loss(),
        weight: prior_without_side(reader).into(),
        ..Member::default()
    };
    let is_open =
        options.encoder == EncoderOptions::Auto && options.penalty.is_none() && options.effort >= 0.5;
    if pools && !needs_plain && (is_open || options.learner.is_nonlinear()) {
        let reach = List::reach_of(inputs);
        let learners =
            Listed::others(options.learner, inputs.table_width(pooled_options), reader.scores(), reach);
        let mut variants = Vec::new();
        for own in learners {
            let weight = plain.weight * if own.kind == LearnerKind::Trees { TREES_PRIOR } else { 1.0 };
            let member = Member { learner: own.name_in_recipe(), weight, ..plain.clone() };
            // Random intercepts also take what a curved law makes of the tasks' places, so the plain process stays.
            if own.name == PROCESS && inputs.intercepts.as_ref().is_some_and(RandomIntercepts::matter) {
                let half = Member { weight: weight / 2.0, ..member };
                variants.extend([half.clone(), Member { random_intercepts: true, ..half }]);
            } else {
                variants.push(member);
            }
        }
        let learners = adapted_to_embeddings(variants, inputs, pooled_options);
        members.extend(adapted_to_signals(learners, inputs, pooled_options));
        // The tasks' linear models are solved from sums in single precision, which lose the small axes of collinear columns. Where a
        // process is not tried, ridge regression on the rows keeps those, and all that the tasks' principal components leave out.
        let is_wide = inputs.table_width(pooled_options) > MAX_NONLINEAR_FEATURES && rows.sparse.is_none();
        if is_wide && options.learner == LearnerKind::Auto {
            members.push(Member { learner: Some("ridge".into()), ..plain.clone() });
        }
    }
    if pools && !needs_plain {
        let glm = super::glm_member(&inputs.rows, pooled_options);
        members.extend(glm.map(|member| Member { weight: plain.weight, ..member }));
    }
    if rows.sparse.is_some() && allows_sparse(options) {
        let sparse = Member { penalty: pooled_options.penalty, ..plain };
        if reader.classifies() && matches!(options.learner, LearnerKind::Auto | LearnerKind::Linear) {
            members.push(Member { loss: MainLoss::Softmax, ..sparse.clone() });
        }
        members.push(sparse);
    }
    if pools && !needs_pooled_pattern(options, reader) {
        add_for_embeddings(&mut members, inputs, pooled_options, options.adapt == Adapt::Auto);
        add_for_signals(&mut members, inputs, pooled_options, options.adapt == Adapt::Auto);
    }
    Ok(members)
}

fn prior_without_side(reader: &Reader) -> f32 {
    if reader.preprocessor.learned.is_some() && reader.has_side_columns() { WITHOUT_REGRESSION } else { 1.0 }
}

/// Each way to transfer, on each set of features. The plainest comes first.
fn linear_candidates(
    reader: &Reader,
    folds: &TaskFolds,
    compared: &ComparedTasks,
    options: &Options,
) -> Vec<TaskMember> {
    if options.names_learner() {
        return if wraps_learner(options) && folds.by_task {
            wrapped_candidates(reader, options)
        } else {
            Vec::new()
        };
    }
    let transfers = match options.transfer {
        Transfer::Auto if folds.by_task => vec![Transfer::Pooled, Transfer::Weighted],
        Transfer::Auto => vec![Transfer::Pooled],
        given => vec![given],
    };
    let tries_without_side = reader.has_side_columns() && !options.is_untuned();
    let tries_centring = options.adapt == Adapt::Auto && folds.by_task;
    let costs = Costs {
        reader,
        options,
        size: compared.size,
        sources: compared.labels.len(),
        labels: folds.labels(),
    };

    let mut members = Vec::new();
    for transfer in transfers {
        let is_individual = matches!(transfer, Transfer::Weighted | Transfer::Nearest);
        for without_side in either(tries_without_side) {
            let columns = if without_side { reader.plain_columns().len() } else { reader.leading };
            for landmarks in costs.landmarks(columns, is_individual) {
                for centred in either(tries_centring) {
                    let features = Features { landmarks, centred, without_side, ..Features::default() };
                    members.push(candidate(transfer, features, reader));
                }
            }
        }
    }
    // The variants of the linear model share one prior, and so do those of the kernel.
    let kind = |member: &TaskMember| (member.features.landmarks > 0, member.features.without_side);
    let unshared = members.clone();
    for member in &mut members {
        let variants = unshared.iter().filter(|other| kind(other) == kind(member));
        let prior = if member.features.without_side { prior_without_side(reader) } else { 1.0 };
        member.weight *= prior / variants.map(|other| other.weight).sum::<f32>();
    }
    if options.adapt == Adapt::Auto
        && compared.size.tasks > 1
        && options.leaves_model_open()
        && allows_pooling(options)
    {
        members.extend(centred_views(reader, &costs));
    }
    members
}

/// A pooled model on each view of the signals, once that is centred within each task. Sensors differ in their gain and their place, which
/// mostly shift a view. With one labelled task nothing can test that, so its prior decides.
fn centred_views(reader: &Reader, costs: &Costs<'_>) -> Vec<TaskMember> {
    let mut members = Vec::new();
    if !reader.preprocessor.has_signals() || !reader.reads_features() {
        return members;
    }
    for view in ViewKind::ALL {
        for landmarks in [0, costs.shared_centres().min(VIEW_CENTRES)] {
            let features = Features {
                landmarks,
                centred: true,
                without_side: reader.has_side_columns(),
                learner: None,
                view: Some(view),
            };
            members.push(TaskMember {
                weight: CENTRED_VIEW_PRIOR,
                ..candidate(Transfer::Pooled, features, reader)
            });
        }
    }
    members
}

/// The learner that the options name, in each wrapper. The plain learner is a pooled candidate.
fn wrapped_candidates(reader: &Reader, options: &Options) -> Vec<TaskMember> {
    let (transfer, fits) = match allows_pooling(options) {
        true => (Transfer::Pooled, LearnerFits::Pooled),
        false => (options.transfer, LearnerFits::Weighted),
    };
    let mut members = Vec::new();
    for without_side in either(reader.has_side_columns()) {
        for centred in either(options.adapt == Adapt::Auto) {
            if centred || transfer != Transfer::Pooled {
                let features =
                    Features { landmarks: 0, centred, without_side, learner: Some(fits), view: None };
                members.push(candidate(transfer, features, reader));
            }
        }
    }
    members
}

/// Without a choice, and if that `is_tried` with it too.
fn either(is_tried: bool) -> impl Iterator<Item = bool> {
    [false].into_iter().chain(is_tried.then_some(true))
}

/// The candidate with its prior. Each assumption beyond pooling is taken to hold as often as not, and so halves that.
fn candidate(transfer: Transfer, features: Features, reader: &Reader) -> TaskMember {
    let member =
        TaskMember { features, transfer, self_training: false, penalty: DEFAULT_PENALTY, weight: 1.0 };
    let assumptions = i32::from(member.is_individual()) + i32::from(features.centred);
    let prior = if features.without_side { prior_without_side(reader) } else { 1.0 };
    TaskMember { weight: prior * 0.5f32.powi(assumptions), ..member }
}

/// What decides which features a linear candidate can afford.
struct Costs<'a> {
    reader: &'a Reader,
    options: &'a Options,
    size: TableSize,
    sources: usize,
    /// The labelled rows that the search learns from.
    labels: usize,
}

impl Costs<'_> {
    /// The numbers of kernel centres to try on these `columns`, where 0 is the columns themselves. A candidate that
    /// `is_individual` is solved for each task.
    fn landmarks(&self, columns: usize, is_individual: bool) -> Vec<usize> {
        let (linear, kernel) = match (self.options.learner, &self.options.encoder) {
            (_, EncoderOptions::Linear { .. }) | (LearnerKind::Linear, EncoderOptions::Auto) => (true, false),
            (_, EncoderOptions::Kernel { .. }) | (LearnerKind::Kernel, _) => (false, true),
            _ => (true, true),
        };
        let centres = match (kernel, is_individual) {
            (false, _) => None,
            (true, false) => Some(self.shared_centres()),
            (true, true) => self.own_centres().or((!linear).then_some(32)),
        };
        let is_optional = is_individual && self.options.transfer == Transfer::Auto;
        let is_cheap = columns <= 32 || self.affords(self.size.tasks.max(1000), columns);
        let is_last_resort = centres.is_none() && self.size.tasks < 1000;
        let plain = (linear && (is_cheap || !is_optional || is_last_resort)).then_some(0);
        // Beside a weighted linear model, a weighted kernel gains nothing, and takes a quarter of a fit.
        plain.into_iter().chain(centres.filter(|_| !is_optional || plain.is_none())).collect()
    }

    /// The centres of a kernel model that all tasks share. Many classes need many, but each labelled task may get a head of
    /// its own in them.
    fn shared_centres(&self) -> usize {
        let Options { learner, transfer, effort, .. } = *self.options;
        let scores = self.reader.scores();
        let classes =
            if learner == LearnerKind::Logistic || transfer == Transfer::Central { 2 } else { scores };
        let wanted = (CENTRES_PER_CLASS * classes.clamp(2, 12) as f64 * effort.sqrt()) as usize;
        let affordable = (HEAD_VALUES / (self.size.labelled_tasks * scores)).min(Features::MAX_WIDTH);
        wanted.min(affordable).min((4 * self.labels).max(256)).max(32)
    }

    /// The centres of a kernel model for each task, if any are affordable.
    fn own_centres(&self) -> Option<usize> {
        let widths =
            if self.options.learner == LearnerKind::Logistic { &[128, 64][..] } else { &[400, 256, 128, 64] };
        // A task's own head has no more numbers than a task has cells, or the model would outgrow its table.
        let cells = self.size.rows / self.size.tasks * self.reader.width();
        let fitting =
            widths.iter().filter(|&&width| width <= cells || width * self.size.tasks <= FREE_HEAD_VALUES);
        fitting
            .map(|&width| width.min(self.shared_centres()))
            .find(|&width| self.affords(self.size.tasks, width))
    }

    /// Whether this many `tasks` can each have their own solve and their own head on features of this `width`.
    fn affords(&self, tasks: usize, width: usize) -> bool {
        let solve = width * width * (width / 3 + 4 * self.sources.min(64));
        tasks.saturating_mul(solve) <= WORK && tasks * (width + 1) * self.reader.scores() <= HEAD_VALUES
    }
}

/// The penalties that `member` tries on the mean loss over this many `labels`.
pub fn penalties(member: &TaskMember, labels: usize, options: &Options) -> Vec<f64> {
    // A head on one fit of a learner only scales its scores, as calibration does.
    let only_scales = member.features.learner.is_some() && !member.is_individual();
    if options.penalty.is_some() || options.is_untuned() || only_scales {
        return vec![member.penalty];
    }
    let totals =
        if member.features.landmarks == 0 { [1.0, 10.0, 100.0, 1000.0] } else { [0.02, 0.2, 2.0, 20.0] };
    if options.learner == LearnerKind::Logistic {
        return totals[..3].iter().map(|total| 0.2 * total / labels as f64).collect();
    }
    let mut totals = totals.to_vec();
    // Clean, collinear columns need less. Under "auto", the pooled learners tune their own penalty and serve those.
    let is_only_linear = matches!(options.learner, LearnerKind::Linear | LearnerKind::Ridge);
    if is_only_linear && member.features.landmarks == 0 && !member.is_individual() {
        // The tasks' sums are in single precision, whose rounding would swamp a still smaller penalty.
        totals.extend([0.1, 0.01, 1e-3, 1e-4]);
    }
    totals.iter().map(|total| total / labels as f64).collect()
}
