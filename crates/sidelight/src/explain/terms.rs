//! One task's model as a sum: a linear map of the features, trees that read them as they are, and other terms.
//!
//! Each head's weights are taken back through its encoders for as long as those are linear.

use std::borrow::Cow;

use super::{Players, Scorer};
use crate::Result;
use crate::encoder::FittedEncoder;
use crate::linear::product;
use crate::matrix::Matrix;
use crate::predictor::{Predictor, RowTasks, run_to_head};
use crate::trees::{Forest, ForestShapley};

#[derive(Clone, Copy)]
enum Step<'a> {
    Encode(&'a FittedEncoder),
    /// Subtracts the task's shift.
    Centre,
}

impl PartialEq for Step<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Encode(own), Self::Encode(other)) => std::ptr::eq(*own, *other),
            (own, other) => matches!((own, other), (Self::Centre, Self::Centre)),
        }
    }
}

/// `steps(features) · weights`.
pub struct Term<'a> {
    steps: Vec<Step<'a>>,
    pub weights: Matrix,
    /// If the steps only pick features for a forest: that, and the first of them.
    pub forest: Option<(&'a Forest, usize)>,
}

pub struct Terms<'a> {
    /// `features × scores`.
    pub linear: Matrix,
    pub forests: Vec<Term<'a>>,
    pub others: Vec<Term<'a>>,
    /// What centring adds to a row.
    shift: Vec<f32>,
    /// The features before this each belong to one column.
    shared_start: usize,
}

impl<'a> Terms<'a> {
    /// For the `task` of its first row. Constants are left out.
    pub fn of(scorer: &Scorer<'a>, players: &Players<'_>, task: &dyn RowTasks) -> Self {
        let width = scorer.preprocessor.width();
        let (mut linear, mut shift) = (
            Matrix::zeros(width, scorer.scores),
            vec![0.0; scorer.first.map_or(width, FittedEncoder::width)],
        );
        task.centre(0, &mut shift);
        for (own, weights) in
            linear.iter_rows_mut().zip(scorer.sparse.iter().flat_map(|map| map.dense.weights.iter_rows()))
        {
            own.copy_from_slice(&scorer.as_scores(weights));
        }
        let mut terms = Self {
            linear,
            forests: Vec::new(),
            others: Vec::new(),
            shift,
            shared_start: players.shared_start(),
        };
        terms.add_predictor(
            scorer.predictor,
            1.0,
            &scorer.first.map(Step::Encode).into_iter().collect::<Vec<_>>(),
            scorer,
            task,
        );
        terms
    }

