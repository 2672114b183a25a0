//! Converted rows, and the way back from a row to its place in the file.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_schema::DataType;
use sidelight::unstable::cell::quoted;
use sidelight::unstable::{Declared, MISSING, Storage};
use sidelight::{Arrays, Categories, Column, Error, Labels, Result, Run, Table, ValueKind};

/// A name, or none, for each row.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Names {
    /// In order of appearance. One name may come more than once.
    pub levels: Vec<String>,
    /// Each row's position in `levels`, or `u32::MAX`.
    pub codes: Vec<u32>,
    /// The type that Python gives them.
    pub kind: ValueKind,
}

impl Names {
    /// A row's name, if it has one.
    pub fn get(&self, row: usize) -> Option<&str> {
        self.levels.get(*self.codes.get(row)? as usize).map(String::as_str)
    }
}

/// One converted column. NaN is a missing number.
#[derive(Debug, Clone, PartialEq)]
pub enum Values {
    /// Numbers that single precision holds exactly.
    Narrow(Vec<f32>),
    /// Any numbers.
    Wide(Vec<f64>),
    /// Lists of numbers.
    Arrays(Arrays<'static>),
    /// Anything else.
    Names(Names),
}

impl Values {
    /// Adds rows of the same kind. `seen` is the position of each level so far.
    fn append(&mut self, more: Self, seen: &mut HashMap<String, u32>) {
        match (&mut *self, more) {
            (Self::Narrow(values), Self::Wide(more)) => {
                if more.iter().all(|&value| value.is_nan() || f64::from(value as f32) == value) {
                    values.extend(more.into_iter().map(|value| value as f32));
                } else {
                    *self = Self::Wide(values.iter().map(|&value| value.into()).chain(more).collect());
                }
            }
            (Self::Wide(values), Self::Wide(more)) => values.extend(more),
            (Self::Arrays(values), Self::Arrays(more)) => values.append(&more),
            (Self::Names(Names { levels, codes, .. }), Self::Names(more)) => {
                let position = |level: String| {
                    *seen.entry(level).or_insert_with_key(|level| {
                        levels.push(level.clone());
                        levels.len() as u32 - 1
                    })
                };
                let positions: Vec<_> = more.levels.into_iter().map(position).collect();
                codes.extend(
                    more.codes.iter().map(|&code| positions.get(code as usize).copied().unwrap_or(MISSING)),
                );
            }
            _ => unreachable!("a column's kind is fixed before it is read, and its chunks are wide"),
        }
    }
}

/// Where rows are in their files.
#[derive(Debug, Clone, Default)]
pub struct Places {
    stretches: Vec<Stretch>,
    rows: usize,
}

/// Rows on consecutive lines of one file.
#[derive(Debug, Clone)]
struct Stretch {
    /// Such as `train.csv, line`.
    prefix: Arc<str>,
    first_row: usize,
    first_line: u64,
}

impl Stretch {
    fn line(&self, row: usize) -> u64 {
        self.first_line + (row - self.first_row) as u64
    }
}

impl Places {
    /// Rows on these `lines` of the file that `prefix` names.
    pub(super) fn new(prefix: Arc<str>, lines: &[u64]) -> Self {
        let mut stretches = Vec::<Stretch>::new();
        for (row, &line) in lines.iter().enumerate() {
            if stretches.last().is_none_or(|last| last.line(row) != line) {
                stretches.push(Stretch { prefix: prefix.clone(), first_row: row, first_line: line });
            }
        }
        Self { stretches, rows: lines.len() }
    }

    /// Adds the rows that follow these.
    pub fn append(&mut self, more: Self) {
        for stretch in more.stretches {
            self.stretches.push(Stretch { first_row: self.rows + stretch.first_row, ..stretch });
        }
        self.rows += more.rows;
    }

    /// The places of these `rows`, in their order.
    pub fn take_rows(&self, rows: &[usize]) -> Self {
        let mut stretches = Vec::<Stretch>::new();
        for (place, &row) in rows.iter().enumerate() {
            let Some(own) = self.stretch_of(row) else { continue };
            if stretches
                .last()
                .is_none_or(|last| last.line(place) != own.line(row) || last.prefix != own.prefix)
            {
                stretches.push(Stretch {
                    prefix: own.prefix.clone(),
                    first_row: place,
                    first_line: own.line(row),
                });
            }
        }
        Self { stretches, rows: rows.len() }
    }

    fn stretch_of(&self, row: usize) -> Option<&Stretch> {
        self.stretches[..self.stretches.partition_point(|stretch| stretch.first_row <= row)].last()
    }

    /// The file and the line of a row.
    pub fn describe(&self, row: usize) -> String {
        self.stretch_of(row)
            .map_or_else(String::new, |stretch| format!("{} {}", stretch.prefix, stretch.line(row)))
    }

    /// A `run` whose warnings name these rows by their files and lines.
    pub fn named_in(&self, run: &Run) -> Run {
        let places = self.clone();
        run.clone().naming_rows(move |row| places.describe(row))
    }

