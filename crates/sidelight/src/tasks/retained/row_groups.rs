//! Some rows as the means of small groups and one scatter around them.

use std::collections::BTreeMap;

use super::deviations::{column_squares, exposes_a_row, hide_exposed_rows, principal_axes, take_axis};
use super::grouped_rows::Grouping;
use crate::Result;
use crate::data::limits;
use crate::linear::{column_means, groups_within_kinds, nearest};
use crate::matrix::Matrix;

/// Rows, each with its class; 0 where there are no classes.
#[derive(Debug, Clone)]
pub(super) struct ClassedRows {
    pub values: Matrix,
    pub classes: Vec<u32>,
    /// For rows without labels, the class that the model gives each; or else empty.
    pub predicted: Vec<u32>,
}

impl ClassedRows {
    pub fn new(values: Matrix, classes: Vec<u32>) -> Self {
        Self { values, classes, predicted: Vec::new() }
    }

    pub fn push(&mut self, row: &[f32], class: u32) {
        self.values.push_row(row);
        self.classes.push(class);
    }
}

/// Groups of nearby rows of one class. Together with the scatter, they have the rows' exact first and second moments.
#[derive(Debug, Clone, PartialEq)]
pub struct RowGroups {
    /// The rows in each group.
    pub counts: Vec<u32>,
    pub classes: Vec<u32>,
    pub means: Matrix,
    /// `A`, where `AᵀA` is the part of the scatter within the groups that is kept here. Each row counts in it with
    /// the weight of its class.
    pub axes: Matrix,
    /// The degrees of freedom of the rest, which joined the scatter that all tasks share.
    pub shared_freedom: u32,
}

impl RowGroups {
    /// Of no rows.
    pub fn new(width: usize) -> Self {
        let empty = Matrix::zeros(0, width);
        Self { counts: Vec::new(), classes: Vec::new(), means: empty.clone(), axes: empty, shared_freedom: 0 }
    }

    /// Groups whose scatter is that of `deviations`.
    pub fn with_scatter(
        counts: Vec<u32>,
        classes: Vec<u32>,
        means: Matrix,
        deviations: Matrix,
    ) -> Result<Self> {
        let groups = Self { counts, classes, means, axes: principal_axes(deviations)?, shared_freedom: 0 };
        Ok(Self { axes: groups.axes.head(groups.freedom()), ..groups })
    }

    /// The rows in all groups.
    pub fn rows(&self) -> usize {
        self.counts.iter().map(|&count| count as usize).sum()
    }

    /// The independent deviations from the means.
    pub(super) fn freedom(&self) -> usize {
        self.rows() - self.counts.len()
    }

    /// Whether it has more deviations than columns, besides those that it has shared. If not, its scatter would show the subspace that the rows lie in.
    pub(super) fn can_keep_scatter(&self) -> bool {
        self.freedom() > self.shared_freedom as usize + self.means.columns()
    }

    /// The weight of a row in `group`. `class_weights` is empty if all rows count alike.
    pub(super) fn row_weight(&self, group: usize, class_weights: &[f32]) -> f32 {
        class_weights.get(self.classes[group] as usize).copied().unwrap_or(1.0)
    }

    fn start_group(&mut self, class: u32) -> usize {
        self.counts.push(0);
        self.classes.push(class);
        self.means.append_rows(&Matrix::zeros(1, self.means.columns()));
        self.counts.len() - 1
    }

    /// Finds a group for each row: a new one where enough rows of a class come together and there are fewer than about
    /// `max_groups`, or else the nearest of its class. If there is none, the row gets none, unless all `must_fit`.
    pub(super) fn assign(
        &mut self,
        rows: &ClassedRows,
        max_groups: usize,
        must_fit: bool,
    ) -> Vec<Option<usize>> {
        let mut by_class = BTreeMap::<u32, Vec<usize>>::new();
        rows.classes
            .iter()
            .enumerate()
            .for_each(|(row, &class)| by_class.entry(class).or_default().push(row));
        let (mut groups, room) =
            (vec![None; rows.classes.len()], max_groups.saturating_sub(self.counts.len()));
        let size = limits::GROUP_ROWS.max(groups.len().div_ceil(room.max(1)));
        for (class, members) in by_class {
            let known: Vec<usize> =
                (0..self.classes.len()).filter(|&group| self.classes[group] == class).collect();
            let (values, are_enough) = (rows.values.take_rows(&members), members.len() >= limits::GROUP_ROWS);
            if !known.is_empty() && (!are_enough || room == 0) {
                let found = nearest(&values, &self.means.take_rows(&known), 1);
                let group = |place: usize| known.get(found.of(place)[0].0 as usize).unwrap_or(&known[0]);
                members.iter().enumerate().for_each(|(place, &row)| groups[row] = Some(*group(place)));
            } else if are_enough || must_fit {
                let predicted: Vec<u32> =
                    members.iter().filter_map(|&row| rows.predicted.get(row).copied()).collect();
                for places in groups_within_kinds(&values, &predicted, size) {
                    let group = self.start_group(class);
                    places.into_iter().for_each(|place| groups[members[place]] = Some(group));
                }
            }
        }
        groups
    }

