//! A table in Parquet: one file, or a folder of parts.

mod blocks;
mod cells;
mod folder;
mod lists;
mod meaning;
mod part;
mod zone;

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use arrow_schema::{DataType, Field};
use sidelight::unstable::Storage;
use sidelight::unstable::cell::quoted;
use sidelight::{Result, Run, limits};

pub use self::blocks::ParquetBlocks;
use self::cells::{heading, stored_as};
use self::meaning::Meaning;
use self::part::Part;
pub use self::zone::Zone;
use super::columns::{Heading, Stored};
use super::source::Source;

/// What the footers say.
pub struct ParquetLayout {
    parts: Vec<Part>,
    fields: Vec<TableField>,
}

/// A field of the whole table. Parts may have it in any place, and as any type of one kind.
struct TableField {
    about: Field,
    meaning: Meaning,
    /// One for each part.
    places: Vec<Place>,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Field(usize),
    Key(usize),
    Absent,
}

/// Whether a file that starts so is Parquet, and no text.
pub fn is_parquet(start: &[u8]) -> bool {
    matches!(start, [b'P', b'A', b'R', b'1', 0..0x20, ..])
}

impl TableField {
    /// About how many values a row has in it, in the one of the `parts` that has most.
    fn row_values(&self, parts: &[Part]) -> usize {
        if stored_as(self.about.data_type()) != Stored::Lists {
            return 1;
        }
        let of_part = |(part, place): (&Part, &Place)| match *place {
            Place::Field(at) => part.row_values(at),
            Place::Key(_) | Place::Absent => 1,
        };
        parts.iter().zip(&self.places).map(of_part).fold(1, usize::max)
    }

    /// The type for copies that holds its values in all the `parts`.
    fn copy_type(&self, parts: &[Part]) -> DataType {
        let of_part = |(part, place): (&Part, &Place)| {
            let stored = if let Place::Field(at) = *place { part.schema.field(at) } else { &self.about };
            self.meaning.heading("", stored.data_type()).copy_type
        };
        let types = parts.iter().zip(&self.places).map(of_part);
        types.fold(DataType::Null, |joint, own| Heading::joint_copy_type(&joint, &own))
    }

    /// Takes in what one more `part` has in its field `at`.
    fn join(&mut self, part: &Part, at: usize) -> Result<()> {
        let (own, other) = (self.about.data_type(), part.schema.field(at).data_type());
        let kind = |kind: &DataType| match stored_as(kind) {
            Stored::Names => (Stored::Strings, None),
            stored => {
                (stored, kind.is_temporal().then(|| matches!(heading("", kind).storage, Storage::Dates(_))))
            }
        };
        if !own.is_null() && !other.is_null() && (kind(own), self.meaning) != (kind(other), part.meaning(at))
        {
            let name = quoted(self.about.name());
            return Err(part.error(format!(
                "column {name} has the type {other}, but {own} in the parts before; write all with one type"
            )));
        }
        if own.is_null() || other.is_floating() {
            (self.about, self.meaning) = (part.schema.field(at).clone(), part.meaning(at));
        }
        Ok(())
    }
}

/// The fields of all `parts`, and then the columns that only their folders give.
fn table_fields(parts: &[Part]) -> Result<Vec<TableField>> {
    let (mut fields, mut positions) = (Vec::new(), HashMap::new());
    let new = |name: &str, kind| TableField {
        about: Field::new(name, kind, true),
        meaning: Meaning::Plain,
        places: vec![Place::Absent; parts.len()],
    };
    for (number, part) in parts.iter().enumerate() {
        let mut times_seen = HashMap::new();
        for (at, name) in part.schema.fields().iter().map(|field| field.name()).enumerate() {
            let times = *times_seen.entry(name).and_modify(|times| *times += 1).or_insert(1);
            let position = *positions.entry((name, times)).or_insert_with(|| {
                fields.push(new(name, DataType::Null));
                fields.len() - 1
            });
            fields[position].join(part, at)?;
            fields[position].places[number] = Place::Field(at);
        }
    }
    for (number, part) in parts.iter().enumerate() {
        for (at, (name, _)) in part.keys.iter().enumerate() {
            let position = *positions.entry((name, 1)).or_insert_with(|| {
                let all = parts.iter().flat_map(|part| &part.keys).filter(|(other, _)| other == name);
                fields.push(new(name, folder::key_type(all.filter_map(|(_, value)| value.as_deref()))));
                fields.len() - 1
            });
            let place = &mut fields[position].places[number];
            *place = if *place == Place::Absent { Place::Key(at) } else { *place };
        }
    }
    Ok(fields)
}

impl ParquetLayout {
    pub fn of_file(source: &Source) -> Result<(Arc<Self>, Vec<Heading>)> {
        Self::new(source, vec![Part::open(source, None)?])
    }

    /// `source` has the folder's name.
    pub fn of_folder(source: &Source, run: &Run) -> Result<(Arc<Self>, Vec<Heading>)> {
        let mut parts = Vec::new();
        for path in folder::parts(&source.name)? {
            run.check()?;
            let (part, mut start) = (Source::open(&path)?, Vec::new());
            part.bytes(false).take(5).read_to_end(&mut start).map_err(|error| part.io_error(error))?;
            if !is_parquet(&start) {
                let path = path.display();
                return Err(source.error(format!("a folder is read as Parquet parts, and {path} is none; name one file, or move that one out")));
            }
            parts.push(Part::open(&part, Some(folder::keys(&source.name, &path)))?);
        }
        if parts.is_empty() {
            return Err(source.error("this folder has no Parquet files; name a file"));
        }
        Self::new(source, parts)
    }

    fn new(source: &Source, parts: Vec<Part>) -> Result<(Arc<Self>, Vec<Heading>)> {
        let index: Vec<String> = parts.iter().flat_map(Part::index_names).collect();
        let fields = table_fields(&parts)?;
        if fields.len() > limits::COLUMNS {
            return Err(source.error(format!("there are more columns than the limit of {}", limits::COLUMNS)));
        }
        let heading = |field @ TableField { about, meaning, .. }: &TableField| Heading {
            row_values: field.row_values(&parts),
            copy_type: field.copy_type(&parts),
            of_index: index.contains(about.name()),
            ..meaning.heading(about.name().trim(), about.data_type())
        };
        let headings = fields.iter().map(heading).collect();
        Ok((Arc::new(Self { parts, fields }), headings))
    }

    pub fn rows(&self) -> u64 {
        self.parts.iter().map(Part::rows).fold(0, u64::saturating_add)
    }
}
