//! Refuses a regression label that is absurd beside the others. It would decide the whole model, and only the user knows
//! whether it is true.

use serde::{Deserialize, Serialize};

use super::distribution::{Distribution, ODD_SPREADS, Observation, is_sentinel};
use crate::data::{Categories, ContentSample, Labels, Table, spell_number};
use crate::{Error, Result};

const SAMPLED_LABELS: usize = 8192;
/// A wild label is absurd if there are this many different regular ones to compare it with. Among fewer, as with claims that
/// are mostly 0, it must be `CERTAIN_RATIO` times as far out as they are.
const MIN_DISTINCT: usize = 8;
const CERTAIN_RATIO: f64 = 1000.0;
/// A label such as 999 may be a price, so it is absurd only at this many times the distance of any other.
const SENTINEL_RATIO: f64 = 3.0;

/// A sample of a table's labels, which merges across shards.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LabelSample(ContentSample);

/// Where labels may lie.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct LabelBounds {
    centre: f64,
    /// The greatest distance of any label from the centre, and of one that is a sentinel.
    radius: f64,
    sentinel_radius: f64,
}

impl LabelSample {
    /// Of `labels`, which are NaN where a row has none.
    pub fn of(labels: &[f64], task: Option<&Categories>) -> Result<Self> {
        let rows: Vec<usize> = (0..labels.len()).filter(|&row| !labels[row].is_nan()).collect();
        let table = Table::from_f64(rows.iter().map(|&row| labels[row]).collect::<Vec<_>>(), rows.len(), 1)?;
        let task = task.map(|task| task.take_rows(&rows));
        Ok(Self(ContentSample::of(&table, None, task.as_ref(), None, SAMPLED_LABELS)))
    }

    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.0.merge(&other.0)
    }

    /// `None` if the labels are all equal.
    pub fn bounds(&self) -> Option<LabelBounds> {
        let values = Distribution::of(Observation::all_in(&self.0, 0), true);
        let (reach, is_varied) = (values.reach(), values.distinct() >= MIN_DISTINCT);
        (reach > 0.0).then(|| LabelBounds {
            centre: values.median,
            radius: if is_varied { values.radius } else { values.radius.max(CERTAIN_RATIO * reach) },
            sentinel_radius: reach * if is_varied { SENTINEL_RATIO } else { 4.0 * SENTINEL_RATIO },
        })
    }
}

impl LabelBounds {
    /// For labels that join earlier ones, of which only the `mean` and the standard deviation are known.
    pub fn around(mean: f64, deviation: f64) -> Self {
        Self { centre: mean, radius: CERTAIN_RATIO * deviation, sentinel_radius: 20.0 * deviation }
    }

    /// The same, but only as wide as a fit takes any label to be regular.
    pub fn of_regular(mean: f64, deviation: f64) -> Self {
        Self { radius: ODD_SPREADS * deviation, ..Self::around(mean, deviation) }
    }

    /// Refuses the first label that is outside them.
    pub fn check(&self, labels: Option<&Labels>) -> Result<()> {
        let Some(numbers) = labels.and_then(Labels::numbers) else { return Ok(()) };
        let is_absurd = |&label: &f64| {
            let distance = (label - self.centre).abs();
            distance > self.radius || (distance > self.sentinel_radius && is_sentinel(label))
        };
        numbers.iter().position(is_absurd).map_or(Ok(()), |row| {
            let problem = format!(
                "the label {} is far from all others, which lie around {}; correct it or leave it missing. If it is true, \
                 fit the labels' logarithms",
                spell_number(numbers[row]),
                format!("{:.2e}", self.centre).parse().unwrap_or(self.centre)
            );
            Err(Error::Cell { column: "of labels".into(), row, problem })
        })
    }
}
