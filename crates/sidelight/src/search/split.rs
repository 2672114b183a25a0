//! What is held out, and what is hidden with it. Every held-out score comes from a [`Split`].

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::RangeInclusive;

use super::HeldOut;
use crate::Run;
use crate::data::{MISSING, Target, folds};
use crate::learners::Fold;

/// Errors are taken to be independent between this many stretches of time. It leaves a standard error 19 degrees of
/// freedom, at which Student's t is within 7% of the normal.
const TIME_CLUSTERS: usize = 20;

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
}

/// How the rows of a table hang together, and which of them were sampled.
pub struct Structure<'a> {
    /// For the whole table.
    pub by: SplitBy<'a>,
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
}

impl Structure<'_> {
    fn sampled<T: Copy>(&self, values: &[T]) -> Vec<T> {
        self.positions.iter().map(|&row| values[row]).collect()
    }

    /// Cuts the sample's labelled rows into at most `count` folds.
    pub fn split(&self, count: usize, run: &Run) -> Split {
        let (groups, time) = match &self.by {
            SplitBy::Rows => (None, None),
            SplitBy::Groups { codes, time } => {
                (Some(self.sampled(codes)), time.as_ref().map(|time| self.sampled(time)))
            }
            SplitBy::Time(time) | SplitBy::Later(time) => (None, Some(self.sampled(time))),
        };
        let target = self.labels.take_rows(self.positions);
        let first = if matches!(self.by, SplitBy::Later(_)) { count / 2 } else { 0 };
        let mut scored =
            folds(&target, groups.as_deref(), time.as_deref(), first + count, &mut run.random("folds"));
        if let Some(time) = time.as_ref().filter(|_| first > 0) {
            // A fold needs earlier labels to learn from. If they do not spread over time, it learns from all others.
            let start = |rows: &[usize]| rows.iter().map(|&row| time[row]).fold(f64::INFINITY, f64::min);
            let (labelled, mut later) = (target.labelled(), scored.clone());
            later.retain(|rows| {
                4 * labelled.iter().filter(|&&row| time[row] < start(rows)).count() > labelled.len()
            });
            if later.len() < 2 {
                let SplitBy::Later(time) = self.by.clone() else { return Split::default() };
                return Structure { by: SplitBy::Time(time), ..*self }.split(count, run);
            }
            scored = later.split_off(later.len().saturating_sub(count));
        }
        if scored.len() < 2 {
            return Split::default();
        }
        let mut clusters: Vec<usize> = (0..target.rows()).collect();
        if let Some(groups) = groups {
            let grouped = clusters.iter_mut().zip(groups).filter(|(_, group)| *group != MISSING);
            grouped.for_each(|(cluster, group)| *cluster = target.rows() + group as usize);
        } else if let Some(time) = time {
            let mut rows = target.labelled();
            rows.sort_by(|&a, &b| time[a].total_cmp(&time[b]));
            rows.iter()
                .enumerate()
                .for_each(|(rank, &row)| clusters[row] = rank * TIME_CLUSTERS / rows.len());
        }
        Split {
            folds: scored.into_iter().map(|rows| self.hold_out(rows)).collect(),
            clusters,
            looks_forward: first > 0,
        }
    }

    /// The fold that scores these sampled rows. It withholds the rest of their groups or of their stretch of time too.
    pub fn hold_out(&self, scored: Vec<usize>) -> Fold {
        let mut hidden = vec![false; self.labels.rows()];
        let rows: Vec<usize> = scored.iter().map(|&row| self.positions[row]).collect();
        rows.iter().for_each(|&row| hidden[row] = true);
        match &self.by {
            SplitBy::Rows => {}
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
                let stretch = self.stretch(time, &rows);
                let within =
                    |row: usize| stretch.as_ref().is_some_and(|stretch| stretch.contains(&time[row]));
                (0..hidden.len()).for_each(|row| hidden[row] |= !self.labels.is_labelled(row) && within(row));
            }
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
        let ((first, last), (start, end)) = (ends(rows)?, ends(&labelled)?);
        let margin = 0.5 * (end - start) / (labelled.len() - 1) as f64;
        (start < end).then_some(first - margin..=last + margin)
    }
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
        let rows = self.scored(folds);
        let clusters = rows.iter().map(|&row| self.clusters[row]).collect();
        HeldOut::new(target.take_rows(&rows), rows.iter().map(|&row| weights[row]).collect(), clusters)
    }
}
