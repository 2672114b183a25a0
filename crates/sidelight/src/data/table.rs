//! Rows as users give them: a matrix, images, or named columns of mixed types.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use super::{Categories, limits};
use crate::{Error, ImageShape, Result, ensure};

/// One column of a [`Table`]. NaN is a missing number. Booleans are the numbers 0 and 1, and dates
/// are days since 1970-01-01.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Column<'a> {
    /// Numbers in single precision.
    F32(Cow<'a, [f32]>),
    /// Numbers in double precision.
    F64(Cow<'a, [f64]>),
    /// Names.
    Categories(Categories),
}

impl Column<'_> {
    /// Adds the cells of one column of `table`.
    fn append(&mut self, table: &Table<'_>, column: usize) {
        let numbers = (0..table.rows()).map(|row| table.number(row, column));
        match (&mut *self, table.categories(column).filter(|more| !more.levels().is_empty())) {
            (Self::Categories(own), Some(more)) => own.append(more),
            (Self::Categories(own), None) if !own.levels().is_empty() => {
                own.append(&Categories::missing(table.rows()))
            }
            (Self::F64(own), None) => own.to_mut().extend(numbers),
            (Self::F32(own), None) => {
                *self = Self::F64(own.iter().map(|&value| value.into()).chain(numbers).collect())
            }
            (_, None) => {
                *self = Self::F64(std::iter::repeat_n(f64::NAN, self.len()).chain(numbers).collect())
            }
            (_, Some(_)) => {
                *self = Self::Categories(Categories::missing(self.len()));
                self.append(table, column);
            }
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
            Self::Categories(values) => values.len(),
        }
    }
}

impl From<Vec<f32>> for Column<'_> {
    fn from(values: Vec<f32>) -> Self {
        Self::F32(values.into())
    }
}

impl From<Vec<f64>> for Column<'_> {
    fn from(values: Vec<f64>) -> Self {
        Self::F64(values.into())
    }
}

impl From<Categories> for Column<'_> {
    fn from(values: Categories) -> Self {
        Self::Categories(values)
    }
}

/// What a column of numbers is known to hold, so that it is never taken for an id.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    /// Days since 1970-01-01.
    Date,
    /// Any other quantity.
    Quantity,
}

#[derive(Debug, Clone, PartialEq)]
enum Cells<'a> {
    F32(Cow<'a, [f32]>),
    F64(Cow<'a, [f64]>),
    Columns(Vec<Column<'a>>),
}

/// The numbers of one row, if they lie together.
pub(crate) enum Row<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
    Scattered,
}

/// Inputs or side data. It borrows or owns its values, and scaling is left to the model.
///
/// ```
/// use sidelight::{Categories, Table};
///
/// let matrix = Table::from_f64(&[1.0, 2.0, 3.0, f64::NAN], 2, 2)?;
/// let frame = Table::from_columns([
///     ("age", vec![61.0, 48.0].into()),
///     ("pain", Categories::from_text([Some("typical"), None]).into()),
/// ])?;
/// assert_eq!((matrix.rows(), frame.columns()), (2, 2));
/// # Ok::<(), sidelight::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Table<'a> {
    rows: usize,
    columns: usize,
    cells: Cells<'a>,
    names: Option<Vec<String>>,
    image: Option<ImageShape>,
    meanings: BTreeMap<usize, Meaning>,
}

impl<'a> Table<'a> {
    /// From `rows × columns` numbers, row by row. NaN is a missing value.
    pub fn from_f32(values: impl Into<Cow<'a, [f32]>>, rows: usize, columns: usize) -> Result<Self> {
        let values = values.into();
        Self::new(values.len(), Cells::F32(values), rows, columns)
    }

    /// From `rows × columns` numbers, row by row. NaN is a missing value.
    pub fn from_f64(values: impl Into<Cow<'a, [f64]>>, rows: usize, columns: usize) -> Result<Self> {
        let values = values.into();
        Self::new(values.len(), Cells::F64(values), rows, columns)
    }

