//! The sampled rows of all tasks as one table, on which the folds are cut and the pooled candidates fitted.
//!
//! First come the labelled rows that the search learns from, task by task, and the sources first. Then come any other
//! labelled rows, which only the final model learns from, and last the rows without a label.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::{Occasion, SampledTable, SideEncoder};
use crate::data::{MISSING, Target, limits};
use crate::encoder::Signals;
use crate::features::{SparseRows, prepare_side};
use crate::learners::{Fold, TrainingRows};
use crate::matrix::Matrix;
use crate::search::Options;
use crate::search::fading::Timeline;
use crate::search::pooled::{note_copies, split_by};
use crate::search::{Copies, OrderedRows, SplitBy, Stretches, Structure};
use crate::side::{Pattern, Problem};
use crate::tasks::{Labelled, Reader, fair_share, leading_within};
use crate::{Result, Run};

/// The most labelled rows that a search learns from.
const MAX_LEARNED_ROWS: usize = 12_000;
/// The rows without a label from which a learner takes its bins or its centres, if no pattern needs more.
const REFERENCE_ROWS: usize = 4000;

pub struct TaskRows {
    pub problem: Problem<'static>,
    /// Its labels, which are those of copies too.
    pub target: Target,
    /// Whether the table has side data or episodes that patterns may learn from.
    pub has_patterns: bool,
    /// The rows that the search learns from, without their inputs.
    pub learned: Labelled,
    /// The first of those of each task, and last their number.
    pub starts: Vec<usize>,
    /// The number of those tasks that are sources.
    pub sources: usize,
    /// The position of each row's task among the labelled ones, or `MISSING`.
    pub tasks: Vec<u32>,
    pub copies: Option<Copies>,
    /// The order of the rows, if each task's are a log that came without times.
    pub log: Option<Stretches<'static>>,
    /// Where the past ends, if rows have times and no episodes.
    pub timeline: Option<Timeline>,
    /// The rows that the search works on: those that it learns from, and some without a label.
    searched: Vec<usize>,
}

impl TaskRows {
    /// Unless some candidate is pooled and so `needs_all`, it has only the rows that the search learns from.
    pub fn new(
        table: SampledTable<'_>,
        options: &Options,
        occasion: Occasion<'_>,
        needs_all: bool,
        run: &Run,
    ) -> Result<Self> {
        let SampledTable { reader, sample, raw, .. } = table;
        let labelled = sample.labelled();
        let (mut all, starts) = learned_rows(&labelled, sample.sources);
        let learned = Labelled { inputs: Matrix::zeros(all.inputs.rows(), 0), ..all.clone() };
        if needs_all {
            for (place, task) in labelled.iter().enumerate() {
                let taken = starts.get(place + 1).map_or(0, |end| end - starts[place]);
                all.append(&task.take_rows(&(taken..task.inputs.rows()).collect::<Vec<_>>()));
            }
        }
        let mut raw_rows: Vec<usize> = all.positions.iter().map(|&position| raw.row_at(position)).collect();
        if needs_all {
            raw_rows.extend(unlabelled_rows(table, &raw_rows, occasion));
        }
        let target = padded(&all.target(reader), raw_rows.len());
        let mut problem = problem_of(table, &all, &raw_rows, needs_all, options, run)?;
        problem.target = Some(Cow::Owned(target.clone()));

        let with_labels = sample.tasks.iter().filter(|task| task.labelled.is_some());
        let codes: HashMap<&str, u32> = with_labels.map(|task| task.id.as_str()).zip(0..).collect();
        let code = |&row: &usize| raw.rows.task.get(row).and_then(|id| codes.get(id).copied());
        let tasks: Vec<u32> = raw_rows.iter().map(|row| code(row).unwrap_or(MISSING)).collect();

        let every_row: Vec<usize> = (0..problem.rows()).collect();
        let reads_order = problem.sequence.is_some();
        let copies = note_copies(&mut problem, &every_row, options.learner, reads_order);
        let places = raw_rows.iter().map(|&row| raw.position(row) as f64).collect();
        // Rows without a label matter only if patterns learn from them.
        let has_patterns = raw.has_patterns();
        let in_order = if has_patterns { problem.rows() } else { learned.inputs.rows() };
        let log = find_log(&problem, in_order, places, &tasks, copies.as_ref());

        let unlabelled =
            (all.inputs.rows()..problem.rows()).take(TrainingRows::most_unlabelled(options.effort));
        let searched = (0..learned.inputs.rows()).chain(unlabelled).collect();
        // An automatic half-life is chosen only where the earlier two thirds predict the rest, so it leaves the past as it is.
        let timeline = Timeline::of(learned.history.times(), options.half_life.given())
            .filter(|_| problem.sequence.is_none());
        Ok(Self {
            problem,
            target,
            has_patterns,
            learned,
            starts,
            sources: sample.sources,
            tasks,
            copies,
            log,
            timeline,
            searched,
        })
    }

    /// The number of labelled rows that the search learns from.
    pub fn labels(&self) -> usize {
        self.learned.inputs.rows()
    }

