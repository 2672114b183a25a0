//! A caller's own network as the encoder. Patterns and procedures train it through [`Module`].

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Blueprint, Encoder, FittedEncoder};
use crate::matrix::Matrix;
use crate::net::Update;
use crate::random::Random;
use crate::tensor::Tensor;
use crate::{Error, ImageShape, Result, ensure};

/// Rows that a module is given at a time outside training.
const BLOCK_ROWS: usize = 256;

/// A network that something else computes. Calls come from any thread, so an implementation that
/// must run one call at a time takes its own lock.
///
/// Inputs are preprocessed features. With an `image`, each row is height × width × channels.
pub trait Module: Send + Sync {
    /// An independent module with the same weights.
    fn copy(&self) -> Result<Box<dyn Module>>;

    /// Makes a new optimiser, before any training. `seed` is for the module's own randomness.
    fn start(&mut self, update: Update, seed: u64) -> Result<()>;

    /// One row of outputs for each of `inputs`, in training mode, ready for a backward pass.
    fn forward(&mut self, inputs: &Matrix, image: Option<ImageShape>) -> Result<Matrix>;

    /// Adds to the parameters' gradient, given that of the last forward pass's outputs.
    fn backward(&mut self, gradient: &Matrix) -> Result<()>;

    /// Takes one step of the optimiser and clears the gradient.
    fn step(&mut self, rate: f32) -> Result<()>;

    /// One row of outputs for each of `inputs`, in evaluation mode. Changes nothing.
    fn transform(&self, inputs: &Matrix, image: Option<ImageShape>) -> Result<Matrix>;

    /// The weights, for a model file. The format must run no code when it is read.
    fn state(&self) -> Result<Vec<u8>>;

    /// Takes the weights that [`state`](Self::state) gave, or says why they do not fit.
    fn load_state(&mut self, state: &[u8]) -> Result<()>;
}

/// A handle on a network that lives outside Sidelight. The Python package makes one from a PyTorch module.
#[derive(Clone, Default)]
pub struct ExternalModule(Option<Arc<dyn Module>>);

impl ExternalModule {
    pub(super) fn new(module: Box<dyn Module>) -> Self {
        Self(Some(module.into()))
    }

    pub(super) fn get(&self) -> Result<&dyn Module> {
        self.0.as_deref().ok_or_else(|| {
            let message = "the encoder is a PyTorch module, which only Python can supply: \
                           load a model with sidelight.load(path, encoder=module)";
            Error::Options(message.into())
        })
    }
}

impl PartialEq for ExternalModule {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Some(one), Some(other)) => Arc::ptr_eq(one, other),
            (one, other) => one.is_none() && other.is_none(),
        }
    }
}

impl std::fmt::Debug for ExternalModule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.0.is_some() { "ExternalModule" } else { "ExternalModule(detached)" })
    }
}

/// Refuses outputs that are not `rows × width` finite numbers.
fn checked(outputs: Matrix, rows: usize, width: usize) -> Result<Matrix> {
    let (given_rows, given_width) = (outputs.rows(), outputs.columns());
    ensure!(
        (given_rows, given_width) == (rows, width) && width > 0,
        Input,
        "the encoder gave {given_rows} × {given_width} numbers for {rows} rows; \
         it must give one vector for each row, always of the same length"
    );
    ensure!(outputs.is_finite(), Diverged, "the encoder's outputs are not finite; lower learning_rate");
    Ok(outputs)
}

/// A trained module. A file holds its weights; its code must be [attached](FittedEncoder::attach) again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FittedExternal {
    pub(crate) inputs: usize,
    pub(crate) width: usize,
    pub(crate) image: Option<ImageShape>,
    pub(crate) state: Tensor<u8>,
    #[serde(skip)]
    pub(crate) module: ExternalModule,
}

impl FittedExternal {
    /// A copy of `module` as it is, for rows like these `features`.
    pub fn frozen(module: &ExternalModule, features: &Matrix, image: Option<ImageShape>) -> Result<Self> {
        let module = module.get()?.copy()?;
        let width = module.transform(&features.take_rows(&[0]), image)?.columns();
        let state = Tensor(module.state()?);
        Ok(Self { inputs: features.columns(), width, image, state, module: ExternalModule::new(module) })
    }

    pub(super) fn attach(&mut self, template: &dyn Module) -> Result<()> {
        let mut module = template.copy()?;
        module.load_state(&self.state)?;
        self.module = ExternalModule::new(module);
        Ok(())
    }

    pub(super) fn transform(&self, inputs: &Matrix) -> Result<Matrix> {
        let module = self.module.get()?;
        let mut outputs = Matrix::zeros(0, self.width);
        for rows in crate::linear::blocks(inputs.rows(), BLOCK_ROWS) {
            if sidelight_engines::cancel::is_cancelled() {
                return Err(Error::Cancelled);
            }
            let block = inputs.take_rows(&rows.collect::<Vec<_>>());
            outputs.append_rows(&checked(module.transform(&block, self.image)?, block.rows(), self.width)?);
        }
        Ok(outputs)
    }
}

/// A copy of the caller's module in training.
pub(super) struct External<'a> {
    features: &'a Matrix,
    image: Option<ImageShape>,
    module: Box<dyn Module>,
    width: usize,
    output: Matrix,
    random: Random,
}

impl<'a> External<'a> {
    pub fn new(template: &dyn Module, blueprint: &Blueprint<'a>, random: Random) -> Result<Self> {
        let Blueprint { features, image, update, .. } = *blueprint;
        let module = template.copy()?;
        let probe = module.transform(&features.take_rows(&[0]), image)?;
        let width = probe.columns();
        let output = checked(probe, 1, width)?;
        let mut encoder = Self { features, image, module, width, output, random };
        encoder.restart(update)?;
        Ok(encoder)
    }
}

impl Encoder for External<'_> {
    fn width(&self) -> usize {
        self.width
    }

    fn forward(&mut self, rows: &[usize]) -> Result<&Matrix> {
        let outputs = self.module.forward(&self.features.take_rows(rows), self.image)?;
        self.output = checked(outputs, rows.len(), self.width)?;
        Ok(&self.output)
    }

    fn backward(&mut self, gradient: &Matrix) -> Result<()> {
        self.module.backward(gradient)
    }

    fn step(&mut self, rate: f32) -> Result<()> {
        self.module.step(rate)
    }

    fn restart(&mut self, update: Update) -> Result<()> {
        self.module.start(update, self.random.next_u64())
    }

    fn freeze(&self) -> Result<FittedEncoder> {
        Ok(FittedEncoder::External(FittedExternal {
            inputs: self.features.columns(),
            width: self.width,
            image: self.image,
            state: Tensor(self.module.state()?),
            module: ExternalModule::new(self.module.copy()?),
        }))
    }
}
