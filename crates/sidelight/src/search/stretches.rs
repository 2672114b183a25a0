//! The folds of a log: stretches of neighbouring rows, each withheld with a margin on both sides.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::split::TIME_CLUSTERS;
use crate::data::Target;

/// Each margin takes at most this share of the labels, so that a fold's model loses a quarter of them at worst.
const MARGIN_SHARE: f64 = 0.125;
/// A class is cut on its own if a fold would otherwise leave less than this share of it to learn from.
const LEAST_CLASS_SHARE: f64 = 0.2;

/// The order of a log's rows.
#[derive(Debug, Clone, PartialEq)]
pub struct Stretches<'a> {
    /// Where each row came.
    pub places: Cow<'a, [f64]>,
    /// Each row's task, if each task is a log of its own.
    pub tasks: Option<Cow<'a, [u32]>>,
    /// The distance between places within which rows are alike.
    pub reach: f64,
}

/// Labelled rows that are cut together, in their order: those of a log, or of a class that has a small part of it to itself.
pub struct Lane(Vec<usize>);

impl Stretches<'_> {
    fn task(&self, row: usize) -> u32 {
        self.tasks.as_ref().map_or(0, |tasks| tasks[row])
    }

    /// The order of these `rows`.
    pub fn take_rows(&self, rows: &[usize]) -> Stretches<'static> {
        Stretches {
            places: rows.iter().map(|&row| self.places[row]).collect(),
            tasks: self.tasks.as_ref().map(|tasks| rows.iter().map(|&row| tasks[row]).collect()),
            reach: self.reach,
        }
    }

    /// A lane for each task's share of these `rows`.
    pub fn lanes_by_task(&self, rows: &[usize]) -> Vec<Lane> {
        let mut rows = rows.to_vec();
        rows.sort_by(|&a, &b| {
            self.task(a).cmp(&self.task(b)).then(self.places[a].total_cmp(&self.places[b]))
        });
        rows.chunk_by(|&a, &b| self.task(a) == self.task(b)).map(|rows| Lane(rows.to_vec())).collect()
    }

    /// The lanes in which these labelled `rows` are cut into `count` folds.
    pub fn lanes(&self, rows: &[usize], labels: &Target, count: usize) -> Vec<Lane> {
        let mut lanes = self.lanes_by_task(rows);
        let (Some(classes), 1) = (labels.classes(), lanes.len()) else { return lanes };
        // Taking a class out moves the cuts of the others, so they are looked at again.
        loop {
            let shared = &lanes[0].0;
            let mut sizes = vec![0; classes];
            shared.iter().for_each(|&row| sizes[labels.class(row)] += 1);
            let mut is_confined = vec![false; classes];
            for scored in cut(&lanes[..1], count) {
                let hidden = self.hidden(&lanes[..1], &scored);
                let mut left = vec![0; classes];
                shared.iter().filter(|&&row| !hidden[row]).for_each(|&row| left[labels.class(row)] += 1);
                for class in 0..classes {
                    is_confined[class] |=
                        f64::from(left[class]) < LEAST_CLASS_SHARE * f64::from(sizes[class]);
                }
            }
            if !is_confined.contains(&true) {
                return lanes;
            }
            let (mut confined, others): (Vec<usize>, Vec<usize>) =
                shared.iter().partition(|&&row| is_confined[labels.class(row)]);
            confined.sort_by_key(|&row| labels.class(row));
            lanes[0] = Lane(others);
            lanes.extend(
                confined
                    .chunk_by(|&a, &b| labels.class(a) == labels.class(b))
                    .map(|rows| Lane(rows.to_vec())),
            );
        }
    }

    /// For each row, whether it is withheld with the `scored` ones. A row of a lane goes only with that lane's.
    pub fn hidden(&self, lanes: &[Lane], scored: &[usize]) -> Vec<bool> {
        let mut is_scored = vec![false; self.places.len()];
        scored.iter().for_each(|&row| is_scored[row] = true);
        let spans: Vec<_> = lanes.iter().map(|lane| self.span(lane, &is_scored)).collect();

        let mut by_task = BTreeMap::<u32, Vec<&RangeInclusive<f64>>>::new();
        for (Lane(rows), span) in lanes.iter().zip(&spans) {
            if let Some(span) = span {
                by_task.entry(self.task(rows[0])).or_default().push(span);
            }
        }
        let is_near = |row: usize| {
            let spans = by_task.get(&self.task(row));
            spans.is_some_and(|spans| spans.iter().any(|span| span.contains(&self.places[row])))
        };
        let mut hidden: Vec<bool> = (0..self.places.len()).map(is_near).collect();
        for (Lane(rows), span) in lanes.iter().zip(&spans) {
            for &row in rows {
                hidden[row] = span.as_ref().is_some_and(|span| span.contains(&self.places[row]));
            }
        }
        hidden
    }

    /// The places of a lane's scored rows, and of the margins beside them.
    fn span(&self, Lane(rows): &Lane, is_scored: &[bool]) -> Option<RangeInclusive<f64>> {
        let first = rows.iter().position(|&row| is_scored[row])?;
        let last = rows.iter().rposition(|&row| is_scored[row])?;
        let place = |rank: usize| self.places[rows[rank]];
        let mut start = place(first) - self.reach;
        let mut end = place(last) + self.reach;
        // A margin ends just short of the first labelled row that it may not take.
        let most = (MARGIN_SHARE * rows.len() as f64) as usize;
        if first > most {
            start = start.max(place(first - most - 1).next_up());
        }
        if last + most + 1 < rows.len() {
            end = end.min(place(last + most + 1).next_down());
        }
        Some(start..=end)
    }

    /// The `lanes`' rows in pieces whose errors are about independent. Each is twice the reach, unless that leaves fewer
    /// pieces than `folds`, or more than are needed.
    pub fn clusters<'l>(&self, lanes: &'l [Lane], folds: usize) -> Vec<&'l [usize]> {
        let mut clusters = Vec::new();
        for Lane(rows) in lanes.iter().filter(|lane| !lane.0.is_empty()) {
            let length = self.places[rows[rows.len() - 1]] - self.places[rows[0]];
            let pieces = (length / (2.0 * self.reach)) as usize;
            let pieces = pieces.min(TIME_CLUSTERS.div_ceil(lanes.len())).max(folds.div_ceil(lanes.len()));
            clusters.extend(rows.chunks(rows.len().div_ceil(pieces.max(1))));
        }
        clusters
    }
}

/// At most `count` folds, each with one stretch of each lane. Their rows are ascending.
pub fn cut(lanes: &[Lane], count: usize) -> Vec<Vec<usize>> {
    let mut folds = vec![Vec::new(); count];
    // Lanes with fewer rows than folds take the folds in turn.
    let mut first = 0;
    for Lane(rows) in lanes {
        let parts = count.min(rows.len());
        for (rank, &row) in rows.iter().enumerate() {
            folds[(first + rank * parts / rows.len()) % count].push(row);
        }
        first += parts;
    }
    folds.retain(|fold| !fold.is_empty());
    folds.iter_mut().for_each(|fold| fold.sort_unstable());
    folds
}
