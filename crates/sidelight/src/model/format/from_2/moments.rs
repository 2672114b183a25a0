//! The moments that format 2 kept of each task's rows: the means of small groups, and the scatter around them.

use std::collections::HashMap;

use serde::Deserialize;

use crate::Result;
use crate::data::limits::GROUP_ROWS;
use crate::linear::mean_row;
use crate::matrix::Matrix;
use crate::model::format::earlier_rows::EarlierTask;
use crate::store::{Ragged, check_part};
use crate::tasks::{Labelled, Reader};
use crate::tensor::Tensor;

#[derive(Deserialize)]
pub struct Moments {
    /// A regressor's label is the first column.
    labelled: GroupedRows,
    unlabelled: GroupedRows,
    /// A group of labelled rows with the `k`th of these weights has the kind `class + k · classes`.
    weights: Tensor<f32>,
}

/// Each `Ragged` has a run for each of the `tasks`, and last one for the groups that they share.
#[derive(Deserialize)]
struct GroupedRows {
    tasks: Vec<String>,
    counts: Ragged<u32>,
    classes: Ragged<u32>,
    means: Ragged<f32>,
    /// `A`, where `AᵀA` is the scatter around the means that is kept here.
    axes: Ragged<f32>,
    /// The degrees of freedom of the rest, which is a part of the scatter of the `shared_axes`.
    shared_freedom: Tensor<u32>,
    /// For each of a task's rows in a shared group, that group, and what was taken off its label.
    links: Ragged<u32>,
    levels: Ragged<f32>,
    shared_axes: Matrix,
}

/// The groups that one task has rows in.
struct Groups {
    means: Matrix,
    counts: Vec<f32>,
    kinds: Vec<u32>,
}

/// [`GroupedRows`] that have been checked.
struct Indexed<'a> {
    rows: &'a GroupedRows,
    positions: HashMap<&'a str, usize>,
    /// The rows in the shared groups, and the degrees of freedom of the shared scatter.
    pooled_rows: f32,
    shared_freedom: f32,
}

impl GroupedRows {
    /// For rows of this `width` and of fewer than this many `kinds`.
    fn checked(&self, width: usize, kinds: usize) -> Result<Indexed<'_>> {
        let count = self.tasks.len() + 1;
        let fits = self.shared_axes.columns() == width
            && self.shared_freedom.len() == count
            && self.counts.is_valid(count, |_, run| run.iter().all(|&rows| rows > 0))
            && self.classes.is_valid(count, |at, run| {
                run.len() == self.counts.get(at).len() && run.iter().all(|&kind| (kind as usize) < kinds)
            })
            && self.means.is_valid(count, |at, run| run.len() == self.counts.get(at).len() * width)
            && self.axes.is_valid(count, |_, run| run.len() % width == 0)
            && self.links.is_valid(count, |_, run| {
                run.iter().all(|&group| (group as usize) < self.counts.get(count - 1).len())
            })
            && self.levels.is_valid(count, |at, run| run.len() == self.links.get(at).len());
        check_part(fits, "moments")?;
        Ok(Indexed {
            rows: self,
            positions: self.tasks.iter().map(String::as_str).zip(0..).collect(),
            pooled_rows: self.counts.get(count - 1).iter().map(|&rows| rows as f32).sum::<f32>().max(1.0),
            shared_freedom: self.shared_freedom.iter().map(|&own| own as f32).sum::<f32>().max(1.0),
        })
    }

    fn matrix(&self, run: &[f32]) -> Matrix {
        let width = self.shared_axes.columns();
        Matrix::new(run.len() / width, width, run.to_vec())
    }
}

impl Indexed<'_> {
    /// `None` if the task with this `id` has no such rows.
    fn groups(&self, id: &str) -> Option<Groups> {
        let rows = self.rows;
        let task = *self.positions.get(id)?;
        let mut groups = Groups {
            means: rows.matrix(rows.means.get(task)),
            counts: rows.counts.get(task).iter().map(|&count| count as f32).collect(),
            kinds: rows.classes.get(task).to_vec(),
        };
        let pool = rows.tasks.len();
        let width = groups.means.columns();
        for (&group, level) in rows.links.get(task).iter().zip(rows.levels.get(task)) {
            let mut mean = rows.means.get(pool)[group as usize * width..][..width].to_vec();
            mean[0] += level;
            groups.means.push_row(&mean);
            groups.counts.push(1.0);
            groups.kinds.push(rows.classes.get(pool)[group as usize]);
        }
        (!groups.counts.is_empty()).then_some(groups)
    }

    /// `A`, where `AᵀA` is the scatter of that task's rows around their groups' means.
    fn axes(&self, id: &str) -> Matrix {
        let rows = self.rows;
        let task = self.positions[id];
        let pool = rows.tasks.len();
        let of_pool = rows.links.get(task).len() as f32 / self.pooled_rows;
        let freedom = rows.shared_freedom[task] as f32 + of_pool * rows.shared_freedom[pool] as f32;
        let mut axes = rows.matrix(rows.axes.get(task));
        let parts = [
            (rows.matrix(rows.axes.get(pool)), of_pool),
            (rows.shared_axes.clone(), freedom / self.shared_freedom),
        ];
        for (mut part, share) in parts.into_iter().filter(|(_, share)| *share > 0.0) {
            part.scale(share.sqrt());
            axes.append_rows(&part);
        }
        axes
    }
}

