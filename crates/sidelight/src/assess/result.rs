//! What an assessment finds.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::data::Scoring;
use crate::model::Model;
use crate::tasks::BudgetPoint;
use crate::uncertainty::{Confusion, Holdout};

/// Whether side data, or transfer between tasks, helped. Every score is on held-out rows, and higher is better.
///
/// Printing it gives the verdict in words and a table of the comparisons.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Assessment {
    /// What was assessed.
    pub subject: Subject,
    /// What was held out. An assessment that was stored may have `Auto`.
    #[serde(default)]
    pub holdout: Holdout,
    /// The question that it answers, in words.
    #[serde(default)]
    pub question: String,
    /// With tasks and side data together, this is of the tasks, and here is the same for the side data.
    #[serde(default)]
    pub side: Option<Box<Assessment>>,
    /// The answer.
    pub verdict: Verdict,
    /// The answer and its grounds, in plain words.
    pub summary: String,
    /// What the scores and gains measure.
    pub scoring: Scoring,
    /// The model's score less the plain model's; `None` if there are too few labels to judge.
    pub gain: Option<f64>,
    /// The 90% interval of the gain.
    pub interval: Option<[f64; 2]>,
    /// The labelled rows that were held out in turn.
    pub labelled_rows: usize,
    /// The number of folds.
    pub folds: usize,
    /// The model, and each thing that it was compared with.
    pub comparisons: Vec<Comparison>,
    /// What the curve's scores, and each comparison's `familiar_score`, measure: accuracy, AUC or R².
    pub familiar_scoring: Scoring,
    /// For a classifier of at most 30 classes, the held-out predictions behind the model's scores.
    #[serde(default)]
    pub confusion: Option<Confusion>,
    /// The scores with fewer labels, ascending.
    pub curve: Vec<CurvePoint>,
    /// How many labels the side data saves, if it helps and the curve shows it.
    pub worth: Option<Worth>,
    /// The gain from each side column, or run of columns, alone; largest first. Empty unless it helps.
    pub columns: Vec<ColumnGain>,
    /// A sample of rows in the model's representation, in two dimensions.
    pub projection: Vec<ProjectedRow>,
    /// For tasks, how the objective of [`select_tasks`](crate::select_tasks) would fall as more are labelled.
    pub budget: Vec<BudgetPoint>,
    /// The model fitted to all labels. It is not serialised.
    #[serde(skip)]
    pub model: Option<Model>,
}

/// What an [`Assessment`] is of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Subject {
    /// Side data.
    SideData,
    /// Giving each task its own model.
    Transfer,
}

/// The answer of an [`Assessment`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Verdict {
    /// The model beats the plain one, and the controls do not explain the gain.
    #[serde(rename = "helps")]
    Helps,
    /// The labels at hand do not show a gain or a loss.
    #[serde(rename = "no evidence")]
    NoEvidence,
    /// The model is worse than the plain one.
    #[serde(rename = "hurts")]
    Hurts,
}

/// The part that one row of an [`Assessment`]'s table plays.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Role {
    /// The model being assessed.
    Model,
    /// A tuned, converged model on the labelled rows alone; for tasks, on all of them pooled.
    Plain,
    /// The best that unlabelled rows give with no side data, or with no weights between tasks.
    UnlabelledRows,
    /// The model on shuffled side values, discrepancies or task ids.
    Placebo,
    /// The caller's own estimator.
    Baseline,
}

/// One row of an [`Assessment`]'s table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// Its part.
    pub role: Role,
    /// Its name, for a person.
    pub name: String,
    /// Its score.
    pub score: f64,
    /// The 90% interval of its score on new rows, or new tasks, once it is fitted to all labels. An assessment that was stored may have none.
    pub score_interval: Option<[f64; 2]>,
    /// Its accuracy, AUC or R².
    pub familiar_score: f64,
    /// The same interval of that.
    pub familiar_interval: Option<[f64; 2]>,
    /// The model's score less this one.
    pub gain: f64,
    /// The 90% interval of that gain.
    pub interval: [f64; 2],
}

/// The held-out scores from this many labels.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CurvePoint {
    /// The labelled rows that each fit saw, on average.
    pub labels: usize,
    /// The plain model's score.
    pub plain: f64,
    /// The assessed model's score.
    pub model: f64,
}

/// With side data, about `labels_with` labels do the work of `labels_without`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Worth {
    /// The labels that the model needs.
    pub labels_with: usize,
    /// The most labels that the plain model could be given.
    pub labels_without: usize,
    /// Whether the curve starts at `labels_with`, so that even fewer may do.
    pub or_fewer: bool,
}

/// What some side columns give with no others.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ColumnGain {
    /// Their names, or their positions if they have none.
    pub columns: Vec<String>,
    /// The gain over the plain model.
    pub gain: f64,
    /// Its 90% interval.
    pub interval: [f64; 2],
}

/// One row, on the first two principal components of the representation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProjectedRow {
    /// The first component.
    pub x: f32,
    /// The second, or 0 if there is only one.
    pub y: f32,
    /// For a classifier, the row's label, or else its predicted class.
    pub class: Option<String>,
    /// For a regressor, the row's label, or else its prediction.
    pub value: Option<f64>,
    /// Whether the row has a label.
    pub labelled: bool,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Assessment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Verdict: {}. {}\nThe question: {}", self.verdict, self.summary, self.question)?;
        self.write_tables(f)?;
        self.side.iter().try_for_each(|side| write!(f, "\n\nThe side data, in the same folds\n{side}"))
    }
}

impl Assessment {
    fn write_tables(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(model) = self.comparisons.first() else { return Ok(()) };
        let scoring = self.scoring;
        let familiar = self.familiar_scoring.in_words();
        let has_two = self.scoring != self.familiar_scoring;
        let second = |cell: String| if has_two { format!("{cell:>21}") } else { String::new() };
        let heading = second(scoring.in_words().into());
        write!(f, "\n\n{:26}{familiar:>10}{heading}   the model's gain (90% interval)", "")?;
        for comparison in &self.comparisons {
            let Comparison { role, name, score, familiar_score, gain, interval: [low, high], .. } =
                comparison;
            let score = second(format!("{:.4}", scoring.as_usual(*score)));
            write!(f, "\n{name:26}{familiar_score:>10.3}{score}")?;
            if *role != Role::Model {
                write!(f, "   {gain:+.4} ({low:+.4} to {high:+.4})")?;
            }
        }
        if let Some([low, high]) = model.familiar_interval {
            write!(
                f,
                "\n\nOn such rows, expect the model's {familiar} to be {low:.3} to {high:.3} (90% interval)."
            )?;
        }
        if !self.columns.is_empty() {
            write!(f, "\n\nGain over the plain model from these side columns alone:")?;
        }
        for ColumnGain { columns, gain, interval: [low, high] } in &self.columns {
            let names = match &columns[..] {
                [first, _, .., last] => format!("{first} to {last}"),
                few => few.join(", "),
            };
            write!(f, "\n  {gain:+.4} ({low:+.4} to {high:+.4})  {names}")?;
        }
        Ok(())
    }
}
