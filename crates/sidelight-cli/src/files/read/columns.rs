//! A table's columns, and the names and wildcards by which flags choose them.

use std::collections::HashSet;

use arrow_schema::DataType;
use sidelight::unstable::cell::quoted;
use sidelight::unstable::{NameIndex, Storage, Wildcard};
use sidelight::{ColumnType, Result, ValueKind};

use super::TableFile;

/// How a file stores a column.
#[derive(Debug, Clone, PartialEq)]
pub enum Stored {
    /// As text, whose meaning is to be found.
    Text,
    /// As strings, in a file that has types.
    Strings,
    /// As categories.
    Names,
    /// As numbers, booleans or dates.
    Numbers,
    /// As lists of numbers, or lists of such lists.
    Lists,
    /// In a way that is no use to a model. The text goes after the column's name, and says why and what to do.
    Unreadable(String),
}

/// One column.
#[derive(Debug, Clone)]
pub struct Heading {
    pub name: String,
    pub stored: Stored,
    /// About how many values a row has in it: 1, unless it holds lists.
    pub row_values: usize,
    /// What its type says of its values.
    pub storage: Storage,
    pub kind: ValueKind,
    /// The type that its cells get when they are copied to a Parquet file.
    pub copy_type: DataType,
    /// Whether the file says that it was a data frame's index.
    pub of_index: bool,
    /// What a flag says of them.
    pub given: Option<ColumnType>,
    /// The wildcard by which `--signal` made it a step of a signal, and which is that signal's name.
    pub signal: Option<String>,
    /// The cell that stands in for its values in a file that lacks it, if a file may.
    pub filler: Option<&'static str>,
}

impl Heading {
    pub fn text(name: String) -> Self {
        Self {
            name,
            stored: Stored::Text,
            row_values: 1,
            storage: Storage::Plain,
            kind: ValueKind::Text,
            copy_type: DataType::Utf8,
            of_index: false,
            given: None,
            signal: None,
            filler: None,
        }
    }

    /// The type for copies of a column that has the values of both.
    pub(super) fn joint_copy_type(first: &DataType, second: &DataType) -> DataType {
        match (first, second) {
            _ if first == second => first.clone(),
            (DataType::Null, other) | (other, DataType::Null) => other.clone(),
            _ if first.is_numeric()
                && second.is_numeric()
                && (first.is_floating() || second.is_floating()) =>
            {
                DataType::Float64
            }
            _ => DataType::Utf8,
        }
    }

    /// Data frames write an index that has no name under none, or under one of these.
    pub(super) fn is_unnamed(&self) -> bool {
        let made_up = ["Unnamed: ", "__index_level_", "__null_dask_index__"];
        self.name.is_empty() || made_up.iter().any(|start| self.name.starts_with(start))
    }

    /// Only its own name chooses such a column.
    fn is_index(&self) -> bool {
        self.of_index || self.is_unnamed()
    }
}

impl TableFile {
    /// A column's name, without padding.
    pub fn column_name(&self, column: usize) -> &str {
        &self.headings[column].name
    }

    /// The type that a column's cells get when they are copied to a Parquet file.
    pub fn copy_type(&self, column: usize) -> DataType {
        self.headings[column].copy_type.clone()
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.headings.len()
    }

    /// Whether some column has this name.
    pub fn has(&self, name: &str) -> bool {
        self.index.has(name)
    }

    /// The column with this name, or else the only one whose name differs in nothing but case and padding.
    pub fn find(&self, name: &str) -> Result<usize> {
        if !self.has(name) {
            return Err(self.no_such_column(name));
        }
        self.index.find(name).map_err(|error| {
            // Name the file that has two such columns, with their positions there.
            let mut holders = self.files.iter().filter(|file| file.index.has(name));
            let in_file = holders.find_map(|file| Some(file.source.error(file.index.find(name).err()?)));
            in_file.unwrap_or_else(|| self.error(error))
        })
    }

    /// Each of a model's columns. None stands in for two.
    pub fn find_all(&self, names: &[String]) -> Result<Vec<usize>> {
        names.iter().try_for_each(|name| self.find(name).map(drop))?;
        self.index.find_all(names).map_err(|error| self.error(error))
    }

    /// The names of its columns.
    pub fn index(&self) -> &NameIndex {
        &self.index
    }

