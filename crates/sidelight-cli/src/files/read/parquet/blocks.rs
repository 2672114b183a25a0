//! One pass over the rows of all parts.

use std::sync::Arc;

use sidelight::Result;
use sidelight::unstable::cell::quoted;

use super::cells::{numbers, stored_as, text_cells};
use super::folder::repeated;
use super::lists::{arrays, lists_as_text};
use super::part::{Batches, Part};
use super::{ParquetLayout, Place};
use crate::files::read::block::{Block, Cells};
use crate::files::read::columns::Stored;

/// See [`ParquetLayout::blocks`].
pub struct ParquetBlocks {
    layout: Arc<ParquetLayout>,
    /// Each column, and whether it is wanted as text.
    columns: Vec<(usize, bool)>,
    block_rows: usize,
    part: usize,
    /// The batches of that part, which have these of its fields.
    open: Option<(Batches, Vec<usize>)>,
    /// The rows that were read: of that part, and of all.
    done: [u64; 2],
    total: u64,
}

impl ParquetLayout {
    /// The rows, `block_rows` at a time, showing these columns, each as text or not.
    pub fn blocks(self: &Arc<Self>, columns: &[(usize, bool)], block_rows: usize) -> ParquetBlocks {
        ParquetBlocks {
            layout: self.clone(),
            columns: columns.to_vec(),
            block_rows,
            part: 0,
            open: None,
            done: [0; 2],
            total: self.rows(),
        }
    }
}

impl ParquetBlocks {
    fn open(&self, part: &Part) -> Result<(Batches, Vec<usize>)> {
        let mut fields = Vec::new();
        for &(column, _) in &self.columns {
            let field = &self.layout.fields[column];
            match field.places[self.part] {
                Place::Field(at) => fields.push(at),
                Place::Absent if part.rows() > 0 => {
                    let name = quoted(field.about.name());
                    return Err(part.error(format!(
                        "it lacks the column {name}, which other parts have; add it, or leave it out"
                    )));
                }
                _ => {}
            }
        }
        fields.sort_unstable();
        fields.dedup();
        Ok((part.batches(&fields, self.block_rows)?, fields))
    }

    pub fn next_block(&mut self) -> Result<Option<Block>> {
        let layout = self.layout.clone();
        while let Some(part) = layout.parts.get(self.part) {
            let (mut batches, fields) = self.open.take().map_or_else(|| self.open(part), Ok)?;
            let Some(batch) = batches.next_batch()? else {
                (self.part, self.done[0]) = (self.part + 1, 0);
                continue;
            };
            let rows = batch.num_rows();
            let mut columns = Vec::with_capacity(self.columns.len());
            for &(position, as_text) in &self.columns {
                let field = &layout.fields[position];
                let array = match field.places[self.part] {
                    Place::Field(at) => batch.column(fields.partition_point(|&other| other < at)).clone(),
                    Place::Key(at) => repeated(part.keys[at].1.as_deref(), field.about.data_type(), rows),
                    Place::Absent => repeated(None, field.about.data_type(), rows),
                };
                if array.data_type().is_nested() && stored_as(array.data_type()) == Stored::Lists {
                    let lists = arrays(&array).map_err(|row| {
                        part.error(format!(
                            "row {} of column {} has lists of different lengths in one list; give them one length",
                            self.done[0] + row as u64 + 1,
                            quoted(field.about.name())
                        ))
                    })?;
                    columns.push(if as_text { lists_as_text(&lists) } else { Cells::Arrays(lists) });
                    continue;
                }
                let array = field.meaning.decode(&array, as_text);
                let as_numbers = if as_text { None } else { numbers(&array) };
                let zone = match field.places[self.part] {
                    Place::Field(at) => part.zones.get(at).cloned().flatten(),
                    _ => None,
                };
                columns.push(match (as_numbers, zone) {
                    (Some(days), Some(zone)) => Cells::Zoned(days, zone),
                    (Some(numbers), None) => Cells::Numbers(numbers),
                    (None, _) => text_cells(&array),
                });
            }
            let lines = (self.done[1] + 1..).take(rows).collect();
            (self.done, self.open) = (self.done.map(|done| done + rows as u64), Some((batches, fields)));
            return Ok(Some(Block {
                columns,
                lines,
                share_read: Some(self.done[1] as f64 / self.total.max(1) as f64),
            }));
        }
        Ok(None)
    }
}
