//! The seam for a caller's estimator, served by `_learner.ForeignLearner`.

use std::sync::Arc;

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use sidelight::Result;
use sidelight::unstable::{Estimator, Foreign, ForeignLabels, ForeignSample};
use sidelight_engines::matrix::Matrix;

use crate::errors::from_python;
use crate::module::{from_numpy, to_numpy};

#[derive(FromPyObject)]
#[pyo3(transparent)]
pub struct PythonLearner(Py<PyAny>);

impl PythonLearner {
    /// The core's handle on a `learner`, which is empty if there is none.
    pub fn handle(learner: &Option<Self>) -> Foreign {
        let shared = learner.as_ref().map(|own| Self(Python::attach(|py| own.0.clone_ref(py))));
        shared.map(|own| Foreign::new(Arc::new(own))).unwrap_or_default()
    }

    /// Unpickles one.
    pub fn restore(bytes: &[u8]) -> Result<Arc<dyn Estimator>> {
        let load = |py: Python<'_>| {
            Ok(py.import("pickle")?.call_method1("loads", (PyBytes::new(py, bytes),))?.unbind())
        };
        Ok(Arc::new(Self(Python::attach(load).map_err(from_python)?)))
    }

    fn with<T>(&self, call: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>) -> Result<T> {
        Python::attach(|py| call(self.0.bind(py))).map_err(from_python)
    }
}

impl Estimator for PythonLearner {
    fn fit(
        &self,
        ForeignSample { features, labels, weights, seed }: ForeignSample<'_>,
    ) -> Result<Arc<dyn Estimator>> {
        let fitted = self.with(|learner| {
            let py = learner.py();
            let rows = to_numpy(py, features)?;
            let weights = weights.map(|weights| PyArray1::from_slice(py, weights));
            let fitted = match labels {
                ForeignLabels::Numbers { values, mean, scale } => {
                    let numbers = PyArray1::from_vec(py, values);
                    learner.call_method1("fit_numbers", (rows, numbers, (mean, scale), weights, seed))
                }
                ForeignLabels::Classes { probabilities, names, kind, own_weights } => {
                    let classes = (names.to_vec(), serde_json::json!(kind).as_str().map(String::from));
                    let own_weights = own_weights.map(|weights| PyArray1::from_slice(py, weights));
                    learner.call_method1(
                        "fit_classes",
                        (rows, to_numpy(py, probabilities)?, classes, weights, own_weights, seed),
                    )
                }
            };
            Ok(fitted?.unbind())
        })?;
        Ok(Arc::new(Self(fitted)))
    }

    fn predict(&self, features: &Matrix) -> Result<Matrix> {
        self.with(|learner| {
            from_numpy(&learner.call_method1("predict", (to_numpy(learner.py(), features)?,))?)
        })
    }

    fn to_bytes(&self) -> Result<Vec<u8>> {
        self.with(|learner| {
            let pickled = learner.py().import("pickle")?.call_method1("dumps", (learner,))?;
            Ok(pickled.cast::<PyBytes>()?.as_bytes().to_vec())
        })
    }
}
