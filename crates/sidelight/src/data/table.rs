//! Rows as users give them: a dense or sparse matrix, images, or named columns of mixed types.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use super::cell::spell_days;
use super::column_type::{declared_in, merge_declared};
use super::{Arrays, Categories, Column, ColumnType, Declared, NameIndex, Storage, ValueKind, limits};
use crate::sparse::SparseMatrix;
use crate::{Error, ImageShape, Result, ensure};

#[derive(Debug, Clone, PartialEq)]
enum Cells<'a> {
    F32(Cow<'a, [f32]>),
    F64(Cow<'a, [f64]>),
    Columns(Vec<Column<'a>>),
    /// Each row's entries ascend by column.
    Sparse(SparseMatrix),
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
    /// For the columns of which anything is.
    declared: BTreeMap<usize, Declared>,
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

    /// From compressed sparse rows: row `i` has the `values` at `starts[i]..starts[i + 1]`, in the columns that `indices`
    /// gives there. Every other value is 0, and values in one place add up. A narrow table is made dense.
    pub fn from_sparse(starts: &[usize], indices: &[u32], values: &[f32], columns: usize) -> Result<Self> {
        let most = limits::SPARSE_COLUMNS;
        ensure!(
            columns <= most,
            Limit,
            "the table has {columns} sparse columns and the limit is {most}; use fewer"
        );
        let fits = starts.is_sorted()
            && starts.last().is_some_and(|&end| end <= values.len())
            && values.len() == indices.len()
            && indices.iter().all(|&index| (index as usize) < columns);
        ensure!(
            fits,
            Input,
            "the indices of the sparse table do not fit its values and its {columns} columns"
        );
        let (mut matrix, mut entries) = (SparseMatrix::new(columns), Vec::new());
        for bounds in starts.windows(2) {
            entries.clear();
            entries.extend((bounds[0]..bounds[1]).map(|at| (indices[at], values[at])));
            entries.sort_by_key(|entry| entry.0);
            let sums = entries
                .chunk_by(|a, b| a.0 == b.0)
                .map(|same| (same[0].0, same.iter().map(|entry| entry.1).sum()));
            matrix.push_row(sums.filter(|entry| entry.1 != 0.0));
        }
        let rows = matrix.rows();
        if columns > limits::DENSIFIED_COLUMNS {
            let cells = Cells::Sparse(matrix);
            return Ok(Self { rows, columns, cells, names: None, image: None, declared: BTreeMap::new() });
        }
        let mut dense = vec![0.0; rows * columns];
        for (row, entries) in matrix.iter_rows().enumerate() {
            entries.iter().for_each(|&(column, value)| dense[row * columns + column as usize] = value);
        }
        let mut table = Self::from_f32(dense, rows, columns)?;
        (0..columns).for_each(|column| table.declare(column).storage = Storage::Sparse);
        Ok(table)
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

    /// From columns of equal length, which a model finds by position.
    #[doc(hidden)]
    pub fn from_unnamed_columns(columns: Vec<Column<'a>>) -> Result<Self> {
        let numbered =
            columns.into_iter().enumerate().map(|(position, column)| (position.to_string(), column));
        Self::from_columns(numbered).map(Self::without_names)
    }

    fn new(length: usize, cells: Cells<'a>, rows: usize, columns: usize) -> Result<Self> {
        let most = limits::COLUMNS;
        ensure!(columns > 0, Input, "the table has no columns; give at least one");
        ensure!(columns <= most, Limit, "the table has {columns} columns and the limit is {most}; use fewer");
        let fits = rows.checked_mul(columns) == Some(length);
        ensure!(fits, Input, "{length} values do not make {rows} rows of {columns} columns");
        Ok(Self { rows, columns, cells, names: None, image: None, declared: BTreeMap::new() })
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

    /// Says what a column holds, in place of what would be inferred. A table with no names takes its position, as text.
    /// To name an element of a vector, as `e[0]`, makes each of its elements a column.
    ///
    /// A signal may be named by a wildcard, such as `nm_*`. The columns that match become its steps, and that its name.
    pub fn with_column_type(mut self, column: &str, column_type: ColumnType) -> Result<Self> {
        if column_type == ColumnType::Signal {
            let matching = self.columns_matching(column);
            if matching.iter().any(|&own| self.arrays(own).is_some()) {
                matching.iter().for_each(|&own| self.declare(own).given = Some(column_type));
                return Ok(self);
            }
            if matching.len() > 1 {
                return self.with_signal_of(column, &matching);
            }
        }
        if let Some((vector, _)) = self.find_element(column) {
            self = self.with_elements_apart(|other| other == vector)?;
        }
        let numbered = || (0..self.columns).map(|position| position.to_string()).collect();
        let position = NameIndex::new(self.names.clone().unwrap_or_else(numbered)).find(column)?;
        self.declare(position).given = Some(column_type);
        Ok(self)
    }

    /// Says that each row is an image. Each element of a vector is a pixel.
    pub fn with_image_shape(self, shape: ImageShape) -> Result<Self> {
        if (0..self.columns).any(|column| self.arrays(column).and_then(Arrays::first_length).is_some()) {
            return self.with_elements_apart(|_| true)?.with_image_shape(shape);
        }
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
        ensure!(self.sparse().is_none(), Input, "images cannot be sparse; give them as a dense array");
        Ok(Self { image: Some(shape), ..self })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Refuses whatever goes with these inputs, such as `("time has", length)`, unless it has a value for each row.
    pub(crate) fn check_lengths<const N: usize>(&self, lengths: [(&str, Option<usize>); N]) -> Result<()> {
        let rows = self.rows();
        for (what, length) in lengths {
            let length = length.unwrap_or(rows);
            ensure!(
                length == rows,
                Input,
                "{what} {length} rows but the inputs have {rows}; give one for each row"
            );
        }
        Ok(())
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
    /// What is known of a column, for a front end to add to.
    pub fn declare(&mut self, column: usize) -> &mut Declared {
        self.declared.entry(column).or_default()
    }

    pub(crate) fn declared(&self, column: usize) -> &Declared {
        declared_in(&self.declared, column)
    }

    /// By position, for the columns of which anything is known.
    pub(crate) fn declarations(&self) -> &BTreeMap<usize, Declared> {
        &self.declared
    }

    pub(crate) fn with_declarations(self, declared: BTreeMap<usize, Declared>) -> Self {
        Self { declared, ..self }
    }

    /// The number of columns, less those that are further features of another.
    pub(crate) fn own_columns(&self) -> usize {
        self.columns
            - self
                .declared
                .iter()
                .filter(|(column, declared)| declared.feature_of.is_some_and(|of| of != **column))
                .count()
    }

    /// These columns, and then their further features.
    pub(crate) fn with_features_of(&self, mut columns: Vec<usize>) -> Vec<usize> {
        let is_wanted =
            |&further: &usize| self.declared(further).feature_of.is_some_and(|of| columns.contains(&of));
        let further: Vec<usize> = (self.own_columns()..self.columns).filter(is_wanted).collect();
        columns.extend(further);
        columns
    }

    /// In prepared side data, the feature that is the element of a vector with a `name` such as `e[0]`.
    pub(crate) fn feature_of_element(&self, name: &str) -> Option<usize> {
        let (column, element) = self.find_element(name)?;
        let declared = self.declared(column);
        // Text and images have several features too, which are scaled components.
        let is_vector = declared.feature_of == Some(column) && !declared.is_scaled;
        self.with_features_of(vec![column]).get(element).copied().filter(|_| is_vector)
    }

    /// The types that were given, by their columns' names or positions.
    pub(crate) fn given_types(&self) -> impl Iterator<Item = (String, ColumnType)> {
        self.declared.iter().filter_map(|(&column, declared)| Some((self.name(column), declared.given?)))
    }

    #[inline]
    pub(crate) fn row(&self, row: usize) -> Row<'_> {
        let cells = row * self.columns..(row + 1) * self.columns;
        match &self.cells {
            Cells::F32(values) => Row::F32(&values[cells]),
            Cells::F64(values) => Row::F64(&values[cells]),
            Cells::Columns(_) | Cells::Sparse(_) => Row::Scattered,
        }
    }

    /// A cell of a numeric column; NaN in any other.
    #[inline]
    pub fn number(&self, row: usize, column: usize) -> f64 {
        match &self.cells {
            Cells::F32(values) => values[row * self.columns + column].into(),
            Cells::F64(values) => values[row * self.columns + column],
            Cells::Columns(columns) => columns[column].number(row),
            Cells::Sparse(matrix) => {
                let entries = matrix.row(row);
                entries
                    .binary_search_by_key(&(column as u32), |entry| entry.0)
                    .map_or(0.0, |at| entries[at].1.into())
            }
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

    /// The column, if its cells are arrays.
    #[inline]
    pub(crate) fn arrays(&self, column: usize) -> Option<&Arrays<'_>> {
        let Cells::Columns(columns) = &self.cells else { return None };
        if let Column::Arrays(values) = &columns[column] { Some(values) } else { None }
    }

    /// One `element` of an array, or with `None` a plain number.
    #[inline]
    pub(crate) fn element(&self, row: usize, column: usize, element: Option<usize>) -> f64 {
        match element {
            Some(element) => self.arrays(column).map_or(f64::NAN, |arrays| arrays.element(row, element)),
            None => self.number(row, column),
        }
    }

    /// The number of columns, where one of arrays counts for each element of its first.
    pub(crate) fn cells_per_row(&self) -> usize {
        let cells = |column: usize| self.arrays(column).and_then(Arrays::first_length).unwrap_or(1);
        if let Cells::Columns(_) = self.cells { (0..self.columns).map(cells).sum() } else { self.columns }
    }

    /// Whether any cell of the column is not missing.
    pub(crate) fn has_values(&self, column: usize) -> bool {
        (0..self.rows).any(|row| !self.is_missing(row, column))
    }

    /// The column's values as names. Numbers and dates get their one spelling.
    pub(crate) fn as_categories(&self, column: usize) -> Cow<'_, Categories> {
        let numbers = (0..self.rows).map(|row| self.number(row, column));
        match (self.categories(column), &self.declared(column).storage) {
            (Some(values), _) => Cow::Borrowed(values),
            (None, Storage::Dates(_)) => {
                let keys = numbers.map(|days| (!days.is_nan()).then(|| days.to_bits()));
                Cow::Owned(Categories::from_keys(
                    keys,
                    |bits| spell_days(f64::from_bits(bits)),
                    ValueKind::Date,
                ))
            }
            (None, _) => Cow::Owned(Categories::from_floats(numbers)),
        }
    }

    /// The cells, if they are stored sparse.
    pub(crate) fn sparse(&self) -> Option<&SparseMatrix> {
        if let Cells::Sparse(matrix) = &self.cells { Some(matrix) } else { None }
    }

    /// Whether it came as a sparse matrix, even if it was then made dense.
    pub(crate) fn came_sparse(&self) -> bool {
        self.sparse().is_some() || self.declared(0).storage == Storage::Sparse
    }

    /// The columns in which this row has anything but 0.
    pub(crate) fn nonzero_columns(&self, row: usize) -> Vec<usize> {
        match self.sparse() {
            Some(matrix) => matrix.row(row).iter().map(|entry| entry.0 as usize).collect(),
            None => (0..self.columns).filter(|&column| self.number(row, column) != 0.0).collect(),
        }
    }

    #[inline]
    pub fn is_missing(&self, row: usize, column: usize) -> bool {
        match &self.cells {
            Cells::Columns(columns) => columns[column].is_missing(row),
            _ => self.number(row, column).is_nan(),
        }
    }

    /// A column's name, or else its position.
    pub(crate) fn name(&self, column: usize) -> String {
        self.names().map_or_else(|| column.to_string(), |names| names[column].clone())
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
            Column::Arrays(values) => Column::Arrays(values.take_rows(rows.iter().copied().map(Some))),
        };
        let cells = match &self.cells {
            Cells::F32(values) => Cells::F32(take(values, self.columns, rows)),
            Cells::F64(values) => Cells::F64(take(values, self.columns, rows)),
            Cells::Columns(columns) => Cells::Columns(columns.iter().map(column).collect()),
            Cells::Sparse(matrix) => Cells::Sparse(matrix.take_rows(rows)),
        };
        let (names, declared) = (self.names.clone(), self.declared.clone());
        Table { rows: rows.len(), columns: self.columns, cells, names, image: self.image, declared }
    }

    /// Adds the rows of `more`, which has the same columns. One that is empty in either may be of any kind there.
    pub(super) fn append(&mut self, more: &Table<'_>) -> Result<()> {
        let same = (&self.names, self.columns) == (&more.names, more.columns);
        ensure!(same, Input, "the parts of the table have different columns; give each part the same ones");
        match (&mut self.cells, &more.cells) {
            (Cells::F32(own), Cells::F32(more)) => own.to_mut().extend_from_slice(more),
            (Cells::F64(own), Cells::F64(more)) => own.to_mut().extend_from_slice(more),
            (Cells::Sparse(own), Cells::Sparse(more)) => own.append_rows(more),
            (Cells::Columns(columns), _) => {
                for (position, column) in columns.iter_mut().enumerate() {
                    column.append(more, position)?;
                }
            }
            _ => {
                self.cells = self.take_columns(&(0..self.columns).collect::<Vec<_>>()).cells;
                return self.append(more);
            }
        }
        merge_declared(&mut self.declared, &more.declared);
        self.rows += more.rows;
        Ok(())
    }

    /// Puts `values`, one for each row, in the place of this column.
    pub(crate) fn replace_column(&mut self, column: usize, values: Column<'static>) {
        if !matches!(self.cells, Cells::Columns(_)) {
            self.cells = self.take_columns(&(0..self.columns).collect::<Vec<_>>()).cells;
        }
        if let Cells::Columns(columns) = &mut self.cells {
            columns[column] = values;
        }
    }

    /// A copy of these `rows` of one column, with a missing cell for each `None`.
    pub(crate) fn copy_column(
        &self,
        column: usize,
        rows: impl Iterator<Item = Option<usize>>,
    ) -> Column<'static> {
        if let Some(values) = self.arrays(column) {
            return values.take_rows(rows).into();
        }
        match self.categories(column) {
            Some(values) => values.take_rows_or_gaps(rows).into(),
            None => {
                Column::F64(rows.map(|row| row.map_or(f64::NAN, |row| self.number(row, column))).collect())
            }
        }
    }

    /// A copy of these columns, in this order. They are no longer an image.
    pub fn take_columns(&self, columns: &[usize]) -> Table<'static> {
        self.take_columns_hiding(columns, |_| false)
    }

    /// A copy with `more` columns after its own. Those of its own that have no names are named by their positions.
    pub(crate) fn with_columns(
        &self,
        more: impl Iterator<Item = (String, Column<'static>)>,
    ) -> Result<Table<'static>> {
        let own = |column: usize| (self.name(column), self.copy_column(column, (0..self.rows).map(Some)));
        let joined = Table::from_columns((0..self.columns).map(own).chain(more))?;
        Ok(joined.with_declarations(self.declared.clone()))
    }

    /// A copy with every value of the `hidden` rows missing.
    pub(crate) fn hiding(&self, hidden: impl Fn(usize) -> bool) -> Table<'static> {
        self.take_columns_hiding(&(0..self.columns()).collect::<Vec<_>>(), hidden)
    }

    /// As [`take_columns`](Self::take_columns), with every value of the `hidden` rows missing.
    pub fn take_columns_hiding(&self, columns: &[usize], hidden: impl Fn(usize) -> bool) -> Table<'static> {
        let copy = |&column: &usize| {
            self.copy_column(column, (0..self.rows).map(|row| (!hidden(row)).then_some(row)))
        };
        let names = self.names().map(|names| columns.iter().map(|&column| names[column].clone()).collect());
        let cells = Cells::Columns(columns.iter().map(copy).collect());
        let moved = |(at, column): (usize, &usize)| {
            let declared = self.declared.get(column)?;
            let feature_of =
                declared.feature_of.map(|of| columns.iter().position(|&taken| taken == of).unwrap_or(at));
            Some((at, Declared { feature_of, ..declared.clone() }))
        };
        let declared = columns.iter().enumerate().filter_map(moved).collect();
        Table { rows: self.rows, columns: columns.len(), cells, names, image: None, declared }
    }
}
