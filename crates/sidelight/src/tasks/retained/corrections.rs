//! Replaces labels in moments, given each row's inputs and its earlier label.
//!
//! The row is subtracted from the nearest group of its class, and added again with its new label. Whichever group it
//! was really in, the first and second moments of all rows come out right, unless the scatter has to be cut off at 0.

use super::deviations::{ScatterChange, column_squares, take_axis};
use super::grouped_rows::Grouping;
use super::row_groups::ClassedRows;
use super::{GroupedRows, Link, RowGroups, TaskGroups};
use crate::data::limits::GROUP_ROWS;
use crate::linear::{dot, squared_distance};
use crate::matrix::Matrix;
use crate::{Result, Run};

/// Some rows of one task, as they were and as they should be.
pub(super) struct CorrectedRows<'a> {
    pub id: &'a str,
    pub earlier: ClassedRows,
    pub corrected: ClassedRows,
}

/// Rows, each with the group that it is to leave.
struct Leaving {
    values: Matrix,
    groups: Vec<usize>,
}

impl Leaving {
    fn new(width: usize) -> Self {
        Self { values: Matrix::zeros(0, width), groups: Vec::new() }
    }

    fn push(&mut self, row: &[f32], group: usize) {
        self.values.push_row(row);
        self.groups.push(group);
    }
}

impl GroupedRows {
    /// Corrects rows of different tasks.
    pub(super) fn correct(
        &mut self,
        tasks: Vec<CorrectedRows<'_>>,
        how: &Grouping<'_>,
        run: &Run,
    ) -> Result<()> {
        let width = self.width();
        let (mut from_pool, mut shared, mut again) =
            (Leaving::new(width), ScatterChange::new(width), Vec::new());
        let all_groups = self.tasks.values().map(|task| &task.own).chain([&self.pool]);
        let sharing = Sharing {
            squares: column_squares(&self.shared_axes),
            freedom: all_groups.map(|groups| f64::from(groups.shared_freedom)).sum(),
            has_label: how.pooled.is_some(),
        };
        // A wild label shrinks the scale of all others, so a link is matched in units of the pool's own spread.
        let variance = column_squares(&self.pool.axes)[0] / self.pool.freedom() as f64;
        let label_weight =
            if sharing.has_label && variance > 0.0 { (1.0 / variance - 1.0).max(0.0) as f32 } else { 0.0 };
        for CorrectedRows { id, earlier, mut corrected } in tasks {
            run.check()?;
            let Some(task) = self.tasks.get_mut(id) else { continue };
            let first_in_pool = from_pool.groups.len();
            let from_own = task.locate(&earlier, &self.pool, label_weight, &mut from_pool);
            if sharing.has_label {
                task.dissolve_links(&self.pool, &mut from_pool, first_in_pool, &mut corrected);
            }
            task.own.remove(&from_own, how.class_weights, &sharing, &mut shared)?;
            task.own.dissolve_small_groups(&mut corrected);
            again.push((id, corrected));
        }
        let moved = self.pool.remove(&from_pool, how.class_weights, &sharing, &mut shared)?;
        for link in self.tasks.values_mut().flat_map(|task| &mut task.links) {
            link.group = moved[link.group as usize] as u32;
        }
        self.shared_axes = shared.applied_to(&self.shared_axes)?;
        self.add(&again, how, run)?;
        self.tasks.values_mut().for_each(|task| task.own.fit_scatter_to_rows());
        self.pool.fit_scatter_to_rows();
        Ok(())
    }
}

/// What the groups of one task need to know of the scatter that all tasks share.
struct Sharing {
    /// Each column's sum of squares.
    squares: Vec<f64>,
    freedom: f64,
    /// Whether the first column is a label, whose part of the scatter is never shared.
    has_label: bool,
}