    /// Restates an error about one of these rows in terms of its file.
    pub fn locate(&self, error: Error) -> Error {
        match &error {
            Error::Cell { column, row, problem } if *row < self.rows => {
                Error::Input(format!("{}, column {column}: {problem}", self.describe(*row)))
            }
            _ => error,
        }
    }
}

/// Consecutive rows of the wanted columns. Each column can be taken once.
#[derive(Debug, Clone)]
pub struct Chunk {
    pub(super) names: Vec<String>,
    pub(super) declared: Vec<Declared>,
    /// For each column, the signal of which it is a step, if any.
    pub(super) signals: Vec<Option<String>>,
    pub(super) copy_types: Vec<DataType>,
    pub(super) columns: Vec<Values>,
    /// Where the rows are.
    pub places: Places,
}

impl Chunk {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.places.rows
    }

    /// The column at this position among those wanted.
    pub fn values(&self, position: usize) -> &Values {
        &self.columns[position]
    }

    /// An error that names the file, the line and the column.
    pub fn cell_error(&self, row: usize, position: usize, problem: &str) -> Error {
        self.places.locate(Error::Cell {
            column: quoted(&self.names[position]),
            row,
            problem: problem.into(),
        })
    }

    /// Adds chunks to this one until it has at least `rows` rows.
    pub(super) fn gather(mut self, chunks: impl Iterator<Item = Result<Self>>, rows: usize) -> Result<Self> {
        let mut seen = vec![HashMap::new(); self.columns.len()];
        for chunk in chunks {
            let chunk = chunk?;
            self.places.append(chunk.places);
            for ((values, more), seen) in self.columns.iter_mut().zip(chunk.columns).zip(&mut seen) {
                values.append(more, seen);
            }
            if self.rows() >= rows {
                break;
            }
        }
        Ok(self)
    }

    fn take(&mut self, position: usize) -> Values {
        std::mem::replace(&mut self.columns[position], Values::Narrow(Vec::new()))
    }

    fn column(&mut self, position: usize) -> Result<Column<'static>> {
        Ok(match self.take(position) {
            Values::Narrow(values) => values.into(),
            Values::Wide(values) => values.into(),
            Values::Arrays(values) => values.into(),
            Values::Names(Names { levels, codes, kind }) => {
                Categories::from_codes(levels, codes, kind)?.into()
            }
        })
    }

    /// Takes these columns as a table.
    pub fn table(&mut self, positions: Range<usize>) -> Result<Table<'static>> {
        let columns =
            positions.clone().map(|position| Ok((self.names[position].clone(), self.column(position)?)));
        let (mut table, nothing) =
            (Table::from_columns(columns.collect::<Result<Vec<_>>>()?)?, Declared::default());
        let known =
            self.declared[positions.clone()].iter().enumerate().filter(|(_, declared)| **declared != nothing);
        known.for_each(|(column, declared)| table.declare(column).clone_from(declared));
        // The wildcard that each column of the table came by, as its steps are gathered.
        let mut signals = self.signals[positions].to_vec();
        while let Some(first) = signals.iter().position(Option::is_some) {
            let own = signals[first].clone();
            let steps: Vec<usize> = (first..signals.len()).filter(|&column| signals[column] == own).collect();
            table = table.with_signal_of(own.as_deref().unwrap_or_default(), &steps)?;
            signals[first] = None;
            signals.retain(|other| *other != own);
        }
        Ok(table)
    }

    /// Takes a column of names, in the order of their appearance.
    pub fn names(&mut self, position: usize) -> Names {
        match self.take(position) {
            Values::Names(names) => names,
            _ => unreachable!("a column that is wanted as names is read as names"),
        }
    }

    /// The type that the cells of a column get when they are copied to a Parquet file.
    pub fn copy_type(&self, position: usize) -> DataType {
        self.copy_types[position].clone()
    }

    /// Takes a column of ids. If a file with no types has only whole numbers there, Python gets them as such.
    pub fn ids(&mut self, position: usize) -> Result<Categories> {
        let Names { levels, codes, kind } = self.names(position);
        let is_untyped = kind == ValueKind::Text && self.declared[position].storage != Storage::Strings;
        let kind = if is_untyped { ValueKind::of_written_ids(&levels) } else { kind };
        Categories::from_codes(levels, codes, kind)
    }

    /// Takes a column of numbers.
    pub fn numbers(&mut self, position: usize) -> Vec<f64> {
        match self.take(position) {
            Values::Narrow(values) => values.into_iter().map(f64::from).collect(),
            Values::Wide(values) => values,
            _ => unreachable!("a column that is wanted as numbers is read as numbers"),
        }
    }

    /// Takes a column of labels.
    pub fn labels(&mut self, position: usize) -> Result<Labels> {
        Ok(match &mut self.columns[position] {
            Values::Names(names) => {
                let Names { levels, codes, kind } = std::mem::take(names);
                Labels::Classes(Categories::from_codes(levels, codes, kind)?)
            }
            _ => Labels::Numbers(self.numbers(position)),
        })
    }
}
