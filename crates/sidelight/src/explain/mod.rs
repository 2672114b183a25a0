//! Shapley values: what each input column adds to a row's score, against rows like those of the fit.
//!
//! A model is a sum of [terms](terms). Linear ones and trees have exact values. The rest is estimated by [walks](walks) from a
//! background row to the explained one, whose steps always add up to the whole change.

mod players;
mod terms;
mod walks;

use self::players::{Part, Players};
use self::terms::{Term, Terms};
use crate::Result;
use crate::encoder::FittedEncoder;
use crate::features::Preprocessor;
use crate::linear::{column_means, mean_row, product};
use crate::matrix::Matrix;
use crate::predictor::{Batch, NoTasks, Predictor, RowTasks};
use crate::profile::{FeatureRows, Profile};
use crate::side::SparseMap;
use crate::sparse::Entry;
use crate::trees::{Forest, ForestShapley};

/// The background rows of trees. They go down a tree together, at little more than the cost of one.
const TREE_ROWS: usize = 64;

/// All that takes a model from features to scores.
#[derive(Clone)]
pub struct Scorer<'a> {
    pub preprocessor: &'a Preprocessor,
    /// What the `encoders` read is its output, if there is one.
    pub first: Option<&'a FittedEncoder>,
    pub encoders: Vec<&'a FittedEncoder>,
    pub predictor: &'a Predictor,
    /// It is added to the logits.
    pub sparse: Option<&'a SparseMap>,
    /// The scores that each head gives. One may stand for two classes.
    pub scores: usize,
}

impl Scorer<'_> {
    /// Logits, or weights that give them, as scores: of two classes with one score, the second's lead.
    fn as_scores(&self, logits: &[f32]) -> Vec<f32> {
        if logits.len() > self.scores { vec![logits[1] - logits[0]] } else { logits.to_vec() }
    }

    /// The scores of one row of dense features that has no sparse ones.
    fn scores_of(&self, features: &Matrix, task: &dyn RowTasks) -> Result<Vec<f32>> {
        Ok(self.as_scores(self.dense_logits(features, task)?.values()))
    }

    /// The logits of rows of dense features that have no sparse ones.
    pub fn dense_logits(&self, features: &Matrix, task: &dyn RowTasks) -> Result<Matrix> {
        let encoded = self.first.map(|first| first.transform(features)).transpose()?;
        let rows = encoded.as_ref().unwrap_or(features);
        let mut logits =
            Batch::new(rows, self.encoders.iter().copied(), task, self.scores).scores(self.predictor)?;
        if let Some(map) = self.sparse {
            logits.add_scaled(
                1.0,
                &map.dense.apply(&features.view().column_range(0..map.dense.inputs()).to_matrix()),
            );
        }
        Ok(logits)
    }
}

/// What some columns add to one row's scores. The others add nothing.
pub struct Contributions {
    pub columns: Vec<usize>,
    /// A row for each of them.
    pub values: Matrix,
}

/// A model and a background.
pub struct Explainer<'a> {
    scorer: Scorer<'a>,
    players: Players<'a>,
    /// All dense features of: the mean row, the trees' background, and the rows that walks start from.
    mean: Matrix,
    tree_rows: Matrix,
    starts: Matrix,
    forests: Vec<(&'a Forest, ForestShapley<'a>)>,
}

/// An [`Explainer`] for the model of one task.
pub struct TaskExplainer<'a> {
    explainer: &'a Explainer<'a>,
    terms: Terms<'a>,
    /// The mean scores of the background.
    pub base: Vec<f32>,
}

