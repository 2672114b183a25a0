//! The labelled or the unlabelled rows of all tasks, as moments.
//!
//! A task keeps the means of its own groups of five or more rows. Rows that are too few for a group join groups that
//! all tasks share, and the task keeps only which. It keeps its scatter if it has more deviations than columns, and
//! otherwise adds it to one that all tasks share.

use std::collections::BTreeMap;

use super::RowGroups;
use super::deviations::{column_squares, hide_exposed_rows, principal_axes};
use super::levels::subtract_levels;
use super::row_groups::ClassedRows;
use crate::linear::map_blocks;
use crate::matrix::Matrix;
use crate::{Result, Run};

/// One row in a shared group.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Link {
    pub group: u32,
    /// For a number, the level of the task's labels. It was subtracted before the row joined the group.
    pub level: f32,
}

/// What one task keeps.
#[derive(Debug, Clone, PartialEq)]
pub struct TaskGroups {
    pub own: RowGroups,
    pub links: Vec<Link>,
}

impl TaskGroups {
    /// The rows that it stands for.
    pub fn rows(&self) -> usize {
        self.own.rows() + self.links.len()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct GroupedRows {
    /// By id. A task with no such rows has no entry.
    pub tasks: BTreeMap<String, TaskGroups>,
    /// The groups that tasks share.
    pub pool: RowGroups,
    /// The principal axes of the scatter that tasks share.
    pub shared_axes: Matrix,
}

/// What a model that knows nothing of their task predicts for some inputs.
pub(super) type Pooled<'a> = &'a (dyn Fn(&Matrix) -> Result<Matrix> + Sync);

/// How rows of one kind are grouped.
pub(super) struct Grouping<'a> {
    /// About the most groups of one task.
    pub max_groups: usize,
    /// Empty if all rows count alike.
    pub class_weights: &'a [f32],
    /// If the rows' first column is a number that is to be predicted, what predicts it from the others.
    pub pooled: Option<Pooled<'a>>,
}

/// A task's groups after new rows have come.
struct Updated {
    groups: TaskGroups,
    /// Those that fitted none of its own groups.
    left: ClassedRows,
    /// The deviations of the others, unless it keeps its own scatter.
    deviations: Matrix,
}

impl GroupedRows {
    /// Of no rows.
    pub fn new(width: usize) -> Self {
        Self { tasks: BTreeMap::new(), pool: RowGroups::new(width), shared_axes: Matrix::zeros(0, width) }
    }

    pub(super) fn width(&self) -> usize {
        self.shared_axes.columns()
    }

    /// Adds rows to different tasks.
    pub(super) fn add(&mut self, new: &[(&str, ClassedRows)], how: &Grouping<'_>, run: &Run) -> Result<()> {
        let mut updated = Vec::with_capacity(new.len());
        let update =
            |(id, rows): &(&str, ClassedRows)| run.check().and_then(|()| self.updated(id, rows, how));
        for block in
            map_blocks(new.len(), 16, |block| new[block].iter().map(update).collect::<Result<Vec<_>>>())
        {
            updated.extend(block?);
        }
        let mut left = ClassedRows::new(Matrix::zeros(0, self.width()), Vec::new());
        for one in &updated {
            left.values.append_rows(&one.left.values);
            left.classes.extend(&one.left.classes);
        }
        let sizes: Vec<usize> = updated.iter().map(|one| one.left.classes.len()).collect();
        let levels = match how.pooled {
            Some(pooled) => subtract_levels(&mut left.values, &sizes, pooled)?,
            None => vec![0.0; left.classes.len()],
        };
        let in_pool = self.pool.assign(&left, usize::MAX, true);
        let mut of_pool = self.pool.absorb_labelled(&left.values, &in_pool, how);
        if self.pool.can_keep_scatter() && of_pool.rows() > 0 {
            self.pool.keep_scatter(std::mem::replace(
                &mut of_pool,
                Matrix::zeros(0, self.shared_axes.columns()),
            ))?;
        }
        let links = in_pool.into_iter().flatten().zip(levels);
        let mut links = links.map(|(group, level)| Link { group: group as u32, level });
        for (one, size) in updated.iter_mut().zip(sizes) {
            one.groups.links.extend(links.by_ref().take(size));
        }
        let small = updated.iter_mut().map(|one| (&mut one.groups.own, std::mem::take(&mut one.deviations)));
        let small = small.chain([(&mut self.pool, of_pool)]).filter(|(_, deviations)| deviations.rows() > 0);
        share(&mut self.shared_axes, small.collect(), how.pooled.is_some())?;
        self.tasks.extend(new.iter().zip(updated).map(|((id, _), one)| ((*id).to_owned(), one.groups)));
        Ok(())
    }

    fn updated(&self, id: &str, rows: &ClassedRows, how: &Grouping<'_>) -> Result<Updated> {
        let empty = || TaskGroups { own: RowGroups::new(self.width()), links: Vec::new() };
        let mut groups = self.tasks.get(id).cloned().unwrap_or_else(empty);
        let assigned = groups.own.assign(rows, how.max_groups, false);
        let mut deviations = groups.own.absorb_labelled(&rows.values, &assigned, how);
        if groups.own.can_keep_scatter() {
            groups.own.keep_scatter(std::mem::take(&mut deviations))?;
        }
        let left: Vec<usize> = (0..assigned.len()).filter(|&row| assigned[row].is_none()).collect();
        let classes = left.iter().map(|&row| rows.classes[row]).collect();
        Ok(Updated { groups, left: ClassedRows::new(rows.values.take_rows(&left), classes), deviations })
    }

    /// Whether, as read from a file, it describes rows of this `width` and of fewer than this many `classes`.
    pub(super) fn is_valid(&self, width: usize, classes: usize) -> bool {
        let mut links = vec![0; self.pool.counts.len()];
        let mut is_valid = |task: &TaskGroups| {
            let mut counted =
                task.links.iter().map(|link| links.get_mut(link.group as usize).map(|count| *count += 1));
            task.own.is_valid(width, classes) && task.rows() > 0 && counted.all(|counted| counted.is_some())
        };
        self.tasks.values().all(&mut is_valid)
            && links == self.pool.counts
            && self.pool.is_valid(width, classes)
            && self.width() == width
            && self.shared_axes.rows() <= width
    }
}

/// Adds to the shared scatter the deviations of groups that cannot keep their own.
fn share(shared_axes: &mut Matrix, small: Vec<(&mut RowGroups, Matrix)>, has_label: bool) -> Result<()> {
    if small.is_empty() {
        return Ok(());
    }
    let mut all = Matrix::zeros(0, shared_axes.columns());
    small.iter().for_each(|(_, deviations)| all.append_rows(deviations));
    let mut earlier = column_squares(shared_axes);
    if has_label {
        // The label's part stays with each task, which checks it there.
        earlier[0] = f64::INFINITY;
    }
    hide_exposed_rows(&mut all, &earlier);
    let (mut shared, mut start) = (shared_axes.clone(), 0);
    for (groups, deviations) in small {
        let own = all.view().row_range(start..start + deviations.rows()).to_matrix();
        start += deviations.rows();
        shared.append_rows(&groups.share_scatter(own, has_label));
    }
    *shared_axes = principal_axes(shared)?;
    Ok(())
}