    /// [`absorb`](Self::absorb), where the first column may be a label. One so far out that it would expose its row
    /// moves its group's mean and stays out of the scatter, which so keeps what the other labels go with.
    pub(super) fn absorb_labelled(
        &mut self,
        values: &Matrix,
        groups: &[Option<usize>],
        how: &Grouping<'_>,
    ) -> Matrix {
        let earlier = how.pooled.map(|_| self.clone());
        let deviations = self.absorb(values, groups, how.class_weights);
        let Some(earlier) = earlier.filter(|_| exposes_a_row(&deviations, 0, column_squares(&self.axes)[0]))
        else {
            return deviations;
        };
        let labels = groups.iter().enumerate().filter_map(|(row, &group)| Some((row, group?)));
        let labels = labels.map(|(row, group)| (row, group, values[(row, 0)] - self.means[(group, 0)]));
        let Some((row, group, deviation)) = labels.max_by(|a, b| a.2.abs().total_cmp(&b.2.abs())) else {
            return deviations;
        };
        let (shift, mut values) = (deviation / (self.counts[group] - 1).max(1) as f32, values.clone());
        values[(row, 0)] -= deviation + shift;
        *self = earlier;
        let deviations = self.absorb(&values, groups, how.class_weights);
        self.means[(group, 0)] += shift;
        deviations
    }

    /// Moves each row into the mean of its group. Returns deviations whose scatter is what that of the groups grew by.
    /// A group that is still too small to hide its rows gives none.
    fn absorb(&mut self, values: &Matrix, groups: &[Option<usize>], class_weights: &[f32]) -> Matrix {
        let mut members = BTreeMap::<usize, Vec<usize>>::new();
        for (row, group) in groups.iter().enumerate() {
            group.iter().for_each(|&group| members.entry(group).or_default().push(row));
        }
        let mut deviations = Matrix::zeros(0, values.columns());
        for (group, rows) in members {
            let (mut rows, earlier) = (values.take_rows(&rows), self.counts[group]);
            self.counts[group] += rows.rows() as u32;
            let (share, mean) =
                (rows.rows() as f64 / f64::from(self.counts[group]), self.means.row_mut(group));
            let steps: Vec<f32> = column_means(&rows, None)
                .iter()
                .zip(&*mean)
                .map(|(new, &old)| (share * (new - f64::from(old))) as f32)
                .collect();
            mean.iter_mut().zip(&steps).for_each(|(mean, step)| *mean += step);
            if (self.counts[group] as usize) < limits::GROUP_ROWS {
                continue;
            }
            rows.add_to_rows(&mean.iter().map(|mean| -mean).collect::<Vec<_>>());
            // The earlier rows now lie one step further from the mean, all alike.
            let root = (earlier as f32).sqrt();
            rows.append_rows(&Matrix::from_fn(usize::from(earlier > 0), steps.len(), |_, at| {
                root * steps[at]
            }));
            rows.scale(self.row_weight(group, class_weights).sqrt());
            deviations.append_rows(&rows);
        }
        deviations
    }

    /// Adds `deviations` to the scatter that is kept here.
    pub(super) fn keep_scatter(&mut self, mut deviations: Matrix) -> Result<()> {
        hide_exposed_rows(&mut deviations, &column_squares(&self.axes));
        deviations.append_rows(&self.axes);
        self.axes = principal_axes(deviations)?;
        Ok(())
    }

    /// Returns the part of `deviations` that is for the shared scatter. If the first column `has_label`s, how the others
    /// go with it stays here: that is what a task's own head learns from.
    pub(super) fn share_scatter(&mut self, mut deviations: Matrix, has_label: bool) -> Matrix {
        if has_label {
            if exposes_a_row(&deviations, 0, column_squares(&self.axes)[0]) {
                take_axis(&mut deviations, 0);
            }
            deviations.append_rows(&self.axes);
            let axis = take_axis(&mut deviations, 0);
            self.axes = Matrix::new(1, axis.len(), axis).head(self.freedom());
        }
        self.shared_freedom = self.freedom().saturating_sub(self.axes.rows()) as u32;
        deviations
    }

    /// Whether, as read from a file, it describes rows of this `width` and of fewer than this many `classes`.
    pub(super) fn is_valid(&self, width: usize, classes: usize) -> bool {
        [self.classes.len(), self.means.rows()] == [self.counts.len(); 2]
            && [self.means.columns(), self.axes.columns()] == [width; 2]
            && self.axes.rows() <= width
            && self.counts.iter().all(|count| (1..1 << 30).contains(count))
            && self.classes.iter().all(|&class| (class as usize) < classes)
    }
}
