//! Rows to representations.

mod build;
mod external;
mod fitted;
mod foreign;
mod native;
mod options;
mod signals;

pub use build::Blueprint;
pub use external::{ExternalModule, FittedExternal, Module};
pub use fitted::FittedEncoder;
pub use foreign::{
    Estimator, FittedForeign, Foreign, ForeignLabels, ForeignSample, UserUnits, restore_estimators_with,
};
pub use native::Native;
pub use options::EncoderOptions;
pub use signals::{ChosenView, Signals};

use crate::Result;
use crate::matrix::Matrix;
use crate::net::Update;

/// Any encoder in training, on features that live for `'a`.
pub type BoxedEncoder<'a> = Box<dyn Encoder + 'a>;

/// An encoder φ in training, bound to the features that it was built on.
pub trait Encoder: Send {
    /// The numbers in one representation.
    fn width(&self) -> usize;

    /// The representations of these rows of the features, which may be any number and may repeat.
    fn forward(&mut self, rows: &[usize]) -> Result<&Matrix>;

    /// Adds to the parameters' gradient, given that of the last forward pass's representations.
    /// At most once for each forward pass.
    fn backward(&mut self, gradient: &Matrix) -> Result<()>;

    /// Takes one step of the optimiser and clears the gradient.
    fn step(&mut self, rate: f32) -> Result<()>;

    /// Keeps the weights, and starts the optimiser afresh.
    fn restart(&mut self, update: Update) -> Result<()>;

    /// The encoder as it stands, for prediction. Fails if its weights are not finite.
    fn freeze(&self) -> Result<FittedEncoder>;
}
