//! Where the columns are that are neither inputs nor side data.

use sidelight::Result;
use sidelight::unstable::RoleColumns;

use super::TaskColumns;
use crate::files::{Request, TableFile, Want};

/// The position of each role's column, in a file or in a chunk.
#[derive(Default)]
pub struct RolePositions {
    pub task: TaskColumns,
    /// Of each target that the file has a column for.
    pub labels: Vec<usize>,
    pub groups: Option<usize>,
    pub sequence: Option<usize>,
    pub time: Option<usize>,
    pub sample_weight: Option<usize>,
    pub exposure: Option<usize>,
    pub row_id: Option<usize>,
}

impl RolePositions {
    /// Of rows that have only their `task`.
    pub fn of_task(task: TaskColumns) -> Self {
        Self { task, ..Self::default() }
    }

    /// Finds the columns with these `names` in a `file`, and those of the `targets` that it has.
    pub fn find(
        file: &TableFile,
        names: &RoleColumns,
        task: TaskColumns,
        targets: &[String],
    ) -> Result<Self> {
        let find = |name: Option<&String>| name.map(|name| file.find(name)).transpose();
        Ok(Self {
            task,
            labels: targets
                .iter()
                .filter(|name| file.has(name))
                .map(|name| file.find(name))
                .collect::<Result<_>>()?,
            groups: find(names.groups.as_ref())?,
            sequence: find(names.sequence.as_ref())?,
            time: find(names.time.as_ref())?,
            sample_weight: find(names.sample_weight.as_ref())?,
            exposure: find(names.exposure.as_ref())?,
            row_id: find(names.row_id.as_ref())?,
        })
    }

    /// The columns other than the labels, each with its flag.
    pub fn flagged(&self) -> impl Iterator<Item = (&'static str, usize)> {
        let singles = [
            ("--groups", self.groups),
            ("--sequence", self.sequence),
            ("--time", self.time),
            ("--sample-weight", self.sample_weight),
            ("--exposure", self.exposure),
            ("--row-id", self.row_id),
        ];
        let given = singles.into_iter().filter_map(|(flag, column)| Some((flag, column?)));
        given.chain(self.task.positions().map(|column| ("--task", column)))
    }

    /// All the columns.
    pub fn all(&self) -> Vec<usize> {
        self.flagged().map(|(_, column)| column).chain(self.labels.iter().copied()).collect()
    }

    /// Adds these columns of a file to `request`, but for the labels, and returns their positions in a chunk.
    pub fn request(&self, request: &mut Request, task: &Want) -> Self {
        let mut add = |column: Option<usize>, want| column.map(|column| request.one(column, want));
        Self {
            labels: Vec::new(),
            groups: add(self.groups, Want::Ids),
            sequence: add(self.sequence, Want::Ids),
            time: add(self.time, Want::Numbers),
            sample_weight: add(self.sample_weight, Want::Numbers),
            exposure: add(self.exposure, Want::Numbers),
            row_id: add(self.row_id, Want::Ids),
            task: self.task.request(request, task),
        }
    }
}
