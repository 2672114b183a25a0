//! A straight line first, and another learner on what it leaves.
//!
//! Fitted together with the line, a kernel takes over part of the trend, and that part ends where the training rows do.

use std::sync::Arc;

use super::{Encoded, Fitted, Learner, LearnerInputs, PerFold, Ridge, Targets};
use crate::{Result, Run};

pub struct Trend {
    inputs: Arc<PerFold<Encoded>>,
    line: Box<dyn Learner>,
    rest: Box<dyn Learner>,
}

impl Trend {
    /// `line` is for ridge regression on the inputs themselves.
    pub fn new(line: LearnerInputs<'_>, rest: Box<dyn Learner>) -> Result<Self> {
        Ok(Self { inputs: line.encoded.clone(), line: Ridge::prepare(line)?, rest })
    }
}

impl Learner for Trend {
    fn fit(&self, fold: Option<usize>, targets: &Targets<'_>, run: &Run) -> Result<Fitted> {
        let (line, mut residuals) = (self.line.fit(fold, targets, run)?, targets.values());
        residuals.add_scaled(-1.0, &line.scores(&self.inputs.for_fold(fold).features, None)?);
        let rest = self.rest.fit(fold, &Targets { soft: Some(&residuals), ..*targets }, run)?;
        Ok(Fitted::sum([(1.0, line), (1.0, rest)]))
    }
}