    fn add_predictor(
        &mut self,
        predictor: &'a Predictor,
        factor: f32,
        before: &[Step<'a>],
        scorer: &Scorer<'a>,
        task: &dyn RowTasks,
    ) {
        let (encoder, map, head) = match predictor {
            Predictor::Linear { encoder, head } => (encoder, None, Some(head.clone())),
            Predictor::Nonlinear { encoder, map, head } => (encoder, Some(map), Some(head.clone())),
            Predictor::PerTask { encoder, table, fallback } => match task.head(0, *table) {
                [] => (encoder, None, fallback.clone()),
                own => (encoder, None, Some(run_to_head(own, scorer.encoders[*encoder].width()))),
            },
            Predictor::Centred(inner) => {
                return self.add_predictor(inner, factor, &[before, &[Step::Centre]].concat(), scorer, task);
            }
            Predictor::Ensemble(members) => {
                return members.iter().for_each(|one| {
                    self.add_predictor(&one.predictor, factor * one.weight, before, scorer, task)
                });
            }
            Predictor::Calibrated { predictor: inner, calibration, .. } => {
                let own = predictor.calibration(task, 0).unwrap_or(calibration);
                self.add_predictor(inner, factor * own.inverse_temperature, before, scorer, task);
                // Only the outermost calibration mixes the classes, so every term so far is under it.
                if let Some(mixing) = &own.mixing {
                    let terms = self.forests.iter_mut().chain(&mut self.others);
                    for weights in terms.map(|term| &mut term.weights).chain([&mut self.linear]) {
                        *weights = product(weights.view(), mixing.view());
                    }
                }
                return;
            }
        };
        if let Some(mut head) = head {
            head.scale(factor);
            let own = [scorer.encoders[*encoder]].into_iter().chain(map).map(Step::Encode);
            self.add(before.iter().copied().chain(own).collect(), head.weights);
        }
    }

    /// The numbers that these `steps` give.
    fn width_after(&self, steps: &[Step<'_>]) -> usize {
        match steps.last() {
            Some(Step::Encode(encoder)) => encoder.width(),
            Some(Step::Centre) => self.shift.len(),
            None => self.linear.rows(),
        }
    }

    /// Adds `steps(features) · weights`.
    fn add(&mut self, mut steps: Vec<Step<'a>>, weights: Matrix) {
        if weights.values().iter().all(|&weight| weight == 0.0) {
            return;
        }
        let last = match steps.pop() {
            None => return self.linear.add_scaled(1.0, &weights),
            Some(Step::Centre) => return self.add(steps, weights),
            Some(Step::Encode(last)) => last,
        };
        match last {
            FittedEncoder::Identity(_) => self.add(steps, weights),
            FittedEncoder::Affine(affine) => self.add(steps, product(affine.weights.view(), weights.view())),
            FittedEncoder::Scale(factors) => {
                self.add(
                    steps,
                    Matrix::from_fn(weights.rows(), weights.columns(), |i, j| factors[i] * weights[(i, j)]),
                );
            }
            FittedEncoder::Columns(columns) => {
                let own = |i: usize, j: usize| {
                    if columns.contains(&i) { weights[(i - columns.start, j)] } else { 0.0 }
                };
                let wider = Matrix::from_fn(self.width_after(&steps), weights.columns(), own);
                self.add(steps, wider);
            }
            FittedEncoder::Chain(parts) => {
                self.add(steps.into_iter().chain(parts.iter().map(Step::Encode)).collect(), weights)
            }
            FittedEncoder::Beside(parts) => {
                let mut start = 0;
                for part in parts {
                    let own = weights.view().row_range(start..start + part.width()).to_matrix();
                    self.add([&steps[..], &[Step::Encode(part)]].concat(), own);
                    start += part.width();
                }
            }
            _ => {
                let forest = if let FittedEncoder::Trees(forest) = last {
                    self.first_read(forest, &steps).map(|first| (&**forest, first))
                } else {
                    None
                };
                steps.push(Step::Encode(last));
                let all = if forest.is_some() { &mut self.forests } else { &mut self.others };
                match all.iter_mut().find(|term| term.steps == steps) {
                    Some(same) => same.weights.add_scaled(1.0, &weights),
                    None => all.push(Term { steps, weights, forest }),
                }
            }
        }
    }

    /// The feature that is a `forest`'s first, if the `steps` before it only pick features that each belong to one column.
    fn first_read(&self, forest: &Forest, steps: &[Step<'a>]) -> Option<usize> {
        let ends = forest
            .bins
            .sources
            .iter()
            .map(|one| (one.feature + one.levels.max(1)).max(one.mark.map_or(0, |mark| mark.0 + 1)));
        let (width, mut first, mut steps) = (ends.max().unwrap_or(0), 0, steps.to_vec());
        while let Some(step) = steps.pop() {
            match step {
                Step::Encode(FittedEncoder::Identity(_)) => {}
                Step::Encode(FittedEncoder::Columns(columns)) => first += columns.start,
                Step::Encode(FittedEncoder::Chain(parts)) => steps.extend(parts.iter().map(Step::Encode)),
                Step::Encode(FittedEncoder::Beside(parts)) => {
                    let holds = |part: &&FittedEncoder| {
                        first.checked_sub(part.width()).inspect(|&rest| first = rest).is_none()
                    };
                    let part = parts.iter().find(holds)?;
                    (first + width <= part.width()).then(|| steps.push(Step::Encode(part)))?;
                }
                _ => return None,
            }
        }
        (self.shared_start > 0
            && first + width <= self.shared_start
            && forest.depth() <= ForestShapley::MAX_DEPTH)
            .then_some(first)
    }

    /// The sum of `some` of its terms, for each of the `rows`.
    pub fn scores(&self, some: &[Term<'_>], rows: &Matrix) -> Result<Matrix> {
        let mut sum = Matrix::zeros(rows.rows(), self.linear.columns());
        // What the steps of the term before gave. Terms that follow each other often start alike.
        let mut done: Vec<(Step<'_>, Cow<'_, Matrix>)> = Vec::new();
        for Term { steps, weights, .. } in some {
            done.truncate(done.iter().zip(steps).take_while(|((known, _), step)| known == *step).count());
            for &step in &steps[done.len()..] {
                let input = done.last().map_or(rows, |(_, output)| output);
                let output = match step {
                    Step::Encode(encoder) if encoder.is_identity() && std::ptr::eq(input, rows) => {
                        Cow::Borrowed(rows)
                    }
                    Step::Encode(encoder) => Cow::Owned(encoder.transform(input)?),
                    Step::Centre => {
                        let mut centred = input.clone();
                        centred.add_to_rows(&self.shift);
                        Cow::Owned(centred)
                    }
                };
                done.push((step, output));
            }
            sum.add_scaled(
                1.0,
                &product(done.last().map_or(rows, |(_, output)| output).view(), weights.view()),
            );
        }
        Ok(sum)
    }
}
