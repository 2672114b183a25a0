//! What is held out, and what is hidden with it. Every held-out score comes from a [`Split`].

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::RangeInclusive;

use super::stretches::{self, Stretches};
use super::{Copies, HeldOut};
use crate::Run;
use crate::data::{MISSING, Target, folds, row_key};
use crate::learners::Fold;

/// Errors are taken to be independent between this many stretches of time. It leaves a standard error 19 degrees of
/// freedom, at which Student's t is within 7% of the normal.
pub(super) const TIME_CLUSTERS: usize = 20;

/// What a fold is made of.
#[derive(Debug, Clone, PartialEq)]
pub enum SplitBy<'a> {
    /// Rows, dealt evenly by their labels.
    Rows,
    /// Whole groups, sequences or tasks, given by each row's code. With `time`, folds follow the groups' first times.
    Groups { codes: Cow<'a, [u32]>, time: Option<Cow<'a, [f64]>> },
    /// Stretches of each row's time.
    Time(Cow<'a, [f64]>),
    /// The same, each with all that comes after it, so that a model is judged on its future. The first third is never scored.
    Later(Cow<'a, [f64]>),
    /// Stretches of a log that came without times.
    Log(Stretches<'a>),
}

/// How the rows of a table hang together, and which of them were sampled.
pub struct Structure<'a> {
    /// For the whole table.
    pub by: SplitBy<'a>,
    /// Of the whole table. One row of each set is scored, and the others are withheld with it.
    pub copies: Option<&'a Copies>,
    /// The labels of the whole table that may be held out.
    pub labels: &'a Target,
    /// Each sampled row's position in the table, ascending.
    pub positions: &'a [usize],
}

/// The labelled rows of a sample, cut into folds.
#[derive(Debug, Clone, Default)]
pub struct Split {
    /// There are two or more, or none if the labels are too few to hold any out.
    pub folds: Vec<Fold>,
    /// For each sampled row, a number shared by rows whose errors are not independent.
    clusters: Vec<usize>,
    /// Whether each fold comes after all that its model learns from.
    pub looks_forward: bool,
    /// If the table has copies, the labelled rows of the sample that a scored copy stands for.
    spare_copies: Option<Vec<usize>>,
}

impl Structure<'_> {
    fn sampled<T: Copy>(&self, values: &[T]) -> Vec<T> {
        self.positions.iter().map(|&row| values[row]).collect()
    }

    /// Cuts the sample's labelled rows into at most `count` folds.
    pub fn split(&self, count: usize, run: &Run) -> Split {
        let spare_copies = self.copies.map(|copies| self.spare_copies(copies));
        let target =
            self.labels.take_rows(self.positions).hiding(spare_copies.as_deref().unwrap_or_default());
        let split = match &self.by {
            SplitBy::Log(log) => self.split_log(log, &target, count),
            _ => self.split_distinct(&target, count, run),
        };
        if split.folds.len() < 2 { Split::default() } else { Split { spare_copies, ..split } }
    }

    /// The sampled rows with a label that another row of their set stands for.
    fn spare_copies(&self, copies: &Copies) -> Vec<usize> {
        let (groups, time) = match &self.by {
            SplitBy::Rows => (None, None),
            SplitBy::Groups { codes, .. } => (Some(&codes[..]), None),
            SplitBy::Time(time) | SplitBy::Later(time) => (None, Some(&time[..])),
            SplitBy::Log(log) => (log.tasks.as_deref(), Some(&log.places[..])),
        };
        let mut spare = Vec::new();
        for set in copies.among(self.positions.iter().copied().filter(|&row| self.labels.is_labelled(row))) {
            let kept = representative(&set, groups, time);
            spare.extend(set.into_iter().filter(|&row| row != kept).map(|row| self.in_sample(row)));
        }
        spare
    }

    /// The number in the sample of a sampled row of the table.
    fn in_sample(&self, row: usize) -> usize {
        self.positions.partition_point(|&other| other < row)
    }

    /// Cuts the rows of a `log` that have a label in `target`, which is for the sample.
    fn split_log(&self, log: &Stretches<'_>, target: &Target, count: usize) -> Split {
        let labelled: Vec<usize> = target.labelled().into_iter().map(|row| self.positions[row]).collect();
        let lanes = log.lanes(&labelled, self.labels, count);
        let mut clusters = vec![0; self.positions.len()];
        for (cluster, rows) in log.clusters(&lanes, count).into_iter().enumerate() {
            rows.iter().for_each(|&row| clusters[self.in_sample(row)] = cluster);
        }
        let fold = |rows: Vec<usize>| {
            self.fold(rows.iter().map(|&row| self.in_sample(row)).collect(), log.hidden(&lanes, &rows))
        };
        let folds = stretches::cut(&lanes, count).into_iter().map(fold).collect();
        Split { folds, clusters, ..Split::default() }
    }

    /// Cuts the rows that have a label in `target`, which is for the sample, by their labels, their groups or their times.
    fn split_distinct(&self, target: &Target, count: usize, run: &Run) -> Split {
        let (groups, time) = match &self.by {
            SplitBy::Rows | SplitBy::Log(_) => (None, None),
            SplitBy::Groups { codes, time } => {
                (Some(self.sampled(codes)), time.as_ref().map(|time| self.sampled(time)))
            }
            SplitBy::Time(time) | SplitBy::Later(time) => (None, Some(self.sampled(time))),
        };
        // The earliest of these stretches are only learned from.
        let unscored = if matches!(self.by, SplitBy::Later(_)) { count / 2 } else { 0 };
        let mut scored =
            folds(target, groups.as_deref(), time.as_deref(), unscored + count, &mut run.random("folds"));
        if let (SplitBy::Later(of_table), Some(time), 1..) = (&self.by, &time, unscored) {
            // A fold needs earlier labels to learn from. If they do not spread over time, it learns from all others.
            let labelled = target.labelled();
            scored.retain(|fold| has_enough_earlier_labels(fold, &labelled, time));
            if scored.len() < 2 {
                let by = SplitBy::Time(Cow::Borrowed(of_table));
                return Structure { by, ..*self }.split_distinct(target, count, run);
            }
            scored.drain(..scored.len().saturating_sub(count));
        }
        Split {
            folds: scored.into_iter().map(|rows| self.hold_out(rows)).collect(),
            clusters: clusters(target, groups.as_deref(), time.as_deref()),
            looks_forward: unscored > 0,
            ..Split::default()
        }
    }

    /// The fold that scores these sampled rows. It withholds their copies, and the rest of their groups or of their stretch, too.
    pub fn hold_out(&self, scored: Vec<usize>) -> Fold {
        let mut hidden = vec![false; self.labels.rows()];
        let rows: Vec<usize> = scored.iter().map(|&row| self.positions[row]).collect();
        rows.iter().for_each(|&row| hidden[row] = true);
        match &self.by {
            SplitBy::Rows => {}
            SplitBy::Log(log) => hidden = log.hidden(&log.lanes_by_task(&rows), &rows),
            SplitBy::Later(time) => {
                let start = rows.iter().map(|&row| time[row]).fold(f64::INFINITY, f64::min);
                hidden.iter_mut().zip(time.iter()).for_each(|(hidden, &time)| *hidden |= time >= start);
            }
            SplitBy::Groups { codes, .. } => {
                let held: HashSet<u32> =
                    rows.iter().map(|&row| codes[row]).filter(|&code| code != MISSING).collect();
                hidden.iter_mut().zip(codes.iter()).for_each(|(hidden, code)| *hidden |= held.contains(code));
            }
            SplitBy::Time(time) => {
                if let Some(stretch) = self.stretch(time, &rows) {
                    for (row, hidden) in hidden.iter_mut().enumerate() {
                        *hidden |= !self.labels.is_labelled(row) && stretch.contains(&time[row]);
                    }
                }
            }
        }
        self.fold(scored, hidden)
    }

    /// The fold that scores these sampled rows, and withholds their copies beside the `hidden` rows of the table.
    fn fold(&self, scored: Vec<usize>, mut hidden: Vec<bool>) -> Fold {
        if let Some(copies) = self.copies {
            let are_copies = copies.of_rows(scored.iter().map(|&row| self.positions[row]));
            hidden.iter_mut().zip(are_copies).for_each(|(hidden, is_copy)| *hidden |= is_copy);
        }
        let withheld = (0..self.positions.len()).filter(|&row| hidden[self.positions[row]]).collect();
        Fold { scored, withheld, hidden }
    }

    /// The times of these rows of the table, and on each side half the mean step from one sampled label to the next.
    fn stretch(&self, time: &[f64], rows: &[usize]) -> Option<RangeInclusive<f64>> {
        let labelled: Vec<usize> =
            self.positions.iter().copied().filter(|&row| self.labels.is_labelled(row)).collect();
        let ends = |rows: &[usize]| {
            let times = || rows.iter().map(|&row| time[row]);
            times().reduce(f64::min).zip(times().reduce(f64::max))
        };
        let (first, last) = ends(rows)?;
        let (start, end) = ends(&labelled)?;
        let margin = 0.5 * (end - start) / (labelled.len() - 1) as f64;
        (start < end).then_some(first - margin..=last + margin)
    }
}

