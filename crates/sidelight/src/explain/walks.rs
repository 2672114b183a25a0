//! Estimates Shapley values by sampling permutations. A walk gives a background row the explained row's values, one column
//! at a time, and credits each column with the change in the scores. Every second walk takes the reverse order of the one before,
//! which cancels what two columns do together.

use std::ops::Range;

use super::Part;
use crate::Result;
use crate::matrix::Matrix;
use crate::random::Random;

/// About the steps of all walks for one row: a thousand rows then take some seconds.
const STEPS: usize = 512;
/// The fewest and the most walks.
const WALKS: [usize; 2] = [4, 64];
/// Fewer walks than this start from the mean row, since so few background rows would not stand for the table.
pub const MIN_VARIED: usize = 8;
/// The most numbers in the rows that are scored at once.
const BLOCK_VALUES: usize = 1 << 18;

/// The walks for a row of so many columns.
pub fn count(columns: usize) -> usize {
    (STEPS / columns).clamp(WALKS[0], WALKS[1]).next_multiple_of(2)
}

/// One row that is explained.
pub struct Walker<'a> {
    pub row: &'a [f32],
    pub parts: &'a [Part],
    /// The runs of them that take the row's values together, and share the gain equally.
    pub teams: &'a [Range<usize>],
    pub shared_start: usize,
}

impl Walker<'_> {
    /// Adds each part's mean gain in the `scores` to its row of `values`, over one walk from each of the `starts`.
    pub fn add_mean_gains(
        &self,
        starts: &Matrix,
        scores: &dyn Fn(&Matrix) -> Result<Matrix>,
        values: &mut Matrix,
    ) -> Result<()> {
        let (share, mut previous) = (1.0 / starts.rows() as f32, vec![0.0; values.columns()]);
        // Each waiting row, and the team that it was the first to have; none for a start.
        let (mut rows, mut credited) = (Matrix::zeros(0, starts.columns()), Vec::<Option<usize>>::new());
        let mut settle = |rows: &mut Matrix, credited: &mut Vec<Option<usize>>| -> Result<()> {
            for (now, team) in scores(rows)?.iter_rows().zip(credited.drain(..)) {
                let team = team.map_or(0..0, |team| self.teams[team].clone());
                let share = share / team.len() as f32;
                for part in team {
                    let gains = now.iter().zip(&previous).map(|(now, before)| now - before);
                    values.row_mut(part).iter_mut().zip(gains).for_each(|(sum, gain)| *sum += share * gain);
                }
                previous.copy_from_slice(now);
            }
            rows.resize(0, starts.columns());
            Ok(())
        };
        let (mut random, mut order) = (Random::new(0), Vec::new());
        for (walk, start) in starts.iter_rows().enumerate() {
            if walk % 2 == 0 {
                order = random.permutation(self.teams.len())
            } else {
                order.reverse()
            }
            let mut current = start.to_vec();
            for team in [None].into_iter().chain(order.iter().copied().map(Some)) {
                if team.is_none_or(|team| self.take_team(team, &mut current)) {
                    if rows.values().len() >= BLOCK_VALUES {
                        settle(&mut rows, &mut credited)?;
                    }
                    rows.push_row(&current);
                    credited.push(team);
                }
            }
        }
        settle(&mut rows, &mut credited)
    }

    /// Gives the `current` row the parts of this `team`. Returns whether that changed it.
    fn take_team(&self, team: usize, current: &mut [f32]) -> bool {
        let mut has_changed = false;
        for part in &self.parts[self.teams[team].clone()] {
            has_changed |= self.take(part, current);
        }
        has_changed
    }

    /// The same for one part.
    fn take(&self, Part { features, shared, .. }: &Part, current: &mut [f32]) -> bool {
        let changes =
            current[features.clone()] != self.row[features.clone()] || shared.iter().any(|&more| more != 0.0);
        current[features.clone()].copy_from_slice(&self.row[features.clone()]);
        current[self.shared_start..].iter_mut().zip(shared).for_each(|(sum, more)| *sum += more);
        changes
    }
}
