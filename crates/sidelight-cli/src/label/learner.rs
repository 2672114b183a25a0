//! Refits and chooses again while a person labels.
//!
//! It takes turns between two jobs, each on a copy of the answers: a new choice of rows, and one more model for each target's
//! learning curve. The latest of those models gives the guesses and the suspect labels.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use sidelight::unstable::{CurveScores, LearningCurve};
use sidelight::{Dataset, FittedModel, Labels, Result, RowOptions, Run, select_rows};
use sidelight_report::text::figure;

use super::{Shared, ShownTable, Sitting, Target};
use crate::suspects::spelled;

/// The rows in one choice. They last while the next is made, even for someone who labels several a second.
const CHOSEN_ROWS: usize = 40;
/// The most labels of one target that are offered for a second look at a time.
const MAX_SUSPECTS: usize = 20;
/// A number is offered if it is this many standard deviations from its prediction, as one in twenty sound ones is.
const SUSPECT_DEVIATIONS: f64 = 2.0;

/// What the learner has found.
#[derive(Default)]
pub struct Findings {
    pub targets: Vec<TargetFindings>,
    /// Those of all targets, the worst first.
    pub suspect_rows: Vec<usize>,
    /// The sitting's number of changes for which nothing is left to do.
    pub finished: u64,
    /// Why the last attempt failed.
    pub problem: Option<String>,
}

#[derive(Default)]
pub struct TargetFindings {
    pub scores: Option<CurveScores>,
    pub agreement: Option<String>,
    /// By row, for those that are about to be asked.
    pub guesses: HashMap<usize, String>,
    /// Each suspect row with its likelier label, the worst first.
    pub suspects: Vec<(usize, String)>,
}

impl Findings {
    pub fn for_targets(count: usize) -> Self {
        Self { targets: (0..count).map(|_| TargetFindings::default()).collect(), ..Self::default() }
    }
}

/// The answers at one moment.
struct Snapshot {
    targets: Vec<Target>,
    /// 0 for a test row, and otherwise 1.
    weights: Vec<f64>,
    /// The row that is shown, and the chosen ones that follow it.
    coming: Vec<usize>,
    skipped: Vec<usize>,
    answered: usize,
    changes_for_choice: u64,
}

impl Snapshot {
    fn of(sitting: &Sitting) -> Self {
        let queue = &sitting.queue;
        let mut weights = vec![1.0; sitting.table.row_count()];
        for &row in queue.test_rows() {
            weights[row] = 0.0;
        }
        let shown = sitting
            .question
            .map(|question| question.row)
            .filter(|&row| weights[row] > 0.0 && !queue.is_answered(row));
        Self {
            targets: sitting.targets.clone(),
            weights,
            coming: shown.into_iter().chain(queue.chosen().filter(|&row| Some(row) != shown)).collect(),
            skipped: queue.skipped().iter().copied().collect(),
            answered: queue.answered(),
            changes_for_choice: sitting.changes_for_choice,
        }
    }
}

pub struct Learner {
    table: Arc<ShownTable>,
    shared: Arc<Shared>,
    options: RowOptions,
    curves: Vec<LearningCurve>,
    /// The sitting's number of changes that the last choice knew of.
    chosen_for: u64,
    /// The rows that were answered while that was made.
    pace: usize,
}

impl Learner {
    pub fn new(table: Arc<ShownTable>, shared: Arc<Shared>, options: RowOptions) -> Self {
        let curves = shared.lock().targets.iter().map(|_| LearningCurve::default()).collect();
        Self { table, shared, options, curves, chosen_for: 0, pace: 0 }
    }

    /// Chooses the rows to start with.
    pub fn choose_first(&mut self, run: &Run) -> Result<()> {
        let places = self.table.rows.places.clone();
        self.choose(&places.named_in(run)).map_err(|error| places.locate(error))
    }

    /// Works whenever the answers have changed, for as long as the process lives.
    pub fn keep_up(mut self, run: &Run) {
        loop {
            let changes =
                self.shared.lock_when(|sitting| sitting.findings.finished < sitting.changes).changes;
            // A choice that fails, as on an unreadable photo, does not stop the curve, nor the reverse.
            let chosen = self.choose(run);
            let extended = self.extend_curves(run);
            let findings = &mut self.shared.lock().findings;
            if !extended.as_ref().is_ok_and(|&has_fitted| has_fitted) {
                findings.finished = changes;
            }
            findings.problem =
                chosen.err().or(extended.err()).map(|error| self.table.rows.places.locate(error).to_string());
        }
    }