    /// From named columns of equal length.
    pub fn from_columns<S: Into<String>>(columns: impl IntoIterator<Item = (S, Column<'a>)>) -> Result<Self> {
        let (names, columns): (Vec<String>, Vec<_>) =
            columns.into_iter().map(|(name, column)| (name.into(), column)).unzip();
        let (rows, width) = (columns.first().map_or(0, Column::len), columns.len());
        for (name, column) in names.iter().zip(&columns) {
            let (first, length) = (&names[0], column.len());
            ensure!(length == rows, Input, "column {name:?} has {length} rows but {first:?} has {rows}");
        }
        Self::new(rows * width, Cells::Columns(columns), rows, width)?.with_names(names)
    }

    fn new(length: usize, cells: Cells<'a>, rows: usize, columns: usize) -> Result<Self> {
        let most = limits::COLUMNS;
        ensure!(columns > 0, Input, "the table has no columns; give at least one");
        ensure!(columns <= most, Limit, "the table has {columns} columns and the limit is {most}; use fewer");
        let fits = rows.checked_mul(columns) == Some(length);
        ensure!(fits, Input, "{length} values do not make {rows} rows of {columns} columns");
        Ok(Self { rows, columns, cells, names: None, image: None, meanings: BTreeMap::new() })
    }

    /// Names the columns. A model fitted on named columns finds them by name when it predicts.
    pub fn with_names<S: Into<String>>(self, names: impl IntoIterator<Item = S>) -> Result<Self> {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        ensure!(names.len() == self.columns, Input, "{} names for {} columns", names.len(), self.columns);
        let mut seen = HashSet::new();
        for name in &names {
            ensure!(seen.insert(name), Input, "two columns are named {name:?}; rename one");
        }
        Ok(Self { names: Some(names), ..self })
    }

    /// Forgets the names, so that columns are matched by position.
    pub fn without_names(self) -> Self {
        Self { names: None, ..self }
    }

    /// Says that each row is an image.
    pub fn with_image_shape(self, shape: ImageShape) -> Result<Self> {
        let (ImageShape { height, width, channels }, columns) = (shape, self.columns);
        ensure!(
            shape.size() == columns,
            Input,
            "a {height} × {width} × {channels} image has {} values, but there are {columns} columns",
            shape.size()
        );
        if let Some(column) = (0..columns).find(|&column| self.categories(column).is_some()) {
            return Err(Error::Input(format!("pixel column {} must hold numbers", self.describe(column))));
        }
        Ok(Self { image: Some(shape), ..self })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The columns' names, if they have any.
    pub fn names(&self) -> Option<&[String]> {
        self.names.as_deref()
    }

    /// The shape of each row, if rows are images.
    pub fn image_shape(&self) -> Option<ImageShape> {
        self.image
    }
}

/// For Sidelight's own crates; outside the compatibility promise.
#[doc(hidden)]
impl Table<'_> {
    /// Says what the columns at these positions hold.
    pub fn with_meanings(mut self, meanings: impl IntoIterator<Item = (usize, Meaning)>) -> Self {
        self.meanings.extend(meanings);
        self
    }

    pub(crate) fn meaning(&self, column: usize) -> Option<Meaning> {
        self.meanings.get(&column).copied()
    }

    #[inline]
    pub(crate) fn row(&self, row: usize) -> Row<'_> {
        let cells = row * self.columns..(row + 1) * self.columns;
        match &self.cells {
            Cells::F32(values) => Row::F32(&values[cells]),
            Cells::F64(values) => Row::F64(&values[cells]),
            Cells::Columns(_) => Row::Scattered,
        }
    }

    /// A cell of a numeric column; NaN in a categorical one.
    #[inline]
    pub fn number(&self, row: usize, column: usize) -> f64 {
        match &self.cells {
            Cells::F32(values) => values[row * self.columns + column].into(),
            Cells::F64(values) => values[row * self.columns + column],
            Cells::Columns(columns) => match &columns[column] {
                Column::F32(values) => values[row].into(),
                Column::F64(values) => values[row],
                Column::Categories(_) => f64::NAN,
            },
        }
    }

    /// The column, if it is categorical.
    #[inline]
    pub fn categories(&self, column: usize) -> Option<&Categories> {
        match &self.cells {
            Cells::Columns(columns) => match &columns[column] {
                Column::Categories(values) => Some(values),
                _ => None,
            },
            _ => None,
        }
    }

    #[inline]
    pub fn is_missing(&self, row: usize, column: usize) -> bool {
        match self.categories(column) {
            Some(values) => values.get(row).is_none(),
            None => self.number(row, column).is_nan(),
        }
    }

