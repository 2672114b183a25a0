//! The rows that a search for a side model works on, and their folds.

use std::borrow::Cow;

use super::representation::label_free_part;
use super::{Member, Options};
use crate::data::Target;
use crate::data::limits::GROUP_ROWS;
use crate::encoder::EncoderOptions;
use crate::learners::{Fold, RandomIntercepts, TrainingRows};
use crate::search::candidates::{FOREIGN, UNLABELLED_SHARE};
use crate::search::fading::choose_half_life;
use crate::search::{Copies, HeldOut, Split, SplitBy, Stretches, Structure};
use crate::side::Problem;
use crate::tasks::faded;
use crate::uncertainty::Holdout;
use crate::{Result, Run, ensure};

/// With fewer labels, or fewer than two for each class, none is held out.
const MIN_SPLIT_LABELS: usize = 6;

pub struct PooledInputs<'a> {
    /// Their labels have faded.
    pub rows: TrainingRows<'a>,
    /// Each sampled row's weight as a label before it faded, with which it is scored.
    unfaded_weights: Vec<f32>,
    /// The time in which a label loses half its weight.
    pub half_life: Option<f64>,
    pub split: Split,
    /// The fold that holds out every labelled row.
    pub all_labelled: Fold,
    /// Whether that hides so little that what is prepared without it can serve every fold.
    pub can_spare_labelled_rows: bool,
    /// Whether the model will serve other tasks than those of its labels.
    pub serves_other_tasks: bool,
    /// The mixed model of the labels, if several tasks have some.
    pub intercepts: Option<RandomIntercepts<'a>>,
}

impl<'a> PooledInputs<'a> {
    /// Draws the sample. It has no folds yet.
    pub fn new(whole: &'a Problem<'_>, options: &Options, run: &Run) -> Result<Self> {
        ensure!(
            whole.time.is_some() || options.half_life.given().is_none(),
            Options,
            "half_life needs each row's time; give time, or leave half_life out"
        );
        let rows = TrainingRows::new(whole, options.effort, run)?;
        let all_labelled = structure(&rows, copies(&rows).as_ref()).hold_out(rows.target.labelled());
        let half_life = choose_half_life(&rows, |row| row, options.half_life, run)?;
        Ok(Self::of(rows, all_labelled, half_life))
    }

    /// For `rows` whose labels have not faded yet. It has no folds.
    pub fn of(mut rows: TrainingRows<'a>, all_labelled: Fold, half_life: Option<f64>) -> Self {
        let can_spare_labelled_rows = rows.has_all_labels() && rows.whole.can_spare(&all_labelled.hidden);
        let unfaded_weights = rows.weights.clone();
        if let Some(times) = rows.whole.time.as_deref().filter(|_| half_life.is_some()) {
            let before: Vec<f32> = (0..times.len()).map(|row| rows.whole.label_weight(row)).collect();
            let after = faded(&before, times, half_life);
            let factor =
                |row: usize| if before[row] > 0.0 { after[row] / rows.whole.weight(row) } else { 1.0 };
            let factors: Vec<f32> = (0..times.len()).map(factor).collect();
            rows.weights = rows.positions.iter().map(|&row| after[row]).collect();
            rows.sample.label_weights = Some(rows.positions.iter().map(|&row| factors[row]).collect());
            rows.whole.label_weights = Some(factors.into());
        }
        Self {
            rows,
            unfaded_weights,
            half_life,
            split: Split::default(),
            all_labelled,
            can_spare_labelled_rows,
            serves_other_tasks: false,
            intercepts: None,
        }
    }

    /// Each sampled row's weight in a fit that sees only these `labels`. Age is counted from the latest of them.
    pub fn weights_of(&self, labels: &Target) -> Vec<f32> {
        let weight = |row: usize| if labels.is_labelled(row) { self.unfaded_weights[row] } else { 0.0 };
        let weights: Vec<f32> = (0..labels.rows()).map(weight).collect();
        match self.rows.sample.time.as_deref().filter(|_| self.half_life.is_some()) {
            Some(times) => faded(&weights, times, self.half_life),
            None => weights,
        }
    }

    /// Whether rows without a label are many enough to be given made ones.
    pub fn has_unlabelled_rows(&self) -> bool {
        let labelled = self.rows.labelled();
        self.rows.has_all_labels()
            && (self.rows.sample.rows() - labelled) as f64 >= UNLABELLED_SHARE * labelled as f64
    }

