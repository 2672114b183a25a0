//! Which of the suspects are set aside.
//!
//! A suspect's *residual* is a ratio: its distance from the centre, over the one that is expected, or that the regular labels
//! reach. Going outwards, the tail of residuals continues as long as each step is at most
//!
//! ```text
//! jump · peers^1.5
//! ```
//!
//! where the peers are the rows with a residual of about that size. What recurs is no accident: a lone label may be 4 times
//! as far out as the last, ten may be 130 times, and forty 1,000 times. Whatever lies past the end of the tail is odd.

use serde::{Deserialize, Serialize};

use super::Screen;
use super::screen::{CERTAIN_RATIO, SENTINEL_RATIO};
use crate::Run;
use crate::data::{Labels, spell_number};
use crate::features::{HEAVY_JUMP, JUMP};
use crate::fit::Dataset;

/// Of 1,000 labels, 40 that are 100 times the usual are lost with 1, and ten such are believed with 2. See `benchmarks/odd_values.py`.
const PEER_POWER: f64 = 1.5;
/// The labels that a warning names before it counts the rest.
const NAMED: usize = 5;

/// One label that the screen has picked.
pub struct Suspect {
    pub label: f64,
    /// The rows that have it, and the position of the first.
    pub count: usize,
    pub first_row: usize,
    /// The distance from the centre that its inputs explain.
    pub expected: f64,
}

/// Tells the odd labels of a table by their values, so that it serves any shard.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OddLabels {
    screen: Screen,
    /// Whether each label is odd. The last is the nearest, and any suspect that is not listed goes with it.
    verdicts: Vec<(f64, bool)>,
}

impl OddLabels {
    /// Judges the `suspects`, and warns of those that their inputs do not explain.
    pub(super) fn among(suspects: &[Suspect], screen: Screen, run: &Run) -> Self {
        let residual = |one: &Suspect| screen.distance(one.label) / one.expected.max(screen.reach);
        let plain = suspects.iter().filter(|one| !screen.is_sentinel(one.label));
        let tail = Tail::of(plain.map(|one| (residual(one), one.count)).collect(), screen.jump);
        let is_odd = |one: &&Suspect| {
            if !screen.is_sentinel(one.label) {
                return residual(one) > tail.end;
            }
            // Whole tasks or kinds of row may be marked as unknown, so inputs explain a sentinel too. It can only be a price.
            let may_be_true = one.label > 0.0 && screen.distance(one.label) < CERTAIN_RATIO * screen.reach;
            !may_be_true || residual(one) > SENTINEL_RATIO
        };

        let (odd, kept): (Vec<&Suspect>, Vec<&Suspect>) = suspects.iter().partition(is_odd);
        if let Some(words) = in_words(odd, run) {
            run.warn(&format!(
                "the fit and its scores leave out outliers among the labels, which their inputs do not explain: \
                 {words}. Correct them; if they are true, give trust_labels=True (--trust-labels)"
            ));
        }
        let is_doubtful = |one: &&Suspect| screen.is_sentinel(one.label) || residual(one) >= tail.first_leap;
        if let Some(words) = in_words(kept.into_iter().filter(is_doubtful).collect(), run) {
            run.warn(&format!(
                "the fit keeps outliers among the labels, since they recur: {words}. If they are errors, \
                 correct them or leave them missing"
            ));
        }
        Self { screen, verdicts: suspects.iter().map(|one| (one.label, is_odd(&one))).collect() }
    }

    fn contains(&self, label: f64) -> bool {
        if !self.screen.is_suspect(label) {
            return false;
        }
        match self.verdicts.iter().find(|(known, _)| *known == label) {
            Some(&(_, is_odd)) => is_odd,
            None => self.screen.is_far(label) && self.verdicts.last().is_some_and(|&(_, is_odd)| is_odd),
        }
    }

    /// `work` on `data` without these labels.
    pub fn hidden_in<T>(&self, data: &Dataset<'_>, work: impl FnOnce(&Dataset<'_>) -> T) -> T {
        let Some(labels @ Labels::Numbers(numbers)) = data.labels else { return work(data) };
        let is_odd =
            |row: usize| self.screen.judges(numbers[row], data.weight(row)) && self.contains(numbers[row]);
        work(&data.labels(&labels.hiding(is_odd)))
    }
}

/// How far the residuals go on.
struct Tail {
    end: f64,
    /// The first residual that only its peers have kept in it; infinite if there is none.
    first_leap: f64,
}

impl Tail {
    /// Of these `residuals`, each with its rows. A lone one may be `jump` times the last.
    fn of(mut residuals: Vec<(f64, usize)>, mut jump: f64) -> Self {
        residuals.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut tail = Self { end: 1.0, first_leap: f64::INFINITY };
        for (at, &(residual, _)) in residuals.iter().enumerate() {
            let alike = residuals[at..].iter().take_while(|other| other.0 <= JUMP * residual);
            let peers = alike.map(|other| other.1).sum::<usize>() as f64;
            let step = residual / tail.end;
            if step > jump * peers.powf(PEER_POWER) {
                continue;
            }
            if step > jump {
                tail.first_leap = tail.first_leap.min(residual);
                // Labels with such a cluster have a heavy tail.
                jump = jump.max(HEAVY_JUMP);
            }
            tail.end = tail.end.max(residual);
        }
        tail
    }
}

/// The first of these `suspects` with their rows, if there are any.
fn in_words(mut suspects: Vec<&Suspect>, run: &Run) -> Option<String> {
    suspects.sort_by_key(|one| one.first_row);
    let named = &suspects[..suspects.len().min(NAMED)];
    let name = |one: &&Suspect| format!("{} in {}", spell_number(one.label), run.describe_row(one.first_row));
    let names = named.iter().map(name).collect::<Vec<_>>().join("; ");
    match suspects.iter().map(|one| one.count).sum::<usize>() - named.len() {
        _ if named.is_empty() => None,
        0 => Some(names),
        more => Some(format!("{names}; and at least {more} more")),
    }
}
