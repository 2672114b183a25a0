//! What a new task would lose with the labels at hand, and what its own would gain.
//!
//! A loss is the squared error or the Brier score, as a share of a constant guess's. It starts from what the model expects of rows
//! like those that it has seen. Of the skill that this leaves, a task loses the part for which its rows are new: for a pooled model,
//! as far as no labelled row is near them, and for one that weighs its sources, as far as no source is near the task.

use serde::{Deserialize, Serialize};

use super::threshold::GOOD_ENOUGH;
use crate::linear::{column_means, coverage, dot, squared_distance};
use crate::matrix::Matrix;
use crate::tasks::LabelledCentres;

/// The labels that a new task is taken to get, and the most of its other rows on which they are judged.
const OWN_LABELS: usize = 30;
const JUDGED_ROWS: usize = 64;
/// A smaller gain is within the error of this estimate, so no labels are asked for it.
const MIN_GAIN: f64 = 0.05;
/// A row is wholly new if every labelled centre is this many times as far as a usual row is from the mean. A task in other units is
/// so spread out that its own rows seem not to cover it either.
const FAR: f32 = 5.0;

/// How the labelled tasks fared, each left out.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TransferRecord {
    /// With no labels of their own.
    pub loss: f64,
    /// With some.
    pub own_loss: f64,
    /// The share of the skill that no pooled model had.
    pub locality: f64,
}

/// What is known of a new task.
pub struct Signs {
    /// The loss that a classifier's probabilities imply.
    pub doubt: Option<f64>,
    /// From [`novelty`].
    pub novelty: f64,
    /// Its discrepancy to the nearest source, over the threshold.
    pub remoteness: f64,
}

/// What is expected of a new task.
pub struct Outlook {
    pub loss: f64,
    /// By how much its own labels would lower that.
    pub gain: f64,
}

impl TransferRecord {
    /// Where no task could be left out. Only the discrepancy is then known to matter.
    pub const UNKNOWN: Self = Self { loss: 0.0, own_loss: 0.0, locality: 1.0 };

    pub fn is_valid(&self) -> bool {
        self.loss >= 0.0
            && self.own_loss >= 0.0
            && (self.loss + self.own_loss).is_finite()
            && (0.0..=1.0).contains(&self.locality)
    }

    pub fn outlook(&self, Signs { doubt, novelty, remoteness }: Signs) -> Outlook {
        let start = doubt.unwrap_or(self.loss);
        let pooled_share = 1.0 - self.locality;
        // At the threshold, transfer is just good enough.
        let lost_if_weighted = ((1.0 - GOOD_ENOUGH) * remoteness * remoteness).min(1.0);
        let lost_share = pooled_share * novelty + self.locality * lost_if_weighted;
        let lost_skill = (1.0 - start).max(0.0) * lost_share;
        // The share of their loss that the left-out tasks' own labels took away.
        let curable = (1.0 - self.own_loss / self.loss.max(1e-9)).max(0.0);
        Outlook { loss: start + lost_skill, gain: lost_skill + pooled_share * start * curable }
    }
}

impl Outlook {
    /// Whether transfer would bring too little of what the task's own labels would.
    pub fn labels_pay(&self) -> bool {
        self.gain > MIN_GAIN.max((1.0 - GOOD_ENOUGH) * (1.0 - self.loss + self.gain))
    }
}

/// The loss that these `probabilities` imply, where the labelled rows have these `shares` of the classes.
///
/// Calibrated probabilities expect the Brier score `1 − ‖p‖²`. Under a shift they also crowd into a few classes. That may be the task's
/// true mix, so it at most doubles the doubt.
pub fn doubt(probabilities: &Matrix, shares: &[f64]) -> f64 {
    let expected =
        1.0 - f64::from(dot(probabilities.values(), probabilities.values())) / probabilities.rows() as f64;
    let crowding = squared_distance(&column_means(probabilities, None), shares);
    ((expected + crowding.min(expected)) / (1.0 - dot(shares, shares)).max(1e-9)).clamp(0.0, 1.0)
}

/// How much better some of a task's `rows`, which are in random order, would cover its others than the `labelled` rows do.
pub fn novelty(rows: &Matrix, labelled: &LabelledCentres) -> f64 {
    let own_labels = OWN_LABELS.min(rows.rows() / 2);
    let shift: Vec<f32> =
        column_means(&labelled.centres, None).into_iter().map(|mean| -mean as f32).collect();
    let standardised = |mut rows: Matrix| {
        rows.add_to_rows(&shift);
        rows.scale(labelled.variance.sqrt().recip());
        rows
    };
    let judged = standardised(
        rows.view().row_range(own_labels..rows.rows().min(own_labels + JUDGED_ROWS)).to_matrix(),
    );
    let by_own = coverage(&judged, &standardised(rows.head(own_labels)));
    let by_centres = coverage(&judged, &standardised(labelled.centres.clone()));
    // The squared distance to a random row of a group is that to its centre plus `within`. The nearest row is taken to
    // lie half way between those two.
    let to_rows = (-0.5 * labelled.within / labelled.variance).exp();
    let is_far = |now: f32| now < (-FAR * FAR).exp();
    let gain =
        |(own, now): (f32, f32)| if is_far(now) { 1.0 } else { f64::from((own - to_rows * now).max(0.0)) };
    let gains = by_own.into_iter().zip(by_centres).map(gain);
    gains.sum::<f64>() / judged.rows().max(1) as f64
}