    /// The column as a message names it.
    pub fn describe(&self, column: usize) -> String {
        self.names().map_or_else(|| column.to_string(), |names| format!("{:?}", names[column]))
    }

    pub fn cell_error(&self, row: usize, column: usize, problem: impl Into<String>) -> Error {
        Error::Cell { column: self.describe(column), row, problem: problem.into() }
    }

    /// A copy of these rows, in this order.
    pub fn take_rows(&self, rows: &[usize]) -> Table<'static> {
        fn take<T: Copy>(values: &[T], width: usize, rows: &[usize]) -> Cow<'static, [T]> {
            rows.iter().flat_map(|&row| &values[row * width..][..width]).copied().collect()
        }
        let column = |column: &Column<'_>| match column {
            Column::F32(values) => Column::F32(take(values, 1, rows)),
            Column::F64(values) => Column::F64(take(values, 1, rows)),
            Column::Categories(values) => Column::Categories(values.take_rows(rows)),
        };
        let cells = match &self.cells {
            Cells::F32(values) => Cells::F32(take(values, self.columns, rows)),
            Cells::F64(values) => Cells::F64(take(values, self.columns, rows)),
            Cells::Columns(columns) => Cells::Columns(columns.iter().map(column).collect()),
        };
        let (names, meanings) = (self.names.clone(), self.meanings.clone());
        Table { rows: rows.len(), columns: self.columns, cells, names, image: self.image, meanings }
    }

    /// Adds the rows of `more`, which has the same columns. One that is empty in either may be of any kind there.
    pub(super) fn append(&mut self, more: &Table<'_>) -> Result<()> {
        let same = (&self.names, self.columns) == (&more.names, more.columns);
        ensure!(same, Input, "the parts of the table have different columns; give each part the same ones");
        match (&mut self.cells, &more.cells) {
            (Cells::F32(own), Cells::F32(more)) => own.to_mut().extend_from_slice(more),
            (Cells::F64(own), Cells::F64(more)) => own.to_mut().extend_from_slice(more),
            (Cells::Columns(columns), _) => {
                for (position, column) in columns.iter_mut().enumerate() {
                    column.append(more, position);
                }
            }
            _ => {
                self.cells = self.take_columns(&(0..self.columns).collect::<Vec<_>>()).cells;
                return self.append(more);
            }
        }
        self.rows += more.rows;
        Ok(())
    }

    /// A copy of these columns, in this order. They are no longer an image.
    pub fn take_columns(&self, columns: &[usize]) -> Table<'static> {
        self.take_columns_hiding(columns, |_| false)
    }

    /// As [`take_columns`](Self::take_columns), with every value of the `hidden` rows missing.
    pub fn take_columns_hiding(&self, columns: &[usize], hidden: impl Fn(usize) -> bool) -> Table<'static> {
        let copy = |&column: &usize| match self.categories(column) {
            Some(values) => Column::Categories(values.hiding(&hidden)),
            None => {
                let number = |row| if hidden(row) { f64::NAN } else { self.number(row, column) };
                Column::F64((0..self.rows).map(number).collect())
            }
        };
        let names = self.names().map(|names| columns.iter().map(|&column| names[column].clone()).collect());
        let cells = Cells::Columns(columns.iter().map(copy).collect());
        Table {
            rows: self.rows,
            columns: columns.len(),
            cells,
            names,
            image: None,
            meanings: BTreeMap::new(),
        }
    }
}

/// The position of `wanted` among `names`: the exact name, or else the only one that differs from
/// it in nothing but letter case and surrounding space.
pub fn find_name(names: &[String], wanted: &str) -> Result<usize> {
    if let Some(position) = names.iter().position(|name| name == wanted) {
        return Ok(position);
    }
    let folded = wanted.trim().to_lowercase();
    let mut alike = (0..names.len()).filter(|&position| names[position].trim().to_lowercase() == folded);
    match (alike.next(), alike.next()) {
        (Some(position), None) => Ok(position),
        (Some(a), Some(b)) => Err(Error::Input(format!(
            "column {wanted:?} could be {:?} or {:?}; rename one of them",
            names[a], names[b]
        ))),
        (None, _) => {
            let shown = &names[..names.len().min(12)];
            let more = match names.len() - shown.len() {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            Err(Error::Input(format!("there is no column {wanted:?}; the columns are {shown:?}{more}")))
        }
    }
}
