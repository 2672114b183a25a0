//! From a model's rates to the counts of rows that have an exposure.

use statrs::distribution::{DiscreteCDF, Poisson};

use super::Serving;
use crate::data::{Categories, Table};
use crate::model::{FittedModel, Predictions};
use crate::{Error, Result, Run, ensure};

/// From this mean on, chance moves a count by 1% or less, which held-out errors hold already.
const MAX_POISSON_MEAN: f64 = 1e4;

impl FittedModel {
    /// For a model that was fitted with an [exposure](crate::Dataset::exposure): each row's expected count over its own. Its
    /// other calls on rows give the count for one unit of exposure.
    pub fn predict_with_exposure(
        &self,
        rows: &Table<'_>,
        task: Option<&Categories>,
        exposure: &[f64],
        run: &Run,
    ) -> Result<Predictions> {
        Serving::new(self, rows, task, run)?.with_exposure(Some(exposure))?.predict(run)
    }

    /// Refuses rows that `have_exposure` unless those of its fit had, and the reverse.
    #[doc(hidden)]
    pub fn check_exposure(&self, have_exposure: bool) -> Result<()> {
        let had = self.options().has_exposure;
        ensure!(
            have_exposure || !had,
            Input,
            "the model was fitted with an exposure; give each row's, or 1 for the rate"
        );
        ensure!(
            had || !have_exposure,
            Input,
            "the model was fitted without an exposure; leave it out, or fit again with it"
        );
        Ok(())
    }
}

impl<'a> Serving<'a> {
    /// With each row's `exposure`, which it needs exactly if the fit had one.
    pub fn with_exposure(self, exposure: Option<&'a [f64]>) -> Result<Self> {
        self.model.check_exposure(exposure.is_some())?;
        self.rows.check_lengths([("exposure has", exposure.map(<[f64]>::len))])?;
        let mut each = exposure.unwrap_or_default().iter().enumerate();
        if let Some((row, own)) = each.find(|(_, own)| !(0.0..f64::INFINITY).contains(*own)) {
            let problem = format!("the exposure is {own}; give every row one of 0 or more");
            return Err(Error::Cell { column: "of exposures".into(), row, problem });
        }
        Ok(Self { exposure, ..self })
    }

    /// The factor from a row's rate to its count.
    pub(super) fn exposure_of(&self, row: usize) -> f64 {
        self.exposure.map_or(1.0, |all| all[row])
    }
}

/// The interval of a count, from that of its `rate`. The held-out errors are those of usual exposures, so over a short one
/// it also holds what chance alone does to a count.
pub fn scaled_interval([low, high]: [f64; 2], rate: f64, exposure: f64, coverage: f64) -> [f64; 2] {
    let mean = rate * exposure;
    let ends = [low * exposure, high * exposure];
    let Some(counts) = Poisson::new(mean).ok().filter(|_| mean < MAX_POISSON_MEAN) else { return ends };
    let quantile = |level: f64| if counts.cdf(0) >= level { 0.0 } else { counts.inverse_cdf(level) as f64 };
    [ends[0].min(quantile(0.5 - 0.5 * coverage)), ends[1].max(quantile(0.5 + 0.5 * coverage))]
}
