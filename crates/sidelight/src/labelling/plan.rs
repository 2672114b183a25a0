//! What [`select_rows`](super::select_rows) takes and gives.

use serde::Serialize;

use crate::data::limits;
use crate::features::Pretrained;
use crate::search::{Options, check_range};
use crate::{Result, ensure};

/// Refuses a table in which fewer than `k` rows are free to be chosen.
pub(super) fn check_enough_rows(is_free: &[bool], k: usize) -> Result<()> {
    let free = is_free.iter().filter(|&&is_free| is_free).count();
    let which = if free == is_free.len() { "rows" } else { "rows without a label" };
    ensure!(k <= free, Options, "k is {k}, but there are only {free} {which}; ask for no more than that");
    Ok(())
}

/// The options of the model that will learn from the labels.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub enum RowLearner {
    /// The defaults: of a task model if the rows have tasks, and otherwise of a side model.
    #[default]
    Auto,
    /// One model for all rows.
    Side(Box<Options>),
    /// A model for each task.
    Tasks(Box<Options>),
}

/// How to choose the rows to label.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RowOptions {
    /// It is fitted to the labels so far, and says where more are needed.
    pub learner: RowLearner,
    /// The share of the rows that are drawn at random, so that they can test a model without bias.
    pub random_share: f64,
    /// Whether pretrained encoders read the columns of text and of images. If it is off, the learner's own option counts.
    pub pretrained: Pretrained,
    /// The positions of rows that are not to be chosen, though they have no label: someone could not tell, or is at work on them.
    /// Their near copies are passed over as those of labelled rows are.
    pub asked: Vec<usize>,
}

impl RowOptions {
    pub(super) fn pretrained(&self) -> &Pretrained {
        match &self.learner {
            RowLearner::Side(options) | RowLearner::Tasks(options) if self.pretrained.is_off() => {
                &options.pretrained
            }
            _ => &self.pretrained,
        }
    }

    /// Refuses what can be refused before any row is read.
    #[doc(hidden)]
    pub fn check(&self, k: usize) -> Result<()> {
        let most = limits::CHOSEN_ROWS;
        ensure!(k > 0, Options, "k is 0; ask for at least one row");
        ensure!(k <= most, Limit, "k is {k} and the limit is {most}; choose in several rounds");
        check_range("random_share", Some(self.random_share), 0.0, 1.0)
    }
}

/// What labelling the first `k` chosen rows would achieve.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LabelPoint {
    /// Rows labelled, beyond those that already were and those drawn at random.
    pub k: usize,
    /// The share of what could be learned about the table that is still open, from 1 down to 0.
    pub uncertainty: f64,
    /// The model's squared error or Brier score, as a share of a constant guess's. It needs some labels.
    pub expected_loss: Option<f64>,
}

/// The rows to label next, from [`select_rows`](super::select_rows).
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RowPlan {
    /// Positions in the table, the most useful first.
    pub rows: Vec<usize>,
    /// For each, the share of the table that is nearer to it than to any other chosen or labelled row.
    pub shares: Vec<f64>,
    /// The last this many were drawn at random.
    pub at_random: usize,
    /// A point for each number of the others, from 0.
    pub curve: Vec<LabelPoint>,
}
