//! Finds the columns of a fit in a later table: by name if both have names, and otherwise by position.
//!
//! A vector `e` and the plain columns `e[0]`, `e[1]` and so on stand for each other. So a CSV file or a matrix can feed a
//! model that was fitted on vectors, and the reverse. A signal that was gathered from plain columns is gathered from them again.

use super::{Arrays, Column, NameIndex, StepColumns, Table};
use crate::{Error, Result, ensure};

/// The name of one element of the vector `name`, as a column of its own.
pub fn element_name(name: &str, element: usize) -> String {
    format!("{name}[{element}]")
}

/// The vector and the element that such a `name` stands for.
fn split_element_name(name: &str) -> Option<(&str, usize)> {
    let (vector, element) = name.trim().strip_suffix(']')?.rsplit_once('[')?;
    Some((vector, element.parse().ok()?))
}

/// The columns that a fit had.
pub struct WantedColumns<'a> {
    pub names: Option<&'a [String]>,
    pub count: usize,
    /// What a column's arrays were like, if it held any.
    pub arrays: &'a dyn Fn(usize) -> Option<ArrayCells<'a>>,
}

/// The arrays of one column.
#[derive(Clone, Copy)]
pub struct ArrayCells<'a> {
    /// The numbers that a cell usually has.
    pub length: usize,
    pub step_columns: Option<&'a StepColumns>,
}

impl ArrayCells<'_> {
    /// The plain columns that may stand for the column with this `name`, in a table with this `index`.
    fn plain_names(self, name: &str, index: &NameIndex) -> Option<Vec<String>> {
        match self.step_columns {
            Some(steps) => Some(steps.names.clone()),
            None => index
                .has(&element_name(name, 0))
                .then(|| (0..self.length).map(|element| element_name(name, element)).collect()),
        }
    }
}

/// Where a table has them.
pub struct FoundColumns {
    /// The copy to read in its place, if vectors had to be split or gathered.
    pub rearranged: Option<Table<'static>>,
    pub positions: Vec<usize>,
}

impl FoundColumns {
    /// At these `positions` of the table itself.
    pub fn at(positions: Vec<usize>) -> Self {
        Self { rearranged: None, positions }
    }
}

/// A column of a table, or one element of its cells.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    column: usize,
    element: Option<usize>,
}

/// Where a table has a wanted column.
enum Source {
    One(Place),
    /// The elements of arrays that have so many channels.
    Elements {
        places: Vec<Place>,
        channels: usize,
    },
}

impl Source {
    fn places(&self) -> &[Place] {
        match self {
            Self::One(place) => std::slice::from_ref(place),
            Self::Elements { places, .. } => places,
        }
    }
}

