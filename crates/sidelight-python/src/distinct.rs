//! Finds the distinct values of an array in one pass, where NumPy would sort it.

use std::collections::HashMap;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

type Codes<'py> = Bound<'py, PyArray1<u32>>;

/// For `rows × bytes`: the first row that has each value, and each row's position among those.
#[pyfunction]
pub fn distinct_cells<'py>(
    py: Python<'py>,
    cells: PyReadonlyArray2<'py, u8>,
) -> PyResult<(Bound<'py, PyArray1<usize>>, Codes<'py>)> {
    let (bytes, width) = (cells.as_slice()?, cells.shape()[1].max(1));
    let (first_rows, codes) = py.detach(|| {
        let (mut seen, mut first_rows) = (HashMap::new(), Vec::new());
        let mut last: (&[u8], u32) = (&[], 0);
        let code = |(row, cell)| {
            // Rows of one task usually come together.
            if last.0 != cell {
                let add = || {
                    first_rows.push(row);
                    first_rows.len() as u32 - 1
                };
                last = (cell, *seen.entry(cell).or_insert_with(add));
            }
            last.1
        };
        let codes: Vec<u32> = bytes.chunks_exact(width).enumerate().map(code).collect();
        (first_rows, codes)
    });
    Ok((first_rows.into_pyarray(py), codes.into_pyarray(py)))
}

/// The distinct objects, by Python's equality, and each row's position among them.
#[pyfunction]
pub fn distinct_objects<'py>(
    py: Python<'py>,
    objects: PyReadonlyArray1<'py, Py<PyAny>>,
) -> PyResult<(Bound<'py, PyList>, Codes<'py>)> {
    let seen = PyDict::new(py);
    let code = |(row, object): (usize, &Py<PyAny>)| {
        if row % 65_536 == 0 {
            py.check_signals()?;
        }
        // No NaN equals another, and each would become a level.
        let object = object.bind(py);
        let is_nan = object.cast::<pyo3::types::PyFloat>().is_ok_and(|number| number.value().is_nan());
        if is_nan {
            return Ok(u32::MAX);
        }
        match seen.get_item(object)? {
            Some(code) => code.extract(),
            None => seen.set_item(object, seen.len()).map(|()| seen.len() as u32 - 1),
        }
    };
    let codes = objects.as_array().iter().enumerate().map(code).collect::<PyResult<Vec<u32>>>()?;
    Ok((seen.keys(), codes.into_pyarray(py)))
}
