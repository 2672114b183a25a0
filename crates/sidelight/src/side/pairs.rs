//! Pairs of rows, held in memory that grows with the rows and never with their square.

use std::ops::Range;

use super::Problem;
use crate::data::MISSING;
use crate::random::Random;
use crate::{Result, Run, ensure};

/// Each row with the next of its sequence. A row without a sequence or a time, when others have
/// them, is in no pair.
pub fn successors(name: &str, problem: &Problem<'_>, run: &Run) -> Result<Vec<[usize; 2]>> {
    let episode = |row: usize| problem.sequence.as_ref().map_or(0, |sequence| sequence.codes()[row]);
    let time = |row: usize| problem.time.as_ref().map_or(row as f64, |time| time[row]);
    let mut order: Vec<usize> =
        (0..problem.rows()).filter(|&row| episode(row) != MISSING && !time(row).is_nan()).collect();
    order.sort_by(|&a, &b| episode(a).cmp(&episode(b)).then(time(a).total_cmp(&time(b))));
    let counts =
        |&[a, b]: &[usize; 2]| episode(a) == episode(b) && problem.weight(a).min(problem.weight(b)) > 0.0;
    let steps: Vec<[usize; 2]> = order.windows(2).map(|pair| [pair[0], pair[1]]).filter(counts).collect();
    ensure!(
        !steps.is_empty(),
        Input,
        "{name}: no row has a successor, since every sequence has one row; give the rows of an episode \
         the same sequence, or use a pattern that needs no time, such as multi-task"
    );
    if let Some([a, b]) = steps.iter().find(|&&[a, b]| time(a) == time(b)) {
        run.warn(&format!(
            "rows {a} and {b} have the same time, so their order in the table decides which comes first; \
             if they belong to different episodes, give sequence"
        ));
    }
    Ok(steps)
}

/// For each row, the rows that it may be paired with.
#[derive(Debug, Clone)]
pub struct Partners {
    /// Each row's span of `members`, which is ascending and may hold the row itself.
    spans: Vec<Range<u32>>,
    members: Vec<u32>,
}

impl Partners {
    /// The second row of each pair is a partner of the first.
    pub fn of_pairs(rows: usize, pairs: impl IntoIterator<Item = [usize; 2]>) -> Self {
        let distinct = pairs.into_iter().filter(|[a, b]| a != b);
        let mut pairs: Vec<[u32; 2]> = distinct.map(|pair| pair.map(|row| row as u32)).collect();
        pairs.sort_unstable();
        pairs.dedup();
        let mut spans = vec![0..0; rows];
        let mut start = 0;
        for own in pairs.chunk_by(|a, b| a[0] == b[0]) {
            spans[own[0][0] as usize] = start..start + own.len() as u32;
            start += own.len() as u32;
        }
        Self { spans, members: pairs.into_iter().map(|[_, partner]| partner).collect() }
    }

    /// Rows with one code, other than [`MISSING`], are partners.
    pub fn of_groups(codes: &[u32]) -> Self {
        let mut members: Vec<u32> =
            (0..codes.len() as u32).filter(|&row| codes[row as usize] != MISSING).collect();
        members.sort_by_key(|&row| codes[row as usize]);
        let mut spans = vec![0..0; codes.len()];
        let mut start = 0;
        for group in members.chunk_by(|&a, &b| codes[a as usize] == codes[b as usize]) {
            let span = start..start + group.len() as u32;
            start = span.end;
            if group.len() > 1 {
                group.iter().for_each(|&row| spans[row as usize] = span.clone());
            }
        }
        Self { spans, members }
    }

    fn of(&self, row: usize) -> &[u32] {
        &self.members[self.spans[row].start as usize..self.spans[row].end as usize]
    }

    /// Whether this row has a partner.
    pub fn has_any(&self, row: usize) -> bool {
        !self.spans[row].is_empty()
    }

    /// The rows that have a partner.
    pub fn anchors(&self) -> impl Iterator<Item = usize> {
        (0..self.spans.len()).filter(|&row| self.has_any(row))
    }

    /// A random partner of one of the [`anchors`](Self::anchors).
    pub fn draw(&self, row: usize, random: &mut Random) -> usize {
        let partners = self.of(row);
        loop {
            let partner = partners[random.below(partners.len())] as usize;
            if partner != row {
                return partner;
            }
        }
    }

    /// Whether the rows are one, or either is a partner of the other.
    pub fn joins(&self, a: usize, b: usize) -> bool {
        let has = |row: usize, other: usize| self.of(row).binary_search(&(other as u32)).is_ok();
        a == b || has(a, b) || has(b, a)
    }
}