impl TaskGroups {
    /// Finds the nearest group of its class for each of `rows`. Returns the rows of its own groups; the others lose their
    /// links, and join `from_pool` without their level. A link's label counts `label_weight` more times.
    fn locate(
        &mut self,
        rows: &ClassedRows,
        pool: &RowGroups,
        label_weight: f32,
        from_pool: &mut Leaving,
    ) -> Leaving {
        let (mut from_own, mut left) = (Leaving::new(pool.means.columns()), self.own.counts.clone());
        for (row, &class) in rows.values.iter_rows().zip(&rows.classes) {
            let less_level = |link: &Link| [&[row[0] - link.level], &row[1..]].concat();
            let own = (0..left.len()).filter(|&group| left[group] > 0 && self.own.classes[group] == class);
            let own = least(own, |group| squared_distance(row, self.own.means.row(group)));
            let links =
                (0..self.links.len()).filter(|&at| pool.classes[self.links[at].group as usize] == class);
            let link = least(links, |at| {
                let (row, mean) =
                    (less_level(&self.links[at]), pool.means.row(self.links[at].group as usize));
                squared_distance(&row, mean) + label_weight * (row[0] - mean[0]).powi(2)
            });
            if let Some((at, _)) = link.filter(|link| own.is_none_or(|own| link.1 < own.1)) {
                let link = self.links.remove(at);
                from_pool.push(&less_level(&link), link.group as usize);
            } else if let Some((group, _)) = own {
                left[group] -= 1;
                from_own.push(row, group);
            }
        }
        from_own
    }

    /// A wrong number moved the level of its task's linked rows, and so what they brought to their groups. If one has
    /// joined `from_pool` since position `first`, the others follow it, and go to `again`. Each is taken to lie at its
    /// group's mean, but for its label: the labels' deviations from the level sum to 0.
    fn dissolve_links(
        &mut self,
        pool: &RowGroups,
        from_pool: &mut Leaving,
        first: usize,
        again: &mut ClassedRows,
    ) {
        if from_pool.groups.len() == first {
            return;
        }
        let gone: f32 = (first..from_pool.groups.len())
            .map(|at| from_pool.values[(at, 0)] - pool.means[(from_pool.groups[at], 0)])
            .sum();
        let deviation = -gone / self.links.len() as f32;
        for Link { group, level } in std::mem::take(&mut self.links) {
            let mut row = pool.means.row(group as usize).to_vec();
            row[0] += deviation;
            from_pool.push(&row, group as usize);
            row[0] += level;
            again.push(&row, pool.classes[group as usize]);
        }
    }
}

/// The candidate at the least `distance`, and that distance.
fn least(candidates: impl Iterator<Item = usize>, distance: impl Fn(usize) -> f32) -> Option<(usize, f32)> {
    candidates.map(|candidate| (candidate, distance(candidate))).min_by(|a, b| a.1.total_cmp(&b.1))
}

impl RowGroups {
    /// Subtracts rows. A group that is then too small to hide its rows joins the nearest of its class, if there is one.
    /// Returns the new position of each group that still has rows.
    fn remove(
        &mut self,
        leaving: &Leaving,
        class_weights: &[f32],
        sharing: &Sharing,
        shared: &mut ScatterChange,
    ) -> Result<Vec<usize>> {
        let (earlier, width) = (self.clone(), self.means.columns());
        leaving.groups.iter().for_each(|&group| self.counts[group] -= 1);
        let joined = self.join_small_groups();
        let mut changed = vec![false; joined.len()];
        leaving.groups.iter().for_each(|&group| changed[joined[group]] = true);
        (0..joined.len()).for_each(|group| changed[joined[group]] |= joined[group] != group);

        // A changed group is its parts' means, each as many times as it had rows, less the rows that leave.
        let parts = (0..joined.len()).filter(|&group| changed[joined[group]]);
        let parts =
            parts.map(|group| (earlier.means.row(group), earlier.counts[group] as f32, joined[group]));
        let gone =
            leaving.values.iter_rows().zip(&leaving.groups).map(|(row, &group)| (row, -1.0, joined[group]));
        let terms: Vec<(&[f32], f32, usize)> = parts.chain(gone).collect();
        for &(row, times, group) in terms.iter().filter(|term| self.counts[term.2] > 0) {
            let share = times / self.counts[group] as f32;
            (0..width)
                .for_each(|at| self.means[(group, at)] += share * (row[at] - earlier.means[(group, at)]));
        }
        let mut change = ScatterChange::new(width);
        for (row, times, group) in terms {
            let weight = self.row_weight(group, class_weights);
            let deviation: Vec<f32> =
                row.iter().zip(self.means.row(group)).map(|(value, mean)| value - mean).collect();
            change.push(&deviation, times * weight);
        }
        let positions = self.retain(|count| count > 0);
        match earlier.can_keep_scatter() {
            true => self.axes = change.within(&column_squares(&self.axes)).applied_to(&self.axes)?,
            false => self.change_shared_scatter(change, sharing, shared),
        }
        Ok(joined.into_iter().map(|group| positions[group]).collect())
    }

