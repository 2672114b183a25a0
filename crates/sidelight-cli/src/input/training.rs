//! Finds the columns of a table to learn from.

use std::collections::HashSet;
use std::path::PathBuf;

use sidelight::unstable::{LABEL_NAMES, RoleColumns};
use sidelight::{Error, Pattern, Result, Run};

use super::patterns::with_own_columns;
use super::{RolePositions, RowReader, Selection, TaskColumns, label_names};
use crate::files::{Reading, TableFile, Want};
use crate::flags::Roles;

impl Roles {
    /// The names of the columns that are neither inputs nor side data.
    pub fn columns(&self) -> RoleColumns {
        RoleColumns {
            task: self.task.clone(),
            label: self.label.clone(),
            row_id: self.row_id.clone(),
            groups: self.groups.clone(),
            sequence: self.sequence.clone(),
            time: self.time.clone(),
            sample_weight: self.sample_weight.clone(),
            exposure: self.exposure.clone(),
            task_in_inputs: None,
        }
    }

    /// Finds the columns of the table that has the rows of all these files in turn. The wildcards in `patterns` become names.
    pub fn open(
        &self,
        paths: &[PathBuf],
        reading: &Reading,
        patterns: &mut [Pattern],
        run: &Run,
    ) -> Result<RowReader> {
        let mut file = TableFile::open_all(paths, reading, self.names(), run)?;
        let has_sheets = !self.sheets.labels.is_empty();
        if file.is_joined() && has_sheets && self.row_id.is_none() {
            return Err(Error::Options(
                "a sheet's row numbers do not say which of the tables they are for; name a column of ids with --id".into(),
            ));
        }
        let task = TaskColumns::named(&file, self.task.as_deref())?;
        let targets = label_names(&file, self.label.as_deref())?;
        let roles = RolePositions::find(&file, &self.columns(), task, &targets)?;
        let mut taken = roles.all();
        taken.extend(self.passed_over(&file, run)?);
        let wanted_side = with_own_columns(&file, patterns, file.select(&self.side, &taken)?, &taken)?;
        let side: Vec<usize> = wanted_side.iter().map(|&(column, _)| column).collect();
        taken.extend(&side);
        let features = file.select_or_rest(&self.features.features, &taken)?;
        check_label_has_one_role(&file, &roles, &features, &side)?;

        let is_feature: HashSet<usize> = features.iter().copied().collect();
        let (both, only_side): (Vec<usize>, Vec<usize>) =
            side.iter().partition(|column| is_feature.contains(column));
        if let Some(&column) = both.first() {
            let name = file.column_name(column);
            run.warn(&format!("column {name:?} is side data and a feature too, so prediction will need it"));
        }
        file.fill_absent(&only_side, "", "its rows have missing values there", run);
        file.fill_absent(&roles.labels, "", "it gives no labels", run);
        file.fill_absent(roles.sample_weight.as_slice(), "1", "its rows have the weight 1", run);

        let image_shape = self.features.image_shape;
        let feature = if image_shape.is_some() { Want::Pixels } else { Want::Any };
        let label = match (self.classification, self.regression || self.exposure.is_some()) {
            (true, _) => Want::Classes,
            (_, true) => Want::Numbers,
            _ => Want::Label,
        };
        // The first sheet of several targets gets its columns from their names alone.
        let are_new = self.may_name_new_labels && targets.len() > 1 && roles.labels.is_empty() && !has_sheets;
        let mut wanted: Vec<_> =
            targets.into_iter().map(|name| (Some(name), label.clone())).filter(|_| !are_new).collect();
        if wanted.is_empty() && has_sheets {
            wanted.push((None, label));
        }
        let (labels, file) = self.sheets.label_columns(file, wanted, roles.row_id, reading, run)?;
        let selection = Selection {
            inputs: features.into_iter().map(|column| (column, feature.clone())).collect(),
            image_shape,
            side: wanted_side,
            roles,
            labels,
            task: Want::Ids,
            copied: Vec::new(),
        };
        selection.open(file, run)
    }

    /// The columns that wildcards and the default features pass over, though they have no role.
    pub fn passed_over(&self, file: &TableFile, run: &Run) -> Result<Vec<usize>> {
        let mut columns = file.select(&self.features.ignore, &[])?;
        let has_sheets = !self.sheets.labels.is_empty();
        let passes_over_labels = self.passes_over_labels || (self.label.is_none() && has_sheets);
        for name in LABEL_NAMES.iter().filter(|name| passes_over_labels && file.has(name)) {
            if has_sheets {
                run.warn(&format!(
                    "the table's column {name:?} is not read; to use its labels too, name it with --label"
                ));
            }
            columns.push(file.find(name)?);
        }
        Ok(columns)
    }
}

fn check_label_has_one_role(
    file: &TableFile,
    roles: &RolePositions,
    features: &[usize],
    side: &[usize],
) -> Result<()> {
    let mut others = (roles.flagged())
        .chain(features.iter().map(|&column| ("--features", column)))
        .chain(side.iter().map(|&column| ("--side", column)));
    let Some((flag, label)) = others.find(|(_, column)| roles.labels.contains(column)) else { return Ok(()) };
    let name = file.column_name(label);
    Err(Error::Options(format!("column {name:?} is the label, so it cannot be in {flag} too")))
}
