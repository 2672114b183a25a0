//! The distributions of numbers that a user can name.

use serde::{Deserialize, Serialize};

/// How a regressor's labels vary around their mean. All but the normal one have a log link, so that effects multiply.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Distribution {
    /// The one that predicts held-out labels best. Labels that may be negative are normal.
    #[default]
    Auto,
    /// With a constant variance.
    Normal,
    /// Counts, with a variance in proportion to the mean.
    Poisson,
    /// Positive amounts, with a standard deviation in proportion to the mean.
    Gamma,
    /// Amounts that may be 0, with a variance in proportion to the mean to the power 1.5.
    Tweedie,
}

impl Distribution {
    /// Those with a log link, each with the power of the mean in its variance.
    pub(crate) const LOGARITHMIC: [(Self, f64); 3] =
        [(Self::Poisson, 1.0), (Self::Tweedie, 1.5), (Self::Gamma, 2.0)];

    /// That power, if it has a log link.
    pub(crate) fn power(self) -> Option<f64> {
        Self::LOGARITHMIC.into_iter().find(|(own, _)| *own == self).map(|(_, power)| power)
    }

    pub(crate) fn of_power(power: f64) -> Self {
        Self::LOGARITHMIC.into_iter().find(|(_, own)| *own == power).map_or(Self::Tweedie, |(own, _)| own)
    }
}
