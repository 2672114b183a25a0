//! Several files as one table: which of their columns are the same, and what stands in for a column that a file lacks.

use std::path::PathBuf;

use sidelight::unstable::cell::quoted;
use sidelight::unstable::{NameIndex, Storage};
use sidelight::{Error, Result, Run, ValueKind};

use super::columns::{Heading, Stored};
use super::file::{InputFile, Supply};
use super::{TableFile, Want};

/// Refuses a file that is named twice, or beside its folder of parts.
pub fn refuse_repeats(paths: &[PathBuf]) -> Result<()> {
    let resolved = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
    let mut sorted: Vec<_> = paths.iter().map(|path| (resolved(path), path)).collect();
    sorted.sort();
    for pair in sorted.windows(2) {
        if pair[1].0.starts_with(&pair[0].0) {
            return Err(Error::Options(format!(
                "the rows of {} are already in {}, and would count twice; give each table once",
                pair[1].1.display(),
                pair[0].1.display()
            )));
        }
    }
    Ok(())
}

impl Heading {
    /// The heading of one column that has the values of both. Where their types do not go together, it is text, whose
    /// meaning the survey finds.
    fn joined(&self, other: &Self) -> Self {
        let is_alike = self.stored == other.stored && self.storage == other.storage;
        let mut joined = match (&self.stored, &other.stored) {
            _ if self.is_null() => other.clone(),
            _ if other.is_null() || (is_alike && self.kind == other.kind) => self.clone(),
            (Stored::Text | Stored::Lists, _) | (_, Stored::Text | Stored::Lists) => {
                Self::text(String::new())
            }
            (Stored::Strings, _) => self.clone(),
            (_, Stored::Strings) => other.clone(),
            (Stored::Names, _) | (_, Stored::Names) => {
                let kind = if self.kind == other.kind { self.kind } else { ValueKind::Text };
                Self { stored: Stored::Names, kind, ..Self::text(String::new()) }
            }
            _ if is_alike && self.storage == Storage::Plain => {
                Self { kind: ValueKind::Float, ..self.clone() }
            }
            _ => Self::text(String::new()),
        };
        joined.name = self.name.clone();
        joined.copy_type = Self::joint_copy_type(&self.copy_type, &other.copy_type);
        joined.row_values = self.row_values.max(other.row_values);
        joined.of_index = self.of_index && other.of_index;
        joined
    }

    /// Whether it has the type that Parquet gives to a column with no values.
    fn is_null(&self) -> bool {
        self.stored == Stored::Numbers && self.storage == Storage::Plain && self.kind == ValueKind::Text
    }
}

impl TableFile {
    /// Puts the rows of `file` below those so far. Its columns with new names go to the right.
    pub(super) fn append(&mut self, file: InputFile) {
        let mut positions = vec![None; self.width()];
        let mut is_matched = vec![false; file.headings.len()];
        // Names that are spelled alike go first, so that `a` does not take the place of `A` where a file has both.
        for must_be_exact in [true, false] {
            for (position, heading) in file.headings.iter().enumerate() {
                let Ok(column) = self.index.find(&heading.name) else { continue };
                let is_free = positions[column].is_none() && !is_matched[position];
                if is_free && (!must_be_exact || self.column_name(column) == heading.name) {
                    positions[column] = Some(position);
                    is_matched[position] = true;
                    self.headings[column] = self.headings[column].joined(heading);
                }
            }
        }
        for (position, heading) in file.headings.iter().enumerate() {
            if !is_matched[position] {
                positions.push(Some(position));
                self.headings.push(heading.clone());
            }
        }
        self.index = NameIndex::new(self.headings.iter().map(|heading| heading.name.clone()).collect());
        self.positions.push(positions);
        self.files.push(file);
    }

    /// Where a column of the table is in this one of its files.
    pub(super) fn position_in(&self, file: usize, column: usize) -> Option<usize> {
        self.positions[file].get(column).copied().flatten()
    }

    /// Lets files lack these `columns`. Their rows get the cell `filler` there, and the user is told the `consequence`.
    pub fn fill_absent(&mut self, columns: &[usize], filler: &'static str, consequence: &str, run: &Run) {
        for (number, file) in self.files.iter().enumerate() {
            let mut absent = columns.iter().filter(|&&column| self.position_in(number, column).is_none());
            let Some(&first) = absent.next() else { continue };
            let more = match absent.count() {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            let name = quoted(self.column_name(first));
            run.warn(&format!(
                "{} lacks the column {name}{more}, so {consequence}",
                file.source.name.display()
            ));
        }
        for &column in columns {
            self.headings[column].filler = Some(filler);
        }
    }

    /// Refuses a column that a file lacks and must have, or has in a type that cannot be read.
    pub(super) fn check_in_all(&self, column: usize, want: &Want) -> Result<()> {
        let name = quoted(self.column_name(column));
        let may_be_absent = self.headings[column].filler.is_some() || *want == Want::Text;
        for (number, file) in self.files.iter().enumerate() {
            match self.position_in(number, column).map(|position| &file.headings[position].stored) {
                Some(Stored::Unreadable(problem)) => {
                    return Err(file.source.error(format!("column {name} {problem}")));
                }
                Some(Stored::Lists) if !self.holds_lists(column) || !want.takes_lists() => {
                    let problem = if self.holds_lists(column) {
                        "where single values are needed; name another column"
                    } else {
                        "but another table has single values there; give it one type"
                    };
                    return Err(file.source.error(format!("column {name} holds lists, {problem}")));
                }
                None if !may_be_absent => {
                    let holder =
                        (0..self.files.len()).find(|&other| self.position_in(other, column).is_some());
                    let holder = self.files[holder.unwrap_or(0)].source.name.display();
                    let otherwise = match want {
                        Want::Any => format!(", or leave it out with --ignore {name}"),
                        _ => String::new(),
                    };
                    return Err(file.source.error(format!(
                        "there is no column {name}, which {holder} has; add it under that name{otherwise}"
                    )));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// How this one of its files gives a column of the table.
    pub(super) fn supply(&self, file: usize, column: usize, as_text: bool) -> Supply {
        match self.position_in(file, column) {
            Some(position) => Supply::Column { position, as_text },
            None => Supply::Filler(self.headings[column].filler.unwrap_or("")),
        }
    }
}
