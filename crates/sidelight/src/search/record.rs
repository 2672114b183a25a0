//! The record of a search: what was tried, and why the model is what it is.

use serde::{Deserialize, Serialize};

use crate::data::Scoring;
use crate::profile::rounded;
use crate::side::Uses;

/// What "auto" tried and chose.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Search {
    /// What the scores measure. Higher is better.
    pub scoring: Scoring,
    /// The number of folds; 0 if there were too few labels to hold any out.
    pub folds: usize,
    /// Every candidate, in the order tried.
    pub candidates: Vec<Candidate>,
    /// Why the model is what it is, in plain words.
    pub reason: String,
}

/// One model that a search tried.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Candidate {
    /// Its patterns, encoder and loss, in words.
    pub name: String,
    /// What it learns from, beyond the labelled rows' inputs.
    pub uses: Uses,
    /// Its score on held-out rows.
    pub score: Option<f64>,
    /// The standard error of that score.
    pub standard_error: Option<f64>,
    /// Its share of the final model, from 0 to 1.
    pub weight: f64,
    /// Why it has no score, if it failed or ran out of time.
    pub dropped: Option<String>,
}

impl Search {
    /// Says how fast labels fade, if they do.
    pub(crate) fn note_half_life(&mut self, half_life: Option<f64>) {
        if let Some(half_life) = half_life {
            let shown = rounded(half_life, 2);
            self.reason += &format!(" Labels have a half-life of {shown}.");
        }
    }

    /// Leaves out the candidates' scores, which new rows would not reach, and says `why`.
    pub(crate) fn withhold_scores(&mut self, why: &str) {
        self.candidates
            .iter_mut()
            .for_each(|candidate| (candidate.score, candidate.standard_error) = (None, None));
        self.reason += &format!(" No scores are given: {why}.");
    }
}
