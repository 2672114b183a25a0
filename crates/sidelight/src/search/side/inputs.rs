//! The rows that a search for a side model works on, and their folds.

use std::borrow::Cow;

use super::Member;
use super::representation::label_free_part;
use crate::data::Target;
use crate::encoder::EncoderOptions;
use crate::learners::{Fold, TrainingRows};
use crate::search::candidates::FOREIGN;
use crate::search::{Copies, HeldOut, Split, SplitBy, Stretches, Structure};
use crate::side::Problem;
use crate::uncertainty::Holdout;
use crate::{Result, Run};

/// With fewer labels, or fewer than two for each class, none is held out.
const MIN_SPLIT_LABELS: usize = 6;

pub struct SideInputs<'a> {
    pub rows: TrainingRows<'a>,
    pub split: Split,
    /// The fold that holds out every labelled row.
    pub all_labelled: Fold,
    /// Whether that hides so little that what is prepared without it can serve every fold.
    pub can_spare_labelled_rows: bool,
}

impl<'a> SideInputs<'a> {
    /// Draws the sample. It has no folds yet.
    pub fn new(whole: &'a Problem<'_>, effort: f64, run: &Run) -> Result<Self> {
        let rows = TrainingRows::new(whole, effort, run)?;
        let all_labelled = structure(&rows, copies(&rows).as_ref()).hold_out(rows.target.labelled());
        Ok(Self::of(rows, Split::default(), all_labelled))
    }

    fn of(rows: TrainingRows<'a>, split: Split, all_labelled: Fold) -> Self {
        let can_spare_labelled_rows = rows.has_all_labels() && rows.whole.can_spare(&all_labelled.hidden);
        Self { rows, split, all_labelled, can_spare_labelled_rows }
    }

    /// Cuts the labelled rows into at most `count` folds.
    pub fn with_folds(mut self, count: usize, run: &Run) -> Self {
        if self.rows.labelled() >= (2 * self.rows.target.outputs()).max(MIN_SPLIT_LABELS) {
            self.split = structure(&self.rows, copies(&self.rows).as_ref()).split(count, run);
        }
        self
    }

    /// Cuts them into as many as suit these candidates.
    pub fn with_folds_for(self, members: &[Member], run: &Run) -> Self {
        let count = fold_count(members, &self);
        self.with_folds(count, run)
    }

    /// The same sample and folds of another problem, which has the same rows and labels.
    pub fn of_other<'b>(&self, whole: &'b Problem<'_>) -> SideInputs<'b> {
        SideInputs::of(self.rows.of_other(whole), self.split.clone(), self.all_labelled.clone())
    }

    /// What the folds hold out.
    pub fn holdout(&self) -> Holdout {
        match structure(&self.rows, None).by {
            SplitBy::Rows => Holdout::Rows,
            SplitBy::Groups { .. } => Holdout::Groups,
            SplitBy::Later(_) if self.split.looks_forward => Holdout::Later,
            SplitBy::Time(_) | SplitBy::Later(_) | SplitBy::Log(_) => Holdout::Stretches,
        }
    }

    /// The rows that these folds score.
    pub fn held_out(&self, folds: &[usize]) -> HeldOut {
        let TrainingRows { sample, target, weights, .. } = &self.rows;
        let own: Vec<f32> = (0..sample.rows()).map(|row| sample.own_weight(row)).collect();
        self.split.held_out_by_own(folds, target, weights, &own)
    }

    /// The labels of the sample that may guide a choice which this `fold` is to judge.
    pub fn labels_beside(&self, fold: usize) -> Target {
        let Fold { scored, withheld, .. } = &self.split.folds[fold];
        // A fold that looks forward withholds all later rows, which the later folds learn from.
        self.rows.target.hiding(if self.split.looks_forward { scored } else { withheld })
    }
}

fn copies(rows: &TrainingRows<'_>) -> Option<Copies> {
    rows.whole.copies.as_ref().map(|all| Copies { sets: all.iter().map(|row| row.set).collect() })
}

fn structure<'a>(rows: &'a TrainingRows<'_>, copies: Option<&'a Copies>) -> Structure<'a> {
    let Problem { groups, sequence, time, reach, .. } = &rows.whole;
    let time = time.as_deref().map(Cow::Borrowed);
    // With one sequence there is nothing to hold out but a stretch of it.
    let episodes = sequence.as_deref().filter(|episodes| episodes.levels().len() > 1);
    let by = match (groups.as_deref().or(episodes), time) {
        // Time within an episode does not order the episodes.
        (Some(groups), time) => {
            SplitBy::Groups { codes: groups.codes().into(), time: time.filter(|_| sequence.is_none()) }
        }
        (None, Some(time)) if sequence.is_none() => SplitBy::Later(time),
        (None, Some(time)) => SplitBy::Time(time),
        (None, None) => {
            let places = || (0..rows.whole.rows()).map(|row| row as f64).collect();
            match *reach {
                Some(reach) => SplitBy::Log(Stretches { places: places(), tasks: None, reach }),
                None if sequence.is_some() => SplitBy::Time(places()),
                None => SplitBy::Rows,
            }
        }
    };
    Structure { by, copies, labels: &rows.whole_target, positions: &rows.positions }
}

/// Whether a member's encoder is trained again for each fold.
pub fn is_retrained(member: &Member, inputs: &SideInputs<'_>) -> bool {
    label_free_part(member, inputs)
        .is_none_or(|part| !part.pattern.is_empty() && !inputs.can_spare_labelled_rows)
}

/// Few labels need many folds, so that each fit sees nearly all of them; training afresh in each fold needs few.
fn fold_count(members: &[Member], inputs: &SideInputs<'_>) -> usize {
    let retrained = |member: &&Member| is_retrained(member, inputs);
    let networks = members.iter().filter(retrained).any(|member| !member.encoder.is_linear());
    match inputs.rows.labelled() {
        1500.. => 3,
        _ if networks && inputs.rows.whole.image.is_some() => 3,
        _ if members
            .iter()
            .filter(retrained)
            .any(|member| matches!(member.encoder, EncoderOptions::External { .. })) =>
        {
            3
        }
        // At 100 labels, ten folds do no better in `benchmarks/tables.py`, and take half as long again.
        60.. => 5,
        // A caller's estimator may be slow.
        _ if networks || members.iter().any(|member| member.learner.as_deref() == Some(FOREIGN)) => 5,
        _ => 10,
    }
}
