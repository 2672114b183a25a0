//! Writes rows of a table as a sheet, with an empty column for the labels of each target.

use std::collections::HashMap;

use sidelight::unstable::{MISSING, name_key};
use sidelight::{Result, Run};

use super::{CANNOT_TELL, LABEL, ROW};
use crate::files::{Choices, Destination, Field, Names, TableKind, TableWriter};
use crate::flags::Roles;
use crate::input::{RowReader, label_names};

/// No sheet has these columns alone, so one is replaced only if it is known to be just as it was written.
pub const SHEET: TableKind = TableKind::new("rows to label", &["task", "row"]);

/// Writes these `rows` of the `table`, in this order. Their id and their number come first, then the labels, the `facts` of the choice,
/// and the table's other columns. One of those that is named like one of the sheet's own is left out.
pub fn write_sheet(
    destination: &Destination,
    table: RowReader,
    roles: &Roles,
    rows: &[usize],
    facts: Vec<(&str, Field)>,
    run: &Run,
) -> Result<()> {
    let so_far: Vec<Vec<String>> = table.labels().iter().map(|own| own.classes().to_vec()).collect();
    let file = table.into_file();
    let id = roles.row_id.as_deref().map(|name| file.find(name)).transpose()?.or(file.own_id());
    let targets = label_names(&file, Some(roles.label.as_deref().unwrap_or(LABEL)))?;
    let choices = choices(roles, &targets, so_far)?;
    let id_name = id.map(|column| file.column_name(column).to_owned());
    let numbers = Field::Counts(rows.iter().map(|&row| row as i64 + 1).collect());
    let blank = Field::Names(Names { codes: vec![MISSING; rows.len()], ..Names::default() });
    let mut fields: Vec<(String, Field)> = vec![(ROW.into(), numbers)];
    fields.extend(targets.into_iter().map(|name| (name, blank.clone())));
    fields.retain(|own| id_name.as_deref().is_none_or(|id| name_key(id) != ROW || own.0 != ROW));
    fields.extend(facts.into_iter().map(|(name, field)| (name.into(), field)));

    let is_free = |&column: &usize| {
        Some(column) != id && fields.iter().all(|own| name_key(&own.0) != name_key(file.column_name(column)))
    };
    let columns: Vec<usize> =
        id.into_iter().chain(file.plain_columns().into_iter().filter(is_free)).collect();
    let names: Vec<String> = columns.iter().map(|&column| file.column_name(column).into()).collect();
    let places: HashMap<usize, usize> = rows.iter().copied().zip(0..).collect();
    let types: Vec<_> = columns.iter().map(|&column| file.copy_type(column)).collect();
    let mut copies = vec![Names { codes: vec![MISSING; rows.len()], ..Names::default() }; columns.len()];
    if !columns.is_empty() {
        file.each_part_as_text(&columns, "copying the rows", run, |mut chunk, first_row| {
            let found: Vec<_> =
                (0..chunk.rows()).filter_map(|row| Some((row, *places.get(&(first_row + row))?))).collect();
            for (position, copy) in copies.iter_mut().enumerate() {
                let cells = chunk.names(position);

                for (cell, place) in found.iter().filter_map(|&(row, place)| Some((cells.get(row)?, place))) {
                    copy.codes[place] = copy.levels.len() as u32;
                    copy.levels.push(cell.into());
                }
            }
            Ok(())
        })?;
    }
    let copies = copies.into_iter().zip(types).map(|(cells, data_type)| Field::Copied(cells, data_type));
    let mut copies = names.into_iter().zip(copies);
    let first = id.and_then(|_| copies.next());
    let (header, fields): (Vec<_>, Vec<_>) = first.into_iter().chain(fields).chain(copies).unzip();
    let mut writer = TableWriter::new(destination, header)?.offering(choices);
    writer.write(&fields)?;
    writer.finish()
}

/// What a person may pick for each of the `targets`: the classes that are listed, or else those of its labels `so_far`.
fn choices(roles: &Roles, targets: &[String], so_far: Vec<Vec<String>>) -> Result<Vec<Choices>> {
    let mut so_far = so_far.into_iter();
    let mut all = Vec::new();
    for target in targets {
        let listed = roles.sheets.listed(target, targets)?;
        let is_closed = listed.is_some();
        let mut values = listed.or(so_far.next()).unwrap_or_default();
        if !values.is_empty() {
            values.push(CANNOT_TELL.into());
            all.push(Choices { column: target.clone(), values, is_closed });
        }
    }
    Ok(all)
}