    /// Whether whole tasks are held out. Otherwise there is one labelled task, and its rows are.
    pub fn by_task(&self) -> bool {
        self.sources > 1
    }

    /// The rows as learners take them. `problem` is its own, with the names of the classes.
    pub fn training_rows<'a>(&self, problem: &'a Problem<'_>) -> TrainingRows<'a> {
        let weightless: Vec<usize> =
            (0..problem.rows()).filter(|&row| problem.label_weight(row) == 0.0).collect();
        TrainingRows::at(problem, self.target.hiding(&weightless), self.searched.clone())
    }

    /// How the rows hang together. Only those that have one of these `labels` are held out.
    pub fn structure<'a>(&'a self, labels: &'a Target) -> Structure<'a> {
        let Problem { groups, sequence, time, .. } = &self.problem;
        let in_one_episode = groups.is_none()
            && sequence
                .as_ref()
                .is_some_and(|all| all.codes()[..self.labels()].iter().all(|&own| own == all.codes()[0]));
        let by = match time {
            _ if self.by_task() => SplitBy::Groups { codes: (&self.tasks).into(), time: None },
            Some(time) if in_one_episode => SplitBy::Time(Cow::Borrowed(time)),
            _ => split_by(&self.problem, self.log.clone()),
        };
        Structure { by, copies: self.copies.as_ref(), labels, positions: &self.searched }
    }

    /// The fold that scores these labelled rows, and withholds all labels of their tasks. Of the tasks' other rows, it withholds
    /// only the copies, the groups and the later ones, so their side data still teaches.
    pub fn hold_out_labels(&self, scored: Vec<usize>) -> Fold {
        let groups = self.problem.groups.as_deref().or(self.problem.sequence.as_deref());
        let by = groups
            .map_or(SplitBy::Rows, |groups| SplitBy::Groups { codes: groups.codes().into(), time: None });
        let tasks: HashSet<u32> = scored.iter().map(|&row| self.tasks[row]).collect();
        let mut fold = Structure { by, ..self.structure(&self.target) }.hold_out(scored);
        self.hide_too(&mut fold, |row| self.target.is_labelled(row) && tasks.contains(&self.tasks[row]));
        self.hide_later(&mut fold);
        fold
    }

    /// Makes `fold` withhold the rows that come after the past, if there is a timeline.
    pub fn hide_later(&self, fold: &mut Fold) {
        if let Some((timeline, times)) = self.timeline.zip(self.problem.time.as_deref()) {
            self.hide_too(fold, |row| times[row] > timeline.cutoff);
        }
    }

    /// Makes `fold` withhold the rows for which `is_hidden` holds too.
    fn hide_too(&self, fold: &mut Fold, is_hidden: impl Fn(usize) -> bool) {
        fold.hidden.iter_mut().enumerate().for_each(|(row, hidden)| *hidden |= is_hidden(row));
        fold.withheld = (0..self.searched.len()).filter(|&row| fold.hidden[self.searched[row]]).collect();
    }

    /// The sets of copies among the rows that the search learns from.
    pub fn sets_of_copies(&self) -> Vec<Vec<usize>> {
        self.copies.as_ref().map_or_else(Vec::new, |copies| copies.among(0..self.labels()))
    }
}

/// A fair share of each of the `labelled` tasks, of which the first are the `sources`; and where each task starts.
fn learned_rows(labelled: &[Labelled], sources: usize) -> (Labelled, Vec<usize>) {
    let (sources, others) = labelled.split_at(sources);
    let most = fair_share(sources.iter().map(|source| source.inputs.rows()), MAX_LEARNED_ROWS);
    let in_sources: usize = sources.iter().map(|source| source.inputs.rows().min(most)).sum();
    let others = leading_within(others, most, MAX_LEARNED_ROWS.saturating_sub(in_sources));
    let mut all = sources[0].head(0);
    let mut starts = vec![0];
    for task in sources.iter().chain(others) {
        all.append(&task.head(most));
        starts.push(all.inputs.rows());
    }
    (all, starts)
}

/// The `labels`, followed by rows without one up to this many `rows`.
fn padded(labels: &Target, rows: usize) -> Target {
    let mut sources: Vec<usize> = (0..labels.rows()).collect();
    sources.resize(rows, 0);
    labels.take_rows(&sources).hiding(&(labels.rows()..rows).collect::<Vec<_>>())
}

/// A random sample of the raw rows that are not `labelled`, in random order.
fn unlabelled_rows(table: SampledTable<'_>, labelled: &[usize], occasion: Occasion<'_>) -> Vec<usize> {
    let SampledTable { raw, reader, .. } = table;
    let labelled: HashSet<usize> = labelled.iter().copied().collect();
    let is_hidden =
        |row: usize| matches!(occasion, Occasion::Fold { hidden, .. } if hidden[raw.position(row)]);
    let mut rows: Vec<usize> =
        (0..raw.len()).filter(|row| !labelled.contains(row) && !is_hidden(*row)).collect();
    rows.sort_by_cached_key(|&row| raw.key(row));
    let wanted = if raw.has_patterns() { SideEncoder::MAX_ROWS } else { REFERENCE_ROWS };
    rows.truncate(wanted.min(limits::VALUES / reader.preprocessor.width() / 2));
    rows
}