/// Returns true if more than a quarter of the `labelled` rows come before all rows of the `fold`.
fn has_enough_earlier_labels(fold: &[usize], labelled: &[usize], time: &[f64]) -> bool {
    let start = fold.iter().map(|&row| time[row]).fold(f64::INFINITY, f64::min);
    4 * labelled.iter().filter(|&&row| time[row] < start).count() > labelled.len()
}

/// Each row's cluster: its group, or else its stretch of time, or else the row alone.
fn clusters(target: &Target, groups: Option<&[u32]>, time: Option<&[f64]>) -> Vec<usize> {
    let mut clusters: Vec<usize> = (0..target.rows()).collect();
    if let Some(groups) = groups {
        for row in (0..groups.len()).filter(|&row| groups[row] != MISSING) {
            clusters[row] = target.rows() + groups[row] as usize;
        }
    } else if let Some(time) = time {
        let mut rows = target.labelled();
        rows.sort_by(|&a, &b| time[a].total_cmp(&time[b]));
        for (rank, &row) in rows.iter().enumerate() {
            clusters[row] = rank * TIME_CLUSTERS / rows.len();
        }
    }
    clusters
}

/// The row of a `set` of copies that stands for all: the earliest. Of several `groups`, any is as likely to have it, so that
/// each keeps its share of rows that they all have.
pub fn representative(set: &[usize], groups: Option<&[u32]>, time: Option<&[f64]>) -> usize {
    let lot = |row: usize| groups.map_or(0, |groups| row_key(set[0] as u64, u64::from(groups[row])));
    let time = |row: usize| time.map_or(0.0, |time| time[row]);
    let first = set.iter().copied().min_by(|&a, &b| lot(a).cmp(&lot(b)).then(time(a).total_cmp(&time(b))));
    first.unwrap_or_default()
}