/// Points of equal weight with the mean and the covariance of rows that lie in groups with these `means` and `weights`, and
/// around them along these `axes`. Each deviation `d` gives the two points `mean ± c · d`. They serve only to be summed.
fn points(means: &Matrix, weights: &[f32], axes: &Matrix) -> Matrix {
    let centre = mean_row(means, Some(weights));
    let mut deviations = Matrix::from_fn(means.rows(), means.columns(), |group, column| {
        weights[group].sqrt() * (means[(group, column)] - centre[column])
    });
    deviations.append_rows(axes);
    deviations.scale((deviations.rows() as f32 / weights.iter().sum::<f32>()).sqrt());
    let mut points = deviations.clone();
    deviations.scale(-1.0);
    points.append_rows(&deviations);
    points.add_to_rows(&centre);
    points
}

/// [`Moments`] that have been checked.
pub struct CheckedMoments<'a> {
    labelled: Indexed<'a>,
    unlabelled: Indexed<'a>,
    weights: &'a [f32],
    reader: &'a Reader,
}

impl Moments {
    pub fn checked<'a>(&'a self, reader: &'a Reader) -> Result<CheckedMoments<'a>> {
        check_part(self.weights.iter().all(|&weight| weight > 0.0), "moments")?;
        let kinds = reader.classes().unwrap_or(1) * self.weights.len();
        Ok(CheckedMoments {
            labelled: self.labelled.checked(reader.width() + usize::from(!reader.classifies()), kinds)?,
            unlabelled: self.unlabelled.checked(reader.width(), 1)?,
            weights: &self.weights,
            reader,
        })
    }
}

impl CheckedMoments<'_> {
    /// The means of a task's groups of labelled rows, each with the weight of all its rows.
    pub fn group_means(&self, id: &str) -> Option<Labelled> {
        let Groups { means, counts, kinds } = self.labelled.groups(id)?;
        let classes = self.reader.classes().unwrap_or(1);
        let labelled = if self.reader.classifies() {
            let labels: Vec<f32> = kinds.iter().map(|&kind| (kind as usize % classes) as f32).collect();
            Labelled::new(means, &labels, self.reader)
        } else {
            let inputs = means.view().column_range(1..means.columns()).to_matrix();
            Labelled::new(inputs, means.take_columns(&[0]).values(), self.reader)
        };
        let weights =
            counts.iter().zip(&kinds).map(|(count, &kind)| count * self.weights[kind as usize / classes]);
        Some(Labelled { count: counts.iter().sum::<f32>() as usize, ..labelled.weighted(weights) })
    }

    /// Points with the moments of a task's rows. Unless it `is_source`, rows that are too few for sums in the `compared`
    /// columns get only their groups' means.
    pub fn task(&self, id: &str, compared: usize, is_source: bool) -> EarlierTask<'static> {
        let are_enough = |rows: usize| rows >= compared + GROUP_ROWS;
        let width = self.reader.width();
        let unlabelled = self
            .unlabelled
            .groups(id)
            .filter(|groups| are_enough(groups.counts.iter().sum::<f32>() as usize));
        let unlabelled = unlabelled.map_or(Matrix::zeros(0, width), |groups| {
            points(&groups.means, &groups.counts, &self.unlabelled.axes(id))
        });
        let labelled = self.group_means(id).map(|groups| {
            if !is_source && !are_enough(groups.count) {
                return groups;
            }
            // The columns are the targets and then the inputs. No class varies within a group.
            let scores = groups.targets.columns();
            let mut axes = self.labelled.axes(id);
            if self.reader.classifies() {
                axes = Matrix::zeros(axes.rows(), scores).beside(&axes);
            }
            let all = points(&groups.targets.beside(&groups.inputs), &groups.weights, &axes);
            Labelled {
                targets: all.view().column_range(0..scores).to_matrix(),
                inputs: all.view().column_range(scores..scores + width).to_matrix(),
                weights: Tensor(vec![groups.weight() as f32 / all.rows() as f32; all.rows()]),
                ..groups
            }
        });
        EarlierTask { unlabelled, labelled, ..EarlierTask::default() }
    }
}
