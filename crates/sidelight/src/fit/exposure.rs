//! Counts that were made over unequal exposures.
//!
//! Under Poisson's likelihood, a count `y` with the mean `exposure · rate` is the same as the label `y / exposure` with the
//! weight `exposure`. So rows are converted as they come in, and nothing else in a fit knows of exposure.

use super::Dataset;
use crate::data::Labels;
use crate::search::Options;
use crate::{Error, Result, ensure};

/// `work` on `data` as rates, with `options` that say whether it had an exposure.
pub fn with_rates<T>(
    data: &Dataset<'_>,
    options: &Options,
    work: impl FnOnce(&Dataset<'_>, &Options) -> Result<T>,
) -> Result<T> {
    let has_exposure = options.has_exposure || data.exposure.is_some();
    data.as_rates(|data| work(data, &Options { has_exposure, ..options.clone() }))
}

impl Dataset<'_> {
    /// `work` on these rows, with any exposure moved into their labels and their weights.
    pub(crate) fn as_rates<T>(&self, work: impl FnOnce(&Dataset<'_>) -> Result<T>) -> Result<T> {
        let Some(exposure) = self.exposure else { return work(self) };
        self.check_lengths()?;
        let counts = self.labels.map(Labels::numbers);
        ensure!(
            counts != Some(None),
            Options,
            "exposure scales a count, but the labels are classes; leave it out"
        );
        let count = |row: usize| counts.flatten().map_or(f64::NAN, |all| all[row]);

        let is_usable = |own: &f64| own.is_finite() && *own > 0.0;
        let usable = || exposure.iter().copied().filter(is_usable);
        let usual = Some(usable().sum::<f64>() / usable().count() as f64).filter(is_usable).unwrap_or(1.0);
        let mut rates = Vec::with_capacity(exposure.len());
        let mut weights = Vec::with_capacity(exposure.len());
        for (row, own) in exposure.iter().enumerate() {
            // A row without a label needs no exposure, and a count of 0 over no time says nothing.
            let says_nothing = self.label_weight(row) == 0.0 || (*own == 0.0 && count(row) == 0.0);
            if !is_usable(own) && !says_nothing {
                let problem = format!("the exposure is {own}; give every labelled row a positive one");
                return Err(Error::Cell { column: "of exposures".into(), row, problem });
            }
            if count(row) < 0.0 && !says_nothing {
                let problem = format!(
                    "the count is {}, but one with an exposure is 0 or more; correct it, or leave it missing",
                    count(row)
                );
                return Err(Error::Cell { column: "of labels".into(), row, problem });
            }
            rates.push(if is_usable(own) { count(row) / own } else { f64::NAN });
            weights.push(self.weight(row) * if is_usable(own) { *own } else { usual });
        }
        let rates = counts.map(|_| Labels::Numbers(rates));
        work(&self.exposure(None).labels(rates.as_ref()).sample_weight(&weights[..]))
    }
}