impl Split {
    /// The number of each fold.
    pub fn all_folds(&self) -> Vec<usize> {
        (0..self.folds.len()).collect()
    }

    /// The rows that these folds score, fold by fold. Out-of-fold scores are always in this order.
    pub fn scored(&self, folds: &[usize]) -> Vec<usize> {
        folds.iter().flat_map(|&fold| &self.folds[fold].scored).copied().collect()
    }

    /// Those rows, given the labels and the weights of the sample.
    pub fn held_out(&self, folds: &[usize], target: &Target, weights: &[f32]) -> HeldOut {
        self.held_out_by_own(folds, target, weights, weights)
    }

    /// The same where some rows have the `weights` of their copies too, beside their `own`.
    ///
    /// A row counts once however often it was copied. Copies only weigh its class, as they do for the model.
    pub fn held_out_by_own(&self, folds: &[usize], target: &Target, weights: &[f32], own: &[f32]) -> HeldOut {
        let balanced = self.spare_copies.as_ref().map(|spare| with_class_totals(target, weights, own, spare));
        let weights = balanced.as_deref().unwrap_or(weights);
        let rows = self.scored(folds);
        let clusters = rows.iter().map(|&row| self.clusters[row]).collect();
        let weights = rows.iter().map(|&row| weights[row]).collect();
        HeldOut::new(target.take_rows(&rows), weights, clusters)
    }
}

/// The rows' `own` weights, scaled so that each class has the total of its `weights` without its `spare` rows.
fn with_class_totals(target: &Target, weights: &[f32], own: &[f32], spare: &[usize]) -> Vec<f32> {
    let Some(count) = target.classes() else { return own.to_vec() };
    let totals = |labels: &Target, weights: &[f32]| {
        let mut totals = vec![0.0; count];
        labels.labelled().into_iter().for_each(|row| totals[target.class(row)] += f64::from(weights[row]));
        totals
    };
    let wanted = totals(target, weights);
    let found = totals(&target.hiding(spare), own);
    let mut scaled = own.to_vec();
    for row in target.labelled() {
        let class = target.class(row);
        scaled[row] *= (wanted[class] / found[class].max(f64::MIN_POSITIVE)) as f32;
    }
    scaled
}