impl WantedColumns<'_> {
    fn vector_length(&self, column: usize) -> Option<usize> {
        (self.arrays)(column).map(|arrays| arrays.length)
    }

    fn plain_names(&self, column: usize, name: &str, index: &NameIndex) -> Option<Vec<String>> {
        (self.arrays)(column)?.plain_names(name, index)
    }

    fn elements(&self, column: usize, places: Vec<Place>) -> Source {
        let steps = (self.arrays)(column).and_then(|arrays| arrays.step_columns);
        Source::Elements { places, channels: steps.map_or(1, |steps| steps.channels) }
    }

    /// Finds them in `table`.
    pub fn find_in(&self, table: &Table<'_>) -> Result<FoundColumns> {
        let sources = match (self.names, table.names()) {
            (Some(wanted), Some(given)) if wanted != given => {
                let index = NameIndex::new(given.to_vec());
                if wanted.iter().all(|name| index.has(name)) {
                    return Ok(FoundColumns::at(index.find_all(wanted)?));
                }
                let source = |column: usize| self.source_by_name(column, &wanted[column], table, &index);
                let sources = (0..self.count).map(source).collect::<Result<Vec<_>>>()?;
                check_none_is_shared(table, &sources, wanted)?;
                sources
            }
            _ if self.count == table.columns() => {
                return Ok(FoundColumns::at((0..self.count).collect()));
            }
            _ => self.sources_by_position(table)?,
        };
        Ok(FoundColumns {
            rearranged: Some(assembled(table, &sources, self.names)?),
            positions: (0..self.count).collect(),
        })
    }

    /// The names under which a table with this `index` has the wanted columns, each once, for a front end that reads only
    /// those. A column that it lacks keeps its name.
    pub fn names_in(&self, index: &NameIndex) -> Vec<String> {
        let mut found = Vec::new();
        let mut vectors = Vec::new();
        for (column, name) in self.names.unwrap_or_default().iter().enumerate() {
            match (self.plain_names(column, name, index), split_element_name(name)) {
                _ if index.has(name) => found.push(name.clone()),
                (Some(plain), _) => found.extend(plain),
                (None, Some((vector, _))) if index.has(vector) => vectors.push(vector.to_owned()),
                _ => found.push(name.clone()),
            }
        }
        vectors.sort();
        vectors.dedup();
        vectors.retain(|vector| !found.contains(vector));
        [found, vectors].concat()
    }

    fn source_by_name(
        &self,
        column: usize,
        name: &str,
        table: &Table<'_>,
        index: &NameIndex,
    ) -> Result<Source> {
        let whole = |name: &str| Ok(Place { column: index.find(name)?, element: None });
        match (self.plain_names(column, name, index), split_element_name(name)) {
            _ if index.has(name) => {}
            (Some(plain), _) => {
                let places = plain.iter().map(|name| whole(name)).collect::<Result<_>>()?;
                return Ok(self.elements(column, places));
            }
            (None, Some((vector, element))) if index.has(vector) => {
                let column = index.find(vector)?;
                let length = table.arrays(column).and_then(Arrays::first_length);
                if length.map_or_else(|| !table.has_values(column), |length| element < length) {
                    return Ok(Source::One(Place { column, element: Some(element) }));
                }
            }
            _ => {}
        }
        whole(name).map(Source::One)
    }

    fn sources_by_position(&self, table: &Table<'_>) -> Result<Vec<Source>> {
        let given = table.cells_per_row();
        let wanted: usize = (0..self.count).map(|column| self.vector_length(column).unwrap_or(1)).sum();
        let counting = if (given, wanted) == (table.columns(), self.count) {
            ""
        } else {
            ", counting each element of a vector"
        };
        ensure!(
            given == wanted,
            Input,
            "the rows have {given} columns but the model was fitted on {wanted}{counting}; give the same columns"
        );
        for steps in (0..self.count).filter_map(|column| (self.arrays)(column)?.step_columns) {
            ensure!(
                !steps.are_rearranged || (0..table.columns()).any(|column| table.arrays(column).is_some()),
                Input,
                "the signal that starts at column {:?} was put in order by its columns' names, which these rows lack; give a table \
                 with the names",
                steps.names[0]
            );
        }
        let mut places = all_places(table, |_| true).into_iter();
        let source = |column: usize| match self.vector_length(column) {
            Some(length) => Some(self.elements(column, places.by_ref().take(length).collect())),
            None => places.next().map(Source::One),
        };
        Ok((0..self.count).filter_map(source).collect())
    }
}

impl NameIndex {
    /// The names under which it has these plain columns: their own, or those of the vectors whose elements they are.
    pub fn names_holding(&self, wanted: &[String]) -> Vec<String> {
        WantedColumns { names: Some(wanted), count: wanted.len(), arrays: &|_| None }.names_in(self)
    }
}

/// Each column of a table in turn, or each of its elements if it holds vectors and `is_split`.
fn all_places(table: &Table<'_>, is_split: impl Fn(usize) -> bool) -> Vec<Place> {
    let mut places = Vec::new();
    for column in 0..table.columns() {
        match table.arrays(column).and_then(Arrays::first_length).filter(|_| is_split(column)) {
            Some(length) => {
                places.extend((0..length).map(|element| Place { column, element: Some(element) }))
            }
            None => places.push(Place { column, element: None }),
        }
    }
    places
}

/// Refuses `sources` in which one column of `table` stands in for two of the `wanted` ones.
fn check_none_is_shared(table: &Table<'_>, sources: &[Source], wanted: &[String]) -> Result<()> {
    let mut uses = Vec::new();
    for (source, name) in sources.iter().zip(wanted) {
        uses.extend(source.places().iter().map(|&place| (place, name)));
    }
    // A whole column comes just before its elements.
    uses.sort();
    for ((first, first_name), (second, second_name)) in uses.iter().zip(uses.iter().skip(1)) {
        let holds_second = first.column == second.column && first.element.is_none();
        ensure!(
            first != second && !holds_second,
            Input,
            "column {} would stand for both {first_name:?} and {second_name:?}; give both",
            table.describe(first.column)
        );
    }
    Ok(())
}

