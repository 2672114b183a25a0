//! The encoder seam, served by `_torch.TorchEncoder`.

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use sidelight::unstable::Module;
use sidelight::{EncoderOptions, ImageShape, Optimizer, Options, Result};
use sidelight_engines::matrix::Matrix;
use sidelight_engines::net::Update;

use crate::errors::from_python;

#[derive(FromPyObject)]
#[pyo3(transparent)]
pub struct PythonModule(pub Py<PyAny>);

impl PythonModule {
    pub fn share(&self) -> Self {
        Self(Python::attach(|py| self.0.clone_ref(py)))
    }

    /// Puts this module wherever the options name an external encoder.
    pub fn fill(&self, options: &mut Options) {
        let members = options.blend.iter_mut().flat_map(|blend| blend.members_mut());
        for encoder in members.map(|member| &mut member.encoder).chain([&mut options.encoder]) {
            if matches!(encoder, EncoderOptions::External { .. }) {
                *encoder = EncoderOptions::external(Box::new(self.share()));
            }
        }
    }

    fn with<T>(&self, call: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>) -> Result<T> {
        Python::attach(|py| call(self.0.bind(py))).map_err(from_python)
    }

    fn encode(&self, method: &str, inputs: &Matrix, image: Option<ImageShape>) -> Result<Matrix> {
        let image = image.map(|shape| (shape.height, shape.width, shape.channels));
        self.with(|module| from_numpy(&module.call_method1(method, (to_numpy(module.py(), inputs)?, image))?))
    }
}

pub fn from_numpy(array: &Bound<'_, PyAny>) -> PyResult<Matrix> {
    let array: PyReadonlyArray2<'_, f32> = array.extract()?;
    Ok(Matrix::new(array.shape()[0], array.shape()[1], array.to_vec()?))
}

pub fn to_numpy<'py>(py: Python<'py>, matrix: &Matrix) -> PyResult<Bound<'py, PyArray2<f32>>> {
    PyArray1::from_slice(py, matrix.values()).reshape([matrix.rows(), matrix.columns()])
}

impl Module for PythonModule {
    fn copy(&self) -> Result<Box<dyn Module>> {
        Ok(Box::new(Self(self.with(|module| Ok(module.call_method0("copy")?.unbind()))?)))
    }

    fn start(&mut self, update: Update, seed: u64) -> Result<()> {
        let optimizer = if update.optimizer == Optimizer::Nesterov { "nesterov" } else { "adam" };
        self.with(|module| module.call_method1("start", (optimizer, update.weight_decay, seed)).map(drop))
    }

    fn forward(&mut self, inputs: &Matrix, image: Option<ImageShape>) -> Result<Matrix> {
        self.encode("forward", inputs, image)
    }

    fn backward(&mut self, gradient: &Matrix) -> Result<()> {
        self.with(|module| module.call_method1("backward", (to_numpy(module.py(), gradient)?,)).map(drop))
    }

    fn step(&mut self, rate: f32) -> Result<()> {
        self.with(|module| module.call_method1("step", (rate,)).map(drop))
    }

    fn transform(&self, inputs: &Matrix, image: Option<ImageShape>) -> Result<Matrix> {
        self.encode("transform", inputs, image)
    }

    fn state(&self) -> Result<Vec<u8>> {
        self.with(|module| Ok(module.call_method0("state")?.cast::<PyBytes>()?.as_bytes().to_vec()))
    }

    fn load_state(&mut self, state: &[u8]) -> Result<()> {
        self.with(|module| module.call_method1("load_state", (PyBytes::new(module.py(), state),)).map(drop))
    }
}
