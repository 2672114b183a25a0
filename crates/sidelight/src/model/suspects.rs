//! Labels that may be wrong: those that disagree most with a prediction that was made without them.

use std::f64::consts::FRAC_PI_2;

use super::FittedModel;
use crate::data::{Categories, Labels, TargetCoding};
use crate::linear::argmax;
use crate::search::OutOfFold;
use crate::{Error, Result};

/// A class is notable if another is this many times as probable, which is the usual mark of substantial evidence.
const NOTABLE_ODDS: f32 = 3.0;
/// A number is notable this many standard deviations from its prediction. One normal error in 2,000 is that large.
const NOTABLE_DEVIATIONS: f64 = 3.5;

/// The labelled rows that a fit held out, the most suspect first.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct SuspectLabels {
    /// Positions in the table of the fit.
    pub rows: Vec<usize>,
    /// For each, the held-out prediction. Where the model agrees with a class, it is that class.
    pub suggested: Labels,
    /// For classes, 1 less the probability of the label. For numbers, the
    /// size of the error in standard deviations of all errors; it is infinite for a label that the fit left out.
    pub disagreement: Vec<f64>,
    /// Whether it disagrees enough to be named to someone who did not ask.
    #[doc(hidden)]
    pub is_notable: Vec<bool>,
}

/// One row's label, set against its prediction.
struct Judged {
    row: usize,
    /// A number, or the position of a class.
    suggested: f64,
    disagreement: f64,
    is_notable: bool,
}

impl FittedModel {
    /// Ranks the labelled rows by how much their held-out prediction disagrees with their label.
    ///
    /// It needs the model as its fit left it, since no file holds those predictions.
    pub fn suspect_labels(&self) -> Result<SuspectLabels> {
        let coding = self.coding()?;
        let held_out = self.out_of_fold().ok_or_else(|| {
            let problem = "the model has no held-out predictions of its labels: it was loaded or updated, or its fit held \
                           out no rows. Fit it again, with more labels if they are few";
            Error::Input(problem.into())
        })?;
        let mut judged = match coding.classes() {
            Some(_) => judge_classes(held_out, coding),
            None => judge_numbers(held_out, coding),
        };
        judged.sort_by(|a, b| b.disagreement.total_cmp(&a.disagreement).then(a.row.cmp(&b.row)));
        let suggested = match coding.classes() {
            Some((classes, kind)) => {
                let codes = judged.iter().map(|one| one.suggested as u32).collect();
                Labels::Classes(Categories::from_codes(classes.to_vec(), codes, kind)?)
            }
            None => Labels::Numbers(judged.iter().map(|one| one.suggested).collect()),
        };
        Ok(SuspectLabels {
            rows: judged.iter().map(|one| one.row).collect(),
            suggested,
            disagreement: judged.iter().map(|one| one.disagreement).collect(),
            is_notable: judged.iter().map(|one| one.is_notable).collect(),
        })
    }

    /// Applies a `change` to its held-out predictions, if it has any.
    pub(crate) fn change_out_of_fold(&mut self, change: impl FnOnce(&mut OutOfFold)) {
        let mut changed = self.out_of_fold().cloned();
        changed.as_mut().map(change);
        self.out_of_fold = changed.into();
    }

    /// For a model that was fitted on a part of a table: makes its held-out rows refer to the whole, given the part's `positions`.
    pub(crate) fn place_in_table(&mut self, positions: &[usize]) {
        self.change_out_of_fold(|own| {
            let set_aside = own.set_aside.iter_mut().map(|(row, _)| row);
            for row in own.rows.iter_mut().chain(set_aside) {
                *row = positions[*row];
            }
        });
    }
}

/// If a slip is as likely to give any class, the least probable label is the likeliest slip.
fn judge_classes(held_out: &OutOfFold, coding: &TargetCoding) -> Vec<Judged> {
    let probabilities = coding.likelihood().link().means(held_out.logits.clone());
    let judge = |(place, &row): (usize, &usize)| {
        let own = probabilities.row(place);
        let label = held_out.held_out.target.class(place);
        let others = (0..own.len()).filter(|&class| class != label);
        let likeliest_other = others.map(|class| own[class]).fold(0.0, f32::max);
        Judged {
            row,
            suggested: argmax(own) as f64,
            disagreement: 1.0 - f64::from(own[label]),
            is_notable: likeliest_other >= NOTABLE_ODDS * own[label],
        }
    };
    held_out.rows.iter().enumerate().map(judge).collect()
}

/// Errors are taken on the scale that the model is fitted on, which for skewed amounts is near that of their logarithms.
fn judge_numbers(held_out: &OutOfFold, coding: &TargetCoding) -> Vec<Judged> {
    let scores = held_out.logits.values();
    let error = |place: usize| f64::from(held_out.held_out.target.label(place) - scores[place]).abs();
    // This is the standard deviation of normal errors. The wrong labels raise it less than they would a root mean square.
    let deviation = FRAC_PI_2.sqrt() * (0..scores.len()).map(error).sum::<f64>() / scores.len() as f64;
    let judge = |(place, &row): (usize, &usize)| {
        let disagreement = error(place) / deviation.max(f64::MIN_POSITIVE);
        let is_notable = disagreement >= NOTABLE_DEVIATIONS;
        Judged { row, suggested: coding.number(scores[place]), disagreement, is_notable }
    };
    let set_aside = held_out.set_aside.iter().map(|&(row, suggested)| Judged {
        row,
        suggested,
        disagreement: f64::INFINITY,
        is_notable: true,
    });
    held_out.rows.iter().enumerate().map(judge).chain(set_aside).collect()
}