impl<'a> Explainer<'a> {
    /// Against the `given` rows, or else against stand-ins for those of the fit.
    pub fn new(scorer: Scorer<'a>, profile: &Profile, given: Option<&FeatureRows>) -> Self {
        let (preprocessor, background) = (scorer.preprocessor, &profile.background);
        let players =
            Players::new(&scorer, given.map_or_else(|| background.sparse_means.to_vec(), sparse_means));
        let walks = walks::count(players.usual_count());
        let (centre, tree_rows, starts) = match given {
            Some(FeatureRows { dense, .. }) => {
                let centre = mean_row(dense, None);
                let rounds = walks.div_ceil(2 * dense.rows());
                (
                    centre,
                    dense.clone(),
                    dense.take_rows(
                        &(0..2 * rounds * dense.rows())
                            .map(|walk| walk / 2 % dense.rows())
                            .collect::<Vec<_>>(),
                    ),
                )
            }
            None => {
                let centre = background.centre.to_vec();
                let starts = match walks < walks::MIN_VARIED {
                    true => Matrix::from_fn(walks, centre.len(), |_, feature| centre[feature]),
                    false => profile.stand_ins(preprocessor, walks).dense,
                };
                (centre, profile.stand_ins(preprocessor, TREE_ROWS).dense, starts)
            }
        };
        let [mean, tree_rows, starts] = [Matrix::new(1, preprocessor.own_width(), centre), tree_rows, starts]
            .map(|own| players.completed(&own));
        let prepare = |term: &Term<'a>| {
            let (forest, offset) = term.forest?;
            let rows: Vec<&[f32]> = tree_rows.iter_rows().map(|row| &row[offset..]).collect();
            Some((forest, ForestShapley::new(forest, &rows, |feature| players.owner(offset + feature))))
        };
        let forests = Terms::of(&scorer, &players, &NoTasks).forests.iter().filter_map(prepare).collect();
        Self { scorer, players, mean, tree_rows, starts, forests }
    }

    /// For the `task` of its first row.
    pub fn for_task(&'a self, task: &dyn RowTasks) -> Result<TaskExplainer<'a>> {
        let (terms, mut base) =
            (Terms::of(&self.scorer, &self.players, task), self.scorer.scores_of(&self.mean, task)?);
        base.iter_mut().zip(self.players.mean_sparse_scores()).for_each(|(base, more)| *base += more);
        for (own, rows) in [(&terms.forests, &self.tree_rows), (&terms.others, &self.starts)] {
            let (over_rows, at_mean) =
                (column_means(&terms.scores(own, rows)?, None), terms.scores(own, &self.mean)?);
            base.iter_mut()
                .zip(over_rows)
                .zip(at_mean.values())
                .for_each(|((base, mean), at)| *base += mean as f32 - at);
        }
        Ok(TaskExplainer { explainer: self, terms, base })
    }
}

fn sparse_means(FeatureRows { sparse, .. }: &FeatureRows) -> Vec<f32> {
    let mut means = vec![0.0; sparse.columns()];
    sparse
        .entries()
        .iter()
        .for_each(|&(feature, value)| means[feature as usize] += value / sparse.rows() as f32);
    means
}

impl TaskExplainer<'_> {
    /// Of a row with these dense features of the columns' own, and these sparse ones.
    pub fn explain(&self, row: &[f32], entries: &[Entry]) -> Result<Contributions> {
        let (Explainer { players, mean, forests, starts, .. }, terms) = (self.explainer, &self.terms);
        let parts: Vec<Part> = players.parts(entries);
        let mut values = Matrix::zeros(parts.len(), self.base.len());
        for (part, values) in parts.iter().zip(values.iter_rows_mut()) {
            values.iter_mut().zip(&part.scores).for_each(|(sum, score)| *sum = *score);
            let own = part.features.clone().map(|feature| (feature, row[feature] - mean[(0, feature)]));
            for (feature, change) in own.chain((players.shared_start()..).zip(part.shared.iter().copied())) {
                values
                    .iter_mut()
                    .zip(terms.linear.row(feature))
                    .for_each(|(sum, weight)| *sum += change * weight);
            }
        }
        for (term, (forest, offset)) in terms.forests.iter().filter_map(|term| Some((term, term.forest?))) {
            for (_, shapley) in forests.iter().filter(|(known, _)| std::ptr::eq(*known, forest)).take(1) {
                let own = shapley.values(&row[offset..], parts.len());
                values.add_scaled(1.0, &product(own.view(), term.weights.view()));
            }
        }
        if !terms.others.is_empty() {
            let walker = walks::Walker {
                row,
                parts: &parts,
                teams: &players.teams(parts.len()),
                shared_start: players.shared_start(),
            };
            walker.add_mean_gains(starts, &|rows| terms.scores(&terms.others, rows), &mut values)?;
        }
        Ok(Contributions { columns: parts.iter().map(|part| part.column).collect(), values })
    }
}