/// A table with a column from each of the `sources`.
fn assembled(table: &Table<'_>, sources: &[Source], names: Option<&[String]>) -> Result<Table<'static>> {
    let mut is_checked = vec![false; table.columns()];
    // The numbers at the `places`, row by row.
    let mut numbers = |places: &[Place]| -> Result<Vec<f64>> {
        for &place in places {
            if !std::mem::replace(&mut is_checked[place.column], true) {
                check_can_be_rearranged(table, place)?;
            }
        }
        let mut values = Vec::with_capacity(table.rows() * places.len());
        for row in 0..table.rows() {
            values.extend(places.iter().map(|place| table.element(row, place.column, place.element)));
        }
        Ok(values)
    };
    let mut columns = Vec::new();
    for source in sources {
        columns.push(match source {
            &Source::One(Place { column, element: None }) => {
                table.copy_column(column, (0..table.rows()).map(Some))
            }
            &Source::One(place) => numbers(&[place])?.into(),
            Source::Elements { places, channels } => {
                let arrays = Arrays::from_f64(numbers(places)?, &vec![places.len(); table.rows()])?;
                Column::from(arrays.with_channels(*channels)?)
            }
        });
    }
    let mut found = Table::from_unnamed_columns(columns)?;
    for (position, source) in sources.iter().enumerate() {
        if let &Source::One(Place { column, element: None }) = source {
            found.declare(position).clone_from(table.declared(column));
        }
    }
    names.into_iter().try_fold(found, Table::with_names)
}

/// Refuses a column that cannot give one number for each row at this `place`.
fn check_can_be_rearranged(table: &Table<'_>, Place { column, element }: Place) -> Result<()> {
    match (element, table.arrays(column).and_then(Arrays::first_length)) {
        (Some(_), Some(length)) => table.check_array_lengths(column, length, "the first row has"),
        (None, None) if table.categories(column).is_none_or(|text| text.levels().is_empty()) => Ok(()),
        (Some(_), None) => Ok(()),
        _ => Err(Error::Input(format!(
            "column {} stands for an element of a vector or a signal, so it must hold numbers",
            table.describe(column)
        ))),
    }
}

impl Table<'_> {
    /// The column and the element that a `name` such as `e[0]` stands for, unless a column has that name itself.
    pub(crate) fn find_element(&self, name: &str) -> Option<(usize, usize)> {
        let (vector, element) = split_element_name(name)?;
        let index = NameIndex::new(self.names()?.to_vec());
        let column = index.find(vector).ok()?;
        (!index.has(name)).then_some((column, element))
    }

    /// A copy with a plain column for each element of the vectors whose column `is_split`.
    pub(super) fn with_elements_apart(&self, is_split: impl Fn(usize) -> bool) -> Result<Table<'static>> {
        let places = all_places(self, is_split);
        let name = |names: &[String], place: &Place| match place.element {
            Some(element) => element_name(&names[place.column], element),
            None => names[place.column].clone(),
        };
        let names: Option<Vec<String>> =
            self.names().map(|names| places.iter().map(|place| name(names, place)).collect());
        assembled(self, &places.into_iter().map(Source::One).collect::<Vec<_>>(), names.as_deref())
    }

    /// Refuses a column unless each of its arrays has this `length`, which is what `others` have.
    pub(crate) fn check_array_lengths(&self, column: usize, length: usize, others: &str) -> Result<()> {
        let Some(arrays) = self.arrays(column) else { return Ok(()) };
        for row in 0..arrays.len() {
            if let Some(found) = arrays.length(row).filter(|&found| found != length) {
                let problem = format!(
                    "the list has {found} numbers, but {others} {length}; give lists of one length, or if they are recordings, \
                     fit with the type \"signal\" (--signal)"
                );
                return Err(self.cell_error(row, column, problem));
            }
        }
        Ok(())
    }
}