    /// Moves the counts alone. Returns the group that each has joined, or itself.
    fn join_small_groups(&mut self) -> Vec<usize> {
        let mut joined: Vec<usize> = (0..self.counts.len()).collect();
        for group in 0..joined.len() {
            if self.counts[group] as usize >= GROUP_ROWS {
                continue;
            }
            let others = (0..joined.len()).filter(|&other| {
                other != group && joined[other] == other && self.classes[other] == self.classes[group]
            });
            if let Some((other, _)) =
                least(others, |other| squared_distance(self.means.row(group), self.means.row(other)))
            {
                self.counts[other] += std::mem::take(&mut self.counts[group]);
                joined.iter_mut().filter(|into| **into == group).for_each(|into| *into = other);
            }
        }
        joined
    }

    /// Keeps the groups whose count is `wanted`. Returns the new position of each of those.
    fn retain(&mut self, wanted: impl Fn(u32) -> bool) -> Vec<usize> {
        let kept: Vec<usize> = (0..self.counts.len()).filter(|&group| wanted(self.counts[group])).collect();
        let positions =
            (0..self.counts.len()).map(|group| kept.partition_point(|&own| own < group)).collect();
        self.means = self.means.take_rows(&kept);
        self.classes = kept.iter().map(|&group| self.classes[group]).collect();
        self.counts = kept.iter().map(|&group| self.counts[group]).collect();
        positions
    }

    /// Moves each group that is too small to `again`, as copies of its mean.
    fn dissolve_small_groups(&mut self, again: &mut ClassedRows) {
        for group in (0..self.counts.len()).filter(|&group| (self.counts[group] as usize) < GROUP_ROWS) {
            (0..self.counts[group]).for_each(|_| again.push(self.means.row(group), self.classes[group]));
        }
        self.retain(|count| count as usize >= GROUP_ROWS);
    }

    /// Passes `change` on to the `shared` scatter, all but the part that goes with the label.
    fn change_shared_scatter(
        &mut self,
        change: ScatterChange,
        sharing: &Sharing,
        shared: &mut ScatterChange,
    ) {
        let own = column_squares(&self.axes);
        let mut change =
            change.within(&own.iter().zip(&sharing.squares).map(|(a, b)| a + b).collect::<Vec<_>>());
        if sharing.has_label {
            change.push(&take_axis(&mut self.axes, 0), 1.0);
            let mut axis = change.covariances(0);
            // Where the label's scatter is now too small for its covariances, by Cauchy and Schwarz, it takes the value
            // that makes the axis shortest.
            let of_inputs = own[1..].iter().sum::<f64>()
                + sharing.squares.iter().sum::<f64>() * f64::from(self.shared_freedom)
                    / sharing.freedom.max(1.0);
            let length = dot(&axis[1..], &axis[1..]).sqrt();
            if axis[0] * of_inputs as f32 <= length * length {
                axis[0] = length;
            }
            let root = axis[0].sqrt();
            self.axes = Matrix::zeros(0, axis.len());
            if root.is_normal() {
                axis.iter_mut().for_each(|value| *value /= root);
                self.axes.push_row(&axis);
                change.push(&axis, -1.0);
            }
            change.clear_column(0);
        }
        shared.append(&change);
    }

    /// Rows that have left may have taken degrees of freedom along.
    fn fit_scatter_to_rows(&mut self) {
        self.axes = self.axes.head(self.freedom());
        self.shared_freedom = self.shared_freedom.min((self.freedom() - self.axes.rows()) as u32);
    }
}
