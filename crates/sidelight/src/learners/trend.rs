//! A straight line first, and another learner on what it leaves.
//!
//! Fitted together with the line, a kernel takes over part of the trend, and that part ends where the training rows do.

use super::{Fitted, Learner, Targets};
use crate::matrix::Matrix;
use crate::{Result, Run};

pub struct Trend<'a> {
    pub features: &'a Matrix,
    /// Ridge regression on those.
    pub line: Box<dyn Learner + 'a>,
    pub rest: Box<dyn Learner>,
}

impl Learner for Trend<'_> {
    fn fit(&self, fold: Option<usize>, targets: &Targets<'_>, run: &Run) -> Result<Fitted> {
        let line = self.line.fit(fold, targets, run)?;
        let mut residuals = targets.values();
        residuals.add_scaled(-1.0, &line.scores(self.features, None)?);
        let rest = self.rest.fit(fold, &Targets { soft: Some(&residuals), ..*targets }, run)?;
        Ok(Fitted::sum([(1.0, line), (1.0, rest)]))
    }
}
