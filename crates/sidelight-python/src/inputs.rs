//! Borrows what `_tables.py` and `_names.py` prepared, so that it can be read without the GIL.

use std::borrow::Cow;

use numpy::{Element, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use sidelight::unstable::Storage;
use sidelight::{Arrays, Categories, Column, ColumnType, ImageShape, Labels, Result, Table, ValueKind};

use crate::json::from_word;

/// Class labels or ids.
#[derive(FromPyObject)]
pub enum NamesArgument<'py> {
    Integers(PyReadonlyArray1<'py, i64>),
    Floats(PyReadonlyArray1<'py, f64>),
    Coded(Vec<String>, PyReadonlyArray1<'py, u32>, String),
    /// `_names.Combined`: the codes, the ids, and their columns as JSON.
    Combined(PyReadonlyArray1<'py, u32>, Vec<String>, String),
}

/// A [`NamesArgument`] that any thread may read. Counting its levels is left to that thread.
#[derive(Clone, Copy)]
pub enum Names<'a> {
    Integers(&'a [i64]),
    Floats(&'a [f64]),
    Coded(&'a [String], &'a [u32], ValueKind),
    Combined(&'a [u32], &'a [String], &'a str),
}

impl NamesArgument<'_> {
    pub fn borrow(&self) -> PyResult<Names<'_>> {
        Ok(match self {
            Self::Integers(values) => Names::Integers(values.as_slice()?),
            Self::Floats(values) => Names::Floats(values.as_slice()?),
            Self::Coded(levels, codes, kind) => Names::Coded(levels, codes.as_slice()?, from_word(kind)?),
            Self::Combined(codes, ids, columns) => Names::Combined(codes.as_slice()?, ids, columns),
        })
    }
}

impl Names<'_> {
    pub fn categories(self) -> Result<Categories> {
        match self {
            Self::Integers(values) => Ok(Categories::from_integers(values.iter().copied().map(Some))),
            Self::Floats(values) => Ok(Categories::from_floats(values.iter().copied())),
            Self::Coded(levels, codes, kind) => Categories::from_codes(levels.to_vec(), codes.to_vec(), kind),
            Self::Combined(codes, ids, columns) => {
                let columns = serde_json::from_str(columns)
                    .map_err(|error| sidelight::Error::Input(error.to_string()))?;
                Ok(Categories::from_codes(ids.to_vec(), codes.to_vec(), ValueKind::Text)?
                    .with_id_columns(columns))
            }
        }
    }

    /// Numbers come as floats.
    pub fn labels(self, regression: bool) -> Result<Labels> {
        match self {
            Self::Floats(values) if regression => Ok(Labels::Numbers(values.to_vec())),
            _ => self.categories().map(Labels::Classes),
        }
    }
}

#[derive(FromPyObject)]
enum ColumnArgument<'py> {
    F64(PyReadonlyArray1<'py, f64>),
    F32(PyReadonlyArray1<'py, f32>),
    Names(NamesArgument<'py>),
    Arrays(ArraysArgument<'py>),
}

/// `_tables.Arrays`.
#[derive(FromPyObject)]
struct ArraysArgument<'py> {
    values: Floats<'py>,
    lengths: PyReadonlyArray1<'py, usize>,
    channels: usize,
}

#[derive(FromPyObject)]
enum Floats<'py> {
    F64(PyReadonlyArray1<'py, f64>),
    F32(PyReadonlyArray1<'py, f32>),
}

#[derive(FromPyObject)]
enum Cells<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
    Sparse(SparseArgument<'py>),
    Columns(Vec<ColumnArgument<'py>>),
}

/// `_tables.SparseCells`.
#[derive(FromPyObject)]
struct SparseArgument<'py> {
    starts: PyReadonlyArray1<'py, usize>,
    indices: PyReadonlyArray1<'py, u32>,
    values: PyReadonlyArray1<'py, f32>,
}

/// `_tables.Table`.
#[derive(FromPyObject)]
pub struct TableArgument<'py> {
    cells: Cells<'py>,
    shape: (usize, usize),
    names: Option<Vec<String>>,
    image: Option<(usize, usize, usize)>,
    /// For some columns, the type that their container gave them, and the one that the user did.
    storage: Vec<(usize, String)>,
    types: Vec<(usize, String)>,
    /// The same by name, for elements of vectors and for the wildcards of signals.
    named_types: Vec<(String, String)>,
}

impl TableArgument<'_> {
    /// The table, which copies no numbers.
    pub fn borrow(&self) -> PyResult<Table<'_>> {
        let (rows, columns) = self.shape;
        let table = match &self.cells {
            Cells::F64(cells) if cells.is_c_contiguous() => Table::from_f64(cells.as_slice()?, rows, columns),
            Cells::F32(cells) if cells.is_c_contiguous() => Table::from_f32(cells.as_slice()?, rows, columns),
            Cells::F64(cells) => Table::from_unnamed_columns(by_column(cells, Column::F64)?),
            Cells::F32(cells) => Table::from_unnamed_columns(by_column(cells, Column::F32)?),
            Cells::Sparse(SparseArgument { starts, indices, values }) => {
                Table::from_sparse(starts.as_slice()?, indices.as_slice()?, values.as_slice()?, columns)
            }
            Cells::Columns(cells) => {
                Table::from_unnamed_columns(cells.iter().map(column).collect::<PyResult<_>>()?)
            }
        };
        let mut table = table.and_then(|table| self.describe(table)).map_err(crate::errors::to_python)?;
        for (column, word) in &self.storage {
            table.declare(*column).storage =
                if word == "dates" { Storage::Dates(None) } else { from_word(word)? };
        }
        for (column, word) in &self.types {
            table.declare(*column).given = Some(from_word::<ColumnType>(word)?);
        }
        for (name, word) in &self.named_types {
            table = table.with_column_type(name, from_word(word)?).map_err(crate::errors::to_python)?;
        }
        Ok(table)
    }

    fn describe<'a>(&self, mut table: Table<'a>) -> Result<Table<'a>> {
        if let Some(names) = &self.names {
            table = table.with_names(names)?;
        }
        match self.image {
            Some((height, width, channels)) => table.with_image_shape(ImageShape { height, width, channels }),
            None => Ok(table),
        }
    }
}

fn column<'a>(argument: &'a ColumnArgument<'_>) -> PyResult<Column<'a>> {
    Ok(match argument {
        ColumnArgument::F64(values) => Column::F64(values.as_slice()?.into()),
        ColumnArgument::F32(values) => Column::F32(values.as_slice()?.into()),
        ColumnArgument::Names(names) => {
            names.borrow()?.categories().map_err(crate::errors::to_python)?.into()
        }
        ColumnArgument::Arrays(ArraysArgument { values, lengths, channels }) => {
            let arrays = match values {
                Floats::F64(values) => Arrays::from_f64(values.as_slice()?, lengths.as_slice()?),
                Floats::F32(values) => Arrays::from_f32(values.as_slice()?, lengths.as_slice()?),
            };
            arrays
                .and_then(|arrays| arrays.with_channels(*channels))
                .map_err(crate::errors::to_python)?
                .into()
        }
    })
}

/// The columns of a matrix in Fortran order, which is how pandas keeps them.
fn by_column<'a, T: Element + Clone>(
    cells: &'a PyReadonlyArray2<'_, T>,
    column: fn(Cow<'a, [T]>) -> Column<'a>,
) -> PyResult<Vec<Column<'a>>> {
    Ok(cells.as_slice()?.chunks(cells.shape()[0].max(1)).map(|values| column(values.into())).collect())
}

pub fn borrow_names<'a>(names: &'a Option<NamesArgument<'_>>) -> PyResult<Option<Names<'a>>> {
    names.as_ref().map(NamesArgument::borrow).transpose()
}