    /// Whether the cells of a column are lists.
    pub fn holds_lists(&self, column: usize) -> bool {
        self.headings[column].stored == Stored::Lists
    }

    /// The columns that these flag values choose, each once, in the order chosen. A value is a name, a
    /// wildcard, or several with commas between. Wildcards pass over the columns that are `taken`.
    pub fn select(&self, values: &[String], taken: &[usize]) -> Result<Vec<usize>> {
        let (mut chosen, mut seen) = (Vec::new(), HashSet::new());
        let taken: HashSet<_> = taken.iter().collect();
        for value in values {
            for part in self.parts_of(value) {
                let found =
                    if self.has(part) { vec![self.find(part)?] } else { self.matching(part, &taken)? };
                chosen.extend(found.into_iter().filter(|&column| seen.insert(column)));
            }
        }
        Ok(chosen)
    }

    /// As [`select`](Self::select), but with no values, every named column that is not `taken`.
    pub fn select_or_rest(&self, values: &[String], taken: &[usize]) -> Result<Vec<usize>> {
        if !values.is_empty() {
            return self.select(values, taken);
        }
        if (0..self.width()).all(|column| self.headings[column].is_index() || taken.contains(&column)) {
            return Err(self.error("no column is left to be a feature; add some, or give fewer another role"));
        }
        self.matching("*", &taken.iter().collect())
    }

    /// Notes which columns `--signal` names. Each is a signal if it holds lists, and else a step of one, unless it has another type.
    pub(super) fn mark_signals(&mut self) -> Result<()> {
        for value in self.reading.signal.clone() {
            for part in self.parts_of(&value) {
                for column in self.select(&[part.into()], &[])? {
                    let is_whole = self.holds_lists(column) || self.has(part);
                    let heading = &mut self.headings[column];
                    if is_whole {
                        heading.given = Some(ColumnType::Signal);
                    } else if heading.given.is_none() {
                        heading.signal = Some(part.trim().into());
                    }
                }
            }
        }
        Ok(())
    }

    /// The names and the wildcards in one value of a flag.
    fn parts_of<'a>(&self, value: &'a str) -> Vec<&'a str> {
        if self.has(value) { vec![value] } else { value.split(',').collect() }
    }

    fn matching(&self, pattern: &str, taken: &HashSet<&usize>) -> Result<Vec<usize>> {
        let wildcard = Wildcard::new(pattern);
        let matches = |heading: &Heading| !heading.is_index() && wildcard.matches(&heading.name);
        let mut found: Vec<_> = (0..self.headings.len()).filter(|&at| matches(&self.headings[at])).collect();
        if found.is_empty() {
            return Err(self.no_such_column(pattern));
        }
        found.retain(|column| !taken.contains(column));
        if found.is_empty() {
            let problem =
                format!("every column that matches {} has another role; choose others", quoted(pattern));
            return Err(self.error(problem));
        }
        // Each must be the only one with its name.
        found.iter().try_for_each(|&column| self.find(self.column_name(column)).map(drop))?;
        Ok(found)
    }

    fn no_such_column(&self, name: &str) -> sidelight::Error {
        let names: Vec<&str> = self.headings.iter().map(|heading| heading.name.as_str()).collect();
        let shown: Vec<_> = names.iter().take(12).map(|name| quoted(name)).collect();
        let more = match names.len() - shown.len() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        let likeness = |other: &str| strsim::jaro_winkler(&other.to_lowercase(), &name.to_lowercase());
        let closest = names
            .iter()
            .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
            .filter(|other| likeness(other) > 0.85);
        let guess = closest.map(|other| format!("did you mean {}?", quoted(other))).unwrap_or_default();
        let hint = match names[..] {
            _ if names.iter().any(|name| name.contains('\u{fffd}')) => NOT_UTF8,
            [_] => "if the cells are separated by an unusual character, give it with --delimiter",
            _ => &guess,
        };
        let verb = if name.contains(['*', '?']) { "no column matches" } else { "there is no column" };
        let (name, shown, stop) = (quoted(name), shown.join(", "), if hint.is_empty() { "" } else { "; " });
        self.error(format!("{verb} {name}; the columns are {shown}{more}{stop}{hint}"))
    }
}

pub const NOT_UTF8: &str =
    "the text is not UTF-8; save the file as UTF-8, or name its encoding, such as --encoding windows-1252";
