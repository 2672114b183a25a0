//! Which labels are far from the others, as the labels alone show.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::data::{Categories, ContentSample, Table};
use crate::features::{Distribution, JUMP, Observation, is_sentinel};

const SAMPLED_LABELS: usize = 8192;
/// No label within this many standard deviations is odd, a sentinel aside. Student's t with 3 degrees gets there once in 500.
const FLOOR_SPREADS: f64 = 10.0;
/// Where fewer labels than this differ from the median, as with claims that are mostly 0, they show little of their tail.
const MIN_VARIED_ROWS: f64 = 8.0;
/// A label is then odd only at this many times the distance of any other.
pub const CERTAIN_RATIO: f64 = 1000.0;
/// A label such as 999 may be a price, so it is taken for a sentinel only at this many times the distance of any other.
pub const SENTINEL_RATIO: f64 = 3.0;
/// Where only their moments are known, the labels are taken to reach this many standard deviations. Of lognormal ones with
/// σ = 1, one in 300 lies farther out.
const ASSUMED_REACH: f64 = 6.0;

/// A sample of a table's labels and their exact range, which merge across shards.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LabelSample {
    sample: ContentSample,
    range: [f64; 2],
}

/// A smaller count may be chance, however short its exposure, and cannot outweigh the others.
const MIN_JUDGED_COUNT: f64 = 20.0;

/// Where the regular labels lie.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Screen {
    pub centre: f64,
    /// Their usual distance from the centre, and their greatest.
    pub spread: f64,
    pub reach: f64,
    /// A lone label that is this many times as far out as the next is odd.
    pub jump: f64,
    has_negative: bool,
    /// Whether the labels are rates, and their weights exposures.
    are_rates: bool,
}

impl LabelSample {
    /// Of `labels`, which are NaN where a row has none.
    pub fn of(labels: &[f64], task: Option<&Categories>) -> Result<Self> {
        let rows: Vec<usize> = (0..labels.len()).filter(|&row| !labels[row].is_nan()).collect();
        let given: Vec<f64> = rows.iter().map(|&row| labels[row]).collect();
        let least = given.iter().copied().fold(f64::MAX, f64::min);
        let most = given.iter().copied().fold(f64::MIN, f64::max);
        let table = Table::from_f64(given, rows.len(), 1)?;
        let task = task.map(|task| task.unified().take_rows(&rows));
        let sample = ContentSample::of(&table, None, task.as_ref(), None, SAMPLED_LABELS);
        Ok(Self { sample, range: [least, most] })
    }

    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.range = [self.range[0].min(other.range[0]), self.range[1].max(other.range[1])];
        self.sample.merge(&other.sample)
    }

    /// The least label.
    pub fn least(&self) -> f64 {
        self.range[0]
    }

    /// `None` if no label is far.
    pub fn screen(&self) -> Option<Screen> {
        let values = Distribution::with_floor(Observation::all_in(&self.sample, 0), true, FLOOR_SPREADS);
        let reach = Some(values.reach()).filter(|&reach| reach > 0.0)?;
        let varied_rows = values.rows() * values.mean(|label| f64::from(label != values.median));
        let jump = if varied_rows < MIN_VARIED_ROWS { CERTAIN_RATIO } else { values.jump };
        let screen = Screen {
            centre: values.median,
            spread: values.spread,
            reach,
            jump: jump.max(FLOOR_SPREADS * values.spread / reach),
            has_negative: values.range()[0] < 0.0,
            are_rates: false,
        };
        self.range.iter().chain(&values.sentinels).any(|&label| screen.is_far(label)).then_some(screen)
    }
}

impl Screen {
    /// For labels that join earlier ones, of which only the `mean` and the standard deviation are known.
    pub fn around(mean: f64, deviation: f64) -> Self {
        Self {
            centre: mean,
            spread: deviation,
            reach: ASSUMED_REACH * deviation,
            jump: JUMP,
            has_negative: true,
            are_rates: false,
        }
    }

    /// The same for labels that may be rates.
    pub fn for_rates(self, are_rates: bool) -> Self {
        Self { are_rates, ..self }
    }

    /// Whether a `label` of this `weight` is judged at all.
    pub fn judges(&self, label: f64, weight: f64) -> bool {
        !self.are_rates || label * weight >= MIN_JUDGED_COUNT
    }

    pub fn distance(&self, label: f64) -> f64 {
        (label - self.centre).abs()
    }

    /// Whether a label is spelled like "unknown", and lies where no other does.
    pub fn is_sentinel(&self, label: f64) -> bool {
        let is_apart =
            self.distance(label) > SENTINEL_RATIO * self.reach || (label < 0.0 && !self.has_negative);
        is_apart && is_sentinel(label)
    }

    /// Whether a label would be odd if it were alone, and nothing explained it.
    pub fn is_far(&self, label: f64) -> bool {
        self.distance(label) > self.jump * self.reach || self.is_sentinel(label)
    }

    /// Whether a label is far, or could bridge the way to one that is.
    pub fn is_suspect(&self, label: f64) -> bool {
        self.distance(label) > self.reach || self.is_sentinel(label)
    }
}