    fn dataset<'a>(table: &'a ShownTable, labels: &'a Labels, weights: &'a [f64]) -> Dataset<'a> {
        table.rows.dataset().labels((labels.given() > 0).then_some(labels)).sample_weight(weights)
    }

    /// Chooses the next rows by the first target, unless the last choice still holds.
    fn choose(&mut self, run: &Run) -> Result<()> {
        if self.shared.lock().changes_for_choice == self.chosen_for {
            return Ok(());
        }
        let mut now = Snapshot::of(&self.shared.lock());
        let first = now.targets.swap_remove(0);
        // The rows that will be labelled before this choice is ready are given, so it complements them.
        now.coming.truncate(2 + self.pace);
        let answered: HashSet<usize> = first.votes.iter().map(|vote| vote.row).collect();
        let answers = first.into_answers(&run.silenced())?;
        let mut options = self.options.clone();
        options.asked = [&now.coming[..], &now.skipped, &answers.undecided()].concat();
        let taken: HashSet<usize> = answered.into_iter().chain(options.asked.iter().copied()).collect();
        let free = (0..now.weights.len()).filter(|row| now.weights[*row] > 0.0 && !taken.contains(row));
        let k = free.take(CHOSEN_ROWS).count();
        let labels = answers.of(0..now.weights.len())?;
        let mut rows = now.coming;
        if k > 0 {
            rows.extend(
                select_rows(&Self::dataset(&self.table, &labels, &now.weights), k, &options, run)?.rows,
            );
        }
        let mut sitting = self.shared.lock();
        sitting.queue.set_chosen(rows);
        self.pace = sitting.queue.answered().saturating_sub(now.answered).min(CHOSEN_ROWS / 2);
        self.chosen_for = now.changes_for_choice;
        Ok(())
    }

    /// Fits one more model for each curve that lacks one, and returns whether any did.
    fn extend_curves(&mut self, run: &Run) -> Result<bool> {
        let now = Snapshot::of(&self.shared.lock());
        let mut has_fitted = false;
        let mut all = Vec::new();
        for (target, curve) in now.targets.into_iter().zip(&mut self.curves) {
            let order = order_of_labelling(&target);
            let answers = target.into_answers(run)?;
            let labels = answers.of(0..now.weights.len())?;
            let data = Self::dataset(&self.table, &labels, &now.weights).labels(&labels);
            has_fitted |= curve.extend(&data, &order, &self.options, run)?;
            let guesses =
                curve.latest().map(|model| guesses(model, &self.table, &now.coming, run)).transpose()?;
            all.push(TargetFindings {
                scores: Some(curve.scores(&data)),
                agreement: answers.agreement_in_words(),
                guesses: guesses.unwrap_or_default(),
                suspects: curve.latest().map(|model| suspects(model, &labels)).unwrap_or_default(),
            });
        }
        let findings = &mut self.shared.lock().findings;
        findings.suspect_rows = worst_first(&all);
        findings.targets = all;
        Ok(has_fitted)
    }
}

/// The rows that sheets have answers for, by their first.
fn order_of_labelling(target: &Target) -> Vec<usize> {
    let mut seen = HashSet::new();
    let first_votes = target.votes.iter().filter(|vote| seen.insert(vote.row));
    first_votes.filter(|vote| vote.sheet.is_some()).map(|vote| vote.row).collect()
}

fn guesses(
    model: &FittedModel,
    table: &ShownTable,
    rows: &[usize],
    run: &Run,
) -> Result<HashMap<usize, String>> {
    if rows.is_empty() {
        return Ok(HashMap::new());
    }
    let task = table.rows.task.as_ref().map(|task| task.take_rows(rows));
    let predicted = model.predict(&table.rows.inputs.take_rows(rows), task.as_ref(), run)?;
    let guess = |place: usize| match predicted.classes().zip(model.classes()) {
        Some((codes, classes)) => classes[codes[place] as usize].clone(),
        None => figure(predicted.numbers().unwrap_or_default()[place]),
    };
    Ok(rows.iter().copied().zip((0..rows.len()).map(guess)).collect())
}

fn suspects(model: &FittedModel, labels: &Labels) -> Vec<(usize, String)> {
    let Ok(all) = model.suspect_labels() else { return Vec::new() };
    let is_doubted = |&place: &usize| match model.classes() {
        Some(_) => spelled(&all.suggested, place) != spelled(labels, all.rows[place]),
        None => all.disagreement[place] > SUSPECT_DEVIATIONS,
    };
    let places = (0..all.rows.len()).filter(is_doubted).take(MAX_SUSPECTS);
    places.map(|place| (all.rows[place], spelled(&all.suggested, place))).collect()
}

/// Each target's worst row, then each one's next, and so on.
fn worst_first(targets: &[TargetFindings]) -> Vec<usize> {
    let mut seen = HashSet::new();
    let by_rank =
        (0..MAX_SUSPECTS).flat_map(|rank| targets.iter().filter_map(move |own| own.suspects.get(rank)));
    by_rank.map(|&(row, _)| row).filter(|&row| seen.insert(row)).collect()
}