    /// Whether most labelled rows have some side data, as a teacher needs.
    pub fn has_side_with_labels(&self) -> bool {
        let Some(side) = &self.rows.sample.side else { return false };
        let has_some = |&row: &usize| (0..side.columns()).any(|column| !side.is_missing(row, column));
        2 * self.rows.target.labelled().into_iter().filter(has_some).count() > self.rows.labelled()
    }

    /// With fewer rows, a kernel would have one centre: the mean of the very rows that it learns from. Every new row would be far from that.
    pub fn has_rows_for_kernel(&self) -> bool {
        self.rows.sample.rows() >= 2 * GROUP_ROWS
    }

    /// The number of features that trees and processes would read under these `options`. A search gives them no views of a signal.
    pub fn table_width(&self, options: &Options) -> usize {
        match self
            .rows
            .whole
            .signals
            .as_ref()
            .filter(|signals| signals.has_columns() && options.leaves_model_open())
        {
            Some(signals) => signals.others.layout.width(),
            None => self.rows.whole.features.columns(),
        }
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
        // With embeddings or signals, each fold takes as many labels from every class. In so many dimensions, a class that is one label short
        // loses the very rows that were held out of it.
        let most_even = wide_labels_per_class(&self.rows)
            .filter(|_| run.keeps("even folds"))
            .map_or(usize::MAX, |labels| labels.max(2));
        let count = fold_count(members, &self).min(most_even);
        self.with_folds(count, run)
    }

    /// The same sample and folds of another problem, which has the same rows and labels.
    pub fn of_other<'b>(&self, whole: &'b Problem<'_>) -> PooledInputs<'b> {
        let other = PooledInputs::of(self.rows.of_other(whole), self.all_labelled.clone(), self.half_life);
        PooledInputs { split: self.split.clone(), ..other }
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
        let TrainingRows { sample, target, .. } = &self.rows;
        let own: Vec<f32> = (0..sample.rows()).map(|row| sample.own_weight(row)).collect();
        self.split.held_out_by_own(folds, target, &self.unfaded_weights, &own)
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
    let places = || (0..rows.whole.rows()).map(|row| row as f64).collect();
    let log = rows.whole.reach.map(|reach| Stretches { places: places(), tasks: None, reach });
    Structure {
        by: split_by(&rows.whole, log),
        copies,
        labels: &rows.whole_target,
        positions: &rows.positions,
    }
}

/// What the folds of one task's rows are made of. `log` is their order, if they are a log.
pub fn split_by<'a>(problem: &'a Problem<'_>, log: Option<Stretches<'a>>) -> SplitBy<'a> {
    let Problem { groups, sequence, time, .. } = problem;
    let time = time.as_deref().map(Cow::Borrowed);
    // With one sequence there is nothing to hold out but a stretch of it.
    let episodes = sequence.as_deref().filter(|episodes| episodes.levels().len() > 1);
    match (groups.as_deref().or(episodes), time, log) {
        // Time within an episode does not order the episodes.
        (Some(groups), time, _) => {
            SplitBy::Groups { codes: groups.codes().into(), time: time.filter(|_| sequence.is_none()) }
        }
        (None, Some(time), _) if sequence.is_none() => SplitBy::Later(time),
        (None, Some(time), _) => SplitBy::Time(time),
        (None, None, Some(log)) => SplitBy::Log(log),
        (None, None, None) if sequence.is_some() => {
            SplitBy::Time((0..problem.rows()).map(|row| row as f64).collect())
        }
        (None, None, None) => SplitBy::Rows,
    }
}

/// Whether a member's encoder is trained again for each fold.
pub fn is_retrained(member: &Member, inputs: &PooledInputs<'_>) -> bool {
    label_free_part(member, inputs)
        .is_none_or(|part| !part.pattern.is_empty() && !inputs.can_spare_labelled_rows)
}

/// The median class's number of labels, if these are classes of rows with embeddings or signals.
fn wide_labels_per_class(rows: &TrainingRows<'_>) -> Option<usize> {
    let has_signals = rows.whole.signals.as_ref().is_some_and(|signals| signals.has_columns());
    let classes = rows.target.classes().filter(|_| rows.whole.embeddings.is_some() || has_signals)?;
    let mut counts = vec![0; classes];
    rows.target.labelled().into_iter().for_each(|row| counts[rows.target.class(row)] += 1);
    counts.sort_unstable();
    Some(counts[(classes - 1) / 2])
}

/// Few labels need many folds, so that each fit sees nearly all of them; training afresh in each fold needs few.
fn fold_count(members: &[Member], inputs: &PooledInputs<'_>) -> usize {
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