/// The problem of these `raw_rows`, of which the first are the `labelled` ones. It has side data and sparse features only
/// if it is `for_pooled` candidates.
fn problem_of(
    table: SampledTable<'_>,
    labelled: &Labelled,
    raw_rows: &[usize],
    for_pooled: bool,
    options: &Options,
    run: &Run,
) -> Result<Problem<'static>> {
    let SampledTable { reader, raw, .. } = table;
    let (features, sparse) = views_of(table, labelled, raw_rows, for_pooled, run)?;
    let mut problem = Problem::of(Cow::Owned(features));
    problem.sparse = sparse.map(Cow::Owned);
    if reader.reads_features() {
        problem.layout = Some(reader.preprocessor.layout().into());
        problem.embeddings = reader.preprocessor.embeddings(reader.coding.as_ref())?;
        if for_pooled {
            problem.signals = Signals::of(&reader.preprocessor, &problem.features, run)?;
        }
        problem.image = reader.preprocessor.image_shape();
    }

    problem.weights =
        raw_rows.iter().map(|&row| raw.weight(row).map(|own| reader.relative_weight(own))).collect();
    if !reader.class_weights.is_empty() {
        let mut factors: Vec<f32> = labelled.labels(reader).map(|label| reader.class_weight(label)).collect();
        factors.resize(raw_rows.len(), 1.0);
        problem.label_weights = Some(factors.into());
    }

    problem.groups =
        raw.rows.groups.as_ref().map(|groups| Cow::Owned(groups.inside(&raw.rows.task).take_rows(raw_rows)));
    problem.sequence = raw.episodes().map(|episodes| Cow::Owned(episodes.take_rows(raw_rows)));
    if reader.has_time {
        problem.time = Some(raw_rows.iter().map(|&row| raw.time(row)).collect());
    } else if problem.sequence.is_some() {
        // The rows are no longer in the order of the table.
        problem.time = Some(raw_rows.iter().map(|&row| raw.position(row) as f64).collect());
    }

    if let Some(side) = raw.rows.side.as_ref().filter(|_| for_pooled) {
        let side = side.take_rows(raw_rows);
        // An encoder that was trained on it has given the notices.
        let run = if table.side.is_some() { run.silenced() } else { run.clone() };
        let usage = Pattern::side_use(options.pattern.as_deref(), &side);
        problem.side = Some(Cow::Owned(prepare_side(&side, &usage, &options.pretrained, &run)?));
    }
    Ok(problem)
}

/// The dense features of these `raw_rows`, and the sparse ones if they are `wanted` and the columns have any.
fn views_of(
    table: SampledTable<'_>,
    labelled: &Labelled,
    raw_rows: &[usize],
    wanted: bool,
    run: &Run,
) -> Result<(Matrix, Option<SparseRows>)> {
    let Reader { preprocessor, encoder, .. } = table.reader;
    let columns = table.reader.plain_columns();
    let read = |rows: &[usize]| -> Result<(Matrix, Option<SparseRows>)> {
        let (dense, sparse) = preprocessor.views(&table.raw.rows.inputs.take_rows(rows), &run.silenced())?;
        if table.reader.reads_features() {
            return Ok((dense.view().column_range(0..columns.len()).to_matrix(), sparse));
        }
        Ok((encoder.apply(&dense)?.view().column_range(columns.clone()).to_matrix(), None))
    };
    let outputs = table.reader.classes().unwrap_or(1);
    if wanted && table.reader.reads_features() && preprocessor.affords_sparse(outputs) {
        return read(raw_rows);
    }
    // The labelled rows have been read already.
    let mut features = labelled.inputs.view().column_range(columns.clone()).to_matrix();
    let unread = &raw_rows[features.rows()..];
    if !unread.is_empty() {
        features.append_rows(&read(unread)?.0);
    }
    Ok((features, None))
}

/// The order of the rows, if nothing else says how they hang together and, among the first `count`, each labelled task's are a log.
fn find_log(
    problem: &Problem<'_>,
    count: usize,
    places: Vec<f64>,
    tasks: &[u32],
    copies: Option<&Copies>,
) -> Option<Stretches<'static>> {
    if problem.time.is_some() || problem.groups.is_some() {
        return None;
    }
    let labels = problem.target.as_deref()?;
    let ordered = OrderedRows {
        features: &problem.features,
        labels,
        side: problem.side.as_deref(),
        places: &places,
        tasks: Some(tasks),
    };
    let mut rows: Vec<usize> = (0..count).filter(|&row| tasks[row] != MISSING).collect();
    rows.sort_by(|&a, &b| places[a].total_cmp(&places[b]));
    let reach = ordered.reach(&rows, copies)?;
    Some(Stretches { places: places.into(), tasks: Some(tasks.to_vec().into()), reach })
}
