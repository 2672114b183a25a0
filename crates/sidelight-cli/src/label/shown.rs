//! The table as a person sees it: each row's texts, images and signals, and its other cells as they were typed.

use std::collections::HashSet;

use serde_json::{Value, json};
use sidelight::unstable::Exhibit;
use sidelight::{Result, Run};

use crate::files::{TableFile, trimmed};
use crate::flags::Roles;
use crate::input::{TableRows, label_names};

/// The most columns whose cells are kept, to show and to copy to the sheet. Nobody reads more for one label.
const MAX_COLUMNS: usize = 100;

/// The cells of one column.
pub struct TypedColumn {
    pub name: String,
    is_side: bool,
    /// Whether an exhibit shows it.
    is_exhibited: bool,
    /// All cells, one after another, and where each ends.
    text: String,
    ends: Vec<usize>,
}

impl TypedColumn {
    pub fn cell(&self, row: usize) -> &str {
        &self.text[row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]]
    }
}

/// All that is known of the rows but their labels. It does not change during a sitting.
pub struct ShownTable {
    pub name: String,
    pub rows: TableRows,
    exhibits: Vec<Exhibit>,
    pub columns: Vec<TypedColumn>,
    /// The position among those of the ids.
    pub id: Option<usize>,
    /// The number of columns that there was no room for.
    left_out: usize,
}

impl ShownTable {
    /// Of these `rows`, which were read from the `file` with these `roles`.
    pub fn new(rows: TableRows, file: TableFile, roles: &Roles, hides_side: bool, run: &Run) -> Result<Self> {
        let exhibits = Exhibit::all_of(&rows.inputs, run)?;
        let exhibited: HashSet<&str> =
            exhibits.iter().flat_map(|own| &own.columns).map(String::as_str).collect();
        let is_exhibited = |column: usize| exhibited.contains(file.column_name(column));
        let id = roles.row_id.as_deref().map(|name| file.find(name)).transpose()?.or(file.own_id());
        let side: HashSet<usize> = file.select(&roles.side, &[])?.into_iter().collect();

        let mut hidden = roles.passed_over(&file, run)?;
        hidden.extend(
            label_names(&file, roles.label.as_deref())?.iter().filter_map(|name| file.find(name).ok()),
        );
        hidden.extend(side.iter().filter(|_| hides_side));
        let hidden: HashSet<usize> = hidden.into_iter().collect();
        let mut kept = file.plain_columns();
        kept.retain(|&column| Some(column) != id && !hidden.contains(&column) && !file.holds_lists(column));
        kept.sort_by_key(|&column| is_exhibited(column));
        kept.splice(..0, id);
        let left_out = kept.iter().skip(MAX_COLUMNS).filter(|&&column| !is_exhibited(column)).count();
        kept.truncate(MAX_COLUMNS);

        let empty = |&column: &usize| TypedColumn {
            name: file.column_name(column).into(),
            is_side: side.contains(&column),
            is_exhibited: is_exhibited(column),
            text: String::new(),
            ends: Vec::new(),
        };
        let mut columns: Vec<TypedColumn> = kept.iter().map(empty).collect();
        let name = file.name().to_string();
        if !kept.is_empty() {
            file.each_part_as_text(&kept, "reading the cells", run, |mut chunk, _| {
                for (position, column) in columns.iter_mut().enumerate() {
                    let cells = chunk.names(position);
                    for row in 0..chunk.rows() {
                        column.text += cells.get(row).map_or("", trimmed);
                        column.ends.push(column.text.len());
                    }
                }
                Ok(())
            })?;
        }
        Ok(Self { name, rows, exhibits, columns, id: id.map(|_| 0), left_out })
    }

    pub fn row_count(&self) -> usize {
        self.rows.inputs.rows()
    }

    /// What the page shows of this `row`.
    pub fn view(&self, row: usize) -> Value {
        let exhibit = |own: &Exhibit| json!({ "name": own.name, "shown": own.shown(&self.rows.inputs, row) });
        let beside = (0..self.columns.len())
            .filter(|&column| self.id == Some(column) || !self.columns[column].is_exhibited);
        let cell = |column: usize| {
            let own = &self.columns[column];
            json!({ "name": own.name, "text": own.cell(row), "is_side": own.is_side })
        };
        json!({
            "number": row + 1,
            "exhibits": self.exhibits.iter().map(exhibit).collect::<Value>(),
            "cells": beside.map(cell).collect::<Value>(),
            "left_out": self.left_out,
        })
    }

    /// The bytes and the media type of the image that this `row` has for this `exhibit`, if there is such a thing.
    pub fn image(&self, row: usize, exhibit: usize) -> Result<Option<(Vec<u8>, &'static str)>> {
        let exhibit = self.exhibits.get(exhibit).filter(|_| row < self.row_count());
        exhibit.map_or(Ok(None), |own| own.image(&self.rows.inputs, row))
    }
}
